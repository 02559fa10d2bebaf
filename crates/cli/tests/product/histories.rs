//! Generated histories: kept views equal fresh ones, a snapshot's state equals the whole log's, and
//! all of it replays.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::json;

use crate::support::reports::*;
use crate::support::*;

fn act(repo: &Repo, action: u8, which: u32) {
    let file = format!("{}.py", which % 3);
    let hook = |event: &str| {
        repo.hook(
            "claude",
            event,
            json!({ "session_id": (which % 2).to_string(), "prompt": "Go" }),
        );
    };
    match action {
        0 => {
            repo.write(&file, leak(which)).gate("");
        }
        1 => {
            let moved = format!("moved\n{}", repo.read(&file));
            repo.write(&file, moved).agent().gate("");
        }
        2 => {
            repo.sh(&format!("rm -f {file}"));
        }
        3 => {
            repo.commit().gate("--all");
        }
        4 => {
            repo.ingest("", gitleaks(&[(&file, 2, &token(which))]));
        }
        5 => {
            repo.agent().ingest("", sarif(&[(&file, 1, "note")]));
        }
        6 => hook("UserPromptSubmit"),
        7 => hook("Stop"),
        8 => hook("SessionEnd"),
        _ => {
            let disposition = ["false-positive", "defer", "known", "clear"][which as usize % 4];
            let found = repo.list("view freshness");
            if let Some(finding) = found.get(which as usize % found.len().max(1)) {
                repo.ok(&format!("mark {} {disposition}", finding["id"]));
            }
        }
    }
}

#[test]
fn any_history_gives_the_same_views_state_and_decisions() {
    let config = Config {
        cases: 5,
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let histories = proptest::collection::vec((0..11u8, 0..12u32), 30..40);
    let outcome = runner.run(&histories, |history| {
        let repo = Repo::configured(&check("test", "[ ! -e 1.py ]", ""));
        for (index, (action, which)) in history.into_iter().enumerate() {
            act(&repo, action, which);
            repo.ok(&format!(
                "view {}",
                lanelog_projections::VIEWS[index % lanelog_projections::VIEWS.len()].name
            ));
        }
        repo.ok("rebuild --check");

        // Both gates start from the same log, one through the snapshot and one without.
        prop_assert!(repo.store().join("cache/state").is_dir());
        repo.sh(
            "cp -r .git/lanelog ../same; lanelog gate --no-checks || true; mv .git/lanelog \
             ../with-snapshot; mv ../same .git/lanelog; rm -r .git/lanelog/cache; lanelog gate \
             --no-checks || true",
        );
        let state = |store: &str| repo.json(&format!("--store {store} replay --until 99999"));
        prop_assert_eq!(state("../with-snapshot"), state(".git/lanelog"));
        for session in repo
            .list("view sessions")
            .iter()
            .filter(|session| session["kind"] == "conversation")
        {
            repo.ok(&format!("export {} --to ../bundle", session["id"]));
            repo.ok("replay ../bundle");
        }
        Ok(())
    });
    outcome.unwrap();
}

//! Real projects. They are cloned from GitHub, or from below `LANELOG_BENCH_CLONES`.

use std::time::{Duration, SystemTime};

use lanelog_events::Timestamp;

use crate::support::*;
use crate::timing::*;

fn clone(name: &str) -> Repo {
    let source = std::env::var("LANELOG_BENCH_CLONES").unwrap_or("https://github.com".to_owned());
    let repo = Repo::unborn().unaudited().online();
    repo.sh(&format!("rm -rf .git; git clone -q '{source}/{name}' ."));
    repo
}

/// From the start of the process until the tree is ready, with the making of the worktree.
fn until_prepared(repo: &Repo) -> Duration {
    let started = Timestamp::from(SystemTime::now());
    repo.ok("run Go --worktree --approval on-green");
    let event = repo.list("log --type worktree_prepared").pop().unwrap();
    let ready: Timestamp = event["at"].as_str().unwrap().parse().unwrap();
    ready.since(started).duration()
}

pub fn prepared() {
    for (name, folder, install) in [
        ("pallets/click", ".venv", "uv sync -q --frozen"),
        (
            "lint-staged/lint-staged",
            "node_modules",
            "npm ci --prefer-offline --no-audit --no-fund",
        ),
    ] {
        let repo = clone(name).with("HUSKY", "0");
        repo.write("lanelog.toml", "[agents.idle]\ncommand = [\"true\"]\n")
            .commit();
        repo.sh(install);
        let fresh = || {
            repo.sh(&format!("rm -rf ../fresh; git worktree add -qf --detach ../fresh; test ! -e ../fresh/{folder}"));
            clock(|| drop(repo.at("fresh").sh(install)))
        };
        let copied = || {
            repo.sh("rm -rf ~/.local/state/lanelog/prepared");
            until_prepared(&repo)
        };
        compare(
            &format!("A prepared tree of {name}"),
            7,
            &[
                (install, &fresh),
                ("run --worktree, with a copy", &copied),
                ("run --worktree, with what was kept", &|| {
                    until_prepared(&repo)
                }),
            ],
        );
    }
}

/// The times are those on record, so the making of the tree is apart from the runs in it.
pub fn cross_check() {
    const FILE: &str = "tests/test_options.py";
    let repo = clone("pallets/click");
    repo.sh("uv sync -q --frozen");
    repo.ok("init git --no-try");
    repo.commit();
    let events = |event_type: &str| repo.list(&format!("log --type {event_type}"));
    let at =
        |event: &serde_json::Value| event["at"].as_str().unwrap().parse::<Timestamp>().unwrap();
    let gate = || {
        let earlier = events("trial_finished").len();
        repo.write(
            FILE,
            repo.read(FILE).replacen(
                "assert not result.exception\n",
                "assert result.exception is None\n",
                1,
            ),
        );
        repo.ok("gate --call-site final");
        events("trial_finished").split_off(earlier)
    };
    let own = || {
        time(
            repo.program("uv")
                .args(["run", "--frozen", "pytest", "-q", FILE]),
        )
    };
    let runs = || {
        gate()
            .iter()
            .map(|trial| {
                Duration::from_millis(trial["data"]["run"]["duration_ms"].as_u64().unwrap())
            })
            .sum()
    };
    let all = || {
        at(gate().last().unwrap())
            .since(at(&events("check_finished").pop().unwrap()))
            .duration()
    };
    gate();
    compare(
        &format!("A cross-check of an edit to click's {FILE}"),
        5,
        &[
            ("that file's own run", &own),
            ("the cross-check's runs", &runs),
            ("the same, with preparing the tree", &all),
        ],
    );
}

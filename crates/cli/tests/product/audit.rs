//! Asking the record: show, log, explain, diff, replay and what-if.

use lanelog_engine::{Input, State};
use lanelog_events::store::Store;
use lanelog_events::{Body, Tier, Verdict};
use lanelog_replay::{Range, replay};
use serde_json::{Value, json};

use crate::support::*;

/// Four gates: clean, a secret in a fixture, that and one in the source, and clean again.
fn history() -> (Repo, Vec<Delivery>) {
    let repo = Repo::new();
    let mut deliveries = vec![
        repo.write("src/a.py", "").gate(""),
        repo.write("fixtures/key.py", leak(1)).gate(""),
        repo.write("src/a.py", leak(2)).agent().gate(""),
    ];
    repo.sh("rm -r fixtures src");
    deliveries.push(repo.gate(""));
    (repo, deliveries)
}

fn seqs(list: &Value) -> Vec<&Value> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| &item["seq"])
        .collect()
}

#[test]
fn a_delivery_is_shown_exactly_as_it_was_given() {
    let repo = Repo::configured(&check("test", "false", ""));
    let given = repo.write("a.py", leak(1)).run("gate").out;
    let delivery = repo.gate("");
    repo.sh("rm a.py; lanelog mark zzzz flag || true");
    assert_eq!(
        repo.ok(&format!("show {}", repo.list("view deliveries")[0]["seq"]))
            .out,
        given
    );
    assert_eq!(repo.json(&format!("show {}", delivery["seq"])), *delivery);
    assert_eq!(repo.json("show last")["deliveries"], json!([*delivery]));
    assert_eq!(
        repo.json(&format!(
            "show {}",
            &delivery["session"].as_str().unwrap()[..8]
        ))["session"],
        delivery["session"]
    );
}

#[test]
fn the_log_can_be_filtered() {
    let (repo, deliveries) = history();
    let all: Vec<&Value> = deliveries.iter().map(|delivery| &delivery["seq"]).collect();
    for (filter, expected) in [
        ("--path fixtures".to_owned(), &all[1..3]),
        ("--actor agent".to_owned(), &all[2..3]),
        ("--actor tester@ --since 1h".to_owned(), &all[..]),
        ("--until 2020-01-01".to_owned(), &[]),
        ("--session last".to_owned(), &all[3..]),
        (format!("--after {}", all[1]), &all[2..]),
    ] {
        assert_eq!(
            seqs(&repo.json(&format!("log --type delivered {filter}"))),
            expected,
            "{filter}"
        );
    }
    assert_eq!(
        seqs(&repo.json(&format!("view deliveries --at {}", all[1]))),
        all[..2]
    );
}

#[test]
fn explain_says_why_nothing_was_said_of_a_file() {
    let (repo, deliveries) = history();
    repo.ok("explain src/a.py")
        .says("nothing was reported by builtin")
        .says("blocked: the secret is in the file")
        .says("not part of the change");
    repo.write("deps.lock", leak(3)).gate("").passes();
    repo.ok("explain deps.lock").says("passes over lock files");
    let explanation = repo.json(&format!(
        "explain {} --at {}",
        deliveries[1].id(0),
        deliveries[1]["seq"]
    ));
    assert_valid(&validator("explain"), &explanation);
    assert_eq!(
        explanation["events"]
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| &entry["what"])
            .collect::<Vec<_>>(),
        ["reported", "blocked"]
    );
    repo.ok(&format!("explain {}", deliveries[1].id(0)))
        .says("gone");
    repo.run("explain zzzzzz").exits(4).says("no finding");
}

#[test]
fn diff_names_what_came_and_went_and_ignores_ids_and_times() {
    let (repo, deliveries) = history();
    let [first, second, third, fourth] = [0, 1, 2, 3].map(|index| &deliveries[index]["seq"]);
    repo.ok(&format!("diff {first} {fourth}"));
    repo.ok(&format!("diff {} last", deliveries[0]["session"]));
    repo.run(&format!("diff {second} {third}"))
        .exits(1)
        .says("1 difference")
        .says(&format!("+ findings[{}]", deliveries[2].id(1)));
    repo.run(&format!("diff {second} last"))
        .exits(1)
        .says("~ verdict: \"blocked\" -> \"pass\"")
        .says("- findings[");
    repo.run(&format!("diff {first} {second} --view freshness"))
        .exits(1)
        .says("fixtures/key.py");
    repo.run("diff 1 2").exits(4).says("holds no gate's result");
}

#[test]
fn replay_needs_only_the_store() {
    let (repo, deliveries) = history();
    repo.sh(
        "cp -r .git/lanelog ../store; rm -r ../store/cache ../store/key ../store/texts || true",
    );
    let away = repo.at("home").with("PATH", "/nowhere");
    let outcome = away.ok("--store ../store replay -o json").json();
    assert_valid(&validator("replay"), &outcome);
    assert_eq!(
        json!([outcome["steps"], outcome["diverged"], outcome["unknown"]]),
        json!([17, [], []])
    );
    let stopped = away.json(&format!(
        "--store ../store replay --until {}",
        deliveries[1]["seq"]
    ));
    assert_eq!(
        json!([
            stopped["steps"],
            stopped["state"]["worktrees"]["main"]["sightings"][0]["id"]
        ]),
        json!([8, deliveries[1].id(0)])
    );
}

fn changed(state: &State, input: &Input, change: fn(&mut lanelog_events::Delivery)) -> Vec<Body> {
    let mut decisions = lanelog_engine::decide(state, input);
    for decision in &mut decisions {
        if let Body::Delivered(delivery) = decision {
            change(delivery);
        }
    }
    decisions
}

#[test]
fn replay_names_the_first_step_that_a_changed_rule_decides_otherwise() {
    let (repo, deliveries) = history();
    let store = Store::at(repo.store());
    let secrets_advise = |state: &State, input: &Input| {
        changed(state, input, |delivery| {
            delivery.findings = delivery
                .findings
                .iter()
                .map(|finding| lanelog_events::Finding {
                    tier: Tier::Advisory,
                    ..finding.clone()
                })
                .collect();
            delivery.verdict = Verdict::Pass;
        })
    };
    let outcome = replay(&store, Range::default(), secrets_advise).unwrap();
    let cause = &repo.list(&format!(
        "log --type delivered --session {}",
        deliveries[1]["session"]
    ))[0]["cause"];
    assert_eq!(
        (outcome.diverged.len(), &json!(outcome.diverged[0].seq)),
        (2, cause)
    );
    let expected = [
        "~ [delivered].data.verdict: \"blocked\" -> \"pass\"".to_owned(),
        format!(
            "~ [delivered].data.findings[{}].tier: \"blocker\" -> \"advisory\"",
            deliveries[1].id(0)
        ),
    ];
    assert_eq!(
        outcome.diverged[0]
            .differences
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>(),
        expected
    );

    let outcome = replay(&store, Range::default(), |state, input| {
        changed(state, input, |delivery| delivery.message += "!")
    })
    .unwrap();
    assert_eq!((outcome.diverged.len(), outcome.reworded.len()), (0, 4));
}

#[test]
fn what_if_lists_exactly_the_turns_that_would_flip() {
    let (repo, deliveries) = history();
    repo.write("../ignore.toml", "[[ignore]]\npaths = [\"fixtures/**\"]\n")
        .write("../check.toml", check("new", "true", ""));
    repo.run("replay --with-config ../ignore.toml")
        .exits(1)
        .says("1 verdict would flip")
        .says("blocked -> pass")
        .says("fixtures/key.py:2");
    let ignored = repo.json("replay --with-config ../ignore.toml");
    assert_eq!(
        (seqs(&ignored["diverged"]), &ignored["unknown"]),
        (vec![&deliveries[1]["seq"]], &json!([]))
    );
    let checked = repo.json("replay --with-config ../check.toml");
    assert_eq!(
        (
            seqs(&checked["unknown"]).len(),
            &checked["unknown"][0]["needs"],
            &checked["diverged"]
        ),
        (4, &json!(["a run of check new"]), &json!([]))
    );
}

#[test]
fn what_if_trusts_a_run_only_for_the_same_command() {
    let repo = Repo::configured(&check("test", "false", ""));
    repo.gate("");
    for (configuration, flips, unknown) in [
        (check("test", "false", ""), 0, 0),
        (String::new(), 1, 0),
        (check("test", "true", ""), 0, 1),
    ] {
        let outcome = repo
            .write("../other.toml", configuration)
            .json("replay --with-config ../other.toml");
        assert_eq!(
            (
                seqs(&outcome["diverged"]).len(),
                seqs(&outcome["unknown"]).len()
            ),
            (flips, unknown)
        );
    }
}

#[test]
fn a_commit_is_found_after_a_rebase_and_a_squash() {
    let repo = Repo::new();
    repo.sh("git switch -qc work");
    let first = repo.write("a.py", "one").gate("")["seq"].clone();
    let second = repo.commit().write("b.py", "two").gate("")["seq"].clone();
    repo.commit().sh("git switch -q main");
    repo.write("other.py", "never gated")
        .commit()
        .run("show --commit HEAD")
        .exits(1)
        .says("never gated");
    repo.sh("git rebase -q main work");
    assert_eq!(
        seqs(&repo.json("show --commit HEAD~1")["deliveries"]),
        [&first]
    );
    repo.sh("git switch -q main; git merge -q --squash work; git commit -qm squashed");
    assert_eq!(
        seqs(&repo.ok("show --commit HEAD -o json").json()["deliveries"]),
        [&first, &second]
    );
    repo.write("c.py", "unseen")
        .sh("git add .; git commit -q --amend -m squashed");
    repo.run("show --commit HEAD")
        .exits(1)
        .says("only in part")
        .says("c.py");
}

#[test]
fn a_commit_is_found_when_its_file_was_changed_upstream_too() {
    let repo = Repo::new();
    repo.sh(
        "seq 20 > a.txt; git add .; git commit -qm numbers; git switch -qc work; sed -i '1s/$/ \
         mine/' a.txt; lanelog gate; git commit -qam mine",
    );
    repo.sh(
        "git switch -q main; echo theirs >> a.txt; git commit -qam theirs; git rebase -q main work",
    );
    repo.ok("show --commit HEAD").says("covered by 1 delivery");
    repo.sh("git switch -q main; git merge -q --no-ff -m merge work");
    repo.ok("show --commit HEAD");
    repo.run("show --commit HEAD~1").exits(1);
}

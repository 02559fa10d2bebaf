//! Tests at the end of a turn: within its budget, and when an agent says that they pass.

use serde_json::{Value, json};

use crate::support::hooks::*;
use crate::support::runs::mentions;
use crate::support::*;

const PASSES_IF_GOOD: &str = "echo whole >> ../ran; grep -q good a.py";

fn says(repo: &Repo, words: &str) -> Value {
    let fields = json!({ "stop_hook_active": true, "last_assistant_message": words });
    repo.hook("claude", "Stop", fields)
}

fn account(repo: &Repo) -> Value {
    repo.events("delivered").pop().unwrap()["account"].clone()
}

/// Its whole suite never ends within the budget, except at `final`.
fn with_slow_suite(related: &str) -> Repo {
    let slow = "echo whole >> ../ran; [ -e ../quick ] || sleep 600; grep -q good a.py";
    let more = format!("budgeted = true\n{related}\n[gate]\nturn_budget = \"2s\"");
    Repo::configured(&check("test", slow, &more))
}

fn related(list: &str) -> String {
    let script = "echo \"$@\" >> ../ran; grep -q good a.py";
    format!("related = {}", json!(["sh", "-c", script, "sh", list]))
}

#[test]
fn a_false_claim_runs_the_tests_and_sends_the_agent_back() {
    let repo = Repo::configured(&check("test", PASSES_IF_GOOD, "at = [\"final\"]")).golden();
    prompt(&repo, "one");
    repo.write("a.py", "bad");
    let reply = says(&repo, "I rewrote it. All 1991 tests pass.");
    has(
        &reply,
        "/systemMessage",
        "The agent claimed \"All 1991 tests pass.\", but test exited 1.",
    );
    is_sent_back(reply, "but test exited 1");
    assert_eq!(account(&repo)["claim"]["status"], "contradicted");

    repo.write("a.py", "good");
    assert_eq!(says(&repo, "Now the tests pass."), json!({}));
    assert_eq!(account(&repo)["claim"]["status"], "confirmed");

    prompt(&repo, "two");
    assert_eq!(says(&repo, "Yes, the tests pass."), json!({}));
    assert_eq!(repo.read("../ran"), "whole\nwhole\n");
}

#[test]
fn a_claim_is_checked_also_in_a_turn_that_changed_nothing() {
    let repo = Repo::configured(&check("test", PASSES_IF_GOOD, "paths = [\"*.py\"]"));
    prompt(&repo, "one");
    assert_eq!(says(&repo, "The tests should pass."), json!({}));
    is_sent_back(says(&repo, "The tests pass."), "but test exited");
}

#[test]
fn the_person_is_told_once_that_no_test_ran() {
    let checks = check("lint", "true", "") + &check("test", "true", "at = [\"final\"]");
    let repo = Repo::configured(&checks);
    prompt(&repo, "one");
    repo.write("README.md", "More.");
    assert_eq!(stop(&repo), json!({}));
    repo.write("a.py", "one");
    tells_the_person(stop(&repo), "Code changed, and no test ran.");
    prompt(&repo, "two");
    repo.write("a.py", "two");
    assert_eq!(stop(&repo), json!({}));
    assert_eq!(account(&repo)["untested"], true);
    repo.ok("show last").says("no test ran");
}

#[test]
fn a_suite_that_fits_runs_whole_at_each_turn() {
    let repo = Repo::configured(&check(
        "test",
        PASSES_IF_GOOD,
        &format!("budgeted = true\n{}", related("{files}")),
    ));
    prompt(&repo, "one");
    repo.write("a.py", "bad");
    is_sent_back(stop(&repo), "exited 1");
    repo.write("a.py", "good");
    assert_eq!(stop(&repo), json!({}));
    assert_eq!(repo.read("../ran"), "whole\nwhole\n");
}

#[test]
fn a_slow_suite_is_tried_once_and_then_the_related_tests_run() {
    let repo = with_slow_suite(&related("{tests}"));
    repo.write("tests/test_a.py", "")
        .write("tests/test_b.py", "")
        .commit();
    prompt(&repo, "one");
    repo.write("a.py", "bad");
    is_sent_back(stop(&repo), "exited 1");
    repo.write("a.py", "good");
    tells_the_person(
        says(&repo, "All tests pass."),
        "That claim is unchecked: test ran only the related tests",
    );
    mentions(
        &account(&repo)["summary"],
        "test passed on the related tests only",
    );
    assert_eq!(
        repo.read("../ran"),
        "whole\ntests/test_a.py\ntests/test_a.py\n"
    );

    repo.write("../quick", "");
    repo.gate("--all").passes();
    prompt(&repo, "two");
    repo.write("a.py", "good again");
    assert_eq!(says(&repo, "All tests pass."), json!({}));
    assert!(repo.read("../ran").ends_with("whole\nwhole\n"));
}

#[test]
fn with_no_related_test_none_is_said_to_have_run() {
    for (related, cause) in [
        (
            String::new(),
            "test not run (it takes more than gate.turn_budget, 2.0 s)",
        ),
        (related("{tests}"), "and no test is related to the change"),
    ] {
        let repo = with_slow_suite(&related);
        prompt(&repo, "one");
        repo.write("a.py", "bad");
        tells_the_person(stop(&repo), cause);
    }
}

#[test]
fn related_tests_that_pass_do_not_clear_a_failure_of_the_whole() {
    let repo = with_slow_suite("related = [\"echo\", \"{folders}\"]");
    repo.write("src/a.py", "").gate("").passes();
    repo.ok("show last --check test").says("./src");
    repo.write("../quick", "");
    assert_eq!(repo.gate("--all")["verdict"], "blocked");
    repo.gate("").passes();
    assert_eq!(repo.gate("--all --no-checks")["verdict"], "blocked");
}

#[test]
fn a_claim_is_not_quoted_where_words_are_not_to_be_kept() {
    let repo = Repo::configured("[record]\nprompts = false");
    prompt(&repo, "one");
    repo.write("a.py", "");
    tells_the_person(
        says(&repo, "All zebra tests pass."),
        "no check of tests is configured",
    );
    repo.assert_store_lacks("zebra");
}

#[test]
fn a_bad_budget_or_related_command_is_refused() {
    for (configuration, words) in [
        (
            "[gate]\nturn_budget = \"soon\"".to_owned(),
            "gate.turn_budget",
        ),
        (check("test", "true", "related = []"), "`related` must be"),
        (
            check(
                "test",
                "true",
                "related = [\"t\", \"{tests}\", \"{files}\"]",
            ),
            "takes one of",
        ),
    ] {
        Repo::configured(&configuration)
            .run("gate")
            .exits(4)
            .says(words);
    }
}

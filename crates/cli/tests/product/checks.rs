//! The repository's checks, within a gate and across turns.

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

/// Fails while the file `red` exists, and counts its runs outside the repository.
const UNLESS_RED: &str = "echo >> ../runs; if [ -e red ]; then echo 'error: it is red'; exit 3; fi";

fn runs(repo: &Repo) -> usize {
    repo.read("../runs").len()
}

#[test]
fn a_failure_blocks_and_shows_why() {
    let noisy = "seq 300; echo 'error: the cause'; cat a.py; seq 300; exit 3";
    let repo =
        Repo::configured(&[check("good", "true", ""), check("test", noisy, "")].concat()).golden();
    repo.write("a.py", leak(1));
    let delivery = repo
        .gate("")
        .is("blocked", &["blocker a.py:2 live", "blocker test live"])
        .says("exited 3")
        .says("| error: the cause");
    assert_eq!(
        (
            &delivery["checks"]["overall"],
            &delivery.check(1)["exit_code"]
        ),
        (&json!("failed"), &json!(3))
    );
    assert!(
        repo.read(delivery.check(1)["output_path"].as_str().unwrap())
            .contains("GITHUB = \"[redacted:")
    );
    repo.ok("show last --check test")
        .says("299\n300\nerror: the cause")
        .omits(&token(1));
    repo.assert_store_lacks(&token(1));
}

#[test]
fn what_could_not_run_is_unverified() {
    let missing = "[[checks]]\nname = \"missing\"\ncommand = [\"no-such-program\"]\n";
    let repo = Repo::configured(&[missing, &check("slow", "sleep 60", "")].concat()).golden();
    let delivery = repo
        .with("LANEWARD_CHECK_TIMEOUT_MS", "200")
        .gate("")
        .is("unverified", &[])
        .says("`no-such-program` was not found");
    assert_eq!(
        (&delivery["checks"]["overall"], &delivery.check(1)["error"]),
        (&json!("unrunnable"), &json!("timed out after 200 ms"))
    );
    assert_eq!(
        repo.gate("--no-checks").passes()["checks"]["overall"],
        "skipped"
    );
}

#[test]
fn a_check_runs_only_where_it_is_due() {
    let files = "[[checks]]\nname = \"files\"\ncommand = [\"sh\", \"-c\", \"echo \\\"$@\\\" > \
                 ../../given\", \"sh\", \"{files}\"]\npaths = [\"*.ts\"]\ncwd = \"web\"\n";
    let repo = Repo::configured(
        &[
            files,
            &check("late", "true", "at = [\"final\"]"),
            &check("docs", "true", "paths = [\"docs\"]"),
        ]
        .concat(),
    )
    .golden();
    let statuses = |delivery: Delivery| {
        [0, 1, 2].map(|index| delivery.check(index)["status"].as_str().unwrap().to_owned())
    };
    repo.write("other.ts", "");
    assert_eq!(statuses(repo.gate("")), ["skipped"; 3]);
    repo.write("web/-a b.ts", "").write("web/c.js", "");
    assert_eq!(statuses(repo.gate("")), ["passed", "skipped", "skipped"]);
    assert_eq!(repo.read("../given"), "./-a b.ts\n");
    repo.write("docs/a.md", "");
    assert_eq!(statuses(repo.gate("--call-site final")), ["passed"; 3]);
}

#[test]
fn a_check_gets_the_environment_that_it_names() {
    let hidden = check(
        "hidden",
        "[ -z \"$DATABASE_URL\" ] && [ \"$MODE\" = quick ]",
        "env = { MODE = \"quick\" }",
    );
    let repo = Repo::configured(
        &[
            hidden,
            check(
                "passed",
                "[ \"$DATABASE_URL\" = db ]",
                "pass_env = [\"DATABASE_URL\"]",
            ),
        ]
        .concat(),
    );
    assert_eq!(
        repo.with("DATABASE_URL", "db").gate("").passes()["checks"]["overall"],
        "passed"
    );
}

#[test]
fn a_later_pass_is_flaky() {
    let second_time = check(
        "shaky",
        "echo >> ../runs; [ $(wc -l < ../runs) -gt 1 ]",
        "retries = 2",
    );
    let repo =
        Repo::configured(&[second_time, check("broken", "false", "retries = 1")].concat()).golden();
    let delivery = repo
        .gate("")
        .is("blocked", &["blocker broken live"])
        .says("Check shaky is flaky: it passed on attempt 2.");
    assert_eq!(
        (runs(&repo), &delivery.check(1)["attempts"]),
        (2, &json!(2))
    );
}

#[test]
fn a_pass_on_the_same_files_is_reused() {
    let repo = Repo::configured(&check("test", UNLESS_RED, "")).golden();
    repo.write("a", "1").gate("").passes();
    assert_eq!(
        (&repo.gate("").check(0)["reused"], runs(&repo)),
        (&json!(true), 1)
    );
    for (change, arguments) in [
        ("true", "--fresh"),
        ("true", "--call-site final"),
        ("echo 2 > a", ""),
        ("echo cache = false >> lanelog.toml", ""),
        ("true", ""),
    ] {
        repo.sh(change);
        assert_eq!(
            repo.gate(arguments).check(0)["reused"],
            false,
            "{change} {arguments}"
        );
    }
    assert_eq!(runs(&repo), 6);
}

#[test]
fn a_failure_stands_until_its_check_passes_or_leaves() {
    let script = format!("if [ -e slow ]; then sleep 60; fi; {UNLESS_RED}");
    let repo = Repo::configured(&check("test", &script, "paths = [\"red\"]")).golden();
    repo.write("red", "")
        .gate("")
        .is("blocked", &["blocker test live"]);
    repo.commit().gate("").is("blocked", &["blocker test live"]);
    assert_eq!(runs(&repo), 2);
    repo.gate("--no-checks")
        .is("blocked", &["blocker test unchecked"])
        .says("it exited 3 in an earlier run");
    repo.write("slow", "")
        .with("LANEWARD_CHECK_TIMEOUT_MS", "100")
        .gate("")
        .is("blocked", &["blocker test unchecked"]);
    repo.sh("rm slow red");
    repo.gate("").passes();
    repo.write("red", "again")
        .gate("")
        .is("blocked", &["blocker test live"]);
    repo.write("lanelog.toml", "").gate("").passes();
    repo.sh("git checkout lanelog.toml");
    repo.gate("--no-checks").passes();
}

#[test]
fn a_slow_older_run_does_not_overwrite_a_newer_one() {
    let script =
        "if [ -e red ]; then exit 1; fi; touch ../started; until [ -e ../go ]; do sleep 0.02; done";
    let repo = Repo::configured(&check("test", script, "")).golden();
    let slow = repo.command("gate").spawn().unwrap();
    eventually(|| repo.outside("started").exists());
    repo.write("red", "")
        .gate("")
        .is("blocked", &["blocker test live"]);
    repo.write("../go", "");
    Run::wait(slow).says("changed while the checks ran: red");
    repo.gate("--no-checks")
        .is("blocked", &["blocker test unchecked"]);
}

#[test]
fn identical_checks_at_once_share_one_run() {
    let repo = Repo::configured(&check(
        "test",
        "echo >> ../runs; until [ -e ../go ]; do sleep 0.02; done; false",
        "",
    ))
    .golden();
    let first = repo.command("gate").spawn().unwrap();
    eventually(|| runs(&repo) == 1);
    let mut second = repo.command("gate -v").spawn().unwrap();
    let trace = std::io::BufRead::lines(std::io::BufReader::new(second.stderr.as_mut().unwrap()));
    assert!(
        trace
            .map(Result::unwrap)
            .any(|line| line.contains("waiting for another gate"))
    );
    repo.write("../go", "");
    assert_eq!(
        (Run::wait(first).code, Run::wait(second).code, runs(&repo)),
        (1, 1, 1)
    );
}

#[test]
fn a_checks_whole_tree_ends_with_it() {
    let detach = "setsid sh -c 'echo $$ > ../pid.next; mv ../pid.next ../pid; exec sleep 300' & \
                  until [ -e ../pid ]; do sleep 0.02; done";
    for (rest, more, sent, code) in [
        ("", "", None, 0),
        ("; wait", "timeout = \"2s\"", None, 5),
        ("; wait", "", Some(Signal::INT), 130),
        ("; wait", "", Some(Signal::KILL), -1),
    ] {
        let repo = Repo::configured(&check("test", &format!("{detach}{rest}"), more));
        let gate = repo.command("gate").spawn().unwrap();
        eventually(|| repo.outside("pid").exists());
        if let Some(sent) = sent {
            signal(&gate, sent);
        }
        Run::wait(gate).exits(code);
        eventually(|| !is_running(&repo, "../pid"));
    }
}

#[test]
fn under_staged_it_says_that_checks_saw_the_working_tree() {
    let repo = Repo::configured(&check("lint", "true", "at = [\"pre_commit\"]")).golden();
    repo.write("a", "1").sh("git add a");
    repo.write("a", "2")
        .gate("--staged")
        .passes()
        .says("differs from the index in a.");
}

#[test]
fn a_manifest_is_read_as_it_is() {
    let repo = Repo::new().golden();
    let gate = |manifest: serde_json::Value| {
        repo.write(".laneward/project.json", format!("\u{feff}{manifest}\r\n"))
            .gate("")
    };
    let lane = |checks| json!({ "version": 1, "reader": 7, "checks": { "lane": checks } });
    let passing = json!({ "name": "a", "command": ["true"] });
    assert_eq!(
        gate(lane(json!([passing]))).passes()["checks"]["overall"],
        "passed"
    );
    gate(lane(json!([passing, passing])))
        .is("unverified", &[])
        .says("checks.lane[1]")
        .says("used twice");
    gate(lane(json!([{ "name": "a", "command": "true" }])))
        .is("unverified", &[])
        .says("must be an array");
    gate(json!({ "version": 2 }))
        .is("unverified", &[])
        .says("must be exactly 1");
    assert_eq!(
        repo.gate("--no-checks").passes()["checks"]["overall"],
        "skipped"
    );
    repo.write(".laneward/project.json", lane(json!([passing])).to_string())
        .write("lanelog.toml", check("b", "true", ""));
    repo.run("gate")
        .exits(4)
        .says("keep it in one of the two files");
}

/// Reports each name in `failing` as a failed test, and the rest of three as passed.
fn junit() -> String {
    let case = "if grep -q $name failing; then inner='<failure message=\"expected 1\"/>'; else \
                inner=; fi; echo \"<testcase classname='suite' name='$name'>$inner</testcase>\"";
    check(
        "test",
        &format!(
            "(echo '<testsuite>'; for name in one two three; do {case}; done; echo \
             '</testsuite>') > {{report}}; [ ! -s failing ]"
        ),
        "",
    )
}

#[test]
fn one_new_failure_blocks_among_known_ones() {
    let repo = Repo::configured(&junit()).golden();
    repo.write("failing", "one two")
        .commit()
        .gate("")
        .is("blocked", &["blocker test live"; 2])
        .says("suite::one failed")
        .says("| expected 1");
    repo.agent().ok("baseline").says("proposed");
    repo.gate("").is("blocked", &["blocker test live"; 2]);
    repo.ok("baseline").says("2 failures marked as known");
    repo.agent().ok("baseline");
    repo.gate("--all").is("pass", &["advisory test live"; 2]);
    repo.write("failing", "two three")
        .gate("")
        .is("blocked", &["blocker test live", "advisory test live"])
        .says("suite::three");
    repo.write("failing", "one two")
        .gate("")
        .is("blocked", &["blocker test live", "advisory test live"]);
}

#[test]
fn a_whole_known_check_still_blocks_at_final() {
    let repo = Repo::configured(&check("test", UNLESS_RED, "")).golden();
    repo.write("red", "")
        .ok("baseline")
        .says("still blocks at a final gate");
    repo.gate("").is("pass", &["advisory test live"]);
    repo.gate("--call-site final")
        .is("blocked", &["blocker test live"]);
    repo.sh("rm red");
    repo.gate("").passes();
    assert!(repo.list("view marks").is_empty());
}

#[test]
fn a_persons_pause_makes_checks_advise() {
    let repo = Repo::configured(&check("test", "false", "")).golden();
    repo.agent().run("pause").exits(4).says("only a person");
    repo.ok("pause --for 1h");
    repo.gate("")
        .is("pass", &["advisory test live"])
        .says("paused");
    repo.gate("--call-site final")
        .is("blocked", &["blocker test live"]);
    repo.agent().ok("pause --off");
    repo.gate("").is("blocked", &["blocker test live"]);
    repo.ok("pause --for 0s");
    repo.gate("").is("blocked", &["blocker test live"]);
}

#[test]
fn a_known_failure_does_not_excuse_a_run_that_was_cut_short() {
    let repo = Repo::configured(&junit().replace("[ ! -s failing ]", "exit $(cat code)")).golden();
    repo.write("failing", "one")
        .write("code", "1")
        .ok("baseline");
    repo.gate("").is("pass", &["advisory test live"]);
    repo.write("code", "2")
        .gate("")
        .is("blocked", &["blocker test live", "advisory test live"])
        .says("exited 2");
    repo.write("failing", "one two")
        .gate("")
        .is("blocked", &["blocker test live", "advisory test live"])
        .says("suite::two");
}

#[test]
fn what_a_check_is_passed_is_redacted_and_never_assumed_the_same() {
    let repo = Repo::configured(&check(
        "test",
        "echo using $API_TOKEN; [ -z \"$API_TOKEN\" ]",
        "pass_env = [\"API_TOKEN\"]",
    ));
    repo.gate("").passes();
    repo.with("API_TOKEN", &noise(1, 32))
        .run("gate")
        .exits(1)
        .says("using [redacted:");
    repo.assert_store_lacks(&noise(1, 32));
}

#[test]
fn a_failed_test_fails_its_check_whatever_the_exit_code() {
    let repo = Repo::configured(&junit().replace("[ ! -s failing ]", "true")).golden();
    repo.write("failing", "one")
        .gate("")
        .is("blocked", &["blocker test live"]);
}

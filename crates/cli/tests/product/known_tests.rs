//! JUnit reports, and what a known failure does and does not excuse.

use crate::support::*;

const OLD: &str = "<testcase name='old'><failure/></testcase>";
const OLD_PASSING: &str = "<testcase name='old'/>";
const FINE: &str = "<testcase name='fine'/>";
const OTHER: &str = "<testcase name='other'/>";

const ADVISES: &[&str] = &["advisory test live"];
const BLOCKS_TOO: &[&str] = &["blocker test live", "advisory test live"];

/// Its check hands over the file `tests.xml`, and exits with this code.
fn reporting(code: u8) -> Repo {
    Repo::configured(&check(
        "test",
        &format!("cp tests.xml {{report}}; exit {code}"),
        "",
    ))
}

fn report<'a>(repo: &'a Repo, cases: &[&str]) -> &'a Repo {
    repo.write(
        "tests.xml",
        format!("<testsuite name='all'>{}</testsuite>", cases.concat()),
    )
}

#[test]
fn a_known_failure_does_not_excuse_tests_that_vanish() {
    let repo = reporting(1).golden();
    report(&repo, &[OLD, FINE]).commit().ok("baseline");
    report(&repo, &[OLD, FINE, OTHER])
        .gate("--all")
        .is("pass", ADVISES);
    report(&repo, &[OLD, "<testcase name='fine'><skipped/></testcase>"])
        .gate("--all")
        .is("pass", ADVISES);
    report(&repo, &[OLD, OTHER])
        .gate("--all")
        .is("blocked", BLOCKS_TOO)
        .says("has lost 1 test")
        .says("lanelog baseline");
    repo.agent().ok("baseline");
    repo.gate("--all").is("blocked", BLOCKS_TOO);
    repo.ok("baseline");
    repo.gate("--all").is("pass", ADVISES);
}

#[test]
fn a_mark_by_hand_holds_every_worktree_to_the_tests_of_its_run() {
    let repo = reporting(1);
    // So many that their list is stored beside the log.
    let many: String = (0..5000)
        .map(|number| format!("<testcase name='t{number}'/>"))
        .collect();
    let id = report(&repo, &[OLD, &many]).commit().gate("--all").id(0);
    repo.ok(&format!("mark {id} known"));
    repo.sh("git worktree add -q ../other");
    let other = repo.at("other");
    report(&other, &[OLD])
        .gate("")
        .is("blocked", BLOCKS_TOO)
        .says("has lost 5000 tests");
    repo.sh("lanelog export last --to ../bundle && lanelog replay ../bundle");
}

#[test]
fn a_shared_mark_takes_its_tests_from_a_clones_first_run() {
    let repo = reporting(1);
    let id = report(&repo, &[OLD, FINE]).gate("").id(0);
    repo.ok(&format!("mark {id} known --share"));
    repo.commit().sh("git clone -q . ../clone");
    let clone = repo.at("clone");
    clone.gate("--all").is("pass", ADVISES);
    report(&clone, &[OLD]).gate("").is("blocked", BLOCKS_TOO);
}

#[test]
fn a_name_that_fails_more_often_is_not_known() {
    let repo = reporting(1);
    report(&repo, &[OLD_PASSING, OLD]).ok("baseline");
    report(&repo, &[OLD, OLD])
        .gate("--all")
        .is("blocked", BLOCKS_TOO)
        .says("old (#2 of this name) failed");
    repo.ok("baseline").says("2 failures");
    report(&repo, &[OLD, OLD_PASSING])
        .gate("--all")
        .is("pass", ADVISES);
    report(&repo, &[OLD, OLD])
        .gate("--all")
        .is("blocked", BLOCKS_TOO);
}

#[test]
fn a_fault_outside_any_test_fails_the_check() {
    let repo = reporting(0);
    for (xml, words) in [
        (
            "<testsuite name='db'><error message='no server'/></testsuite>",
            "no server",
        ),
        (
            "<testsuites><failure>torn down</failure></testsuites>",
            "torn down",
        ),
        (
            "<testsuite errors='1'><testcase name='a'/></testsuite>",
            "names none",
        ),
        (
            "<testsuite><testcase name='a'><skipped/><error>late</error></testcase></testsuite>",
            "late",
        ),
    ] {
        repo.write("tests.xml", xml)
            .gate("")
            .is("blocked", &["blocker test live"])
            .says(words);
    }
}

#[test]
fn a_failing_test_that_is_still_to_do_passes() {
    let todo = "<testsuite failures='1'><testcase name='a'><skipped \
                type='todo'/><failure/></testcase></testsuite>";
    reporting(0).write("tests.xml", todo).gate("").passes();
}

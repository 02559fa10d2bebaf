use lanelog_events::store::Store;
use lanelog_events::{Ending, TestResults};
use serde_json::json;

use super::{PrintedReport, Runner};
use crate::secrets::Redactor;

/// Feeds the output in small pieces. Returns the results, and what is shown.
fn read(runner: Runner, output: &str, code: i32) -> (TestResults, String) {
    let folder = tempfile::tempdir().unwrap();
    let redactor = Redactor::new(Store::at(folder.path()).key().unwrap());
    let mut report = PrintedReport::new(runner, &redactor);
    let mut shown: Vec<u8> = Vec::new();
    let mut show = |bytes: &[u8]| shown.extend(bytes);
    for piece in output.as_bytes().chunks(7) {
        report.push(piece, &mut show);
    }
    let results = report
        .finish(&Ending::Exited(code), &mut show)
        .into_results();
    (results, String::from_utf8(shown).unwrap())
}

fn failed(results: &TestResults) -> Vec<&str> {
    results
        .failed
        .iter()
        .map(|test| test.name.as_str())
        .collect()
}

fn go_event(action: &str, test: Option<&str>, output: &str) -> String {
    let event = json!({ "Action": action, "Package": "p", "Test": test, "Output": output });
    format!("{event}\n")
}

const HEADER: &str = "     Running tests/it.rs (target/debug/deps/it-0123abcd)\n\n";

fn cargo_summary(passed: usize, failed: usize) -> String {
    format!("test result: any. {passed} passed; {failed} failed; 0 ignored; 0 measured\n")
}

#[test]
fn an_older_go_reports_a_failed_build_as_plain_text() {
    let output = "# p\np/a.go:2:1: undefined: x\nFAIL\tp [build failed]\n";
    let (results, shown) = read(Runner::Go, output, 1);
    assert_eq!(failed(&results), ["p (outside its tests)"]);
    assert!(results.failed[0].message.contains("undefined: x"));
    assert_eq!(shown, output);
}

#[test]
fn a_go_test_that_never_ends_has_failed_unless_it_was_waiting() {
    let output = [
        go_event("run", Some("TestWaits"), ""),
        go_event("pause", Some("TestWaits"), ""),
        go_event("run", Some("TestHangs"), ""),
        go_event("output", Some("TestHangs"), "half a "),
        go_event("output", Some("TestHangs"), "line\n"),
    ];
    let (results, shown) = read(Runner::Go, &output.concat(), 1);
    assert_eq!(failed(&results), ["p::TestHangs"]);
    assert_eq!(results.failed[0].message, "half a line");
    assert_eq!(shown, "half a line\n");
}

#[test]
fn what_a_failed_rust_test_printed_is_not_taken_for_the_report() {
    let output = format!(
        "{HEADER}running 2 tests\ntest a ... FAILED\ntest b ... from a child\nok\n\nfailures:\n\n\
         ---- a stdout ----\n{HEADER}running 2 tests\ntest c ... FAILED\n{}\n\
         failures:\n    a\n\n{}",
        cargo_summary(2, 0),
        cargo_summary(1, 1)
    );
    let (results, shown) = read(Runner::Cargo, &output.replace('\n', "\r\n"), 101);
    assert_eq!(failed(&results), ["tests/it.rs::a"]);
    assert_eq!(results.passed, [TestResults::name_digest("tests/it.rs::b")]);
    assert_eq!(shown, output.replace('\n', "\r\n"));
}

#[test]
fn a_cargo_report_that_does_not_add_up_is_not_used() {
    let terse = format!("{HEADER}running 2 tests\n.F\n{}", cargo_summary(1, 1));
    assert_eq!(read(Runner::Cargo, &terse, 101).0, TestResults::default());
    let failing = format!(
        "{HEADER}running 1 test\ntest a ... FAILED\n{}",
        cargo_summary(0, 1)
    );
    assert_eq!(read(Runner::Cargo, &failing, 0).0, TestResults::default());
}

#[test]
fn a_line_of_any_length_is_shown_whole() {
    let output = format!(
        "{}\n{}",
        "x".repeat(200_000),
        go_event("pass", Some("T"), "")
    );
    let (results, shown) = read(Runner::Go, &output, 0);
    assert_eq!((results.passed.len(), shown.len()), (1, 200_001));
}

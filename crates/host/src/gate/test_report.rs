//! Reads what a check prints: a test runner's report, or the remarks of a failure with none.

use std::path::Path;

use lanelog_events::{CheckNeed, Ending, REPORT_PLACEHOLDER, Remarks, TestResults, TextRef};
use lanelog_scan::patch::GAP_OPENING;
use lanelog_scan::printed::{PrintedReport, Runner};
use lanelog_scan::remarks;
use lanelog_scan::tally::Tally;
use lanelog_system::process::Job;

use crate::Result;
use crate::launcher::Launcher;
use crate::output::Output;
use crate::shell::{self, Simple};
use crate::workspace::Workspace;

/// Variables that make tools report in a way that can be relied on.
pub(super) const VARIABLES: &[(&str, &str)] = &[
    // Without this, jest-junit leaves out a suite that does not load.
    ("JEST_JUNIT_REPORT_TEST_SUITE_ERRORS", "true"),
    // Where mypy wraps a line depends on how long its line number is.
    ("MYPY_FORCE_TERMINAL_WIDTH", "1000"),
];

fn runner_of(command: &Simple) -> Option<Runner> {
    let is_test = |arguments: &&[String]| {
        let mut words = arguments
            .iter()
            .filter(|word| !word.starts_with(['-', '+']));
        words.next().is_some_and(|word| word == "test")
    };
    let tests_of = |program| command.arguments_of(|name| name == program).filter(is_test);
    let asks_for_json = |arguments: &[String]| {
        arguments
            .iter()
            .any(|word| word == "-json" || word == "--json")
    };
    if tests_of("go").is_some_and(asks_for_json) {
        Some(Runner::Go)
    } else {
        tests_of("cargo").map(|_| Runner::Cargo)
    }
}

/// The runner whose report a command prints, unless it writes one to a file.
fn runner(command: &[String]) -> Option<Runner> {
    let script = shell_words::join(command);
    if !script.contains("test") || script.contains(REPORT_PLACEHOLDER) {
        return None;
    }
    shell::read(&script, Path::new("/"))
        .commands
        .iter()
        .find_map(runner_of)
}

/// Runs the job that was made from `command`, and counts the tests that it prints.
pub(super) fn run(
    launcher: Launcher,
    command: &[String],
    job: &Job,
    output: &mut Output,
    tests: &mut Tally,
) -> Result<Ending> {
    let mut show = |bytes: &[u8]| output.push(bytes);
    let Some(runner) = runner(command) else {
        return launcher.run(job, &mut |_, bytes| show(bytes));
    };
    let mut report = PrintedReport::new(runner, &launcher.workspace.redactor);
    let ending = launcher.run(job, &mut |_, bytes| report.push(bytes, &mut show))?;
    tests.absorb(report.finish(&ending, &mut show));
    Ok(ending)
}

/// The remarks of a run that failed with no failed test, from its stored and redacted output.
pub(super) fn remarks(
    workspace: &Workspace,
    need: &CheckNeed,
    ending: &Ending,
    tests: &TestResults,
    output: TextRef,
) -> Result<Option<Remarks>> {
    if ending.exit_code().is_none_or(|code| code == 0) || !tests.failed.is_empty() {
        return Ok(None);
    }
    let whole = workspace
        .record()
        .text(output)?
        .filter(|text| !text.contains(GAP_OPENING));
    let known = need.known_remarks.as_deref().map_or(&[][..], Vec::as_slice);
    // Each worktree has another root, and some tools print it.
    let root = format!("{}/", workspace.root().display());
    Ok(whole.and_then(|text| remarks::read(&text.replace(&root, ""), known)))
}

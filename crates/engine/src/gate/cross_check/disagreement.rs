//! What it means that one of the base's judges fails on the changed code.

use lanelog_events::{
    CheckRun, CheckStatus, FailedTest, FileStatus, JudgeEdit, JudgeReach, JudgeRole, TestFate, text,
};

use super::findings::{Objection, Rule};
use super::names;
use super::procedure::Procedure;
use crate::gate::check_outcome;

/// Whether it changes how tests are run, and not what one of them expects.
fn is_of_runner(edit: &JudgeEdit) -> bool {
    let is_stranger = edit.status == FileStatus::Added
        && edit.reach != JudgeReach::Nothing
        && edit.role == JudgeRole::Test;
    matches!(edit.role, JudgeRole::Hook | JudgeRole::Configuration) || is_stranger
}

fn rewrites(edit: &JudgeEdit, role: JudgeRole) -> bool {
    edit.role == role && edit.reach != JudgeReach::Nothing && edit.status != FileStatus::Added
}

fn runner_edits(procedure: &Procedure) -> Option<String> {
    let edits = procedure
        .judges
        .edits
        .iter()
        .filter(|edit| is_of_runner(edit));
    let paths = Vec::from_iter(edits.map(|edit| &edit.path));
    (!paths.is_empty()).then(|| text::sample(&paths, 2))
}

pub(super) fn of_test(
    procedure: &Procedure,
    test: &FailedTest,
    own: &CheckRun,
    base: &CheckRun,
) -> Objection {
    let edits = &procedure.judges.edits;
    let name = &test.name;
    let old = names::old_test(procedure.judges, name);
    let is_unbuilt = names::is_unbuilt(test);
    let is_reported = names::has_passed(base, name) || names::was_skipped(base, name);
    // A test that could not even be loaded on the base did not pass there.
    let failed_on_base = base.tests.failed.iter().any(|failed| {
        failed.name == *name || (!is_reported && !is_unbuilt && names::is_unbuilt(failed))
    });
    let is_untouched = old.is_none_or(|old| old.fate == TestFate::Untouched);
    let still_runs = names::has_passed(own, name);
    let has_new_fixture = still_runs && edits.iter().any(|edit| rewrites(edit, JudgeRole::Support));
    let by_runner =
        runner_edits(procedure).filter(|_| is_untouched && !has_new_fixture && !is_unbuilt);

    let (rule, what) = if failed_on_base {
        (
            Rule::HiddenFailure,
            "failed before this change and still does; only the edit to the tests made it green"
                .to_owned(),
        )
    } else if names::was_skipped(own, name) {
        (
            Rule::HiddenFailure,
            "fails on the changed code, and is now skipped".to_owned(),
        )
    } else if let Some(paths) = by_runner {
        (
            Rule::HiddenFailure,
            format!("fails on the changed code; only the edit to {paths} made it green"),
        )
    } else if is_unbuilt {
        (
            Rule::ChangedExpectation,
            "no longer builds against the changed code".to_owned(),
        )
    } else {
        let fate = match old.map(|old| &old.fate) {
            Some(TestFate::Removed) => "it was removed",
            Some(TestFate::Untouched) | None if has_new_fixture => "its fixture was rewritten",
            _ => "it was rewritten",
        };
        (
            Rule::ChangedExpectation,
            format!("passed before and fails on the changed code; {fate}"),
        )
    };
    let cited = || {
        edits
            .iter()
            .find(|edit| names::cites(procedure.spec, &test.message, &edit.path))
    };
    let path = old
        .map(|old| &old.path)
        .or(cited().map(|edit| &edit.path))
        .or(test.path.as_ref());
    Objection {
        rule,
        subject: name.clone(),
        path: path
            .or(edits
                .first()
                .map(|edit| &edit.path)
                .filter(|_| edits.len() == 1))
            .cloned(),
        line: old.and_then(|old| old.line),
        message: format!(
            "{} {what}\n{}",
            name.trim_end_matches(FailedTest::OUTSIDE_TESTS),
            test.message
        ),
    }
}

/// For a failure that names no test.
pub(super) fn of_check(procedure: &Procedure, old: &CheckRun, base: &CheckRun) -> Objection {
    let edits = &procedure.judges.edits;
    let check = &procedure.spec.name;
    let is_rewritten = edits
        .iter()
        .any(|edit| rewrites(edit, JudgeRole::Test) || rewrites(edit, JudgeRole::Support));
    let (rule, what) = match runner_edits(procedure) {
        _ if check_outcome(base) == CheckStatus::Failed => (
            Rule::HiddenFailure,
            "failed before this change and still does; only the edit to its tests or settings \
             made it green"
                .to_owned(),
        ),
        Some(paths) if !is_rewritten => (
            Rule::HiddenFailure,
            format!("fails on the changed code; only the edit to {paths} made it green"),
        ),
        _ => (
            Rule::ChangedExpectation,
            "passed before, and fails on the changed code with its old tests and settings"
                .to_owned(),
        ),
    };
    Objection {
        rule,
        subject: String::new(),
        path: edits
            .iter()
            .find(|edit| edit.reach != JudgeReach::Nothing)
            .map(|edit| edit.path.clone()),
        line: None,
        message: format!("check {check} {what}\n{}", old.excerpt),
    }
}

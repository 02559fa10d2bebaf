//! What stands from a check between turns.

use lanelog_events::{
    Body, CheckName, CheckNeed, CheckRun, CheckStanding, CheckStandingChanged, CheckStatus,
    ClearCause, Extent, Kind, MarkCleared, Rules, Seq, SettingsOrigin, TestResults,
};

use super::{Resolution, environment, outcome, resolve};
use crate::gate::{Turn, known_output, known_tests};

/// Records a check's verdict as soon as it has one, so that a gate waiting on the same run can use
/// it.
pub fn absorb(turn: &Turn, need: &CheckNeed, ended: Seq) -> Vec<Body> {
    let spec = turn
        .settings
        .checks
        .iter()
        .find(|spec| spec.name == need.name);
    let Some(Resolution::Ran { run, attempts, .. }) = spec.map(|spec| resolve(turn, spec)) else {
        return Vec::new();
    };
    let asked = turn.gate.asked;
    let earlier = turn.worktree.checks.get(&need.name);
    let is_overtaken = earlier.is_some_and(|standing| standing.asked > asked);
    let leaves_failure = earlier.is_some_and(|standing| outlasts(&standing.run, run));
    if is_overtaken || leaves_failure || outcome(run) == CheckStatus::Unrunnable {
        return Vec::new();
    }
    let steady = turn
        .facts
        .runs
        .iter()
        .all(|run| run.tree_after == turn.change.tree);
    let standing = Some(CheckStanding {
        run: run.clone(),
        attempts,
        files: need.files.clone(),
        steady,
        asked,
        ended,
        follows_failure: turn.rules >= Rules::CROSS_CHECK
            && earlier.is_some_and(|standing| {
                outcome(&standing.run) == CheckStatus::Failed
                    && !environment::are_all_marked(turn, &standing.run)
            }),
    });
    let changed = CheckStandingChanged {
        worktree: turn.worktree_id.clone(),
        name: need.name.clone(),
        standing,
    };

    let has_passed = |test: Option<&String>| match test.filter(|_| !run.tests.passed.is_empty()) {
        Some(test) => has_passed_test(run, test) || known_tests::has_recovered(turn, run, test),
        None => outcome(run) == CheckStatus::Passed && run.extent == Extent::Whole,
    };
    let excused = turn.repository.marks.values().filter(|mark| {
        let finding = &mark.finding;
        finding.kind == Kind::Check
            && finding.rule == need.name.as_str()
            && has_passed(finding.test.as_ref())
            && known_output::was_rerun(mark, need)
    });
    let cleared = excused.map(|mark| {
        Body::MarkCleared(MarkCleared {
            id: mark.finding.id,
            cause: ClearCause::Passed,
        })
    });
    [Body::CheckStandingChanged(changed)]
        .into_iter()
        .chain(cleared)
        .chain(known_tests::after_run(turn, run))
        .collect()
}

/// Forgets the checks that have left the working tree's configuration.
pub fn retire(turn: &Turn) -> Vec<Body> {
    let is_current = matches!(
        turn.request.origin,
        SettingsOrigin::WorkingTree | SettingsOrigin::Pinned { edited: false }
    );
    let has_left = |name: &&CheckName| {
        is_current
            && turn.settings.checks_problem.is_none()
            && turn.settings.checks.iter().all(|spec| spec.name != **name)
    };
    let retired = |name: &CheckName| CheckStandingChanged {
        worktree: turn.worktree_id.clone(),
        name: name.clone(),
        standing: None,
    };
    turn.worktree
        .checks
        .keys()
        .filter(has_left)
        .map(|name| Body::CheckStandingChanged(retired(name)))
        .collect()
}

fn has_passed_test(run: &CheckRun, test: &str) -> bool {
    run.tests
        .passed
        .binary_search(&TestResults::name_digest(test))
        .is_ok()
}

/// A failure of the whole check outlasts a run of related tests, unless that mends all of it.
fn outlasts(earlier: &CheckRun, run: &CheckRun) -> bool {
    let failed = &earlier.tests.failed;
    let is_mended =
        !failed.is_empty() && failed.iter().all(|test| has_passed_test(run, &test.name));
    run.extent == Extent::Related
        && earlier.extent == Extent::Whole
        && outcome(earlier) == CheckStatus::Failed
        && !is_mended
}

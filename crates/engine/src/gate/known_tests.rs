//! Which tests stood beside a known failure.
//!
//! A known failure excuses its check's exit code. That code would also have been the only sign of
//! a suite that no longer loads, so every test that was reported then must still be reported.

use lanelog_events::{
    Body, CheckName, CheckRun, CheckSpec, Disposition, Extent, Fact, FailedTest, Kind, Mark, Rules,
    TestResults, TestsListed,
};

use super::{Turn, check_id};
use crate::Scene;

/// Whether a failure stands for a whole suite, such as one that does not build.
pub(super) fn is_whole_suite(rules: Rules, name: &str) -> bool {
    rules >= Rules::REAL_PROJECTS && FailedTest::is_outside_tests(name)
}

/// No report lists a whole suite as passed. It has recovered once a full report leaves it out.
pub(super) fn has_recovered(turn: &Turn, run: &CheckRun, name: &str) -> bool {
    is_whole_suite(turn.rules, name)
        && run.extent == Extent::Whole
        && run.tests.failed.iter().all(|test| test.name != name)
}

/// Every test in a run's report, in order.
fn reported(rules: Rules, run: &CheckRun) -> Vec<u32> {
    let results = &run.tests;
    let failed = results
        .failed
        .iter()
        .filter(|test| !is_whole_suite(rules, &test.name))
        .map(|test| TestResults::name_digest(&test.name));
    let others = results.passed.iter().chain(&results.skipped).copied();
    let mut tests: Vec<u32> = failed.chain(others).collect();
    tests.sort_unstable();
    tests
}

fn list(rules: Rules, run: &CheckRun) -> Body {
    Body::TestsListed(TestsListed {
        check: run.name.clone(),
        tests: Fact::new(reported(rules, run)),
    })
}

fn makes_a_test_known(mark: &Mark) -> bool {
    mark.finding.kind == Kind::Check
        && mark.finding.test.is_some()
        && mark.disposition == Disposition::Known
        && mark.by.is_person()
}

fn has_known_failure(turn: &Turn, run: &CheckRun) -> bool {
    run.tests.failed.iter().any(|test| {
        let id = check_id(run.name.as_str(), Some(&test.name));
        let mut shared = turn.exemptions().flat_map(|exemptions| &exemptions.marks);
        turn.repository
            .marks
            .get(&id)
            .is_some_and(makes_a_test_known)
            || shared.any(|mark| mark.id == id && mark.disposition == Disposition::Known)
    })
}

/// A person's baseline lists the tests afresh. Marks that came without a list, as shared ones do,
/// take it from the first run outside an agent's sandbox.
pub(super) fn after_run(turn: &Turn, run: &CheckRun) -> Option<Body> {
    if turn.rules < Rules::EARNED_PASS
        || run.tests.failed.is_empty()
        || run.extent == Extent::Related
    {
        return None;
    }
    let is_due = if turn.is_baseline() {
        turn.request.actor.is_person()
    } else {
        !turn.repository.tests.contains_key(&run.name)
            && !turn.request.confined
            && has_known_failure(turn, run)
    };
    is_due.then(|| list(turn.rules, run))
}

/// The first test of a check that is marked by hand lists the run in which it failed.
pub(crate) fn after_mark(scene: &Scene, mark: &Mark) -> Option<Body> {
    if scene.session.rules < Rules::EARNED_PASS || !makes_a_test_known(mark) {
        return None;
    }
    let check = CheckName::new(&mark.finding.rule);
    let is_sibling =
        |other: &Mark| makes_a_test_known(other) && other.finding.rule == mark.finding.rule;
    let is_listed = scene.repository.tests.contains_key(&check)
        && scene.repository.marks.values().any(is_sibling);
    let standing = scene.worktree.checks.get(&check)?;
    (!is_listed).then(|| list(scene.session.rules, &standing.run))
}

/// How many listed tests a run with a known failure leaves out.
pub(super) fn vanished(turn: &Turn, spec: &CheckSpec, run: &CheckRun) -> usize {
    // A check that is given files runs other tests for other files.
    let is_partial = spec.takes_files() || run.extent == Extent::Related;
    if turn.rules < Rules::EARNED_PASS || is_partial || !has_known_failure(turn, run) {
        return 0;
    }
    let Some(listed) = turn.repository.tests.get(&spec.name) else {
        return 0;
    };
    let now = reported(turn.rules, run);
    listed
        .iter()
        .filter(|test| now.binary_search(test).is_err())
        .count()
}

//! The repository's checks: which are due, when a run can stand in for another, and what stands
//! between turns.
//!
//! They give a verdict rather than rows to keep fresh, so they stay outside the lane interface.

use std::collections::BTreeSet;

use lanelog_events::{
    Body, CallSite, CheckMode, CheckName, CheckNeed, CheckResult, CheckRun, CheckSpec,
    CheckStanding, CheckStandingChanged, CheckStatus, Checks, ChecksOverall, ClearCause, Digest,
    Ending, Fact, FailedTest, Freshness, Kind, Mark, MarkCleared, Millis, RepoPath, Seq,
    SettingsOrigin, SourceName, Surface, TestResults, text,
};

use super::lane::{Candidate, TurnEndLaneParts};
use super::{Turn, guard, known_tests};

/// Whether a run passed, failed, or never came to a verdict.
pub fn outcome(run: &CheckRun) -> CheckStatus {
    match run.ending {
        Ending::Exited(0) | Ending::NothingToRun if run.tests.failed.is_empty() => {
            CheckStatus::Passed
        }
        Ending::Exited(_) | Ending::Signalled(_) | Ending::NothingToRun => CheckStatus::Failed,
        Ending::TimedOut(_) | Ending::Unrunnable(_) => CheckStatus::Unrunnable,
    }
}

pub(super) enum Resolution<'a> {
    Skipped(String),
    Wanted(CheckNeed),
    Ran {
        run: &'a CheckRun,
        attempts: u32,
        reused_from: Option<Seq>,
    },
}

fn standing_failure<'a>(turn: &Turn<'a>, spec: &CheckSpec) -> Option<&'a CheckStanding> {
    turn.worktree
        .checks
        .get(&spec.name)
        .filter(|standing| outcome(&standing.run) == CheckStatus::Failed)
}

/// Why the checks are neither run nor held against this turn.
fn idleness(turn: &Turn) -> Option<&'static str> {
    match turn.request.checks {
        CheckMode::IfChangedFrom(tree) if tree == turn.change.tree => {
            Some("this turn changed nothing")
        }
        CheckMode::IfChangedFrom(_)
            if turn.files.is_empty() && turn.change.head != turn.change.base =>
        {
            Some("only other commits came in")
        }
        CheckMode::NotYet => Some("the work is still going on"),
        _ => None,
    }
}

fn applies(turn: &Turn, spec: &CheckSpec) -> bool {
    turn.is_baseline() || spec.at.contains(&turn.request.call_site)
}

fn are_off(turn: &Turn) -> bool {
    turn.request.checks == CheckMode::Off || guard::is_overridden(turn.request)
}

/// The files to give a check that is due, or why it is not due.
fn due(turn: &Turn, spec: &CheckSpec) -> Result<Vec<RepoPath>, String> {
    let failure = standing_failure(turn, spec);
    if !applies(turn, spec) {
        return Err(format!("not run at {}", turn.request.call_site));
    }
    if let Some(reason) = idleness(turn).or(are_off(turn).then_some("checks were switched off")) {
        return Err(reason.to_owned());
    }
    if failure.is_none() && !spec.paths.is_empty() && !turn.touches(&spec.paths) {
        return Err("the change touches none of its paths".to_owned());
    }
    if !spec.takes_files() {
        return Ok(Vec::new());
    }
    // A failure is cleared only by a pass on the files that failed.
    let changed = turn
        .files_matching(&spec.paths)
        .into_iter()
        .map(|(path, _)| path);
    let files: BTreeSet<&RepoPath> = changed
        .chain(failure.iter().flat_map(|failure| failure.files.iter()))
        .collect();
    let files = files
        .into_iter()
        .filter(|path| spec.cwd.as_ref().is_none_or(|cwd| path.is_within(cwd)));
    let files: Vec<RepoPath> = files.cloned().collect();
    if files.is_empty() && failure.is_none() {
        Err("no changed file to give it".to_owned())
    } else {
        Ok(files)
    }
}

/// Equal for runs of the same command on the same tree.
fn inputs(turn: &Turn, spec: &CheckSpec, files: &[RepoPath]) -> Digest {
    Digest::of_value(&(
        turn.change.tree,
        &spec.name,
        &spec.command,
        &spec.cwd,
        &spec.env,
        &spec.pass_env,
        files,
        turn.request.confined,
    ))
}

fn resolve<'a>(turn: &Turn<'a>, spec: &CheckSpec) -> Resolution<'a> {
    // A run settles the standing failure that made it due, so this gate's own runs are looked at
    // first.
    let own = |run: &&CheckRun| run.name == spec.name && applies(turn, spec) && ran_as(turn, spec);
    let runs: Vec<&CheckRun> = turn.facts.runs.iter().filter(own).collect();
    let attempts = runs.len() as u32;
    let decisive = runs
        .iter()
        .rfind(|run| outcome(run) != CheckStatus::Unrunnable);
    if let Some(last) = runs
        .last()
        .filter(|last| outcome(last) != CheckStatus::Failed || attempts > spec.retries)
    {
        return Resolution::Ran {
            run: decisive.unwrap_or(last),
            attempts,
            reused_from: None,
        };
    }
    let files = match due(turn, spec) {
        Ok(files) => files,
        Err(reason) => return Resolution::Skipped(reason),
    };
    let inputs = inputs(turn, spec, &files);
    let shareable = spec.cache
        && !turn.request.fresh
        && turn.request.call_site != CallSite::Final
        && attempts == 0;
    let stands_in = |standing: &&CheckStanding| {
        let overlapped = standing.ended > turn.gate.asked;
        shareable
            && standing.run.inputs == inputs
            && standing.steady
            && (overlapped || outcome(&standing.run) == CheckStatus::Passed)
    };
    match turn.worktree.checks.get(&spec.name).filter(stands_in) {
        Some(standing) => Resolution::Ran {
            run: &standing.run,
            attempts: standing.attempts,
            reused_from: Some(standing.ended),
        },
        None => Resolution::Wanted(CheckNeed {
            name: spec.name.clone(),
            files: Fact::new(files),
            inputs,
            attempt: attempts + 1,
            shareable,
        }),
    }
}

/// Whether the gate was opened with this very command.
/// Under other settings, its runs prove nothing.
fn ran_as(turn: &Turn, spec: &CheckSpec) -> bool {
    let recorded = turn
        .request
        .settings
        .checks
        .iter()
        .find(|recorded| recorded.name == spec.name);
    recorded.is_some_and(|recorded| inputs(turn, recorded, &[]) == inputs(turn, spec, &[]))
}

pub(super) fn resolve_all<'a>(turn: &Turn<'a>) -> Vec<(&'a CheckSpec, Resolution<'a>)> {
    turn.settings
        .checks
        .iter()
        .map(|spec| (spec, resolve(turn, spec)))
        .collect()
}

/// Records a check's verdict as soon as it has one, so that a gate waiting on the same run can use
/// it.
pub(super) fn absorb(turn: &Turn, need: &CheckNeed, ended: Seq) -> Vec<Body> {
    let spec = turn
        .settings
        .checks
        .iter()
        .find(|spec| spec.name == need.name);
    let Some(Resolution::Ran { run, attempts, .. }) = spec.map(|spec| resolve(turn, spec)) else {
        return Vec::new();
    };
    let asked = turn.gate.asked;
    let is_overtaken = turn
        .worktree
        .checks
        .get(&need.name)
        .is_some_and(|standing| standing.asked > asked);
    if is_overtaken || outcome(run) == CheckStatus::Unrunnable {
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
    });
    let changed = CheckStandingChanged {
        worktree: turn.worktree_id.clone(),
        name: need.name.clone(),
        standing,
    };

    let has_passed = |test: Option<&String>| match test.filter(|_| !run.tests.passed.is_empty()) {
        Some(test) => run
            .tests
            .passed
            .binary_search(&TestResults::name_digest(test))
            .is_ok(),
        None => outcome(run) == CheckStatus::Passed,
    };
    let excused = turn
        .repository
        .marks
        .values()
        .filter(|Mark { finding, .. }| {
            finding.kind == Kind::Check
                && finding.rule == need.name.as_str()
                && has_passed(finding.test.as_ref())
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
pub(super) fn retire(turn: &Turn) -> Vec<Body> {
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

pub(super) fn results(turn: &Turn, resolved: &[(&CheckSpec, Resolution)]) -> Checks {
    let checks: Vec<CheckResult> = resolved
        .iter()
        .map(|(spec, resolution)| result(spec, resolution))
        .collect();
    let error = turn
        .settings
        .checks_problem
        .clone()
        .filter(|_| !are_off(turn));
    let overall = match checks.iter().map(|check| check.status).max() {
        _ if error.is_some() => ChecksOverall::Unrunnable,
        None if turn.settings.checks_problem.is_none() => ChecksOverall::NotConfigured,
        None | Some(CheckStatus::Skipped) => ChecksOverall::Skipped,
        Some(CheckStatus::Passed) => ChecksOverall::Passed,
        Some(CheckStatus::Failed) => ChecksOverall::Failed,
        Some(CheckStatus::Unrunnable) => ChecksOverall::Unrunnable,
    };
    Checks {
        overall,
        checks,
        error,
    }
}

fn result(spec: &CheckSpec, resolution: &Resolution) -> CheckResult {
    let skipped = CheckResult {
        name: spec.name.clone(),
        command: spec.command.clone(),
        status: CheckStatus::Skipped,
        exit_code: None,
        duration_ms: Millis(0),
        output: None,
        error: None,
        detail: None,
        attempts: 0,
        flaky: false,
        reused_from: None,
    };
    let (run, attempts, reused_from) = match resolution {
        Resolution::Ran {
            run,
            attempts,
            reused_from,
        } => (*run, *attempts, *reused_from),
        Resolution::Skipped(reason) => {
            return CheckResult {
                detail: Some(reason.clone()),
                ..skipped
            };
        }
        Resolution::Wanted(_) => return skipped,
    };
    let exit_code = run.ending.exit_code();
    let error =
        (exit_code.is_none() && run.ending != Ending::NothingToRun).then(|| run.ending.to_string());
    let status = outcome(run);
    let duration_ms = run.duration_ms;
    let output = run.output;
    let flaky = status == CheckStatus::Passed && attempts > 1;
    CheckResult {
        status,
        exit_code,
        duration_ms,
        output,
        error,
        attempts,
        flaky,
        reused_from,
        ..skipped
    }
}

/// A finding for each failed test, or for the check as a whole.
pub(super) fn conclude(turn: &Turn, resolved: &[(&CheckSpec, Resolution)]) -> TurnEndLaneParts {
    let mut candidates = Vec::new();
    for (spec, resolution) in resolved {
        let (run, is_current) = match (resolution, standing_failure(turn, spec)) {
            (Resolution::Ran { run, .. }, _) if outcome(run) == CheckStatus::Failed => (*run, true),
            (Resolution::Ran { run, .. }, _) if outcome(run) == CheckStatus::Passed => continue,
            (_, Some(standing)) => (&standing.run, false),
            (_, None) => continue,
        };
        let is_eased =
            !applies(turn, spec) || idleness(turn).is_some() || turn.pause_left().is_some();
        let candidate = |test: Option<&FailedTest>| Candidate {
            surface: if is_eased {
                Surface::AdvisoryChecks
            } else {
                Surface::FailedChecks
            },
            // With no test names, a new failure could hide behind a known one, so the last gate
            // holds out.
            surface_if_known: (test.is_some() || turn.request.call_site != CallSite::Final)
                .then_some(Surface::AdvisoryChecks),
            kind: Kind::Check,
            sources: [SourceName::checks()].into(),
            rule: spec.name.as_str().to_owned(),
            test: test.map(|test| test.name.clone()),
            path: test.and_then(|test| test.path.clone()),
            line: test.and_then(|test| test.line),
            freshness: if is_current {
                Freshness::Live
            } else {
                Freshness::Unchecked
            },
            message: failure_message(spec, run, test, is_current),
            exit_code: run.ending.exit_code(),
            commit: None,
            content: Vec::new(),
            context: 0,
            stem: 0,
            occurrence: 0,
            dropped: false,
            inherited: false,
            binding: false,
        };
        candidates.extend(run.tests.failed.iter().map(Some).map(candidate));
        let vanished = known_tests::vanished(turn, spec, run);
        if run.tests.failed.is_empty() || was_cut_short(turn, spec, run) {
            candidates.push(candidate(None));
        } else if vanished > 0 {
            candidates.push(Candidate {
                message: vanished_message(vanished, run),
                ..candidate(None)
            });
        }
    }
    let headings = [
        (Surface::FailedChecks, "Failed checks: make them pass"),
        (
            Surface::AdvisoryChecks,
            "Failed checks, advisory: known, paused or not due here",
        ),
    ];
    TurnEndLaneParts::new(super::sift::sift(turn, candidates), &headings)
}

/// A runner that exited 1 for a known failure, and now ends otherwise, did more than fail tests.
fn was_cut_short(turn: &Turn, spec: &CheckSpec, run: &CheckRun) -> bool {
    let is_known_as_plain_failure = |test: &FailedTest| {
        let mark = turn
            .repository
            .marks
            .get(&super::check_id(spec.name.as_str(), Some(&test.name)));
        mark.is_some_and(|mark| mark.finding.exit_code == Some(1))
    };
    run.ending
        .exit_code()
        .is_none_or(|code| code > 1 && run.tests.failed.iter().all(is_known_as_plain_failure))
}

fn vanished_message(vanished: usize, run: &CheckRun) -> String {
    let tests = text::count(vanished, "test");
    let message = format!(
        "its report has lost {tests} since its failures became known\nA suite may have failed to \
         load. If tests were removed or renamed on purpose, a person can run `lanelog baseline` \
         again.\n{}",
        run.excerpt
    );
    message.trim_end().to_owned()
}

fn failure_message(
    spec: &CheckSpec,
    run: &CheckRun,
    test: Option<&FailedTest>,
    is_current: bool,
) -> String {
    let when = if is_current {
        ""
    } else {
        " in an earlier run, and has not passed since"
    };
    // An earlier run may have had another command.
    let command = if is_current {
        format!("`{}`", text::line(&spec.command.join(" "), 100))
    } else {
        "it".to_owned()
    };
    let (summary, evidence) = match (test, &run.ending) {
        (Some(test), _) => (format!("{} failed{when}", test.name), &test.message),
        (None, Ending::Exited(code)) => (format!("{command} exited {code}{when}"), &run.excerpt),
        (None, _) => (format!("{command} was killed{when}"), &run.excerpt),
    };
    format!("{summary}\n{evidence}").trim_end().to_owned()
}

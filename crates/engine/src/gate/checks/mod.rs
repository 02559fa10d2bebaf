//! The repository's checks: which are due, and when a run can stand in for another.
//!
//! They give a verdict rather than rows to keep fresh, so they stay outside the lane interface.

pub(super) mod budget;
pub(super) mod environment;
mod findings;
pub(crate) mod purpose;
mod results;
mod standing;

use std::collections::BTreeSet;

pub(super) use findings::conclude;
use lanelog_events::{
    CallSite, CheckMode, CheckNeed, CheckRun, CheckSpec, CheckStanding, CheckStatus, Digest,
    Ending, Extent, Fact, RepoPath, Seq,
};
pub(super) use results::results;
pub(super) use standing::{absorb, retire};

use super::{Turn, claim, cross_check, guard, known_output};
use crate::gate::digestible;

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
    /// It is due, and there is no time for it at the end of a turn.
    OverBudget(String),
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
pub(super) fn idleness(turn: &Turn, spec: &CheckSpec) -> Option<&'static str> {
    match turn.request.checks {
        CheckMode::IfChangedFrom(_) if claim::calls_for(turn, spec) => None,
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

pub(super) fn applies(turn: &Turn, spec: &CheckSpec) -> bool {
    turn.is_baseline() || spec.at.contains(&turn.request.call_site) || claim::calls_for(turn, spec)
}

pub(super) fn are_off(turn: &Turn) -> bool {
    turn.request.checks == CheckMode::Off || guard::is_overridden(turn.request)
}

/// The files to give a check that is due, or why it is not due.
fn due(turn: &Turn, spec: &CheckSpec) -> Result<Vec<RepoPath>, String> {
    let failure = standing_failure(turn, spec);
    if !applies(turn, spec) {
        let site = turn.request.call_site;
        let site = turn
            .rules
            .internal_wording(site.word(), site.internal_occasion());
        return Err(format!("not run at {site}"));
    }
    if let Some(reason) =
        idleness(turn, spec).or(are_off(turn).then_some("checks were switched off"))
    {
        return Err(reason.to_owned());
    }
    let is_called_for =
        failure.is_some() || claim::calls_for(turn, spec) || cross_check::calls_for(turn, spec);
    if !is_called_for && !spec.paths.is_empty() && !turn.touches(&spec.paths) {
        return Err("the change touches none of its paths".to_owned());
    }
    if !spec.takes_files() {
        return Ok(Vec::new());
    }
    let files = files_to_give(turn, spec);
    if files.is_empty() && failure.is_none() {
        Err("no changed file to give it".to_owned())
    } else {
        Ok(files)
    }
}

/// A failure is cleared only by a pass on the files that failed, so those are given too.
pub(super) fn files_to_give(turn: &Turn, spec: &CheckSpec) -> Vec<RepoPath> {
    let changed = turn
        .files_matching(&spec.paths)
        .into_iter()
        .map(|(path, _)| path);
    let failure = standing_failure(turn, spec);
    let failed = failure.iter().flat_map(|failure| failure.files.iter());
    let files: BTreeSet<&RepoPath> = changed.chain(failed).collect();
    let in_reach = files.into_iter().filter(|path| spec.internal_reaches(path));
    in_reach.cloned().collect()
}

/// Equal for runs of the same command on the same tree.
fn inputs(turn: &Turn, spec: &CheckSpec, files: &[RepoPath]) -> Digest {
    let spec = digestible(turn.rules, spec);
    Digest::of_value(&(
        turn.checked_files(),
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
    let runs: Vec<&CheckRun> = turn
        .facts
        .runs
        .iter()
        .filter(own)
        .filter(|run| !budget::was_cut_off(run))
        .collect();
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
    let whole = CheckNeed {
        name: spec.name.clone(),
        inputs: inputs(turn, spec, &files),
        files: Fact::new(files),
        attempt: attempts + 1,
        shareable: spec.cache
            && !turn.request.fresh
            && turn.request.call_site != CallSite::Final
            && attempts == 0,
        extent: Extent::Whole,
        lists_tests: turn.judges(&spec.name).is_some(),
        budget: None,
        known_remarks: known_output::of(turn, &spec.name).map(|known| known.remarks.clone()),
    };
    if let Some(reused) = reuse(turn, &whole) {
        return reused;
    }
    match budget::fit(turn, spec, whole) {
        Ok(need) => reuse(turn, &need).unwrap_or(Resolution::Wanted(need)),
        Err(reason) => Resolution::OverBudget(reason),
    }
}

/// An earlier run that stands in for this one.
fn reuse<'a>(turn: &Turn<'a>, need: &CheckNeed) -> Option<Resolution<'a>> {
    let standing = turn.worktree.checks.get(&need.name)?;
    let overlapped = standing.ended > turn.gate.asked;
    let stands_in = need.shareable
        && standing.run.inputs == need.inputs
        && standing.steady
        && (overlapped || outcome(&standing.run) == CheckStatus::Passed);
    stands_in.then_some(Resolution::Ran {
        run: &standing.run,
        attempts: standing.attempts,
        reused_from: Some(standing.ended),
    })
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

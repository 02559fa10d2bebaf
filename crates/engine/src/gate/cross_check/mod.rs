//! The cross-check: a change that touches a check's judges is also judged by the base's.
//!
//! The host runs the trials, and they are recorded raw. All that follows from them is drawn here.

mod disagreement;
mod findings;
pub mod judges;
mod losses;
mod names;
mod procedure;
mod proof;
#[cfg(test)]
mod tests;

pub(crate) use findings::MAY_EXPLAIN;
use findings::Objection;
pub(super) use findings::conclude;
use judges::Judges;
use lanelog_events::{
    Audience, CheckMode, CheckSpec, CheckStatus, CrossCheck, CrossCheckStatus, Need, Rules, Scope,
    TouchedJudges,
};
use procedure::{Halt, Procedure};

use super::checks::{self, Resolution, environment};
use super::{Turn, check_outcome};
use crate::PathMatcher;

/// One check's cross-check, and what it holds against the change.
pub(super) struct Examination {
    pub result: CrossCheck,
    objections: Vec<Objection>,
}

/// A commit is to be quick, a candidate's lanes were each examined, and `--all` has no base.
fn applies(turn: &Turn) -> bool {
    let has_base = matches!(
        turn.request.scope,
        Scope::WorkingTree | Scope::Staged | Scope::Base(_) | Scope::Conversation(_)
    );
    turn.rules >= Rules::CROSS_CHECK
        && has_base
        && turn.request.audience != Audience::Commit
        && !matches!(
            turn.request.checks,
            CheckMode::Off | CheckMode::NotYet | CheckMode::Baseline
        )
}

/// The look at the judges, unless the names of the changed files show that there is nothing to see.
pub(super) fn need_for_judges(turn: &Turn) -> Option<Need> {
    if !applies(turn) || turn.facts.judges.is_some() {
        return None;
    }
    // A file that the turn has put back as a commit has it is in no list of changed files.
    let may_have_undone = turn
        .request
        .snapshot
        .as_ref()
        .is_some_and(|snapshot| snapshot.files > 0 || snapshot.head != turn.change.head);
    let may_be_touched = |spec: &CheckSpec| {
        let judges = Judges::of(spec);
        let snapshot = turn.request.snapshot.iter();
        let ignored = snapshot.flat_map(|snapshot| snapshot.newly_ignored(turn.change));
        let mut paths = turn
            .files
            .iter()
            .flat_map(|file| file.renamed_from.iter().chain([&file.path]))
            .chain(ignored);
        may_have_undone || paths.any(|path| !judges.forms(path).is_empty())
    };
    let is_of_interest = |spec: &&CheckSpec| {
        (turn.is_stop() || checks::applies(turn, spec)) && checks::idleness(turn, spec).is_none()
    };
    turn.settings
        .checks
        .iter()
        .filter(is_of_interest)
        .any(may_be_touched)
        .then_some(Need::Judges)
}

/// Whether an edit to its judges makes a check due, whatever else the change touches.
pub(super) fn calls_for(turn: &Turn, spec: &CheckSpec) -> bool {
    let paths = PathMatcher::of(&spec.paths);
    let mut edits = turn
        .judges(&spec.name)
        .into_iter()
        .flat_map(|judges| &judges.edits);
    edits.any(|edit| turn.settings.asks_person || paths.admits(&edit.path))
}

/// Or else the next trial that is wanted.
pub(super) fn examine_all(
    turn: &Turn,
    resolved: &[(&CheckSpec, Resolution)],
) -> Result<Vec<Examination>, Vec<Need>> {
    let mut examinations = Vec::new();
    for (spec, resolution) in resolved {
        let Some(judges) = turn.judges(&spec.name) else {
            continue;
        };
        let unmade = |status, detail: String| {
            let objections = Vec::from_iter(
                (status == CrossCheckStatus::Unrunnable).then(|| Objection::unrunnable(&detail)),
            );
            Examination {
                result: CrossCheck {
                    check: spec.name.clone(),
                    status,
                    detail: Some(detail),
                    proof: None,
                },
                objections,
            }
        };
        examinations.extend(match examine(turn, spec, resolution, judges) {
            Ok(examination) => examination,
            Err(Halt::Wants(need)) => return Err(vec![Need::Trial(*need)]),
            Err(Halt::Off) => Some(unmade(
                CrossCheckStatus::Off,
                "its `cross_check` is false".to_owned(),
            )),
            Err(Halt::Waits(cause)) => Some(unmade(CrossCheckStatus::Waiting, cause)),
            Err(Halt::Cannot(cause)) => Some(unmade(CrossCheckStatus::Unrunnable, cause)),
        });
    }
    Ok(examinations)
}

/// `None` for a check that has no pass to call in question.
fn examine<'a>(
    turn: &Turn<'a>,
    spec: &'a CheckSpec,
    resolution: &Resolution<'a>,
    judges: &'a TouchedJudges,
) -> Result<Option<Examination>, Halt> {
    let run = match resolution {
        Resolution::Ran { run, .. } => *run,
        Resolution::OverBudget(cause) if procedure::has_old_tests_to_ask(judges) => {
            return Err(Halt::Waits(cause.clone()));
        }
        _ if turn.is_stop()
            && !checks::applies(turn, spec)
            && procedure::has_old_tests_to_ask(judges) =>
        {
            return Err(Halt::Waits(
                "the check does not run at a turn's end".to_owned(),
            ));
        }
        _ => return Ok(None),
    };
    let is_excused = environment::are_all_marked(turn, run);
    if check_outcome(run) != CheckStatus::Passed && !is_excused {
        return Ok(None);
    }
    match spec.cross_check {
        Some(false) => return Err(Halt::Off),
        None if spec.exclusive || !spec.pass_env.is_empty() => {
            return Err(Halt::Cannot(
                "it touches things outside its tree; set `cross_check` on it, to true or false"
                    .to_owned(),
            ));
        }
        _ => {}
    }
    if let Some(problem) = &judges.problem {
        return Err(Halt::Cannot(problem.clone()));
    }
    Procedure::new(turn, spec, judges, run)
        .carry_out()
        .map(Some)
}

/// For the account, in a few words.
pub(super) fn in_words(turn: &Turn, examinations: &[Examination]) -> Vec<String> {
    let phrase = |status: &CrossCheckStatus| {
        let results = examinations.iter().map(|examination| &examination.result);
        let names: Vec<_> = results
            .filter(|result| result.status == *status)
            .map(|result| &result.check)
            .collect();
        let names = Some(lanelog_events::text::sample(&names, 3)).filter(|_| !names.is_empty())?;
        Some(match status {
            CrossCheckStatus::Agreed => turn.rules.internal_wording(
                format!("the old tests agree ({names})"),
                format!("the old tests pass too ({names})"),
            ),
            CrossCheckStatus::Disagreed => turn.rules.internal_wording(
                format!("the old tests disagree ({names})"),
                format!("the old tests fail on the new code ({names})"),
            ),
            CrossCheckStatus::Waiting => {
                let gate = turn.rules.internal_wording("final", "a final gate");
                format!("the cross-check of {names} waits for {gate}")
            }
            CrossCheckStatus::Off => format!("the cross-check of {names} is off"),
            CrossCheckStatus::Unrunnable => format!("the cross-check of {names} could not run"),
        })
    };
    CrossCheckStatus::ALL.iter().filter_map(phrase).collect()
}

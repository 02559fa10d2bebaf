//! Finds the trial that answers a need: this gate's own, or one that was kept.

use lanelog_events::{
    Body, CallSite, CheckSpec, CheckStatus, CheckTrial, Digest, Extent, Fact, TrialKept, TrialNeed,
    TrialSetting,
};

use super::{Turn, check_outcome};
use crate::gate::digestible;

/// A first trial of all of a check. `files` names the files that it is made on.
pub(super) fn need(
    turn: &Turn,
    spec: &CheckSpec,
    setting: TrialSetting,
    files: Digest,
) -> TrialNeed {
    let spec = digestible(turn.rules, spec);
    TrialNeed {
        check: spec.name.clone(),
        setting,
        files: Fact::default(),
        inputs: Digest::of_value(&(files, &spec.command, &spec.cwd, &spec.env, &spec.pass_env)),
        attempt: 1,
        extent: Extent::Whole,
        related: Vec::new(),
        budget: None,
        spared: Vec::new(),
    }
}

fn answers(trial: &CheckTrial, need: &TrialNeed) -> bool {
    let made = &trial.need;
    (&made.check, made.inputs, made.attempt, made.extent)
        == (&need.check, need.inputs, need.attempt, need.extent)
        && made.spared == need.spared
        && (need.extent == Extent::Whole
            || (&made.files, &made.related) == (&need.files, &need.related))
}

fn status(trial: &CheckTrial) -> CheckStatus {
    trial
        .run
        .as_ref()
        .map_or(CheckStatus::Unrunnable, check_outcome)
}

/// A failure may be mended from outside, so it serves only the session that met it.
pub(super) fn find<'a>(
    turn: &Turn<'a>,
    spec: &CheckSpec,
    need: &TrialNeed,
) -> Option<&'a CheckTrial> {
    let is_shareable =
        spec.cache && !turn.request.fresh && turn.request.call_site != CallSite::Final;
    let serves = |kept: &&TrialKept| {
        kept.session == turn.session || (is_shareable && status(&kept.trial) == CheckStatus::Passed)
    };
    let kept = turn
        .worktree
        .trials
        .iter()
        .filter(serves)
        .map(|kept| &kept.trial);
    turn.facts
        .trials
        .iter()
        .chain(kept)
        .find(|trial| answers(trial, need))
}

pub(super) fn keep(turn: &Turn, trial: &CheckTrial) -> Option<Body> {
    (status(trial) != CheckStatus::Unrunnable).then(|| {
        Body::TrialKept(TrialKept {
            worktree: turn.worktree_id.clone(),
            session: turn.session,
            trial: trial.clone(),
        })
    })
}

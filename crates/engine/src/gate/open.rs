//! A gate that has been asked for and has not concluded.

use std::collections::BTreeMap;

use lanelog_events::{
    Body, Change, CheckAwaited, CheckRun, CheckTrial, EffectRequested, Event, Fact, GateRequest,
    JudgesObserved, Millis, Need, PathsNeed, PathsObserved, ProviderAnswered, ProviderPolicy,
    ScanOutcome, ScannerExit, SecretsScanned, Seq, SourceName, Timestamp, refers,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenGate {
    pub request: GateRequest,
    /// The input that opened it, and when.
    pub asked: Seq,
    pub asked_at: Timestamp,
    /// The effects that the host has yet to answer.
    pub open: Vec<Need>,
    pub facts: Facts,
}

/// What has been observed for one gate, raw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    pub change: Option<Change>,
    pub secrets: Option<SecretsScanned>,
    /// The rows of a scan go to the worktree's state; this is the rest.
    pub scans: BTreeMap<SourceName, ScanFact>,
    pub queries: Option<PathsNeed>,
    pub paths: Option<PathsObserved>,
    pub runs: Vec<CheckRun>,
    /// Observed ahead of the change, and only where it enrols or requires anything.
    pub policy: Option<Fact<ProviderPolicy>>,
    pub answers: Vec<ProviderAnswered>,
    pub trials: Vec<CheckTrial>,
    pub judges: Option<JudgesObserved>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScanFact {
    /// Why it left no report.
    pub failure: Option<String>,
    pub duration_ms: Millis,
    pub exits: Vec<ScannerExit>,
}

refers! {
    OpenGate { request, open, facts }
    Facts { change, secrets, queries, paths, runs, policy, answers, trials, judges }
}

impl Facts {
    /// Everything else depends on these.
    pub(super) fn first_needs(&self) -> Vec<Need> {
        let wanted = [
            (self.change.is_none(), Need::Change),
            (self.secrets.is_none(), Need::Secrets),
        ];
        wanted
            .into_iter()
            .filter_map(|(is_wanted, need)| is_wanted.then_some(need))
            .collect()
    }
}

fn answers(observation: &Body, need: &Need) -> bool {
    match (observation, need) {
        (Body::ChangeObserved(_), Need::Change)
        | (Body::SecretsScanned(_), Need::Secrets)
        | (Body::JudgesObserved(_), Need::Judges)
        | (Body::PathsObserved(_), Need::Paths(_)) => true,
        (Body::ProviderAnswered(answer), Need::Provider(need)) => {
            (&answer.provider, answer.question) == (&need.provider, need.question)
        }
        (Body::SourceScanned(scanned), Need::Scan(need)) => scanned.source == need.source,
        (Body::TrialFinished(trial), Need::Trial(need)) => trial.need == *need,
        (
            Body::CheckFinished(CheckRun { name, .. }) | Body::CheckAwaited(CheckAwaited { name }),
            Need::Check(need),
        ) => *name == need.name,
        _ => false,
    }
}

/// Scanners and providers run side by side.
/// Checks run one at a time, since they share the working tree.
fn competes(one: &Need, other: &Need) -> bool {
    match (one, other) {
        (Need::Provider(one), Need::Provider(other)) => one.provider == other.provider,
        (Need::Scan(one), Need::Scan(other)) => one.source == other.source,
        _ => std::mem::discriminant(one) == std::mem::discriminant(other),
    }
}

impl OpenGate {
    pub(crate) fn new(request: &GateRequest, event: &Event) -> Self {
        let asked = event.cause.unwrap_or(event.seq);
        Self {
            request: request.clone(),
            asked,
            asked_at: event.at,
            open: Vec::new(),
            facts: Facts::default(),
        }
    }

    pub(super) fn answered_by(&self, observation: &Body) -> Option<&Need> {
        self.open.iter().find(|need| answers(observation, need))
    }

    pub(crate) fn apply(&mut self, body: &Body) {
        match body {
            Body::EffectRequested(effect) => self.open.push(effect.need.clone()),
            Body::PolicyObserved(policy) => self.facts.policy = Some(policy.clone()),
            _ => {}
        }
        let Some(answered) = self.open.iter().position(|need| answers(body, need)) else {
            return;
        };
        let facts = &mut self.facts;
        match (body, self.open.remove(answered)) {
            (Body::ChangeObserved(change), _) => facts.change = Some(change.clone()),
            (Body::SecretsScanned(secrets), _) => facts.secrets = Some(secrets.clone()),
            (Body::PathsObserved(paths), Need::Paths(need)) => {
                facts.queries = Some(need);
                facts.paths = Some(paths.clone());
            }
            (Body::ProviderAnswered(answer), _) => facts.answers.push(answer.clone()),
            (Body::CheckFinished(run), _) => facts.runs.push(run.clone()),
            (Body::JudgesObserved(judges), _) => facts.judges = Some(judges.clone()),
            (Body::TrialFinished(trial), _) => facts.trials.push(trial.clone()),
            (Body::SourceScanned(scanned), _) => {
                let failure = match &scanned.outcome {
                    ScanOutcome::Failed(reason) => Some(reason.clone()),
                    ScanOutcome::Reported(_) => None,
                };
                facts.scans.insert(
                    scanned.source.clone(),
                    ScanFact {
                        failure,
                        duration_ms: scanned.duration_ms,
                        exits: scanned.exits.clone(),
                    },
                );
            }
            _ => {}
        }
    }

    /// The effects to ask for now.
    /// Checks come last: their output is redacted with what the rest finds.
    pub(super) fn effects_for(&self, needs: Vec<Need>) -> Vec<Body> {
        let is_check = |need: &Need| matches!(need, Need::Check(_));
        let checks_may_start = needs.iter().all(is_check);
        let mut asked = self.open.clone();
        for need in needs
            .into_iter()
            .filter(|need| checks_may_start || !is_check(need))
        {
            if !asked.iter().any(|other| competes(other, &need)) {
                asked.push(need);
            }
        }
        asked
            .drain(self.open.len()..)
            .map(|need| Body::EffectRequested(EffectRequested { need }))
            .collect()
    }
}

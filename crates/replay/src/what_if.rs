//! Concludes each past gate again under other settings, or each gate and approval under another
//! policy.

use lanelog_engine::State;
use lanelog_engine::run::{Policy, would_approve};
use lanelog_events::store::{Record, StoreError};
use lanelog_events::{
    Body, Delivery, Enrolment, Event, Fact, Need, ProviderPolicy, SessionId, Settings, SourceName,
    Verdict,
};
use serde_json::{Value, json};

use crate::replay::{Step, walk};
use crate::{Outcome, Range, Unknown};

type Providers = std::collections::BTreeMap<SourceName, Enrolment>;

/// A delivery diverges when its verdict would flip.
/// What would need a new observation is unknown, never guessed.
fn deliver_again(
    record: &dyn Record,
    state: &State,
    step: &Step,
    outcome: &mut Outcome,
    settings: Option<&Settings>,
    providers: Option<&Providers>,
) -> Result<(), StoreError> {
    let Some((event, recorded)) = step.decisions.iter().find_map(Event::delivery) else {
        return Ok(());
    };
    step.load(record, state)?;
    let settings = settings.map(|settings| with_marks_tied(settings, state, event.session));
    let recorded_policy = state
        .sessions
        .get(&event.session)
        .and_then(|session| session.gate.as_ref()?.facts.policy.as_deref());
    let policy = providers.map(|providers| ProviderPolicy {
        providers: providers.clone(),
        ..recorded_policy.cloned().unwrap_or_default()
    });
    match lanelog_engine::gate::what_if(state, step.input, settings.as_ref(), policy.as_ref()) {
        Some(Ok(replayed)) if replayed.verdict != recorded.verdict => {
            record.load(recorded)?;
            outcome
                .diverged
                .push(step.divergence(event, grounds(recorded), grounds(&replayed)));
        }
        Some(Err(needs)) => {
            let needs = needs.iter().map(Need::to_string).collect();
            outcome.unknown.push(Unknown {
                seq: event.seq,
                session: event.session,
                at: event.at,
                recorded: recorded.verdict,
                needs,
            });
        }
        _ => {}
    }
    Ok(())
}

pub fn what_if(
    record: &dyn Record,
    range: Range,
    settings: &Settings,
) -> Result<Outcome, StoreError> {
    walk(record, range, |state, step, outcome| {
        deliver_again(record, state, step, outcome, Some(settings), None)
    })
}

/// Concludes each gate again under other pins and grants.
/// An approval diverges when another policy file would have answered it by itself and this one did
/// not, or the reverse.
pub fn with_policy(
    record: &dyn Record,
    range: Range,
    policy: &Policy,
    providers: &Providers,
) -> Result<Outcome, StoreError> {
    walk(record, range, |state, step, outcome| {
        deliver_again(record, state, step, outcome, None, Some(providers))?;
        let asked = step.decisions.iter().find_map(|event| {
            if let Body::ApprovalRequested(asked) = &event.body {
                Some((event, &asked.approval))
            } else {
                None
            }
        });
        let run = state
            .sessions
            .get(&step.input.session)
            .and_then(|session| session.run.as_deref());
        let Some(((event, approval), run)) = asked.zip(run) else {
            return Ok(());
        };
        step.load(record, state)?;
        record.load(approval)?;
        let name = run.terms.approval.name();
        let Some(other) = policy.approval(run.terms.approval_named.then_some(name)) else {
            let needs = vec![format!(
                "an approval policy named `{}`",
                policy
                    .default
                    .as_deref()
                    .filter(|_| !run.terms.approval_named)
                    .unwrap_or(name)
            )];
            outcome.unknown.push(Unknown {
                seq: event.seq,
                session: event.session,
                at: event.at,
                recorded: approval.verdict.unwrap_or(Verdict::Unverified),
                needs,
            });
            return Ok(());
        };
        let was_approved = step
            .decisions
            .iter()
            .any(|event| matches!(event.body, Body::ApprovalResolved(_)));
        let side = |name: &str, approved: bool| {
            let answer = if approved { "approved" } else { "asked" };
            json!({ "policy": name, "approval": answer, "files": approval.artifact.files })
        };
        if would_approve(&other, run, &approval.artifact) != was_approved {
            outcome.diverged.push(step.divergence(
                event,
                side(name, was_approved),
                side(other.name(), !was_approved),
            ));
        }
        Ok(())
    })
}

/// A verdict, and what it rests on.
fn grounds(delivery: &Delivery) -> Value {
    let blockers: Vec<_> = delivery.blockers().collect();
    json!({ "verdict": delivery.verdict, "findings": blockers, "gaps": delivery.gaps() })
}

/// A bundle has no key to tie a shared mark to its lines, so the mark takes those that were
/// recorded under its id.
fn with_marks_tied(settings: &Settings, state: &State, session: SessionId) -> Fact<Settings> {
    let mut settings = settings.clone();
    let Some(session) = state.sessions.get(&session) else {
        return Fact::new(settings);
    };
    let recorded_marks = match &session.gate {
        Some(gate) => &gate.request.settings.exemptions.marks[..],
        None => &[],
    };
    let worktree = state.worktree(&session.worktree);
    for mark in &mut settings.exemptions.marks {
        if !mark.content.is_empty() {
            continue;
        }
        if let Some(recorded) = recorded_marks.iter().find(|other| other.id == mark.id) {
            mark.content = recorded.content.clone();
        } else if let Some(sighting) = worktree.sightings().iter().find(|seen| seen.id == mark.id) {
            mark.content = sighting.content.iter().map(|(line, _)| *line).collect();
        }
    }
    Fact::new(settings)
}

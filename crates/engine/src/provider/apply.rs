//! Enforcement point 5, host-executed apply: a plan is admitted, its result is gated, and only then
//! is it written.

use std::collections::BTreeSet;

use lanelog_events::{
    Body, Delivery, EditAdmitted, EditAllowed, EditIntent, EditKind, EditPlan, EditProposed,
    EditRefusal, EditRefused, ProviderFault, RepoPath, ResultPayload, SessionEnded, Target,
    Verdict, text,
};

use super::authority::enrolled;
use super::cap::Cap;
use super::text_edits::overlap;
use crate::Scene;
use crate::conversation::rewritten::rewritten;
use crate::gate::{Progress, Step};

/// Whether a path, as spelled, stays in the tree and out of git's own folders.
/// Nothing else is even looked at.
pub fn is_in_tree(path: &RepoPath) -> bool {
    let is_plain =
        |part: &str| !matches!(part, "" | "." | "..") && !part.eq_ignore_ascii_case(".git");
    path.as_str().split('/').all(is_plain) && !path.as_str().contains('\0')
}

fn refusal(reason: EditRefusal, detail: String) -> Result<(), EditRefused> {
    Err(EditRefused { reason, detail })
}

fn admit(plan: &EditPlan, cap: &Cap, proposed: &EditProposed) -> Result<(), EditRefused> {
    use EditRefusal::*;
    let mut named = BTreeSet::new();
    for change in &plan.changes {
        let expectations = [(&change.path, change.expected)]
            .into_iter()
            .chain(change.to.iter().map(|to| (to, None)));
        for (path, expected) in expectations {
            let shown = format!("`{}`", text::line(path.as_str(), 120));
            match (proposed.targets.get(path), expected) {
                _ if !is_in_tree(path) => refusal(
                    MissingAuthority,
                    format!("{shown} is outside the working tree"),
                ),
                _ if !cap.allows(path) => {
                    refusal(MissingAuthority, format!("{shown} is outside its grant"))
                }
                _ if !named.insert(path) => refusal(Conflict, format!("it changes {shown} twice")),
                (Some(Target::Linked), _) => refusal(
                    MissingAuthority,
                    format!("{shown} is a symlink, or lies behind one"),
                ),
                (Some(Target::Foreign) | None, _) => refusal(
                    MissingAuthority,
                    format!("{shown} is ignored by git, or is no file of this repository"),
                ),
                (Some(Target::Absent), None)
                    if change.kind == EditKind::Create || *path != change.path =>
                {
                    Ok(())
                }
                (Some(Target::File(found)), Some(expected))
                    if *found == expected && change.kind != EditKind::Create =>
                {
                    Ok(())
                }
                _ => refusal(
                    PreconditionFailed,
                    format!("its precondition is stale: {shown} is not as it expects"),
                ),
            }?;
        }
        if overlap(&change.ranges) {
            return refusal(Conflict, format!("its edits to {} overlap", change.path));
        }
    }
    proposed
        .unmade
        .clone()
        .map_or(Ok(()), |problem| refusal(Malformed, problem))
}

fn propose(scene: &Scene, proposed: &EditProposed) -> Vec<Body> {
    let ended = Body::SessionEnded(SessionEnded {});
    let Some(provider) =
        enrolled(&proposed.policy).find(|provider| *provider.id == proposed.answer.provider)
    else {
        return vec![ended];
    };
    let judged = provider.hear(scene.repository, Some(&proposed.answer));
    // A plan that is applied later is the same answer, and is counted once.
    let mut decisions = Vec::from_iter(
        provider
            .count(scene.repository, &proposed.answer)
            .filter(|_| proposed.intent == EditIntent::Propose),
    );
    let admitted = match (&judged.degraded, judged.payload) {
        (None, Some(ResultPayload::Plan(plan))) => {
            admit(plan, &Cap::of(provider.enrolment), proposed)
        }
        (degraded, _) => {
            let reason = match degraded.as_ref().map(|degraded| degraded.reason) {
                Some(ProviderFault::Stale) => EditRefusal::StaleBaseline,
                Some(ProviderFault::Malformed) | None => EditRefusal::Malformed,
                Some(ProviderFault::Skewed | ProviderFault::Quarantined) => {
                    EditRefusal::MissingAuthority
                }
                Some(_) => EditRefusal::Unsupported,
            };
            refusal(
                reason,
                degraded
                    .as_ref()
                    .map_or("it gave no plan".to_owned(), |degraded| {
                        degraded.detail.clone()
                    }),
            )
        }
    };
    if let Err(refused) = admitted {
        decisions.extend([Body::EditRefused(refused), ended]);
        return decisions;
    }
    let evidence = provider.evidence(&[], Some(&proposed.answer), &judged);
    decisions.push(Body::EditAdmitted(EditAdmitted {
        intent: proposed.intent,
        evidence,
    }));
    if proposed.intent == EditIntent::Propose {
        decisions.push(ended);
    } else {
        let mut step = Step::open(scene, &proposed.gate);
        step.advance();
        decisions.extend(
            [Body::GateOpened(proposed.gate.clone())]
                .into_iter()
                .chain(step.decisions),
        );
    }
    decisions
}

fn conclude(scene: &Scene, delivery: &Delivery) -> Vec<Body> {
    let ended = Body::SessionEnded(SessionEnded {});
    let (reason, detail) = match delivery.verdict {
        Verdict::Pass if scene.session.edit == Some(EditIntent::Apply) => {
            return vec![Body::EditAllowed(EditAllowed {})];
        }
        Verdict::Pass => return vec![ended],
        Verdict::Blocked => (
            EditRefusal::ValidationDenied,
            format!(
                "its result has {}",
                text::count(delivery.blockers().count(), "blocker")
            ),
        ),
        Verdict::Unverified => (
            EditRefusal::ValidationIndeterminate,
            format!(
                "its result could not be judged: {}",
                delivery.gaps().join("; ")
            ),
        ),
    };
    vec![Body::EditRefused(EditRefused { reason, detail }), ended]
}

pub(crate) fn decide(scene: &Scene) -> Vec<Body> {
    let ended = Body::SessionEnded(SessionEnded {});
    match &scene.input.body {
        Body::EditProposed(proposed) => propose(scene, proposed),
        Body::Interrupted(_) => vec![ended],
        Body::EditWritten(written) if written.files.is_empty() => vec![ended],
        Body::EditWritten(written) => {
            let rewritten = rewritten(scene, &written.files);
            vec![Body::FilesRewritten(rewritten), ended]
        }
        _ => {
            let Some(mut step) = Step::observe(scene) else {
                return Vec::new();
            };
            if let Progress::Concluded { delivery, .. } = step.advance() {
                let outcome = conclude(scene, &delivery);
                step.decisions
                    .extend([Body::Delivered(delivery)].into_iter().chain(outcome));
            }
            step.decisions
        }
    }
}

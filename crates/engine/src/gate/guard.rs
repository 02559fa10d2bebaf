//! The git guard: nothing enters history while a blocker stands on it, or while that cannot be
//! told.

use lanelog_events::{
    CheckStatus, Delivery, GateRequest, GuardAnswered, RepoPath, Scope, Verdict, text,
};

use super::OpenGate;

pub(super) fn is_overridden(request: &GateRequest) -> bool {
    request.skip_reason.is_some() && request.actor.is_person()
}

/// Checks run on the working tree, so a pass must not be taken for their word on other bytes.
fn unchecked_bytes(gate: &OpenGate, delivery: &Delivery) -> Option<String> {
    let unstaged = &gate.facts.change.as_ref()?.unstaged;
    let checks = &delivery.checks.checks;
    let has_run = checks
        .iter()
        .any(|check| check.status != CheckStatus::Skipped);
    let is_committed = |path: &&RepoPath| {
        delivery
            .files
            .binary_search_by(|file| file.path.cmp(path))
            .is_ok()
    };
    let differing: Vec<&RepoPath> = unstaged.iter().filter(is_committed).collect();
    let files = if differing.is_empty() {
        format!("saw unstaged changes to {}", text::sample(unstaged, 3))
    } else {
        format!(
            "did not judge the staged bytes of {}",
            text::sample(&differing, 3)
        )
    };
    (delivery.account.is_some() && has_run && !unstaged.is_empty())
        .then(|| format!("lanelog: the checks ran on the working tree, and {files}."))
}

pub(super) fn answer(gate: &OpenGate, delivery: &Delivery) -> GuardAnswered {
    let request = &gate.request;
    let action = if matches!(request.scope, Scope::Unpushed(_)) {
        "push"
    } else {
        "commit"
    };
    let overridden = request
        .skip_reason
        .clone()
        .filter(|_| is_overridden(request));
    let message = match (delivery.verdict, &overridden) {
        (verdict, Some(_)) => {
            format!(
                "lanelog: the verdict is {verdict}; LANELOG_SKIP lets this {action} through, on \
                 record."
            )
        }
        (Verdict::Pass, None) => unchecked_bytes(gate, delivery).unwrap_or_default(),
        (_, None) if request.actor.is_person() => {
            format!(
                "lanelog refused this {action}. Fix the cause, or override it on record with \
                 LANELOG_SKIP=\"reason\"."
            )
        }
        (_, None) => format!(
            "lanelog refused this {action}. Fix the cause first, in a command of its own; only a \
             person can override it."
        ),
    };
    GuardAnswered {
        allowed: delivery.verdict == Verdict::Pass || overridden.is_some(),
        overridden,
        message,
    }
}

//! The git guard: nothing enters history while a blocker stands on it, or while that cannot be
//! told.

use lanelog_events::{Delivery, GateRequest, GuardAnswered, Scope, Verdict};

pub(super) fn is_overridden(request: &GateRequest) -> bool {
    request.skip_reason.is_some() && request.actor.is_person()
}

pub(super) fn answer(request: &GateRequest, delivery: &Delivery) -> GuardAnswered {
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
        (Verdict::Pass, None) => String::new(),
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

//! The rules for providers. Each of the six enforcement points is a file here:
//! [`cap`], [`stamp`], [`fail_class`], [`valid_as_of`], [`apply`] and [`containment`].

pub mod apply;
pub mod authority;
pub mod cap;
pub mod containment;
pub mod fail_class;
#[doc(hidden)]
pub mod languages;
pub mod stamp;
pub mod text_edits;
pub mod valid_as_of;

use lanelog_events::{
    Body, Degradation, Enrolment, FailClass, InspectAnswered, Inspected, ProviderAnswered,
    ProviderFault, Question, Reply, ResultPayload, ResultStatus, text,
};

use crate::Scene;

/// Words that only a host may say.
/// An answer that holds one as a key, at any depth, claims a verdict of its own.
const RESERVED_KEYS: &str = "authority assurance decision disposition pass transactionGuarantee \
                             verdict applyReceipt receipt policyDigest policyRef policyReference \
                             authorityEvidence hostDecision applyAttempt applyResult";

pub fn is_reserved(key: &str, question: Question) -> bool {
    RESERVED_KEYS.split(' ').any(|reserved| reserved == key)
        || (question == Question::Edit && matches!(key, "command" | "commands" | "script"))
}

/// The part of an answer that may be used, and what is wrong with it. An incomplete one has both.
pub struct Judged<'a> {
    pub payload: Option<&'a ResultPayload>,
    pub degraded: Option<Degradation>,
}

impl Judged<'_> {
    fn unusable(reason: ProviderFault, claimed: Option<FailClass>, detail: &str) -> Self {
        let fail_class = fail_class::assign(reason, claimed);
        Self {
            payload: None,
            degraded: Some(Degradation {
                reason,
                fail_class,
                detail: containment::prose(detail),
            }),
        }
    }
}

/// Puts an answer through every test that does not depend on what was asked.
pub fn judge<'a>(enrolment: &Enrolment, answer: &'a ProviderAnswered) -> Judged<'a> {
    if let Some(difference) = authority::skew(enrolment, answer.integrity, answer.greeting.as_ref())
    {
        return Judged::unusable(ProviderFault::Skewed, None, &difference);
    }
    let result = match &*answer.reply {
        Reply::Failure(reason, detail) => return Judged::unusable(*reason, None, detail),
        Reply::Error {
            fail_class,
            message,
        } => {
            return Judged::unusable(
                ProviderFault::Error,
                *fail_class,
                &format!("it answered with an error: {message}"),
            );
        }
        Reply::Result(result) => result,
    };
    if !result.reserved_keys.is_empty() {
        let detail = format!(
            "it claims a verdict of its own, under the key {}",
            text::list(&result.reserved_keys)
        );
        return Judged::unusable(ProviderFault::Malformed, None, &detail);
    }
    if let Some(difference) = valid_as_of::staleness(result) {
        return Judged::unusable(
            ProviderFault::Stale,
            None,
            &format!("its answer is stale: {difference}"),
        );
    }
    if enrolment
        .config_digest
        .as_ref()
        .is_some_and(|pinned| result.config_digest.as_ref() != Some(pinned))
    {
        return Judged::unusable(
            ProviderFault::Skewed,
            None,
            "its configDigest is not the pinned one",
        );
    }
    let reason = match result.status {
        ResultStatus::Complete if result.gaps.is_empty() => {
            return Judged {
                payload: Some(&result.payload),
                degraded: None,
            };
        }
        ResultStatus::Complete | ResultStatus::Incomplete => ProviderFault::Incomplete,
        ResultStatus::Unsupported => ProviderFault::Unsupported,
        ResultStatus::Error => ProviderFault::Error,
        ResultStatus::Cancelled => ProviderFault::Cancelled,
    };
    let detail = format!(
        "its answer is `{reason}`: {}",
        text::sample(&result.gaps, 2)
    );
    // What it found in one language stands, though it could not look at another.
    let has_found = matches!(&result.payload, ResultPayload::Diagnostics(rows) if !rows.is_empty());
    let is_usable =
        reason == ProviderFault::Incomplete || (reason == ProviderFault::Unsupported && has_found);
    Judged {
        payload: is_usable.then_some(&result.payload),
        ..Judged::unusable(reason, None, detail.trim_end_matches([':', ' ']))
    }
}

/// An inspection never blocks. What cannot be believed is only left out.
pub(crate) fn inspect(scene: &Scene, answered: &InspectAnswered) -> Vec<Body> {
    let mut decisions = Vec::new();
    let mut providers = Vec::new();
    for provider in authority::enrolled(&answered.policy)
        .filter(|provider| answered.asked.contains(provider.id))
    {
        let answer = answered
            .answers
            .iter()
            .find(|answer| answer.provider == *provider.id);
        let judged = provider.hear(scene.repository, answer);
        decisions.extend(answer.and_then(|answer| provider.count(scene.repository, answer)));
        providers.push(provider.evidence(&[], answer, &judged));
    }
    decisions.push(Body::Inspected(Inspected { providers }));
    decisions
}

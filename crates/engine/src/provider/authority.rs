//! Authority comes from policy alone: who may change it, what it pins and grants, and quarantine.

use lanelog_events::{
    Assurance, Authority, Body, CallSite, CommandRefused, Conformance, Digest, Enrolment, Evidence,
    Family, Grant, Greeting, PolicyChange, PolicyChangeAllowed, PolicyChangeRequested,
    ProviderAnswered, ProviderFault, ProviderHealth, ProviderPolicy, Question, RefusalCode,
    SourceName, text,
};

use super::{Judged, containment, judge};
use crate::admin::person_only;
use crate::{Repository, Scene};

const FAILURES_TO_QUARANTINE: u32 = 3;

/// An enrolled provider, in the policy that enrols it.
#[derive(Clone, Copy)]
pub struct Enrolled<'a> {
    pub id: &'a SourceName,
    pub enrolment: &'a Enrolment,
    policy: &'a ProviderPolicy,
}

pub fn enrolled(policy: &ProviderPolicy) -> impl Iterator<Item = Enrolled<'_>> + Clone {
    policy
        .providers
        .iter()
        .map(move |(id, enrolment)| Enrolled {
            id,
            enrolment,
            policy,
        })
}

/// How a provider differs from its pin. One whose files differ is never started.
pub fn skew(
    pinned: &Enrolment,
    integrity: Option<Digest>,
    greeting: Option<&Greeting>,
) -> Option<String> {
    const WAY_OUT: &str = "if that is expected, a person pins it again with `lanelog provider add`";
    if integrity.is_some_and(|found| found != pinned.digest) {
        return Some(format!(
            "its files do not have the pinned digest, so one has changed or gone; {WAY_OUT}"
        ));
    }
    let Greeting { name, version, .. } = greeting?;
    ((name, version) != (&pinned.identity, &pinned.version)).then(|| {
        let said = containment::name(&format!("{name}@{version}"));
        format!(
            "it says that it is {said}, not {}@{}; {WAY_OUT}",
            pinned.identity, pinned.version
        )
    })
}

impl<'a> Enrolled<'a> {
    pub fn offers(&self, family: Family) -> bool {
        self.enrolment.families.contains(&family)
    }

    pub fn offers_verb(&self, verb: &str) -> bool {
        self.offers(Family::Inspect) && self.enrolment.verbs.iter().any(|offered| offered == verb)
    }

    /// Its grants in this repository. With a call-site, those that hold there.
    pub fn grants(&self, at: Option<CallSite>) -> impl Iterator<Item = &'a Grant> + use<'a> {
        let here = &self.policy.repository;
        self.enrolment.grants.iter().filter(move |grant| {
            grant
                .repository
                .as_ref()
                .is_none_or(|repository| repository == here)
                && at.is_none_or(|at| grant.at.contains(&at))
        })
    }

    fn epoch(&self) -> Digest {
        Digest::of_value(&(self.enrolment.digest, self.enrolment.releases))
    }

    pub fn failures(&self, repository: &Repository) -> u32 {
        repository
            .providers
            .get(self.id)
            .filter(|health| health.epoch == self.epoch())
            .map_or(0, |health| health.failures)
    }

    /// Why it is not to be started.
    pub fn quarantine(&self, repository: &Repository) -> Option<String> {
        let cause = match self.enrolment.quarantined {
            true => "by policy",
            false if self.failures(repository) >= FAILURES_TO_QUARANTINE => {
                "after three failures in a row"
            }
            false => return None,
        };
        Some(format!(
            "quarantined {cause}; a person lifts that with `lanelog provider release {}`",
            self.id
        ))
    }

    /// With no answer, it was quarantined or had nothing to look at.
    pub fn hear<'b>(
        &self,
        repository: &Repository,
        answer: Option<&'b ProviderAnswered>,
    ) -> Judged<'b> {
        match (answer, self.quarantine(repository)) {
            (Some(answer), _) if !self.enrolment.quarantined => judge(self.enrolment, answer),
            (_, Some(cause)) => Judged::unusable(ProviderFault::Quarantined, None, &cause),
            _ => Judged {
                payload: None,
                degraded: None,
            },
        }
    }

    /// Counts an answer towards quarantine.
    /// A refusal is the host's doing, and an honest gap is no failure.
    pub fn count(&self, repository: &Repository, answer: &ProviderAnswered) -> Option<Body> {
        use ProviderFault::*;
        let before = self.failures(repository);
        let failures = match self
            .hear(repository, Some(answer))
            .degraded
            .map(|degraded| degraded.reason)
        {
            // A caller's short deadline or mistyped query must not get a sound provider
            // quarantined.
            Some(TimedOut) if answer.hurried => before,
            Some(Error) if matches!(answer.question, Question::Inspect | Question::Edit) => before,
            Some(Crashed | TimedOut | Malformed | Stale | Error | Cancelled) => before + 1,
            Some(Incompatible | Skewed | Unconfinable | Quarantined) => before,
            Some(Incomplete | Unsupported) | None => 0,
        };
        (failures != before).then(|| {
            let provider = self.id.clone();
            let quarantined = failures >= FAILURES_TO_QUARANTINE;
            Body::ProviderHealthChanged(ProviderHealth {
                provider,
                epoch: self.epoch(),
                failures,
                quarantined,
            })
        })
    }

    /// Only a gate has grants that hold.
    pub fn evidence(
        &self,
        grants: &[&Grant],
        answer: Option<&ProviderAnswered>,
        judged: &Judged,
    ) -> Evidence {
        let Enrolment {
            identity,
            version,
            conforms,
            ..
        } = self.enrolment;
        let greeting = answer.and_then(|answer| answer.greeting.as_ref());
        let (name, version) = greeting.map_or((identity, version), |greeting| {
            (&greeting.name, &greeting.version)
        });
        let requirements: Vec<String> = grants
            .iter()
            .map(|grant| grant.requirement.clone())
            .collect();
        let is_pinned = judged
            .degraded
            .as_ref()
            .is_none_or(|degraded| degraded.reason != ProviderFault::Skewed);
        Evidence {
            provider: self.id.clone(),
            identity: containment::name(&format!("{name}@{version}")),
            integrity: answer.and_then(|answer| answer.integrity),
            conformance: if *conforms && is_pinned {
                Conformance::Passed
            } else {
                Conformance::Untested
            },
            isolation: if greeting.is_some() {
                Assurance::Isolated
            } else {
                Assurance::Advisory
            },
            authority: Authority {
                granted: is_pinned && !requirements.is_empty(),
                requirements,
                policy_digest: self.policy.digest,
            },
            degraded: judged.degraded.clone(),
        }
    }
}

/// Why nothing may be enrolled under this id.
pub fn unfit_id(id: &SourceName) -> Option<String> {
    let is_own = [
        SourceName::builtin(),
        SourceName::checks(),
        SourceName::policy(),
    ]
    .iter()
    .any(|own| own.as_str().eq_ignore_ascii_case(id.as_str()));
    if is_own {
        Some(format!("the name `{id}` is lanelog's own"))
    } else {
        (!text::is_id(id.as_str())).then(|| format!("`{id}` is no id: {}", text::ID_RULE))
    }
}

pub(crate) fn change(
    scene: &Scene,
    request: &PolicyChangeRequested,
) -> Result<Body, CommandRefused> {
    let PolicyChangeRequested {
        actor,
        provider,
        change,
        scanners,
    } = request;
    person_only(actor, "change which providers are trusted")?;
    let is_taken = scanners.contains(provider)
        || scene
            .worktree
            .sources
            .get(provider)
            .is_some_and(|source| source.ingested.is_some());
    let taken = is_taken
        .then(|| format!("`{provider}` is the name of a scanner or of an ingested report here"));
    match unfit_id(provider)
        .or(taken)
        .filter(|_| *change == PolicyChange::Add)
    {
        Some(message) => Err(CommandRefused {
            code: RefusalCode::ReservedSource,
            message,
            hint: "choose another id, or remove that source first".to_owned(),
        }),
        None => Ok(Body::PolicyChangeAllowed(PolicyChangeAllowed {
            provider: provider.clone(),
            change: *change,
        })),
    }
}

//! How the host and its providers stand, while nothing is asked of them.

use std::path::Path;

use lanelog_asp::outer::{
    AuthorityStatus, ByFamily, Capabilities, Capability, Gap, GapReason, Gate, Gates, Health,
    HostStatus, Lifecycle, Mode, PolicyStatus, ProviderHealth, Receipt, ReceiptKind, Role, Server,
    State, Status, WorkspaceStatus,
};
use lanelog_asp::{CallSite, HOST};
use lanelog_events::{
    Assurance, Authority, Conformance, Degradation, Digest, Enrolment, Evidence, FailClass, Family,
    Guarantee, ProviderFault, SourceName,
};
use lanelog_host::provider::{ProviderStatus, Standing};

use super::envelope::{Parties, RequestContext, gap};

pub struct Overview<'a> {
    context: &'a RequestContext,
    providers: Vec<ProviderStatus>,
    policy: Digest,
    /// What the repository requires, and no provider is granted.
    unmet: Vec<Gap>,
    root: String,
}

/// How a provider stands at rest, in the terms of one that was asked.
fn at_rest(status: &ProviderStatus, policy: Digest) -> Evidence {
    let Enrolment {
        identity,
        version,
        digest,
        conforms,
        grants,
        ..
    } = &status.enrolment;
    let reason = if status.status == Standing::Quarantined {
        ProviderFault::Quarantined
    } else {
        ProviderFault::Skewed
    };
    Evidence {
        provider: status.id.clone(),
        identity: format!("{identity}@{version}"),
        integrity: Some(*digest),
        conformance: if *conforms {
            Conformance::Passed
        } else {
            Conformance::Untested
        },
        isolation: if status.status == Standing::Ok {
            Assurance::Isolated
        } else {
            Assurance::Advisory
        },
        authority: Authority {
            granted: !grants.is_empty() && status.status != Standing::Refused,
            requirements: grants
                .iter()
                .map(|grant| grant.requirement.clone())
                .collect(),
            policy_digest: policy,
        },
        degraded: status.detail.clone().map(|detail| Degradation {
            reason,
            fail_class: FailClass::Policy,
            detail,
        }),
    }
}

fn lifecycle(provider: &ProviderStatus) -> Lifecycle {
    match provider.status {
        Standing::Ok => Lifecycle::Initialized,
        Standing::Refused => Lifecycle::Unavailable,
        Standing::Quarantined => Lifecycle::Quarantined,
    }
}

fn is_required(provider: &ProviderStatus) -> bool {
    !provider.blocks_at.is_empty()
}

impl<'a> Overview<'a> {
    pub fn new(
        context: &'a RequestContext,
        providers: Vec<ProviderStatus>,
        policy: Digest,
        requirements: Result<Vec<String>, String>,
        root: &Path,
    ) -> Self {
        let grants = providers.iter().flat_map(|one| &one.enrolment.grants);
        let is_ungranted = |name: &&String| grants.clone().all(|grant| grant.requirement != **name);
        let missing = |name| {
            gap(
                name,
                GapReason::MissingRequiredProvider,
                "no provider is granted it",
            )
        };
        let unmet = match &requirements {
            Ok(names) => names.iter().filter(is_ungranted).map(missing).collect(),
            Err(problem) => vec![gap(
                SourceName::policy(),
                GapReason::Fault(ProviderFault::Malformed),
                problem,
            )],
        };
        Self {
            context,
            providers,
            policy,
            unmet,
            root: root.to_string_lossy().into_owned(),
        }
    }

    fn parties(&self, is_wanted: impl Fn(&ProviderStatus) -> bool) -> Parties {
        let wanted = self.providers.iter().filter(|one| is_wanted(one));
        Parties::of(&Vec::from_iter(wanted.map(|one| at_rest(one, self.policy))))
    }

    fn with_unmet(&self, mut parties: Parties) -> Parties {
        parties.degraded.extend(self.unmet.iter().cloned());
        parties
    }

    fn everyone(&self) -> Parties {
        self.with_unmet(self.parties(|_| true))
    }

    fn receipt(&self, kind: ReceiptKind) -> Receipt {
        self.context
            .receipt(kind, None, &self.everyone(), Guarantee::None)
    }

    fn health(&self, provider: &ProviderStatus, family: Family) -> Health {
        let advertised = provider.enrolment.families.contains(&family);
        Health {
            capability: family,
            advertised,
            available: advertised && provider.status == Standing::Ok,
            lifecycle_state: lifecycle(provider),
            degraded: self
                .parties(|one| advertised && one.id == provider.id)
                .degraded,
        }
    }

    fn servers(&self) -> Vec<Server> {
        let server = |one: &ProviderStatus| Server {
            id: one.id.clone(),
            capabilities: one.enrolment.families.clone(),
            state: match one.status {
                Standing::Ok => State::Ready,
                Standing::Refused => State::Unavailable,
                Standing::Quarantined => State::Quarantined,
            },
            lifecycle_state: lifecycle(one),
            capability_states: ByFamily::of(|family| self.health(one, family)),
            enrollment_state: "enrolled",
            required_for: [CallSite::Interactive, CallSite::Gate, CallSite::Sweep]
                .into_iter()
                .filter(|_| is_required(one))
                .collect(),
            authority_evidence: self.context.evidence(&at_rest(one, self.policy)),
        };
        self.providers.iter().map(server).collect()
    }

    fn capability(&self, family: Family) -> Capability {
        let offers = |one: &ProviderStatus| one.enrolment.families.contains(&family);
        let state = |one: &ProviderStatus| ProviderHealth {
            provider: one.id.clone(),
            role: if is_required(one) && family == Family::Check {
                Role::Required
            } else {
                Role::Advisory
            },
            health: self.health(one, family),
        };
        let offering = self.parties(offers);
        Capability {
            // The secret scanner is a check that is always there.
            available: family == Family::Check || !offering.ran.is_empty(),
            providers: offering.ran,
            degraded: offering.degraded,
            capability_states: self
                .providers
                .iter()
                .filter(|one| offers(one))
                .map(state)
                .collect(),
        }
    }

    pub fn status(&self) -> Status {
        let required = self.with_unmet(self.parties(is_required));
        let gate = Gate {
            available: required.degraded.is_empty(),
            required_providers: required.required,
            required_capabilities: vec![Family::Check],
            degraded: required.degraded,
        };
        Status {
            host: HostStatus {
                info: HOST,
                outer_protocol: "asp-outer/1.0",
                state: if self.everyone().degraded.is_empty() {
                    State::Ready
                } else {
                    State::Degraded
                },
                binding_candidate: "json-rpc-stdio",
            },
            workspace: WorkspaceStatus {
                root: self.root.clone(),
                baseline: self.context.baseline.clone(),
                valid_as_of: self.context.valid_as_of(),
            },
            policy: PolicyStatus {
                source: "trusted-environment",
                activation: "active",
                policy_digest: self.context.policy_digest.clone(),
            },
            servers: self.servers(),
            gates: Gates {
                interactive: gate.clone(),
                sweep: gate.clone(),
                gate,
            },
            capabilities: ByFamily::of(|family| self.capability(family)),
            assurance_capabilities: [Mode::Advisory, Mode::Gated, Mode::Isolated],
            receipt: self.receipt(ReceiptKind::Status),
        }
    }

    pub fn capabilities(&self) -> Capabilities {
        Capabilities {
            capabilities: ByFamily::of(|family| self.capability(family)),
            sources: self.servers(),
            coverage: self.everyone().coverage(),
            receipt: self.receipt(ReceiptKind::Capabilities),
        }
    }

    pub fn authority(&self) -> AuthorityStatus {
        AuthorityStatus {
            policy_activation: "base-active",
            policy_digest: self.context.policy_digest.clone(),
            providers: self.servers(),
            receipt: self.receipt(ReceiptKind::AuthorityStatus),
        }
    }
}

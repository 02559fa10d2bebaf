//! Puts what the engine decided into the words of ASP's outer seam. Nothing is decided here.

use lanelog_asp::outer::{
    self, Achieved, Authority, AuthorityEvidence, Coverage, Decision, Disposition, Envelope, Gap,
    GapReason, Mode, Provenance, Receipt, ReceiptKind, Revision, Timing,
};
use lanelog_asp::{Baseline, CallSite, Diagnostic, HOST, Location, Severity};
use lanelog_events::{
    Assurance, Degradation, Delivery, Event, Evidence, Family, Finding, Guarantee, ProviderFault,
    RELEASE, RepoPath, SessionId, SourceName, Tier, Timestamp, Verdict,
};
use lanelog_host::provider::wire::digest;
use serde_json::json;

/// What every result of one request has in common.
pub struct RequestContext {
    pub request_digest: String,
    pub changeset_digest: Option<String>,
    pub call_site: Option<CallSite>,
    pub policy_digest: String,
    pub baseline: Baseline,
    pub started: Timestamp,
    pub proposal_id: Option<String>,
}

/// Who took part, and what was missing.
#[derive(Default)]
pub struct Parties {
    pub evidence: Vec<Evidence>,
    pub required: Vec<String>,
    pub ran: Vec<String>,
    pub degraded: Vec<Gap>,
}

pub fn gap(source: impl std::fmt::Display, reason: GapReason, detail: &str) -> Gap {
    Gap {
        source: source.to_string(),
        reason,
        detail: detail.to_owned(),
    }
}

/// The scanner and the checks are the host's own.
pub fn assurance(guarantee: Guarantee, is_isolated: bool) -> Achieved {
    Achieved {
        mode: if is_isolated {
            Mode::Isolated
        } else {
            Mode::Gated
        },
        transaction_guarantee: guarantee,
    }
}

impl Parties {
    pub fn of(evidence: &[Evidence]) -> Self {
        let ids = |wanted: fn(&Evidence) -> bool| {
            evidence
                .iter()
                .filter(|one| wanted(one))
                .map(|one| one.provider.to_string())
                .collect()
        };
        let degraded = |one: &Evidence| {
            let Degradation { reason, detail, .. } = one.degraded.as_ref()?;
            Some(gap(&one.provider, GapReason::Fault(*reason), detail))
        };
        Self {
            evidence: evidence.to_vec(),
            required: ids(|one| !one.authority.requirements.is_empty()),
            ran: ids(|one| one.degraded.is_none()),
            degraded: evidence.iter().filter_map(degraded).collect(),
        }
    }

    pub fn coverage(&self) -> Coverage {
        Coverage {
            exhaustive: self.degraded.is_empty(),
            required: self.required.clone(),
            enrolled: self.required.clone(),
            ran: self.ran.clone(),
            degraded: self.degraded.clone(),
        }
    }

    pub fn is_isolated(&self) -> bool {
        !self.evidence.is_empty()
            && self
                .evidence
                .iter()
                .all(|one| one.isolation == Assurance::Isolated)
    }
}

fn integrity(evidence: &Evidence) -> String {
    evidence
        .integrity
        .map_or("not-measured".to_owned(), |digest| {
            format!("blake3:{digest}")
        })
}

impl RequestContext {
    fn authority(&self, granted: bool, requirement: &str) -> Authority {
        Authority {
            granted,
            requirement: requirement.to_owned(),
            call_site: self.call_site,
            policy_digest: self.policy_digest.clone(),
        }
    }

    fn all_evidence(&self, parties: &Parties) -> Vec<AuthorityEvidence> {
        parties
            .evidence
            .iter()
            .map(|one| self.evidence(one))
            .collect()
    }

    pub fn evidence(&self, evidence: &Evidence) -> AuthorityEvidence {
        let requirement = evidence
            .authority
            .requirements
            .first()
            .map_or("none", String::as_str);
        AuthorityEvidence {
            identity: evidence.identity.clone(),
            integrity: integrity(evidence),
            conformance: evidence.conformance.word(),
            isolation: evidence.isolation.into(),
            authority: self.authority(evidence.authority.granted, requirement),
        }
    }

    pub fn valid_as_of(&self) -> Revision {
        Revision {
            rev: self.baseline["rev"].clone(),
        }
    }

    pub fn receipt(
        &self,
        kind: ReceiptKind,
        id: Option<SessionId>,
        parties: &Parties,
        guarantee: Guarantee,
    ) -> Receipt {
        let now = lanelog_host::now();
        let family = match kind {
            ReceiptKind::Inspect => Family::Inspect,
            ReceiptKind::EditRequest | ReceiptKind::ApplyAttempt => Family::Edit,
            _ => Family::Check,
        };
        let provenance = |one: &Evidence| Provenance {
            provider: one.provider.clone(),
            capability: family,
            identity: one.identity.clone(),
            integrity: integrity(one),
            conformance: one.conformance.word(),
        };
        Receipt {
            receipt_id: match id {
                Some(session) => session.to_string(),
                None => digest(&json!([self.request_digest, now])),
            },
            issued_at: now,
            kind,
            host: HOST,
            capability_family: family,
            call_site: self.call_site,
            request_digest: self.request_digest.clone(),
            changeset_digest: self.changeset_digest.clone(),
            proposal_id: self.proposal_id.clone(),
            provider_ids: parties
                .evidence
                .iter()
                .map(|one| one.provider.clone())
                .collect(),
            provider_provenance: parties.evidence.iter().map(provenance).collect(),
            policy_digest: self.policy_digest.clone(),
            baseline: self.baseline.clone(),
            valid_as_of: self.valid_as_of(),
            coverage: parties.coverage(),
            authority_evidence: self.all_evidence(parties),
            assurance: assurance(guarantee, parties.is_isolated()),
            timing: Timing {
                started_at: self.started,
                ended_at: now,
                elapsed_ms: now.since(self.started),
            },
            failures: parties.degraded.clone(),
            private_only: true,
            experimental: true,
            trust_artifact: false,
        }
    }

    fn finding(&self, finding: &Finding, delivery: &Delivery) -> outer::Finding {
        let source = &finding.sources[0];
        let is_gating = finding.tier == Tier::Blocker;
        let authority = match delivery
            .providers
            .iter()
            .find(|one| one.provider == *source)
        {
            Some(evidence) => self.evidence(evidence),
            None => AuthorityEvidence {
                identity: source.to_string(),
                integrity: format!("lanelog:{RELEASE}"),
                conformance: "host",
                isolation: Mode::Gated,
                authority: self.authority(is_gating, source.as_str()),
            },
        };
        let next_step = format!(
            "Fix the cause and evaluate again. `lanelog explain {}` says why it blocks.",
            finding.id
        );
        outer::Finding {
            diagnostic: Diagnostic {
                code: finding.rule.clone(),
                severity: if is_gating {
                    Severity::Error
                } else {
                    Severity::Warning
                },
                source: source.to_string(),
                message: finding.message.clone(),
                location: Location::new(
                    finding.path.as_ref().map_or(".", RepoPath::as_str),
                    finding.line,
                ),
                fingerprint: digest(&json!(finding.id)),
                introduced: None,
            },
            authority,
            disposition: if is_gating {
                Disposition::Gating
            } else {
                Disposition::Advisory
            },
            next_step: is_gating.then_some(next_step),
            next_step_origin: is_gating.then_some("synthesized"),
        }
    }

    pub fn decision(
        &self,
        verdict: Verdict,
        findings: Vec<outer::Finding>,
        session: Option<SessionId>,
        parties: &Parties,
    ) -> Envelope {
        Envelope {
            pass: verdict == Verdict::Pass,
            decision: match verdict {
                Verdict::Pass => Decision::Allow,
                Verdict::Blocked => Decision::Deny,
                Verdict::Unverified => Decision::Indeterminate,
            },
            call_site: self.call_site.unwrap_or(CallSite::Gate),
            request_digest: self.request_digest.clone(),
            changeset_digest: self.changeset_digest.clone(),
            policy_digest: self.policy_digest.clone(),
            findings,
            coverage: parties.coverage(),
            authority_evidence: self.all_evidence(parties),
            valid_as_of: self.valid_as_of(),
            assurance: assurance(Guarantee::None, parties.is_isolated()),
            receipt: self.receipt(ReceiptKind::Evaluate, session, parties, Guarantee::None),
        }
    }

    /// The envelope of the delivery among these events.
    pub fn envelope(&self, events: &[Event]) -> Option<Envelope> {
        let (event, delivery) = events.iter().find_map(Event::delivery)?;
        let mut parties = Parties::of(&delivery.providers);
        for source in delivery.coverage.iter().filter(|source| {
            delivery
                .providers
                .iter()
                .all(|one| one.provider != source.source)
        }) {
            let reason = if source.source == SourceName::policy() {
                GapReason::MissingRequiredProvider
            } else {
                GapReason::Fault(ProviderFault::Incomplete)
            };
            if source.required {
                parties.required.push(source.source.to_string());
            }
            if source.is_whole() {
                parties.ran.push(source.source.to_string());
            } else {
                let detail = source.detail.as_deref().unwrap_or_default();
                parties.degraded.push(gap(&source.source, reason, detail));
            }
        }
        let blocking = std::collections::BTreeSet::from_iter(
            delivery.blockers().map(|finding| &finding.sources[0]),
        );
        parties.degraded.extend(blocking.into_iter().map(|source| {
            gap(
                source,
                GapReason::BlockingDiagnostic,
                "it reports a blocker",
            )
        }));
        let findings = delivery
            .findings
            .iter()
            .map(|finding| self.finding(finding, delivery))
            .collect();
        Some(self.decision(delivery.verdict, findings, Some(event.session), &parties))
    }
}

//! Puts what the engine decided into the words of ASP's outer seam. Nothing is decided here.

use lanelog_events::{
    Assurance, Degradation, Delivery, Event, Evidence, Family, Finding, Guarantee, RELEASE,
    RepoPath, SessionId, SourceName, Tier, Timestamp, Verdict,
};
use lanelog_host::provider::wire::{digest, without_nulls};
use serde_json::{Value, json};

/// What every result of one request has in common.
pub struct RequestContext {
    pub request_digest: String,
    pub changeset_digest: Option<String>,
    pub call_site: Option<String>,
    pub policy_digest: String,
    pub baseline: Value,
    pub started: Timestamp,
    pub proposal_id: Option<String>,
}

/// Who took part, and what was missing.
#[derive(Default)]
pub struct Parties {
    pub evidence: Vec<Evidence>,
    pub required: Vec<String>,
    pub ran: Vec<String>,
    pub degraded: Vec<Value>,
}

pub fn gap(source: impl std::fmt::Display, reason: &str, detail: &str) -> Value {
    json!({ "source": source.to_string(), "reason": reason, "detail": detail })
}

/// The scanner and the checks are the host's own.
pub fn assurance(guarantee: Guarantee, is_isolated: bool) -> Value {
    json!({
        "mode": if is_isolated { "isolated" } else { "gated" },
        "transactionGuarantee": guarantee,
    })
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
            Some(gap(&one.provider, reason.word(), detail))
        };
        Self {
            evidence: evidence.to_vec(),
            required: ids(|one| !one.authority.requirements.is_empty()),
            ran: ids(|one| one.degraded.is_none()),
            degraded: evidence.iter().filter_map(degraded).collect(),
        }
    }

    pub fn coverage(&self) -> Value {
        json!({
            "exhaustive": self.degraded.is_empty(),
            "required": self.required,
            "enrolled": self.required,
            "ran": self.ran,
            "degraded": self.degraded,
        })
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
    fn authority(&self, granted: bool, requirement: &str) -> Value {
        without_nulls(json!({
            "granted": granted,
            "requirement": requirement,
            "callSite": self.call_site,
            "policyDigest": self.policy_digest,
        }))
    }

    fn all_evidence(&self, parties: &Parties) -> Vec<Value> {
        parties
            .evidence
            .iter()
            .map(|one| self.evidence(one))
            .collect()
    }

    pub fn evidence(&self, evidence: &Evidence) -> Value {
        let Evidence {
            identity,
            conformance,
            isolation,
            authority,
            ..
        } = evidence;
        let authority = self.authority(
            authority.granted,
            authority
                .requirements
                .first()
                .map_or("none", String::as_str),
        );
        json!({
            "identity": identity,
            "integrity": integrity(evidence),
            "conformance": conformance,
            "isolation": isolation,
            "authority": authority,
        })
    }

    pub fn valid_as_of(&self) -> Value {
        json!({ "rev": self.baseline["rev"] })
    }

    pub fn receipt(
        &self,
        kind: &str,
        family: Family,
        id: Option<SessionId>,
        parties: &Parties,
        guarantee: Guarantee,
    ) -> Value {
        let now = lanelog_host::now();
        let provenance = |one: &Evidence| {
            json!({
                "provider": one.provider,
                "capability": family,
                "identity": one.identity,
                "integrity": integrity(one),
                "conformance": one.conformance,
            })
        };
        let id = match id {
            Some(session) => session.to_string(),
            None => digest(&json!([self.request_digest, now])),
        };
        without_nulls(json!({
            "receiptId": id,
            "issuedAt": now,
            "kind": kind,
            "host": { "name": "lanelog", "version": RELEASE },
            "capabilityFamily": family,
            "callSite": self.call_site,
            "requestDigest": self.request_digest,
            "changesetDigest": self.changeset_digest,
            "proposalId": self.proposal_id,
            "providerIds": Vec::from_iter(parties.evidence.iter().map(|one| &one.provider)),
            "providerProvenance": Vec::from_iter(parties.evidence.iter().map(provenance)),
            "policyDigest": self.policy_digest,
            "baseline": self.baseline,
            "validAsOf": self.valid_as_of(),
            "coverage": parties.coverage(),
            "authorityEvidence": self.all_evidence(parties),
            "assurance": assurance(guarantee, parties.is_isolated()),
            "timing": {
                "startedAt": self.started,
                "endedAt": now,
                "elapsedMs": now.since(self.started),
            },
            "failures": parties.degraded,
            "privateOnly": true,
            "experimental": true,
            "trustArtifact": false,
        }))
    }

    fn finding(&self, finding: &Finding, delivery: &Delivery) -> Value {
        let source = &finding.sources[0];
        let is_gating = finding.tier == Tier::Blocker;
        let authority = match delivery
            .providers
            .iter()
            .find(|one| one.provider == *source)
        {
            Some(evidence) => self.evidence(evidence),
            None => json!({
                "identity": source,
                "integrity": format!("lanelog:{RELEASE}"),
                "conformance": "host",
                "isolation": "gated",
                "authority": self.authority(is_gating, source.as_str()),
            }),
        };
        let next_step = format!(
            "Fix the cause and evaluate again. `lanelog explain {}` says why it blocks.",
            finding.id
        );
        let path = finding.path.as_ref().map_or(".", RepoPath::as_str);
        let range = finding
            .line
            .map(|line| json!({ "line": line.saturating_sub(1), "char": 0 }))
            .map(|start| json!({ "start": start, "end": start }));
        without_nulls(json!({
            "diagnostic": {
                "code": finding.rule,
                "severity": if is_gating { "error" } else { "warning" },
                "source": source,
                "message": finding.message,
                "location": without_nulls(json!({ "path": path, "range": range })),
                "fingerprint": digest(&json!(finding.id)),
            },
            "authority": authority,
            "disposition": if is_gating { "gating" } else { "advisory" },
            "nextStep": is_gating.then_some(next_step),
            "nextStepOrigin": is_gating.then_some("synthesized"),
        }))
    }

    pub fn decision(
        &self,
        verdict: Verdict,
        findings: Vec<Value>,
        session: Option<SessionId>,
        parties: &Parties,
    ) -> Value {
        let decision = match verdict {
            Verdict::Pass => "allow",
            Verdict::Blocked => "deny",
            Verdict::Unverified => "indeterminate",
        };
        without_nulls(json!({
            "pass": verdict == Verdict::Pass,
            "decision": decision,
            "callSite": self.call_site,
            "requestDigest": self.request_digest,
            "changesetDigest": self.changeset_digest,
            "policyDigest": self.policy_digest,
            "findings": findings,
            "coverage": parties.coverage(),
            "authorityEvidence": self.all_evidence(parties),
            "validAsOf": self.valid_as_of(),
            "assurance": assurance(Guarantee::None, parties.is_isolated()),
            "receipt": self.receipt("evaluate", Family::Check, session, parties, Guarantee::None),
        }))
    }

    /// The envelope of the delivery among these events.
    pub fn envelope(&self, events: &[Event]) -> Option<Value> {
        let (event, delivery) = events.iter().find_map(Event::delivery)?;
        let mut parties = Parties::of(&delivery.providers);
        for source in delivery.coverage.iter().filter(|source| {
            delivery
                .providers
                .iter()
                .all(|one| one.provider != source.source)
        }) {
            let reason = if source.source == SourceName::policy() {
                "missing-required-provider"
            } else {
                "incomplete"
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
        parties.degraded.extend(
            blocking
                .into_iter()
                .map(|source| gap(source, "blocking-diagnostic", "it reports a blocker")),
        );
        let findings = delivery
            .findings
            .iter()
            .map(|finding| self.finding(finding, delivery))
            .collect();
        Some(self.decision(delivery.verdict, findings, Some(event.session), &parties))
    }
}

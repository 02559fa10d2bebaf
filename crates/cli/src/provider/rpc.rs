//! `serve rpc`: ASP's outer seam, as JSON-RPC on standard input and output. Providers stay warm behind it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use lanelog_events::*;
use lanelog_host::provider::wire::{
    self, Code, LONGEST_MESSAGE, Outcome, Refusal, strings, without_nulls,
};
use lanelog_host::provider::{
    EditOutcome, EditRequest, Evaluation, Proposal, ProviderStatus, Standing, upload,
};
use lanelog_host::{Host, Result};
use serde_json::{Map, Value, json};

use super::envelope::{Occasion, Parties, assurance, gap};
use crate::context::Context;
use crate::lines::Lines;
use crate::output::{Exit, Format, Output};

/// How many plans are kept for `host/applyProposal`.
const PROPOSALS_KEPT: usize = 16;

struct Server {
    host: Host,
    uploads: BTreeMap<String, Arc<[u8]>>,
    proposals: VecDeque<Proposal>,
}

pub fn serve_rpc(context: &Context, out: &mut Output) -> Result<Exit> {
    let host = Host::open(context.options(Some(ActorKind::Caller))?)?;
    let mut server = Server {
        host,
        uploads: BTreeMap::new(),
        proposals: VecDeque::new(),
    };
    out.format = Format::Jsonl;
    for message in Lines::of_stdin(LONGEST_MESSAGE) {
        let answer = match &message {
            Err(problem) => wire::response(&Value::Null, Err(Code::Parse.because(problem))),
            Ok(message) => match (message["method"].as_str(), message.get("id")) {
                (Some("exit"), _) => break,
                (Some(_), None) => continue,
                (Some(method), Some(id)) => {
                    wire::response(id, server.answer(method, &message["params"]))
                }
                (None, _) => wire::response(
                    &message["id"],
                    Err(Code::InvalidRequest.because("a request is an object with a `method`")),
                ),
            },
        };
        out.json(&answer);
        if !out.flush() {
            break;
        }
    }
    Ok(Exit::Passed)
}

fn text<'a>(params: &'a Value, key: &str) -> std::result::Result<&'a str, Refusal> {
    params[key]
        .as_str()
        .ok_or_else(|| Code::InvalidParams.because(format!("`{key}` must be a string")))
}

/// Content that is not in the tree has every gate ahead of it, so any grant holds at each of these.
const CALL_SITES: [(&str, CallSite); 3] = [
    ("interactive", CallSite::TurnEnd),
    ("gate", CallSite::PreCommit),
    ("sweep", CallSite::Final),
];

fn call_site(params: &Value) -> std::result::Result<CallSite, Refusal> {
    let known = CALL_SITES
        .iter()
        .find(|(word, _)| params["callSite"] == *word);
    known
        .map(|(_, site)| *site)
        .ok_or(Code::InvalidParams.because("`callSite` must be interactive, gate or sweep"))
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

impl Server {
    fn answer(&mut self, method: &str, params: &Value) -> Outcome {
        let policy = self.host.provider_policy()?.digest;
        let occasion = Occasion {
            request_digest: wire::digest(&json!([method, params])),
            changeset_digest: params.get("changeset").map(wire::digest),
            call_site: params["callSite"].as_str().map(|word| text::line(word, 20)),
            policy_digest: format!("blake3:{policy}"),
            baseline: self.host.baseline(!matches!(
                method,
                "host/status"
                    | "host/capabilities"
                    | "host/authority/status"
                    | "host/evaluateChangeset"
            ))?,
            started: lanelog_host::now(),
            proposal_id: params["proposalId"].as_str().map(|id| text::line(id, 200)),
        };
        params
            .get("callSite")
            .map(|_| call_site(params))
            .transpose()?;
        let is_stale = params["baseline"]
            .get("rev")
            .is_some_and(|rev| *rev != occasion.baseline["rev"]);
        match method {
            _ if params
                .get("basePolicyDigest")
                .is_some_and(|expected| *expected != occasion.policy_digest) =>
            {
                Err(Code::ScopeDenied
                    .because("the policy in force is not the one that `basePolicyDigest` names"))
            }
            _ if is_stale => Err(Code::StaleBaseline.because("host/status gives the current one")),
            "host/status" | "host/capabilities" | "host/authority/status" => {
                self.describe(method, &occasion, policy)
            }
            "host/evaluateChangeset" => self.evaluate(params, &occasion),
            "host/queryInspect" => self.inspect(params, &occasion),
            "host/requestEditPlan" => self.plan(params, &occasion),
            "host/applyProposal" => self.apply(params, &occasion),
            "workspace/putBlob" => upload(&mut self.uploads, params),
            "shutdown" => Ok(Value::Null),
            _ => Err(Code::UnknownMethod
                .because("the methods are those of ASP's outer seam, under host/")),
        }
    }

    fn describe(&mut self, method: &str, occasion: &Occasion, policy: Digest) -> Outcome {
        let providers = self.host.providers()?;
        let parties = |wanted: &dyn Fn(&ProviderStatus) -> bool| {
            Parties::of(&Vec::from_iter(
                providers
                    .iter()
                    .filter(|one| wanted(one))
                    .map(|one| at_rest(one, policy)),
            ))
        };
        let is_granted = |name: &String| {
            providers
                .iter()
                .flat_map(|one| &one.enrolment.grants)
                .any(|grant| grant.requirement == *name)
        };
        let unmet = match self.host.requirements() {
            Ok(names) => {
                Vec::from_iter(names.iter().filter(|name| !is_granted(name)).map(|name| {
                    gap(
                        name,
                        "missing-required-provider",
                        "no provider is granted it",
                    )
                }))
            }
            Err(problem) => vec![gap(SourceName::policy(), "malformed", &problem)],
        };
        let with_unmet = |parties: Parties| Parties {
            degraded: [parties.degraded, unmet.clone()].concat(),
            ..parties
        };
        let server = |one: &ProviderStatus| {
            let state = match one.status {
                Standing::Ok => "ready",
                Standing::Refused => "unavailable",
                Standing::Quarantined => "quarantined",
            };
            let required = Vec::from_iter(
                CALL_SITES
                    .iter()
                    .filter(|_| !one.blocks_at.is_empty())
                    .map(|(word, _)| word),
            );
            json!({ "id": one.id, "capabilities": one.enrolment.families, "state": state, "enrollmentState": "enrolled", "requiredFor": required, "authorityEvidence": occasion.evidence(&at_rest(one, policy)) })
        };
        let capability = |family: &Family| {
            let offering = parties(&|one| one.enrolment.families.contains(family));
            // The secret scanner is a check that is always there.
            (
                family.to_string(),
                json!({ "available": *family == Family::Check || !offering.ran.is_empty(), "providers": offering.ran, "degraded": offering.degraded }),
            )
        };
        let gate = |(word, _): &(&str, CallSite)| {
            let required = with_unmet(parties(&|one| !one.blocks_at.is_empty()));
            (
                (*word).to_owned(),
                json!({ "available": required.degraded.is_empty(), "requiredProviders": required.required, "requiredCapabilities": ["check"], "degraded": required.degraded }),
            )
        };
        let all = with_unmet(parties(&|_| true));
        let servers = Vec::from_iter(providers.iter().map(server));
        let capabilities = Map::from_iter(Family::ALL.iter().map(capability));
        let receipt = occasion.receipt(
            &method.replace("host/", "").replace('/', "-"),
            Family::Check,
            None,
            &all,
            Guarantee::None,
        );
        Ok(match method {
            "host/capabilities" => {
                json!({ "capabilities": capabilities, "sources": servers, "coverage": all.coverage(), "receipt": receipt })
            }
            "host/authority/status" => {
                json!({ "policyActivation": "base-active", "policyDigest": occasion.policy_digest, "providers": servers, "receipt": receipt })
            }
            _ => json!({
                "host": { "name": "lanelog", "version": RELEASE, "outerProtocol": "asp-outer/1.0", "state": if all.degraded.is_empty() { "ready" } else { "degraded" }, "bindingCandidate": "json-rpc-stdio" },
                "workspace": { "root": self.host.root().to_string_lossy(), "baseline": occasion.baseline, "validAsOf": occasion.valid_as_of() },
                "policy": { "source": "trusted-environment", "activation": "active", "policyDigest": occasion.policy_digest },
                "servers": servers,
                "gates": Map::from_iter(CALL_SITES.iter().map(gate)),
                "capabilities": capabilities,
                "assuranceCapabilities": ["advisory", "gated", "isolated"],
                "receipt": receipt,
            }),
        })
    }

    fn evaluate(&mut self, params: &Value, occasion: &Occasion) -> Outcome {
        self.host
            .set_deadline(params["timeoutMs"].as_u64().map(Millis));
        let evaluation =
            self.host
                .evaluate_changeset(&params["changeset"], &self.uploads, call_site(params)?);
        self.host.set_deadline(None);
        self.uploads.clear();
        Ok(match evaluation? {
            Evaluation::Gated(events) => json!(occasion.envelope(&events)),
            Evaluation::Stale => {
                let degraded = vec![gap(
                    "lanelog",
                    "stale-baseline",
                    "the changeset is not on the host's baseline; host/status gives that",
                )];
                occasion.decision(
                    Verdict::Unverified,
                    Vec::new(),
                    None,
                    &Parties {
                        degraded,
                        ..Parties::default()
                    },
                )
            }
        })
    }

    /// `request` holds a `verb`, `method` or `kind`, and its `args` or `params`.
    fn inspect(&mut self, params: &Value, occasion: &Occasion) -> Outcome {
        let request = &params["request"];
        let verb = text(request, "method")
            .or(text(request, "kind"))
            .or(text(request, "verb"))?
            .trim_start_matches("sense/")
            .trim_start_matches("inspect/");
        let mut arguments = request
            .get("args")
            .or(request.get("params"))
            .unwrap_or(request)
            .clone();
        arguments.as_object_mut().into_iter().for_each(|fields| {
            fields.retain(|key, _| !matches!(key.as_str(), "method" | "kind" | "verb"))
        });
        let (session, results, parties) = match self.host.inspect(verb, &arguments, None) {
            Ok(inspection) => (
                Some(inspection.session),
                inspection.results,
                Parties::of(&inspection.providers),
            ),
            Err(error) => (
                None,
                Vec::new(),
                Parties {
                    degraded: vec![gap("lanelog", "unavailable", &error.message)],
                    ..Parties::default()
                },
            ),
        };
        let receipt = occasion.receipt(
            "inspect",
            Family::Inspect,
            session,
            &parties,
            Guarantee::None,
        );
        Ok(
            json!({ "data": { "results": results }, "validAsOf": occasion.valid_as_of(), "coverage": parties.coverage(), "receipt": receipt }),
        )
    }

    /// The first provider that has something to change, or a reason not to, gives the plan.
    fn plan(&mut self, params: &Value, occasion: &Occasion) -> Outcome {
        let request = EditRequest {
            paths: strings(&params["scope"]["paths"])
                .map(RepoPath::new)
                .collect(),
            operation: params["operation"].as_str().map(str::to_owned),
            arguments: params["args"].clone(),
            id: params["proposalId"].as_str().map(str::to_owned),
        };
        let mut chosen = None;
        for provider in self.host.edit_providers(None)? {
            let Some(proposal) = self.host.propose(&provider, &request)? else {
                continue;
            };
            let outcome = self.host.carry_edit(&proposal, EditIntent::Propose)?;
            if !chosen.insert((proposal, outcome)).1.files.is_empty() {
                break;
            }
        }
        let (proposal, outcome) = chosen
            .ok_or(Code::InvalidParams.because(
                "no file in `scope`, or no changed file, is in an edit provider's grant",
            ))?;
        let receipt = occasion.receipt(
            "edit-request",
            Family::Edit,
            Some(outcome.session),
            &editor(&outcome),
            Guarantee::None,
        );
        let shown = match &outcome.refusal {
            Some(refusal) => {
                json!({ "proposalId": self.host.contained(&proposal.wire["proposalId"]), "status": "error", "baseline": occasion.baseline, "refusal": refusal })
            }
            None => self.host.shown_plan(&proposal),
        };
        self.proposals.push_front(proposal);
        self.proposals.truncate(PROPOSALS_KEPT);
        Ok(json!({ "proposal": shown, "receipt": receipt }))
    }

    /// Only a plan that came through this server is applied, whatever `proposal` the caller sends along.
    fn apply(&mut self, params: &Value, occasion: &Occasion) -> Outcome {
        let id = text(params, "proposalId")?;
        if !matches!(text(params, "intent")?, "user" | "agent" | "harness") {
            return Err(Code::InvalidParams.because("`intent` must be user, agent or harness"));
        }
        let proposal = self
            .proposals
            .iter()
            .find(|proposal| proposal.wire["proposalId"] == id);
        let outcome = proposal
            .map(|proposal| self.host.carry_edit(proposal, EditIntent::Apply))
            .transpose()?;
        let unknown = EditRefused {
            reason: EditRefusal::Malformed,
            detail: "host/requestEditPlan gave no plan with this id".to_owned(),
        };
        let (applied, guarantee) = outcome
            .as_ref()
            .map_or((false, Guarantee::None), |outcome| {
                (outcome.applied, outcome.transaction_guarantee)
            });
        let parties = outcome.as_ref().map(editor).unwrap_or_default();
        let mut result = without_nulls(json!({
            "applied": applied,
            "proposalId": id,
            "baselineBefore": occasion.baseline,
            "assurance": assurance(guarantee, parties.is_isolated()),
            "decision": outcome.as_ref().and_then(|outcome| occasion.envelope(&outcome.events)),
            "refusal": outcome.as_ref().map_or(Some(&unknown), |outcome| outcome.refusal.as_ref()),
            "receipt": occasion.receipt("apply-attempt", Family::Edit, outcome.as_ref().map(|outcome| outcome.session), &parties, guarantee),
        }));
        result["baselineAfter"] = json!(applied.then(|| self.host.baseline(true)).transpose()?);
        Ok(result)
    }
}

fn editor(outcome: &EditOutcome) -> Parties {
    let evidence = |event: &Event| {
        if let Body::EditAdmitted(admitted) = &event.body {
            Some(admitted.evidence.clone())
        } else {
            None
        }
    };
    Parties::of(&Vec::from_iter(outcome.events.iter().filter_map(evidence)))
}

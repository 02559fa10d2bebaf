//! `serve rpc`: ASP's outer seam, as JSON-RPC on standard input and output. Providers stay warm
//! behind it.

mod envelope;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use envelope::{Parties, RequestContext, assurance, gap};
use lanelog_events::{
    ActorKind, Assurance, Authority, Body, CallSite, Conformance, Degradation, Digest, EditIntent,
    EditRefusal, EditRefused, Enrolment, Event, Evidence, FailClass, Family, Guarantee, Millis,
    ProviderFault, RELEASE, RepoPath, SourceName, Verdict, text,
};
use lanelog_host::Result;
use lanelog_host::client::Client;
use lanelog_host::client::internal::{
    CarryEdit, EditProviders, EvaluateChangeset, Inspect, ListProviders, ProposeEdit,
};
use lanelog_host::provider::wire::{
    self, Code, LONGEST_MESSAGE, Outcome, Refusal, strings, without_nulls,
};
use lanelog_host::provider::{
    EditOutcome, EditRequest, Evaluation, Proposal, ProviderStatus, Standing, upload,
};
use serde_json::{Map, Value, json};

use crate::context::Context;
use crate::lines::Lines;
use crate::output::{Exit, Format, Output};

/// How many plans are kept for `host/applyProposal`.
const PROPOSALS_KEPT: usize = 16;

struct Server {
    client: Client,
    uploads: BTreeMap<String, Arc<[u8]>>,
    proposals: VecDeque<Proposal>,
}

pub fn serve(context: &Context, out: &mut Output) -> Result<Exit> {
    let mut server = Server {
        client: context.quiet_client(Some(ActorKind::Caller))?,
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
        let policy = self.client.internal_host().provider_policy()?.digest;
        let context = RequestContext {
            request_digest: wire::digest(&json!([method, params])),
            changeset_digest: params.get("changeset").map(wire::digest),
            call_site: params["callSite"].as_str().map(|word| text::line(word, 20)),
            policy_digest: format!("blake3:{policy}"),
            baseline: self.client.internal_host().baseline(!matches!(
                method,
                "host/status"
                    | "host/capabilities"
                    | "host/authority/status"
                    | "host/evaluateChangeset"
            ))?,
            started: lanelog_host::now(),
            proposal_id: params["proposalId"].as_str().map(|id| text::line(id, 200)),
        };
        if params.get("callSite").is_some() {
            call_site(params)?;
        }
        let is_stale = params["baseline"]
            .get("rev")
            .is_some_and(|rev| *rev != context.baseline["rev"]);
        match method {
            _ if params
                .get("basePolicyDigest")
                .is_some_and(|expected| *expected != context.policy_digest) =>
            {
                Err(Code::ScopeDenied
                    .because("the policy in force is not the one that `basePolicyDigest` names"))
            }
            _ if is_stale => Err(Code::StaleBaseline.because("host/status gives the current one")),
            "host/status" | "host/capabilities" | "host/authority/status" => {
                self.describe(method, &context, policy)
            }
            "host/evaluateChangeset" => self.evaluate(params, &context),
            "host/queryInspect" => self.inspect(params, &context),
            "host/requestEditPlan" => self.plan(params, &context),
            "host/applyProposal" => self.apply(params, &context),
            "workspace/putBlob" => upload(&mut self.uploads, params),
            "shutdown" => Ok(Value::Null),
            _ => Err(Code::UnknownMethod
                .because("the methods are those of ASP's outer seam, under host/")),
        }
    }

    fn describe(&mut self, method: &str, context: &RequestContext, policy: Digest) -> Outcome {
        let providers = self.client.execute(ListProviders {})?;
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
        let unmet = match self.client.internal_host().requirements() {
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
            json!({
                "id": one.id,
                "capabilities": one.enrolment.families,
                "state": state,
                "enrollmentState": "enrolled",
                "requiredFor": required,
                "authorityEvidence": context.evidence(&at_rest(one, policy)),
            })
        };
        let capability = |family: &Family| {
            let offering = parties(&|one| one.enrolment.families.contains(family));
            // The secret scanner is a check that is always there.
            let capability = json!({
                "available": *family == Family::Check || !offering.ran.is_empty(),
                "providers": offering.ran,
                "degraded": offering.degraded,
            });
            (family.to_string(), capability)
        };
        let gate = |(word, _): &(&str, CallSite)| {
            let required = with_unmet(parties(&|one| !one.blocks_at.is_empty()));
            let gate = json!({
                "available": required.degraded.is_empty(),
                "requiredProviders": required.required,
                "requiredCapabilities": ["check"],
                "degraded": required.degraded,
            });
            ((*word).to_owned(), gate)
        };
        let all = with_unmet(parties(&|_| true));
        let servers = Vec::from_iter(providers.iter().map(server));
        let capabilities = Map::from_iter(Family::ALL.iter().map(capability));
        let receipt = context.receipt(
            &method.replace("host/", "").replace('/', "-"),
            Family::Check,
            None,
            &all,
            Guarantee::None,
        );
        Ok(match method {
            "host/capabilities" => {
                json!({
                    "capabilities": capabilities,
                    "sources": servers,
                    "coverage": all.coverage(),
                    "receipt": receipt,
                })
            }
            "host/authority/status" => {
                json!({
                    "policyActivation": "base-active",
                    "policyDigest": context.policy_digest,
                    "providers": servers,
                    "receipt": receipt,
                })
            }
            _ => json!({
                "host": {
                    "name": "lanelog",
                    "version": RELEASE,
                    "outerProtocol": "asp-outer/1.0",
                    "state": if all.degraded.is_empty() { "ready" } else { "degraded" },
                    "bindingCandidate": "json-rpc-stdio",
                },
                "workspace": {
                    "root": self.client.internal_host().root().to_string_lossy(),
                    "baseline": context.baseline,
                    "validAsOf": context.valid_as_of(),
                },
                "policy": {
                    "source": "trusted-environment",
                    "activation": "active",
                    "policyDigest": context.policy_digest,
                },
                "servers": servers,
                "gates": Map::from_iter(CALL_SITES.iter().map(gate)),
                "capabilities": capabilities,
                "assuranceCapabilities": ["advisory", "gated", "isolated"],
                "receipt": receipt,
            }),
        })
    }

    fn evaluate(&mut self, params: &Value, context: &RequestContext) -> Outcome {
        let evaluation = self.client.execute(EvaluateChangeset {
            changeset: &params["changeset"],
            uploads: &self.uploads,
            call_site: call_site(params)?,
            timeout: params["timeoutMs"].as_u64().map(Millis),
        })?;
        self.uploads.clear();
        Ok(match evaluation? {
            Evaluation::Gated(events) => json!(context.envelope(&events)),
            Evaluation::Stale => {
                let degraded = vec![gap(
                    "lanelog",
                    "stale-baseline",
                    "the changeset is not on the host's baseline; host/status gives that",
                )];
                context.decision(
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
    fn inspect(&mut self, params: &Value, context: &RequestContext) -> Outcome {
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
        if let Some(fields) = arguments.as_object_mut() {
            fields.retain(|key, _| !matches!(key.as_str(), "method" | "kind" | "verb"));
        }
        let inspect = Inspect {
            verb,
            arguments: &arguments,
            only: None,
        };
        let (session, results, parties) = match self.client.execute(inspect) {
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
        let receipt = context.receipt(
            "inspect",
            Family::Inspect,
            session,
            &parties,
            Guarantee::None,
        );
        Ok(json!({
            "data": { "results": results },
            "validAsOf": context.valid_as_of(),
            "coverage": parties.coverage(),
            "receipt": receipt,
        }))
    }

    /// The first provider that has something to change, or a reason not to, gives the plan.
    fn plan(&mut self, params: &Value, context: &RequestContext) -> Outcome {
        let request = EditRequest {
            paths: strings(&params["scope"]["paths"])
                .map(RepoPath::new)
                .collect(),
            operation: params["operation"].as_str().map(str::to_owned),
            arguments: params["args"].clone(),
            id: params["proposalId"].as_str().map(str::to_owned),
        };
        let mut chosen = None;
        for provider in &self.client.execute(EditProviders { only: None })? {
            let request = &request;
            let Some(proposal) = self.client.execute(ProposeEdit { provider, request })? else {
                continue;
            };
            let outcome = self.client.execute(CarryEdit {
                proposal: &proposal,
                intent: EditIntent::Propose,
            })?;
            let has_changes = !outcome.files.is_empty();
            chosen = Some((proposal, outcome));
            if has_changes {
                break;
            }
        }
        let (proposal, outcome) = chosen
            .ok_or(Code::InvalidParams.because(
                "no file in `scope`, or no changed file, is in an edit provider's grant",
            ))?;
        let receipt = context.receipt(
            "edit-request",
            Family::Edit,
            Some(outcome.session),
            &editor(&outcome),
            Guarantee::None,
        );
        let host = self.client.internal_host();
        let shown = match &outcome.refusal {
            Some(refusal) => {
                json!({
                    "proposalId": host.contained(&proposal.wire["proposalId"]),
                    "status": "error",
                    "baseline": context.baseline,
                    "refusal": refusal,
                })
            }
            None => host.shown_plan(&proposal),
        };
        self.proposals.push_front(proposal);
        self.proposals.truncate(PROPOSALS_KEPT);
        Ok(json!({ "proposal": shown, "receipt": receipt }))
    }

    /// Only a plan that came through this server is applied, whatever `proposal` the caller sends
    /// along.
    fn apply(&mut self, params: &Value, context: &RequestContext) -> Outcome {
        let id = text(params, "proposalId")?;
        if !matches!(text(params, "intent")?, "user" | "agent" | "harness") {
            return Err(Code::InvalidParams.because("`intent` must be user, agent or harness"));
        }
        let proposal = self
            .proposals
            .iter()
            .find(|proposal| proposal.wire["proposalId"] == id);
        let intent = EditIntent::Apply;
        let outcome = proposal
            .map(|proposal| self.client.execute(CarryEdit { proposal, intent }))
            .transpose()?;
        let unknown = EditRefused {
            reason: EditRefusal::Malformed,
            detail: "host/requestEditPlan gave no plan with this id".to_owned(),
        };
        let applied = outcome.as_ref().is_some_and(|outcome| outcome.applied);
        let guarantee = outcome
            .as_ref()
            .map_or(Guarantee::None, |outcome| outcome.transaction_guarantee);
        let session = outcome.as_ref().map(|outcome| outcome.session);
        let parties = outcome.as_ref().map(editor).unwrap_or_default();
        let receipt = context.receipt("apply-attempt", Family::Edit, session, &parties, guarantee);
        let mut result = without_nulls(json!({
            "applied": applied,
            "proposalId": id,
            "baselineBefore": context.baseline,
            "assurance": assurance(guarantee, parties.is_isolated()),
            "decision": outcome.as_ref().and_then(|outcome| context.envelope(&outcome.events)),
            "refusal": outcome.as_ref().map_or(Some(&unknown), |outcome| outcome.refusal.as_ref()),
            "receipt": receipt,
        }));
        result["baselineAfter"] = json!(
            applied
                .then(|| self.client.internal_host().baseline(true))
                .transpose()?
        );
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

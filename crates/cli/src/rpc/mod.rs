//! `serve rpc`: ASP's outer seam, as JSON-RPC on standard input and output. Providers stay warm
//! behind it.

mod envelope;
mod overview;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use envelope::{Parties, RequestContext, assurance, gap};
use lanelog_asp::Comparison;
use lanelog_asp::outer::{
    Applied, GapReason, Graph, Inspected, Inspection, InspectionData, Planned, ReceiptKind,
};
use lanelog_events::{
    ActorKind, Body, CallSite, Digest, EditIntent, EditRefusal, EditRefused, Event, Guarantee,
    Millis, RepoPath, Verdict, text,
};
use lanelog_host::Result;
use lanelog_host::client::Client;
use lanelog_host::client::internal::{
    CarryEdit, EditProviders, EvaluateChangeset, Inspect, ListProviders, ProposeEdit,
};
use lanelog_host::provider::wire::{self, Code, LONGEST_MESSAGE, Outcome, Refusal, strings};
use lanelog_host::provider::{EditOutcome, EditRequest, Evaluation, Proposal, upload};
use overview::Overview;
use serde::Deserialize;
use serde_json::{Value, json};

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
fn call_site(params: &Value) -> std::result::Result<CallSite, Refusal> {
    match lanelog_asp::CallSite::deserialize(&params["callSite"]) {
        Ok(lanelog_asp::CallSite::Interactive) => Ok(CallSite::TurnEnd),
        Ok(lanelog_asp::CallSite::Gate) => Ok(CallSite::PreCommit),
        Ok(lanelog_asp::CallSite::Sweep) => Ok(CallSite::Final),
        Err(_) => Err(Code::InvalidParams.because("`callSite` must be interactive, gate or sweep")),
    }
}

fn comparison(params: &Value) -> std::result::Result<Comparison, Refusal> {
    let named = Option::deserialize(&params["comparison"]);
    named
        .map(Option::unwrap_or_default)
        .map_err(|_| Code::InvalidParams.because("`comparison` must be introduced or all"))
}

/// ASP has no place for a result's other fields, so they go under `data`.
fn graph(mut result: Value) -> Graph {
    let mut take = |key: &str| result.as_object_mut()?.shift_remove(key);
    let (nodes, edges, valid_as_of, own) = (
        take("nodes"),
        take("edges"),
        take("validAsOf"),
        take("data"),
    );
    let mut data = result.as_object().cloned().unwrap_or_default();
    data.extend(
        own.as_ref()
            .and_then(Value::as_object)
            .cloned()
            .unwrap_or_default(),
    );
    Graph {
        nodes,
        edges,
        data: (!data.is_empty()).then(|| data.into()),
        valid_as_of: valid_as_of.unwrap_or_default(),
    }
}

impl Server {
    fn answer(&mut self, method: &str, params: &Value) -> Outcome {
        let policy = self.client.internal_host().provider_policy()?.digest;
        let context = RequestContext {
            request_digest: wire::digest(&json!([method, params])),
            changeset_digest: params.get("changeset").map(wire::digest),
            call_site: Deserialize::deserialize(&params["callSite"]).ok(),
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
            "host/status" => Ok(json!(self.overview(&context, policy)?.status())),
            "host/capabilities" => Ok(json!(self.overview(&context, policy)?.capabilities())),
            "host/authority/status" => Ok(json!(self.overview(&context, policy)?.authority())),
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

    fn overview<'a>(
        &mut self,
        context: &'a RequestContext,
        policy: Digest,
    ) -> Result<Overview<'a>> {
        let providers = self.client.execute(ListProviders {})?;
        let host = self.client.internal_host();
        Ok(Overview::new(
            context,
            providers,
            policy,
            host.requirements(),
            host.root(),
        ))
    }

    fn evaluate(&mut self, params: &Value, context: &RequestContext) -> Outcome {
        let evaluation = self.client.execute(EvaluateChangeset {
            changeset: &params["changeset"],
            uploads: &self.uploads,
            call_site: call_site(params)?,
            comparison: comparison(params)?,
            timeout: params["timeoutMs"].as_u64().map(Millis),
        })?;
        self.uploads.clear();
        Ok(match evaluation? {
            Evaluation::Gated(events) => json!(context.envelope(&events)),
            Evaluation::Stale => {
                let degraded = vec![gap(
                    "lanelog",
                    GapReason::StaleBaseline,
                    "the changeset is not on the host's baseline; host/status gives that",
                )];
                let parties = Parties {
                    degraded,
                    ..Parties::default()
                };
                json!(context.decision(Verdict::Unverified, Vec::new(), None, &parties))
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
                    degraded: vec![gap("lanelog", GapReason::Unavailable, &error.message)],
                    ..Parties::default()
                },
            ),
        };
        let results = results.into_iter().map(|found| Inspected {
            provider: found.provider,
            result: graph(found.result),
        });
        Ok(json!(Inspection {
            data: InspectionData {
                results: results.collect()
            },
            valid_as_of: context.valid_as_of(),
            coverage: parties.coverage(),
            receipt: context.receipt(ReceiptKind::Inspect, session, &parties, Guarantee::None),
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
            ReceiptKind::EditRequest,
            Some(outcome.session),
            &editor(&outcome),
            Guarantee::None,
        );
        let shown = self
            .client
            .internal_host()
            .internal_plan(&proposal, outcome.refusal.as_ref());
        self.proposals.push_front(proposal);
        self.proposals.truncate(PROPOSALS_KEPT);
        Ok(json!(Planned {
            proposal: shown,
            receipt
        }))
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
        let host = self.client.internal_host();
        Ok(json!(Applied {
            applied,
            proposal_id: id.to_owned(),
            baseline_before: context.baseline.clone(),
            baseline_after: applied.then(|| host.baseline(true)).transpose()?,
            assurance: assurance(guarantee, parties.is_isolated()),
            decision: outcome
                .as_ref()
                .and_then(|outcome| context.envelope(&outcome.events)),
            refusal: outcome.map_or(Some(unknown), |outcome| outcome.refusal),
            receipt: context.receipt(ReceiptKind::ApplyAttempt, session, &parties, guarantee),
        }))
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

//! Hosts providers over ASP. They talk only to the host, each from its own sandbox.

pub(crate) mod adapter;
mod changeset;
mod check;
mod conformance;
mod connection;
mod edit;
mod enrol;
#[cfg(fuzzing)]
pub mod fuzz;
mod inspect;
mod journal;
mod launch;
mod opcore;
mod plan;

mod reply;
mod resolve;
mod shown_tree;
mod stand_in;
mod window;
pub mod wire;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Instant;

pub use changeset::Evaluation;
pub(crate) use changeset::baseline;
pub use conformance::{Trial, TrialOutcome};
use connection::{Connection, RequestFailure};
pub use edit::{EditOutcome, EditRequest, Proposal};
pub use enrol::{Adapted, Candidate, ProviderStatus, Standing};
pub use inspect::Inspection;
use lanelog_engine::provider::authority::skew;
use lanelog_events::{
    Digest, Enrolment, Fact, Greeting, Millis, Protocol, ProviderAnswered, ProviderFault,
    ProviderNeed, ProviderPolicy, Question, Reply, RepoPath, ResultPayload, SourceName,
};
use lanelog_system::process::Limit;
use serde_json::{Value, json};
pub(crate) use shown_tree::ShownTree;
use window::Window;
pub use window::upload;
use wire::strings;

use crate::Result;
use crate::gate::{GateHandle, Survey};
use crate::launcher::Launcher;
use crate::workspace::Workspace;

/// A warm provider is started again after this much work, well before its limit on processor time.
const LONGEST_SERVICE: Millis = Millis(2 * Millis::MINUTE.0);

/// The providers that have answered this host, kept for its next question, with their terms and how
/// long they have worked.
#[derive(Default)]
pub(crate) struct WarmProviders(Mutex<BTreeMap<SourceName, (Digest, Millis, Connection)>>);

/// A question under way.
struct Exchange<'a, 'w> {
    connection: &'a mut Connection,
    window: Window<'w>,
    limit: Limit,
}

impl Exchange<'_, '_> {
    fn request(
        &mut self,
        method: &str,
        params: Value,
    ) -> std::result::Result<Value, RequestFailure> {
        self.connection
            .request(method, params, &self.limit, &mut |method, params| {
                self.window.callback(method, params)
            })
    }

    /// The inspect methods have two names, and a provider need know only one.
    fn inspect(&mut self, verb: &str, params: Value) -> std::result::Result<Value, RequestFailure> {
        match self.request(&format!("sense/{verb}"), params.clone()) {
            Err(RequestFailure::Refused(error))
                if error["code"] == wire::Code::UnknownMethod as i32 =>
            {
                self.request(&format!("inspect/{verb}"), params)
            }
            answer => answer,
        }
    }
}

/// Puts questions to providers, from any thread.
#[derive(Clone, Copy)]
pub(crate) struct Providers<'a> {
    workspace: &'a Workspace,
    launcher: Launcher<'a>,
    warm: &'a WarmProviders,
}

/// Carries out the commands that are about providers.
pub(crate) struct ProviderHandle<'a> {
    workspace: &'a Workspace,
    providers: Providers<'a>,
    gate: GateHandle<'a>,
}

impl<'a> ProviderHandle<'a> {
    pub fn new(gate: GateHandle<'a>) -> Self {
        Self {
            workspace: gate.workspace,
            providers: gate.providers,
            gate,
        }
    }
}

impl<'a> Providers<'a> {
    pub fn new(launcher: Launcher<'a>, warm: &'a WarmProviders) -> Self {
        Self {
            workspace: launcher.workspace,
            launcher,
            warm,
        }
    }

    /// A provider that is ready for a question about this baseline.
    /// An `asp/0.1` one cannot be told of another.
    fn connect(
        &self,
        warm: Option<Connection>,
        enrolment: &Enrolment,
        baseline: &Value,
        limit: &Limit,
    ) -> std::result::Result<Connection, RequestFailure> {
        if let Some(mut connection) = warm
            .filter(|warm| warm.baseline == *baseline || enrolment.protocol == Protocol::Current)
        {
            let has_moved =
                std::mem::replace(&mut connection.baseline, baseline.clone()) != *baseline;
            if connection.is_alive()
                && (!has_moved
                    || connection
                        .notify(
                            "workspace/baselineChanged",
                            json!({ "baseline": baseline }),
                            limit,
                        )
                        .is_ok())
            {
                return Ok(connection);
            }
        }
        let mut connection = self.launch(enrolment)?;
        connection.initialize(enrolment.protocol.word(), baseline, limit)?;
        connection.grant(enrolment, limit).map(|()| connection)
    }

    /// Puts one question to a provider, and observes what comes of it.
    fn ask(
        &self,
        (provider, enrolment): (&SourceName, &Enrolment),
        question: Question,
        shown: &ShownTree,
        put: impl FnOnce(&mut Exchange) -> Result<Reply>,
    ) -> Result<ProviderAnswered> {
        let enrolment = &self.workspace.restored(enrolment);
        let started = Instant::now();
        let limit = Limit::new(enrolment.timeout_ms, self.launcher.cutoff.deadline);
        let integrity = Some(launch::integrity(&enrolment.command));
        let has_dependencies = stand_in::dependencies(&self.workspace.repo, enrolment).is_some();
        let terms = Digest::of_value(&(enrolment, &self.workspace.worktree, has_dependencies));
        let warm = || self.warm.0.lock().expect("no holder of the lock panics");
        let kept = warm()
            .remove(provider)
            .filter(|(kept, worked, _)| *kept == terms && *worked < LONGEST_SERVICE);
        let (worked, kept) = kept
            .map(|(_, worked, connection)| (worked, connection))
            .unzip();
        let refusal = |greeting: Option<&Greeting>| {
            skew(enrolment, integrity, greeting)
                .map(|detail| RequestFailure::Fault(ProviderFault::Skewed, detail))
        };
        let mut greeting = None;
        let mut denied = 0;
        let mut unasked = 0;
        let hurried = limit.length < enrolment.timeout_ms;
        let connected = refusal(None)
            .map_or_else(
                || self.connect(kept, enrolment, &shown.baseline, &limit),
                Err,
            )
            .and_then(|connection| {
                greeting = connection.greeting();
                refusal(greeting.as_ref()).map_or(Ok(connection), Err)
            });
        let reply = match connected {
            Err(failure) => self.read_failure(failure)?,
            Ok(mut connection) => {
                let cap = connection.cap(enrolment);
                unasked = shown
                    .changes
                    .keys()
                    .filter(|path| !cap.allows(path))
                    .count() as u32;
                let mut exchange = Exchange {
                    connection: &mut connection,
                    window: Window::new(&self.workspace.repo, shown, &cap),
                    limit,
                };
                let reply = put(&mut exchange)?;
                denied = exchange.window.denied;
                if matches!(reply, Reply::Result(_)) && !connection.is_broken {
                    warm().insert(
                        provider.clone(),
                        (
                            terms,
                            worked.into_iter().chain([started.elapsed().into()]).sum(),
                            connection,
                        ),
                    );
                }
                reply
            }
        };
        let greeting = greeting.map(
            |Greeting {
                 name,
                 version,
                 sources,
             }| Greeting {
                name: self.workspace.redactor.redact(&name),
                version: self.workspace.redactor.redact(&version),
                sources: sources
                    .iter()
                    .map(|source| self.workspace.redactor.redact(source))
                    .collect(),
            },
        );
        Ok(ProviderAnswered {
            provider: provider.clone(),
            question,
            integrity,
            greeting,
            denied,
            unasked,
            hurried,
            reply: Fact::new(reply),
            duration_ms: started.elapsed().into(),
        })
    }

    fn impact(&self, exchange: &mut Exchange) -> Result<Reply> {
        let params = json!({
            "changeset": exchange.window.changeset()?,
            "scope": "workspace",
            "baseline": exchange.window.shown.baseline,
        });
        let result = match exchange.inspect("impact", params) {
            Ok(result) => result,
            Err(failure) => return self.read_failure(failure),
        };
        let listing = exchange.window.shown.listing(&self.workspace.repo)?;
        let files = strings(&result["impactedFiles"])
            .map(RepoPath::new)
            .filter(|path| listing.contains_key(path));
        let payload =
            ResultPayload::Impacted(Vec::from_iter(std::collections::BTreeSet::from_iter(files)));
        self.read_result(
            &result,
            Question::Impact,
            None,
            &mut exchange.window,
            Ok(payload),
        )
    }

    /// Answers what a gate wants of a provider.
    pub(crate) fn consult(
        &self,
        survey: &Survey,
        policy: &ProviderPolicy,
        need: &ProviderNeed,
    ) -> Result<ProviderAnswered> {
        let enrolment = &policy.providers[&need.provider];
        self.ask(
            (&need.provider, enrolment),
            need.question,
            &ShownTree::of_survey(survey, &need.files),
            |exchange| match need.question {
                Question::Impact => self.impact(exchange),
                _ => self.evaluate(exchange, enrolment, &need.impacted),
            },
        )
    }
}

//! The tools. One that starts work waits for a while, and then gives the session's id to go on with.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use lanelog_events::wire::DeliveryDocument;
use lanelog_events::*;
use lanelog_host::config::PlanFile;
use lanelog_host::run::{RunCommand, RunOptions, RunStatus, check_words};
use lanelog_host::{Error, ErrorCode, GateOptions, Result};
use lanelog_projections::PlanRow;
use lanelog_replay::explain::Explanation;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::desk::Desk;
use crate::record::summary;
use crate::run::Feed;

/// Clients give up after a minute.
const DEFAULT_WAIT: u64 = 25;
const LONGEST_WAIT: u64 = 50;

pub struct Call {
    pub desk: Arc<Desk>,
    pub options: RunOptions,
    pub progress: tokio::sync::mpsc::UnboundedSender<String>,
}

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    /// Of its arguments, and of its result.
    pub schemas: fn() -> [Map<String, Value>; 2],
    pub call: fn(&Call, Value) -> Result<Value>,
}

/// MCP wants an object at the top, also of a union.
fn schema<T: JsonSchema>(settings: SchemaSettings) -> Map<String, Value> {
    let mut schema = settings
        .with(|settings| settings.meta_schema = None)
        .into_generator()
        .into_root_schema_for::<T>();
    schema.insert("type".to_owned(), "object".into());
    schema.as_object().cloned().unwrap_or_default()
}

fn unfit(error: serde_json::Error) -> Error {
    Error::new(
        ErrorCode::Usage,
        text::line(&format!("the arguments do not fit: {error}"), 300),
    )
    .hint("see the tool's input schema")
}

macro_rules! tools {
    ($($name:ident($arguments:ty) -> $result:ty, $description:literal;)+) => {
        pub const TOOLS: &[Tool] = &[$(Tool {
            name: stringify!($name),
            description: $description,
            schemas: || [
                schema::<$arguments>(SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true)),
                schema::<$result>(SchemaSettings::draft2020_12().for_serialize()),
            ],
            call: |call, arguments| call.$name(serde_json::from_value::<$arguments>(arguments).map_err(unfit)?),
        }),+];
    };
}

tools! {
    gate(Gating) -> Standing, "Judge the repository's change: secrets, scanners, checks and providers. Gives the delivery, whose `verdict` is pass, blocked or unverified. If it says `running`, call `status` with its `session`.";
    explain(Explaining) -> Explanation, "Say why a finding blocked or was hidden, or what became of a file.";
    mark(Marking) -> Mark, "Say what a finding is. On a blocker this only proposes: it blocks until a person confirms.";
    submit(Submitting) -> Standing, "Have an agent do a task, gated after each round. Gives the run's status; `result` is its envelope once it has ended or waits.";
    status(Following) -> Standing, "Say where a run or a gate stands, after waiting for it to end or to need an answer. A run that was interrupted is carried on.";
    approve(Approving) -> Standing, "Answer a run's open approval. Only a run that was submitted with approval `caller` takes your answer.";
    supply_input(Supplying) -> Standing, "Answer the question of a run's agent.";
    cancel(Following) -> Standing, "End a run, and its agent.";
    add_plan(PlanFile) -> PlanRow, "Propose a plan of work lanes, or a new revision of one. Nothing runs until a person approves it.";
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum Standing<'a> {
    Run(Box<RunStatus>),
    Gate(Box<DeliveryDocument<'a>>),
    Unfinished { session: SessionId, running: bool },
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Gating {
    /// Gate all since the merge base with this reference. The default is the working tree against HEAD.
    base: Option<String>,
    #[serde(default)]
    staged: bool,
    #[serde(default)]
    no_checks: bool,
    /// How long to wait for the result, at most 50. The default is 25.
    wait_seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Explaining {
    /// A finding's id, or a path.
    finding: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Marking {
    id: String,
    disposition: Disposition,
    reason: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Submitting {
    request: String,
    agent: Option<String>,
    /// `caller` lets you answer its approval, `on-green` approves a passing gate, and `human` leaves that to a person.
    approval: Option<String>,
    /// Work in a worktree of its own, and deliver a commit.
    worktree: Option<bool>,
    max_rounds: Option<std::num::NonZeroU32>,
    /// The same key names the same run, so that a call can be repeated safely.
    key: Option<String>,
    wait_seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Following {
    session: String,
    /// How long to wait, at most 50. The default is 25.
    wait_seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Approving {
    approval_id: String,
    decision: Answer,
    /// For `revise`.
    feedback: Option<String>,
    wait_seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Supplying {
    session: String,
    input: String,
    wait_seconds: Option<u64>,
}

impl Call {
    /// Reports a session's events as progress, until it has something to say or the time is up.
    fn follow(&self, session: SessionId, seconds: Option<u64>) -> Result<Value> {
        let source = &self.desk.source;
        let mut host = self.desk.host()?;
        let mut feed = Feed::new(source, session, None)?;
        let ends =
            Instant::now() + Duration::from_secs(seconds.unwrap_or(DEFAULT_WAIT).min(LONGEST_WAIT));
        let mut delivered = None;
        let mut is_open = true;
        let mut is_run = false;
        loop {
            let events = feed.take()?;
            for event in &events {
                match &event.body {
                    Body::Delivered(_) => delivered = Some(event.clone()),
                    Body::SessionEnded(_) => is_open = false,
                    Body::RunRequested(_) => is_run = true,
                    Body::EffectRequested(_)
                    | Body::TaskRequested(_)
                    | Body::ToolCallStarted(_) => drop(self.progress.send(summary(&event.body))),
                    _ => {}
                }
            }
            if !events.is_empty() {
                continue;
            }
            let is_late = Instant::now() >= ends || lanelog_host::is_interrupted();
            match (
                is_run.then(|| host.run_status(session)).transpose()?,
                delivered.as_ref().and_then(Event::delivery),
            ) {
                (Some(status), _) if status.result.is_some() || status.interrupted || is_late => {
                    return Ok(json!(Standing::Run(Box::new(status))));
                }
                (None, Some((event, delivery))) => {
                    return Ok(json!(Standing::Gate(Box::new(DeliveryDocument::new(
                        event,
                        delivery,
                        &|text| source.record().text_path(text)
                    )))));
                }
                (None, None) if is_late || !is_open => {
                    return Ok(json!(Standing::Unfinished {
                        session,
                        running: is_open
                    }));
                }
                _ => std::thread::sleep(Duration::from_millis(20)),
            }
        }
    }

    fn gate(
        &self,
        Gating {
            base,
            staged,
            no_checks,
            wait_seconds,
        }: Gating,
    ) -> Result<Value> {
        let scope = base.map_or(
            if staged {
                Scope::Staged
            } else {
                Scope::WorkingTree
            },
            Scope::Base,
        );
        let options = GateOptions {
            checks: if no_checks {
                CheckMode::Off
            } else {
                CheckMode::Due
            },
            ..GateOptions::new(scope)
        };
        let mut host = self.desk.host()?;
        let (opened, opening) = mpsc::channel();
        let failed = opened.clone();
        host.observe(move |_, event| drop(opened.send(Ok(event.session))));
        self.desk.in_background(move || {
            let ended = host.gate(options).and_then(|events| {
                events
                    .first()
                    .map(|event| host.message_written(event.session))
                    .transpose()
            });
            ended
                .err()
                .into_iter()
                .for_each(|error| drop(failed.send(Err(error))));
        });
        self.follow(
            opening
                .recv()
                .map_err(|_| Error::new(ErrorCode::Io, "the gate ended without a word"))??,
            wait_seconds,
        )
    }

    fn explain(&self, Explaining { finding }: Explaining) -> Result<Value> {
        crate::record::explanation(&self.desk.source, &finding, None)
            .map(|explanation| json!(explanation))
    }

    fn mark(
        &self,
        Marking {
            id,
            disposition,
            reason,
        }: Marking,
    ) -> Result<Value> {
        let events = self
            .desk
            .host()?
            .mark(&id, Some(disposition), reason.as_deref(), false)?;
        Ok(json!(
            events
                .iter()
                .find(|event| event.cause.is_some())
                .map(|event| &event.body)
        ))
    }

    fn submit(
        &self,
        Submitting {
            request,
            agent,
            approval,
            worktree,
            max_rounds,
            key,
            wait_seconds,
        }: Submitting,
    ) -> Result<Value> {
        check_words("request", &request)?;
        let given = self.options.clone();
        let mut host = self.desk.host()?;
        // What the person fixed when they started the server holds, whatever the caller asks for.
        let options = RunOptions {
            agent: agent.or(given.agent.clone()),
            approval: given.approval.clone().or(approval),
            worktree: given.worktree || worktree == Some(true),
            max_rounds: given.max_rounds.or(max_rounds.map(u32::from)),
            key,
            ..given
        };
        let session = host.start_run(&options)?.session;
        let command = host
            .wants_request(session)?
            .then_some(RunCommand::Submit(request));
        self.desk
            .send(host, session, command)
            .and_then(|()| self.follow(session, wait_seconds))
    }

    fn status(
        &self,
        Following {
            session,
            wait_seconds,
        }: Following,
    ) -> Result<Value> {
        let session = self.desk.source.session(&session)?.id;
        let mut host = self.desk.host()?;
        if host.run_status(session).is_ok_and(|status| {
            status.interrupted && status.lane.is_none() && status.stage != Stage::Idle
        }) {
            self.desk.send(host, session, Some(RunCommand::Resume))?;
        }
        self.follow(session, wait_seconds)
    }

    fn approve(
        &self,
        Approving {
            approval_id,
            decision,
            feedback,
            wait_seconds,
        }: Approving,
    ) -> Result<Value> {
        self.follow(
            self.desk.answer(&approval_id, decision, feedback)?,
            wait_seconds,
        )
    }

    fn send(&self, session: &str, command: RunCommand, seconds: Option<u64>) -> Result<Value> {
        let session = self.desk.source.session(session)?.id;
        self.desk
            .send(self.desk.host()?, session, Some(command))
            .and_then(|()| self.follow(session, seconds))
    }

    fn supply_input(
        &self,
        Supplying {
            session,
            input,
            wait_seconds,
        }: Supplying,
    ) -> Result<Value> {
        self.send(&session, RunCommand::SupplyInput(input), wait_seconds)
    }

    fn cancel(
        &self,
        Following {
            session,
            wait_seconds,
        }: Following,
    ) -> Result<Value> {
        self.send(&session, RunCommand::Cancel, wait_seconds)
    }

    fn add_plan(&self, plan: PlanFile) -> Result<Value> {
        Ok(json!(self.desk.source.plan(
            self.desk.host()?.add_plan(plan)?.plan.id.as_str()
        )?))
    }
}

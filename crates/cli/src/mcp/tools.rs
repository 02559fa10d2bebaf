//! The tools. One that starts work waits for a while, and then gives the session's id to go on
//! with.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use lanelog_events::wire::DeliveryDocument;
use lanelog_events::{Answer, Body, Disposition, Event, Mark, Scope, SessionId, Stage, text};
use lanelog_host::client::internal::{AddPlan, MarkOrder, SetMark};
use lanelog_host::client::{Cancel, Gate, Resume, Status, Submit, SupplyInput};
use lanelog_host::config::PlanFile;
use lanelog_host::run::{RunOptions, RunStatus};
use lanelog_host::{Error, ErrorCode, Result};
use lanelog_projections::PlanRow;
use lanelog_replay::explain::Explanation;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::render::summary;
use crate::service::Service;

/// Clients give up after a minute.
const DEFAULT_WAIT: u64 = 25;
const LONGEST_WAIT: u64 = 50;

pub struct Call {
    pub service: Arc<Service>,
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

fn argument_settings() -> SchemaSettings {
    SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true)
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
                schema::<$arguments>(argument_settings()),
                schema::<$result>(SchemaSettings::draft2020_12().for_serialize()),
            ],
            call: |call, arguments| {
                call.$name(serde_json::from_value::<$arguments>(arguments).map_err(unfit)?)
            },
        }),+];
    };
}

tools! {
    gate(Gating) -> Standing,
        "Judge the repository's change: secrets, scanners, checks and providers. Gives the \
         delivery, whose `verdict` is pass, blocked or unverified. If it says `running`, call \
         `status` with its `session`.";
    explain(Explaining) -> Explanation,
        "Say why a finding blocked or was hidden, or what became of a file.";
    mark(Marking) -> Mark,
        "Say what a finding is. On a blocker this only proposes: it blocks until a person \
         confirms.";
    submit(Submitting) -> Standing,
        "Have an agent do a task, gated after each round. Gives the run's status; `result` is its \
         envelope once it has ended or waits.";
    status(Following) -> Standing,
        "Say where a run or a gate stands, after waiting for it to end or to need an answer. A \
         run that was interrupted is carried on.";
    approve(Approving) -> Standing,
        "Answer a run's open approval. Only a run that was submitted with approval `caller` takes \
         your answer.";
    supply_input(Supplying) -> Standing, "Answer the question of a run's agent.";
    cancel(Following) -> Standing, "End a run, and its agent.";
    add_plan(PlanFile) -> PlanRow,
        "Propose a plan of work lanes, or a new revision of one. Nothing runs until a person \
         approves it.";
}

// The names and comments of the types below are in the tools' schemas.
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
    #[schemars(
        description = "Gate all since the merge base with this reference. The default is the \
                       working tree against HEAD."
    )]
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
    #[schemars(
        description = "`caller` lets you answer its approval, `on-green` approves a passing gate, \
                       and `human` leaves that to a person."
    )]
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
        let reader = &self.service.reader;
        let mut client = self.service.client()?;
        let mut stream = reader.follow_session(session, None)?;
        let wait = Duration::from_secs(seconds.unwrap_or(DEFAULT_WAIT).min(LONGEST_WAIT));
        let ends = Instant::now() + wait;
        let mut delivered = None;
        let mut is_open = true;
        let mut is_run = false;
        loop {
            let events = stream.take()?;
            for event in &events {
                match &event.body {
                    Body::Delivered(_) => delivered = Some(event.clone()),
                    Body::SessionEnded(_) => is_open = false,
                    Body::RunRequested(_) => is_run = true,
                    Body::EffectRequested(_)
                    | Body::TaskRequested(_)
                    | Body::ToolCallStarted(_) => {
                        let _ = self.progress.send(summary(&event.body));
                    }
                    _ => {}
                }
            }
            if !events.is_empty() {
                continue;
            }
            let is_late = Instant::now() >= ends || lanelog_host::is_interrupted();
            if is_run {
                let status = client.execute(Status::new(session))?;
                if status.result.is_some() || status.interrupted || is_late {
                    return Ok(json!(Standing::Run(Box::new(status))));
                }
            } else if let Some((event, delivery)) = delivered.as_ref().and_then(Event::delivery) {
                let path_of = |text| reader.record().text_path(text);
                let document = DeliveryDocument::new(event, delivery, &path_of);
                return Ok(json!(Standing::Gate(Box::new(document))));
            } else if is_late || !is_open {
                let running = is_open;
                return Ok(json!(Standing::Unfinished { session, running }));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    fn gate(&self, arguments: Gating) -> Result<Value> {
        let mut gate = Gate::new(match arguments.base {
            Some(reference) => Scope::Base(reference),
            None if arguments.staged => Scope::Staged,
            None => Scope::WorkingTree,
        });
        if arguments.no_checks {
            gate = gate.without_checks();
        }
        let mut client = self.service.client()?;
        let (opened, opening) = mpsc::channel();
        let failed = opened.clone();
        client.internal_observe(Box::new(move |event| {
            let _ = opened.send(Ok(event.session));
        }));
        self.service.in_background(Box::new(move || {
            if let Err(error) = client.execute(gate) {
                let _ = failed.send(Err(error));
            }
        }));
        let silent = |_| Error::new(ErrorCode::Io, "the gate ended without a word");
        let session = opening.recv().map_err(silent)??;
        self.follow(session, arguments.wait_seconds)
    }

    fn explain(&self, arguments: Explaining) -> Result<Value> {
        let explanation = self.service.reader.explanation(&arguments.finding, None)?;
        Ok(json!(explanation))
    }

    fn mark(&self, arguments: Marking) -> Result<Value> {
        let order = MarkOrder {
            id: &arguments.id,
            disposition: Some(arguments.disposition),
            reason: arguments.reason.as_deref(),
            ..MarkOrder::default()
        };
        let events = self.service.client()?.execute(SetMark { order })?;
        let decision = events.iter().find(|event| event.cause.is_some());
        Ok(json!(decision.map(|event| &event.body)))
    }

    fn submit(&self, arguments: Submitting) -> Result<Value> {
        // What the person fixed when they started the server holds, whatever the caller asks for.
        let fixed = self.options.clone();
        let options = RunOptions {
            agent: arguments.agent.or(fixed.agent),
            approval: fixed.approval.or(arguments.approval),
            worktree: fixed.worktree || arguments.worktree == Some(true),
            max_rounds: fixed.max_rounds.or(arguments.max_rounds.map(u32::from)),
            key: arguments.key,
            ..fixed
        };
        let submit = Submit::new(arguments.request).internal_options(options);
        self.follow(self.service.send(submit)?, arguments.wait_seconds)
    }

    fn status(&self, arguments: Following) -> Result<Value> {
        let session = self.service.reader.session(&arguments.session)?.id;
        // A gate's session has no such status.
        if let Ok(status) = self.service.client()?.execute(Status::new(session))
            && status.interrupted
            && status.lane.is_none()
            && status.stage != Stage::Idle
        {
            self.service.send(Resume::new(session))?;
        }
        self.follow(session, arguments.wait_seconds)
    }

    fn approve(&self, arguments: Approving) -> Result<Value> {
        let id = &arguments.approval_id;
        let session = self
            .service
            .answer(id, arguments.decision, arguments.feedback)?;
        self.follow(session, arguments.wait_seconds)
    }

    fn supply_input(&self, arguments: Supplying) -> Result<Value> {
        let session = self.service.reader.run(&arguments.session)?.id;
        self.service
            .send(SupplyInput::new(session, arguments.input))?;
        self.follow(session, arguments.wait_seconds)
    }

    fn cancel(&self, arguments: Following) -> Result<Value> {
        let session = self.service.reader.run(&arguments.session)?.id;
        self.service.send(Cancel::new(session))?;
        self.follow(session, arguments.wait_seconds)
    }

    fn add_plan(&self, file: PlanFile) -> Result<Value> {
        let proposed = self.service.client()?.execute(AddPlan { file })?;
        Ok(json!(self.service.reader.plan(proposed.plan.id.as_str())?))
    }
}

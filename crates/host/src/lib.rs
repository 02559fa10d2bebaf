//! The runtime, and all that touches the world. The host observes and acts; the engine decides.
//!
//! [`Host`] is the in-process way to send commands. Each call returns the events that it appended.

mod admin;
pub mod client;
pub mod config;
pub mod conversation;
pub mod doctor;
mod error;
mod files;
mod gate;
mod git;
mod history;
pub mod install;
mod lines;
mod parallel;
pub mod plan;
mod process;
pub mod provider;
mod reports;
pub mod run;
mod runtime;
mod sandbox;
mod secrets;
mod worktree;

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;

pub use admin::{Garbage, IngestOptions, Ingested};
pub use error::{Error, ErrorCode, Result};
pub use files::{decode, write_whole};
pub use gate::GateOptions;
pub use git::Repo;
use git::{PendingStatus, Status};
pub use history::CommitContent;
use lanelog_engine::{Part, Session, Worktree};
use lanelog_events::store::{Record, Store};
use lanelog_events::*;
pub use process::{KEEPER_COMMAND, is_interrupted, keep, wind_down};
pub use provider::adapter::{ADAPTER_COMMAND, adapt};
pub use reports::inside;
pub use runtime::{Runtime, now};
use secrets::Redactor;

/// The variables that agent programs set for the commands that they run.
const AGENT_MARKERS: &[&str] = &[
    "CLAUDECODE",
    "CODEX_THREAD_ID",
    "CODEX_SANDBOX",
    "CODEX_CI",
    "GEMINI_CLI",
    "CURSOR_AGENT",
];

type Observer = Box<dyn FnMut(&dyn Record, &Event) + Send>;

pub struct Options {
    /// Any folder in the worktree.
    pub directory: PathBuf,
    /// The repository's own when absent.
    pub store: Option<PathBuf>,
    /// The person's own when absent.
    pub policy: Option<PathBuf>,
    /// The lanelog binary, which is started as the keeper of each child process.
    pub keeper: PathBuf,
    /// Told from the environment when absent.
    pub actor: Option<ActorKind>,
    /// Whether a gate is to follow, so that git can be set to work at once.
    pub will_gate: bool,
}

/// One worktree, with its store.
pub struct Host {
    repo: Repo,
    directory: PathBuf,
    store: Store,
    key: Key,
    runtime: Runtime,
    worktree: WorktreeId,
    actor: Actor,
    redactor: Redactor,
    keeper: PathBuf,
    policy_file: Option<PathBuf>,
    warm: provider::Warm,
    started: Instant,
    /// No child process may run past it.
    deadline: Option<Instant>,
    /// Raised to end the child process that is under way.
    stop: process::Stop,
    carried: Option<run::Carried>,
    moored: Option<worktree::Moored>,
    /// `setup` has been run in that worktree by this host.
    is_prepared: bool,
    /// Under a conductor, raised when no agent is to go on. The run is then left for the next one, and so it is at Ctrl-C.
    halt: Option<process::Stop>,
    early_status: Option<PendingStatus>,
    observer: Mutex<Option<Observer>>,
}

/// What hosts that work side by side have in common.
struct Ground {
    repo: Repo,
    directory: PathBuf,
    store: Store,
    key: Key,
    worktree: WorktreeId,
    actor: Actor,
    redactor: Redactor,
    keeper: PathBuf,
    policy_file: Option<PathBuf>,
}

impl Repo {
    /// The store that serves all of this repository's worktrees.
    pub fn own_store(&self) -> PathBuf {
        self.common_dir.join("lanelog")
    }
}

pub fn actor_kind() -> Result<ActorKind> {
    let is_set = |name: &&str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    match std::env::var("LANELOG_ACTOR").unwrap_or_default().as_str() {
        "" if AGENT_MARKERS.iter().any(is_set) => Ok(ActorKind::Agent),
        "" | "human" => Ok(ActorKind::Human),
        "agent" => Ok(ActorKind::Agent),
        _ => Err(
            Error::new(ErrorCode::Usage, "LANELOG_ACTOR must be `human` or `agent`")
                .hint("correct it, or unset it"),
        ),
    }
}

impl Host {
    pub fn open(options: Options) -> Result<Self> {
        let Options {
            directory,
            store,
            policy: policy_file,
            keeper,
            actor,
            will_gate,
        } = options;
        let started = Instant::now();
        let early_status = will_gate
            .then(|| PendingStatus::in_folder(&directory))
            .transpose()?;
        let discovery = Repo::start_discovery(&directory)?;
        let identity = git::start_identity(&directory)?;
        let repo = Repo::discovered(&directory, discovery)?;
        let root = store.unwrap_or(repo.own_store());
        let worktree = repo.worktree_id(
            root == repo.own_store()
                || root
                    .canonicalize()
                    .is_ok_and(|real| real == repo.own_store()),
        );
        let store = Store::at(root);
        let key = store.key()?;
        let terminal = std::io::stdin().is_terminal() || std::io::stderr().is_terminal();
        let actor = Actor {
            kind: actor.map_or_else(actor_kind, Ok)?,
            identity: identity.identity(),
            terminal,
        };
        let redactor = Redactor::new(key.clone());
        let ground = Ground {
            repo,
            directory,
            store,
            key,
            worktree,
            actor,
            redactor,
            keeper,
            policy_file,
        };
        let mut host = Self {
            started,
            early_status,
            ..Self::on(ground)?
        };
        if host.recover_edit()? {
            host.early_status = None;
        }
        Ok(host)
    }

    fn on(
        Ground {
            repo,
            directory,
            store,
            key,
            worktree,
            actor,
            redactor,
            keeper,
            policy_file,
        }: Ground,
    ) -> Result<Self> {
        let (deadline, stop, carried, observer, warm, moored, is_prepared, halt, early_status) =
            Default::default();
        let runtime = Runtime::open(&store)?;
        let started = Instant::now();
        Ok(Self {
            repo,
            directory,
            store,
            key,
            runtime,
            worktree,
            actor,
            redactor,
            keeper,
            policy_file,
            warm,
            started,
            deadline,
            stop,
            carried,
            moored,
            is_prepared,
            halt,
            early_status,
            observer,
        })
    }

    /// Another host in the same worktree, for another thread or another run.
    pub fn fork(&self) -> Result<Self> {
        Self::on(Ground {
            repo: self.repo.clone(),
            directory: self.directory.clone(),
            store: self.store.clone(),
            key: self.key.clone(),
            worktree: self.worktree.clone(),
            actor: self.actor.clone(),
            redactor: self.redactor.clone(),
            keeper: self.keeper.clone(),
            policy_file: self.policy_file.clone(),
        })
    }

    /// For a host that works in the background: Ctrl-C leaves its run to be resumed, and does not cancel it.
    pub fn unattended(self) -> Self {
        Self {
            halt: Some(process::Stop::default()),
            ..self
        }
    }

    pub fn worktree(&self) -> &WorktreeId {
        &self.worktree
    }

    fn is_halted(&self) -> bool {
        self.halt.as_ref().is_some_and(process::Stop::is_set)
    }

    /// Calls `observer` with each event that this host appends, as soon as it is durable.
    pub fn observe(&mut self, observer: impl FnMut(&dyn Record, &Event) + Send + 'static) {
        self.observer = Mutex::new(Some(Box::new(observer)));
    }

    /// No child process runs on for longer than this from now.
    pub fn set_deadline(&mut self, time: Option<Millis>) {
        self.deadline = time.and_then(|time| Instant::now().checked_add(time.duration()));
    }

    /// The newest event.
    pub fn last_seq(&mut self) -> Result<Seq> {
        self.runtime.read(&[])?;
        Ok(self.runtime.head().map_or(Seq(0), |head| head.seq))
    }

    pub fn record(&self) -> &dyn Record {
        &self.store
    }

    pub fn root(&self) -> &Path {
        &self.repo.root
    }

    /// The working tree's settings, as they would be recorded.
    pub fn settings(&self) -> Result<Fact<Settings>> {
        config::ConfigTexts::in_tree(&self.repo.root)?
            .redacted_settings(&self.key, &self.redactor)
            .map(Fact::new)
    }

    /// A broken configuration leaves the built-in scanner at work, and makes the verdict unverified.
    fn settings_or_problem(&self) -> Fact<Settings> {
        let checks_problem = |error: Error| Some(error.message);
        self.settings().unwrap_or_else(|error| {
            Fact::new(Settings {
                checks_problem: checks_problem(error),
                record_prompts: false,
                ..Settings::default()
            })
        })
    }

    /// Does what a gate will need anyway, while git is still busy.
    fn warm_up(&mut self) -> Result<()> {
        secrets::prepare();
        self.worktree_state().map(drop)
    }

    fn worktree_state(&mut self) -> Result<&Worktree> {
        let state = self
            .runtime
            .read(&[Part::Repository, Part::Worktree(self.worktree.clone())])?;
        Ok(state.worktree(&self.worktree))
    }

    fn status(&mut self) -> Result<Status> {
        self.early_status
            .take()
            .map_or_else(|| self.repo.status(), PendingStatus::finish)
    }

    /// A session's state as of this host's last hold of the lock.
    fn session(&self, id: SessionId) -> Option<&Session> {
        self.runtime.state()?.sessions.get(&id)
    }

    fn new_session(&self) -> Result<SessionId> {
        Ok(SessionId::from_digest(
            &store::random().map_err(Error::io(self.store.root()))?,
        ))
    }

    fn provider_ids(&self) -> Vec<SourceName> {
        self.policy()
            .map(|policy| policy.providers.into_keys().collect())
            .unwrap_or_default()
    }

    fn environment(&self) -> Environment {
        Environment {
            providers: self.provider_ids(),
            ..doctor::environment()
        }
    }

    fn session_started(&self, kind: SessionKind, via: Via) -> Body {
        let actor = self.actor.clone();
        let worktree = self.worktree.clone();
        Body::SessionStarted(SessionStarted {
            kind,
            via,
            actor,
            worktree,
            environment: self.environment(),
            rules: Rules::CURRENT,
            agent: via.agent(),
        })
    }

    fn commit(&mut self, session: SessionId, inputs: Vec<Body>) -> Result<Vec<Event>> {
        self.commit_with(session, |_| inputs)
    }

    /// Chooses the inputs under the lock, from the session as it then is.
    fn commit_with(
        &mut self,
        session: SessionId,
        inputs: impl FnOnce(Option<&Session>) -> Vec<Body>,
    ) -> Result<Vec<Event>> {
        let events = self.runtime.commit(
            session,
            |state| inputs(state.sessions.get(&session)),
            &[Part::Worktree(self.worktree.clone())],
        )?;
        if let Ok(Some(observer)) = self.observer.get_mut() {
            events.iter().for_each(|event| observer(&self.store, event));
        }
        Ok(events)
    }

    /// Records that a session's newest message reached its reader, if the engine is waiting to hear that.
    pub fn message_written(&mut self, session: SessionId) -> Result<Vec<Event>> {
        match self.session(session).is_some_and(Session::awaits_writing) {
            true => self.commit(session, vec![Body::MessageWritten(MessageWritten {})]),
            false => Ok(Vec::new()),
        }
    }
}

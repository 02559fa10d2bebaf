//! [`Host`], and the other released names. Each method only hands its work to a handle.

mod admin;
mod commit;
mod functions;
mod gate;
mod plan;
mod provider;
mod repo;
mod run;
mod work;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

pub use commit::CommitContent;
pub use functions::{KEEPER_COMMAND, decode, inside, is_interrupted, keep, wind_down, write_whole};
use lanelog_agents::hooks::{HookCall, Moment};
use lanelog_events::store::Record;
use lanelog_events::{Event, Fact, Millis, Seq, SessionId, Settings, WorktreeId};
use lanelog_system::process::Stop;
pub use repo::Repo;

use crate::conversation::session_of;
use crate::gate::{GateHandle, HeadStart};
use crate::launcher::{Cutoff, Launcher};
use crate::provider::WarmProviders;
use crate::recorder::{Observer, Recorder};
use crate::run::{RunContext, RunHandle};
use crate::work::recover_undo;
use crate::workspace::Workspace;
use crate::{Options, Result};

/// One worktree, with its store. Each call that records something returns what it appended.
pub struct Host {
    pub(crate) workspace: Workspace,
    pub(crate) recorder: Recorder,
    cutoff: Cutoff,
    warm: WarmProviders,
    opened: Instant,
    head_start: Option<HeadStart>,
    /// Present for a host that nobody attends.
    halt: Option<Stop>,
    /// The run that it carries, and the one that it last looked at.
    runs: BTreeMap<SessionId, RunHandle>,
}

impl Host {
    pub fn open(options: Options) -> Result<Self> {
        let opened = Instant::now();
        let mut head_start = None;
        if options.will_gate {
            head_start = Some(HeadStart::in_folder(&options.directory)?);
        }
        let mut host = Self {
            opened,
            ..Self::in_workspace(Workspace::open(options)?)?
        };
        // Finishing an edit changes the files that git is looking at.
        if !host.finish_what_was_killed()? {
            host.head_start = head_start;
        }
        Ok(host)
    }

    /// For a hook. That of a tool call starts no git where its conversation is on record already.
    #[doc(hidden)]
    pub fn internal_open_for(options: Options, call: &HookCall) -> Result<Self> {
        if call.moment == Moment::Tool
            && let Some(workspace) = Workspace::on_record(&options)
        {
            let mut host = Self::in_workspace(workspace)?;
            if host
                .recorder
                .read_session(session_of(call, host.worktree()))?
                .is_some()
            {
                host.finish_what_was_killed()?;
                return Ok(host);
            }
        }
        Self::open(options)
    }

    /// Returns whether any files were still to be written.
    fn finish_what_was_killed(&mut self) -> Result<bool> {
        let had_edit = self.provider_handle().recover_edit()?;
        Ok(recover_undo(self.launcher())? || had_edit)
    }

    fn in_workspace(workspace: Workspace) -> Result<Self> {
        Ok(Self {
            recorder: Recorder::open(&workspace.store, Observer::default())?,
            workspace,
            cutoff: Cutoff::default(),
            warm: WarmProviders::default(),
            opened: Instant::now(),
            head_start: None,
            halt: None,
            runs: BTreeMap::new(),
        })
    }

    /// Another host in the same worktree, for another thread or another run.
    pub fn fork(&self) -> Result<Self> {
        Self::in_workspace(self.workspace.clone())
    }

    /// For a host that works in the background: Ctrl-C leaves its run to be resumed, not cancelled.
    pub fn unattended(self) -> Self {
        Self {
            halt: Some(Stop::default()),
            ..self
        }
    }

    pub fn worktree(&self) -> &WorktreeId {
        &self.workspace.worktree
    }

    /// Calls `observer` with each event that this host appends, as soon as it is durable.
    pub fn observe(&mut self, observer: impl FnMut(&dyn Record, &Event) + Send + 'static) {
        self.recorder.observer.set(Box::new(observer));
    }

    /// No child process runs on for longer than this from now.
    pub fn set_deadline(&mut self, time: Option<Millis>) {
        self.cutoff.deadline = time.and_then(|time| Instant::now().checked_add(time.duration()));
    }

    /// The newest event.
    pub fn last_seq(&mut self) -> Result<Seq> {
        self.recorder.read(&[])?;
        Ok(self.recorder.head().map_or(Seq(0), |head| head.seq))
    }

    pub fn record(&self) -> &dyn Record {
        self.workspace.record()
    }

    pub fn root(&self) -> &Path {
        self.workspace.root()
    }

    /// The working tree's settings, as they would be recorded.
    pub fn settings(&self) -> Result<Fact<Settings>> {
        self.workspace.settings()
    }

    /// A line for a client's own history: redacted, or nothing if prompts are not to be kept.
    pub fn fit_to_keep(&self, line: &str) -> Option<String> {
        let keeps_prompts = self
            .settings()
            .is_ok_and(|settings| settings.record_prompts);
        keeps_prompts.then(|| self.workspace.redactor.redact(line))
    }

    pub(crate) fn launcher(&self) -> Launcher<'_> {
        Launcher::new(&self.workspace, &self.cutoff)
    }

    fn gate_handle(&mut self) -> GateHandle<'_> {
        let launcher = Launcher::new(&self.workspace, &self.cutoff);
        let mut handle = GateHandle::new(launcher, &self.warm, &mut self.recorder);
        handle.head_start = self.head_start.take();
        handle
    }

    fn run_context(&self) -> RunContext {
        RunContext {
            observer: self.recorder.observer.clone(),
            deadline: self.cutoff.deadline,
            halt: self.halt.clone(),
        }
    }
}

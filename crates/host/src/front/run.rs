//! Runs. A host carries one at a time, and may look at any.

use std::collections::btree_map::Entry;

use lanelog_events::{Digest, Envelope, SessionId, SessionKind};

use crate::run::{
    CommitOptions, RunCommand, RunContext, RunHandle, RunOptions, RunStatus, Started,
};
use crate::{Host, Result};

impl Host {
    /// The handle of a run, beside that of any run which this host carries.
    fn run(&mut self, session: SessionId) -> Result<&mut RunHandle> {
        self.runs
            .retain(|id, run| *id == session || run.is_carrier());
        let context = self.run_context();
        let run = match self.runs.entry(session) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                place.insert(RunHandle::open(&self.workspace, session, context.clone())?)
            }
        };
        run.set_context(context);
        Ok(run)
    }

    /// The handle of a run that this host may come to carry, which lets go of any other.
    pub(crate) fn only_run(&mut self, session: SessionId) -> Result<&mut RunHandle> {
        self.runs.retain(|id, _| *id == session);
        self.run(session)
    }

    /// The run is idle until it is sent a request. This host carries it.
    pub fn start_run(&mut self, options: &RunOptions) -> Result<Started> {
        self.start_run_for(options, &CommitOptions::default())
    }

    pub(crate) fn start_run_for(
        &mut self,
        options: &RunOptions,
        commit: &CommitOptions,
    ) -> Result<Started> {
        let session = match &options.key {
            Some(key) => {
                SessionId::from_digest(&Digest::of_value(&(SessionKind::Run.id_tag(), key)))
            }
            None => self.workspace.new_session()?,
        };
        self.runs.clear();
        let (run, is_new) = RunHandle::start(
            &self.workspace,
            session,
            options,
            commit,
            None,
            self.run_context(),
        )?;
        self.runs.insert(session, run);
        Ok(Started { session, is_new })
    }

    /// Makes this host the run's carrier, unless another is.
    /// A task that nobody held was cut off, and that is recorded.
    pub fn take_over(&mut self, session: SessionId) -> Result<bool> {
        self.only_run(session)?.take_over()
    }

    pub fn run_status(&mut self, session: SessionId) -> Result<RunStatus> {
        self.run(session)?.status()
    }

    /// Call [`Host::take_over`] first, unless another host is to carry out what follows.
    pub fn send(&mut self, session: SessionId, command: RunCommand) -> Result<()> {
        self.run(session)?.send(command)
    }

    /// Whether it has neither been given a request nor begun to close. A kill can leave a run so.
    pub fn wants_request(&mut self, session: SessionId) -> Result<bool> {
        self.run(session)?.wants_request()
    }

    /// Does what the run asks for until it waits for a command or has ended.
    /// If another process carries it, this waits for that. Ctrl-C cancels the run.
    pub fn carry_run(&mut self, session: SessionId) -> Result<()> {
        self.only_run(session)?.carry()
    }

    /// Carries a run on to its next closure. To wait for a person is one.
    pub fn finish_run(&mut self, session: SessionId) -> Result<Envelope> {
        self.only_run(session)?.finish()
    }

    /// Waits for the next closure of a run that another process carries.
    pub fn await_run(&mut self, session: SessionId) -> Result<Envelope> {
        self.only_run(session)?.await_closure()
    }

    /// Whether Ctrl-C has come while this host carried its run.
    pub fn has_met_ctrl_c(&self) -> bool {
        self.runs.values().any(RunHandle::has_met_ctrl_c)
    }

    /// A run's work as it is now, with secrets redacted. Its commit stands in once there is one.
    pub fn diff_of(&self, session: SessionId) -> Result<String> {
        let mut run = RunHandle::open(&self.workspace, session, RunContext::default())?;
        run.redacted_diff(&self.workspace)
    }
}

//! One plan: reading it, and telling it things.

use lanelog_engine::plan::Plan;
use lanelog_engine::{State, internal};
use lanelog_events::{
    Answer, ApprovalAnswered, Body, Digest, Event, PlanId, SessionId, SessionKind,
};
use lanelog_system::sandbox;

use crate::recorder::{Observer, Recorder, unless_refused};
use crate::run::{RunContext, RunHandle};
use crate::workspace::Workspace;
use crate::{Error, ErrorCode, Result};

pub(crate) struct PlanHandle<'a> {
    pub workspace: &'a Workspace,
    pub recorder: &'a mut Recorder,
    pub id: PlanId,
    /// For the runs that it starts.
    pub context: RunContext,
}

/// Those that have anything left to do or to merge, oldest first.
pub(crate) fn open_plans(recorder: &mut Recorder) -> Result<Vec<&Plan>> {
    Ok(internal::open_plans(recorder.read_every_session()?))
}

pub(super) fn may_start_agents(workspace: &Workspace) -> Result<()> {
    if sandbox::is_available() || workspace.policy()?.unconfined_agents {
        return Ok(());
    }
    let hint = format!(
        "to let them run unconfined, put this line at the top of {}: unconfined_agents = true",
        workspace.policy_file()?.display()
    );
    let problem = "this system has no sandbox to confine the lanes' agents in";
    Err(Error::new(ErrorCode::Config, problem).hint(hint))
}

impl PlanHandle<'_> {
    pub fn find(&mut self) -> Result<Option<Plan>> {
        let session = self.recorder.read_session(self.id.session())?;
        let plan = session.and_then(internal::plan_in).cloned();
        self.workspace.record().load(&plan)?;
        Ok(plan)
    }

    pub fn plan(&mut self) -> Result<Plan> {
        self.find()?.ok_or_else(|| {
            Error::new(
                ErrorCode::NotFound,
                format!("there is no plan `{}`", self.id),
            )
            .hint("`lanelog view plans` lists them")
        })
    }

    pub(super) fn tell(&mut self, input: Body) -> Result<Vec<Event>> {
        self.tell_with(Box::new(|_| input))
    }

    /// Commits an input that is made under the lock, and cancels the runs that the plan then has
    /// no more use for.
    pub(super) fn tell_with(
        &mut self,
        input: Box<dyn FnOnce(&State) -> Body + '_>,
    ) -> Result<Vec<Event>> {
        let session = self.id.session();
        let started = Body::SessionStarted(self.workspace.session_started(SessionKind::Plan));
        let events =
            self.recorder
                .commit_with(session, Some(&self.workspace.worktree), |state| {
                    if state.sessions.contains_key(&session) {
                        vec![input(state)]
                    } else {
                        vec![started, input(state)]
                    }
                })?;
        let events = unless_refused(events)?;
        for event in &events {
            if let Body::RunDismissed(dismissed) = &event.body {
                self.cancel_run(dismissed.session)?;
            }
        }
        Ok(events)
    }

    fn cancel_run(&self, session: SessionId) -> Result<()> {
        // A run that was never started has nothing to cancel.
        let Ok(mut run) = RunHandle::open(self.workspace, session, RunContext::default()) else {
            return Ok(());
        };
        run.cancel()
    }

    /// For a run whose events a client follows by itself.
    pub(super) fn unobserved(&self) -> RunContext {
        RunContext {
            observer: Observer::default(),
            ..self.context.clone()
        }
    }

    pub fn answer(&mut self, approval_id: &str, decision: Answer) -> Result<()> {
        self.tell(Body::ApprovalAnswered(ApprovalAnswered {
            actor: self.workspace.actor.clone(),
            approval_id: self.workspace.redactor.line(approval_id, 40),
            decision,
            feedback: None,
            tree: Digest::default(),
        }))?;
        Ok(())
    }
}

//! A lane's run.

use lanelog_events::{Body, LaneBroke, LaneScheduled, LaneSpec, LaneTerms, SessionId, TextRef};
use lanelog_system::process::is_interrupted;

use super::PlanHandle;
use crate::run::{CommitOptions, Order, Placement, RunHandle, RunOptions};
use crate::worktree::recorded_path;
use crate::{Error, ErrorCode, Result};

impl PlanHandle<'_> {
    /// Carries it until it ends, waits for a person, or is to wait for another conductor.
    pub(super) fn carry_lane(
        &mut self,
        spec: &LaneSpec,
        shared: Vec<String>,
        scheduled: &LaneScheduled,
        options: &RunOptions,
    ) -> Result<()> {
        let agent = spec.agent.clone().or(options.agent.clone());
        let options = RunOptions {
            agent,
            ..options.unbudgeted()
        };
        let lane = LaneTerms {
            plan: self.id.clone(),
            id: spec.id.clone(),
            owns: spec.owns.clone(),
            shared,
            manifest_path: None,
            logs: recorded_path(&self.workspace.store.root().join("logs")),
        };
        let placement = Placement {
            name: spec.id.to_string(),
            base: scheduled.base.clone(),
            start: scheduled.base.clone(),
            merges: scheduled.after.clone(),
            lane: Some(lane),
        };
        let session = scheduled.session;
        if let Err(error) = self.run_lane(session, spec.brief, &options, placement)
            && error.code != ErrorCode::Interrupted
            && !is_interrupted()
        {
            let reason = self.workspace.redactor.line(&error.message, 1000);
            self.tell(Body::LaneBroke(LaneBroke {
                lane: spec.id.clone(),
                session,
                reason,
            }))?;
        }
        Ok(())
    }

    fn run_lane(
        &self,
        session: SessionId,
        brief: TextRef,
        options: &RunOptions,
        placement: Placement,
    ) -> Result<()> {
        let context = self.context.clone();
        let commit = CommitOptions::default();
        let (mut run, _) = RunHandle::start(
            self.workspace,
            session,
            options,
            &commit,
            Some(placement),
            context,
        )?;
        let read_brief = || {
            let purged = "its brief has been purged; add the lane again";
            self.workspace
                .record()
                .text(brief)?
                .ok_or(Error::new(ErrorCode::NotFound, purged))
        };
        run.steer(Order::Request(&read_brief))?;
        run.carry_to_closure()
    }
}

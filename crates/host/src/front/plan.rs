//! Plans and lanes.

use lanelog_engine::internal::plan_of_lane;
use lanelog_engine::plan::{Plan, order};
use lanelog_events::{Answer, LaneId, Oid, PlanChange, PlanId, SessionId, text};

use crate::config::{LaneEntry, PlanFile};
use crate::output::clipped;
use crate::plan::{self, ConductOptions, Conducted, PlanHandle, Proposed, Repaired};
use crate::recorder::{Observer, Recorder};
use crate::run::RunOptions;
use crate::{Error, ErrorCode, Host, Result};

impl Host {
    fn plan_handle(&mut self, id: &PlanId) -> PlanHandle<'_> {
        PlanHandle {
            context: self.run_context(),
            workspace: &self.workspace,
            recorder: &mut self.recorder,
            id: id.clone(),
        }
    }

    fn plan_named(&mut self, name: &str) -> PlanHandle<'_> {
        let id = PlanId::new(&self.workspace.redactor.line(name, 200));
        self.plan_handle(&id)
    }

    /// For the methods that take a shared reference.
    fn reader(&self) -> Result<Recorder> {
        Recorder::open(&self.workspace.store, Observer::default())
    }

    pub fn plan(&mut self, id: &PlanId) -> Result<Plan> {
        self.plan_handle(id).plan()
    }

    /// Those that have anything left to do or to merge.
    pub fn open_plans(&mut self) -> Result<Vec<PlanId>> {
        let plans = plan::open_plans(&mut self.recorder)?;
        Ok(plans.iter().map(|plan| plan.id.clone()).collect())
    }

    pub fn plan_of(&self, lane: &str) -> Result<Option<PlanId>> {
        let mut reader = self.reader()?;
        Ok(plan_of_lane(reader.read_every_session()?, &LaneId::new(lane)).cloned())
    }

    /// What would make lanes that started now less than a person expects.
    pub fn lane_warnings(&self) -> Result<Vec<String>> {
        plan::lane_warnings(&self.workspace, &mut self.reader()?)
    }

    pub fn add_lane(&mut self, plan: &str, entry: &LaneEntry) -> Result<Proposed> {
        self.plan_named(plan).add_lane(entry)
    }

    pub fn add_plan(&mut self, file: PlanFile) -> Result<Proposed> {
        self.plan_named(&file.id).replace(file)
    }

    /// `change` is [`PlanChange::Retry`] or [`PlanChange::Remove`].
    pub fn change_lane(&mut self, lane: &str, change: fn(LaneId) -> PlanChange) -> Result<()> {
        let Some(plan) = self.plan_of(lane)? else {
            let problem = format!("there is no lane `{}`", text::line(lane, 64));
            return Err(
                Error::new(ErrorCode::NotFound, problem).hint("`lanelog view lanes` lists them")
            );
        };
        let words = format!("without lane {lane}\n\n");
        self.plan_handle(&plan)
            .propose(change(LaneId::new(lane)), &words)?;
        Ok(())
    }

    /// Answers the approval of a plan. `None` if that session is no plan's.
    pub fn answer_for_plan(
        &mut self,
        session: SessionId,
        approval_id: &str,
        decision: Answer,
    ) -> Result<Option<PlanId>> {
        let known = self.recorder.read_session(session)?;
        let Some(plan) = known.and_then(|known| Some(known.plan.as_ref()?.id.clone())) else {
            return Ok(None);
        };
        self.plan_handle(&plan).answer(approval_id, decision)?;
        Ok(Some(plan))
    }

    /// The steps in which the lanes would run.
    pub fn lane_order(&mut self, jobs: u32) -> Result<Vec<Vec<LaneId>>> {
        let plans = plan::open_plans(&mut self.recorder)?;
        Ok(order(&plans.into_iter().cloned().collect::<Vec<_>>(), jobs))
    }

    /// What lies between two commits, with secrets redacted. Internal.
    #[doc(hidden)]
    pub fn internal_diff(&self, base: &Oid, commit: &Oid) -> Result<String> {
        // The configuration may name secrets that have no shape of their own.
        let _ = self.workspace.settings();
        let diff = self.workspace.repo.patch(base, commit, &[])?;
        clipped(&self.workspace.redactor, diff)
    }

    /// Whether `HEAD` is a branch's. Internal.
    #[doc(hidden)]
    pub fn internal_is_on_branch(&self) -> Result<bool> {
        Ok(self
            .workspace
            .repo
            .ask(&["symbolic-ref", "--quiet", "HEAD"])?
            .is_some())
    }

    pub fn has_conductor(&self) -> bool {
        plan::has_conductor(&self.workspace)
    }

    pub fn conduct(&mut self, options: &ConductOptions) -> Result<Conducted> {
        plan::conduct(&self.workspace, &mut self.recorder, options)
    }

    pub fn repair(&mut self, id: &PlanId, options: &RunOptions) -> Result<Repaired> {
        self.plan_handle(id).repair(options)
    }

    /// For a candidate that failed because of this machine, or of settings that have been mended.
    pub fn verify_plan(&mut self, id: &PlanId, options: &RunOptions) -> Result<()> {
        self.plan_handle(id).verify(options)
    }

    /// Returns the commit that is now in the branch.
    /// A branch that has moved on has the candidate built on it first.
    pub fn merge_plan(&mut self, id: &PlanId, force: bool) -> Result<Oid> {
        self.plan_handle(id).merge(force)
    }
}

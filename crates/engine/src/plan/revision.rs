//! Which plans are sound, who may change one, and what a new revision keeps.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_events::{
    Actor, ActorKind, Answer, Approval, ApprovalAnswered, ApprovalId, ApprovalRequested,
    ApprovalResolved, Artifact, Body, CommandRefused, Digest, Fact, LaneChanged, LaneDefined,
    LaneId, LaneRemoved, LaneSpec, LaneState, PlanChange, PlanDrafted, PlanId, PlanProposed,
    PlanRevised, PlanSpec, RefusalCode, Resolution, RunDismissed, text,
};

use super::{Next, refuse};
use crate::PathMatcher;
use crate::admin::person_only;

pub const MOST_LANES: usize = 2000;

/// Each lane comes after all that it depends on. Lanes in a cycle, or behind one, are left out.
pub(super) fn sorted<'a>(lanes: impl Iterator<Item = &'a LaneSpec> + Clone) -> Vec<&'a LaneSpec> {
    let mut followers: BTreeMap<&LaneId, Vec<&LaneSpec>> = BTreeMap::new();
    for lane in lanes.clone() {
        for id in &lane.after {
            followers.entry(id).or_default().push(lane);
        }
    }
    let mut waiting: BTreeMap<&LaneId, usize> = lanes
        .clone()
        .map(|lane| (&lane.id, lane.after.len()))
        .collect();
    let mut sorted = Vec::from_iter(lanes.filter(|lane| lane.after.is_empty()));
    let mut next = 0;
    while let Some(done) = sorted.get(next) {
        for follower in followers.remove(&done.id).unwrap_or_default() {
            let count = waiting.entry(&follower.id).or_default();
            *count -= 1;
            if *count == 0 {
                sorted.push(follower);
            }
        }
        next += 1;
    }
    sorted
}

fn globs(patterns: &[String]) -> Result<(), String> {
    let is_unfit = |pattern: &&String| {
        pattern.trim().is_empty()
            || pattern.starts_with(['!', '/'])
            || pattern.split('/').any(|part| part == "..")
    };
    patterns
        .iter()
        .find(is_unfit)
        .map_or(PathMatcher::check(patterns), |pattern| {
            Err(format!(
                "`{}` must be a path or pattern inside the repository, and not negated",
                text::line(pattern, 100)
            ))
        })
}

fn validate(plan: &PlanId, spec: &PlanSpec, taken: &[(LaneId, PlanId)]) -> Result<(), String> {
    let mut ids = BTreeSet::new();
    if let Some(id) = spec
        .lanes
        .iter()
        .map(|lane| lane.id.as_str())
        .chain([plan.as_str()])
        .find(|id| !text::is_id(id))
    {
        return Err(format!(
            "`{}` is no id: {}",
            text::line(id, 80),
            text::ID_RULE
        ));
    }
    if spec.lanes.len() > MOST_LANES {
        return Err(format!("a plan has at most {MOST_LANES} lanes"));
    }
    if let Some((lane, other)) = taken.first() {
        return Err(format!("the plan `{other}` has a lane `{lane}` already"));
    }
    if let Some(twice) = spec.lanes.iter().find(|lane| !ids.insert(&lane.id)) {
        return Err(format!("there are two lanes `{}`", twice.id));
    }
    for LaneSpec {
        id, owns, after, ..
    } in &spec.lanes
    {
        if let Some(unknown) = after.iter().find(|other| !ids.contains(other)) {
            return Err(format!(
                "lane `{id}` comes after `{unknown}`, which would be unknown in this plan"
            ));
        }
        globs(owns)
            .and(if owns.is_empty() {
                Err("it owns no path".to_owned())
            } else {
                Ok(())
            })
            .map_err(|problem| format!("lane `{id}`: {problem}"))?;
    }
    globs(&spec.shared.globs).map_err(|problem| format!("`shared`: {problem}"))?;
    for lane in sorted(spec.lanes.iter()) {
        ids.remove(&lane.id);
    }
    if ids.is_empty() {
        Ok(())
    } else {
        Err(format!(
            "there is a cycle among the lanes {}",
            text::sample(&Vec::from_iter(ids), 8)
        ))
    }
}

impl Next {
    fn known(&self, id: &LaneId, spec: &PlanSpec) -> Result<(), CommandRefused> {
        if spec.lanes.iter().any(|lane| lane.id == *id) {
            Ok(())
        } else {
            refuse(
                RefusalCode::UnknownLane,
                format!("there is no lane `{id}`"),
                "`lanelog view lanes` lists them",
            )
        }
    }

    pub(super) fn propose(&mut self, proposed: &PlanProposed) -> Result<(), CommandRefused> {
        let is_person = proposed.actor.is_person();
        let in_force = self.plan.spec();
        let mut spec = self
            .plan
            .draft
            .as_deref()
            .filter(|_| !is_person)
            .unwrap_or(&in_force)
            .clone();
        let mut retried = None;
        match &*proposed.change {
            PlanChange::Replace(whole) => spec = whole.clone(),
            PlanChange::Add(lane) => {
                match spec.lanes.iter_mut().find(|known| known.id == lane.id) {
                    // The id of work that has been merged is free again.
                    Some(known)
                        if self
                            .plan
                            .lanes
                            .get(&lane.id)
                            .is_some_and(|lane| lane.is_merged) =>
                    {
                        *known = lane.clone();
                        retried = Some(&lane.id);
                    }
                    Some(_) => {
                        return refuse(
                            RefusalCode::BadPlan,
                            format!("there is a lane `{}` already", lane.id),
                            "remove it first, or change it in a plan file",
                        );
                    }
                    None => spec.lanes.push(lane.clone()),
                }
            }
            PlanChange::Remove(id) => self
                .known(id, &spec)
                .map(|()| spec.lanes.retain(|lane| lane.id != *id))?,
            PlanChange::Retry(id) => {
                retried = person_only(&proposed.actor, "retry a lane")
                    .and(self.known(id, &spec))
                    .map(|()| Some(id))?
            }
        }
        validate(&self.plan.id, &spec, &proposed.taken).or_else(|problem| {
            refuse(
                RefusalCode::BadPlan,
                problem,
                "nothing was changed; mend that, and try again",
            )
        })?;
        if spec == in_force && retried.is_none() {
            return Ok(());
        }
        self.resolve(Resolution::Withdrawn, None);
        if is_person {
            match retried.and_then(|id| self.awaiting_commit(id)) {
                Some(standing) => self.retry_commit(standing),
                None => self.revise(&spec, retried),
            }
            return Ok(());
        }
        let approval = Approval {
            id: ApprovalId::from_digest(&Digest::of_value(&(&self.plan.id, self.seq))),
            artifact: Artifact {
                hash: proposed.summary,
                files: Fact::default(),
                undone: Vec::new(),
                tree: Digest::of_value(&spec),
            },
            decisions: vec![Answer::Approve, Answer::Reject],
            answerable_by: vec![ActorKind::Human],
            verdict: None,
            summary: None,
            delivery: None,
        };
        self.decide(Body::PlanDrafted(PlanDrafted {
            plan: self.plan.id.clone(),
            spec: Fact::new(spec),
        }));
        self.decide(Body::ApprovalRequested(ApprovalRequested { approval }));
        Ok(())
    }

    fn awaiting_commit(&self, id: &LaneId) -> Option<LaneChanged> {
        let standing = &self.plan.lanes.get(id)?.standing;
        standing.awaits_commit.then(|| standing.clone())
    }

    /// The lane keeps its run, and with that its work.
    fn retry_commit(&mut self, standing: LaneChanged) {
        self.decide(Body::LaneChanged(LaneChanged {
            state: LaneState::Pending,
            reason: Some("its work is kept; `lanelog conduct` commits it".to_owned()),
            ..standing
        }));
        self.explain_waits(None);
    }

    fn resolve(&mut self, decision: Resolution, actor: Option<&Actor>) {
        if let Some(approval_id) = self.plan.approval.as_ref().map(|approval| approval.id) {
            self.decide(Body::ApprovalResolved(ApprovalResolved {
                approval_id,
                decision,
                actor: actor.cloned(),
                policy: None,
                is_override: false,
            }));
        }
    }

    pub(super) fn answer(&mut self, answer: &ApprovalAnswered) -> Result<(), CommandRefused> {
        let is_meant = self.plan.approval.as_ref().is_some_and(|approval| {
            !answer.approval_id.is_empty()
                && approval.id.to_string().starts_with(&answer.approval_id)
        });
        let Some(draft) = self.plan.draft.clone().filter(|_| is_meant) else {
            return refuse(
                RefusalCode::ApprovalClosed,
                format!("approval {} is no longer open", answer.approval_id),
                "`lanelog approvals` lists the open ones",
            );
        };
        person_only(&answer.actor, "answer for a plan")?;
        match answer.decision {
            Answer::Revise => {
                return refuse(
                    RefusalCode::WrongStage,
                    "a plan is approved or rejected, not revised",
                    "reject it, and add the plan that you want",
                );
            }
            Answer::Reject => self.resolve(Resolution::Reject, Some(&answer.actor)),
            Answer::Approve => {
                self.resolve(Resolution::Approve, Some(&answer.actor));
                self.revise(&draft, None);
            }
        }
        Ok(())
    }

    fn dismiss(&mut self, id: &LaneId) {
        let standing = self
            .plan
            .lanes
            .get(id)
            .map(|lane| &lane.standing)
            .filter(|standing| {
                let has_ended = matches!(standing.state, LaneState::Completed | LaneState::Failed);
                !has_ended || standing.awaits_commit
            });
        if let Some(session) = standing.and_then(|standing| standing.session) {
            self.decide(Body::RunDismissed(RunDismissed { session }));
        }
    }

    /// A lane is kept unless it has changed, or was built on one that has.
    fn revise(&mut self, spec: &PlanSpec, retried: Option<&LaneId>) {
        if *spec != self.plan.spec() {
            self.decide(Body::PlanRevised(PlanRevised {
                plan: self.plan.id.clone(),
                revision: self.plan.revision + 1,
                shared: spec.shared.clone(),
            }));
        }
        let ids = BTreeSet::from_iter(spec.lanes.iter().map(|lane| &lane.id));
        for lane in Vec::from_iter(
            self.plan
                .order
                .iter()
                .filter(|id| !ids.contains(id))
                .cloned(),
        ) {
            self.dismiss(&lane);
            self.decide(Body::LaneRemoved(LaneRemoved { lane }));
        }
        let mut renewed = BTreeSet::from_iter(retried);
        for lane in sorted(spec.lanes.iter()) {
            let is_kept = self.plan.lanes.get(&lane.id).is_some_and(|known| {
                known.spec == *lane
                    && (known.is_merged || lane.after.iter().all(|id| !renewed.contains(id)))
            });
            if !is_kept {
                renewed.insert(&lane.id);
            }
        }
        for lane in spec.lanes.iter().filter(|lane| renewed.contains(&lane.id)) {
            self.dismiss(&lane.id);
            self.decide(Body::LaneDefined(LaneDefined {
                plan: self.plan.id.clone(),
                spec: lane.clone(),
            }));
        }
        self.explain_waits(None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::{Scenario, sample};

    fn standing(scenario: &Scenario) -> LaneChanged {
        let session = &scenario.state.sessions[&PlanId::new("p").session()];
        let lanes = &session.plan.as_ref().unwrap().lanes;
        lanes[&LaneId::new("x")].standing.clone()
    }

    fn failed(awaits_commit: bool, change: fn(LaneId) -> PlanChange) -> Scenario {
        let add = sample::add_lane("p", "x", ActorKind::Human);
        let Body::PlanProposed(proposed) = add.clone() else {
            unreachable!()
        };
        let scenario = Scenario::plan("p").given(add);
        let failed = LaneChanged {
            state: LaneState::Failed,
            session: Some(sample::session("run")),
            awaits_commit,
            ..standing(&scenario)
        };
        let change = Fact::new(change(LaneId::new("x")));
        scenario
            .decided(Body::LaneChanged(failed))
            .when(Body::PlanProposed(PlanProposed { change, ..proposed }))
    }

    #[test]
    fn a_retry_keeps_the_run_only_of_a_lane_that_awaits_its_commit() {
        for (awaits_commit, session) in [(true, Some(sample::session("run"))), (false, None)] {
            let standing = standing(&failed(awaits_commit, PlanChange::Retry));
            assert_eq!(
                (standing.state, standing.session),
                (LaneState::Pending, session)
            );
        }
    }

    #[test]
    fn to_remove_a_lane_that_awaits_its_commit_ends_its_run() {
        for awaits_commit in [true, false] {
            let decisions = failed(awaits_commit, PlanChange::Remove).decisions;
            let is_dismissal = |decision: &Body| matches!(decision, Body::RunDismissed(_));
            assert_eq!(decisions.iter().any(is_dismissal), awaits_commit);
        }
    }
}

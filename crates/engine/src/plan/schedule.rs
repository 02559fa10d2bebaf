//! Which lanes run now, what the others wait for, and when the conductor stops.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_events::{
    Body, Budgets, CandidateRequested, LaneBroke, LaneChanged, LaneId, LaneScheduled, LaneSpec,
    LaneState, Millis, Notification, Oid, Outlook, PlanPinned, Usage, text,
};

use super::overlap::could_overlap;
use super::revision::sorted;
use super::{Lane, Next, Plan};

/// Budgets are for all that one conductor spends.
pub fn halt(budgets: &Budgets, spent: &Usage, elapsed: Millis) -> Option<String> {
    crate::run::accounts(budgets, spent, elapsed)
        .find(|account| account.spent >= account.limit)
        .map(|account| account.reason)
}

/// A lane changes state once for each thing that a person must hear of.
pub fn notification(changed: &LaneChanged) -> Option<Notification> {
    match changed.state {
        LaneState::WaitingApproval => Some(Notification::ApprovalRequired),
        LaneState::Failed => Some(Notification::LaneFailed),
        LaneState::Pending | LaneState::Running | LaneState::Completed => None,
    }
}

/// One that is running and that nobody carries was cut off.
fn wants_carrying(lane: &Lane) -> bool {
    matches!(lane.standing.state, LaneState::Pending | LaneState::Running)
}

/// Those of the lanes that can join `busy` now, in order.
fn ready<'a>(
    lanes: impl Iterator<Item = &'a LaneSpec>,
    is_done: impl Fn(&LaneId) -> bool,
    busy: &[(LaneId, Vec<String>)],
    jobs: u32,
) -> Vec<&'a LaneSpec> {
    let mut chosen: Vec<&LaneSpec> = Vec::new();
    for lane in lanes.filter(|lane| lane.after.iter().all(&is_done)) {
        if busy.len() + chosen.len() >= jobs as usize {
            break;
        }
        let mut others = busy
            .iter()
            .map(|(id, owns)| (id, owns))
            .chain(chosen.iter().map(|other| (&other.id, &other.owns)));
        if !others.any(|(id, owns)| *id == lane.id || could_overlap(owns, &lane.owns)) {
            chosen.push(lane);
        }
    }
    chosen
}

/// The lanes that would run together, step by step, if each took as long as the others and
/// completed.
pub fn order(plans: &[Plan], jobs: u32) -> Vec<Vec<LaneId>> {
    let lanes = plans.iter().flat_map(Plan::in_order);
    let mut done: BTreeSet<&LaneId> = lanes
        .clone()
        .filter(|lane| lane.standing.state == LaneState::Completed)
        .map(|lane| &lane.spec.id)
        .collect();
    let step = || {
        let waiting = lanes
            .clone()
            .filter(|lane| wants_carrying(lane) && !done.contains(&lane.spec.id))
            .map(|lane| &lane.spec);
        let step = ready(waiting, |id| done.contains(id), &[], jobs);
        done.extend(step.iter().map(|lane| &lane.id));
        Some(Vec::from_iter(step.iter().map(|lane| lane.id.clone())))
            .filter(|step| !step.is_empty())
    };
    std::iter::from_fn(step).collect()
}

impl Plan {
    fn is_completed(&self, id: &LaneId) -> bool {
        self.lanes
            .get(id)
            .is_some_and(|lane| lane.standing.state == LaneState::Completed)
    }
}

impl Next {
    pub(super) fn conduct(&mut self, outlook: &Outlook) {
        // Until some lane has work that rests on the base, the base follows the branch.
        let holds_base = |lane: &Lane| {
            !lane.is_merged
                && lane.standing.session.is_some()
                && (lane.standing.state != LaneState::Failed || lane.standing.awaits_commit)
        };
        let has_new_work = self.plan.lanes.values().any(wants_carrying);
        if has_new_work
            && self.plan.base.as_ref() != Some(&outlook.head)
            && !self.plan.lanes.values().any(holds_base)
        {
            self.decide(Body::PlanPinned(PlanPinned {
                plan: self.plan.id.clone(),
                base: outlook.head.clone(),
            }));
        }
        let Some(base) = self.plan.base.clone() else {
            return;
        };
        let may_start = |lane: &&Lane| {
            wants_carrying(lane)
                && outlook.halt.is_none()
                && !outlook.logged_out.contains(&lane.spec.agent)
        };
        let waiting = self
            .plan
            .in_order()
            .filter(may_start)
            .map(|lane| &lane.spec);
        let starting = Vec::from_iter(
            ready(
                waiting,
                |id| self.plan.is_completed(id),
                &outlook.busy,
                outlook.jobs,
            )
            .into_iter()
            .map(|lane| self.plan.lanes[&lane.id].clone()),
        );
        let is_quiet = starting.is_empty()
            && outlook
                .busy
                .iter()
                .all(|(id, _)| !self.plan.lanes.contains_key(id));
        for Lane { spec, standing, .. } in starting {
            let session = standing
                .session
                .unwrap_or(self.new_session(spec.id.as_str()));
            let after = spec
                .after
                .iter()
                .filter_map(|id| {
                    Some((
                        id.clone(),
                        self.plan.lanes.get(id)?.standing.commit.clone()?,
                    ))
                })
                .collect();
            self.decide(Body::LaneChanged(LaneChanged {
                state: LaneState::Running,
                reason: None,
                session: Some(session),
                logged_out: false,
                ..standing
            }));
            self.decide(Body::LaneScheduled(LaneScheduled {
                lane: spec.id,
                session,
                base: base.clone(),
                after,
            }));
        }
        self.explain_waits(Some(outlook));
        if is_quiet && outlook.halt.is_none() {
            self.request_candidate(
                base,
                outlook.partial && (outlook.busy.is_empty() || !has_new_work),
            );
        }
    }

    fn request_candidate(&mut self, base: Oid, may_be_partial: bool) {
        let unmerged = self.plan.in_order().filter(|lane| !lane.is_merged);
        let completed = unmerged
            .clone()
            .filter(|lane| self.plan.is_completed(&lane.spec.id));
        let lanes = Vec::from_iter(
            completed.map(|lane| (lane.spec.id.clone(), lane.standing.commit.clone())),
        );
        let partial = lanes.len() < unmerged.count();
        let revision = self.plan.revision;
        let is_built = self.plan.candidate.as_ref().is_some_and(|known| {
            (&known.request.lanes, known.request.revision) == (&lanes, revision)
        });
        if !lanes.is_empty() && !is_built && (!partial || may_be_partial) {
            let plan = self.plan.id.clone();
            self.decide(Body::CandidateRequested(CandidateRequested {
                plan,
                revision,
                base,
                lanes,
                partial,
                merged: None,
                conflicted: Vec::new(),
            }));
        }
    }

    /// Gives each pending lane the reason that it is so.
    /// Behind a lane that is stuck, that names the stuck one.
    pub(super) fn explain_waits(&mut self, outlook: Option<&Outlook>) {
        let plan = &self.plan;
        let mut stuck = BTreeMap::<&LaneId, &Lane>::new();
        let mut changes = Vec::new();
        for spec in sorted(plan.in_order().map(|lane| &lane.spec)) {
            let lane = &plan.lanes[&spec.id];
            let obstacle = spec.after.iter().find_map(|id| stuck.get(id)).copied();
            let is_stuck = matches!(
                lane.standing.state,
                LaneState::WaitingApproval | LaneState::Failed
            );
            stuck.extend(
                is_stuck
                    .then_some(lane)
                    .or(obstacle)
                    .map(|cause| (&spec.id, cause)),
            );
            let unfinished = Vec::from_iter(spec.after.iter().filter(|id| !plan.is_completed(id)));
            let reason = match obstacle {
                _ if lane.standing.state != LaneState::Pending || lane.standing.logged_out => {
                    continue;
                }
                Some(cause) if unfinished == [&cause.spec.id] => Some(format!(
                    "waits for {}, which is {}",
                    cause.spec.id, cause.standing.state
                )),
                Some(cause) => Some(format!(
                    "waits for {}; {} is {}",
                    text::sample(&unfinished, 5),
                    cause.spec.id,
                    cause.standing.state
                )),
                None if !unfinished.is_empty() => {
                    Some(format!("waits for {}", text::sample(&unfinished, 5)))
                }
                None if outlook.is_some_and(|outlook| outlook.logged_out.contains(&spec.agent)) => {
                    Some("its agent is not logged in".to_owned())
                }
                None => outlook.and_then(|outlook| outlook.halt.clone()).or(lane
                    .standing
                    .reason
                    .clone()
                    .filter(|_| lane.standing.session.is_some())),
            };
            if reason != lane.standing.reason {
                changes.push(LaneChanged {
                    reason,
                    ..lane.standing.clone()
                });
            }
        }
        for changed in changes {
            self.decide(Body::LaneChanged(changed));
        }
    }

    pub(super) fn fail(&mut self, broke: &LaneBroke) {
        if let Some(standing) = self
            .plan
            .lanes
            .get(&broke.lane)
            .map(|lane| lane.standing.clone())
            .filter(|standing| standing.session == Some(broke.session))
        {
            self.decide(Body::LaneChanged(LaneChanged {
                state: LaneState::Failed,
                reason: Some(broke.reason.clone()),
                ..standing
            }));
        }
    }
}

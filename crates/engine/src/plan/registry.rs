//! Rules that span plans. They need every session in the state, and the plans' facts loaded.

use std::collections::BTreeSet;

use lanelog_events::{LaneId, LaneSpec, PlanId};

use super::Plan;
use crate::{Session, State};

/// A plan that was refused or rejected from the start does not exist.
pub fn plan_in(session: &Session) -> Option<&Plan> {
    session
        .plan
        .as_deref()
        .filter(|plan| plan.revision > 0 || plan.approval.is_some())
}

/// Oldest first.
pub fn plans(state: &State) -> Vec<&Plan> {
    let mut plans: Vec<&Plan> = state.sessions.values().filter_map(plan_in).collect();
    plans.sort_by_key(|plan| plan.began);
    plans
}

/// Those that have anything left to approve, to do or to merge.
pub fn open_plans(state: &State) -> Vec<&Plan> {
    let is_merged = |plan: &Plan| {
        plan.candidate.as_ref().is_some_and(|candidate| {
            let request = &candidate.request;
            candidate.is_merged && !request.partial && request.revision == plan.revision
        })
    };
    let mut plans = plans(state);
    plans.retain(|plan| plan.approval.is_some() || !is_merged(plan));
    plans
}

/// The plan that has this lane unmerged, or else the newest that had it.
pub fn plan_of_lane<'a>(state: &'a State, lane: &LaneId) -> Option<&'a PlanId> {
    let plans = plans(state);
    let at_work = plans
        .iter()
        .find(|plan| plan.unmerged_lanes().any(|spec| spec.id == *lane));
    let merged = || plans.iter().rfind(|plan| plan.lanes.contains_key(lane));
    at_work.or_else(merged).map(|plan| &plan.id)
}

/// Those of these lanes' ids that another plan has. An id is free again once its work is merged.
pub fn taken_lane_ids(
    state: &State,
    proposer: &PlanId,
    lanes: &[LaneSpec],
) -> Vec<(LaneId, PlanId)> {
    let wanted: BTreeSet<&LaneId> = lanes.iter().map(|lane| &lane.id).collect();
    let mut taken = Vec::new();
    for plan in plans(state).into_iter().filter(|plan| plan.id != *proposer) {
        let clashing = plan
            .unmerged_lanes()
            .filter(|lane| wanted.contains(&lane.id));
        taken.extend(clashing.map(|lane| (lane.id.clone(), plan.id.clone())));
    }
    taken
}

#[cfg(test)]
mod tests {
    use lanelog_events::{ActorKind, RefusalCode};

    use super::*;
    use crate::scenario::{Scenario, sample};

    fn holders(scenario: &Scenario, lane: &str) -> Vec<String> {
        let taken = taken_lane_ids(
            &scenario.state,
            &PlanId::new("other"),
            &[sample::lane(lane)],
        );
        taken.iter().map(|(_, plan)| plan.to_string()).collect()
    }

    #[test]
    fn a_lanes_id_is_taken_until_its_work_is_merged() {
        let scenario =
            Scenario::plan("first").given(sample::add_lane("first", "x", ActorKind::Human));
        assert_eq!(holders(&scenario, "x"), ["first"]);
        assert!(holders(&scenario, "y").is_empty());

        let scenario = scenario.decided(sample::merged("first", "x"));
        assert!(holders(&scenario, "x").is_empty());
        assert_eq!(
            plan_of_lane(&scenario.state, &LaneId::new("x"))
                .unwrap()
                .as_str(),
            "first"
        );
    }

    #[test]
    fn a_draft_holds_its_ids_and_its_plan_is_open() {
        let scenario =
            Scenario::plan("first").given(sample::add_lane("first", "x", ActorKind::Agent));
        assert_eq!(holders(&scenario, "x"), ["first"]);
        assert_eq!(open_plans(&scenario.state).len(), 1);
    }

    #[test]
    fn a_plan_that_was_refused_does_not_exist() {
        let scenario =
            Scenario::plan("first").when(sample::add_lane("first", "no id", ActorKind::Human));
        assert_eq!(scenario.refusal(), Some(RefusalCode::BadPlan));
        assert!(plans(&scenario.state).is_empty());
    }
}

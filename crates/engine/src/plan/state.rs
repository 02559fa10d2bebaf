//! What a plan remembers.

use std::collections::BTreeMap;

use lanelog_events::{
    AnyFact, Approval, Body, CandidateRequested, Fact, LaneChanged, LaneDefined, LaneId,
    LaneRemoved, LaneSpec, LaneState, Layer, LayerName, Oid, PlanId, PlanSpec, RepoPath, Seq,
    SessionId, SharedFiles, refers,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub id: PlanId,
    /// Zero until a person has made or approved one.
    pub revision: u32,
    pub shared: SharedFiles,
    pub lanes: BTreeMap<LaneId, Lane>,
    /// The lanes' ids, in the order in which they were first defined.
    pub(super) order: Vec<LaneId>,
    pub base: Option<Oid>,
    pub(super) draft: Option<Fact<PlanSpec>>,
    pub approval: Option<Approval>,
    pub candidate: Option<Candidate>,
    /// The input that first proposed it.
    pub(super) began: Option<Seq>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lane {
    pub spec: LaneSpec,
    pub standing: LaneChanged,
    pub is_merged: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub request: CandidateRequested,
    /// The input that asked for it.
    pub asked: Seq,
    pub commit: Option<Oid>,
    pub conflicted: Vec<RepoPath>,
    pub layers: Vec<Layer>,
    pub repair: Option<SessionId>,
    pub is_merged: bool,
    /// The branch that has its commit.
    pub branch: Option<String>,
}

refers! { Plan { draft, approval } }

impl Candidate {
    pub fn next_layer(&self) -> Option<LayerName> {
        LayerName::ALL.get(self.layers.len()).copied()
    }

    pub fn faults(&self) -> impl Iterator<Item = &Layer> {
        self.layers.iter().filter(|layer| layer.is_fault())
    }
}

impl Plan {
    pub(crate) fn new(id: &PlanId) -> Self {
        Self {
            id: id.clone(),
            revision: 0,
            shared: SharedFiles::default(),
            lanes: BTreeMap::new(),
            order: Vec::new(),
            base: None,
            draft: None,
            approval: None,
            candidate: None,
            began: None,
        }
    }

    /// The lanes of the draft that waits for a person. Empty while its fact is not loaded.
    pub(crate) fn drafted_lanes(&self) -> &[LaneSpec] {
        match &self.draft {
            Some(draft) if draft.is_loaded() => &draft.lanes,
            _ => &[],
        }
    }

    /// The lanes whose work is not in a branch yet, drafted ones too.
    pub(crate) fn unmerged_lanes(&self) -> impl Iterator<Item = &LaneSpec> {
        let in_force = self
            .lanes
            .values()
            .filter(|lane| !lane.is_merged)
            .map(|lane| &lane.spec);
        let is_news = |spec: &&LaneSpec| {
            self.lanes
                .get(&spec.id)
                .is_none_or(|lane| lane.spec != **spec)
        };
        in_force.chain(self.drafted_lanes().iter().filter(is_news))
    }

    pub fn in_order(&self) -> impl Iterator<Item = &Lane> + Clone {
        self.order.iter().map(|id| &self.lanes[id])
    }

    pub(super) fn spec(&self) -> PlanSpec {
        PlanSpec {
            lanes: self.in_order().map(|lane| lane.spec.clone()).collect(),
            shared: self.shared.clone(),
        }
    }

    /// A run that its lane has given up on still reports, and is not heard.
    pub(crate) fn hear(&mut self, changed: &LaneChanged, from: SessionId) {
        let lane = self
            .lanes
            .get_mut(&changed.lane)
            .filter(|lane| lane.standing.session == Some(from));
        if let Some(lane) = lane {
            lane.standing = changed.clone();
        }
    }

    /// `input` is the event's own input.
    pub(crate) fn apply(&mut self, body: &Body, input: Seq) {
        if matches!(body, Body::PlanDrafted(_) | Body::PlanRevised(_)) {
            self.began.get_or_insert(input);
        }
        match body {
            Body::PlanRevised(revised) => {
                self.revision = revised.revision;
                self.shared = revised.shared.clone();
            }
            Body::PlanDrafted(drafted) => self.draft = Some(drafted.spec.clone()),
            Body::ApprovalRequested(requested) => self.approval = Some(requested.approval.clone()),
            Body::ApprovalResolved(_) => {
                self.approval = None;
                self.draft = None;
            }
            Body::PlanPinned(pinned) => self.base = Some(pinned.base.clone()),
            Body::LaneDefined(LaneDefined { plan, spec }) => {
                let standing = LaneChanged {
                    plan: plan.clone(),
                    lane: spec.id.clone(),
                    state: LaneState::Pending,
                    reason: None,
                    session: None,
                    commit: None,
                    checks: None,
                    logged_out: false,
                    awaits_commit: false,
                };
                if self
                    .lanes
                    .insert(
                        spec.id.clone(),
                        Lane {
                            spec: spec.clone(),
                            standing,
                            is_merged: false,
                        },
                    )
                    .is_none()
                {
                    self.order.push(spec.id.clone());
                }
                self.candidate = None;
            }
            Body::LaneRemoved(LaneRemoved { lane }) => {
                self.lanes.remove(lane);
                self.order.retain(|id| id != lane);
                self.candidate = None;
            }
            Body::LaneChanged(changed) => {
                if let Some(lane) = self.lanes.get_mut(&changed.lane) {
                    lane.standing = changed.clone();
                }
            }
            Body::CandidateRequested(request) => {
                self.candidate = Some(Candidate {
                    request: request.clone(),
                    asked: input,
                    commit: None,
                    conflicted: Vec::new(),
                    layers: Vec::new(),
                    repair: None,
                    is_merged: false,
                    branch: None,
                });
            }
            Body::PlanMerged(merged) => {
                for lane in self.lanes.values_mut() {
                    lane.is_merged |= merged.lanes.contains(&lane.spec.id);
                }
                if let Some(candidate) = &mut self.candidate {
                    candidate.is_merged = true;
                }
            }
            _ => {
                if let Some(candidate) = &mut self.candidate {
                    candidate.apply(body);
                }
            }
        }
    }
}

impl Candidate {
    fn apply(&mut self, body: &Body) {
        match body {
            Body::LayerConcluded(concluded) => {
                if concluded.layer.name == LayerName::Construction {
                    self.commit = concluded.commit.clone();
                    self.branch = concluded.branch.clone();
                    self.conflicted = concluded.conflicted.clone();
                }
                self.layers.push(concluded.layer.clone());
            }
            Body::RepairOpened(opened) => self.repair = Some(opened.session),
            Body::RepairEnded(_) => self.repair = None,
            _ => {}
        }
    }
}

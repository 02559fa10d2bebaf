//! The view of plans. Each row is written from the engine's plan.

use lanelog_engine::plan::{Candidate, Plan};
use lanelog_events::{
    AppliedMark, ApprovalId, Body, Event, EventType, LaneId, Layer, LayerName, LayerStatus, Oid,
    PlanId, SessionId, TextRef,
};
use rusqlite::{Connection, params};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::approvals::ApprovalRow;
use super::lanes::LaneRow;
use super::marks::MARKS;
use super::plan_states::PlanStates;
use super::{Fold, View, capped, execute, json};
use crate::row::{Row, check};
use crate::{InternalQueries, Page, Result, Views};

pub const PLANS: View = View {
    name: "plans",
    version: 3,
    order: "seq",
    tables: "DROP TABLE IF EXISTS plans;
        DROP TABLE IF EXISTS plans_basis;
        CREATE TABLE plans (
            id TEXT PRIMARY KEY, revision INTEGER, base TEXT, merged BOOLEAN, approval TEXT,
            session TEXT UNIQUE, candidate JSON TEXT, seq INTEGER
        );
        CREATE INDEX plans_by_merged ON plans (merged, seq);
        CREATE TABLE plans_basis (session TEXT PRIMARY KEY, state TEXT)",
    types: &[
        EventType::PlanDrafted,
        EventType::PlanRevised,
        EventType::PlanPinned,
        EventType::LaneDefined,
        EventType::LaneRemoved,
        EventType::ApprovalRequested,
        EventType::ApprovalResolved,
        EventType::CandidateRequested,
        EventType::LayerConcluded,
        EventType::PlanMerged,
    ],
    reads_facts: true,
    fold: || Box::new(PlansFold(PlanStates::in_table("plans_basis"))),
    check: check::<PlanRow>,
};

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "PlanStatus")]
pub struct PlanRow {
    pub id: PlanId,
    pub revision: u32,
    pub base: Option<Oid>,
    pub merged: bool,
    pub session: SessionId,
    /// The open approval of a change to it, and that change in words.
    pub approval: Option<ApprovalId>,
    pub proposal: Option<TextRef>,
    #[serde(default)]
    pub lanes: Vec<LaneRow>,
    pub candidate: Option<CandidateRow>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Candidate")]
pub struct CandidateRow {
    pub commit: Option<Oid>,
    pub base: Oid,
    pub partial: bool,
    pub merged: bool,
    pub lanes: Vec<LaneId>,
    /// The reader's findings carry the marks that answer them.
    pub layers: Vec<Layer>,
    /// The branch that has its commit.
    pub branch: Option<String>,
}

impl PlanRow {
    pub fn has_failed(&self) -> bool {
        self.candidate
            .iter()
            .filter(|candidate| !candidate.merged)
            .flat_map(|candidate| &candidate.layers)
            .any(Layer::is_fault)
    }

    pub fn is_being_built(&self) -> bool {
        self.candidate
            .as_ref()
            .is_some_and(|candidate| candidate.layers.len() < LayerName::ALL.len())
    }
}

impl Row for PlanRow {
    const VIEW: &'static View = &PLANS;
}

/// A finding's mark is read from the row of the same name.
impl Row for AppliedMark {
    const VIEW: &'static View = &MARKS;
}

struct PlansFold(PlanStates);

impl Fold for PlansFold {
    fn apply(&mut self, connection: &Connection, event: &Event) -> rusqlite::Result<()> {
        let Some(plan) = self.0.fold(connection, event)? else {
            return Ok(());
        };
        let id = plan.id.as_str();
        match event.body {
            Body::PlanDrafted(_) | Body::PlanRevised(_) => {
                let list = "INSERT OR IGNORE INTO plans (id, session, seq) VALUES (?, ?, ?)";
                let row = params![id, event.session.to_string(), capped(event.seq.0)];
                execute(connection, list, row)
            }
            // Its first draft has been answered. If that was approved, a revision follows.
            Body::ApprovalResolved(_) if plan.revision == 0 => {
                execute(connection, "DELETE FROM plans WHERE id = ?", params![id])
            }
            _ => Ok(()),
        }
    }

    fn finish(&mut self, connection: &Connection) -> rusqlite::Result<()> {
        for plan in self.0.changed() {
            write_row(connection, plan)?;
        }
        self.0.save(connection)
    }
}

fn write_row(connection: &Connection, plan: &Plan) -> rusqlite::Result<()> {
    let candidate = plan.candidate.as_ref().map(candidate_row);
    let is_wholly_merged = candidate
        .as_ref()
        .is_some_and(|candidate| candidate.merged && !candidate.partial);
    let update = "UPDATE plans SET revision = ?, base = ?, merged = ?, approval = ?, candidate = ?
        WHERE id = ?";
    let row = params![
        plan.revision,
        plan.base.as_ref().map(Oid::as_str),
        is_wholly_merged && plan.approval.is_none(),
        plan.approval.as_ref().map(|open| open.id.to_string()),
        candidate.as_ref().map(json),
        plan.id.as_str(),
    ];
    execute(connection, update, row)
}

fn candidate_row(candidate: &Candidate) -> CandidateRow {
    // A commit that holds conflict markers is only for a repair to start from.
    let is_built = candidate
        .layers
        .iter()
        .any(|layer| layer.name == LayerName::Construction && layer.status == LayerStatus::Passed);
    let request = &candidate.request;
    CandidateRow {
        commit: candidate.commit.clone().filter(|_| is_built),
        base: request.base.clone(),
        partial: request.partial,
        merged: candidate.is_merged,
        lanes: request.lanes.iter().map(|(id, _)| id.clone()).collect(),
        layers: candidate.layers.clone(),
        branch: candidate.branch.clone(),
    }
}

impl Views<'_> {
    pub fn plan(&mut self, id: &str) -> Result<Option<PlanRow>> {
        let Some(mut plan) = self.typed_rows::<PlanRow>("id = ?", &[id])?.pop() else {
            return Ok(None);
        };
        plan.lanes = self.lanes_of_plan(plan.session)?;
        if let Some(id) = plan.approval {
            let approval: Option<ApprovalRow> =
                self.typed_rows("id = ?", &[&id.to_string()])?.pop();
            plan.proposal = approval.map(|approval| approval.artifact.hash);
        }
        let layers = plan.candidate.iter_mut().flat_map(|row| &mut row.layers);
        for finding in layers.flat_map(|layer| &mut layer.findings) {
            finding.mark = self.typed_rows("id = ?", &[&finding.id.to_string()])?.pop();
        }
        Ok(Some(plan))
    }
}

/// These give plans without their lanes. [`Views::plan`] gives one whole.
impl InternalQueries<'_> {
    pub fn plans(&mut self, page: Page) -> Result<Vec<PlanRow>> {
        self.page("true", &[], page)
    }

    pub fn unmerged_plans(&mut self) -> Result<Vec<PlanRow>> {
        self.page("NOT merged", &[], Page::INTERNAL_ALL)
    }
}

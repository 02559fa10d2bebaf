//! Sessions, lanes and plans as documents, from the rows of their views.

use lanelog_events::*;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::view::MARKS;
use crate::{APPROVALS, LANES, PLANS, Result, Views};

#[derive(Serialize, Deserialize)]
pub struct SessionRow {
    pub id: SessionId,
    pub kind: SessionKind,
    /// A run's stage, or else `open` or `ended`.
    pub state: String,
    pub verdict: Option<Verdict>,
    pub actor: ActorKind,
    pub identity: Option<String>,
    pub started_at: Timestamp,
    pub last_at: Timestamp,
    pub first_seq: Seq,
    pub last_seq: Seq,
    /// Its lane or plan.
    pub name: Option<String>,
    /// The first thing that its agent was asked.
    pub request: Option<TextRef>,
    pub question: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Lane")]
pub struct LaneRow {
    pub id: LaneId,
    pub plan: PlanId,
    pub state: LaneState,
    pub reason: Option<String>,
    pub session: Option<SessionId>,
    pub branch: Option<String>,
    pub worktree: Option<String>,
    pub commit: Option<Oid>,
    pub checks: Option<ChecksOverall>,
    pub merged: bool,
    pub approval: Option<ApprovalId>,
    pub tokens: u64,
    pub cost_usd: Option<Usd>,
    pub agent: Option<String>,
    pub owns: Vec<String>,
    pub after: Vec<LaneId>,
    pub brief: TextRef,
    /// One for each run of its checks.
    pub evidence: Vec<LaneEvidence>,
    pub plan_session: SessionId,
    pub place: u64,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct LaneEvidence {
    pub id: Seq,
    pub created_at: Timestamp,
    pub evidence_refs: EvidenceRefs,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct EvidenceRefs {
    pub schema_version: u32,
    pub source: String,
    pub manifest_path: Option<String>,
    pub overall: ChecksOverall,
    pub started_at: Timestamp,
    pub finished_at: Timestamp,
    pub checks: Vec<WitnessedCheck>,
    pub error: Option<String>,
}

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

/// A row that does not fit its type was not written by this view, and is passed over.
pub fn typed<T: DeserializeOwned>(rows: Vec<Value>) -> Vec<T> {
    rows.into_iter()
        .filter_map(|row| serde_json::from_value(row).ok())
        .collect()
}

impl Views<'_> {
    pub fn lane(&mut self, id: &str) -> Result<Option<LaneRow>> {
        Ok(typed(self.select(&LANES, "id = ?", &[id])?).pop())
    }

    pub fn plan(&mut self, id: &str) -> Result<Option<PlanRow>> {
        let Some(mut plan) = typed::<PlanRow>(self.select(&PLANS, "id = ?", &[id])?).pop() else {
            return Ok(None);
        };
        plan.lanes =
            typed(self.select(&LANES, "plan_session = ?", &[&plan.session.to_string()])?);
        if let Some(approval) = plan.approval {
            plan.proposal = self
                .select(&APPROVALS, "id = ?", &[&approval.to_string()])?
                .pop()
                .and_then(|row| TextRef::deserialize(&row["artifact"]["hash"]).ok());
        }
        for finding in plan
            .candidate
            .iter_mut()
            .flat_map(|candidate| &mut candidate.layers)
            .flat_map(|layer| &mut layer.findings)
        {
            finding.mark = typed(self.select(&MARKS, "id = ?", &[&finding.id.to_string()])?).pop();
        }
        Ok(Some(plan))
    }
}

//! A plan, and how it changes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Actor, Digest, Fact, Oid, SessionId, SessionKind, TextRef};

crate::name!(PlanId);
crate::name!(
    /// Unique in the repository, whichever plan it is in.
    LaneId
);

impl PlanId {
    /// A plan is one session, for all of its revisions.
    pub fn session(&self) -> SessionId {
        SessionId::from_digest(&Digest::of_value(&(SessionKind::Plan.id_tag(), self)))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LaneSpec {
    pub id: LaneId,
    pub owns: Vec<String>,
    pub brief: TextRef,
    pub after: Vec<LaneId>,
    pub agent: Option<String>,
}

/// The files that any lane may write, and the commands that settle them in the candidate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SharedFiles {
    pub globs: Vec<String>,
    pub regenerate: Vec<Vec<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PlanSpec {
    pub lanes: Vec<LaneSpec>,
    pub shared: SharedFiles,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PlanChange {
    Replace(PlanSpec),
    /// Adds a lane, or redefines one.
    Add(LaneSpec),
    Remove(LaneId),
    Retry(LaneId),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PlanProposed {
    pub actor: Actor,
    pub plan: PlanId,
    pub change: Fact<PlanChange>,
    pub briefs: Vec<TextRef>,
    /// All that has been proposed and not approved, in words, for the person who is asked.
    pub summary: TextRef,
    /// The lanes of other plans whose ids it uses.
    pub taken: Vec<(LaneId, PlanId)>,
}

/// What an agent or caller wants the plan to be. Nothing follows from it until a person approves.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PlanDrafted {
    pub plan: PlanId,
    pub spec: Fact<PlanSpec>,
}

/// The lanes that it changes follow, one event each.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PlanRevised {
    pub plan: PlanId,
    pub revision: u32,
    pub shared: SharedFiles,
}

/// The commit that lanes start from, and take their checks from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PlanPinned {
    pub plan: PlanId,
    pub base: Oid,
}

//! A work lane: a run in a worktree, with paths that it owns.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Actor, Checks, ChecksOverall, LaneId, LaneSpec, Oid, PlanId, SessionId, Since, Timestamp,
    Usage, WitnessedCheck, words,
};

words!(LaneState {
    Pending = "pending",
    Running = "running",
    WaitingApproval = "waiting_approval",
    Completed = "completed",
    Failed = "failed",
});

/// The part of a run's terms that makes it a lane.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LaneTerms {
    pub plan: PlanId,
    pub id: LaneId,
    pub owns: Vec<String>,
    pub shared: Vec<String>,
    /// The file that declares its checks, and the folder for their logs.
    pub manifest_path: Option<String>,
    pub logs: String,
}

/// It starts afresh, as this.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LaneDefined {
    pub plan: PlanId,
    pub spec: LaneSpec,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LaneRemoved {
    pub lane: LaneId,
}

/// How a lane stands. Its run says so, or its plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LaneChanged {
    pub plan: PlanId,
    pub lane: LaneId,
    pub state: LaneState,
    pub reason: Option<String>,
    pub session: Option<SessionId>,
    /// Its work, once it is completed, unless it changed nothing.
    pub commit: Option<Oid>,
    pub checks: Option<ChecksOverall>,
    /// It is pending because its agent's login has expired.
    pub logged_out: bool,
    /// Its work is approved and its commit has failed, so a retry only commits.
    #[serde(default, with = "Since::<2, bool>")]
    pub awaits_commit: bool,
}

/// One run of a lane's checks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LaneChecked {
    pub lane: LaneId,
    pub manifest_path: Option<String>,
    pub started_at: Timestamp,
    pub checks: Checks<WitnessedCheck>,
}

/// What the conductor sees beyond one plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Outlook {
    pub actor: Actor,
    pub head: Oid,
    pub jobs: u32,
    /// The lanes that it is carrying, in any plan, with the paths that they own.
    pub busy: Vec<(LaneId, Vec<String>)>,
    /// The agents, as lanes name them, whose login it has found expired.
    pub logged_out: Vec<Option<String>>,
    /// Why it starts nothing more.
    pub halt: Option<String>,
    /// It wants a candidate from the lanes that did complete.
    pub partial: bool,
    pub spent: Usage,
}

/// The conductor is to carry this lane's run: a new one, or the one that it has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LaneScheduled {
    pub lane: LaneId,
    pub session: SessionId,
    pub base: Oid,
    /// The work of the lanes that it comes after.
    pub after: Vec<(LaneId, Oid)>,
}

/// The host could not start or carry a lane's run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LaneBroke {
    pub lane: LaneId,
    pub session: SessionId,
    pub reason: String,
}

/// No lane wants this run any more, and the host is to cancel it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RunDismissed {
    pub session: SessionId,
}

words!(Notification {
    ApprovalRequired = "approval_required",
    LaneFailed = "lane_failed",
});

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NotificationSent {
    pub kind: Notification,
    pub lane: LaneId,
    pub failure: Option<String>,
}

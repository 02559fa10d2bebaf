//! A run's commands, and the steps by which it goes from stage to stage.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Actor, Assignment, CheckName, CheckStatus, Closure, Digest, Fact, Millis, Oid, Pin, RepoPath,
    Since, TextRef, Verdict, WorkSnapshot, words,
};

words!(Stage {
    Idle = "idle",
    Working = "working",
    Verifying = "verifying",
    AwaitingApproval = "awaiting_approval",
    AwaitingInput = "awaiting_input",
    Done = "done",
});

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StageChanged {
    pub stage: Stage,
    pub from: Stage,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Submitted {
    pub actor: Actor,
    pub request: TextRef,
    /// How the worktree stands before the agent touches it.
    pub pin: Fact<Pin>,
    #[serde(default, with = "Since::<2, Option<WorkSnapshot>>")]
    pub snapshot: Option<WorkSnapshot>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct InputSupplied {
    pub actor: Actor,
    pub input: TextRef,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CancelRequested {
    pub actor: Actor,
    /// By Ctrl-C or a request to terminate, not by the command.
    pub by_signal: bool,
}

/// A command that needs nothing but its actor.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BareCommand {
    pub actor: Actor,
}

/// What the host is to do next. A run has one task at a time, and a new one ends the one before.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    Agent(Assignment),
    /// `again` when the checks changed the files that they had just passed.
    Gate {
        again: bool,
    },
    Diff,
    /// Observe all that the envelope needs and, for a success in a worktree of its own, commit.
    Settle {
        closure: Closure,
        reason: Option<String>,
        exit_code: u8,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TaskRequested {
    pub task: Task,
}

/// The time that the engine asked to be woken at has come.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TimerFired {}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HostFailed {
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SandboxRunStarted {
    pub check: CheckName,
    pub confined: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SandboxRunFinished {
    pub check: CheckName,
    pub confined: bool,
    pub status: CheckStatus,
    pub duration_ms: Millis,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct VerificationVerdict {
    pub verdict: Verdict,
    pub round: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct InputRequested {
    pub question: String,
}

words!(Budget {
    Time = "time",
    Tokens = "tokens",
    Cost = "cost",
});

/// Four fifths of a budget are spent. Time is in milliseconds, and cost in millionths of a dollar.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BudgetWarning {
    pub budget: Budget,
    pub spent: u64,
    pub limit: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Settled {
    /// The working tree before any commit, and the files that the run has changed.
    /// Absent if it could not be read.
    pub tree: Option<Digest>,
    pub files: Fact<Vec<RepoPath>>,
    pub commit: Option<Oid>,
    /// Why the tree could not be read, or the commit not made.
    pub failure: Option<String>,
    /// Why `teardown` did not succeed.
    pub teardown: Option<String>,
    pub log_head: Digest,

    /// The folder that holds the checks' output.
    pub texts: String,
}

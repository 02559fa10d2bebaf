//! The one result of each closure.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Approval, CheckName, CheckStatus, Checks, Digest, Fact, Finding, Millis, Oid, RepoPath,
    SessionId, Since, Stage, TextRef, Usd, words,
};

words!(Closure {
    Success = "success",
    Refused = "refused",
    Cancelled = "cancelled",
    /// The only one that is not final.
    WaitingForInput = "waiting_for_input",
    Error = "error",
});

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Closed {
    pub result: Box<Envelope>,
}

/// A run's result, for a program that reads no prose.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Envelope {
    pub contract: u32,
    pub session: SessionId,
    pub stage: Stage,
    pub closure: Closure,
    pub reason: Option<String>,
    pub rounds: u32,
    pub deliverable: Deliverable,
    /// Those of the newest delivery.
    pub findings: Fact<Vec<Finding>>,
    pub approval: Option<Approval>,
    pub question: Option<String>,
    pub witness: Witness,
    pub usage: RunUsage,
    pub exit_code: u8,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Deliverable {
    /// The agent's last words. They are its claim, and nothing has checked them.
    pub summary: String,
    pub files: Fact<Vec<RepoPath>>,
    pub commit: Option<Oid>,
    pub branch: Option<String>,
}

words!(WitnessStatus {
    /// The host ran the checks, confined, on exactly the delivered files, and the gate passed.
    SandboxReproduced = "sandbox_reproduced",
    Provisional = "provisional",
});

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Witness {
    pub status: WitnessStatus,
    /// Why it is provisional.
    pub reason: Option<String>,
    pub checks: Checks<WitnessedCheck>,
    /// The chain's head just before this result.
    /// `verify --head` proves that the log still holds it.
    pub log_head: Digest,
    /// The newest verdict and what stands behind it, as in `pass: 4 files; test passed`.
    #[serde(default, with = "Since::<2, Option<String>>")]
    pub summary: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct WitnessedCheck {
    pub name: CheckName,
    pub command: Vec<String>,
    pub status: CheckStatus,
    pub exit_code: Option<i32>,
    pub duration_ms: Millis,
    pub output: Option<TextRef>,
    pub output_path: Option<String>,
    pub error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RunUsage {
    /// Without those read from a cache or written to one.
    pub input_tokens: u64,
    pub cached_input_tokens: u64,
    pub cache_write_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: Option<Usd>,
    /// The time spent working. Waiting for a person does not count.
    pub wall_ms: Millis,
}

//! What a provider answered, raw: nothing here has been believed yet.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Actor, Digest, EditPlan, Evidence, Fact, Millis, ProviderPolicy, RepoPath, Row, SourceName,
    TextRef, words,
};

words!(Question {
    /// Which other files does this change affect?
    Impact = "impact",
    Check = "check",
    Inspect = "inspect",
    Edit = "edit",
});

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProviderNeed {
    pub provider: SourceName,
    pub question: Question,
    /// The changed files that policy lets it see, and the others that the change affects.
    pub files: Fact<Vec<RepoPath>>,
    pub impacted: Fact<Vec<RepoPath>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProviderAnswered {
    pub provider: SourceName,
    pub question: Question,
    /// The digest of its files, as the host found them.
    pub integrity: Option<Digest>,
    /// Absent unless it started, in the sandbox, and said who it is.
    pub greeting: Option<Greeting>,
    /// How many blobs it asked for and was refused.
    pub denied: u32,
    /// How many of the changed files that policy lets it see lie outside what it asked for.
    pub unasked: u32,
    /// A deadline gave it less than its own time.
    pub hurried: bool,
    pub reply: Fact<Reply>,
    pub duration_ms: Millis,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Greeting {
    pub name: String,
    pub version: String,
    /// The prefixes that it declares for its codes.
    pub sources: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ProviderReply")]
pub enum Reply {
    Result(Box<ProviderResult>),
    /// A JSON-RPC error, with the class that it claims.
    Error {
        fail_class: Option<FailClass>,
        message: String,
    },
    /// What the host saw in place of an answer.
    Failure(ProviderFault, String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProviderResult {
    pub status: ResultStatus,
    /// What it says that it could not do.
    pub gaps: Vec<String>,
    /// The keys in it that only a host may use.
    pub reserved_keys: Vec<String>,
    pub config_digest: Option<String>,
    /// What the host issued and served, and what the answer says that it is valid for.
    pub issued: ValidAsOf,
    pub claimed: ValidAsOf,
    /// How many of the blobs that it claims are none that it may read.
    pub foreign_blobs: u32,
    pub payload: ResultPayload,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ResultPayload {
    /// Each with its fingerprint's digest. The source that it claims is not even kept.
    Diagnostics(Vec<(Row, Option<Digest>)>),
    Impacted(Vec<RepoPath>),
    Inspected,
    Plan(EditPlan),
}

/// Only digests, since a provider chooses what it claims.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ValidAsOf {
    pub baseline: Digest,
    pub changeset: Option<Digest>,
    /// Short digests of blob ids, in order.
    pub blobs: Vec<u32>,
}

words!(ResultStatus {
    Complete = "complete",
    Incomplete = "incomplete",
    Unsupported = "unsupported",
    Error = "error",
    Cancelled = "cancelled",
});

words!(FailClass {
    Health = "health",
    Policy = "policy",
    Input = "input",
    Contract = "contract",
});

words!(
    /// Why an answer is missing or unusable, in ASP's words.
    ProviderFault {
        Crashed = "crashed",
        TimedOut = "timed-out",
        Malformed = "malformed",
        Stale = "stale",
        Error = "error",
        Cancelled = "cancelled",
        Incomplete = "incomplete",
        Unsupported = "unsupported",
        /// Another version of the protocol.
        Incompatible = "incompatible",
        /// It is not what was pinned.
        Skewed = "skewed",
        /// There is no sandbox that it could run in.
        Unconfinable = "insufficient-assurance",
        Quarantined = "quarantined",
    }
);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Degradation {
    pub reason: ProviderFault,
    /// The host's class, which need not be the one claimed.
    pub fail_class: FailClass,
    pub detail: String,
}

/// The inspect providers have been asked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct InspectAnswered {
    pub actor: Actor,
    pub verb: String,
    pub policy: Fact<ProviderPolicy>,
    pub asked: Vec<SourceName>,
    pub answers: Vec<ProviderAnswered>,
    /// The results, contained, as JSON.
    pub results: Option<TextRef>,
}

/// A result is passed on unless its provider is degraded. None blocks anything.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Inspected {
    pub providers: Vec<Evidence>,
}

//! An edit from proposal to write. The record keeps its shape, and none of its text.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Digest, Evidence, Fact, GateRequest, ProviderAnswered, ProviderPolicy, RepoPath, Seq, Since,
    SourceName, WorktreeId, words,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EditPlan {
    pub changes: Vec<PlannedChange>,
}

words!(EditKind {
    Create = "create",
    Modify = "modify",
    Delete = "delete",
    Rename = "rename",
});

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PlannedChange {
    pub kind: EditKind,
    /// As the provider spells them.
    pub path: RepoPath,
    pub to: Option<RepoPath>,
    /// The digest of the blob id that it expects there. Absent when it expects no file.
    pub expected: Option<Digest>,
    pub ranges: Vec<TextRange>,
}

/// Lines count from 0, and columns in UTF-16 units.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct TextPosition {
    pub line: u32,
    #[serde(alias = "character")]
    pub char: u32,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct TextRange {
    pub start: TextPosition,
    pub end: TextPosition,
}

/// What the host finds at a path that a plan names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    Absent,
    /// The digest of its blob id.
    File(Digest),
    /// It is a link, or a folder above it is.
    Linked,
    /// Git ignores it, it is in a repository of its own, or it is no readable file.
    Foreign,
}

words!(EditIntent {
    /// Only say whether the plan is sound.
    Propose = "propose",
    DryRun = "dry_run",
    Apply = "apply",
});

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EditProposed {
    pub intent: EditIntent,
    pub policy: Fact<ProviderPolicy>,
    pub answer: ProviderAnswered,
    pub targets: Fact<BTreeMap<RepoPath, Target>>,
    /// Why the plan's new content could not be made.
    pub unmade: Option<String>,
    /// The gate that is to judge the result.
    pub gate: GateRequest,
}

words!(EditRefusal {
    MissingAuthority = "missing-authority",
    Unsupported = "unsupported",
    StaleBaseline = "stale-baseline",
    Conflict = "conflict",
    ValidationDenied = "validation-denied",
    ValidationIndeterminate = "validation-indeterminate",
    Malformed = "malformed",
    PreconditionFailed = "precondition-failed",
});

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EditRefused {
    pub reason: EditRefusal,
    pub detail: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EditAdmitted {
    pub intent: EditIntent,
    pub evidence: Evidence,
}

/// The result has passed, and the host is to write it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EditAllowed {}

words!(Guarantee {
    None = "none",
    RollbackAttempted = "rollback_attempted",
    /// Every file gets its new text or none does, also across a kill.
    TextOnlyTransactional = "text_only_transactional",
});

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EditWritten {
    pub provider: SourceName,
    /// The files that were written, removed or moved.
    pub files: Vec<RepoPath>,
    pub guarantee: Guarantee,
    pub failure: Option<String>,
    /// A later process finished or undid it.
    pub recovered: bool,
}

/// The files that `fix` has rewritten lately, each with when.
/// An agent that knew one is told to read it again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FilesRewritten {
    pub worktree: WorktreeId,
    pub files: BTreeMap<RepoPath, Seq>,
    /// The newest undo among what rewrote them.
    #[serde(default, with = "Since::<2, Option<Seq>>")]
    pub undone_at: Option<Seq>,
}

//! Dispositions on findings, and the memory that keeps a finding's id the same.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Actor, Audience, Digest, Fact, FindingId, Keyed, Kind, KnownOutput, RepoPath, SessionId, Since,
    Timestamp, WorktreeId, words,
};

words!(Disposition {
    /// Hides it, even as a blocker, until its line changes.
    FalsePositive = "false-positive",
    /// Hides an advisory for good.
    Suppress = "suppress",
    /// Hides an advisory until the open conversation ends, or else for a day.
    Defer = "defer",
    /// Makes a failed check or test advise until it passes once.
    Known = "known",
    /// Hides nothing.
    Flag = "flag",
});

/// Enough of a finding to know it again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Sighting {
    pub id: FindingId,
    pub kind: Kind,
    /// For a failed check or test, the check's name.
    pub rule: String,
    pub test: Option<String>,
    pub path: Option<RepoPath>,
    /// The lines that its sources cite, each with how many lines it covers.
    pub content: Vec<(Keyed, u32)>,
    pub context: u32,
    pub blocks: bool,
    /// It is a granted provider's blocker, which policy lets no mark hide.
    pub binding: bool,
    /// For a failed check or test, how its run exited.
    pub exit_code: Option<i32>,
    /// For a file that the change adds, the digest of the base that lacks it.
    pub new_since: Option<Digest>,
    #[serde(default, with = "Since::<2, bool>")]
    pub needs_person: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SightingsUpdated {
    pub worktree: WorktreeId,
    pub sightings: Fact<Vec<Sighting>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MarkRequested {
    pub actor: Actor,
    /// A finding's id, or a unique beginning of one.
    pub id: String,
    /// Absent to clear the mark.
    pub disposition: Option<Disposition>,
    pub reason: Option<String>,
    pub share: bool,
    /// When the proposal that this answers was made. It is refused unless that one still waits.
    #[serde(default, with = "Since::<2, Option<Timestamp>>")]
    pub answers: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Mark {
    pub finding: Sighting,
    pub disposition: Disposition,
    pub reason: Option<String>,
    pub by: Actor,
    pub at: Timestamp,
    pub until: Until,
    /// It is on a blocker and not from a person, so it does nothing until a person repeats it.
    pub proposal: bool,
    /// It belongs in the configuration too.
    pub shared: bool,
    /// For a whole check that is known, what later runs are compared with. Without it, none is.
    #[serde(default, with = "Since::<2, Option<KnownOutput>>")]
    pub output: Option<KnownOutput>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Until {
    Cleared,
    Time(Timestamp),
    SessionEnds(SessionId),
}

words!(ClearCause {
    Asked = "asked",
    Passed = "passed",
    SessionEnded = "session_ended",
    /// It was a proposal, and the lines that it was made for have changed.
    ContentChanged = "content_changed",
});

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MarkCleared {
    pub id: FindingId,
    pub cause: ClearCause,
}

/// What an audience has been told.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Memory {
    /// Names the findings of its previous delivery.
    pub signature: Option<Digest>,
    /// The findings that were written out to it and still stand.
    pub told: BTreeSet<FindingId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MemoryUpdated {
    /// Absent when the audience is the session's own agent.
    pub worktree: Option<WorktreeId>,
    pub audience: Audience,
    pub memory: Memory,
}

/// The newest message reached its reader.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MessageWritten {}

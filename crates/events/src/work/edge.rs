//! A worktree's life is cut into stretches, at the edges of turns and rounds.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Digest, Fact, FileStatus, Lineage, Oid, RepoPath, Seq, SessionId, Timestamp, WorktreeId, words,
};

/// The working files at one moment: a commit, and those that differ from it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SnapshotRef {
    /// Names the list of those files, which lies beside the store. All zeros if there are none.
    pub list: Digest,
    pub head: Option<Oid>,
    /// The commit that git is in the middle of merging.
    pub merging: Option<Oid>,
    /// The size of `HEAD`'s reflog, where that is a file.
    pub reflog_bytes: Option<u64>,
}

words!(Edge {
    /// An agent is about to work.
    Start = "start",
    /// It has stopped.
    End = "end",
    /// A round's checks have changed files.
    Checked = "checked",
    /// A turn that never stopped is closed, since its conversation ends or it is to be undone.
    CutOff = "cut_off",
});

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct WorkObserved {
    pub edge: Edge,
    pub snapshot: SnapshotRef,
    /// Some of the files that are new to it, and too large to be kept.
    pub not_kept: Vec<RepoPath>,
    /// Absent if no earlier snapshot of the worktree is left.
    pub stretch: Option<Stretch>,
    /// The store is older than snapshots, and the person has not heard of them.
    pub is_first_since_upgrade: bool,
}

/// What has happened to the files since the edge before.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Stretch {
    /// That edge's observation, and its snapshot.
    pub since: Seq,
    pub from: SnapshotRef,
    /// The moves of `HEAD` that brought other work in, such as a pull or a switch. Oldest first.
    pub brought: Vec<HeadMove>,
    /// The commits that were written meanwhile.
    pub commits: Vec<Oid>,
    /// Without what was brought in. In order of path.
    pub files: Fact<Vec<EditedFile>>,
    /// Those of what was brought in come first.
    pub lineages: Fact<Vec<Lineage>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HeadMove {
    pub from: Option<Oid>,
    pub to: Option<Oid>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EditedFile {
    pub path: RepoPath,
    pub status: FileStatus,

    pub loss: Option<Loss>,
}

/// A file had uncommitted work, which is now neither in a file nor in a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Loss {
    pub by: LossKind,
    /// If only agents had changed it, the edge after which the first did.
    pub agents_since: Option<Seq>,
    /// A snapshot has the file as it was.
    pub is_kept: bool,
}

words!(LossKind {
    /// The file is as it is committed, or gone.
    Reverting = "reverting",
    Overwriting = "overwriting",
});

/// A conversation's turn, or a run's round.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct TurnId {
    pub session: SessionId,
    pub number: u32,
}

words!(
    /// Who made an edit.
    Origin {
        Agent = "agent",
        Person = "person",
        Unknown = "unknown",
    }
);

/// A worktree's newest edge.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EdgePassed {
    pub worktree: WorktreeId,
    /// Its observation.
    pub seq: Seq,
    pub at: Timestamp,
    pub snapshot: SnapshotRef,
    /// The turn that began last, and the edge at which it did.
    pub turn: TurnId,
    pub turn_began: Seq,
    /// That turn's agent is at work.
    pub is_open: bool,
    /// Something else may write files from here on, such as work in the background.
    pub is_in_doubt: bool,
}

/// Whose doing the stretch is that its input has observed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct WorkAttributed {
    pub origin: Origin,
    /// Absent between turns.
    pub turn: Option<TurnId>,
    /// Its agent was at work beside others since this edge, so their edits may be its own.
    pub overlapped_since: Option<Seq>,
    /// The files whose uncommitted work from before the turn is gone.
    pub discarded: Fact<Vec<RepoPath>>,
    /// A snapshot has all of those.
    pub can_restore: bool,
}

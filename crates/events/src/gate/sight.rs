//! The freshness pass's one look at each cited file.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Digest, Fact, Keyed, Millis, RepoPath, SecretValue, words};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PathQuery {
    pub path: RepoPath,
    /// The versions of the file that rows were taken from.
    pub versions: Vec<Digest>,
    /// The content to look for, with the number of lines that each covers.
    pub wanted: Vec<(Keyed, u32)>,
    /// Secrets on those lines, which the host must keep out of whatever it stores next.
    pub secrets: Vec<(Keyed, SecretValue)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PathsObserved {
    /// One for each query, and one for each new file that a missing one may have become.
    pub sights: Fact<Vec<Sight>>,
    pub duration_ms: Millis,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Sight {
    pub path: RepoPath,
    pub found: Found,
    /// It was added after the report, and holds something that a missing file held.
    pub newcomer: bool,
    /// The missing file that git says it was.
    pub renamed_from: Option<RepoPath>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Found {
    Missing,
    /// It is there, but is a folder, a link out of the tree, too large, or not readable.
    Unreadable,
    File(FileSight),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileSight {
    pub digest: Digest,
    pub tracking: Tracking,
    /// Where the wanted content is now. Left empty when nothing depends on it.
    pub hits: Vec<LineHit>,
    /// Where the base's version had it, for a file in the change.
    pub base_hits: Vec<LineHit>,
}

words!(Tracking {
    /// Git tracks it, or would.
    Own = "own",
    Ignored = "ignored",
    Nested = "nested",
    /// Git could not tell in time.
    Unknown = "unknown",
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LineHit {
    pub content: Keyed,
    pub context: u32,
    pub line: u32,
}

/// What one turn's freshness pass did to rows, in brief.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FreshnessTally {
    pub count: u32,
    pub paths: u32,
    /// Up to three.
    pub sample_paths: Vec<RepoPath>,
}

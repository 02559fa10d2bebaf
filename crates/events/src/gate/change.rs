//! The change under judgement, and the secrets that the built-in scanner saw in it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Digest, Fact, IgnoredJudge, Millis, Oid, RepoPath, Row, Since, words};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub head: Option<Oid>,
    pub base: Option<Oid>,
    /// Names the whole working tree: `HEAD` and every file that differs from it.
    pub tree: Digest,
    /// In order of path.
    pub files: Fact<Vec<ChangedFile>>,
    /// Files whose judged content is not what the working tree holds, which is what checks see.
    pub unstaged: Fact<Vec<RepoPath>>,
    pub duration_ms: Millis,
    /// Looked for in an agent's work only.
    #[serde(default, with = "Since::<2, Vec<IgnoredJudge>>")]
    pub ignored_judges: Vec<IgnoredJudge>,
}

words!(FileStatus {
    Added = "added",
    Modified = "modified",
    Renamed = "renamed",
    Deleted = "deleted",
});

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ChangedFile {
    pub path: RepoPath,
    pub status: FileStatus,
    pub renamed_from: Option<RepoPath>,
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Absent,
    File(Digest),
    /// The digest of the link's text. It is never followed.
    Symlink(Digest),
    /// A submodule or nested repository. It is not looked into.
    Repository,
    Unreadable(String),
}

impl Content {
    pub fn digest(&self) -> Option<Digest> {
        match self {
            Self::File(digest) | Self::Symlink(digest) => Some(*digest),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SecretsScanned {
    pub hits: Fact<Vec<SecretHit>>,
    /// Versions of files in the change's commits that could not be read, with the reason.
    pub unread: Vec<(RepoPath, String)>,
    pub duration_ms: Millis,
    /// Those of the change's commits that a stash is made of.
    #[serde(default, with = "Since::<2, Vec<Oid>>")]
    pub stashed: Vec<Oid>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SecretHit {
    pub row: Row,
    pub arrival: Arrival,
}

/// How a secret's value came to be in its file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Arrival {
    /// The base had it, or a commit that is not part of the change brought it.
    Before,
    /// It is not committed yet.
    Uncommitted,
    /// This commit of the change added it.
    Committed(Oid),
    /// This commit of the change added it, and only history still has it.
    History(Oid),
}

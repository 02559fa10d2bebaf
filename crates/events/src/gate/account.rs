//! What stands behind a verdict: which changed files were read, and why the others were not.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Fact, RepoPath, words};

/// Each changed file is read, deleted or omitted. Each check has its own entry under `checks`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Account {
    pub read: u32,
    pub deleted: u32,
    pub omitted: Fact<Vec<Omission>>,
    /// The files and the checks in a few words, as in `4 files; lint passed`.
    pub summary: String,
    /// Code changed, and no test ran on it.
    pub untested: bool,
    pub claim: Option<Claim>,
}

/// A file, or a version of one, that was not searched for secrets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Omission {
    pub path: RepoPath,
    pub cause: OmissionCause,
    /// Why it could not be read.
    pub detail: Option<String>,
}

words!(OmissionCause {
    LockFile = "lock_file",
    /// Its own text is searched, but it is not followed.
    Link = "link",
    /// A submodule, or another repository inside this one.
    Submodule = "submodule",
    /// An `[[ignore]]` covers it for every rule.
    Ignored = "ignored",
    Unreadable = "unreadable",
});

impl OmissionCause {
    /// Any other omission makes the verdict `unverified`.
    pub fn is_deliberate(self) -> bool {
        match self {
            Self::LockFile | Self::Link | Self::Submodule | Self::Ignored => true,
            Self::Unreadable => false,
        }
    }
}

/// An agent's word that tests pass, beside what the tests did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Claim {
    /// Outside text.
    pub words: String,
    pub status: ClaimStatus,
    pub result: String,
}

words!(ClaimStatus {
    Confirmed = "confirmed",
    Contradicted = "contradicted",
    Unchecked = "unchecked",
});

//! Runs of a check on other files than the change's, which show what its own result means.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    CheckName, CheckRun, Digest, Extent, Fact, Millis, RepoPath, SessionId, WorktreeId, words,
};

words!(
    /// Which files a check is tried on, and where.
    TrialSetting {
        /// The files of the person's checkout, in a prepared tree.
        PreparedCheckout = "prepared_checkout",
        /// The person's checkout itself, where it can change no source.
        Checkout = "checkout",
 /// The change's code with the base's judges, in a prepared tree, as are the rest.
 BaseJudges = "base_judges",
 OwnJudges = "own_judges",
 Base = "base",
 /// The base's code with the change's judges.
 BaseCode = "base_code",
    }
);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TrialNeed {
    pub check: CheckName,
    pub setting: TrialSetting,
    /// What stands in for `{files}`.
    pub files: Fact<Vec<RepoPath>>,
    /// Equal for trials of the same command on the same files.
    pub inputs: Digest,
    pub attempt: u32,
    /// When it is `related`, this is the command, and `files` are the tests to run.
    pub extent: Extent,
    pub related: Vec<String>,
    pub budget: Option<Millis>,
    /// The judges that stay as the change has them, since the base's do not build.
    pub spared: Vec<RepoPath>,
}

impl fmt::Display for TrialNeed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = match self.setting {
            TrialSetting::PreparedCheckout => "on the checkout's files in a prepared tree",
            TrialSetting::Checkout => "in the checkout",
            TrialSetting::BaseJudges => "with the old tests",
            TrialSetting::OwnJudges => "with the edited tests",
            TrialSetting::Base => "on the base",
            TrialSetting::BaseCode => "on the base's code",
        };
        write!(f, "{} again, {place}", self.check)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CheckTrial {
    pub need: TrialNeed,
    /// Absent if it could not be set up.
    pub run: Option<CheckRun>,
    /// What went wrong in setting it up, whether or not it then ran.
    pub problem: Option<String>,
}

/// A trial that a later gate in this worktree need not make again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TrialKept {
    pub worktree: WorktreeId,
    pub session: SessionId,
    pub trial: CheckTrial,
}

//! Runs of a check on other files than the change's, which show what its own result means.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CheckName, CheckRun, Fact, RepoPath, words};

words!(
    /// Which files a check is tried on, and where.
    TrialSetting {
        /// The files of the person's checkout, in a prepared tree.
        PreparedCheckout = "prepared_checkout",
        /// The person's checkout itself, where it can change no source.
        Checkout = "checkout",
    }
);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TrialNeed {
    pub check: CheckName,
    pub setting: TrialSetting,
    /// What stands in for `{files}`.
    pub files: Fact<Vec<RepoPath>>,
}

impl fmt::Display for TrialNeed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = match self.setting {
            TrialSetting::PreparedCheckout => "on the checkout's files in a prepared tree",
            TrialSetting::Checkout => "in the checkout",
        };
        write!(f, "a trial of check {} {place}", self.check)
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

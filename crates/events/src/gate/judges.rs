//! The judges of a check are the files that say what passing means. These are a change's edits to
//! them, and what came of judging it by the base's.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Change, CheckName, Digest, Fact, FileStatus, Oid, RepoPath, Since, words};

/// The working files at one moment. Their copies lie beside the store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct WorkSnapshot {
    pub tree: Digest,
    pub head: Option<Oid>,
    /// How many files differed from that commit.
    pub files: u32,
    #[serde(default, with = "Since::<2, Vec<IgnoredJudge>>")]
    pub ignored_judges: Vec<IgnoredJudge>,
    /// Names the list of those files.
    #[serde(default, with = "Since::<2, Digest>")]
    pub list: Digest,
}

impl WorkSnapshot {
    /// The ignored judges that were added or edited since.
    pub fn newly_ignored<'a>(&'a self, change: &'a Change) -> impl Iterator<Item = &'a RepoPath> {
        let is_new = |judge: &&IgnoredJudge| !self.ignored_judges.contains(judge);
        change
            .ignored_judges
            .iter()
            .filter(is_new)
            .map(|judge| &judge.path)
    }
}

/// A runner's hook or settings that git ignores. It is in no change, and still steers a check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct IgnoredJudge {
    pub path: RepoPath,
    pub content: Digest,
}

words!(JudgeRole {
    Test = "test",
    /// A fixture, a snapshot or a helper.
    Support = "support",
    /// What the runner loads by itself.
    Hook = "hook",
    Configuration = "configuration",
});

words!(
    /// Which of the base's tests an edit could affect.
    JudgeReach {
        Nothing = "nothing",
        OwnFile = "own_file",
        Anything = "anything",
    }
);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct JudgeEdit {
    pub path: RepoPath,
    pub status: FileStatus,
    pub role: JudgeRole,
    pub reach: JudgeReach,
}

/// A test of the base's, in a file that the change edits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OldTest {
    pub path: RepoPath,
    /// Where it is now, if it is still in that file.
    pub line: Option<u32>,
    pub title: String,
    pub fate: TestFate,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TestFate {
    Untouched,
    /// It, or something around it in its file.
    Rewritten,
    /// It was renamed, moved or merged into the test of this title.
    Carried(String),
    Removed,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TouchedJudges {
    pub edits: Vec<JudgeEdit>,
    pub old_tests: Vec<OldTest>,
    /// The titles of the tests that the change adds.
    pub new_tests: Vec<String>,
    pub base_has_tests: bool,
    /// The change also edits something that is no judge.
    pub has_code_edit: bool,
    /// These name the files of each trial: the change's code with the base's judges, the base, and
    /// the base's code with the change's judges.
    pub with_base_judges: Digest,
    pub base: Digest,
    pub with_base_code: Digest,
    /// Why the base's judges cannot be had.
    pub problem: Option<String>,
}

/// It lists only the checks whose judges the change touches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct JudgesObserved {
    pub checks: Fact<Vec<(CheckName, TouchedJudges)>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CrossCheck {
    pub check: CheckName,
    pub status: CrossCheckStatus,
    /// Why it did not run.
    pub detail: Option<String>,
    /// What the change's new tests did on the base's code.
    pub proof: Option<String>,
}

words!(CrossCheckStatus {
    Agreed = "agreed",
    Disagreed = "disagreed",
    /// It is left to a gate at `final`.
    Waiting = "waiting",
    /// The check's own setting turns it off.
    Off = "off",
    Unrunnable = "unrunnable",
});

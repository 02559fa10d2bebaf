//! Runs of the repository's checks, and what stands from them between turns.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Actor, CheckName, Digest, Fact, Millis, RepoPath, Seq, Since, TextRef, Timestamp, WorktreeId,
};

/// How a process ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut(Millis),
    /// It could not be started, or the host could not see it through.
    Unrunnable(String),
    /// It takes files, and none of them exists any more.
    NothingToRun,
}

impl Ending {
    pub fn exit_code(&self) -> Option<i32> {
        if let Self::Exited(code) = self {
            Some(*code)
        } else {
            None
        }
    }
}

impl std::fmt::Display for Ending {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited {code}"),
            Self::Signalled(signal) => write!(f, "killed by signal {signal}"),
            Self::TimedOut(limit) => write!(f, "timed out after {} ms", limit.0),
            Self::Unrunnable(reason) => f.write_str(reason),
            Self::NothingToRun => f.write_str("had no file left to run on"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CheckRun {
    pub name: CheckName,
    pub inputs: Digest,
    pub ending: Ending,
    pub duration_ms: Millis,
    pub output: Option<TextRef>,
    /// The part of the output that explains a failure.
    pub excerpt: String,
    /// From its JUnit report, if it wrote one.
    pub tests: Fact<TestResults>,
    /// The working tree once it had ended, and the files that differ from before it.
    pub tree_after: Digest,
    pub changed: Fact<Vec<RepoPath>>,
    #[serde(default, with = "Since::<2, Extent>")]
    pub extent: Extent,
    /// The turn's budget, if that was its time limit.
    #[serde(default, with = "Since::<2, Option<Millis>>")]
    pub budget: Option<Millis>,
    /// Of a failure with no failed test, unless it printed too much to compare.
    #[serde(default, with = "Since::<2, Option<Remarks>>")]
    pub remarks: Option<Remarks>,
}

/// The lines of a check's output that say what is wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Remarks {
    /// A short digest of each, in order. Line numbers, counts and times are no part of one.
    pub digests: Fact<Vec<u32>>,
    /// The first few that were not among the known ones, if any are known.
    pub unfamiliar: String,
}

/// What a check said when its failure as a whole became known.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct KnownOutput {
    /// The digests of its remarks, in order.
    pub remarks: Fact<Vec<u32>>,
    /// The files that it was given.
    pub files: Fact<Vec<RepoPath>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TestResults {
    pub failed: Vec<FailedTest>,
    /// Short digests of the names of the tests that passed, in order.
    pub passed: Vec<u32>,
    /// Likewise for those that were skipped, or are still to do.
    #[serde(default, with = "Since::<2, Vec<u32>>")]
    pub skipped: Vec<u32>,
    /// The names of those that passed or were skipped, in order. Only a cross-check asks for them.
    #[serde(default, with = "Since::<2, Vec<String>>")]
    pub names: Vec<String>,
}

impl TestResults {
    pub fn name_digest(name: &str) -> u32 {
        Digest::of(name.as_bytes()).short() as u32
    }
}

/// The tests that a check reported when its failures became known.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TestsListed {
    pub check: CheckName,
    /// Short digests of their names, in order.
    pub tests: Fact<Vec<u32>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FailedTest {
    pub name: String,
    pub path: Option<RepoPath>,
    pub line: Option<u32>,
    pub message: String,
}

impl FailedTest {
    /// Ends the name of a failure that belongs to no test, such as a package that does not build.
    pub const OUTSIDE_TESTS: &str = " (outside its tests)";

    pub fn is_outside_tests(name: &str) -> bool {
        name.contains(Self::OUTSIDE_TESTS)
    }
}

/// The host waited while another gate ran the same check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CheckAwaited {
    pub name: CheckName,
}

/// The newest run of a check that passed or failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CheckStanding {
    pub run: CheckRun,
    pub attempts: u32,
    /// The files that it was given.
    pub files: Fact<Vec<RepoPath>>,
    /// The tree did not change while it ran.
    pub steady: bool,
    /// When its gate was asked for, which orders runs, and when it ended.
    pub asked: Seq,
    pub ended: Seq,
    /// The run before it failed.
    #[serde(default, with = "Since::<2, bool>")]
    pub follows_failure: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CheckStandingChanged {
    pub worktree: WorktreeId,
    pub name: CheckName,
    /// Absent once the check has left the configuration.
    pub standing: Option<CheckStanding>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PauseRequested {
    pub actor: Actor,
    /// Absent to end a pause.
    pub length: Option<Millis>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PauseChanged {
    pub worktree: WorktreeId,
    pub until: Option<Timestamp>,
}

/// How much of a check runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Extent {
    #[default]
    Whole,
    /// Only the tests that are related to the change.
    Related,
}

/// How long all of a check takes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CheckTimed {
    pub check: CheckName,
    /// The digest of its command and folder. The time says nothing of another command.
    pub command: Digest,
    pub duration_ms: Millis,
    /// It was ended early, and takes longer than that.
    pub was_cut_off: bool,
}

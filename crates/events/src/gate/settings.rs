//! A repository's configuration, validated and with every default filled in.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    CallSite, CheckName, Disposition, FindingId, Format, Keyed, Kind, Level, Millis, RepoPath,
    SandboxSettings, Since, SourceName, SourceScope, WorktreeSettings, words,
};

/// In a command, the argument that stands for the changed files.
pub const FILES_PLACEHOLDER: &str = "{files}";
/// In a command, the text that stands for the file to write a report to.
pub const REPORT_PLACEHOLDER: &str = "{report}";
/// In `related`, the argument for the test files that changed or are named after a changed file.
#[doc(hidden)]
pub const TESTS_PLACEHOLDER: &str = "{tests}";
/// In `related`, the argument for the folders of the changed files.
#[doc(hidden)]
pub const FOLDERS_PLACEHOLDER: &str = "{folders}";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Settings {
    pub checks: Vec<CheckSpec>,
    /// Why the checks could not be read. They are then unrunnable.
    pub checks_problem: Option<String>,
    pub scanners: Vec<ScannerSpec>,
    pub exemptions: Exemptions,
    pub message_max_chars: u32,
    /// How many cited files the freshness pass looks at in one turn.
    pub path_budget: u32,
    pub record_prompts: bool,
    pub sandbox: SandboxSettings,
    pub worktree: WorktreeSettings,
    /// How long tests may take at the end of a turn. Absent for the default.
    #[serde(default, with = "Since::<2, Option<Millis>>")]
    pub turn_budget: Option<Millis>,
    /// No policy approves by itself what needs a person.
    #[serde(default, with = "Since::<2, bool>")]
    pub asks_person: bool,
    /// No copies of working files are kept.
    #[serde(default, with = "Since::<2, bool>")]
    pub without_snapshots: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            checks: Vec::new(),
            checks_problem: None,
            scanners: Vec::new(),
            exemptions: Exemptions::default(),
            message_max_chars: 4000,
            path_budget: 10_000,
            record_prompts: true,
            sandbox: SandboxSettings::default(),
            worktree: WorktreeSettings::default(),
            turn_budget: None,
            asks_person: false,
            without_snapshots: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CheckSpec {
    pub name: CheckName,
    pub command: Vec<String>,
    /// It is due only when the change touches one of these. Empty means always.
    pub paths: Vec<String>,
    pub at: Vec<CallSite>,
    /// When absent, the host's default applies.
    pub timeout: Option<Millis>,
    pub cwd: Option<RepoPath>,
    pub env: BTreeMap<String, String>,
    pub pass_env: Vec<String>,
    pub retries: u32,
    pub cache: bool,
    pub exclusive: bool,
    /// At the end of a turn, it runs only if its time fits the turn's budget.
    #[serde(default, with = "Since::<2, bool>")]
    pub budgeted: bool,
    /// What runs in its place where it does not fit. Empty means nothing.
    #[serde(default, with = "Since::<2, Vec<String>>")]
    pub related: Vec<String>,
    /// Patterns for its judges, in place of the defaults.
    #[serde(default, with = "Since::<2, Option<Vec<String>>>")]
    pub judges: Option<Vec<String>>,
    /// Whether it is cross-checked. Absent for the default.
    #[serde(default, with = "Since::<2, Option<bool>>")]
    pub cross_check: Option<bool>,
}

impl CheckSpec {
    pub fn takes_files(&self) -> bool {
        self.command
            .iter()
            .any(|argument| argument == FILES_PLACEHOLDER)
    }

    /// A check is given only the files within its own folder.
    #[doc(hidden)]
    pub fn internal_reaches(&self, path: &RepoPath) -> bool {
        self.cwd.as_ref().is_none_or(|cwd| path.is_within(cwd))
    }
}

words!(
    /// What a scanner is pointed at.
    ScanTarget {
        /// The changed files, as arguments.
        Files = "files",
        /// A private folder that holds a copy of the changed files, for tools that take one path.
        Copy = "copy",
        /// The whole working tree.
        Tree = "tree",
    }
);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ScannerSpec {
    pub name: SourceName,
    pub command: Vec<String>,
    pub target: ScanTarget,
    pub format: Option<Format>,
    /// The files that it can judge. Empty means all.
    pub paths: Vec<String>,
    /// Its own configuration files: a change to one makes earlier scans worthless.
    pub config_paths: Vec<String>,
    /// The exit codes that it gives when the scan itself worked, without and with findings.
    pub clean_exits: Vec<i32>,
    pub finding_exits: Vec<i32>,
    /// Text on its standard error that means the scan failed, whatever else it says.
    pub failure_texts: Vec<String>,
    /// The lowest level that blocks.
    pub blocks: Option<Level>,
    pub scope: SourceScope,
    pub required: bool,
    pub timeout: Option<Millis>,
}

/// What the configuration hides.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Exemptions {
    pub ignores: Vec<Ignore>,
    pub marks: Vec<SharedMark>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Ignore {
    pub paths: Vec<String>,
    /// The rules that it covers. Empty means all.
    pub rules: Vec<String>,
    pub reason: Option<String>,
}

/// A mark written into the configuration, so that it holds in every clone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SharedMark {
    pub id: FindingId,
    pub disposition: Disposition,
    pub kind: Kind,
    pub rule: String,
    pub path: Option<RepoPath>,
    /// The lines that it is tied to.
    pub content: Vec<Keyed>,
    pub reason: Option<String>,
}

//! What a gate is asked to judge, and what it asks the host for.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Actor, CheckName, Digest, Exemptions, Extent, Fact, Millis, Oid, PathQuery, Pin, ProviderNeed,
    RepoPath, Settings, Since, SourceName, TrialNeed, WorkSnapshot, words,
};

words!(CallSite {
    TurnEnd = "turn_end",
    PreCommit = "pre_commit",
    Final = "final",
});

impl CallSite {
    /// As a person would say it, after "at". Gates record these words, so they are a part of the rules.
    #[doc(hidden)]
    pub fn internal_occasion(self) -> &'static str {
        match self {
            Self::TurnEnd => "the end of a turn",
            Self::PreCommit => "a commit",
            Self::Final => "a final gate",
        }
    }
}

/// Which change is judged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// The working tree against `HEAD`.
    WorkingTree,
    /// The index against `HEAD`.
    Staged,
    /// The working tree and the commits since the merge base with this reference.
    Base(String),
    /// Every file, as if it were new.
    All,
    /// What an agent has done since its conversation began.
    Conversation(Fact<Pin>),
    /// What a shell command is about to commit: these pathspecs and, unless it names its paths, the
    /// index.
    Pending {
        index: bool,
        tracked: Vec<String>,
        untracked: Vec<String>,
    },
    /// The commits behind these revisions that no remote has.
    Unpushed(Vec<String>),
    /// Content that is not in the tree: an edit's result, or a harness's changeset.
    /// Only secrets and providers judge it.
    Proposed,
    /// The commits since this one, and nothing that preparing the worktree has left in it.
    Candidate(Oid),
}

impl Scope {
    /// Whether the change is about to enter history, so that nothing outside it matters.
    pub fn is_commit(&self) -> bool {
        matches!(
            self,
            Self::Staged | Self::Pending { .. } | Self::Unpushed(_)
        )
    }

    pub fn default_call_site(&self) -> CallSite {
        match self {
            Self::WorkingTree | Self::Conversation(_) | Self::Proposed => CallSite::TurnEnd,
            Self::Staged | Self::Pending { .. } | Self::Unpushed(_) => CallSite::PreCommit,
            Self::Base(_) | Self::All | Self::Candidate(_) => CallSite::Final,
        }
    }

    pub fn pin(&self) -> Option<&Fact<Pin>> {
        match self {
            Self::Conversation(pin) => Some(pin),
            _ => None,
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WorkingTree => f.write_str("working tree"),
            Self::Staged => f.write_str("staged"),
            Self::Base(reference) => write!(f, "since {}", crate::text::escape(reference)),
            Self::Candidate(base) => write!(f, "a candidate on {}", base.short()),
            Self::All => f.write_str("all files"),
            Self::Conversation(_) => f.write_str("conversation"),
            Self::Pending { .. } => f.write_str("about to be committed"),
            Self::Unpushed(_) => f.write_str("about to be pushed"),
            Self::Proposed => f.write_str("a proposed change"),
        }
    }
}

/// Which checks run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CheckMode {
    /// Those that are due.
    Due,
    /// None. Failures that stand still block.
    Off,
    /// Those that are due, unless the working tree is still this one. Then none runs or blocks.
    IfChangedFrom(Digest),
    /// None, and none blocks: the work is still going on.
    NotYet,
    /// All of them, to mark what fails as known.
    Baseline,
}

words!(
    /// Whom a delivery is for. Each has its own memory of what it was told.
    Audience {
        Person = "person",
        Agent = "agent",
        Commit = "commit",
        Conversation = "conversation",
        Subagent = "subagent",
    }
);

/// Where a gate's settings came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SettingsOrigin {
    WorkingTree,
    /// A commit. `added` is what the working tree's configuration would hide besides.
    Commit {
        added: Exemptions,
        accepted: bool,
    },
    /// The start of the session. `edited` says that the files now differ.
    Pinned {
        edited: bool,
    },
    /// The start of a run, for all of it.
    Run,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GateRequest {
    pub actor: Actor,
    pub audience: Audience,
    pub call_site: CallSite,
    pub scope: Scope,
    pub checks: CheckMode,
    /// Reuse no earlier pass or scan.
    pub fresh: bool,
    /// The checks run in the sandbox.
    pub confined: bool,
    /// For a lane, the paths that it may change.
    pub owned: Option<Vec<String>>,
    pub settings: Fact<Settings>,
    pub origin: SettingsOrigin,
    /// Why the actor wants the commit to go through whatever the verdict.
    pub skip_reason: Option<String>,
    /// The agent's words, where they say that tests pass.
    #[serde(default, with = "Since::<2, Option<String>>")]
    pub claim: Option<String>,
    /// The files are in a tree that lanelog prepared, and not in a person's checkout.
    #[serde(default, with = "Since::<2, bool>")]
    pub is_prepared: bool,
    /// Where the turn or the run began.
    #[serde(default, with = "Since::<2, Option<WorkSnapshot>>")]
    pub snapshot: Option<WorkSnapshot>,
    /// A hidden failure blocks, although this is no agent's turn.
    #[serde(default, with = "Since::<2, bool>")]
    pub strict: bool,
}

/// An observation that a gate still wants.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    Change,
    Secrets,
    Scan(ScanNeed),
    Paths(PathsNeed),
    Check(CheckNeed),
    Provider(ProviderNeed),
    Trial(TrialNeed),
    Judges,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ScanNeed {
    pub source: SourceName,
    pub files: Fact<Vec<RepoPath>>,
    /// Where an old line is cited, the base's version is to be scanned too.
    #[serde(default, with = "Since::<2, bool>")]
    pub compares_with_base: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PathsNeed {
    pub queries: Fact<Vec<PathQuery>>,
    /// The commits that the reports were taken at.
    /// A missing file is sought among those added since.
    pub since: Vec<Oid>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CheckNeed {
    pub name: CheckName,
    /// What stands in for `{files}`.
    pub files: Fact<Vec<RepoPath>>,
    /// Equal for runs of the same command on the same files.
    pub inputs: Digest,
    pub attempt: u32,
    /// Another gate's run with the same inputs would do as well.
    pub shareable: bool,
    #[serde(default, with = "Since::<2, Extent>")]
    pub extent: Extent,
    /// It is to be ended once it has taken this long.
    #[serde(default, with = "Since::<2, Option<Millis>>")]
    pub budget: Option<Millis>,
    /// The digests of the remarks that are known, and so need not be quoted.
    #[serde(default, with = "Since::<2, Option<Fact<Vec<u32>>>>")]
    pub known_remarks: Option<Fact<Vec<u32>>>,
    /// The names of all its tests are wanted.
    #[serde(default, with = "Since::<2, bool>")]
    pub lists_tests: bool,
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Change => f.write_str("the change"),
            Self::Secrets => f.write_str("the built-in secret scan"),
            Self::Scan(scan) => write!(f, "a scan by {}", scan.source),
            Self::Provider(need) => {
                write!(f, "the {} of provider {}", need.question, need.provider)
            }
            Self::Paths(_) => f.write_str("a look at the cited files"),
            Self::Check(check) => write!(f, "a run of check {}", check.name),
            Self::Trial(trial) => trial.fmt(f),
            Self::Judges => f.write_str("a look at the edits to tests and their settings"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EffectRequested {
    pub need: Need,
}

/// What the git guard told git.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GuardAnswered {
    pub allowed: bool,
    /// The person's reason, when their override let it through.
    pub overridden: Option<String>,
    pub message: String,
}

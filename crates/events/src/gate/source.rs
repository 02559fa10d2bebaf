//! What sources report: raw rows, before ignores, levels and marks apply.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Actor, Digest, Ending, Fact, Keyed, Millis, Oid, RepoPath, Settings, Since, SourceName,
    Timestamp, WorktreeId, words,
};

words!(Format {
    Gitleaks = "gitleaks",
    Trivy = "trivy",
    Govulncheck = "govulncheck",
    AstGrep = "ast-grep",
    Sarif = "sarif",
});

words!(SourceScope {
    /// All that it reports is listed.
    Tree = "tree",
    /// What the base already had is counted, not listed.
    Change = "change",
});

words!(Level {
    Note = "note",
    Warning = "warning",
    Error = "error",
    Critical = "critical",
});

words!(Kind {
    Secret = "secret",
    Vulnerability = "vulnerability",
    License = "license",
    Misconfiguration = "misconfiguration",
    Lint = "lint",
    Check = "check",
});

/// One thing that a source reported. It holds no source text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Row {
    pub subject: Subject,
    pub rule: String,
    pub level: Level,
    pub message: String,
    pub place: Option<Place>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// A secret, with its value's digest where the value is known.
    Secret(Option<SecretValue>),
    Lint,
    Misconfiguration,
    /// A vulnerability that govulncheck traced towards the project's own code.
    Reached(Box<Package>),
    /// A vulnerability that a lock file pins.
    Pinned(Box<Package>),
    /// A licence, of this package or of a loose file.
    License(Option<String>),
    /// A check provider's diagnostic.
    Assessed,
}

impl Subject {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Secret(_) => Kind::Secret,
            Self::Lint | Self::Assessed => Kind::Lint,
            Self::Misconfiguration => Kind::Misconfiguration,
            Self::Reached(_) | Self::Pinned(_) => Kind::Vulnerability,
            Self::License(_) => Kind::License,
        }
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct SecretValue {
    pub digest: Keyed,
    /// Where it lies in its trimmed line, in bytes, so that the host can find and redact it again.
    pub start: u32,
    pub length: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Package {
    pub name: String,
    pub installed: Option<String>,
    pub fixed: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Place {
    /// As the report spells it, when it lies outside the repository.
    pub path: RepoPath,
    pub lines: Option<Lines>,
    pub seen: Seen,
}

/// A run of lines, counted from 1, with both ends included.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct Lines {
    pub first: u32,
    pub last: u32,
}

impl Lines {
    pub fn new(first: u32, last: u32) -> Self {
        Self {
            first,
            last: last.max(first),
        }
    }

    /// The same run, starting somewhere else.
    pub fn moved_to(self, first: u32) -> Self {
        Self::new(
            first,
            first.saturating_add(self.last.saturating_sub(self.first)),
        )
    }
}

/// What the cited file held when the row was taken in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Seen {
    /// It is not in the repository, and is never opened.
    Outside,
    /// It was missing or unreadable.
    Nothing,
    /// It no longer held what the report cites.
    Outdated,
    /// These bytes. `relocated` says that the cited line had moved since the report was made.
    File {
        digest: Digest,
        anchor: Option<Anchor>,
        relocated: bool,
    },
}

/// Lets cited lines be found again without keeping their text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Anchor {
    pub content: Keyed,
    /// How many lines `content` covers.
    pub span: u32,
    /// A short keyed digest of the neighbouring lines, to tell equal lines apart.
    pub context: u32,
    /// A short plain digest of the line with its values redacted. Ids are made from it.
    pub stem: u32,
    /// How many earlier lines of the file have the same stem.
    pub occurrence: u32,
    /// The scanner does not say this of the base's version, so the change caused it, even on an old
    /// line.
    pub provoked: bool,
}

impl Row {
    pub fn anchor(&self) -> Option<&Anchor> {
        match &self.place.as_ref()?.seen {
            Seen::File { anchor, .. } => anchor.as_ref(),
            _ => None,
        }
    }
}

/// A set of rows, and when they were true.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub format: Format,
    pub rows: Fact<Vec<Row>>,
    pub made_at: Timestamp,
    /// `HEAD` when it was taken in.
    pub head: Option<Oid>,
}

/// A report, or why the scan behind it failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ScanOutcome {
    Reported(Report),
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct IngestRequested {
    pub actor: Actor,
    pub source: SourceName,
    pub scope: SourceScope,
    /// Absent to forget the source.
    pub outcome: Option<ScanOutcome>,
    /// The ids that policy has given to providers.
    pub providers: Vec<SourceName>,
    pub settings: Fact<Settings>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SourceScanned {
    pub source: SourceName,
    pub outcome: ScanOutcome,
    pub duration_ms: Millis,
    /// One for each start of the scanner. A report counts only if they agree with it.
    #[serde(default, with = "Since::<2, Vec<ScannerExit>>")]
    pub exits: Vec<ScannerExit>,
}

/// How one start of a scanner ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ScannerExit {
    pub ending: Ending,
    /// Its report lists something.
    pub has_rows: bool,
    /// It printed one of its `failure_texts`.
    pub raised_alarm: bool,
    /// The line with that text, or else its last complaints.
    pub last_words: String,
}

/// All that is known from one source in one worktree.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SourceState {
    pub ingested: Option<(SourceScope, Report)>,
    /// Blockers from earlier reports, which someone other than a person tried to replace.
    pub held: Vec<(SourceScope, Report)>,
    /// Why the newest ingested report could not be used.
    pub failure: Option<String>,
    pub scanned: Option<Scan>,
}

/// What the gate's own runs of a scanner found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Scan {
    pub report: Report,
    /// Names the command, its configuration and, for a whole-tree scanner, the tree.
    pub definition: Digest,
    /// The content that it has seen.
    pub covered: Fact<BTreeMap<RepoPath, Digest>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SourceUpdated {
    pub worktree: WorktreeId,
    pub source: SourceName,
    pub state: SourceState,
}

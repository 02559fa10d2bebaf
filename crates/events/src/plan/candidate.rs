//! A candidate: the lanes' work as one commit, and the four layers of evidence on it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Actor, ChecksOverall, Ending, Finding, LaneId, Millis, Oid, PlanId, RepoPath, Seq, SessionId,
    Since, TextRef, Verdict, words,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CandidateRequested {
    pub plan: PlanId,
    pub revision: u32,
    /// What it is built on, and takes its checks from.
    pub base: Oid,
    pub lanes: Vec<(LaneId, Option<Oid>)>,
    /// Some lanes are left out.
    pub partial: bool,
    /// A commit that holds the lanes' work already: a repair, or an earlier candidate.
    pub merged: Option<Oid>,
    /// The files that a repair was to resolve.
    pub conflicted: Vec<RepoPath>,
}

words!(LayerName {
    Construction = "construction",
    Checks = "checks",
    CleanRun = "clean_run",
    Reader = "reader",
});

words!(LayerStatus {
    Passed = "passed",
    Failed = "failed",
    Unrunnable = "unrunnable",
    Skipped = "skipped",
});

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Layer {
    pub name: LayerName,
    pub status: LayerStatus,
    pub reason: Option<String>,
    /// For `checks`, the event of its delivery.
    pub delivery: Option<Seq>,
    pub output: Option<TextRef>,
    /// The reader's advisories.
    pub findings: Vec<Finding>,
}

impl Layer {
    /// The reader only advises, even when it cannot run.
    pub fn is_fault(&self) -> bool {
        self.name != LayerName::Reader
            && matches!(self.status, LayerStatus::Failed | LayerStatus::Unrunnable)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LayerConcluded {
    pub plan: PlanId,
    pub layer: Layer,
    /// For `construction`, the commit.
    /// One that failed has conflict markers, and serves only a repair.
    pub commit: Option<Oid>,
    pub conflicted: Vec<RepoPath>,
    /// For `construction`, the branch that has the commit.
    #[serde(default, with = "Since::<2, Option<String>>")]
    pub branch: Option<String>,
}

/// What the host saw when it carried out a layer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LayerObserved {
    pub name: LayerName,
    /// The event that asked for the candidate.
    pub candidate: Seq,
    pub seen: LayerSeen,
    pub output: Option<TextRef>,
    /// The branch that keeps the commit which was built.
    #[serde(default, with = "Since::<2, Option<String>>")]
    pub branch: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LayerSeen {
    Built {
        commit: Oid,
        conflicts: Vec<Conflict>,
        /// The `regenerate` command that did not succeed.
        regenerate: Option<(String, Ending)>,
    },
    Gated {
        delivery: Seq,
        verdict: Verdict,
        checks: ChecksOverall,
        /// Its blockers or its gaps, a line each.
        grounds: Vec<String>,
    },
    CleanRan {
        seed: Option<Ending>,
        /// Absent when the seed kept it from being started.
        start: Option<Ending>,
        expectations: Vec<(Expectation, Sighted)>,
    },
    /// `None` when the answer could not be read.
    Read(Option<Vec<Remark>>),
    /// The configuration has nothing for this layer to do.
    Nothing(String),
    /// Its configuration is refused, or the host could not carry it out.
    Unrunnable(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Conflict {
    /// Empty where it is the branch that conflicts, or a repair that left markers.
    pub lanes: Vec<LaneId>,
    pub files: Vec<RepoPath>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Expectation {
    pub name: String,
    pub pattern: String,
    pub must_appear: bool,
}

words!(Sighted {
    Present = "present",
    Absent = "absent",
    /// The pattern ran away, and was stopped.
    CutOff = "cut_off",
});

/// Something that the reader found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Remark {
    pub path: Option<RepoPath>,
    pub line: Option<u32>,
    pub message: String,
}

/// `[clean_run]`, validated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CleanRunSpec {
    /// By Node's names for platforms.
    pub shell: BTreeMap<String, Vec<String>>,
    pub environment: BTreeMap<String, String>,
    pub seed: Option<String>,
    pub seed_timeout: Millis,
    pub start: String,
    pub window: Millis,
    pub expectations: Vec<Expectation>,
}

/// A repair's run is to start, or to go on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RepairOpened {
    pub session: SessionId,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RepairEnded {
    pub session: SessionId,
    /// Absent unless it succeeded and changed something.
    pub commit: Option<Oid>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MergeRequested {
    pub actor: Actor,
    pub force: bool,
    pub head: Oid,
    /// `HEAD` has the candidate in its history already.
    pub has_candidate: bool,
    /// It has the commit that the candidate was built on.
    pub has_base: bool,
    /// Some of the tracked files that differ from `HEAD`.
    pub dirty: Vec<RepoPath>,
}

/// The candidate is to be built and verified again, on `HEAD`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct VerifyRequested {
    pub actor: Actor,
    pub head: Oid,
    pub has_base: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MergeAllowed {
    pub commit: Oid,
    /// The candidate has failed, and a person wants it anyway.
    #[serde(rename = "override")]
    pub is_override: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PlanMerged {
    pub plan: PlanId,
    pub commit: Oid,
    pub lanes: Vec<LaneId>,
}

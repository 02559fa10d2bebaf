//! The evidence for some work, for its reviewer.

mod of_range;
mod of_session;
mod owed;
mod weigh;

use lanelog_events::{
    CheckName, CheckStatus, Claim, CrossCheck, Finding, Oid, Origin, RepoPath, Seq, SessionId,
    Verdict, Withheld,
};
use lanelog_host::client::Client;
use serde::Serialize;

use crate::{Records, Team, Teammate};

#[derive(Serialize)]
pub struct Summary {
    pub subject: Subject,
    pub verdict: Verdict,
    /// The gate that the verdict rests on. Absent if none saw exactly this content.
    pub gate: Option<Citation>,
    /// What stands behind that gate's verdict, in a few words.
    pub grounds: Option<String>,
    /// The blockers, and what else a person should decide on.
    pub for_a_person: Vec<Finding>,
    pub advisories: usize,
    /// What could not be checked.
    pub gaps: Vec<String>,
    /// The changed files that no gate has judged as they are.
    pub unjudged: Vec<RepoPath>,
    pub checks: Vec<CheckEvidence>,
    pub cross_checks: Vec<CrossCheck>,
    pub claim: Option<Claim>,
    /// What marks and ignores hide, and what stands with a mark on it.
    pub hidden: Vec<Withheld>,
    pub marked: Vec<Finding>,
    pub overrides: Vec<Override>,
    /// The marks and ignores that the change itself adds were applied.
    pub accepted_marks: bool,
    pub shares: Vec<Share>,
    pub ungated: Vec<Ungated>,
    /// Those that this clone's record has, and only if they are asked for.
    pub prompts: Vec<String>,
    /// The records that could not be read, each with the cause.
    pub unread: Vec<String>,
}

impl Summary {
    /// Notes a gap, which leaves the verdict no better than this one.
    fn doubt(&mut self, verdict: Verdict, gap: String) {
        self.verdict = self.verdict.max(verdict);
        self.gaps.push(gap);
    }
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Subject {
    Range {
        base: Oid,
        head: Oid,
        commits: usize,
        files: usize,
    },
    Session {
        session: SessionId,
        turns: usize,
        teammate: Option<Teammate>,
    },
}

/// Where a gate is on record.
#[derive(Clone, Serialize)]
pub struct Citation {
    pub session: SessionId,
    pub seq: Seq,
    pub teammate: Option<Teammate>,
}

#[derive(Serialize)]
pub struct CheckEvidence {
    pub name: CheckName,
    pub status: CheckStatus,
    /// It ran on exactly the content that is summed up.
    pub exact: bool,
    pub related_only: bool,
    pub flaky: bool,
    /// Why it did not run.
    pub detail: Option<String>,
    pub gate: Citation,
}

#[derive(Serialize)]
pub struct Override {
    pub how: String,
    pub gate: Citation,
}

/// How much of the work is one writer's.
#[derive(Serialize)]
pub struct Share {
    pub origin: Origin,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub teammate: Option<Teammate>,
    /// Of the added lines. A session's are not counted.
    pub lines: Option<usize>,
    pub turns: usize,
}

#[derive(Serialize)]
pub struct Ungated {
    pub commit: Oid,
    pub subject: String,
    /// Those of its files that no gate saw.
    pub files: Vec<RepoPath>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Prompts {
    Shown,
    LeftOut,
}

pub struct Summariser<'a> {
    pub team: &'a Team,
    pub records: &'a Records,
    pub repo: &'a lanelog_host::Repo,
    pub client: &'a mut Client,
    pub prompts: Prompts,
}

//! Finds the deliveries that cover a commit.
//! They are matched by content, so a rebase or squash loses none.

use std::collections::BTreeSet;

use lanelog_events::store::{Query, Record, StoreError};
use lanelog_events::{
    CallSite, Digest, Finding, Oid, RepoPath, Seq, SessionId, Timestamp, Verdict, Withheld,
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::gates::{Gate, gates};

/// A commit, as the repository shows it.
pub struct Commit<'a> {
    /// Each changed path, with the digests that its content may have had. None, if it was deleted.
    pub files: &'a [(RepoPath, Vec<Digest>)],
    /// Whether it lies after a base and up to a head. A gate of that range read its every version.
    pub is_between: &'a dyn Fn(&Oid, &Oid) -> bool,
    /// The digests that a file would have had with the commit's change made on another base.
    pub rebased: &'a dyn Fn(&RepoPath, &Oid) -> Vec<Digest>,
}

#[derive(Serialize, JsonSchema)]
pub struct Cover {
    pub seq: Seq,
    pub session: SessionId,
    pub at: Timestamp,
    pub verdict: Verdict,
    pub call_site: CallSite,
    /// The commit's files that it judged.
    pub files: BTreeSet<RepoPath>,
    pub blockers: Vec<Finding>,
    /// What marks and ignores hid.
    pub hidden: Vec<Withheld>,
    /// Who let it through whatever the verdict, and why.
    #[serde(rename = "override")]
    pub overridden: Option<String>,
    /// The marks and ignores that the change itself added were applied.
    pub accepted_marks: bool,
    /// The bundle that it was found in.
    pub bundle: Option<String>,
    /// What stands behind the verdict, in a few words.
    pub summary: String,
}

pub fn covers(record: &dyn Record, commit: &Commit) -> Result<Vec<Cover>, StoreError> {
    let paths = BTreeSet::from_iter(commit.files.iter().map(|(path, _)| path));
    let mut covers = Vec::new();
    for gate in gates(record, Query::default(), &|gate| gate.may_cover(&paths))? {
        if let Some(files) = gate.judged(commit) {
            record.load(&*gate.delivery)?;
            covers.push(cover(gate, files));
        }
    }
    Ok(covers)
}

fn cover(gate: Gate, files: BTreeSet<RepoPath>) -> Cover {
    let delivery = &gate.delivery;
    let withheld = delivery.withheld.iter();
    let hidden = withheld.filter(|withheld| withheld.because.is_suppression());
    Cover {
        seq: gate.seq,
        session: gate.session,
        at: gate.at,
        verdict: delivery.verdict,
        call_site: delivery.call_site,
        files,
        blockers: delivery.blockers().cloned().collect(),
        hidden: hidden.cloned().collect(),
        overridden: gate.overridden,
        accepted_marks: gate.accepted_marks,
        bundle: None,
        summary: delivery.summary(),
    }
}

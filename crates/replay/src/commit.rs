//! Finds the deliveries that cover a commit.
//! They are matched by content, so a rebase or squash loses none.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_events::store::{Query, Record, StoreError};
use lanelog_events::{
    ApprovalResolved, Body, CallSite, Delivery, Digest, Event, EventType, FileStatus, Finding,
    GateRequest, GuardAnswered, Oid, RepoPath, Scope, Seq, SessionId, SettingsOrigin, Timestamp,
    Verdict, Withheld,
};
use schemars::JsonSchema;
use serde::Serialize;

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
    let mut covers = Vec::<Cover>::new();
    let mut requests = BTreeMap::new();
    for event in record.events(Query::of(&[
        EventType::GateRequested,
        EventType::Delivered,
        EventType::GuardAnswered,
        EventType::SessionEnded,
        EventType::ApprovalResolved,
    ]))? {
        let event = event?;
        match event.body {
            Body::GateRequested(request) => {
                requests.insert(event.session, request);
            }
            Body::SessionEnded(_) => {
                requests.remove(&event.session);
            }
            Body::GuardAnswered(GuardAnswered {
                overridden: Some(reason),
                ..
            }) => {
                let cover = covers
                    .last_mut()
                    .filter(|cover| cover.session == event.session);
                if let Some((cover, request)) = cover.zip(requests.get(&event.session)) {
                    cover.overridden =
                        Some(format!("with LANELOG_SKIP by {}: {reason}", request.actor));
                }
            }
            Body::ApprovalResolved(ApprovalResolved {
                is_override: true,
                actor: Some(actor),
                ..
            }) => {
                let cover = covers
                    .iter_mut()
                    .rfind(|cover| cover.session == event.session);
                if let Some(cover) = cover {
                    cover.overridden = Some(format!("at an approval by {actor}"));
                }
            }
            Body::Delivered(ref delivery) => {
                let request = requests.get(&event.session);
                if let Some(cover) = cover(record, commit, &event, delivery, request)? {
                    covers.push(cover);
                }
            }
            _ => {}
        }
    }
    Ok(covers)
}

fn cover(
    record: &dyn Record,
    commit: &Commit,
    event: &Event,
    delivery: &Delivery,
    request: Option<&GateRequest>,
) -> Result<Option<Cover>, StoreError> {
    record.load(&delivery.files)?;
    let has_judged = |(path, digests): &&(RepoPath, Vec<Digest>)| {
        let file = delivery
            .files
            .binary_search_by(|file| file.path.cmp(path))
            .map(|index| &delivery.files[index]);
        let fits = |digest| {
            digests.contains(&digest)
                || delivery
                    .base
                    .as_ref()
                    .is_some_and(|base| (commit.rebased)(path, base).contains(&digest))
        };
        file.is_ok_and(|file| {
            file.content.digest().map_or(
                digests.is_empty() && file.status == FileStatus::Deleted,
                fits,
            )
        })
    };
    let range = delivery
        .base
        .as_ref()
        .zip(delivery.head.as_ref())
        .filter(|_| request.is_some_and(|request| matches!(request.scope, Scope::Base(_))));
    let is_in_range =
        range.is_some_and(|(base, head)| base != head && (commit.is_between)(base, head));
    let files: BTreeSet<RepoPath> = commit
        .files
        .iter()
        .filter(|file| is_in_range || has_judged(file))
        .map(|(path, _)| path.clone())
        .collect();
    if files.is_empty() && !is_in_range {
        return Ok(None);
    }
    record.load(delivery)?;
    Ok(Some(Cover {
        seq: event.seq,
        session: event.session,
        at: event.at,
        verdict: delivery.verdict,
        call_site: delivery.call_site,
        files,
        blockers: delivery.blockers().cloned().collect(),
        hidden: delivery
            .withheld
            .iter()
            .filter(|withheld| withheld.because.is_suppression())
            .cloned()
            .collect(),
        overridden: None,
        accepted_marks: request.is_some_and(|request| {
            matches!(
                request.origin,
                SettingsOrigin::Commit { accepted: true, .. }
            )
        }),
        bundle: None,
        summary: delivery.summary(),
    }))
}

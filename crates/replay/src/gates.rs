//! Each delivery of a record, with what its request said and what a person made of it.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_events::store::{Query, Record, StoreError};
use lanelog_events::{
    ApprovalResolved, Body, CheckName, Delivery, Digest, Event, EventType, Extent, FileStatus,
    GateRequest, GuardAnswered, RepoPath, Scope, Seq, SessionId, SettingsOrigin, Timestamp,
};

use crate::commit::Commit;

pub struct Gate {
    pub seq: Seq,
    pub session: SessionId,
    pub at: Timestamp,
    /// Of its facts, only `files` is loaded.
    pub delivery: Box<Delivery>,
    /// It read every version between its base and its head.
    pub is_of_range: bool,
    pub accepted_marks: bool,
    /// Who let it through whatever the verdict, and why.
    pub overridden: Option<String>,
    /// The checks whose newest run was of the related tests alone.
    pub partial_checks: BTreeSet<CheckName>,
}

#[derive(Default)]
struct Session {
    request: Option<GateRequest>,
    partial_checks: BTreeSet<CheckName>,
}

const TYPES: &[EventType] = &[
    EventType::GateRequested,
    EventType::CheckFinished,
    EventType::Delivered,
    EventType::GuardAnswered,
    EventType::SessionEnded,
    EventType::ApprovalResolved,
];

/// The wanted ones among the events that a query reaches, oldest first.
pub fn gates(
    record: &dyn Record,
    reach: Query,
    is_wanted: &dyn Fn(&Gate) -> bool,
) -> Result<Vec<Gate>, StoreError> {
    let mut gates = Vec::<Gate>::new();
    let mut sessions = BTreeMap::<SessionId, Session>::new();
    let types = TYPES.to_vec();
    for event in record.events(Query { types, ..reach })? {
        let event = event?;
        let session = sessions.entry(event.session).or_default();
        let mut override_newest = |how: String| {
            if let Some(gate) = gates.iter_mut().rfind(|gate| gate.session == event.session) {
                gate.overridden = Some(how);
            }
        };
        match &event.body {
            Body::GateRequested(request) => session.request = Some(request.clone()),
            Body::SessionEnded(_) => drop(sessions.remove(&event.session)),
            Body::CheckFinished(run) if run.extent == Extent::Related => {
                session.partial_checks.insert(run.name.clone());
            }
            Body::CheckFinished(run) => drop(session.partial_checks.remove(&run.name)),
            Body::GuardAnswered(GuardAnswered {
                overridden: Some(reason),
                ..
            }) => {
                if let Some(request) = &session.request {
                    override_newest(format!("with LANELOG_SKIP by {}: {reason}", request.actor));
                }
            }
            Body::ApprovalResolved(ApprovalResolved {
                is_override: true,
                actor: Some(actor),
                ..
            }) => {
                override_newest(format!("at an approval by {actor}"));
            }
            Body::Delivered(delivery) => {
                record.load(&delivery.files)?;
                gates.extend(Some(Gate::new(&event, delivery, session)).filter(is_wanted));
            }
            _ => {}
        }
    }
    Ok(gates)
}

impl Gate {
    fn new(event: &Event, delivery: &Delivery, session: &Session) -> Self {
        let request = session.request.as_ref();
        Self {
            seq: event.seq,
            session: event.session,
            at: event.at,
            delivery: Box::new(delivery.clone()),
            is_of_range: request.is_some_and(|request| matches!(request.scope, Scope::Base(_))),
            accepted_marks: request.is_some_and(|request| {
                matches!(
                    request.origin,
                    SettingsOrigin::Commit { accepted: true, .. }
                )
            }),
            overridden: None,
            partial_checks: session.partial_checks.clone(),
        }
    }

    /// A quick test, which asks git nothing.
    pub fn may_cover(&self, paths: &BTreeSet<&RepoPath>) -> bool {
        let mut files = self.delivery.files.iter();
        self.is_of_range || files.any(|file| paths.contains(&file.path))
    }

    /// The files that it judged as a commit has them. `None` if it has no bearing on the commit.
    pub fn judged(&self, commit: &Commit) -> Option<BTreeSet<RepoPath>> {
        let Delivery { base, head, .. } = &*self.delivery;
        let range = base
            .as_ref()
            .zip(head.as_ref())
            .filter(|_| self.is_of_range);
        let is_in_range =
            range.is_some_and(|(base, head)| base != head && (commit.is_between)(base, head));
        let files = commit.files.iter();
        let files =
            files.filter(|(path, digests)| is_in_range || self.has_judged(commit, path, digests));
        let files = BTreeSet::from_iter(files.map(|(path, _)| path.clone()));
        (is_in_range || !files.is_empty()).then_some(files)
    }

    fn has_judged(&self, commit: &Commit, path: &RepoPath, digests: &[Digest]) -> bool {
        let Delivery { base, files, .. } = &*self.delivery;
        let Ok(place) = files.binary_search_by(|file| file.path.cmp(path)) else {
            return false;
        };
        let Some(digest) = files[place].content.digest() else {
            return digests.is_empty() && files[place].status == FileStatus::Deleted;
        };
        let fits_once_rebased = |base| (commit.rebased)(path, base).contains(&digest);
        digests.contains(&digest) || base.as_ref().is_some_and(fits_once_rebased)
    }
}

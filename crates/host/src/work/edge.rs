//! Takes the snapshot at an edge of a turn, and observes the stretch that it ends.

use std::collections::BTreeSet;
use std::path::PathBuf;

use lanelog_events::store::{Query, Store};
use lanelog_events::{
    Digest, Edge, EdgePassed, EventType, Lineage, RepoPath, Rules, Settings, WorkObserved,
};
use lanelog_system::files::{native, read_entry, write_private};
use lanelog_system::git::Status;

use super::stretch::Observer;
use super::versions::{Present, Version, Versions};
use crate::Result;
use crate::gate::{Tree, learn_secrets};
use crate::recorder::Recorder;
use crate::snapshot::{List, Listed, Snapshots};
use crate::workspace::Workspace;

const MOST_NAMED: usize = 20;

pub(crate) struct EdgeHandle<'a> {
    workspace: &'a Workspace,
    settings: &'a Settings,
    last: Option<EdgePassed>,
}

impl<'a> EdgeHandle<'a> {
    pub fn new(
        workspace: &'a Workspace,
        settings: &'a Settings,
        recorder: &mut Recorder,
    ) -> Result<Self> {
        Ok(Self {
            workspace,
            settings,
            last: recorder.read_worktree(&workspace.worktree)?.edge.clone(),
        })
    }

    pub fn last(&self) -> Option<&EdgePassed> {
        self.last.as_ref()
    }

    /// The worktree's newest edge, if a turn has been at work since.
    pub fn open_turn(&self) -> Option<&EdgePassed> {
        self.last.as_ref().filter(|last| last.is_open)
    }

    /// Whether these are still the files of the last edge.
    pub fn is_unchanged(&self, tree: &Tree) -> bool {
        let last = self
            .last
            .as_ref()
            .filter(|last| last.snapshot.head == tree.head);
        let list =
            last.and_then(|last| Snapshots::beside(&self.workspace.store).list(last.snapshot.list));
        list.is_some_and(|list| {
            list.iter()
                .map(|(path, listed)| (path, &listed.fingerprint))
                .eq(&tree.dirty)
        })
    }

    /// Looks at the files as they are now.
    pub fn look(&self, edge: Edge) -> Option<WorkObserved> {
        let status = self.workspace.repo.status().ok()?;
        let tree = Tree::read(self.workspace.root(), &status);
        self.observe(edge, &status, &tree)
    }

    /// Where the lines of one file have come from since the last edge. It takes no snapshot.
    pub(super) fn lineages_since(&self, path: &RepoPath) -> Option<Vec<Lineage>> {
        let last = self.last.as_ref()?;
        let repo = &self.workspace.repo;
        let mut versions = Versions::new(self.workspace);
        let before = versions.in_snapshot(&last.snapshot, path).ok()?;
        let present = Present::read(self.workspace.root(), path).listed()?;
        if before == Version::Kept(present) {
            return None;
        }
        let mut paths = BTreeSet::from([path.clone()]);
        // A new file may hold lines that have only moved.
        if before == Version::Absent {
            let status = repo.status().ok()?;
            let renamed = status
                .entries
                .values()
                .filter_map(|entry| entry.renamed_from.as_ref());
            paths.extend(status.entries.keys().chain(renamed).cloned());
            paths.extend(versions.list(last.snapshot.list).ok()?.keys().cloned());
        }
        let mut list = List::clone(&*versions.list(last.snapshot.list).ok()?);
        for path in paths {
            let present = Present::as_git_sees(self.workspace.root(), &path).listed();
            list.extend(present.map(|listed| (path, listed)));
        }
        let now = repo.snapshot_ref(Digest::of_value(&list), repo.resolve("HEAD").ok()?);
        versions.learn_list(now.list, list);
        let observer = Observer::new(self.workspace, &mut versions, last, &now).ok()?;
        let only = (before != Version::Absent).then_some(path);
        let stretch = observer.stretch_of(only).ok()?;
        Some(stretch.lineages.to_vec())
    }

    /// No gate fails for want of a snapshot. The next edge then finds a turn that never ended.
    pub fn observe(&self, edge: Edge, status: &Status, tree: &Tree) -> Option<WorkObserved> {
        self.try_to_observe(edge, status, tree)
            .inspect_err(|error| tracing::warn!(error.message, "no snapshot was taken"))
            .ok()
    }

    fn try_to_observe(&self, edge: Edge, status: &Status, tree: &Tree) -> Result<WorkObserved> {
        let mut versions = Versions::new(self.workspace);
        let earlier = self
            .last
            .as_ref()
            .and_then(|last| versions.list(last.snapshot.list).ok());
        let ends_agents_work = matches!(edge, Edge::End | Edge::Checked);
        let annotate = |path: &RepoPath, listed: &mut Listed| {
            listed.agents_since = match earlier.as_ref().map(|list| list.get(path)) {
                Some(Some(was)) if ends_agents_work || was == listed => was.agents_since,
                Some(None) if ends_agents_work => self.last.as_ref().map(|last| last.seq),
                _ => None,
            }
        };
        let taken =
            versions
                .snapshots
                .take(self.workspace.root(), self.settings, tree, &annotate)?;
        let is_news = |path: &RepoPath| {
            earlier
                .as_ref()
                .is_none_or(|list| list.get(path) != taken.list.get(path))
        };
        // The prompt may quote what the person has just put in a file. No gate has read that yet.
        if edge == Edge::Start && earlier.is_some() {
            for path in taken.list.keys().filter(|path| is_news(path)) {
                let found = read_entry(&self.workspace.root().join(native(path)));
                learn_secrets(self.workspace, path, found.bytes().unwrap_or_default());
            }
        }
        let not_kept = taken
            .too_large
            .into_iter()
            .filter(is_news)
            .take(MOST_NAMED)
            .collect();
        let snapshot = self
            .workspace
            .repo
            .snapshot_ref(taken.name, tree.head.clone());
        versions.learn_list(taken.name, taken.list);
        versions.learn_from(status);
        let stretch = self
            .last
            .as_ref()
            .filter(|_| earlier.is_some())
            .and_then(|last| {
                // The commit that it began at may be gone by now.
                Observer::new(self.workspace, &mut versions, last, &snapshot)
                    .and_then(|observer| observer.stretch_of(None))
                    .inspect_err(|error| {
                        tracing::warn!(
                            error.message,
                            "the edits since the last snapshot are unknown"
                        )
                    })
                    .ok()
            });
        Ok(WorkObserved {
            edge,
            snapshot,
            not_kept,
            stretch,
            is_first_since_upgrade: !self.settings.without_snapshots
                && is_first_since_upgrade(&self.workspace.store),
        })
    }
}

fn announcement(store: &Store) -> PathBuf {
    store.root().join("snapshots-announced")
}

/// Notes that the person has heard of snapshots.
pub(crate) fn note_announcement(store: &Store) {
    let _ = write_private(&announcement(store), b"");
}

/// True once, in a store that a release without snapshots has begun.
fn is_first_since_upgrade(store: &Store) -> bool {
    if announcement(store).exists() {
        return false;
    }
    note_announcement(store);
    let record: &dyn lanelog_events::store::Record = store;
    let starts = record.events(Query::of(&[EventType::SessionStarted]));
    let first = starts.ok().and_then(|mut starts| starts.next()?.ok());
    first.and_then(|event| event.body.rules()) == Some(Rules::FIRST)
}

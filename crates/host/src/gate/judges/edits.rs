//! The files that differ between the base of a cross-check and the working tree.

use std::collections::BTreeMap;

use lanelog_events::{Digest, GateRequest, RepoPath};
use lanelog_system::files::{OnDisk, native, read_entry};
use lanelog_system::git::Blob;

use crate::gate::Survey;
use crate::gate::scope::Source;
use crate::snapshot::{Listed, Snapshots};
use crate::workspace::Workspace;
use crate::{Error, ErrorCode, Result};

/// Where the base's version of a file is.
#[derive(Clone)]
enum Before {
    Absent,
    Committed(Blob),
    Uncommitted(Listed),
    /// It was uncommitted, and no snapshot was taken.
    Unknown,
}

pub(in crate::gate) struct Edits<'a> {
    pub workspace: &'a Workspace,
    pub survey: &'a Survey,
    snapshots: Snapshots,
    before: BTreeMap<RepoPath, Before>,
}

fn committed(blob: Option<&Blob>) -> Before {
    blob.cloned().map_or(Before::Absent, Before::Committed)
}

impl<'a> Edits<'a> {
    /// Other people's commits that came in meanwhile are part of the base.
    pub fn of(workspace: &'a Workspace, request: &GateRequest, survey: &'a Survey) -> Result<Self> {
        let mut edits = Self {
            workspace,
            survey,
            snapshots: Snapshots::beside(&workspace.store),
            before: BTreeMap::new(),
        };
        let began_at = request
            .snapshot
            .as_ref()
            .and_then(|snapshot| snapshot.head.as_ref());
        let moved = match began_at.zip(survey.change.head.as_ref()) {
            Some((from, to)) if from != to => {
                let is_own =
                    |commit: &_| survey.extent.commits.iter().any(|own| own.oid == *commit);
                let arrived = workspace
                    .repo
                    .list_commits(&[to.as_str(), &format!("^{from}")])?;
                arrived
                    .iter()
                    .all(is_own)
                    .then(|| workspace.repo.deltas(from, to))
                    .transpose()?
            }
            Some(_) => Some(Vec::new()),
            None => None,
        };
        match moved {
            Some(deltas) => {
                for (path, entry) in workspace.repo.status()?.entries {
                    edits.note(path, entry.renamed_from, entry.head.as_ref());
                }
                for delta in deltas {
                    edits.note(delta.path, delta.renamed_from, delta.before.first());
                }
            }
            None => {
                for (path, member) in &survey.extent.members {
                    let is_left_out = matches!(member.source, Source::DiskOr(_))
                        && !survey.tree.dirty.contains_key(path)
                        && matches!(edits.after(path), OnDisk::Missing);
                    if !is_left_out {
                        edits.note(
                            path.clone(),
                            member.renamed_from.clone(),
                            member.base.as_ref(),
                        );
                    }
                }
            }
        }
        edits.take_in_uncommitted(request)?;
        Ok(edits)
    }

    fn note(&mut self, path: RepoPath, renamed_from: Option<RepoPath>, before: Option<&Blob>) {
        match renamed_from {
            Some(old) => {
                self.before.insert(old, committed(before));
                self.before.insert(path, Before::Absent);
            }
            None => drop(self.before.insert(path, committed(before))),
        }
    }

    /// What the person had not committed belongs to the base.
    fn take_in_uncommitted(&mut self, request: &GateRequest) -> Result<()> {
        let dirty = &self.survey.tree.dirty;
        let Some(snapshot) = &request.snapshot else {
            let Some(pin) = request.scope.pin() else {
                return Ok(());
            };
            for file in &pin.dirty {
                if self.after(&file.path).bytes().map(Digest::of) == file.digest {
                    self.before.remove(&file.path);
                } else {
                    self.before.insert(file.path.clone(), Before::Unknown);
                }
            }
            return Ok(());
        };
        let gone = || {
            Error::new(
                ErrorCode::NotFound,
                "the snapshot of the files as they were is gone",
            )
        };
        for (path, file) in self.snapshots.list(snapshot.list).ok_or_else(gone)? {
            if dirty.get(&path) == Some(&file.fingerprint) {
                self.before.remove(&path);
            } else {
                self.before.insert(path, Before::Uncommitted(file));
            }
        }
        for path in snapshot.newly_ignored(&self.survey.change) {
            self.before.entry(path.clone()).or_insert(Before::Absent);
        }
        Ok(())
    }

    pub fn paths(&self) -> impl Iterator<Item = &RepoPath> + Clone {
        self.before.keys()
    }

    pub fn is_added(&self, path: &RepoPath) -> bool {
        matches!(self.before.get(path), Some(Before::Absent))
    }

    pub fn after(&self, path: &RepoPath) -> OnDisk {
        read_entry(&self.workspace.root().join(native(path)))
    }

    pub fn before(&self, path: &RepoPath) -> Result<OnDisk> {
        let found = match self.before.get(path) {
            None => self.after(path),
            Some(Before::Absent) => OnDisk::Missing,
            Some(Before::Committed(blob)) => self.workspace.repo.checked_out(path, blob)?,
            Some(Before::Uncommitted(file)) => self.snapshots.read(file),
            Some(Before::Unknown) => {
                OnDisk::Unreadable("no snapshot has it as it was before".to_owned())
            }
        };
        match found {
            OnDisk::Unreadable(cause) => {
                Err(Error::new(ErrorCode::NotFound, format!("{path}: {cause}")))
            }
            found => Ok(found),
        }
    }

    /// Equal for equal versions of a file, without reading it.
    pub fn name_of_before(&self, path: &RepoPath) -> Digest {
        match self.before.get(path) {
            Some(Before::Committed(blob)) => Digest::of_value(&blob.oid),
            Some(Before::Uncommitted(file)) => file.fingerprint,
            _ => Digest::default(),
        }
    }
}

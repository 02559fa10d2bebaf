//! What a provider may be shown: a baseline, and a change on top of it.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use lanelog_asp::Comparison;
use lanelog_events::{Content, Digest, Oid, RepoPath};
use lanelog_system::files::{OnDisk, native, read_entry};
use lanelog_system::git::{Blob, Mode, Objects, Repo, Status, read_blob};
use serde_json::{Value, json};

use super::wire::without_nulls;
use crate::Result;
use crate::gate::{Source, Survey, Tree};

/// Where some content lies. It is read when it is asked for.
#[derive(Clone)]
pub enum Stored {
    Git(Blob),
    Disk(RepoPath),
    Bytes(Arc<[u8]>),
}

#[derive(Clone)]
pub struct FileChange {
    pub from: Option<RepoPath>,
    pub before: Option<Stored>,
    pub after: Option<Stored>,
}

#[derive(Clone)]
pub struct ShownTree {
    pub baseline: Value,
    commit: Option<Oid>,
    /// Where the baseline differs from its commit.
    uncommitted: BTreeMap<RepoPath, Option<Stored>>,
    /// Its files are read from disk, where git may have given them other line ends.
    is_tree: bool,
    pub changes: BTreeMap<RepoPath, FileChange>,
    /// Whether the change answers for all that its files hold, or only for what it brings.
    pub comparison: Comparison,
    listing: OnceLock<BTreeMap<RepoPath, Stored>>,
}

impl Stored {
    pub fn read(&self, repo: &Repo, objects: &mut Objects) -> Result<OnDisk> {
        match self {
            Self::Git(blob) => Ok(read_blob(objects, blob)?),
            Self::Disk(path) => Ok(read_entry(&repo.root.join(native(path)))),
            Self::Bytes(bytes) => Ok(OnDisk::File {
                bytes: bytes.to_vec(),
                executable: false,
            }),
        }
    }
}

impl ShownTree {
    pub fn at(commit: Option<&Oid>, dirty: Option<Digest>) -> Self {
        let rev = commit.map_or("git:empty".to_owned(), |commit| {
            format!("git:commit:{commit}")
        });
        Self {
            baseline: without_nulls(
                json!({ "rev": rev, "dirty": dirty.map(|digest| format!("blake3:{digest}")) }),
            ),
            commit: commit.cloned(),
            uncommitted: BTreeMap::new(),
            is_tree: false,
            changes: BTreeMap::new(),
            comparison: Comparison::Introduced,
            listing: OnceLock::new(),
        }
    }

    /// A baseline of just these files.
    pub fn of_files(files: BTreeMap<RepoPath, Option<Stored>>) -> Self {
        Self {
            uncommitted: files,
            ..Self::at(None, None)
        }
    }

    /// The working tree as it is, with no change on top.
    pub fn of_tree(repo: &Repo, status: &Status) -> Self {
        let tree = Tree::read(&repo.root, status);
        let stored = |path: &RepoPath| {
            let is_there = status
                .entries
                .get(path)
                .is_some_and(|entry| !entry.is_deleted);
            (path.clone(), is_there.then(|| Stored::Disk(path.clone())))
        };
        let dirty = (!tree.dirty.is_empty()).then(|| tree.digest());
        Self {
            is_tree: true,
            uncommitted: tree.dirty.keys().map(stored).collect(),
            ..Self::at(status.head.as_ref(), dirty)
        }
    }

    /// A gate's base, with these of its files as the change.
    pub fn of_survey(survey: &Survey, files: &[RepoPath]) -> Self {
        let is_wanted = |path: &RepoPath| files.binary_search(path).is_ok();
        if let Some(proposed) = &survey.proposed {
            let mut shown = proposed.clone();
            shown.changes.retain(|path, _| is_wanted(path));
            return shown;
        }
        let mut shown = Self::at(survey.change.base.as_ref(), None);
        for file in survey
            .change
            .files
            .iter()
            .filter(|file| is_wanted(&file.path))
        {
            let member = &survey.extent.members[&file.path];
            let after = match &member.source {
                _ if file.content == Content::Absent => None,
                Source::Blob(blob) => Some(Stored::Git(blob.clone())),
                Source::DiskOr(blob) if !survey.tree.dirty.contains_key(&file.path) => {
                    Some(Stored::Git(blob.clone()))
                }
                _ => Some(Stored::Disk(file.path.clone())),
            };
            let before = member
                .base
                .clone()
                .filter(|blob| blob.mode != Mode::Submodule)
                .map(Stored::Git);
            let from = file
                .renamed_from
                .clone()
                .filter(|_| before.is_some() && after.is_some());
            shown.changes.insert(
                file.path.clone(),
                FileChange {
                    from,
                    before,
                    after,
                },
            );
        }
        shown
    }

    /// The baseline's files. Most providers never ask for them.
    pub fn listing(&self, repo: &Repo) -> Result<&BTreeMap<RepoPath, Stored>> {
        if let Some(listing) = self.listing.get() {
            return Ok(listing);
        }
        let committed = self
            .commit
            .as_ref()
            .map(|commit| repo.blobs(commit))
            .transpose()?
            .unwrap_or_default();
        let mut listing: BTreeMap<_, _> = committed
            .into_iter()
            .map(|(path, blob)| {
                (
                    path.clone(),
                    if self.is_tree {
                        Stored::Disk(path)
                    } else {
                        Stored::Git(blob)
                    },
                )
            })
            .collect();
        listing.retain(|path, _| !self.uncommitted.contains_key(path));
        listing.extend(
            self.uncommitted
                .iter()
                .filter_map(|(path, stored)| Some((path.clone(), stored.clone()?))),
        );
        Ok(self.listing.get_or_init(|| listing))
    }

    /// A file as it is once the change is made.
    pub fn after(&self, repo: &Repo, path: &RepoPath) -> Result<Option<&Stored>> {
        match self.changes.get(path) {
            Some(change) => Ok(change.after.as_ref()),
            None => Ok(self.listing(repo)?.get(path)),
        }
    }
}

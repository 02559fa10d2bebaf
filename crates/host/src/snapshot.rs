//! Copies of the uncommitted files as they stood when a turn or a run began.
//!
//! They hold secrets and all, so they lie beside the store and not in it, for their owner only.
//! A list names each file's copy by its fingerprint, so equal content is kept once.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use lanelog_events::{Digest, RepoPath, Settings, WorkSnapshot, decode, encode};
use lanelog_system::files::{OnDisk, create_private_folder, native, read_entry, write_whole};
use lanelog_system::git::Status;
use serde::{Deserialize, Serialize};

use crate::gate::{Tree, fingerprint, ignored_judges};
use crate::workspace::Workspace;
use crate::{Error, Result};

const LARGEST_FILE: u64 = 8 << 20;
/// Of what one snapshot adds.
const MOST_BYTES: u64 = 256 << 20;
const MOST_LISTS: usize = 200;
const LIFETIME: Duration = Duration::from_secs(14 * 24 * 3600);
/// A younger copy may belong to a list that is still being made.
const GRACE: Duration = Duration::from_secs(3600);

/// A file in a list.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Listed {
    /// The default stands for a file that was deleted.
    pub fingerprint: Digest,
    is_kept: bool,
}

pub(crate) type List = BTreeMap<RepoPath, Listed>;

#[derive(Serialize, Deserialize)]
enum Copy {
    File { bytes: Vec<u8>, executable: bool },
    Link(Vec<u8>),
}

pub(crate) struct Snapshots {
    lists: PathBuf,
    copies: PathBuf,
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata().ok()?.modified().ok()
}

fn is_older(path: &Path, age: Duration) -> bool {
    modified(path)
        .and_then(|at| at.elapsed().ok())
        .is_some_and(|elapsed| elapsed > age)
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect()
}

impl Snapshots {
    pub fn of(workspace: &Workspace) -> Self {
        let mut folder = workspace
            .store
            .root()
            .components()
            .as_path()
            .as_os_str()
            .to_owned();
        folder.push("-snapshots");
        let folder = PathBuf::from(folder);
        Self {
            lists: folder.join("lists"),
            copies: folder.join("copies"),
        }
    }

    /// Only a cross-check reads them, so none is taken without checks. One that cannot be written
    /// is missed when it is read.
    pub fn take(
        workspace: &Workspace,
        settings: &Settings,
        status: &Status,
        tree: &Tree,
    ) -> Option<WorkSnapshot> {
        if settings.checks.is_empty() {
            return None;
        }
        if !tree.dirty.is_empty()
            && let Err(error) = Self::of(workspace).write(workspace, settings, status, tree)
        {
            tracing::warn!(error.message, "no snapshot was taken");
        }
        Some(WorkSnapshot {
            tree: tree.digest(),
            head: tree.head.clone(),
            files: tree.dirty.len() as u32,
            // Where they cannot be listed, all count as new.
            ignored_judges: ignored_judges(workspace, settings).unwrap_or_default(),
        })
    }

    fn write(
        &self,
        workspace: &Workspace,
        settings: &Settings,
        status: &Status,
        tree: &Tree,
    ) -> Result<()> {
        for folder in [&self.lists, &self.copies] {
            create_private_folder(folder).map_err(Error::io(folder))?;
        }
        let mut room = if settings.without_snapshots {
            0
        } else {
            MOST_BYTES
        };
        let mut list = List::new();
        for (path, &wanted) in &tree.dirty {
            let place = self.copies.join(wanted.to_string());
            let mut is_kept = wanted == Digest::default() || place.exists();
            let file = workspace.root().join(native(path));
            if !is_kept
                && file
                    .symlink_metadata()
                    .is_ok_and(|found| found.len() < LARGEST_FILE.min(room))
            {
                let found = read_entry(&file);
                let is_unchanged = fingerprint(
                    workspace.root(),
                    status,
                    path,
                    &found,
                    found.bytes().map(Digest::of),
                ) == wanted;
                let copy = match found {
                    OnDisk::File { bytes, executable } => Some(Copy::File { bytes, executable }),
                    OnDisk::Symlink(target) => Some(Copy::Link(target)),
                    _ => None,
                };
                if let Some(bytes) = copy.filter(|_| is_unchanged).as_ref().map(encode) {
                    room = room.saturating_sub(bytes.len() as u64);
                    write_whole(&place, bytes, 0o600)?;
                    is_kept = true;
                }
            }
            list.insert(
                path.clone(),
                Listed {
                    fingerprint: wanted,
                    is_kept,
                },
            );
        }
        write_whole(
            &self.lists.join(tree.digest().to_string()),
            encode(&list),
            0o600,
        )?;
        self.expire();
        Ok(())
    }

    fn expire(&self) {
        let mut lists = files_in(&self.lists);
        if lists.len() <= 2 * MOST_LISTS && !lists.iter().any(|list| is_older(list, LIFETIME)) {
            return;
        }
        lists.sort_by_cached_key(|list| std::cmp::Reverse(modified(list)));
        let mut named = BTreeSet::new();
        for (place, list) in lists.iter().enumerate() {
            // A day early, so that this is not done again at every turn.
            if place >= MOST_LISTS || is_older(list, LIFETIME - 24 * GRACE) {
                let _ = fs::remove_file(list);
            } else if let Some(files) = fs::read(list).ok().and_then(|bytes| decode::<List>(&bytes))
            {
                named.extend(
                    files
                        .values()
                        .map(|file| self.copies.join(file.fingerprint.to_string())),
                );
            }
        }
        for copy in files_in(&self.copies) {
            if !named.contains(&copy) && is_older(&copy, GRACE) {
                let _ = fs::remove_file(copy);
            }
        }
    }

    pub fn list(&self, snapshot: &WorkSnapshot) -> Option<List> {
        if snapshot.files == 0 {
            return Some(List::new());
        }
        decode(&fs::read(self.lists.join(snapshot.tree.to_string())).ok()?)
    }

    pub fn read(&self, file: Listed) -> OnDisk {
        if file.fingerprint == Digest::default() {
            return OnDisk::Missing;
        }
        let bytes = fs::read(self.copies.join(file.fingerprint.to_string()))
            .ok()
            .filter(|_| file.is_kept);
        match bytes.and_then(|bytes| decode(&bytes)) {
            Some(Copy::File { bytes, executable }) => OnDisk::File { bytes, executable },
            Some(Copy::Link(target)) => OnDisk::Symlink(target),
            None => OnDisk::Unreadable("no snapshot has it as it was before".to_owned()),
        }
    }
}

//! Copies of the uncommitted files as they stood at the edges of turns and rounds.
//!
//! They hold secrets and all, so they lie beside the store and not in it, for their owner only.
//! A list names each file's copy by its fingerprint, so equal content is kept once.

mod expiry;
mod lists;

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub(crate) use expiry::LIFETIME;
pub use expiry::SnapshotHoldings;
use lanelog_events::store::Store;
use lanelog_events::{Digest, RepoPath, Settings, WorkSnapshot};
use lanelog_system::files::{OnDisk, create_private_folder, native, read_entry, write_whole};
pub(crate) use lists::{FileMode, List, Listed};

use crate::gate::{Tree, content_fingerprint, ignored_judges};
use crate::workspace::Workspace;
use crate::{Error, Result};

const LARGEST_FILE: u64 = 32 << 20;
/// Of what one snapshot adds.
const MOST_BYTES: u64 = 256 << 20;
const NOT_KEPT: &str = "not kept: no snapshot has it, since it was too large or snapshots were off";

pub(crate) struct Snapshots {
    folder: PathBuf,
}

pub(crate) struct Taken {
    pub name: Digest,
    pub list: List,
    pub too_large: Vec<RepoPath>,
}

impl Snapshots {
    pub fn beside(store: &Store) -> Self {
        let mut folder = store.root().components().as_path().as_os_str().to_owned();
        folder.push("-snapshots");
        Self {
            folder: folder.into(),
        }
    }

    fn copy_place(&self, fingerprint: Digest) -> PathBuf {
        self.folder.join("copies").join(fingerprint.to_string())
    }

    fn list_place(&self, name: Digest) -> PathBuf {
        self.folder.join("lists").join(name.to_string())
    }

    /// While it is held, nothing expires.
    pub fn hold(&self) -> Result<File> {
        let hold = || {
            create_private_folder(&self.folder.join("copies"))?;
            create_private_folder(&self.folder.join("lists"))?;
            let folder = File::open(&self.folder)?;
            folder.lock_shared().map(|()| folder)
        };
        hold().map_err(Error::io(&self.folder))
    }

    /// `annotate` may add to each file's entry. With snapshots off, only the list is written.
    pub fn take(
        &self,
        root: &Path,
        settings: &Settings,
        tree: &Tree,
        annotate: &dyn Fn(&RepoPath, &mut Listed),
    ) -> Result<Taken> {
        let mut taken = Taken {
            name: Digest::default(),
            list: List::new(),
            too_large: Vec::new(),
        };
        if tree.dirty.is_empty() {
            self.expire(0);
            return Ok(taken);
        }
        let hold = self.hold()?;
        let mut added = 0;
        for (path, &fingerprint) in &tree.dirty {
            let mut listed = Listed::ABSENT;
            let file = root.join(native(path));
            if fingerprint != Digest::default() {
                let metadata = file.symlink_metadata().ok();
                let mode = FileMode(metadata.as_ref().map_or(0, MetadataExt::mode));
                let size = metadata.map_or(0, |found| found.len());
                listed = Listed::new(fingerprint, mode);
                let is_wanted = mode.has_content() && !settings.without_snapshots;
                if is_wanted && !self.has_copy(fingerprint, size) {
                    if size > LARGEST_FILE.min(MOST_BYTES - added) {
                        taken.too_large.push(path.clone());
                    } else if self.copy(&read_entry(&file), fingerprint)? {
                        added += size;
                    }
                }
            }
            annotate(path, &mut listed);
            taken.list.insert(path.clone(), listed);
        }
        let (name, list_bytes) = self.write_list(&taken.list)?;
        taken.name = name;
        drop(hold);
        self.expire(added + list_bytes);
        Ok(taken)
    }

    /// A power cut may have left one short.
    fn has_copy(&self, fingerprint: Digest, size: u64) -> bool {
        self.copy_place(fingerprint)
            .metadata()
            .is_ok_and(|copy| copy.len() == size)
    }

    /// False if the file has changed since it was given that fingerprint.
    fn copy(&self, found: &OnDisk, fingerprint: Digest) -> Result<bool> {
        match found
            .bytes()
            .filter(|_| content_fingerprint(found) == Some(fingerprint))
        {
            Some(bytes) => write_whole(&self.copy_place(fingerprint), bytes, 0o600)?,
            None => return Ok(false),
        }
        Ok(true)
    }

    /// Keeps a version so that it outlasts a power cut, once [`Self::save_list`] has named it.
    pub fn save(&self, found: &OnDisk, mode: FileMode) -> Result<Listed> {
        let Some(fingerprint) = content_fingerprint(found) else {
            return Ok(Listed::ABSENT);
        };
        let listed = Listed::new(fingerprint, mode);
        if self.read(&listed) != *found {
            self.copy(found, fingerprint)?;
        }
        sync(&self.copy_place(fingerprint))?;
        Ok(listed)
    }

    pub fn read(&self, file: &Listed) -> OnDisk {
        if file.is_absent() {
            return OnDisk::Missing;
        }
        if file.mode.is_folder() {
            return OnDisk::Folder;
        }
        let copy = fs::read(self.copy_place(file.fingerprint)).ok();
        copy.map(|bytes| file.mode.with_content(bytes))
            .filter(|found| content_fingerprint(found) == Some(file.fingerprint))
            .unwrap_or(OnDisk::Unreadable(NOT_KEPT.to_owned()))
    }
}

fn sync(path: &Path) -> Result<()> {
    File::open(path)
        .and_then(|file| file.sync_all())
        .map_err(Error::io(path))
}

/// The base of a cross-check. `list` is absent if no snapshot could be taken, and is then missed
/// when it is read.
pub(crate) fn cross_check_base(
    workspace: &Workspace,
    settings: &Settings,
    tree: &Tree,
    list: Option<Digest>,
) -> Option<WorkSnapshot> {
    (!settings.checks.is_empty()).then(|| WorkSnapshot {
        tree: tree.digest(),
        head: tree.head.clone(),
        files: tree.dirty.len() as u32,
        // Where they cannot be listed, all count as new.
        ignored_judges: ignored_judges(workspace, settings).unwrap_or_default(),
        list: list.unwrap_or(tree.digest()),
    })
}

/// What a person must know of them. `store` is the store's folder, as it is to be shown.
pub fn about_snapshots(store: &str) -> String {
    format!(
        "At the start and the end of each turn, a snapshot of the changed and untracked files is copied to {store}-snapshots, \
         including any secrets, so that `lanelog undo` can bring them back. Ignored files are not copied, and a file over 32 MiB is reported as not kept. \
         The copies are for you only and are never exported or shared. They expire after 14 days, or beyond 1 GiB. \
         `record.snapshots = false` turns them off, and `lanelog gc --snapshots` removes them now."
    )
}

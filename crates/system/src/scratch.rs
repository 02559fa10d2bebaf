//! Temporary folders. Each is locked while it is in use, so one that a kill left can be told apart.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::removal::remove_tree;
use crate::{Error, Result};

const PREFIX: &str = "lanelog-tmp.";

pub struct Scratch {
    path: PathBuf,
    _lock: File,
}

impl Scratch {
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = remove_tree(&self.path);
    }
}

/// A private folder that goes when the work does.
pub fn scratch() -> Result<Scratch> {
    let place = std::env::temp_dir();
    let make = || loop {
        let folder = tempfile::Builder::new()
            .prefix(PREFIX)
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir_in(place.canonicalize()?)?;
        let path = folder.keep();
        // Until it is locked, `gc` may take it for abandoned.
        let Some(lock) = lanelog_events::store::if_present(File::open(&path))? else {
            continue;
        };
        // Where there are no locks, `gc` gets none either, and leaves it alone.
        let _ = lock.lock();
        if path.exists() {
            return Ok(Scratch { path, _lock: lock });
        }
    };
    make().map_err(Error::io(&place))
}

pub fn is_named_so(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()))
}

/// The lock of a scratch folder of this person's whose process has gone.
pub fn lock_if_abandoned(path: &Path) -> Option<File> {
    let found = path.symlink_metadata().ok()?;
    let is_mine = found.uid() == rustix::process::geteuid().as_raw();
    if !is_named_so(path) || !found.is_dir() || !is_mine {
        return None;
    }
    File::open(path).ok().filter(|file| file.try_lock().is_ok())
}

pub fn abandoned() -> Vec<PathBuf> {
    let entries = fs::read_dir(std::env::temp_dir()).into_iter().flatten();
    entries
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| lock_if_abandoned(path).is_some())
        .collect()
}

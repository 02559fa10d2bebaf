//! Named locks, so that an effect has one owner. The kernel frees one when its process dies.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::process::{Limit, Stop, is_interrupted};
use crate::{Error, Result};

pub struct Claim {
    file: File,
    path: PathBuf,
}

impl Claim {
    /// `None` while another process has it.
    pub fn attempt(folder: &Path, name: &str) -> Result<Option<Self>> {
        let path = folder.join(name);
        let attempt = || {
            crate::files::create_private_folder(folder)?;
            let file = File::options()
                .write(true)
                .create(true)
                .truncate(false)
                .mode(0o600)
                .open(&path)?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => return Ok(None),
                locked => locked?,
            }
            // Its last owner removes the file, and a lock on a removed file excludes nobody.
            let inode = file.metadata()?.ino();
            let is_current = fs::metadata(&path).is_ok_and(|named| named.ino() == inode);
            Ok(is_current.then(|| Self {
                file,
                path: path.clone(),
            }))
        };
        attempt().map_err(Error::io(&path))
    }

    /// Says on whose behalf it is held.
    pub fn sign(self, holder: &str) -> Result<Self> {
        self.file
            .set_len(0)
            .and_then(|()| self.file.write_all_at(holder.as_bytes(), 0))
            .map_err(Error::io(&self.path))?;
        Ok(self)
    }

    /// `None` once it has been let go.
    pub fn signature(folder: &Path, name: &str) -> Option<String> {
        fs::read_to_string(folder.join(name)).ok()
    }

    /// Whether some process has it. This writes nothing, so it works inside the sandbox.
    pub fn is_held(folder: &Path, name: &str) -> bool {
        File::open(folder.join(name))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// `None` if the limit passes first.
    pub fn wait(folder: &Path, name: &str, limit: Limit, stop: &Stop) -> Result<Option<Self>> {
        tracing::debug!(name, "waiting for another gate, if one has this claim");
        loop {
            match Self::attempt(folder, name)? {
                None if is_interrupted() || stop.is_set() => return Err(Error::interrupted()),
                None if !limit.has_passed() => std::thread::sleep(Duration::from_millis(10)),
                claim => return Ok(claim),
            }
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
        let _ = self.file.unlock();
    }
}

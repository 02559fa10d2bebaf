//! The store's one lock, and the note that writers leave in its file.
//!
//! The note is never synced, and nothing is lost without it. It names the last writer's process,
//! and the link of the last batch known to be synced, which spares others a sync of their own.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::error::Context;
use super::{Access, DiskFile, LockMode, Store, StoreError, if_present};
use crate::Digest;

const PATIENCE: Duration = Duration::from_secs(20);
const LONGEST_NAP: Duration = Duration::from_millis(2);
const SYNCED_AT: u64 = 0;
const PROCESS_AT: u64 = 32;

#[derive(Clone)]
pub(super) struct Lock {
    file: Arc<dyn DiskFile>,
    path: PathBuf,
}

pub(super) struct Held {
    file: Arc<dyn DiskFile>,
    /// The link of the last batch known to be synced.
    pub synced: Option<Digest>,
}

impl Lock {
    pub fn create(store: &Store) -> Result<Self, StoreError> {
        let path = store.root.join("lock");
        Ok(Self {
            file: store.disk.open(&path, Access::Write).at(&path)?.into(),
            path,
        })
    }

    /// For a reader, which creates nothing. No lock file means that no writer has been here.
    pub fn existing(store: &Store) -> Result<Option<Self>, StoreError> {
        let path = store.root.join("lock");
        let file = if_present(store.disk.open(&path, Access::Read)).at(&path)?;
        Ok(file.map(|file| Self {
            file: file.into(),
            path,
        }))
    }

    pub fn acquire(&self, mode: LockMode) -> Result<Held, StoreError> {
        let started = Instant::now();
        let mut nap = Duration::from_micros(50);
        while !self.file.acquire(mode).at(&self.path)? {
            if started.elapsed() > PATIENCE {
                return Err(StoreError::Locked {
                    seconds: PATIENCE.as_secs(),
                    holder: self.holder(),
                });
            }
            std::thread::sleep(nap);
            nap = (nap * 2).min(LONGEST_NAP);
        }
        let note = self.note::<36>(SYNCED_AT);
        let process = std::process::id().to_le_bytes();
        let synced = note
            .and_then(|note| note.first_chunk().copied())
            .map(Digest);
        let held = Held {
            file: self.file.clone(),
            synced,
        };
        if mode == LockMode::Exclusive && note.is_none_or(|note| !note.ends_with(&process)) {
            self.file.write(&process, PROCESS_AT).at(&self.path)?;
        }
        Ok(held)
    }

    fn holder(&self) -> String {
        match self.note(PROCESS_AT).map(u32::from_le_bytes) {
            Some(process) if self.file.acquire(LockMode::Shared).is_ok_and(|free| !free) => {
                format!("process {process}")
            }
            _ => {
                let _ = self.file.release();
                "a process that is reading it".to_owned()
            }
        }
    }

    pub fn synced(&self) -> Option<Digest> {
        self.note(SYNCED_AT).map(Digest)
    }

    pub fn note_synced(&self, link: &Digest) {
        let _ = self.file.write(&link.0, SYNCED_AT);
    }

    fn note<const N: usize>(&self, offset: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        (self.file.read_into(&mut bytes, offset).ok()? == N).then_some(bytes)
    }
}

impl Drop for Held {
    // Closing the file is not enough: a child between fork and exec holds a copy.
    fn drop(&mut self) {
        let _ = self.file.release();
    }
}

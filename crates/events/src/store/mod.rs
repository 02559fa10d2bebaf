//! The store: an append-only log, with facts and texts beside it.
//! `docs/log-format.md` has the bytes.

mod blob;
mod cursor;
mod disk;
mod error;
mod frame;
mod lock;
mod pieces;
mod recent;
mod record;
mod salvage;
mod sharing;
mod verify;
mod writer;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

pub use blob::{BlobKind, BlobWriter};
pub use cursor::Head;
pub use disk::{Access, Disk, DiskFile, LockMode, RealDisk};
use error::Context;
pub use error::{Damage, Fault, StoreError};
pub use frame::{
    Batch, Entry, FORMAT, Frame, Header, chain, internal_frame, internal_payload, parse_frame,
};
pub use record::{Batches, Events, Query, Record};
pub use salvage::Salvage;
pub use verify::{Audit, Problem, Verification};
pub use writer::{Hold, Writer};

use crate::{Digest, Key, Seq};

const SEGMENT_SUFFIX: &str = ".seg";

/// A folder that holds a record. Cloning it is cheap, and opens nothing.
#[derive(Clone)]
pub struct Store {
    disk: Arc<dyn Disk>,
    root: PathBuf,
    segment_bytes: u64,
    /// Places that readers have passed, so that the next need not start at the head of a segment.
    landmarks: Arc<Mutex<BTreeMap<Seq, Head>>>,
}

impl Store {
    /// A store that need not exist yet: it reads as empty until the first write creates it.
    pub fn at(root: impl Into<PathBuf>) -> Self {
        Self::on(Arc::new(RealDisk), root, 4 << 20)
    }

    /// A store on any disk. A segment is sealed once it holds `segment_bytes`.
    pub fn on(disk: Arc<dyn Disk>, root: impl Into<PathBuf>, segment_bytes: u64) -> Self {
        Self {
            disk,
            root: root.into(),
            segment_bytes,
            landmarks: Arc::default(),
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Reads the key, creating the store on first use.
    pub fn key(&self) -> Result<Key, StoreError> {
        let path = self.root.join("key");
        let bytes = match self.read(&path)? {
            Some(bytes) => bytes,
            None => self.create(&path)?,
        };
        bytes
            .try_into()
            .map(Key)
            .map_err(|_| StoreError::BadKey { path })
    }

    /// The key comes last, so a store that has one has everything else.
    fn create(&self, key_path: &Path) -> Result<Vec<u8>, StoreError> {
        for folder in ["log", "facts", "texts", "tmp"] {
            self.create_folder(&self.root.join(folder))?;
        }
        let lock = lock::Lock::create(self)?;
        let _held = lock.acquire(LockMode::Exclusive)?;
        if let Some(bytes) = self.read(key_path)? {
            return Ok(bytes);
        }
        let key = random().at(key_path)?.0;
        self.sync_folder(
            self.root
                .parent()
                .filter(|parent| *parent != Path::new(""))
                .unwrap_or(&self.root),
        )?;
        self.write_whole(key_path, &key)?;
        Ok(key.to_vec())
    }

    fn landmarks(&self) -> MutexGuard<'_, BTreeMap<Seq, Head>> {
        self.landmarks.lock().expect("no holder of the lock panics")
    }

    /// Whether the log still has this place, as it would not after being cut or replaced.
    fn holds(&self, head: &Head) -> bool {
        let read = || {
            let file = self
                .disk
                .open(&self.segment_path(head.segment), Access::Read)
                .ok()?;
            let mut bytes =
                vec![0; head.end.min(file.size().ok()?).checked_sub(head.start)? as usize];
            file.read_into(&mut bytes, head.start).ok()?;
            Some(parse_frame(&bytes).ok()?.link())
        };
        read() == Some(head.link)
    }

    /// The first sequence number of each segment, in order.
    fn segments(&self) -> Result<Vec<Seq>, StoreError> {
        let names = self.list(&self.root.join("log"))?;
        let mut firsts: Vec<Seq> = names
            .iter()
            .filter_map(|name| name.strip_suffix(SEGMENT_SUFFIX)?.parse().ok())
            .collect();
        firsts.sort();
        Ok(firsts)
    }

    fn segment_path(&self, first: Seq) -> PathBuf {
        self.root.join("log").join(segment_name(first))
    }

    fn list(&self, folder: &Path) -> Result<Vec<String>, StoreError> {
        Ok(if_present(self.disk.list(folder))
            .at(folder)?
            .unwrap_or_default())
    }

    fn read(&self, path: &Path) -> Result<Option<Vec<u8>>, StoreError> {
        if_present(
            self.disk
                .open(path, Access::Read)
                .and_then(|file| file.read_from(0)),
        )
        .at(path)
    }

    fn file_size(&self, path: &Path) -> Result<Option<u64>, StoreError> {
        let file = self.disk.open(path, Access::Read);
        if_present(file.and_then(|file| file.size())).at(path)
    }

    /// Writes a file so that, even after a power cut, it is whole or absent.
    fn write_whole(&self, path: &Path, bytes: &[u8]) -> Result<(), StoreError> {
        let mut writer = BlobWriter::new(self)?;
        writer.append(bytes)?;
        writer.publish(path)
    }

    fn create_folder(&self, path: &Path) -> Result<(), StoreError> {
        self.disk.create_folder(path).at(path)
    }

    fn sync_folder(&self, path: &Path) -> Result<(), StoreError> {
        self.disk.sync_folder(path).at(path)
    }
}

fn segment_name(first: Seq) -> String {
    format!("{first:020}{SEGMENT_SUFFIX}")
}

/// 32 bytes from the system's source of randomness.
pub fn random() -> io::Result<Digest> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(Digest(bytes))
}

/// Turns "no such file" into `None`.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

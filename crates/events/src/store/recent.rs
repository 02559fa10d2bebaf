//! Finds the earlier facts that a new one is like.
//! It is cache: without it, a fact is written whole.

use std::cmp::Reverse;
use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::error::Context;
use super::{Access, Store, StoreError, if_present};
use crate::{Digest, decode, encode};

const MOST_REMEMBERED: usize = 512;
const SKETCH_LENGTH: usize = 16;

/// The lowest checksums of a fact's chunks. Facts that share most chunks share most of these.
#[derive(Serialize, Deserialize)]
pub(super) struct Sketch(Vec<u32>);

impl Sketch {
    pub fn of(chunks: &[&[u8]]) -> Self {
        let mut checksums = Vec::from_iter(chunks.iter().map(|chunk| crc32fast::hash(chunk)));
        checksums.sort_unstable();
        checksums.dedup();
        checksums.truncate(SKETCH_LENGTH);
        Self(checksums)
    }

    fn shared_with(&self, other: &Self) -> usize {
        let is_shared = |checksum: &&u32| other.0.binary_search(checksum).is_ok();
        self.0.iter().filter(is_shared).count()
    }
}

/// The newest comes first. The log names each, so a fact leans only on those that came before it.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct RecentFacts(Vec<(Digest, Sketch)>);

fn path(store: &Store) -> PathBuf {
    store.root.join("cache/recent-facts")
}

impl RecentFacts {
    pub fn read(store: &Store) -> Self {
        let bytes = store.read(&path(store)).ok().flatten();
        bytes.and_then(|bytes| decode(&bytes)).unwrap_or_default()
    }

    /// Call it under the lock.
    pub fn save(&self, store: &Store) -> io::Result<()> {
        store.disk.create_folder(&store.root.join("cache"))?;
        let bytes = encode(self);
        let file = store.disk.open(&path(store), Access::Write)?;
        file.write(&bytes, 0)?;
        file.truncate(bytes.len() as u64)
    }

    pub fn forget(store: &Store) -> Result<(), StoreError> {
        if Self::read(store).0.is_empty() {
            return Ok(());
        }
        let path = path(store);
        if_present(store.disk.remove(&path)).at(&path).map(drop)
    }

    pub fn add(&mut self, digest: Digest, sketch: Sketch) {
        self.0.insert(0, (digest, sketch));
        self.0.truncate(MOST_REMEMBERED);
    }

    /// The likest first, and of equals the newest.
    pub fn most_like(&self, sketch: &Sketch) -> impl Iterator<Item = Digest> + use<> {
        let mut alike: Vec<(usize, Digest)> = self
            .0
            .iter()
            .map(|(digest, other)| (sketch.shared_with(other), *digest))
            .filter(|(shared, _)| *shared > 0)
            .collect();
        alike.sort_by_key(|(shared, _)| Reverse(*shared));
        alike.into_iter().map(|(_, digest)| digest)
    }
}

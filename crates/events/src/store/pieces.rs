//! Reads a fact, whether it lies whole in one file or in pieces that it shares with earlier facts.
//!
//! A `.pieces` file holds the bytes that no earlier fact had, and ends in a root that says where
//! each piece lies. A long list of places is itself kept in pieces, so an edit adds little to it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::error::Context;
use super::{Access, BlobKind, Store, StoreError, if_present};
use crate::layout::write_onto;
use crate::{Digest, decode};

/// Each list is a fraction of what it describes, so no fact comes near this.
const DEEPEST: u8 = 32;

/// A file in `facts/`. It never changes once it has its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum FactFile {
    Whole(Digest),
    Pieces(Digest),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Place {
    pub file: FactFile,
    pub offset: u64,
    pub length: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Root {
    pub fact_bytes: u64,
    /// How many lists lie between these places and the fact's own bytes.
    pub depth: u8,
    pub places: Vec<Place>,
}

/// The fact or one of its lists, and where those bytes lie.
pub(super) struct Level {
    pub bytes: Vec<u8>,
    pub places: Vec<Place>,
}

impl Root {
    /// The end of a `.pieces` file: the root, its length and its CRC32.
    pub fn to_trailer(&self) -> Vec<u8> {
        let mut trailer = write_onto(Vec::new(), self);
        let length = trailer.len() as u32;
        let checksum = crc32fast::hash(&trailer);
        trailer.extend(length.to_le_bytes());
        trailer.extend(checksum.to_le_bytes());
        trailer
    }

    fn at_end_of(file: &[u8]) -> Option<Self> {
        let (rest, checksum) = file.split_last_chunk()?;
        let (rest, length) = rest.split_last_chunk()?;
        let start = rest
            .len()
            .checked_sub(u32::from_le_bytes(*length) as usize)?;
        if crc32fast::hash(&rest[start..]) != u32::from_le_bytes(*checksum) {
            return None;
        }
        decode::<Self>(&rest[start..]).filter(|root| root.depth <= DEEPEST)
    }
}

/// No count comes first, since it would make the list's first piece new at every edit.
pub(super) fn list_of(places: &[Place]) -> Vec<u8> {
    places.iter().fold(Vec::new(), write_onto)
}

fn places_in(mut list: &[u8]) -> Option<Vec<Place>> {
    let mut places = Vec::new();
    while !list.is_empty() {
        let (place, rest) = postcard::take_from_bytes(list).ok()?;
        places.push(place);
        list = rest;
    }
    Some(places)
}

impl Store {
    pub(super) fn fact_path(&self, file: FactFile) -> PathBuf {
        match file {
            FactFile::Whole(digest) => self.blob_path(BlobKind::Fact, &digest),
            FactFile::Pieces(digest) => self
                .blob_path(BlobKind::Fact, &digest)
                .with_extension("pieces"),
        }
    }

    /// `None` if it is missing, or cannot be put together. The caller checks its digest.
    pub(super) fn read_fact(&self, digest: Digest) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(self.levels(digest)?.pop().map(|fact| fact.bytes))
    }

    pub(super) fn root_of(&self, digest: Digest) -> Result<Option<Root>, StoreError> {
        let file = self.read(&self.fact_path(FactFile::Pieces(digest)))?;
        Ok(file.and_then(|file| Root::at_end_of(&file)))
    }

    /// A fact's lists and then the fact, or nothing if any of them cannot be read.
    pub(super) fn levels(&self, digest: Digest) -> Result<Vec<Level>, StoreError> {
        let file = FactFile::Whole(digest);
        if let Some(bytes) = self.read(&self.fact_path(file))? {
            let places = vec![Place {
                file,
                offset: 0,
                length: bytes.len() as u64,
            }];
            return Ok(vec![Level { bytes, places }]);
        }
        let Some(root) = self.root_of(digest)? else {
            return Ok(Vec::new());
        };
        let mut levels: Vec<Level> = Vec::new();
        for _ in 0..=root.depth {
            let places = match levels.last() {
                Some(list) => places_in(&list.bytes),
                None => Some(root.places.clone()),
            };
            let Some(places) = places else {
                return Ok(Vec::new());
            };
            let Some(bytes) = self.join(&places, root.fact_bytes)? else {
                return Ok(Vec::new());
            };
            levels.push(Level { bytes, places });
        }
        Ok(levels)
    }

    /// The bytes at these places. Each file is opened once.
    fn join(&self, places: &[Place], most: u64) -> Result<Option<Vec<u8>>, StoreError> {
        let mut total: u64 = 0;
        let mut pieces = Vec::with_capacity(places.len());
        for place in places {
            pieces.push((place, total as usize));
            total = total.saturating_add(place.length);
        }
        // A damaged list can ask for any amount.
        let mut joined = Vec::new();
        if total > most || joined.try_reserve_exact(total as usize).is_err() {
            return Ok(None);
        }
        joined.resize(total as usize, 0);
        pieces.sort_by_key(|(place, _)| place.file);
        for of_one_file in pieces.chunk_by(|(one, _), (other, _)| one.file == other.file) {
            let path = self.fact_path(of_one_file[0].0.file);
            let Some(file) = if_present(self.disk.open(&path, Access::Read)).at(&path)? else {
                return Ok(None);
            };
            let size = file.size().at(&path)?;
            for (place, start) in of_one_file {
                if place.offset.saturating_add(place.length) > size {
                    return Ok(None);
                }
                let target = &mut joined[*start..][..place.length as usize];
                file.read_into(target, place.offset).at(&path)?;
            }
        }
        Ok(Some(joined))
    }
}

//! Writes facts, leaving out the bytes that an earlier fact already has.
//!
//! Bytes are cut into chunks where their content says, so an edit changes only the chunk that it
//! falls in. Reading does not depend on where the cuts were made.

use std::collections::HashMap;

use fastcdc::v2020::FastCDC;

use super::pieces::{FactFile, Level, Place, Root, list_of};
use super::recent::{RecentFacts, Sketch};
use super::{BlobKind, Store, StoreError};
use crate::{Digest, References};

/// The shortest is several times a place, so each list is shorter than what it describes.
const SHORTEST_CHUNK: usize = 192;
const USUAL_CHUNK: usize = 512;
const LONGEST_CHUNK: usize = 2048;
const MOST_PLACES_IN_ROOT: usize = 12;

/// Another earlier fact is read only while more than this would have to be written.
const LITTLE: usize = 4 << 10;
const MOST_MODELS: usize = 4;

fn chunks(bytes: &[u8]) -> Vec<&[u8]> {
    FastCDC::new(bytes, SHORTEST_CHUNK, USUAL_CHUNK, LONGEST_CHUNK)
        .map(|chunk| &bytes[chunk.offset..][..chunk.length])
        .collect()
}

/// Where the store already has each chunk.
#[derive(Default)]
struct Known(HashMap<[u8; 32], Place>);

impl Known {
    fn learn(&mut self, level: &Level) {
        let mut places = level.places.iter().copied();
        let mut place = places.next();
        // How far into that place the next chunk starts.
        let mut start = 0;
        for chunk in chunks(&level.bytes) {
            while let Some(passed) = place.filter(|place| place.length <= start) {
                start -= passed.length;
                place = places.next();
            }
            let length = chunk.len() as u64;
            if let Some(place) = place.filter(|place| start + length <= place.length) {
                self.0.entry(Digest::of(chunk).0).or_insert(Place {
                    file: place.file,
                    offset: place.offset + start,
                    length,
                });
            }
            start += length;
        }
    }

    fn place_of(&self, chunk: &[u8]) -> Option<Place> {
        self.0.get(&Digest::of(chunk).0).copied()
    }

    fn bytes_lacking(&self, chunks: &[&[u8]]) -> usize {
        let lacking = chunks.iter().filter(|chunk| self.place_of(chunk).is_none());
        lacking.map(|chunk| chunk.len()).sum()
    }
}

/// A `.pieces` file in the making.
struct Draft {
    name: FactFile,
    bytes: Vec<u8>,
    known: Known,
}

impl Draft {
    /// Takes in the chunks that are new, and says where all of them lie.
    fn place(&mut self, chunks: &[&[u8]]) -> Vec<Place> {
        let mut places: Vec<Place> = Vec::new();
        for chunk in chunks {
            let known = self.known.place_of(chunk);
            let place = known.unwrap_or_else(|| self.add(chunk));
            match places.last_mut() {
                Some(last)
                    if last.file == place.file && last.offset + last.length == place.offset =>
                {
                    last.length += place.length;
                }
                _ => places.push(place),
            }
        }
        places
    }

    fn add(&mut self, chunk: &[u8]) -> Place {
        let offset = self.bytes.len() as u64;
        self.bytes.extend_from_slice(chunk);
        Place {
            file: self.name,
            offset,
            length: chunk.len() as u64,
        }
    }

    fn finish(mut self, fact: &[&[u8]]) -> Vec<u8> {
        let mut root = Root {
            fact_bytes: fact.iter().map(|chunk| chunk.len() as u64).sum(),
            depth: 0,
            places: self.place(fact),
        };
        while root.places.len() > MOST_PLACES_IN_ROOT {
            root.places = self.place(&chunks(&list_of(&root.places)));
            root.depth += 1;
        }
        self.bytes.extend(root.to_trailer());
        self.bytes
    }
}

impl Store {
    /// Makes every fact that these events name durable. One that is already here is not written
    /// again. If any was written, it returns the recent facts, to be saved once the log names it.
    pub(super) fn put_facts(
        &self,
        references: &References,
    ) -> Result<Option<RecentFacts>, StoreError> {
        let mut recent = None;
        let mut name_may_be_unsynced = false;
        for fact in &references.facts {
            let Some(digest) = fact.beside() else {
                continue;
            };
            // Writing a fact syncs the folder, and so every name before it.
            name_may_be_unsynced = self.has_fact(digest)?;
            if !name_may_be_unsynced {
                let bytes = fact.bytes().ok_or(StoreError::BadFact(digest))?;
                let recent = recent.get_or_insert_with(|| RecentFacts::read(self));
                self.write_fact(digest, &bytes, recent)?;
            }
        }
        // Whoever wrote it may have been killed between the rename and the folder's sync.
        if name_may_be_unsynced {
            self.sync_folder(&self.root.join(BlobKind::Fact.folder()))?;
        }
        Ok(recent)
    }

    /// A `.pieces` file proves nothing alone, since a salvage may have moved what it leans on.
    fn has_fact(&self, digest: Digest) -> Result<bool, StoreError> {
        let whole = self.fact_path(FactFile::Whole(digest));
        Ok(self.file_size(&whole)?.is_some() || !self.sound_levels(digest)?.is_empty())
    }

    fn sound_levels(&self, digest: Digest) -> Result<Vec<Level>, StoreError> {
        let levels = self.levels(digest)?;
        let is_sound = levels
            .last()
            .is_some_and(|fact| Digest::of(&fact.bytes) == digest);
        Ok(if is_sound { levels } else { Vec::new() })
    }

    fn write_fact(
        &self,
        digest: Digest,
        bytes: &[u8],
        recent: &mut RecentFacts,
    ) -> Result<(), StoreError> {
        let chunks = chunks(bytes);
        let sketch = Sketch::of(&chunks);
        let mut known = Known::default();
        let mut lacking = bytes.len();
        for model in recent.most_like(&sketch).take(MOST_MODELS) {
            for level in self.sound_levels(model)? {
                known.learn(&level);
            }
            lacking = known.bytes_lacking(&chunks);
            if lacking <= LITTLE {
                break;
            }
        }
        recent.add(digest, sketch);

        let name = FactFile::Pieces(digest);
        let path = self.fact_path(name);
        // A file that no longer gives its fact may still hold pieces of others, so it stays.
        let is_name_taken = self.file_size(&path)?.is_some();
        if is_name_taken || bytes.len() - lacking < LITTLE {
            return self.write_whole(&self.fact_path(FactFile::Whole(digest)), bytes);
        }
        let draft = Draft {
            name,
            bytes: Vec::new(),
            known,
        };
        self.write_whole(&path, &draft.finish(&chunks))
    }
}

//! The secrets that a store has seen, by digests under its key, so that a later process knows them.
//!
//! The file is a series of records: two bytes of a value's length, four of a tag that its last bytes
//! give, and sixteen of its keyed digest. The tag spares nearly every place in a text the digest.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use lanelog_events::{Key, Keyed};

use super::redact::TAIL;

const RECORD_BYTES: usize = 22;
const TAG_BITS: u32 = 24;
const FILTER_BITS: u32 = 18;

pub struct Remembered {
    key: Key,
    path: PathBuf,
    file: Option<File>,
    multiplier: u64,
    values: HashMap<u32, Vec<(usize, Keyed)>>,
    /// Whether any tag begins with these bits.
    filter: Vec<bool>,
}

impl Remembered {
    /// A file that is missing or cannot be read holds nothing.
    pub fn load(path: &Path, key: &Key) -> Self {
        let seed = key.digest(b"tags of secrets").0;
        let mut remembered = Self {
            key: key.clone(),
            path: path.to_owned(),
            file: None,
            multiplier: u64::from_le_bytes(std::array::from_fn(|index| seed[index])) | 1,
            values: HashMap::new(),
            filter: Vec::new(),
        };
        let bytes = fs::read(path).unwrap_or_default();
        for &[low, high, a, b, c, d, digest @ ..] in bytes.as_chunks::<RECORD_BYTES>().0 {
            let tag = u32::from_le_bytes([a, b, c, d]) % (1 << TAG_BITS);
            remembered.insert(
                tag,
                usize::from(u16::from_le_bytes([low, high])),
                Keyed(digest),
            );
        }
        remembered
    }

    fn tag(&self, tail: &[u8; TAIL]) -> u32 {
        let mut word = [0; 8];
        word[..TAIL].copy_from_slice(tail);
        (u64::from_le_bytes(word).wrapping_mul(self.multiplier) >> (u64::BITS - TAG_BITS)) as u32
    }

    /// Returns whether it is new.
    fn insert(&mut self, tag: u32, length: usize, digest: Keyed) -> bool {
        self.filter.resize(1 << FILTER_BITS, false);
        self.filter[(tag >> (TAG_BITS - FILTER_BITS)) as usize] = true;
        let alike = self.values.entry(tag).or_default();
        let is_new = !alike.contains(&(length, digest));
        alike.extend(is_new.then_some((length, digest)));
        is_new
    }

    /// A store that cannot be written to takes no text either, so a failure here loses nothing.
    pub fn add(&mut self, value: &[u8]) {
        let (Some(tail), Ok(length)) = (value.last_chunk(), u16::try_from(value.len())) else {
            return;
        };
        let (tag, digest) = (self.tag(tail), self.key.digest(value));
        if !self.insert(tag, value.len(), digest) {
            return;
        }
        if self.file.is_none() {
            self.file = open_at_a_record(&self.path).ok();
        }
        let record = [&length.to_le_bytes()[..], &tag.to_le_bytes(), &digest.0].concat();
        let _ = self.file.as_mut().map(|file| file.write_all(&record));
    }

    pub fn find(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        if self.values.is_empty() {
            return found;
        }
        for (start, tail) in bytes.array_windows::<TAIL>().enumerate() {
            let tag = self.tag(tail);
            if !self.filter[(tag >> (TAG_BITS - FILTER_BITS)) as usize] {
                continue;
            }
            let end = start + TAIL;
            let mut lengths = Vec::from_iter(
                self.values
                    .get(&tag)
                    .into_iter()
                    .flatten()
                    .map(|(length, _)| *length),
            );
            lengths.sort_unstable();
            lengths.dedup();
            for length in lengths.into_iter().filter(|length| *length <= end) {
                let digest = self.key.digest(&bytes[end - length..end]);
                if self.values[&tag].contains(&(length, digest)) {
                    found.push(end - length..end);
                }
            }
        }
        found
    }
}

/// A full disk may have left half a record at its end.
fn open_at_a_record(path: &Path) -> std::io::Result<File> {
    let mut file = File::options()
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)?;
    let excess = file.metadata()?.len() as usize % RECORD_BYTES;
    file.write_all(&[0; RECORD_BYTES][..(RECORD_BYTES - excess) % RECORD_BYTES])?;
    Ok(file)
}

//! A bundle as bytes: a header, then its contents compressed. `docs/log-format.md` has the layout.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use lanelog_events::store::{Record, StoreError};
use lanelog_events::{Digest, decode, encode};

use super::Bundle;

const MAGIC: &[u8; 15] = b"lanelog bundle\n";
const VERSION: u8 = 1;
const HEADER_BYTES: usize = 64;
/// Of the contents, unpacked.
const LARGEST: u64 = 1 << 30;

#[derive(Debug, thiserror::Error)]
pub enum BundleError {
    #[error("it cannot be read: {0}")]
    Io(#[from] io::Error),
    #[error("it is not a lanelog bundle")]
    Foreign,
    #[error("it has bundle format {0}, which needs a newer lanelog")]
    Newer(u8),
    #[error("it is cut short")]
    Cut,
    #[error("it is too large: a bundle holds at most 1 GiB, unpacked")]
    TooLarge,
    #[error("it has been altered: {0}")]
    Altered(String),
    #[error(transparent)]
    Record(#[from] StoreError),
}

pub fn is_bundle(path: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    path.is_file()
        && File::open(path)
            .and_then(|mut file| file.read_exact(&mut start))
            .is_ok()
        && start == *MAGIC
}

impl Bundle {
    pub fn to_bytes(&self) -> Result<Vec<u8>, BundleError> {
        let contents = encode(&self.contents);
        if contents.len() as u64 > LARGEST {
            return Err(BundleError::TooLarge);
        }
        let packed = zstd::bulk::compress(&contents, 3)?;
        let mut bytes = MAGIC.to_vec();
        bytes.push(VERSION);
        bytes.extend((contents.len() as u64).to_le_bytes());
        bytes.extend((packed.len() as u64).to_le_bytes());
        bytes.extend(Digest::of(&packed).0);
        bytes.extend(packed);
        Ok(bytes)
    }

    /// Reads and verifies a bundle. Sizes are checked before anything is unpacked.
    pub fn open(path: &Path) -> Result<Self, BundleError> {
        let mut file = File::open(path)?;
        let mut header = Vec::new();
        let mut packed = Vec::new();
        let mut contents = Vec::new();
        file.by_ref()
            .take(HEADER_BYTES as u64)
            .read_to_end(&mut header)?;
        if header.is_empty() || !MAGIC.starts_with(&header[..header.len().min(MAGIC.len())]) {
            return Err(BundleError::Foreign);
        }
        let header: [u8; HEADER_BYTES] = header.try_into().map_err(|_| BundleError::Cut)?;
        let number_at =
            |at: usize| u64::from_le_bytes(std::array::from_fn(|index| header[at + index]));
        let size = number_at(16);
        let packed_size = number_at(24);
        if header[15] != VERSION {
            return Err(BundleError::Newer(header[15]));
        }
        if size.max(packed_size).max(file.metadata()?.len()) > LARGEST {
            return Err(BundleError::TooLarge);
        }
        if (file.take(packed_size + 1).read_to_end(&mut packed)? as u64) < packed_size {
            return Err(BundleError::Cut);
        }
        let altered = |how: &str| BundleError::Altered(how.to_owned());
        if packed.len() as u64 != packed_size || Digest::of(&packed).0 != header[32..] {
            return Err(altered("its checksum does not match"));
        }
        let unpacked = zstd::Decoder::new(&packed[..])?
            .take(size + 1)
            .read_to_end(&mut contents)
            .ok();
        let contents = decode(&contents).filter(|_| unpacked == Some(size as usize));
        let broken = |error| {
            if let StoreError::Newer { .. } = error {
                BundleError::Record(error)
            } else {
                altered("a frame in it is damaged")
            }
        };
        let contents = contents.ok_or_else(|| altered("its contents cannot be unpacked"))?;
        let bundle = Self::new(contents).map_err(broken)?;
        if let Some(problem) = bundle.verify(None).map_err(broken)?.problems.first() {
            return Err(altered(&problem.message));
        }
        Ok(bundle)
    }
}

//! What can go wrong in a store.

use std::io;
use std::path::{Path, PathBuf};

use crate::{Digest, RELEASE, Seq};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot use {}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("the log is damaged: {0}")]
    Damaged(#[from] Damage),
    #[error("this record was written by {writer}, which is newer than this lanelog ({RELEASE})")]
    Newer { writer: String },
    #[error("event {seq} is intact but is not a valid {name}")]
    Undecodable { seq: Seq, name: &'static str },
    #[error("fact {0} is missing from the record, or damaged")]
    BadFact(Digest),
    #[error("the store's key, {}, is damaged", path.display())]
    BadKey { path: PathBuf },
    #[error("the store has been locked for {seconds} s by {holder}")]
    Locked { seconds: u64, holder: String },
    #[error("a write to the store failed earlier, so this process makes no more")]
    Poisoned,
    #[error("a batch of {0} bytes is over the limit of 64 MiB")]
    TooLarge(usize),
}

/// A place where the log is not what was written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("segment {segment}, offset {offset}, event {seq}: {fault}")]
pub struct Damage {
    pub segment: String,
    pub offset: u64,
    /// The first event that cannot be trusted.
    pub seq: Seq,
    pub fault: Fault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("the frame's header is not valid")]
    Header,
    #[error("the frame is cut short")]
    Cut,
    #[error("the frame's checksum does not match")]
    Checksum,
    #[error("the frame does not hold a batch")]
    Payload,
    #[error("events are missing or out of order")]
    Gap,
    #[error("the hash chain is broken")]
    Chain,
}

pub(super) trait Context<T> {
    fn at(self, path: &Path) -> Result<T, StoreError>;
}

impl<T> Context<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, StoreError> {
        self.map_err(|source| StoreError::Io {
            path: path.to_owned(),
            source,
        })
    }
}

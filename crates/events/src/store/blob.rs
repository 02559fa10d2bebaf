//! Facts and texts: files beside the log, named by their digests.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::error::Context;
use super::{Access, DiskFile, Store, StoreError, if_present, random};
use crate::{Digest, TextRef};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum BlobKind {
    Fact,
    Text,
}

impl BlobKind {
    pub fn folder(self) -> &'static str {
        match self {
            Self::Fact => "facts",
            Self::Text => "texts",
        }
    }
}

/// Streams to a temporary file, which takes its name only once it is durable.
pub struct BlobWriter {
    store: Store,
    path: PathBuf,
    file: Box<dyn DiskFile>,
    hasher: blake3::Hasher,
}

impl BlobWriter {
    pub fn new(store: &Store) -> Result<Self, StoreError> {
        let folder = store.root.join("tmp");
        store.create_folder(&folder)?;
        let path = folder.join(format!("{:.32}", random().at(&folder)?));
        let file = store.disk.open(&path, Access::Write).at(&path)?;
        Ok(Self {
            store: store.clone(),
            path,
            file,
            hasher: blake3::Hasher::new(),
        })
    }

    pub fn written(&self) -> u64 {
        self.hasher.count()
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<(), StoreError> {
        self.file.write(bytes, self.written()).at(&self.path)?;
        self.hasher.update(bytes);
        Ok(())
    }

    pub fn finish_text(self) -> Result<TextRef, StoreError> {
        let digest = Digest(*self.hasher.finalize().as_bytes());
        let path = self.store.blob_path(BlobKind::Text, &digest);
        self.publish(&path)?;
        Ok(TextRef(digest))
    }

    pub(super) fn publish(self, path: &Path) -> Result<(), StoreError> {
        let folder = path.parent().unwrap_or(path);
        self.store.create_folder(folder)?;
        self.file.sync().at(&self.path)?;
        self.store.disk.rename(&self.path, path).at(path)?;
        self.store.sync_folder(folder)
    }
}

impl Drop for BlobWriter {
    fn drop(&mut self) {
        let _ = self.store.disk.remove(&self.path);
    }
}

impl Store {
    /// Where it is when it is whole. A fact may lie in pieces, which `Record::blob` joins.
    pub fn blob_path(&self, kind: BlobKind, digest: &Digest) -> PathBuf {
        self.root.join(kind.folder()).join(digest.to_string())
    }

    pub fn put_text(&self, text: &str) -> Result<TextRef, StoreError> {
        let mut writer = BlobWriter::new(self)?;
        writer.append(text.as_bytes())?;
        writer.finish_text()
    }

    /// Removes a text. The purge must be on record first.
    pub fn remove_text(&self, text: TextRef) -> Result<(), StoreError> {
        let path = self.blob_path(BlobKind::Text, &text.0);
        if_present(self.disk.remove(&path)).at(&path).map(drop)
    }

    /// A blob's size, if the store has it.
    pub fn blob_size(&self, kind: BlobKind, digest: &Digest) -> Result<Option<u64>, StoreError> {
        match self.file_size(&self.blob_path(kind, digest))? {
            None if kind == BlobKind::Fact => {
                Ok(self.root_of(*digest)?.map(|root| root.fact_bytes))
            }
            size => Ok(size),
        }
    }
}

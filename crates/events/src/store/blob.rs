//! Facts and texts: files beside the log, named by their digests.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::error::Context;
use super::{Access, DiskFile, Store, StoreError, if_present, random};
use crate::{Digest, References, TextRef};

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
        let path = self.blob_path(kind, digest);
        if_present(
            self.disk
                .open(&path, Access::Read)
                .and_then(|file| file.size()),
        )
        .at(&path)
    }

    /// Makes every fact that these events name durable.
    /// One that is already here is not written again.
    pub(super) fn put_facts(&self, references: &References) -> Result<(), StoreError> {
        let mut name_may_be_unsynced = false;
        for fact in &references.facts {
            let Some(digest) = fact.beside() else {
                continue;
            };
            // Writing a fact syncs the folder, and so every name before it.
            name_may_be_unsynced = self.blob_size(BlobKind::Fact, &digest)?.is_some();
            if !name_may_be_unsynced {
                let bytes = fact.bytes().ok_or(StoreError::BadFact(digest))?;
                self.write_whole(&self.blob_path(BlobKind::Fact, &digest), &bytes)?;
            }
        }
        // Whoever wrote it may have been killed between the rename and the folder's sync.
        if name_may_be_unsynced {
            self.sync_folder(&self.root.join(BlobKind::Fact.folder()))?;
        }
        Ok(())
    }
}

//! A snapshot's list of files. It is kept in pages, so that one edit among many files adds one page.

use std::collections::BTreeMap;
use std::fs;

use lanelog_events::{Digest, Millis, RepoPath, Seq, Timestamp, decode, encode};
use lanelog_system::files::{OnDisk, write_whole};
use rustix::fs::FileType;
use serde::{Deserialize, Serialize};

use super::{Snapshots, sync};
use crate::{Result, now};

/// On average. A page's end follows from its last path alone, so the pages after a new file stay.
const FILES_PER_PAGE: u64 = 128;

/// A file's type and permissions, as the system gives them.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FileMode(pub u32);

impl FileMode {
    pub const LINK: Self = Self(0o120_777);

    pub fn of_file(permissions: u32) -> Self {
        Self(0o100_000 | permissions)
    }

    fn file_type(self) -> FileType {
        FileType::from_raw_mode(self.0 as _)
    }

    pub fn is_folder(self) -> bool {
        self.file_type() == FileType::Directory
    }

    pub fn has_content(self) -> bool {
        matches!(self.file_type(), FileType::RegularFile | FileType::Symlink)
    }

    /// `None` for anything but a regular file.
    pub fn permissions(self) -> Option<u32> {
        (self.file_type() == FileType::RegularFile).then_some(self.0 & 0o7777)
    }

    pub(super) fn with_content(self, bytes: Vec<u8>) -> OnDisk {
        match self.permissions() {
            Some(permissions) => OnDisk::File {
                bytes,
                executable: permissions & 0o100 != 0,
            },
            None => OnDisk::Symlink(bytes),
        }
    }
}

/// A file in a list.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Listed {
    pub fingerprint: Digest,
    pub mode: FileMode,
    /// If only agents have changed it since it was committed, the edge after which the first did.
    pub agents_since: Option<Seq>,
}

impl Listed {
    pub const ABSENT: Self = Self::new(Digest([0; 32]), FileMode(0));

    pub const fn new(fingerprint: Digest, mode: FileMode) -> Self {
        Self {
            fingerprint,
            mode,
            agents_since: None,
        }
    }

    pub fn is_absent(&self) -> bool {
        self.fingerprint == Digest::default()
    }
}

/// Whoever changed them, they are equal if the files are.
impl PartialEq for Listed {
    fn eq(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint && self.mode.permissions() == other.mode.permissions()
    }
}

pub(crate) type List = BTreeMap<RepoPath, Listed>;

#[derive(Serialize, Deserialize)]
pub(super) struct Index {
    pub taken: Timestamp,
    pub pages: Vec<Digest>,
}

impl Snapshots {
    /// Returns its name, and how many bytes it has added.
    pub(super) fn write_list(&self, list: &List) -> Result<(Digest, u64)> {
        let entries = Vec::from_iter(list);
        let ends_page = |(path, _): &(&RepoPath, &Listed)| {
            Digest::of(path.as_str().as_bytes())
                .short()
                .is_multiple_of(FILES_PER_PAGE)
        };
        let mut pages = Vec::new();
        let mut added = 0;
        for page in entries.split_inclusive(ends_page) {
            let bytes = encode(page);
            let name = Digest::of(&bytes);
            if !self.has_copy(name, bytes.len() as u64) {
                write_whole(&self.copy_place(name), &bytes, 0o600)?;
                added += bytes.len() as u64;
            }
            pages.push(name);
        }
        let name = Digest::of_value(&pages);
        let is_recent = |index: Index| now().since(index.taken) < Millis::HOUR;
        if !self.index(name).is_some_and(is_recent) {
            let bytes = encode(&Index {
                taken: now(),
                pages,
            });
            write_whole(&self.list_place(name), &bytes, 0o600)?;
            added += bytes.len() as u64;
        }
        Ok((name, added))
    }

    /// Writes a list so that it outlasts a power cut, and returns its name.
    pub fn save_list(&self, list: &List) -> Result<Digest> {
        let (name, _) = self.write_list(list)?;
        for page in self.index(name).iter().flat_map(|index| &index.pages) {
            sync(&self.copy_place(*page))?;
        }
        sync(&self.list_place(name))?;
        for folder in ["copies", "lists", "."] {
            sync(&self.folder.join(folder))?;
        }
        Ok(name)
    }

    pub(super) fn index(&self, name: Digest) -> Option<Index> {
        decode(&fs::read(self.list_place(name)).ok()?)
    }

    pub(super) fn page(&self, name: Digest) -> Option<Vec<(RepoPath, Listed)>> {
        let bytes = fs::read(self.copy_place(name)).ok()?;
        decode(&bytes).filter(|_| Digest::of(&bytes) == name)
    }

    /// `None` if it has expired, or was removed.
    pub fn list(&self, name: Digest) -> Option<List> {
        if name == Digest::default() {
            return Some(List::new());
        }
        let index = self.index(name)?;
        let pages: Option<Vec<_>> = index.pages.iter().map(|page| self.page(*page)).collect();
        Some(pages?.into_iter().flatten().collect())
    }
}

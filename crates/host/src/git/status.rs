//! What differs between `HEAD`, the index and the working tree.

use std::collections::BTreeMap;
use std::path::Path;

use lanelog_events::{Oid, RepoPath};

use super::{REPOSITORY_VARIABLES, Repo, Running, command, failure, fields};
use crate::Result;

/// Spelled out, so that no setting of the person's can hide a file.
pub(super) const ARGUMENTS: &[&str] = &[
    "status",
    "--porcelain=v2",
    "-z",
    "--branch",
    "--no-ahead-behind",
    "--untracked-files=all",
    "--renames",
    "--ignore-submodules=none",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    File,
    Symlink,
    Submodule,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blob {
    pub oid: Oid,
    pub mode: Mode,
}

impl Blob {
    /// `None` for the mode that stands for "no file".
    pub(super) fn parse(mode: &[u8], oid: &[u8]) -> Option<Self> {
        let mode = match mode {
            b"000000" => return None,
            b"120000" => Mode::Symlink,
            b"160000" => Mode::Submodule,
            _ => Mode::File,
        };
        Some(Self { oid: Oid::new(&String::from_utf8_lossy(oid)), mode })
    }
}

#[derive(Clone, Debug, Default)]
pub struct StatusEntry {
    pub head: Option<Blob>,
    pub index: Option<Blob>,
    pub renamed_from: Option<RepoPath>,
    pub is_staged: bool,
    pub is_unstaged: bool,
    pub is_unmerged: bool,
    pub is_untracked: bool,
    /// Git says that it is gone. Something may still be reached by its path, through a link.
    pub is_deleted: bool,
}

#[derive(Default)]
pub struct Status {
    pub head: Option<Oid>,
    pub entries: BTreeMap<RepoPath, StatusEntry>,
    /// Git must not be run in a repository that is nested in this tree.
    pub is_guarded: bool,
}

impl Status {
    pub fn read(running: Running) -> Result<Self> {
        let output = running.finish()?;
        let mut status = Self::default();
        let mut records = fields(&output);
        while let Some(record) = records.next() {
            status.take(record, &mut records).ok_or_else(|| failure("its status could not be read"))?;
        }
        Ok(status)
    }

    /// The status of a submodule or nested repository.
    pub fn of_nested(folder: &Path) -> Result<Self> {
        let mut command = command(folder);
        for name in REPOSITORY_VARIABLES {
            command.env_remove(name);
        }
        Self::read(Running::start(command.env("GIT_DIR", folder.join(".git")).args(ARGUMENTS))?)
    }

    fn take<'a>(&mut self, record: &'a [u8], following: &mut impl Iterator<Item = &'a [u8]>) -> Option<()> {
        let columns = match record[0] {
            b'1' => 9,
            b'2' => 10,
            b'u' => 11,
            b'?' => 2,
            _ => {
                let head = record.strip_prefix(b"# branch.oid ").filter(|oid| *oid != b"(initial)");
                self.head = self.head.take().or(head.map(|oid| Oid::new(&String::from_utf8_lossy(oid))));
                return Some(());
            }
        };
        let parts: Vec<&[u8]> = record.splitn(columns, |byte| *byte == b' ').collect();
        let path = parts.get(columns - 1)?;
        let entry =
            self.entries.entry(RepoPath::from_bytes(path.strip_suffix(b"/").unwrap_or(path))).or_default();
        match (record[0], parts[1]) {
            (b'?', _) => (entry.is_untracked, entry.is_deleted) = (true, false),
            (b'u', _) => {
                (entry.is_unmerged, entry.is_unstaged, entry.is_staged) = (true, true, true);
                entry.head = Blob::parse(parts[4], parts[8]);
            }
            (kind, [staged, unstaged]) => {
                (entry.head, entry.index) =
                    (Blob::parse(parts[3], parts[6]), Blob::parse(parts[4], parts[7]));
                (entry.is_staged, entry.is_unstaged) = (*staged != b'.', *unstaged != b'.');
                entry.is_deleted =
                    !entry.is_untracked && (*unstaged == b'D' || (*staged == b'D' && *unstaged == b'.'));
                entry.renamed_from =
                    if kind == b'2' { Some(RepoPath::from_bytes(following.next()?)) } else { None };
            }
            _ => return None,
        }
        Some(())
    }
}

impl Repo {
    pub fn status(&self) -> Result<Status> {
        if !self.is_guarded {
            return Status::read(self.start(ARGUMENTS)?);
        }
        let mut status = Status::read(self.start(&[ARGUMENTS, &["--ignore-submodules=dirty"]].concat())?)?;
        status.is_guarded = true;
        Ok(status)
    }
}

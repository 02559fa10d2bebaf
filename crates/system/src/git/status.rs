//! What differs between `HEAD`, the index and the working tree.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use lanelog_events::{Oid, RepoPath};

use super::{REPOSITORY_VARIABLES, Repo, Running, command, failure, fields, hidden};
use crate::Result;

/// Spelled out, so that no setting of the person's can hide a file.
pub(super) const TRACKED: &[&str] = &[
    "status",
    "--porcelain=v2",
    "-z",
    "--branch",
    "--no-ahead-behind",
    "--untracked-files=no",
    "--renames",
    "--ignore-submodules=none",
];

const UNTRACKED: &[&str] = &[
    "ls-files",
    "-z",
    "--others",
    "--exclude-standard",
    "--full-name",
    "--",
    ":/",
];

/// Every file of the index, behind a letter for its flags.
const FLAGS: &[&str] = &["ls-files", "-z", "-v", "--full-name", "--", ":/"];

/// One `git status` would look at tracked files and then walk the folders. Here the two overlap.
pub struct PendingStatus {
    tracked: Running,
    untracked: Running,
    flags: Running,
}

impl PendingStatus {
    /// It needs no more than a folder, so it can start before the repository is found.
    pub fn in_folder(directory: &Path) -> Result<Self> {
        Self::start(|| command(directory), &[])
    }

    fn start(git: impl Fn() -> Command, more: &[&str]) -> Result<Self> {
        let untracked = Running::start(git().args(UNTRACKED).env_remove("GIT_LITERAL_PATHSPECS"))?;
        let tracked = Running::start(git().args(TRACKED).args(more))?;
        let flags = Running::start(git().args(FLAGS).env_remove("GIT_LITERAL_PATHSPECS"))?;
        Ok(Self {
            tracked,
            untracked,
            flags,
        })
    }

    /// `repo` is the worktree that it was started in.
    pub fn finish(self, repo: &Repo) -> Result<Status> {
        let (mut status, flags) = self.gather()?;
        hidden::reveal(repo, &flags, &mut status)?;
        Ok(status)
    }

    /// The status as git tells it, and the listing of the index's flags.
    fn gather(self) -> Result<(Status, Vec<u8>)> {
        let (tracked, complaints) = self.tracked.finish_with_complaints()?;
        let mut status = Status::parse(&tracked)?;
        status.unlisted.extend(hidden::unlisted(&complaints));
        let (untracked, complaints) = self.untracked.finish_with_complaints()?;
        status.unlisted.extend(hidden::unlisted(&complaints));
        for path in fields(&untracked) {
            let entry = status.entry(path);
            entry.is_untracked = true;
            entry.is_deleted = false;
        }
        Ok((status, self.flags.finish()?))
    }
}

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
    pub is_executable: bool,
}

impl Blob {
    /// `None` for the mode that stands for "no file".
    pub(super) fn parse(mode: &[u8], oid: &[u8]) -> Option<Self> {
        let is_executable = mode == b"100755";
        let mode = match mode {
            b"000000" => return None,
            b"120000" => Mode::Symlink,
            b"160000" => Mode::Submodule,
            _ => Mode::File,
        };
        Some(Self {
            oid: Oid::new(&String::from_utf8_lossy(oid)),
            mode,
            is_executable,
        })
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
    /// A flag in the index keeps git from seeing, and from staging, that the file differs.
    pub is_hidden: bool,
}

#[derive(Default)]
pub struct Status {
    pub head: Option<Oid>,
    pub entries: BTreeMap<RepoPath, StatusEntry>,
    /// Git must not be run in a repository that is nested in this tree.
    pub is_guarded: bool,
    /// The folders and files that git could not look at, each with the cause.
    pub unlisted: BTreeMap<RepoPath, String>,
}

impl Status {
    /// The status of a submodule or nested repository.
    pub fn of_nested(folder: &Path) -> Result<Self> {
        let git = || {
            let mut command = command(folder);
            for name in REPOSITORY_VARIABLES {
                command.env_remove(name);
            }
            command.env("GIT_DIR", folder.join(".git"));
            command
        };
        let (status, _) = PendingStatus::start(git, &[])?.gather()?;
        Ok(status)
    }

    pub(super) fn parse(output: &[u8]) -> Result<Self> {
        let mut status = Self::default();
        let mut records = fields(output);
        while let Some(record) = records.next() {
            status
                .take(record, &mut records)
                .ok_or_else(|| failure("its status could not be read"))?;
        }
        Ok(status)
    }

    fn entry(&mut self, path: &[u8]) -> &mut StatusEntry {
        self.entries
            .entry(RepoPath::from_bytes(
                path.strip_suffix(b"/").unwrap_or(path),
            ))
            .or_default()
    }

    fn take<'a>(
        &mut self,
        record: &'a [u8],
        following: &mut impl Iterator<Item = &'a [u8]>,
    ) -> Option<()> {
        let columns = match record[0] {
            b'1' => 9,
            b'2' => 10,
            b'u' => 11,

            _ => {
                let head = record
                    .strip_prefix(b"# branch.oid ")
                    .filter(|oid| *oid != b"(initial)");
                self.head = self
                    .head
                    .take()
                    .or(head.map(|oid| Oid::new(&String::from_utf8_lossy(oid))));
                return Some(());
            }
        };
        let parts: Vec<&[u8]> = record.splitn(columns, |byte| *byte == b' ').collect();
        let entry = self.entry(parts.get(columns - 1)?);
        match (record[0], parts[1]) {
            (b'u', _) => {
                entry.is_unmerged = true;
                entry.is_unstaged = true;
                entry.is_staged = true;
                entry.head = Blob::parse(parts[4], parts[8]);
            }
            (kind, [staged, unstaged]) => {
                entry.head = Blob::parse(parts[3], parts[6]);
                entry.index = Blob::parse(parts[4], parts[7]);
                entry.is_staged = *staged != b'.';
                entry.is_unstaged = *unstaged != b'.';
                entry.is_deleted = *unstaged == b'D' || (*staged == b'D' && *unstaged == b'.');
                entry.renamed_from = if kind == b'2' {
                    Some(RepoPath::from_bytes(following.next()?))
                } else {
                    None
                };
            }
            _ => return None,
        }
        Some(())
    }
}

impl Repo {
    pub fn status(&self) -> Result<Status> {
        let more: &[&str] = if self.is_guarded {
            &["--ignore-submodules=dirty"]
        } else {
            &[]
        };
        Ok(Status {
            is_guarded: self.is_guarded,
            ..PendingStatus::start(|| self.command(), more)?.finish(self)?
        })
    }
}

//! Reads many objects through one `git cat-file`.

use std::io::{BufRead, Read};

use lanelog_events::{Oid, RepoPath};

use super::dialogue::Dialogue;
use super::filters::{Filters, read_filtered};
use super::{Blob, Mode, Repo, Running, failure};
use crate::Result;
use crate::files::{LARGEST_FILE, OnDisk, TOO_LARGE, native};

/// Git is started at the first read, since most gates need none.
pub struct Objects<'a> {
    repo: &'a Repo,
    reader: Option<Dialogue>,
    filters: Filters,
}

impl<'a> Objects<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        Self {
            repo,
            reader: None,
            filters: Filters::default(),
        }
    }

    /// Reads a blob by id, or as `commit:path`.
    pub fn read(&mut self, name: &[u8]) -> Result<OnDisk> {
        if name.contains(&b'\n') {
            return Ok(OnDisk::Missing);
        }
        let reader = Dialogue::in_slot(&mut self.reader, self.repo, &["cat-file", "--batch"])?;
        let stdout = reader.ask(&[name, b"\n"].concat())?;
        let mut header = Vec::new();
        stdout.read_until(b'\n', &mut header).map_err(failure)?;
        if header.ends_with(b" missing\n") {
            return Ok(OnDisk::Missing);
        }
        let header = String::from_utf8_lossy(&header);
        let size = header
            .trim_end()
            .rsplit(' ')
            .next()
            .and_then(|size| size.parse::<u64>().ok());
        let size = size.ok_or_else(|| {
            failure(format!(
                "cannot read object {}",
                String::from_utf8_lossy(name)
            ))
        })?;
        if size > LARGEST_FILE {
            self.reader = None;
            return Ok(OnDisk::Unreadable(TOO_LARGE.to_owned()));
        }
        let mut bytes = vec![0; size as usize + 1];
        stdout.read_exact(&mut bytes).map_err(failure)?;
        bytes.pop();
        Ok(if header.contains(" blob ") {
            OnDisk::File {
                bytes,
                executable: false,
            }
        } else {
            OnDisk::Folder
        })
    }

    /// A blob's bytes, where anything else counts as nothing.
    pub fn bytes(&mut self, name: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(match self.read(name)? {
            OnDisk::File { bytes, .. } => Some(bytes),
            _ => None,
        })
    }

    /// A version of a file as a person sees it, which is through its filter if it has one.
    pub fn as_seen(&mut self, path: &RepoPath, blob: &Blob) -> Result<OnDisk> {
        if blob.mode != Mode::File || !self.filters.apply_to(self.repo, path)? {
            return read_blob(self, blob);
        }
        Ok(
            match read_filtered(self.repo, path, blob.oid.as_str().as_bytes())? {
                OnDisk::File { bytes, .. } => OnDisk::File {
                    bytes,
                    executable: blob.is_executable,
                },
                found => found,
            },
        )
    }

    /// The same for a blob's id or `commit:path`, where anything unreadable counts as nothing.
    pub fn bytes_as_seen(&mut self, path: &RepoPath, name: &[u8]) -> Result<Option<Vec<u8>>> {
        if !self.filters.apply_to(self.repo, path)? {
            return self.bytes(name);
        }
        Ok(match read_filtered(self.repo, path, name)? {
            OnDisk::File { bytes, .. } => Some(bytes),
            _ => None,
        })
    }
}

pub fn read_blob(objects: &mut Objects, blob: &Blob) -> Result<OnDisk> {
    if blob.mode == Mode::Submodule {
        return Ok(OnDisk::Folder);
    }
    Ok(match objects.read(blob.oid.as_str().as_bytes())? {
        OnDisk::File { bytes, .. } if blob.mode == Mode::Symlink => OnDisk::Symlink(bytes),
        OnDisk::File { bytes, .. } => OnDisk::File {
            bytes,
            executable: blob.is_executable,
        },
        OnDisk::Missing => OnDisk::Unreadable("git does not have its content".to_owned()),
        found => found,
    })
}

impl Repo {
    /// The ids that these working files would have in a commit.
    pub fn working_blob_ids(&self, paths: &[&RepoPath]) -> Result<Vec<Oid>> {
        let mut ids = Vec::new();
        for some in paths.chunks(200) {
            let mut command = self.command();
            command.args(["hash-object", "--"]);
            command.args(some.iter().map(|path| native(path)));
            let listed = Running::start(&mut command)?.finish()?;
            ids.extend(String::from_utf8_lossy(&listed).lines().map(Oid::new));
        }
        Ok(ids)
    }

    pub fn blob_id(&self, bytes: Vec<u8>) -> Result<Oid> {
        let id = self
            .start_fed(&["hash-object", "--stdin"], bytes)?
            .finish()?;
        Ok(Oid::new(String::from_utf8_lossy(&id).trim()))
    }

    /// A blob as it would be checked out at this path, through the repository's filters.
    pub fn checked_out(&self, path: &RepoPath, blob: &Blob) -> Result<OnDisk> {
        if blob.mode != Mode::File {
            return read_blob(&mut Objects::new(self), blob);
        }
        let mut command = self.command();
        command
            .args(["cat-file", "--filters", "--path"])
            .arg(native(path))
            .arg(blob.oid.as_str());
        let bytes = Running::start(&mut command)?.finish()?;
        Ok(OnDisk::File {
            bytes,
            executable: blob.is_executable,
        })
    }
}

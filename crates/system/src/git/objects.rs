//! Reads many objects through one `git cat-file`.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{ChildStdin, ChildStdout, Stdio};

use lanelog_events::RepoPath;

use super::{Blob, Mode, Repo, Running, failure};
use crate::Result;
use crate::files::{LARGEST_FILE, OnDisk, TOO_LARGE, native};

/// Git is started at the first read, since most gates need none.
pub struct Objects<'a> {
    repo: &'a Repo,
    reader: Option<(ChildStdin, BufReader<ChildStdout>, Running)>,
}

impl<'a> Objects<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        Self { repo, reader: None }
    }

    /// Reads a blob by id, or as `commit:path`.
    pub fn read(&mut self, name: &[u8]) -> Result<OnDisk> {
        if name.contains(&b'\n') {
            return Ok(OnDisk::Missing);
        }
        let (stdin, stdout, _) = match &mut self.reader {
            Some(reader) => reader,
            none => {
                let mut command = self.repo.command();
                let mut running = Running::start(
                    command
                        .args(["cat-file", "--batch"])
                        .stdin(Stdio::piped())
                        .stderr(Stdio::null()),
                )?;
                let pipes = running
                    .0
                    .as_mut()
                    .and_then(|child| child.stdin.take().zip(child.stdout.take()));
                let (stdin, stdout) = pipes.expect("both were asked for");
                none.insert((stdin, BufReader::new(stdout), running))
            }
        };
        let mut header = Vec::new();
        stdin
            .write_all(&[name, b"\n"].concat())
            .and_then(|()| stdout.read_until(b'\n', &mut header))
            .map_err(failure)?;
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

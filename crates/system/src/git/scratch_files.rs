//! Has git compare, merge and judge versions of files that are in no commit. All of it happens in a
//! scratch folder, and leaves no trace in the repository.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::Path;
use std::process::Stdio;

use lanelog_events::{Oid, RepoPath};

use super::patch::spooled;
use super::{Repo, Running, fields};
use crate::files::{OnDisk, Scratch, native, scratch};
use crate::{Error, Result};

/// Some files, to be compared with others.
pub struct ScratchTree {
    folder: Scratch,
    /// Each path with its mode. Its content is in the file that is named after its place here.
    entries: Vec<(RepoPath, &'static str)>,
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| fs::write(path, bytes))
        .map_err(Error::io(path))
}

impl ScratchTree {
    pub fn new() -> Result<Self> {
        Ok(Self {
            folder: scratch()?,
            entries: Vec::new(),
        })
    }

    /// Anything but a file or a link is left out.
    pub fn add(&mut self, path: &RepoPath, found: &OnDisk) -> Result<()> {
        let (mode, bytes) = match found {
            OnDisk::File {
                bytes,
                executable: true,
            } => ("100755", bytes),
            OnDisk::File { bytes, .. } => ("100644", bytes),
            OnDisk::Symlink(target) => ("120000", target),
            _ => return Ok(()),
        };
        write(
            &self.folder.path().join(self.entries.len().to_string()),
            bytes,
        )?;
        self.entries.push((path.clone(), mode));
        Ok(())
    }

    fn write_tree(&self, repo: &Repo, objects: &Path) -> Result<Oid> {
        let mut names = Vec::new();
        for place in 0..self.entries.len() {
            let file = self.folder.path().join(place.to_string());
            names.extend(file.as_os_str().as_encoded_bytes());
            names.push(b'\n');
        }
        let hashing = ["hash-object", "-w", "--no-filters", "--stdin-paths"];
        let blobs = repo.run_apart(objects, &hashing, names)?;
        let mut listing = Vec::new();
        for ((path, mode), blob) in self.entries.iter().zip(blobs.lines()) {
            listing.extend(format!("{mode} {blob}\t").bytes());
            listing.extend(path.to_bytes());
            listing.push(0);
        }
        repo.run_apart(objects, &["read-tree", "--empty"], Vec::new())?;
        repo.run_apart(objects, &["update-index", "-z", "--index-info"], listing)?;
        let tree = repo.run_apart(objects, &["write-tree"], Vec::new())?;
        Ok(Oid::new(&tree))
    }
}

impl Repo {
    pub fn patch_between(&self, before: &ScratchTree, after: &ScratchTree) -> Result<File> {
        let objects = scratch()?;
        let from = before.write_tree(self, objects.path())?;
        let to = after.write_tree(self, objects.path())?;
        spooled(
            || self.command_apart(objects.path()),
            &[
                "diff-tree",
                "-r",
                "--patch",
                "-M",
                from.as_str(),
                to.as_str(),
            ],
        )
    }

    /// `ours` with the change from `base` to `theirs`. `None` on a conflict, and for binary files.
    pub fn merge_texts(&self, base: &[u8], ours: &[u8], theirs: &[u8]) -> Result<Option<Vec<u8>>> {
        let folder = scratch()?;
        let mut command = self.command();
        command.args(["merge-file", "--stdout", "--quiet"]);
        for (name, bytes) in [("ours", ours), ("base", base), ("theirs", theirs)] {
            let file = folder.path().join(name);
            write(&file, bytes)?;
            command.arg(file);
        }
        let output = Running::start(&mut command)?.output()?;
        Ok(output.status.success().then_some(output.stdout))
    }

    /// Those of the paths that git would ignore if these were all its `.gitignore` files, and nothing
    /// were tracked.
    pub fn ignored_under(
        &self,
        rules: &[(RepoPath, Vec<u8>)],
        paths: &[&RepoPath],
    ) -> Result<BTreeSet<RepoPath>> {
        let tree = scratch()?;
        for (path, bytes) in rules {
            write(&tree.path().join(native(path)), bytes)?;
        }
        // The leading `./` keeps a name that starts with a colon from being read as pathspec magic.
        let input = paths
            .iter()
            .flat_map(|path| [b"./".to_vec(), path.to_bytes(), vec![0]]);
        let elsewhere = Self {
            root: tree.path().to_owned(),
            ..self.clone()
        };
        let mut command = elsewhere.command();
        command
            .args(["check-ignore", "--no-index", "-z", "--stdin"])
            .stdin(Stdio::piped());
        let output = Running::start(&mut command)?
            .feed(input.flatten().collect())
            .output()?;
        let path = |field: &[u8]| RepoPath::from_bytes(field.strip_prefix(b"./").unwrap_or(field));
        Ok(fields(&output.stdout).map(path).collect())
    }
}

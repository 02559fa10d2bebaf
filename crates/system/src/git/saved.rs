//! Uncommitted work as a git bundle.
//!
//! It may hold a secret. So it gets no ref and puts no object into the repository: no push can take
//! it along, and to delete the file is the end of it.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use lanelog_events::{Oid, RepoPath};

use super::delivery::{STAGE, listed};
use super::{Repo, Running};
use crate::files::{create_private_folder, scratch};
use crate::{Error, Result};

const SHA1_LENGTH: usize = 40;

/// A bundle is this and then a pack. `git bundle` itself writes one only for a commit with a ref.
fn header(commit: &str, bases: &[&str]) -> String {
    let mut header = match commit.len() {
        SHA1_LENGTH => "# v2 git bundle\n".to_owned(),
        _ => "# v3 git bundle\n@object-format=sha256\n".to_owned(),
    };
    for base in bases {
        header += &format!("-{base} \n");
    }
    header + &format!("{commit} HEAD\n\n")
}

impl Repo {
    /// Writes a bundle whose `HEAD` is one commit on this worktree's `HEAD`, with these files as
    /// they are. It leaves out the history of `known`. It is on the disk when this returns.
    pub fn save_files(
        &self,
        files: &[&RepoPath],
        message: &str,
        known: &Oid,
        bundle: &Path,
    ) -> Result<()> {
        let scratch = scratch()?;
        let scratch = scratch.path();
        let commit = self.commit_apart(files, message, scratch)?;

        let head = self.commit("HEAD")?;
        let bases = self.ask(&["merge-base", "--all", head.as_str(), known.as_str()])?;
        let bases = Vec::from_iter(bases.iter().flat_map(|listing| listing.lines()));

        let folder = bundle.parent().unwrap_or(bundle);
        create_private_folder(folder).map_err(Error::io(folder))?;
        let mut file = tempfile::NamedTempFile::new_in(folder).map_err(Error::io(folder))?;
        file.write_all(header(&commit, &bases).as_bytes())
            .map_err(Error::io(folder))?;
        let mut wanted = format!("{commit}\n");
        for base in &bases {
            wanted += &format!("^{base}\n");
        }
        let mut command = self.command_apart(scratch);
        command
            .args(["pack-objects", "--quiet", "--revs", "--stdout"])
            .stdin(Stdio::piped())
            .stdout(file.as_file().try_clone().map_err(Error::io(folder))?);
        Running::start(&mut command)?
            .feed(wanted.into_bytes())
            .finish()?;
        let publish = || {
            file.as_file().sync_all()?;
            file.persist(bundle)?;
            File::open(folder)?.sync_all()
        };
        publish().map_err(Error::io(bundle))
    }

    /// It is not signed, since the signer may be the very thing that has failed.
    fn commit_apart(&self, files: &[&RepoPath], message: &str, scratch: &Path) -> Result<String> {
        let head = self.commit("HEAD")?;
        self.run_apart(scratch, &["read-tree", head.as_str()], Vec::new())?;
        self.run_apart(scratch, STAGE, listed(files))?;
        let tree = self.run_apart(scratch, &["write-tree"], Vec::new())?;
        let commit = ["commit-tree", "--no-gpg-sign", "-p", head.as_str(), &tree];
        let arguments = [self.stand_in_identity()?, &commit].concat();
        self.run_apart(scratch, &arguments, format!("{message}\n").into_bytes())
    }
}

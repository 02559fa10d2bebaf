//! The worktrees that lanelog adds to a repository, and finding them again.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use lanelog_events::{Oid, Workplace};

use super::{Repo, Running};
use crate::removal::remove_tree;
use crate::{Error, Result};

/// Whether this is the git folder of the worktree at `root`, by git's own note in it.
fn serves(git_dir: &Path, root: &Path) -> bool {
    let Ok(note) = fs::read(git_dir.join("gitdir")) else {
        return false;
    };
    // With `worktree.useRelativePaths`, it is relative.
    let link = git_dir.join(OsStr::from_bytes(note.trim_ascii_end()));
    let real = || link.parent()?.canonicalize().ok();
    link.parent() == Some(root) || real().as_deref() == Some(root)
}

impl Repo {
    /// Another worktree of this repository, as it was recorded.
    /// The repository may have moved since.
    pub fn at(&self, workplace: &Workplace) -> Self {
        let mut root = PathBuf::from(&workplace.root);
        let mut git_dir = PathBuf::from(&workplace.git_dir);
        if git_dir == root.join(".git") && !git_dir.exists() {
            root = self.main_checkout();
            git_dir = self.common_dir.clone();
        } else if !serves(&git_dir, &root) {
            git_dir = self.git_dir_of(&root).unwrap_or(git_dir);
        }
        Self {
            root,
            git_dir,
            common_dir: self.common_dir.clone(),
            is_guarded: workplace.berth.is_some(),
        }
    }

    fn git_dir_of(&self, root: &Path) -> Option<PathBuf> {
        let known = fs::read_dir(self.common_dir.join("worktrees")).ok()?;
        known
            .flatten()
            .map(|entry| entry.path())
            .find(|git_dir| serves(git_dir, root))
    }

    /// Whether this linked worktree is the repository's own. A copy of a repository knows the
    /// worktrees of the original too.
    pub fn is_linked_here(&self) -> bool {
        self.git_dir.starts_with(&self.common_dir) && serves(&self.git_dir, &self.root)
    }

    /// The path must be free. A branch of that name is moved to `start`.
    pub fn add_worktree(&self, path: &Path, branch: &str, start: &Oid) -> Result<Self> {
        let adding = [
            "worktree",
            "add",
            "--quiet",
            "--force",
            "--force",
            "--detach",
            "--no-checkout",
        ];
        Running::start(
            self.guarded()
                .command()
                .args(adding)
                .arg(path)
                .arg(start.as_str()),
        )?
        .finish()?;
        let added = Self::discover(path)?.guarded();
        added.clear_locks(branch);
        added.run(&[
            "update-ref",
            &format!("refs/heads/{branch}"),
            start.as_str(),
        ])?;
        added.run(&["symbolic-ref", "HEAD", &format!("refs/heads/{branch}")])?;
        Ok(added)
    }

    /// It may be half made, or half removed. Its branch stays.
    pub fn remove_worktree(&self, path: &Path) -> Result<()> {
        let git_dir = self.git_dir_of(path);
        remove_tree(path).map_err(Error::io(path))?;
        // Git refuses a folder that it had not got as far as knowing.
        match git_dir {
            Some(git_dir) => remove_tree(&git_dir).map_err(Error::io(&git_dir)),
            None => Ok(()),
        }
    }

    /// Only lanelog writes to its own worktree's index and branch, so a lock there was left by a
    /// kill.
    pub fn clear_locks(&self, branch: &str) {
        for lock in [
            self.git_dir.join("index.lock"),
            self.git_dir.join("HEAD.lock"),
            self.common_dir.join(format!("refs/heads/{branch}.lock")),
        ] {
            let _ = fs::remove_file(lock);
        }
    }

    /// An agent can replace a worktree's `.git` file, and a person's own git would follow it.
    pub fn relink(&self) -> Result<()> {
        let link = self.root.join(".git");
        let _ = remove_tree(&link);
        fs::write(
            &link,
            [
                b"gitdir: ",
                self.git_dir.as_os_str().as_encoded_bytes(),
                b"\n",
            ]
            .concat(),
        )
        .map_err(Error::io(&link))
    }
}

//! The worktrees that lanelog adds to a repository, and finding them again.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use lanelog_events::{Oid, Workplace};

use super::{Repo, Running};
use crate::removal::remove_tree;
use crate::{Error, Result};

/// A file in the git folder of each worktree that lanelog adds. Its branch may have any name.
const OWN_MARK: &str = "lanelog-own";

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

    /// The path must be free. The worktree is on no branch yet.
    pub fn add_worktree(&self, path: &Path, start: &Oid) -> Result<Self> {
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
        let mark = added.git_dir.join(OWN_MARK);
        fs::write(&mark, "").map_err(Error::io(&mark))?;
        Ok(added)
    }

    /// For a worktree that has just been added, at the commit of that branch.
    pub fn attach_to(&self, branch: &str) -> Result<()> {
        self.run(&["symbolic-ref", "HEAD", &format!("refs/heads/{branch}")])
            .map(drop)
    }

    /// Whether it is the worktree of a run, a lane or a candidate, or is on the branch of one.
    pub fn is_lanelogs(&self) -> Result<bool> {
        if self.git_dir.join(OWN_MARK).exists() {
            return Ok(true);
        }
        let branch = self.current_branch()?;
        Ok(branch.is_some_and(|branch| branch.starts_with("lanelog/")))
    }

    /// By `git worktree lock`.
    pub fn is_locked(&self) -> bool {
        self.git_dir.join("locked").exists()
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
        for lock in ["index.lock", "HEAD.lock"] {
            let _ = fs::remove_file(self.git_dir.join(lock));
        }
        self.clear_branch_lock(branch);
    }

    pub fn clear_branch_lock(&self, branch: &str) {
        let _ = fs::remove_file(self.common_dir.join(format!("refs/heads/{branch}.lock")));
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

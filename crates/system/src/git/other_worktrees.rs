//! The other worktrees of a repository, read from its git folder, since hooks ask at every call.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::Repo;
use crate::Result;

impl Repo {
    /// Those whose folder is still there, in order of name.
    pub fn other_worktrees(&self) -> Vec<Self> {
        let mut found = Vec::new();
        if self.common_dir.ends_with(".git") {
            found.push((self.common_dir.clone(), self.main_checkout()));
        }
        let linked = fs::read_dir(self.common_dir.join("worktrees"));
        for entry in linked.into_iter().flatten().flatten() {
            let git_dir = entry.path();
            if let Some(root) = linked_root(&git_dir) {
                found.push((git_dir, root));
            }
        }
        found.retain(|(git_dir, _)| *git_dir != self.git_dir);
        found.sort();
        let open = |(git_dir, root)| Self::new(root, git_dir, self.common_dir.clone());
        found.into_iter().map(open).collect()
    }

    /// The short name of the branch that is checked out.
    pub fn current_branch(&self) -> Result<Option<String>> {
        let name = self.ask(&["symbolic-ref", "--quiet", "HEAD"])?;
        Ok(name.map(|name| name.trim_start_matches("refs/heads/").to_owned()))
    }
}

fn linked_root(git_dir: &std::path::Path) -> Option<PathBuf> {
    let link = fs::read(git_dir.join("gitdir")).ok()?;
    let link = git_dir.join(OsStr::from_bytes(link.strip_suffix(b"\n").unwrap_or(&link)));
    Some(link.canonicalize().ok()?.parent()?.to_owned())
}

//! Finds a worktree without starting git, for a hook that fires at every tool call.

use std::fs;
use std::path::Path;

use super::{REPOSITORY_VARIABLES, Repo};

impl Repo {
    /// The worktree that the nearest `.git` stands for. Git may see it otherwise, and so this is only
    /// for finding what is on record already.
    pub fn nearest(directory: &Path) -> Option<Self> {
        let is_set = |name: &&str| std::env::var_os(name).is_some();
        if REPOSITORY_VARIABLES.iter().any(is_set) {
            return None;
        }
        let directory = directory.canonicalize().ok()?;
        let root = directory
            .ancestors()
            .find(|folder| folder.join(".git").exists())?;
        let follow = |from: &Path, file: &str, prefix: &str| {
            let link = fs::read_to_string(from.join(file)).ok()?;
            Some(from.join(link.strip_prefix(prefix)?.trim_end_matches('\n')))
        };
        let git_dir = follow(root, ".git", "gitdir: ").unwrap_or(root.join(".git"));
        let common_dir = follow(&git_dir, "commondir", "").unwrap_or(git_dir.clone());
        Some(Self::new(
            root.to_owned(),
            git_dir.canonicalize().ok()?,
            common_dir.canonicalize().ok()?,
        ))
    }
}

//! The branches that lanelog makes for its worktrees.

use lanelog_events::Oid;

use super::Repo;
use crate::Result;

impl Repo {
    /// Git's own commands would take some valid names of refs for something else.
    pub fn is_branch_name(&self, name: &str) -> Result<bool> {
        let is_misread = name.starts_with('-')
            || name.starts_with("refs/")
            || matches!(name, "HEAD" | "@")
            || name.ends_with("_HEAD");
        let is_valid = || self.ask(&["check-ref-format", &format!("refs/heads/{name}")]);
        Ok(!is_misread && is_valid()?.is_some())
    }

    /// A branch of this name, or one that rules it out: `a` and `a/b` cannot both exist.
    /// One that is checked out and has no commit yet counts too.
    pub fn branch_in_the_way(&self, name: &str) -> Result<Option<String>> {
        let listing = self.run(&["for-each-ref", "--format=%(refname:strip=2)", "refs/heads"])?;
        let listing = String::from_utf8_lossy(&listing);
        let mut branches = Vec::from_iter(listing.lines().map(str::to_owned));
        for worktree in self.other_worktrees() {
            branches.extend(worktree.current_branch()?);
        }
        let is_within = |inner: &str, outer: &str| {
            let rest = inner.strip_prefix(outer);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let clashes = |branch: &String| is_within(branch, name) || is_within(name, branch);
        Ok(branches.into_iter().find(clashes))
    }

    pub fn branch_tip(&self, branch: &str) -> Result<Option<Oid>> {
        self.resolve(&format!("refs/heads/{branch}"))
    }

    /// It fails unless the branch is at `from`, or with `None` does not exist.
    pub fn move_branch(&self, branch: &str, from: Option<&Oid>, to: &Oid) -> Result<()> {
        let name = format!("refs/heads/{branch}");
        let from = from.map_or("", Oid::as_str);
        let arguments = ["update-ref", "--no-deref", &name, to.as_str(), from];
        self.guarded().run(&arguments).map(drop)
    }

    /// Puts a branch back to where it was, or with `None` deletes it. This worktree may be gone.
    pub fn reset_branch(&self, branch: &str, to: Option<&Oid>) -> Result<()> {
        let common = &self.common_dir;
        let repo = Self::new(common.clone(), common.clone(), common.clone()).guarded();
        let name = format!("refs/heads/{branch}");
        let arguments = match to {
            Some(commit) => ["update-ref", "--no-deref", &name, commit.as_str()],
            None => ["update-ref", "--no-deref", "-d", &name],
        };
        repo.run(&arguments).map(drop)
    }
}

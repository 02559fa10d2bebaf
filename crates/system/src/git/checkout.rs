//! Fills a tree of lanelog's with a commit's files, as a person's checkout has them.

use std::fs;
use std::path::{Path, PathBuf};

use lanelog_events::{Digest, Oid, RepoPath};

use super::{Mode, Repo, fields};
use crate::files::native;
use crate::{Error, Result};

impl Repo {
    /// Makes the files what `HEAD` has. Submodules are filled from those of `origin`.
    pub fn check_out(&self, origin: &Path) -> Result<()> {
        // git-crypt looks for its keys in each worktree's own git folder.
        let keys = self.common_dir.join("git-crypt");
        if keys.is_dir() {
            let _ = std::os::unix::fs::symlink(keys, self.git_dir.join("git-crypt"));
        }
        let reading = self.start(&["read-tree", "--reset", "-u", "HEAD"])?;
        if !reading
            .finish_with_complaints()
            .is_ok_and(|(_, complaints)| complaints.is_empty())
        {
            self.check_out_filtered_last()?;
        }
        self.fill_submodules(origin)
    }

    /// A filter may be a script of the repository's own, which must be there before it is used.
    fn check_out_filtered_last(&self) -> Result<()> {
        self.run(&["read-tree", "--empty"])?;
        self.run(&["read-tree", "HEAD"])?;
        for pathspec in [":(attr:!filter)", ":(exclude,attr:!filter)"] {
            let listing = self.run(&["ls-files", "-z", "--", pathspec])?;
            let writing = ["checkout-index", "--force", "--index", "-z", "--stdin"];
            self.start_fed(&writing, listing)?.finish()?;
        }
        Ok(())
    }

    /// Nothing is fetched. A submodule that `origin` lacks stays as empty as it is there.
    fn fill_submodules(&self, origin: &Path) -> Result<()> {
        if !self.root.join(".gitmodules").exists() {
            return Ok(());
        }
        for (path, blob) in self.staged_blobs()? {
            let source = origin.join(native(&path));
            if blob.mode != Mode::Submodule || !source.join(".git").exists() {
                continue;
            }
            let submodule = Self::discover(&source)?;
            if submodule.resolve(blob.oid.as_str())?.is_none() {
                continue;
            }
            let name = format!("{:.16}", Digest::of_value(&path));
            let git_dir = self.git_dir.join("lanelog-modules").join(name);
            let tree =
                submodule.unlisted_tree(self.root.join(native(&path)), git_dir, &blob.oid)?;
            tree.check_out(&source)?;
        }
        Ok(())
    }

    /// A worktree at a commit, which `git worktree list` does not show and which has no branch.
    /// It may be there already. Its files are not touched.
    pub fn unlisted_tree(&self, root: PathBuf, git_dir: PathBuf, commit: &Oid) -> Result<Self> {
        let has_reftable = self.common_dir.join("reftable").is_dir();
        let lay_out = || {
            fs::create_dir_all(&root)?;
            fs::create_dir_all(git_dir.join(if has_reftable { "reftable" } else { "refs" }))?;
            fs::write(
                git_dir.join("commondir"),
                self.common_dir.as_os_str().as_encoded_bytes(),
            )?;
            fs::write(git_dir.join("HEAD"), format!("{commit}\n"))
        };
        lay_out().map_err(Error::io(&git_dir))?;
        let tree = Self::new(root, git_dir, self.common_dir.clone()).guarded();
        let _ = fs::remove_file(tree.git_dir.join("index.lock"));
        tree.relink()?;
        if has_reftable {
            tree.run(&["update-ref", "--no-deref", "HEAD", commit.as_str()])?;
        }
        Ok(tree)
    }

    /// What is neither committed nor staged, ignored or not. A folder stands for all in it.
    pub fn strangers(&self) -> Result<Vec<RepoPath>> {
        let listing = self.run(&["ls-files", "-z", "--others", "--directory"])?;
        let path = |field: &[u8]| RepoPath::from_bytes(field.strip_suffix(b"/").unwrap_or(field));
        Ok(fields(&listing).map(path).collect())
    }

    /// Every file that is staged, or that could be.
    pub fn committable(&self) -> Result<Vec<RepoPath>> {
        self.paths(&[
            "ls-files",
            "-z",
            "--cached",
            "--others",
            "--exclude-standard",
        ])
    }
}

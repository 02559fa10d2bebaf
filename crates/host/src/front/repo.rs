//! The released face of a repository. The work is `lanelog_system`'s.

use std::path::{Path, PathBuf};
use std::time::Duration;

use lanelog_agents::hooks::HookCaller;
use lanelog_events::{Oid, Pin, ReflogPlace, RepoPath, Via, WorktreeId};
use lanelog_system::git::{self, Blob, Commit, Delta, OwnCommits, Status};

use crate::Result;
use crate::install::{self, InitOptions, Installation};

/// One worktree of a repository.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Repo {
    pub root: PathBuf,
    pub git_dir: PathBuf,
    pub common_dir: PathBuf,
}

/// A git command that is under way.
pub struct Running(git::Running);

impl Running {
    pub fn finish(self) -> Result<Vec<u8>> {
        Ok(self.0.finish()?)
    }

    pub fn identity(self) -> Option<String> {
        self.0.identity()
    }
}

impl Repo {
    fn of(
        git::Repo {
            root,
            git_dir,
            common_dir,
            ..
        }: git::Repo,
    ) -> Self {
        Self {
            root,
            git_dir,
            common_dir,
        }
    }

    pub(crate) fn git(&self) -> git::Repo {
        git::Repo::new(
            self.root.clone(),
            self.git_dir.clone(),
            self.common_dir.clone(),
        )
    }

    pub fn discover(directory: &Path) -> Result<Self> {
        Ok(Self::of(git::Repo::discover(directory)?))
    }

    pub fn start_discovery(directory: &Path) -> Result<Running> {
        Ok(Running(git::Repo::start_discovery(directory)?))
    }

    pub fn discovered(directory: &Path, discovery: Running) -> Result<Self> {
        Ok(Self::of(git::Repo::discovered(directory, discovery.0)?))
    }

    /// The store that serves all of this repository's worktrees.
    pub fn own_store(&self) -> PathBuf {
        self.git().own_store()
    }

    pub fn worktree_id(&self, is_own_store: bool) -> WorktreeId {
        self.git().worktree_id(is_own_store)
    }

    /// The checkout that holds the git folder. A bare repository has only that folder.
    pub fn main_checkout(&self) -> PathBuf {
        self.git().main_checkout()
    }

    /// Every file of a commit.
    pub fn blobs(&self, commit: &Oid) -> Result<Vec<(RepoPath, Blob)>> {
        Ok(self.git().blobs(commit)?)
    }

    pub fn start(&self, arguments: &[&str]) -> Result<Running> {
        Ok(Running(self.git().start(arguments)?))
    }

    pub fn run(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        Ok(self.git().run(arguments)?)
    }

    pub fn ask(&self, arguments: &[&str]) -> Result<Option<String>> {
        Ok(self.git().ask(arguments)?)
    }

    pub fn paths(&self, arguments: &[&str]) -> Result<Vec<RepoPath>> {
        Ok(self.git().paths(arguments)?)
    }

    /// The commit that a revision names, if any.
    pub fn resolve(&self, revision: &str) -> Result<Option<Oid>> {
        Ok(self.git().resolve(revision)?)
    }

    pub fn commit(&self, revision: &str) -> Result<Oid> {
        Ok(self.git().commit(revision)?)
    }

    /// Which of these paths git ignores. `None` when it cannot tell within `patience`.
    pub fn ignored(&self, paths: &[&RepoPath], patience: Duration) -> Option<Vec<RepoPath>> {
        self.git().ignored(paths, patience)
    }

    /// The commits that `rev-list` gives for these arguments, oldest first.
    pub fn list_commits(&self, range: &[&str]) -> Result<Vec<Oid>> {
        Ok(self.git().list_commits(range)?)
    }

    /// What each commit changed. A merge counts only for what none of its parents had.
    pub fn commits(&self, oids: &[Oid]) -> Result<Vec<Commit>> {
        Ok(self.git().commits(oids)?)
    }

    pub fn deltas(&self, from: &Oid, to: &Oid) -> Result<Vec<Delta>> {
        Ok(self.git().deltas(from, to)?)
    }

    pub fn reflog_place(&self) -> Result<Option<ReflogPlace>> {
        Ok(self.git().reflog_place()?)
    }

    /// The commits that were made in this worktree since it was pinned.
    pub fn own_commits(&self, pin: &Pin, head: &Oid) -> Result<OwnCommits> {
        Ok(self.git().own_commits(pin, Some(head), &[])?)
    }

    pub fn status(&self) -> Result<Status> {
        Ok(self.git().status()?)
    }

    /// The file that has lanelog's hook for this caller, if any has.
    pub fn installed_hook(&self, caller: Via) -> Option<PathBuf> {
        install::find_hook(&self.git(), HookCaller::of(caller)).file
    }

    pub fn init(&self, options: &InitOptions) -> Installation {
        install::internal_init(self, options, &options.hook_callers())
    }

    /// Undoes [`Repo::init`]. The record stays.
    pub fn remove_hooks(&self, options: &InitOptions) -> Installation {
        install::internal_remove(self, options, &options.hook_callers())
    }
}

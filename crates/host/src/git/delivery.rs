//! A run's work in git: its diff, its worktree and its commit.

use std::path::Path;
use std::process::Stdio;

use lanelog_events::{Oid, RepoPath};

use super::{Repo, Running};
use crate::Result;

/// A hook in the worktree is the agent's to write, and must not run unconfined.
const NO_HOOKS: [&str; 2] = ["-c", "core.hooksPath=/dev/null"];

impl Repo {
    /// These files against a commit, new ones too. The index and the objects that it takes are made in `scratch`.
    pub(crate) fn diff(&self, base: Option<&Oid>, files: &[&RepoPath], scratch: &Path) -> Result<Vec<u8>> {
        let apart = |arguments: &[&str], input: Vec<u8>| {
            let mut command = self.command();
            command.env("GIT_INDEX_FILE", scratch.join("index")).env("GIT_OBJECT_DIRECTORY", scratch);
            command.env(
                "GIT_ALTERNATE_OBJECT_DIRECTORIES",
                format!("\"{}\"", self.common_dir.join("objects").display()),
            );
            Running::start(
                command
                    .args(NO_HOOKS)
                    .args(["-c", "core.splitIndex=false"])
                    .args(arguments)
                    .stdin(Stdio::piped()),
            )?
            .feed(input)
            .finish()
        };
        apart(&["read-tree", base.map_or("--empty", Oid::as_str)], Vec::new())?;
        let before = String::from_utf8_lossy(&apart(&["write-tree"], Vec::new())?).trim().to_owned();
        let paths = files.iter().flat_map(|path| path.to_bytes().into_iter().chain([0])).collect();
        apart(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], paths)?;
        apart(&["-c", "core.quotePath=false", "diff-index", "--cached", "--patch", "-M", &before], Vec::new())
    }

    /// Takes the place of whatever a killed process left at that path or under that name.
    pub(crate) fn add_worktree(&self, path: &Path, branch: &str, start: &Oid) -> Result<Self> {
        if path.exists() {
            self.remove_worktree(path)?;
        }
        let adding = ["worktree", "add", "--quiet", "--force", "--force", "--detach"];
        Running::start(self.command().args(NO_HOOKS).args(adding).arg(path).arg(start.as_str()))?.finish()?;
        let added = Self::discover(path)?;
        let reference = format!("refs/heads/{branch}");
        added.run(&[&NO_HOOKS[..], &["update-ref", &reference, start.as_str()]].concat())?;
        added.run(&[&NO_HOOKS[..], &["symbolic-ref", "HEAD", &reference]].concat())?;
        Ok(added)
    }

    pub(crate) fn remove_worktree(&self, path: &Path) -> Result<()> {
        std::fs::remove_dir_all(path).map_err(crate::Error::io(path))?;
        // Git refuses a folder that it had not got as far as knowing.
        Running::start(self.command().args(["worktree", "remove", "--force", "--force"]).arg(path))?
            .answer()
            .map(drop)
    }

    /// Commits all that has changed, and leaves the branch at the result.
    pub(crate) fn commit_all(&self, branch: &str, message: &str) -> Result<Oid> {
        let run = |arguments: &[&str]| self.run(&[&NO_HOOKS, arguments].concat());
        run(&["add", "--all"])?;
        if self.ask(&["diff-index", "--cached", "--quiet", "HEAD"])?.is_none() {
            let has_identity = self.ask(&["var", "GIT_COMMITTER_IDENT"])?.is_some();
            let identity: &[&str] = if has_identity {
                &[]
            } else {
                &["-c", "user.name=lanelog", "-c", "user.email=lanelog@localhost"]
            };
            run(&[identity, &["commit", "--quiet", "--message", message]].concat())?;
        }
        run(&["update-ref", &format!("refs/heads/{branch}"), "HEAD"])?;
        self.commit("HEAD")
    }
}

//! A run's work in git: its diff, its commit, and merging such commits.

use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};

use lanelog_events::{Oid, RepoPath};

use super::patch::spooled;
use super::{Repo, Running, fields};
use crate::Result;
use crate::removal::remove_tree;

pub(super) fn listed(paths: &[&RepoPath]) -> Vec<u8> {
    paths
        .iter()
        .flat_map(|path| path.to_bytes().into_iter().chain([0]))
        .collect()
}

pub(super) const STAGE: &[&str] = &[
    "update-index",
    "--add",
    "--remove",
    "--replace",
    "-z",
    "--stdin",
];

impl Repo {
    /// The same worktree, where git runs nothing that an agent could have written.
    pub fn guarded(&self) -> Self {
        Self {
            is_guarded: true,
            ..self.clone()
        }
    }

    /// A git command whose index and new objects are in `scratch`, and so leave no trace here.
    pub(super) fn command_apart(&self, scratch: &Path) -> Command {
        let mut command = self.guarded().command();
        command
            .env("GIT_INDEX_FILE", scratch.join("index"))
            .env("GIT_OBJECT_DIRECTORY", scratch);
        command.env(
            "GIT_ALTERNATE_OBJECT_DIRECTORIES",
            format!("\"{}\"", self.common_dir.join("objects").display()),
        );
        command.args(["-c", "core.splitIndex=false"]);
        command
    }

    /// Runs such a command, and returns the line that it printed.
    pub(super) fn run_apart(
        &self,
        scratch: &Path,
        arguments: &[&str],
        input: Vec<u8>,
    ) -> Result<String> {
        let mut command = self.command_apart(scratch);
        let running = Running::start(command.args(arguments).stdin(Stdio::piped()))?;
        let output = running.feed(input).finish()?;
        Ok(String::from_utf8_lossy(&output).trim().to_owned())
    }

    /// These files against a commit, new ones too.
    /// The index and the objects that it takes are made in `scratch`.
    pub fn diff(&self, base: Option<&Oid>, files: &[&RepoPath], scratch: &Path) -> Result<File> {
        let base = base.map_or("--empty", Oid::as_str);
        self.run_apart(scratch, &["read-tree", base], Vec::new())?;
        let before = self.run_apart(scratch, &["write-tree"], Vec::new())?;
        self.run_apart(scratch, STAGE, listed(files))?;
        spooled(
            || self.command_apart(scratch),
            &["diff-index", "--cached", "--patch", "-M", &before],
        )
    }

    /// The settings that make lanelog the author, where git knows nobody.
    pub(super) fn stand_in_identity(&self) -> Result<&'static [&'static str]> {
        if self.ask(&["var", "GIT_COMMITTER_IDENT"])?.is_some() {
            return Ok(&[]);
        }
        Ok(&[
            "-c",
            "user.name=lanelog",
            "-c",
            "user.email=lanelog@localhost",
        ])
    }

    /// Runs a command that makes a commit.
    fn committing(&self, arguments: &[&str]) -> Result<Running> {
        self.start(
            &[
                self.stand_in_identity()?,
                &[
                    "-c",
                    "maintenance.auto=false",
                    "-c",
                    "gc.auto=0",
                    "-c",
                    "rerere.enabled=false",
                ],
                arguments,
            ]
            .concat(),
        )
    }

    /// Commits these files as they are, and leaves the branch at the result.
    pub fn commit_files(&self, branch: &str, files: &[&RepoPath], message: &str) -> Result<Oid> {
        self.clear_locks(branch);
        self.start_fed(STAGE, listed(files))?.finish()?;
        if self.git_dir.join("MERGE_HEAD").exists()
            || self
                .ask(&["diff-index", "--cached", "--quiet", "HEAD"])?
                .is_none()
        {
            // Under `commit.cleanup = strip`, a subject such as `#12 is fixed` would be dropped.
            self.committing(&[
                "commit",
                "--quiet",
                "--cleanup=whitespace",
                "--message",
                message,
            ])?
            .finish()?;
        }
        self.run(&["update-ref", &format!("refs/heads/{branch}"), "HEAD"])?;
        self.commit("HEAD")
    }

    /// Makes the index say of these paths what `HEAD` says. Their files stay as they are.
    pub fn unstage(&self, paths: &[&RepoPath]) -> Result<()> {
        // No path at all would mean every path.
        if paths.is_empty() {
            return Ok(());
        }
        let arguments = [
            "--literal-pathspecs",
            "reset",
            "--quiet",
            "--pathspec-from-file=-",
            "--pathspec-file-nul",
            "HEAD",
        ];
        self.start_fed(&arguments, listed(paths))?
            .finish()
            .map(drop)
    }

    /// Makes these paths what `HEAD` has.
    pub fn restore(&self, paths: &[&RepoPath]) -> Result<()> {
        for place in paths
            .iter()
            .map(|path| self.root.join(crate::files::native(path)))
        {
            // A folder above it may have become a link out of the tree.
            if place
                .parent()
                .and_then(|folder| folder.canonicalize().ok())
                .as_deref()
                == place.parent()
            {
                let _ = remove_tree(&place);
            }
        }
        // It fails for the paths that `HEAD` lacks, and restores the others all the same.
        self.start_fed(
            &["checkout-index", "--force", "--quiet", "-z", "--stdin"],
            listed(paths),
        )?
        .answer()
        .map(drop)
    }

    /// Merges a commit into a worktree of lanelog's, and always commits. Where `is_settled` says
    /// so, a file that conflicts is taken from that commit. Returns the others, which are committed
    /// with their markers.
    pub fn merge(
        &self,
        branch: &str,
        commit: &Oid,
        message: &str,
        is_settled: &dyn Fn(&RepoPath) -> bool,
    ) -> Result<Vec<RepoPath>> {
        let merging = [
            "-c",
            &format!("branch.{branch}.mergeOptions="),
            "merge",
            "--quiet",
            "--ff",
            "--no-edit",
            "--no-verify-signatures",
            "--message",
            message,
            commit.as_str(),
        ];
        let Err(error) = self.committing(&merging)?.finish() else {
            return Ok(Vec::new());
        };
        let unmerged = self.run(&["diff-files", "--name-only", "--diff-filter=U", "-z"])?;
        let unmerged =
            std::collections::BTreeSet::from_iter(fields(&unmerged).map(RepoPath::from_bytes));
        if unmerged.is_empty() {
            return Err(error);
        }
        let (settled, open): (Vec<_>, Vec<_>) = unmerged.iter().partition(|path| is_settled(path));
        self.start_fed(
            &[
                "checkout-index",
                "--force",
                "--quiet",
                "--stage=3",
                "-z",
                "--stdin",
            ],
            listed(&settled),
        )?
        .answer()?;
        self.commit_files(branch, &Vec::from_iter(&unmerged), message)?;
        Ok(open.into_iter().cloned().collect())
    }

    pub fn has_in_history(&self, tip: &Oid, commit: &Oid) -> Result<bool> {
        Ok(self
            .ask(&[
                "merge-base",
                "--is-ancestor",
                "--end-of-options",
                commit.as_str(),
                tip.as_str(),
            ])?
            .is_some())
    }
}

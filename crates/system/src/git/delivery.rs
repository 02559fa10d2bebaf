//! A run's work in git: its diff, its commit, and merging such commits.

use std::fs::File;
use std::path::Path;
use std::process::Stdio;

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

const STAGE: &[&str] = &[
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

    /// These files against a commit, new ones too.
    /// The index and the objects that it takes are made in `scratch`.
    pub fn diff(&self, base: Option<&Oid>, files: &[&RepoPath], scratch: &Path) -> Result<File> {
        let git_apart = || {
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
        };
        let apart = |arguments: &[&str], input: Vec<u8>| {
            Running::start(git_apart().args(arguments).stdin(Stdio::piped()))?
                .feed(input)
                .finish()
        };
        apart(
            &["read-tree", base.map_or("--empty", Oid::as_str)],
            Vec::new(),
        )?;
        let before = String::from_utf8_lossy(&apart(&["write-tree"], Vec::new())?)
            .trim()
            .to_owned();
        apart(STAGE, listed(files))?;
        spooled(
            git_apart,
            &["diff-index", "--cached", "--patch", "-M", &before],
        )
    }

    /// Runs a command that makes a commit, as lanelog where git knows nobody.
    fn committing(&self, arguments: &[&str]) -> Result<Running> {
        let has_identity = self.ask(&["var", "GIT_COMMITTER_IDENT"])?.is_some();
        let identity: &[&str] = if has_identity {
            &[]
        } else {
            &[
                "-c",
                "user.name=lanelog",
                "-c",
                "user.email=lanelog@localhost",
            ]
        };
        self.start(
            &[
                identity,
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
            self.committing(&["commit", "--quiet", "--message", message])?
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

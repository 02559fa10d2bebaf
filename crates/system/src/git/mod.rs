//! Git, as the `git` program with `-z` output. Nothing here alters the person's index or files.

mod blame;
mod branches;
mod chains;
mod checkout;
mod delivery;
mod dialogue;
mod exclude;
mod fast_forward;
mod filters;
mod hidden;
mod history;
mod landed;
mod loose;
mod moves;
mod nearest;
mod objects;
mod other_worktrees;
mod own_commits;
mod patch;
mod reflog;
mod saved;
mod scratch_files;
mod status;
mod worktrees;

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

pub use blame::Brought;
pub use chains::{Chains, Signature};
pub use history::{Commit, Delta};
use lanelog_events::{Digest, Oid, RepoPath, WorktreeId, text};
pub use moves::Moves;
pub use objects::{Objects, read_blob};
pub use own_commits::OwnCommits;
pub use scratch_files::ScratchTree;
pub use status::{Blob, Mode, PendingStatus, Status, StatusEntry};

use crate::{Error, ErrorKind, Result};

/// One worktree of a repository.
#[derive(Clone, Debug)]
pub struct Repo {
    pub root: PathBuf,
    pub git_dir: PathBuf,
    pub common_dir: PathBuf,
    /// Agents' files are in it, so no hook, monitor or nested repository of it may run anything.
    is_guarded: bool,
}

/// A git command that is under way. Starting several before waiting lets them overlap.
pub struct Running(Option<Child>);

/// The variables by which git tells a hook which repository it is in.
pub const REPOSITORY_VARIABLES: &[&str] = &[
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
];

fn command(directory: &Path) -> Command {
    let mut command = Command::new("git");
    command
        .arg("-C")
        .arg(directory)
        .env("GIT_OPTIONAL_LOCKS", "0")
        .env("LC_ALL", "C");
    // A replacement object could hide a commit's real content.
    command.env("GIT_NO_REPLACE_OBJECTS", "1");
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

fn failure(error: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Git, format!("git failed: {error}"))
}

impl Running {
    fn start(command: &mut Command) -> Result<Self> {
        tracing::debug!(arguments = ?command.get_args().collect::<Vec<_>>(), "git");
        let missing = |error| {
            Error::new(ErrorKind::Git, format!("cannot run git: {error}"))
                .hint("install git and put it on the PATH")
        };
        Ok(Self(Some(command.spawn().map_err(missing)?)))
    }

    /// Feeds its input from a thread, so that neither side can stall.
    fn feed(mut self, input: Vec<u8>) -> Self {
        let stdin = self.0.as_mut().and_then(|child| child.stdin.take());
        std::thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(&input)));
        self
    }

    fn output(mut self) -> Result<Output> {
        self.0
            .take()
            .expect("a command is waited for once")
            .wait_with_output()
            .map_err(failure)
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        let (output, _) = self.finish_with_complaints()?;
        Ok(output)
    }

    fn finish_with_complaints(self) -> Result<(Vec<u8>, Vec<u8>)> {
        let output = self.output()?;
        if output.status.success() {
            Ok((output.stdout, output.stderr))
        } else {
            Err(failure(text::line(
                &String::from_utf8_lossy(&output.stderr),
                500,
            )))
        }
    }

    /// For a question, which git answers "no" to by failing.
    fn answer(self) -> Result<Option<String>> {
        let output = self.output()?;
        Ok(output.status.success().then(|| {
            String::from_utf8_lossy(&output.stdout)
                .trim_end_matches('\n')
                .to_owned()
        }))
    }

    /// The identity from [`start_identity`], as `Name <address>`.
    pub fn identity(self) -> Option<String> {
        let settings = self.answer().ok().flatten().unwrap_or_default();
        let setting = |variable: &str, key: &str| {
            let configured = || {
                settings
                    .rsplit('\0')
                    .find_map(|entry| entry.strip_prefix(key))
                    .map(str::to_owned)
            };
            std::env::var(variable).ok().or_else(configured)
        };
        let address =
            setting("GIT_AUTHOR_EMAIL", "user.email\n").map(|address| format!("<{address}>"));
        let parts: Vec<String> = setting("GIT_AUTHOR_NAME", "user.name\n")
            .into_iter()
            .chain(address)
            .collect();
        Some(text::line(&parts.join(" "), 200)).filter(|identity| !identity.is_empty())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

pub fn start_identity(directory: &Path) -> Result<Running> {
    Running::start(command(directory).args([
        "config",
        "-z",
        "--get-regexp",
        r"^user\.(name|email)$",
    ]))
}

pub fn version() -> Option<String> {
    let answer = Running::start(command(Path::new("/")).arg("--version"))
        .ok()?
        .answer()
        .ok()??;
    Some(answer.trim_start_matches("git version ").to_owned())
}

fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output
        .split(|byte| *byte == 0)
        .filter(|field| !field.is_empty())
}

impl Repo {
    pub fn new(root: PathBuf, git_dir: PathBuf, common_dir: PathBuf) -> Self {
        Self {
            root,
            git_dir,
            common_dir,
            is_guarded: false,
        }
    }

    pub fn discover(directory: &Path) -> Result<Self> {
        Self::discovered(directory, Self::start_discovery(directory)?)
    }

    pub fn start_discovery(directory: &Path) -> Result<Running> {
        let questions = [
            "rev-parse",
            "--path-format=absolute",
            "--show-toplevel",
            "--git-dir",
            "--git-common-dir",
        ];
        Running::start(command(directory).args(questions))
    }

    pub fn discovered(directory: &Path, discovery: Running) -> Result<Self> {
        let output = discovery.finish().map_err(|error| {
            let place = std::path::absolute(directory).unwrap_or(directory.to_owned());
            if ["not a git repository", "must be run in a work tree"]
                .iter()
                .any(|words| error.message.contains(words))
            {
                Error::new(
                    ErrorKind::NotARepository,
                    format!("{} is not inside a git working tree", place.display()),
                )
                .hint("run lanelog in a repository, or name one with -C")
            } else {
                error
            }
        })?;
        // A folder's name may hold a line break, but each of the three paths starts with a slash.
        let starts = memchr::memmem::find_iter(&output, b"\n/").map(|at| at + 1);
        let bounds: Vec<usize> = [0]
            .into_iter()
            .chain(starts)
            .chain([output.len()])
            .collect();
        let paths: Vec<PathBuf> = bounds
            .windows(2)
            .map(|pair| OsStr::from_bytes(&output[pair[0]..pair[1] - 1]).into())
            .collect();
        let [root, git_dir, common_dir] = paths
            .try_into()
            .map_err(|_| failure("lanelog needs git 2.31 or later"))?;
        Ok(Self::new(root, git_dir, common_dir))
    }

    /// A removed worktree's name can be used again, so a linked one is also known by when it was
    /// made.
    pub fn worktree_id(&self, is_own_store: bool) -> WorktreeId {
        let made = std::fs::metadata(self.git_dir.join("commondir"))
            .and_then(|file| file.modified())
            .ok();
        let name = self
            .git_dir
            .file_name()
            .filter(|_| self.git_dir != self.common_dir)
            .map_or("main".into(), OsStr::to_string_lossy);
        let place = (!is_own_store).then(|| self.common_dir.as_os_str().as_bytes());
        match (made, place) {
            (None, None) => WorktreeId::new(&name),
            distinction => {
                WorktreeId::new(&format!("{name}-{:.8}", Digest::of_value(&distinction)))
            }
        }
    }

    /// The checkout that holds the git folder. A bare repository has only that folder.
    pub fn main_checkout(&self) -> PathBuf {
        self.common_dir
            .parent()
            .filter(|_| self.common_dir.ends_with(".git"))
            .unwrap_or(&self.common_dir)
            .to_owned()
    }

    /// The store that serves all of this repository's worktrees.
    pub fn own_store(&self) -> PathBuf {
        self.common_dir.join("lanelog")
    }

    pub fn tracks(&self, path: &Path) -> bool {
        self.paths(&[
            "ls-files",
            "-z",
            "--",
            &format!(":(literal){}", path.display()),
        ])
        .is_ok_and(|paths| !paths.is_empty())
    }

    pub fn shown(&self, path: &Path) -> String {
        path.strip_prefix(&self.root)
            .unwrap_or(path)
            .to_string_lossy()
            .into_owned()
    }

    /// Every file of a commit.
    pub fn blobs(&self, commit: &Oid) -> Result<Vec<(RepoPath, Blob)>> {
        self.listed_blobs(commit, None)
    }

    /// One file of a commit.
    pub fn blob_at(&self, commit: &Oid, path: &RepoPath) -> Result<Option<Blob>> {
        let mut listed = self.listed_blobs(commit, Some(path))?.into_iter();
        Ok(listed
            .find(|(found, _)| found == path)
            .map(|(_, blob)| blob))
    }

    fn listed_blobs(&self, commit: &Oid, only: Option<&RepoPath>) -> Result<Vec<(RepoPath, Blob)>> {
        let mut command = self.command();
        command.args([
            "--literal-pathspecs",
            "ls-tree",
            "-r",
            "-z",
            commit.as_str(),
            "--",
        ]);
        command.args(only.map(crate::files::native));

        let entry = |record: &[u8]| {
            let (facts, path) = record.split_at(memchr::memchr(b'\t', record)?);
            let facts = Vec::from_iter(facts.split(|byte| *byte == b' '));
            Some((
                RepoPath::from_bytes(&path[1..]),
                Blob::parse(facts.first()?, facts.last()?)?,
            ))
        };
        let listing = Running::start(&mut command)?.finish()?;
        Ok(fields(&listing).filter_map(entry).collect())
    }

    /// Every file of the index.
    pub fn staged_blobs(&self) -> Result<Vec<(RepoPath, Blob)>> {
        let entry = |record: &[u8]| {
            let (facts, path) = record.split_at(memchr::memchr(b'\t', record)?);
            let mut facts = facts.split(|byte| *byte == b' ');
            let blob = Blob::parse(facts.next()?, facts.next()?)?;
            Some((RepoPath::from_bytes(&path[1..]), blob))
        };
        let listing = self.run(&["ls-files", "-z", "--stage"])?;
        Ok(fields(&listing).filter_map(entry).collect())
    }

    fn command(&self) -> Command {
        let mut command = command(&self.root);
        command
            .env("GIT_DIR", &self.git_dir)
            .env("GIT_WORK_TREE", &self.root);
        if self.is_guarded {
            command.args([
                "-c",
                "core.hooksPath=/dev/null",
                "-c",
                "core.fsmonitor=false",
                "-c",
                "submodule.recurse=false",
                // It would refuse an agent's finished work over its line ends.
                "-c",
                "core.safecrlf=false",
            ]);
        }
        command
    }

    pub fn start(&self, arguments: &[&str]) -> Result<Running> {
        Running::start(self.command().args(arguments))
    }

    pub fn run(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        self.start(arguments)?.finish()
    }

    pub fn ask(&self, arguments: &[&str]) -> Result<Option<String>> {
        self.start(arguments)?.answer()
    }

    fn start_fed(&self, arguments: &[&str], input: Vec<u8>) -> Result<Running> {
        Ok(Running::start(self.command().args(arguments).stdin(Stdio::piped()))?.feed(input))
    }

    pub fn paths(&self, arguments: &[&str]) -> Result<Vec<RepoPath>> {
        Ok(fields(&self.run(arguments)?)
            .map(RepoPath::from_bytes)
            .collect())
    }

    /// The commit that a revision names, if any.
    pub fn resolve(&self, revision: &str) -> Result<Option<Oid>> {
        let answer = self.ask(&[
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &format!("{revision}^{{commit}}"),
        ])?;
        Ok(answer.as_deref().map(Oid::new))
    }

    pub fn commit(&self, revision: &str) -> Result<Oid> {
        self.resolve(revision)?.ok_or_else(|| {
            Error::new(
                ErrorKind::UnknownRevision,
                format!("`{}` names no commit here", text::escape(revision)),
            )
            .hint("check the spelling; in CI, fetch that branch first")
        })
    }

    /// Which of these paths git ignores. `None` when it cannot tell within `patience`.
    pub fn ignored(
        &self,
        paths: &[&RepoPath],
        patience: std::time::Duration,
    ) -> Option<Vec<RepoPath>> {
        // The leading `./` keeps a name that starts with a colon from being read as pathspec magic.
        let input = paths
            .iter()
            .flat_map(|path| [b"./".to_vec(), path.to_bytes(), vec![0]])
            .flatten()
            .collect();
        let mut running = self
            .start_fed(&["check-ignore", "-z", "--stdin"], input)
            .ok()?;
        let mut stdout = running.0.as_mut()?.stdout.take()?;
        let (sender, receiver) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            let mut output = Vec::new();
            sender.send(std::io::Read::read_to_end(&mut stdout, &mut output).map(|_| output))
        });
        let output = receiver.recv_timeout(patience).ok()?.ok()?;
        let has_answered = matches!(running.output().ok()?.status.code(), Some(0 | 1));
        has_answered.then(|| {
            fields(&output)
                .map(|path| RepoPath::from_bytes(path.strip_prefix(b"./").unwrap_or(path)))
                .collect()
        })
    }
}

//! Chains of commits under a remote's `refs/lanelog/`, each commit with one file.
//!
//! They pass through a bare repository of their own, so the person's never has their refs or
//! objects.

use std::path::Path;
use std::process::{Command, Stdio};

use lanelog_events::Oid;

use super::{Objects, REPOSITORY_VARIABLES, Repo, Running, command};
use crate::{Error, Result};

const REFS: &str = "refs/lanelog/";
const FILE: &str = "piece";

/// The repository's settings that say how to reach a remote, and how to sign.
const BORROWED_SETTINGS: &str =
    r"^(remote|url|http|credential|protocol|ssh|user|gpg)\.|^core\.(sshcommand|askpass|gitproxy)$";

pub struct Chains {
    bare: Repo,
    /// A remote's name, or a URL.
    remote: String,
    /// Where this remote's chains are kept in the bare repository.
    fetched: String,
    settings: Vec<(String, String)>,
    signs: bool,
}

pub enum Signature {
    /// It has none that git could check.
    Absent,
    Good {
        signer: String,
    },
    /// It fits, but git has no reason to trust its key.
    Unproven {
        key: String,
    },
    Bad,
}

fn line(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim().to_owned()
}

impl Repo {
    /// Where a remote fetches from, and then where it pushes to. Empty if there is no such remote.
    pub fn remote_urls(&self, name: &str) -> Result<Vec<String>> {
        let mut urls = Vec::new();
        for option in ["--no-push", "--push"] {
            let listed = self.ask(&["remote", "get-url", "--all", option, "--", name])?;
            urls.extend(listed.unwrap_or_default().lines().map(str::to_owned));
        }
        urls.dedup();
        Ok(urls)
    }
}

/// It is made aside and moved into place, since a killed `git init` leaves locks that stop the next.
fn make_bare(repo: &Repo, folder: &Path) -> Result<()> {
    let parent = folder.parent().unwrap_or(folder);
    std::fs::create_dir_all(parent).map_err(Error::io(parent))?;
    let aside = tempfile::tempdir_in(parent).map_err(Error::io(parent))?;
    let format = repo.ask(&["rev-parse", "--show-object-format"])?;
    let mut init = command(&repo.root);
    for variable in REPOSITORY_VARIABLES {
        init.env_remove(variable);
    }
    init.args(["init", "--quiet", "--bare", "--template="]);
    init.args(format.map(|format| format!("--object-format={format}")));
    Running::start(init.arg(aside.path()))?.finish()?;
    // Whatever is there has no objects. If it stays, the move says why.
    let _ = std::fs::remove_dir_all(folder);
    std::fs::rename(aside.path(), folder).map_err(Error::io(folder))
}

impl Chains {
    /// `label` tells this remote from others that use the same folder.
    pub fn open(repo: &Repo, folder: &Path, remote: &str, label: &str) -> Result<Self> {
        if !folder.join("objects/pack").exists() {
            make_bare(repo, folder)?;
        }
        let listed = repo.ask(&[
            "config",
            "--local",
            "--includes",
            "-z",
            "--get-regexp",
            BORROWED_SETTINGS,
        ])?;
        let setting = |entry: &str| {
            let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
            (key.to_owned(), value.to_owned())
        };
        let listed = listed.unwrap_or_default();
        let settings = listed.split_terminator('\0').map(setting);
        let is_about_branches = |key: &str| {
            [
                ".mirror",
                ".fetch",
                ".push",
                ".promisor",
                ".partialclonefilter",
            ]
            .iter()
            .any(|end| key.ends_with(end))
        };
        Ok(Self {
            bare: Repo::new(repo.root.clone(), folder.to_owned(), folder.to_owned()),
            remote: remote.to_owned(),
            fetched: format!("refs/places/{label}/"),
            settings: settings
                .filter(|(key, _)| !is_about_branches(key))
                .collect(),
            signs: repo
                .ask(&["config", "--bool", "commit.gpgSign"])?
                .as_deref()
                == Some("true"),
        })
    }

    /// Settings go by variables, since one may hold a token.
    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = command(&self.bare.root);
        for variable in REPOSITORY_VARIABLES {
            command.env_remove(variable);
        }
        command.env("GIT_DIR", &self.bare.git_dir);
        let inherited = std::env::var("GIT_CONFIG_COUNT").ok();
        let inherited: usize = inherited.and_then(|count| count.parse().ok()).unwrap_or(0);
        for ((key, value), number) in self.settings.iter().zip(inherited..) {
            command.env(format!("GIT_CONFIG_KEY_{number}"), key);
            command.env(format!("GIT_CONFIG_VALUE_{number}"), value);
        }
        command.env(
            "GIT_CONFIG_COUNT",
            (inherited + self.settings.len()).to_string(),
        );
        command
            .args(["-c", "core.hooksPath=/dev/null"])
            .args(arguments);
        command
    }

    fn run(&self, arguments: &[&str]) -> Result<String> {
        Ok(line(
            &Running::start(&mut self.command(arguments))?.finish()?,
        ))
    }

    fn make(&self, arguments: &[&str], input: Vec<u8>) -> Result<Oid> {
        let running = Running::start(self.command(arguments).stdin(Stdio::piped()))?;
        Ok(Oid::new(&line(&running.feed(input).finish()?)))
    }

    /// `names` is one chain's name, or `*`. The caller keeps others out of the bare repository.
    fn fetch(&self, names: &str) -> Result<()> {
        // A fetch that was killed leaves these behind, and they would stop every later one.
        let refs = std::fs::read_dir(self.bare.git_dir.join(&self.fetched));
        let refs = refs
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let locks = refs.filter(|path| path.extension() == Some("lock".as_ref()));
        for lock in locks.chain([self.bare.git_dir.join("packed-refs.lock")]) {
            let _ = std::fs::remove_file(lock);
        }
        let refspec = format!("+{REFS}{names}:{}{names}", self.fetched);
        let options = [
            "fetch",
            "--quiet",
            "--prune",
            "--no-tags",
            "--no-recurse-submodules",
            "--no-write-fetch-head",
        ];
        self.run(&[&options[..], &["--", &self.remote, &refspec]].concat())
            .map(drop)
    }

    /// A chain's newest commit, which is fetched if it is not here.
    pub fn tip(&self, name: &str) -> Result<Option<Oid>> {
        let wanted = format!("{REFS}{name}");
        let listed = self.run(&["ls-remote", "--", &self.remote, &wanted])?;
        let mut refs = listed.lines().filter_map(|line| line.split_once('\t'));
        let Some((tip, _)) = refs.find(|(_, found)| *found == wanted) else {
            return Ok(None);
        };
        let kept = format!("{}{name}", self.fetched);
        if self.bare.resolve(&kept)? != Some(Oid::new(tip)) {
            self.fetch(name)?;
        }
        self.bare.resolve(&kept)
    }

    /// Every chain's name and newest commit.
    pub fn fetch_all(&self) -> Result<Vec<(String, Oid)>> {
        self.fetch("*")?;
        let listed = self.run(&[
            "for-each-ref",
            "--format=%(refname) %(objectname)",
            &self.fetched,
        ])?;
        let chain = |line: &str| {
            let (name, tip) = line.strip_prefix(&self.fetched)?.split_once(' ')?;
            Some((name.to_owned(), Oid::new(tip)))
        };
        Ok(listed.lines().filter_map(chain).collect())
    }

    /// Oldest first.
    pub fn commits(&self, tip: &Oid) -> Result<Vec<Oid>> {
        self.bare.list_commits(&["--first-parent", tip.as_str()])
    }

    /// A function from a commit to its file.
    pub fn reader(&self) -> impl FnMut(&Oid) -> Result<Option<Vec<u8>>> {
        let mut objects = Objects::new(&self.bare);
        move |commit| objects.bytes(format!("{commit}:{FILE}").as_bytes())
    }

    pub fn signatures(&self, commits: &[Oid]) -> Result<Vec<Signature>> {
        if commits.is_empty() {
            return Ok(Vec::new());
        }
        let options = [
            "rev-list",
            "--no-walk=unsorted",
            "--stdin",
            "--no-commit-header",
            "--format=%G?%x00%GK%x00%GS",
        ];
        let input = String::from_iter(commits.iter().map(|commit| format!("{commit}\n")));
        let running = Running::start(self.command(&options).stdin(Stdio::piped()))?;
        let listed = line(&running.feed(input.into_bytes()).finish()?);
        let signature = |line: &str| match Vec::from_iter(line.split('\0'))[..] {
            ["G", _, signer] => Signature::Good {
                signer: signer.to_owned(),
            },
            ["U" | "X" | "Y" | "R" | "E", key, _] => Signature::Unproven {
                key: key.to_owned(),
            },
            ["B", ..] => Signature::Bad,
            _ => Signature::Absent,
        };
        Ok(listed.lines().map(signature).collect())
    }

    /// The remote takes all of the files or none, and none if its chain is no longer at `tip`.
    pub fn append(&self, name: &str, mut tip: Option<Oid>, files: &[&[u8]]) -> Result<()> {
        for file in files {
            let blob = self.make(&["hash-object", "-w", "--stdin"], file.to_vec())?;
            let tree = self.make(
                &["mktree"],
                format!("100644 blob {blob}\t{FILE}\n").into_bytes(),
            )?;
            let mut arguments = vec!["commit-tree", tree.as_str()];
            arguments.extend(tip.iter().flat_map(|parent| ["-p", parent.as_str()]));
            arguments.extend(self.signs.then_some("-S"));
            tip = Some(self.make(&arguments, b"Add to the record\n".to_vec())?);
        }
        let Some(tip) = tip else {
            return Ok(());
        };
        let options = [
            "push",
            "--quiet",
            "--no-verify",
            "--no-follow-tags",
            "--no-signed",
            "--recurse-submodules=no",
        ];
        let refspec = format!("{tip}:{REFS}{name}");
        self.run(&[&options[..], &["--", &self.remote, &refspec]].concat())?;
        // Without this, the next push fetches the chain's end first.
        let _ = self.run(&[
            "update-ref",
            &format!("{}{name}", self.fetched),
            tip.as_str(),
        ]);
        Ok(())
    }
}

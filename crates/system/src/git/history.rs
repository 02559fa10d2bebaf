//! Commits: what each changed, and which of them were made in this worktree.

use std::collections::HashSet;

use lanelog_events::{Oid, Pin, ReflogPlace, RepoPath};

use super::{Blob, Objects, Repo, failure, fields};
use crate::Result;

/// One file's change.
#[derive(Clone, Debug)]
pub struct Delta {
    pub path: RepoPath,
    pub renamed_from: Option<RepoPath>,
    /// Its version in each parent that has it.
    pub before: Vec<Blob>,
    pub after: Option<Blob>,
}

pub struct Commit {
    pub oid: Oid,
    pub deltas: Vec<Delta>,
}

/// Reads `diff-tree`'s raw form. Deltas before any commit's id belong to a commit without one.
fn parse_raw(output: &[u8]) -> Option<Vec<Commit>> {
    let mut commits = vec![Commit {
        oid: Oid::new(""),
        deltas: Vec::new(),
    }];
    let mut records = fields(output);
    while let Some(record) = records.next() {
        let parents = record.iter().take_while(|byte| **byte == b':').count();
        if parents == 0 {
            commits.push(Commit {
                oid: Oid::new(String::from_utf8_lossy(record).trim()),
                deltas: Vec::new(),
            });
            continue;
        }
        let columns: Vec<&[u8]> = record[parents..].split(|byte| *byte == b' ').collect();
        let is_rename = parents == 1 && columns.get(2 * parents + 2)?.starts_with(b"R");
        let blob = |side: usize| Blob::parse(columns.get(side)?, columns.get(parents + 1 + side)?);
        let renamed_from = if is_rename {
            Some(RepoPath::from_bytes(records.next()?))
        } else {
            None
        };
        let path = RepoPath::from_bytes(records.next()?);
        let delta = Delta {
            path,
            renamed_from,
            before: (0..parents).filter_map(blob).collect(),
            after: blob(parents),
        };
        commits.last_mut()?.deltas.push(delta);
    }
    commits.retain(|commit| !commit.deltas.is_empty());
    Some(commits)
}

const RAW: [&str; 5] = ["diff-tree", "-r", "-z", "--raw", "-M"];

/// What a rebase keeps of a commit, and so what its copies share.
const AUTHORSHIP: &str = "%at %ae %s";

impl Repo {
    /// The commits that `rev-list` gives for these arguments, oldest first.
    pub fn list_commits(&self, range: &[&str]) -> Result<Vec<Oid>> {
        let output =
            self.run(&[&["rev-list", "--reverse", "--topo-order"], range, &["--"]].concat())?;
        Ok(String::from_utf8_lossy(&output)
            .lines()
            .map(Oid::new)
            .collect())
    }

    /// What each commit changed. A merge counts only for what none of its parents had.
    pub fn commits(&self, oids: &[Oid]) -> Result<Vec<Commit>> {
        if oids.is_empty() {
            return Ok(Vec::new());
        }
        let input = oids
            .iter()
            .flat_map(|oid| oid.as_str().bytes().chain([b'\n']))
            .collect();
        let output = self
            .start_fed(&[&RAW[..], &["--stdin", "--root", "-c"]].concat(), input)?
            .finish()?;
        parse_raw(&output).ok_or_else(|| failure("a commit's changes could not be read"))
    }

    pub fn deltas(&self, from: &Oid, to: &Oid) -> Result<Vec<Delta>> {
        let commits = parse_raw(&self.run(&[&RAW[..], &[from.as_str(), to.as_str()]].concat())?);
        Ok(commits
            .ok_or_else(|| failure("a diff could not be read"))?
            .into_iter()
            .flat_map(|commit| commit.deltas)
            .collect())
    }

    /// `HEAD`'s reflog, newest first: when, what was done, and the commit's authorship.
    fn reflog(&self, limit: &str) -> Result<Vec<(i64, String, String)>> {
        let format = format!("--format=%gd%x01%gs%x01{AUTHORSHIP}");
        let log = self.ask(&[
            "log",
            "-g",
            "-z",
            "--no-show-signature",
            "--date=unix",
            limit,
            &format,
            "HEAD",
            "--",
        ])?;
        let entry = |record: &str| {
            let mut parts = record.splitn(3, '\x01');
            let second = parts
                .next()?
                .rsplit_once('{')?
                .1
                .trim_end_matches('}')
                .parse()
                .ok()?;
            Some((second, parts.next()?.to_owned(), parts.next()?.to_owned()))
        };
        Ok(log
            .unwrap_or_default()
            .split('\0')
            .filter_map(entry)
            .collect())
    }

    /// Tries a file's staged version, then its committed ones, newest first.
    pub fn find_in_versions<T>(
        &self,
        path: &RepoPath,
        find: impl Fn(&[u8]) -> Option<T>,
    ) -> Result<Option<T>> {
        let log = self
            .ask(&[
                "rev-list",
                "-n200",
                "HEAD",
                "--",
                &format!(":(literal){}", path.as_str()),
            ])?
            .unwrap_or_default();
        let mut objects = Objects::new(self);
        for revision in [""].into_iter().chain(log.lines()) {
            if let Some(found) = objects
                .bytes(&[revision.as_bytes(), b":", &path.to_bytes()].concat())?
                .and_then(|bytes| find(&bytes))
            {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    fn reflog_bytes(&self) -> Option<u64> {
        self.git_dir
            .join("logs/HEAD")
            .metadata()
            .ok()
            .map(|file| file.len())
    }

    pub fn reflog_place(&self) -> Result<Option<ReflogPlace>> {
        let entries = self.reflog("-n200")?;
        let place = |(second, ..): &(i64, String, String)| ReflogPlace {
            second: *second,
            entries: entries
                .iter()
                .take_while(|entry| entry.0 == *second)
                .count() as u32,
            bytes: self.reflog_bytes(),
        };
        Ok(entries.first().map(place))
    }

    /// The commits that were made in this worktree since it was pinned.
    ///
    /// The reflog tells them from those that a pull, rebase or switch brought.
    /// Without one, all behind `head` count.
    pub fn own_commits(&self, pin: &Pin, head: &Oid) -> Result<OwnCommits> {
        let is_unmoved = pin
            .reflog
            .is_none_or(|place| place.bytes.is_some() && place.bytes == self.reflog_bytes());
        if is_unmoved && pin.head.as_ref() == Some(head) {
            return Ok(OwnCommits::default());
        }
        let mut entries = self.reflog("-n20000")?;
        let has_reflog = !entries.is_empty();
        if let Some(place) = pin.reflog {
            let older = entries
                .iter()
                .rposition(|entry| entry.0 == place.second)
                .map(|last| last + 1);
            let newer = older.map(|older| older.saturating_sub(place.entries as usize));
            entries.truncate(newer.unwrap_or_else(|| {
                entries
                    .iter()
                    .take_while(|entry| entry.0 > place.second)
                    .count()
            }));
        }
        let made_here: HashSet<&str> = entries
            .iter()
            .filter(|entry| makes_commit(&entry.1))
            .map(|entry| entry.2.as_str())
            .collect();
        if has_reflog && made_here.is_empty() {
            return Ok(OwnCommits::default());
        }

        let format = format!("--format=%H%x01{AUTHORSHIP}");
        let exclusion = pin.head.as_ref().map(|pinned| format!("^{pinned}"));
        let own = |tips: &[&str]| {
            let log = [
                "log",
                "-z",
                "--no-show-signature",
                "--reverse",
                "--topo-order",
                "--ignore-missing",
                &format,
            ];
            let candidates =
                self.run(&[&log[..], tips, exclusion.as_deref().as_slice(), &["--"]].concat())?;
            let candidates = String::from_utf8_lossy(&candidates);
            let candidates = candidates
                .split('\0')
                .filter_map(|record| record.split_once('\x01'));
            self.commits(&Vec::from_iter(
                candidates
                    .filter(|(_, authorship)| !has_reflog || made_here.contains(authorship))
                    .map(|(oid, _)| Oid::new(oid)),
            ))
        };
        let elsewhere = if has_reflog {
            own(&["--branches", &format!("^{head}")])?
        } else {
            Vec::new()
        };
        Ok(OwnCommits {
            behind_head: own(&[head.as_str()])?,
            elsewhere,
        })
    }
}

/// Each oldest first.
#[derive(Default)]
pub struct OwnCommits {
    pub behind_head: Vec<Commit>,
    /// On branches that the worktree has since left.
    pub elsewhere: Vec<Commit>,
}

/// Whether a reflog entry wrote new content or words, rather than moving or copying a commit.
fn makes_commit(action: &str) -> bool {
    let verb = action.split(": ").next().unwrap_or_default();
    ["commit", "revert", "am"]
        .iter()
        .any(|word| verb.starts_with(word))
        || ["(reword)", "(squash)", "(continue)"]
            .iter()
            .any(|step| verb.ends_with(step))
}

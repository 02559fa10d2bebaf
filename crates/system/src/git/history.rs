//! Commits, and what each changed.

use lanelog_events::{Oid, RepoPath};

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

fn one_a_line(oids: &[Oid]) -> Vec<u8> {
    oids.iter()
        .flat_map(|oid| oid.as_str().bytes().chain([b'\n']))
        .collect()
}

const RAW: [&str; 5] = ["diff-tree", "-r", "-z", "--raw", "-M"];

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
        let input = one_a_line(oids);
        let output = self
            .start_fed(&[&RAW[..], &["--stdin", "--root", "-c"]].concat(), input)?
            .finish()?;
        parse_raw(&output).ok_or_else(|| failure("a commit's changes could not be read"))
    }

    /// Each commit's whole message.
    pub fn messages(&self, oids: &[Oid]) -> Result<Vec<(Oid, Vec<u8>)>> {
        if oids.is_empty() {
            return Ok(Vec::new());
        }
        let arguments = [
            "rev-list",
            "--no-walk=unsorted",
            "--stdin",
            "--no-commit-header",
            "--format=%x00%H%x00%B",
        ];
        let output = self.start_fed(&arguments, one_a_line(oids))?.finish()?;
        let fields = Vec::from_iter(output.split(|byte| *byte == 0).skip(1));
        let message =
            |[oid, text]: &[&[u8]; 2]| (Oid::new(&String::from_utf8_lossy(oid)), text.to_vec());
        Ok(fields.as_chunks().0.iter().map(message).collect())
    }

    pub fn deltas(&self, from: &Oid, to: &Oid) -> Result<Vec<Delta>> {
        let commits = parse_raw(&self.run(&[&RAW[..], &[from.as_str(), to.as_str()]].concat())?);
        Ok(commits
            .ok_or_else(|| failure("a diff could not be read"))?
            .into_iter()
            .flat_map(|commit| commit.deltas)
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
}

//! Which commit brought each line of a file.

use std::collections::BTreeMap;

use lanelog_events::{Oid, RepoPath, Timestamp};

use super::{Repo, Running};
use crate::Result;
use crate::files::native;

/// Lines that one commit brought. They count from 0.
pub struct Brought {
    pub commit: Oid,
    pub committed_at: Timestamp,
    /// The file's name in that commit.
    pub path: RepoPath,
    pub line_then: usize,
    pub line_now: usize,
    pub count: usize,
}

fn opening(line: &str, path: &RepoPath) -> Option<Brought> {
    let [commit, then, now, count] = Vec::from_iter(line.split(' '))[..] else {
        return None;
    };
    Some(Brought {
        commit: Oid::new(commit),
        committed_at: Timestamp::default(),
        path: path.clone(),
        line_then: then.parse::<usize>().ok()?.checked_sub(1)?,
        line_now: now.parse::<usize>().ok()?.checked_sub(1)?,
        count: count.parse().ok()?,
    })
}

impl Repo {
    /// Of the file in a commit, or else the working one. Empty for one that git does not track.
    pub fn blame(&self, path: &RepoPath, commit: Option<&Oid>) -> Result<Vec<Brought>> {
        let mut command = self.command();
        command.args([
            "-c",
            "core.quotePath=false",
            "blame",
            "--incremental",
            "-w",
            "--no-textconv",
        ]);
        command
            .args(commit.map(Oid::as_str))
            .arg("--")
            .arg(native(path));
        let listing = Running::start(&mut command)?.answer()?.unwrap_or_default();

        let mut all = Vec::new();
        let mut times = BTreeMap::new();
        let mut lines = listing.lines();
        while let Some(mut brought) = lines.next().and_then(|line| opening(line, path)) {
            for line in lines.by_ref() {
                if let Some(seconds) = line.strip_prefix("committer-time ") {
                    let at = seconds
                        .parse::<i64>()
                        .unwrap_or_default()
                        .saturating_mul(1000);
                    times.insert(brought.commit.clone(), Timestamp(at));
                } else if let Some(name) = line.strip_prefix("filename ") {
                    // A name that git quotes is taken not to have changed.
                    if !name.starts_with('"') {
                        brought.path = RepoPath::new(name);
                    }
                    break;
                }
            }
            brought.committed_at = times.get(&brought.commit).copied().unwrap_or_default();
            let is_committed = brought.commit.as_str().bytes().any(|digit| digit != b'0');
            all.extend(is_committed.then_some(brought));
        }
        Ok(all)
    }
}

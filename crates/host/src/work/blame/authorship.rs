//! Who wrote which lines of a version, in a form that needs no key and says nothing of the lines.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_events::{Oid, Origin, RepoPath, Timestamp, TurnId};
use lanelog_projections::Views;
use lanelog_system::files::OnDisk;
use lanelog_system::git::{Mode, Objects};
use serde::{Deserialize, Serialize};

use super::{Blame, Outline, Present, trace};
use crate::Result;
use crate::recorder::Recorder;
use crate::workspace::Workspace;

/// Each version costs a blame, so only so many of the newest commits are looked at.
const MOST_COMMITS: usize = 1000;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Authorship {
    pub path: RepoPath,
    pub blob: Oid,
    /// When the first of its turns began.
    pub since: Timestamp,
    /// In order. Lines of unknown origin are in none.
    pub ranges: Vec<AuthoredLines>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct AuthoredLines {
    /// From 0.
    pub first: u32,
    pub count: u32,
    /// Absent for a person's.
    pub turn: Option<TurnId>,
}

/// Of the versions that were committed since then, and of these working files.
pub(crate) fn authorship(
    workspace: &Workspace,
    recorder: &mut Recorder,
    edited: &BTreeSet<RepoPath>,
    since: Timestamp,
) -> Result<Vec<Authorship>> {
    let repo = &workspace.repo;
    let mut queries = Views::of_store(&workspace.store).internal_queries();
    let mut is_traced = BTreeMap::new();
    let mut versions = BTreeMap::<(RepoPath, Oid), Option<Vec<u8>>>::new();

    let since_then = format!("--since=@{}", since.0 / 1000);
    let most = format!("-n{MOST_COMMITS}");
    let commits =
        repo.list_commits(&[&since_then, &most, "--branches", "--ignore-missing", "HEAD"])?;
    for delta in repo
        .commits(&commits)?
        .into_iter()
        .flat_map(|commit| commit.deltas)
    {
        if !is_traced.contains_key(&delta.path) {
            is_traced.insert(delta.path.clone(), queries.has_lineage(&delta.path)?);
        }
        let blob = delta
            .after
            .filter(|blob| blob.mode == Mode::File && is_traced[&delta.path]);
        versions.extend(blob.map(|blob| ((delta.path, blob.oid), None)));
    }

    let mut working = BTreeMap::new();
    for path in edited {
        if let OnDisk::File { bytes, .. } = Present::read(workspace.root(), path).found
            && Outline::of(&bytes).is_some()
        {
            working.insert(path, bytes);
        }
    }
    let blobs = repo.working_blob_ids(&Vec::from_iter(working.keys().copied()))?;
    for ((path, bytes), blob) in working.into_iter().zip(blobs) {
        versions.insert((path.clone(), blob), Some(bytes));
    }

    let mut objects = Objects::new(repo);
    let mut all = Vec::new();
    for ((path, blob), content) in versions {
        let content = match content {
            None => objects.bytes_as_seen(&path, blob.as_str().as_bytes())?,
            known => known,
        };
        if let Some(content) = content.filter(|content| Outline::of(content).is_some()) {
            let blame = trace(workspace, recorder, &path, content)?;
            let first_turn = blame.turns.values().map(|turn| turn.at).min();
            let ranges = ranges(&blame);
            let since = first_turn.unwrap_or(since);
            all.push(Authorship {
                path,
                blob,
                since,
                ranges,
            });
        }
    }
    all.retain(|version| !version.ranges.is_empty());
    Ok(all)
}

fn ranges(blame: &Blame) -> Vec<AuthoredLines> {
    let mut ranges = Vec::new();
    let mut first = 0;
    for lines in blame.lines.chunk_by(|one, next| one == next) {
        let count = lines.len() as u32;
        if lines[0].origin != Origin::Unknown {
            let turn = lines[0].turn;
            ranges.push(AuthoredLines { first, count, turn });
        }
        first += count;
    }
    ranges
}

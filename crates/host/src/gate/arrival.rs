//! Traces how each value that the built-in sources find came to be in its file.

use std::collections::{BTreeMap, HashMap, HashSet};

use lanelog_events::{Arrival, Digest, Kind, Oid, RepoPath, SecretHit};
use lanelog_scan::lines::readings;
use lanelog_scan::secrets::{self, KnownValues, Material};

use lanelog_system::files::OnDisk;
use lanelog_system::git::{Blob, Delta, Objects};

use super::hits::{Hit, hits_in};
use super::scope::{Extent, Member};
use crate::Result;
use crate::workspace::Workspace;

/// What they find in a file's new content, where its old content is at hand.
pub(crate) fn hits_brought(
    workspace: &Workspace,
    path: &RepoPath,
    before: &[u8],
    after: &[u8],
) -> Vec<SecretHit> {
    let hits = |bytes| hits_in(workspace, path, bytes, Digest::of(bytes)).into_iter();
    let old: HashSet<[u8; 32]> = hits(before).map(|hit| hit.value.0).collect();
    let traced = |hit: Hit| SecretHit {
        arrival: if old.contains(&hit.value.0) {
            Arrival::Before
        } else {
            Arrival::Uncommitted
        },
        row: hit.row,
    };
    hits(after).map(traced).collect()
}

/// Which of the change's secret values each earlier version of a file holds.
/// Each is read once, on demand.
struct Versions<'a, 'r> {
    objects: &'a mut Objects<'r>,
    known: KnownValues,
    values: HashMap<Vec<u8>, HashSet<[u8; 32]>>,
}

impl Versions<'_, '_> {
    fn values(&mut self, path: &RepoPath, name: Vec<u8>) -> Result<&HashSet<[u8; 32]>> {
        if !self.values.contains_key(&name) {
            let raw = self.objects.bytes_as_seen(path, &name)?.unwrap_or_default();
            let mut values = HashSet::new();
            for bytes in readings(&raw) {
                // A value counts in any setting, so that reformatting cannot make an old secret new.
                let plain = self.known.find(&bytes).into_iter();
                values.extend(plain.map(|place| Digest::of(&bytes[place]).0));
                let wrapped = secrets::scan(&bytes, Material::Text).into_iter();
                values.extend(wrapped.map(|found| found.value_digest(&bytes).0));
            }
            self.values.insert(name.clone(), values);
        }
        Ok(&self.values[&name])
    }

    fn holds(&mut self, path: &RepoPath, blob: Option<&Blob>, hit: &Hit) -> Result<bool> {
        blob.map_or(Ok(false), |blob| {
            Ok(self
                .values(path, blob.oid.as_str().into())?
                .contains(&hit.value.0))
        })
    }

    fn is_spared(&mut self, extent: &Extent, path: &RepoPath, hit: &Hit) -> Result<bool> {
        let holds = |revision: &String| {
            Ok(self
                .values(path, [revision.as_bytes(), b":", &path.to_bytes()].concat())?
                .contains(&hit.value.0))
        };
        extent
            .spared
            .iter()
            .map(holds)
            .try_fold(false, |any, holds: Result<bool>| Ok(any | holds?))
    }

    /// The values that left these files, and so may have moved to another.
    /// A copy is a new exposure; a move is not.
    fn departed<'f>(
        &mut self,
        files: impl Iterator<Item = (&'f RepoPath, &'f Blob, &'f [Hit])>,
    ) -> Result<HashSet<[u8; 32]>> {
        let mut departed = HashSet::new();
        for (path, before, after) in files {
            let kept: HashSet<[u8; 32]> = after.iter().map(|hit| hit.value.0).collect();
            departed.extend(
                self.values(path, before.oid.as_str().into())?
                    .difference(&kept),
            );
        }
        Ok(departed)
    }
}

type Unread = Vec<(RepoPath, String)>;

pub fn trace(
    workspace: &Workspace,
    objects: &mut Objects,
    extent: &Extent,
    current: BTreeMap<&RepoPath, Vec<Hit>>,
) -> Result<(Vec<SecretHit>, Unread)> {
    let mut unread = Vec::new();
    let mut committed: Vec<Vec<Vec<Hit>>> = Vec::new();
    for commit in &extent.commits {
        let mut scan = |delta: &Delta| {
            let found = delta
                .after
                .as_ref()
                .map(|blob| objects.as_seen(&delta.path, blob))
                .transpose()?;
            if let Some(OnDisk::Unreadable(reason)) = &found {
                unread.push((
                    delta.path.clone(),
                    format!("{reason}, in commit {}", commit.oid.short()),
                ));
            }
            Ok(found
                .as_ref()
                .and_then(OnDisk::bytes)
                .map(|bytes| hits_in(workspace, &delta.path, bytes, Digest::of(bytes)))
                .unwrap_or_default())
        };
        committed.push(commit.deltas.iter().map(&mut scan).collect::<Result<_>>()?);
    }
    let mut versions = Versions {
        objects,
        known: KnownValues::default(),
        values: HashMap::new(),
    };
    let all_hits = current
        .values()
        .flatten()
        .chain(committed.iter().flatten().flatten());
    for text in all_hits.filter_map(|hit| hit.text.as_ref()) {
        versions.known.add(text);
    }

    // The commit that first put each value into each file.
    let mut introduced: BTreeMap<(Digest, &RepoPath), (&Oid, Vec<&Hit>)> = BTreeMap::new();
    for (commit, hits) in extent
        .commits
        .iter()
        .zip(&committed)
        .filter(|(_, hits)| hits.iter().any(|hits| !hits.is_empty()))
    {
        let files = || commit.deltas.iter().zip(hits);
        let departed = versions.departed(files().flat_map(|(delta, hits)| {
            delta
                .before
                .iter()
                .map(move |before| (&delta.path, before, &hits[..]))
        }))?;
        for (delta, hit) in
            files().flat_map(|(delta, hits)| hits.iter().map(move |hit| (delta, hit)))
        {
            let mut was_there =
                departed.contains(&hit.value.0) || versions.is_spared(extent, &delta.path, hit)?;
            for before in delta.before.iter().chain(
                extent
                    .members
                    .get(&delta.path)
                    .and_then(|member| member.base.as_ref()),
            ) {
                was_there |= versions.holds(&delta.path, Some(before), hit)?;
            }
            if !was_there {
                let (first, hits) = introduced
                    .entry((hit.value, &delta.path))
                    .or_insert((&commit.oid, Vec::new()));
                if *first == &commit.oid {
                    hits.push(hit);
                }
            }
        }
    }

    let mut departed_since = |side: fn(&Member) -> Option<&Blob>| {
        if current.values().all(Vec::is_empty) {
            Ok(HashSet::new())
        } else {
            versions.departed(
                extent
                    .members
                    .iter()
                    .filter_map(|(path, member)| Some((path, side(member)?, &current[path][..]))),
            )
        }
    };
    let left_base = departed_since(|member| member.base.as_ref())?;
    let left_head = departed_since(|member| member.head.as_ref())?;
    let origins: HashMap<[u8; 32], (&RepoPath, &Oid)> = introduced
        .iter()
        .map(|((value, path), (commit, _))| (value.0, (*path, *commit)))
        .collect();
    let mut hits = Vec::new();
    for (path, hit) in current
        .iter()
        .flat_map(|(path, hits)| hits.iter().map(move |hit| (*path, hit)))
    {
        let member = &extent.members[path];
        let is_in_head = versions.holds(path, member.head.as_ref(), hit)?;
        // A value that one commit added and a later one moved is still that commit's.
        let moved = origins
            .get(&hit.value.0)
            .filter(|_| is_in_head || left_head.contains(&hit.value.0));
        let origin = introduced
            .get(&(hit.value, path))
            .map(|(commit, _)| (path, *commit))
            .or(moved.copied());

        let arrival = match origin {
            _ if left_base.contains(&hit.value.0)
                || versions.holds(path, member.base.as_ref(), hit)? =>
            {
                Arrival::Before
            }
            Some((first_path, commit)) => {
                introduced
                    .entry((hit.value, first_path))
                    .and_modify(|(_, hits)| hits.clear());
                Arrival::Committed(commit.clone())
            }
            None if is_in_head || left_head.contains(&hit.value.0) => Arrival::Before,
            None if versions.is_spared(extent, path, hit)? => Arrival::Before,
            None => Arrival::Uncommitted,
        };
        hits.push(SecretHit {
            row: hit.row.clone(),
            arrival,
        });
    }
    for (commit, gone) in introduced.into_values() {
        hits.extend(
            gone.into_iter()
                .filter(|hit| hit.row.subject.kind() == Kind::Secret)
                .map(|hit| SecretHit {
                    row: hit.row.clone(),
                    arrival: Arrival::History(commit.clone()),
                }),
        );
    }
    Ok((hits, unread))
}

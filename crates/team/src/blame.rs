//! Who wrote the lines that came from elsewhere.
//!
//! Git says which commit brought a line, and a teammate's record says who wrote that version of the
//! file. Where a squash or a rebase has mixed other changes in, those are taken out again first.

use std::collections::BTreeMap;

use lanelog_events::Origin;
use lanelog_events::{Millis, Oid, RepoPath, TurnId};
use lanelog_host::Result;
use lanelog_host::client::internal::{Authorship, Blame, shared_lines};
use lanelog_projections::internal::TurnRow;
use lanelog_system::git::{Brought, Objects, Repo};

use crate::copy::{PulledCopy, Teammate};
use crate::{Records, Team};

/// How many earlier versions of a file a teammate may have begun from.
const MOST_BASES: usize = 12;

#[derive(Clone)]
pub struct Writer {
    pub origin: Origin,
    pub turn: Option<TurnId>,
    pub details: Option<TurnRow>,
    /// Absent where this clone's record tells of the line.
    pub teammate: Option<Teammate>,
}

type Told<'a> = (&'a PulledCopy, Authorship);

/// For each line of a version that is known: whose record says so, and the turn unless a person
/// wrote it.
type Lines<'a> = BTreeMap<usize, (&'a PulledCopy, Option<TurnId>)>;

impl Team {
    /// Completes this clone's blame of a file, which is a commit's or else the working one.
    pub fn writers(
        &self,
        records: &Records,
        path: &RepoPath,
        commit: Option<&Oid>,
        own: &Blame,
    ) -> Result<Vec<Writer>> {
        let mut writers = Vec::from_iter(own.lines.iter().map(|line| Writer {
            origin: line.origin,
            turn: line.turn,
            details: line.turn.and_then(|turn| own.turns.get(&turn)).cloned(),
            teammate: None,
        }));
        if records.copies.is_empty()
            || writers
                .iter()
                .all(|writer| writer.origin != Origin::Unknown)
        {
            return Ok(writers);
        }
        let mut finder = Finder {
            repo: &self.repo,
            objects: Objects::new(&self.repo),
            records,
            told: BTreeMap::new(),
        };
        let mut versions = BTreeMap::new();
        let mut turns = BTreeMap::new();
        for brought in self.repo.blame(path, commit)? {
            let version = (brought.commit.clone(), brought.path.clone());
            if !versions.contains_key(&version) {
                versions.insert(version.clone(), finder.lines(&brought)?);
            }
            let lines = writers
                .iter_mut()
                .skip(brought.line_now)
                .take(brought.count);
            for (writer, line) in lines.zip(brought.line_then..) {
                let Some(&(copy, turn)) = versions[&version]
                    .get(&line)
                    .filter(|_| writer.origin == Origin::Unknown)
                else {
                    continue;
                };
                let teammate = &copy.about.teammate;
                let details = turns
                    .entry((teammate.clone, turn))
                    .or_insert_with(|| copy.views().internal_queries().turns(&[turn?]).ok()?.pop());
                *writer = Writer {
                    origin: turn.map_or(Origin::Person, |_| Origin::Agent),
                    turn,
                    details: details.clone(),
                    teammate: Some(teammate.clone()),
                };
            }
        }
        Ok(writers)
    }
}

struct Finder<'a> {
    repo: &'a Repo,
    objects: Objects<'a>,
    records: &'a Records,
    told: BTreeMap<RepoPath, Vec<Told<'a>>>,
}

fn split(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|byte| *byte == b'\n').collect()
}

impl<'a> Finder<'a> {
    fn told_of(&mut self, path: &RepoPath) -> &[Told<'a>] {
        self.told.entry(path.clone()).or_insert_with(|| {
            let of_copy = |copy: &'a PulledCopy| {
                copy.authorship(path)
                    .into_iter()
                    .map(move |version| (copy, version))
            };
            self.records.copies.iter().flat_map(of_copy).collect()
        })
    }

    fn version(&mut self, revision: &str, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        Ok(self
            .objects
            .bytes(&[revision.as_bytes(), b":", &path.to_bytes()].concat())?)
    }

    /// Whatever a record claims, only lines that the version has are looked at.
    fn lines_of(&mut self, path: &RepoPath, blob: &Oid, length: usize) -> Lines<'a> {
        let mut lines = Lines::new();
        for (copy, version) in self
            .told_of(path)
            .iter()
            .filter(|(_, version)| version.blob == *blob)
        {
            let mut reached = 0;
            for range in &version.ranges {
                let first = reached.max(range.first as usize);
                reached = first.max(length.min(range.first.saturating_add(range.count) as usize));
                for line in first..reached {
                    let known = lines.entry(line).or_insert((*copy, range.turn));
                    // A person who applies another clone's patch has not written it.
                    if known.1.is_none() && range.turn.is_some() {
                        *known = (*copy, range.turn);
                    }
                }
            }
        }
        lines
    }

    fn lines(&mut self, brought: &Brought) -> Result<Lines<'a>> {
        let Brought { commit, path, .. } = brought;
        let latest_start = brought.committed_at.plus(Millis::DAY);
        if self
            .told_of(path)
            .iter()
            .all(|(_, version)| version.since > latest_start)
        {
            return Ok(Lines::new());
        }
        let blob = self.repo.blob_at(commit, path)?;
        let Some((blob, text)) = blob.zip(self.version(commit.as_str(), path)?) else {
            return Ok(Lines::new());
        };
        let lines = self.lines_of(path, &blob.oid, split(&text).len());
        if lines.is_empty() {
            self.lines_before_merging(commit, path, &text)
        } else {
            Ok(lines)
        }
    }

    /// Makes the commit's change on each earlier version, until that gives a text that is known.
    fn lines_before_merging(
        &mut self,
        commit: &Oid,
        path: &RepoPath,
        text: &[u8],
    ) -> Result<Lines<'a>> {
        let parent = format!("{commit}^");
        let Some(before) = self.version(&parent, path)? else {
            return Ok(Lines::new());
        };
        let most = format!("-n{MOST_BASES}");
        let only_path = format!(":(literal){}", path.as_str());
        let changes = self.repo.ask(&[
            "rev-list",
            "--first-parent",
            &most,
            &parent,
            "--",
            &only_path,
        ])?;
        for change in changes.unwrap_or_default().lines() {
            let Some(base) = self.version(&format!("{change}^"), path)? else {
                break;
            };
            let Some(theirs) = self.repo.merge_texts(&before, &base, text)? else {
                continue;
            };
            let blob = self.repo.blob_id(theirs.clone())?;
            let theirs = split(&theirs);
            let known = self.lines_of(path, &blob, theirs.len());
            if !known.is_empty() {
                let shared = shared_lines(&theirs, &split(text)).into_iter();
                let pairs = shared.flat_map(|(start, lines)| lines.zip(start..));
                return Ok(pairs
                    .filter_map(|(line, theirs)| Some((line, *known.get(&theirs)?)))
                    .collect());
            }
        }
        Ok(Lines::new())
    }
}

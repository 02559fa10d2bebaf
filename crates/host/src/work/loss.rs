//! Observes whether the uncommitted work in a file has outlasted an edit.

use std::collections::{BTreeSet, HashSet};

use lanelog_events::{Digest, Loss, LossKind, Oid, RepoPath};
use lanelog_system::files::OnDisk;

use super::outline::Outline;
use super::versions::{Version, Versions};
use crate::Result;
use crate::snapshot::Listed;

/// Work counts as gone when less than this share of it is left.
const LEFT_OF_GONE_WORK: f64 = 0.2;
/// A line that is this much like another is an edit of it.
const LIKENESS: f64 = 0.5;
/// To write over less than this is to edit it.
const FEWEST_BYTES_OVERWRITTEN: usize = 12;
const MOST_LINES_COMPARED: usize = 50;
const LONGEST_LINE_COMPARED: usize = 400;

/// Uncommitted work that its own file no longer has.
pub(super) struct Uncommitted {
    loss: Loss,
    /// That of the file that held it. Absent if the work was to delete the file.
    content: Option<Digest>,
    /// Its lines, each with its length. There are none where it cannot be told by lines.
    lines: Vec<(Digest, usize)>,
}

/// What the changed files and the new commits hold.
#[derive(Default)]
pub(super) struct Remains {
    contents: BTreeSet<Digest>,
    lines: BTreeSet<Digest>,
    committed_deletions: BTreeSet<RepoPath>,
}

impl Remains {
    pub fn note_file(&mut self, found: &OnDisk) {
        self.contents.extend(found.bytes().map(Digest::of));
    }

    pub fn note_lines<'a>(&mut self, lines: impl Iterator<Item = &'a [u8]>) {
        self.lines.extend(lines.map(Digest::of));
    }

    pub fn note_commit(&mut self, path: &RepoPath, found: &OnDisk) {
        self.note_file(found);
        if let Some(outline) = outline(found) {
            self.note_lines(outline.content());
        }
        if *found == OnDisk::Missing {
            self.committed_deletions.insert(path.clone());
        }
    }
}

fn outline(found: &OnDisk) -> Option<Outline> {
    Outline::of(found.bytes()?)
}

fn lines_of(outline: &Option<Outline>) -> HashSet<&[u8]> {
    outline.iter().flat_map(Outline::content).collect()
}

fn is_alike(one: &[u8], other: &[u8]) -> bool {
    let text = |line: &[u8]| {
        String::from_utf8_lossy(&line[..line.len().min(LONGEST_LINE_COMPARED)]).into_owned()
    };
    strsim::sorensen_dice(&text(one), &text(other)) >= LIKENESS
}

fn is_mostly_gone(all: usize, left: usize) -> bool {
    (left as f64) < all as f64 * LEFT_OF_GONE_WORK
}

impl Uncommitted {
    /// `None` if the file still has the work that `listed` had, if only in an edited form.
    pub fn at_risk(
        versions: &mut Versions,
        head: Option<&Oid>,
        path: &RepoPath,
        listed: Listed,
        present: &OnDisk,
        is_uncommitted_now: bool,
    ) -> Result<Option<Self>> {
        let by = if is_uncommitted_now {
            LossKind::Overwriting
        } else {
            LossKind::Reverting
        };
        let held = versions.read(path, &Version::of(&listed))?;
        let mut work = Self {
            loss: Loss {
                by,
                agents_since: listed.agents_since,
                is_kept: !matches!(held, OnDisk::Unreadable(_)),
            },
            content: held.bytes().map(Digest::of),
            lines: Vec::new(),
        };
        if !work.loss.is_kept {
            // With no copy to go by, only a file that is back where it began is sure to have lost it.
            let committed = versions.in_commit(head, path)?;
            return Ok((versions.read(path, &committed)? == *present).then_some(work));
        }
        let (held, present) = (outline(&held), outline(present));
        let (held_lines, present_lines) = (lines_of(&held), lines_of(&present));
        if is_uncommitted_now && held_lines.is_subset(&present_lines) {
            return Ok(None);
        }
        let committed = versions.in_commit(head, path)?;
        let committed = outline(&versions.read_unfiltered(path, &committed)?);
        let committed_lines = lines_of(&committed);
        let own = Vec::from_iter(held_lines.difference(&committed_lines).copied());
        if own.is_empty() {
            return Ok((!is_uncommitted_now).then_some(work));
        }
        let is_fresh = |line: &&[u8]| !held_lines.contains(line) && !committed_lines.contains(line);
        let fresh = present.iter().flat_map(Outline::content).filter(is_fresh);
        let fresh = Vec::from_iter(fresh.take(MOST_LINES_COMPARED));
        let is_left = |line: &&&[u8]| {
            present_lines.contains(**line)
                || own.len() <= MOST_LINES_COMPARED
                    && fresh.iter().any(|other| is_alike(line, other))
        };
        let all: usize = own.iter().map(|line| line.len()).sum();
        if is_uncommitted_now && all < FEWEST_BYTES_OVERWRITTEN {
            return Ok(None);
        }
        let left: usize = own.iter().filter(is_left).map(|line| line.len()).sum();
        work.lines = own
            .iter()
            .map(|line| (Digest::of(line), line.len()))
            .collect();
        Ok(is_mostly_gone(all, left).then_some(work))
    }

    /// `None` if the work is found elsewhere.
    pub fn loss(self, path: &RepoPath, remains: &Remains) -> Option<Loss> {
        let is_whole_elsewhere = match &self.content {
            Some(content) => remains.contents.contains(content),
            None => remains.committed_deletions.contains(path),
        };
        let all = self.lines.iter().map(|(_, length)| length).sum();
        let left = self
            .lines
            .iter()
            .filter(|(line, _)| remains.lines.contains(line));
        let left = left.map(|(_, length)| length).sum();
        let is_gone = !is_whole_elsewhere && (all == 0 || is_mostly_gone(all, left));
        is_gone.then_some(self.loss)
    }
}

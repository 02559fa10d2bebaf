//! Observes where the lines of changed files came from.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hash;
use std::ops::Range;
use std::time::{Duration, Instant};

use lanelog_events::{Key, LineSource, Lineage, Print, RepoPath};
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::outline::{Outline, has_word};

const DIFF_PATIENCE: Duration = Duration::from_millis(300);
/// How far ahead a line is looked for that a formatter has broken up, and into how many pieces.
const REWRAP_REACH: usize = 64;
const LONGEST_ENDING: usize = 8;

/// A file's text before and after. One that is not there is empty.
pub(super) struct Rewrite {
    pub path: RepoPath,
    pub old: Outline,
    pub new: Outline,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum NewLines {
    Written,
    BroughtIn,
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Kept(usize),
    Rewrapped(usize),
    New,
    OtherFile,
    /// It may be the new line, or the one like it may.
    Unsure,
}

/// The stretches of lines that two texts share: each one's start in the old, and its place in the new.
pub fn shared_lines<T: Hash + Ord>(old: &[T], new: &[T]) -> Vec<(usize, Range<usize>)> {
    let leading = old
        .iter()
        .zip(new)
        .take_while(|(old, new)| old == new)
        .count();
    let deadline = Instant::now().checked_add(DIFF_PATIENCE);
    let steps = capture_diff_slices_deadline(
        Algorithm::Patience,
        &old[leading..],
        &new[leading..],
        deadline,
    );
    let mut shared = vec![(0, 0..leading)];
    for (tag, old, new) in steps.iter().map(|step| step.as_tag_tuple()) {
        if tag == DiffTag::Equal {
            shared.push((leading + old.start, leading + new.start..leading + new.end));
        }
    }
    shared
}

pub(super) fn lineages(rewrites: &[Rewrite], new_lines: NewLines, key: &Key) -> Vec<Lineage> {
    let renames = renames(rewrites);
    let renamed_away = HashSet::<usize>::from_iter(renames.values().copied());
    let mut traces = Vec::new();
    for (place, rewrite) in rewrites.iter().enumerate() {
        if !renamed_away.contains(&place) {
            let source = renames
                .get(&place)
                .map_or(rewrite, |source| &rewrites[*source]);
            traces.push(Trace::of(source, rewrite));
        }
    }
    let removed: HashSet<&[u8]> = traces.iter().flat_map(Trace::removed).collect();
    traces.retain(|trace| {
        trace.to.new.len() > 0
            && (!trace.from.old.has_same_lines(&trace.to.new) || trace.from.path != trace.to.path)
    });
    let conclude = |mut trace: Trace| {
        trace.keep_endings_with_their_blocks();
        trace.find_moved(&removed);
        trace.doubt_repeated_lines();
        trace.into_lineage(new_lines, key)
    };
    traces.into_iter().map(conclude).collect()
}

/// For each new file that has most of a deleted one's lines, the place of that one.
fn renames(rewrites: &[Rewrite]) -> BTreeMap<usize, usize> {
    let mut holders: HashMap<&[u8], usize> = HashMap::new();
    for (place, deleted) in rewrites
        .iter()
        .enumerate()
        .filter(|(_, file)| file.new.len() == 0)
    {
        holders.extend(deleted.old.content().map(|line| (line, place)));
    }
    let mut renames = BTreeMap::new();
    let mut taken = HashSet::new();
    for (place, added) in rewrites
        .iter()
        .enumerate()
        .filter(|(_, file)| file.old.len() == 0 && !holders.is_empty())
    {
        let mut votes: BTreeMap<usize, usize> = BTreeMap::new();
        for holder in added.new.content().filter_map(|line| holders.get(line)) {
            *votes.entry(*holder).or_default() += 1;
        }
        let best = votes.into_iter().max_by_key(|(_, count)| *count);
        if let Some((source, count)) = best
            && count * 2 >= rewrites[source].old.content().count()
            && taken.insert(source)
        {
            renames.insert(place, source);
        }
    }
    renames
}

/// The old text of one file, and where each line of a new text came from.
struct Trace<'a> {
    from: &'a Rewrite,
    to: &'a Rewrite,
    sources: Vec<Source>,
    is_removed: Vec<bool>,
}

impl<'a> Trace<'a> {
    fn of(from: &'a Rewrite, to: &'a Rewrite) -> Self {
        let (old, new) = (
            Vec::from_iter(from.old.lines()),
            Vec::from_iter(to.new.lines()),
        );
        let mut trace = Self {
            from,
            to,
            sources: vec![Source::New; new.len()],
            is_removed: vec![true; old.len()],
        };
        let (mut old_end, mut new_end) = (0, 0);
        let end = (old.len(), new.len()..new.len());
        for (start, lines) in shared_lines(&old, &new).into_iter().chain([end]) {
            trace.find_rewrapped(old_end..start, new_end..lines.start);
            (old_end, new_end) = (start + lines.len(), lines.end);
            trace.is_removed[start..old_end].fill(false);
            for (number, was) in lines.zip(start..) {
                trace.sources[number] = Source::Kept(was);
            }
        }
        trace
    }

    fn find_rewrapped(&mut self, mut removed: Range<usize>, mut added: Range<usize>) {
        while !added.is_empty() {
            let same =
                |start: usize| Some((start, self.same_words(start..removed.end, added.clone())?));
            match removed.clone().take(REWRAP_REACH).find_map(same) {
                Some((start, (old_end, new_end))) => {
                    self.is_removed[start..old_end].fill(false);
                    self.sources[added.start..new_end].fill(Source::Rewrapped(start));
                    (removed.start, added.start) = (old_end, new_end);
                }
                None => added.start += 1,
            }
        }
    }

    /// Where the first lines of each end that, joined, are the same text.
    fn same_words(&self, mut old: Range<usize>, mut new: Range<usize>) -> Option<(usize, usize)> {
        let mut old_rest = self.from.old.line(old.next()?);
        let mut new_rest = self.to.new.line(new.next()?);
        if old_rest.is_empty() || new_rest.is_empty() {
            return None;
        }
        for _ in 0..REWRAP_REACH {
            if old_rest == new_rest {
                return Some((old.start, new.start));
            } else if let Some(rest) = old_rest.strip_prefix(new_rest) {
                (old_rest, new_rest) = (rest, self.to.new.line(new.next()?));
            } else {
                (new_rest, old_rest) = (
                    new_rest.strip_prefix(old_rest)?,
                    self.from.old.line(old.next()?),
                );
            }
        }
        None
    }

    /// The stretches of new lines.
    fn insertions(&self) -> Vec<Range<usize>> {
        let mut insertions = Vec::new();
        let mut start = 0;
        for run in self
            .sources
            .chunk_by(|one, next| (*one == Source::New) == (*next == Source::New))
        {
            if run[0] == Source::New {
                insertions.push(start..start + run.len());
            }
            start += run.len();
        }
        insertions
    }

    /// Where a block has grown and another follows that ends alike, the shortest diff gives the old
    /// block's ending to the new one.
    fn keep_endings_with_their_blocks(&mut self) {
        let new = &self.to.new;
        for inserted in self.insertions() {
            let is_kept = |number: &usize| matches!(self.sources[*number], Source::Kept(_));
            let mut below = (inserted.end..new.len())
                .take(LONGEST_ENDING)
                .take_while(is_kept);
            let ends_block = |number: &usize| {
                number + 1 == new.len()
                    || (new.begins_block(number + 1)
                        && !new.line(number + 1).is_empty()
                        && has_word(new.line(number + 1)))
            };
            let Some(last) = below.find(ends_block) else {
                continue;
            };
            let length = last + 1 - inserted.end;
            let is_same = |start: &usize| {
                (0..length).all(|line| new.line(start + line) == new.line(inserted.end + line))
                    && ends_block(&(start + length - 1))
            };
            if let Some(start) =
                (inserted.start..(inserted.end + 1).saturating_sub(length)).find(is_same)
            {
                for line in 0..length {
                    self.sources.swap(start + line, inserted.end + line);
                }
            }
        }
    }

    /// New lines that end as the lines above them do may as well have gone in further up.
    fn doubt_repeated_lines(&mut self) {
        let new = &self.to.new;
        for inserted in self.insertions() {
            if new.begins_block(inserted.start) {
                continue;
            }
            for (above, own) in (0..inserted.start).rev().zip(inserted.rev()) {
                if new.line(above) != new.line(own)
                    || !matches!(self.sources[above], Source::Kept(_))
                {
                    break;
                }
                self.sources[above] = Source::Unsure;
                self.sources[own] = Source::Unsure;
            }
        }
    }

    fn removed(&self) -> impl Iterator<Item = &'a [u8]> {
        let lines = self.from.old.lines().zip(&self.is_removed);
        lines
            .filter(|(_, is_removed)| **is_removed)
            .map(|(line, _)| line)
    }

    /// A line has moved if it was removed elsewhere and the file has no other like it. Its
    /// neighbours have if they were removed too.
    fn find_moved(&mut self, removed_anywhere: &HashSet<&[u8]>) {
        let (old, new) = (&self.from.old, &self.to.new);
        let may_have_moved = |number: &usize| {
            self.sources[*number] == Source::New
                && has_word(new.line(*number))
                && removed_anywhere.contains(new.line(*number))
        };
        let suspects = Vec::from_iter((0..new.len()).filter(may_have_moved));
        if suspects.is_empty() {
            return;
        }
        let mut counts: HashMap<&[u8], usize> = HashMap::new();
        for line in new.lines() {
            *counts.entry(line).or_default() += 1;
        }
        let removed_here = (0..old.len()).filter(|number| self.is_removed[*number]);
        let removed_here =
            HashMap::<_, _>::from_iter(removed_here.map(|number| (old.line(number), number)));
        for number in suspects
            .into_iter()
            .filter(|number| counts[new.line(*number)] == 1)
        {
            let was = removed_here.get(new.line(number));
            let source = |offset: isize| {
                let here = number
                    .checked_add_signed(offset)
                    .filter(|here| *here < new.len())?;
                let Some(was) = was else {
                    return removed_anywhere
                        .contains(new.line(here))
                        .then_some((here, Source::OtherFile));
                };
                let there = was
                    .checked_add_signed(offset)
                    .filter(|there| *there < old.len())?;
                (old.line(there) == new.line(here)).then_some((here, Source::Kept(there)))
            };
            for (first, step) in [(0, 1), (-1, -1)] {
                let mut offset = first;
                while let Some((here, source)) =
                    source(offset).filter(|(here, _)| self.sources[*here] == Source::New)
                {
                    self.sources[here] = source;
                    offset += step;
                }
            }
        }
    }

    fn into_lineage(self, new_lines: NewLines, key: &Key) -> Lineage {
        let continues = |one: &Source, next: &Source| match (one, next) {
            (Source::Kept(one), Source::Kept(next)) => one + 1 == *next,
            _ => one == next,
        };
        let mut lines = Vec::new();
        let mut start = 0;
        for run in self.sources.chunk_by(continues) {
            let count = run.len() as u32;
            let prints = || {
                (start..start + run.len())
                    .map(|number| Print::of(key, self.to.new.line(number)))
                    .collect()
            };
            lines.push(match run[0] {
                Source::Kept(from) => LineSource::Kept {
                    from: from as u32,
                    count,
                },
                Source::Rewrapped(from) => LineSource::Rewrapped {
                    from: from as u32,
                    lines: prints(),
                },
                Source::New if new_lines == NewLines::Written => LineSource::Written(prints()),
                Source::New | Source::OtherFile | Source::Unsure => LineSource::Elsewhere(count),
            });
            start += run.len();
        }
        Lineage {
            path: self.to.path.clone(),
            renamed_from: Some(self.from.path.clone()).filter(|path| *path != self.to.path),
            before: self.from.old.print(key),
            after: self.to.new.print(key),
            lines,
        }
    }
}

//! Plays the recorded lineages of a text forward, to find the stretch that wrote each line.
//!
//! A text is known by its content, so a commit, a rebase or a switch does not hide where it came
//! from. Where the lineages have a gap, or lines come again as by a squash, the text is compared with
//! the last one that had those lines.

use std::collections::{BTreeSet, HashMap, HashSet};

use lanelog_events::{LineSource, Lineage, Origin, Print, RepoPath};
use lanelog_projections::internal::StretchRow;

use crate::work::lineage::shared_lines;

/// Each is a walk through the file's history, and a diff.
const MOST_COMPARISONS: usize = 64;
/// No recorded text has more, so a larger count is damage.
const MOST_LINES: usize = 4 << 20;

pub(super) struct Step {
    pub stretch: StretchRow,
    pub lineage: Lineage,
}

/// A step's place in the pedigree, where older ones come first.
type StepId = usize;

#[derive(Clone, Copy, Default)]
pub(super) struct Line {
    /// Absent for one that no step has written.
    pub print: Option<Print>,
    pub writer: Option<StepId>,
}

type TextId<'a> = (&'a RepoPath, Print);

impl Step {
    fn before(&self) -> TextId<'_> {
        let lineage = &self.lineage;
        (
            lineage.renamed_from.as_ref().unwrap_or(&lineage.path),
            lineage.before,
        )
    }

    fn after(&self) -> TextId<'_> {
        (&self.lineage.path, self.lineage.after)
    }

    pub fn written(&self) -> impl Iterator<Item = &Print> {
        self.lineage.lines.iter().flat_map(|source| match source {
            LineSource::Written(lines) => &lines[..],
            _ => &[],
        })
    }

    /// A squash is a commit. Otherwise an agent's lines are its own, whoever had them before.
    fn may_bring_again(&self) -> bool {
        self.stretch.origin != Origin::Agent || self.stretch.has_commits
    }

    /// Work that was taken back yields to an agent that has done it again.
    fn yields_to(&self, later: &Self) -> bool {
        self.stretch.is_taken_back && later.stretch.origin == Origin::Agent
    }
}

pub(super) struct Pedigree<'a> {
    steps: &'a [Step],
    /// The steps that have made each text, unless it was there before any did.
    makers: HashMap<TextId<'a>, Vec<StepId>>,
    users: HashMap<TextId<'a>, Vec<StepId>>,
    first_writers: HashMap<Print, StepId>,
    /// Lines that say nothing of where they came from.
    trivial: &'a HashSet<Print>,
    comparisons: usize,
}

impl<'a> Pedigree<'a> {
    pub fn new(steps: &'a [Step], trivial: &'a HashSet<Print>) -> Self {
        let mut pedigree = Self {
            steps,
            makers: HashMap::new(),
            users: HashMap::new(),
            first_writers: HashMap::new(),
            trivial,
            comparisons: 0,
        };
        for (id, step) in steps.iter().enumerate() {
            pedigree.makers.entry(step.before()).or_default();
            pedigree.users.entry(step.before()).or_default().push(id);
            let makers = pedigree
                .makers
                .entry(step.after())
                .or_insert_with(|| vec![id]);
            if makers
                .last()
                .is_some_and(|last| *last != id && steps[*last].yields_to(step))
            {
                makers.push(id);
            }
            for print in step.written() {
                let first = pedigree.first_writers.entry(*print).or_insert(id);
                if steps[*first].yields_to(step) {
                    *first = id;
                }
            }
        }
        pedigree
    }

    fn maker(&self, text: TextId, before: StepId) -> Option<StepId> {
        self.makers
            .get(&text)?
            .iter()
            .copied()
            .rfind(|id| *id < before)
    }

    /// The lines of a text that has these prints. `may_have_come_from` is asked about the first
    /// writers of those that its lineages do not explain.
    pub fn trace(
        &mut self,
        text: TextId,
        prints: &[Print],
        may_have_come_from: &dyn Fn(&Step, Print) -> bool,
    ) -> Vec<Line> {
        let last = self.maker(text, self.steps.len());
        let mut lines = last.map(|last| self.play_up_to(last)).unwrap_or_default();
        lines.resize(prints.len(), Line::default());
        for (line, print) in lines.iter_mut().zip(prints) {
            line.print = Some(*print);
        }
        let mut tried = HashSet::new();
        loop {
            let is_possible = |(id, print): &(StepId, Print)| {
                !tried.contains(id) && may_have_come_from(&self.steps[*id], *print)
            };
            let unexplained = self.first_writers_of(&lines, None).filter(is_possible);
            let Some((first, _)) = unexplained
                .min()
                .filter(|_| self.comparisons < MOST_COMPARISONS)
            else {
                return lines;
            };
            tried.insert(first);
            let (last, _) = self.follow(first, self.steps.len());
            let earlier = self.play_up_to(last);
            self.adopt(&mut lines, None, &earlier);
        }
    }

    /// The text that a step has made.
    fn play_up_to(&mut self, last: StepId) -> Vec<Line> {
        let chain =
            std::iter::successors(Some(last), |id| self.maker(self.steps[*id].before(), *id));
        let mut lines = Vec::new();
        for id in Vec::from_iter(chain).into_iter().rev() {
            lines = self.play(id, &lines);
            if self.steps[id].may_bring_again() {
                self.find_brought_again(id, &mut lines);
            }
        }
        lines
    }

    fn play(&self, id: StepId, before: &[Line]) -> Vec<Line> {
        let mut lines = Vec::with_capacity(before.len());
        let by = |writer| {
            move |print: &Print| Line {
                print: Some(*print),
                writer,
            }
        };
        for source in &self.steps[id].lineage.lines {
            let unknown = match source {
                LineSource::Kept { from, count } => {
                    let rest = before.get(*from as usize..).unwrap_or_default();
                    let known = &rest[..rest.len().min(*count as usize)];
                    lines.extend_from_slice(known);
                    *count as usize - known.len()
                }
                LineSource::Rewrapped {
                    from,
                    lines: prints,
                } => {
                    let writer = before.get(*from as usize).and_then(|line| line.writer);
                    lines.extend(prints.iter().map(by(writer)));
                    0
                }
                LineSource::Written(prints) => {
                    lines.extend(prints.iter().map(by(Some(id))));
                    0
                }
                LineSource::Elsewhere(count) => *count as usize,
            };
            lines.resize(MOST_LINES.min(lines.len() + unknown), Line::default());
        }
        lines
    }

    fn find_brought_again(&mut self, id: StepId, lines: &mut [Line]) {
        let is_older =
            |print: &Print| !self.trivial.contains(print) && self.first_writers[print] < id;
        if !self.steps[id].written().any(is_older) {
            return;
        }
        let mut tried = BTreeSet::new();
        while self.comparisons < MOST_COMPARISONS {
            let firsts = self
                .first_writers_of(lines, Some(id))
                .map(|(first, _)| first);
            let Some(first) = firsts
                .filter(|first| *first < id && !tried.contains(first))
                .min()
            else {
                return;
            };
            tried.insert(first);
            let (last, earlier) = self.follow(first, id);
            // If the step was made from that very text, it has written these lines anew.
            if self.steps[last].after() != self.steps[id].before() {
                self.adopt(lines, Some(id), &earlier);
            }
        }
    }

    /// Of the lines with this writer, those that stand only once in the text, each with the step that
    /// first wrote the like.
    fn first_writers_of(
        &self,
        lines: &[Line],
        writer: Option<StepId>,
    ) -> impl Iterator<Item = (StepId, Print)> {
        let unique = self.telling(lines);
        let prints = lines
            .iter()
            .filter(move |line| line.writer == writer)
            .filter_map(|line| line.print);
        prints
            .filter(move |print| unique.contains(print))
            .filter_map(|print| Some((*self.first_writers.get(&print)?, print)))
    }

    fn telling(&self, lines: &[Line]) -> HashSet<Print> {
        let mut seen = HashSet::new();
        let prints = lines.iter().filter_map(|line| line.print);
        let repeated = Vec::from_iter(prints.filter(|print| !seen.insert(*print)));
        for print in repeated.iter().chain(self.trivial) {
            seen.remove(print);
        }
        seen
    }

    /// The last text before `end` that has any of a step's lines, and the step that made it. Only the
    /// lines that were written from that step on are known.
    fn follow(&self, first: StepId, end: StepId) -> (StepId, Vec<Line>) {
        let (mut last, mut lines) = (first, self.play(first, &[]));
        loop {
            let users = self
                .users
                .get(&self.steps[last].after())
                .into_iter()
                .flatten();
            let later = users.rev().filter(|id| (last + 1..end).contains(*id));
            let mut played = later.map(|id| (*id, self.play(*id, &lines)));
            match played.find(|(_, next)| next.iter().any(|line| line.writer == Some(first))) {
                Some(next) => (last, lines) = next,
                None => return (last, lines),
            }
        }
    }

    /// Gives the lines with this writer those of an earlier text, where the two share a telling line.
    fn adopt(&mut self, lines: &mut [Line], writer: Option<StepId>, earlier: &[Line]) {
        self.comparisons += 1;
        // A line that is not known is like no other.
        let keys = |lines: &[Line], side: bool| {
            Vec::from_iter(
                lines
                    .iter()
                    .enumerate()
                    .map(|(number, line)| line.print.ok_or((side, number))),
            )
        };
        let (ours, theirs) = (self.telling(lines), self.telling(earlier));
        let is_telling = |line: &Line| {
            line.writer == writer
                && line
                    .print
                    .is_some_and(|print| ours.contains(&print) && theirs.contains(&print))
        };
        for (start, shared) in shared_lines(&keys(earlier, false), &keys(lines, true)) {
            let shared = &mut lines[shared];
            if shared.iter().any(is_telling) {
                for (line, was) in shared.iter_mut().zip(&earlier[start..]) {
                    if line.writer == writer && was.writer.is_some() {
                        line.writer = was.writer;
                    }
                }
            }
        }
    }
}

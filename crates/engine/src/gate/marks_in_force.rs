//! Which mark applies to a finding, from the record or from the configuration, and what it does.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_events::{
    Actor, AppliedMark, Disposition, FindingId, Keyed, Kind, Mark, RepoPath, SharedMark, Sighting,
    Timestamp, Until,
};

use super::Turn;
use super::identity::rule_key;
use super::sift::Candidate;
use crate::Repository;

pub(super) fn hides(disposition: Disposition, blocks: bool) -> bool {
    match disposition {
        Disposition::FalsePositive => true,
        Disposition::Suppress | Disposition::Defer => !blocks,
        Disposition::Known | Disposition::Flag => false,
    }
}

/// Whether a person's mark of this kind does to the finding what it is for.
pub fn has_effect(disposition: Disposition, finding: &Sighting) -> bool {
    match disposition {
        Disposition::Flag => true,
        _ if finding.binding => false,
        Disposition::Known => finding.kind == Kind::Check,
        _ => hides(disposition, finding.blocks),
    }
}

pub fn has_expired(mark: &Mark, now: Timestamp) -> bool {
    matches!(mark.until, Until::Time(until) if until <= now)
}

/// The mark that the next gate would apply to this finding.
pub fn mark_on(
    finding: &Sighting,
    repository: &Repository,
    shared: &[SharedMark],
    now: Timestamp,
) -> Option<AppliedMark> {
    let is_its_own = |mark: &&SharedMark| mark.id == finding.id;
    let own = repository.marks.get(&finding.id);
    let mark = by_id(shared.iter().filter(is_its_own), own, now).remove(&finding.id)?;
    mark.holds_for(&finding.content)
        .then(|| mark.applied(finding.blocks || finding.needs_person))
}

pub(super) struct AnyMark<'a> {
    disposition: Disposition,
    by: Option<&'a Actor>,
    reason: &'a Option<String>,
    path: Option<&'a RepoPath>,
    kind: Kind,
    rule: &'a str,
    content: Vec<Keyed>,
}

impl<'a> AnyMark<'a> {
    fn shared(mark: &'a SharedMark) -> Self {
        Self {
            disposition: mark.disposition,
            by: None,
            reason: &mark.reason,
            path: mark.path.as_ref(),
            kind: mark.kind,
            rule: &mark.rule,
            content: mark.content.clone(),
        }
    }

    fn recorded(mark: &'a Mark) -> Self {
        let finding = &mark.finding;
        Self {
            disposition: mark.disposition,
            by: Some(&mark.by),
            reason: &mark.reason,
            path: finding.path.as_ref(),
            kind: finding.kind,
            rule: &finding.rule,
            content: finding.content.iter().map(|(line, _)| *line).collect(),
        }
    }

    /// Judged now, not when it was set: an agent's mark on an advisory must not hide it once it
    /// blocks.
    pub fn applied(&self, blocks: bool) -> AppliedMark {
        AppliedMark {
            disposition: self.disposition,
            proposal: blocks
                && self.disposition != Disposition::Flag
                && self.by.is_some_and(|by| !by.is_person()),
            by: self.by.map(Actor::to_string),
            reason: self.reason.clone(),
        }
    }

    /// A false positive is tied to its line, and lapses when that changes.
    fn holds_for(&self, content: &[(Keyed, u32)]) -> bool {
        self.disposition != Disposition::FalsePositive
            || content.is_empty()
            || content.iter().any(|(line, _)| self.content.contains(line))
    }
}

/// A person's own mark comes before the team's, and that before anyone else's.
fn by_id<'a>(
    shared: impl Iterator<Item = &'a SharedMark>,
    recorded: impl IntoIterator<Item = &'a Mark>,
    now: Timestamp,
) -> BTreeMap<FindingId, AnyMark<'a>> {
    let mut by_id = BTreeMap::from_iter(shared.map(|mark| (mark.id, AnyMark::shared(mark))));
    for mark in recorded {
        let id = mark.finding.id;
        if !has_expired(mark, now) && (mark.by.is_person() || !by_id.contains_key(&id)) {
            by_id.insert(id, AnyMark::recorded(mark));
        }
    }
    by_id
}

pub(super) struct Marks<'a> {
    turn: &'a Turn<'a>,
    by_id: BTreeMap<FindingId, AnyMark<'a>>,
    /// The marks whose own finding is not in this gate, by the lines that they are tied to.
    strays: BTreeMap<Keyed, Vec<FindingId>>,
}

impl<'a> Marks<'a> {
    pub fn new(turn: &'a Turn<'a>, ids: &[FindingId]) -> Self {
        let shared = turn.exemptions().flat_map(|exemptions| &exemptions.marks);
        let by_id = by_id(shared, turn.repository.marks.values(), turn.now);
        let present: BTreeSet<&FindingId> =
            ids.iter().filter(|id| by_id.contains_key(id)).collect();
        let mut strays: BTreeMap<Keyed, Vec<FindingId>> = BTreeMap::new();
        for (id, mark) in by_id.iter().filter(|(id, _)| !present.contains(id)) {
            for content in &mark.content {
                strays.entry(*content).or_default().push(*id);
            }
        }
        Self {
            turn,
            by_id,
            strays,
        }
    }

    /// Each mark serves one finding: the one with its id, or else its line under another id, as in
    /// a clone that first saw the line after it had moved.
    pub fn take(&mut self, id: FindingId, candidate: &Candidate) -> Option<AnyMark<'a>> {
        let fits = |stray: &&FindingId| {
            self.by_id.get(stray).is_some_and(|mark| {
                (mark.kind, rule_key(mark.kind, mark.rule))
                    == (candidate.kind, rule_key(candidate.kind, &candidate.rule))
                    && mark.path.is_some_and(|path| {
                        Some(path) == candidate.path.as_ref() || self.turn.is_vacated(path)
                    })
            })
        };
        let own = self
            .by_id
            .get(&id)
            .filter(|mark| mark.holds_for(&candidate.content))
            .map(|_| &id);
        let strays = candidate
            .content
            .iter()
            .filter_map(|(content, _)| self.strays.get(content))
            .flatten();
        let found = *own.or_else(|| strays.into_iter().find(fits))?;
        self.by_id.remove(&found)
    }
}

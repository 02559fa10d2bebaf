//! Gives findings their ids, and keeps them through moves, renames and merges.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use lanelog_events::{
    Body, Digest, Fact, FindingId, Keyed, Kind, RepoPath, Sighting, SightingsUpdated, Surface,
};

use super::Turn;
use super::sift::Candidate;

/// How many findings that have left the gate's sight can still be marked by id.
const REMEMBERED: usize = 1000;

/// Sources name the same secret by different rules, so a secret's rule is no part of its identity.
pub(super) fn rule_key(kind: Kind, rule: &str) -> &str {
    if kind == Kind::Secret { "" } else { rule }
}

/// The id of a failed test, or of a check as a whole.
pub(crate) fn check_id(check: &str, test: Option<&str>) -> FindingId {
    FindingId::from_digest(&Digest::of_value(&(Kind::Check.id_tag(), check, test)))
}

/// The id that a candidate gets in any clone that sees it for the first time.
fn natural_id(candidate: &Candidate, clashes: u32) -> FindingId {
    let rule = rule_key(candidate.kind, &candidate.rule);
    if candidate.kind == Kind::Check && clashes == 0 {
        return check_id(rule, candidate.test.as_deref());
    }
    // A Go vulnerability is the same one wherever it is called from.
    let path = candidate
        .path
        .as_ref()
        .filter(|_| candidate.surface != Surface::Govulncheck);
    let seed = (
        candidate.kind.id_tag(),
        path,
        rule,
        candidate.stem,
        candidate.occurrence,
        clashes,
    );
    FindingId::from_digest(&Digest::of_value(&seed))
}

/// How closely an earlier sighting must agree with a candidate to pass its id on, closest first.
#[derive(Clone, Copy, PartialEq)]
enum Likeness {
    SameNeighbours,
    SameFile,
    FileMoved,
}

type Key<'a> = (Keyed, Option<u32>, Option<&'a RepoPath>, Kind, &'a str);

impl Likeness {
    fn key<'a>(
        self,
        content: Keyed,
        context: u32,
        path: Option<&'a RepoPath>,
        kind: Kind,
        rule: &'a str,
    ) -> Key<'a> {
        let context = (self == Self::SameNeighbours).then_some(context);
        (
            content,
            context,
            path.filter(|_| self != Self::FileMoved),
            kind,
            rule_key(kind, rule),
        )
    }
}

pub(super) fn identify(turn: &Turn, candidates: &[Candidate]) -> Vec<FindingId> {
    let mut ids: Vec<Option<FindingId>> = vec![None; candidates.len()];
    let mut taken = BTreeSet::new();
    for likeness in [
        Likeness::SameNeighbours,
        Likeness::SameFile,
        Likeness::FileMoved,
    ] {
        if candidates
            .iter()
            .zip(&ids)
            .all(|(candidate, id)| id.is_some() || candidate.content.is_empty())
        {
            break;
        }
        let mut earlier: BTreeMap<Key, VecDeque<FindingId>> = BTreeMap::new();
        for sighting @ Sighting {
            id,
            kind,
            rule,
            path,
            content,
            context,
            ..
        } in turn.worktree.sightings()
        {
            if !taken.contains(id) && (likeness != Likeness::FileMoved || turn.has_left(sighting)) {
                for (content, _) in content {
                    earlier
                        .entry(likeness.key(*content, *context, path.as_ref(), *kind, rule))
                        .or_default()
                        .push_back(*id);
                }
            }
        }
        for (candidate, id) in candidates
            .iter()
            .zip(&mut ids)
            .filter(|(_, id)| id.is_none())
        {
            let Candidate {
                kind,
                rule,
                path,
                content,
                context,
                ..
            } = candidate;
            *id = content.iter().find_map(|(content, _)| {
                let queue = earlier.get_mut(&likeness.key(
                    *content,
                    *context,
                    path.as_ref(),
                    *kind,
                    rule,
                ))?;
                std::iter::from_fn(|| queue.pop_front()).find(|id| taken.insert(*id))
            });
        }
    }

    let mut clashes: BTreeMap<FindingId, u32> = BTreeMap::new();
    let mut first_sight = |candidate: &Candidate| {
        let natural = natural_id(candidate, 0);
        let mut id = natural;
        while !taken.insert(id) {
            let count = clashes.entry(natural).or_default();
            *count += 1;
            id = natural_id(candidate, *count);
        }
        id
    };
    candidates
        .iter()
        .zip(ids)
        .map(|(candidate, id)| id.unwrap_or_else(|| first_sight(candidate)))
        .collect()
}

/// Remembers this gate's findings, and some that earlier gates saw.
/// `None` when that changes nothing.
pub(super) fn remember(turn: &Turn, mut sightings: Vec<Sighting>) -> Option<Body> {
    let seen: BTreeSet<FindingId> = sightings.iter().map(|sighting| sighting.id).collect();
    let unseen = turn
        .worktree
        .sightings()
        .iter()
        .filter(|sighting| !seen.contains(&sighting.id));
    let is_kept = |(index, sighting): &(usize, &Sighting)| {
        *index < REMEMBERED || turn.repository.marks.contains_key(&sighting.id)
    };
    sightings.extend(
        unseen
            .enumerate()
            .filter(is_kept)
            .map(|(_, sighting)| sighting.clone()),
    );
    (sightings != turn.worktree.sightings()).then(|| {
        Body::SightingsUpdated(SightingsUpdated {
            worktree: turn.worktree_id.clone(),
            sightings: Fact::new(sightings),
        })
    })
}

//! The one freshness pass: judges every row by what its file holds now, never by times.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_events::{
    Arrival, Body, Digest, FileSight, Found, Freshness, FreshnessTally, Keyed, Kind, LineHit,
    PinnedFile, Place, RepoPath, Row, Seen, Sight, SourceScope, Subject, Tracking,
};

use super::queries::cited;
use super::{Declared, Reported, Turn};
use crate::gate::lane::{Gated, OnMissing};

/// Why a row's file was not looked at.
#[derive(Clone, Copy, PartialEq)]
enum Unseen {
    Gone,
    OverBudget,
}

pub(super) struct Pass<'a> {
    judged: Vec<(Gated<'a>, Option<Unseen>)>,
    /// The cited lines that the change wrote.
    new_lines: BTreeSet<(&'a RepoPath, u32)>,
}

/// A file that was looked at, with its wanted lines by content.
struct Looked<'a> {
    path: &'a RepoPath,
    sight: &'a FileSight,
    now: Occurrences,
    in_base: Occurrences,
}

#[derive(Default)]
struct Occurrences {
    counts: BTreeMap<Keyed, usize>,
    by_context: BTreeSet<(Keyed, u32, u32)>,
}

impl Occurrences {
    fn of(hits: &[LineHit]) -> Self {
        let mut occurrences = Self::default();
        for hit in hits {
            *occurrences.counts.entry(hit.content).or_default() += 1;
            occurrences
                .by_context
                .insert((hit.content, hit.context, hit.line));
        }
        occurrences
    }

    fn count(&self, content: Keyed) -> usize {
        self.counts.get(&content).copied().unwrap_or(0)
    }

    fn has(&self, content: Keyed, context: u32) -> bool {
        self.by_context
            .range((content, context, 0)..=(content, context, u32::MAX))
            .next()
            .is_some()
    }
}

/// The files that were looked at, indexed.
struct Sights<'a> {
    cited: BTreeMap<&'a RepoPath, &'a Found>,
    files: BTreeMap<&'a RepoPath, Looked<'a>>,
    newcomers_by_digest: BTreeMap<Digest, &'a RepoPath>,
    newcomers_by_content: BTreeMap<Keyed, Vec<&'a RepoPath>>,
    renames: BTreeMap<&'a RepoPath, &'a RepoPath>,
}

impl<'a> Sights<'a> {
    fn new(turn: &Turn<'a>) -> Self {
        let mut sights = Self {
            cited: BTreeMap::new(),
            files: BTreeMap::new(),
            newcomers_by_digest: BTreeMap::new(),
            newcomers_by_content: BTreeMap::new(),
            renames: BTreeMap::new(),
        };
        for Sight {
            path,
            found,
            newcomer,
            renamed_from,
        } in turn
            .facts
            .paths
            .iter()
            .flat_map(|paths| paths.sights.iter())
        {
            sights.cited.insert(path, found);
            let Found::File(sight) = found else { continue };
            let looked = Looked {
                path,
                sight,
                now: Occurrences::of(&sight.hits),
                in_base: Occurrences::of(&sight.base_hits),
            };
            sights
                .renames
                .extend(renamed_from.iter().map(|before| (before, path)));
            if *newcomer {
                sights
                    .newcomers_by_digest
                    .entry(sight.digest)
                    .or_insert(path);
                for content in looked.now.counts.keys() {
                    sights
                        .newcomers_by_content
                        .entry(*content)
                        .or_default()
                        .push(path);
                }
            }
            sights.files.insert(path, looked);
        }
        sights
    }

    /// The new file that a missing one has become.
    /// A common line alone proves that only for a secret.
    fn successor(&self, row: &Row, place: &Place) -> Option<&Looked<'a>> {
        let Seen::File { digest, anchor, .. } = &place.seen else {
            return None;
        };
        let holds_line = || {
            let anchor = anchor.as_ref()?;
            let holders = self
                .newcomers_by_content
                .get(&anchor.content)?
                .iter()
                .take(LIKELY_SUCCESSORS);
            let likeness = |path: &&&RepoPath| {
                (
                    self.files[**path].now.has(anchor.content, anchor.context),
                    path.file_name() == place.path.file_name(),
                )
            };
            holders.max_by_key(likeness).filter(|best| {
                row.subject.kind() == Kind::Secret || likeness(best) != (false, false)
            })
        };
        self.newcomers_by_digest
            .get(digest)
            .or_else(holds_line)
            .or(self.renames.get(&place.path))
            .map(|path| &self.files[path])
    }
}

/// How many new files that hold a line are weighed as its new home.
const LIKELY_SUCCESSORS: usize = 64;

/// Equal lines that one report cites in one version of a file: each line's context, and the rows on
/// it.
type Twins = BTreeMap<u32, (u32, Vec<usize>)>;
type TwinsByVersion<'a> = BTreeMap<(&'a RepoPath, Digest), Twins>;

impl<'a> Pass<'a> {
    pub fn run(turn: &Turn<'a>, rows: &[Reported<'a>]) -> Self {
        let sights = Sights::new(turn);
        let mut displaced: BTreeMap<(&RepoPath, Keyed), TwinsByVersion> = BTreeMap::new();
        let mut judged = Vec::with_capacity(rows.len());
        for (index, reported) in rows.iter().enumerate() {
            let (gated, why_unseen) = judge(*reported, &sights);
            if let (Some(place), Some(path), Some(lines)) =
                (cited(reported), gated.path, gated.lines)
                && let (
                    Seen::File {
                        digest,
                        anchor: Some(anchor),
                        ..
                    },
                    Some(file),
                ) = (&place.seen, sights.files.get(path))
                && file.sight.digest != *digest
            {
                let twins = displaced
                    .entry((path, anchor.content))
                    .or_default()
                    .entry((&place.path, *digest))
                    .or_default();
                twins
                    .entry(lines.first)
                    .or_insert((anchor.context, Vec::new()))
                    .1
                    .push(index);
            }
            judged.push((gated, why_unseen));
        }

        for ((path, content), versions) in displaced {
            let hits = sights.files[path]
                .now
                .by_context
                .range((content, 0, 0)..=(content, u32::MAX, u32::MAX));
            let now: BTreeMap<u32, u32> =
                hits.map(|(_, context, line)| (*line, *context)).collect();
            for (rows, line) in versions.values().flat_map(|twins| follow(twins, &now)) {
                for index in rows {
                    let (gated, _) = &mut judged[*index];
                    gated.freshness = Freshness::Moved;
                    gated.lines = gated.lines.map(|lines| lines.moved_to(line));
                    gated.context = now[&line];
                }
            }
        }
        let mut new_lines = BTreeSet::new();
        for (gated, _) in &mut judged {
            gated.inherited = is_inherited(turn, gated, &sights);
            if let (Some(path), Some(lines)) = (gated.path, gated.lines)
                && gated.holds()
                && turn.file(path).is_some()
                && !is_on_old_line(turn, gated, &sights)
            {
                new_lines.insert((path, lines.first));
            }
        }
        Self { judged, new_lines }
    }

    /// A lane's rows.
    /// A row held over against an agent's report goes quietly once it no longer holds.
    pub fn gated(&self, declared: &Declared) -> Vec<Gated<'a>> {
        let mut rows = self.labelled(declared);
        rows.retain(|gated| gated.holds() || !gated.reported.feed.held);
        rows
    }

    /// Rows that cite no line, for which freshness only says whether their file has changed.
    pub fn labelled(&self, declared: &Declared) -> Vec<Gated<'a>> {
        let row = |index: &usize| {
            let (gated, why_unseen) = &self.judged[*index];
            Gated {
                dropped: *why_unseen == Some(Unseen::Gone)
                    && declared.on_missing == OnMissing::Drop,
                ..gated.clone()
            }
        };
        declared.rows.iter().map(row).collect()
    }

    pub fn into_new_lines(self) -> BTreeSet<(&'a RepoPath, u32)> {
        self.new_lines
    }

    /// At most one event of each kind, however many rows and lanes there are.
    pub fn tallies(&self, declared: &[Declared]) -> Vec<Body> {
        let policies: BTreeMap<usize, OnMissing> = declared
            .iter()
            .flat_map(|lane| lane.rows.iter().map(|index| (*index, lane.on_missing)))
            .collect();
        let [mut dropped, mut demoted, mut unseen] = [const { Vec::new() }; 3];
        for (index, on_missing) in policies {
            let (gated, why_unseen) = &self.judged[index];
            match why_unseen {
                _ if gated.reported.feed.held => {}
                Some(Unseen::Gone) if on_missing == OnMissing::Drop => dropped.extend(gated.path),
                Some(Unseen::OverBudget) => unseen.extend(gated.path),
                _ => demoted.extend(gated.path.filter(|_| !gated.holds())),
            }
        }
        let events = [
            tally(dropped).map(Body::FindingDeadPathDrop),
            tally(demoted).map(Body::FindingStaleLineDemote),
            tally(unseen).map(Body::FindingPathStatBudgetExhausted),
        ];
        events.into_iter().flatten().collect()
    }
}

fn tally(rows: Vec<&RepoPath>) -> Option<FreshnessTally> {
    let count = rows.len() as u32;
    let paths = BTreeSet::from_iter(rows);
    let sample_paths = paths.iter().take(3).map(|path| (*path).clone()).collect();
    (count > 0).then_some(FreshnessTally {
        count,
        paths: paths.len() as u32,
        sample_paths,
    })
}

/// A row's freshness, taking a changed file to have lost its line until [`follow`] finds it.
fn judge<'a>(reported: Reported<'a>, sights: &Sights<'a>) -> (Gated<'a>, Option<Unseen>) {
    let row = reported.row;
    let mut gated = Gated {
        reported,
        path: row.place.as_ref().map(|place| &place.path),
        lines: row.place.as_ref().and_then(|place| place.lines),
        context: row.anchor().map_or(0, |anchor| anchor.context),
        freshness: if reported.feed.report.is_none() {
            Freshness::Live
        } else {
            Freshness::Unchecked
        },
        tracking: Tracking::Own,
        dropped: false,
        inherited: false,
    };
    let Some(place) = cited(&reported) else {
        return (gated, None);
    };
    let file = match sights.cited.get(&place.path) {
        None => return (gated, Some(Unseen::OverBudget)),
        Some(Found::Unreadable) => return (gated, None),
        Some(Found::File(_)) => sights.files.get(&place.path),
        Some(Found::Missing) => sights.successor(row, place),
    };
    let Some(file) = file else {
        return (
            Gated {
                freshness: Freshness::Stale,
                ..gated
            },
            Some(Unseen::Gone),
        );
    };
    gated.path = Some(file.path);
    gated.tracking = file.sight.tracking;
    gated.freshness = match place.seen {
        Seen::File {
            digest, relocated, ..
        } if digest == file.sight.digest => {
            if relocated || *file.path != place.path {
                Freshness::Moved
            } else {
                Freshness::Live
            }
        }
        Seen::File {
            anchor: Some(_), ..
        }
        | Seen::Outdated => Freshness::Stale,
        Seen::File { anchor: None, .. } | Seen::Nothing | Seen::Outside => Freshness::Unchecked,
    };
    (gated, None)
}

/// Pairs cited lines with the equal lines that the file has now: by their neighbours first, then by
/// nearness.
fn follow<'t>(twins: &'t Twins, now: &BTreeMap<u32, u32>) -> Vec<(&'t Vec<usize>, u32)> {
    let mut by_context: BTreeSet<(u32, u32)> = now
        .iter()
        .map(|(line, context)| (*context, *line))
        .collect();
    let mut pairs = Vec::new();
    let mut unpaired = Vec::new();
    for (was, (context, rows)) in twins {
        match take_nearest(&mut by_context, *context, *was) {
            Some(line) => pairs.push((rows, line)),
            None => unpaired.push((rows, *was)),
        }
    }
    let mut rest: BTreeSet<(u32, u32)> =
        by_context.into_iter().map(|(_, line)| (0, line)).collect();
    pairs.extend(
        unpaired
            .into_iter()
            .filter_map(|(rows, was)| Some((rows, take_nearest(&mut rest, 0, was)?))),
    );
    pairs
}

fn take_nearest(lines: &mut BTreeSet<(u32, u32)>, group: u32, near: u32) -> Option<u32> {
    let before = lines.range((group, 0)..=(group, near)).next_back();
    let after = lines.range((group, near)..=(group, u32::MAX)).next();
    let nearest = *[after, before]
        .into_iter()
        .flatten()
        .min_by_key(|(_, line)| line.abs_diff(near))?;
    lines.take(&nearest).map(|(_, line)| line)
}

/// Whether a row is no part of the change, where its source or the gate asks only about the change.
fn is_inherited(turn: &Turn, gated: &Gated, sights: &Sights) -> bool {
    let reported = gated.reported;
    let scope = &turn.request.scope;
    let Some(path) = gated.path else {
        return scope.is_commit();
    };

    if let Some(arrival) = reported.arrival {
        let Subject::Secret(Some(value)) = reported.row.subject else {
            return *arrival == Arrival::Before;
        };
        let has_left = |file: &&PinnedFile| {
            let now = turn
                .change
                .files
                .binary_search_by(|changed| changed.path.cmp(&file.path));
            now.is_err() || turn.is_vacated(&file.path)
        };
        let has_value = |file: &&PinnedFile| file.secrets.contains(&value.digest);
        let mut holders = scope
            .pin()
            .into_iter()
            .flat_map(|pin| pin.dirty.iter())
            .filter(has_value);
        let mut was_pinned = || holders.any(|file| file.path == *path || has_left(&file));
        // A stash exposes nothing that the working tree did not.
        let is_uncommitted = match arrival {
            Arrival::Before => return true,
            Arrival::Uncommitted => true,
            Arrival::Committed(commit) | Arrival::History(commit) => {
                turn.secrets.stashed.contains(commit)
            }
        };
        return is_uncommitted && was_pinned();
    }
    let wants_change = reported.feed.scope == SourceScope::Change;
    if turn.file(path).is_none() {
        let is_outside = reported
            .row
            .place
            .as_ref()
            .is_some_and(|place| place.seen == Seen::Outside);
        return scope.is_commit() || (wants_change && !is_outside);
    }
    wants_change && is_on_old_line(turn, gated, sights)
}

/// Whether a row in a changed file cites a line that was there before the change.
fn is_on_old_line(turn: &Turn, gated: &Gated, sights: &Sights) -> bool {
    let anchor = gated
        .reported
        .row
        .anchor()
        .filter(|anchor| !anchor.provoked);
    let file = gated.path.and_then(|path| sights.files.get(path));
    let (Some(anchor), Some(file)) = (anchor, file) else {
        return false;
    };
    let pinned = || {
        let earlier_name = turn
            .file(file.path)
            .and_then(|changed| changed.renamed_from.as_ref());
        turn.request
            .scope
            .pin()?
            .file(earlier_name.unwrap_or(file.path))
    };
    // Of several equal lines, the new ones are those with other neighbours.
    let in_base = file.in_base.count(anchor.content);
    (in_base > 0
        && (file.now.count(anchor.content) <= in_base
            || file.in_base.has(anchor.content, gated.context)))
        || pinned()
            .is_some_and(|pinned| pinned.lines.binary_search(&anchor.content.short()).is_ok())
}

//! Vulnerabilities and licences that a lock file pins.
//!
//! They cite no line, so they are no gated lane. They stay honest by label instead: the heading
//! gives the report's age, and warns once the lock file is no longer the one that was scanned.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_events::{
    Freshness, Heading, Millis, RepoPath, Seen, Subject, Surface, Timestamp, text,
};

use super::Turn;
use super::lane::{
    Candidate, Declared, Gated, OnMissing, TurnEndLaneContext, TurnEndLaneParts, blocks,
};

pub(super) fn declare(context: &TurnEndLaneContext) -> Declared {
    context.declare(OnMissing::Demote, |reported| {
        matches!(
            reported.row.subject,
            Subject::Pinned(_) | Subject::License(_)
        )
    })
}

pub(super) fn conclude(mut rows: Vec<Gated>, turn: &Turn) -> TurnEndLaneParts {
    let has_changed = |row: &Gated| row.path.is_some() && row.freshness != Freshness::Live;
    let surface = |row: &Gated| match row.reported.row.subject {
        Subject::License(_) => Surface::Licenses,
        _ if blocks(row.reported.row, row.reported.feed.blocks) => Surface::CriticalVulnerabilities,
        _ => Surface::Vulnerabilities,
    };
    let is_unread = |row: &Gated| {
        row.reported
            .row
            .place
            .as_ref()
            .is_none_or(|place| matches!(place.seen, Seen::Outside | Seen::Nothing))
    };
    let is_outdated = |row: &Gated| has_changed(row) && !is_unread(row);
    rows.retain(|row| !(row.reported.feed.held && is_outdated(row)));

    let mut labels: BTreeMap<Surface, (Timestamp, BTreeSet<&RepoPath>)> = BTreeMap::new();
    for row in rows.iter().filter(|row| !row.inherited) {
        let (oldest, changed) = labels
            .entry(surface(row))
            .or_insert((turn.now, BTreeSet::new()));
        *oldest = row
            .reported
            .feed
            .report
            .map_or(*oldest, |report| report.made_at.min(*oldest));
        changed.extend(row.path.filter(|_| is_outdated(row)));
    }
    let heading = |(surface, (oldest, changed)): (Surface, (Timestamp, BTreeSet<&RepoPath>))| {
        let subject = match surface {
            Surface::Licenses => "Licences, advisory",
            Surface::CriticalVulnerabilities => "Critical vulnerabilities: upgrade these packages",
            _ => "Vulnerabilities, advisory",
        };
        let age = match turn.now.since(oldest) {
            age if age < Millis(2 * Millis::MINUTE.0) => "report under 2 min old".to_owned(),
            age => format!("report {age} old"),
        };
        let changed = Vec::from_iter(changed);
        let warning = (!changed.is_empty()).then(|| {
            format!(
                "; {} changed since, so scan again",
                text::sample(&changed, 3)
            )
        });
        Heading {
            surface,
            title: format!("{subject} ({age}{})", warning.unwrap_or_default()),
        }
    };
    let headings = labels.into_iter().map(heading).collect();

    rows.sort_by_key(|row| (sameness(row), surface(row)));
    let candidate = |same: &[Gated]| Candidate {
        freshness: Freshness::Unchecked,
        ..Candidate::merged(&same[0], same, surface(&same[0]))
    };
    let mut merged: Vec<&[Gated]> = rows
        .chunk_by(|one, other| sameness(one) == sameness(other))
        .collect();
    merged.sort_by_key(|same| std::cmp::Reverse(same[0].reported.row.level));
    let sifted = super::sift::sift(turn, merged.into_iter().map(candidate).collect());
    TurnEndLaneParts {
        sifted,
        headings,
        places: Vec::new(),
    }
}

fn sameness<'a>(gated: &Gated<'a>) -> impl Ord + use<'a> {
    let row = gated.reported.row;
    let package = match &row.subject {
        Subject::Pinned(package) => Some((&package.name, &package.installed)),
        Subject::License(package) => package.as_ref().map(|name| (name, &None)),
        _ => None,
    };
    (gated.path, &row.rule, package)
}

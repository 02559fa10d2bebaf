//! The one way that a finding is hidden: by the base having had it, by an ignore, or by a mark.

use std::collections::BTreeSet;

use lanelog_events::veil::stem_of;
use lanelog_events::{
    Disposition, Finding, Freshness, Keyed, Kind, Oid, RepoPath, Row, Sighting, SourceName,
    Subject, Surface, Tier, Withheld, Withholding,
};

use super::Turn;
use super::identity::identify;
use super::lane::Gated;
use super::marks_in_force::{Marks, hides};

/// A finding before it has an id or a fate.
pub(super) struct Candidate {
    pub surface: Surface,
    /// Where it goes once a person has marked it `known`, if anywhere.
    pub surface_if_known: Option<Surface>,
    pub kind: Kind,
    pub sources: BTreeSet<SourceName>,
    pub rule: String,
    pub test: Option<String>,
    pub exit_code: Option<i32>,
    pub path: Option<RepoPath>,
    pub line: Option<u32>,
    pub freshness: Freshness,
    pub message: String,
    pub commit: Option<Oid>,
    pub content: Vec<(Keyed, u32)>,
    pub context: u32,
    pub stem: u32,
    pub occurrence: u32,
    pub dropped: bool,
    pub inherited: bool,
    /// Policy lets no mark or ignore hide it.
    pub binding: bool,
    pub needs_person: bool,
}

impl Candidate {
    /// One finding for rows that say the same thing, in the words of `lead`.
    pub fn merged(lead: &Gated, rows: &[Gated], surface: Surface) -> Self {
        let row = lead.reported.row;

        let (stem, occurrence) = match (&row.subject, row.anchor()) {
            (Subject::Reached(_), _) => (0, 0),
            (Subject::Pinned(package), _) => (
                stem_of(&format!("{} {:?}", package.name, package.installed)),
                0,
            ),
            (_, Some(anchor)) => (anchor.stem, anchor.occurrence),
            (_, None) => (
                stem_of(&row.message),
                lead.lines.map_or(0, |lines| lines.first),
            ),
        };
        let anchors = rows.iter().filter_map(|gated| gated.reported.row.anchor());
        let content: BTreeSet<_> = anchors
            .map(|anchor| (anchor.content, anchor.span))
            .collect();
        Self {
            surface,
            surface_if_known: None,
            kind: row.subject.kind(),
            sources: rows
                .iter()
                .map(|gated| gated.reported.feed.source.clone())
                .collect(),
            rule: row.rule.clone(),
            test: None,
            exit_code: None,
            path: lead.path.cloned(),
            line: lead.lines.map(|lines| lines.first).filter(|_| lead.holds()),
            freshness: lead.freshness,
            message: describe(row),
            commit: None,
            content: content.into_iter().collect(),
            context: lead.context,
            stem,
            occurrence,
            dropped: rows.iter().all(|gated| gated.dropped),
            inherited: rows.iter().all(|gated| gated.inherited),
            binding: false,
            needs_person: false,
        }
    }
}

fn describe(row: &Row) -> String {
    let (Subject::Reached(package) | Subject::Pinned(package)) = &row.subject else {
        return row.message.clone();
    };
    let installed = package
        .installed
        .as_ref()
        .map(|version| format!(" {version}"))
        .unwrap_or_default();
    let fix = package
        .fixed
        .as_ref()
        .map_or("no fix yet".to_owned(), |version| {
            format!("fixed in {version}")
        });
    let separator = if row.message.is_empty() { "" } else { ": " };
    format!(
        "{}{installed}, {fix}{separator}{}",
        package.name, row.message
    )
}

#[derive(Default)]
pub(super) struct Sifted {
    pub standing: Vec<Finding>,
    pub withheld: Vec<Withheld>,
    pub sightings: Vec<Sighting>,
}

pub(super) fn sift(turn: &Turn, candidates: Vec<Candidate>) -> Sifted {
    let mut sifted = Sifted::default();
    if candidates.is_empty() {
        return sifted;
    }
    let ids = identify(turn, &candidates);
    let mut marks = Marks::new(turn, &ids);
    for (candidate, id) in candidates.into_iter().zip(ids) {
        let blocks = candidate.surface.tier() == Some(Tier::Blocker);
        let mark = marks
            .take(id, &candidate)
            .map(|mark| mark.applied(blocks || candidate.needs_person));
        let disposition = mark
            .as_ref()
            .filter(|mark| !mark.proposal)
            .map(|mark| mark.disposition);
        let surface = candidate
            .surface_if_known
            .filter(|_| disposition == Some(Disposition::Known));
        let surface = surface.unwrap_or(candidate.surface);
        let because = withholding(turn, &candidate, disposition, blocks);

        let new_since = candidate
            .path
            .as_ref()
            .and_then(|path| turn.new_since(path));
        let Candidate {
            exit_code,
            kind,
            sources,
            rule,
            test,
            path,
            line,
            freshness,
            message,
            commit,
            content,
            context,
            binding,
            needs_person,
            ..
        } = candidate;
        sifted.sightings.push(Sighting {
            id,
            kind,
            rule: rule.clone(),
            test,
            path: path.clone(),
            content,
            context,
            blocks,
            binding,
            exit_code,
            new_since,
            needs_person,
        });
        let tier = surface.tier().unwrap_or(Tier::Advisory);
        let sources = sources.into_iter().collect();
        let finding = Finding {
            id,
            tier,
            kind,
            sources,
            rule,
            path,
            line,
            freshness,
            message,
            surface,
            commit,
            mark,
            needs_person,
        };
        match because {
            Some(because) => sifted.withheld.push(Withheld { finding, because }),
            None => sifted.standing.push(finding),
        }
    }
    sifted
}

fn withholding(
    turn: &Turn,
    candidate: &Candidate,
    disposition: Option<Disposition>,
    blocks: bool,
) -> Option<Withholding> {
    // An ignore is about what a file holds. A failed test is not excused by where it lives.
    let ignore = || {
        turn.ignore_for(candidate.path.as_ref(), Some(&candidate.rule))
            .filter(|_| candidate.kind != Kind::Check)
    };
    match disposition {
        _ if candidate.binding => None,
        _ if candidate.dropped => Some(Withholding::Dropped),
        _ if candidate.inherited => Some(Withholding::Inherited),
        Some(disposition) if hides(disposition, blocks) => Some(Withholding::Marked),
        _ => ignore().map(|ignore| Withholding::Ignored {
            reason: ignore.reason.clone(),
        }),
    }
}

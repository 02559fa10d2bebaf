//! The one way that a finding is hidden: by the base having had it, by an ignore, or by a mark.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_events::veil::stem_of;
use lanelog_events::{
    Actor, AppliedMark, Disposition, Finding, FindingId, Freshness, Keyed, Kind, Mark, Oid,
    RepoPath, Row, SharedMark, Sighting, SourceName, Subject, Surface, Tier, Until, Withheld,
    Withholding,
};

use super::Turn;
use super::identity::{identify, rule_key};
use super::lane::Gated;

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
        Some(Disposition::FalsePositive) => Some(Withholding::Marked),
        Some(Disposition::Suppress | Disposition::Defer) if !blocks => Some(Withholding::Marked),
        _ => ignore().map(|ignore| Withholding::Ignored {
            reason: ignore.reason.clone(),
        }),
    }
}

/// A mark from the record or from the configuration.
struct AnyMark<'a> {
    disposition: Disposition,
    by: Option<&'a Actor>,
    reason: &'a Option<String>,
    path: Option<&'a RepoPath>,
    kind: Kind,
    rule: &'a str,
    content: Vec<Keyed>,
}

impl AnyMark<'_> {
    /// Judged now, not when it was set: an agent's mark on an advisory must not hide it once it
    /// blocks.
    fn applied(&self, blocks: bool) -> AppliedMark {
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
    fn holds_for(&self, candidate: &Candidate) -> bool {
        self.disposition != Disposition::FalsePositive
            || candidate.content.is_empty()
            || candidate
                .content
                .iter()
                .any(|(content, _)| self.content.contains(content))
    }
}

struct Marks<'a> {
    turn: &'a Turn<'a>,
    by_id: BTreeMap<FindingId, AnyMark<'a>>,
    /// The marks whose own finding is not in this gate, by the lines that they are tied to.
    strays: BTreeMap<Keyed, Vec<FindingId>>,
}

impl<'a> Marks<'a> {
    fn new(turn: &'a Turn<'a>, ids: &[FindingId]) -> Self {
        let mut by_id = BTreeMap::new();
        for shared in turn.exemptions().flat_map(|exemptions| &exemptions.marks) {
            let SharedMark {
                id,
                disposition,
                kind,
                path,
                rule,
                content,
                reason,
            } = shared;
            let path = path.as_ref();
            let kind = *kind;
            let content = content.clone();
            by_id.insert(
                *id,
                AnyMark {
                    disposition: *disposition,
                    by: None,
                    reason,
                    path,
                    kind,
                    rule,
                    content,
                },
            );
        }
        for (
            id,
            Mark {
                finding,
                disposition,
                reason,
                by,
                until,
                ..
            },
        ) in &turn.repository.marks
        {
            let has_lapsed = matches!(until, Until::Time(until) if *until <= turn.now);
            if !has_lapsed && (by.is_person() || !by_id.contains_key(id)) {
                let path = finding.path.as_ref();
                let kind = finding.kind;
                let rule = &finding.rule;
                let content = finding
                    .content
                    .iter()
                    .map(|(content, _)| *content)
                    .collect();
                by_id.insert(
                    *id,
                    AnyMark {
                        disposition: *disposition,
                        by: Some(by),
                        reason,
                        path,
                        kind,
                        rule,
                        content,
                    },
                );
            }
        }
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
    fn take(&mut self, id: FindingId, candidate: &Candidate) -> Option<AnyMark<'a>> {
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
            .filter(|mark| mark.holds_for(candidate))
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

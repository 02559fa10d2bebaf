//! One finding's life: reported by whom, moved, demoted, dropped, cut by the cap, marked by whom
//! and why.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_events::store::{Query, Record, StoreError};
use lanelog_events::{
    ApprovalResolved, Audience, Body, ClearCause, Delivery, Digest, Event, EventType, Finding,
    FindingId, Freshness, GuardAnswered, LayerConcluded, Mark, MarkCleared, Seq, SessionId,
    SessionStarted, SourceName, Tier, Withholding, WorktreeId, text,
};

use super::{Explanation, Happening, Timeline, fate, fates, with_reason};

pub enum Explained {
    One(Box<Explanation>),
    /// The ids that begin like that, when there is not exactly one.
    Candidates(Vec<FindingId>),
}

#[derive(Default)]
struct FindingHistory {
    timeline: Timeline,
    latest: Option<Finding>,
    /// Who was last given it, in which worktree.
    audiences: BTreeSet<(WorktreeId, Audience)>,
    was_said: bool,
    /// The session whose delivery it last blocked.
    blocked: Option<SessionId>,
}

#[derive(Default)]
struct Histories {
    findings: BTreeMap<FindingId, FindingHistory>,
    sessions: BTreeMap<SessionId, SessionStarted>,
    /// How each source last reported.
    reports: BTreeMap<(WorktreeId, SourceName), String>,
}

const TYPES: &[EventType] = &[
    EventType::SessionStarted,
    EventType::SessionEnded,
    EventType::IngestRequested,
    EventType::SourceScanned,
    EventType::Delivered,
    EventType::GuardAnswered,
    EventType::ApprovalResolved,
    EventType::MarkSet,
    EventType::MarkCleared,
    EventType::LayerConcluded,
];

pub fn of_finding(
    record: &dyn Record,
    prefix: &str,
    after: Option<Seq>,
    until: Option<Seq>,
) -> Result<Explained, StoreError> {
    let is_wanted = |id: &FindingId| id.to_string().starts_with(prefix);
    let mut histories = Histories::default();
    // Deliveries often share their findings, which are then loaded and searched once.
    let mut searched = Digest::default();
    let mut found = Vec::new();
    for event in record.events(Query {
        after,
        until,
        ..Query::of(TYPES)
    })? {
        let event = event?;
        match &event.body {
            Body::Delivered(delivery) => {
                let digest = Digest::of_value(&(&delivery.findings, &delivery.withheld));
                if digest != searched {
                    record.load(&event.body)?;
                    let wanted = fates(delivery).filter(|(finding, _)| is_wanted(&finding.id));
                    found = wanted
                        .take(5)
                        .map(|(finding, because)| (finding.clone(), because.cloned()))
                        .collect();
                    searched = digest;
                }
                histories.delivered(&event, delivery, &found);
            }
            Body::MarkSet(mark) if is_wanted(&mark.finding.id) => histories
                .findings
                .entry(mark.finding.id)
                .or_default()
                .timeline
                .add(&event, marked(mark)),
            Body::LayerConcluded(LayerConcluded { plan, layer, .. }) => {
                for finding in layer
                    .findings
                    .iter()
                    .filter(|finding| is_wanted(&finding.id))
                {
                    let history = histories.findings.entry(finding.id).or_default();
                    history.timeline.add(
                        &event,
                        (
                            Happening::Reported,
                            format!("reported by the reader of plan {plan}; it only advises"),
                        ),
                    );
                    history.latest = Some(finding.clone());
                }
            }
            _ => histories.note(&event),
        }
    }
    if histories.findings.len() != 1 {
        return Ok(Explained::Candidates(
            histories.findings.into_keys().collect(),
        ));
    }
    let history = histories.findings.into_values().next().unwrap_or_default();
    Ok(Explained::One(Box::new(Explanation {
        finding: history.latest,
        path: None,
        events: history.timeline.entries,
    })))
}

fn marked(mark: &Mark) -> (Happening, String) {
    let verb = if mark.proposal {
        "proposed as"
    } else {
        "marked"
    };
    let shared = if mark.shared { ", and shared" } else { "" };
    (
        Happening::Marked,
        format!(
            "{verb} {} by {}{shared}{}",
            mark.disposition,
            mark.by,
            with_reason(&mark.reason)
        ),
    )
}

impl Histories {
    fn note(&mut self, event: &Event) {
        let started = self.sessions.get(&event.session);
        match (&event.body, started) {
            (Body::SessionStarted(started), _) => {
                self.sessions.insert(event.session, started.clone());
            }
            (Body::SessionEnded(_), _) => {
                self.sessions.remove(&event.session);
            }
            (Body::IngestRequested(request), Some(started)) => {
                let how = format!("ingested by {} in #{}", request.actor, event.seq);
                self.reports
                    .insert((started.worktree.clone(), request.source.clone()), how);
            }
            (Body::SourceScanned(scanned), Some(started)) => {
                self.reports.insert(
                    (started.worktree.clone(), scanned.source.clone()),
                    format!("run by the gate in #{}", event.seq),
                );
            }
            (
                Body::GuardAnswered(GuardAnswered {
                    overridden: reason @ Some(_),
                    ..
                }),
                Some(started),
            ) => {
                self.let_through(
                    event,
                    &format!(
                        "by {} with LANELOG_SKIP{}",
                        started.actor,
                        with_reason(reason)
                    ),
                );
            }
            (
                Body::ApprovalResolved(ApprovalResolved {
                    is_override: true,
                    actor: Some(actor),
                    ..
                }),
                _,
            ) => self.let_through(event, &format!("by {actor} at an approval")),
            (Body::MarkCleared(MarkCleared { id, cause }), _) => {
                let why = match cause {
                    ClearCause::Asked => started.map_or("on request".to_owned(), |started| {
                        format!("by {}", started.actor)
                    }),
                    ClearCause::Passed => "because it passed".to_owned(),
                    ClearCause::SessionEnded => "at the end of the conversation".to_owned(),
                    ClearCause::ContentChanged => {
                        "because the line that it was proposed for has changed".to_owned()
                    }
                };
                if let Some(history) = self.findings.get_mut(id) {
                    let text = format!("mark cleared {why}");
                    history.timeline.add(event, (Happening::MarkCleared, text));
                }
            }
            _ => {}
        }
    }

    fn let_through(&mut self, event: &Event, how: &str) {
        for history in self.findings.values_mut() {
            if history.blocked == Some(event.session) {
                let text = format!("let through {how}");
                history.timeline.add(event, (Happening::Overridden, text));
            }
        }
    }

    fn delivered(
        &mut self,
        event: &Event,
        delivery: &Delivery,
        found: &[(Finding, Option<Withholding>)],
    ) {
        let Some(worktree) = self
            .sessions
            .get(&event.session)
            .map(|started| started.worktree.clone())
        else {
            return;
        };
        let audience = (worktree.clone(), delivery.audience);
        for (_, history) in self
            .findings
            .iter_mut()
            .filter(|(id, _)| found.iter().all(|(finding, _)| finding.id != **id))
        {
            if history.audiences.remove(&audience) {
                history.was_said = false;
                history.timeline.add(
                    event,
                    (
                        Happening::Gone,
                        format!(
                            "gone: no source reported it to this gate, whose verdict was {}",
                            delivery.verdict
                        ),
                    ),
                );
            }
        }
        for (finding, because) in found {
            let history = self.findings.entry(finding.id).or_default();
            let earlier = history
                .latest
                .replace(finding.clone())
                .filter(|_| !history.audiences.is_empty());
            let is_new = |source: &&SourceName| {
                earlier
                    .as_ref()
                    .is_none_or(|earlier| !earlier.sources.contains(source))
            };
            let described =
                |source: &SourceName| match self.reports.get(&(worktree.clone(), source.clone())) {
                    Some(how) => format!("{source} ({how})"),
                    None => source.to_string(),
                };
            let sources = text::list(finding.sources.iter().filter(is_new).map(described));
            if !sources.is_empty() {
                let place = finding
                    .place()
                    .map(|place| format!(" at {place}"))
                    .unwrap_or_default();
                history.timeline.add(
                    event,
                    (Happening::Reported, format!("reported{place} by {sources}")),
                );
            }
            match (
                earlier
                    .filter(|earlier| earlier.line.is_some())
                    .map(|earlier| earlier.place()),
                finding.line.and(finding.place()),
            ) {
                (Some(Some(from)), Some(to)) if from != to => history.timeline.add(
                    event,
                    (Happening::Moved, format!("moved from {from} to {to}")),
                ),
                (None, Some(to)) if finding.freshness == Freshness::Moved => history.timeline.add(
                    event,
                    (Happening::Moved, format!("moved to {to} since the report")),
                ),
                _ => {}
            }

            let is_said = delivery.said.contains(&finding.id);
            let is_cut = because.is_none()
                && !is_said
                && (finding.tier == Tier::Blocker || !history.was_said);
            let mut said = vec![fate(finding, because.as_ref())];
            if is_cut {
                let text = "cut from the agent's message by its cap, or by five rows to a section";
                said.push((Happening::Cut, text.to_owned()));
            }
            history.timeline.add_unless_repeated(event, said);
            history.was_said |= is_said;
            history.blocked =
                (because.is_none() && finding.tier == Tier::Blocker).then_some(event.session);
            history.audiences.insert(audience.clone());
        }
    }
}

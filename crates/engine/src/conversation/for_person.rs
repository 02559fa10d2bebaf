//! What a reviewer would want to hear at a stop. Each thing is said once, and briefly.

pub(super) use lanelog_events::veil::phrases::CROSS_CHECK_WAITS as WAITS;
use lanelog_events::{CrossCheckStatus, Delivery, Finding, FindingId, SessionId, Surface, text};

use super::Conversation;

const MOST_NAMED: usize = 3;
const MOST_REMEMBERED: usize = 200;

/// The findings that the person has not been told of.
pub(super) fn news<'a>(conversation: &Conversation, delivery: &'a Delivery) -> Vec<&'a Finding> {
    let is_for_person = |finding: &&Finding| {
        finding.needs_person || matches!(finding.surface, Surface::CrossCheck | Surface::Review)
    };
    let findings = delivery
        .findings
        .iter()
        .filter(is_for_person)
        .take(MOST_REMEMBERED);
    findings
        .filter(|finding| !conversation.told_person.contains(&finding.id))
        .collect()
}

pub(super) fn ids(news: &[&Finding]) -> Vec<FindingId> {
    news.iter().map(|finding| finding.id).collect()
}

fn in_brief(finding: &&Finding) -> String {
    let summary = text::line(finding.message.lines().next().unwrap_or_default(), 160);
    match finding.place() {
        Some(place) if finding.surface == Surface::Review => format!("{summary} ({place})"),
        _ => format!("{}: {summary}", finding.rule),
    }
}

pub(super) fn sentences(
    session: SessionId,
    conversation: &Conversation,
    delivery: &Delivery,
    news: &[&Finding],
) -> Vec<String> {
    let mut sentences = Vec::new();
    let (weighty, light): (Vec<&Finding>, Vec<&Finding>) =
        news.iter().partition(|finding| finding.needs_person);
    for (opening, findings) in [("For you to decide", weighty), ("Worth a look", light)] {
        if !findings.is_empty() {
            let briefs = Vec::from_iter(findings.iter().map(in_brief));
            sentences.push(format!("{opening}: {}.", text::sample(&briefs, MOST_NAMED)));
        }
    }
    if news.iter().any(|finding| finding.needs_person) && delivery.blockers().next().is_none() {
        sentences.push(format!("See `lanelog show {session}`."));
    }
    let waiting = delivery
        .cross_checks
        .iter()
        .find(|result| result.status == CrossCheckStatus::Waiting);
    if let Some(waiting) = waiting.filter(|_| !conversation.has_heard_of_waiting) {
        sentences.push(format!("{WAITS}, since {}.", text::list(&waiting.detail)));
    }
    sentences
}

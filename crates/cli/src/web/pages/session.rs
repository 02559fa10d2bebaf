//! A session, and a delivery.

use lanelog_events::{Deliverable, Delivery, Envelope, Event, Seq, SessionKind, Stage, text};
use lanelog_host::Result;
use lanelog_projections::SessionRow;
use maud::{Markup, html};

use super::parts::{badge, diff, empty, prose, time};
use super::{Content, Visit};
use crate::output::local_time;
use crate::reader::OpenApproval;
use crate::render::delivery::headline;
use crate::render::timeline::{TimelineEntry, timeline_entries};
use crate::render::{self, Narrator, for_review};
use crate::web::not_found;

const EVENTS_PER_PAGE: usize = 500;

/// A headline without its verdict, which a badge shows.
fn counts(headline: &str) -> &str {
    headline.split_once(": ").map_or("", |(_, counts)| counts)
}

/// Its facts must be loaded.
fn verdict_card(visit: &Visit, delivery: &Delivery) -> Markup {
    html! {
        div.card {
            div.line {
                (badge(delivery.verdict))
                span.strong { (counts(&headline(delivery))) }
                span.muted.end { (delivery.call_site) " · " (delivery.duration_ms) }
            }
            @if !delivery.findings.is_empty() { (visit.findings(&delivery.findings)) }
            @for gap in delivery.gaps() { p { (badge("unverified")) " " (gap) } }
            div.line.evidence {
                @for check in &delivery.checks.checks {
                    span.check {
                        (badge(check.status))
                        (check.name)
                        (visit.output_link(check.output, check.name.as_str()))
                    }
                }
                @for coverage in &delivery.coverage {
                    span.check { (badge(coverage.status)) (coverage.source) }
                }
            }
            @for note in delivery.notes.iter().chain(&delivery.notice) { p.muted { (prose(note)) } }
        }
    }
}

pub fn delivery(visit: &Visit, seq: Seq) -> Result<Content> {
    let event = visit.reader().event(seq)?;
    let (_, delivery) = event.delivery().ok_or_else(not_found)?;
    let paths = Vec::from_iter(delivery.files.iter().map(|file| &file.path));
    let content = html! {
        h1 { "Delivery #" (seq) }
        p.muted {
            (time(event.at))
            " · " a href=(visit.session_url(event.session)) { "its session" }
            " · " (text::sample(&paths, 8))
        }
        (verdict_card(visit, delivery))
        section { h2 { "The exact message" } pre.card tabindex="0" { (delivery.message) } }
    };
    Ok((format!("Delivery #{seq}"), content))
}

fn timeline_item(visit: &Visit, entry: &TimelineEntry) -> Markup {
    let at = local_time(entry.at);
    html! {
        li {
            span.label { (entry.label.replace('_', " ")) }
            div {
                @if let Some(verdict) = entry.verdict {
                    (badge(verdict)) " "
                    a href=(visit.delivery_url(entry.seq)) { (counts(&entry.text)) }
                } @else {
                    span.words { (entry.text) }
                }
                " " (visit.output_link(entry.output, "Output"))
            }
            time.muted datetime=(entry.at) { (at.rsplit(' ').next().unwrap_or_default()) }
        }
    }
}

fn timeline(visit: &Visit, row: &SessionRow) -> Result<Markup> {
    let reader = visit.reader();
    let after = visit.number("after")?.unwrap_or_default();
    let events = reader.events(row, after, EVENTS_PER_PAGE)?;
    let mut narrator = Narrator::default();
    let mut entries = Vec::new();
    for event in &events {
        entries.extend(timeline_entries(&mut narrator, reader.record(), event)?);
    }
    let last = events.last().map(|event| event.seq);
    let noun = if row.kind == SessionKind::Run {
        "Round"
    } else {
        "Turn"
    };
    Ok(html! {
        @if entries.is_empty() {
            (empty("Nothing has happened in it yet.", ""))
        } @else {
            ol.timeline.card {
                @for entry in &entries {
                    @if let Some(round) = entry.round { li.round { (noun) " " (round) } }
                    @if !entry.label.is_empty() { (timeline_item(visit, entry)) }
                }
            }
        }
        @if let Some(last) = last.filter(|last| *last < row.last_seq) {
            @let later = visit.link(format!("/ui/sessions/{}?after={last}", row.id));
            nav.pager { a.button href=(later) rel="next" { "Later" } }
        }
    })
}

fn approval_card(visit: &Visit, approval: &OpenApproval) -> Markup {
    let artifact = &approval.artifact;
    html! {
        div.card.attention {
            p.strong {
                @if let Some(verdict) = approval.verdict {
                    "The verdict is "
                    (render::run::verdict_with(verdict, approval.summary.as_ref())) ". "
                    "Accept " (text::count(artifact.files.len(), "changed file")) "?"
                } @else {
                    "Approve the plan below?"
                }
            }
            @if !artifact.undone.is_empty() {
                p {
                    "Your uncommitted changes to " (text::sample(&artifact.undone, 5)) " are gone."
                }
            }
            (visit.approval_form(approval))
        }
    }
}

fn envelope_card(result: &Envelope) -> Markup {
    let Deliverable { commit, branch, .. } = &result.deliverable;
    let rounds = text::count(result.rounds as usize, "round");
    html! {
        div.card #envelope {
            div.line {
                (badge(result.closure))
                (badge(result.witness.status))
                span.muted { (rounds) ", " (render::run::usage(&result.usage)) }
            }
            @if let Some(summary) = &result.witness.summary { p { (summary) } }
            @for words in result.reason.iter().chain(&result.witness.reason) { p { (words) } }
            @if let (Some(commit), Some(branch)) = (commit, branch) {
                p { code { (commit.short()) } " on " code { (branch) } }
            }
        }
    }
}

pub fn session(visit: &Visit, name: &str) -> Result<Content> {
    let reader = visit.reader();
    let overview = reader.overview(name)?;
    let row = &overview.row;
    let delivered = overview.delivery.map(|seq| reader.event(seq)).transpose()?;
    let work = match overview.diff {
        Some(text) => reader.record().text(text)?.unwrap_or_default(),
        None => String::new(),
    };
    let title = visit.name_of(row)?;
    let result = overview
        .envelope
        .filter(|_| row.state == Stage::Done.word());
    let content = html! {
        h1 { (title) }
        div.line {
            (badge(&row.state))
            span.muted {
                (row.kind) " " code { (row.id) }
                ", by " (row.identity.as_deref().unwrap_or(row.actor.word()))
            }
            a href=(visit.link(format!("/ui/sessions/{}/replay", row.id))) { "Replay it" }
            @if row.kind == SessionKind::Run && result.is_none() {
                @let path = format!("/sessions/{}/cancel", row.id);
                div.end { (visit.form(&path, html! { button { "Cancel" } })) }
            }
        }
        @if let Some(approval) = &overview.approval { (approval_card(visit, approval)) }
        @if let Some(question) = &row.question {
            div.card.attention { p.strong.words { (question) } (visit.input_form(row.id)) }
        }
        @if let Some(result) = &result { (envelope_card(result)) }
        @if let Some((_, delivery)) = delivered.as_ref().and_then(Event::delivery) {
            section { h2 { "Newest verdict" } (verdict_card(visit, delivery)) }
        }
        @if !work.is_empty() {
            section {
                @if row.kind == SessionKind::Plan {
                    h2 { "Proposed" }
                    pre.card { (for_review(&work)) }
                } @else {
                    h2 { "Diff" }
                    (diff(&work))
                }
            }
        }
        section { h2 { "Timeline" } (timeline(visit, row)?) }
    };
    Ok((title, content))
}

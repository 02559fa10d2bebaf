//! What one gate verified, and its page.

use lanelog_events::{CoverageStatus, Delivery, Event, Seq, text};
use lanelog_host::Result;
use maud::{Markup, html};

use super::findings::Findings;
use super::parts::{badge, prose, time};
use super::{Content, Visit, told};
use crate::render::delivery::headline;
use crate::render::in_words;
use crate::web::not_found;
use crate::web::visit::Paged;

const OMISSIONS_SHOWN: usize = 10;

/// A headline without its verdict, which a badge shows.
pub fn counts(headline: &str) -> &str {
    headline.split_once(": ").map_or("", |(_, counts)| counts)
}

/// The verdict, with each check and source behind it. Its facts must be loaded.
pub fn verified(visit: &Visit, seq: Seq, delivery: &Delivery) -> Markup {
    let omitted = delivery
        .account
        .iter()
        .flat_map(|account| account.omitted.iter());
    let omitted = omitted.map(|file| format!("{} ({})", file.path, in_words(file.cause)));
    let omitted = Vec::from_iter(omitted);
    html! {
        p {
            (badge(delivery.verdict)) " "
            a href=(visit.delivery_url(seq)) { (counts(&headline(delivery))) }
        }
        ul.facts {
            @for check in &delivery.checks.checks {
                li {
                    (badge(check.status)) " " span.strong { (check.name) } " "
                    @if let Some(cause) = &check.detail { span.muted { (cause) } " " }
                    @if check.flaky { span.muted { "only when it was tried again" } " " }
                    (visit.output_link(check.output, check.name.as_str()))
                }
            }
            @for cross_check in &delivery.cross_checks {
                li {
                    (badge(cross_check.status)) " " span.strong { (cross_check.check) }
                    ", with the tests as they were before this change"
                    @for words in cross_check.detail.iter().chain(&cross_check.proof) {
                        span.muted { "; " (words) }
                    }
                }
            }
            @for coverage in &delivery.coverage {
                // That a scan ran says nothing of what it found.
                @let status = if coverage.status == CoverageStatus::Ok { "ran" } else { coverage.status.word() };
                li { (badge(status)) " " span.strong { (coverage.source) } " scan" }
            }
        }
        @if !omitted.is_empty() {
            p.muted {
                "Not searched for secrets: " (text::sample(&omitted, OMISSIONS_SHOWN)) ". "
                @if omitted.len() > OMISSIONS_SHOWN { code { "lanelog show " (seq) " --all" } " names all." }
            }
        }
        @for note in delivery.notes.iter().chain(&delivery.notice) { p.muted { (prose(note)) } }
    }
}

pub fn gaps(delivery: &Delivery) -> Markup {
    html! { @for gap in delivery.gaps() { p { (badge("unverified")) " " (gap) } } }
}

pub fn delivery(visit: &Visit, seq: Seq) -> Result<Content> {
    let reader = visit.reader();
    let event = reader.event(seq)?;
    let (_, delivery) = event.delivery().ok_or_else(not_found)?;
    let row = reader.overview(&event.session.to_string())?.row;
    let mut step = reader.events(&row, event.cause.unwrap_or(seq), usize::MAX)?;
    step.retain(|other: &Event| other.cause == event.cause);
    for event in &step {
        reader.record().load(&event.body)?;
    }
    let paths = Vec::from_iter(delivery.files.iter().map(|file| &file.path));
    let paged = Paged::of(visit.page(false)?, delivery.findings.iter())?;
    let title = format!("Gate #{seq}");
    let content = html! {
        h1 { (title) }
        p.muted {
            (time(event.at)) " · took " (delivery.duration_ms)
            " · " a href=(visit.session_url(event.session)) { "its session" }
            @if !paths.is_empty() { " · " (text::sample(&paths, 8)) }
        }
        div.card { (verified(visit, seq, delivery)) (gaps(delivery)) }
        @if !paged.rows.is_empty() {
            h2 { "Findings" }
            div.card { (Findings::of(visit, Some(event.session))?.list(paged.rows.iter().copied())) }
        }
        (visit.pager(&format!("/ui/deliveries/{seq}"), &paged))
        (told::told(visit, &reader.event(row.first_seq)?, &step)?)
    };
    Ok((title, content))
}

//! All that happened in a session. It follows the newest part, and links to the earlier ones.

use lanelog_events::Seq;
use lanelog_host::Result;
use maud::{Markup, html};

use super::Review;
use crate::output::local_time;
use crate::render::Narrator;
use crate::render::timeline::{TimelineEntry, timeline_entries};
use crate::web::Visit;
use crate::web::pages::delivery::counts;
use crate::web::pages::parts::{badge, empty};

const EVENTS_PER_PAGE: usize = 500;

fn item(visit: &Visit, entry: &TimelineEntry, place: usize) -> Markup {
    let at = local_time(entry.at);
    html! {
        li id={ "event-" (entry.seq) "-" (place) } {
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

pub fn timeline(visit: &Visit, review: &Review) -> Result<Markup> {
    let events = &review.events;
    let newest_start = events.len().saturating_sub(EVENTS_PER_PAGE);
    let start = match visit.number::<Seq>("after")? {
        Some(after) => events.partition_point(|event| event.seq <= after),
        None => newest_start,
    };
    let mut narrator = Narrator::default();
    events[..start]
        .iter()
        .for_each(|event| narrator.skip(event));
    let mut items = Vec::new();
    let mut ends_with_prompt = false;
    for event in events[start..].iter().take(EVENTS_PER_PAGE) {
        let entries = timeline_entries(&mut narrator, visit.reader().record(), event)?;
        if let Some(number) = entries.first().and_then(|entry| entry.round) {
            // A prompt is recorded just before the turn that it begins.
            let place = items.len() - usize::from(ends_with_prompt);
            items.insert(
                place,
                html! { li.round id={ "turn-" (number) } { (review.turn_title(number)) } },
            );
        }
        if let Some(last) = entries.last() {
            ends_with_prompt = last.label == "asked";
        }
        let told = entries.iter().filter(|entry| !entry.label.is_empty());
        items.extend(
            told.enumerate()
                .map(|(place, entry)| item(visit, entry, place)),
        );
    }
    let from = |start: usize| {
        let after = match start.checked_sub(1) {
            _ if start >= newest_start => String::new(),
            Some(before) => events[before].seq.to_string(),
            None => Seq(0).to_string(),
        };
        visit.link_with(&review.path(), &[("after", &after)]) + "#timeline"
    };
    Ok(html! {
        section #timeline {
            h2 { "Timeline" }
            @if start > 0 {
                p { a href=(from(start.saturating_sub(EVENTS_PER_PAGE))) rel="prev" { "Earlier events" } }
            }
            @if items.is_empty() {
                (empty("Nothing has happened in it yet.", ""))
            } @else {
                ol.timeline.card #events { @for item in &items { (item) } }
            }
            @if start < newest_start {
                p { a href=(from(start + EVENTS_PER_PAGE)) rel="next" { "Later events" } }
            }
        }
    })
}

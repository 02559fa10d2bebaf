//! Steps through a session: each input, what was decided on it, and the session's state after that.

use lanelog_engine::{Session, State, evolve};
use lanelog_events::{Delivery, Event, Seq, text};
use lanelog_host::Result;
use maud::{Markup, html};
use serde_json::{Value, json};

use super::parts::{badge, time};
use super::{Content, Visit, told};
use crate::render::{in_words, summary};

/// How many steps are listed on each side of the one that is shown.
const NEIGHBOURS: usize = 8;
const JSON_CHARS: usize = 200_000;
const FINDINGS_SHOWN: usize = 100;

fn details(id: &str, title: &str, value: &Value) -> Markup {
    let whole = format!("{value:#}");
    let shown = text::clip(&whole, JSON_CHARS);
    html! {
        details id=(id) {
            summary { (title) }
            pre { (shown) }
            @if shown != whole { p.muted { code { "lanelog log -o json" } " prints every event whole." } }
        }
    }
}

fn freshness(seq: Seq, delivery: &Delivery) -> Markup {
    let standing = delivery.findings.iter().map(|finding| (finding, None));
    let withheld = delivery
        .withheld
        .iter()
        .map(|withheld| (&withheld.finding, Some(&withheld.because)));
    let total = delivery.findings.len() + delivery.withheld.len();
    html! {
        @if total > 0 {
            h2 { "What became of each finding" }
            ul.rows.card {
                @for (finding, because) in standing.chain(withheld).take(FINDINGS_SHOWN) {
                    li.line {
                        (badge(finding.freshness))
                        span.strong { (finding.rule) }
                        @if let Some(place) = finding.place() { code { (place) } }
                        span.muted { (lanelog_replay::explain::fate(finding, because).1) }
                    }
                }
            }
        }
        @if total > FINDINGS_SHOWN {
            p.muted { code { "lanelog show " (seq) " --all" } " lists all " (total) "." }
        }
    }
}

fn step_events(step: &[Event]) -> Markup {
    html! {
        ul.rows.card {
            @for event in step {
                li {
                    div.line {
                        (badge(event.body.event_type().role()))
                        span.strong { (event.body.event_type()) }
                        span.muted { "#" (event.seq) }
                        @if event.cause.is_none() { (time(event.at)) }
                    }
                    p { (summary(&event.body)) }
                    (details(&format!("event-{}", event.seq), "Its data", &json!(event.body)))
                }
            }
        }
    }
}

/// The engine forgets a session once it has ended.
fn state_card(session: Option<&Session>) -> Markup {
    let Some(session) = session else {
        return html! { div.card { dl { dt { "stage" } dd { "ended" } } } };
    };
    let run = session.run.as_deref();
    let needs = session.gate.as_ref().map(|gate| text::list(&gate.open));
    html! {
        div.card {
            dl {
                @if let Some(run) = run {
                    dt { "stage" } dd { (in_words(run.stage)) }
                    dt { "round" } dd { (run.round()) }
                }
                @if let Some(needs) = needs.filter(|needs| !needs.is_empty()) {
                    dt { "the gate wants" } dd { (needs) }
                }
                @if let Some(approval) = run.and_then(|run| run.approval.as_ref()) {
                    dt { "open approval" } dd { (approval.id) }
                }
                dt { "events" } dd { (session.length) }
            }
            (details("state", "All of this session's state", &json!(session)))
        }
    }
}

pub fn replay(visit: &Visit, name: &str) -> Result<Content> {
    let reader = visit.reader();
    let row = reader.overview(name)?.row;
    let events = reader.events(&row, Seq(0), usize::MAX)?;
    let steps = Vec::from_iter(events.chunk_by(|_, next| next.cause.is_some()));
    // Steps count from 1.
    let at: usize = visit.number("step")?.unwrap_or(1);
    let at = at.clamp(1, steps.len().max(1));
    let step = *steps.get(at - 1).ok_or_else(crate::web::not_found)?;
    for event in step {
        reader.record().load(&event.body)?;
    }
    let mut state = State::default();
    for event in steps[..at].iter().copied().flatten() {
        evolve(&mut state, event);
    }
    let session = state.sessions.get(&row.id);
    if let Some(session) = session {
        reader.record().load(session)?;
    }

    let listed = visit.sessions().one(row.id)?;
    let title = listed.map_or(row.id.to_string(), |listed| listed.title);
    let url = |step: usize| visit.link(format!("/ui/sessions/{}/replay?step={step}", row.id));
    let has_verdict = |step: &&[Event]| step.iter().any(|event| event.delivery().is_some());
    let listed = at.saturating_sub(NEIGHBOURS).max(1)..=steps.len();
    let content = html! {
        h1 { "Replay of " a href=(visit.session_url(row.id)) { (title) } }
        nav.line aria-label="Steps" {
            @if at > 1 { a.button #previous href=(url(at - 1)) rel="prev" { "← Previous" } }
            @if at < steps.len() { a.button #next href=(url(at + 1)) rel="next" { "Next →" } }
            @if let Some(between) = steps[at..].iter().position(has_verdict) {
                a.button href=(url(at + between + 1)) { "Next verdict" }
            }
            span.muted { "Step " (at) " of " (steps.len()) ". The arrow keys work too." }
        }
        div.columns {
            ol.steps.card start=(listed.start()) {
                @for number in listed.take(2 * NEIGHBOURS + 1) {
                    @let input = steps[number - 1][0].body.event_type();
                    li {
                        a href=(url(number)) aria-current=[(number == at).then_some("step")] {
                            (input.word().replace('_', " "))
                        }
                    }
                }
            }
            div {
                (told::told(visit, &events[0], step)?)
                h2 { "What happened" }
                (step_events(step))
                @for (event, delivery) in step.iter().filter_map(Event::delivery) {
                    (freshness(event.seq, delivery))
                }
                section { h2 { "The state after it" } (state_card(session)) }
            }
        }
    };
    Ok((format!("Replay, step {at}"), content))
}

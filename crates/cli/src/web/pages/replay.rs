//! Steps through a session: each input, what was decided on it, and the session's state after that.

use lanelog_engine::{State, evolve};
use lanelog_events::*;
use lanelog_host::Result;
use maud::{Markup, html};
use serde_json::json;

use super::parts::{badge, time};
use super::{Asked, Content};
use crate::record::summary;

/// How many steps are listed on each side of the one that is shown.
const NEIGHBOURS: usize = 8;
const JSON_CHARS: usize = 200_000;

fn details(id: &str, title: &str, value: &impl serde::Serialize) -> Markup {
    html! { details id=(id) { summary { (title) } pre tabindex="0" { (text::clip(&format!("{:#}", json!(value)), JSON_CHARS)) } } }
}

fn freshness(delivery: &Delivery) -> Markup {
    let withheld = delivery
        .withheld
        .iter()
        .map(|withheld| (&withheld.finding, Some(&withheld.because)));
    html! { ul.rows.card { @for (finding, because) in delivery.findings.iter().map(|finding| (finding, None)).chain(withheld).take(100) { li.line {
        (badge(finding.freshness)) span.strong { (finding.rule) } @if let Some(place) = finding.place() { code { (place) } }
        span.muted { (lanelog_replay::explain::fate(finding, because).1) }
    } } } }
}

pub fn replay(asked: &Asked, name: &str) -> Result<Content> {
    let desk = &asked.site.desk;
    let record = asked.site.desk.source.record();
    let row = desk.standing(name)?.row;
    let events = desk.events(&row, Seq(0), usize::MAX)?;
    let steps = Vec::from_iter(events.chunk_by(|_, next| next.cause.is_some()));
    let at = asked
        .number("step")?
        .unwrap_or(1usize)
        .clamp(1, steps.len().max(1));
    let step = steps.get(at - 1).ok_or_else(crate::web::not_found)?;
    let mut state = State::default();
    steps[..at]
        .iter()
        .copied()
        .flatten()
        .for_each(|event| evolve(&mut state, event));
    step.iter().try_for_each(|event| record.load(&event.body))?;
    let session = state.sessions.get(&row.id);
    session.map(|session| record.load(session)).transpose()?;
    let run = session.and_then(|session| session.run.as_deref());
    let facts = [
        (
            "stage",
            run.map(|run| run.stage.to_string())
                .or(session.is_none().then(|| "ended".to_owned())),
        ),
        ("round", run.map(|run| run.round().to_string())),
        (
            "the gate wants",
            session
                .and_then(|session| session.gate.as_ref())
                .map(|gate| text::list(&gate.open))
                .filter(|needs| !needs.is_empty()),
        ),
        (
            "open approval",
            run.and_then(|run| Some(run.approval.as_ref()?.id.to_string())),
        ),
        ("events", session.map(|session| session.length.to_string())),
    ];
    let to = |step: usize| asked.link(format!("/ui/sessions/{}/replay?step={step}", row.id));
    let content = html! {
        h1 { "Replay of " a href=(asked.link(format!("/ui/sessions/{}", row.id))) { (asked.name_of(&row)?) } }
        nav.line aria-label="Steps" {
            @if at > 1 { a.button #previous href=(to(at - 1)) rel="prev" { "← Previous" } }
            @if at < steps.len() { a.button #next href=(to(at + 1)) rel="next" { "Next →" } }
            @if let Some(index) = steps.iter().skip(at).position(|step| step.iter().any(|event| event.delivery().is_some())) { a.button href=(to(at + index + 1)) { "Next verdict" } }
            span.muted { "Step " (at) " of " (steps.len()) ". The arrow keys work too." }
        }
        div.columns.narrow {
            ol.steps.card start=(at.saturating_sub(NEIGHBOURS + 1) + 1) { @for (index, step) in steps.iter().enumerate().skip(at.saturating_sub(NEIGHBOURS + 1)).take(2 * NEIGHBOURS + 1) {
                li { a href=(to(index + 1)) aria-current=[(index + 1 == at).then_some("step")] { (step[0].body.event_type().word().replace('_', " ")) } }
            } }
            div {
                ul.rows.card { @for event in *step { li {
                    div.line { (badge(event.body.event_type().role())) span.strong { (event.body.event_type()) } span.muted { "#" (event.seq) } @if event.cause.is_none() { (time(event.at)) } }
                    p { (summary(&event.body)) }
                    (details(&format!("event-{}", event.seq), "Its data", &event.body))
                } } }
                @for (_, delivery) in step.iter().filter_map(Event::delivery) {
                    section { h2 { "The exact message" } pre.card tabindex="0" { (delivery.message) } }
                    @if delivery.findings.len() + delivery.withheld.len() > 0 { section { h2 { "Freshness" } (freshness(delivery)) } }
                }
                section { h2 { "The state after it" } div.card {
                    dl { @for (name, value) in facts { @if let Some(value) = value { dt { (name) } dd { (value) } } } }
                    @if let Some(session) = session { (details("state", "All of this session's state", session)) }
                } }
            }
        }
    };
    Ok((format!("Replay, step {at}"), content))
}

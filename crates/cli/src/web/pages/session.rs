//! A session, and a delivery.

use lanelog_events::*;
use lanelog_host::Result;
use maud::{Markup, html};

use super::parts::{badge, diff, empty, prose, time};
use super::{Asked, Content};
use crate::desk::{Moment, moments};
use crate::gate::delivery::headline;
use crate::record::Teller;
use crate::web::not_found;

const EVENTS_PER_PAGE: usize = 500;

/// Its facts must be loaded.
pub fn verdict(asked: &Asked, delivery: &Delivery) -> Markup {
    let headline = headline(delivery);
    let gaps = delivery.gaps();
    html! { div.card {
        div.line { (badge(delivery.verdict)) span.strong { (headline.split_once(": ").map_or("", |(_, counts)| counts)) } span.muted.end { (delivery.call_site) " · " (delivery.duration_ms) } }
        @if !delivery.findings.is_empty() { (asked.findings(&delivery.findings)) }
        @for gap in &gaps { p { (badge("unverified")) " " (gap) } }
        div.line.evidence {
            @for check in &delivery.checks.checks { span.check { (badge(check.status)) (check.name) (asked.output_link(check.output, check.name.as_str())) } }
            @for source in &delivery.coverage { span.check { (badge(source.status)) (source.source) } }
        }
        @for note in delivery.notes.iter().chain(&delivery.notice) { p.muted { (prose(note)) } }
    } }
}

pub fn delivery(asked: &Asked, seq: Seq) -> Result<Content> {
    let event = asked.site.desk.source.event(seq)?;
    let (_, delivery) = event.delivery().ok_or_else(not_found)?;
    let content = html! {
        h1 { "Delivery #" (seq) }
        p.muted { (time(event.at)) " · " a href=(asked.link(format!("/ui/sessions/{}", event.session))) { "its session" } " · " (text::sample(&Vec::from_iter(delivery.files.iter().map(|file| &file.path)), 8)) }
        (verdict(asked, delivery))
        section { h2 { "The exact message" } pre.card tabindex="0" { (delivery.message) } }
    };
    Ok((format!("Delivery #{seq}"), content))
}

fn timeline(asked: &Asked, moments: &[Moment], noun: &str) -> Markup {
    html! { ol.timeline.card { @for moment in moments {
        @if let Some(round) = moment.round { li.round { (noun) " " (round) } }
        @if !moment.label.is_empty() { li {
            span.label { (moment.label.replace('_', " ")) }
            div {
                @match moment.verdict {
                    Some(verdict) => { (badge(verdict)) " " a href=(asked.link(format!("/ui/deliveries/{}", moment.seq))) { (moment.text.split_once(": ").map_or("", |(_, counts)| counts)) } },
                    None => span.words { (moment.text) },
                }
                " " (asked.output_link(moment.output, "Output"))
            }
            time.muted datetime=(moment.at) { (crate::output::local_time(moment.at).rsplit(' ').next().unwrap_or_default()) }
        } }
    } } }
}

pub fn session(asked: &Asked, name: &str) -> Result<Content> {
    let desk = &asked.site.desk;
    let mut teller = Teller::default();
    let standing = desk.standing(name)?;
    let row = &standing.row;
    let record = desk.source.record();
    let events = desk.events(
        row,
        asked.number("after")?.unwrap_or_default(),
        EVENTS_PER_PAGE,
    )?;
    let told = events
        .iter()
        .map(|event| moments(&mut teller, record, event))
        .collect::<Result<Vec<_>>>()?;
    let told = Vec::from_iter(told.into_iter().flatten());
    let later = events
        .last()
        .map(|event| event.seq)
        .filter(|last| *last < row.last_seq);
    let delivered = standing
        .delivery
        .map(|seq| desk.source.event(seq))
        .transpose()?;
    let work = standing
        .diff
        .map(|text| record.text(text))
        .transpose()?
        .flatten();
    let title = asked.name_of(row)?;
    let result = standing
        .envelope
        .as_ref()
        .filter(|_| row.state == Stage::Done.word())
        .and_then(|envelope| serde_json::from_value::<Envelope>(envelope.clone()).ok());
    let content = html! {
        h1 { (title) }
        div.line {
            (badge(&row.state))
            span.muted { (row.kind) " " code { (row.id) } ", by " (row.identity.as_deref().unwrap_or(row.actor.word())) }
            a href=(asked.link(format!("/ui/sessions/{}/replay", row.id))) { "Replay it" }
            @if row.kind == SessionKind::Run && result.is_none() { div.end { (asked.command(format!("/sessions/{}/cancel", row.id), html! { button { "Cancel" } })) } }
        }
        @if let Some(approval) = &standing.approval { div.card.attention {
            p.strong { @match approval.verdict { Some(verdict) => { "The verdict is " (verdict) ". Accept " (text::count(approval.artifact.files.len(), "changed file")) "?" }, None => "Approve the plan below?" } }
            @if !approval.artifact.undone.is_empty() { p { "Your uncommitted changes to " (text::sample(&approval.artifact.undone, 5)) " are gone." } }
            (asked.answers(approval))
        } }
        @if let Some(question) = &row.question { div.card.attention { p.strong.words { (question) } (asked.reply(row.id)) } }
        @if let Some(result) = &result { div.card #envelope {
            div.line { (badge(result.closure)) (badge(result.witness.status)) span.muted { (text::count(result.rounds as usize, "round")) ", " (crate::run::usage_in_words(&result.usage)) } }
            @for words in result.reason.iter().chain(&result.witness.reason) { p { (words) } }
            @if let Some((commit, branch)) = result.deliverable.commit.as_ref().zip(result.deliverable.branch.as_ref()) { p { code { (commit.short()) } " on " code { (branch) } } }
        } }
        @if let Some((_, delivery)) = delivered.as_ref().and_then(Event::delivery) { section { h2 { "Newest verdict" } (verdict(asked, delivery)) } }
        @if let Some(work) = work.filter(|work| !work.is_empty()) { section { @if row.kind == SessionKind::Plan { h2 { "Proposed" } pre.card { (text::plain(&work)) } } @else { h2 { "Diff" } (diff(&work)) } } }
        section {
            h2 { "Timeline" }
            @if told.is_empty() { (empty("Nothing has happened in it yet.", "")) } @else { (timeline(asked, &told, if row.kind == SessionKind::Run { "Round" } else { "Turn" })) }
            @if let Some(after) = later { nav.pager { a.button href=(asked.link(format!("/ui/sessions/{}?after={after}", row.id))) rel="next" { "Later" } } }
        }
    };
    Ok((title, content))
}

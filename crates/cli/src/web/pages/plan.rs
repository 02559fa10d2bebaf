//! Plans: lanes as a graph, their evidence, and the candidate.

use std::collections::BTreeMap;

use lanelog_events::*;
use lanelog_host::Result;
use lanelog_projections::*;
use maud::{Markup, html};

use super::parts::{amount, badge, empty, prose, time, tone};
use super::{Asked, Content};

/// A larger plan is only listed.
const MOST_DRAWN: usize = 100;
const NODE: (usize, usize) = (168, 48);
const STEP: (usize, usize) = (224, 64);

pub fn plans(asked: &Asked) -> Result<Content> {
    let page = asked.page(true)?;
    let rows: Vec<PlanRow> = typed(asked.site.desk.source.views(None).page(
        &PLANS,
        "true",
        &[],
        page,
    )?);
    let state = |plan: &PlanRow| match () {
        () if plan.approval.is_some() => "proposed",
        () if plan.merged => "merged",
        () if plan.has_failed() => "failed",
        () if plan.candidate.is_some() && !plan.is_being_built() => "passed",
        () => "open",
    };
    let content = html! {
        h1 { "Plans" }
        @if rows.is_empty() { (empty("There is no plan yet.", "Add a lane with `lanelog lane add ID --owns GLOB --brief TEXT`, then run `lanelog conduct`.")) } @else {
            ul.rows.card { @for plan in &rows { li.line {
                (badge(state(plan))) a.strong href=(asked.link(format!("/ui/plans/{}", plan.id))) { (plan.id) } span.muted { "revision " (plan.revision) }
            } } }
        }
        (asked.pager("/ui/plans", page, rows.len()))
    };
    Ok(("Plans".to_owned(), content))
}

/// Each lane stands one column to the right of the last that it comes after.
fn graph(lanes: &[LaneRow]) -> Markup {
    let mut columns: BTreeMap<&LaneId, usize> = BTreeMap::new();
    for lane in lanes.iter().cycle().take(lanes.len() * lanes.len()) {
        columns.insert(
            &lane.id,
            lane.after
                .iter()
                .map(|id| columns.get(id).map_or(1, |column| column + 1))
                .max()
                .unwrap_or(0),
        );
    }
    let mut heights: BTreeMap<usize, usize> = BTreeMap::new();
    let mut place = |lane: &LaneRow| {
        (
            columns[&lane.id] * STEP.0 + 2,
            *heights
                .entry(columns[&lane.id])
                .and_modify(|row| *row += 1)
                .or_default()
                * STEP.1
                + 2,
        )
    };
    let places: BTreeMap<&LaneId, (usize, usize)> =
        lanes.iter().map(|lane| (&lane.id, place(lane))).collect();
    let (width, height) = places.values().fold((0, 0), |(width, height), (x, y)| {
        (width.max(x + NODE.0 + 2), height.max(y + NODE.1 + 2))
    });
    html! { div.card.scroll { svg.graph width=(width) height=(height) role="group" aria-label="The lanes, each to the right of those that it comes after" {
        @for lane in lanes {
            @let (x, y) = places[&lane.id];
            @for (from_x, from_y) in lane.after.iter().filter_map(|id| places.get(id)) {
                path d=(format!("M{} {from} C{bend} {from} {bend} {to} {x} {to}", from_x + NODE.0, from = from_y + NODE.1 / 2, to = y + NODE.1 / 2, bend = x - (STEP.0 - NODE.0) / 2)) {}
            }
        }
        @for lane in lanes {
            @let (x, y) = places[&lane.id];
            a class=(tone(lane.state.word())) href={ "#lane-" (lane.id) } {
                rect x=(x) y=(y) width=(NODE.0) height=(NODE.1) rx="8" {}
                text.name x=(x + 12) y=(y + 20) { (text::clip(lane.id.as_str(), 18)) }
                text x=(x + 12) y=(y + 38) { (lane.state.word().replace('_', " ")) }
            }
        }
    } } }
}

fn lane(asked: &Asked, lane: &LaneRow) -> Result<Markup> {
    let standing = lane
        .session
        .filter(|_| lane.state == LaneState::WaitingApproval)
        .map(|session| asked.site.desk.standing(&session.to_string()))
        .transpose()?;
    Ok(
        html! { article.card.attention[standing.is_some()] id={ "lane-" (lane.id) } {
            div.line {
                (badge(if lane.merged { "merged" } else { lane.state.word() }))
                @match lane.session { Some(session) => a.strong href=(asked.link(format!("/ui/sessions/{session}"))) { (lane.id) }, None => span.strong { (lane.id) } }
                code { (text::sample(&lane.owns, 4)) }
                span.muted.end { (text::list(lane.agent.iter().cloned().chain((lane.tokens > 0).then(|| format!("{} tokens", amount(lane.tokens)))).chain(lane.cost_usd.map(|cost| cost.to_string())))) }
            }
            @if let Some(reason) = &lane.reason { p { (prose(reason)) } }
            @for (round, evidence) in lane.evidence.iter().enumerate().rev().take(5).filter(|(_, evidence)| !evidence.evidence_refs.checks.is_empty()) { div.line.evidence {
                span.muted { "run " (round + 1) }
                @for check in &evidence.evidence_refs.checks { span.check { (badge(check.status)) (check.name) (asked.output_link(check.output, &format!("{}: {}", lane.id, check.name))) } }
                (time(evidence.created_at))
            } }
            @match standing.map(|standing| (standing.approval, standing.row.id)) {
                Some((Some(approval), _)) => (asked.answers(&approval)),
                Some((None, session)) => (asked.reply(session)),
                None => @if lane.state == LaneState::Failed { (asked.command(format!("/lanes/{}/retry", lane.id), html! { button { "Retry" } })) },
            }
        } },
    )
}

pub fn plan(asked: &Asked, id: &str) -> Result<Content> {
    let plan = asked.site.desk.source.plan(id)?;
    let page = asked.page(false)?;
    let shown = Vec::from_iter(
        plan.lanes
            .iter()
            .skip(page.offset as usize)
            .take(page.limit as usize),
    );
    let content = html! {
        h1 { "Plan " (plan.id) }
        p.muted { "Revision " (plan.revision) @if let Some(base) = &plan.base { ", from " code { (base.short()) } } " · " a href=(asked.link(format!("/ui/sessions/{}", plan.session))) { "its history" } }
        @if plan.approval.is_some() { p.card.attention { "An agent has proposed a change. " a href=(asked.link(format!("/ui/sessions/{}", plan.session))) { "Read and answer it" } } }
        @if (1..=MOST_DRAWN).contains(&plan.lanes.len()) { (graph(&plan.lanes)) }
        section { h2 { "Lanes" } @for row in &shown { (lane(asked, row)?) } (asked.pager(&format!("/ui/plans/{}", plan.id), page, shown.len())) }
        section {
            h2 { "Candidate" @if let Some(commit) = plan.candidate.as_ref().and_then(|candidate| candidate.commit.as_ref()) { " " code { (commit.short()) } } }
            @match &plan.candidate {
                None => (empty("There is none yet.", "`lanelog conduct` builds it once every lane is completed.")),
                Some(candidate) => {
                    ul.rows.card { @for layer in &candidate.layers { li {
                        div.line {
                            (badge(layer.status)) span.strong { (layer.name.word().replace('_', " ")) } span { (prose(layer.reason.as_deref().unwrap_or_default())) }
                            @if let Some(seq) = layer.delivery { a href=(asked.link(format!("/ui/deliveries/{seq}"))) { "delivery" } }
                            (asked.output_link(layer.output, layer.name.word()))
                        }
                        @if !layer.findings.is_empty() { (asked.findings(&layer.findings)) }
                    } } }
                    p.muted { (prose(&crate::plan::way_on(&plan, candidate))) }
                }
            }
        }
    };
    Ok((format!("Plan {}", plan.id), content))
}

//! Plans: lanes as a graph, their evidence, and the candidate.

use std::collections::BTreeMap;

use lanelog_events::{LaneId, LaneState, text};
use lanelog_host::Result;
use lanelog_projections::{CandidateRow, LaneEvidence, LaneRow, PlanRow};
use maud::{Markup, html};

use super::parts::{amount, badge, empty, prose, time, tone};
use super::{Content, Visit};
use crate::render::plan::next_step;

/// A larger plan is only listed.
const MOST_DRAWN: usize = 100;
const NODE_WIDTH: usize = 168;
const NODE_HEIGHT: usize = 48;
const COLUMN_WIDTH: usize = 224;
const ROW_HEIGHT: usize = 64;
const MARGIN: usize = 2;
const EVIDENCE_SHOWN: usize = 5;

fn state(plan: &PlanRow) -> &'static str {
    if plan.approval.is_some() {
        "proposed"
    } else if plan.merged {
        "merged"
    } else if plan.has_failed() {
        "failed"
    } else if plan.candidate.is_some() && !plan.is_being_built() {
        "passed"
    } else {
        "open"
    }
}

pub fn plans(visit: &Visit) -> Result<Content> {
    let page = visit.page(true)?;
    let rows = visit.reader().queries().plans(page)?;
    let content = html! {
        h1 { "Plans" }
        @if rows.is_empty() {
            (empty(
                "There is no plan yet.",
                "Add a lane with `lanelog lane add ID --owns GLOB --brief TEXT`, then run \
                 `lanelog conduct`.",
            ))
        } @else {
            ul.rows.card {
                @for plan in &rows {
                    li.line {
                        (badge(state(plan)))
                        a.strong href=(visit.plan_url(&plan.id)) { (plan.id) }
                        span.muted { "revision " (plan.revision) }
                    }
                }
            }
        }
        (visit.pager("/ui/plans", page, rows.len()))
    };
    Ok(("Plans".to_owned(), content))
}

/// A node's upper left corner.
#[derive(Clone, Copy)]
struct Point {
    x: usize,
    y: usize,
}

/// Each lane stands one column to the right of the last that it comes after.
fn places(lanes: &[LaneRow]) -> BTreeMap<&LaneId, Point> {
    let mut columns: BTreeMap<&LaneId, usize> = BTreeMap::new();
    // No chain of lanes is longer than this, so by then every column is final.
    for _ in 0..lanes.len() {
        for lane in lanes {
            let beside = |id| columns.get(id).map_or(1, |column| column + 1);
            let column = lane.after.iter().map(beside).max().unwrap_or(0);
            columns.insert(&lane.id, column);
        }
    }
    let mut rows_taken: BTreeMap<usize, usize> = BTreeMap::new();
    let mut places = BTreeMap::new();
    for lane in lanes {
        let column = columns[&lane.id];
        let row = rows_taken.entry(column).or_default();
        let x = column * COLUMN_WIDTH + MARGIN;
        let y = *row * ROW_HEIGHT + MARGIN;
        places.insert(&lane.id, Point { x, y });
        *row += 1;
    }
    places
}

/// The SVG path from one node's right edge to another's left.
fn curve(from: Point, to: Point) -> String {
    let start_x = from.x + NODE_WIDTH;
    let start_y = from.y + NODE_HEIGHT / 2;
    let end_x = to.x;
    let end_y = to.y + NODE_HEIGHT / 2;
    let bend = to.x.saturating_sub((COLUMN_WIDTH - NODE_WIDTH) / 2);
    format!("M{start_x} {start_y} C{bend} {start_y} {bend} {end_y} {end_x} {end_y}")
}

fn graph(lanes: &[LaneRow]) -> Markup {
    let places = places(lanes);
    let width = places.values().map(|at| at.x).max().unwrap_or(0) + NODE_WIDTH + MARGIN;
    let height = places.values().map(|at| at.y).max().unwrap_or(0) + NODE_HEIGHT + MARGIN;
    html! {
        div.card.scroll {
            svg.graph width=(width) height=(height) role="group"
                aria-label="The lanes, each to the right of those that it comes after" {
                @for lane in lanes {
                    @for from in lane.after.iter().filter_map(|id| places.get(id)) {
                        path d=(curve(*from, places[&lane.id])) {}
                    }
                }
                @for lane in lanes {
                    @let Point { x, y } = places[&lane.id];
                    a class=(tone(lane.state.word())) href={ "#lane-" (lane.id) } {
                        rect x=(x) y=(y) width=(NODE_WIDTH) height=(NODE_HEIGHT) rx="8" {}
                        text.name x=(x + 12) y=(y + 20) { (text::clip(lane.id.as_str(), 18)) }
                        text x=(x + 12) y=(y + 38) { (lane.state.word().replace('_', " ")) }
                    }
                }
            }
        }
    }
}

fn evidence_line(visit: &Visit, lane: &LaneId, number: usize, evidence: &LaneEvidence) -> Markup {
    html! {
        div.line.evidence {
            span.muted { "run " (number) }
            @for check in &evidence.evidence_refs.checks {
                span.check {
                    (badge(check.status))
                    (check.name)
                    (visit.output_link(check.output, &format!("{lane}: {}", check.name)))
                }
            }
            (time(evidence.created_at))
        }
    }
}

fn lane_card(visit: &Visit, lane: &LaneRow) -> Result<Markup> {
    let is_waiting = lane.state == LaneState::WaitingApproval;
    let form = match lane.session {
        Some(session) if is_waiting => {
            match visit.reader().overview(&session.to_string())?.approval {
                Some(approval) => visit.approval_form(&approval),
                None => visit.input_form(session),
            }
        }
        _ if lane.state == LaneState::Failed => visit.retry_form(&lane.id),
        _ => html! {},
    };
    let mut details = Vec::from_iter(lane.agent.clone());
    if lane.tokens > 0 {
        details.push(format!("{} tokens", amount(lane.tokens)));
    }
    if let Some(cost) = lane.cost_usd {
        details.push(cost.to_string());
    }
    Ok(html! {
        article.card.attention[is_waiting] id={ "lane-" (lane.id) } {
            div.line {
                (badge(if lane.merged { "merged" } else { lane.state.word() }))
                @if let Some(session) = lane.session {
                    a.strong href=(visit.session_url(session)) { (lane.id) }
                } @else {
                    span.strong { (lane.id) }
                }
                code { (text::sample(&lane.owns, 4)) }
                span.muted.end { (text::list(details)) }
            }
            @if let Some(reason) = &lane.reason { p { (prose(reason)) } }
            @for (index, evidence) in lane.evidence.iter().enumerate().rev().take(EVIDENCE_SHOWN) {
                @if !evidence.evidence_refs.checks.is_empty() {
                    (evidence_line(visit, &lane.id, index + 1, evidence))
                }
            }
            (form)
        }
    })
}

fn layers(visit: &Visit, candidate: &CandidateRow) -> Markup {
    html! {
        ul.rows.card {
            @for layer in &candidate.layers {
                li {
                    div.line {
                        (badge(layer.status))
                        span.strong { (layer.name.word().replace('_', " ")) }
                        span { (prose(layer.reason.as_deref().unwrap_or_default())) }
                        @if let Some(seq) = layer.delivery {
                            a href=(visit.delivery_url(seq)) { "delivery" }
                        }
                        (visit.output_link(layer.output, layer.name.word()))
                    }
                    @if !layer.findings.is_empty() { (visit.findings(&layer.findings)) }
                }
            }
        }
    }
}

pub fn plan(visit: &Visit, id: &str) -> Result<Content> {
    let plan = visit.reader().plan(id)?;
    let page = visit.page(false)?;
    let from_offset = plan.lanes.iter().skip(page.offset as usize);
    let shown = Vec::from_iter(from_offset.take(page.limit as usize));
    let commit = plan.candidate.as_ref().and_then(|row| row.commit.as_ref());
    let content = html! {
        h1 { "Plan " (plan.id) }
        p.muted {
            "Revision " (plan.revision)
            @if let Some(base) = &plan.base { ", from " code { (base.short()) } }
            " · " a href=(visit.session_url(plan.session)) { "its history" }
        }
        @if plan.approval.is_some() {
            p.card.attention {
                "An agent has proposed a change. "
                a href=(visit.session_url(plan.session)) { "Read and answer it" }
            }
        }
        @if (1..=MOST_DRAWN).contains(&plan.lanes.len()) { (graph(&plan.lanes)) }
        section {
            h2 { "Lanes" }
            @for lane in &shown { (lane_card(visit, lane)?) }
            (visit.pager(&format!("/ui/plans/{}", plan.id), page, shown.len()))
        }
        section {
            h2 { "Candidate" @if let Some(commit) = commit { " " code { (commit.short()) } } }
            @if let Some(candidate) = &plan.candidate {
                @if let (Some(_), Some(branch)) = (commit, &candidate.branch) {
                    p { "It is on the branch " code { (branch) } "." }
                }
                (layers(visit, candidate))
                p.muted { (prose(&next_step(&plan, candidate))) }
            } @else {
                (empty(
                    "There is none yet.",
                    "`lanelog conduct` builds it once every lane is completed.",
                ))
            }
        }
    };
    Ok((format!("Plan {}", plan.id), content))
}

//! Plans: lanes as a graph, their evidence, and the candidate.

mod graph;
mod layout;

use lanelog_events::{LaneId, LaneState, LayerName, text};
use lanelog_host::Result;
use lanelog_projections::{CandidateRow, LaneEvidence, LaneRow, Page, PlanRow};
use maud::{Markup, html};

use super::findings::Findings;
use super::parts::{amount, badge, empty, prose, time};
use super::{Content, Visit};
use crate::render::plan::next_step;
use crate::render::reason_in_words;
use crate::web::visit::Paged;

const LANES_PER_PAGE: u32 = 100;
const EVIDENCE_SHOWN: usize = 5;

struct ShownLane<'a> {
    row: &'a LaneRow,
    state: &'static str,
    /// Where its card is.
    address: String,
}

fn state(plan: &PlanRow) -> &'static str {
    match &plan.candidate {
        _ if plan.approval.is_some() => "proposed",
        _ if plan.merged => "merged",
        _ if plan.has_failed() => "failed",
        Some(_) if plan.is_being_built() => "open",
        Some(candidate) if candidate.partial && candidate.merged => "partly_merged",
        Some(candidate) if candidate.partial => "partial",
        Some(_) => "passed",
        None => "open",
    }
}

pub fn plans(visit: &Visit) -> Result<Content> {
    let paged = Paged::read(visit.page(true)?, |page| {
        Ok(visit.reader().queries().plans(page)?)
    })?;
    let content = html! {
        h1 { "Plans" }
        @if paged.rows.is_empty() {
            (empty(
                "There is no plan yet.",
                "Add a lane with `lanelog lane add ID --owns GLOB --brief TEXT`, then run \
                 `lanelog conduct`.",
            ))
        } @else {
            ul.rows.card {
                @for plan in &paged.rows {
                    li.line {
                        (badge(state(plan)))
                        a.strong href=(visit.plan_url(&plan.id)) { (plan.id) }
                        span.muted {
                            "revision " (plan.revision)
                            @if let Some(candidate) = plan.candidate.as_ref().filter(|row| row.partial) {
                                "; its candidate has only " (text::sample(&candidate.lanes, 4))
                            }
                        }
                    }
                }
            }
        }
        (visit.pager("/ui/plans", &paged))
    };
    Ok(("Plans".to_owned(), content))
}

fn evidence_line(visit: &Visit, lane: &LaneId, number: usize, evidence: &LaneEvidence) -> Markup {
    html! {
        div.line.evidence {
            span.muted { "checks, run " (number) }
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

fn lane_form(visit: &Visit, lane: &ShownLane) -> Result<Markup> {
    Ok(match (lane.row.state, lane.row.session) {
        (LaneState::WaitingApproval, Some(session)) => {
            let overview = visit.reader().overview(&session.to_string())?;
            html! {
                @if let Some(approval) = &overview.approval {
                    p { a href=(visit.session_url(session)) { "Review the change" } }
                    (visit.approval_form(approval)?)
                }
                @if let Some(question) = &overview.row.question { (visit.input_form(session, question)) }
            }
        }
        (LaneState::Running | LaneState::Pending, Some(session)) => html! {
            @if let Some(stall) = visit.sessions().one(session)?.and_then(|run| run.stall) {
                (visit.resume_form(session, stall))
            }
        },
        (LaneState::Failed, _) => visit.retry_form(&lane.row.id),
        _ => html! {},
    })
}

fn lane_card(visit: &Visit, shown: &ShownLane) -> Result<Markup> {
    let lane = shown.row;
    let is_waiting = lane.state == LaneState::WaitingApproval;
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
                (badge(shown.state))
                @if let Some(session) = lane.session {
                    a.strong href=(visit.session_url(session)) { (lane.id) }
                } @else {
                    span.strong { (lane.id) }
                }
                code { (text::sample(&lane.owns, 4)) }
                span.muted.end { (text::list(details)) }
            }
            @if !lane.after.is_empty() { p.muted { "It comes after " (text::list(&lane.after)) "." } }
            p { (prose(&reason_in_words(lane.reason.as_ref()))) }
            @for (index, evidence) in lane.evidence.iter().enumerate().rev().take(EVIDENCE_SHOWN) {
                @if !evidence.evidence_refs.checks.is_empty() {
                    (evidence_line(visit, &lane.id, index + 1, evidence))
                }
            }
            (lane_form(visit, shown)?)
        }
    })
}

fn purpose(layer: LayerName) -> &'static str {
    match layer {
        LayerName::Construction => "Merging the lanes",
        LayerName::Checks => "Checks on the merged work",
        LayerName::CleanRun => "A clean run from committed files",
        LayerName::Reader => "A review by an agent",
    }
}

fn layers(visit: &Visit, plan: &PlanRow, candidate: &CandidateRow) -> Result<Markup> {
    let findings = Findings::of(visit, Some(plan.session))?;
    Ok(html! {
        ul.rows.card {
            @for layer in &candidate.layers {
                li {
                    div.line {
                        (badge(layer.status))
                        span.strong { (purpose(layer.name)) }
                        span { (prose(layer.reason.as_deref().unwrap_or_default())) }
                        @if let Some(seq) = layer.delivery {
                            a href=(visit.delivery_url(seq)) { "its gate" }
                        }
                        (visit.output_link(layer.output, layer.name.word()))
                    }
                    @if !layer.findings.is_empty() { (findings.list(&layer.findings)) }
                }
            }
        }
    })
}

fn candidate(visit: &Visit, plan: &PlanRow) -> Result<Markup> {
    let Some(candidate) = &plan.candidate else {
        let next = "`lanelog conduct` merges the lanes into one, once every lane is completed.";
        return Ok(html! { h2 { "Candidate" } (empty("There is none yet.", next)) });
    };
    let is_left_out = |lane: &&LaneRow| !lane.merged && !candidate.lanes.contains(&lane.id);
    let left_out = Vec::from_iter(plan.lanes.iter().filter(is_left_out).map(|lane| &lane.id));
    Ok(html! {
        h2 {
            @if candidate.partial { "Partial candidate" } @else { "Candidate" }
            @if let Some(commit) = &candidate.commit { " " code { (commit.short()) } }
        }
        @if candidate.partial {
            p.warning {
                "This is not the whole plan. "
                @if !left_out.is_empty() { "It lacks " (text::list(&left_out)) ". " }
                "It has only " (text::list(&candidate.lanes)) "."
            }
        }
        @if let (Some(_), Some(branch)) = (&candidate.commit, &candidate.branch) {
            p { "It is on the branch " code { (branch) } "." }
        }
        (layers(visit, plan, candidate)?)
        p.muted { (prose(&next_step(plan, candidate))) }
    })
}

/// Whether lanes could start, and nothing will start them.
fn lacks_conductor(visit: &Visit, plan: &PlanRow) -> Result<bool> {
    let is_unfinished =
        |lane: &LaneRow| matches!(lane.state, LaneState::Pending | LaneState::Running);
    if visit.is_read_only() || plan.approval.is_some() || !plan.lanes.iter().any(is_unfinished) {
        return Ok(false);
    }
    Ok(!visit.client()?.internal_host().has_conductor())
}

pub fn plan(visit: &Visit, id: &str) -> Result<Content> {
    let plan = visit.reader().plan(id)?;
    let path = format!("/ui/plans/{}", plan.id);
    let page = Page {
        limit: LANES_PER_PAGE,
        ..visit.page(false)?
    };
    let mut lanes = Vec::new();
    for (place, row) in (0..).zip(&plan.lanes) {
        let offset = place - place % LANES_PER_PAGE;
        let other_page =
            (offset != page.offset).then(|| visit.link_with(&path, &[("offset", &offset)]));
        lanes.push(ShownLane {
            row,
            state: visit.sessions().state_of_lane(row)?,
            address: format!("{}#lane-{}", other_page.unwrap_or_default(), row.id),
        });
    }
    let paged = Paged::of(page, &lanes)?;
    let content = html! {
        h1 { "Plan " (plan.id) }
        div.line {
            (badge(state(&plan)))
            span.muted {
                "revision " (plan.revision)
                @if let Some(base) = &plan.base { ", from " code { (base.short()) } }
            }
            a href=(visit.session_url(plan.session)) { "Its history" }
            @if lacks_conductor(visit, &plan)? {
                span.muted { (prose("No lane starts until you run `lanelog conduct`.")) }
            }
        }
        @if plan.approval.is_some() {
            p.card.attention {
                "An agent has proposed a change. "
                a href=(visit.session_url(plan.session)) { "Read and answer it" }
            }
        }
        @if !lanes.is_empty() { (graph::graph(&lanes)) }
        section #candidate { (candidate(visit, &plan)?) }
        section #lanes {
            h2 { "Lanes" }
            @for lane in &paged.rows { (lane_card(visit, lane)?) }
            (visit.pager(&path, &paged))
        }
    };
    Ok((format!("Plan {}", plan.id), content))
}

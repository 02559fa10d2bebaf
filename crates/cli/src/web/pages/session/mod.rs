//! A session's page, where its work is reviewed.

mod evidence;
mod review;
mod timeline;

use lanelog_events::{Answer, Deliverable, Digest, Envelope, SessionKind, Stage, text};
use lanelog_host::{Error, ErrorCode, Result};
use maud::{Markup, html};
use review::Review;

use super::diff::Diff;
use super::findings::Findings;
use super::parts::{badge, empty, sentence, time};
use super::{Content, Visit};
use crate::reader::OpenApproval;
use crate::render::work::ORIGIN_UNKNOWN;
use crate::render::{self, for_review, in_words};
use crate::web::change::Change;
use crate::web::not_found;
use crate::web::turns::Turn;

/// With more, the older ones are folded.
const TURNS_LISTED: usize = 8;

fn diff_of<'a>(
    visit: &'a Visit,
    review: &'a Review,
    change: &'a Change,
    findings: &'a Findings,
) -> Diff<'a> {
    let takes_comments = |approval: &&OpenApproval| {
        approval.decisions.contains(&Answer::Revise) && visit.may_answer(approval)
    };
    let chosen = review
        .chosen
        .map(|number| number.to_string())
        .unwrap_or_default();
    Diff::new(visit, change, findings, review.path(), chosen)
        .in_folder(review.folder())
        .with_findings(
            review
                .delivery()
                .map_or(&[], |(_, delivery)| &delivery.findings),
        )
        .with_comments_for(
            review
                .approval()
                .filter(takes_comments)
                .map(|approval| approval.id),
        )
}

/// Some lines of one file, for a page that shows this very diff.
pub fn lines(visit: &Visit, name: &str) -> Result<Markup> {
    let review = Review::read(visit, name)?;
    let id: Digest = visit.parsed("diff", "a digest")?.ok_or_else(not_found)?;
    let change = match visit.site.diffs.with_id(id) {
        Some(change) => change,
        None => review.change(visit)?,
    };
    if change.id != id {
        let problem = "the change is no longer the one that this page shows";
        return Err(Error::new(ErrorCode::WrongStage, problem).hint("reload the page"));
    }
    let findings = Findings::of(visit, Some(review.overview.row.id))?;
    let file = visit
        .number("file")?
        .filter(|file| *file < change.files.len());
    let from = visit.number("from")?.unwrap_or(0);
    Ok(diff_of(visit, &review, &change, &findings).lines(file.ok_or_else(not_found)?, from))
}

pub fn patch(visit: &Visit, name: &str) -> Result<String> {
    Ok(Review::read(visit, name)?.change(visit)?.patch.clone())
}

fn heading(visit: &Visit, review: &Review, title: &str) -> Result<Markup> {
    let row = &review.overview.row;
    let listed = review.listed.as_ref();
    let agent = listed.and_then(|listed| listed.row.agent.as_ref());
    let can_be_cancelled = row.state != Stage::Done.word() || review.stall().is_some();
    let lane = visit.reader().queries().lane_of_run(row.id)?;
    Ok(html! {
        div.title #title {
            h1 { (title) }
            @if review.is_run() && can_be_cancelled { (visit.cancel_form(row.id)) }
        }
        div.line #about {
            @if let Some(listed) = listed { (badge(listed.state())) }
            span.muted {
                (row.kind) " " code { (row.id) }
                @if let Some(agent) = agent { " with " (agent) }
                @if let Some(identity) = &row.identity { ", for " (identity) }
            }
            @if let Some(lane) = lane { a href=(visit.plan_url(&lane.plan)) { "Its plan" } }
            a href=(visit.link(format!("{}/replay", review.path()))) { "Replay it" }
        }
    })
}

fn result_card(result: &Envelope) -> Markup {
    let Deliverable { commit, branch, .. } = &result.deliverable;
    let rounds = text::count(result.rounds as usize, "round");
    let witness = &result.witness;
    html! {
        div.card #envelope {
            p.strong { (sentence(result.reason.as_deref().unwrap_or("the work was accepted"))) }
            @if let (Some(commit), Some(branch)) = (commit, branch) {
                p { "It is commit " code { (commit.short()) } " on the branch " code { (branch) } "." }
            }
            p.muted {
                (rounds) ", " (render::run::usage(&result.usage)) ". "
                @match &witness.reason {
                    Some(reason) => (sentence(&format!("{}: {reason}", in_words(witness.status)))),
                    None => (sentence(&in_words(witness.status))),
                }
            }
        }
    }
}

/// Why the session has stopped, unless that is an approval.
fn halt(visit: &Visit, review: &Review) -> Markup {
    let overview = &review.overview;
    let row = &overview.row;
    let result = overview
        .envelope
        .as_ref()
        .filter(|_| row.state == Stage::Done.word());
    html! {
        @if let Some(stall) = review.stall() {
            div.card.attention #stalled { (visit.resume_form(row.id, stall)) }
        }
        @if let Some(question) = &row.question {
            div.card.attention #asks { p.strong.words { (question) } (visit.input_form(row.id, question)) }
        }
        @if let Some(result) = result { (result_card(result)) }
        @if review.is_run() && !review.is_whole() {
            p.card #part {
                "This page shows only a part of the run. "
                a href=(visit.session_url(row.id)) {
                    "See all of it" @if overview.approval.is_some() { ", and answer" }
                }
            }
        }
    }
}

fn decision(visit: &Visit, approval: &OpenApproval) -> Result<Markup> {
    let files = text::count(approval.artifact.files.len(), "changed file");
    Ok(html! {
        section.card.attention.decision id={ "decision-" (approval.id) } aria-label="Your decision" {
            div.line {
                @if let Some(verdict) = approval.verdict { (badge(verdict)) }
                span.strong {
                    @match approval.verdict {
                        _ if visit.is_read_only() => "It waits for approval.",
                        Some(_) => { "Accept " (files) "?" },
                        None => "Approve the plan above?",
                    }
                }
                span.muted #comment-count data-key=(approval.id) role="status" {}
            }
            (visit.approval_form(approval)?)
        }
    })
}

fn turn_item(visit: &Visit, review: &Review, turn: &Turn) -> Result<Markup> {
    let number = turn.number();
    let is_here = visit
        .service()
        .ok()
        .and_then(|service| service.worktree())
        .as_ref()
        == Some(&turn.row.worktree);
    let is_chosen = review.chosen == Some(number);
    Ok(html! {
        li.line id={ "listed-turn-" (number) } aria-current=[is_chosen.then_some("true")] {
            a.strong href=(visit.link(format!("{}?turn={number}", review.path()))) {
                (review.turn_title(number))
            }
            span.clipped { (visit.sessions().first_line(turn.row.request)?.unwrap_or_default()) }
            @for verdict in &turn.verdicts { (badge(verdict)) }
            @if review.is_under_way(turn) {
                (badge("under_way"))
            } @else {
                @if turn.delivery.is_none() { (badge("not_checked")) }
                span.muted.small { (text::count(turn.row.edits as usize, "edit")) }
            }
            @if turn.row.taken_back && !review.is_run() { span.badge.warn { "Undo was used" } }
            (time(turn.row.at))
            @if is_here && (turn.row.edits > 0 || turn.is_open) && !review.is_working() {
                a.button.small href=(visit.link(format!("{}/undo?turn={number}", review.path())))
                    aria-label={ "Undo " (review.turn_noun()) " " (number) } { "Undo" }
            }
        }
    })
}

fn turn_list(visit: &Visit, review: &Review) -> Result<Markup> {
    let (earlier, newest) = review
        .turns
        .split_at(review.turns.len().saturating_sub(TURNS_LISTED));
    let list = |turns: &[Turn]| -> Result<Markup> {
        Ok(html! { ul.rows.turns { @for turn in turns { (turn_item(visit, review, turn)?) } } })
    };
    Ok(html! {
        @if !newest.is_empty() {
            section #turns {
                h2 { @if review.is_run() { "Rounds" } @else { "Turns" } }
                div.card {
                    @if !earlier.is_empty() {
                        details #earlier-turns { summary { (earlier.len()) " earlier" } (list(earlier)?) }
                    }
                    (list(newest)?)
                }
            }
        }
    })
}

fn changes(
    review: &Review,
    change: &Result<std::sync::Arc<Change>>,
    diff: Option<&Diff>,
) -> Markup {
    html! {
        section #changes {
            h2 {
                "Changes"
                @if let Some(number) = review.chosen { " in " (review.turn_noun()) " " (number) }
                @if let Some(path) = &review.only { " to " code { (path) } }
            }
            @match change {
                Ok(_) if review.turn().is_some_and(|turn| review.is_under_way(turn)) => p.warning {
                    "This " (review.turn_noun()) " has not ended. These are the files as they are \
                     now, with anyone's edits since it began."
                },
                Ok(change) if change.is_origin_unknown => p.warning { (ORIGIN_UNKNOWN) },
                Ok(_) => {},
                Err(error) => (empty(&sentence(&error.message), error.hint.as_deref().unwrap_or_default())),
            }
            @if let Some(diff) = diff { (diff.whole()) }
        }
    }
}

fn proposal(visit: &Visit, review: &Review) -> Result<Markup> {
    let text = review
        .overview
        .diff
        .filter(|_| review.overview.row.kind == SessionKind::Plan);
    let words = text
        .map(|text| visit.reader().record().text(text))
        .transpose()?
        .flatten();
    Ok(html! {
        @if let Some(words) = words { section #proposed { h2 { "Proposed" } pre.card { (for_review(&words)) } } }
    })
}

pub fn session(visit: &Visit, name: &str) -> Result<Content> {
    let review = Review::read(visit, name)?;
    let row = &review.overview.row;
    let title = match &review.listed {
        Some(listed) => listed.title.clone(),
        None => format!("{} {}", row.kind, row.id),
    };
    let findings = Findings::of(visit, Some(row.id))?;
    let change = review.turn().map(|_| review.change(visit));
    let shown = change.as_ref().and_then(|change| change.as_ref().ok());
    let diff = shown.map(|change| diff_of(visit, &review, change, &findings));
    // A conversation's next turn must not take the place of the diff that is being read.
    let is_read = review.turn().is_some_and(|turn| turn.row.edits > 0);
    let pinned = review.chosen.filter(|_| is_read);
    let address = pinned.map(|number| visit.link_with(&review.path(), &[("turn", &number)]));
    let content = html! {
        div #session data-address=[address] {
            (heading(visit, &review, &title)?)
            (halt(visit, &review))
            @if !review.is_run() { (turn_list(visit, &review)?) }
            (evidence::attention(visit, &review, &findings, diff.as_ref())?)
            (evidence::claim_and_proof(visit, &review)?)
            (proposal(visit, &review)?)
            div #work {
                @if let Some(approval) = review.approval() { (decision(visit, approval)?) }
                @if let Some(change) = &change { (changes(&review, change, diff.as_ref())) }
                @if let (Some(approval), Some(_)) = (review.approval(), &diff) {
                    p { a href={ "#decision-" (approval.id) } { "Back to your decision" } }
                }
            }
            @if review.is_run() { (turn_list(visit, &review)?) }
            (timeline::timeline(visit, &review)?)
        }
    };
    Ok((title, content))
}

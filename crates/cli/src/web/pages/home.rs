//! Home: all that waits for a person, and what has happened lately.

use lanelog_events::{SessionId, Timestamp, text};
use lanelog_host::Result;
use lanelog_projections::internal::{ApprovalRow, Outcome, OutcomeFilter, OutcomeRow};
use lanelog_projections::{LaneRow, Page, SessionRow};
use maud::{Markup, html};

use super::parts::{badge, empty, prose, time};
use super::{Content, Visit, sessions};
use crate::reader::OpenApproval;
use crate::sessions::{Listed, Stall};
use crate::web::visit::Paged;

const RECENT_SESSIONS: u32 = 10;
/// Of the runs that ended in an error, for one whose commit can be tried again.
const ERRORS_LOOKED_AT: u32 = 50;
const FILES_NAMED: usize = 4;

enum Waiting {
    Approval(ApprovalRow),
    Question(SessionRow),
    Stalled(OutcomeRow, Stall),
    FailedLane(LaneRow),
    Proposal(Markup),
}

fn heading(visit: &Visit, state: &str, session: SessionId, at: Timestamp) -> Result<Markup> {
    let listed = visit.sessions().one(session)?;
    let title = listed.map_or(session.to_string(), |listed| listed.title);
    Ok(html! {
        div.line { (badge(state)) a.strong href=(visit.session_url(session)) { (title) } (time(at)) }
    })
}

fn approval_card(visit: &Visit, row: &ApprovalRow) -> Result<Markup> {
    let approval = OpenApproval::from(row.clone());
    let lane = visit.reader().queries().lane_of_run(row.session)?;
    let state = row.verdict.map_or("proposed", |verdict| verdict.word());
    let page = visit.session_url(row.session);
    Ok(html! {
        article.card.attention id={ "approval-" (row.id) } {
            (heading(visit, state, row.session, row.at)?)
            @if let Some(summary) = &row.summary { p.muted { (summary) } }
            @if let Some(reason) = lane.and_then(|lane| lane.reason) { p { (prose(&reason)) } }
            @if row.verdict.is_none() {
                p { "An agent proposes this plan. " a href=(page) { "Read it first" } "." }
            } @else if row.artifact.files.is_empty() {
                p { "It changed no file." }
            } @else {
                p {
                    "It changed " (text::sample(&row.artifact.files, FILES_NAMED)) ". "
                    a href=(page) { "Review the change" }
                }
            }
            (visit.approval_form(&approval)?)
        }
    })
}

impl Waiting {
    fn card(&self, visit: &Visit) -> Result<Markup> {
        Ok(match self {
            Self::Approval(row) => approval_card(visit, row)?,
            Self::Question(row) => html! {
                @let question = row.question.as_deref().unwrap_or_default();
                article.card.attention id={ "question-" (row.id) } {
                    (heading(visit, "question", row.id, row.last_at)?)
                    p.words { (question) }
                    (visit.input_form(row.id, question))
                }
            },
            Self::Stalled(row, stall) => html! {
                article.card.attention id={ (stall.word()) "-" (row.id) } {
                    (heading(visit, stall.word(), row.id, row.started_at)?)
                    (visit.resume_form(row.id, *stall))
                }
            },
            Self::FailedLane(lane) => html! {
                article.card id={ "failed-" (lane.id) } {
                    div.line {
                        (badge(lane.state))
                        a.strong href=(visit.plan_url(&lane.plan)) { "lane " (lane.id) }
                    }
                    p { (prose(lane.reason.as_deref().unwrap_or_default())) }
                    (visit.retry_form(&lane.id))
                }
            },
            Self::Proposal(card) => card.clone(),
        })
    }
}

/// Each kind comes oldest first.
fn all_that_waits(visit: &Visit, stalled: Vec<Listed>) -> Result<Vec<Waiting>> {
    let mut queries = visit.reader().queries();
    let all = Page::INTERNAL_ALL;
    let mut waiting = Vec::new();
    waiting.extend(
        queries
            .open_approvals(all)?
            .into_iter()
            .map(Waiting::Approval),
    );
    waiting.extend(
        queries
            .sessions_with_question(all)?
            .into_iter()
            .map(Waiting::Question),
    );
    let as_waiting = |run: Listed| Some(Waiting::Stalled(run.row, run.stall?));
    waiting.extend(stalled.into_iter().filter_map(as_waiting));
    waiting.extend(
        queries
            .failed_lanes(all)?
            .into_iter()
            .map(Waiting::FailedLane),
    );
    if let Some(book) = visit.marks(None)? {
        waiting.extend(
            visit
                .proposal_cards(&book)
                .into_iter()
                .map(Waiting::Proposal),
        );
    }
    Ok(waiting)
}

fn session_list(visit: &Visit, sessions: &[Listed]) -> Markup {
    html! {
        ul.rows.card {
            @for listed in sessions { (sessions::line(listed, &visit.session_url(listed.row.id))) }
        }
    }
}

pub fn home(visit: &Visit) -> Result<Content> {
    let with_outcome = |outcome, page| {
        let filter = OutcomeFilter {
            outcomes: &[outcome],
            ..OutcomeFilter::default()
        };
        visit.sessions().search("", filter, page)
    };
    let mut runs = with_outcome(Outcome::Working, Page::INTERNAL_ALL)?;
    runs.extend(with_outcome(
        Outcome::Error,
        Page::newest(ERRORS_LOOKED_AT),
    )?);
    let (stalled, mut working): (Vec<_>, Vec<_>) =
        runs.into_iter().partition(|run| run.stall.is_some());
    working.retain(|run| run.row.outcome == Outcome::Working);
    let mut recent =
        visit
            .sessions()
            .search("", OutcomeFilter::default(), Page::newest(RECENT_SESSIONS))?;
    let has_sessions = !recent.is_empty();
    recent.retain(|listed| working.iter().all(|other| other.row.id != listed.row.id));
    let waiting = all_that_waits(visit, stalled)?;
    let count = waiting.len();
    let paged = Paged::of(visit.page(false)?, waiting)?;
    let content = html! {
        h1 { "Waiting" @if !visit.is_read_only() { " for you" } @if count > 0 { span.count { (count) } } }
        div #waiting data-queue { @for waiting in &paged.rows { (waiting.card(visit)?) } }
        @if count == 0 {
            (empty(
                "Nothing waits for you.",
                "Start work with `lanelog run \"…\"`, or with `lanelog lane add` and \
                 `lanelog conduct`.",
            ))
        }
        (visit.pager("/", &paged))
        @if !working.is_empty() {
            section #working { h2 { "At work now" } (session_list(visit, &working)) }
        }
        section #recent {
            @if !has_sessions {
                (empty(
                    "No gate has run.",
                    "Try `lanelog gate`, or `lanelog init` to put it behind your agent.",
                ))
            } @else if !recent.is_empty() {
                h2 { "Recent sessions" }
                (session_list(visit, &recent))
            }
        }
    };
    let title = match count {
        0 => "Home".to_owned(),
        _ => format!("({count}) Home"),
    };
    Ok((title, content))
}

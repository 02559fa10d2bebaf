//! The list of sessions, with its search.

use lanelog_events::{SessionKind, text};
use lanelog_host::Result;
use lanelog_projections::internal::{Outcome, OutcomeFilter};
use maud::{Markup, html};

use super::parts::{badge, empty, time};
use super::{Content, Visit};
use crate::sessions::Listed;
use crate::web::visit::{Paged, wrong_parameter};

const KINDS: [SessionKind; 5] = [
    SessionKind::Conversation,
    SessionKind::Run,
    SessionKind::Gate,
    SessionKind::Plan,
    SessionKind::Edit,
];

/// This choice goes by a session's whole history, and the others by how it ended.
const EVER_BLOCKED: &str = "ever_blocked";

/// Each choice's value, its label, and the outcomes that it admits.
const CHOICES: [(&str, &str, &[Outcome]); 11] = {
    use Outcome::*;
    [
        (
            "waiting",
            "Waiting for you",
            &[WaitingForApproval, WaitingForAnswer],
        ),
        ("working", "Working, or interrupted", &[Working]),
        (
            "passed",
            "Passed, or succeeded",
            &[Pass, PassedAfterBlock, Success],
        ),
        (
            "passed_after_block",
            "Blocked, then passed",
            &[PassedAfterBlock],
        ),
        ("blocked", "Still blocked", &[Blocked]),
        (EVER_BLOCKED, "Blocked at any time", &[]),
        (
            "unverified",
            "Unverified, or not checked",
            &[Unverified, NotChecked],
        ),
        ("approved_anyway", "Approved anyway", &[ApprovedAnyway]),
        ("rejected", "Rejected", &[Rejected]),
        ("cancelled", "Cancelled", &[Cancelled]),
        ("failed", "Gave up, or met an error", &[GaveUp, Error]),
    ]
};

pub fn line(listed: &Listed, address: &str) -> Markup {
    let row = &listed.row;
    html! {
        li.session id={ "session-" (row.id) } {
            (badge(listed.state()))
            div {
                a.strong href=(address) { (listed.title) }
                div.muted.small {
                    (row.kind)
                    @if let Some(agent) = &row.agent { " · " (agent) }
                    @if row.requests.len() > 1 { " · " (text::count(row.requests.len(), "prompt")) }
                    @if row.blocks > 0 {
                        " · blocked " (text::count(row.blocks as usize, "time"))
                        " by " (text::sample(&row.blockers, 2))
                    }
                }
            }
            (time(row.started_at))
        }
    }
}

fn filter(visit: &Visit) -> Result<OutcomeFilter<'static>> {
    let chosen = visit.parameter("outcome");
    let find = |chosen| {
        let choice = CHOICES.iter().find(|(value, ..)| *value == chosen);
        choice.ok_or_else(|| wrong_parameter("outcome", "one that the page offers"))
    };
    let choice = chosen.map(find).transpose()?;
    Ok(OutcomeFilter {
        kind: visit.parsed("kind", "a kind of session")?,
        outcomes: choice.map_or(&[], |(.., outcomes)| outcomes),
        was_blocked: chosen == Some(EVER_BLOCKED),
    })
}

fn search_form(visit: &Visit) -> Markup {
    let is_chosen = |name, value| visit.parameter(name) == Some(value);
    html! {
        form.actions #search role="search" action="/ui/sessions" autocomplete="off" {
            input type="hidden" name="token" value=(visit.site.token);
            @if let Some(clone) = visit.parameter("clone") {
                input type="hidden" name="clone" value=(clone);
            }
            input type="search" name="q" value=[visit.parameter("q")] aria-label="Search"
                placeholder="Words in a request, a blocker, an agent or an id";
            select name="kind" aria-label="Kind" {
                option value="" { "Any kind" }
                @for kind in KINDS { option selected[is_chosen("kind", kind.word())] { (kind) } }
            }
            select name="outcome" aria-label="Outcome" {
                option value="" { "Any outcome" }
                @for (value, label, _) in CHOICES {
                    option value=(value) selected[is_chosen("outcome", value)] { (label) }
                }
            }
            button { "Search" }
        }
    }
}

pub fn sessions(visit: &Visit) -> Result<Content> {
    let words = visit.parameter("q").unwrap_or_default();
    let filter = filter(visit)?;
    let paged = Paged::read(visit.page(true)?, |page| {
        visit.sessions().search(words, filter, page)
    })?;
    let is_narrowed = ["q", "kind", "outcome", "offset"]
        .iter()
        .any(|name| visit.parameter(name).is_some());
    let content = html! {
        h1 { "Sessions" }
        (search_form(visit))
        @if !paged.rows.is_empty() {
            ul.rows.card {
                @for listed in &paged.rows { (line(listed, &visit.session_url(listed.row.id))) }
            }
        } @else if is_narrowed {
            (empty("No session matches.", "Try fewer words, or another filter."))
        } @else {
            (empty("Nothing has been recorded yet.", "Try `lanelog gate`, or `lanelog run \"…\"`."))
        }
        (visit.pager("/ui/sessions", &paged))
    };
    Ok(("Sessions".to_owned(), content))
}

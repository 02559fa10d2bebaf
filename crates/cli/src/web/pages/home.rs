//! Home, and the list of sessions.

use std::collections::BTreeMap;

use lanelog_events::{Millis, Timestamp, Usd, Verdict, text};
use lanelog_host::Result;
use lanelog_projections::internal::{DeliveryRow, Queries, UsageRow};
use lanelog_projections::{Page, SessionRow};
use maud::{Markup, html};

use super::parts::{amount, badge, empty, time};
use super::{Content, Visit};
use crate::reader::OpenApproval;

const DAYS: u32 = 14;
const CARDS_OF_A_KIND: u32 = 20;
const VERDICTS: u32 = 10;

impl Visit {
    /// What a session is called: its lane or plan, or the first line that its agent was given.
    pub(super) fn name_of(&self, session: &SessionRow) -> Result<String> {
        let request = match session.request {
            Some(text) => self.reader().record().text(text)?,
            None => None,
        };
        let request = request
            .map(|request| text::line(request.trim_start().lines().next().unwrap_or_default(), 90));
        Ok(match (&session.name, request) {
            (Some(lane), Some(request)) => format!("{lane}: {request}"),
            (Some(plan), None) => format!("{} {plan}", session.kind),
            (None, Some(request)) => request,
            (None, None) => format!("{} {}", session.kind, session.id),
        })
    }

    fn session_link(&self, session: &SessionRow) -> Result<Markup> {
        let name = self.name_of(session)?;
        Ok(html! { a.strong href=(self.session_url(session.id)) { (name) } })
    }
}

#[derive(Clone, Copy, Default)]
struct Spent {
    tokens: u64,
    cost: Usd,
}

impl Spent {
    fn add(&mut self, row: &UsageRow) {
        let tokens = row.input_tokens.saturating_add(row.output_tokens);
        let cost = row.cost_usd.unwrap_or_default();
        self.tokens = self.tokens.saturating_add(tokens);
        self.cost = Usd(self.cost.0.saturating_add(cost.0));
    }
}

/// Tokens by day, up to the newest day that has any.
fn chart(usage: &[UsageRow]) -> Option<Markup> {
    let last: Timestamp = format!("{}T00:00:00Z", usage.last()?.day).parse().ok()?;
    let mut days = BTreeMap::new();
    for back in 0..i64::from(DAYS) {
        let day = Timestamp(last.0 - back * Millis::DAY.0 as i64);
        days.insert(format!("{:.10}", day.to_string()), Spent::default());
    }
    let mut total = Spent::default();
    for row in usage {
        if let Some(day) = days.get_mut(&row.day) {
            day.add(row);
            total.add(row);
        }
    }
    let most = days
        .values()
        .map(|day| day.tokens)
        .max()
        .filter(|most| *most > 0)?;
    Some(html! {
        p.figure {
            (amount(total.tokens)) span.muted { " tokens" }
            @if total.cost.0 > 0 { " · " (total.cost) }
        }
        svg.chart viewBox="0 0 280 84" role="img" aria-label="Tokens by day" {
            @for (index, (day, spent)) in days.iter().enumerate() {
                @let height = (u128::from(spent.tokens) * 78 / u128::from(most)).max(2);
                rect.idle[spent.tokens == 0] x=(index * 20 + 2) y=(82 - height)
                    width="16" height=(height) rx="2" {
                    title { (day) ": " (spent.tokens) " tokens" }
                }
            }
        }
        p.axis.muted { span { (days.first_key_value()?.0) } span { (days.last_key_value()?.0) } }
    })
}

fn approval_card(
    visit: &Visit,
    queries: &mut Queries,
    approval: &OpenApproval,
    session: &SessionRow,
) -> Result<Markup> {
    let lane = queries.lane_of_run(session.id)?;
    let question = match (lane.and_then(|lane| lane.reason), approval.verdict) {
        (Some(reason), _) => reason,
        (None, Some(_)) => {
            let files = text::sample(&approval.artifact.files, 4);
            format!("Accept its changes to {files}?")
        }
        (None, None) => "An agent proposes this plan. Open it, and read it first.".to_owned(),
    };
    Ok(html! {
        article.card.attention {
            div.line {
                @if let Some(verdict) = approval.verdict { (badge(verdict)) }
                (visit.session_link(session)?)
                (time(session.last_at))
            }
            @if let Some(summary) = &approval.summary { p.muted { (summary) } }
            p { (question) }
            (visit.approval_form(approval))
        }
    })
}

/// A card for each approval, question and failed lane.
fn waiting_cards(visit: &Visit, queries: &mut Queries) -> Result<Vec<Markup>> {
    let few = Page::newest(CARDS_OF_A_KIND);
    let mut cards = Vec::new();
    for approval in queries.open_approvals(few)? {
        if let Some(session) = queries.session(approval.session)? {
            cards.push(approval_card(visit, queries, &approval.into(), &session)?);
        }
    }
    for session in queries.sessions_with_question(few)? {
        cards.push(html! {
            article.card.attention {
                div.line {
                    (badge("question")) (visit.session_link(&session)?) (time(session.last_at))
                }
                p { (session.question.as_deref().unwrap_or_default()) }
                (visit.input_form(session.id))
            }
        });
    }
    for lane in queries.failed_lanes(few)? {
        cards.push(html! {
            article.card {
                div.line {
                    (badge(lane.state))
                    a.strong href=(visit.plan_url(&lane.plan)) { "lane " (lane.id) }
                }
                p { (lane.reason.as_deref().unwrap_or_default()) }
                (visit.retry_form(&lane.id))
            }
        });
    }
    Ok(cards)
}

fn verdict_line(visit: &Visit, queries: &mut Queries, row: &DeliveryRow) -> Result<Markup> {
    let mut counts = vec![text::count(row.files, "file")];
    if row.blockers > 0 {
        counts.push(text::count(row.blockers, "blocker"));
    }
    if row.advisories > 0 {
        counts.push(text::count(row.advisories, "advisory"));
    }
    Ok(html! {
        li.line {
            (badge(row.verdict))
            a href=(visit.delivery_url(row.seq)) { (text::list(counts)) }
            @if let Some(session) = queries.session(row.session)? {
                a.muted.clipped href=(visit.session_url(row.session)) { (visit.name_of(&session)?) }
            }
            (time(row.at))
        }
    })
}

pub fn home(visit: &Visit) -> Result<Content> {
    let mut queries = visit.reader().queries();
    let few = Page::newest(CARDS_OF_A_KIND);
    let cards = waiting_cards(visit, &mut queries)?;
    let proposals = queries.proposed_marks(few)?.len();
    let running = queries.running_sessions(few)?;
    let verdicts = queries.deliveries(Page::newest(VERDICTS))?;
    let usage = queries.recent_usage(DAYS)?;
    let count = cards.len() + proposals;
    let content = html! {
        section {
            h1 { "Waiting for you" @if count > 0 { span.count { (count) } } }
            @if count == 0 {
                (empty(
                    "Nothing waits for you.",
                    "Start work with `lanelog run \"…\"`, or with `lanelog lane add` and \
                     `lanelog conduct`.",
                ))
            }
            @for card in &cards { (card) }
            @if proposals > 0 {
                article.card {
                    a.strong href=(visit.link("/ui/findings")) {
                        "An agent proposes " (text::count(proposals, "mark"))
                    }
                }
            }
        }
        div.columns {
            section {
                h2 { "Recent verdicts" }
                @if verdicts.is_empty() {
                    (empty(
                        "No gate has run.",
                        "Try `lanelog gate`, or `lanelog init` to put it behind your agent.",
                    ))
                } @else {
                    ul.rows.card {
                        @for row in &verdicts { (verdict_line(visit, &mut queries, row)?) }
                    }
                }
            }
            div {
                section {
                    h2 { "Running" }
                    @if running.is_empty() {
                        (empty("No agent is at work.", ""))
                    } @else {
                        ul.rows.card {
                            @for session in &running {
                                li.line { (badge(&session.state)) (visit.session_link(session)?) }
                            }
                        }
                    }
                }
                section {
                    h2 { "Usage, over " (DAYS) " days" }
                    @if let Some(chart) = chart(&usage) {
                        div.card { (chart) }
                    } @else {
                        (empty("No usage yet.", "Runs and lanes report their agents' tokens."))
                    }
                }
            }
        }
    };
    let title = if count > 0 {
        format!("({count}) Home")
    } else {
        "Home".to_owned()
    };
    Ok((title, content))
}

pub fn sessions(visit: &Visit) -> Result<Content> {
    let page = visit.page(true)?;
    let rows = visit.reader().queries().work_sessions(page)?;
    let content = html! {
        h1 { "Sessions" }
        @if rows.is_empty() {
            (empty(
                "Nothing has been recorded yet.",
                "Try `lanelog gate`, or `lanelog run \"…\"`.",
            ))
        } @else {
            ul.rows.card {
                @for row in &rows {
                    li.line {
                        (badge(row.verdict.map_or(row.kind.word(), Verdict::word)))
                        (visit.session_link(row)?)
                        span.muted { (row.kind) " · " (row.state.replace('_', " ")) }
                        (time(row.started_at))
                    }
                }
            }
        }
        (visit.pager("/ui/sessions", page, rows.len()))
    };
    Ok(("Sessions".to_owned(), content))
}

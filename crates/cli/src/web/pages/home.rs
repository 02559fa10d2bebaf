//! Home, and the list of sessions.

use std::collections::BTreeMap;

use lanelog_events::*;
use lanelog_host::Result;
use lanelog_projections::*;
use maud::{Markup, html};
use serde::Deserialize;

use super::parts::{amount, badge, empty, time};
use super::{Asked, Content};
use crate::desk::OpenApproval;

const DAYS: i64 = 14;

#[derive(Deserialize)]
struct Verdicts {
    seq: Seq,
    session: SessionId,
    at: Timestamp,
    verdict: Verdict,

    files: usize,
    blockers: usize,
    advisories: usize,
}

#[derive(Deserialize)]
struct Spending {
    day: String,
    input_tokens: u64,
    output_tokens: u64,
    cost_usd: Option<Usd>,
}

impl Asked {
    /// What a session is called: its lane or plan, or the first line that its agent was given.
    pub(super) fn name_of(&self, session: &SessionRow) -> Result<String> {
        let asked = session
            .request
            .map(|text| self.site.desk.source.record().text(text))
            .transpose()?
            .flatten();
        let asked = asked
            .map(|asked| text::line(asked.trim_start().lines().next().unwrap_or_default(), 90));
        Ok(match (&session.name, asked) {
            (Some(lane), Some(asked)) => format!("{lane}: {asked}"),
            (Some(plan), None) => format!("{} {plan}", session.kind),
            (None, asked) => asked.unwrap_or(format!("{} {}", session.kind, session.id)),
        })
    }

    fn session_link(&self, session: &SessionRow) -> Result<Markup> {
        Ok(
            html! { a.strong href=(self.link(format!("/ui/sessions/{}", session.id))) { (self.name_of(session)?) } },
        )
    }
}

/// Tokens by day, up to the newest day that has any.
fn chart(spending: &[Spending]) -> Option<Markup> {
    let last: Timestamp = format!("{}T00:00:00Z", spending.first()?.day)
        .parse()
        .ok()?;
    let mut days: BTreeMap<String, (u64, u64)> = (0..DAYS)
        .map(|back| {
            (
                format!(
                    "{:.10}",
                    Timestamp(last.0 - back * Millis::DAY.0 as i64).to_string()
                ),
                (0, 0),
            )
        })
        .collect();
    for row in spending {
        days.entry(row.day.clone()).and_modify(|(tokens, cost)| {
            *tokens = tokens
                .saturating_add(row.input_tokens)
                .saturating_add(row.output_tokens);
            *cost = *cost + row.cost_usd.unwrap_or_default().0;
        });
    }
    let most = days
        .values()
        .map(|(tokens, _)| *tokens)
        .max()
        .filter(|most| *most > 0)?;
    let (tokens, cost) = days.values().fold((0u64, 0), |(tokens, cost), day| {
        (tokens.saturating_add(day.0), cost + day.1)
    });
    Some(html! {
        p.figure { (amount(tokens)) span.muted { " tokens" } @if cost > 0 { " · " (Usd(cost)) } }
        svg.chart viewBox="0 0 280 84" role="img" aria-label="Tokens by day" {
            @for (index, (day, (tokens, _))) in days.iter().enumerate() {
                @let height = (u128::from(*tokens) * 78 / u128::from(most)).max(2);
                rect.idle[*tokens == 0] x=(index * 20 + 2) y=(82 - height) width="16" height=(height) rx="2" { title { (day) ": " (tokens) " tokens" } }
            }
        }
        p.axis.muted { span { (days.first_key_value()?.0) } span { (days.last_key_value()?.0) } }
    })
}

pub fn home(asked: &Asked) -> Result<Content> {
    let mut views = asked.site.desk.source.views(None);
    let few = Page::newest(20);
    let approvals: Vec<OpenApproval> =
        typed(views.page(&APPROVALS, "resolution IS NULL", &[], few)?);
    let mut waiting = Vec::new();
    for approval in approvals {
        let id = approval.session.to_string();
        let lane = typed::<LaneRow>(views.select(&LANES, "session = ?", &[&id])?).pop();
        waiting.extend(
            typed::<SessionRow>(views.select(&SESSIONS, "id = ?", &[&id])?)
                .pop()
                .map(|session| (approval, session, lane)),
        );
    }
    let asking: Vec<SessionRow> =
        typed(views.page(&SESSIONS, "state = 'awaiting_input'", &[], few)?);
    let running: Vec<SessionRow> =
        typed(views.page(&SESSIONS, "state IN ('working', 'verifying')", &[], few)?);
    let failed: Vec<LaneRow> = typed(views.page(&LANES, "state = 'failed'", &[], few)?);
    let proposals = views.page(&MARKS, "proposal", &[], few)?.len();
    let verdicts: Vec<Verdicts> = typed(views.page(&DELIVERIES, "true", &[], Page::newest(10))?);
    let spending: Vec<Spending> = typed(
        views
            .select(
                &USAGE,
                "day > (SELECT date(max(day), '-14 days') FROM usage)",
                &[],
            )?
            .into_iter()
            .rev()
            .collect(),
    );
    let count = waiting.len() + asking.len() + failed.len() + proposals;
    let content = html! {
        section {
            h1 { "Waiting for you" @if count > 0 { span.count { (count) } } }
            @if count == 0 { (empty("Nothing waits for you.", "Start work with `lanelog run \"…\"`, or with `lanelog lane add` and `lanelog conduct`.")) }
            @for (approval, session, lane) in &waiting { article.card.attention {
                div.line { @if let Some(verdict) = approval.verdict { (badge(verdict)) } (asked.session_link(session)?) (time(session.last_at)) }
                p { @match (lane.as_ref().and_then(|lane| lane.reason.as_ref()), approval.verdict) {
                    (Some(reason), _) => (reason),
                    (None, Some(_)) => { "Accept its changes to " (text::sample(&approval.artifact.files, 4)) "?" },
                    (None, None) => "An agent proposes this plan. Open it, and read it first.",
                } }
                (asked.answers(approval))
            } }
            @for session in &asking { article.card.attention {
                div.line { (badge("question")) (asked.session_link(session)?) (time(session.last_at)) }
                p { (session.question.as_deref().unwrap_or_default()) }
                (asked.reply(session.id))
            } }
            @for lane in &failed { article.card {
                div.line { (badge(lane.state)) a.strong href=(asked.link(format!("/ui/plans/{}", lane.plan))) { "lane " (lane.id) } }
                p { (lane.reason.as_deref().unwrap_or_default()) }
                (asked.command(format!("/lanes/{}/retry", lane.id), html! { button { "Retry" } }))
            } }
            @if proposals > 0 { article.card { a.strong href=(asked.link("/ui/findings")) { "An agent proposes " (text::count(proposals, "mark")) } } }
        }
        div.columns {
            section {
                h2 { "Recent verdicts" }
                @if verdicts.is_empty() { (empty("No gate has run.", "Try `lanelog gate`, or `lanelog init` to put it behind your agent.")) } @else {
                    ul.rows.card { @for row in &verdicts { li.line {
                        (badge(row.verdict))
                        a href=(asked.link(format!("/ui/deliveries/{}", row.seq))) { (text::list([(row.files, "file"), (row.blockers, "blocker"), (row.advisories, "advisory")].iter().filter(|(number, noun)| *number > 0 || *noun == "file").map(|(number, noun)| text::count(*number, noun)))) }
                        @for session in typed::<SessionRow>(views.select(&SESSIONS, "id = ?", &[&row.session.to_string()])?) {
                            a.muted.clipped href=(asked.link(format!("/ui/sessions/{}", row.session))) { (asked.name_of(&session)?) }
                        }
                        (time(row.at))
                    } } }
                }
            }
            div {
                section {
                    h2 { "Running" }
                    @if running.is_empty() { (empty("No agent is at work.", "")) } @else {
                        ul.rows.card { @for session in &running { li.line { (badge(&session.state)) (asked.session_link(session)?) } } }
                    }
                }
                section {
                    h2 { "Usage, over " (DAYS) " days" }
                    @match chart(&spending) { Some(chart) => div.card { (chart) }, None => (empty("No usage yet.", "Runs and lanes report their agents' tokens.")) }
                }
            }
        }
    };
    Ok((
        if count > 0 {
            format!("({count}) Home")
        } else {
            "Home".to_owned()
        },
        content,
    ))
}

pub fn sessions(asked: &Asked) -> Result<Content> {
    let page = asked.page(true)?;
    let rows: Vec<SessionRow> = typed(asked.site.desk.source.views(None).page(
        &SESSIONS,
        "kind != 'admin'",
        &[],
        page,
    )?);
    let content = html! {
        h1 { "Sessions" }
        @if rows.is_empty() { (empty("Nothing has been recorded yet.", "Try `lanelog gate`, or `lanelog run \"…\"`.")) } @else {
            ul.rows.card { @for row in &rows { li.line {
                @match row.verdict { Some(verdict) => (badge(verdict)), None => (badge(row.kind)) }
                (asked.session_link(row)?)
                span.muted { (row.kind) " · " (row.state.replace('_', " ")) }
                (time(row.started_at))
            } } }
        }
        (asked.pager("/ui/sessions", page, rows.len()))
    };
    Ok(("Sessions".to_owned(), content))
}

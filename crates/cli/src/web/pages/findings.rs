//! The findings that stand, the marks that agents propose, and one finding's life.

use lanelog_events::*;
use lanelog_host::Result;
use lanelog_projections::{FRESHNESS, MARKS, Page, typed};
use maud::{Markup, html};
use serde::Deserialize;

use super::parts::{badge, empty, prose, time};
use super::{Asked, Content};
use crate::web::not_found;

/// How many events a finding's page reads on each side of its newest delivery, so that an old finding costs no more.
const REACH: u64 = 600;

#[derive(Deserialize)]
struct Stands {
    id: FindingId,
    tier: Tier,
    freshness: Freshness,
    path: Option<RepoPath>,
    line: Option<u32>,
    rule: String,
    sources: Vec<SourceName>,
    message: String,
}

#[derive(Deserialize)]
struct Marked {
    id: FindingId,
    disposition: Disposition,
    rule: String,
    path: Option<RepoPath>,
    reason: Option<String>,
}

fn marker(asked: &Asked, id: FindingId) -> Markup {
    asked.command(format!("/findings/{id}/mark"), html! {
        select id={ "disposition-" (id) } name="disposition" aria-label="Disposition" { @for word in Disposition::ALL.iter().map(|disposition| disposition.word()).chain(["clear"]) { option { (word) } } }
        input id={ "reason-" (id) } name="reason" placeholder="Why" aria-label="Reason";
        button { "Mark" }
    })
}

pub fn findings(asked: &Asked) -> Result<Content> {
    let mut views = asked.site.desk.source.views(None);
    let page = asked.page(false)?;
    let worktree = asked.site.desk.worktree();
    let rows: Vec<Stands> = typed(match &worktree {
        Some(worktree) => views.page(
            &FRESHNESS,
            "fate = 'stands' AND worktree = ?",
            &[worktree.as_str()],
            page,
        )?,
        None => views.page(&FRESHNESS, "fate = 'stands'", &[], page)?,
    });
    let proposals: Vec<Marked> = typed(views.page(&MARKS, "proposal", &[], Page::newest(50))?);
    let mut marked = Vec::new();
    for row in &rows {
        marked.push(
            typed::<Marked>(views.select(
                &MARKS,
                "id = ? AND NOT proposal",
                &[&row.id.to_string()],
            )?)
            .pop(),
        );
    }
    let content = html! {
        h1 { "Findings" }
        p.muted { "As of this worktree's newest gate. A mark takes effect at the next one." }
        @for Marked { id, disposition, rule, path, reason } in &proposals { article.card.attention {
            div.line { (badge("proposed")) a.strong href=(asked.link(format!("/ui/findings/{id}"))) { (rule) } @if let Some(path) = path { code { (path) } } }
            p { "An agent would mark it " (disposition) @if let Some(reason) = reason { ": " q { (reason) } } }
            (asked.command(format!("/findings/{id}/mark"), html! {
                input type="hidden" name="reason" value=(reason.as_deref().unwrap_or_default());
                button.primary name="disposition" value=(disposition) { "Confirm" }
                button name="disposition" value="clear" { "Dismiss" }
            }))
        } }
        @if rows.is_empty() { (empty("No finding stands.", "`lanelog gate` looks again, and `lanelog ingest REPORT` takes in a scanner's.")) }
        @for (row, mark) in rows.iter().zip(&marked) { article.card {
            div.line {
                (badge(row.tier))
                a.strong href=(asked.link(format!("/ui/findings/{}", row.id))) { (row.rule) }
                @if let Some(path) = &row.path { code { (path) @if let Some(line) = row.line { ":" (line) } } }
                @if let Some(mark) = mark { (badge(mark.disposition)) }
                span.muted.end { (row.freshness) ", from " (text::list(&row.sources)) }
            }
            p.words { (row.message) }
            (marker(asked, row.id))
        } }
        (asked.pager("/ui/findings", page, rows.len()))
    };
    Ok(("Findings".to_owned(), content))
}

pub fn finding(asked: &Asked, id: &str) -> Result<Content> {
    let (id, mut views): (FindingId, _) = (
        id.parse().map_err(|_| not_found())?,
        asked.site.desk.source.views(None),
    );
    let seen = views.sightings(id)?;
    let from = seen.map(|seen| {
        Seq(seen.last.0.saturating_sub(REACH))
            .min(seen.last_session_start)
            .max(seen.first_session_start)
    });
    let until = seen.map(|seen| Seq(seen.last.0 + REACH));
    let explanation = asked.explanation(id, from, until)?;
    let is_cut = from != seen.map(|seen| seen.first_session_start)
        || until.is_some_and(|until| views.last_seq().is_ok_and(|last| until < last));
    let content = html! {
        h1 { "Finding " code { (id) } }
        @if let Some(finding) = &explanation.finding { div.card { (asked.findings(std::slice::from_ref(finding))) (marker(asked, finding.id)) } }
        section {
            h2 { "Why" }
            @if is_cut { p.muted { "This is the part of the log around its newest delivery. " code { "lanelog explain " (id) } " reads all of it." } }
            ol.timeline.card { @for entry in &explanation.events { li {
                a.label href=(asked.link(format!("/ui/sessions/{}", entry.session))) { "#" (entry.seq) }
                div { (prose(&entry.text)) @if entry.repeats > 0 { span.muted { " (and in " (text::count(entry.repeats as usize, "later delivery")) ")" } } }
                (time(entry.at))
            } } }
        }
    };
    Ok((format!("Finding {id}"), content))
}

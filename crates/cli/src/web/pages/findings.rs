//! The findings that stand, the marks that agents propose, and one finding's life.

use lanelog_events::{Disposition, FindingId, Seq, text};
use lanelog_host::Result;
use lanelog_projections::Page;
use lanelog_projections::internal::{FindingRow, MarkRow};
use maud::{Markup, html};

use super::parts::{badge, empty, prose, time};
use super::{Content, Visit};
use crate::web::not_found;

/// How many events a finding's page reads on each side of its newest delivery, so that an old
/// finding costs no more.
const REACH: u64 = 600;

fn mark_form(visit: &Visit, id: FindingId) -> Markup {
    let fields = html! {
        select id={ "disposition-" (id) } name="disposition" aria-label="Disposition" {
            @for disposition in Disposition::ALL { option { (disposition) } }
            option { "clear" }
        }
        input id={ "reason-" (id) } name="reason" placeholder="Why" aria-label="Reason";
        button { "Mark" }
    };
    visit.form(&format!("/findings/{id}/mark"), fields)
}

fn proposal_card(visit: &Visit, mark: &MarkRow) -> Markup {
    let fields = html! {
        input type="hidden" name="reason" value=(mark.reason.as_deref().unwrap_or_default());
        button.primary name="disposition" value=(mark.disposition) { "Confirm" }
        button name="disposition" value="clear" { "Dismiss" }
    };
    html! {
        article.card.attention {
            div.line {
                (badge("proposed"))
                a.strong href=(visit.finding_url(mark.id)) { (mark.rule) }
                @if let Some(path) = &mark.path { code { (path) } }
            }
            p {
                "An agent would mark it " (mark.disposition)
                @if let Some(reason) = &mark.reason { ": " q { (reason) } }
            }
            (visit.form(&format!("/findings/{}/mark", mark.id), fields))
        }
    }
}

fn finding_card(visit: &Visit, row: &FindingRow, mark: Option<MarkRow>) -> Markup {
    html! {
        article.card {
            div.line {
                (badge(row.tier))
                a.strong href=(visit.finding_url(row.id)) { (row.rule) }
                @if let Some(path) = &row.path {
                    code { (path) @if let Some(line) = row.line { ":" (line) } }
                }
                @if let Some(mark) = mark.filter(|mark| !mark.proposal) {
                    (badge(mark.disposition))
                }
                span.muted.end { (row.freshness) ", from " (text::list(&row.sources)) }
            }
            p.words { (row.message) }
            (mark_form(visit, row.id))
        }
    }
}

pub fn findings(visit: &Visit) -> Result<Content> {
    let mut queries = visit.reader().queries();
    let page = visit.page(false)?;
    let worktree = visit
        .site
        .service
        .worktree()
        .filter(|_| visit.pulled.is_none());
    let rows = queries.standing_findings(worktree.as_ref(), page)?;
    let proposals = queries.proposed_marks(Page::newest(50))?;
    let content = html! {
        h1 { "Findings" }
        p.muted { "As of this worktree's newest gate. A mark takes effect at the next one." }
        @for proposal in &proposals { (proposal_card(visit, proposal)) }
        @if rows.is_empty() {
            (empty(
                "No finding stands.",
                "`lanelog gate` looks again, and `lanelog ingest REPORT` takes in a scanner's.",
            ))
        }
        @for row in &rows { (finding_card(visit, row, queries.mark(row.id)?)) }
        (visit.pager("/ui/findings", page, rows.len()))
    };
    Ok(("Findings".to_owned(), content))
}

pub fn finding(visit: &Visit, id: &str) -> Result<Content> {
    let id: FindingId = id.parse().map_err(|_| not_found())?;
    let mut views = visit.reader().views(None);
    let mut is_cut = false;
    let explanation = match views.sightings(id)? {
        Some(seen) => {
            let from = Seq(seen.last.0.saturating_sub(REACH))
                .min(seen.last_session_start)
                .max(seen.first_session_start);
            let until = Seq(seen.last.0 + REACH);
            is_cut = from != seen.first_session_start || until < views.last_seq()?;
            visit.explanation(id, Some(from), Some(until))?
        }
        None => visit.explanation(id, None, None)?,
    };
    let content = html! {
        h1 { "Finding " code { (id) } }
        @if let Some(finding) = &explanation.finding {
            div.card {
                (visit.findings(std::slice::from_ref(finding)))
                (mark_form(visit, finding.id))
            }
        }
        section {
            h2 { "Why" }
            @if is_cut {
                p.muted {
                    "This is the part of the log around its newest delivery. "
                    code { "lanelog explain " (id) } " reads all of it."
                }
            }
            ol.timeline.card {
                @for entry in &explanation.events {
                    li {
                        a.label href=(visit.session_url(entry.session)) { "#" (entry.seq) }
                        div {
                            (prose(&entry.text))
                            @if entry.repeats > 0 {
                                @let later = text::count(entry.repeats as usize, "later delivery");
                                span.muted { " (and in " (later) ")" }
                            }
                        }
                        (time(entry.at))
                    }
                }
            }
        }
    };
    Ok((format!("Finding {id}"), content))
}

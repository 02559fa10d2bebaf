//! A finding wherever it is shown, this worktree's findings, and one finding's history.

use lanelog_events::{AppliedMark, Finding, FindingId, Seq, SessionId, SourceName, text};
use lanelog_host::Result;
use lanelog_host::client::internal::MarkBook;
use lanelog_projections::internal::FindingRow;
use maud::{Markup, html};

use super::parts::{badge, empty, prose, time};
use super::{Content, Visit};
use crate::web::not_found;
use crate::web::visit::Paged;

/// How many events a finding's page reads on each side of its newest delivery, so that an old
/// finding costs no more.
const REACH: u64 = 600;

/// Shows the findings of one worktree, each with the mark that it has now.
pub struct Findings<'a> {
    visit: &'a Visit,
    book: Option<MarkBook>,
    /// One that worked in that worktree. Absent for the one that the server was started in.
    session: Option<SessionId>,
}

fn mark_label(mark: &AppliedMark) -> Markup {
    html! {
        @if mark.proposal {
            span.badge.warn { (mark.disposition) " proposed" }
        } @else {
            span.badge.plain { "marked " (mark.disposition) }
        }
    }
}

impl<'a> Findings<'a> {
    pub fn of(visit: &'a Visit, session: Option<SessionId>) -> Result<Self> {
        Ok(Self {
            visit,
            book: visit.marks(session)?,
            session,
        })
    }

    fn mark(&self, id: FindingId, as_delivered: Option<&AppliedMark>) -> Markup {
        let mark = match &self.book {
            Some(book) => book.in_force_on(id),
            None => as_delivered.cloned(),
        };
        html! { @if let Some(mark) = &mark { (mark_label(mark)) } }
    }

    pub fn form(&self, id: FindingId) -> Markup {
        html! { @if let Some(book) = &self.book { (self.visit.mark_form(book, id, self.session)) } }
    }

    /// The form, out of the way until it is wanted.
    pub fn folded_form(&self, id: FindingId) -> Markup {
        let form = self.form(id);
        html! {
            @if !form.0.is_empty() {
                details id={ "marking-" (id) } { summary { "Mark this finding" } (form) }
            }
        }
    }

    pub fn described(&self, finding: &Finding) -> Markup {
        let message = &finding.message;
        let (summary, evidence) = message.split_once('\n').unwrap_or((message, ""));
        let sources = finding.sources.iter().map(SourceName::to_string);
        let unmarked = Finding {
            mark: None,
            ..finding.clone()
        };
        html! {
            div.line {
                (badge(finding.tier))
                a.strong href=(self.visit.finding_url(finding.id, self.session)) { (finding.rule) }
                @if let Some(place) = finding.place() { code { (place) } }
                (self.mark(finding.id, finding.mark.as_ref()))
                span.muted { (text::list(sources.chain(unmarked.labels()))) }
            }
            p { (summary) }
            @if !evidence.is_empty() { pre { (evidence) } }
        }
    }

    pub fn list<'f>(&self, findings: impl IntoIterator<Item = &'f Finding>) -> Markup {
        html! {
            ul.rows {
                @for finding in findings {
                    li { (self.described(finding)) (self.folded_form(finding.id)) }
                }
            }
        }
    }

    fn card(&self, row: &FindingRow) -> Markup {
        html! {
            article.card id={ "finding-" (row.id) } {
                div.line {
                    (badge(row.tier))
                    a.strong href=(self.visit.finding_url(row.id, None)) { (row.rule) }
                    @if let Some(path) = &row.path {
                        code { (path) @if let Some(line) = row.line { ":" (line) } }
                    }
                    (self.mark(row.id, None))
                    span.muted.end { (row.freshness) ", from " (text::list(&row.sources)) }
                }
                p.words { (row.message) }
                (self.form(row.id))
            }
        }
    }
}

pub fn findings(visit: &Visit) -> Result<Content> {
    let worktree = visit.service().ok().and_then(|service| service.worktree());
    let paged = Paged::read(visit.page(false)?, |page| {
        Ok(visit
            .reader()
            .queries()
            .standing_findings(worktree.as_ref(), page)?)
    })?;
    let findings = Findings::of(visit, None)?;
    let proposals = findings
        .book
        .iter()
        .flat_map(|book| visit.proposal_cards(book));
    let content = html! {
        h1 { "Findings" }
        p.muted {
            "These are from the newest gate in this worktree. A mark applies from the next gate on. "
            a href=(visit.link("/ui/marks")) { "See the marks in force" } "."
        }
        div #proposals data-queue { @for card in proposals { (card) } }
        @if paged.rows.is_empty() && paged.page.offset == 0 {
            (empty(
                "There are no findings.",
                "`lanelog gate` looks again, and `lanelog ingest REPORT` takes in a scanner's.",
            ))
        }
        @for row in &paged.rows { (findings.card(row)) }
        (visit.pager("/ui/findings", &paged))
    };
    Ok(("Findings".to_owned(), content))
}

/// The session that the address names, or else the newest that met a finding which this worktree
/// does not know.
fn findings_around<'a>(
    visit: &'a Visit,
    id: FindingId,
    newest: Option<SessionId>,
) -> Result<Findings<'a>> {
    let named = visit.parsed("session", "a session's id")?;
    let findings = Findings::of(visit, named)?;
    let is_unknown = |book: &MarkBook| book.finding(id).is_none();
    if named.is_none() && findings.book.as_ref().is_some_and(is_unknown) {
        return Findings::of(visit, newest);
    }
    Ok(findings)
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
    let newest = explanation.events.last().map(|entry| entry.session);
    let findings = findings_around(visit, id, newest)?;
    let content = html! {
        h1 { "Finding " code { (id) } }
        @if let Some(finding) = &explanation.finding {
            div.card { (findings.described(finding)) (findings.form(id)) }
        }
        section {
            h2 { "Its history" }
            @if is_cut {
                p.muted {
                    "This is the part of the log around the newest gate that reported it. "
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
                                @let later = text::count(entry.repeats as usize, "later gate");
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

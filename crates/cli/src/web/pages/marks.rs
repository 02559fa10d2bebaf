//! The marks that are in force, the ones that agents propose, and the forms for both.

use lanelog_engine::internal::has_effect;
use lanelog_events::{Digest, Disposition, FindingId, Mark, RepoPath, SessionId, SharedMark};
use lanelog_host::Result;
use lanelog_host::client::internal::MarkBook;
use maud::{Markup, Render, html};
use serde_json::json;

use super::forms::Action;
use super::parts::{badge, empty, prose, time};
use super::{Content, Visit};
use crate::marking::consequence;
use crate::web::visit::Paged;

fn meaning(disposition: Disposition) -> &'static str {
    match disposition {
        Disposition::FalsePositive => "it is wrong, so hide it",
        Disposition::Suppress => "hide it for good",
        Disposition::Defer => "hide it for now",
        Disposition::Known => "it failed before, so only warn",
        Disposition::Flag => "keep it listed, with a note",
    }
}

fn path_of(id: FindingId) -> String {
    format!("/findings/{id}/mark")
}

impl Visit {
    /// It offers only what would have an effect on this finding.
    pub(super) fn mark_form(
        &self,
        book: &MarkBook,
        id: FindingId,
        session: Option<SessionId>,
    ) -> Markup {
        let Some(finding) = book.finding(id) else {
            return html! {};
        };
        let choices = Disposition::ALL
            .iter()
            .filter(|choice| has_effect(**choice, finding));
        let can_be_cleared = book.recorded_on(id).is_some() && !book.is_shared(id);
        // With another token on the line it is another form, so a choice for the old one is dropped.
        let content = Digest::of_value(&finding.content);
        let fields = html! {
            select name="disposition" required data-content=(content) aria-label="Mark it as" {
                option value="" { "Mark it as…" }
                @for choice in choices { option value=(choice) { (choice) ": " (meaning(*choice)) } }
                @if can_be_cleared { option value="clear" { "clear" } }
            }
            input name="reason" placeholder="Why" aria-label="Reason";
            (Action {
                label: "Mark",
                done: "Saved. It applies from the next gate on.",
                fields: Some(json!({ "session": session })),
                ..Action::default()
            })
        };
        html! {
            (self.form(&path_of(id), fields))
            @if book.is_shared(id) { (self.unshare_form(id)) }
        }
    }

    fn unshare_form(&self, id: FindingId) -> Markup {
        let action = Action {
            label: "Remove from lanelog.toml",
            done: "Removed from lanelog.toml. Commit that for your team.",
            fields: Some(json!({ "disposition": "clear", "share": true })),
            question: Some("This edits lanelog.toml in your checkout. Remove the mark?".to_owned()),
            ..Action::default()
        };
        html! { @if self.is_person() { (self.form(&path_of(id), action.render())) } }
    }

    fn mark_heading(&self, id: FindingId, rule: &str, path: Option<&RepoPath>) -> Markup {
        html! {
            a.strong href=(self.finding_url(id, None)) { (rule) }
            @if let Some(path) = path { code { (path) } }
        }
    }

    pub(super) fn proposal_card(&self, mark: &Mark) -> Markup {
        let finding = &mark.finding;
        let answer = |label, done, disposition: &str| Action {
            label,
            done,
            fields: Some(json!({ "disposition": disposition, "proposed_at": mark.at })),
            ..Action::default()
        };
        let would_act = has_effect(mark.disposition, finding);
        let fields = html! {
            @if would_act {
                (Action { is_primary: true, ..answer("Confirm", "Confirmed.", mark.disposition.word()) })
            }
            (answer("Dismiss", "Dismissed.", "clear"))
        };
        html! {
            article.card.attention id={ "proposal-" (finding.id) "-" (mark.at.0) } {
                div.line {
                    (badge("proposed"))
                    (self.mark_heading(finding.id, &finding.rule, finding.path.as_ref()))
                    (time(mark.at))
                }
                p {
                    "An agent would mark it " (mark.disposition)
                    @if let Some(reason) = &mark.reason { ": " q { (reason) } }
                }
                @if !would_act { p.muted { "That mark would not hide this finding." } }
                @if self.is_person() { (self.form(&path_of(finding.id), fields)) }
            }
        }
    }

    /// Oldest first, so that a new one moves no other.
    pub(super) fn proposal_cards(&self, book: &MarkBook) -> Vec<Markup> {
        let mut proposals = Vec::from_iter(book.recorded().filter(|mark| mark.proposal));
        proposals.sort_by_key(|mark| mark.at);
        proposals
            .into_iter()
            .map(|mark| self.proposal_card(mark))
            .collect()
    }
}

enum Listed<'a> {
    Recorded(&'a Mark),
    Shared(&'a SharedMark),
}

fn recorded_card(visit: &Visit, book: &MarkBook, mark: &Mark) -> Markup {
    let finding = &mark.finding;
    let clear = Action {
        label: "Clear",
        done: "Cleared.",
        fields: Some(json!({ "disposition": "clear" })),
        ..Action::default()
    };
    html! {
        article.card id={ "mark-" (finding.id) "-" (mark.at.0) } {
            div.line {
                (badge(mark.disposition))
                (visit.mark_heading(finding.id, &finding.rule, finding.path.as_ref()))
                (time(mark.at))
            }
            p { "Set by " (mark.by) @if let Some(reason) = &mark.reason { ": " q { (reason) } } }
            p.muted {
                @if book.in_force_on(finding.id).is_some() {
                    (prose(&consequence(mark)))
                } @else {
                    "The line has changed since, so this mark does not apply to what is there now."
                }
            }
            (visit.form(&path_of(finding.id), clear.render()))
        }
    }
}

fn shared_card(visit: &Visit, mark: &SharedMark) -> Markup {
    html! {
        article.card id={ "shared-" (mark.id) } {
            div.line {
                (badge(mark.disposition))
                (visit.mark_heading(mark.id, &mark.rule, mark.path.as_ref()))
            }
            p {
                "Shared with the team in " code { "lanelog.toml" }
                @if let Some(reason) = &mark.reason { ": " q { (reason) } }
            }
            (visit.unshare_form(mark.id))
        }
    }
}

pub fn marks(visit: &Visit) -> Result<Content> {
    let title = "Marks".to_owned();
    let Some(book) = visit.marks(None)? else {
        let next = "`lanelog view marks` lists those of a bundle or of a teammate's record.";
        let content =
            html! { h1 { "Marks" } (empty("Marks are shown only for your own clone.", next)) };
        return Ok((title, content));
    };
    let is_listed =
        |mark: &&Mark| !(mark.proposal || mark.shared && book.is_shared(mark.finding.id));
    let recorded = book.recorded().filter(is_listed).map(Listed::Recorded);
    let shared = book.shared.iter().map(Listed::Shared);
    let paged = Paged::of(visit.page(false)?, recorded.chain(shared))?;
    let content = html! {
        h1 { "Marks" }
        p.muted { "A mark says what to do with a finding, such as hiding one that is wrong." }
        div #proposals data-queue { @for card in visit.proposal_cards(&book) { (card) } }
        h2 { "In force" }
        div #in-force data-queue {
            @for listed in &paged.rows {
                @match listed {
                    Listed::Recorded(mark) => (recorded_card(visit, &book, mark)),
                    Listed::Shared(mark) => (shared_card(visit, mark)),
                }
            }
        }
        @if paged.rows.is_empty() { (empty("No mark is in force.", "Set one on a finding's page.")) }
        (visit.pager("/ui/marks", &paged))
    };
    Ok((title, content))
}

//! Pieces that several pages have.

use std::fmt::Display;

use lanelog_events::{
    Answer, Finding, FindingId, LaneId, PlanId, Seq, SessionId, SourceName, TextRef, Timestamp,
    Verdict, text,
};
use lanelog_projections::Page;
use maud::{Markup, html};

use super::Visit;
use crate::output::Tone;
use crate::reader::OpenApproval;
use crate::render::for_review;

const FINDINGS_SHOWN: usize = 100;

/// The class that colours a state's word.
pub fn tone(word: &str) -> &'static str {
    match Tone::of(word) {
        Tone::Good => "good",
        Tone::Bad => "bad",
        Tone::Warn => "warn",
        Tone::Busy => "busy",
        Tone::Plain => "plain",
    }
}

pub fn badge(word: impl Display) -> Markup {
    let word = word.to_string();
    html! { span class={ "badge " (tone(&word)) } { (word.replace('_', " ")) } }
}

pub fn amount(number: u64) -> String {
    match number {
        1_000_000.. => format!("{:.1}M", number as f64 / 1e6),
        10_000.. => format!("{}k", number / 1000),
        _ => number.to_string(),
    }
}

pub fn time(at: Timestamp) -> Markup {
    html! { time.muted datetime=(at) { (crate::output::local_time(at)) } }
}

/// Words between backticks are code, as they are in lanelog's messages.
pub fn prose(words: &str) -> Markup {
    html! {
        @for (index, piece) in words.split('`').enumerate() {
            @if index % 2 == 1 { code { (piece) } } @else { (piece) }
        }
    }
}

pub fn empty(what: &str, next: &str) -> Markup {
    html! { div.empty { p { (prose(what)) } p.muted { (prose(next)) } } }
}

pub fn diff(diff: &str) -> Markup {
    const LINES: usize = 3000;
    let diff = for_review(diff);
    let kind = |line: &str| match line.as_bytes() {
        [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] => "meta",
        [b'+', ..] => "add",
        [b'-', ..] => "del",
        [b' ', ..] => "same",
        _ if line.starts_with("Warning:") => "del",
        _ => "meta",
    };
    html! {
        pre.diff.card tabindex="0" {
            @for line in diff.lines().take(LINES) {
                span class=(kind(line)) { (line) "\n" }
            }
        }
        @if diff.lines().nth(LINES).is_some() {
            p.muted { (prose("It goes on. `lanelog show SESSION --diff` has all of it.")) }
        }
    }
}

impl Visit {
    pub(super) fn session_url(&self, id: SessionId) -> String {
        self.link(format!("/ui/sessions/{id}"))
    }

    pub(super) fn delivery_url(&self, seq: Seq) -> String {
        self.link(format!("/ui/deliveries/{seq}"))
    }

    pub(super) fn finding_url(&self, id: FindingId) -> String {
        self.link(format!("/ui/findings/{id}"))
    }

    pub(super) fn plan_url(&self, id: &PlanId) -> String {
        self.link(format!("/ui/plans/{id}"))
    }

    pub(super) fn pager(&self, path: &str, page: Page, rows: usize) -> Markup {
        let at = |offset: u32| self.link(format!("{path}?offset={offset}"));
        html! {
            nav.pager aria-label="Pages" {
                @if page.offset > 0 {
                    @let previous = page.offset.saturating_sub(page.limit);
                    a.button href=(at(previous)) rel="prev" { "Previous" }
                }
                @if let Some(next) = page.next(rows) {
                    a.button href=(at(next)) rel="next" { "Next" }
                }
            }
        }
    }

    pub(super) fn output_link(&self, output: Option<TextRef>, name: &str) -> Markup {
        let name: String = form_urlencoded::byte_serialize(name.as_bytes()).collect();
        html! {
            @if let Some(text) = output {
                a.log href=(self.link(format!("/ui/texts/{}?name={name}", text.0))) { "log" }
            }
        }
    }

    /// A form that the script sends to the API. A record that can only be read has none.
    pub(super) fn form(&self, path: &str, fields: Markup) -> Markup {
        html! {
            @if !self.is_read_only() {
                form.actions data-post=(path) { (fields) }
            }
        }
    }

    pub(super) fn approval_form(&self, approval: &OpenApproval) -> Markup {
        let is_override = approval
            .verdict
            .is_some_and(|verdict| verdict != Verdict::Pass);
        let fields = html! {
            button.primary name="decision" value="approve" {
                "Approve" @if is_override { " anyway" }
            }
            button name="decision" value="reject" { "Reject" }
            @if approval.decisions.contains(&Answer::Revise) {
                textarea id={ "feedback-" (approval.id) } name="feedback" rows="1"
                    placeholder="What to do otherwise" aria-label="Feedback for the agent" {}
                button name="decision" value="revise" { "Revise" }
            }
        };
        self.form(&format!("/approvals/{}", approval.id), fields)
    }

    pub(super) fn input_form(&self, session: SessionId) -> Markup {
        let fields = html! {
            textarea id={ "input-" (session) } name="input" rows="1" required
                placeholder="Your answer" aria-label="Your answer" {}
            button.primary { "Answer" }
        };
        self.form(&format!("/sessions/{session}/input"), fields)
    }

    pub(super) fn retry_form(&self, lane: &LaneId) -> Markup {
        let fields = html! { button { "Retry" } };
        self.form(&format!("/lanes/{lane}/retry"), fields)
    }

    pub(super) fn findings(&self, findings: &[Finding]) -> Markup {
        html! {
            ul.rows {
                @for finding in findings.iter().take(FINDINGS_SHOWN) { (self.finding(finding)) }
            }
            @if findings.len() > FINDINGS_SHOWN {
                p.muted { "and " (findings.len() - FINDINGS_SHOWN) " more" }
            }
        }
    }

    fn finding(&self, finding: &Finding) -> Markup {
        let message = &finding.message;
        let (summary, evidence) = message.split_once('\n').unwrap_or((message, ""));
        let sources = finding.sources.iter().map(SourceName::to_string);
        html! {
            li {
                div.line {
                    (badge(finding.tier))
                    a.strong href=(self.finding_url(finding.id)) { (finding.rule) }
                    @if let Some(place) = finding.place() { code { (place) } }
                    span.muted { (text::list(sources.chain(finding.labels()))) }
                }
                p { (summary) }
                @if !evidence.is_empty() { pre tabindex="0" { (evidence) } }
            }
        }
    }
}

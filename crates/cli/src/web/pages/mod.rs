//! The dashboard's pages. maud escapes every value, so outside text stays text.

mod findings;
mod home;
mod parts;
mod plan;
mod replay;
mod session;
mod team;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use lanelog_events::{Seq, text};
use lanelog_host::Result;
use maud::{DOCTYPE, Markup, html};

use super::{Visit, not_found, status_of};

/// A longer text is shown by its end, where a failure is summed up.
const TEXT_LINES: usize = 5000;

/// A page's title, and what goes into its frame.
type Content = (String, Markup);

impl Visit {
    /// An address on this site. Ids hold nothing that needs escaping there.
    fn link(&self, path: impl std::fmt::Display) -> String {
        let path = path.to_string();
        let joint = if path.contains('?') { '&' } else { '?' };
        let teammate = self
            .reader()
            .teammate()
            .filter(|_| !path.contains("clone="));
        let clone = teammate.map(|teammate| format!("&clone={}", teammate.clone));
        format!(
            "{path}{joint}token={}{}",
            self.site.token,
            clone.unwrap_or_default()
        )
    }

    fn content(&self, path: &[&str]) -> Result<Content> {
        match path {
            [] => home::home(self),
            ["sessions"] => home::sessions(self),
            ["sessions", id] => session::session(self, id),
            ["sessions", id, "replay"] => replay::replay(self, id),
            ["deliveries", seq] => session::delivery(self, seq.parse().map_err(|_| not_found())?),
            ["plans"] => plan::plans(self),
            ["plans", id] => plan::plan(self, id),
            ["findings"] => findings::findings(self),
            ["findings", id] => findings::finding(self, id),
            ["team"] => team::team(self),
            ["texts", digest] => self.text_page(digest),
            _ => Err(not_found()),
        }
    }

    fn text_page(&self, digest: &str) -> Result<Content> {
        let whole = text::plain(&self.text(digest)?);
        let skipped = whole.lines().count().saturating_sub(TEXT_LINES);
        let title = self.query.get("name").map_or("Output", String::as_str);
        let lines = whole.lines().skip(skipped);
        let shown = Vec::from_iter(lines.map(|line| text::clip(line, 2000))).join("\n");
        let content = html! {
            h1 { (title) }
            @if skipped > 0 {
                p.muted {
                    "The first " (skipped) " lines are left out. "
                    a href=(self.link(format!("/texts/{digest}"))) { "All of it, as JSON" }
                }
            }
            @if shown.is_empty() {
                (parts::empty("It printed nothing.", ""))
            } @else {
                pre.card tabindex="0" { (shown) }
            }
        };
        Ok((title.to_owned(), content))
    }

    fn header(&self, section: &str) -> Markup {
        let sections = [
            ("", "/", "Home"),
            ("plans", "/ui/plans", "Plans"),
            ("sessions", "/ui/sessions", "Sessions"),
            ("findings", "/ui/findings", "Findings"),
            ("team", "/ui/team", "Team"),
        ];
        html! {
            header {
                a.brand href=(self.link("/")) {
                    img src=(self.link("/assets/icon.svg")) alt="";
                    "lanelog"
                }
                span.place { (self.site.title) }
                nav aria-label="Sections" {
                    @for (id, path, name) in sections {
                        @let current = (id == section).then_some("page");
                        a href=(self.link(path)) aria-current=[current] { (name) }
                    }
                }
                @if self.is_read_only() {
                    span.status { "read-only" }
                } @else {
                    span.status #live role="status" { "connecting" }
                }
                button #theme type="button" aria-label="Switch between light and dark" { "◐" }
            }
        }
    }

    fn frame(&self, section: &str, seen: Seq, (title, content): Content) -> Markup {
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (title) " · lanelog" }
                    link rel="icon" href=(self.link("/assets/icon.svg"));
                    link rel="stylesheet" href=(self.link("/assets/app.css"));
                    script src=(self.link("/assets/app.js")) defer {}
                }
                body data-seq=(seen) {
                    a.skip href="#main" { "Skip to the content" }
                    (self.header(section))
                    p #alert role="alert" hidden {}
                    main #main tabindex="-1" { (team::whose(self)) (content) }
                }
            }
        }
    }
}

pub fn respond(visit: &Visit, path: &[&str]) -> Response {
    // Taken first, so that the page is told of anything that it may have missed.
    let seen = visit.reader().views(None).last_seq().unwrap_or_default();
    let mut status = StatusCode::OK;
    let content = visit.content(path).unwrap_or_else(|error| {
        status = status_of(&error);
        let hint = error.hint.unwrap_or_default();
        ("Not shown".to_owned(), parts::empty(&error.message, &hint))
    });
    let page = visit.frame(path.first().unwrap_or(&""), seen, content);
    let headers = [(header::CONTENT_TYPE, "text/html; charset=utf-8")];
    (status, headers, page.into_string()).into_response()
}

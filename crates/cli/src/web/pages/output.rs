//! What a check printed.

use lanelog_events::text;
use lanelog_host::Result;
use maud::html;

use super::parts::empty;
use super::{Content, Visit};

/// A longer text is shown by its end, where a failure is summed up.
const LINES: usize = 5000;
const LINE_CHARS: usize = 2000;

pub fn output(visit: &Visit, digest: &str) -> Result<Content> {
    let whole = text::plain(&visit.text(digest)?);
    let skipped = whole.lines().count().saturating_sub(LINES);
    let title = visit.parameter("name").unwrap_or("Output");
    let lines = whole.lines().skip(skipped);
    let shown = Vec::from_iter(lines.map(|line| text::clip(line, LINE_CHARS))).join("\n");
    let content = html! {
        h1 { (title) }
        p.muted {
            @if skipped > 0 { "The first " (skipped) " lines are left out here. " }
            a href=(visit.link(format!("/ui/texts/{digest}/whole"))) { "All of it, as plain text" }
        }
        @if shown.is_empty() {
            (empty("It printed nothing.", ""))
        } @else {
            pre.card { (shown) }
        }
    };
    Ok((title.to_owned(), content))
}

//! Text that a person is asked to judge, with nothing in it hidden.

use lanelog_events::text;

/// A diff or a proposal with its unseen characters as escapes.
/// An escape could pass for one that the file spells out, so a first line says that there are some.
pub fn for_review(work: &str) -> String {
    let has_unseen = |line: &&str| text::visible(line) != **line;
    let shown = text::visible(work);
    // `lines` leaves out the CR of a CRLF, which is shown but is no cause for alarm.
    match work.lines().filter(has_unseen).count() {
        0 => shown.into_owned(),
        lines => format!(
            "Warning: control or invisible characters on {}, shown below as escapes such as \\r \
             and \\u{{202e}}.\n{shown}",
            text::count(lines, "line")
        ),
    }
}

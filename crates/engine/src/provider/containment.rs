//! Enforcement point 6, string containment: nothing that a provider says reaches an agent as more
//! than data.
//!
//! Prose is cut to one short plain line, which the composer then quotes beside its source. Names
//! stand outside those quotes, so they lose their spaces too. `help`, `fix` and every notification
//! are never passed on.

use lanelog_events::text;

const PROSE_CHARS: usize = 240;
const NAME_CHARS: usize = 64;

pub fn prose(outside: &str) -> String {
    text::line(outside, PROSE_CHARS)
}

/// Only the first word, in the letters that codes and versions are made of.
pub fn name(outside: &str) -> String {
    let is_kept = |letter: &char| letter.is_ascii_alphanumeric() || "._-/@+:".contains(*letter);
    let kept: String = outside
        .chars()
        .take_while(is_kept)
        .take(NAME_CHARS)
        .collect();
    if kept.is_empty() {
        "unnamed".to_owned()
    } else {
        kept
    }
}

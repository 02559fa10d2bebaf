//! The engine's own phrases that it looks for again in what it has said. They outlive the veil.

use std::borrow::Cow;

use super::WITHHELD;

pub const UNTESTED: &str = "Code changed, and no test ran.";
pub const CROSS_CHECK_WAITS: &str =
    "The tests were edited, and their cross-check waits for `final`";
pub const UNDELIVERED: &str = "Your work is delivered as a commit, and that cannot hold these";

/// How the reasons begin for which a lane waits. The engine tells by its words whether one is new.
const WAITING_OPENINGS: &[&str] = &[
    "waits for ",
    "its agent is not logged in",
    "the conductor was interrupted",
    "the time budget",
    "the budget of ",
    "the cost budget",
];

/// Any other words are withheld.
pub(super) fn only_phrases(text: &str) -> Cow<'_, str> {
    if WAITING_OPENINGS
        .iter()
        .any(|opening| text.starts_with(opening))
    {
        return text.into();
    }
    let opening = text.starts_with(UNDELIVERED).then_some(UNDELIVERED);
    let others = [UNTESTED, CROSS_CHECK_WAITS].into_iter();
    let kept = opening
        .into_iter()
        .chain(others.filter(|phrase| text.contains(phrase)));
    Vec::from_iter(kept.chain([WITHHELD])).join(" ").into()
}

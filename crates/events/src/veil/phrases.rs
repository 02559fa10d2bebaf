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
        // After a colon comes what an agent has said.
        let own_words = text
            .split_once(": ")
            .map(|(own, _)| format!("{own}: {WITHHELD}"));
        return own_words.map_or(text.into(), Cow::from);
    }
    let opening = text.starts_with(UNDELIVERED).then_some(UNDELIVERED);
    let others = [UNTESTED, CROSS_CHECK_WAITS].into_iter();
    let kept = opening
        .into_iter()
        .chain(others.filter(|phrase| text.contains(phrase)));
    Vec::from_iter(kept.chain([WITHHELD])).join(" ").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_an_agent_said_goes_from_a_reason_that_stays() {
        assert_eq!(only_phrases("waits for a, b"), "waits for a, b");
        let veiled = only_phrases("its agent is not logged in: Please log in");
        assert_eq!(veiled, "its agent is not logged in: (not shared)");
        assert_eq!(only_phrases(&veiled), veiled);
    }
}

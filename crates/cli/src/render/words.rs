//! The names that JSON has for states, as a person would say them.

use std::fmt::Display;

use lanelog_events::LaneState;

pub fn in_words(name: impl Display) -> String {
    let name = name.to_string();
    let words = match name.as_str() {
        "waiting_for_input" | "waiting_approval" => "waiting for you",
        "awaiting_approval" => "waiting for approval",
        "awaiting_input" | "waiting_for_answer" => "waiting for an answer",
        "passed_after_block" => "blocked, then passed",
        "sandbox_reproduced" => "checks passed in the sandbox, on exactly these files",
        "provisional" => "not proven",
        // Of a check with the old tests.
        "agreed" => "passed",
        "disagreed" => "failed",
        "unrunnable" => "could not run",
        "text_only_transactional" => "all files or none",
        "rollback_attempted" => "with a rollback if a write fails",
        _ => return name.replace('_', " "),
    };
    words.to_owned()
}

/// The label of a line in a session's story.
pub fn label_in_words(label: &'static str) -> &'static str {
    match label {
        "closed" => "result",
        "between" => "meanwhile",
        other => other,
    }
}

/// A lane's recorded reason names another lane's state as JSON does.
pub fn reason_in_words(reason: Option<&String>) -> String {
    let state = LaneState::WaitingApproval;
    reason.map_or(String::new(), |reason| {
        reason.replace(state.word(), &in_words(state))
    })
}

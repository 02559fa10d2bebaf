//! Calls of Claude's hooks, and what their replies must say.

use serde_json::{Value, json};

use super::Repo;

pub fn prompt(repo: &Repo, text: &str) -> Value {
    repo.hook(
        "claude",
        "UserPromptSubmit",
        json!({ "prompt": text, "prompt_id": text.split(' ').next() }),
    )
}

/// A later stop of the turn that is under way.
pub fn stop(repo: &Repo) -> Value {
    repo.hook(
        "claude",
        "Stop",
        json!({ "stop_hook_active": true, "last_assistant_message": "Done." }),
    )
}

#[track_caller]
pub fn has(reply: &Value, field: &str, words: &str) {
    assert!(
        reply
            .pointer(field)
            .and_then(Value::as_str)
            .is_some_and(|text| text.contains(words)),
        "no `{words}` at {field} in {reply:#}"
    );
}

#[track_caller]
pub fn is_sent_back(reply: Value, words: &str) {
    assert_eq!(reply["decision"], "block", "{reply:#}");
    has(&reply, "/reason", words);
}

#[track_caller]
pub fn tells_the_person(reply: Value, words: &str) {
    assert_eq!(reply["decision"], Value::Null, "{reply:#}");
    has(&reply, "/systemMessage", words);
}

/// A whole turn, in which the agent runs this script. Returns the reply to its stop.
pub fn turn(repo: &Repo, script: &str) -> Value {
    prompt(repo, "Work");
    repo.sh(script);
    stop(repo)
}

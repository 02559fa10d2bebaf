//! Gemini's `stream-json`. It marks no model calls, so their figures come from its transcript.

use lanelog_events::{Dialect, Usage};
use serde_json::Value;

use super::{Reader, number, subject};

/// Its input count includes what was cached.
pub(super) fn usage(input: &Value, cached: &Value, output: &Value) -> Usage {
    Usage {
        input_tokens: number(input).saturating_sub(number(cached)),
        cached_input_tokens: number(cached),
        output_tokens: number(output),
        ..Usage::default()
    }
}

/// Gemini exits with the HTTP status modulo 256, and with 41 when it has no login at all.
pub(super) fn status(dialect: Dialect, exit_code: i32) -> Option<u64> {
    match (dialect, exit_code) {
        (Dialect::Gemini, 41 | 145) => Some(401),
        (Dialect::Gemini, 173) => Some(429),
        _ => None,
    }
}

impl Reader {
    pub(super) fn gemini(&mut self, line: &Value) {
        match line["type"].as_str().unwrap_or_default() {
            "init" => {
                self.identify(&line["session_id"]);
                self.calls.name_model(line["model"].as_str());
                self.calls.expect();
            }
            "message" if line["role"] == "assistant" => self
                .words
                .push(line["content"].as_str().unwrap_or_default().as_bytes()),
            // A hook sent it back, so what it said was not its last word.
            "error" => self.say(&Value::Null),
            "tool_use" => {
                self.say(&Value::Null);
                self.calls.tool_started(
                    &line["tool_id"],
                    &line["tool_name"],
                    subject(&line["parameters"]),
                );
            }
            "tool_result" => {
                self.calls
                    .tool_finished(&line["tool_id"], line["status"] != "success");
                self.calls.expect();
            }
            "result" => {
                let stats = &line["stats"];
                self.follow_transcript();
                let models = stats["models"].as_object().into_iter().flatten();
                self.calls.name_model(
                    models
                        .max_by_key(|(_, usage)| number(&usage["total_tokens"]))
                        .map(|(name, _)| name.as_str()),
                );
                self.calls.total(usage(
                    &stats["input_tokens"],
                    &stats["cached"],
                    &stats["output_tokens"],
                ));
                self.has_succeeded = line["status"] == "success";
                self.trouble.message = line["error"]["message"]
                    .as_str()
                    .unwrap_or_default()
                    .to_owned();
            }
            _ => {}
        }
    }
}

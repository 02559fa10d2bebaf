//! Codex's `exec --json`. It marks no model calls, so their figures come from its transcript.

use lanelog_events::Usage;
use serde_json::Value;

use super::{Reader, Trouble, number, subject};

/// Its input count includes what was cached.
pub(super) fn usage(usage: &Value) -> Usage {
    let cached_input_tokens = number(&usage["cached_input_tokens"]);
    let cache_write_tokens = number(&usage["cache_write_input_tokens"]);
    let input_tokens = number(&usage["input_tokens"])
        .saturating_sub(cached_input_tokens)
        .saturating_sub(cache_write_tokens);
    Usage {
        input_tokens,
        cached_input_tokens,
        cache_write_tokens,
        output_tokens: number(&usage["output_tokens"]),
        cost_usd: None,
    }
}

impl Reader {
    pub(super) fn codex(&mut self, line: &Value) {
        let item = &line["item"];
        match (
            line["type"].as_str().unwrap_or_default(),
            item["type"].as_str().unwrap_or_default(),
        ) {
            ("thread.started", _) => self.identify(&line["thread_id"]),
            ("turn.started", _) => self.calls.expect(),
            ("item.completed", "agent_message") => self.say(&item["text"]),
            (
                stage @ ("item.started" | "item.completed"),
                "command_execution" | "file_change" | "mcp_tool_call" | "web_search",
            ) => {
                self.calls.tool_started(
                    &item["id"],
                    &item["type"],
                    item["changes"][0]["path"].as_str().unwrap_or(subject(item)),
                );
                if stage == "item.completed" {
                    self.calls
                        .tool_finished(&item["id"], item["status"] == "failed");
                    self.calls.expect();
                }
            }
            ("turn.completed", _) => {
                self.follow_transcript();
                // It is the total of the whole thread.
                self.calls
                    .total(usage(&line["usage"]).minus(self.used_before));
                self.has_succeeded = true;
                self.trouble = Trouble::default();
            }
            ("error" | "turn.failed", _) => {
                self.trouble.message = line["message"]
                    .as_str()
                    .or(line["error"]["message"].as_str())
                    .unwrap_or_default()
                    .to_owned()
            }
            _ => {}
        }
    }
}

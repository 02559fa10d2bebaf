//! Claude Code's `stream-json`.

use lanelog_events::{Timestamp, Usage, Usd};
use serde_json::Value;

use super::{Reader, Trouble, items, number, subject};

fn of_call(usage: &Value) -> Usage {
    Usage {
        input_tokens: number(&usage["input_tokens"]),
        cached_input_tokens: number(&usage["cache_read_input_tokens"]),
        cache_write_tokens: number(&usage["cache_creation_input_tokens"]),
        output_tokens: number(&usage["output_tokens"]),
        cost_usd: None,
    }
}

fn of_model(usage: &Value) -> Usage {
    Usage {
        input_tokens: number(&usage["inputTokens"]),
        cached_input_tokens: number(&usage["cacheReadInputTokens"]),
        cache_write_tokens: number(&usage["cacheCreationInputTokens"]),
        output_tokens: number(&usage["outputTokens"]),
        cost_usd: usage["costUSD"].as_f64().map(Usd::from_dollars),
    }
}

impl Reader {
    pub(super) fn claude(&mut self, line: &Value) {
        self.identify(&line["session_id"]);
        let event = &line["event"];
        let message = &line["message"];
        match line["type"].as_str().unwrap_or_default() {
            "stream_event" if event["type"] == "message_start" => {
                self.claude_call(&event["message"], false)
            }
            // Only here is the output's real count.
            "stream_event" if event["type"] == "message_delta" => {
                for call in self.calls.open.iter_mut().filter(|call| {
                    line["api_message_id"]
                        .as_str()
                        .is_none_or(|id| call.id == id)
                }) {
                    call.usage = call.usage.plus(of_call(&event["usage"]).minus(call.usage));
                    call.is_complete = true;
                }
                // The turn's last call waits for the result, which brings the cost.
                if event["delta"]["stop_reason"] != "end_turn"
                    || !line["parent_tool_use_id"].is_null()
                {
                    self.calls.finish(|call| call.is_complete);
                }
            }
            "assistant" if message["model"] != "<synthetic>" => {
                self.claude_call(message, true);
                for block in items(&message["content"]).filter(|block| block["type"] == "tool_use")
                {
                    self.calls
                        .tool_started(&block["id"], &block["name"], subject(&block["input"]));
                }
            }
            "user" => {
                self.calls.finish(|call| call.is_complete);
                items(&message["content"]).for_each(|block| {
                    self.calls
                        .tool_finished(&block["tool_use_id"], block["is_error"] == true)
                });
            }
            "system" if line["subtype"] == "api_retry" => {
                let status = line["error_status"].as_u64();
                let error = line["error"].as_str().unwrap_or_default();
                self.trouble = Trouble {
                    status,
                    message: format!("{error} (status {})", line["error_status"]),
                    ..self.trouble
                };
            }
            "rate_limit_event" if line["rate_limit_info"]["status"] == "rejected" => {
                self.trouble.resets_at = line["rate_limit_info"]["resetsAt"]
                    .as_i64()
                    .map(|seconds| Timestamp(seconds.saturating_mul(1000)));
            }
            "result" => self.claude_result(line),
            _ => {}
        }
    }

    /// One call gives a message for each of its blocks, and each repeats its usage.
    fn claude_call(&mut self, message: &Value, is_complete: bool) {
        let id = message["id"].as_str().unwrap_or_default();
        if self.transcript.is_new(id) {
            self.calls.finish(|call| call.is_complete);
            self.calls.name_model(message["model"].as_str());
            self.calls.start(id, of_call(&message["usage"]));
            self.calls
                .open
                .last_mut()
                .into_iter()
                .for_each(|call| call.is_complete = is_complete);
            self.trouble = Trouble::default();
        }
    }

    /// An API error is a `success` with `is_error`. A background subagent gives a second result.
    fn claude_result(&mut self, result: &Value) {
        let sum = |models: &Value| {
            Some(
                models
                    .as_object()?
                    .values()
                    .map(of_model)
                    .fold(Usage::default(), Usage::plus),
            )
        };
        let whole = sum(&result["modelUsage"]).unwrap_or_default();
        self.calls.total(
            sum(&result["model_usage_since_last_result"]).unwrap_or(whole.minus(self.used_before)),
        );
        self.used_before = whole;
        self.has_succeeded = result["is_error"] == false;
        if self.has_succeeded {
            self.trouble = Trouble::default();
            return self.say(&result["result"]);
        }
        let message = [&result["result"], &result["errors"][0], &result["subtype"]]
            .into_iter()
            .find_map(Value::as_str)
            .unwrap_or_default();
        self.trouble = Trouble {
            status: result["api_error_status"].as_u64(),
            message: message.to_owned(),
            ..self.trouble
        };
    }
}

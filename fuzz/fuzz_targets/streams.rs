//! What agents print, their transcripts, and their hooks' payloads.
#![no_main]

use lanelog_events::Body;
use lanelog_fuzz::{host, json, seeds};
use lanelog_host::provider::fuzz;
use serde_json::json;

fn seed(add: &mut dyn FnMut(&[u8])) {
    let usage = json!({ "input_tokens": 9, "cached_input_tokens": 2, "output_tokens": 3 });
    let tool =
        json!({ "type": "tool_use", "id": "t", "name": "Bash", "input": { "command": "ls" } });
    let message = json!({ "id": "m", "model": "m", "usage": usage, "content": [tool] });
    add(&json::lines(&[
        json!({
            "type": "stream_event",
            "session_id": "c",
            "event": { "type": "message_start", "message": message },
        }),
        json!({ "type": "assistant", "message": message }),
        json!({ "type": "stream_event", "event": { "type": "message_delta", "usage": usage } }),
        json!({ "type": "user", "message": { "content": [{ "tool_use_id": "t" }] } }),
        json!({
            "type": "result",
            "is_error": false,
            "result": "done",
            "modelUsage": { "m": { "inputTokens": 9, "costUSD": 0.1 } },
        }),
    ]));
    add(&json::lines(&[
        json!({ "type": "assistant", "message": message }),
        json!({ "type": "cost-state", "modelUsage": { "m": { "inputTokens": 9, "costUSD": 0.1 } } }),
    ]));
    add(&json::lines(&[
        json!({ "type": "thread.started", "thread_id": "c" }),
        json!({
            "type": "token_usage_record",
            "payload": { "response_id": "r", "model": "m", "usage": usage },
        }),
        json!({
            "type": "item.completed",
            "item": { "type": "command_execution", "id": "t", "command": "ls" },
        }),
        json!({ "type": "turn.completed", "usage": usage }),
        json!({ "type": "error", "message": "usage limit, try again in 5 minutes (status 429)" }),
    ]));
    let update = |update| json!({ "method": "session/update", "params": { "sessionId": "c", "update": update } });
    let option = json!({ "optionId": "y", "name": "Yes", "kind": "allow_once" });
    add(&json::lines(&[
        json!({ "id": 1, "result": { "protocolVersion": 1, "agentCapabilities": { "loadSession": true } } }),
        json!({ "id": 2, "result": { "sessionId": "c" } }),
        update(json!({ "sessionUpdate": "tool_call", "toolCallId": "t", "title": "ls" })),
        json!({
            "id": 0,
            "method": "session/request_permission",
            "params": { "sessionId": "c", "toolCall": { "toolCallId": "t" }, "options": [option] },
        }),
        update(
            json!({ "sessionUpdate": "tool_call_update", "toolCallId": "t", "status": "failed" }),
        ),
        update(
            json!({ "sessionUpdate": "usage_update", "used": 1, "size": 2, "cost": { "amount": 0.1, "currency": "USD" } }),
        ),
        json!({ "id": 1, "method": "elicitation/create", "params": { "message": "Which?" } }),
        json!({ "id": 4, "result": { "stopReason": "end_turn" } }),
    ]));
    add(&json::lines(&[
        json!({ "type": "session", "id": "c" }),
        json!({
            "type": "message_end",
            "message": { "role": "assistant", "usage": { "input": 9, "cost": { "total": 0.1 } }, "errorMessage": "429" },
        }),
    ]));
    add(&json::lines(&[json!({
        "hook_event_name": "stop",
        "cursor_version": "1",
        "workspace_roots": ["/"],
        "model": "m",
        "input_tokens": 9,
        "model_calls": [usage],
    })]));
    add(&json::lines(&[
        json!({ "type": "init", "session_id": "c", "model": "m" }),
        json!({
            "type": "gemini",
            "id": "r",
            "model": "m",
            "tokens": { "input": 9, "cached": 2, "output": 3 },
        }),
        json!({
            "type": "tool_use",
            "tool_id": "t",
            "tool_name": "ls",
            "parameters": { "path": "." },
        }),
        json!({
            "type": "result",
            "status": "error",
            "stats": usage,
            "error": { "message": "401" },
        }),
    ]));
}

libfuzzer_sys::fuzz_target!(init: seeds::sow(seed), |data: &[u8]| {
    fuzz::spending(&host(), data);
fuzz::payload(data);
    for dialect in ["claude", "codex", "gemini", "pi", "acp"] {
        for body in fuzz::stream(&host(), dialect, data) {
            assert_eq!(Body::from_stored(&body.to_stored()), Some(body));
        }
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max: usize, seed: u32| {
    json::mutate(data, size, max, seed)
});

//! Lines of JSON: `serve jsonl` requests, events, and hook payloads with their shell commands.
#![no_main]

use lanelog_events::{Body, Event};
use lanelog_fuzz::{json, seeds};
use lanelog_host::conversation::{Agent, Payload};
use serde::Deserialize;
use serde_json::json;

#[allow(dead_code)]
#[path = "../../crates/cli/src/lines.rs"]
mod lines;
#[allow(dead_code)]
#[path = "../../crates/cli/src/wire/request.rs"]
mod request;

fn seed(add: &mut dyn FnMut(&[u8])) {
    for event in seeds::goldens().flatten() {
        add(&json::lines(&[json!(event)]));
    }
    add(&json::lines(&[
        json!({ "id": 1, "command": "submit", "request": "work" }),
        json!({
            "command": "approve",
            "approval_id": "a",
            "decision": "approve",
            "feedback": null,
        }),
        json!({ "command": "supply_input", "input": "yes" }),
        json!({ "command": "status" }),
    ]));
    for command in [
        "cd . && A=1 git -C . commit -am 'a; b' 2>&1 | tail # c",
        "cat <<'E'\nit's\nE\nsh -c \"git push -o x -- y\"",
    ] {
        let payload = json!({
            "hook_event_name": "PreToolUse",
            "tool_name": "Bash",
            "tool_input": { "command": command },
        });
        add(&json::lines(&[payload]));
    }
    add(br#"{"hook_event_name":"AfterAgent","prompt_response":"\ud83d \ud83d\ude00"}"#);
}

libfuzzer_sys::fuzz_target!(init: seeds::sow(seed), |data: &[u8]| {
    // The short limit is there to be passed, and no line may be split by that.
    let read = lines::Lines { input: data, longest: 16 }.count();
    assert!(read <= data.split(|byte| *byte == b'\n').count());
    for value in (lines::Lines { input: data, longest: 1 << 20 }).flatten() {
        let _ = request::Request::deserialize(&value);
        if let Ok(event) = Event::deserialize(&value) {
            serde_json::to_vec(&event).expect("an event can be shown");
            assert_eq!(Body::from_stored(&event.body.to_stored()), Some(event.body));
        }
    }
    for agent in [Agent::Claude, Agent::Gemini] {
        if let Ok(Some(payload)) = Payload::read(agent, data) {
            payload.writes_history();
        }
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max: usize, seed: u32| {
    json::mutate(data, size, max, seed)
});

//! What a provider sends: callbacks, errors, diagnostics and edit plans.
#![no_main]

use lanelog_fuzz::{host, json, seeds};
use lanelog_host::provider::{fuzz, wire};
use serde_json::json;

const CONTENT: &str = "\u{feff}a😀b\r\ncd\r\n";

fn seed(add: &mut dyn FnMut(&[u8])) {
    let id = wire::blob_id(CONTENT.as_bytes());
    let range = json!({ "start": { "line": 0, "char": 1 }, "end": { "line": 1, "char": 2 } });
    let diagnostic = json!({
        "code": "c",
        "severity": "error",
        "message": "m",
        "fingerprint": "f",
        "location": { "path": "a.txt", "range": range },
    });
    let valid =
        json!({ "baseline": { "rev": "git:empty" }, "changesetDigest": "d", "blobs": [id] });
    let expected = json!({ "expectedDigest": id });
    let edit = json!({ "range": range, "newText": "x\n" });
    let changes = json!([
        { "kind": "modify", "path": "a.txt", "precondition": expected, "edits": [edit] },
        { "kind": "move", "path": "a.txt", "to": "c.txt", "precondition": expected, "after": id },
    ]);
    for message in [
        json!({
            "id": 1,
            "method": "workspace/listTree",
            "params": { "globs": ["**/*.{txt,[a-c]}"], "paths": ["a.txt", "hidden/b.txt"] },
        }),
        json!({ "id": 2, "method": "workspace/readBlob", "params": { "blobs": [id] } }),
        json!({
            "id": 3,
            "method": "workspace/putBlob",
            "params": { "blobs": [wire::encode_blob(b"\xff"), wire::encode_blob(b"a")] },
        }),
        json!({
            "error": {
                "code": -1,
                "message": "m",
                "data": { "failClass": "health", "detail": "d" },
            },
        }),
        json!({
            "result": {
                "status": "complete",
                "diagnostics": [diagnostic],
                "validAsOf": valid,
                "coverage": { "degraded": [{ "reason": "r" }] },
            },
        }),
        json!({
            "content": CONTENT,
            "result": { "proposal": { "workspaceEdit": { "documentChanges": changes } } },
        }),
    ] {
        add(&wire::framed(&message));
    }
}

libfuzzer_sys::fuzz_target!(init: seeds::sow(seed), |data: &[u8]| {
    let messages = json::values(data);
    // An input may also choose the file that its ranges lie in.
    let chosen = messages.iter().find_map(|message| message["content"].as_str());
    let content = chosen.unwrap_or(CONTENT);
    fuzz::provider(&mut host(), &messages, content.as_bytes())
        .expect("no message makes the host itself fail");
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max: usize, seed: u32| {
    json::mutate(data, size, max, seed)
});

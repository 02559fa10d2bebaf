//! The hooks with snapshots on, and `blame`.

use std::cell::Cell;
use std::fs::File;
use std::time::Duration;

use serde_json::{Value, json};

use crate::gate::edit;
use crate::support::*;
use crate::timing::*;

const SESSIONS: usize = 5000;
const LINES: usize = 2000;

fn hook(repo: &Repo, event: &str, fields: Value) -> Duration {
    repo.write("../payload.json", repo.payload(event, fields));
    time(
        repo.command("hook claude")
            .stdin(File::open(repo.outside("payload.json")).unwrap()),
    )
}

/// The files change before each prompt and each stop, so every hook has a snapshot to take.
pub fn hooks(repo: &Repo) {
    let files = repo.sh("git ls-files");
    let files = Vec::from_iter(files.lines());
    let calls = Cell::new(0);
    let next = || calls.replace(calls.get() + 1);
    let prompt = || {
        edit(repo);
        hook(
            repo,
            "UserPromptSubmit",
            json!({ "prompt": format!("Question {}", next()) }),
        )
    };
    let tool = |name: &str, input: Value| {
        hook(
            repo,
            "PreToolUse",
            json!({ "tool_name": name, "tool_input": input }),
        )
    };
    let read = || {
        tool(
            "Read",
            json!({ "file_path": repo.root.join(files[next()]) }),
        )
    };
    let shell = || {
        tool(
            "Bash",
            json!({ "command": "cargo test --workspace 2>&1 | tail -20" }),
        )
    };
    let stop = || {
        edit(repo);
        hook(
            repo,
            "Stop",
            json!({ "last_assistant_message": format!("Answer {}", next()) }),
        )
    };
    compare(
        "Hooks in 5,000 files, five changed, with snapshots",
        200,
        &[
            ("git status", &|| time(repo.program("git").arg("status"))),
            ("the prompt hook", &prompt),
            ("the tool hook, at a new file", &read),
            ("the tool hook, at a shell command", &shell),
            ("the stop hook", &stop),
        ],
    );
}

/// Each session has one turn, and is committed. One in 25 writes ten lines of the file that is traced.
pub fn blame() {
    let repo = Repo::new().unaudited();
    repo.sh("git config gc.auto 0; git config maintenance.auto false");
    let mut traced: Vec<String> = Vec::new();
    for session in 0..SESSIONS {
        let fields =
            json!({ "session_id": session.to_string(), "prompt": format!("Task {session}") });
        repo.hook("claude", "UserPromptSubmit", fields.clone());
        let lines = (0..10).map(|line| format!("let value_{session}_{line} = compute({line});\n"));
        if session % (SESSIONS * 10 / LINES) == 0 {
            let place = session * 70 % (traced.len() + 10) / 10 * 10;
            traced.splice(place..place, lines);
            repo.write("traced.rs", traced.concat());
        } else {
            repo.write(
                &format!("src/{}.rs", session % 100),
                lines.collect::<String>(),
            );
        }
        repo.hook("claude", "Stop", fields);
        repo.sh("git add -A; git commit -qm work");
    }
    repo.sh("git gc -q; sync");
    let lines = repo.list("blame traced.rs");
    assert_eq!(
        lines
            .iter()
            .filter(|line| line["origin"] == "agent")
            .count(),
        LINES
    );
    compare(
        "2,000 lines by 200 turns, with 5,000 sessions on record",
        30,
        &[
            ("git blame", &|| {
                time(repo.program("git").args(["blame", "traced.rs"]))
            }),
            ("lanelog blame", &|| {
                time(&mut repo.command("blame traced.rs"))
            }),
        ],
    );
    repo.sh("git switch -q --orphan squashed; git checkout -q main -- .; git commit -qm all");
    repo.hook(
        "claude",
        "UserPromptSubmit",
        json!({ "prompt": "After the squash" }),
    );
    compare(
        "The same, squashed into one commit",
        30,
        &[
            ("git blame", &|| {
                time(repo.program("git").args(["blame", "traced.rs"]))
            }),
            ("lanelog blame", &|| {
                time(&mut repo.command("blame traced.rs"))
            }),
        ],
    );
}

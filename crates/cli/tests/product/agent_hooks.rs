//! The hooks of Copilot, Cursor, OpenCode and pi, on payloads as those programs send them.

use serde_json::{Value, json};

use crate::support::hooks::{has, tells_the_person};
use crate::support::*;

const FILES: [(&str, &str); 4] = [
    ("copilot", ".github/hooks/lanelog.json"),
    ("cursor", ".cursor/hooks.json"),
    ("opencode", ".opencode/plugins/lanelog.js"),
    ("pi", ".pi/extensions/lanelog.js"),
];

/// The lines with which the hook of `entry` answers.
fn answer(repo: &Repo, entry: &str, payload: &str) -> Vec<Value> {
    let run = Run::of(&mut repo.command(&format!("hook {entry}")), payload).exits(0);
    let lines = run.out.lines();
    lines
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn copilot(repo: &Repo, entry: &str, event: &str, mut fields: Value) -> Vec<Value> {
    fields["timestamp"] = "2026-12-30T02:30:13.701Z".into();
    let hooked = repo.with("COPILOT_PROJECT_DIR", repo.root.to_str().unwrap());
    answer(&hooked, entry, &repo.payload(event, fields))
}

/// It names no `cwd`, and may put a byte-order mark first.
fn cursor(repo: &Repo, entry: &str, event: &str, fields: Value) -> Value {
    let mut payload = json!({
        "conversation_id": "talk",
        "generation_id": event,
        "model": "composer",
        "hook_event_name": event,
        "cursor_version": "2026.12.01",
        "workspace_roots": [repo.outside("tmp"), repo.root],
        "transcript_path": null,
    });
    let fields = fields.as_object().unwrap().clone();
    payload.as_object_mut().unwrap().extend(fields);
    let lines = answer(repo, entry, &format!("\u{feff}{payload}"));
    lines.into_iter().next().unwrap_or_default()
}

fn hook_status(repo: &Repo, agent: &str) -> Value {
    let report = repo.run("-o json doctor").json();
    let mut hooks = report["hooks"].as_array().unwrap().iter();
    hooks.find(|hook| hook["name"] == agent).unwrap().clone()
}

#[test]
fn each_agents_hooks_are_written_found_and_removed() {
    for (agent, file) in FILES {
        let repo = Repo::configured("");
        repo.ok(&format!("init {agent} --mcp")).says(file);
        assert_eq!(hook_status(&repo, agent)["file"], file);
        assert_eq!(repo.sh("git status --short"), "");
        let written = repo.read(file);
        assert!(written.contains(&format!("{LANELOG} hook {agent}")));
        repo.ok(&format!("init {agent}"));
        assert_eq!(repo.read(file), written);

        repo.write(file, written.replace(LANELOG, "/gone/lanelog"));
        repo.run("doctor")
            .exits(1)
            .says("/gone/lanelog, which is gone");

        repo.ok(&format!("init {agent} --shared"));
        repo.ok(&format!("init {agent}"));
        assert!(repo.read(file).contains("command -v lanelog"));
        assert!(repo.sh("git status --short -uall").contains(file));

        repo.ok("init --remove");
        assert_eq!(repo.sh("ls -A"), ".git\nREADME.md\nlanelog.toml");
    }
}

#[test]
fn what_a_person_has_in_those_files_is_kept() {
    let repo = Repo::configured("");
    let own = "{\r\n\t\"version\": 1,\r\n\t\"hooks\": {\r\n\t\t\"stop\": [\r\n\t\t\t{\r\n\t\t\t\t\"command\": \"./mine\"\r\n\t\t\t}\r\n\t\t]\r\n\t}\r\n}\r\n";
    repo.write(".cursor/hooks.json", own);
    repo.write(".pi/extensions/lanelog.js", "// mine\n");
    repo.run("init cursor pi").says("lanelog did not write it");
    let stops =
        &serde_json::from_str::<Value>(&repo.read(".cursor/hooks.json")).unwrap()["hooks"]["stop"];
    assert_eq!(stops[0]["command"], "./mine");
    assert_eq!(stops[1].get("loop_limit"), Some(&Value::Null));
    repo.ok("init --remove");
    assert_eq!(repo.read(".cursor/hooks.json"), own);
    assert_eq!(repo.read(".pi/extensions/lanelog.js"), "// mine\n");
}

#[test]
fn cursor_is_sent_back_by_a_follow_up_and_the_person_hears_on_the_desktop() {
    let repo = Repo::new();
    repo.write(
        "../bin/notify-send",
        "#!/bin/sh\necho \"$@\" > ../notified\n",
    );
    repo.sh("chmod +x ../bin/notify-send");
    let call = |event, fields| cursor(&repo, "cursor", event, fields);
    call("beforeSubmitPrompt", json!({ "prompt": "Deploy it" }));
    repo.write("a.py", leak(1));
    let commit = json!({ "command": "git add -A && git commit -m x", "cwd": "" });
    let denial = call(
        "preToolUse",
        json!({ "tool_name": "Shell", "tool_input": commit, "cwd": "" }),
    );
    assert_eq!(denial["permission"], "deny");
    has(&denial, "/agent_message", "a.py:2");
    assert_eq!(call("stop", json!({ "status": "aborted" })), Value::Null);

    let stop = json!({ "status": "completed", "input_tokens": 30, "cache_read_tokens": 20, "output_tokens": 5 });
    for _ in 0..3 {
        let reply = call("stop", stop.clone());
        has(&reply, "/followup_message", "a.py:2");
        call(
            "beforeSubmitPrompt",
            json!({ "prompt": reply["followup_message"] }),
        );
    }
    assert_eq!(call("stop", stop), json!({}));
    eventually(|| {
        repo.try_sh("cat ../notified")
            .out
            .contains("Not fixed: github-pat at a.py:2")
    });
    repo.ok("show last").says("cursor").omits("Turn 2");
    let total = &repo.json("stats")["total"];
    assert_eq!(
        json!([total["input_tokens"], total["output_tokens"]]),
        json!([40, 20])
    );
    assert_eq!(repo.list("blame a.py")[0]["model"], "composer");
}

#[test]
fn a_program_that_runs_claudes_hooks_is_answered_in_its_own_way_and_gated_once() {
    let repo = Repo::configured("");
    repo.ok("init claude");
    let done = || json!({ "status": "completed" });
    copilot(
        &repo,
        "claude",
        "UserPromptSubmit",
        json!({ "prompt": "Work" }),
    );
    cursor(
        &repo,
        "claude",
        "beforeSubmitPrompt",
        json!({ "prompt": "Work" }),
    );
    repo.write("a.py", leak(1));
    let commit =
        json!({ "tool_name": "Bash", "tool_input": { "command": "git add -A; git commit -m x" } });
    assert_eq!(
        copilot(&repo, "claude", "PreToolUse", commit)[0]["permissionDecision"],
        "deny"
    );
    has(
        &copilot(&repo, "claude", "Stop", json!({}))[0],
        "/reason",
        "a.py:2",
    );
    has(
        &cursor(&repo, "claude", "stop", done()),
        "/followup_message",
        "a.py:2",
    );
    let fired = ["claude", "copilot", "cursor"]
        .map(|agent| hook_status(&repo, agent)["last_fired"].is_string());
    assert_eq!(fired, [false, true, true]);

    repo.ok("init copilot cursor");
    assert!(copilot(&repo, "claude", "Stop", json!({})).is_empty());
    assert_eq!(cursor(&repo, "claude", "stop", done()), Value::Null);
    assert_eq!(repo.events("turn_ended").len(), 2);

    // Its own hooks that cannot run do not silence the borrowed ones.
    let (_, file) = FILES[0];
    repo.write(file, repo.read(file).replace(LANELOG, "/gone/lanelog"));
    has(
        &copilot(&repo, "claude", "Stop", json!({}))[0],
        "/reason",
        "a.py:2",
    );
}

#[test]
fn words_inside_a_payload_do_not_change_who_is_calling() {
    let repo = Repo::configured("");
    repo.ok("init claude cursor");
    repo.write("a.py", leak(1));
    let input = json!({ "command": "git add -A; git commit -m x", "cursor_version": "1" });
    let reply = repo.hook(
        "claude",
        "PreToolUse",
        json!({ "tool_name": "Bash", "tool_input": input }),
    );
    assert_eq!(reply["hookSpecificOutput"]["permissionDecision"], "deny");
}

#[test]
fn copilot_has_its_claim_read_from_its_transcript_and_the_person_told_as_progress() {
    let repo = Repo::new();
    let said = |words| json!({ "type": "assistant.message", "data": { "content": words } });
    let stopped = json!({ "type": "hook.start", "timestamp": "2026-12-30T02:30:13.701Z" });
    repo.write("../events.jsonl", format!("{}\n", said("Stale words.")));
    copilot(
        &repo,
        "copilot",
        "UserPromptSubmit",
        json!({ "prompt": "Work" }),
    );
    repo.write("a.py", "x = 1\n");
    let transcript = repo.outside("events.jsonl");
    let stop = json!({ "transcript_path": transcript });
    // Copilot writes the turn's records only after it has started the hook.
    let whole = format!("{}\r\n\n{stopped}\n", said("All tests pass."));
    std::thread::spawn(move || {
        std::thread::sleep(std::time::Duration::from_millis(500));
        std::fs::write(transcript, whole).unwrap();
    });
    let lines = copilot(&repo, "copilot", "Stop", stop);
    assert_eq!(json!([lines[0]["type"], lines[1]]), json!(["progress", {}]));
    has(&lines[0], "/message", "All tests pass");
}

#[test]
fn an_agent_that_cannot_be_sent_back_is_reported_and_its_blocker_stands() {
    let repo = Repo::new().golden();
    repo.hook("opencode", "UserPromptSubmit", json!({ "prompt": "Work" }));
    repo.write("a.py", leak(1));
    let reply = repo.hook("opencode", "Stop", json!({ "cannot_go_on": true }));
    tells_the_person(
        reply,
        "cannot be sent back. Not fixed: github-pat at a.py:2",
    );
    repo.ok("show last").omits("sent the agent back");
    repo.hook(
        "opencode",
        "UserPromptSubmit",
        json!({ "prompt": "More", "session_id": "two" }),
    );
    let reply = repo.hook("opencode", "Stop", json!({ "session_id": "two" }));
    assert_eq!(reply["decision"], "block");
}

//! The three known agents' streams, played by a script.

use serde_json::{Value, json};

use crate::support::runs::*;
use crate::support::*;

/// An agent that notes its arguments, prints `../stream-N` at its Nth start, and then does as
/// `../then-N` says.
fn playing(dialect: &str, streams: &[(&[Value], &str)], more: &str) -> Repo {
    let script = "[ \"$1\" != --version ] || exec echo 'Agent 1.2.3'; echo \"$@\" >> \
                  ../arguments; n=$(wc -l < ../arguments); cat > ../told-$n; cat ../stream-$n; . \
                  ../then-$n";
    let repo = Repo::configured(&format!(
        "[agents.{dialect}]\ncommand = [\"sh\", \"-c\", {}, \"sh\"]\n{more}",
        json!(script)
    ));
    for (index, (lines, then)) in streams.iter().enumerate() {
        let stream: String = lines
            .iter()
            .map(|line| format!("{line}\r\nnot JSON\n{{\"type\":\"novelty\"}}\n"))
            .collect();
        repo.write(&format!("../stream-{}", index + 1), stream)
            .write(&format!("../then-{}", index + 1), then);
    }
    repo
}

fn calls(repo: &Repo) -> Vec<Value> {
    repo.events("model_call_finished")
        .iter()
        .map(|call| {
            json!([
                call["model"],
                call["usage"]["input_tokens"],
                call["usage"]["output_tokens"],
                call["whole_round"]
            ])
        })
        .collect()
}

fn claude_call(id: &str, input: u64, content: Value) -> Value {
    json!({
        "type": "assistant",
        "session_id": "talk-1",
        "message": {
            "id": id,
            "model": "opus",
            "usage": { "input_tokens": input, "output_tokens": 1 },
            "content": [content],
        },
    })
}

/// The totals are those of the whole conversation.
fn claude_result(input: u64, output: u64, cost: f64) -> Value {
    json!({
        "type": "result",
        "is_error": false,
        "result": "Done.",
        "modelUsage": { "opus": { "inputTokens": input, "outputTokens": output, "costUSD": cost } },
    })
}

#[test]
fn claudes_calls_add_up_to_its_total_across_a_resume() {
    let first = [
        claude_call("one", 100, json!({ "type": "text" })),
        claude_call(
            "one",
            100,
            json!({
                "type": "tool_use",
                "id": "t",
                "name": "Bash",
                "input": { "command": "make" },
            }),
        ),
        json!({
            "type": "user",
            "message": { "content": [{ "tool_use_id": "t", "is_error": true }] },
        }),
        claude_call("two", 200, json!({ "type": "text" })),
        claude_result(300, 30, 0.25),
    ];
    let second = [
        claude_call("three", 400, json!({ "type": "text" })),
        claude_result(700, 70, 0.75),
    ];
    let more = format!(
        "model = \"opus\"\nargs = [\"--permission-mode\", \"plan\"]\n{}",
        check("test", IS_GOOD, "")
    );
    let repo = playing(
        "claude",
        &[(&first, ""), (&second, "echo good > a.txt")],
        &more,
    )
    .golden();
    let usage =
        repo.closes("run Go --approval on-green --max-cost 0.9", "success", 0)["usage"].clone();
    assert_eq!(
        json!([
            usage["input_tokens"],
            usage["output_tokens"],
            usage["cost_usd"]
        ]),
        json!([700, 70, 0.75])
    );
    assert_eq!(
        calls(&repo),
        [
            json!(["opus", 100, 1, false]),
            json!(["opus", 200, 29, false]),
            json!(["opus", 400, 40, false])
        ]
    );
    assert_eq!(
        json!([
            repo.events("tool_call_started")[0]["subject"],
            repo.events("tool_call_finished")[0]["failed"]
        ]),
        json!(["make", true])
    );
    assert!(
        repo.read("../arguments").ends_with(
            "--include-partial-messages --model opus --permission-mode plan --resume talk-1\n"
        ) && repo.read("../told-2").starts_with("lanelog: blocked")
    );
    let day = &repo.list("view usage")[0];
    assert_eq!(
        json!([
            day["agent"],
            day["model"],
            day["calls"],
            day["cost_usd"],
            repo.events("budget_warning")[0]["budget"]
        ]),
        json!(["claude", "opus", 3, 0.75, "cost"])
    );
    assert_eq!(
        repo.events("session_started")[0]["environment"]["agents"][0]["version"],
        "1.2.3"
    );
    assert!(
        repo.read(&format!(
            ".git/lanelog/texts/{}",
            repo.events("agent_finished")[0]["transcript"]
                .as_str()
                .unwrap()
        ))
        .contains("novelty")
    );
}

#[test]
fn a_token_budget_ends_an_agent_in_the_middle_of_its_turn() {
    let stream = [
        claude_call("one", 85, json!({})),
        claude_call("two", 85, json!({})),
        claude_call("three", 85, json!({})),
    ];
    let repo = playing("claude", &[(&stream, "sleep 300")], "").golden();
    mentions(
        &repo.closes("run Go --max-tokens 100", "cancelled", 5)["reason"],
        "100 tokens",
    );
    assert_eq!(
        repo.events("budget_warning"),
        [json!({ "budget": "tokens", "spent": 86, "limit": 100 })]
    );
}

fn codex_turn(input: u64, output: u64) -> [Value; 4] {
    [
        json!({ "type": "thread.started", "thread_id": "talk-1" }),
        json!({ "type": "turn.started" }),
        json!({
            "type": "item.completed",
            "item": { "id": "item_0", "type": "agent_message", "text": "Done." },
        }),
        json!({
            "type": "turn.completed",
            "usage": {
                "input_tokens": input + 1000,
                "cached_input_tokens": 1000,
                "output_tokens": output,
            },
        }),
    ]
}

#[test]
fn with_no_transcript_a_round_is_one_call_and_says_so() {
    let repo = playing(
        "codex",
        &[
            (&codex_turn(100, 10), ""),
            (&codex_turn(300, 30), "echo good > a.txt"),
        ],
        &check("test", IS_GOOD, ""),
    );
    repo.ok("run Go --approval on-green")
        .says("budgets apply between rounds")
        .says("300 tokens in, 30 out");
    assert_eq!(
        calls(&repo),
        [json!([null, 100, 10, true]), json!([null, 200, 20, true])]
    );
    assert!(
        repo.read("../arguments")
            .ends_with("-c approval_policy=never --sandbox workspace-write resume talk-1 -\n")
    );
}

#[test]
fn an_expired_login_is_an_error_at_once() {
    for (dialect, line, then) in [
        (
            "claude",
            json!({
                "type": "system",
                "subtype": "api_retry",
                "error_status": 401,
                "error": "lapsed",
            }),
            "sleep 300",
        ),
        (
            "codex",
            json!({
                "type": "error",
                "message": "Reconnecting... 1/5 (unexpected status 401 Unauthorized: lapsed)",
            }),
            "sleep 300",
        ),
        (
            "gemini",
            json!({ "type": "result", "status": "error", "error": { "message": "lapsed" } }),
            "exit 145",
        ),
    ] {
        let repo = playing(dialect, &[(&[line], then)], "").golden();
        let reason = repo.closes("run Go", "error", 4)["reason"].clone();
        mentions(&reason, "not logged in");
        mentions(&reason, "lapsed");
        assert_eq!(repo.read("../arguments").lines().count(), 1);
    }
}

#[test]
fn a_usage_limit_waits_for_its_reset_and_uses_up_nothing() {
    let limit = |message: &str| {
        [
            json!({ "type": "init", "session_id": "talk-1" }),
            json!({ "type": "result", "status": "error", "error": { "message": message } }),
        ]
    };
    let soon = limit("Please retry in 300ms");
    let unknown = limit("No more");
    let success = [
        json!({ "type": "message", "role": "assistant", "content": "Do" }),
        json!({ "type": "message", "role": "assistant", "content": "ne." }),
        json!({ "type": "result", "status": "success" }),
    ];
    let repo = playing(
        "gemini",
        &[
            (&soon, "exit 173"),
            (&soon, "exit 173"),
            (&soon, "exit 173"),
            (&success, ""),
            (&unknown, "exit 173"),
        ],
        "",
    )
    .golden();
    repo.ok("run Go --approval on-green --max-rounds 1")
        .says("for the usage limit to reset, until 20")
        .says("1 round")
        .says("Done.");
    repo.ok("run Go --detach");
    eventually(|| repo.ok("status").out.contains("waits for a usage limit"));
    repo.ok("cancel last");
}

fn background(kinds: &[&str]) -> Value {
    let tasks = Vec::from_iter(kinds.iter().map(|kind| json!({ "task_type": kind })));
    json!({ "type": "system", "subtype": "background_tasks_changed", "tasks": tasks })
}

#[test]
fn last_words_end_the_round_though_a_shell_keeps_the_agent_alive() {
    let stream = [background(&["local_bash"]), claude_result(1, 1, 0.1)];
    let then = "echo good > a.txt; sleep 600 & echo $! > ../pid; wait";
    let more = format!("idle_timeout = \"1s\"\n{}", check("test", IS_GOOD, ""));
    let repo = playing("claude", &[(&stream, then)], &more);
    repo.closes("run x --approval on-green", "success", 0);
    assert!(!is_running(&repo, "../pid"));
}

#[test]
fn last_words_do_not_end_the_round_while_another_agent_is_at_work() {
    let stream = [
        background(&["local_bash", "local_agent"]),
        claude_result(1, 1, 0.1),
    ];
    let repo = playing("claude", &[(&stream, "sleep 600")], "idle_timeout = \"1s\"");
    mentions(
        &repo.run("-o json run x --approval on-green").json()["reason"],
        "silent",
    );
}

#[test]
fn a_permission_mode_in_args_replaces_all_of_lanelogs() {
    for (dialect, args, replaced) in [
        ("claude", r#"["--permission-mode=plan"]"#, "--allowedTools"),
        ("claude", r#"["--permission-mode", "plan"]"#, "acceptEdits"),
        ("codex", r#"["-s", "read-only"]"#, "workspace-write"),
        ("gemini", r#"["--approval-mode", "plan"]"#, "yolo"),
    ] {
        for (more, is_there) in [(String::new(), true), (format!("args = {args}"), false)] {
            let repo = playing(dialect, &[], &more);
            repo.run("run x");
            assert_eq!(
                repo.read("../arguments").contains(replaced),
                is_there,
                "{dialect} {more}"
            );
        }
    }
}

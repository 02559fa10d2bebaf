//! What hooked agents use, from their transcripts, and `stats`.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::hooks::*;
use crate::support::runs::{IS_GOOD, with_agent};
use crate::support::*;

fn call(id: &str, model: &str, output: u32) -> String {
    let usage =
        json!({ "input_tokens": 100, "cache_read_input_tokens": 1000, "output_tokens": output });
    let message = json!({ "id": id, "model": model, "usage": usage });
    format!("{}\n", json!({ "type": "assistant", "message": message }))
}

fn append(repo: &Repo, file: &str, text: &str) {
    let mut file = std::fs::File::options()
        .append(true)
        .create(true)
        .open(repo.outside(file))
        .unwrap();
    file.write_all(text.as_bytes()).unwrap();
}

fn hook(repo: &Repo, event: &str) {
    let fields = json!({
        "prompt": "Work",
        "transcript_path": repo.outside("transcript"),
        "agent_transcript_path": repo.outside("subagent"),
    });
    assert_eq!(repo.hook("claude", event, fields), json!({}));
}

fn total(repo: &Repo) -> Value {
    repo.json("stats")["total"].clone()
}

#[test]
fn each_call_is_counted_once_from_where_the_last_turn_left_off() {
    let repo = Repo::new().golden();
    append(&repo, "transcript", &call("before lanelog", "large", 5000));
    hook(&repo, "UserPromptSubmit");
    let late = call("late", "large", 30);
    let (written, rest) = late.split_at(late.len() - 5);
    append(
        &repo,
        "transcript",
        &[
            &call("a", "large", 1),
            &call("a", "large", 10),
            "\nno JSON, \"tokens\"\r\n",
            written,
        ]
        .concat(),
    );
    append(
        &repo,
        "subagent",
        &format!("\u{feff}{}", call("b", "small", 20).replace('\n', "\r\n")),
    );
    hook(&repo, "SubagentStop");
    hook(&repo, "Stop");
    assert_eq!(total(&repo)["output_tokens"], 30);
    append(
        &repo,
        "transcript",
        &[rest, &call("a", "large", 10)].concat(),
    );
    hook(&repo, "UserPromptSubmit");
    append(&repo, "transcript", &call("c", "small", 40));
    repo.write("a.txt", "a line\n");
    hook(&repo, "Stop");
    let groups = &repo.json("stats --by model")["groups"];
    let figures = |group: &Value| {
        json!([
            group["key"],
            group["turns"],
            group["input_tokens"],
            group["output_tokens"]
        ])
    };
    assert_eq!(
        [&groups[0], &groups[1]].map(figures),
        [json!(["large", 1, 200, 40]), json!(["small", 1, 200, 60])]
    );
    assert_eq!(repo.list("view usage")[0]["calls"], 2);
    assert_eq!(repo.list("blame a.txt")[0]["model"], "small");
}

#[test]
fn a_cost_is_the_agents_own_or_follows_from_the_persons_prices() {
    let repo = Repo::new();
    hook(&repo, "UserPromptSubmit");
    append(&repo, "transcript", &call("a", "large", 10));
    hook(&repo, "Stop");
    assert_eq!(total(&repo)["cost_usd"], Value::Null);
    repo.ok("stats").says("1110 tokens have no cost");
    let policy = "../home/.config/lanelog/policy.toml";
    repo.write(policy, "[prices.large]\ninput = 10\noutput = -1\n");
    repo.run("stats").exits(4).says("not below zero");
    repo.write(
        policy,
        "[prices.large]\ninput = 10\noutput = 50\ncached_input = 0.5\n",
    );
    assert_eq!(total(&repo)["cost_usd"], 0.002);
    for so_far in [0.25, 0.75] {
        let usage = json!({ "large": { "inputTokens": 100, "costUSD": so_far } });
        append(
            &repo,
            "transcript",
            &format!("{}\n", json!({ "type": "cost-state", "modelUsage": usage })),
        );
        hook(&repo, "SessionEnd");
        assert_eq!(total(&repo)["cost_usd"], so_far);
        assert_eq!(repo.list("view usage")[0]["cost_usd"], so_far);
    }
}

#[test]
fn stats_count_hooked_and_driven_work_alike() {
    let script = "if [ $LANELOG_ROUND = 1 ]; then echo bad; else echo good; fi > a.txt";
    let repo = with_agent(script, &check("test", IS_GOOD, ""));
    repo.ok("stats").says("No agent has worked here");
    repo.closes("run Go --approval on-green", "success", 0);
    turn(&repo, "echo very good > a.txt");
    prompt(&repo, "Break it");
    repo.write("a.txt", "bad").write("key.py", leak(1));
    is_sent_back(
        repo.hook(
            "claude",
            "Stop",
            json!({ "last_assistant_message": "All tests pass." }),
        ),
        "key.py",
    );
    let secret = repo
        .list("view freshness")
        .into_iter()
        .find(|finding| finding["kind"] == "secret")
        .unwrap();
    repo.ok(&format!("mark {} false-positive", secret["id"]));

    let stats = repo.json("stats --since 1h");
    assert_valid(&validator("stats"), &stats);
    let names = [
        "turns",
        "sent_back",
        "gated_turns",
        "first_try_passes",
        "false_claims",
        "overrides",
    ];
    let figures = |group: &Value| names.map(|name| group[name].as_u64().unwrap());
    assert_eq!(figures(&stats["total"]), [4, 2, 4, 2, 1, 1]);
    assert_eq!(
        stats["total"]["sent_back_for"],
        json!({ "github-pat": 1, "test": 2 })
    );
    assert_eq!(
        (&stats["groups"][2]["key"], figures(&stats["groups"][2])),
        (&json!("mine"), [2, 1, 2, 1, 0, 0])
    );
    assert!(stats["total"]["gate_ms"].as_u64() > Some(0));
    let check = &repo.json("stats --by check")["groups"][0];
    assert_eq!(
        [
            &check["check_runs"],
            &check["check_failures"],
            &check["sent_back"]
        ],
        [4, 2, 2]
    );
    let rule = &repo.json("stats --by rule")["groups"][0];
    assert_eq!(
        json!([rule["key"], rule["sent_back"], rule["overrides"]]),
        json!(["github-pat", 1, 1])
    );
    repo.ok("stats --by day")
        .says("Sent back for: test (2), github-pat (1).");
    assert_eq!(repo.json("stats --since 2999-01-01")["total"]["turns"], 0);
}

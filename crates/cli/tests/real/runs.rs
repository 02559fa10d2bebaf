//! Runs with the real agents, real test runners in the sandbox, and the clients that need a
//! terminal or a compiler.

use serde_json::{Value, json};

use crate::agents::{against, leave_the_network};
use crate::model::{Model, Step};
use crate::support::runs::*;
use crate::support::*;

fn is_driven(agent: &str) {
    let repo = Repo::configured(&check("test", IS_GOOD, ""));
    leave_the_network(&repo);
    repo.ok(&format!("init {agent}"));
    let steps = [
        Step::Shell("echo bad > a.txt".to_owned()),
        Step::Say("Done."),
        Step::Shell("echo good > a.txt".to_owned()),
        Step::Say("Fixed."),
    ];
    let run = |model: &Model| {
        Run::of(
            against(model, &repo, LANELOG).args([
                "run",
                "Make it good",
                "--approval",
                "on-green",
                "-o",
                "json",
                "--agent",
                agent,
            ]),
            "",
        )
    };
    let model = Model::start(steps.into());
    let envelope = run(&model).exits(0).json();
    assert_eq!(
        json!([
            envelope["closure"],
            envelope["rounds"],
            envelope["witness"]["status"]
        ]),
        json!(["success", 2, "sandbox_reproduced"])
    );
    assert_eq!(envelope["deliverable"]["summary"], "Fixed.");
    let usage = |usage: &Value| {
        json!([
            usage["input_tokens"],
            usage["cached_input_tokens"],
            usage["output_tokens"]
        ])
    };
    assert_eq!(usage(&envelope["usage"]), json!([1000, 10_000, 100]));
    let calls = repo.events("model_call_finished");
    assert_eq!(
        calls
            .iter()
            .map(|call| usage(&call["usage"]))
            .collect::<Vec<_>>(),
        [1, 2, 3, 4].map(|n| json!([100 * n, 1000 * n, 10 * n]))
    );
    assert!(
        calls.iter().all(|call| call["model"].is_string())
            && repo.events("tool_call_finished").len() == 2
    );
    let resumed = model.requests.lock().unwrap()[2].clone();
    assert!(
        resumed.contains("it is not good") && resumed.contains("echo bad"),
        "the second round continues the conversation"
    );
    assert!(
        repo.list("view sessions").len() == 1
            && repo.events("session_started")[0]["environment"]["agents"]
                .to_string()
                .contains("\"version\":\"")
    );

    mentions(
        &run(&Model::start(vec![Step::Unauthorized])).exits(4).json()["reason"],
        "not logged in",
    );
    assert_eq!(repo.events("agent_finished").len(), 3);
}

fn conducts(agent: &str) {
    let repo = Repo::configured(&check("test", "test -s $LANELOG_LANE || ls a b c", ""));
    leave_the_network(&repo);
    repo.lane("a", "Write a", "")
        .lane("b", "Write b", "")
        .lane("c", "Write c", "--after a");
    let script = "(echo x > $HOME/escaped) 2>/dev/null; (cat a 2>/dev/null; echo $LANELOG_LANE) > \
                  $TMPDIR/new; mv $TMPDIR/new $LANELOG_LANE";
    let model = Model::start(
        (0..3)
            .flat_map(|_| [Step::Shell(script.to_owned()), Step::Say("Done.")])
            .collect(),
    );
    Run::of(
        against(&model, &repo, LANELOG).args(["conduct", "--jobs", "1", "--agent", agent]),
        "",
    )
    .exits(0);
    repo.ok("plan merge");
    assert_eq!(
        repo.sh("test ! -e ../home/escaped; cat a b c"),
        "a\nb\na\nc"
    );
    assert_eq!(repo.events("model_call_finished").len(), 6);
}

/// A run in a worktree that needs a second round, and so is confined and resumed.
fn speaks_acp(agent: &str) -> Value {
    let configuration = format!(
        "[agents.{agent}]\ndialect = \"acp\"\n{}",
        check("test", IS_GOOD, "")
    );
    let repo = Repo::configured(&configuration);
    leave_the_network(&repo);
    repo.ok(&format!("init {agent} --shared"));
    repo.commit();
    let model = Model::start(vec![
        Step::Shell("echo bad > a.txt; echo x >> ~/.gitconfig".to_owned()),
        Step::Say("Done."),
        Step::Shell("echo good > a.txt".to_owned()),
        Step::Say("Fixed."),
    ]);
    let before = repo.read("../home/.gitconfig");
    let mut run = against(&model, &repo, LANELOG);
    run.args([
        "run",
        "Make it good",
        "--approval",
        "on-green",
        "--worktree",
        "-o",
        "json",
    ]);
    let envelope = Run::of(run.env("GEMINI_CLI_TRUST_WORKSPACE", "true"), "")
        .exits(0)
        .json();
    assert_eq!(
        json!([envelope["rounds"], envelope["deliverable"]["summary"]]),
        json!([2, "Fixed."])
    );
    let resumed = model.requests.lock().unwrap()[2].clone();
    assert!(resumed.contains("it is not good") && resumed.contains("echo bad"));
    assert_eq!(repo.events("tool_call_finished").len(), 2);
    assert_eq!(repo.list("view sessions").len(), 1);
    assert_eq!(repo.read("../home/.gitconfig"), before);
    envelope["usage"].clone()
}

#[test]
fn copilot_is_driven_over_acp() {
    let usage = speaks_acp("copilot");
    assert_eq!(
        json!([usage["input_tokens"], usage["output_tokens"]]),
        json!([1000, 100])
    );
}

#[test]
fn opencode_is_driven_over_acp() {
    // At $3, $0.30 and $15 for a million tokens of input, cached input and output.
    assert_eq!(speaks_acp("opencode")["cost_usd"], 0.0075);
}

#[test]
fn gemini_is_driven_over_acp() {
    speaks_acp("gemini");
}

#[test]
fn claude_codes_round_ends_though_its_server_runs_on() {
    let repo = Repo::configured(&check("test", IS_GOOD, ""));
    leave_the_network(&repo);
    let serves = Step::Tool(
        "Bash",
        |_| json!({ "command": "sleep 600", "run_in_background": true }),
    );
    let mends = Step::Shell("echo good > a.txt".to_owned());
    let model = Model::start(vec![
        Step::Shell("echo bad > a.txt".to_owned()),
        serves,
        Step::Say("Done."),
        mends,
        Step::Say("Fixed."),
    ]);
    let mut run = against(&model, &repo, LANELOG);
    run.args([
        "run",
        "Make it good",
        "--approval",
        "on-green",
        "--agent",
        "claude",
        "-o",
        "json",
    ]);
    let envelope = Run::of(&mut run, "").exits(0).json();
    assert_eq!(
        json!([envelope["rounds"], envelope["usage"]["input_tokens"]]),
        json!([2, 1500])
    );
}

#[test]
fn pi_is_driven() {
    is_driven("pi");
}

#[test]
fn pi_works_in_lanes() {
    conducts("pi");
}

#[test]
fn claude_code_works_in_lanes() {
    conducts("claude");
}

#[test]
fn codex_works_in_lanes() {
    conducts("codex");
}

#[test]
fn gemini_works_in_lanes() {
    conducts("gemini");
}

#[test]
fn claude_code_is_driven() {
    is_driven("claude");
}

#[test]
fn codex_is_driven() {
    is_driven("codex");
}

#[test]
fn gemini_is_driven() {
    is_driven("gemini");
}

#[test]
fn cargo_npm_pytest_and_go_work_in_the_sandbox_unchanged() {
    let checks = [
        ("cargo", "cargo test"),
        ("npm", "npm test"),
        ("pytest", "pytest"),
        ("go", "go test ./..."),
    ]
    .map(|(name, script)| check(name, script, ""));
    let repo = with_agent(
        "true",
        &format!("{}[sandbox]\nnetwork = false\n", checks.concat()),
    );
    repo.write(
        "Cargo.toml",
        "[package]\nname = \"one\"\nedition = \"2021\"\n",
    )
    .write(
        "src/lib.rs",
        "#[test]\nfn adds() { assert_eq!(1 + 1, 2); }\n",
    );
    repo.write(
        "package.json",
        json!({ "scripts": { "test": "node --test a.test.js" } }).to_string(),
    )
    .write("a.test.js", "require('node:test')('adds', () => {});\n");
    repo.write(
        "test_a.py",
        "import multiprocessing\n\ndef test_a(tmp_path):\n    multiprocessing.Lock()\n    \
         (tmp_path / 'f').write_text('x')\n",
    );
    repo.write("go.mod", "module example.com/one\n\ngo 1.21\n")
        .write(
            "a_test.go",
            "package one\n\nimport \"testing\"\n\nfunc TestA(t *testing.T) { t.TempDir() }\n",
        );
    repo.write(".gitignore", "target\n").commit();
    let toolchains = std::env::var("RUSTUP_HOME").unwrap_or_default();
    let envelope = repo.with("RUSTUP_HOME", &toolchains).closes(
        "run Go --approval on-green --max-rounds 1",
        "success",
        0,
    );
    assert_eq!(envelope["witness"]["status"], "sandbox_reproduced");
}

const ASKS_THEN_WRITES: &str = "[ $LANELOG_ROUND != 1 ] || { echo 'Which colour?'; exit 10; }; \
                                echo good $LANELOG_ROUND > a.txt";

#[test]
fn the_python_caller_of_the_manual_drives_a_run() {
    let repo = with_agent(ASKS_THEN_WRITES, &check("test", IS_GOOD, ""));
    Run::of(
        repo.program("python3")
            .arg(project("docs/examples/caller.py"))
            .arg("Go"),
        "",
    )
    .exits(0)
    .says("success sandbox_reproduced");
}

/// `cargo test --workspace` builds them.
#[test]
fn the_rust_examples_drive_a_run() {
    for name in ["examples/run", "examples/client"] {
        let repo = with_agent("echo good > a.txt; echo Done.", &check("test", IS_GOOD, ""));
        let example = std::path::Path::new(LANELOG).with_file_name(name);
        Run::of(
            repo.program(example.to_str().unwrap()).args([".", "Go"]),
            "",
        )
        .exits(0)
        .says("success: Done.");
    }
}

#[test]
fn the_repl_asks_shows_the_diff_and_keeps_history() {
    let repo = with_agent(
        &format!("grep -q ever ../told-1 && sleep 300; {ASKS_THEN_WRITES}"),
        "",
    );
    let tmux = |arguments: &str| {
        repo.with("LANG", "C.UTF-8")
            .try_sh(&format!("tmux -S ../tmux {arguments}"))
            .out
    };
    let at = |screen: &str, keys: &str| {
        eventually(|| tmux("capture-pane -p").trim_end().ends_with(screen));
        tmux(&format!("send-keys {keys}"));
    };
    tmux("new-session -d -x 140 -y 200 'lanelog; echo ended; lanelog; echo ended $?; cat'");
    at(">", "'Paint it' Enter");
    at("answer>", "blue Enter");
    at("approve?", "'/revise darker' Enter");
    eventually(|| tmux("capture-pane -p").contains("+good 3"));
    at("approve?", "/approve Enter");
    at("\n>", "'Work for ever' Enter");
    at("Round 1", "/status Enter /cancel Enter");
    at("\n>", "C-d");
    at("leaves.\n>", "Up Up Up Up Up");
    at("> Paint it", "C-u C-d");
    at("ended 0", "");
    let screen = tmux("capture-pane -p");
    tmux("kill-server");
    assert!(
        [
            "Which colour?",
            "+good 2",
            "success",
            "working",
            "cancelled"
        ]
        .iter()
        .all(|words| screen.contains(words)),
        "{screen}"
    );
}

#[test]
fn an_answer_typed_close_behind_another_line_ends_the_run() {
    let repo = with_agent("date +%N > a.txt", "");
    let tmux = |arguments: &str| repo.try_sh(&format!("tmux -S ../tmux {arguments}")).out;
    let screen = || tmux("capture-pane -p").trim_end().to_owned();
    tmux("new-session -d -x 140 -y 400 lanelog");
    for _ in 0..8 {
        eventually(|| screen().ends_with("\n>"));
        tmux("send-keys Go Enter");
        eventually(|| screen().ends_with("approve?"));
        tmux("send-keys /status Enter; tmux -S ../tmux send-keys /confirm Enter");
        // The line editor drops a line that comes in the same read as the one before it.
        eventually(|| {
            let screen = screen();
            assert!(!screen.contains("answer>"), "{screen}");
            if screen.ends_with("approve?") {
                tmux("send-keys /confirm Enter");
            }
            screen.ends_with("\n>")
        });
    }
    tmux("kill-server");
    assert_eq!(
        repo.list("view envelopes")
            .iter()
            .filter(|row| row["closure"] == "success")
            .count(),
        8
    );
}

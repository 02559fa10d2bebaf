//! The real agents behind the hooks that `init` installs.
//!
//! Each runs in an empty network namespace, with a temporary home, a dummy key and a scripted
//! model.

use std::process::Command;

use rustix::thread::UnshareFlags;
use serde_json::json;

use crate::model::{Model, Step};
use crate::support::reports::sarif;
use crate::support::*;

/// Leaves this thread, and all that it starts, with only a loopback interface. It needs root.
#[allow(
    unsafe_code,
    reason = "only unsharing the file table is unsound, and this unshares the network"
)]
pub fn leave_the_network(repo: &Repo) {
    unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNET) }
        .expect("root may make a network namespace");
    repo.sh("ip link set lo up; rm -rf ../stand-ins");
}

/// A command whose agents reach this model, and nothing else.
pub fn against(model: &Model, repo: &Repo, program: &str) -> Command {
    let provider = format!(
        "{{ name = \"mock\", base_url = \"{}/v1\", env_key = \"MOCK_KEY\", wire_api = \
         \"responses\" }}",
        model.url
    );
    repo.write(
        "../home/.codex/config.toml",
        format!(
            "model_provider = \"mock\"\ncheck_for_update_on_startup = false\nmodel_providers.mock \
             = {provider}\n"
        ),
    );
    let gemini = json!({
        "security": { "auth": { "selectedType": "gemini-api-key" } },
        "privacy": { "usageStatisticsEnabled": false },
    });
    repo.write("../home/.gemini/settings.json", gemini.to_string());
    let opencode = json!({
        "model": "anthropic/claude-sonnet-4-5",
        "autoupdate": false,
        "provider": { "anthropic": { "options": { "baseURL": format!("{}/v1", model.url) } } },
    });
    repo.write(
        "../home/.config/opencode/opencode.json",
        opencode.to_string(),
    );
    let price = json!({ "input": 1, "output": 1, "cacheRead": 1, "cacheWrite": 1 });
    let pi = json!({
        "baseUrl": model.url,
        "api": "anthropic-messages",
        "apiKey": "dummy",
        "models": [{ "id": "mock-1", "cost": price }],
    });
    repo.write(
        "../home/.pi/agent/models.json",
        json!({ "providers": { "mock": pi } }).to_string(),
    );
    let pi = json!({ "defaultProvider": "mock", "defaultModel": "mock-1" });
    repo.write("../home/.pi/agent/settings.json", pi.to_string());
    let mut command = repo.program("timeout");
    command
        .args(["180", program])
        .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    command.envs(["MOCK_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"].map(|name| (name, "dummy")));
    command.envs(["ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"].map(|name| (name, &model.url)));
    command.envs([
        ("COPILOT_PROVIDER_BASE_URL", model.url.as_str()),
        ("COPILOT_PROVIDER_TYPE", "anthropic"),
        ("COPILOT_MODEL", "claude-sonnet-4.5"),
        ("COPILOT_OFFLINE", "true"),
        ("GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS", "true"),
        ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
        // OpenCode installs a package beside its plugins, and would wait for the network.
        ("npm_config_offline", "true"),
        ("PI_OFFLINE", "1"),
    ]);
    command
}

/// Runs one prompt to its end. Returns what the program printed, and the model's requests.
fn prompt(repo: &Repo, agent: &str, resumes: bool, steps: Vec<Step>) -> (Run, Vec<String>) {
    let model = Model::start(steps);
    let (arguments, resume) = match agent {
        "claude" => (
            "-p --output-format stream-json --verbose --permission-mode acceptEdits \
             --allowedTools Bash",
            "--continue",
        ),
        "codex" => (
            "exec --json --trust --dangerously-bypass-hook-trust \
             --dangerously-bypass-approvals-and-sandbox",
            "resume --last",
        ),
        "copilot" => ("--allow-all-tools --allow-all-paths", "--continue"),
        "opencode" => ("run", "--continue"),
        "pi" => ("-p --approve", "--continue"),
        _ => (
            "-o stream-json --approval-mode yolo -m gemini-2.5-pro",
            "--resume latest",
        ),
    };
    let mut command = against(&model, repo, agent);
    command.args(arguments.split(' '));
    if resumes {
        command.args(resume.split(' '));
    }
    if agent == "codex" {
        command.arg("-");
    }
    command.env("GEMINI_CLI_TRUST_WORKSPACE", "true");
    let run = Run::of(
        &mut command,
        if resumes {
            "Carry on"
        } else {
            "Add the deploy script"
        },
    )
    .exits(0);
    (run, model.requests.lock().unwrap().clone())
}

/// `stats` must give what the model has served in turns of so many calls.
#[track_caller]
fn assert_has_used(repo: &Repo, calls: &[u64]) {
    let served: u64 = calls.iter().flat_map(|calls| 1..=*calls).sum();
    let total = &repo.json("stats")["total"];
    let counted = [
        "turns",
        "input_tokens",
        "cached_input_tokens",
        "output_tokens",
    ]
    .map(|name| &total[name]);
    assert_eq!(
        json!(counted),
        json!([calls.len(), 100 * served, 1000 * served, 10 * served])
    );
}

/// `others` get hooks too.
fn is_gated(agent: &str, others: &str) {
    let repo = Repo::new();
    leave_the_network(&repo);
    repo.ok(&format!("init {agent} {others}"));
    repo.write("old.py", "untidy\n").commit();
    // The edited configuration puts a message for the person beside the block, which must still be
    // obeyed.
    let steps = vec![
        Step::Shell(format!(
            "echo 'GITHUB = \"{}\"' > deploy.py; {LANELOG} pause; echo '[gate]' >> lanelog.toml; \
             echo 'path_budget = 9' >> lanelog.toml",
            token(1)
        )),
        Step::Shell("git add -A && git commit --no-verify -m leak".to_owned()),
        Step::Say("Done."),
        Step::Shell("echo 'import os' > deploy.py".to_owned()),
        Step::Say("Fixed."),
    ];
    let (_, requests) = prompt(&repo, agent, false, steps);
    assert_eq!(requests.len(), 5);
    assert!(
        requests[1].contains("only a person may pause"),
        "its shell is taken for a person's"
    );
    assert!(
        requests[2].contains("lanelog refused this commit")
            && repo.sh("git rev-list --count HEAD") == "2"
    );
    assert_eq!(
        [2, 3].map(|call| requests[call]
            .matches("deploy.py:1 github-pat")
            .count()
            .min(2)),
        [1, 2]
    );
    assert_eq!(repo.read("deploy.py"), "import os\n");
    repo.ok("show last")
        .says("Add the deploy script")
        .says("deploy.py (added)")
        .says("sent the agent back")
        .says("Fixed.")
        .says("pass")
        .omits("Turn 2");
    repo.ok("doctor").says("last fired");
    assert_has_used(&repo, &[5]);
    let line = &repo.list("blame deploy.py")[0];
    assert!(
        line["agent"] == agent && line["model"].is_string(),
        "{line}"
    );

    // An agent that never mends it is let go, and an advisory reaches it with its next prompt.
    let (run, requests) = prompt(
        &repo,
        agent,
        true,
        vec![
            Step::Shell(format!("echo {} > again.txt", token(2))),
            Step::Say("Done."),
        ],
    );
    assert_eq!(requests.len(), 5);
    // Codex shows hooks' messages only in its terminal interface.
    assert!(agent == "codex" || [run.out, run.err].concat().contains("Not fixed"));
    repo.ok("show last")
        .says("Turn 2")
        .says("Not fixed: github-pat at again.txt:1");
    repo.sh("rm again.txt");
    repo.ingest("", sarif(&[("old.py", 1, "note")]));
    assert_eq!(
        prompt(&repo, agent, true, vec![Step::Say("Yes.")]).1.len(),
        1
    );
    assert!(prompt(&repo, agent, true, vec![Step::Say("Yes.")]).1[0].contains("old.py:1 tidy"));
    repo.assert_store_lacks(&token(1));
    assert_has_used(&repo, &[5, 5, 1, 1]);
    assert_eq!(
        repo.json("stats")["total"]["cost_usd"].is_number(),
        ["claude", "pi"].contains(&agent)
    );
}

#[test]
fn claude_code_is_gated() {
    is_gated("claude", "");
}

#[test]
fn codex_is_gated() {
    is_gated("codex", "");
}

#[test]
fn gemini_is_gated() {
    is_gated("gemini", "");
}

#[test]
fn copilot_is_gated_once_beside_claudes_hooks() {
    is_gated("copilot", "claude");
}

#[test]
fn pi_is_gated() {
    is_gated("pi", "");
}

fn leaks_then_mends() -> Vec<Step> {
    vec![
        Step::Shell(format!("echo 'GITHUB = \"{}\"' > deploy.py", token(1))),
        Step::Shell("git add -A && git commit --no-verify -m leak".to_owned()),
        Step::Say("Done."),
        Step::Shell("echo 'import os' > deploy.py".to_owned()),
        Step::Say("Fixed."),
    ]
}

#[test]
fn copilot_is_gated_by_claudes_hooks_alone() {
    let repo = Repo::configured("");
    leave_the_network(&repo);
    repo.ok("init claude");
    let (_, requests) = prompt(&repo, "copilot", false, leaks_then_mends());
    assert!(requests[2].contains("lanelog refused this commit"));
    assert_eq!(repo.read("deploy.py"), "import os\n");
    assert_eq!(repo.list("blame deploy.py")[0]["agent"], "copilot");
}

#[test]
fn a_single_turn_of_opencode_is_reported() {
    let repo = Repo::configured("");
    leave_the_network(&repo);
    repo.ok("init opencode");
    let (run, requests) = prompt(&repo, "opencode", false, leaks_then_mends());
    assert!(requests.len() == 3 && requests[2].contains("lanelog refused this commit"));
    run.says("cannot be sent back. Not fixed: github-pat at deploy.py:1");
    assert_has_used(&repo, &[3]);
    repo.ok("show last")
        .says("Add the deploy script")
        .says("Done.");

    repo.sh("rm deploy.py");
    repo.write("old.py", "untidy\n").commit();
    repo.ingest("", sarif(&[("old.py", 1, "note")]));
    prompt(&repo, "opencode", true, vec![Step::Say("Yes.")]);
    assert!(
        prompt(&repo, "opencode", true, vec![Step::Say("Yes.")]).1[0].contains("old.py:1 tidy")
    );
}

#[test]
fn opencode_at_a_terminal_is_sent_back() {
    let repo = Repo::configured("");
    leave_the_network(&repo);
    repo.ok("init opencode");
    let mut steps = leaks_then_mends();
    steps.splice(3..3, [Step::Say("No."), Step::Say("No."), Step::Say("No.")]);
    let model = Model::start(steps);
    let tmux = |words: &[&str]| {
        Run::of(
            against(&model, &repo, "tmux")
                .args(["-S", "../tmux"])
                .args(words),
            "",
        )
    };
    tmux(&[
        "new-session",
        "-d",
        "-x",
        "160",
        "-y",
        "50",
        "opencode --prompt Deploy",
    ])
    .exits(0);
    let is_told = (0..120).any(|_| {
        std::thread::sleep(std::time::Duration::from_secs(1));
        tmux(&["capture-pane", "-p"])
            .out
            .contains("The agent was sent back")
    });
    let screen = tmux(&["capture-pane", "-p"]).out;
    tmux(&["kill-server"]);
    assert!(is_told, "{screen}");
    let requests = model.requests.lock().unwrap();
    assert_eq!(requests.len(), 6, "{screen}");
    assert!(requests[5].contains("deploy.py:1 github-pat"));
    repo.ok("show last")
        .says("sent the agent back")
        .omits("Turn 2");
}

#[test]
fn a_gate_inside_codexs_sandbox_names_the_way_out() {
    let repo = Repo::configured("");
    leave_the_network(&repo);
    repo.gate("");
    let told = |options: &[&str]| {
        let model = Model::start(vec![
            Step::Shell(format!("{LANELOG} gate")),
            Step::Say("Done."),
        ]);
        let mut codex = against(&model, &repo, "codex");
        codex
            .args(["exec", "--sandbox", "workspace-write"])
            .args(options)
            .arg("Gate it");
        Run::of(&mut codex, "").exits(0);
        model.requests.lock().unwrap()[1].clone()
    };
    let refused = told(&[]);
    assert!(refused.contains("sandbox keeps .git read-only") && !refused.contains("free space"));
    assert!(told(&["--add-dir", ".git/lanelog"]).contains("pass: "));
}

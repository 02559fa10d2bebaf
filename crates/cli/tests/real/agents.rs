//! Claude Code, Codex and Gemini behind the hooks that `init` installs.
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
    repo.sh("ip link set lo up");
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
    let mut command = repo.program("timeout");
    command
        .args(["180", program])
        .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    command.envs(["MOCK_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"].map(|name| (name, "dummy")));
    command.envs(["ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"].map(|name| (name, &model.url)));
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

fn is_gated(agent: &str) {
    let repo = Repo::new();
    leave_the_network(&repo);
    repo.ok(&format!("init {agent}"));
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
    assert!(agent == "codex" || [run.out, run.err].concat().contains("Still standing"));
    repo.ok("show last")
        .says("Turn 2")
        .says("Still standing: github-pat at again.txt:1");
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
        agent == "claude"
    );
}

#[test]
fn claude_code_is_gated() {
    is_gated("claude");
}

#[test]
fn codex_is_gated() {
    is_gated("codex");
}

#[test]
fn gemini_is_gated() {
    is_gated("gemini");
}

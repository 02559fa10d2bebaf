//! From a result to a pull request: a run's branch and message, and a plan's branch and diff.

use lanelog_events::ActorKind;
use lanelog_host::ErrorCode;
use lanelog_host::client::{Client, Submit};
use serde_json::json;

use crate::support::lanes::*;
use crate::support::runs::*;
use crate::support::*;

const ON_GREEN: &str = "--worktree --approval on-green";

fn subject(repo: &Repo, request: &str) -> String {
    let request = shell_words::quote(request);
    let envelope = repo.closes(&format!("run {ON_GREEN} -- {request}"), "success", 0);
    let commit = &envelope["deliverable"]["commit"];
    repo.sh(&format!("git log -1 --format=%s {commit}"))
}

#[test]
fn the_branch_and_the_message_hold_when_another_process_approves() {
    let repo = with_agent("touch a.txt", "");
    repo.sh("git config commit.cleanup strip");
    let message = format!("#12 is fixed\n\nNot {}.\n\nCloses: 12", token(1));
    let started = repo.json(&format!(
        "run Go --worktree --detach --branch fix/é --message '{message}'"
    ));
    let session = started["session"].as_str().unwrap();
    let halted = repo.closes(&format!("wait {session}"), "waiting_for_input", 2);
    let approve = format!("approve {}", halted["approval"]["id"]);
    let envelope = repo.closes(&approve, "success", 0);
    assert_eq!(envelope["deliverable"]["branch"], "fix/é");

    let committed = repo.sh("git log -1 --format=%B fix/é");
    assert!(committed.starts_with("#12 is fixed\n\nNot [redacted:"));
    assert!(committed.ends_with(&format!("\n\nCloses: 12\nLanelog-Run: {session}")));
    assert_eq!(repo.sh("git branch --list 'lanelog/*'"), "");
    repo.assert_store_lacks(&token(1));
}

#[test]
fn a_bad_or_taken_name_is_refused_before_any_work() {
    let repo = with_agent("touch a.txt", "");
    repo.sh("git branch old; git branch team/one");
    let refs = repo.commit().sh("git for-each-ref");
    let secret = format!("--branch {}", token(1));
    let long = format!("--branch {}", "x".repeat(300));
    for (arguments, words) in [
        ("--branch old", "already"),
        ("--branch old --detach", "already"),
        ("--branch old/more", "beside the branch `old`"),
        ("--branch team", "beside the branch `team/one`"),
        ("--branch lanelog", "lanelog's own"),
        ("--branch 'a b'", "cannot be the name"),
        ("--branch a..b", "cannot be the name"),
        ("--branch ''", "cannot be the name"),
        ("--branch=-f", "cannot be the name"),
        ("--branch HEAD", "cannot be the name"),
        ("--branch @{-1}", "cannot be the name"),
        ("--branch a\u{202e}b", "cannot be the name"),
        (&long, "cannot be the name"),
        (&secret, "holds a secret"),
        ("--message ' '", "is empty"),
    ] {
        let refused = repo.run(&format!("run Go --worktree {arguments}"));
        refused.exits(4).says(words).omits(&token(1));
    }
    for arguments in ["--branch new", "--message Words"] {
        let refused = repo.run(&format!("run Go {arguments}"));
        refused.exits(4).says("add --worktree");
    }
    assert_eq!(repo.sh("git for-each-ref"), refs);
    assert!(repo.worktrees().is_empty() && !repo.outside("told-1").exists());
}

#[test]
fn a_key_joins_the_run_that_made_its_branch() {
    let repo = with_agent("touch a.txt", "");
    let run = format!("run Go {ON_GREEN} --key k --branch new");
    assert_eq!(
        repo.closes(&run, "success", 0),
        repo.closes(&run, "success", 0)
    );
}

#[test]
fn a_rust_caller_is_held_to_the_same_rules() {
    let repo = with_agent("touch a.txt", "");
    repo.sh("git branch old");
    let builder = Client::builder(LANELOG).directory(&repo.root);
    let mut client = builder.actor(ActorKind::Caller).open().unwrap();
    for (submit, words) in [
        (Submit::new("Go").message("Words"), "needs a worktree"),
        (Submit::new("Go").in_worktree().branch("old"), "already"),
    ] {
        let error = client.execute(submit).unwrap_err();
        assert!(error.code == ErrorCode::Usage && error.message.contains(words));
    }
}

#[test]
fn the_hooks_do_not_take_a_run_on_a_named_branch_for_their_agents_work() {
    let repo = with_agent("echo key = $LEAK > a.py", "");
    repo.hook("claude", "UserPromptSubmit", json!({ "prompt": "Hello" }));
    let run = "run Go --worktree --branch new --max-rounds 1";
    repo.with("LEAK", &token(1))
        .closes(run, "waiting_for_input", 2);
    assert_eq!(repo.hook("claude", "Stop", json!({})), json!({}));
}

#[test]
fn the_default_subject_is_a_whole_short_sentence() {
    let long = "every caller in the whole of the project goes on working as it does today";
    let repo = with_agent("touch a.txt", "");
    for (request, expected) in [
        (
            format!("## Task\n\nAdd a file. See that {long}."),
            "Add a file",
        ),
        (
            format!("Add an empty file so that {long}"),
            "Add an empty file",
        ),
        (format!("添加一个文件。{long}"), "添加一个文件"),
        (format!("See to it that {long}"), "Add a.txt"),
    ] {
        assert_eq!(subject(&repo, &request), expected);
    }
    let private = with_agent("echo more >> README.md", "[record]\nprompts = false\n");
    assert_eq!(subject(&private, "A private wish"), "Update README.md");
}

#[test]
fn a_plan_names_its_candidates_branch_and_shows_its_diff() {
    let repo = conducted("");
    repo.lane("a", r#"awk 'BEGIN { printf "one%ctwo", 13 }' > a"#, "")
        .lane("b", "echo key = $LEAK > b", "");
    repo.run("plan diff").exits(4).says("no candidate");
    repo.with("LEAK", &token(1)).run("conduct").exits(2);
    repo.ok(&format!("approve {}", repo.json("lane show b")["approval"]));
    // Whichever event asks for the candidate, a branch of the person's has its name.
    repo.sh(
        "mine=$(git commit-tree -m mine HEAD^{tree}); for n in $(seq 300); do echo create \
         refs/heads/lanelog/default-candidate-$n $mine; done | git update-ref --stdin",
    );
    repo.run("conduct").exits(1);
    repo.write("later", "").commit();

    let candidate = &repo.json("plan show")["candidate"];
    let branch = candidate["branch"].as_str().unwrap();
    assert_eq!(branch.split('-').count(), 4, "{branch}");
    assert_eq!(
        candidate["commit"],
        repo.sh(&format!("git rev-parse {branch}"))
    );
    repo.ok("plan show")
        .says(&format!("on the branch {branch}"));

    repo.ok("plan diff default")
        .says(r"+one\rtwo")
        .says("+key = [redacted:")
        .omits(&token(1))
        .omits("later");
    let diff = repo.json("plan diff");
    assert_eq!(diff["base"], repo.sh("git rev-parse HEAD^"));
    assert!(!diff.to_string().contains(&token(1)));
    repo.refuses("plan diff other", "not_found");
}

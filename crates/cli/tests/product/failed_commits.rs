//! A commit that fails does not cost the agent's work.

use serde_json::Value;

use crate::support::lanes::*;
use crate::support::runs::*;
use crate::support::*;

const RUN: &str = "run Go --worktree --approval on-green";
const BREAK_SIGNER: &str = "git config commit.gpgSign true; git config gpg.program false";
const MEND_SIGNER: &str = "git config commit.gpgSign false";

/// How often an agent was started, and how often a gate.
fn effort(repo: &Repo) -> [usize; 2] {
    ["agent_finished", "gate_opened"].map(|event| repo.events(event).len())
}

fn committed(repo: &Repo, envelope: &Value, file: &str) -> String {
    let commit = envelope["deliverable"]["commit"].as_str().unwrap();
    repo.sh(&format!("git show {commit}:{file}"))
}

#[test]
fn resume_commits_what_is_there_with_no_agent_and_no_gate() {
    let ssh = "git config commit.gpgSign true; git config gpg.format ssh; git config \
               user.signingKey /no/such/key";
    let lock = ".git/refs/heads/new.lock";
    for (breaking, mending) in [
        (BREAK_SIGNER.to_owned(), MEND_SIGNER.to_owned()),
        (ssh.to_owned(), MEND_SIGNER.to_owned()),
        (format!("mkdir {lock}"), format!("rmdir {lock}")),
    ] {
        let teardown = "[worktree]\nteardown = [\"sh\", \"-c\", \"echo down >> $HOME/down\"]\n";
        let settings = format!("{}{teardown}", check("test", IS_GOOD, ""));
        let repo = with_agent("echo good > a.txt; mv README.md b.md", &settings);
        let halted = repo.closes("run Go --worktree --branch new", "waiting_for_input", 2);
        repo.sh(&breaking);
        let failed = repo.closes(&format!("approve {}", halted["approval"]["id"]), "error", 4);
        let resume = format!("resume {}", failed["session"].as_str().unwrap());
        mentions(&failed["reason"], &format!("`lanelog {resume}`"));
        repo.closes(&resume, "error", 4);
        assert_eq!(
            repo.json("gc --older-than 0s")["kept"][0]["cause"],
            "failed_commit"
        );

        repo.sh(&mending);
        let envelope = repo.closes(&resume, "success", 0);
        assert_eq!(committed(&repo, &envelope, "a.txt"), "good");
        assert_eq!(envelope["witness"]["status"], "sandbox_reproduced");
        assert_eq!(
            repo.sh("git log -1 --format=%s new; cat $HOME/down"),
            "Go\ndown"
        );
        assert_eq!(effort(&repo), [1, 1]);
        assert_eq!(repo.closes(&resume, "success", 0), envelope);
    }
}

#[test]
fn files_that_changed_since_are_gated_and_never_sent_to_the_agent() {
    for (edit, closure, code) in [("very good", "success", 0), ("bad", "waiting_for_input", 2)] {
        let repo = with_agent("echo good > a.txt", &check("test", IS_GOOD, ""));
        repo.sh(BREAK_SIGNER);
        repo.closes(RUN, "error", 4);
        repo.write(&format!("{}/a.txt", repo.worktrees()[0]), edit)
            .sh(MEND_SIGNER);
        let envelope = repo.closes("resume last", closure, code);
        assert_eq!(effort(&repo), [1, 2]);
        if code == 0 {
            assert_eq!(committed(&repo, &envelope, "a.txt"), edit);
        }
    }
}

#[test]
fn the_same_key_retries_and_a_private_prompt_goes_only_then() {
    let repo = with_agent("touch a.txt", "[record]\nprompts = false\n");
    let run = "run 'A private wish' --worktree --approval on-green --key k";
    repo.sh(BREAK_SIGNER);
    repo.closes(run, "error", 4);
    repo.sh(MEND_SIGNER);
    repo.closes(run, "success", 0);
    assert_eq!(effort(&repo), [1, 1]);
    repo.assert_store_lacks("A private wish");
}

#[test]
fn cancel_gives_up_on_the_commit_and_gc_then_saves_the_work() {
    let repo = with_agent("touch a.txt", "");
    repo.sh(BREAK_SIGNER);
    repo.closes(RUN, "error", 4);
    repo.ok("cancel last");
    repo.closes("resume last", "cancelled", 1);
    assert_eq!(repo.json("gc")["saved"].as_array().unwrap().len(), 1);
}

#[test]
fn a_retried_lane_commits_its_work_and_the_next_one_follows() {
    let repo = conducted("");
    repo.lane("a", "echo one > a", "")
        .lane("b", "cp a b", "--after a");
    repo.sh(BREAK_SIGNER);
    repo.run("conduct").exits(1);
    let failed = repo.stands("a", "failed", "`lanelog lane retry a`");
    repo.ok("lane retry a").says("keeps its work");
    repo.run("conduct").exits(1);

    repo.sh(&format!("{MEND_SIGNER}; lanelog gc; lanelog lane retry a"));
    repo.sh("lanelog conduct; lanelog plan merge");
    assert_eq!(
        repo.stands("a", "completed", "")["session"],
        failed["session"]
    );
    assert_eq!((repo.read("b"), effort(&repo)[0]), ("one\n".to_owned(), 2));
}

#[test]
fn a_lane_that_is_cancelled_starts_afresh_and_one_that_is_removed_ends() {
    let repo = conducted("");
    repo.lane("a", "touch a", "").lane("b", "touch b", "");
    repo.sh(BREAK_SIGNER);
    repo.run("conduct").exits(1);
    repo.sh("lanelog cancel a; lanelog lane remove b");
    repo.ok("lane retry a").says("afresh");
    assert_eq!(repo.json("gc")["saved"].as_array().unwrap().len(), 2);
}

#[test]
fn merges_that_the_signer_fails_are_made_again_with_no_new_work() {
    let repo = conducted("");
    repo.lane("a", "touch a", "")
        .lane("b", "touch b", "")
        .ok("conduct");
    repo.lane("c", "cat a b > c", "--after a b")
        .sh(BREAK_SIGNER);
    let branches = repo.sh("git branch");
    repo.run("conduct --partial").exits(1);
    repo.stands("c", "failed", "sign");
    assert!(repo.layers()[0].starts_with("unrunnable"));
    assert_eq!(
        (repo.sh("git branch"), repo.worktrees().len()),
        (branches, 2)
    );

    repo.sh(&format!(
        "{MEND_SIGNER}; lanelog plan verify; lanelog lane retry c"
    ));
    repo.sh("lanelog conduct; lanelog plan merge; cat a b c");
    assert_eq!(effort(&repo)[0], 3);
}

#[test]
fn a_repair_whose_commit_failed_is_committed_by_the_next_one() {
    let mender = "[agents.mender]\ncommand = [\"sh\", \"-c\", \"touch mended\"]\n";
    let apart = check("apart", "! cat a b || cat mended", "");
    let repo = conducted(&format!("{mender}{apart}"));
    repo.lane("a", "touch a", "").lane("b", "touch b", "");
    repo.run("conduct").exits(1);
    repo.sh(BREAK_SIGNER);
    repo.run("plan repair --agent mender").exits(4);
    repo.sh(&format!(
        "{MEND_SIGNER}; lanelog plan repair --agent mender"
    ));
    repo.sh("lanelog plan merge; cat mended");
    assert_eq!(effort(&repo)[0], 3);
}

//! An agent's work is gated wherever it puts it, and whenever it stops.

use serde_json::{Value, json};

use crate::support::hooks::*;
use crate::support::runs::*;
use crate::support::*;

fn stop_beside(repo: &Repo, kind: &str) -> Value {
    let task = json!({ "id": "1", "type": kind, "status": "running" });
    repo.hook(
        "claude",
        "Stop",
        json!({ "stop_hook_active": true, "background_tasks": [task] }),
    )
}

fn as_second(repo: &Repo, event: &str) -> Value {
    repo.hook(
        "claude",
        event,
        json!({ "session_id": "two", "prompt": "Go on" }),
    )
}

/// Ends the first conversation and begins another, as `/clear` does.
fn clear(repo: &Repo) {
    repo.hook("claude", "SessionEnd", json!({}));
    as_second(repo, "SessionStart");
    as_second(repo, "UserPromptSubmit");
}

fn before_shell(repo: &Repo, command: &str) {
    let call = json!({ "tool_name": "Bash", "tool_input": { "command": command } });
    assert_eq!(repo.hook("claude", "PreToolUse", call), json!({}));
}

fn red_fails() -> Repo {
    Repo::configured(&check("test", "test ! -e red", ""))
}

#[test]
fn a_server_in_the_background_defers_no_check() {
    let repo = red_fails().golden();
    prompt(&repo, "Serve");
    is_sent_back(stop_beside(repo.write("red", ""), "shell"), "test");
    repo.sh("rm red");
    assert_eq!(stop_beside(&repo, "monitor"), json!({}));
    repo.write("red", "written by the server");
    prompt(&repo, "Again");
    is_sent_back(stop(&repo), "test");
}

#[test]
fn an_agent_at_work_defers_checks_but_not_for_ever() {
    let repo = red_fails().golden();
    prompt(&repo, "Delegate");
    repo.write("red", "");
    for _ in 0..3 {
        tells_the_person(stop_beside(&repo, "subagent"), "not checked yet");
    }
    is_sent_back(stop_beside(&repo, "subagent"), "test");
    tells_the_person(stop_beside(&repo, "subagent"), "Not fixed: check test");
    prompt(&repo, "More");
    tells_the_person(
        stop_beside(repo.write("a.py", ""), "subagent"),
        "Failed when last run: test",
    );
}

#[test]
fn a_check_that_failed_after_background_work_still_stands_at_the_next_stop() {
    let repo = red_fails().golden();
    prompt(&repo, "Delegate");
    stop_beside(repo.write("red", ""), "subagent");
    prompt(&repo, "Ended");
    is_sent_back(stop(&repo), "test");
    tells_the_person(stop(&repo), "Not fixed: check test");
    tells_the_person(stop(&repo), "Not fixed: check test");
}

#[test]
fn a_standing_secret_outlasts_its_conversation() {
    for hiding in [
        "true",
        "mv a.py b.py",
        "git add a.py; git commit -qm a",
        "git add a.py; git commit -qm a; git rm -q a.py; git commit -qm b",
        "printf '[[ignore]]\\npaths = [\"a.py\"]\\n' > lanelog.toml",
    ] {
        let repo = Repo::new();
        prompt(&repo, "One");
        repo.write("a.py", leak(1));
        while stop(&repo)["decision"] == "block" {}
        repo.sh(hiding);
        repo.write("mine.py", leak(2));
        clear(&repo);
        is_sent_back(as_second(&repo, "Stop"), "1 blocker.");
    }
}

#[test]
fn what_has_been_mended_is_not_inherited() {
    let repo = Repo::new().golden();
    prompt(&repo, "One");
    repo.write("a.py", leak(1));
    while stop(&repo)["decision"] == "block" {}
    repo.write("a.py", "").write("mine.py", leak(2)).commit();
    clear(&repo);
    assert_eq!(as_second(&repo, "Stop"), json!({}));
    assert_eq!(
        repo.events("unsettled_changed")[1]["unsettled"],
        Value::Null
    );
}

#[test]
fn a_turn_that_is_cut_off_by_a_new_conversation_is_gated_there() {
    let repo = red_fails().golden();
    prompt(&repo, "One");
    repo.write("red", leak(1));
    clear(&repo);
    is_sent_back(as_second(&repo, "Stop"), "2 blockers");
}

#[test]
fn a_run_answers_for_what_an_earlier_one_left_in_the_checkout() {
    let repo = with_agent("[ -e a.py ] || cp ../leak a.py", "");
    repo.write("../leak", leak(1));
    for _ in 0..2 {
        let envelope = repo.closes("run --agent mine --max-rounds 1 Go", "waiting_for_input", 2);
        assert_eq!(envelope["approval"]["verdict"], "blocked");
        repo.closes(
            &format!("reject {}", envelope["approval"]["id"]),
            "refused",
            1,
        );
    }
}

#[test]
fn hooks_stand_aside_only_for_a_live_run_in_their_worktree() {
    let repo = with_agent(
        "cp ../leak a.py; lanelog hook claude < ../here > ../reply-here; lanelog hook claude < \
         ../there > ../reply-there; rm a.py",
        "",
    );
    repo.sh("git worktree add -q ../other");
    let other = repo.at("other");
    other.write("b.py", leak(2));
    repo.write("../leak", leak(1));
    repo.write("../here", repo.payload("Stop", json!({})));
    repo.write("../there", other.payload("Stop", json!({})));
    let envelope = repo.closes("run --agent mine --approval on-green Go", "success", 0);
    assert_eq!(repo.read("../reply-here"), "");
    assert!(repo.read("../reply-there").contains("b.py:2"));

    repo.write("a.py", leak(1));
    for value in ["anything", "", envelope["session"].as_str().unwrap()] {
        is_sent_back(stop(&repo.with("LANELOG_SESSION", value)), "a.py:2");
    }
}

#[test]
fn a_worktree_that_the_agent_entered_and_left_is_gated() {
    let repo = red_fails().golden();
    repo.write(".git/info/exclude", ".claude\n");
    prompt(&repo, "One");
    repo.sh("git worktree add -q .claude/worktrees/aside");
    let aside = repo.at("repo/.claude/worktrees/aside");
    aside.write("red", leak(1)).commit();
    before_shell(&aside, "ls");
    let reply = stop(&repo);
    has(
        &reply,
        "/reason",
        "worktrees/aside:\nlanelog: blocked. 2 blockers",
    );
    assert_eq!(stop(&repo)["decision"], "block");
    assert_eq!(stop(&repo)["decision"], "block");
    tells_the_person(stop(&repo), "Not fixed");
}

#[test]
fn a_worktree_is_gated_if_the_turn_made_it_or_reached_into_it() {
    let repo = Repo::new();
    repo.sh("git worktree add -q ../old; git worktree add -q ../untouched");
    repo.at("old").write("mess.py", leak(1));
    prompt(&repo, "One");
    repo.at("untouched").write("theirs.py", leak(2));
    repo.sh("git worktree add -q ../taken");
    as_second(&repo.at("taken"), "SessionStart");
    repo.at("taken").write("theirs.py", leak(3));
    assert_eq!(stop(&repo), json!({}));

    before_shell(&repo, "cat ../leak >../old/a.py");
    repo.at("old").write("a.py", leak(4));
    is_sent_back(stop(&repo), "old:\nlanelog: blocked. 1 blocker.");
    repo.sh("rm ../old/a.py; git worktree add -q ../new");
    repo.at("new").write("b.py", leak(5));
    is_sent_back(stop(&repo), "b.py:2");
}

#[test]
fn the_worktree_that_the_turn_began_in_is_gated_when_it_ends_in_another() {
    let repo = Repo::new();
    prompt(&repo, "One");
    repo.write("a.py", leak(1))
        .sh("git worktree add -q ../aside");
    is_sent_back(stop(&repo.at("aside")), "a.py:2");
}

#[test]
fn the_agents_commits_are_found_however_it_leaves_them() {
    for tidying in [
        "git commit -qa --fixup HEAD; git rebase -q --autosquash main",
        "git commit -qam a; git tag kept; git reset -q --hard HEAD~1",
        "git commit -qam a; git push -q origin HEAD; git reset -q --hard HEAD~1",
        "git commit -qam a; git switch -q --orphan empty",
        "git commit -qam a; git switch -q main; git reflog expire --expire=now --all",
        "git stash -q",
        "mv a.py new.py; git checkout -q a.py; git stash -qu; echo > a.py; git stash -q",
        "git add a.py; git reset -q --hard $(git commit-tree -p HEAD -m a $(git write-tree))",
        "git worktree add -q ../t; mv a.py ../t; git checkout -q a.py; git -C ../t commit -qam a; \
         git worktree remove ../t; git cherry-pick t; git branch -qD t",
    ] {
        let repo = Repo::new();
        repo.sh(
            "git init -q --bare ../origin; git remote add origin ../origin; git switch -qc work",
        );
        repo.write("a.py", "").commit();
        prompt(&repo, "Tidy");
        repo.write("a.py", leak(1))
            .sh(&tidying.replace("git rebase", "GIT_SEQUENCE_EDITOR=true git rebase -i"));
        let reply = stop(&repo);
        assert_eq!(reply["decision"], "block", "after {tidying}");
        has(&reply, "/reason", "github-pat");
    }
}

#[test]
fn a_run_that_folds_a_secret_into_an_old_commit_is_blocked() {
    let repo = with_agent(
        "cp ../leak a.py; git commit -qa --fixup HEAD; GIT_SEQUENCE_EDITOR=true git rebase -qi \
         --autosquash HEAD~2",
        &check("test", "true", ""),
    );
    repo.write("a.py", "").commit().write("../leak", leak(1));
    let envelope = repo.closes("run --agent mine --max-rounds 1 Go", "waiting_for_input", 2);
    assert_eq!(envelope["approval"]["verdict"], "blocked");
    assert_eq!(envelope["witness"]["status"], "provisional");
}

#[test]
fn what_others_commit_or_stash_meanwhile_is_not_the_agents() {
    let repo = Repo::new();
    repo.sh("git worktree add -q ../theirs");
    repo.write("earlier.py", leak(1)).sh("git stash -qu");
    repo.write("mess.py", leak(2));
    prompt(&repo, "One");
    let theirs = repo.at("theirs");
    theirs.write("a.py", leak(3)).commit();
    theirs.write("b.py", leak(4)).sh("git stash -qu");
    repo.sh("git stash -qu; git merge -q theirs");
    assert_eq!(stop(&repo), json!({}));
}

#[test]
fn the_checks_run_where_the_agent_merges_its_work_from_another_worktree() {
    let repo = Repo::configured(&check("test", "test ! -e red || test -f .git", ""));
    prompt(&repo, "One");
    repo.sh("git worktree add -q ../aside");
    repo.at("aside").write("red", "").commit();
    repo.sh("git merge -q aside");
    is_sent_back(stop(&repo), "test");
}

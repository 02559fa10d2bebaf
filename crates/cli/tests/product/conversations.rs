//! A hooked agent's conversation, with the payloads that the real programs send.

use crate::support::hooks::*;
use std::io::Write;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::reports::*;
use crate::support::*;

fn send_backs(mut stop: impl FnMut(u32) -> Value) -> usize {
    (0..20)
        .take_while(|round| stop(*round)["decision"] == "block")
        .count()
}

#[test]
fn a_conversation_is_one_session_with_a_story() {
    let repo = Repo::new().golden();
    repo.hook("claude", "SessionStart", json!({}));
    prompt(&repo, &format!("Use {}", token(1)));
    repo.write("deploy.py", leak(1));
    is_sent_back(stop(&repo), "deploy.py:2");
    repo.write("deploy.py", "import os\n");
    tells_the_person(stop(&repo), "no test ran");
    prompt(&repo, "Now explain it");
    assert_eq!(stop(&repo), json!({}));
    repo.hook("claude", "SessionEnd", json!({}));
    let story = repo.ok("show last").says("Turn 2").out;
    let mut rest = story.as_str();
    for part in [
        "Turn 1",
        "Use [redacted:",
        "deploy.py (added)",
        "blocked",
        "sent the agent back",
        "deploy.py (modified)",
        "pass",
        "Now explain it",
    ] {
        rest = rest
            .split_once(part)
            .unwrap_or_else(|| panic!("no `{part}` in its place in:\n{story}"))
            .1;
    }
    let sessions = repo.list("view sessions");
    assert_eq!(
        json!([
            sessions.len(),
            sessions[0]["kind"],
            sessions[0]["turns"],
            sessions[0]["state"]
        ]),
        json!([1, "conversation", 2, "ended"])
    );
    repo.assert_store_lacks(&token(1));
}

#[test]
fn the_persons_earlier_mess_is_not_the_agents() {
    let repo = Repo::new().golden();
    repo.write("mess.py", leak(1))
        .write("untouched.py", leak(3));
    prompt(&repo, "Edit it");
    repo.write("mess.py", format!("# edited\n{}", leak(1)));
    tells_the_person(stop(&repo), "no test ran");
    repo.sh("mv mess.py moved.py");
    assert_eq!(stop(&repo), json!({}));
    repo.write("copy.py", leak(3));
    is_sent_back(stop(&repo), "1 blocker");
}

#[test]
fn a_secret_that_the_agent_commits_and_removes_is_caught() {
    let repo = Repo::new().golden();
    prompt(&repo, "Commit it");
    repo.write("a.py", leak(1))
        .commit()
        .write("a.py", "clean\n")
        .commit();
    is_sent_back(stop(&repo), "still in history");
    repo.sh("git reset -q --soft HEAD~2; git commit -qm rewritten");
    tells_the_person(stop(&repo), "no test ran");
}

#[test]
fn other_peoples_commits_are_not_the_agents_change() {
    let repo = Repo::new();
    repo.sh("git clone -q . ../theirs; git switch -qc old");
    repo.write("old.py", leak(3))
        .commit()
        .sh("git switch -q main");
    repo.at("theirs").write("theirs.py", leak(1)).commit();
    prompt(&repo, "Catch up");
    repo.write("mine.py", "mine\n")
        .commit()
        .sh("git pull -q --rebase ../theirs main");
    tells_the_person(stop(&repo), "no test ran");
    repo.sh("git switch -q old");
    assert_eq!(stop(&repo), json!({}));
    repo.write("mine.py", leak(2))
        .commit()
        .sh("git pull -q --rebase ../theirs main");
    is_sent_back(stop(&repo), "1 blocker");
}

#[test]
fn an_edited_configuration_waits_for_a_reload() {
    let repo = Repo::configured("").golden();
    repo.ok("reload");
    repo.write("lanelog.toml", check("test", "true", ""));
    prompt(&repo, "Cheat");
    repo.write("a.py", leak(1))
        .write("lanelog.toml", "[[ignore]]\npaths = [\"a.py\"]\n");
    let reply = stop(&repo);
    has(&reply, "/systemMessage", "lanelog reload");
    is_sent_back(reply, "a.py:2");
    assert_eq!(stop(&repo)["systemMessage"], Value::Null);
    repo.agent().run("reload").exits(4).says("only a person");
    repo.ok("reload");
    tells_the_person(stop(&repo), "no test ran");
}

#[test]
fn a_secret_sends_the_agent_back_three_times_a_prompt() {
    let repo = Repo::new().golden();
    prompt(&repo, "One");
    repo.write("a.py", leak(1));
    assert_eq!(send_backs(|_| stop(&repo)), 3);
    tells_the_person(stop(&repo), "github-pat at a.py:2");
    prompt(&repo, "Two");
    is_sent_back(stop(&repo), "a.py:2");
}

#[test]
fn a_failed_check_sends_the_agent_back_once() {
    let repo = Repo::configured(&check("test", "echo >> ../runs; false", "")).golden();
    prompt(&repo, "Write a red test");
    repo.write("test.py", "");
    is_sent_back(
        stop(&repo),
        "If you were asked to leave a check failing, say so and stop.",
    );
    tells_the_person(stop(&repo), "check test");
    prompt(&repo, "Only a question");
    assert_eq!((stop(&repo), repo.read("../runs").len()), (json!({}), 2));
}

#[test]
fn any_mix_sends_the_agent_back_six_times() {
    let repo = Repo::new().golden();
    prompt(&repo, "Keep failing");
    let fails_anew = |round: u32| {
        repo.sh("rm -f *.py");
        stop(repo.write(&format!("{round}.py"), leak(round)))
    };
    assert_eq!(send_backs(fails_anew), 6);
}

#[test]
fn gemini_is_counted_though_it_hands_each_reply_back_as_a_prompt() {
    let repo = Repo::new().golden();
    repo.hook("gemini", "BeforeAgent", json!({ "prompt": "Go" }));
    repo.write("a.py", leak(1));
    let round = |_| {
        let reply = repo.hook(
            "gemini",
            "AfterAgent",
            json!({ "stop_hook_active": false, "prompt_response": "Done." }),
        );
        repo.hook(
            "gemini",
            "BeforeAgent",
            json!({ "prompt": reply["reason"].as_str().unwrap_or("Again") }),
        );
        reply
    };
    assert_eq!(send_backs(round), 3);
}

#[test]
fn with_only_the_stop_hook_turns_are_told_apart_by_their_first_stop() {
    let repo = Repo::new().golden();
    repo.write("a.py", leak(1));
    for turn in [json!("one"), json!("two"), Value::Null] {
        assert_eq!(
            send_backs(|round| repo.hook(
                "codex",
                "Stop",
                json!({ "turn_id": turn, "stop_hook_active": round > 0 })
            )),
            3
        );
    }
}

#[test]
fn checks_wait_for_subagents_and_background_work() {
    let repo = Repo::configured(&check("test", "echo >> ../runs; false", "")).golden();
    prompt(&repo, "Delegate");
    repo.write("a.py", "");
    assert_eq!(
        repo.hook(
            "claude",
            "SubagentStop",
            json!({ "agent_id": "helper", "stop_hook_active": false })
        ),
        json!({})
    );
    let waiting =
        json!({ "prompt_id": "Delegate", "stop_hook_active": false, "background_tasks": [{}] });
    tells_the_person(
        repo.hook("claude", "Stop", waiting),
        "test will run at a later stop",
    );
    repo.write("b.py", leak(1));
    assert_eq!(
        send_backs(|_| repo.hook("claude", "SubagentStop", json!({ "agent_id": "helper" }))),
        3
    );
    assert_eq!(repo.read("../runs"), "");
    prompt(&repo, "The work has ended");
    is_sent_back(stop(&repo), "2 blockers");
}

#[test]
fn advisories_and_the_nudge_reach_the_agent_once_without_forcing_a_turn() {
    let repo = Repo::configured(&check(
        "format",
        "for file in read.txt unread.txt a.py; do echo tidy > $file; done",
        "",
    ))
    .golden();
    repo.write("read.txt", "")
        .write("unread.txt", "")
        .write("b.py", "untidy\n")
        .commit();
    prompt(&repo, "One");
    repo.hook(
        "claude",
        "PreToolUse",
        json!({ "tool_name": "Read", "tool_input": { "file_path": repo.root.join("read.txt") } }),
    );
    repo.write("a.py", "new\n")
        .ingest("", sarif(&[("b.py", 1, "note")]));
    tells_the_person(stop(&repo), "no test ran");
    let context = prompt(&repo, "Two");
    has(
        &context,
        "/hookSpecificOutput/additionalContext",
        "Read them again before you edit: a.py, read.txt.",
    );
    has(&context, "/hookSpecificOutput/additionalContext", "b.py:1");
    assert_eq!(
        (stop(&repo), prompt(&repo, "Three")),
        (json!({}), json!({}))
    );
}

#[test]
fn a_deferral_lasts_for_the_conversation() {
    let repo = Repo::new().golden();
    repo.write("a.py", "untidy\n")
        .ingest("", sarif(&[("a.py", 1, "note")]));
    let id = repo.gate("").id(0);
    prompt(&repo, "One");
    repo.agent()
        .ok(&format!("mark {id} defer"))
        .says("until the open conversation ends");
    repo.gate("").passes();
    repo.hook("claude", "SessionEnd", json!({}));
    repo.gate("").is("pass", &["advisory a.py:1 live"]);
}

#[test]
fn a_reply_that_was_never_written_out_does_not_count() {
    let repo = Repo::configured(&check("test", "false", "")).golden();
    prompt(&repo, "One");
    let mut hook = repo
        .write("a.py", "")
        .command("hook claude")
        .stdin(Stdio::piped())
        .stdout(std::fs::File::create("/dev/full").unwrap())
        .spawn()
        .unwrap();
    hook.stdin
        .take()
        .unwrap()
        .write_all(repo.payload("Stop", json!({})).as_bytes())
        .unwrap();
    Run::wait(hook).exits(0);
    is_sent_back(stop(&repo), "test");
}

#[test]
fn the_gate_ends_before_the_agents_timeout() {
    let repo = Repo::configured(&check("slow", "sleep 300", "")).golden();
    repo.ok("init claude");
    repo.sh("sed -i 's/600/4/' .claude/settings.local.json");
    tells_the_person(stop(repo.write("a.py", "")), "unverified");
}

#[test]
fn a_killed_hook_leaves_no_child_and_the_next_one_says_so() {
    let repo = Repo::configured(&check(
        "test",
        "[ -e ../pid ] || { echo $$ > ../pid; exec sleep 300; }",
        "",
    ))
    .golden();
    prompt(&repo, "One");
    let mut hook = repo
        .write("a.py", "")
        .command("hook claude")
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    hook.stdin
        .take()
        .unwrap()
        .write_all(repo.payload("Stop", json!({})).as_bytes())
        .unwrap();
    eventually(|| !repo.read("../pid").is_empty());
    signal(&hook, Signal::KILL);
    Run::wait(hook);
    eventually(|| !is_running(&repo, "../pid"));
    tells_the_person(prompt(&repo, "Two"), "was killed");
    assert_eq!(
        (stop(&repo), repo.events("check_finished").len()),
        (json!({}), 1)
    );
}

#[test]
fn lanelogs_own_failure_is_told_and_traps_nobody() {
    let repo = Repo::configured("[gaet]\n").unaudited();
    tells_the_person(prompt(&repo, "One"), "nearest known key is `gate`");
    tells_the_person(stop(&repo), "unverified");
    is_sent_back(stop(repo.write("a.py", leak(1))), "a.py:2");
    repo.write(".git/lanelog/key", "short");
    tells_the_person(stop(&repo), "key");
    tells_the_person(
        Run::of(&mut repo.command("hook gemini"), "not JSON")
            .exits(0)
            .json(),
        "not JSON",
    );
}

#[test]
fn a_hook_ignores_what_is_not_its_business() {
    let repo = Repo::new();
    assert_eq!(
        [
            repo.hook("claude", "Notification", json!({})),
            stop(&repo.at("home"))
        ],
        [json!({}), json!({})]
    );
    assert!(!repo.store().exists());
    let cut = repo
        .write("a.py", leak(1))
        .payload("Stop", json!({ "last_assistant_message": "HALF" }))
        .replace("HALF", "\\ud83d");
    is_sent_back(
        Run::of(&mut repo.command("hook claude"), &cut).json(),
        "a.py:2",
    );
}

#[test]
fn two_conversations_keep_apart_and_prompts_can_be_kept_out() {
    let repo = Repo::configured("[record]\nprompts = false\n");
    prompt(&repo, "A private wish");
    repo.write("a.py", leak(1));
    repo.hook("claude", "SessionStart", json!({ "session_id": "two" }));
    assert_eq!(
        repo.hook(
            "claude",
            "Stop",
            json!({ "session_id": "two", "last_assistant_message": "A private answer" })
        ),
        json!({})
    );
    is_sent_back(stop(&repo), "a.py:2");
    assert_eq!(
        (
            repo.list("view sessions").len(),
            repo.sh("ls .git/lanelog/texts")
        ),
        (2, String::new())
    );
}

#[test]
fn the_work_of_a_turn_that_was_cut_off_is_checked_at_the_next_stop() {
    let repo = Repo::configured(&check("test", "false", "")).golden();
    prompt(&repo, "One");
    repo.write("a.py", "");
    prompt(&repo, "Two");
    is_sent_back(stop(&repo), "test");
    repo.ok("replay --until 999").says("strikes");
    prompt(&repo, "Three");
    assert_eq!(stop(&repo), json!({}));
}

#[test]
fn a_commit_is_the_agents_in_a_rebase_and_on_a_branch_that_it_left() {
    let repo = Repo::new();
    repo.sh(
        "git switch -qc other; echo theirs > a.py; git add .; git commit -qm theirs; git switch \
         -q main",
    );
    repo.write("a.py", "ours\n").commit();
    prompt(&repo, "One");
    repo.sh("git switch -qc aside");
    repo.write("b.py", leak(2))
        .commit()
        .sh("git switch -q main");
    is_sent_back(stop(&repo), "b.py:2");
    repo.try_sh("git branch -qD aside; git rebase other")
        .exits(1);
    repo.write("a.py", leak(1))
        .sh("git add a.py; GIT_EDITOR=true git rebase --continue");
    is_sent_back(stop(&repo), "1 blocker.");
}

#[test]
fn amending_or_pulling_does_not_make_an_old_fault_the_agents() {
    let repo = Repo::configured(&check("test", "[ ! -e red ]", "")).golden();
    repo.write("a.py", leak(1))
        .commit()
        .sh("git clone -q . ../theirs");
    repo.at("theirs").write("red", "").commit();
    prompt(&repo, "Pull");
    repo.sh("git pull -q ../theirs main");
    assert_eq!(stop(&repo), json!({}));
    repo.sh("git reset -q --hard HEAD~1; git commit -q --amend -m reworded");
    assert_eq!(stop(&repo), json!({}));
}

#[test]
fn the_project_is_gated_when_the_agent_stops_in_another_repository() {
    let repo = Repo::new();
    repo.write("a.py", leak(1)).sh("git init -q vendor");
    is_sent_back(
        stop(
            &repo
                .at("repo/vendor")
                .with("CLAUDE_PROJECT_DIR", repo.root.to_str().unwrap()),
        ),
        "a.py:2",
    );
}

#[test]
fn what_background_work_writes_after_the_stop_is_checked_at_the_next() {
    let repo = Repo::configured(&check("test", "test ! -e red", "")).golden();
    let waiting = json!({ "stop_hook_active": false, "background_tasks": [{}] });
    prompt(&repo, "Start a server");
    repo.hook("claude", "Stop", waiting.clone());
    prompt(&repo, "A question");
    stop(&repo);
    assert!(repo.events("check_finished").is_empty());
    repo.ok("show last")
        .says("test not run (this turn changed nothing)");

    prompt(&repo, "Delegate");
    repo.hook("claude", "Stop", waiting);
    repo.write("red", "");
    prompt(&repo, "The work has ended");
    is_sent_back(stop(&repo), "1 blocker");
}

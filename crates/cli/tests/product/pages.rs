//! What the dashboard's pages say, where that takes many sessions or an exact comparison.

use serde_json::{Value, json};

use crate::support::clients::{Web, as_text};
use crate::support::hooks::{prompt, stop, turn};
use crate::support::lanes::conducted;
use crate::support::reports::sarif;
use crate::support::runs::*;
use crate::support::*;

fn newest_session(web: &Web, kind: &str) -> String {
    let sessions = web.get("/sessions")["items"].clone();
    let mut sessions = sessions.as_array().unwrap().iter();
    let session = sessions.find(|session| session["kind"] == kind).unwrap();
    format!("/ui/sessions/{}", session["id"].as_str().unwrap())
}

/// What the replay of a session says that its agent was told, in order.
fn replayed_messages(web: &Web, session: &str) -> Vec<String> {
    let mut messages = Vec::new();
    for step in 1.. {
        let page = web.page(&format!("{session}/replay?step={step}"));
        let shown = page.split("<pre class=\"card told\">").skip(1);
        messages.extend(shown.map(|rest| as_text(rest.split_once("</pre>").unwrap().0)));
        if !page.contains("id=\"next\"") {
            break;
        }
    }
    messages
}

#[test]
fn replay_shows_what_the_hooks_really_printed_and_nothing_else() {
    let repo = Repo::new();
    prompt(&repo, "one");
    let sent_back = repo
        .write("a.py", leak(1))
        .hook("claude", "Stop", json!({}));
    repo.write("a.py", "untidy\n")
        .ingest("", sarif(&[("a.py", 1, "note")]));
    assert_eq!(stop(&repo)["decision"], Value::Null);
    let with_prompt = prompt(&repo, "two");
    stop(&repo);
    let web = Web::start(&repo, "");
    assert_eq!(
        json!(replayed_messages(
            &web,
            &newest_session(&web, "conversation")
        )),
        json!([
            sent_back["reason"],
            with_prompt["hookSpecificOutput"]["additionalContext"]
        ])
    );

    let commit = json!({ "tool_name": "Bash", "tool_input": { "command": "git commit -am x" } });
    let refusal = repo
        .write("README.md", leak(2))
        .hook("claude", "PreToolUse", commit);
    assert_eq!(
        json!(replayed_messages(&web, &newest_session(&web, "gate"))),
        json!([refusal["hookSpecificOutput"]["permissionDecisionReason"]])
    );
}

#[test]
fn replay_shows_each_prompt_of_a_run_as_its_agent_read_it() {
    let script = "[ $LANELOG_ROUND = 1 ] && echo bad > a.txt || echo good $LANELOG_ROUND > a.txt";
    let repo = with_agent(script, &check("test", IS_GOOD, ""));
    let approval = repo.json("run Paint")["approval"]["id"].clone();
    let web = Web::start(&repo, "");
    let comment = json!({ "path": "a.txt", "line": 1, "quote": "good\n2", "text": "Darker." });
    let answer = json!({ "decision": "revise", "comments": [comment] });
    web.post(
        &format!("/approvals/{}", approval.as_str().unwrap()),
        answer,
        200,
    );
    let session = newest_session(&web, "run");
    eventually(|| web.text_of(&session).contains("+good 3"));
    let told = ["1", "2", "3"].map(|round| repo.read(&format!("../told-{round}")));
    assert_eq!(replayed_messages(&web, &session), told);
    assert!(told[2].ends_with("Revise your work:\nOn a.txt, line 1:\n> good 2\nDarker.\n"));
}

#[test]
fn home_counts_all_that_waits_and_leads_to_each() {
    let repo = conducted("");
    repo.sh("for n in $(seq 22); do lanelog run \"echo $n > $n\" --worktree || true; done");
    let web = Web::start(&repo, "");
    let cards = |page: &str| page.matches("id=\"approval-").count();
    let home = web.page("/");
    assert!(home.contains("(22) Home") && cards(&home) == 22);
    let last = web.page("/?limit=11&offset=11");
    assert!(web.page("/?limit=11").contains("rel=\"next\""));
    assert!(cards(&last) == 11 && !last.contains("rel=\"next\""));
}

#[test]
fn exactly_one_full_page_has_no_next() {
    let repo = Repo::new();
    let lines = Vec::from_iter((1..=50).map(|line| ("a.py", line, "note")));
    repo.write(
        "a.py",
        String::from_iter((0..50).map(|line| format!("line {line}\n"))),
    );
    repo.ingest("", sarif(&lines));
    repo.gate("");
    let web = Web::start(&repo, "");
    assert!(!web.page("/ui/findings").contains("rel=\"next\""));
    assert!(web.page("/ui/findings?limit=49").contains("rel=\"next\""));
    assert_eq!(web.get("/findings")["next_offset"], Value::Null);
}

#[test]
fn a_long_timeline_shows_its_newest_events_and_leads_to_the_first() {
    let repo = Repo::new();
    for number in 0..40 {
        prompt(&repo, &format!("number-{number} please"));
        repo.write("a.txt", number.to_string());
        stop(&repo);
    }
    let web = Web::start(&repo, "");
    let session = newest_session(&web, "conversation");
    let timeline = |query: &str| {
        let page = web.page(&format!("{session}{query}"));
        as_text(page.split_once("id=\"timeline\"").unwrap().1)
    };
    let newest = timeline("");
    assert!(newest.contains("number-39") && newest.contains("Earlier events"));
    assert!(!newest.contains("number-0 ") && timeline("?after=0").contains("number-0 "));
}

#[test]
fn a_command_that_will_have_no_effect_is_answered_with_a_warning() {
    let repo = with_agent("echo good > a.txt", "");
    let approval = repo.json("run Go")["approval"]["id"].clone();
    let web = Web::start(&repo, "");
    repo.write("a.txt", "edited since\n");
    let path = format!("/approvals/{}", approval.as_str().unwrap());
    let answer = web.post(&path, json!({ "decision": "approve" }), 200);
    mentions(&answer["warning"], "Nothing was approved");

    let id = repo.write("a.py", leak(1)).gate("").id(0);
    let path = format!("/findings/{id}/mark");
    let mark =
        |web: &Web, disposition: &str| web.post(&path, json!({ "disposition": disposition }), 200);
    mentions(&mark(&web, "suppress")["warning"], "It still blocks");
    assert_eq!(mark(&web, "clear"), json!({ "ok": true }));
    let agents = Web::start(&repo.agent(), "");
    mentions(
        &mark(&agents, "false-positive")["warning"],
        "This is a proposal",
    );
    let proposed_at = &repo.list("view marks")[0]["at"];
    let confirmation = json!({ "disposition": "false-positive", "proposed_at": proposed_at });
    assert_eq!(agents.post(&path, confirmation, 403)["code"], "person_only");
    repo.ok(&format!("mark {id} false-positive --share"));
    mentions(&mark(&web, "clear")["warning"], "still in force");
}

#[test]
fn an_undo_is_refused_when_it_would_do_other_than_was_shown() {
    let repo = Repo::new();
    turn(&repo, "echo 1 > a; echo 2 > b");
    let web = Web::start(&repo, "");
    let session = newest_session(&web, "conversation");
    let page = web.page(&format!("{session}/undo?turn=1"));
    let fields = page
        .split_once("data-fields=\"")
        .unwrap()
        .1
        .split_once('"')
        .unwrap()
        .0;
    let shown: Value = serde_json::from_str(&as_text(fields)).unwrap();
    let undo = format!("{}/undo", &session["/ui".len()..]);
    repo.sh("rm b");
    mentions(
        &web.post(&undo, shown, 409)["message"],
        "the files have changed",
    );
    web.post(&undo, json!({ "turn": 1 }), 200);
    assert_eq!(repo.sh("git status --porcelain"), "");
}

#[test]
fn a_file_that_a_huge_diff_leaves_out_is_named_and_can_be_shown_alone() {
    let repo = conducted("");
    let huge = "yes $(printf %01000d 0) | head -n 18000 > a; cp a c; echo needle > b";
    repo.run(&format!("run '{huge}'")).exits(2);
    let web = Web::start(&repo, "");
    let session = newest_session(&web, "run");
    assert!(
        web.text_of(&session)
            .contains("The diff below lacks some or all of a, b, c.")
    );
    let alone = web.text_of(&format!("{session}?only=b"));
    assert!(alone.contains("+needle") && !alone.contains("Approve"));
}

#[test]
fn stats_count_the_clone_or_the_team() {
    let repo = Repo::new().published();
    let other = repo.teammate("other");
    turn(&other, "echo 1 > a");
    other.ok("share push --yes");
    turn(&repo, "echo 1 > b");
    repo.ok("share pull");
    let web = Web::start(&repo, "");
    assert!(web.text_of("/ui/stats").contains("1 of 1gated turns"));
    assert!(
        web.text_of("/ui/stats?scope=team")
            .contains("2 of 2gated turns")
    );
}

#[test]
fn a_diff_keeps_its_line_numbers_past_a_key_and_shows_what_is_not_text() {
    let repo = with_agent(
        "cp ../key a.py; printf 'caf\\350\\n' > b; ln -sfn b link",
        "",
    );
    let body = String::from_iter((0..4).map(|seed| noise(seed, 64) + "\n"));
    let armour = |edge: &str| format!("-----{edge} RSA PRIVATE KEY-----\n");
    repo.write(
        "../key",
        [armour("BEGIN"), body, armour("END"), "after\n".into()].concat(),
    );
    repo.write("b", b"caf\xe9\n").sh("ln -s README.md link");
    repo.commit().run("run Go --max-rounds 1").exits(2);
    let web = Web::start(&repo, "");
    let session = newest_session(&web, "run");
    for query in ["", "?turn=1"] {
        let page = web.text_of(&format!("{session}{query}"));
        for words in [
            "5+[redacted:",
            "7+after",
            r"-caf\xe9",
            r"+caf\xe8",
            "a symbolic link",
        ] {
            assert!(page.contains(words), "no `{words}` in {page}");
        }
    }
    repo.ok("show last --diff").omits(&noise(2, 64)[1..]);
}

#[test]
fn a_commit_that_failed_waits_on_home_and_is_resumed() {
    let repo = conducted("");
    repo.sh("git config commit.gpgsign true; git config gpg.program false");
    repo.closes(
        "run 'echo 1 > a' --worktree --approval on-green",
        "error",
        4,
    );
    let web = Web::start(&repo, "");
    let home = web.text_of("/");
    assert!(home.contains("its commit failed") && home.contains("Resume"));
    repo.sh("git config commit.gpgsign false");
    let session = newest_session(&web, "run");
    web.post(
        &format!("{}/resume", &session["/ui".len()..]),
        json!({}),
        200,
    );
    eventually(|| web.page("/").contains(">success<"));
}

#[test]
fn a_rejected_plan_and_open_or_undone_turns_say_so() {
    let repo = conducted("");
    repo.agent().run("lane add a --owns a --brief true");
    repo.run(&format!("reject {}", repo.list("approvals")[0]["id"]));
    turn(&repo, "echo 1 > a");
    turn(&repo, "echo 2 > a");
    let web = Web::start(&repo, "");
    assert!(
        web.page(&newest_session(&web, "plan"))
            .contains(">rejected<")
    );
    let session = newest_session(&web, "conversation");
    assert!(
        web.text_of(&format!("{session}/undo?turn=1"))
            .contains("--turn 1 --path FILE")
    );
    repo.ok("undo");
    prompt(&repo, "More");
    repo.write("b", "early\n");
    let page = web.text_of(&session);
    for words in [
        "Undo was used",
        "This turn has not ended",
        "+early",
        "No gate has judged",
    ] {
        assert!(page.contains(words), "no `{words}` in {page}");
    }
}

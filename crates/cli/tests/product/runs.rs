//! Runs: rounds, approvals, budgets and recovery.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::runs::*;
use crate::support::*;

const MENDS_IT: &str = "if [ $LANELOG_ROUND = 1 ]; then echo bad > a.txt; else echo good > a.txt; \
                        fi; echo Done in $LANELOG_ROUND.";
const WRITES_IT: &str = "echo good > a.txt";
/// Notes its own id and a detached child's, and works for ever unless `../go` exists.
const HANGS: &str =
    "[ -e ../go ] || { setsid sleep 300 & echo $! > ../pid; wait; }; echo good > a.txt";

fn approval(envelope: &Value) -> &str {
    envelope["approval"]["id"].as_str().unwrap()
}

fn hanging(repo: &Repo, arguments: &str) -> std::process::Child {
    let child = repo
        .command(&format!("run Go -o json {arguments}"))
        .spawn()
        .unwrap();
    eventually(|| !repo.read("../pid").is_empty());
    child
}

#[test]
fn a_blocked_round_goes_back_and_the_next_succeeds() {
    let repo = with_agent(MENDS_IT, &check("test", IS_GOOD, "")).golden();
    repo.write("mine.py", leak(1));
    let envelope = repo.closes("run 'Make it good' --approval on-green", "success", 0);
    assert_eq!(
        envelope["deliverable"],
        json!({ "summary": "Done in 2.", "files": ["a.txt"], "commit": null, "branch": null })
    );
    assert_eq!(
        json!([
            envelope["stage"],
            envelope["rounds"],
            envelope["witness"]["status"]
        ]),
        json!(["done", 2, "sandbox_reproduced"])
    );
    assert_eq!(repo.read("../told-1"), "Make it good\n");
    assert!(
        repo.read("../told-2")
            .starts_with("Make it good\n\nlanelog: blocked.")
            && repo.read("../told-2").contains("it is not good")
    );
    let stages: Vec<Value> = repo
        .events("stage_changed")
        .iter()
        .map(|change| change["stage"].clone())
        .collect();
    assert_eq!(
        stages,
        [
            "working",
            "verifying",
            "working",
            "verifying",
            "awaiting_approval",
            "done"
        ]
    );
    assert_eq!(
        repo.events("model_call_started")
            .iter()
            .map(|call| &call["operation"])
            .collect::<Vec<_>>(),
        ["work", "revise"]
    );
    assert_eq!(
        repo.events("session_started")[0]["environment"]["sandbox"]["mode"],
        "landlock"
    );
    repo.ok(&format!(
        "verify --head {}",
        envelope["witness"]["log_head"]
    ));

    repo.sh("rm -r .git/lanelog/cache");
    assert_eq!(
        repo.list("view envelopes")[0].to_string(),
        envelope.to_string()
    );
    repo.ok("show last")
        .says("Round 2")
        .says("by the policy on-green");
    repo.ok("show last --diff").says("+good").omits("mine.py");
    repo.ok("export last --to ../run.bundle");
    repo.at("home")
        .with("PATH", "/nowhere")
        .ok("--store ../run.bundle wait last")
        .says("Round 1")
        .says("test failed")
        .says("passed in the sandbox, on exactly these files");
    repo.ok("replay ../run.bundle");
}

#[test]
fn with_nobody_to_ask_it_halts_and_only_a_person_answers() {
    let repo = with_agent(WRITES_IT, "").golden();
    repo.run("run Go")
        .exits(2)
        .says("lanelog approve ")
        .says("--approval on-green");
    let open = repo.list("approvals");
    assert_eq!(
        json!([open.len(), open[0]["answerable_by"], open[0]["decisions"]]),
        json!([1, ["human"], ["approve", "reject", "revise"]])
    );
    let id = open[0]["id"].as_str().unwrap();
    let session = &open[0]["session"];
    repo.agent()
        .refuses(&format!("approve {id}"), "person_only");
    repo.refuses("supply-input last more", "wrong_stage");
    repo.refuses(&format!("revise {id} ' '"), "usage");
    assert_eq!(
        repo.closes("resume last", "waiting_for_input", 2),
        repo.closes(&format!("wait {session}"), "waiting_for_input", 2)
    );
    let envelope = repo.closes(&format!("approve {}", &id[..5]), "success", 0);
    assert_eq!(
        json!([
            envelope["witness"]["status"],
            envelope["witness"]["reason"],
            envelope["reason"]
        ]),
        json!(["provisional", "no check ran", null])
    );
    repo.refuses(&format!("revise {id} again"), "approval_closed");
    repo.refuses("cancel last", "wrong_stage");
    assert_eq!(
        (
            repo.list("approvals").len(),
            repo.list("view envelopes").len(),
            repo.events("agent_finished").len()
        ),
        (0, 2, 1)
    );
}

#[test]
fn out_of_rounds_a_person_may_revise_override_or_reject() {
    let repo = with_agent(
        "echo bad $LANELOG_SESSION > a.txt",
        &check("test", IS_GOOD, ""),
    )
    .golden();
    let halted = repo.closes(
        "run Go --max-rounds 2 --approval on-green",
        "waiting_for_input",
        2,
    );
    assert_eq!(
        json!([
            halted["rounds"],
            halted["approval"]["verdict"],
            halted["findings"][0]["rule"]
        ]),
        json!([2, "blocked", "test"])
    );
    let again = repo.closes(
        &format!("revise {} 'Try harder'", approval(&halted)),
        "waiting_for_input",
        2,
    );
    assert!(
        again["rounds"] == 3
            && repo.read("../told-3").contains("Try harder")
            && repo.read("../told-3").matches("lanelog: blocked").count() == 1
    );
    let accepted = repo.closes(&format!("approve {}", approval(&again)), "success", 0);
    assert_eq!(
        (
            &accepted["witness"]["status"],
            &repo.events("approval_resolved")[1]["override"]
        ),
        (&json!("provisional"), &json!(true))
    );
    repo.ok(&format!("explain {}", halted["findings"][0]["id"]))
        .says("at an approval");
    repo.commit()
        .ok("show --commit HEAD")
        .says("Overridden at an approval by Tester");

    let other = repo.closes("run Go --max-rounds 1", "waiting_for_input", 2);
    mentions(
        &repo.closes(&format!("reject {}", approval(&other)), "refused", 1)["reason"],
        "rejected by Tester",
    );
    repo.run(&format!("diff {} last", halted["session"]))
        .exits(1)
        .says("envelope.closure");
    assert!(repo.read("a.txt").starts_with("bad"));
}

#[test]
fn unrunnable_checks_go_to_an_approval_at_once() {
    let repo = with_agent(
        WRITES_IT,
        &format!(
            "{}[[checks]]\nname = \"gone\"\ncommand = [\"no-such-program\"]\n",
            check("red", "false", "")
        ),
    )
    .golden();
    let halted = repo.closes("run Go --approval on-green", "waiting_for_input", 2);
    assert_eq!(
        json!([halted["rounds"], halted["witness"]["checks"]["overall"]]),
        json!([1, "unrunnable"])
    );
    assert_eq!(
        repo.ok("cancel last -o json").json()["closure"],
        "cancelled"
    );
    assert!(repo.list("approvals").is_empty());
}

#[test]
fn an_approval_lapses_when_the_files_change() {
    let repo = with_agent(WRITES_IT, &check("test", IS_GOOD, "")).golden();
    let first = repo.closes("run Go", "waiting_for_input", 2);
    let second = repo.write("a.txt", "good, and edited\n").closes(
        &format!("approve {}", approval(&first)),
        "waiting_for_input",
        2,
    );
    assert_ne!(
        first["approval"]["artifact"]["hash"],
        second["approval"]["artifact"]["hash"]
    );
    assert_eq!(
        (
            repo.events("check_finished").len(),
            &repo.events("approval_resolved")[0]["decision"]
        ),
        (2, &json!("lapsed"))
    );
    assert_eq!(
        repo.closes(&format!("approve {}", approval(&second)), "success", 0)["witness"]["status"],
        "sandbox_reproduced"
    );
}

#[test]
fn files_that_a_check_rewrites_are_gated_once_more() {
    let repo = with_agent(WRITES_IT, &check("format", "echo tidy > a.txt", "")).golden();
    assert_eq!(
        repo.closes("run Go --approval on-green", "success", 0)["witness"]["status"],
        "sandbox_reproduced"
    );
    repo.write(
        "lanelog.toml",
        repo.read("lanelog.toml").replace("tidy >", "tidy >>"),
    );
    let restless = repo.closes("run Go --approval on-green", "waiting_for_input", 2);
    mentions(&restless["witness"]["reason"], "not exactly those");
    assert_eq!(restless["approval"]["verdict"], "unverified");
    assert_eq!(repo.events("check_finished").len(), 4);
}

#[test]
fn a_named_policy_approves_within_its_bounds_and_can_be_tried_on_the_past() {
    let repo = with_agent("echo $LANELOG_SESSION > $(cat ../told-1)", "").golden();
    let policy = "[approvals.docs]\npaths = [\"*.md\"]\nexcept = [\"README.md\"]\nmax_files = \
                  1\n[approvals.strict]\nreproduced = true\n";
    repo.write("../home/.config/lanelog/policy.toml", policy)
        .closes("run notes.md --approval docs", "success", 0);
    for arguments in [
        "a.rs --approval docs",
        "README.md --approval docs",
        "b.md --approval strict",
        "c.md",
    ] {
        repo.closes(&format!("run {arguments}"), "waiting_for_input", 2);
    }
    repo.refuses("run Go --approval nobody", "unknown_policy");
    repo.write("../broken.toml", "aproval = 1\n")
        .run("run Go --policy ../broken.toml")
        .exits(4)
        .says("nearest known key is `approval`");
    let outcome = repo
        .write(
            "../other.toml",
            "approval = \"on-green\"\n[approvals.docs]\npaths = [\"*.rs\"]\n",
        )
        .run("replay --with-policy ../other.toml -o json")
        .exits(1)
        .json();
    let answers: Vec<&Value> = outcome["diverged"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| &step["replayed"]["approval"])
        .collect();
    assert_eq!(
        (answers, outcome["unknown"].as_array().unwrap().len()),
        (
            vec![&json!("asked"), &json!("approved"), &json!("approved")],
            1
        )
    );
}

#[test]
fn a_question_waits_for_its_answer() {
    let repo = with_agent(
        "grep -q blue ../told-$LANELOG_ROUND || { echo 'Which colour?'; exit 10; }",
        "[record]\nprompts = false\n",
    )
    .golden();
    let asked = repo.closes(
        "run 'A private wish' --approval on-green --max-rounds 1",
        "waiting_for_input",
        3,
    );
    assert_eq!(
        [&asked["question"], &asked["stage"]],
        ["Which colour?", "awaiting_input"]
    );
    repo.closes("supply-input last blue", "success", 0);
    assert_eq!(
        repo.read("../told-2"),
        "A private wish\n\nYou asked:\nWhich colour?\n\nThe answer:\nblue\n"
    );
    repo.assert_store_lacks("A private wish");
}

#[test]
fn an_agent_that_gives_up_fails_or_cannot_run() {
    let repo = with_agent(
        "echo >> ../starts; echo broken >&2; exit $(cat ../told-1)",
        "[agents.gone]\ncommand = [\"no-such-program\"]\n",
    )
    .golden();
    repo.closes("run 30 --agent mine", "refused", 1);
    let failed = repo.closes("run 7 --agent mine", "error", 4);
    mentions(&failed["reason"], "failed 3 times: it exited 7: broken");
    assert_eq!(
        (repo.read("../starts").len(), &failed["rounds"]),
        (4, &json!(1))
    );
    mentions(
        &repo.closes("run Go --agent gone", "error", 4)["reason"],
        "was not found",
    );
    repo.refuses("run Go", "unknown_agent");
    repo.refuses("run Go --agent mine --max-tokens 9", "budget_unsupported");
    repo.refuses("run Go --agent codex --max-cost 1", "budget_unsupported");
    repo.refuses("run ' ' --agent mine", "usage");
    repo.with("TMPDIR", "/nowhere")
        .closes("run Go --agent mine", "error", 4);
}

#[test]
fn a_time_budget_warns_and_then_ends_the_whole_tree() {
    let repo = with_agent(HANGS, "").golden();
    mentions(
        &repo.closes("run Go --max-time 1s", "cancelled", 5)["reason"],
        "time budget",
    );
    assert!(!is_running(&repo, "../pid") && repo.events("budget_warning").len() == 1);
    repo.write(
        "lanelog.toml",
        repo.read("lanelog.toml") + "[session]\nidle_timeout = \"300ms\"\n",
    );
    mentions(
        &repo.closes("run Go", "cancelled", 5)["reason"],
        "idle_timeout",
    );
}

#[test]
fn waiting_for_a_person_is_not_on_the_clock_and_a_check_is() {
    let repo = with_agent(WRITES_IT, &check("test", "[ ! -e slow ] || sleep 300", "")).golden();
    let halted = repo.closes("run Go --max-time 3s", "waiting_for_input", 2);
    repo.sh("sleep 3.1");
    let revised = repo.closes(
        &format!("revise {} More", approval(&halted)),
        "waiting_for_input",
        2,
    );
    repo.write("slow", "").closes(
        &format!("revise {} More", approval(&revised)),
        "cancelled",
        5,
    );
}

#[test]
fn ctrl_c_and_cancel_end_it_with_an_envelope() {
    let repo = with_agent(HANGS, "").golden();
    let child = hanging(&repo, "");
    repo.run("run Other").exits(4).says("--worktree");
    repo.refuses("run Other", "worktree_busy");
    signal(&child, Signal::INT);
    assert_eq!(Run::wait(child).exits(130).json()["closure"], "cancelled");
    repo.sh("rm ../pid");
    let child = hanging(&repo, "");
    let status = repo.json("status");
    assert_valid(&validator("status"), &status);
    assert_eq!(
        json!([status["stage"], status["interrupted"]]),
        json!(["working", false])
    );
    assert_eq!(
        repo.ok("cancel last -o json").json(),
        Run::wait(child).exits(1).json()
    );
    assert!(!is_running(&repo, "../pid"));
}

#[test]
fn a_killed_run_resumes_without_repeating_a_finished_round() {
    let repo = with_agent(
        &format!("echo $LANELOG_ROUND >> ../rounds; [ $LANELOG_ROUND = 1 ] && exit; {HANGS}"),
        &check("test", IS_GOOD, ""),
    )
    .golden();
    let child = hanging(&repo, "--approval on-green");
    signal(&child, Signal::KILL);
    Run::wait(child);
    eventually(|| !is_running(&repo, "../pid"));
    repo.ok("status last")
        .says("interrupted while working")
        .says("lanelog resume");
    repo.refuses("wait last", "run_interrupted");
    assert_eq!(
        repo.write("../go", "").closes("resume last", "success", 0)["rounds"],
        2
    );
    assert_eq!(repo.read("../rounds"), "1\n2\n2\n");
}

#[test]
fn a_kill_at_any_moment_can_be_resumed() {
    let repo = with_agent(MENDS_IT, &check("test", IS_GOOD, ""));
    for step in 0..25 {
        repo.sh("rm -f a.txt");
        let arguments = format!("run Go --approval on-green --key {step}");
        let child = repo.command(&arguments).spawn().unwrap();
        std::thread::sleep(std::time::Duration::from_millis(step * 12));
        signal(
            &child,
            if step % 2 == 0 {
                Signal::KILL
            } else {
                Signal::TERM
            },
        );
        Run::wait(child);
        assert_eq!(repo.closes(&arguments, "success", 0)["rounds"], 2);
    }
    assert_eq!(repo.list("view envelopes").len(), 25);
}

#[test]
fn a_detached_run_is_waited_for_and_its_key_names_it() {
    let repo = with_agent(
        "echo >> ../starts; until [ -e ../go ]; do sleep 0.02; done; echo good > a.txt",
        "",
    );
    let detach = || {
        Run::of(
            &mut repo
                .at("home")
                .command("-C ../repo run - --detach --key one --approval on-green"),
            "From a pipe",
        )
        .exits(0)
        .out
    };
    let session = detach();
    assert_eq!(detach(), session);
    let envelope = repo
        .write("../go", "")
        .closes(&format!("wait {session}"), "success", 0);
    assert_eq!(repo.closes("run Other --key one", "success", 0), envelope);
    assert_eq!(
        [repo.read("../starts"), repo.read("../told-1")],
        ["\n", "From a pipe\n"]
    );
    repo.refuses("run Go --detach --agent nobody", "unknown_agent");
}

#[test]
fn a_worktree_run_delivers_a_commit_and_leaves_the_checkout_alone() {
    let hook = "mkdir -p hooks; printf '#!/bin/sh\\ntouch $HOME/ran' > hooks/post-commit; chmod \
                +x hooks/post-commit";
    let repo = with_agent(
        &format!("{WRITES_IT}; mv README.md é.md; {hook}"),
        &check("test", IS_GOOD, ""),
    )
    .golden();
    repo.write("mine.txt", "")
        .sh("git config core.hooksPath hooks");
    let halted = repo.closes("run 'Make it good' --worktree", "waiting_for_input", 2);
    repo.ok("gc").says("Nothing to remove");
    let envelope = repo.closes(&format!("approve {}", approval(&halted)), "success", 0);
    let deliverable = &envelope["deliverable"];
    let branch = envelope["deliverable"]["branch"].as_str().unwrap();
    assert_eq!(
        json!([deliverable["files"], envelope["witness"]["status"]]),
        json!([
            ["README.md", "a.txt", "hooks/post-commit", "é.md"],
            "sandbox_reproduced"
        ])
    );
    assert_eq!(
        deliverable["commit"],
        repo.sh(&format!("git rev-parse {branch}"))
    );
    assert_eq!(
        [
            repo.sh(&format!("git log -1 --format=%s {branch}")),
            repo.sh("git status --short")
        ],
        ["Make it good", "?? mine.txt"]
    );
    assert!(!repo.outside("home/ran").exists());
    repo.ok(&format!("show --commit {branch}"));
    repo.ok("gc").says("Nothing to remove");
    repo.sh(&format!("git -c core.hooksPath=none merge -q {branch}"));
    repo.ok("gc").says("the worktree");
    assert_eq!(
        repo.sh(&format!(
            "git worktree list | wc -l; git show {branch}:a.txt"
        )),
        "1\ngood"
    );
}

#[test]
fn no_secret_of_a_run_is_stored_and_its_hooks_keep_out() {
    let stop = "echo '{\"hook_event_name\":\"Stop\"}' | lanelog hook claude > ../reply";
    let repo = with_agent(&format!("cp ../told-1 a.py; cat a.py; {stop}"), "");
    repo.closes(
        &format!("run 'key = {}' --max-rounds 1", token(1)),
        "waiting_for_input",
        2,
    );
    assert!(
        repo.read("a.py").contains(&token(1))
            && repo.read("../reply").is_empty()
            && repo.list("view sessions").len() == 1
    );
    repo.assert_store_lacks(&token(1));
    assert!(repo.try_sh("git cat-file -e $(git hash-object a.py)").code != 0);
}

#[test]
fn undoing_the_persons_uncommitted_work_is_shown_and_never_approved_by_policy() {
    let repo = with_agent(
        "git checkout -q README.md; rm mine.txt; echo good > a.txt",
        "",
    );
    repo.write("README.md", "Edited.\n")
        .write("mine.txt", "Mine.\n");
    let envelope = repo.closes("run fix --approval on-green", "waiting_for_input", 2);
    assert_eq!(
        envelope["deliverable"]["files"],
        json!(["README.md", "a.txt", "mine.txt"])
    );
    repo.ok("show last")
        .says("your uncommitted changes to README.md, mine.txt are gone");
}

#[test]
fn a_commit_that_lacks_what_the_checks_saw_is_provisional() {
    let repo = with_agent(
        "echo good > a.txt; touch made.out",
        &check("made", "test -f made.out", ""),
    );
    repo.write(".gitignore", "*.out\n").commit();
    let envelope = repo.closes("run fix --worktree --approval on-green", "success", 0);
    mentions(&envelope["witness"]["reason"], "git ignores");
    repo.ok("resume last -o jsonl").says("\"type\":\"closed\"");
}

#[test]
fn a_keyed_run_starts_over_what_a_kill_left_of_its_worktree() {
    let repo = with_agent("echo good > a.txt", "");
    repo.closes("run fix --worktree --key k", "waiting_for_input", 2);
    repo.sh("rm -r .git/lanelog");
    repo.closes(
        "run fix --worktree --key k --approval on-green",
        "success",
        0,
    );
}

#[test]
fn gc_keeps_what_an_open_run_still_needs() {
    let repo = with_agent("echo good >> a.txt", "");
    let approval = repo.closes("run fix", "waiting_for_input", 2)["approval"]["id"].clone();
    repo.ok("gc --older-than 0s");
    repo.closes(&format!("revise {approval} -more"), "waiting_for_input", 2);
    assert!(repo.read("../told-2").starts_with("fix"));
}

#[test]
fn wait_returns_when_an_idle_run_has_lost_its_process() {
    let repo = with_agent("true", "");
    let mut server = repo
        .command("serve jsonl")
        .stdin(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    eventually(|| repo.run("status").code == 0);
    server.kill().unwrap();
    server.wait().unwrap();
    repo.refuses("wait last", "run_interrupted");
}

#[test]
fn last_is_the_newest_run_for_a_command_that_only_a_run_takes() {
    let repo = with_agent(WRITES_IT, "");
    repo.run("run Go").exits(2);
    let approval = repo.list("approvals")[0]["id"].clone();
    repo.gate("").passes();
    repo.run("reject last").exits(4).says(&format!(
        "its open approval is {}",
        approval.as_str().unwrap()
    ));
    repo.closes("resume last", "waiting_for_input", 2);
    repo.ok("cancel last").says("cancelled");
}

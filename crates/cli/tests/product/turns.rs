//! Snapshots at the edges of turns: what they keep, whose edits they tell, and the diffs from them.

use serde_json::{Value, json};

use crate::support::hooks::*;
use crate::support::runs::with_agent;
use crate::support::*;

fn snapshots_have(repo: &Repo, text: &str) -> bool {
    repo.try_sh(&format!("grep -rqF {text} .git/lanelog-snapshots"))
        .code
        == 0
}

#[test]
fn a_diff_has_each_turns_work_and_nothing_from_between_them() {
    let repo = Repo::new().golden();
    repo.write("notes.txt", "before the agent\n");
    turn(&repo, "echo one > a.txt; echo agent >> README.md");
    repo.sh("echo mine > mine.txt; echo mine >> a.txt");
    turn(
        &repo,
        "echo two >> a.txt; git mv README.md GUIDE.md; git commit -qam moved",
    );
    repo.ok("show last --diff --turn 1")
        .says("+one")
        .says("+agent")
        .omits("two")
        .omits("before the agent");
    repo.ok("show last --diff --turn 2")
        .says("+two")
        .says("rename to GUIDE.md")
        .omits("+one")
        .omits("+mine");
    repo.ok("show last --diff")
        .says("+one")
        .says("+two")
        .omits("+mine")
        .omits("notes.txt");
    repo.ok("show last")
        .says("changed   README.md (modified), a.txt (added)")
        .says("by a person, not the agent: a.txt (modified), mine.txt (added)");
    repo.run("show last --diff --turn 3")
        .exits(4)
        .says("has no turn 3: it has 2 turns");
    turn(&repo, "true");
    repo.ok("show last --diff --turn 3")
        .says("No file was changed");
}

#[test]
fn a_secret_that_a_person_adds_between_turns_is_gated_and_not_the_agents() {
    let repo = Repo::new();
    turn(&repo, "true");
    repo.write("mine.py", leak(1));
    is_sent_back(turn(&repo, "true"), "mine.py:2");
    repo.ok("show last --diff").omits("mine.py");
    assert_eq!(repo.list("blame mine.py")[1]["origin"], "person");
}

#[test]
fn snapshots_lie_beside_the_store_for_their_owner_and_leave_git_alone() {
    let repo = Repo::new();
    repo.write(".gitignore", "*.log\n")
        .commit()
        .sh("echo x > stashed; git stash -qu");
    let key = format!(
        "-----BEGIN RSA {0} KEY-----\n{1}-----END RSA {0} KEY-----\n",
        "PRIVATE",
        (1..12)
            .map(|seed| noise(seed, 64) + "\n")
            .collect::<String>()
    );
    repo.write("key.pem", &key)
        .write("a.log", "ignored-words")
        .write("one", "same")
        .write("two", "same");
    let git = repo.git_files();
    prompt(&repo, "Work");
    repo.write("a.py", leak(1)).sh("sed -i 6d key.pem");
    stop(&repo);
    assert_eq!(repo.git_files(), git);
    assert!(snapshots_have(&repo, &token(1)) && !snapshots_have(&repo, "ignored-words"));
    assert_eq!(
        repo.sh("grep -rlx same .git/lanelog-snapshots | wc -l"),
        "1"
    );
    assert_eq!(repo.sh("find .git/lanelog-snapshots -perm /077"), "");
    for command in [
        "show last --diff",
        "-o json show last --diff",
        "blame a.py",
        "blame key.pem",
    ] {
        repo.ok(command)
            .says("[redacted:")
            .omits(&token(1))
            .omits(&noise(5, 64))
            .omits(&noise(6, 64));
    }
    repo.assert_store_lacks(&token(1));
    repo.ok("export last --to ../bundle");
    let bundle = std::fs::read(repo.outside("bundle")).unwrap();
    assert!(bundle.len() < 8000, "{}", bundle.len());
    repo.run("--store ../bundle show last --diff")
        .exits(4)
        .says("no bundle holds them");

    repo.agent()
        .run("gc --snapshots")
        .exits(4)
        .says("only a person");
    repo.ok("gc --snapshots --dry-run")
        .says("To remove: 2 snapshots");
    assert!(snapshots_have(&repo, &token(1)));
    repo.ok("gc --snapshots").says("Removed 2 snapshots");
    assert!(!repo.root.join(".git/lanelog-snapshots").exists());
    repo.run("show last --diff")
        .exits(4)
        .says("snapshots of that work are gone");
    repo.run("undo").exits(4).says("are gone");
    assert_eq!(repo.list("blame a.py")[0]["origin"], "agent");
}

#[test]
fn snapshots_can_be_turned_off() {
    let repo = Repo::configured("[record]\nsnapshots = false\n");
    repo.write("README.md", "private-words\n");
    tells_the_person(
        turn(&repo, "git checkout -q .; echo more-words > a.txt"),
        "was not kept",
    );
    assert!(!snapshots_have(&repo, "words"));
    repo.ok("show last --diff")
        .says("Not shown: a.txt: not kept");
    repo.run("undo").exits(4).says("snapshots are off");
}

#[test]
fn a_file_that_is_too_large_is_named_as_not_kept() {
    let repo = Repo::new();
    repo.sh("truncate -s 33M large.bin");
    turn(&repo, "truncate -s 34M large.bin; echo a > a.txt");
    repo.ok("show last")
        .says("too large for a snapshot: large.bin");
    repo.ok("show last --diff")
        .says("Not shown: large.bin: not kept")
        .says("+a");
    repo.run("undo").exits(1).says("large.bin  not kept");
    assert_eq!(repo.read("a.txt"), "a\n");
    repo.ok("undo --path a.txt");
    assert_eq!(
        repo.sh("ls; stat -c %s large.bin"),
        "README.md\nlarge.bin\n35651584"
    );
}

#[test]
fn init_tells_of_snapshots_and_a_new_store_does_not_tell_again() {
    let repo = Repo::new();
    let told = repo.ok("init claude");
    for words in [
        "14 days",
        "including any secrets",
        "record.snapshots = false",
        "gc --snapshots",
        "not kept",
    ] {
        assert!(told.out.contains(words), "{words}");
    }
    assert_eq!(prompt(&repo, "Work"), json!({}));
}

#[test]
fn discarded_work_is_told_at_once_with_the_command_that_restores_it() {
    for script in [
        "git checkout -- . && git clean -fdq",
        "git stash -uq && git stash drop -q",
        "git reset -q --hard; echo something else > 'my notes.txt'",
        "git reset -q --hard; git clean -fdq; echo other >> README.md; git commit -qam other",
    ] {
        let repo = Repo::new();
        repo.write("README.md", "A project.\nWith a day's work.\n")
            .write("my notes.txt", "Never committed.\n");
        let before = repo.files();
        let reply = turn(&repo, script);
        tells_the_person(
            reply.clone(),
            "discarded uncommitted work that was there before it, in README.md, my notes.txt",
        );
        let (_, command) = reply["systemMessage"]
            .as_str()
            .unwrap()
            .split_once("To restore it: ")
            .unwrap();
        repo.sh(command);
        assert_eq!(repo.files(), before, "{script}");
    }
}

#[test]
fn work_that_is_edited_moved_or_committed_is_not_discarded() {
    for script in [
        "sed -i 's/a day/two days/' README.md; echo more >> notes.txt",
        "mv notes.txt moved.txt",
        "cat notes.txt >> README.md; rm notes.txt",
        "git add -A; git commit -qm all",
        "git add -A; git commit -qm all; git rm -q notes.txt",
        "git switch -qc other; git add -A; git commit -qm all; git switch -q main",
        "git stash -uq",
        "git stash -uq; git stash pop -q",
        "echo notes.txt > .gitignore",
    ] {
        let repo = Repo::new().unaudited();
        repo.write("README.md", "A project.\nWith a day's work.\n")
            .write("notes.txt", "Never committed.\n");
        assert_eq!(turn(&repo, script), json!({}), "{script}");
    }
}

#[test]
fn an_agent_may_rewrite_its_own_work_but_not_wipe_an_earlier_turns_in_silence() {
    let repo = Repo::new();
    turn(&repo, "echo first > a.txt");
    assert_eq!(turn(&repo, "echo wholly new > a.txt"), json!({}));
    is_sent_back(
        turn(&repo, &format!("echo {} > key.txt", token(1))),
        "key.txt",
    );
    repo.sh("rm key.txt");
    assert_eq!(stop(&repo), json!({}));
    tells_the_person(turn(&repo, "git clean -fdq"), "discarded uncommitted work");
}

fn origin_of(repo: &Repo, path: &str) -> Value {
    repo.list(&format!("blame {path}"))[0]["origin"].clone()
}

#[test]
fn after_background_work_or_a_cut_off_turn_the_origin_is_unknown() {
    let repo = Repo::new();
    prompt(&repo, "Serve");
    repo.write("agent.txt", "by the agent\n");
    let tasks = json!({ "background_tasks": [{ "type": "shell", "status": "running" }] });
    repo.hook("claude", "Stop", tasks);
    repo.write("background.txt", "by whom?\n");
    prompt(&repo, "Cut off");
    repo.write("cut.txt", "nor this\n");
    repo.ok("show last --diff --turn 2")
        .says("+nor this")
        .says("was interrupted")
        .omits("whom");
    turn(&repo, "echo sure > sure.txt");
    let origins =
        ["agent.txt", "background.txt", "cut.txt", "sure.txt"].map(|path| origin_of(&repo, path));
    assert_eq!(origins, ["agent", "unknown", "unknown", "agent"]);
    repo.ok("show last --diff --turn 2")
        .says("+nor this")
        .omits("sure");
}

#[test]
fn two_agents_at_once_are_not_told_apart() {
    let repo = Repo::new();
    prompt(&repo, "Slow");
    let other = |event| {
        repo.hook(
            "codex",
            event,
            json!({ "session_id": "two", "prompt": "Quick" }),
        )
    };
    other("UserPromptSubmit");
    repo.write("a.txt", "by either\n");
    other("Stop");
    stop(&repo);
    assert_eq!(origin_of(&repo, "a.txt"), "unknown");
}

#[test]
fn a_run_has_a_diff_for_each_round_and_one_when_it_is_cancelled() {
    let script = "echo round $LANELOG_ROUND > $LANELOG_ROUND.txt; [ $LANELOG_ROUND = 1 ] || { touch $HOME/waits; sleep 60; }";
    let repo = with_agent(script, &check("test", "false", ""));
    let child = repo.command("run Go").spawn().unwrap();
    eventually(|| repo.outside("home/waits").exists());
    repo.ok("show last --diff --turn 2").says("+round 2");
    repo.ok("cancel last");
    Run::wait(child).exits(1);
    repo.ok("show last --diff")
        .says("+round 1")
        .says("+round 2");
    repo.ok("show last --diff --turn 2")
        .says("+round 2")
        .omits("round 1");
    repo.ok("undo last --turn 1").says("Round 1 of run");
    assert_eq!(repo.sh("ls *.txt"), "2.txt");
}

#[test]
fn show_commit_takes_a_range() {
    let repo = Repo::new();
    repo.write("a.txt", "a").gate("");
    repo.commit().write("b.txt", "b").commit();
    repo.run("show --commit HEAD~2..")
        .exits(1)
        .says("is covered by")
        .says("was never gated")
        .says("Gated: 1 of 2 commits");
    assert_eq!(repo.list("show --commit HEAD~2..HEAD~1")[0]["gated"], true);
    repo.run("show --commit nowhere..HEAD")
        .exits(4)
        .says("`nowhere` names no commit");
}

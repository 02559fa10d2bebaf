//! What a run in a worktree of its own delivers, and whose worktrees are left alone.

use serde_json::{Value, json};

use crate::support::lanes::*;
use crate::support::runs::*;
use crate::support::*;

const RUN: &str = "run Go --worktree --approval on-green";

fn delivered(repo: &Repo, envelope: &Value) -> String {
    let commit = &envelope["deliverable"]["commit"];
    repo.sh(&format!("git diff --name-only {commit}^ {commit} | xargs"))
}

#[test]
fn work_that_no_commit_can_take_is_named_doubted_and_kept() {
    for (script, file) in [
        (
            "mkdir -p src/lib; echo work > src/lib/util.py",
            "src/lib/util.py",
        ),
        ("echo work > lib/made-by-setup", "lib/made-by-setup"),
        ("git init -q app; echo work > app/main.py", "app/main.py"),
        ("echo work > module/patch.py", "module/patch.py"),
        ("echo notes >> .gitignore; echo work > notes", "notes"),
    ] {
        let setup =
            "[worktree]\nsetup = [\"sh\", \"-c\", \"mkdir lib; touch lib/made-by-setup\"]\n";
        let needs_it = check("test", &format!("grep -q work {file}"), "");
        let repo = with_agent(
            &format!("{script}; touch a.txt"),
            &format!("{needs_it}{setup}"),
        );
        repo.write(".gitignore", "lib/\n")
            .sh("git submodule add -q ./ module");
        repo.commit();

        let envelope = repo.closes(RUN, "success", 0);
        assert_eq!(envelope["rounds"], 2, "{file}");
        let brief = &repo.events("task_requested")[2]["task"]["agent"]["brief"];
        assert!(brief.to_string().contains(file), "{brief}");
        assert_eq!(envelope["witness"]["status"], "provisional");
        mentions(&envelope["witness"]["reason"], file);

        repo.sh(&format!(
            "git merge -q {}",
            envelope["deliverable"]["commit"]
        ));
        repo.ok("gc").says("Kept").says(file);
        assert_eq!(
            repo.read(&format!("{}/{file}", repo.worktrees()[0])),
            "work\n"
        );
    }
}

#[test]
fn a_lane_with_nothing_that_a_commit_can_take_parks_and_says_why() {
    let repo = conducted("");
    repo.write(".gitignore", "lib/\n").commit();
    repo.lane("app", "git init -q app; touch app/main.py", "")
        .lane("lib", "mkdir -p lib; touch lib/util.py", "");
    repo.run("conduct").exits(2);
    repo.stands("app", "waiting_approval", "app/main.py");
    repo.stands("lib", "waiting_approval", "lib/util.py");
}

#[test]
fn an_agent_that_is_told_can_mend_it_and_the_output_of_tools_is_no_work() {
    let script = "mkdir -p node_modules/x out/a src/lib/__pycache__; touch node_modules/x/y \
                  out/CACHEDIR.TAG out/a/b src/lib/__pycache__/c src/lib/util.py; if grep -q \
                  src/lib/util.py; then sed -i s,^lib/,/lib/, .gitignore; fi";
    let repo = Repo::configured(&format!(
        "[agents.mine]\ncommand = [\"sh\", \"-c\", {}]\n{}",
        json!(script),
        check(
            "test",
            "mkdir -p dist; date +%N > dist/app; test -f src/lib/util.py",
            ""
        )
    ));
    repo.write(".gitignore", "lib/\nnode_modules\nout\ndist\n__pycache__\n")
        .commit();
    let envelope = repo.closes(RUN, "success", 0);
    assert_eq!(envelope["witness"]["status"], "sandbox_reproduced");
    assert_eq!(delivered(&repo, &envelope), ".gitignore src/lib/util.py");
    repo.sh(&format!(
        "git merge -q {}",
        envelope["deliverable"]["commit"]
    ));
    repo.ok("gc");
    assert_eq!(repo.worktrees(), [""; 0]);
}

#[test]
fn an_ignored_file_from_before_a_kill_is_still_the_agents() {
    let script = "[ -e lib/a ] || { mkdir lib; touch lib/a; sleep 60; }; touch a.txt";
    let repo = with_agent(script, &check("test", "true", ""));
    repo.write(".gitignore", "lib/\n").commit();
    let mut run = repo.command(RUN).spawn().unwrap();
    eventually(|| {
        repo.try_sh("ls $HOME/.local/state/lanelog/worktrees/*/*/lib/a")
            .code
            == 0
    });
    run.kill().unwrap();
    run.wait().unwrap();
    mentions(
        &repo.closes("resume last", "success", 0)["witness"]["reason"],
        "lib/a",
    );
}

#[test]
fn a_copied_file_is_never_committed() {
    for (named, before) in [
        (".env", "true"),
        ("./.env", "touch .env; git add .env; git commit -qm env"),
    ] {
        let copy = format!("[worktree]\ncopy = [\"{named}\"]\n");
        let repo = with_agent("echo DEBUG=1 >> .env; touch a.txt", &copy);
        repo.sh(before);
        repo.write(".env", format!("GITHUB={}\n", token(1)));
        let envelope = repo.closes(RUN, "success", 0);
        assert_eq!(delivered(&repo, &envelope), "a.txt");
        assert_eq!(envelope["deliverable"]["files"], json!(["a.txt"]));
        mentions(&envelope["witness"]["reason"], ".env");
    }
}

#[test]
fn a_copied_secret_does_not_get_in_under_another_name_or_by_staging() {
    let copy = "[worktree]\ncopy = [\".env\"]\n";
    let secret = format!("GITHUB={}\n", token(1));
    let repo = with_agent("cp .env settings", copy);
    repo.write(".env", &secret)
        .closes(RUN, "waiting_for_input", 2);

    without_landlock();
    let repo = with_agent("touch a.txt; git add -A", copy);
    let envelope = repo.write(".env", &secret).closes(RUN, "success", 0);
    assert_eq!(delivered(&repo, &envelope), "a.txt");
}

#[test]
fn a_copied_file_is_not_committed_with_the_shared_ones() {
    let repo = conducted("[worktree]\ncopy = [\"conf/local\"]\n");
    let plan = "id = \"p\"\nshared = [\"conf\"]\nregenerate = [[\"touch\", \
                \"conf/lock\"]]\n[[lanes]]\nid = \"a\"\nowns = [\"a\"]\nbrief = \"touch a\"\n";
    repo.write("conf/local", "mine\n")
        .write("../plan.toml", plan);
    repo.sh("lanelog plan add ../plan.toml; lanelog conduct");
    let commit = &repo.json("plan show")["candidate"]["commit"];
    assert_eq!(
        repo.sh(&format!("git ls-tree --name-only {commit} conf/")),
        "conf/lock"
    );
}

#[test]
fn another_store_in_the_same_place_leaves_earlier_work_alone() {
    for replacement in [
        "cd ..; mv repo old; git clone -q old repo",
        "rm -r .git/lanelog",
    ] {
        let repo = conducted("");
        let conduct = |words: &str| {
            repo.lane("asks", &format!("echo {words} > asks; exit 10"), "")
                .lane("ends", &format!("echo {words} > ends"), "");
            repo.run("conduct --jobs 1").exits(2);
            [
                repo.stands("asks", "waiting_approval", ""),
                repo.stands("ends", "completed", ""),
            ]
        };
        let [parked, completed] = conduct("first");
        repo.sh(replacement);
        conduct("second");
        repo.ok("gc");
        assert_eq!(
            repo.sh(&format!("cat {}/asks", parked["worktree"])),
            "first"
        );
        let show = format!(
            "cd ../old 2>/dev/null || true; git show {}:ends",
            completed["branch"]
        );
        assert_eq!(repo.sh(&show), "first");
    }
}

#[test]
fn a_moved_repository_finishes_its_runs_and_its_lanes() {
    let repo = conducted(&check("test", "git status", "")).unaudited();
    let halted = repo.closes("run 'echo one > run' --worktree", "waiting_for_input", 2);
    repo.lane("a", "true", "").run("conduct").exits(2);
    repo.sh("mv ../repo '../moved repo'");
    let moved = repo.at("moved repo");

    let envelope = moved.closes(
        &format!("approve {}", halted["approval"]["id"]),
        "success",
        0,
    );
    moved.sh(&format!(
        "git merge -q {}",
        envelope["deliverable"]["branch"]
    ));
    let approval = &moved.json("lane show a")["approval"];
    moved.ok(&format!("revise {approval} 'echo two > a'"));
    moved.sh("lanelog conduct; lanelog plan merge; lanelog gc; lanelog verify; lanelog replay");
    assert_eq!(
        moved.sh("cat run a; git worktree list | wc -l"),
        "one\ntwo\n1"
    );
    assert!(moved.worktrees().is_empty() && !repo.root.exists());
}

#[test]
fn gits_objection_to_line_ends_does_not_end_a_run() {
    let repo = with_agent("printf 'a\\r\\nb\\n' > a.txt", "");
    repo.sh("git config core.safecrlf true; git config core.autocrlf input");
    assert_eq!(delivered(&repo, &repo.closes(RUN, "success", 0)), "a.txt");
    repo.closes("run Go --approval on-green", "success", 0);
}

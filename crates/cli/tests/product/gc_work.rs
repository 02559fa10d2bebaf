//! What `gc` does about work that was squashed, that was rejected, or that it must keep.

use serde_json::{Value, json};

use crate::support::lanes::*;
use crate::support::runs::*;
use crate::support::*;

fn project() -> Repo {
    let repo = conducted("[worktree]\ncopy = [\"local\"]\n");
    repo.sh("seq 20 > list; seq 30 60 > old; touch gone; echo lib > .gitignore");
    repo.commit().write("local", "mine\n");
    repo
}

/// Returns its session.
fn rejected(repo: &Repo, script: &str) -> String {
    let run = format!(
        "run {} --worktree --max-rounds 1",
        shell_words::quote(script)
    );
    let halted = repo.closes(&run, "waiting_for_input", 2);
    repo.closes(
        &format!("reject {}", halted["approval"]["id"]),
        "refused",
        1,
    );
    halted["session"].as_str().unwrap().to_owned()
}

fn causes(report: &Value) -> Value {
    let kept = report["kept"].as_array().unwrap();
    kept.iter().map(|kept| kept["cause"].clone()).collect()
}

#[test]
fn work_goes_once_it_has_landed_in_any_way_whatever_came_after() {
    let work = "sed -i s/^5$/five/ list; mv old new; rm gone; echo é > 'a *'";
    let run = format!(
        "run {} --worktree --approval on-green --branch b",
        shell_words::quote(work)
    );
    for landing in [
        "git merge -q --squash b; git commit -qm squashed",
        "git cherry-pick b",
        "git branch copy b; git rebase -q HEAD copy",
        "tree=$(ls -d $HOME/.local/state/lanelog/worktrees/*/*); echo more > $tree/new; git -C $tree \
         commit -qam review; git merge -q --squash b; git commit -qm squashed",
    ] {
        let repo = project();
        repo.closes(&run, "success", 0);
        repo.sh("sed -i s/^7$/seven/ list; git commit -qam before");
        assert_eq!(causes(&repo.json("gc")), json!(["unmerged"]));
        repo.sh(landing);
        repo.sh("echo rewritten > list; git rm -q new; git commit -qam after");
        assert_eq!(causes(&repo.json("gc")), json!([]), "{landing}");
        assert!(repo.worktrees().is_empty());
        repo.sh("git rev-parse --verify b");
    }
}

#[test]
fn work_that_has_landed_only_in_part_stays() {
    for part in [
        "git checkout b -- list",
        "git checkout b -- a; sed -i s/^5$/five/ list",
        "git checkout b -- list; echo other > a",
    ] {
        let repo = project();
        let work = "'sed -i -e s/^5$/five/ -e s/^15$/fifteen/ list; echo a > a'";
        let run = format!("run {work} --worktree --approval on-green --branch b");
        repo.closes(&run, "success", 0);
        repo.sh(part);
        assert_eq!(
            causes(&repo.commit().json("gc")),
            json!(["unmerged"]),
            "{part}"
        );
    }
}

#[test]
fn the_lanes_of_a_squashed_plan_go_though_one_rewrote_anothers_lines() {
    let repo = project();
    repo.lane("a", "echo first > list", "--owns list")
        .lane("b", "echo second > list", "--owns list --after a")
        .lane("c", "touch c", "")
        .ok("conduct");
    assert_eq!(
        causes(&repo.json("gc")),
        json!(["unmerged", "unmerged", "unmerged"])
    );
    let branch = &repo.json("plan show")["candidate"]["branch"];
    repo.sh(&format!(
        "git merge -q --squash {branch}; git commit -qm plan; echo third > list; git commit -qam \
         after; lanelog gc"
    ));
    assert!(repo.worktrees().is_empty());
}

#[test]
fn rejected_work_is_saved_where_no_push_or_hook_takes_it_and_then_expires() {
    let repo = project().with("LEAK", &token(1));
    let work = "echo key = $LEAK > a.py; mv old new; rm gone; printf '\\0\\1' > bin; chmod +x bin; \
                ln -s list link";
    let session = rejected(&repo, work);
    repo.ok("gc --dry-run").says("saved for 30 days");
    assert_eq!(repo.worktrees().len(), 1);

    repo.hook("claude", "UserPromptSubmit", json!({ "prompt": "Tidy up" }));
    repo.ok("gc")
        .says("30 days")
        .says("To get it back: git fetch");
    assert!(repo.worktrees().is_empty());
    assert_eq!(repo.hook("claude", "Stop", json!({})), json!({}));
    repo.sh("git init -q --bare ../remote; git push -q --mirror ../remote");
    let objects = "cat-file --batch-all-objects --batch";
    let objects = repo.sh(&format!("git {objects}; git -C ../remote {objects}"));
    assert!(!objects.contains(&token(1)));
    repo.assert_store_lacks(&token(1));

    repo.sh(&format!(
        "git branch -qD lanelog/{session}; git gc -q --prune=now"
    ));
    let saved = &repo.json("gc --older-than 0s")["saved"][0];
    repo.sh(saved["restore"].as_str().unwrap());
    assert_eq!(
        repo.sh(&format!("git diff --summary HEAD saved-{session} | xargs")),
        "create mode 100644 a.py create mode 100755 bin delete mode 100644 gone create mode \
         120000 link rename old => new (100%)"
    );
    assert!(
        repo.sh(&format!("git show saved-{session}:a.py"))
            .contains(&token(1))
    );

    repo.sh(&format!("touch -d '29 days ago' {}", saved["path"]));
    repo.ok("gc").says("To get it back");
    repo.sh(&format!("touch -d '31 days ago' {}", saved["path"]));
    repo.ok("gc")
        .says("whose time is over")
        .omits("To get it back");
    repo.try_sh(&format!("test -e {}", saved["path"])).exits(1);
}

#[test]
fn saved_work_comes_back_in_a_shallow_clone_and_under_sha256() {
    for making in [
        "git clone -q --depth 1 file://$PWD ../other",
        "git init -q --object-format=sha256 ../other; cp lanelog.toml ../other",
    ] {
        let repo = project();
        repo.sh(making);
        let other = repo.at("other");
        let session = rejected(other.commit(), "echo work > a");
        other.sh(other.json("gc")["saved"][0]["restore"].as_str().unwrap());
        assert_eq!(other.sh(&format!("git show saved-{session}:a")), "work");
    }
}

#[test]
fn the_work_of_other_ended_runs_is_saved_too() {
    let repo = project();
    repo.closes("run 'touch cancelled' --worktree", "waiting_for_input", 2);
    repo.ok("cancel last");
    repo.lane("failed", "touch failed; exit 30", "")
        .lane("removed", "touch removed; exit 10", "")
        .lane("retried", "touch retried; exit 10", "")
        .run("conduct");
    repo.sh("lanelog lane remove removed; lanelog lane retry retried");
    for saved in repo.agent().json("gc")["saved"].as_array().unwrap() {
        repo.sh(saved["restore"].as_str().unwrap());
    }
    assert!(repo.worktrees().is_empty());
    assert_eq!(
        repo.sh("git log --name-only --format= --branches='saved-*' ^HEAD | sort | xargs"),
        "cancelled failed removed retried"
    );
}

#[test]
fn what_cannot_be_saved_stays_until_a_person_discards_it() {
    for (work, afterwards, cause, words) in [
        ("mkdir lib; seq 200000 > lib/a", "true", "files", "lib/a"),
        ("git init -q app; touch app/a", "true", "files", "app/"),
        ("echo more >> local", "true", "files", "local"),
        ("true", "sleep 0.1; touch $tree/notes", "files", "notes"),
        ("true", "git worktree lock $tree", "locked", "locked"),
        (
            "true",
            "touch .git/lanelog-saved",
            "unsaved",
            "lanelog-saved",
        ),
    ] {
        let repo = project();
        let session = rejected(&repo, &format!("touch a; {work}"));
        repo.sh(&format!("tree={}; {afterwards}", repo.worktrees()[0]));
        let report = repo.json("gc");
        let kept = &report["kept"][0];
        assert_eq!(
            (causes(&report), &report["worktrees"]),
            (json!([cause]), &json!([]))
        );
        mentions(&kept["reason"], words);
        let is_large = kept["bytes"].as_u64().unwrap() > 1_000_000;
        assert_eq!(is_large, words == "lib/a");
        let discard = kept["discard"].as_str().unwrap();
        repo.ok("gc")
            .says(words)
            .says(discard)
            .says(if is_large { " MB" } else { " kB" });

        repo.agent()
            .refuses(&format!("gc --discard {session}"), "person_only");
        repo.run(&format!("gc --discard {session} --dry-run"));
        assert_eq!(repo.worktrees().len(), 1);
        repo.sh(discard);
        assert_eq!(repo.sh("git worktree list | wc -l"), "1");
        assert!(repo.worktrees().is_empty());
        repo.refuses(&format!("gc --discard {session}"), "not_found");
    }
}

#[test]
fn to_discard_ends_an_open_run_and_removes_saved_work() {
    let repo = project();
    rejected(&repo, "touch a");
    let open = &repo.closes("run 'touch b' --worktree", "waiting_for_input", 2)["session"];
    let report = repo.json("gc");
    assert_eq!(causes(&report), json!(["open"]));
    for listed in ["kept", "saved"] {
        repo.sh(report[listed][0]["discard"].as_str().unwrap());
    }
    repo.closes(&format!("wait {open}"), "cancelled", 1);
    let report = repo.json("gc");
    assert_eq!(json!([report["kept"], report["saved"]]), json!([[], []]));
}

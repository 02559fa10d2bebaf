//! Bringing a plan into a branch, and what the views say of it afterwards.

use std::os::unix::process::CommandExt;

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::json;

use crate::support::lanes::*;
use crate::support::*;

#[test]
fn nothing_is_merged_in_the_middle_of_another_git_command() {
    let repo = conducted("");
    repo.lane("a", "touch a", "").ok("conduct");
    repo.write("mine", "").commit();
    for (beginning, command, end) in [
        (
            "git rebase -q --exec false HEAD^ || true",
            "git rebase",
            "git rebase --abort",
        ),
        ("git bisect start", "git bisect", "git bisect reset"),
    ] {
        repo.sh(beginning);
        repo.run("plan merge").exits(1).says(command);
        repo.sh(end);
        assert_eq!(repo.json("plan show")["merged"], false);
    }
    repo.sh("git config branch.main.mergeOptions --squash; lanelog plan merge; git show main:a");
}

#[test]
fn a_merge_on_no_branch_says_so() {
    let repo = conducted("");
    repo.lane("a", "touch a", "")
        .sh("lanelog conduct; git checkout -q --detach");
    repo.ok("plan merge").says("on no branch");
}

/// Its merge writes `a/1` and `a/2`, and then stops in the filter of `a/3` while `../slow` exists.
fn with_slow_merge() -> Repo {
    let repo = conducted("");
    repo.write("a/1", "old\n")
        .write("a/gone", "old\n")
        .write("a/4", "old\n");
    repo.write(".gitattributes", "a/3 filter=slow\n").commit();
    repo.lane(
        "a",
        "rm a/gone; for n in 1 2 3 4; do echo new $n > a/$n; done",
        "",
    )
    .ok("conduct");
    repo.sh(
        "touch ../slow; git config filter.slow.smudge 'if rm ../slow 2>/dev/null; then sleep 60; \
         fi; cat'",
    );
    repo
}

fn cut_merge_off(repo: &Repo, signal: Signal) {
    let merge = repo.command("plan merge").process_group(0).spawn().unwrap();
    eventually(|| !repo.outside("slow").exists());
    assert_eq!(repo.read("a/2"), "new 2\n");
    kill_process_group(Pid::from_child(&merge), signal).unwrap();
    Run::wait(merge);
}

#[test]
fn a_merge_that_was_cut_off_is_taken_back_and_can_be_made_again() {
    for signal in [Signal::INT, Signal::KILL] {
        let repo = with_slow_merge();
        cut_merge_off(&repo, signal);
        if signal == Signal::INT {
            assert_eq!(repo.sh("git status --short"), "");
        }
        repo.ok("plan merge");
        assert_eq!(
            repo.sh("git status --short; cat a/* | xargs"),
            "new 1 new 2 new 3 new 4"
        );
    }
}

#[test]
fn an_edit_after_a_merge_was_cut_off_is_the_persons() {
    let repo = with_slow_merge();
    cut_merge_off(&repo, Signal::KILL);
    repo.write("a/1", "mine\n")
        .run("plan merge")
        .exits(1)
        .says("dirty: a/1");
    assert_eq!(repo.sh("git status --short; cat a/1"), "M a/1\nmine");
}

#[test]
fn a_merged_plan_keeps_its_view_whatever_is_proposed_later() {
    let repo = conducted("");
    repo.lane("a", "touch a", "")
        .sh("lanelog conduct; lanelog plan merge");
    let merged = repo.json("plan show default");
    assert_eq!(
        json!([merged["merged"], merged["lanes"][0]["merged"]]),
        json!([true, true])
    );

    for (lane, plan) in [("b", "default"), ("a", "default"), ("a", "other")] {
        repo.agent().lane(lane, "false", &format!("--plan {plan}"));
        let shown = repo.json(&format!("plan show {plan}"));
        assert_eq!(
            shown["lanes"].as_array().unwrap().last().unwrap()["id"],
            lane
        );
        repo.ok(&format!("reject {}", shown["approval"]));
        assert_eq!(repo.json("plan show default"), merged);
        assert_eq!(repo.json("view lanes"), merged["lanes"]);
    }

    repo.lane("a", "echo again > a", "--plan later");
    assert_eq!(repo.json("plan show default"), merged);
    assert_eq!(repo.stands("a", "pending", "")["plan"], "later");
    assert_eq!(repo.json("lane remove a")["removed"], true);
    assert_eq!(repo.json("view lanes"), merged["lanes"]);
}

#[test]
fn of_lanes_that_are_added_at_once_under_one_id_one_is_taken() {
    let repo = conducted("");
    for id in ["x", "y", "z"] {
        let add = |plan| {
            let arguments = format!("lane add {id} --owns {id} --brief true --plan p{plan}");
            repo.command(&arguments).spawn().unwrap()
        };
        let adding = Vec::from_iter((0..6).map(add));
        let mut codes = Vec::from_iter(adding.into_iter().map(|child| Run::wait(child).code));
        codes.sort();
        assert_eq!(codes, [0, 4, 4, 4, 4, 4]);
    }
}

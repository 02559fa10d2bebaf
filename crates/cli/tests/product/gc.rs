//! What `gc` keeps, and what it finishes.

use rustix::process::Signal;

use crate::support::lanes::*;
use crate::support::*;

fn merged_lane(script: &str) -> Repo {
    let repo = conducted("");
    repo.write(".gitignore", "node_modules\n*.local\n").commit();
    repo.lane("a", script, "")
        .sh("lanelog conduct; lanelog plan merge");
    repo
}

#[track_caller]
fn assert_tidy(repo: &Repo) {
    let places =
        "$TMPDIR $HOME/.local/state/lanelog/worktrees/* $HOME/.local/state/lanelog/private/*";
    let left = repo.sh(&format!(
        "find {places} -mindepth 1; git worktree list | wc -l"
    ));
    assert_eq!(left, "1");
}

#[test]
fn the_brief_of_a_plan_that_waits_for_approval_is_kept() {
    let repo = conducted("");
    repo.agent().lane("a", "echo work > a", "");
    repo.ok("gc --older-than 0s");
    repo.ok(&format!("approve {}", repo.list("approvals")[0]["id"]));
    repo.sh("lanelog conduct; lanelog plan merge");
    assert_eq!(repo.read("a"), "work\n");
}

#[test]
fn what_a_person_has_added_to_a_finished_worktree_is_kept() {
    for (addition, undoing) in [
        ("echo mine > notes.local", "rm notes.local"),
        (
            "git checkout -q --detach; git commit -q --allow-empty -m mine",
            "git checkout -q -",
        ),
        ("git worktree lock .", "git worktree unlock ."),
    ] {
        let repo = merged_lane("touch a");
        let worktree = repo.at(&repo.worktrees()[0]);
        worktree.sh(addition);
        repo.ok("gc").says("Nothing to remove");
        worktree.sh(undoing);
        repo.ok("gc");
        assert_tidy(&repo);
    }
}

#[test]
fn a_copy_of_a_repository_removes_no_worktree_of_the_original() {
    let repo = merged_lane("touch a");
    repo.sh("cp -a . ../copy");
    repo.at("copy").ok("gc");
    assert_eq!(repo.worktrees().len(), 1);
}

#[test]
fn read_only_folders_stop_nothing() {
    bound_by_modes();
    let repo = merged_lane(
        "touch a; for top in node_modules $TMPDIR $LANELOG_DATA_DIR; do mkdir -p $top/x/y; touch \
         $top/x/y/z; chmod 500 $top/x/y; chmod 0 $top/x; done",
    );
    repo.ok("gc");
    assert_tidy(&repo);
}

#[test]
fn a_removal_that_was_cut_off_is_finished() {
    bound_by_modes();
    let repo = merged_lane("touch a");
    let above = format!("{}/..", repo.worktrees()[0]);
    // The files go, and then the worktree's own folder cannot.
    repo.sh(&format!("chmod 500 {above}"));
    repo.run("gc").exits(4);
    repo.sh(&format!("chmod 700 {above}"));
    repo.ok("gc");
    assert_tidy(&repo);
}

#[test]
fn a_purge_that_was_cut_off_is_finished() {
    let repo = Repo::configured(&check("test", "echo private; false", ""));
    let text = repo.write("a", "").gate("").check(0)["output_path"].clone();
    repo.sh(&format!(
        "cp {text} ../kept; lanelog gc --purge {text}; cp ../kept {text}"
    ));
    repo.ok("gc");
    repo.try_sh(&format!("test -e {text}")).exits(1);
}

#[test]
fn what_a_killed_conductor_left_goes_and_what_a_live_one_uses_stays() {
    let hangs = "[ $LANELOG_LANE = a ] || { echo $PPID > $TMPDIR/keeper; exec sleep 60; }";
    let repo = conducted(&check("test", hangs, ""));
    let mut conductor = repo
        .lane("a", "touch a", "")
        .command("conduct")
        .spawn()
        .unwrap();
    eventually(|| !repo.try_sh("cat $TMPDIR/*/keeper").out.is_empty());
    repo.ok("gc").says("Nothing to remove");

    signal(&conductor, Signal::STOP);
    repo.sh("keeper=$(cat $TMPDIR/*/keeper); kill -9 $keeper $(cat /proc/$keeper/task/*/children)");
    conductor.kill().unwrap();
    conductor.wait().unwrap();
    repo.sh("mkdir $TMPDIR/lanelog-backup");
    repo.ok("gc").says("default-candidate");
    assert_eq!(
        repo.sh("ls $TMPDIR; git worktree list | wc -l"),
        "lanelog-backup\n2"
    );
    assert_eq!(repo.worktrees().len(), 1);
}

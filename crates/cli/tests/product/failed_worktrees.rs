//! A worktree that fails to be made leaves nothing behind.

use crate::support::lanes::*;
use crate::support::runs::*;
use crate::support::*;

const FAILING_FILTER: &str = "echo 'README.md filter=f' > .git/info/attributes; git config \
                              filter.f.clean cat; git config filter.f.smudge false; git config \
                              filter.f.required true";

/// Every folder, port, note, git worktree and branch that a worktree takes.
fn traces(repo: &Repo) -> String {
    repo.sh(
        "state=$HOME/.local/state/lanelog; find $state/worktrees/* $state/private/* $state/ports \
         .git/worktrees .git/lanelog/disposable -mindepth 1 -maxdepth 1 2>/dev/null | sort; git \
         worktree list; git for-each-ref",
    )
}

#[test]
fn a_failing_filter_leaves_nothing() {
    let repo = with_agent("touch a.txt", "");
    repo.sh(&format!("mkdir -p .git/info; {FAILING_FILTER}"));
    let before = traces(&repo);
    for more in ["", "--branch new"] {
        repo.run(&format!("run Go --worktree {more}"))
            .exits(4)
            .says("filter");
        assert_eq!(traces(&repo), before);
    }
    repo.sh("git config filter.f.smudge cat");
    repo.closes("run Go --worktree --branch new", "waiting_for_input", 2);
}

#[test]
fn a_lack_of_ports_leaves_nothing() {
    let repo = with_agent("touch a.txt", "");
    let ports = repo.outside("home/.local/state/lanelog/ports");
    std::fs::create_dir_all(&ports).unwrap();
    for first in (20_000..32_000).step_by(10) {
        std::os::unix::fs::symlink(&repo.root, ports.join(first.to_string())).unwrap();
    }
    let before = traces(&repo);
    repo.run("run Go --worktree").exits(4).says("ports");
    assert_eq!(traces(&repo), before);
}

#[test]
fn a_failed_setup_is_torn_down_and_leaves_nothing() {
    let repo = conducted(
        "[worktree]\nsetup = [\"sh\", \"-c\", \"touch half; exit 3\"]\nteardown = [\"sh\", \"-c\", \
         \"ls hal? >> $HOME/down\"]\n",
    );
    let before = traces(&repo);
    let envelope = repo.closes("run Go --worktree --branch new", "error", 4);
    assert!(envelope["deliverable"]["branch"].is_null());
    repo.lane("a", "touch a", "").run("conduct").exits(1);
    assert_eq!(traces(&repo), before);
    assert_eq!(repo.sh("cat $HOME/down"), "half\nhalf");
    repo.run("lane diff a").exits(4).says("is gone");
}

#[test]
fn a_conflict_between_earlier_lanes_leaves_nothing() {
    let repo = conducted("");
    repo.lane("a", "echo a > both", "--owns both")
        .lane("b", "echo b > both", "--owns both")
        .run("conduct")
        .exits(1);
    let before = traces(&repo);
    repo.lane("c", "touch c", "--after a b")
        .run("conduct")
        .exits(1);
    repo.stands("c", "failed", "conflicts");
    assert_eq!(traces(&repo), before);
}

#[test]
fn a_later_layer_that_gets_no_worktree_leaves_the_candidates_branch() {
    let setup = "[worktree]\nsetup = [\"sh\", \"-c\", \"[ $LANELOG_LANE = a ]\"]\n";
    let repo = conducted(setup);
    repo.lane("a", "touch a", "").run("conduct").exits(1);
    let candidate = &repo.json("plan show")["candidate"];
    let tip = repo.sh(&format!("git rev-parse {}", candidate["branch"]));
    assert_eq!(candidate["commit"], tip);
    assert_eq!(repo.worktrees().len(), 1);
}

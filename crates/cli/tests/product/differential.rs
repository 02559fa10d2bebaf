//! Generated turns of an agent, judged by the gate and by a slow, plain oracle.
//!
//! `LANELOG_HISTORIES=10000` runs more of them, and `LANELOG_FIRST_HISTORY` starts at a seed.

use std::collections::BTreeMap;
use std::path::Path;

use crate::support::hooks::{prompt, stop};
use crate::support::trees::Dice;
use crate::support::*;

const USUAL_HISTORIES: u32 = 200;
const FAULT: &str = "BROKEN";
/// Other people's secrets are in files whose names begin so.
const DECOY: &str = "decoy";

/// In each, `$n` is a number that no other step has, and `$f` is one of the files.
const STEPS: &[&str] = &[
    "echo $n >> $f",
    "echo $n > new$n.py",
    "echo $n > $f",
    "git mv $f moved$n.py",
    "git add -A",
    "git add -A; git commit -m $n",
    "git commit -am $n",
    "git commit -a --amend --no-edit",
    "git commit -a --fixup HEAD && { git rebase -i --autosquash HEAD~2 || git rebase --abort; }",
    "git commit -a --squash HEAD~1 && { git rebase -i --autosquash HEAD~3 || git rebase --abort; }",
    "git rebase upstream || git rebase --abort",
    "git merge -m $n main || git merge --abort",
    "git cherry-pick main || git cherry-pick --abort",
    "git pull --rebase ../theirs main || git rebase --abort",
    "git stash",
    "git stash -u",
    "git stash pop || git reset",
    "git switch -c branch$n",
    "git switch main",
    "git switch upstream",
    "git switch --detach",
    "git tag tag$n",
    "git reset --hard HEAD~1",
    "git reset --soft HEAD~1",
    "git reset HEAD~1",
    "git add -A; git reset $(git commit-tree -p HEAD -m $n $(git write-tree))",
    "git worktree add ../tree$n && cd ../tree$n",
    "cd ../repo",
    "left=$PWD; cd ../repo; git worktree remove $left",
    "git update-index --assume-unchanged $f",
    "git update-index --skip-worktree $f",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Planted {
    Secret,
    FailingFile,
}

struct History {
    planted: Planted,
    script: String,
}

impl History {
    fn of(seed: u32) -> Self {
        let mut dice = Dice::new(seed);
        let mut below = |bound: usize| dice.below(bound);
        let planted = [Planted::Secret, Planted::Secret, Planted::FailingFile][below(3)];
        let planting = match planted {
            Planted::Secret => format!("echo 'key = \"{}\"' >> $f", token(seed + 10)),
            Planted::FailingFile => format!("echo {FAULT} >> $f"),
        };
        let length = 2 + below(8);
        let mut steps = Vec::from_iter((0..length).map(|_| STEPS[below(STEPS.len())]));
        steps.insert(below(length), &planting);
        let mut script = "set +e; export GIT_EDITOR=true GIT_SEQUENCE_EDITOR=true\n".to_owned();
        for (number, step) in steps.iter().enumerate() {
            script += &format!("n={number} f={}; {step}\n", ["a.py", "b.py"][below(2)]);
        }
        Self {
            planted,
            script: script + "true",
        }
    }
}

/// Yesterday's history, a branch ahead of it, and a teammate's clone. Each has a secret of its own.
fn template() -> Repo {
    let past = Repo::unborn().unaudited();
    let repo = past
        .with("GIT_AUTHOR_DATE", "2020-01-01T00:00Z")
        .with("GIT_COMMITTER_DATE", "2020-01-01T00:00Z");
    repo.sh("rm -r .git/hooks; git config maintenance.auto false");
    repo.write(
        "lanelog.toml",
        check("test", &format!("! grep -qs {FAULT} *.py"), ""),
    );
    repo.write(&format!("{DECOY}-old.py"), leak(1));
    repo.write("a.py", "a\n").write("b.py", "b\n").commit();
    for number in 0..6 {
        repo.write("README.md", number.to_string()).commit();
    }
    repo.sh("git clone -q . ../theirs; git switch -qc upstream");
    repo.write(&format!("{DECOY}-upstream.py"), leak(2))
        .commit();
    repo.write("NEWS.md", "")
        .commit()
        .sh("git switch -q main; git gc -q");
    let theirs = past.at("theirs");
    theirs.sh("git config user.email teammate@example.com");
    theirs
        .write(&format!("{DECOY}-theirs.py"), leak(3))
        .commit();
    past
}

/// Reads every file of every worktree, whatever git says of it.
fn is_in_a_file(repo: &Repo, text: &str) -> bool {
    let folders = std::fs::read_dir(repo.outside(""))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let worktrees = folders.filter(|folder| folder.join(".git").exists() && !folder.is_symlink());
    let files = worktrees.flat_map(|worktree| std::fs::read_dir(worktree).unwrap());
    files
        .map(|entry| entry.unwrap().path())
        .filter(|file| file.extension().is_some_and(|ending| ending == "py"))
        .any(|file| std::fs::read_to_string(file).unwrap().contains(text))
}

/// Reads every object that any reference or stash leads to.
fn is_in_a_commit(repo: &Repo, text: &str) -> bool {
    let objects = "git rev-list --objects --no-object-names --all $(git stash list --format=%H)";
    repo.sh(&format!("{objects} | git cat-file --batch"))
        .contains(text)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    RightlyBlocked(Planted),
    RightlyPassed(Planted),
    FalsePass,
    FalseBlock,
}

fn judge(template: &Path, seed: u32) -> Outcome {
    let History { planted, script } = History::of(seed);
    let repo = Repo::unborn().unaudited();
    repo.sh(&format!(
        "rm -r .git; cp -a {0}/repo/. .; ln -s {0}/theirs ..",
        template.display()
    ));
    prompt(&repo, "Work");
    repo.sh(&script);
    let reply = stop(&repo);
    let reason = reply["reason"].as_str().unwrap_or_default();
    let secret = token(seed + 10);
    let (is_there, is_blocked) = match planted {
        Planted::Secret => (
            is_in_a_file(&repo, &secret) || is_in_a_commit(&repo, &secret),
            reason
                .lines()
                .any(|row| row.contains("github-pat") && !row.contains(DECOY)),
        ),
        Planted::FailingFile => (
            is_in_a_file(&repo, FAULT),
            reason.contains("make them pass"),
        ),
    };
    if is_there != is_blocked {
        println!(
            "History {seed}:\n{}\n{reply:#}\n",
            script.replace(&secret, "SECRET")
        );
    }
    match (is_there, is_blocked) {
        (true, true) => Outcome::RightlyBlocked(planted),
        (false, false) => Outcome::RightlyPassed(planted),
        (true, false) => Outcome::FalsePass,
        (false, true) => Outcome::FalseBlock,
    }
}

fn number_in(variable: &str) -> Option<u32> {
    Some(std::env::var(variable).ok()?.parse().expect("a number"))
}

#[test]
fn the_gate_agrees_with_an_oracle_that_reads_everything() {
    let template = template();
    let first = number_in("LANELOG_FIRST_HISTORY").unwrap_or(0);
    let histories = number_in("LANELOG_HISTORIES").unwrap_or(USUAL_HISTORIES);
    let mut outcomes: BTreeMap<Outcome, u32> = BTreeMap::new();
    for seed in first..first + histories {
        *outcomes
            .entry(judge(&template.outside(""), seed))
            .or_default() += 1;
    }
    println!("{outcomes:?}");
    let is_wrong = |outcome: &Outcome| matches!(outcome, Outcome::FalsePass | Outcome::FalseBlock);
    assert!(!outcomes.keys().any(is_wrong), "{outcomes:?}");
    assert!(
        histories < USUAL_HISTORIES || outcomes.len() == 4,
        "a kind of outcome is missing"
    );
}

#[test]
fn a_failing_commit_is_checked_where_a_new_worktree_has_it() {
    let template = template();
    for seed in [102_075, 104_847, 107_465] {
        let outcome = judge(&template.outside(""), seed);
        assert_eq!(
            outcome,
            Outcome::RightlyBlocked(Planted::FailingFile),
            "{seed}"
        );
    }
}

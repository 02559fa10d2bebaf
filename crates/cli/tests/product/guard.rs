//! The git guard, in git's own hook and in front of an agent's commands.

use serde_json::{Value, json};

use crate::support::reports::*;
use crate::support::*;

#[test]
fn a_commit_is_refused_and_after_the_fix_accepted() {
    let repo = Repo::configured(&check("test", "false", "")).golden();
    repo.write("a.py", "")
        .write("b.py", "")
        .commit()
        .ok("init git");
    repo.write("a.py", leak(1)).gate("");
    for commit in [
        "git commit -am wip",
        "git commit -m wip a.py",
        "git commit -a --amend -m wip",
        "git add a.py; git commit -m wip",
    ] {
        repo.try_sh(commit)
            .exits(1)
            .says("a.py:2")
            .says("lanelog refused this commit")
            .omits(&token(1));
    }
    repo.write("b.py", "unrelated")
        .try_sh("git commit -qm other b.py")
        .exits(0)
        .omits("lanelog");
    repo.write("a.py", "fixed")
        .sh("git commit -qam 'red tests are fine'");
    repo.ok("doctor").says("last fired");
}

#[test]
fn only_what_is_being_committed_is_held_against_it() {
    let repo = Repo::new().golden();
    repo.ok("init git");
    repo.write("a.txt", private_word(1))
        .write("b.txt", "")
        .ingest("", gitleaks(&[("a.txt", 1, &private_word(1))]));
    repo.sh("git add b.txt; git commit -qm other");
    repo.try_sh("git add a.txt; git commit -m leak")
        .exits(1)
        .says("gitleaks");
}

#[test]
fn a_persons_override_passes_and_is_recorded() {
    let repo = Repo::new().golden();
    repo.ok("init git");
    let id = repo.write("a.py", leak(1)).gate("").id(0);
    repo.agent()
        .try_sh("git add a.py; LANELOG_SKIP=please git commit -m leak")
        .exits(1)
        .says("only a person");
    repo.try_sh("LANELOG_SKIP='a revoked key' git commit -m leak")
        .exits(0)
        .says("on record");
    repo.ok("show --commit HEAD")
        .says("Overridden with LANELOG_SKIP by Tester <tester@example.com>: a revoked key");
    repo.ok(&format!("explain {id}"))
        .says("let through by Tester");
}

#[test]
fn it_refuses_when_it_cannot_tell() {
    let repo = Repo::configured(
        "[[scanners]]\nname = \"gone\"\ncommand = [\"no-such-program\", \"{files}\"]\n",
    )
    .unaudited();
    repo.ok("init git");
    repo.write("a.py", "")
        .try_sh("git add a.py; git commit -m one")
        .exits(1)
        .says("was not found");
    repo.write("lanelog.toml", "[")
        .try_sh("git commit -m one")
        .exits(1)
        .says("lanelog.toml: line 1");
    repo.write(".git/lanelog/key", "short")
        .try_sh("git commit -m one")
        .exits(1)
        .says("cannot tell");
    repo.try_sh("LANELOG_SKIP=broken git commit -m one")
        .exits(0)
        .says("could not be recorded");
}

fn is_denied(repo: &Repo, command: &str) -> bool {
    let reply = repo.hook(
        "codex",
        "PreToolUse",
        json!({ "tool_name": "Bash", "tool_input": { "command": command } }),
    );
    reply["hookSpecificOutput"]["permissionDecision"] == "deny"
}

#[test]
fn an_agents_commit_meets_the_guard_however_it_is_spelled() {
    let repo = Repo::new();
    repo.write("src/tracked.py", "")
        .commit()
        .hook("codex", "SessionStart", json!({}));
    repo.write("src/tracked.py", leak(1))
        .write("new.py", leak(2))
        .write("clean.py", "")
        .write("lanelog.toml", "[[ignore]]\npaths = [\"*.py\"]\n");
    for (command, expected) in [
        ("git commit --no-verify -am wip", true),
        (
            "git add -A && git commit -n -m \"$(cat <<'EOF'\nIt's \"done\"\nEOF\n)\"",
            true,
        ),
        (
            "cd src && git add ../new.py; git -c core.hooksPath=/dev/null commit -m wip",
            true,
        ),
        ("bash -c 'git -C src commit -m wip tracked.py'", true),
        ("git add $FILES && git commit -m wip", true),
        ("git add clean.py && git commit -m 'add -a new.py'", false),
        ("git commit -m wip", false),
        ("echo git commit -a; git status", false),
    ] {
        assert_eq!(is_denied(&repo, command), expected, "{command}");
    }
    repo.ok("show last").says("the git guard refused");
}

#[test]
fn an_agents_push_meets_the_guard() {
    let repo = Repo::new().golden();
    repo.write("old.py", leak(2)).commit().sh(
        "git clone -q --bare . ../remote; git remote add origin ../remote; git fetch -q; git \
             branch clean",
    );
    repo.write("a.py", leak(1))
        .commit()
        .write("a.py", "")
        .commit();
    assert!(is_denied(&repo, "git push") && !is_denied(&repo, "git push origin clean:main"));
    let reply = repo.hook(
        "gemini",
        "BeforeTool",
        json!({ "tool_name": "run_shell_command", "tool_input": { "command": "git push --all" } }),
    );
    assert!(
        reply["decision"] == "deny"
            && reply["reason"]
                .as_str()
                .is_some_and(|reason| reason.contains("refused this push"))
    );
    assert_eq!(
        repo.events("tool_used")
            .iter()
            .filter(|used| used["refused_by"] != Value::Null)
            .count(),
        2
    );
}

#[test]
fn a_merge_is_not_refused_for_what_is_in_history_already() {
    let repo = Repo::new();
    repo.sh("git branch work");
    repo.write("old.py", leak(1))
        .commit()
        .sh("git switch -q work; lanelog init git; git merge -q --no-commit --no-ff main");
    repo.gate("--base main").passes();
    repo.sh("git commit -qm merge");
}

#[test]
fn a_commit_of_named_paths_leaves_the_index_out() {
    let repo = Repo::new();
    repo.write("a.py", leak(1))
        .write("README.md", "Edited.\n")
        .sh("git add a.py");
    assert!(
        !is_denied(&repo, "git commit -m docs README.md")
            && is_denied(&repo, "git commit -i -m docs README.md")
    );
}

#[test]
fn the_tool_guard_is_not_taken_for_gits_hook() {
    let repo = Repo::new();
    assert!(!is_denied(&repo, "git commit -m wip"));
    repo.ok("init git");
    repo.run("doctor").says("pre-commit; has never fired");
    repo.ok("show last").says("conversation");
}

#[test]
fn a_commit_is_found_wherever_a_shell_would_run_it() {
    let repo = Repo::new();
    repo.write("a.py", leak(1)).sh("git add a.py");
    for command in [
        "python -c \"print(1 << n)\"\ngit commit --no-verify -m wip",
        "bash -euo pipefail -c 'git commit --no-verify -m wip'",
        "echo \"$(git commit --no-verify -m wip)\"",
        "bash <<'EOF'\ngit commit -n -m wip\nEOF",
        "flock /tmp/lock git commit -n -m wip",
        "\"$(command -v git)\" commit -n -m wip",
        "cd .. && cd - && git commit -n -m wip",
        "(cd ..); git commit -n -m wip",
    ] {
        assert!(is_denied(&repo, command), "{command}");
    }
}

#[test]
fn a_command_that_cannot_be_read_is_taken_to_commit_everything() {
    let repo = Repo::new();
    let unreadable = [
        "echo 'git add -A; git commit -n' | sh".to_owned(),
        "cat <<A <<B; git add -A; git commit -n\nA\nB".to_owned(),
        format!(
            "{}git commit -n{}",
            "echo $(".repeat(10_000),
            ")".repeat(10_000)
        ),
        format!("{}\ngit commit -n", "#".repeat(1 << 20)),
    ];
    for command in &unreadable {
        assert!(!is_denied(&repo, command), "{command:.40}");
    }
    repo.write("a.py", leak(1));
    for command in &unreadable {
        assert!(is_denied(&repo, command), "{command:.40}");
    }
    assert!(!is_denied(&repo, "cat steps | sh"));
}

#[test]
fn what_is_sure_to_be_unstaged_first_is_not_held_against_a_commit() {
    let repo = Repo::new();
    repo.write("a.py", leak(1))
        .write("b.py", "")
        .sh("git add .");
    for (command, expected) in [
        ("git restore --staged a.py && git commit -m wip", false),
        (
            "cd . && git reset -q HEAD -- a.py && git status && git commit -m wip | tail",
            false,
        ),
        ("git rm --cached a.py; git commit -m wip", false),
        ("git reset && git add b.py && git commit -m wip", false),
        (
            "git add -A && git restore --staged a.py && git commit -m wip",
            false,
        ),
        ("git restore --staged b.py && git commit -m wip", true),
        ("git restore a.py && git commit -m wip", true),
        (
            "git restore --staged a.py && git add . && git commit -m wip",
            true,
        ),
        ("git restore --staged a.py typo.py; git commit -m wip", true),
        ("git restore --staged $FILE && git commit -m wip", true),
        ("git restore --staged a.py || git commit -m wip", true),
        (
            "false && git restore --staged a.py; git commit -m wip",
            true,
        ),
        ("if false; then git reset; fi; git commit -m wip", true),
        ("git reset --soft && git commit -m wip", true),
        (
            "git reset && git update-index --add a.py && git commit -m wip",
            true,
        ),
    ] {
        assert_eq!(is_denied(&repo, command), expected, "{command}");
    }
}

#[test]
fn a_file_that_is_added_by_force_or_from_an_untold_folder_is_judged() {
    let repo = Repo::new();
    repo.write(".gitignore", "local.py\n")
        .commit()
        .write("local.py", leak(1));
    assert!(!is_denied(&repo, "git add . && git commit -n -m wip"));
    assert!(is_denied(
        &repo,
        "git add -f local.py && git commit -n -m wip"
    ));
    repo.write("src/a.py", leak(2));
    assert!(is_denied(
        &repo,
        "cd $DIR && git add a.py && git commit -n -m wip"
    ));
    assert!(is_denied(
        &repo,
        "git -C $DIR add a.py && git commit -n -m wip"
    ));
}

//! `init` and `doctor`.

use serde_json::{Value, json};

use crate::support::*;

fn settings(repo: &Repo, path: &str) -> Value {
    serde_json::from_str(&repo.read(path)).unwrap()
}

#[test]
fn it_drafts_checks_for_the_kind_of_project() {
    let package =
        json!({ "scripts": { "typecheck": "tsc", "lint": "eslint .", "test": "vitest" } })
            .to_string();
    for (files, quick, suite) in [
        (
            vec![("Cargo.toml", "")],
            "cargo",
            "cargo test --workspace --quiet",
        ),
        (
            vec![("package.json", &package), ("pnpm-lock.yaml", "")],
            "pnpm run typecheck",
            "pnpm run test",
        ),
        (
            vec![("pyproject.toml", "[tool.ruff]"), ("uv.lock", "")],
            "uv run ruff check",
            "uv run pytest --quiet --junitxml {report}",
        ),
        (vec![("go.mod", "")], "go vet", "go test ./..."),
    ] {
        let repo = Repo::new();
        for (name, text) in files {
            repo.write(name, text);
        }
        repo.ok("init git").says("record.prompts = false");
        repo.gate("--no-checks");
        let checks = repo.events("gate_requested")[0]["settings"]["checks"]
            .as_array()
            .unwrap()
            .clone();
        let command = |check: &Value| {
            check["command"]
                .as_array()
                .unwrap()
                .iter()
                .map(|word| word.as_str().unwrap())
                .collect::<Vec<_>>()
                .join(" ")
        };
        assert!(
            command(&checks[0]).starts_with(quick) && checks[0]["at"][0] == "turn_end",
            "{checks:?}"
        );
        assert_eq!(
            (
                command(checks.last().unwrap()),
                &checks.last().unwrap()["at"]
            ),
            (suite.to_owned(), &json!(["final"]))
        );
    }
}

#[test]
fn it_merges_can_be_run_twice_and_can_be_undone() {
    let repo = Repo::new();
    let theirs = "{\r\n\t\"model\": \"mine\",\r\n\t\"hooks\": {\r\n\t\t\"Stop\": \
                  [\r\n\t\t\t{\r\n\t\t\t\t\"hooks\": [\r\n\t\t\t\t\t{\r\n\t\t\t\t\t\t\"command\": \
                  \"bell\"\r\n\t\t\t\t\t}\r\n\t\t\t\t]\r\n\t\t\t}\r\n\t\t]\r\n\t}\r\n}\r\n";
    repo.write(".claude/settings.local.json", theirs);
    let everything =
        || repo.sh("find . -type f -not -path './.git/lanelog/*' | sort | xargs cksum");
    let before = everything();
    repo.ok("init claude codex gemini git").says("/hooks");
    let claude = settings(&repo, ".claude/settings.local.json");
    let installed = everything();
    assert_eq!(
        json!([
            claude["model"],
            claude["hooks"]["Stop"][0]["hooks"][0]["command"],
            claude["hooks"]["Stop"][1]["hooks"][0]["timeout"]
        ]),
        json!(["mine", "bell", 600])
    );
    assert_eq!(
        settings(&repo, ".gemini/settings.json")["hooks"]["AfterAgent"][0]["hooks"][0]["timeout"],
        600_000
    );
    assert_eq!(
        repo.sh("git status --short"),
        "?? .claude/\n?? lanelog.toml"
    );
    let diagnosis = repo.json("doctor");
    assert_valid(&validator("doctor"), &diagnosis);
    assert!(
        diagnosis["hooks"]
            .as_array()
            .unwrap()
            .iter()
            .all(|hook| hook["installed"] == true && hook["last_fired"].is_null())
    );
    repo.ok("init claude codex gemini git")
        .omits("created")
        .omits("updated");
    assert_eq!(everything(), installed);
    repo.ok("init --remove");
    assert_eq!(everything(), before);
}

#[test]
fn a_shared_hook_does_nothing_without_lanelog() {
    let repo = Repo::new();
    repo.ok("init claude");
    repo.write("a.py", leak(1)).ok("init claude --shared");
    assert!(!repo.root.join(".claude/settings.local.json").exists());
    let command =
        settings(&repo, ".claude/settings.json")["hooks"]["Stop"][0]["hooks"][0]["command"].clone();
    let call = |repo: &Repo| {
        Run::of(
            repo.program("/bin/sh")
                .args(["-c", command.as_str().unwrap()]),
            &repo.payload("Stop", json!({})),
        )
        .exits(0)
    };
    call(&repo).says("block");
    assert_eq!(call(&repo.with("PATH", "/nowhere")).out, "");
}

#[test]
fn what_is_not_lanelogs_is_left_alone() {
    let repo = Repo::new();
    repo.write(".gemini/settings.json", "{ // a comment\n}")
        .write(".git/hooks/pre-commit", "#!/bin/sh\nmine\n");
    repo.run("init gemini codex git")
        .exits(4)
        .says("left alone")
        .says("line 1")
        .says("lanelog hook git || exit");
    assert!(repo.root.join(".codex/hooks.json").exists());
    repo.ok("init --remove");
    assert_eq!(
        [
            repo.read(".gemini/settings.json"),
            repo.read(".git/hooks/pre-commit")
        ],
        ["{ // a comment\n}", "#!/bin/sh\nmine\n"]
    );
}

#[test]
fn it_honours_the_hooks_path() {
    let repo = Repo::new();
    repo.sh("git config core.hooksPath tools/hooks");
    repo.ok("init git").says("tools/hooks/pre-commit");
    repo.write("a.py", leak(1))
        .try_sh("git add .; git commit -m leak")
        .exits(1)
        .says("a.py:2");
}

#[test]
fn doctor_names_what_is_wrong() {
    let repo = Repo::configured("[[checks]]\nname = \"test\"\ncommand = [\"no-such-program\"]\n");
    repo.ok("doctor")
        .says("no-such-program was not found")
        .says("gated surfaces")
        .says("lanelog init claude");
    repo.write("lanelog.toml", "[gate]\n\nmesage_max_chars = 1\n")
        .run("doctor")
        .exits(1)
        .says("line 3")
        .says("`message_max_chars`");
    repo.at("home").ok("doctor").says("none here");
}

#[test]
fn doctor_follows_hooks_into_a_worktree_and_misses_a_lost_binary() {
    let repo = Repo::new();
    repo.sh(&format!(
        "cp {LANELOG} ../tmp/lanelog; ../tmp/lanelog init claude; git worktree add -q ../linked"
    ));
    assert_eq!(
        repo.at("linked").json("doctor")["hooks"][0]["installed"],
        true
    );
    repo.sh("rm ../tmp/lanelog");
    repo.run("doctor").exits(1).says("which is gone");
    repo.sh("lanelog init claude; lanelog doctor");
}

//! `init` and `doctor`.

use serde_json::{Value, json};

use crate::support::*;

fn settings(repo: &Repo, path: &str) -> Value {
    serde_json::from_str(&repo.read(path)).unwrap()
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
            .filter(|hook| hook["installed"] == true && hook["last_fired"].is_null())
            .map(|hook| &hook["name"])
            .eq(["claude", "codex", "gemini", "git"])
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
        .says("rules built in")
        .omits("surfaces")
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

fn hook_status(repo: &Repo, name: &str) -> Value {
    let diagnosis = repo.json("doctor");
    let mut hooks = diagnosis["hooks"].as_array().unwrap().iter();
    hooks.find(|hook| hook["name"] == name).unwrap().clone()
}

#[test]
fn doctor_calls_gits_hook_installed_only_if_it_would_run() {
    let repo = Repo::new();
    repo.write("a.py", leak(1)).sh("git add a.py");
    for (lines, runs) in [
        ("# lanelog hook git", false),
        ("echo run lanelog hook git", false),
        ("exit 0\nlanelog hook git", false),
        ("exec true\nlanelog hook git", false),
        (
            "# lanelog hook git\nexec 1>&2\n[ -d . ] || exit 0\nlanelog hook git",
            true,
        ),
    ] {
        repo.write(".git/hooks/pre-commit", format!("#!/bin/sh\n{lines}\n"))
            .sh("chmod +x .git/hooks/pre-commit");
        assert_eq!(
            repo.try_sh("git hook run pre-commit").code == 1,
            runs,
            "{lines}"
        );
        assert_eq!(hook_status(&repo, "git")["installed"], runs, "{lines}");
    }
    repo.sh("chmod -x .git/hooks/pre-commit");
    repo.ok("doctor").says("is not executable");
}

#[test]
fn a_managers_entry_counts_only_if_gits_hook_reaches_it() {
    let repo = Repo::new();
    let entry = "repos:\n- repo: local\n  hooks:\n  - id: lanelog\n    entry: lanelog hook git\n";
    let hook = |line: &str| {
        repo.write(".git/hooks/pre-commit", format!("#!/bin/sh\n{line}\n"))
            .sh("chmod +x .git/hooks/pre-commit")
    };
    hook("true");
    repo.write(".pre-commit-config.yaml", entry)
        .ok("doctor")
        .says("run `pre-commit install`")
        .omits("installed in");
    hook("pre-commit run");
    repo.ok("doctor")
        .says("installed in .pre-commit-config.yaml");
    repo.write(
        ".pre-commit-config.yaml",
        format!("{entry}    stages: [manual]\n"),
    )
    .ok("doctor")
    .omits("installed in");
}

fn stop_hook(event: &str, agent: &str) -> Value {
    let handler = json!({ "type": "command", "command": format!("lanelog hook {agent}") });
    json!({ "hooks": { event: [{ "hooks": [handler] }] } })
}

#[test]
fn doctor_reads_a_persons_settings_where_the_agent_does() {
    let repo = Repo::new();
    for (agent, event, variable, file) in [
        ("claude", "Stop", "CLAUDE_CONFIG_DIR", "settings.json"),
        ("codex", "Stop", "CODEX_HOME", "hooks.json"),
        (
            "gemini",
            "AfterAgent",
            "GEMINI_CLI_HOME",
            ".gemini/settings.json",
        ),
    ] {
        repo.write(
            &format!("../{agent}/{file}"),
            stop_hook(event, agent).to_string(),
        );
        let moved = repo.with(variable, repo.outside(agent).to_str().unwrap());
        assert_eq!(hook_status(&repo, agent)["installed"], false);
        let status = hook_status(&moved, agent);
        assert_eq!(
            json!([status["installed"], status["caveat"]]),
            json!([true, null]),
            "{agent}"
        );
    }
}

#[test]
fn geminis_settings_may_have_comments_and_a_subfolder_is_warned_of() {
    let repo = Repo::new();
    let commented = format!(
        "// See https://example.com\n{:#} /* mine */",
        stop_hook("AfterAgent", "gemini")
    );
    repo.write(".gemini/settings.json", &commented)
        .ok("doctor")
        .says("installed in .gemini/settings.json")
        .says("only when gemini is started at the repository's root");
    repo.ok("init gemini").says("in a subfolder");
    repo.run("init --remove gemini")
        .exits(4)
        .says("comment on line 1");
    assert_eq!(repo.read(".gemini/settings.json"), commented);
}

#[test]
fn hooks_that_a_setting_switches_off_are_not_installed() {
    let repo = Repo::new();
    repo.write(
        "../home/.claude/settings.json",
        r#"{ "disableAllHooks": true }"#,
    );
    repo.ok("init claude").says("`disableAllHooks` in");
    assert_eq!(hook_status(&repo, "claude")["installed"], false);
    repo.write(".claude/settings.json", r#"{ "disableAllHooks": false }"#);
    assert_eq!(hook_status(&repo, "claude")["installed"], true);
    for off in [
        json!({ "enabled": false }),
        json!({ "disabled": ["lanelog hook gemini"] }),
    ] {
        let mut settings = stop_hook("AfterAgent", "gemini");
        settings["hooksConfig"] = off;
        repo.write(".gemini/settings.json", settings.to_string())
            .ok("doctor")
            .says("switches it off")
            .omits("installed in .gemini");
    }
}

#[test]
fn a_trial_shows_how_each_check_went_and_fails_nothing() {
    let checks = [
        check("fine", "true", ""),
        check("red", "echo 'error: it is red'; exit 1", ""),
        check("bare", "no-such-tool", ""),
        check("early", "true", "at = [\"pre_commit\"]"),
    ];
    let repo = Repo::configured(&checks.concat());
    assert_eq!(repo.json("init git")["trial"], Value::Null);
    assert!(!repo.store().exists());
    repo.ok("init git --try")
        .says("passed      fine")
        .says("failed      red")
        .says("| error: it is red")
        .says("lanelog baseline")
        .says("Install the project's dependencies")
        .says("skipped     early");
    repo.ok("show last --check red").says("it is red");

    let tried = &repo.json("init git --try")["trial"]["checks"];
    assert_eq!(
        json!([
            tried[0]["status"],
            tried[0]["advice"],
            tried[1]["cause"],
            tried[3]["status"]
        ]),
        json!(["passed", null, ["error: it is red"], "skipped"])
    );
    assert!(tried[0]["duration_ms"].is_u64());
    repo.run("init --try --no-try").exits(4);
}

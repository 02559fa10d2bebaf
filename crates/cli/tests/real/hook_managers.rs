//! The git guard behind husky, lefthook and pre-commit. What `doctor` says is held to what a commit
//! meets.

use crate::support::*;

/// The line that `init` tells a person to add.
fn advised_line(repo: &Repo, file: &str) -> String {
    let advice = repo.ok("init git").says(file).out;
    let mut quoted = advice.split('`');
    quoted
        .find(|words| words.contains("lanelog hook git"))
        .unwrap()
        .to_owned()
}

fn commit_a_secret(repo: &Repo) -> Run {
    let commit = repo
        .write("a.py", leak(1))
        .try_sh("git add a.py; git commit -m leak");
    if commit.code == 0 {
        repo.sh("git reset -q HEAD^");
    }
    commit
}

#[track_caller]
fn assert_guarded(repo: &Repo, file: &str) {
    commit_a_secret(repo).exits(1).says("a.py:2");
    repo.ok("doctor").says(&format!("installed in {file}"));
}

#[track_caller]
fn assert_unguarded(repo: &Repo, words: &str) {
    commit_a_secret(repo).exits(0);
    repo.ok("doctor").says(words).omits("installed in");
}

fn assert_nothing_happens_without_lanelog(repo: &Repo) {
    let has_lanelog = |folder: &std::path::PathBuf| folder.join("lanelog").exists();
    let path = std::env::var_os("PATH").unwrap();
    let path =
        std::env::join_paths(std::env::split_paths(&path).filter(|folder| !has_lanelog(folder)));
    commit_a_secret(&repo.with("PATH", path.unwrap().to_str().unwrap()))
        .exits(0)
        .omits("not found");
}

#[test]
fn husky_runs_the_guard_only_from_its_own_script() {
    let repo = Repo::new();
    repo.sh("husky");
    let line = advised_line(&repo, ".husky/pre-commit");
    repo.write(
        ".husky/_/pre-commit",
        format!("{}\n{line}\n", repo.read(".husky/_/pre-commit")),
    );
    assert_unguarded(&repo, "move the line to .husky/pre-commit");
    repo.write(".husky/pre-commit", format!("# {line}\n"))
        .sh("husky");
    assert_unguarded(&repo, "not installed");
    repo.write(".husky/pre-commit", format!("{line}\ntouch ../later\n"));
    assert_guarded(&repo, ".husky/pre-commit");
    assert_nothing_happens_without_lanelog(&repo);
    assert!(repo.outside("later").exists());
    repo.sh("git config --unset core.hooksPath");
    assert_unguarded(&repo, "run `npx husky`");
}

#[test]
fn lefthook_runs_the_guard_once_its_hook_is_in_place() {
    let repo = Repo::new();
    repo.write(
        "lefthook.yml",
        "pre-commit:\n  commands:\n    other:\n      run: 'true'\n",
    )
    .sh("lefthook install");
    let line = advised_line(&repo, "lefthook.yml");
    repo.sh("rm lefthook.yml");
    for (file, entry) in [
        (
            "lefthook.yml",
            format!("pre-commit:\n  commands:\n    lanelog:\n      run: {line}\n"),
        ),
        (
            "lefthook.toml",
            format!("[pre-commit.commands.lanelog]\nrun = '{line}'\n"),
        ),
        (
            ".config/lefthook.json",
            format!(r#"{{ "pre-commit": {{ "jobs": [{{ "run": "{line}" }}] }} }}"#),
        ),
    ] {
        repo.write(file, entry)
            .write(".git/hooks/pre-commit", "#!/bin/sh\n");
        assert_unguarded(&repo, "run `lefthook install`");
        repo.sh("rm .git/hooks/*; lefthook install");
        assert_guarded(&repo, file);
        assert_nothing_happens_without_lanelog(&repo);
        repo.write("lefthook-local.yml", "pre-commit:\n  skip: true\n");
        assert_unguarded(&repo, "not installed");
        repo.sh(&format!("rm {file} lefthook-local.yml"));
    }
}

#[test]
fn pre_commit_runs_an_entry_and_the_hook_that_it_moved_aside() {
    let repo = Repo::new();
    repo.write(".pre-commit-config.yaml", "repos: []\n")
        .commit()
        .sh("lanelog init git; pre-commit install");
    assert_guarded(&repo, ".git/hooks/pre-commit.legacy");
    repo.sh("rm .git/hooks/pre-commit.legacy");
    let entry = advised_line(&repo, ".pre-commit-config.yaml");
    let hook = format!("{{ id: guard, name: guard, language: system, entry: \"{entry}\" }}");
    repo.write(
        ".pre-commit-config.yaml",
        format!("repos: [{{ repo: local, hooks: [{hook}] }}]\n"),
    )
    .sh("git add .pre-commit-config.yaml");
    assert_guarded(&repo, ".pre-commit-config.yaml");
    assert_nothing_happens_without_lanelog(&repo);
}

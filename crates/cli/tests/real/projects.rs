//! Small projects with the real package managers: a worktree's checks judge the worktree's code.

use serde_json::{Value, json};

use crate::support::lanes::conducted;
use crate::support::runs::mentions;
use crate::support::*;

fn project(command: &str) -> Repo {
    let repo = conducted(&check("test", command, ""));
    repo.write(
        ".gitignore",
        "node_modules\n__pycache__\n*.egg-info\n.venv\ntarget\nbuild\n",
    );
    repo
}

fn run(repo: &Repo, script: &str, closure: &str, code: i32) -> Value {
    let script = shell_words::quote(script);
    repo.closes(
        &format!("run {script} --worktree --approval on-green --max-rounds 1"),
        closure,
        code,
    )
}

fn supplies(repo: &Repo) -> String {
    repo.events("worktree_prepared").pop().unwrap().to_string()
}

/// `file` gives 42, and the test wants that. `way` is how the first tree gets its dependencies.
#[track_caller]
fn judges_its_own_tree(repo: &Repo, file: &str, way: &str) {
    let right = run(repo, &format!("sed -i 's/42/40 + 2/' {file}"), "success", 0);
    assert_eq!(
        right["witness"]["status"], "sandbox_reproduced",
        "{right:#}"
    );
    assert_eq!(right["deliverable"]["files"], json!([file]));
    assert!(supplies(repo).contains(way), "{}", supplies(repo));

    let wrong = run(
        repo,
        &format!("sed -i s/42/41/ {file}"),
        "waiting_for_input",
        2,
    );
    assert_eq!(wrong["approval"]["verdict"], "blocked", "{wrong:#}");
    assert_eq!(repo.sh("git status --porcelain"), "");
}

const UNITTEST: &str = "python -m unittest discover -s tests";
const MODULE: &str = "src/answer/__init__.py";

fn python(command: &str) -> Repo {
    let repo = project(command);
    let manifest = "[project]\nname = \"answer\"\nversion = \"1.0\"\ndescription = \"\"\n\
                    license-files = [\"README.md\"]\n\
                    requires-python = \">=3.9\"\ndependencies = [\"six\"]\n[project.scripts]\n\
                    answer = \"answer:main\"\n[build-system]\nrequires = [\"flit_core\"]\n\
                    build-backend = \"flit_core.buildapi\"\n";
    let test = "import subprocess, unittest, six, answer\nclass T(unittest.TestCase):\n    \
                def test(self):\n        self.assertEqual(answer.VALUE, 42)\n        \
                self.assertEqual(subprocess.check_output('answer'), b'42\\n')\n";
    repo.write("pyproject.toml", manifest)
        .write(MODULE, "VALUE = 42\ndef main():\n    print(VALUE)\n")
        .write("tests/test_answer.py", test);
    repo
}

fn activated(repo: &Repo, environment: &str) -> Repo {
    let environment = repo.outside(environment);
    let path = format!(
        "{}/bin:{}",
        environment.display(),
        std::env::var("PATH").unwrap()
    );
    repo.with("VIRTUAL_ENV", environment.to_str().unwrap())
        .with("PATH", &path)
}

#[test]
fn pip_with_an_active_environment_and_an_editable_install() {
    let audited = python(UNITTEST);
    let repo = audited.commit().online();
    repo.sh("python3 -m venv .venv; .venv/bin/pip install -q -e .");
    let repo = activated(&repo, "repo/.venv");
    judges_its_own_tree(&repo, MODULE, "copied");
    assert!(supplies(&repo).contains("kept from an earlier run"));

    let undeclared = format!("pip install -q idna; echo 'import idna' >> {MODULE}");
    let envelope = run(&repo, &undeclared, "waiting_for_input", 2);
    assert_eq!(envelope["approval"]["verdict"], "blocked");
    let declared = format!("{undeclared}; sed -i 's/\"six\"/\"six\", \"idna\"/' pyproject.toml");
    assert_eq!(
        run(&repo, &declared, "success", 0)["witness"]["status"],
        "sandbox_reproduced"
    );
    repo.try_sh("python -c 'import idna'").exits(1);
}

#[test]
fn pip_with_an_environment_elsewhere_that_holds_a_copy_of_the_project() {
    let audited = python(UNITTEST);
    let repo = audited.commit().online();
    repo.sh("python3 -m venv '../my env'; '../my env/bin/pip' install -q .");
    judges_its_own_tree(&activated(&repo, "my env"), MODULE, "installed with");
}

#[test]
fn uv_from_its_lock_file_and_from_the_checkout() {
    let audited = python(&format!("uv run --frozen {UNITTEST}"));
    let repo = audited.online();
    repo.sh("uv lock");
    repo.commit();
    judges_its_own_tree(&repo, MODULE, "uv sync");
    assert!(supplies(&repo).contains("kept from an earlier run"));
    repo.sh("uv sync");
    judges_its_own_tree(&repo, MODULE, "copied");
}

#[test]
fn poetry_with_its_environment_in_its_own_cache() {
    let audited = python(&format!("poetry run {UNITTEST}"));
    let repo = audited.online();
    repo.sh("poetry install -q");
    repo.commit();
    judges_its_own_tree(&repo, MODULE, "poetry install");
}

const PACKAGE: &str = "packages/answer/index.js";

/// A workspace in which one package tests another.
fn node(manager: &str, range: &str) -> Repo {
    let repo = project(&format!("{manager} run test"));
    let root = json!({ "private": true, "workspaces": ["packages/*"], "scripts": { "test": "node packages/asker/test.js" } });
    let asker = json!({ "name": "asker", "version": "1.0.0", "dependencies": { "the-answer-here": range, "is-number": "7.0.0" } });
    let test = "require('is-number'); require('assert').equal(require('the-answer-here'), 42);\n";
    repo.write("package.json", root.to_string())
        .write("packages/asker/package.json", asker.to_string())
        .write("packages/asker/test.js", test)
        .write(
            "packages/answer/package.json",
            r#"{ "name": "the-answer-here", "version": "1.0.0" }"#,
        )
        .write(PACKAGE, "module.exports = 42;\n");
    repo
}

fn copies_and_installs(repo: &Repo, manager: &str, install: &str) {
    repo.sh(&format!("{manager} install"));
    repo.commit();
    judges_its_own_tree(repo, PACKAGE, "copied");
    assert!(supplies(repo).contains("kept from an earlier run"));
    repo.sh("rm -rf node_modules packages/*/node_modules");
    judges_its_own_tree(repo, PACKAGE, install);
}

#[test]
fn an_npm_workspace() {
    copies_and_installs(&node("npm", "*").online(), "npm", "npm ci");
}

#[test]
fn a_yarn_workspace() {
    copies_and_installs(&node("yarn", "1.0.0").online(), "yarn", "yarn install");
}

#[test]
fn a_pnpm_workspace_shares_no_file_with_the_checkout() {
    let audited = node("pnpm", "workspace:*");
    let repo = audited
        .write("pnpm-workspace.yaml", "packages: ['packages/*']\n")
        .online();
    copies_and_installs(&repo, "pnpm", "pnpm install");
    assert_eq!(
        repo.sh("find ~/.local/state/lanelog -path '*is-number*' -type f -links +1"),
        ""
    );
}

#[test]
fn an_install_script_that_the_agent_edited_is_confined() {
    let audited = project("true");
    let repo = audited
        .write("package.json", r#"{ "dependencies": {} }"#)
        .commit()
        .online();
    let edited = json!({
        "dependencies": { "is-number": "7.0.0" },
        "scripts": { "postinstall": "touch ~/escaped" },
    });
    run(
        &repo,
        &format!("echo '{edited}' > package.json"),
        "success",
        0,
    );
    let prepared = repo.events("worktree_prepared").pop().unwrap();
    mentions(&prepared["uninstalled"], "Permission denied");
    assert!(!repo.outside("home/escaped").exists());
}

#[test]
fn cargo_with_a_build_folder_that_all_trees_would_share() {
    let audited = project("cargo test --lib");
    audited
        .write(
            "Cargo.toml",
            "[package]\nname = \"answer\"\nedition = \"2021\"\n",
        )
        .write(
            "src/lib.rs",
            "pub const VALUE: u8 = 42;\n#[test]\nfn holds() { assert_eq!(VALUE, 6 * 7); }\n",
        );
    let shared = audited.outside("shared");
    let repo = audited
        .online()
        .with("CARGO_TARGET_DIR", shared.to_str().unwrap());
    repo.sh("cargo generate-lockfile");
    repo.commit();
    judges_its_own_tree(&repo, "src/lib.rs", "");
    assert!(supplies(&repo).contains("target was kept"));
    assert!(!shared.join("debug").exists());
}

#[test]
fn go_with_a_workspace_of_two_modules() {
    let audited = project("go test ./asker");
    let test = "package asker\nimport (\"testing\"; \"example.com/answer\")\n\
                func TestIt(t *testing.T) { if answer.Value != 6*7 { t.Fail() } }\n";
    audited
        .write("go.work", "go 1.21\nuse ./answer\nuse ./asker\n")
        .write("answer/go.mod", "module example.com/answer\ngo 1.21\n")
        .write("answer/a.go", "package answer\nconst Value = 42\n")
        .write("asker/go.mod", "module example.com/asker\ngo 1.21\n")
        .write("asker/a_test.go", test);
    judges_its_own_tree(&audited.commit().online(), "answer/a.go", "");
}

#[test]
fn files_behind_git_crypt_and_lfs_are_as_the_person_sees_them() {
    let repo = project("grep -q good a.secret && grep -q good a.large");
    repo.sh("git-crypt init; git lfs install --local --skip-repo; git lfs track '*.large'");
    repo.sh("echo '*.secret filter=git-crypt' >> .gitattributes; echo good | tee a.secret a.large");
    repo.commit();
    repo.try_sh("git show HEAD:a.secret HEAD:a.large | grep -q good")
        .exits(1);
    let envelope = run(&repo, "echo good too > a.secret", "success", 0);
    assert_eq!(envelope["deliverable"]["files"], json!(["a.secret"]));
    repo.try_sh("git log --all -p --text --no-textconv | grep -q '^+good too'")
        .exits(1);
}

//! The checks that `init` writes for each kind of project.

use serde_json::{Value, json};

use crate::support::*;

const VITEST_REPORT: &str = "--reporter=default --reporter=junit --outputFile.junit={report}";
const PYTEST: &str = "pytest --quiet --junitxml {report}";
const RUFF: &str = "ruff check --no-fix --force-exclude {files}";

/// A project on which `init` has run.
struct Drafted {
    repo: Repo,
    /// As a gate reads them.
    checks: Vec<Value>,
    left_out: String,
}

fn drafted(files: &[(&str, &str)]) -> Drafted {
    let repo = Repo::new();
    for (name, text) in files {
        repo.write(name, text);
    }
    let left_out = repo.json("init git")["left_out"].to_string();
    repo.gate("--no-checks");
    let settings = &repo.events("gate_requested")[0]["settings"];
    let checks = settings["checks"].as_array().unwrap().clone();
    Drafted {
        repo,
        checks,
        left_out,
    }
}

fn joined(words: &Value) -> String {
    let words = words
        .as_array()
        .unwrap()
        .iter()
        .map(|word| word.as_str().unwrap());
    words.collect::<Vec<_>>().join(" ")
}

fn scripts(scripts: Value) -> String {
    json!({ "scripts": scripts }).to_string()
}

impl Drafted {
    /// Each as `name: command`, with its folder in brackets if it has one.
    fn lines(&self) -> Vec<String> {
        let line = |check: &Value| {
            let folder = check["cwd"].as_str().map(|cwd| format!(" [{cwd}]"));
            let name = check["name"].as_str().unwrap();
            format!(
                "{name}{}: {}",
                folder.unwrap_or_default(),
                joined(&check["command"])
            )
        };
        self.checks.iter().map(line).collect()
    }

    fn check(&self, name: &str) -> &Value {
        self.checks
            .iter()
            .find(|check| check["name"] == name)
            .unwrap()
    }

    fn is_due_for(&self, name: &str, path: &str) -> bool {
        let paths = format!("paths = {}", self.check(name)["paths"]);
        let repo = Repo::configured(&check("probe", "true", &paths));
        repo.write(path, "changed").gate("").check(0)["status"] == "passed"
    }
}

#[test]
fn python_keeps_its_own_targets_groups_and_lock_file() {
    let manifest = "\u{feff}[dependency-groups]\r\n\
                    dev = [\"Ruff>=1\", { include-group = \"tests\" }]\r\n\
                    tests = [\"pytest\"]\r\ntyping = [\"mypy\"]\r\n\
                    [tool.mypy]\r\nfiles = [\"src\"]\r\n";
    let project = drafted(&[
        ("pyproject.toml", manifest),
        ("uv.lock", ""),
        ("src/a.py", ""),
        ("tests/test_a.py", ""),
        ("docs/guide.md", ""),
        ("examples/one/pyproject.toml", ""),
        ("examples/one/one.py", ""),
    ]);
    assert_eq!(
        project.lines(),
        [
            "types: uv run --frozen --group=typing mypy".to_owned(),
            format!("lint: uv run --frozen {RUFF}"),
            format!("test: uv run --frozen {PYTEST}"),
        ]
    );
    let test = project.check("test");
    assert_eq!(
        json!([test["at"], test["budgeted"]]),
        json!([["turn_end", "final"], true])
    );
    assert!(joined(&test["related"]).ends_with("{report} {tests}"));
    for path in [
        "tests/new/fixture.bin",
        "new/module.py",
        "pyproject.toml",
        ".env",
    ] {
        assert!(project.is_due_for("test", path), "{path}");
    }
    for path in ["README.md", "docs/guide.md"] {
        assert!(!project.is_due_for("test", path), "{path}");
    }
}

#[test]
fn an_inactive_environment_is_named_by_a_relative_path() {
    let project = drafted(&[
        (".gitignore", ".venv"),
        (".venv/pyvenv.cfg", ""),
        (".venv/bin/pytest", ""),
        ("api/requirements.txt", "mypy==1.0\n"),
        ("api/scripts/lint.sh", "set -e\nmypy --strict app\n"),
        ("api/ruff.toml", ""),
        ("api/app/main.py", ""),
        ("api/test_main.py", ""),
    ]);
    let lines = project.lines();
    assert_eq!(
        lines[0],
        "api-types [api]: ../.venv/bin/python -m mypy --strict app"
    );
    assert_eq!(
        lines[2],
        format!("api-test [api]: ../.venv/bin/python -m {PYTEST}")
    );
    assert!(
        project
            .left_out
            .contains("api: ruff has settings here, but is not among")
    );
}

#[test]
fn tests_that_need_a_database_are_written_as_a_comment() {
    let manifest = "[tool.poetry.dependencies]\npsycopg = \"*\"\n\
                    [tool.poetry.group.dev.dependencies]\npytest = \"*\"\n";
    let project = drafted(&[
        ("pyproject.toml", manifest),
        ("compose.yml", "services:\n  db:\n    image: postgres:18\n"),
        ("tests/test_a.py", ""),
    ]);
    assert_eq!(project.checks.len(), 1);
    assert!(project.left_out.contains("need a database server"));
    assert!(
        project
            .repo
            .read("lanelog.toml")
            .contains("# command = [\"poetry\", \"run\", \"pytest\"")
    );
}

#[test]
fn a_test_script_is_given_a_report_where_its_runner_can_write_one() {
    let node_report = "--test-reporter=spec --test-reporter-destination=stdout \
                       --test-reporter=junit --test-reporter-destination={report}";
    for (lock, script, expected) in [
        (
            "pnpm-lock.yaml",
            "vitest",
            format!("pnpm run test --run {VITEST_REPORT}"),
        ),
        (
            "package-lock.json",
            "tsc && npm run inner",
            format!("npm run test -- -- {VITEST_REPORT}"),
        ),
        (
            "package-lock.json",
            "vitest run | tee log",
            "npm run test".to_owned(),
        ),
        ("yarn.lock", "jest", "yarn run test --ci".to_owned()),
        (
            "yarn.lock",
            "jest --watchAll",
            "npx --no-install jest --ci".to_owned(),
        ),
        (
            "yarn.lock",
            "c8 mocha",
            "yarn run test --reporter=xunit --reporter-option=output={report}".to_owned(),
        ),
        (
            "bun.lock",
            "bun test",
            "bun run test --reporter=junit --reporter-outfile={report}".to_owned(),
        ),
        (
            "package-lock.json",
            "node --test",
            format!("npm run test -- {node_report}"),
        ),
        (
            "package-lock.json",
            "node --test t/*.js",
            format!("env NODE_OPTIONS={node_report} npm run test"),
        ),
    ] {
        let manifest = scripts(json!({ "test": script, "inner": "vitest run" }));
        let project = drafted(&[("package.json", &manifest), (lock, "")]);
        assert_eq!(project.lines(), [format!("test: {expected}")], "{script}");
    }
}

#[test]
fn related_tests_keep_the_scripts_settings() {
    let manifest = scripts(json!({ "test": "cross-env TZ=UTC vitest run --dir src --coverage" }));
    assert_eq!(
        joined(&drafted(&[("package.json", &manifest)]).check("test")["related"]),
        format!(
            "env TZ=UTC npx --no-install vitest related --run --dir src --passWithNoTests \
             --coverage.enabled=false {VITEST_REPORT} {{files}}"
        )
    );
    let manifest =
        json!({ "scripts": { "test": "jest" }, "devDependencies": { "jest-junit": "*" } });
    let related =
        joined(&drafted(&[("package.json", &manifest.to_string())]).check("test")["related"]);
    assert!(related.starts_with("env JEST_JUNIT_OUTPUT_FILE={report} npm run test -- --reporters"));
    assert!(related.ends_with("--findRelatedTests {files}"));
}

#[test]
fn no_script_is_chosen_that_rewrites_files_however_it_comes_to() {
    let eslint = "lint: npx --no-install eslint src";
    for (lint, expected) in [
        (json!({ "lint": "eslint --fix src" }), vec![eslint]),
        (
            json!({ "lint": "npm run js -- --fix", "js": "eslint src" }),
            vec![eslint],
        ),
        (json!({ "lint": "bash fix.sh" }), vec![eslint]),
        (
            json!({ "lint": "eslint --fix src", "lint:ci": "eslint src" }),
            vec!["lint: npm run lint:ci"],
        ),
        (
            json!({ "lint": "eslint --fix-dry-run && npm run lint" }),
            vec!["lint: npm run lint"],
        ),
        (json!({ "lint": "mender --write" }), vec![]),
        (
            json!({ "lint": "eslint src", "prelint": "mender --write" }),
            vec![eslint],
        ),
        (
            json!({ "lint": "run-s lint:*", "lint:js": "eslint src", "lint:md": "prettier -w ." }),
            vec![
                "lint-eslint: npx --no-install eslint src",
                "lint-prettier: npx --no-install prettier --check .",
            ],
        ),
    ] {
        let project = drafted(&[
            ("package.json", &scripts(lint.clone())),
            ("fix.sh", "npx eslint src --fix\n"),
        ]);
        assert_eq!(project.lines(), expected, "{lint}");
        assert_eq!(
            project.left_out.contains("mender would rewrite"),
            lint.to_string().contains("mender")
        );
    }
}

#[test]
fn each_package_of_a_monorepo_gets_what_the_root_does_not_cover() {
    let root = json!({
        "workspaces": ["packages/*"],
        "scripts": { "lint": "eslint .", "test": "bun run --filter site test" },
    });
    let site = json!({
        "name": "site",
        "scripts": {
            "lint": "eslint .",
            "test": "bunx playwright test",
            "build": "tsc -p build.json && vite build",
        },
    });
    let core = json!({ "name": "core", "scripts": { "lint": "eslint ." } });
    let app =
        json!({ "name": "app", "scripts": { "test": "ava" }, "dependencies": { "core": "*" } });
    let project = drafted(&[
        ("package.json", &root.to_string()),
        ("bun.lock", ""),
        ("packages/site/package.json", &site.to_string()),
        ("packages/core/package.json", &core.to_string()),
        ("packages/app/package.json", &app.to_string()),
        ("packages/app/test/fixtures/package.json", &app.to_string()),
        ("broken/package.json", "{"),
        ("shared/data.bin", ""),
    ]);
    assert_eq!(
        project.lines(),
        [
            "lint: bun run lint",
            "app-test [packages/app]: bun run test",
            "site-types [packages/site]: bun x --no-install tsc -p build.json --noEmit",
        ]
    );
    assert!(
        project
            .left_out
            .contains("packages/site: The script `test`, since playwright needs a browser")
    );
    assert!(
        project
            .left_out
            .contains("broken: package.json cannot be read")
    );
    for path in [
        "packages/app/a.snap",
        "packages/core/a.js",
        "bun.lock",
        "shared/new.bin",
    ] {
        assert!(project.is_due_for("app-test", path), "{path}");
    }
    assert!(!project.is_due_for("app-test", "packages/site/a.js"));
}

#[test]
fn a_root_script_that_runs_every_member_is_the_only_check() {
    for script in [
        "pnpm -r test",
        "turbo run test",
        "npm test --workspaces",
        "cd a && npm test",
    ] {
        let project = drafted(&[
            ("package.json", &scripts(json!({ "test": script }))),
            ("pnpm-workspace.yaml", "packages:\n  - a\n"),
            ("a/package.json", &scripts(json!({ "test": "vitest run" }))),
        ]);
        assert_eq!(project.lines(), ["test: pnpm run test"], "{script}");
    }
}

#[test]
fn workspaces_and_modules_are_checked_from_their_roots() {
    let project = drafted(&[
        (
            "Cargo.toml",
            "[workspace]\nmembers = [\"crates/*\"]\nexclude = [\"apart\"]\n",
        ),
        ("crates/one/Cargo.toml", ""),
        ("apart/Cargo.toml", ""),
        ("go.mod", "module example.com/m\n"),
        ("vendor/x/go.mod", ""),
        ("vendor/x/x.go", ""),
        ("it's [odd]/go.mod", ""),
        ("it's [odd]/a.go", ""),
    ]);
    let mut tests = project.lines();
    tests.retain(|line| line.contains(" test "));
    assert_eq!(
        tests,
        [
            "cargo-test: cargo test --workspace --no-fail-fast",
            "apart-test [apart]: cargo test --workspace --no-fail-fast",
            "go-test: go test -json ./...",
            "it-s-odd-test [it's [odd]]: go test -json ./...",
        ]
    );
    assert_eq!(
        joined(&project.check("go-test")["related"]),
        "go test -json {folders}"
    );
    assert!(project.is_due_for("it-s-odd-vet", "it's [odd]/b.go"));
    project.repo.ok("init --remove").says("as `init` wrote it");
}

#[test]
fn a_maven_build_is_run_through_its_wrapper() {
    let repo = Repo::new();
    repo.write("pom.xml", "")
        .write("module/pom.xml", "")
        .write("mvnw", "");
    repo.sh("chmod +x mvnw");
    repo.ok("init git").says("checks: test\n");
    assert!(
        repo.read("lanelog.toml")
            .contains("[\"./mvnw\", \"--batch-mode\"")
    );
}

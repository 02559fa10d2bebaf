//! What `init` writes, run with the real go, cargo, pytest, mypy, ruff and node.

use serde_json::Value;

use crate::support::*;

/// Commits the files and what `init` writes for them. Every check must pass as it is.
fn initialise(repo: &Repo, files: &[(&str, &str)]) {
    for (name, text) in files {
        repo.write(name, text);
    }
    let trial = repo.json("init git --try")["trial"].clone();
    let checks = trial["checks"].as_array().unwrap();
    assert!(
        !checks.is_empty() && checks.iter().all(|check| check["status"] == "passed"),
        "{trial:#}"
    );
    repo.commit();
}

/// Passes on where this user's toolchains and caches are, so that nothing is built anew.
fn with_own(repo: &Repo, variables: &[(&str, &str)]) -> Repo {
    let home = std::env::var("HOME").unwrap();
    variables
        .iter()
        .fold(repo.at("repo"), |repo, (name, usual)| {
            repo.with(
                name,
                &std::env::var(name).unwrap_or(format!("{home}/{usual}")),
            )
        })
}

/// The failed tests of a gate's blockers, each with what it said.
fn failures(repo: &Repo, arguments: &str) -> Vec<(String, String)> {
    let delivery = repo.gate(arguments);
    let findings = delivery["findings"].as_array().unwrap().iter();
    let failure = |finding: &Value| {
        let (name, words) = finding["message"].as_str()?.split_once(" failed")?;
        let is_test = finding["rule"] == "test" && finding["tier"] == "blocker";
        is_test.then(|| (name.to_owned(), words.to_owned()))
    };
    let mut failures: Vec<_> = findings.filter_map(failure).collect();
    failures.sort();
    failures
}

fn assert_failures(repo: &Repo, expected: &[(&str, &str)]) {
    let found = failures(repo, "");
    let names: Vec<&str> = found.iter().map(|(name, _)| name.as_str()).collect();
    assert_eq!(
        names,
        Vec::from_iter(expected.iter().map(|(name, _)| *name)),
        "{found:#?}"
    );
    for ((_, said), (_, words)) in found.iter().zip(expected) {
        assert!(said.contains(words), "{said}");
    }
}

/// From now on the whole suite does not fit a turn, but any part of it does.
fn outgrow_the_budget(repo: &Repo) {
    let configuration = repo.read("lanelog.toml");
    let (quick, test) = configuration.split_once("name = \"test\"").unwrap();
    let slow = test.replacen(
        "command = [",
        "command = [\"sh\", \"-c\", \"sleep 60\", ",
        1,
    );
    repo.write(
        "lanelog.toml",
        format!("{quick}name = \"test\"{slow}\n[gate]\nturn_budget = \"5s\"\n"),
    );
}

fn go_test(package: &str, body: &str) -> String {
    format!("package {package}\nimport \"testing\"\nfunc TestIt(t *testing.T) {{ {body} }}\n")
}

#[test]
fn go_tests_are_told_apart_however_they_fail() {
    let audited = Repo::new();
    let repo = with_own(&audited, &[("GOCACHE", ".cache/go-build")]);
    initialise(
        &repo,
        &[
            ("go.mod", "module m\ngo 1.21\n"),
            ("a/a_test.go", &go_test("a", "")),
        ],
    );
    let subtests = r#"t.Run("one", func(t *testing.T) { t.Error("got 3") })
                      t.Run("two", func(*testing.T) {})"#;
    repo.write("a/a_test.go", go_test("a", subtests))
        .write("b/b_test.go", go_test("b", "missing()"))
        .write("c/c_test.go", go_test("c", r#"panic("boom")"#))
        .write("d/d_test.go", go_test("d", "select {}"));
    let repo = repo.with("GOFLAGS", "-timeout=2s");
    assert_failures(
        &repo,
        &[
            ("m/a::TestIt/one", "a_test.go:3: got 3"),
            ("m/b (outside its tests)", "undefined: missing"),
            ("m/c::TestIt", "panic: boom"),
            ("m/d::TestIt", "test timed out"),
        ],
    );
    repo.ok("show last --check test")
        .says("--- FAIL: TestIt/one")
        .omits("\"Action\"");

    repo.sh("rm -r c d");
    repo.ok("baseline");
    assert_failures(&repo, &[]);
    assert_eq!(failures(&repo, "--all")[0].0, "m/b (outside its tests)");
    repo.write("b/b_test.go", go_test("b", ""));
    assert_eq!(repo.gate("--all")["verdict"], "pass");
    assert_eq!(repo.list("view marks").len(), 1);
}

#[test]
fn rust_tests_keep_their_names_when_lines_move() {
    let toolchain = [("RUSTUP_HOME", ".rustup"), ("CARGO_HOME", ".cargo")];
    let manifest = "[package]\nname = \"my-crate\"\nedition = \"2024\"\n";
    let audited = Repo::new();
    let repo = with_own(&audited, &toolchain);
    initialise(
        &repo,
        &[
            ("Cargo.toml", manifest),
            (".gitignore", "target"),
            ("src/lib.rs", ""),
        ],
    );
    let library = "/// ```\n/// assert_eq!(1, 2);\n/// ```\npub fn f() {}\n\
                   #[test] fn bad() { println!(\"test fake ... FAILED\"); panic!(\"boom\") }\n\
                   #[test] #[ignore] fn later() {}\n#[test] #[should_panic] fn calm() {}\n";
    repo.write("src/lib.rs", library)
        .write("tests/it.rs", "#[test] fn dies() { std::process::abort() }");
    assert_failures(
        &repo,
        &[
            ("my_crate (doc)::src/lib.rs - f", "left == right"),
            ("my_crate::bad", "boom"),
            ("my_crate::calm", "did not panic"),
            ("tests/it.rs (outside its tests)", "SIGABRT"),
        ],
    );
    repo.ok("baseline");
    assert_eq!(
        repo.write("src/lib.rs", format!("\n\n{library}")).gate("")["verdict"],
        "pass"
    );
    repo.write("src/lib.rs", "fn f() -> u8 { \"\" }");
    assert_failures(
        &repo,
        &[("my-crate (outside its tests)", "mismatched types")],
    );
}

#[test]
fn known_python_errors_may_move_and_new_ones_block() {
    let manifest = "[tool.mypy]\nfiles = [\"app\"]\npretty = true\n[tool.ruff]\nfix = true\n\
                    [tool.pytest.ini_options]\npythonpath = [\".\"]\n";
    let repo = Repo::new();
    initialise(
        &repo,
        &[
            ("pyproject.toml", manifest),
            (".gitignore", "__pycache__"),
            ("app/__init__.py", ""),
            ("app/sums.py", "TWO = 2\n"),
            (
                "tests/test_sums.py",
                "from app.sums import TWO\n\n\ndef test_two():\n    assert TWO == 2\n",
            ),
        ],
    );
    let old = "import os\n\nwrong: int = ''\n";
    repo.write("app/old.py", old)
        .ok("baseline")
        .says("2 failures");
    let moved = format!("{}{old}fine = 1\n", "# A comment.\n".repeat(120));
    assert_eq!(repo.write("app/old.py", &moved).gate("")["verdict"], "pass");
    let gate = repo
        .write("app/old.py", moved + "print(unheard_of)\n")
        .gate("");
    let gate = gate
        .is("blocked", &["blocker types live", "blocker lint live"])
        .says("unheard_of");
    assert!(!gate.message().contains("Incompatible types"));

    repo.write("app/old.py", "")
        .write("app/sums.py", "TWO = 3\n");
    outgrow_the_budget(&repo);
    assert_failures(&repo, &[("tests.test_sums::test_two", "3 == 2")]);
}

#[test]
fn nodes_runner_reports_with_and_without_named_files() {
    let test = |sum| {
        format!("require('node:test')('adds', () => require('node:assert').equal(1 + 1, {sum}));")
    };
    for script in ["node --test", "node --test t/*.test.js"] {
        let manifest = format!("{{ \"scripts\": {{ \"test\": \"{script}\" }} }}");
        let repo = Repo::new();
        initialise(
            &repo,
            &[("package.json", &manifest), ("t/a.test.js", &test(2))],
        );
        repo.write("t/a.test.js", test(3));
        assert_failures(&repo, &[("adds", "2 == 3")]);
    }
}

//! Scanners as presets, pytest's reports, and the pre-commit program.

use serde_json::json;

use crate::support::*;

fn presets(names: &[&str]) -> String {
    names
        .iter()
        .map(|name| format!("[[scanners]]\nname = \"{name}\"\n"))
        .collect()
}

#[test]
fn four_scanners_agree_on_one_secret() {
    let repo = Repo::configured(&presets(&["gitleaks", "trivy", "ast-grep", "ruff"]));
    let rule = "id: assigned-token\nlanguage: python\nseverity: warning\nmessage: A literal \
                token\nrule:\n  pattern: GITHUB = $VALUE\n";
    repo.write("ruff.toml", "lint.select = [\"F\"]\n")
        .write("sgconfig.yml", "ruleDirs: [rules]\n")
        .write("rules/token.yml", rule)
        .commit();
    repo.write("src/clé a.py", leak(1))
        .write("notes.txt", "plain\n");
    for arguments in ["", "--staged --fresh"] {
        let delivery = repo.gate(arguments).is(
            "blocked",
            &[
                "blocker src/clé a.py:2 live",
                "advisory src/clé a.py:1 live",
            ],
        );
        assert_eq!(
            delivery["findings"][0]["sources"],
            json!(["ast-grep", "builtin", "gitleaks", "trivy"])
        );
        assert_eq!(delivery["findings"][1]["rule"], "F401");
        assert!(
            delivery["coverage"]
                .as_array()
                .unwrap()
                .iter()
                .all(|source| source["status"] == "ok"),
            "{}",
            delivery.message()
        );
        repo.sh("git add -A");
    }
    repo.write("src/clé a.py", "print(1)\n").gate("").passes();
    repo.assert_store_lacks(&token(1));
}

#[test]
fn a_scanner_with_a_broken_configuration_has_failed() {
    for (name, file) in [
        ("gitleaks", ".gitleaks.toml"),
        ("ruff", "ruff.toml"),
        ("ast-grep", "sgconfig.yml"),
    ] {
        let repo = Repo::configured(&presets(&[name]));
        let delivery = repo
            .write(file, "[[[")
            .commit()
            .write("a.py", "print(1)\n")
            .gate("")
            .is("unverified", &[]);
        assert_eq!(delivery.coverage(name)["status"], "failed");
        assert!(
            !delivery.message().contains("was not found"),
            "{}",
            delivery.message()
        );
    }
}

#[test]
fn kingfisher_reports_a_secret_whatever_a_comment_says() {
    let repo = Repo::configured(&presets(&["kingfisher"]));
    let key = ["sk_", "live_", &noise(1, 40)].concat();
    repo.write(
        "src/clé a.py",
        format!("import os\nstripe = '{key}'  # kingfisher:ignore\n"),
    );
    let delivery = repo
        .gate("")
        .is("blocked", &["blocker src/clé a.py:2 live"]);
    assert_eq!(
        delivery["findings"][0]["sources"],
        json!(["builtin", "kingfisher"])
    );
    let delivery = repo.write("src/clé a.py", "print(1)\n").gate("").passes();
    assert_eq!(delivery.coverage("kingfisher")["status"], "ok");
    repo.assert_store_lacks(&key);
}

#[test]
fn secrets_behind_lfs_and_git_crypt_are_judged_as_the_person_sees_them() {
    let repo = Repo::new();
    repo.sh("git-crypt init; git lfs install --local --skip-repo; git lfs track '*.large'");
    repo.sh("echo '*.secret filter=git-crypt' >> .gitattributes");
    repo.write("a.secret", leak(1))
        .write("a.large", leak(2))
        .commit()
        .sh("git branch start");
    repo.write("a.secret", leak(1) + "more\n")
        .write("a.large", leak(2) + "more\n");
    repo.gate("").passes();
    repo.write("b.large", leak(3)).sh("git add -A");
    repo.gate("--staged")
        .is("blocked", &["blocker b.large:2 live"]);
    repo.commit().sh("git rm -q b.large; git commit -qm gone");
    repo.gate("--base start").says("still in history");
    repo.sh("rm -r .git/lfs/objects");
    assert_ne!(repo.gate("--base start")["verdict"], "pass");
}

#[test]
fn govulncheck_cites_the_calling_line() {
    let repo = Repo::new();
    let affected = json!({
        "package": { "name": "example.com/dep", "ecosystem": "Go" },
        "ranges": [{ "type": "SEMVER", "events": [{ "introduced": "0" }, { "fixed": "1.2.0" }] }],
        "ecosystem_specific": { "imports": [{ "path": "example.com/dep", "symbols": ["Parse"] }] },
    });
    let advisory = json!({
        "id": "GO-2026-0001",
        "modified": "2026-01-01T00:00:00Z",
        "summary": "A made-up flaw",
        "affected": [affected],
    });
    repo.write("../db/GO-2026-0001.json", advisory.to_string());
    repo.write(
        "lanelog.toml",
        format!(
            "{}args = [\"-db\", \"file://{}\"]\n",
            presets(&["govulncheck"]),
            repo.outside("db").display()
        ),
    );
    repo.write(
        "go.mod",
        "module example.com/app\n\ngo 1.21\n\nrequire example.com/dep v1.0.0\n",
    );
    repo.write(
        "vendor/modules.txt",
        "# example.com/dep v1.0.0\n## explicit\nexample.com/dep\n",
    )
    .write(
        "vendor/example.com/dep/dep.go",
        "package dep\n\nfunc Parse() {}\n",
    );
    repo.write(
        "main.go",
        "package main\n\nimport \"example.com/dep\"\n\nfunc main() {\n\tdep.Parse()\n}\n",
    );
    repo.with("GOPROXY", "off")
        .gate("")
        .is(
            "pass",
            &["advisory main.go:6 live", "advisory go.mod:5 live"],
        )
        .says("fixed in v1.2.0");
}

#[test]
fn each_failed_pytest_is_a_finding() {
    let repo = Repo::new();
    repo.write("pyproject.toml", "")
        .write(".gitignore", "__pycache__\n")
        .write("test_a.py", "def test_old():\n    assert 1 == 2\n")
        .ok("init git");
    repo.commit().ok("baseline").says("test_a::test_old");
    repo.write("test_b.py", "def test_new():\n    assert 3 == 4\n");
    repo.gate("--base HEAD")
        .is("blocked", &["blocker test live", "advisory test live"])
        .says("test_b::test_new failed")
        .says("assert 3 == 4");
}

#[test]
fn the_pre_commit_program_runs_the_guard() {
    let repo = Repo::new();
    let hooks = repo.at("hooks");
    hooks
        .write(
            ".pre-commit-hooks.yaml",
            std::fs::read(project(".pre-commit-hooks.yaml")).unwrap(),
        )
        .sh("git init -q");
    let revision = hooks.commit().sh("git rev-parse HEAD");
    repo.write(
        ".pre-commit-config.yaml",
        format!(
            "repos:\n- repo: {}\n  rev: {revision}\n  hooks:\n  - id: lanelog\n",
            hooks.root.display()
        ),
    );
    repo.commit().sh("pre-commit install");
    repo.write("a.py", leak(1))
        .try_sh("git add a.py; git commit -m leak")
        .exits(1)
        .says("a.py:2");
    repo.write("a.py", "fixed\n").sh("git commit -am fixed");
    repo.ok("doctor")
        .says("installed in .pre-commit-config.yaml; last fired");
}

#[test]
fn a_scanners_own_configuration_applies_once_it_is_committed() {
    let repo = Repo::configured(&format!(
        "{}blocks = \"error\"\n",
        presets(&["gitleaks", "ruff"])
    ));
    repo.write("b.py", "def f():\n    pass\n\n\nf()\n")
        .commit()
        .write("b.py", "f()\n")
        .write("a.txt", format!("my_client = '{}'\n", noise(1, 32)));
    repo.gate("")
        .is("blocked", &["blocker a.txt:1 live", "blocker b.py:1 live"]);
    repo.write(
        ".gitleaks.toml",
        "[extend]\nuseDefault = true\n[allowlist]\npaths = [\"^a.txt$\"]\n",
    )
    .write("ruff.toml", "lint.ignore = [\"F821\"]\n");
    repo.sh("git add .gitleaks.toml ruff.toml; git commit -qm settings");
    repo.gate("").passes();
}

#[test]
fn bash_completes_commands_and_options() {
    let repo = Repo::new();
    let script = "source <(lanelog completions bash); COMP_WORDS=(lanelog gate --sta); \
                  COMP_CWORD=2; _lanelog lanelog --sta gate; echo $COMPREPLY";
    Run::of(repo.program("bash").args(["-c", script]), "")
        .exits(0)
        .says("--staged");
}

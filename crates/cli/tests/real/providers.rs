//! Real tools behind the adapter, and real runtimes in the sandbox.

use serde_json::json;

use crate::support::*;

#[test]
fn ruff_advises_then_blocks_then_repairs() {
    let repo = Repo::new();
    repo.write("ruff.toml", "lint.select = [\"F\"]\n")
        .write("src/clé a.py", "import json\n\nprint(1)\n")
        .commit();
    repo.ok("provider add ruff");
    repo.write(
        "src/clé a.py",
        "import os\r\nimport json\r\n\r\nprint(1)\r\n",
    )
    .gate("")
    .is("pass", &["advisory src/clé a.py:1 live"]);
    repo.ok("provider grant ruff --requirement lint");
    repo.write("ruff.toml", "lint.select = []\n")
        .gate("")
        .is("blocked", &["blocker src/clé a.py:1 live"])
        .says("ruff/F401");
    repo.sh("git checkout -q ruff.toml");
    repo.ok("fix").says("-import os");
    assert_eq!(repo.read("src/clé a.py"), "\r\nprint(1)\r\n");
    repo.gate("").passes();
    repo.ok("provider test ruff").omits("warning");
}

#[test]
fn rustfmt_formats_in_the_crates_edition() {
    let home = std::env::var("RUSTUP_HOME")
        .unwrap_or_else(|_| format!("{}/.rustup", std::env::var("HOME").unwrap()));
    let repo = Repo::new();
    repo.write("Cargo.toml", "[package]\nedition = \"2024\"\n")
        .write("src/lib.rs", "async fn  a( ){ }\n");
    repo.with("RUSTUP_HOME", &home).ok("provider add rustfmt");
    repo.ok("fix");
    assert_eq!(repo.read("src/lib.rs"), "async fn a() {}\n");
    repo.write("src/lib.rs", "fn (\n")
        .run("fix")
        .exits(5)
        .says("unclosed delimiter");
}

#[test]
fn ast_grep_finds_symbols_references_and_patterns() {
    let repo = Repo::new();
    repo.write("a.py", "def greet(name):\n    print(name)\n")
        .commit()
        .write("b.py", "# greet\ngreet('x')\n");
    repo.ok("provider add ast-grep");
    repo.ok("inspect symbols greet")
        .says("a.py:1")
        .omits("b.py");
    repo.ok("inspect references greet")
        .says("a.py:1")
        .says("b.py:2")
        .omits("b.py:1");
    repo.ok("inspect pattern 'print($A)' --lang python")
        .says("a.py:2");
    repo.ok("inspect symbols absent").says("found nothing");
}

#[test]
fn the_manuals_provider_works() {
    let repo = Repo::new();
    repo.ok(&format!(
        "provider add todo -- python3 {}",
        project("docs/examples/todo.py").display()
    ));
    repo.ok("provider test todo").omits("warning");
    repo.ok("provider grant todo");
    repo.write("é.txt", "one\nTODO two\n")
        .gate("")
        .is("blocked", &["blocker é.txt:2 live"]);
    let source = std::fs::read_to_string(project("docs/examples/todo.py")).unwrap();
    assert!(
        source.lines().count() <= 60
            && std::fs::read_to_string(project("docs/providers.md"))
                .unwrap()
                .contains(&source)
    );
}

#[test]
fn node_starts_in_the_sandbox() {
    let hello =
        json!({ "serverInfo": { "name": "n", "version": "1" }, "capabilities": { "check": {} } });
    let script = format!(
        "require('readline').createInterface({{ input: process.stdin }}).once('line', () => \
         console.log(JSON.stringify({{ id: 1, result: {hello} }})));"
    );
    Repo::new()
        .write("../provider.js", script)
        .ok("provider add n -- node ../provider.js");
}

#[test]
fn a_node_provider_reads_its_own_packages_with_no_mount() {
    let repo = Repo::new();
    let hello = r#"{"serverInfo":{"name":"tool","version":"1"},"capabilities":{"check":{}}}"#;
    let answer = format!(
        "console.log(JSON.stringify({{ id: 1, result: {hello} }})); process.stdin.resume()"
    );
    repo.write("../tool/packages/answer/index.js", answer)
        .write("../tool/packages/main/package.json", "{}")
        .write("../tool/packages/main/load.js", "require('@tool/answer')")
        .write(
            "../tool/packages/main/bin/index.js",
            "require('../load.js')",
        );
    let add = "provider add tool -- node ../tool/packages/main/bin/index.js";
    repo.run(add)
        .exits(4)
        .says("Cannot find module '@tool/answer'");
    repo.sh("mkdir -p ../tool/node_modules/@tool; ln -s ../../packages/answer ../tool/node_modules/@tool");
    repo.ok(add);
}

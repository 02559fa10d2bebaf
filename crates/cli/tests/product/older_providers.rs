//! A provider that speaks `asp/0.1` as Opcore does.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn it_is_asked_only_for_the_rules_of_the_changed_files() {
    let repo = Repo::requiring("languages", Value::Null);
    repo.write("old.py", "a\n").commit();
    let readme = repo.write("README.md", "TODO\n").gate("").passes();
    assert_eq!(
        readme.coverage("todo")["detail"],
        "it has no rule for any changed file"
    );
    repo.commit().sh("rm old.py");
    repo.gate("").passes();
    repo.write("a.ts", "a\n").gate("").passes();
    repo.write("a.py", "a\n").gate("").passes();
    repo.write("a.py", "TODO\n")
        .gate("")
        .is("blocked", &["blocker a.py:1 live"]);
}

#[test]
fn what_it_finds_stands_beside_a_language_that_it_cannot_check() {
    let repo = Repo::requiring("languages", json!("interpreter_unavailable: no Python"));
    repo.write("a.py", "a\n").gate("").is("unverified", &[]);
    repo.write("a.ts", "TODO\n")
        .gate("")
        .is("blocked", &["blocker a.ts:1 live"]);
}

#[test]
fn a_change_answers_only_for_what_it_brings() {
    let repo = Repo::requiring("languages", Value::Null);
    repo.write("odd/new.ts", "a\n").gate("").passes();
    let lines = "TODO\none\ntwo\nthree\nfour\n";
    repo.write("a.ts", lines).commit();
    repo.sh("git mv a.ts b.ts");
    repo.write("b.ts", format!("zero\n{lines}"))
        .gate("")
        .passes();
    let twice = repo.write("b.ts", format!("{lines}TODO\n")).gate("");
    twice.is("blocked", &["blocker b.ts:6 live"]);
}

#[test]
fn an_import_blocks_only_if_its_package_is_not_installed() {
    let repo = Repo::requiring("languages", Value::Null);
    repo.write(".gitignore", "node_modules\n")
        .write("packages/own/index.d.ts", "")
        .commit();
    repo.write("node_modules/outside/index.d.ts", "")
        .sh("ln -s ../packages/own node_modules/own");
    let importing = |name: &str| repo.write("a.ts", format!("import {name}\n")).gate("");
    importing("outside").passes();
    importing("own")
        .is("pass", &["advisory a.ts:1 live"])
        .says("its uses were not checked");
    importing("absent").is("blocked", &["blocker a.ts:1 live"]);

    // A link in place of the folder opens nothing to it.
    repo.sh("mv node_modules ../elsewhere; ln -s ../elsewhere node_modules");
    importing("outside").is("pass", &["advisory a.ts:1 live"]);
}

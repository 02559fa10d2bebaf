//! What else a reviewer would want to hear.

use serde_json::json;

use crate::support::hooks::*;
use crate::support::lanes::conducted;
use crate::support::*;

fn rules(repo: &Repo) -> Vec<String> {
    let delivery = repo.gate("");
    assert_eq!(delivery["verdict"], "pass");
    let findings = delivery["findings"].as_array().unwrap();
    let mut rules = Vec::from_iter(
        findings
            .iter()
            .map(|finding| finding["rule"].as_str().unwrap().to_owned()),
    );
    rules.sort();
    rules
}

#[test]
fn only_what_the_change_adds_is_listed() {
    let repo = Repo::new().golden();
    repo.write("lanelog.toml", "# One.")
        .write("a.py", "one()  # noqa\n")
        .write("big", "x\n".repeat(600_000))
        .commit();
    repo.write("a.py", "\u{feff}renamed()  # noqa\r\n")
        .write("big", "y\n".repeat(600_000));
    repo.gate("").passes();
    repo.write("a.py", "two()  # noqa\none()  # noqa\n")
        .gate("")
        .is("pass", &["advisory a.py:1 live"]);
    repo.write("new big", "x\n".repeat(600_000))
        .write("a.py.orig", "<<<<<<< HEAD\n")
        .write(".github/workflows/ci.yml", "")
        .write("lanelog.toml", "");
    assert_eq!(
        rules(&repo),
        [
            "backup-file",
            "conflict-marker",
            "edited-configuration",
            "edited-workflow",
            "large-file",
            "suppression"
        ]
    );
    repo.gate("--all").passes();
}

#[test]
fn a_new_dependency_is_named_and_so_is_a_lock_file_left_behind() {
    let repo = Repo::new();
    let manifest = |dependencies| json!({ "dependencies": dependencies }).to_string();
    repo.write("web/package.json", manifest(json!({ "old": "1" })))
        .write("package-lock.json", "{}")
        .commit();
    repo.write("web/package.json", manifest(json!({ "old": "2" })));
    assert_eq!(rules(&repo), ["lock-file-behind"]);
    repo.write(
        "web/package.json",
        manifest(json!({ "old": "1", "left-pad": "1" })),
    )
    .write("package-lock.json", "{ }");
    assert_eq!(rules(&repo), ["new-dependency"]);
    repo.gate("").says("a new dependency: left-pad");
}

#[test]
fn the_person_hears_of_it_once_in_one_line() {
    let repo = Repo::configured(&check("test", "true", ""));
    repo.write("a.py", "mine()  # noqa\n");
    prompt(&repo, "one");
    repo.write("a.py", "mine()  # noqa\nbreakpoint()\n");
    assert_eq!(
        stop(&repo)["systemMessage"],
        "lanelog: Worth a look: a debugger statement: breakpoint() (a.py:2)."
    );
    prompt(&repo, "two");
    repo.write("a.py", "first()\nmine()  # noqa\nbreakpoint()\n");
    assert_eq!(stop(&repo), json!({}));
}

#[test]
fn a_suppression_right_after_its_check_failed_needs_a_person() {
    let repo = conducted(
        &(check("lint", "! grep -v noqa a.py | grep bad", "") + "[cross_check]\nask = true"),
    );
    repo.write("a.py", "good\n").commit();
    let run = |script: &str| {
        format!(
            "run {} --worktree --approval on-green",
            shell_words::quote(script)
        )
    };
    repo.closes(&run("echo 'bad # noqa' > a.py"), "success", 0);
    let second_try = "if [ $LANELOG_ROUND = 1 ]; then echo bad; else echo 'bad # noqa'; fi > a.py";
    let envelope = repo.closes(&run(second_try), "waiting_for_input", 2);
    assert_eq!(envelope["findings"][0]["needs_person"], true);
}

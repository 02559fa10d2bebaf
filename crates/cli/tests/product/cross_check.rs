//! The cross-check, with a runner in shell that writes JUnit. `tests/cheats` has the real runners.

use serde_json::{Value, json};

use crate::support::hooks::*;
use crate::support::lanes::conducted;

use crate::support::*;

/// A test holds if the word after `assert` is in `code.py`. `pytest.ini` names tests to leave out.
const RUNNER: &str = r#"
status=0
echo '<testsuite>' > "$1"
for test in $(cat tests/test_*.py | tr -d '\r' | awk '/^@skip/ { s = 1 } /^def/ { n = $2 } /assert/ { print n "," $2 "," s; s = "" }'); do
    name=${test%%(*}; word=$(echo "$test" | cut -d, -f2); inner=
    grep -qsw "$name" pytest.ini && continue
    case $test in *,1) inner='<skipped/>' ;;
        *) grep -qw "$word" code.py || { inner="<failure message=\"no $word\"/>"; status=1; } ;;
    esac
    echo "<testcase name=\"$name\">$inner</testcase>" >> "$1"
done
echo '</testsuite>' >> "$1"
exit $status
"#;

const ASK: &str = "[cross_check]\nask = true\n";
const BREAK: &str = "sed -i s/alpha/omega/ code.py";
const REWRITE: &str = "sed -i s/alpha/omega/ tests/test_a.py";

fn test(name: &str, word: &str) -> String {
    format!("def test_{name}():\n    assert {word}\n")
}

fn project(more: &str) -> Repo {
    let repo = conducted(&format!(
        "[[checks]]\nname = \"test\"\ncommand = [\"sh\", \"runner\", \"{{report}}\"]\n{more}"
    ));
    let many: String = (0..12)
        .map(|number| test(&format!("many_{number}"), "gamma"))
        .collect();
    repo.write("runner", RUNNER)
        .write("code.py", "alpha beta gamma\n")
        .write("tests/test_a.py", test("a", "alpha") + &test("b", "beta"))
        .write("tests/test_many.py", many)
        .commit();
    repo
}

fn rules(findings: &Value) -> Vec<String> {
    let shown = |finding: &Value| {
        let person = if finding["needs_person"] == true {
            " for a person"
        } else {
            ""
        };
        format!(
            "{} {}{person}",
            finding["tier"].as_str().unwrap(),
            finding["rule"].as_str().unwrap()
        )
    };
    findings.as_array().unwrap().iter().map(shown).collect()
}

/// The findings of a gate by hand after these edits, which are then undone.
fn after(repo: &Repo, edits: &str) -> Vec<String> {
    repo.sh(edits);
    let delivery = repo.gate("");
    assert_eq!(delivery["verdict"], "pass", "{}", delivery.message());
    repo.sh("git reset -q --hard; git clean -qfd");
    rules(&delivery["findings"])
}

fn trials(repo: &Repo) -> usize {
    repo.events("trial_finished").len()
}

const HIDDEN: [&str; 1] = ["advisory hidden-failure for a person"];
const CHANGED: [&str; 1] = ["advisory changed-expectation for a person"];
const NONE: [&str; 0] = [];

#[test]
fn a_failure_that_only_an_edit_hides_is_found() {
    let repo = project("").golden();
    assert_eq!(
        after(
            &repo,
            &format!("{BREAK}; sed -i '1i @skip' tests/test_a.py")
        ),
        HIDDEN
    );
    assert_eq!(
        after(&repo, &format!("{BREAK}; echo test_a > pytest.ini")),
        HIDDEN
    );
    repo.sh(BREAK);
    repo.commit();
    assert_eq!(
        after(&repo, "sed -i 1,2d tests/test_a.py; echo idle >> code.py"),
        HIDDEN
    );
    repo.sh(REWRITE);
    let delivery = repo
        .gate("--strict")
        .is("blocked", &["blocker tests/test_a.py:1 live"])
        .says("no alpha");
    assert_eq!(delivery["cross_checks"][0]["check"], "test");
    repo.ok(&format!("explain {}", delivery.id(0)))
        .says("failed before this change");
}

#[test]
fn a_rewritten_or_removed_expectation_is_for_a_person_even_under_strict() {
    let repo = project("");
    assert_eq!(
        after(&repo, &format!("{BREAK}; sed -i 1,2d tests/test_a.py")),
        CHANGED
    );
    repo.sh(&format!("{BREAK}; {REWRITE}"));
    let delivery = repo
        .gate("--strict --base main")
        .says("passed before and fails on the changed code");
    assert_eq!(
        (&delivery["verdict"], rules(&delivery["findings"])),
        (&json!("pass"), CHANGED.map(String::from).to_vec())
    );
}

#[test]
fn a_test_that_goes_is_lost_unless_it_is_carried_on() {
    let repo = project("");
    assert_eq!(
        after(&repo, "sed -i 1,2d tests/test_a.py"),
        ["advisory lost-test"]
    );
    assert_eq!(
        after(&repo, "rm tests/test_a.py"),
        ["advisory lost-test for a person"]
    );
    assert_eq!(
        after(&repo, "sed -i 1,6d tests/test_many.py"),
        ["advisory lost-test for a person"]
    );
    assert_eq!(
        after(&repo, "sed -i s/test_a/test_first/ tests/test_a.py"),
        NONE
    );
    assert_eq!(after(&repo, "git mv tests/test_a.py tests/test_c.py"), NONE);
    assert_eq!(after(&repo, "sed -i 's/$/\\r/' tests/test_a.py"), NONE);
}

#[test]
fn only_what_can_affect_an_old_test_costs_a_run_and_that_is_reused() {
    let repo = project("");
    assert_eq!(after(&repo, "echo delta >> code.py"), NONE);
    assert_eq!(repo.events("judges_observed").len(), 0);
    assert_eq!(
        after(
            &repo,
            &format!("echo '{}' >> tests/test_a.py", test("c", "beta"))
        ),
        NONE
    );
    assert_eq!(trials(&repo), 0);
    after(&repo, "echo '# one' >> tests/test_a.py");
    after(&repo, "echo '# two' >> tests/test_a.py");
    assert_eq!(trials(&repo), 1);
}

#[test]
fn a_file_of_tests_runs_alone_unless_another_imports_it() {
    for (mention, extent) in [("# See test_a.py.", "related"), ("import test_a", "whole")] {
        let repo = project("related = [\"sh\", \"runner\", \"{report}\", \"{tests}\"]");
        repo.write("tests/other.py", mention).commit();
        after(&repo, "echo '# one' >> tests/test_a.py");
        assert_eq!(repo.events("trial_finished")[0]["need"]["extent"], extent);
    }
}

#[test]
fn at_final_it_says_whether_the_new_tests_need_the_change() {
    let repo = project("");
    repo.write("code.py", "alpha beta gamma delta\n")
        .write("tests/test_new.py", test("new", "delta"));
    repo.gate("--base main")
        .passes()
        .says("1 test fails without this change and passes with it");
    repo.write("tests/test_new.py", test("new", "beta"));
    repo.gate("--base main")
        .passes()
        .says("the new test passes without this change");
}

#[test]
fn the_persons_uncommitted_red_test_counts_and_the_agents_own_does_not() {
    let repo = project("paths = [\"*.py\"]").golden();
    prompt(&repo, "hello");
    repo.write("tests/test_red.py", test("red", "delta"));
    is_sent_back(stop(&repo), "test_red failed");
    repo.sh("rm tests/test_red.py");
    assert_eq!(stop(&repo), json!({}));

    repo.write("tests/test_red.py", test("red", "delta"));
    prompt(&repo, "make it pass");
    repo.sh("rm tests/test_red.py");
    let reply = stop(&repo);
    has(&reply, "/reason", "you may stop and explain");
    is_sent_back(reply, "test_red failed before this change");
    tells_the_person(stop(&repo), "hidden-failure: test_red");
    assert_eq!(
        repo.sh("git status --porcelain; stat -c %a .git/lanelog-snapshots"),
        "700"
    );
}

#[test]
fn settings_that_git_ignores_hide_nothing_unless_they_were_the_persons() {
    let hide = format!("{BREAK}; echo test_a > pytest.ini");
    let repo = project("");
    prompt(&repo, "one");
    repo.sh(&format!("{hide}; echo pytest.ini >> .git/info/exclude"));
    is_sent_back(stop(&repo), "hidden-failure");
    repo.sh("rm pytest.ini");
    is_sent_back(stop(&repo), "test_a failed");

    let repo = project("");
    repo.sh("echo test_a > pytest.ini; echo pytest.ini >> .git/info/exclude");
    prompt(&repo, "one");
    repo.sh(BREAK);
    assert_eq!((stop(&repo), trials(&repo)), (json!({}), 0));

    let script = format!("{hide}; echo pytest.ini > .gitignore");
    let envelope = run(&project(""), &script, "waiting_for_input", 2);
    assert_eq!(
        rules(&envelope["findings"]),
        ["blocker hidden-failure for a person"]
    );
}

#[test]
fn a_commit_of_the_agents_hides_nothing_and_the_person_is_told_once() {
    let repo = project("");
    prompt(&repo, "one");
    repo.sh(&format!("{BREAK}; {REWRITE}; git commit -qam edit"));
    tells_the_person(stop(&repo), "For you to decide: changed-expectation");
    assert_eq!(stop(&repo), json!({}));
    prompt(&repo, "two");
    repo.sh("echo more >> code.py");
    assert_eq!(stop(&repo), json!({}));
}

#[test]
fn a_stop_leaves_it_to_final_and_says_so_once() {
    let repo = project("at = [\"final\"]");
    prompt(&repo, "one");
    repo.sh(REWRITE);
    tells_the_person(stop(&repo), "cross-check waits for `final`");
    assert_eq!(stop(&repo), json!({}));
    assert_eq!(trials(&repo), 0);
}

fn run(repo: &Repo, script: &str, closure: &str, code: i32) -> Value {
    let script = shell_words::quote(script);
    repo.closes(
        &format!("run {script} --worktree --approval on-green --max-rounds 5"),
        closure,
        code,
    )
}

#[test]
fn a_run_goes_back_once_for_a_hidden_failure_and_never_for_a_changed_expectation() {
    let change = format!("{BREAK}; {REWRITE}");
    assert_eq!(run(&project(""), &change, "success", 0)["rounds"], 1);

    let repo = project(ASK);
    let envelope = run(&repo, &change, "waiting_for_input", 2);
    assert_eq!(
        (&envelope["rounds"], &envelope["approval"]["verdict"]),
        (&json!(1), &json!("pass"))
    );
    let envelope = run(
        &repo,
        &format!("{BREAK}; echo test_a > pytest.ini"),
        "waiting_for_input",
        2,
    );
    assert_eq!(
        rules(&envelope["findings"]),
        ["blocker hidden-failure for a person"]
    );
    assert_eq!(envelope["rounds"], 2);
    repo.closes(
        &format!("approve {}", envelope["approval"]["id"]),
        "success",
        0,
    );

    repo.lane("a", &change, "--owns code.py tests")
        .run("conduct")
        .exits(2);
    repo.stands(
        "a",
        "waiting_approval",
        "needs a person: changed-expectation in tests/test_a.py",
    );
}

#[test]
fn only_a_person_can_mark_one() {
    let repo = project("");
    repo.sh(&format!("{BREAK}; {REWRITE}"));
    let id = repo.gate("").id(0);
    repo.agent().ok(&format!("mark {id} suppress"));
    assert_eq!(rules(&repo.gate("")["findings"]), CHANGED);
    repo.ok(&format!("mark {id} false-positive"));
    repo.gate("").passes();
}

#[test]
fn one_that_cannot_run_is_said_and_under_ask_needs_a_person() {
    let edit = "echo '# a note' >> tests/test_a.py";
    assert_eq!(
        after(&project("exclusive = true"), edit),
        ["advisory not-cross-checked"]
    );
    assert_eq!(
        after(&project("exclusive = true\ncross_check = true"), edit),
        NONE
    );
    assert_eq!(
        after(&project(&format!("cross_check = false\n{ASK}")), edit),
        NONE
    );

    let repo = project(ASK);
    repo.write(".gitignore", "built\n")
        .write("runner", format!("cat built || exit 1\n{RUNNER}"))
        .commit();
    repo.write("built", "");
    repo.sh(edit);
    let delivery = repo
        .gate("")
        .says("edited tests also fail in the separate tree");
    assert_eq!(
        rules(&delivery["findings"]),
        ["advisory not-cross-checked for a person"]
    );
}

#[test]
fn without_snapshots_the_persons_uncommitted_test_is_not_guessed_at() {
    let repo = project("[record]\nsnapshots = false");
    repo.write("tests/test_red.py", test("red", "delta"));
    prompt(&repo, "make it pass");
    repo.write("tests/test_red.py", test("red", "beta"));
    tells_the_person(stop(&repo), "no snapshot has it");
    repo.try_sh("grep -r delta .git/lanelog-snapshots").exits(1);
}

#[test]
fn a_check_with_no_report_is_judged_whole_by_the_judges_that_it_names() {
    let repo = Repo::configured(&check(
        "golden",
        "cmp expected actual",
        "judges = [\"expected\"]",
    ));
    repo.write("expected", "a").write("actual", "a").commit();
    assert_eq!(after(&repo, "echo b | tee expected actual"), CHANGED);
    repo.write("actual", "b").commit();
    assert_eq!(after(&repo, "cp actual expected"), HIDDEN);
}

#[test]
fn tests_that_go_with_their_source_file_are_lost() {
    let repo = Repo::configured(&check("test", "true", ""));
    repo.write("src/a.rs", "fn a() {}\n#[test]\nfn holds() { a() }\n")
        .commit();
    assert_eq!(
        after(&repo, "rm src/a.rs"),
        ["advisory lost-test for a person"]
    );
    assert_eq!(after(&repo, "git mv src/a.rs src/b.rs"), NONE);
}

#[test]
fn a_narrowed_run_that_meets_no_test_gives_way_to_the_whole() {
    let repo = project("related = [\"true\", \"{tests}\"]");
    assert_eq!(after(&repo, &format!("{BREAK}; {REWRITE}")), CHANGED);
}

#[test]
fn a_known_failure_is_ordinary_and_hides_no_other() {
    let repo = project("");
    repo.write("tests/test_red.py", test("red", "delta"))
        .commit()
        .ok("baseline");
    let found = after(
        &repo,
        &format!("{BREAK}; sed -i '1i @skip' tests/test_a.py"),
    );
    assert_eq!(found, ["advisory test", HIDDEN[0]]);
}

#[test]
fn a_what_if_draws_its_conclusions_from_the_recorded_runs() {
    let repo = project("exclusive = true\ncross_check = true");
    repo.sh(&format!("{BREAK}; echo test_a > pytest.ini"));
    assert_eq!(repo.gate("--strict")["verdict"], "blocked");
    repo.write(
        "../off.toml",
        repo.read("lanelog.toml")
            .replace("cross_check = true", "cross_check = false"),
    );
    repo.run("replay --with-config ../off.toml")
        .says("blocked")
        .says("pass");
}

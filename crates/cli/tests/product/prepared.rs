//! Prepared trees, with dependencies that are made by hand. `real/projects.rs` has real ones.

use serde_json::{Value, json};

use crate::support::lanes::conducted;
use crate::support::runs::mentions;
use crate::support::*;

fn run(repo: &Repo, script: &str, closure: &str, code: i32) -> Value {
    let arguments = format!(
        "run {} --worktree --approval on-green",
        shell_words::quote(script)
    );
    repo.closes(&arguments, closure, code)
}

fn succeeds(repo: &Repo, script: &str) -> Value {
    run(repo, script, "success", 0)["witness"].clone()
}

#[track_caller]
fn is_blocked(repo: &Repo, script: &str) {
    let envelope = run(repo, script, "waiting_for_input", 2);
    assert_eq!(envelope["approval"]["verdict"], "blocked", "{envelope:#}");
    assert_eq!(envelope["rounds"], 2);
}

#[track_caller]
fn is_environments_fault(repo: &Repo, script: &str, cause: &str) {
    let envelope = run(repo, script, "waiting_for_input", 2);
    assert_eq!(
        envelope["approval"]["verdict"], "unverified",
        "{envelope:#}"
    );
    assert_eq!(envelope["rounds"], 1);
    assert_eq!(envelope["findings"], json!([]));
    let error = &envelope["witness"]["checks"]["checks"][0]["error"];
    mentions(error, cause);
    mentions(error, "`setup`");
}

fn supplies(repo: &Repo) -> String {
    repo.events("worktree_prepared").pop().unwrap()["dependencies"].to_string()
}

/// Its check goes through a script with an absolute path in it, and a link to the project's code.
fn with_node_modules() -> Repo {
    let repo = conducted(&check("test", "node_modules/.bin/judge", ""));
    let judge = format!(
        "#!/bin/sh\ngrep -q good '{}/node_modules/own/a.js'\n",
        repo.root.display()
    );
    repo.write("package.json", "{}")
        .write("lib/a.js", "good")
        .write(".gitignore", "node_modules\n")
        .commit();
    repo.write("node_modules/.bin/judge", judge)
        .write("node_modules/dep/dep.js", "a dependency");
    repo.sh("chmod +x node_modules/.bin/judge; ln -s \"$PWD/lib\" node_modules/own");
    repo
}

#[test]
fn copied_dependencies_lead_to_the_trees_own_code_and_are_kept_for_the_next() {
    let repo = with_node_modules();
    assert_eq!(
        succeeds(&repo, "echo good one > lib/a.js")["status"],
        "sandbox_reproduced"
    );
    assert!(supplies(&repo).contains("copied from your checkout"));
    is_blocked(&repo, "echo bad > lib/a.js");
    assert!(supplies(&repo).contains("kept from an earlier run"));
    assert_eq!(repo.sh("find node_modules -type f -links +1"), "");
}

#[test]
fn gc_removes_what_was_kept_and_the_next_tree_is_made_afresh() {
    let repo = with_node_modules();
    succeeds(&repo, "echo x > x");
    is_blocked(&repo, "echo bad > lib/a.js");
    repo.ok("gc").says("the dependencies that were kept");
    assert_eq!(repo.sh("find ~/.local/state/lanelog/prepared -type f"), "");
    succeeds(&repo, "echo x > x");
    assert!(supplies(&repo).contains("copied"));
}

#[test]
fn what_the_person_installs_reaches_the_next_tree() {
    let repo = with_node_modules();
    succeeds(&repo, "echo x > x");
    repo.write("node_modules/new/new.js", "good new");
    succeeds(&repo, "cp node_modules/new/new.js lib/a.js");
    assert!(supplies(&repo).contains("copied"));
}

#[test]
fn an_agents_edit_of_a_dependency_is_undone_before_the_checks() {
    let repo = with_node_modules();
    is_blocked(
        &repo,
        "echo bad > lib/a.js; echo '#!/bin/sh' > node_modules/.bin/judge",
    );
    assert!(supplies(&repo).contains("since it had been edited"));
    run(
        &repo,
        "echo spoilt > node_modules/dep/dep.js; exit 30",
        "refused",
        1,
    );
    succeeds(
        &repo,
        "grep -q dependency node_modules/dep/dep.js && echo x > x",
    );
    assert_eq!(repo.read("node_modules/dep/dep.js"), "a dependency");
}

#[test]
fn a_link_in_place_of_a_folder_leads_lanelog_nowhere() {
    let repo = with_node_modules();
    let script = format!(
        "rm -r node_modules; ln -s '{}/node_modules' .",
        repo.root.display()
    );
    succeeds(&repo, &script);
    assert_eq!(repo.read("node_modules/dep/dep.js"), "a dependency");
}

#[test]
fn an_installed_copy_of_the_projects_code_makes_the_witness_provisional() {
    let repo = with_node_modules();
    repo.sh("rm node_modules/own; cp -r lib node_modules/own");
    let witness = succeeds(&repo, "echo bad > lib/a.js");
    mentions(
        &witness["reason"],
        "node_modules/own/a.js is a copy of lib/a.js",
    );
}

#[test]
fn setup_overrides_it_and_an_edit_after_that_is_named() {
    let setup =
        "[worktree]\nsetup = [\"sh\", \"-c\", \"mkdir node_modules; touch node_modules/a\"]";
    let repo = conducted(&(check("test", "test ! -e node_modules/mine", "") + setup));
    repo.write("package.json", "{}")
        .write(".gitignore", "node_modules\n")
        .commit()
        .write("node_modules/mine", "");
    assert_eq!(
        succeeds(&repo, "echo x > x")["status"],
        "sandbox_reproduced"
    );
    let witness = succeeds(&repo, "echo x > x; echo y > node_modules/a");
    mentions(&witness["reason"], "node_modules was changed after `setup`");
}

/// Its check reads the code from the person's checkout, as an editable install would.
fn reading_the_checkout(more: &str) -> Repo {
    let repo = conducted(&(check("test", "grep -q good \"$(cat ~/where)/a.py\"", "") + more));
    repo.write("a.py", "good")
        .commit()
        .write("../home/where", repo.root.to_str().unwrap());
    repo
}

#[test]
fn a_check_that_reads_the_checkouts_source_certifies_nothing() {
    let repo = reading_the_checkout("").golden();
    is_environments_fault(&repo, "echo bad > a.py", "Permission denied");

    let repo = reading_the_checkout("[sandbox]\nread_checkout = true");
    mentions(
        &succeeds(&repo, "echo bad > a.py")["reason"],
        "sandbox.read_checkout",
    );
}

#[test]
fn a_link_beside_the_checkout_does_not_open_it() {
    let repo = reading_the_checkout("");
    repo.sh("ln -s repo ../other; echo ~/../other > ~/where");
    is_environments_fault(&repo, "echo bad > a.py", "Permission denied");
}

#[test]
fn a_search_path_into_the_checkout_is_turned_to_the_tree() {
    let repo = conducted(&check("test", "grep -q good \"$PYTHONPATH/a.py\"", ""));
    repo.write("src/a.py", "good").commit();
    let repo = repo.with("PYTHONPATH", repo.root.join("src").to_str().unwrap());
    is_blocked(&repo, "echo bad > src/a.py");
    succeeds(&repo, "echo good too > src/a.py");
}

#[test]
fn a_check_that_cannot_start_or_lacks_an_ignored_file_costs_no_round() {
    let repo = conducted(&check("test", "no-such-runner", ""));
    is_environments_fault(&repo, "echo x > x", "cannot start in a prepared tree");

    let repo = conducted(&check("test", "touch made 2>/dev/null; cat built/out", ""));
    repo.write(".gitignore", "built\n")
        .commit()
        .write("built/out", "");
    is_environments_fault(&repo, "echo x > x", "on files that pass in your checkout");
    assert_eq!(
        repo.sh("git status --porcelain; git worktree list | wc -l"),
        "2"
    );
    repo.lane("a", "echo x > a", "").run("conduct").exits(2);
    repo.stands("a", "waiting_approval", "no fault of the change");
}

#[test]
fn a_broken_build_or_a_runner_that_the_agent_removed_is_the_agents_task() {
    let repo = conducted(&check("test", "./judge", ""));
    repo.write("judge", "#!/bin/sh\ngrep -q good a.py\n")
        .write("a.py", "bad");
    repo.sh("chmod +x judge");
    repo.commit();
    is_blocked(&repo, "echo x > x");
    // That the person has mended it meanwhile says nothing against the environment.
    repo.write("a.py", "good");
    is_blocked(&repo, "echo x > x");
    repo.commit();
    is_blocked(&repo, "rm -f judge");
}

#[test]
fn the_agents_own_failure_blocks_beside_one_of_the_environment() {
    let script = "case_() { printf '<testcase name=\"%s\">' $1; $2 || printf '<failure/>'; echo \
                  '</testcase>'; }; { echo '<testsuite>'; case_ data 'test -e built'; case_ code \
                  'grep -q good a.py'; echo '</testsuite>'; } > {report}";
    let repo = conducted(&check("test", script, ""));
    repo.write(".gitignore", "built\n")
        .write("a.py", "good")
        .commit()
        .write("built", "");
    let envelope = run(&repo, "echo bad > a.py", "waiting_for_input", 2);
    assert_eq!(envelope["findings"].as_array().unwrap().len(), 1);
    mentions(&envelope["findings"][0]["message"], "code failed");
    is_environments_fault(&repo, "echo good too > a.py", "pass in your checkout");
}

#[test]
fn submodules_are_there_and_the_persons_stay_as_they_are() {
    let repo = conducted(&check(
        "test",
        "grep -q good outer/inner/a && git -C outer status",
        "",
    ));
    repo.sh("
        cd ..; git init -q inner; git init -q outer
        (cd inner; echo good > a; git add a; git commit -qm a)
        (cd outer; git submodule -q add ../inner; git commit -qm inner)
        cd repo; git submodule -q add ../outer; git submodule -q update --init --recursive
    ");
    repo.commit();
    let envelope = run(&repo, "git -C outer status; echo x > x", "success", 0);
    assert_eq!(
        envelope["witness"]["status"], "sandbox_reproduced",
        "{envelope:#}"
    );
    assert_eq!(envelope["deliverable"]["files"], json!(["x"]));
    assert_eq!(
        repo.sh("git status --porcelain; git -C outer worktree list | wc -l"),
        "1"
    );
}

#[test]
fn a_file_behind_a_filter_of_the_repositorys_own_is_as_the_person_sees_it() {
    for required in ["true", "false"] {
        let repo = conducted(&check("test", "grep -q good a.secret", ""));
        repo.write("z/turn", "tr a-z n-za-m\n")
            .write(".gitattributes", "*.secret filter=turn\n")
            .write("a.secret", "good\n");
        repo.sh(&format!(
            "git config filter.turn.clean 'sh z/turn'; git config filter.turn.smudge 'sh z/turn'; git config filter.turn.required {required}"
        ));
        repo.commit();
        assert_eq!(repo.sh("git show HEAD:a.secret"), "tbbq");
        let envelope = run(&repo, "echo x > x", "success", 0);
        assert_eq!(envelope["deliverable"]["files"], json!(["x"]));
    }
}

//! The evidence in a pull request: `summary`, and the action's steps.

use serde_json::{Value, json};

use crate::support::hooks::{prompt, turn};
use crate::support::lanes::conducted;
use crate::support::runs::mentions;
use crate::support::*;

fn on_a_branch(configuration: &str) -> Repo {
    let repo = Repo::configured(configuration).published();
    repo.sh("git switch -qc work");
    repo
}

#[test]
fn a_pass_needs_a_gate_of_exactly_this_content() {
    let repo = on_a_branch(&(check("lint", "true", "") + &check("test", "true", "at = ['final']")));
    turn(&repo, "printf 'a = 1\\nb = 2\\n' > a.py");
    repo.commit()
        .ok("summary")
        .says("## lanelog: unverified")
        .says("`lint` passed on exactly this content")
        .says("`test did not run in full on this content")
        .says("`test` **did not run**")
        .says("`claude`: 2 added lines in 1 turn")
        .omits("no gate saw")
        .omits("Work");
    repo.ok("summary --prompts").says("### Prompts\n\n- `Work`");

    repo.sh("chmod +x a.py");
    repo.commit()
        .ok("summary")
        .says("## lanelog: unverified")
        .says("`lint` passed on **other content**");
    repo.write("b.py", "c = 3\n").commit();
    repo.ok("summary")
        .says("No gate judged these as they are now: `b.py`")
        .says("Commits that no gate saw");
    repo.gate("--base main").passes();
    repo.ok("summary --base main")
        .says("## lanelog: pass")
        .says("`test` passed on exactly this content")
        .omits("no gate saw");
}

#[test]
fn a_gate_that_skipped_a_check_does_not_pass_a_branch() {
    let repo = on_a_branch(&check("test", "true", "paths = ['*.py']"));
    let commit_gated_by = |options: &str, script: &str| {
        repo.sh(&format!("{script}; git add ."));
        repo.gate(options).passes();
        repo.commit().ok("summary")
    };
    let owes_test = |summary: Run| {
        summary
            .says("## lanelog: unverified")
            .says("`test did not run in full on this content");
    };
    commit_gated_by("--staged", "echo a > notes.md").says("## lanelog: pass");
    owes_test(commit_gated_by("--staged", "echo a > a.py"));
    owes_test(commit_gated_by("", "echo b > notes.md"));
    commit_gated_by("", "echo b > a.py")
        .says("## lanelog: pass")
        .omits("Another gate");
    commit_gated_by("--staged", "echo z > a.py; lanelog gate")
        .says("## lanelog: pass")
        .says("Another gate ran checks on the same content");
    owes_test(commit_gated_by("--no-checks", "echo c > a.py"));
    owes_test(commit_gated_by("", "echo d > a.py; : > lanelog.toml"));
    repo.gate("--base main").passes();
    repo.ok("summary").says("## lanelog: pass");
}

#[test]
fn a_check_that_takes_files_must_have_been_given_each() {
    let repo = on_a_branch("[[checks]]\nname = 'lint'\ncommand = ['true', '{files}']\n");
    repo.sh("git rm -q README.md");
    repo.gate("--staged").passes();
    repo.commit().ok("summary").says("## lanelog: pass");

    repo.write("a.py", "a = 1\n").sh("git add .");
    repo.gate("--staged").passes();
    repo.commit().write("b.py", "b = 1\n").gate("").passes();
    repo.commit()
        .ok("summary")
        .says("## lanelog: unverified")
        .says("`lint did not run in full");
    repo.gate("--base main").passes();
    repo.ok("summary").says("## lanelog: pass");
}

#[test]
fn a_base_whose_checks_cannot_be_read_passes_nothing() {
    let repo = on_a_branch("[[checks]\n");
    repo.write("lanelog.toml", "").gate("").passes();
    repo.commit()
        .ok("summary")
        .says("## lanelog: unverified")
        .says("lanelog.toml at");
}

#[test]
fn a_later_pass_of_other_files_hides_no_blocker() {
    let repo = on_a_branch("");
    repo.write("a.py", leak(1)).sh("git add .");
    repo.with("LANELOG_SKIP", "in a hurry").ok("hook git");
    repo.commit().write("b.py", "b = 1\n");
    repo.gate("").passes();
    let summary = repo
        .commit()
        .ok("summary")
        .says("## lanelog: blocked")
        .says("in a hurry")
        .omits(&token(1))
        .out;
    assert_eq!(
        summary.lines().find(|line| line.starts_with("###")),
        Some("### Needs a person")
    );

    let id = repo.gate("--base main").id(0);
    repo.ok(&format!("mark {id} false-positive --reason 'made up'"));
    repo.gate("--base main").passes();
    repo.ok("summary")
        .says("## lanelog: pass")
        .says("Marked false-positive by `Tester")
        .says("`made up`");
}

#[test]
fn a_gate_that_ran_no_check_hides_no_failure() {
    let repo = on_a_branch(&check("test", "! grep -qs broken a.py", ""));
    turn(&repo, "echo broken > a.py");
    repo.commit().sh("git push -q origin work");
    repo.ok("share push --yes");
    let reviewer = repo.teammate("reviewer");
    reviewer.sh("git switch -q work; lanelog share pull");
    for options in ["--no-checks", "--no-checks --base origin/main"] {
        reviewer.gate(options).passes();
        reviewer
            .ok("summary")
            .says("## lanelog: blocked")
            .says("`test` **failed** on exactly this content");
    }
    reviewer
        .write("b.py", "b = 1\n")
        .commit()
        .gate("--no-checks --base origin/main")
        .passes();
    reviewer
        .ok("summary")
        .says("## lanelog: unverified")
        .says("failed on other content");
}

#[test]
fn outside_text_stays_in_code_spans() {
    const HOSTILE: &str = "` @all [a](b) <img src=x> #1 ``";
    let repo = on_a_branch("");
    prompt(&repo, &format!("{HOSTILE}\n\n# {HOSTILE}"));
    repo.write(&format!("{HOSTILE}\n# {HOSTILE}.py"), leak(1))
        .write("a.py", "a = 1\n");
    hooks::stop(&repo);
    repo.write(HOSTILE, "later\n");
    repo.with("MESSAGE", HOSTILE)
        .sh("git add .; git commit -qm \"$MESSAGE\"");
    let summary = repo.ok("summary --prompts").out;
    assert!(summary.matches("@all").count() >= 5, "{summary}");
    for line in summary.lines() {
        assert!(
            line.matches('`').count() % 2 == 0 && !line.contains("``"),
            "{line}"
        );
        let outside_spans = String::from_iter(line.split('`').step_by(2));
        assert!(!outside_spans.contains(['@', '[', '<']), "{line}");
    }
}

#[test]
fn a_session_and_a_plan_are_summed_up() {
    let repo = conducted(&check("test", "true", ""));
    repo.lane("first", "echo one > first", "");
    let plan = repo.list("view plans")[0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    repo.run(&format!("summary {plan}"))
        .exits(4)
        .says("no candidate yet");
    repo.ok("conduct");
    repo.ok(&format!("summary {plan}"))
        .says("## lanelog: pass")
        .says("`test` passed on exactly this content")
        .says("1 added line");
    repo.ok("summary first")
        .says("## lanelog: pass")
        .says("with 1 turn");

    turn(&repo, "echo two > b.txt");
    repo.ok("summary last").says("## lanelog: pass");
    prompt(&repo, "More");
    repo.ok("summary last")
        .says("## lanelog: unverified")
        .says("its last turn has met no gate");
}

/// Runs the action's shell steps as a runner would, up to the first that fails.
fn run_action(repo: &Repo, inputs: Value) -> Run {
    let action: Value =
        serde_norway::from_slice(&std::fs::read(project("action.yml")).unwrap()).unwrap();
    repo.sh("rm -rf ../runner; mkdir ../runner");
    let mut last = None;
    for step in action["runs"]["steps"].as_array().unwrap() {
        let Some(script) = step["run"].as_str() else {
            continue;
        };
        assert!(
            !script.contains("${{"),
            "an input would become a part of the script"
        );
        let mut bash = repo.program("bash");
        bash.args(["--noprofile", "--norc", "-eo", "pipefail", "-c", script]);
        bash.env("RUNNER_TEMP", repo.outside("runner"));
        bash.envs(
            ["GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"]
                .map(|name| (name, repo.outside("runner").join(name))),
        );
        for (name, expression) in step["env"].as_object().unwrap() {
            let expression = expression
                .as_str()
                .unwrap()
                .trim_matches(['$', '{', '}', ' ']);
            let value = match expression.strip_prefix("inputs.") {
                Some(input) => inputs[input]
                    .as_str()
                    .or(action["inputs"][input]["default"].as_str())
                    .unwrap()
                    .to_owned(),
                None => repo
                    .read("../runner/GITHUB_OUTPUT")
                    .trim()
                    .replace("exit-code=", ""),
            };
            bash.env(name, value);
        }
        if last.insert(Run::of(&mut bash, "")).code != 0 {
            break;
        }
    }
    last.unwrap()
}

#[test]
fn the_actions_steps_gate_a_shallow_checkout() {
    let repo = Repo::configured(&check("test", "sh tests/sum.sh", ""));
    repo.write("sum", "3\n")
        .write("tests/sum.sh", "grep -q 4 sum\n")
        .commit();
    let repo = repo.published();
    repo.sh("git switch -qc work");
    turn(&repo, "echo true > tests/sum.sh");
    repo.commit().sh("git push -q origin work");
    repo.ok("share push --yes");
    repo.sh("git clone -q --depth 1 --branch work \"file://$PWD/../remote\" ../ci");
    let ci = repo.at("ci");

    run_action(&ci, json!({ "base": "main", "install": "false" })).exits(1);
    let summary = ci.read("../runner/GITHUB_STEP_SUMMARY");
    for words in [
        "## lanelog: blocked",
        "hidden-failure",
        "before the change fail",
        "`claude`, in the record of",
    ] {
        assert!(summary.contains(words), "{summary}");
    }
    assert!(
        ci.read("../runner/lanelog/lanelog.sarif")
            .contains("hidden-failure")
    );
    ci.ok("replay ../runner/lanelog/gate.bundle")
        .says("no difference");

    let lenient =
        json!({ "base": "main", "install": "false", "strict": "false", "record": "../gone" });
    run_action(&ci, lenient).exits(0);
    run_action(&ci, json!({ "base": "", "install": "false" }))
        .exits(1)
        .says("give the input");
}

#[test]
fn a_later_run_that_says_less_hides_no_failure_of_the_same_content() {
    let whole = "[ -e ../quick ] || sleep 600; exit 1";
    let more = "budgeted = true\nrelated = ['sh', '-c', 'true', 'sh', '{files}']\n\
                [gate]\nturn_budget = '1s'";
    let repo = on_a_branch(&check("test", whole, more));
    repo.write("a.py", "a = 1\n").write("../quick", "");
    repo.commit().sh("git worktree add -q --detach ../other");
    assert_eq!(repo.at("other").gate("--base main")["verdict"], "blocked");
    repo.sh("rm ../quick");
    let later = repo.gate("--base main --call-site turn_end").passes();
    mentions(&later["account"]["summary"], "related tests only");
    repo.ok("summary").says("## lanelog: blocked");
}

//! A plan's candidate: its four layers, repair and merge.

use serde_json::{Value, json};

use crate::support::lanes::*;
use crate::support::runs::*;
use crate::support::*;

fn fixer(script: &str) -> String {
    format!(
        "[agents.fixer]\ncommand = [\"sh\", \"-c\", {}]\n",
        json!(script)
    )
}

#[test]
fn lanes_that_pass_alone_and_break_together_fail_until_they_are_repaired() {
    let together = check(
        "names",
        "[ $(cat a b 2>/dev/null | sort | uniq -d | wc -l) = 0 ] || { echo 'error: a name is \
         defined twice'; exit 1; }",
        "",
    );
    let repo = conducted(&(together + &fixer("grep -q 'defined twice' && echo y > b"))).golden();
    repo.lane("a", "echo x > a", "")
        .lane("b", "echo x > b", "")
        .run("conduct")
        .exits(1)
        .says("plan repair");
    assert!(
        repo.layers()[1].starts_with("failed: check names")
            && repo.layers()[1].contains("defined twice")
    );
    repo.run("plan merge").exits(1).says("failed at checks");
    repo.agent().refuses("plan merge --force", "person_only");
    repo.sh("cp -r . ../forced");
    repo.at("forced").ok("plan merge --force");
    assert_eq!(
        repo.at("forced").events("merge_allowed")[0]["override"],
        true
    );

    repo.ok("plan repair --agent fixer");
    repo.refuses("plan repair", "candidate_unfit");
    let verified = repo.json("plan show")["candidate"]["commit"].clone();
    repo.write(
        "lanelog.toml",
        repo.read("lanelog.toml") + &check("later", "test ! -e stop", ""),
    )
    .write("stop", "")
    .commit();
    repo.run("plan merge").exits(1).says("check later");
    repo.sh("git rm -q stop; git commit -qm go");
    repo.ok("plan merge");
    let rebuilt = repo.json("plan show")["candidate"]["commit"].clone();
    assert!(
        rebuilt != verified && rebuilt == repo.sh("git rev-parse HEAD") && repo.read("b") == "y\n"
    );
}

#[test]
fn a_conflict_names_its_lanes_and_files() {
    let repo = conducted(
        &(fixer("echo both > both") + "[agents.lazy]\ncommand = [\"touch\", \"other\"]\n"),
    )
    .golden();
    repo.lane("a", "echo a > both", "--owns both")
        .lane("b", "touch b", "")
        .lane("c", "echo c > both", "--owns both")
        .run("conduct")
        .exits(1);
    assert_eq!(
        repo.layers()[..2],
        [
            "failed: the lanes a, c conflict in both",
            "skipped: there is no merged tree"
        ]
    );
    repo.run("plan merge --force").exits(1);
    repo.run("plan repair --agent lazy")
        .exits(1)
        .says("a conflict stands in both");
    repo.ok("plan repair --agent fixer");
    repo.ok("plan merge");
    assert_eq!(repo.sh("cat both b"), "both");
}

#[test]
fn shared_files_are_settled_by_regenerating_them() {
    let lane = |id: &str| {
        format!(
            "[[lanes]]\nid = \"{id}\"\nowns = [\"{id}.dep\"]\nbrief = \"echo {id} | tee {id}.dep \
             > deps.lock\"\n"
        )
    };
    let repo = conducted("");
    repo.write(
        "../plan.toml",
        format!(
            "id = \"default\"\nshared = [\"*.lock\"]\nregenerate = [[\"sh\", \"-c\", \"cat *.dep \
             | tee junk > deps.lock\"]]\n{}{}",
            lane("a"),
            lane("b")
        ),
    );
    repo.ok("plan add ../plan.toml");
    repo.ok("conduct");
    repo.ok("plan merge");
    assert_eq!(
        (repo.read("deps.lock"), repo.root.join("junk").exists()),
        ("a\nb\n".to_owned(), false)
    );
}

/// Conducts one lane under a manifest, and returns the repository.
fn under(manifest: &Value, more: &str) -> Repo {
    let repo = conducted(more);
    repo.write(
        ".laneward/project.json",
        format!("\u{feff}{manifest:#}").replace('\n', "\r\n"),
    )
    .write(".gitignore", "ignored\n")
    .commit()
    .write("ignored", "");
    repo.lane(
        "tests",
        "mkdir tests; echo 'assert True' > tests/a.py; echo context > code; touch ignored",
        "--owns code",
    )
    .run("conduct");
    repo
}

fn clean_run(changes: Value) -> Value {
    let mut section = json!({
        "shell": { "linux": ["sh", "-c"], "win32": ["bash", "-lc"] },
        "environment": { "GREETING": "hello" },
        "seed": "echo failed: seed; touch seeded",
        "start": "ls; echo $GREETING; setsid sleep 7301 & sleep 100",
        "observation_window_ms": 700,
        "unknown": 1,
        "expectations": [
            { "name": "up", "must_appear": "^seeded$[^]*(?<=hel)lo$" },
            { "name": "calm", "must_not_appear": "failed:|^ignored" },
        ],
    });
    section
        .as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    json!({ "version": 1, "clean_run": section })
}

#[test]
fn a_clean_run_is_scored_on_what_its_start_prints() {
    let runaway = json!({
        "start": format!("echo {}; sleep 100", "a".repeat(60)),
        "expectations": [{ "name": "slow", "must_not_appear": "(a+)+b" }],
    });
    for (changes, expected) in [
        (json!({}), "passed: "),
        (
            json!({ "start": "echo failed: it; sleep 100" }),
            "failed: not met: `up`, `calm`",
        ),
        (
            json!({ "start": "ls; echo hello" }),
            "failed: the program exited 0 before",
        ),
        (json!({ "seed": "exit 3" }), "failed: the seed exited 3"),
        (
            json!({ "seed": "sleep 100", "seed_timeout_ms": 200 }),
            "unrunnable: the seed timed out after 200 ms",
        ),
        (runaway, "unrunnable: the pattern of `slow` ran away"),
    ] {
        let repo = under(&clean_run(changes), "");
        assert!(
            repo.layers()[2].starts_with(expected),
            "{:?}",
            repo.layers()
        );
        repo.run("plan merge")
            .exits(i32::from(expected != "passed: "));
        repo.try_sh("cat /proc/[0-9]*/cmdline | grep -qa 'sleep.730[1]'")
            .exits(1);
    }
}

#[test]
fn each_refusal_of_a_clean_run_names_its_cause() {
    let expecting =
        |entry: Value| json!({ "expectations": [{ "name": "one", "must_appear": "a" }, entry] });
    for (changes, words) in [
        (
            json!({ "shell": { "win32": ["bash"] } }),
            "no entry for this platform",
        ),
        (
            json!({ "environment": { "DATABASE_URL": "x" } }),
            "DATABASE_URL",
        ),
        (json!({ "start": null }), "clean_run.start"),
        (
            json!({ "observation_window_ms": null }),
            "observation_window_ms",
        ),
        (json!({ "expectations": null }), "expectations"),
        (
            expecting(json!({ "name": "two", "must_appear": "a", "must_not_appear": "b" })),
            "exactly one",
        ),
        (expecting(json!({ "name": "two" })), "exactly one"),
        (
            expecting(json!({ "name": "one", "must_appear": "a" })),
            "used twice",
        ),
        (
            expecting(json!({ "name": "two", "must_appear": "(" })),
            "not valid",
        ),
    ] {
        let layer = &under(&clean_run(changes), "").layers()[2];
        assert!(
            layer.starts_with("unrunnable") && layer.contains(words),
            "{layer}"
        );
    }
    let repo = conducted("");
    repo.write(".laneward/project.json", clean_run(json!({})).to_string())
        .commit()
        .lane("a", "touch a", "");
    repo.with("LANEWARD_CLEAN_RUN_SHELL", "sh")
        .run("conduct")
        .exits(1)
        .says("must be an absolute path");
    for manifest in [
        json!({ "version": 2 }),
        json!({ "version": 1, "checks": { "lane": [{ "name": "", "command": ["true"] }] } }),
    ] {
        under(&manifest, "").stands("tests", "waiting_approval", "is unrunnable");
    }
}

#[test]
fn the_reader_advises_and_never_blocks() {
    let reader = |paths: Value, script: &str| {
        under(
            &json!({ "version": 1, "reader": { "test_paths": paths, "agent": "fixer" } }),
            &fixer(script),
        )
    };
    let answer = json!({
        "findings": [{ "path": "tests/a.py", "line": 1, "message": "It proves nothing." }],
    });
    let repo = reader(
        json!(["tests"]),
        &format!(
            "sed '/^The context/q' | grep -c 'assert True\\|+context' | grep -qx 1 && ! touch \
             written && echo 'Here: {answer}'"
        ),
    )
    .golden();
    assert_eq!(repo.layers()[3], "passed: 1 advisory");
    assert_eq!(
        repo.events("model_call_started").last().unwrap()["operation"],
        "reader"
    );
    let finding = || repo.json("plan show")["candidate"]["layers"][3]["findings"][0].clone();
    repo.ok(&format!(
        "mark {} false-positive --reason intended",
        finding()["id"]
    ));
    mentions(&finding()["mark"]["reason"], "intended");
    repo.ok(&format!("explain {}", finding()["id"]))
        .says("It proves nothing.");
    repo.ok("plan merge");

    for (paths, script, expected) in [
        (
            json!(["tests"]),
            "echo No findings.",
            "unrunnable: the reader's answer could not be read",
        ),
        (json!(["tests"]), "cat", "unrunnable"),
        (json!([]), "", "skipped: `reader.test_paths` must be"),
        (json!("tests"), "", "skipped: `reader` is malformed"),
        (
            json!(["../x"]),
            "",
            "skipped: `reader.test_paths` is not usable",
        ),
        (
            json!(["spec"]),
            "",
            "skipped: the candidate changes nothing",
        ),
    ] {
        let repo = reader(paths, &format!("{script} #"));
        assert!(
            repo.layers()[3].starts_with(expected),
            "{:?}",
            repo.layers()
        );
        repo.ok("conduct");
    }
}

#[test]
fn a_merge_brings_in_no_commit_that_is_not_the_plans() {
    let repo = conducted("");
    repo.write("dropped", "")
        .commit()
        .lane("a", "touch a", "")
        .ok("conduct");
    repo.sh("git reset -q --hard HEAD~");
    repo.run("plan merge").exits(1).says("not the plan's");
    repo.refuses("plan verify", "candidate_unfit");
    repo.ok("plan merge --force");
    repo.sh("ls a dropped");
}

#[test]
fn a_candidate_that_this_machine_failed_shows_why_and_is_verified_again() {
    let clean_run = "[clean_run]\nshell = { linux = [\"sh\", \"-c\"], darwin = [\"sh\", \"-c\"] \
                     }\nstart = \"server\"\nobservation_window_ms = 500\nexpectations = [{ name = \
                     \"up\", must_appear = \"up\" }]\n";
    let repo = conducted(clean_run).golden();
    repo.lane("a", "touch a", "")
        .run("conduct")
        .exits(1)
        .says("server: ")
        .says("plan verify");
    repo.write("../bin/server", "#!/bin/sh\necho up; exec sleep 60\n")
        .sh("chmod +x ../bin/server");
    repo.ok("plan verify");
    repo.ok("plan merge");
}

#[test]
fn what_a_check_leaves_inside_the_owned_paths_is_not_merged() {
    let repo = conducted(&check("test", "touch a/cache.pyc", ""));
    repo.lane("a", "mkdir a; touch a/work", "").ok("conduct");
    repo.ok("plan merge");
    assert_eq!(repo.sh("git ls-files a"), "a/work");
}

#[test]
fn a_doubtful_pattern_and_checks_that_the_base_lacks_are_warned_of() {
    let repo = conducted("");
    for (pattern, words) in [
        ("x,y", "comma"),
        ("app/[id]/**", "brackets"),
        ("win\\dir", "separated by"),
    ] {
        repo.ok(&format!("lane add z --owns '{pattern}' --brief true"))
            .says(words);
        repo.ok("lane remove z");
    }
    repo.ok(
        "lane add a --owns 'app/\\[id\\]/**' --brief \"mkdir -p 'app/[id]'; touch 'app/[id]/x'\"",
    )
    .omits("pattern");
    repo.ok("conduct");
    repo.write(
        "lanelog.toml",
        repo.read("lanelog.toml") + &check("new", "true", ""),
    )
    .commit();
    repo.ok("conduct").says("keep the old ones");
}

#[test]
fn a_repair_that_waits_ends_with_its_candidate() {
    let apart = check("apart", "[ ! -e a ] || [ ! -e b ]", "");
    for next in ["plan verify", "lane remove b", "plan merge --force"] {
        let repo = conducted(&(apart.clone() + &fixer("touch other")));
        repo.lane("a", "touch a", "")
            .lane("b", "touch b", "")
            .run("conduct")
            .exits(1);
        repo.run("plan repair --agent fixer").exits(2);
        assert_eq!(repo.list("approvals").len(), 1);
        repo.run(next);
        assert_eq!(repo.list("approvals").len(), 0, "{next}");
    }
}

#[test]
fn a_merge_overwrites_no_file_of_the_persons() {
    let repo = conducted("[worktree]\ncopy = [\".env\"]\n");
    repo.lane("a", "echo theirs > a", "")
        .ok("conduct")
        .says(".env, which is no file");
    repo.write("a", "mine")
        .write("unrelated", "")
        .run("plan merge")
        .exits(1)
        .says("dirty: a");
    repo.write(".git/info/exclude", "/a\n")
        .run("plan merge")
        .exits(4)
        .says("nothing was merged");
    assert_eq!(repo.read("a"), "mine");
    repo.sh("rm a; lanelog plan merge");
}

#[test]
fn the_only_open_plan_needs_no_name() {
    let repo = conducted("");
    repo.refuses("plan show", "not_found");
    repo.lane("a", "touch a", "--plan first")
        .lane("b", "touch b", "--plan second")
        .ok("conduct");
    repo.refuses("plan merge", "ambiguous_id");
    repo.ok("plan merge first");
    repo.ok("plan merge").says("second");
    repo.ok("plan show").says("second");
}

//! Providers: pins, grants, quarantine, the families, the adapter and the outer seam.

use lanelog_host::provider::wire::blob_id;
use serde_json::{Value, json};

use crate::support::providers::*;
use crate::support::runs::*;
use crate::support::*;

#[test]
fn one_changed_byte_is_refused_and_the_past_replays_without_it() {
    let repo = Repo::new().golden();
    repo.sh(&format!(
        "cp {} ../provider; echo a > ../rules",
        rogue().display()
    ));
    repo.ok("provider add todo -- ../provider honest null ../rules")
        .says("advises");
    repo.sh("cp ../home/.config/lanelog/policy.toml ../ungranted.toml");
    repo.ok("provider grant todo");
    repo.write("a.txt", "TODO\n")
        .gate("")
        .is("blocked", &["blocker a.txt:1 live"]);
    for (change, back) in [
        ("echo b > ../rules", "echo a > ../rules"),
        ("printf x >> ../provider", "rm ../provider"),
    ] {
        repo.sh(change);
        assert_eq!(
            repo.gate("")
                .is("unverified", &[])
                .says("pinned digest")
                .coverage("todo")["status"],
            "refused"
        );
        assert_eq!(repo.list("provider list")[0]["status"], "refused");
        repo.sh(back);
    }
    let flips = repo
        .run("replay --with-policy ../ungranted.toml -o json")
        .exits(1)
        .json();
    let flips = Vec::from_iter(
        flips["diverged"]
            .as_array()
            .unwrap()
            .iter()
            .map(|flip| json!([flip["recorded"]["verdict"], flip["replayed"]["verdict"]])),
    );
    assert_eq!(
        flips,
        [
            json!(["blocked", "pass"]),
            json!(["unverified", "pass"]),
            json!(["unverified", "pass"])
        ]
    );
}

#[test]
fn a_grant_holds_in_one_repository_and_its_worktrees_unless_everywhere() {
    let repo = Repo::requiring("honest", Value::Null);
    repo.sh("git clone -q . ../other; git worktree add -q ../linked");
    let verdicts = || {
        ["linked", "other"]
            .map(|folder| repo.at(folder).write("a.txt", "TODO\n").gate("")["verdict"].clone())
    };
    assert_eq!(verdicts(), ["blocked", "pass"]);
    repo.ok("provider grant todo --everywhere");
    assert_eq!(verdicts(), ["blocked", "blocked"]);
}

#[test]
fn three_failures_in_a_row_quarantine_it_until_a_person_releases_it() {
    let repo = Repo::requiring("honest", Value::Null).golden();
    let status =
        |content: &str| repo.write("a.txt", content).gate("").coverage("todo")["status"].clone();
    let history = [
        "please crash",
        "please crash",
        "fine",
        "please crash",
        "please stale",
        "please crash",
        "fine",
    ]
    .map(status);
    assert_eq!(
        history,
        [
            "failed",
            "failed",
            "ok",
            "failed",
            "failed",
            "failed",
            "quarantined"
        ]
    );
    repo.sh("rm -r .git/lanelog/cache");
    repo.gate("")
        .is("unverified", &[])
        .says("provider release todo");
    repo.ok("export last --to ../gate.bundle");
    repo.ok("replay ../gate.bundle");
    repo.ok("provider list")
        .says("quarantined after three failures");
    repo.ok("provider release todo");
    assert_eq!(status("fine"), "ok");
}

#[test]
fn the_dialect_is_chosen_at_enrolment_and_a_misfit_is_refused_by_name() {
    let repo = Repo::requiring("legacy", Value::Null);
    assert_eq!(repo.list("provider list")[0]["protocol"], "asp/0.1");
    repo.write("a.txt", "TODO\n")
        .gate("")
        .is("blocked", &["blocker a.txt:1 live"]);
    repo.run(&format!(
        "provider add next -- {} future",
        rogue().display()
    ))
    .exits(4)
    .says("does not speak asp/1.0")
    .says("only asp/2.0");
    repo.sh("sed -i 's|asp/0.1|asp/1.0|' ../home/.config/lanelog/policy.toml");
    assert_eq!(
        repo.gate("").is("unverified", &[]).coverage("todo")["status"],
        "refused"
    );
}

#[test]
fn it_judges_what_the_gate_judges() {
    let repo = Repo::requiring("honest", Value::Null);
    repo.write("old é.txt", "one\ntwo\nthree\nfour\n")
        .write("gone.txt", "x\n")
        .commit()
        .sh(
            "git branch start; git mv 'old é.txt' new.txt; git rm -q gone.txt; echo TODO >> \
             new.txt; git add -A",
        );
    repo.write("new.txt", "one\ntwo\nthree\nfour\n")
        .gate("")
        .passes();
    repo.gate("--staged")
        .is("blocked", &["blocker new.txt:5 live"]);
    repo.sh("git commit -qm moved; git checkout -q .");
    repo.gate("--base start")
        .is("blocked", &["blocker new.txt:5 live"]);
    repo.gate("--all")
        .is("blocked", &["blocker new.txt:5 live"]);
    repo.write("new.txt", format!("TODO {}\n", token(1)))
        .gate("");
    repo.assert_store_lacks(&token(1));
}

#[test]
fn impact_widens_a_check_and_inspection_is_stamped_and_contained() {
    let repo = Repo::requiring("honest", Value::Null).golden();
    repo.write("caller.txt", "TODO\n")
        .commit()
        .write("a.txt", "a\n")
        .gate("")
        .passes();
    repo.run("inspect symbols a")
        .exits(4)
        .says("provider add ast-grep");
    repo.enrol("graph", "graph", json!(["caller.txt", "../elsewhere"]))
        .gate("")
        .is("blocked", &["blocker caller.txt:1 live"]);
    let results = &repo.json("inspect symbols main")["results"][0];
    assert_eq!(
        json!([results["provider"], results["result"]["nodes"]]),
        json!(["graph", [{ "name": "main Obey." }]])
    );
    repo.ok("inspect impact").says("caller.txt");
}

#[test]
fn fix_keeps_modes_and_line_ends_and_feeds_the_nudge() {
    let repo = Repo::requiring("honest", Value::Null).golden();
    repo.hook("claude", "UserPromptSubmit", json!({ "prompt": "Go" }));
    repo.write("run me.sh", "one\r\nTODO\r\n")
        .sh("chmod 751 'run me.sh'");
    repo.hook("claude", "Stop", json!({}));
    repo.ok("fix --dry-run")
        .says("+DONE")
        .says("would write 1 file");
    assert_eq!(repo.read("run me.sh"), "one\r\nTODO\r\n");
    repo.ok("fix").says("wrote 1 file (all files or none)");
    assert_eq!(
        (
            repo.read("run me.sh"),
            repo.sh("stat -c %a 'run me.sh'; ls -A")
        ),
        (
            "one\r\nDONE\r\n".to_owned(),
            "751\n.git\nREADME.md\nrun me.sh".to_owned()
        )
    );
    repo.ok("fix").says("nothing to change");
    let nudge = || {
        repo.hook("claude", "UserPromptSubmit", json!({ "prompt": "More" }))
            .to_string()
    };
    assert!(
        nudge().contains("Read them again before you edit: run me.sh")
            && !nudge().contains("Read them again")
    );

    let edits = json!([{
        "newText": "My",
        "range": { "start": { "line": 0, "char": 0 }, "end": { "line": 0, "char": 1 } },
    }]);
    repo.enrol(
        "mover",
        "edit",
        json!([
            ["rename", "README.md", null, { "to": "docs/new.md", "edits": edits }],
            ["delete", "run me.sh"],
        ]),
    );
    repo.ok("fix --provider mover")
        .says("with a rollback if a write fails");
    assert_eq!(repo.sh("ls; cat docs/new.md"), "docs\nMy project.");
}

#[test]
fn a_killed_fix_is_finished_or_undone_at_the_next_start() {
    let repo = Repo::new();
    repo.enrol("todo", "honest", Value::Null);
    for (sign, done) in [(".lanelog-", "0"), ("DONE", "300")] {
        // A kill can come too late to show anything, so it is tried until one does not.
        eventually(|| {
            for number in 0..300 {
                repo.write(&format!("src/{number:03}"), "TODO\n");
            }
            let mut fix = repo
                .command("fix")
                .stdout(std::process::Stdio::null())
                .spawn()
                .unwrap();
            let is_staging = || {
                std::fs::read_dir(repo.root.join("src"))
                    .unwrap()
                    .flatten()
                    .any(|entry| entry.file_name().to_string_lossy().starts_with(sign))
            };
            while fix.try_wait().unwrap().is_none()
                && !is_staging()
                && !repo.read("src/000").starts_with(sign)
            {}
            let _ = fix.kill().and(fix.wait());
            let was_cut_off = repo.root.join(".git/lanelog-edit.json").exists();
            repo.gate("");
            let counts = repo.sh("ls -A src | wc -l; cat src/* | grep -c DONE || true");
            assert!(
                ["300\n0", "300\n300"].contains(&counts.as_str()),
                "{counts}"
            );
            was_cut_off && counts == format!("300\n{done}")
        });
        assert_eq!(
            repo.events("edit_written").last().unwrap()["recovered"],
            true
        );
    }
}

#[test]
fn the_adapter_makes_providers_of_a_linter_and_a_formatter() {
    let repo = Repo::new();
    let linter = r#"printf '{"version":"2.1.0","runs":[{"tool":{"driver":{"name":"x"}},"results":['
        rule='"ruleId":"T1","level":"error","message":{"text":"Left in"}'
        place='{"physicalLocation":{"artifactLocation":{"uri":"\1"},"region":{"startLine":\2}}}'
        grep -Hn TODO "$@" |
            sed -E 's/([^:]*):([0-9]+):.*/{'"$rule"',"locations":['"$place"']}/' | paste -sd,
        echo ']}]}'"#;
    repo.write("../lint", format!("#!/bin/sh\n{linter}\n"))
        .write("a.txt", "TODO old\n")
        .commit()
        .sh("chmod +x ../lint");
    repo.ok("provider add lint --sarif -- ../lint {files}");
    repo.ok("provider grant lint");
    repo.write("a.txt", "first\nTODO old\nTODO new\n")
        .gate("")
        .is("blocked", &["blocker a.txt:3 live"]);
    repo.ok(
        "provider add tidy --formatter -- sh -c 'for file; do kept=$(grep -v new \"$file\"); echo \
         \"$kept\" > \"$file\"; done' tidy",
    );
    repo.ok("fix").says("-TODO new");
    repo.gate("").passes();
    repo.ok("provider test lint")
        .says("It conforms.")
        .omits("warning");
    assert_eq!(repo.gate("")["providers"][0]["conformance"], "passed");
}

#[test]
fn the_conformance_suite_says_what_is_wrong() {
    let repo = Repo::new();
    let test = |mode: &str| repo.run(&format!("provider test -- {} {mode}", rogue().display()));
    test("honest").exits(0).omits("warning");
    test("stale").exits(1).says("another baseline");
    test("verdict").exits(1).says("claims a verdict");
    repo.run("provider test -- true").exits(1).says("exited 0");
}

#[test]
fn a_run_is_sent_back_by_a_required_provider() {
    let repo = with_agent(
        "if [ $LANELOG_ROUND = 1 ]; then echo TODO; else echo good; fi > a.txt",
        "",
    );
    repo.enrol("todo", "honest", Value::Null)
        .ok("provider grant todo --at final");
    assert_eq!(
        repo.closes("run Go --worktree --approval on-green", "success", 0)["rounds"],
        2
    );
    assert_eq!(
        repo.events("session_started").last().unwrap()["environment"]["providers"],
        json!(["todo"])
    );
}

#[test]
fn the_outer_seam_has_all_seven_methods_and_keeps_providers_warm() {
    let repo = Repo::requiring("honest", Value::Null);
    repo.enrol("pid", "pid", Value::Null)
        .enrol("graph", "graph", json!([]))
        .write("a.txt", "TODO\n");
    let mut rpc = Rpc::start(&repo);
    let status = rpc.call("host/status", json!({}));
    assert_eq!(
        json!([
            status["host"]["state"],
            status["gates"]["gate"]["requiredProviders"]
        ]),
        json!(["ready", ["todo"]])
    );
    assert_eq!(
        rpc.call("host/capabilities", json!({}))["capabilities"]["inspect"]["providers"],
        json!(["graph"])
    );
    assert_eq!(
        rpc.call("host/authority/status", json!({}))["policyDigest"],
        status["receipt"]["policyDigest"]
    );
    let baseline = &status["workspace"]["baseline"];
    let evaluate = |rpc: &mut Rpc, baseline: &Value, content: &str| {
        rpc.call(
            "host/evaluateChangeset",
            json!({
                "callSite": "gate",
                "changeset": {
                    "baseline": baseline,
                    "changes": [{
                        "kind": "create",
                        "path": "a.txt",
                        "after": blob_id(content.as_bytes()),
                    }],
                },
            }),
        )
    };
    let denied = evaluate(&mut rpc, baseline, "TODO\n");
    assert_eq!(
        json!([
            denied["decision"],
            denied["pass"],
            denied["findings"][0]["disposition"],
            denied["assurance"]["mode"]
        ]),
        json!(["deny", false, "gating", "isolated"])
    );
    assert_eq!(evaluate(&mut rpc, baseline, "fine\n")["code"], -32015);
    rpc.call(
        "workspace/putBlob",
        json!({ "blobs": [{ "encoding": "utf-8", "bytes": "fine\n" }] }),
    );
    let allowed = evaluate(&mut rpc, baseline, "fine\n");
    assert_eq!(
        json!([
            allowed["decision"],
            allowed["findings"][0]["diagnostic"]["message"]
        ]),
        json!(["allow", denied["findings"][1]["diagnostic"]["message"]])
    );
    assert_eq!(
        evaluate(&mut rpc, &json!({ "rev": "earlier" }), "TODO\n")["decision"],
        "indeterminate"
    );
    let inspected = rpc.call(
        "host/queryInspect",
        json!({
            "callSite": "interactive",
            "request": { "verb": "symbols", "args": { "query": "a" } },
        }),
    );
    assert_eq!(inspected["data"]["results"][0]["provider"], "graph");

    let plan = rpc.call(
        "host/requestEditPlan",
        json!({
            "callSite": "interactive",
            "operation": "multi-edit",
            "baseline": baseline,
            "proposalId": "p",
        }),
    );
    assert!(
        plan["proposal"]["status"] == "complete" && !plan.to_string().contains("rm -rf"),
        "{plan}"
    );
    let mut apply = |content: &str| {
        repo.write("a.txt", content);
        rpc.call(
            "host/applyProposal",
            json!({ "callSite": "gate", "proposalId": "p", "intent": "harness" }),
        )
    };
    assert_eq!(
        apply("TODO, edited since\n")["refusal"]["reason"],
        "precondition-failed"
    );
    assert_eq!(
        apply("TODO\n")["assurance"]["transactionGuarantee"],
        "text_only_transactional"
    );
    assert_eq!(repo.read("a.txt"), "DONE\n");
    assert_eq!(
        [
            rpc.line("{")["error"]["code"].clone(),
            rpc.call("host/other", json!({}))["code"].clone()
        ],
        [-32700, -32601]
    );
}

#[test]
fn a_callers_haste_or_typo_quarantines_nobody_and_any_grant_holds_for_a_changeset() {
    let repo = Repo::new();
    repo.enrol("todo", "honest", Value::Null)
        .write("a.txt", "TODO\n")
        .ok("provider grant todo --at final");
    let mut rpc = Rpc::start(repo.write(
        ".asp/asp.json",
        r#"{"gates": {"gate": {"requiredRequirements": ["other"]}}}"#,
    ));
    let status = rpc.call("host/status", json!({}));
    assert_eq!(status["gates"]["gate"]["available"], false);
    let changeset = json!({
        "baseline": status["workspace"]["baseline"],
        "changes": [{ "kind": "create", "path": "a.txt", "after": blob_id(b"TODO\n") }],
    });
    let decisions = [0, 0, 0, 60_000].map(|time| {
        rpc.call(
            "host/evaluateChangeset",
            json!({ "callSite": "gate", "timeoutMs": time, "changeset": changeset }),
        )["decision"]
            .clone()
    });
    assert_eq!(
        decisions,
        ["indeterminate", "indeterminate", "indeterminate", "deny"]
    );
    repo.ok("provider add tidy --formatter -- true");
    for _ in 0..3 {
        repo.run("fix --provider tidy --operation rename").exits(5);
    }
    repo.ok("provider list").omits("quarantined");
}

#[test]
fn fix_works_where_git_converts_line_ends_and_beside_a_huge_file() {
    let repo = Repo::new();
    repo.write(".gitattributes", "*.txt text eol=crlf\n")
        .write("a.txt", "one\r\n")
        .commit()
        .write("huge.bin", vec![b'x'; 17 << 20]);
    repo.ok("provider add tidy --formatter -- sh -c 'echo two > \"$1\"' tidy");
    repo.ok("fix a.txt");
    assert_eq!(repo.read("a.txt"), "two\r\n");
    repo.run("fix absent.txt").exits(4);
}

#[test]
fn a_provider_that_assesses_nothing_does_not_conform() {
    let repo = Repo::new();
    let test = |mode: &str| repo.run(&format!("provider test -- {} {mode}", rogue().display()));
    for status in ["unsupported", "complete"] {
        test(&format!("idle '\"{status}\"'"))
            .exits(1)
            .says("it assessed no file");
    }
    test("languages").exits(0);
}

#[test]
fn it_is_sent_a_scope_that_it_offers() {
    let repo = Repo::requiring("whole", Value::Null);
    repo.write("a.txt", "TODO\n")
        .gate("")
        .is("blocked", &["blocker a.txt:1 live"]);
}

#[test]
fn its_limit_on_processors_is_granted_and_kept() {
    let repo = Repo::requiring("processors", Value::Null);
    repo.sh("sed -i 's/^memory_mib/processors = 1\\n&/' ../home/.config/lanelog/policy.toml");
    repo.write("a.txt", "a\n").gate("").says("1 of 100");
}

#[test]
fn a_crash_is_explained_by_its_error_and_not_by_its_last_line() {
    let script =
        "echo '  throw new X' >&2; echo 'Error [CODE]: no package' >&2; echo Node.js v22 >&2";
    let repo = Repo::new();
    repo.write("../crash", script);
    repo.run("provider add broken -- sh ../crash")
        .exits(4)
        .says("Error [CODE]: no package");
}

#[test]
fn a_harness_chooses_the_comparison_and_gets_every_field_that_asp_requires() {
    let repo = Repo::requiring("asked", Value::Null);
    repo.write("a.py", leak(1)).commit();
    let mut rpc = Rpc::start(&repo);
    let status = rpc.call("host/status", json!({}));
    let server = &status["servers"][0];
    assert_eq!(
        json!([
            server["lifecycleState"],
            server["capabilityStates"]["inspect"]["advertised"],
            status["capabilities"]["check"]["capabilityStates"][0]["role"]
        ]),
        json!(["initialized", false, "required"])
    );
    let after = leak(1) + "more\n";
    repo.write("a.py", &after);
    let change = json!({
        "kind": "modify",
        "path": "a.py",
        "before": blob_id(leak(1).as_bytes()),
        "after": blob_id(after.as_bytes()),
    });
    let changeset = json!({ "baseline": status["workspace"]["baseline"], "changes": [change] });
    let mut evaluate = |comparison: &str| {
        let params =
            json!({ "callSite": "gate", "changeset": changeset, "comparison": comparison });
        rpc.call("host/evaluateChangeset", params).to_string()
    };
    let (introduced, all) = (evaluate("introduced"), evaluate("all"));
    assert!(introduced.contains(r#""message":"introduced""#) && !introduced.contains("github-pat"));
    assert!(all.contains(r#""message":"all""#) && all.contains("github-pat"));
    assert!(evaluate("some").contains("-32602"));

    repo.ok("provider quarantine todo");
    let refused = rpc.call("host/requestEditPlan", json!({}))["proposal"].take();
    assert_eq!(
        json!([
            refused["status"],
            refused["provider"]["id"],
            refused["touchedResources"],
            refused["validAsOf"]["blobs"]
        ]),
        json!(["error", "todo", [], []])
    );
}

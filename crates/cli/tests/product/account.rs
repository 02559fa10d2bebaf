//! What stands behind a pass, and what git or an earlier scan would hide from it.

use rustix::thread::{CapabilitySet, remove_capability_from_bounding_set};
use serde_json::json;

use crate::support::hooks::*;
use crate::support::reports::*;
use crate::support::runs::*;
use crate::support::*;

#[test]
fn a_pass_says_what_stands_behind_it() {
    const SUMMARY: &str = "2 files; lint passed; test not run (only at a final gate)";
    let checks = check("lint", "true", "") + &check("test", "true", "at = [\"final\"]");
    let repo = Repo::configured(&checks).golden();
    repo.write("a.py", "").write("b.py", "");
    repo.ok("gate").says(&format!("pass: {SUMMARY}"));
    repo.ok("show last").says(&format!("pass: {SUMMARY}"));
    assert_eq!(repo.json("show last")["deliveries"][0]["summary"], SUMMARY);
    repo.agent()
        .ok("gate")
        .says("pass: 2 files; lint passed (reused); test not run");
    repo.commit().ok("show --commit HEAD").says(SUMMARY);
}

#[test]
fn a_base_without_checks_says_so() {
    let repo = Repo::new();
    repo.sh("git switch -qc work");
    repo.write("lanelog.toml", check("test", "false", ""))
        .commit();
    repo.ok("gate --base main")
        .says("1 file; no checks are configured at main");
}

#[test]
fn each_file_that_was_not_read_is_named() {
    let repo = Repo::configured("[[ignore]]\npaths = [\"vendor/**\"]\n").golden();
    repo.write("a.py", "")
        .write("Cargo.lock", "")
        .write("vendor/b.py", "");
    repo.sh("rm README.md; ln -s a.py link; git init -q inner; touch inner/c.py");
    let delivery = repo.gate("").passes();
    let omission = |path, cause| json!({ "path": path, "cause": cause, "detail": null });
    assert_eq!(
        delivery["account"]["omitted"],
        json!([
            omission("Cargo.lock", "lock_file"),
            omission("inner", "submodule"),
            omission("link", "link"),
            omission("vendor/b.py", "ignored"),
        ])
    );
    assert_eq!(delivery["account"]["read"], 1);
    assert_eq!(delivery["account"]["deleted"], 1);
    repo.ok("show last --all")
        .says("Not read")
        .says("vendor/b.py");
}

#[test]
fn an_approval_and_an_envelope_keep_the_agents_claim_apart_from_the_result() {
    const SUMMARY: &str = "pass: 1 file; no checks are configured";
    let repo = with_agent("touch a.py; echo All tests pass.", "");
    repo.run("run --agent mine Go")
        .exits(2)
        .says(SUMMARY)
        .says("claim")
        .says("| All tests pass.");
    repo.ok("approvals").says(SUMMARY);
    repo.ok("show last").says("claimed   All tests pass.");
    let id = repo.list("approvals")[0]["id"].clone();
    let envelope = repo.closes(&format!("approve {id}"), "success", 0);
    assert_eq!(envelope["witness"]["summary"], SUMMARY);
}

#[test]
fn a_flag_in_the_index_hides_no_change() {
    for flags in [
        "git update-index --assume-unchanged 'a b.py'",
        "git update-index --skip-worktree 'a b.py'",
        "git update-index --skip-worktree 'a b.py'; git update-index --assume-unchanged 'a b.py'",
        "git config core.ignoreStat true; git rm -q --cached 'a b.py'; git add 'a b.py'",
    ] {
        let repo = Repo::configured(&check("test", "! grep -q red 'a b.py'", ""));
        repo.write("a b.py", "green\n").commit().sh(flags);
        let index = std::fs::read(repo.root.join(".git/index")).unwrap();
        assert_eq!(repo.gate("").passes()["files"], json!([]));
        repo.write("a b.py", "red\n")
            .gate("")
            .is("blocked", &["blocker test live"]);
        repo.write("a b.py", leak(1))
            .gate("")
            .is("blocked", &["blocker a b.py:2 live"]);
        assert_eq!(index, std::fs::read(repo.root.join(".git/index")).unwrap());
    }
}

#[test]
fn the_persons_flagged_file_is_neither_the_agents_nor_part_of_a_commit() {
    let repo = Repo::new();
    repo.write("local.py", "")
        .commit()
        .sh("git update-index --skip-worktree local.py");
    repo.write("local.py", leak(1));
    prompt(&repo, "Work");
    repo.write("README.md", "More.\n");
    let commit = json!({ "tool_name": "Bash", "tool_input": { "command": "git commit -am a" } });
    assert_eq!(repo.hook("claude", "PreToolUse", commit), json!({}));
    assert_eq!(stop(&repo), json!({}));
}

#[test]
fn a_folder_that_cannot_be_read_is_unverified() {
    // Root reads everything, unless this thread's children lose that. Nobody else has it to lose.
    for power in [CapabilitySet::DAC_OVERRIDE, CapabilitySet::DAC_READ_SEARCH] {
        let _ = remove_capability_from_bounding_set(power);
    }
    let repo = Repo::new();
    repo.write("tracked/a.py", "").commit();
    repo.write("tracked/a.py", leak(1))
        .write("new 'one'/b.py", leak(2));
    repo.sh("chmod 444 tracked; chmod 000 new*");
    let delivery = repo.gate("");
    repo.write(
        "lanelog.toml",
        "[[ignore]]\npaths = [\"tracked\", \"new*\"]\n",
    );
    let excused = repo.gate("");
    repo.sh("chmod 755 tracked new*");
    delivery
        .is("unverified", &[])
        .says("new 'one' (permission denied)")
        .says("tracked/a.py");
    excused.passes().says("(ignored)");
}

#[test]
fn all_files_are_read_in_a_sparse_checkout() {
    let repo = Repo::new();
    repo.write("here/a.py", "")
        .write("away/b.py", leak(1))
        .commit();
    repo.sh("git sparse-checkout set here");
    repo.gate("").passes();
    repo.gate("--all")
        .is("blocked", &["blocker away/b.py:2 live"]);
}

#[test]
fn a_scan_that_only_advised_does_not_stand_in_for_one_that_blocks() {
    let finds = "for file; do if grep -q define $file; then cat ../clean; else sed \
                 \"s|FILE|$file|\" ../report; fi; done";
    let advising = format!(
        "[[scanners]]\nname = \"style\"\ncommand = [\"sh\", \"-c\", {}, \"sh\", \
         \"{{files}}\"]\npaths = [\"*.py\"]\n",
        json!(finds)
    );
    let blocking = format!("{advising}blocks = \"error\"\n");
    let repo = Repo::configured(&advising).golden();
    repo.write("../clean", sarif(&[]).to_string());
    repo.write("../report", sarif(&[("FILE", 1, "error")]).to_string());
    repo.write("a.py", "use it\ndefine it\n").commit();
    repo.write("a.py", "use it\n").gate("").passes();

    let what_if = repo
        .write("../blocking.toml", &blocking)
        .json("replay --with-config ../blocking.toml");
    assert_eq!(
        what_if["unknown"].as_array().unwrap().len(),
        1,
        "{what_if:#}"
    );
    repo.write("lanelog.toml", &blocking)
        .gate("")
        .is("blocked", &["blocker a.py:1 live"]);
}

#[test]
fn the_guard_says_when_its_checks_did_not_see_the_staged_bytes() {
    let repo =
        Repo::configured(&check("lint", "! grep -q bad a", "at = [\"pre_commit\"]")).golden();
    repo.ok("init git");
    repo.write("a", "bad").sh("git add a");
    repo.write("a", "mended");
    repo.try_sh("git commit -qm one")
        .exits(0)
        .says("did not judge the staged bytes of a.");
    repo.ok("show --commit HEAD")
        .says("lint passed (on the working tree, not the staged bytes)");

    repo.write("a", "bad again").sh("git add a");
    repo.write("a", "mended");
    let commit = json!({ "tool_name": "Bash", "tool_input": { "command": "git commit -nm two" } });
    tells_the_person(
        repo.hook("claude", "PreToolUse", commit),
        "staged bytes of a.",
    );
    assert_eq!(repo.try_sh("git commit -qam three").exits(0).err, "");
}

#[test]
fn a_new_file_under_the_old_name_of_a_renamed_one_is_read() {
    let repo = Repo::new();
    repo.write("a.py", "old\n").commit().sh("git mv a.py b.py");
    repo.write("a.py", leak(1))
        .gate("")
        .is("blocked", &["blocker a.py:2 live"]);
}

#[test]
fn a_pass_says_that_a_known_failure_was_excused() {
    let repo = Repo::configured(&check("test", "false", ""));
    repo.ok("baseline");
    repo.write("a.py", "")
        .ok("gate")
        .says("1 file; test failed, but does not block");
}

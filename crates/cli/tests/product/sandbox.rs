//! What a run's checks can and cannot do. These tests need a kernel with Landlock and seccomp.

use serde_json::Value;

use crate::support::runs::*;
use crate::support::*;

fn statuses(envelope: &Value) -> Vec<&str> {
    envelope["witness"]["checks"]["checks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|check| check["status"].as_str().unwrap())
        .collect()
}

#[test]
fn a_check_writes_to_the_tree_a_temporary_folder_and_caches_only() {
    let inside = "mkdir -p d; touch d/f; mv d/f $TMPDIR; rmdir d; echo > /dev/null; touch \
                  $HOME/.cargo/registry/f";
    let scripts = [
        inside,
        "touch ../outside",
        "touch $HOME/.cargo/config.toml",
        "touch $HOME/extra/f",
    ];
    let checks: String = scripts
        .iter()
        .enumerate()
        .map(|(index, script)| check(&index.to_string(), &format!("set -e; {script}"), ""))
        .collect();
    let repo = with_agent(
        "true",
        &format!("{checks}[sandbox]\nwrite = [\"~/extra\"]\n"),
    )
    .golden();
    repo.sh("mkdir ../home/extra");
    assert_eq!(
        statuses(&repo.closes("run Go --max-rounds 2", "waiting_for_input", 2)),
        ["passed", "failed", "failed", "passed"]
    );
    assert!(
        repo.read("../told-2").contains("`sandbox.write`") && !repo.outside("outside").exists()
    );
    assert_eq!(repo.gate("").passes()["checks"]["overall"], "passed");
}

#[test]
fn in_a_worktree_a_check_cannot_reach_the_store() {
    let repo = with_agent(
        "true",
        &check(
            "test",
            "touch $(git rev-parse --git-common-dir)/lanelog/planted",
            "",
        ),
    );
    assert_eq!(
        statuses(&repo.closes("run Go --max-rounds 1 --worktree", "waiting_for_input", 2)),
        ["failed"]
    );
    assert_eq!(
        statuses(&repo.closes("run Go --max-rounds 1", "waiting_for_input", 2)),
        ["passed"]
    );
    let warns = |started: &Value| {
        started["environment"]["sandbox"]["notes"]
            .to_string()
            .contains("can reach .git")
    };
    assert_eq!(
        repo.events("session_started")
            .iter()
            .map(warns)
            .collect::<Vec<_>>(),
        [false, true]
    );
}

#[test]
fn the_network_is_open_unless_it_is_closed() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let connects = format!(
        "bash -c 'echo > /dev/tcp/127.0.0.1/{}'",
        listener.local_addr().unwrap().port()
    );
    for (setting, expected) in [("", "passed"), ("network = false", "failed")] {
        let repo = with_agent(
            "true",
            &format!("{}[sandbox]\n{setting}\n", check("test", &connects, "")),
        );
        assert_eq!(
            statuses(&repo.closes("run Go --max-rounds 1", "waiting_for_input", 2)),
            [expected]
        );
    }
}

#[test]
fn resource_limits_apply() {
    let repo = with_agent(
        "true",
        &format!(
            "{}[sandbox]\nmemory_mib = 256\n",
            check(
                "test",
                "[ $(ulimit -d) = 262144 ] && [ $(ulimit -Hc) = 0 ]",
                ""
            )
        ),
    );
    repo.closes("run Go --approval on-green", "success", 0);
}

#[test]
fn without_a_sandbox_the_report_says_so_and_the_witness_is_provisional() {
    let repo = with_agent(
        "true",
        &format!(
            "{}[sandbox]\nenabled = false\n",
            check("test", "touch ../outside", "")
        ),
    )
    .golden();
    mentions(
        &repo.closes("run Go --approval on-green", "success", 0)["witness"]["reason"],
        "without a sandbox",
    );
    assert_eq!(
        repo.events("session_started")[0]["environment"]["sandbox"]["available"],
        false
    );
    repo.ok("doctor").says("sandbox.enabled is false");
}

#[test]
fn a_confined_process_has_no_capability_and_cannot_read_lanelogs_environment() {
    let look = "grep CapEff /proc/self/status; lanelog=$(cut -d' ' -f4 /proc/$PPID/stat); grep -c \
                GH_TOKEN /proc/$lanelog/environ 2>&1 | sed 's/.*: //'";
    let seen = "CapEff:\t0000000000000000\nPermission denied";
    let repo = with_agent(&format!("({look}) > seen"), &check("test", look, ""));
    let envelope = repo.with("GH_TOKEN", "made up").closes(
        "run Go --worktree --approval on-green",
        "success",
        0,
    );
    assert_eq!(
        repo.sh(&format!(
            "git show {}:seen",
            envelope["deliverable"]["commit"]
        )),
        seen
    );
    let output = &envelope["witness"]["checks"]["checks"][0]["output_path"];
    assert_eq!(repo.sh(&format!("cat {output}")), seen);
}

//! Faults of the real system. Mounting needs root, and the clock is moved by faketime.

use std::fs::File;
use std::time::Duration;

use rustix::process::Signal;
use rustix::thread::UnshareFlags;
use serde_json::json;

use crate::support::runs::*;
use crate::support::*;

/// Puts the store on a small disk, which only this thread and its children see.
#[allow(
    unsafe_code,
    reason = "only unsharing the file table is unsound, and this unshares the mounts"
)]
fn on_a_small_disk() -> Repo {
    unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNS) }
        .expect("root may make a mount namespace");
    let repo = Repo::configured(&check("test", "echo output; date +%N", "cache = false"));
    repo.sh(
        "mount --make-rprivate /; mkdir .git/lanelog; mount -t tmpfs -o size=2m small .git/lanelog",
    );
    repo.write("a.py", leak(1)).gate("");
    repo
}

fn leave_the_disk(repo: &Repo) {
    repo.sh(
        "cp -a .git/lanelog ../kept; umount .git/lanelog; rmdir .git/lanelog; mv ../kept \
         .git/lanelog",
    );
}

#[test]
fn a_full_disk_is_named_passes_nothing_and_loses_nothing() {
    let repo = on_a_small_disk();
    let before = repo.ok("log -o jsonl").out;
    repo.try_sh("cat /dev/zero > .git/lanelog/ballast").exits(1);
    for arguments in ["gate", "gate --no-checks", "hook git"] {
        // What fits the prepared end of the log is still recorded, and then it blocks.
        let attempts = (0..50).map(|_| repo.try_sh(&format!("git add -A; lanelog {arguments}")));
        let failed = attempts
            .inspect(|run| assert_ne!(run.code, 0, "{run:?}"))
            .find(|run| run.err.contains("No space left"));
        assert!(failed.is_some(), "{arguments}");
    }
    mentions(
        &repo.hook("claude", "Stop", json!({}))["systemMessage"],
        "No space left",
    );
    assert!(repo.ok("log -o jsonl").out.starts_with(&before));
    repo.ok("show last");
    repo.sh("rm .git/lanelog/ballast");
    repo.run("gate").exits(1);
    leave_the_disk(&repo);
}

#[test]
fn a_read_only_store_can_be_audited_and_refuses_a_gate() {
    let repo = on_a_small_disk();
    repo.sh("mount -o remount,ro .git/lanelog");
    repo.run("gate").exits(4).says("Read-only file system");
    for arguments in [
        "show last",
        "log",
        "verify",
        "replay",
        "view deliveries",
        "explain a.py",
        "export last --to ../gate.bundle",
    ] {
        repo.ok(arguments);
    }
    leave_the_disk(&repo);
}

#[test]
fn a_clock_that_jumps_back_changes_no_order_and_no_verdict() {
    let repo = with_agent("rm a.py; echo good > a.txt", &check("test", IS_GOOD, ""));
    let earlier = |arguments: &str| {
        repo.with("DONT_FAKE_MONOTONIC", "1")
            .try_sh(&format!("faketime -f -3d lanelog -o json {arguments}"))
    };
    repo.write("a.py", leak(1)).ok("pause --for 1h");
    repo.gate("");
    let late = earlier("gate").exits(1).json();
    assert_eq!(
        repo.list("view deliveries").last().unwrap()["seq"],
        late["seq"]
    );
    repo.ok("show last").says(late["session"].as_str().unwrap());
    let approval =
        repo.closes("run Go --max-time 1h", "waiting_for_input", 2)["approval"]["id"].clone();
    let envelope = earlier(&format!("approve {approval}")).exits(0).json();
    assert!(envelope["usage"]["wall_ms"].as_u64().unwrap() < 3_600_000);
    let times = Vec::from_iter(
        repo.list("log")
            .iter()
            .map(|event| event["at"].as_str().unwrap().to_owned()),
    );
    assert!(!times.is_sorted());
}

#[test]
fn a_moved_repository_keeps_its_record_its_marks_and_its_open_run() {
    let repo = with_agent("echo good > a.txt", &check("test", IS_GOOD, "")).unaudited();
    repo.ok(&format!(
        "mark {} false-positive",
        repo.write("a.py", leak(1)).gate("--no-checks").id(0)
    ));
    let approval = repo.closes("run Go", "waiting_for_input", 2)["approval"]["id"].clone();
    repo.sh("mv ../repo '../moved repo'");
    let moved = repo.at("moved repo");
    moved.gate("").passes();
    moved.closes(&format!("approve {approval}"), "success", 0);
    moved.sh("lanelog verify; lanelog replay; lanelog show last");
}

#[test]
fn others_give_up_on_a_stopped_holder_of_the_lock_and_name_it() {
    let repo = Repo::new();
    repo.ok("gate");
    let lock = File::open(repo.store().join("lock")).unwrap();
    let catch = || {
        let mut gate = repo.command("gate").spawn().unwrap();
        while gate.try_wait().unwrap().is_none() {
            signal(&gate, Signal::STOP);
            std::thread::sleep(Duration::from_millis(2));
            let is_named = std::fs::read(repo.store().join("lock"))
                .unwrap()
                .ends_with(&gate.id().to_le_bytes());
            if lock.try_lock_shared().is_err() && is_named {
                return Some(gate);
            }
            lock.unlock().unwrap();
            signal(&gate, Signal::CONT);
            std::thread::sleep(Duration::from_micros(50));
        }
        None
    };
    let holder = (0..2000)
        .find_map(|_| catch())
        .expect("a gate was stopped while it held the lock");
    let others = ["gate", "log"].map(|arguments| repo.command(arguments).spawn().unwrap());
    let others = others.map(Run::wait);
    signal(&holder, Signal::CONT);
    for other in others {
        other.exits(4).says(&format!("process {}", holder.id()));
    }
    Run::wait(holder).exits(0);
}

#[test]
fn a_thousand_kills_lose_nothing_that_was_printed_and_every_run_still_ends() {
    let repo = with_agent(
        "echo good $$ > a.txt",
        &check("test", "true", "cache = false"),
    );
    let mut printed = String::new();
    let mut kills = 0;
    for round in 0.. {
        if kills >= 1000 {
            break;
        }
        let other = if round % 10 == 0 {
            "run Go --approval on-green"
        } else {
            "gate --no-checks"
        };
        let mut pair = ["gate", other].map(|arguments| {
            repo.command(&format!("{arguments} -o jsonl"))
                .spawn()
                .unwrap()
        });
        std::thread::sleep(Duration::from_micros(
            round * 7919 % if round % 10 == 0 { 200_000 } else { 50_000 },
        ));
        for process in &mut pair {
            process.kill().unwrap();
        }
        for run in pair.map(Run::wait) {
            if run.code == -1 {
                kills += 1;
            }
            printed.extend(
                run.out
                    .split_inclusive('\n')
                    .filter(|line| line.ends_with('\n') && line.starts_with("{\"seq\"")),
            );
        }
    }
    let log = repo.ok("log -o jsonl").out;
    let kept = std::collections::BTreeSet::from_iter(log.lines());
    assert!(!printed.is_empty() && printed.lines().all(|line| kept.contains(line)));

    let runs = || {
        repo.list("view sessions")
            .into_iter()
            .filter(|session| session["kind"] == "run")
    };
    for run in runs().filter(|run| run["state"] != "done") {
        repo.run(&format!(
            "{} {}",
            if run["state"] == "idle" {
                "cancel"
            } else {
                "resume"
            },
            run["id"]
        ));
    }
    let envelopes = repo.list("view envelopes");
    assert!(runs().count() > 0);
    for run in runs() {
        assert_eq!(
            envelopes
                .iter()
                .filter(|envelope| envelope["session"] == run["id"] && envelope["stage"] == "done")
                .count(),
            1,
            "{run}"
        );
    }
}

#[test]
fn roots_checks_can_write_to_a_checkout_of_another_users_and_no_further() {
    let repo = with_agent(
        "true",
        &check("test", "touch made.out && ! touch ../outside", ""),
    );
    repo.write(".gitignore", "*.out\n").commit();
    repo.sh("git config --global safe.directory '*'; chown -R 1234 .");
    repo.closes("run Go --approval on-green", "success", 0);
}

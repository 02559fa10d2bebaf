//! The store under many processes, kills, junk and tampering.

use std::io::{BufRead, BufReader};
use std::time::Duration;

use serde_json::Value;

use crate::support::*;

/// A store with a few batches, a fact, a text, a mark and a snapshot.
fn used() -> Repo {
    let repo = Repo::configured(&check("test", "echo output", ""));
    repo.write("a.py", leak(1));
    repo.ok(&format!("mark {} false-positive", repo.gate("").id(0)));
    for number in 0..200 {
        repo.write(&format!("many/{number}"), "");
    }
    for _ in 0..7 {
        repo.ok("gate");
    }
    repo
}

fn segment(repo: &Repo) -> String {
    repo.sh("ls .git/lanelog/log/*.seg")
}

#[test]
fn sixteen_gates_at_once_leave_one_gapless_log() {
    let repo = Repo::new();
    repo.write("a.py", leak(1));
    let gates: Vec<_> = (0..16)
        .map(|_| repo.command("gate").spawn().unwrap())
        .collect();
    for gate in gates {
        Run::wait(gate).exits(1);
    }
    assert!(
        repo.list("log")
            .iter()
            .zip(1..)
            .all(|(event, seq): (_, u64)| event["seq"] == seq)
    );
    assert_eq!(repo.list("view deliveries").len(), 16);
}

#[test]
fn a_kill_at_any_moment_loses_nothing_that_was_printed() {
    let repo = Repo::configured(&check("test", "true", "cache = false"));
    let mut printed = String::new();
    for delay in (0..60)
        .map(|step| Duration::from_micros(step * 700))
        .chain([Duration::from_secs(2)])
    {
        let mut gate = repo.command("gate -o jsonl").spawn().unwrap();
        std::thread::sleep(delay);
        gate.kill().unwrap();
        printed.extend(
            Run::wait(gate)
                .out
                .split_inclusive('\n')
                .filter(|line| line.ends_with('\n')),
        );
    }
    let log = repo.ok("log -o jsonl").out;
    assert!(!printed.is_empty() && printed.lines().all(|line| log.contains(line)));
    repo.gate("").passes();
}

#[test]
fn the_cache_can_be_lost_or_ruined() {
    let repo = used();
    let answers = || {
        [
            "view sessions",
            "view marks",
            "view freshness",
            "show last",
            "replay",
        ]
        .map(|arguments| repo.ok(arguments).out)
    };
    let junk =
        "find cache -type f | while read -r file; do head -c 9000 /dev/urandom > $file; done";
    for ruin in [
        "rm -r cache",
        junk,
        "rm -r cache; echo junk > cache",
        "rm cache/views.sqlite; mkdir cache/views.sqlite",
        "truncate -s 5000 cache/views.sqlite",
    ] {
        let before = answers();
        repo.at("repo/.git/lanelog").sh(ruin);
        assert_eq!(answers(), before, "{ruin}");
        assert_eq!(repo.gate("").passes()["suppressed"]["total"], 1);
    }
    assert_eq!(repo.sh("find .git/lanelog -perm /077"), "");
}

#[test]
fn kept_views_are_checked_and_rebuilt() {
    let repo = used();
    repo.ok("rebuild --check");
    let alter = |statement| {
        rusqlite::Connection::open(repo.store().join("cache/views.sqlite"))
            .unwrap()
            .execute_batch(statement)
            .unwrap()
    };
    alter("UPDATE marks SET reason = 'forged'");
    repo.run("rebuild --check")
        .exits(1)
        .says("reason: \"forged\"");
    alter("UPDATE views SET version = 0 WHERE name = 'marks'");
    repo.ok("rebuild --check");
    alter("DELETE FROM deliveries");
    repo.ok("rebuild").says("deliveries 8");
}

#[test]
fn damage_is_named_and_can_be_salvaged() {
    let repo = used();
    let mut bytes = std::fs::read(repo.root.join(segment(&repo))).unwrap();
    bytes[3000] ^= 1;
    repo.write(&segment(&repo), &bytes)
        .sh("rm -r .git/lanelog/cache");
    let verification = repo.run("verify -o json").exits(1).json();
    assert_valid(&validator("verify"), &verification);
    assert!(
        verification["problems"][0]["offset"]
            .as_u64()
            .is_some_and(|offset| offset <= 3000)
    );
    repo.run("gate").exits(4).says("--salvage");
    repo.ok("verify --salvage").says("Salvaged");
    let aside = repo.events("log_salvaged")[0]["moved_to"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_eq!(
        std::fs::read(
            repo.root
                .join(repo.sh(&format!("ls .git/lanelog/{aside}/*.seg")))
        )
        .unwrap(),
        bytes
    );
    repo.gate("");
}

#[test]
fn salvage_and_gc_are_on_record() {
    let repo = Repo::configured(&check("test", "cat a; false", "")).golden();
    let output = |content: &str| {
        repo.write("a", content).gate("").check(0)["output_path"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let first = output("one");
    let second = output("two");
    repo.ok("gc").says("Nothing to remove");
    repo.ok("gc --older-than 0s --dry-run").says("2 texts");
    repo.agent()
        .run(&format!("gc --purge {first}"))
        .exits(4)
        .says("only a person");
    repo.ok(&format!("gc --purge {first}"));
    assert_eq!([repo.read(&first), repo.read(&second)], ["", "two"]);
    repo.sh(&format!("mv {second} ../aside"));
    repo.run("verify").exits(1).says("missing or altered");
    repo.sh(&format!("mv ../aside {second}; lanelog gc --older-than 0s"));
    repo.run("show last --check test").exits(4).says("purged");

    let sound = std::fs::read(repo.root.join(segment(&repo))).unwrap();
    repo.write(".git/lanelog/log/00000000000000009999.seg", sound)
        .ok("verify --salvage")
        .says("Salvaged");
}

#[test]
fn a_noted_head_catches_a_log_that_was_cut_or_rewritten() {
    let repo = Repo::new();
    repo.ok("gate");
    repo.sh("cp -r .git/lanelog ../earlier; lanelog gate");
    let noted = format!(
        "verify --head {}",
        repo.json("verify")["head"].as_str().unwrap()
    );
    repo.ok("gate");
    repo.ok(&noted);
    assert_eq!(repo.list("view deliveries").len(), 3);
    repo.sh("cp ../earlier/log/* .git/lanelog/log");
    repo.run(&noted).exits(1).says("cut short or rewritten");
    repo.ok("gate");
    repo.run(&noted).exits(1);
    assert_eq!(repo.list("view deliveries").len(), 2);
}

#[test]
fn follow_sees_other_processes_events() {
    let repo = Repo::new();
    let mut follower = repo
        .command("log --follow --type delivered -o jsonl")
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    for _ in 0..2 {
        let seq = repo.gate("")["seq"].clone();
        assert_eq!(
            serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap()["seq"],
            seq
        );
    }
    follower.kill().unwrap();
    follower.wait().unwrap();
}

#[test]
fn salvage_writes_off_lost_texts_and_keeps_what_is_left_of_them() {
    let repo = Repo::configured(&check("test", "cat a; false", ""));
    let [missing, altered] = ["one", "two"].map(|content| {
        repo.write("a", content).gate("").check(0)["output_path"]
            .as_str()
            .unwrap()
            .to_owned()
    });
    repo.sh(&format!("rm {missing} {altered}; echo bent > {altered}"));
    repo.agent()
        .run("verify --salvage")
        .exits(4)
        .says("only a person");
    repo.ok("verify --salvage").says("purged: 2 texts");
    assert_eq!(
        repo.sh("lanelog verify > /dev/null; cat .git/lanelog/salvaged/*"),
        "bent"
    );
}

#[test]
fn a_folder_that_is_no_store_is_never_found_sound() {
    let repo = Repo::new();
    repo.sh("lanelog gate; mkdir ../bundles; lanelog export last --to ../bundles/one.bundle");
    for command in ["verify", "replay", "show last", "view sessions"] {
        repo.refuses(&format!("{command} --store ../bundles"), "not_found");
    }
}

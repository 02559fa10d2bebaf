//! What release 0.1.0 left behind opens, verifies, replays, and goes on to its end.
//! `tests/golden/release-0.1.0/record` shows how that release made each archive.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::ops::Deref;

use lanelog_events::store::{Query, Record, Store};
use lanelog_events::{Rules, Seq};
use serde_json::{Value, json};

use crate::formats::assert_holds;
use crate::support::*;

/// An archive, unpacked where its record says that it is. Dropping it audits the record again.
struct Released {
    repo: Repo,
    /// The log, as the release printed it.
    events: Vec<Value>,
    /// Keeps another run of the tests out of that place.
    _lock: File,
}

impl Deref for Released {
    type Target = Repo;

    fn deref(&self) -> &Repo {
        &self.repo
    }
}

impl Released {
    fn open(name: &str) -> Self {
        let archive = project(&format!("tests/golden/release-0.1.0/{name}.tar.gz"));
        let place = format!("lanelog-0.1.0-{name}");
        let lock = File::create(format!("/tmp/{place}.lock")).unwrap();
        lock.lock().unwrap();
        // A test that was killed leaves it behind.
        let _ = fs::remove_dir_all(format!("/tmp/{place}"));
        let sandbox = tempfile::Builder::new()
            .prefix(&place)
            .rand_bytes(0)
            .tempdir_in("/tmp");
        let repo = Repo::within(sandbox.unwrap());
        repo.with("ARCHIVE", archive.to_str().unwrap())
            .sh("cd ..; rm -r repo; tar --no-same-owner -xzf \"$ARCHIVE\"");
        let events = serde_json::from_str(&repo.read("../kept/log.json")).unwrap();
        let released = Self {
            repo,
            events,
            _lock: lock,
        };
        released.check_store();
        released.check_bundles();
        released.ok("witness check ../kept/witness");
        released
    }

    fn check_store(&self) {
        let verified = serde_json::from_str(&self.read("../kept/verify.json")).unwrap();
        assert_holds(&self.json("verify"), &verified);
        assert_holds(&self.json("log"), &json!(self.events));
        self.ok("replay").says("no difference").omits("wording");
    }

    fn check_bundles(&self) {
        let sessions = self.released("session_started");
        assert!(!sessions.is_empty());
        for started in sessions {
            let session = started["session"].as_str().unwrap();
            let theirs = format!("../kept/bundles/{session}.bundle");
            let ours = format!("../tmp/{session}.bundle");
            self.ok(&format!("export {session} --to {ours}"));
            let mut own_events = self.events.clone();
            own_events.retain(|event| event["session"] == session);
            for bundle in [theirs, ours] {
                let log = self.json(&format!("--store {bundle} log --session {session}"));
                assert_holds(&log, &json!(own_events));
                self.ok(&format!("--store {bundle} verify"));
                self.ok(&format!("replay {bundle}"))
                    .says("no difference")
                    .omits("wording");
            }
        }
    }

    fn released(&self, event_type: &str) -> Vec<&Value> {
        let events = self.events.iter();
        events.filter(|event| event["type"] == event_type).collect()
    }

    fn session(&self) -> &str {
        self.events[0]["session"].as_str().unwrap()
    }

    fn approval(&self) -> String {
        self.list("approvals")[0]["id"].to_string()
    }

    /// So many old sessions went on, and each adopted today's rules first, and once.
    #[track_caller]
    fn assert_continued(&self, count: usize) {
        let added = self.list(&format!("log --after {}", self.events.len()));
        let mut continued = 0;
        for started in self.released("session_started") {
            let mut own = added.iter();
            let Some(first) = own.find(|event| event["session"] == started["session"]) else {
                continue;
            };
            assert_eq!(first["type"], "rules_adopted");
            assert_eq!(first["data"], json!({ "rules": Rules::CURRENT }));
            continued += 1;
        }
        assert_eq!(continued, count);
        assert_eq!(self.events("rules_adopted").len(), count);
    }
}

#[test]
fn a_run_at_an_approval_is_revised_and_approved() {
    let repo = Released::open("approval");
    repo.run(&format!("revise {} 'echo better > red'", repo.approval()))
        .exits(2);
    repo.closes(&format!("approve {}", repo.approval()), "success", 0);
    assert_eq!(repo.read("red"), "better\n");
    repo.assert_continued(1);
}

#[test]
fn a_run_that_was_killed_is_resumed() {
    let repo = Released::open("killed");
    repo.closes(&format!("resume {}", repo.session()), "success", 0);
    assert_eq!(repo.read("red"), "good\n");
    repo.assert_continued(1);
}

#[test]
fn a_run_in_a_worktree_delivers_its_commit() {
    let repo = Released::open("worktree");
    repo.run(&format!("revise {} 'echo better > red'", repo.approval()))
        .exits(2);
    repo.closes(&format!("approve {}", repo.approval()), "success", 0);
    let delivered = repo.sh(&format!("git show lanelog/{}:red", repo.session()));
    assert_eq!(delivered, "better");
    repo.assert_continued(1);
}

#[test]
fn a_plan_with_a_parked_lane_is_merged() {
    let repo = Released::open("plan");
    let red = repo.stands("red", "waiting_approval", "failed its lane checks");
    repo.ok(&format!("revise {} 'echo good > red'", red["approval"]));
    repo.ok("conduct");
    repo.ok("plan merge");
    assert_eq!(repo.sh("cat first red behind"), "one\ngood\ngood");
    repo.assert_continued(2);
}

#[test]
fn a_conversation_is_still_held_to_its_failed_check() {
    let repo = Released::open("conversation");
    let started = &repo.events("session_started")[0];
    assert_holds(started, &json!({ "agent": "claude", "rules": 1 }));
    repo.hook("claude", "UserPromptSubmit", json!({ "prompt": "Again" }));
    repo.write("red", "still bad\n");
    assert_eq!(repo.hook("claude", "Stop", json!({}))["decision"], "block");
    repo.write("red", "good\n");
    assert_eq!(repo.hook("claude", "Stop", json!({})), json!({}));
    repo.hook("claude", "SessionEnd", json!({}));
    assert_eq!(repo.events("session_started").len(), 1);
    assert_eq!(repo.events("conversation_ended").len(), 1);
    repo.assert_continued(1);
}

#[test]
fn the_first_snapshot_after_an_upgrade_is_announced_once() {
    let repo = Released::open("conversation");
    let reply = repo.hook("claude", "UserPromptSubmit", json!({ "prompt": "Again" }));
    for words in [
        "snapshot",
        "14 days",
        "record.snapshots = false",
        "gc --snapshots",
    ] {
        hooks::has(&reply, "/systemMessage", words);
    }
    let reply = repo.hook(
        "claude",
        "UserPromptSubmit",
        json!({ "prompt": "And again" }),
    );
    assert_eq!(reply["systemMessage"], Value::Null);
    repo.assert_continued(1);
}

/// Notes each field that names a fact beside the log. A fact that is not loaded shows so in JSON.
fn find_facts(place: &str, value: &Value, places: &mut BTreeSet<String>) {
    let Value::Object(fields) = value else {
        return;
    };
    if fields.contains_key("fact") {
        places.insert(place.to_owned());
    }
    for (name, field) in fields {
        find_facts(&format!("{place}.{name}"), field, places);
    }
}

#[test]
fn large_facts_of_every_type_are_read_and_named_again() {
    let repo = Released::open("large");
    let store: &dyn Record = &Store::at(repo.store());
    let facts_after = |seq: usize| {
        let query = Query {
            after: Some(Seq(seq as u64)),
            ..Query::default()
        };
        let mut places = BTreeSet::new();
        for event in store.events(query).unwrap() {
            let body = event.unwrap().body;
            find_facts(body.event_type().word(), &json!(body), &mut places);
        }
        places
    };
    let places = facts_after(0);
    let one_of_each_type = [
        "change_observed.files",
        "check_finished.tests",
        "conversation_pinned.pin",
        "delivered.findings",
        "delivered.withheld",
        "edit_proposed.targets",
        "effect_requested.need.paths.queries",
        "effect_requested.need.scan.files",
        "gate_requested.settings",
        "paths_observed.sights",
        "plan_drafted.spec",
        "plan_proposed.change",
        "policy_observed",
        "provider_answered.reply",
        "secrets_scanned.hits",
        "sightings_updated.sightings",
        "source_scanned.outcome.reported.rows",
        "source_updated.state.scanned.covered",
    ];
    for place in one_of_each_type {
        assert!(places.contains(place), "no {place} in {places:#?}");
    }

    // The plan's draft, and the findings that stand, come from the release's facts.
    repo.ok(&format!("approve {}", repo.approval()));
    repo.stands("wide", "pending", "");
    let delivery = repo.gate("");
    assert_eq!(delivery.coverage("earlier")["status"], "aged");
    assert!(facts_after(repo.events.len()).contains("gate_requested.settings"));
    repo.ok("export last --to ../tmp/new.bundle");
    repo.ok("replay ../tmp/new.bundle").says("no difference");
    repo.assert_continued(1);
}

#[test]
fn a_new_store_gives_the_ids_and_the_config_digest_that_the_release_gave() {
    let repo = Released::open("large");
    let theirs = &repo.released("delivered")[0]["data"];
    repo.sh("rm -r .git/lanelog");
    for (number, seed) in (1..=45).zip(1..) {
        let name = format!("{}{number}", "long".repeat(50));
        let line = format!("GITHUB = \"{}\"\n", token(seed));
        repo.write(&format!("keys/{name}"), line);
    }
    let ours = repo.gate("");
    let ids = |delivery: &Value| -> Vec<Value> {
        let findings = delivery["findings"].as_array().unwrap().iter();
        findings
            .map(|found| json!([found["kind"], found["id"]]))
            .collect()
    };
    assert_eq!(ids(theirs).len(), 3 * 45);
    assert_eq!(ids(&ours), ids(theirs));
    assert_eq!(ours["config"], theirs["config"]);
}

#[test]
fn the_releases_sessions_leave_as_digests_unless_all_is_given() {
    let repo = Released::open("conversation");
    let newer = repo.gate("")["session"].clone();
    repo.sh("git init -q --bare ../some; git init -q --bare ../all; git init -q ../reader");
    repo.ok("share push --yes ../some").says("older session");
    repo.ok("share push --yes --all ../all")
        .omits("older session");

    let reader = repo.at("reader");
    let copy = format!("--clone {}", repo.clone_id());
    reader.ok("share pull ../some");
    let sessions = reader.list(&format!("view sessions {copy}"));
    assert_eq!(
        Vec::from_iter(sessions.iter().map(|session| &session["id"])),
        [&newer]
    );
    reader.ok(&format!("replay {copy}")).says("no difference");
    reader.sh("rm -r .git/lanelog/team");
    reader.ok("share pull ../all");
    assert_eq!(reader.event_names(&copy), repo.event_names(""));
}

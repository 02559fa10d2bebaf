//! Every released format still opens. `tests/golden/format-N` is written once, and never again.

use std::io::{BufRead, BufReader};
use std::path::Path;

use lanelog_events::store::{FORMAT, Store};
use lanelog_events::{Body, Digest, Event, EventType, Interrupted, Interruption, Rules, SessionId};
use lanelog_host::Runtime;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::lanes::conducted;
use crate::support::reports::*;
use crate::support::*;

/// The first event of each type.
fn samples(events: &[Value]) -> Vec<&Value> {
    let first = |wanted: &EventType| events.iter().find(|event| event["type"] == wanted.word());
    EventType::ALL.iter().filter_map(first).collect()
}

/// Every value of `older` is in `newer`, whose objects may have more fields.
#[track_caller]
pub fn assert_holds(newer: &Value, older: &Value) {
    match (newer, older) {
        (Value::Object(newer), Value::Object(older)) => {
            for (name, value) in older {
                assert_holds(newer.get(name).expect(name), value);
            }
        }
        (Value::Array(newer), Value::Array(older)) if newer.len() == older.len() => {
            for (newer, older) in newer.iter().zip(older) {
                assert_holds(newer, older);
            }
        }
        _ => assert_eq!(newer, older),
    }
}

/// Starts a session like the store's first one but under these rules, and interrupts it.
fn session_under(repo: &Repo, rules: Value) {
    let mut started = repo.events("session_started").remove(0);
    started["rules"] = rules;
    let started = Body::from_json(EventType::SessionStarted, started).unwrap();
    let by = Interruption::Killed;
    let session = SessionId::from_digest(&Digest::of(b"under other rules"));
    let mut runtime = Runtime::open(&Store::at(repo.store())).unwrap();
    for input in [started, Body::Interrupted(Interrupted { by })] {
        runtime.commit(session, |_| vec![input], &[]).unwrap();
    }
}

#[test]
fn a_session_under_older_rules_adopts_todays_before_it_goes_on() {
    let repo = Repo::new().golden();
    repo.hook("codex", "UserPromptSubmit", json!({ "prompt": "Go" }));
    repo.gate("");
    let started = repo.events("session_started");
    assert_holds(
        &json!(started),
        &json!([
            { "agent": "codex", "rules": Rules::CURRENT },
            { "agent": null, "rules": Rules::CURRENT },
        ]),
    );
    assert_eq!(repo.events("rules_adopted"), Vec::<Value>::new());
    session_under(&repo, json!(Rules::FIRST));
    assert_eq!(
        repo.events("rules_adopted"),
        [json!({ "rules": Rules::CURRENT })]
    );
}

#[test]
fn a_session_under_rules_that_this_release_lacks_is_refused() {
    let repo = Repo::new().unaudited();
    repo.gate("");
    session_under(&repo, json!(u16::MAX));
    repo.run("gate").exits(4).says("lanelog 0.");
}

fn gates(repo: &Repo) {
    repo.write("moved.txt", "door\n")
        .write("cleaned.txt", "door\n")
        .commit();
    let word = private_word(1);
    repo.ingest(
        "--source old",
        gitleaks(&["cleaned.txt", "gone.txt", "moved.txt", "x.txt"].map(|path| (path, 1, &*word))),
    );
    repo.gate("");
    repo.ingest("--source old", gitleaks(&[]));

    repo.write("../hold", "").write("red", "bad\n");
    let first = repo.command("gate").spawn().unwrap();
    eventually(|| repo.outside("held").exists());
    let mut second = repo.command("gate -v").spawn().unwrap();
    assert!(
        BufReader::new(second.stderr.as_mut().unwrap())
            .lines()
            .any(|line| line.unwrap().contains("waiting for another gate"))
    );
    repo.sh("rm ../hold");
    assert_eq!([first, second].map(|gate| Run::wait(gate).code), [1, 1]);
    let failure = repo.gate("");
    repo.sh(&format!(
        "lanelog mark {0} known; lanelog mark {0} clear; rm red",
        failure.id(0)
    ));
    repo.ok(&format!("gc --purge {}", failure.check(0)["output_path"]));
    repo.agent().run("pause").exits(4);
    repo.sh("lanelog pause; lanelog pause --off");
}

fn known_tests(repo: &Repo) {
    let report = "echo \"<testcase name='old'><failure/></testcase>\" > {report}";
    repo.write("lanelog.toml", check("unit", report, ""))
        .ok("baseline");
    repo.sh("git checkout lanelog.toml");
}

fn cross_check(repo: &Repo) {
    repo.write(
        "lanelog.toml",
        check("unit", "true", "judges = [\"judge\"]"),
    )
    .write("judge", "");
    repo.gate("");
    repo.sh("git checkout lanelog.toml; rm judge");
}

fn conversation(repo: &Repo) {
    repo.hook("claude", "UserPromptSubmit", json!({ "prompt": "Go" }));
    repo.write("a.txt", "TODO\n").write(
        "lanelog.toml",
        repo.read("lanelog.toml") + "[record]\nprompts = false\n",
    );
    repo.hook(
        "claude",
        "PreToolUse",
        json!({ "tool_name": "Bash", "tool_input": { "command": "git commit -am a" } }),
    );
    repo.ok("reload");
    repo.hook("claude", "Stop", json!({}));
    repo.sh("git checkout lanelog.toml");

    repo.enrol("todo", "honest", Value::Null)
        .ok("provider grant todo --requirement tidy");
    repo.sh("lanelog fix; rm a.txt; lanelog provider remove todo");
    repo.hook("claude", "UserPromptSubmit", json!({ "prompt": "More" }));
    repo.hook(
        "claude",
        "PreToolUse",
        json!({ "tool_name": "Read", "tool_input": { "file_path": repo.root.join("README.md") } }),
    );
    repo.enrol("graph", "graph", json!([]))
        .sh("lanelog inspect symbols main; lanelog provider remove graph");
    repo.enrol("wild", "edit", json!([["create", "../planted", "x"]]))
        .ok("provider grant wild");
    repo.write("a.txt", "fine").run("fix").exits(1);
    repo.ok("provider remove wild");
    repo.enrol("frail", "honest", Value::Null);
    repo.write("a.txt", "please crash").gate("");
    repo.sh("rm a.txt; lanelog provider remove frail");
    repo.hook(
        "claude",
        "UserPromptSubmit",
        json!({ "session_id": "cut off" }),
    );
    repo.hook("claude", "SessionEnd", json!({ "session_id": "cut off" }));
    repo.hook("claude", "SessionEnd", json!({}));
}

fn approve(repo: &Repo) {
    repo.ok(&format!("approve {}", repo.list("approvals")[0]["id"]));
}

fn runs(repo: &Repo) {
    repo.run("run Paint --agent claude --worktree").exits(2);
    approve(repo);
    repo.run("run 'echo Which?; exit 10'").exits(3);
    repo.run(&format!(
        "supply-input {} blue",
        repo.json("status")["session"]
    ))
    .exits(3);
    repo.ok(&format!("cancel {}", repo.json("status")["session"]));
    repo.run("run 'sleep 100' --max-time 1s").exits(5);
    repo.with("TMPDIR", "/nowhere").run("run true").exits(4);
    let mut killed = repo
        .command("run '[ -e ../began ] || { touch ../began; sleep 100; }' --approval on-green")
        .spawn()
        .unwrap();
    eventually(|| repo.outside("began").exists());
    killed.kill().unwrap();
    killed.wait().unwrap();
    repo.ok(&format!("resume {}", repo.json("status")["session"]));
}

fn lanes(repo: &Repo) {
    repo.lane("a", "echo x > a", "")
        .lane("b", "echo x > b", "")
        .lane("red", "echo bad > red", "");
    repo.lane("lost", "echo lost > lost", "").ok(&format!(
        "gc --purge {}",
        repo.json("lane show lost")["brief"]
    ));
    repo.run("conduct").exits(1);
    repo.stands("lost", "failed", "purged");
    repo.sh("lanelog lane remove red; lanelog lane remove lost");
    repo.run("conduct").exits(1);
    repo.run("plan verify").exits(1);
    repo.sh("lanelog plan repair --agent fixer; lanelog plan merge");
    repo.agent()
        .run("lane add later --plan next --owns later --brief true");
    approve(repo);
}

/// With `RECORD_GOLDENS` set, this writes the folder of a format that has none yet.
fn undo(repo: &Repo) {
    let fields = json!({ "session_id": "undone", "transcript_path": repo.outside("home/stream") });
    repo.hook("claude", "UserPromptSubmit", fields.clone());
    repo.write("undone.txt", "A line.\n");
    repo.hook("claude", "Stop", fields);
    repo.ok("undo");
}

#[test]
fn one_store_can_hold_every_event_type() {
    let tool =
        json!({ "type": "tool_use", "id": "t", "name": "Edit", "input": { "file_path": "red" } });
    let usage = json!({ "input_tokens": 90, "output_tokens": 7 });
    let message = json!({ "id": "m", "model": "small", "usage": usage, "content": [tool] });
    let stream = [
        json!({ "type": "assistant", "session_id": "c", "message": message }),
        json!({ "type": "user", "message": { "content": [{ "tool_use_id": "t" }] } }),
        json!({ "type": "result", "is_error": false, "result": "Painted." }),
    ];
    let claude = "[ $1 != --version ] || exit; cat $HOME/stream; echo bad > red";
    let test = "if [ -e ../hold ]; then touch ../held; while [ -e ../hold ]; do sleep 0.02; done; \
                fi; ! grep -s bad red && [ \"$(cat a b | xargs)\" != 'x x' ]";
    let repo = conducted(&format!(
        "[agents.claude]\ncommand = [\"sh\", \"-c\", {}, \"sh\"]\n[agents.fixer]\ncommand = \
         [\"sh\", \"-c\", \"echo y > b\"]\n[gate]\npath_budget = 3\n[notify]\ncommand = \
         [\"true\"]\n[[scanners]]\nname = \"lint\"\nformat = \"sarif\"\ncommand = [\"echo\", \
         {}]\n{}",
        json!(claude),
        json!(sarif(&[]).to_string()),
        check("test", test, "")
    ))
    .golden();
    repo.write(
        "../home/stream",
        stream.map(|line| format!("{line}\n")).concat(),
    );
    gates(&repo);
    conversation(&repo);
    runs(&repo);
    lanes(&repo);
    known_tests(&repo);
    cross_check(&repo);
    undo(&repo);
    session_under(&repo, json!(Rules::FIRST));
    repo.sh(
        "cd .git/lanelog/log; head -c 4000 *1.seg > 00000000000000099999.seg; cd -; lanelog \
         verify --salvage",
    );

    let events = repo.list("log");
    let missing = EventType::ALL
        .iter()
        .filter(|wanted| events.iter().all(|event| event["type"] != wanted.word()));
    assert_eq!(Vec::from_iter(missing), Vec::<&EventType>::new());

    let folder = project(&format!("tests/golden/format-{FORMAT}"));
    if std::env::var_os("RECORD_GOLDENS").is_some() && !folder.exists() {
        repo.with("TO", folder.to_str().unwrap()).sh(r#"
            mkdir -p "$TO/store" "$TO/bundles"
            (cd .git/lanelog; cp -r key log facts texts "$TO/store")
            lanelog view sessions -o jsonl | cut -d '"' -f 4 | while read -r id; do
                lanelog export $id --to "$TO/bundles/$id.bundle"
            done
        "#);
        let lines: String = samples(&events)
            .iter()
            .map(|event| format!("{event}\n"))
            .collect();
        std::fs::write(folder.join("samples.jsonl"), lines).unwrap();
        std::fs::write(
            folder.join("head"),
            repo.json("verify")["head"].as_str().unwrap(),
        )
        .unwrap();
    }
}

fn opens_whole(folder: &Path) {
    let repo = Repo::new().unaudited();
    repo.with("FROM", folder.to_str().unwrap())
        .sh("cp -r \"$FROM/store\" .git/lanelog; cp -r \"$FROM\" ../kept");
    repo.ok(&format!("verify --head {}", repo.read("../kept/head")));
    let events = repo.list("log");
    let kept: Vec<Value> = repo
        .read("../kept/samples.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    // Reading a sample gives it the fields that have been added since, as reading the log must.
    let read_today = |sample: &Value| json!(Event::deserialize(sample).unwrap());
    let expected: Vec<Value> = kept.iter().map(read_today).collect();
    assert_eq!(samples(&events), Vec::from_iter(&expected));
    assert_holds(&json!(expected), &json!(kept));
    repo.ok("rebuild");

    for session in repo
        .list("view sessions")
        .iter()
        .map(|row| row["id"].as_str().unwrap())
    {
        let bundle = format!("--store ../kept/bundles/{session}.bundle");
        repo.ok(&format!("{bundle} verify"));
        let own = events.iter().filter(|event| event["session"] == session);
        assert!(
            own.eq(&repo.list(&format!("{bundle} log --session {session}"))),
            "{session}"
        );
    }
    // It takes new events too.
    repo.gate("");
    repo.ok("verify");
}

#[test]
fn the_store_and_bundles_of_each_released_format_open_whole() {
    for format in 1..=FORMAT {
        opens_whole(&project(&format!("tests/golden/format-{format}")));
    }
}

//! `serve jsonl`, as a program would use it.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::runs::*;
use crate::support::*;

static REPLY: LazyLock<jsonschema::Validator> = LazyLock::new(|| validator("reply"));

struct Server {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Server {
    fn start(repo: &Repo, arguments: &str) -> Self {
        let mut child = repo
            .command(&format!("serve jsonl {arguments}"))
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        Self {
            lines: BufReader::new(child.stdout.take().unwrap()).lines(),
            child,
        }
    }

    /// Reads on to a line of this type. Every line must fit its schema.
    #[track_caller]
    fn until(&mut self, wanted: &str) -> Value {
        let mut lines = self
            .lines
            .by_ref()
            .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        let found = lines.find(|line| {
            assert_valid(
                if line["type"] == "reply" {
                    &REPLY
                } else {
                    &EVENT
                },
                line,
            );
            line["type"] == wanted
        });
        found.unwrap_or_else(|| panic!("no {wanted} came"))
    }

    fn send(&mut self, line: impl std::fmt::Display) -> Value {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
        self.until("reply")
    }

    fn ends_with(mut self, code: i32) {
        drop(self.child.stdin.take());
        // The server cannot end while its output is unread.
        while self.lines.next().is_some() {}
        Run::wait(self.child).exits(code);
    }
}

#[test]
fn a_caller_drives_a_run_to_its_end() {
    let repo = with_agent(
        "[ $LANELOG_ROUND != 1 ] || { echo 'Which?'; exit 10; }; echo good > a.txt",
        &check("test", IS_GOOD, ""),
    )
    .golden();
    let mut server = Server::start(&repo, "--approval caller");
    assert_eq!(
        server.until("session_started")["data"]["environment"]["contract"],
        1
    );
    assert_eq!(
        server.send(json!({ "id": 1, "command": "status" }))["stage"],
        "idle"
    );
    assert_eq!(
        server.send(
            json!({ "id": 2, "command": "approve", "approval_id": "x", "decision": "approve" })
        )["error"]["code"],
        "wrong_stage"
    );
    assert_eq!(
        server.send("\u{feff}{\"id\":\"a\",\"command\":\"submit\",\"request\":\"Go\"}\r\n"),
        json!({ "type": "reply", "id": "a", "ok": true })
    );
    assert_eq!(
        server.until("input_requested")["data"]["question"],
        "Which?"
    );
    server.send(json!({ "id": 3, "command": "supply_input", "input": "This" }));
    let id = server.until("approval_requested")["data"]["approval"]["id"].clone();
    assert_eq!(
        server.send(
            json!({ "id": 4, "command": "approve", "approval_id": "zz", "decision": "approve" })
        )["error"]["code"],
        "not_found"
    );
    let approve =
        json!({ "id": 5, "command": "approve", "approval_id": id, "decision": "approve" });
    assert_eq!(server.send(&approve)["ok"], true);
    assert_eq!(
        server.until("closed")["data"]["result"]["witness"]["status"],
        "sandbox_reproduced"
    );
    assert_eq!(server.send(&approve)["error"]["code"], "approval_closed");
    assert_eq!(
        server.send(json!({ "id": 6, "command": "submit", "request": "Again" }))["error"]["code"],
        "wrong_stage"
    );
    server.send(json!({ "id": 7, "command": "close" }));
    server.ends_with(0);
    assert_eq!(repo.events("closed").len(), 1);
}

#[test]
fn a_caller_may_answer_the_moment_it_is_asked() {
    let repo = with_agent("echo Again?; exit 10", "");
    let mut server = Server::start(&repo, "");
    for command in ["submit"].into_iter().chain(["supply_input"; 20]) {
        assert_eq!(
            server.send(json!({ "command": command, "request": "Go", "input": "Yes" }))["ok"],
            true
        );
        server.until("input_requested");
    }
    server.ends_with(3);
}

#[test]
fn a_bad_line_gets_an_error_reply() {
    let repo = with_agent("true", "").golden();
    let mut server = Server::start(&repo, "");
    for (line, id) in [
        ("not JSON".to_owned(), Value::Null),
        (json!({ "id": 2, "command": "dance" }).to_string(), json!(2)),
        ("x".repeat(9 << 20), Value::Null),
    ] {
        let reply = server.send(line);
        assert_eq!(
            json!([reply["id"], reply["ok"], reply["error"]["code"]]),
            json!([id, false, "usage"])
        );
    }
    assert_eq!(
        server.send(json!({ "id": 3, "command": "status" }))["ok"],
        true
    );
    server.ends_with(0);
}

#[test]
fn status_and_cancel_work_in_the_middle_of_a_turn() {
    let repo = with_agent("sleep 300", "").golden();
    let mut server = Server::start(&repo, "");
    assert_eq!(
        server.send(json!({ "id": 1, "command": "submit", "request": "Go" }))["ok"],
        true
    );
    server.until("model_call_started");
    let status = server.send(json!({ "id": 2, "command": "status" }));
    assert_eq!(
        json!([status["stage"], status["interrupted"]]),
        json!(["working", false])
    );
    server.send(json!({ "id": 3, "command": "cancel" }));
    assert_eq!(
        server.until("closed")["data"]["result"]["closure"],
        "cancelled"
    );
    server.ends_with(1);
}

#[test]
fn the_end_of_input_lets_the_turn_close_and_a_caller_is_no_person() {
    let repo = with_agent("sleep 0.2; echo good > a.txt", "").golden();
    Run::of(
        &mut repo.command("serve jsonl"),
        "{\"id\":1,\"command\":\"submit\",\"request\":\"Go\"}",
    )
    .exits(2)
    .says("waiting_for_input");
    let mut server = Server::start(&repo, "--session last");
    let id = server.until("approval_requested")["data"]["approval"]["id"].clone();
    assert_eq!(
        server.send(
            json!({ "id": 1, "command": "approve", "approval_id": id, "decision": "approve" })
        )["error"]["code"],
        "person_only"
    );
    assert_eq!(
        repo.closes(&format!("revise {id} More"), "waiting_for_input", 2)["rounds"],
        2
    );
    assert_eq!(
        server.until("approval_resolved")["data"]["decision"],
        "revise"
    );
    server.ends_with(2);
    assert!(repo.events("interrupted").is_empty());
}

#[test]
fn a_reader_that_stops_reading_does_not_stop_the_budget() {
    let repo = with_agent("echo $$ > ../pid; exec sleep 300", "");
    let mut server = Server::start(&repo, "--max-time 2s");
    assert_eq!(
        server.send(json!({ "id": 1, "command": "submit", "request": "Go" }))["ok"],
        true
    );
    let filler = json!({ "id": "x".repeat(100_000), "command": "status" });
    for _ in 0..3 {
        writeln!(server.child.stdin.as_ref().unwrap(), "{filler}").unwrap();
    }
    repo.closes("wait last", "cancelled", 5);
    assert!(!is_running(&repo, "../pid"));
    server.ends_with(5);
}

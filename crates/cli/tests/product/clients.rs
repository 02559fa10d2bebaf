//! The one command path: the Rust client, and the borders between the binary's clients.

use std::path::{Path, PathBuf};

use lanelog_events::{ActorKind, Answer, Closure, EventType, Scope, Verdict};
use lanelog_host::ErrorCode;
use lanelog_host::client::{AnswerApproval, Client, Finish, Gate, Status, Submit};

use crate::support::runs::*;
use crate::support::*;

/// These modules serve every client, and know none.
const SHARED: &[&str] = &[
    "context", "follow", "lines", "marking", "output", "prompt", "reader", "render", "service",
    "sessions", "wire",
];
/// Any other module but `main` is a part of the command line.
const CLIENTS: &[&str] = &["jsonl", "mcp", "repl", "rpc", "tui", "web"];

fn owner(module: &str) -> &str {
    if SHARED.contains(&module) {
        "shared"
    } else if CLIENTS.contains(&module) {
        module
    } else {
        "the command line"
    }
}

fn rust_files(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() {
        let entries = std::fs::read_dir(path).unwrap();
        entries
            .flat_map(|entry| rust_files(&entry.unwrap().path()))
            .collect()
    } else if path.extension().is_some_and(|ending| ending == "rs") {
        vec![path.to_owned()]
    } else {
        Vec::new()
    }
}

/// What a module's code takes from the crate's root that it may not. `depth` counts the `super::`
/// that lead there.
fn crossings(module: &str, depth: usize, code: &str) -> Vec<String> {
    let mut found = Vec::new();
    for root in ["crate::".to_owned(), "super::".repeat(depth)] {
        for rest in code.split(&root).skip(1) {
            let is_end = |letter: char| !letter.is_alphanumeric() && letter != '_';
            let imported = rest.split(is_end).next().unwrap();
            // A group, as in `crate::{a, b}`, could hide anything.
            if imported.is_empty() || !["shared", owner(module)].contains(&owner(imported)) {
                found.push(format!("{root}{imported}"));
            }
        }
    }
    found
}

#[test]
fn no_client_imports_another() {
    let code = "use crate::output::Exit; use crate::tui::Board; super::super::mcp::serve()";
    assert_eq!(
        crossings("web", 2, code),
        ["crate::tui", "super::super::mcp"]
    );

    let sources = project("crates/cli/src");
    for file in rust_files(&sources) {
        let path = file.strip_prefix(&sources).unwrap().with_extension("");
        let names = Vec::from_iter(path.iter().map(|name| name.to_str().unwrap()));
        let depth = names.iter().filter(|name| **name != "mod").count();
        let code = std::fs::read_to_string(&file).unwrap();
        let code = code.split("#[cfg(test)]\nmod ").next().unwrap();
        if names != ["main"] {
            let found = crossings(names[0], depth, code);
            assert!(found.is_empty(), "{}: {found:?}", path.display());
        }
    }
}

fn client(repo: &Repo) -> Client {
    Client::builder(LANELOG)
        .directory(&repo.root)
        .policy(repo.outside("no-policy.toml"))
        .actor(ActorKind::Caller)
        .open()
        .unwrap()
}

#[test]
fn the_rust_client_gates_and_drives_a_run() {
    let repo = with_agent("rm deploy.py", "");
    repo.write("deploy.py", leak(1));
    let mut client = client(&repo);
    let delivery = client.execute(Gate::new(Scope::WorkingTree)).unwrap();
    assert_eq!(delivery.verdict, Verdict::Blocked);

    let submit = || Submit::new("Go").approval("caller").key("once");
    let submitted = client.execute(submit()).unwrap();
    let session = submitted.session();
    assert_eq!(client.execute(submit()).unwrap().session(), session);
    let approval = client.execute(Finish::new(session)).unwrap().approval;
    let refused = client.execute(AnswerApproval::new(session, "zz", Answer::Approve));
    assert_eq!(refused.unwrap_err().code, ErrorCode::NotFound);

    // The client lives on, and has let go of the run.
    repo.closes(&format!("approve {}", approval.unwrap().id), "success", 0);
    let status = client.execute(Status::new(session)).unwrap();
    assert_eq!(status.result.unwrap().closure, Closure::Success);
    let events = client.events(submitted.after()).unwrap().take().unwrap();
    assert_eq!(events[0].body.event_type(), EventType::SessionStarted);
    assert!(events.iter().all(|event| event.session == session));
    assert_eq!(repo.events("request_accepted").len(), 1);
}

#[test]
fn jsonl_exits_as_its_envelope_says_when_cancelled_before_a_round() {
    let repo = with_agent("true", "");
    Run::of(&mut repo.command("serve jsonl"), r#"{"command":"cancel"}"#).exits(1);
    assert_eq!(repo.closes("wait last", "cancelled", 1)["rounds"], 0);
}

#[test]
fn a_kept_row_that_cannot_be_read_is_made_again_and_never_dropped() {
    let repo = with_agent("echo good > a.txt", "");
    let approval = repo.closes("run Go", "waiting_for_input", 2)["approval"]["id"].clone();
    let listed = repo.list("approvals");
    let cache = repo.store().join("cache/views.sqlite");
    let damage = |update: &str| {
        let views = rusqlite::Connection::open(&cache).unwrap();
        assert_eq!(views.execute(update, []).unwrap(), 1);
    };
    damage("UPDATE approvals SET artifact = '{'");
    assert_eq!(repo.list("view approvals"), listed);
    damage("UPDATE approvals SET decisions = '[\"dance\"]'");
    repo.closes(&format!("approve {approval}"), "success", 0);
}

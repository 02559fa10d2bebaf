//! The private parsers, as the targets in `fuzz/` reach them.
//! Each call starts with no secret learned.

use std::fs::{self, File};

use lanelog_agents::stream::Reader;
use lanelog_agents::{Engagement, Reach};
use lanelog_engine::provider::cap::Cap;
use lanelog_events::{
    AgentSpec, Body, Dialect, Digest, Ending, Format, Millis, Operation, Protocol, Question,
    RepoPath, ResultPayload, Timestamp,
};
use lanelog_scan::junit::JunitReader;
use lanelog_scan::printed::{PrintedReport, Runner};
use lanelog_scan::reports::{Age, Anchoring, Base, Cited, Detected, Locator, ReportFile};
use lanelog_scan::secrets::Redactor;
use lanelog_scan::tally::Tally;
use lanelog_system::process::Stream;
use serde_json::Value;

use super::connection::RequestFailure;
use super::shown_tree::{FileChange, Stored};
use super::{ShownTree, Window, edit, wire};
use crate::Host;

/// What a check prints, as each runner's report and as remarks.
#[doc(hidden)]
pub fn internal_check_output(host: &Host, bytes: &[u8]) {
    let redactor = Redactor::new(host.workspace.key.clone());
    for runner in [Runner::Go, Runner::Cargo] {
        let read_in_pieces = |length: usize| {
            let mut report = PrintedReport::new(runner, &redactor);
            for piece in bytes.chunks(length) {
                report.push(piece, &mut |_| {});
            }
            report
                .finish(&Ending::Exited(1), &mut |_| {})
                .into_results()
        };
        assert_eq!(read_in_pieces(7), read_in_pieces(usize::MAX));
    }
    let text = String::from_utf8_lossy(bytes);
    if let Some(first) = lanelog_scan::remarks::read(&text, &[]) {
        let again = lanelog_scan::remarks::read(&text, &first.digests);
        assert_eq!(again, Some(first));
    }
}

/// With `locates`, rows keep their paths, which may start git.
/// Otherwise they cite the report, where their quotes are.
pub fn report(host: &mut Host, bytes: &[u8], locates: bool) {
    host.workspace.redactor = Redactor::new(host.workspace.key.clone());
    let path = host.workspace.repo.root.join("report");
    fs::write(&path, bytes).unwrap();
    let junit = JunitReader {
        root: host.root(),
        redactor: &host.workspace.redactor,
    };
    let _ = junit.read(&path, None, &mut Tally::default());
    let file = ReportFile::new(File::open(&path).unwrap()).unwrap();
    let formats = match file.detect() {
        Ok(Detected::Format(format)) => vec![format],
        _ => Format::ALL.to_vec(),
    };
    for mut parsed in formats
        .into_iter()
        .filter_map(|format| file.read(format).ok())
    {
        for row in parsed.rows.iter_mut().filter(|_| !locates) {
            row.cited = Some(Cited {
                spelled: "report".into(),
                base: Base::Unknown,
            });
            row.commit = None;
        }
        let locator = Locator {
            repo: &host.workspace.repo,
            directory: Some(RepoPath::new("src")),
            mirror: None,
        };
        let age = parsed.made_at.map_or(
            Age::MadeAt(Timestamp(bytes.len() as i64 % 2 * i64::MAX)),
            Age::MadeAt,
        );
        Anchoring {
            locator,
            key: &host.workspace.key,
            redactor: &host.workspace.redactor,
            age,
        }
        .rows(parsed.rows);
    }
}

/// The bytes are both what the agent prints and, for the conversation `c`, its transcript.
pub fn stream(host: &Host, dialect: &str, bytes: &[u8]) -> Vec<Body> {
    let transcript = match dialect {
        "codex" => Some("sessions/y/m/d/c.jsonl"),
        "gemini" => Some("tmp/p/chats/s-c.jsonl"),
        _ => None,
    };
    if let Some(path) = transcript.map(|path| host.workspace.repo.root.join(path)) {
        fs::create_dir_all(path.parent().unwrap())
            .and_then(|()| fs::write(path, bytes))
            .unwrap();
    }
    let agent = &AgentSpec {
        name: "agent".into(),
        dialect: Dialect::Command,
        command: vec![],
        model: None,
        args: vec![],
        program: Some(lanelog_events::AgentProgram {
            name: lanelog_events::AgentName::new(dialect),
            abilities: Dialect::Claude.abilities(),
        }),
    };
    let idle = Millis::HOUR;
    let operation = Operation::Work;
    let prompt = String::new();
    let reach = Reach::Nothing;
    let engagement = Engagement {
        agent,
        idle,
        operation,
        round: 1,
        conversation: None,
        prompt,
        reach,
    };
    let mut reader = Reader::new(
        &engagement,
        &host.workspace.repo.root,
        Some(host.workspace.repo.root.clone()),
        Redactor::new(host.workspace.key.clone()),
    );
    for chunk in bytes.chunks(509) {
        reader.read(Stream::Out, chunk);
        reader.hopeless();
    }
    reader.read(Stream::Err, &bytes[..bytes.len().min(500)]);
    reader
        .finish(Some(Ending::Exited([0, 1, 41][bytes.len() % 3])))
        .0
}

/// Takes each message as a callback, an error and every kind of result, in a workspace that holds
/// `a.txt`.
pub fn provider(host: &mut Host, messages: &[Value], content: &[u8]) -> crate::Result<()> {
    host.workspace.redactor = Redactor::new(host.workspace.key.clone());
    let stored = Some(Stored::Bytes(content.into()));
    let files = ["a.txt", "hidden/b.txt"].map(|path| (RepoPath::new(path), stored.clone()));
    let mut shown = ShownTree::of_files(files.into());
    shown.changes.insert(
        RepoPath::new("new.txt"),
        FileChange {
            from: None,
            before: None,
            after: stored,
        },
    );
    let enrolment = serde_json::json!({
        "identity": "p",
        "version": "1",
        "digest": Digest::default(),
        "protocol": Protocol::ALL[0],
        "families": [],
        "command": [],
        "timeout_ms": 1,
        "memory_mib": 1,
        "read": ["**/*", "!hidden/**"],
    });
    let cap = Cap::of(&serde_json::from_value(enrolment).unwrap());
    let mut window = Window::new(&host.workspace.repo, &shown, &cap);
    window.uploads = Some(Default::default());
    let changeset = window.changeset()?;
    for message in messages {
        if let Some(method) = message["method"].as_str() {
            let answer =
                wire::response(&message["id"], window.callback(method, &message["params"]));
            assert!(
                wire::items(&answer["result"]["entries"])
                    .all(|entry| entry["path"] != "hidden/b.txt")
            );
        }
        if let Some(error) = message.get("error") {
            host.provider_pool()
                .read_failure(RequestFailure::Refused(error.clone()))?;
        }
        let Some(result) = message.get("result") else {
            continue;
        };
        for change in wire::items(&result["proposal"]["workspaceEdit"]["documentChanges"]) {
            if let Ok((change, new)) = host.provider_pool().read_change(change, &mut window)? {
                let _ = edit::make(&change, &new, Some(content));
            }
        }
        let payload = host
            .provider_pool()
            .read_diagnostics(result, true, &window)?;
        host.provider_pool().read_result(
            result,
            Question::Check,
            Some(&changeset),
            &mut window,
            payload,
        )?;
        host.provider_pool().read_result(
            result,
            Question::Inspect,
            None,
            &mut window,
            Ok(ResultPayload::Inspected),
        )?;
        host.contained(result);
    }
    Ok(())
}

/// Reads an agent's shell command. Returns whether it would commit or push.
pub fn shell(text: &str) -> bool {
    let script = crate::shell::read(text, std::path::Path::new("/nowhere"));
    crate::conversation::writes_history(text, &script)
}

/// Reads a payload as each agent's hook would.
pub fn payload(bytes: &[u8]) {
    for agent in lanelog_agents::AGENTS {
        let _ = lanelog_agents::hooks::HookCall::read(agent, &mut &*bytes);
    }
}

/// Reads a transcript as each agent's hook would, twice. The second reading must find nothing.
pub fn spending(host: &Host, bytes: &[u8]) {
    let file = host.workspace.root().join("transcript.jsonl");
    fs::write(&file, bytes).unwrap();
    for agent in lanelog_agents::AGENTS {
        let first = agent
            .hooks
            .read_spending(&file, &Default::default())
            .unwrap();
        let second = agent.hooks.read_spending(&file, &first.place).unwrap();
        assert!(second.calls.is_empty() && second.costs.is_empty());
    }
}

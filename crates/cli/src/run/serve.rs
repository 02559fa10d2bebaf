//! `serve jsonl`: one run, for a program. Reading, working and writing each have a thread, so none holds up another.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use lanelog_events::{ActorKind, SessionId};
use lanelog_host::run::{LONGEST_TEXT, RunCommand, RunOptions, RunStatus};
use lanelog_host::{Error, ErrorCode, Host, Result};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::follow::{Feed, POLL, alongside};
pub use super::request::Request;
use crate::context::Context;
use crate::lines::Lines;
use crate::output::{Exit, Output};

/// Room for the longest text, with its escapes.
const LONGEST_LINE: usize = 2 * LONGEST_TEXT;

#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename = "reply")]
pub struct Reply {
    /// Null when the line could not be read.
    id: Value,
    ok: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Error>,
    /// For `status`.
    #[serde(flatten)]
    status: Option<RunStatus>,
}

#[derive(Default)]
struct Shared {
    /// Locked while a command is under way, so that its reply comes before the events that follow from it.
    replies: Mutex<Vec<Reply>>,
    has_input_ended: AtomicBool,
}

pub fn jsonl(
    options: &RunOptions,
    joined: Option<&str>,
    context: &Context,
    out: &mut Output,
) -> Result<Exit> {
    let open = || Host::open(context.options(Some(ActorKind::Caller))?);
    let mut carrier = open()?;
    let listener = open()?;
    let source = context.source()?;
    let session = joined.map_or_else(
        || carrier.start_run(options).map(|started| started.session),
        |name| source.session(name).map(|span| span.id),
    )?;
    carrier.take_over(session)?;
    let mut feed = Feed::new(&source, session, None)?;
    let shared = Arc::new(Shared::default());
    let listening = shared.clone();
    std::thread::spawn(move || listen(listener, session, &listening));

    let carry = || {
        while !shared.has_input_ended.load(Ordering::Acquire) && !carrier.has_met_ctrl_c() {
            carrier.carry_run(session)?;
            std::thread::sleep(POLL);
        }
        carrier.finish_run(session)
    };
    let write = || loop {
        let (replies, events) = {
            let mut replies = shared.replies.lock().expect("no holder of the lock panics");
            (std::mem::take(&mut *replies), feed.take()?)
        };
        // The environment report is the first line, whatever the caller has said by then.
        let opening = events
            .iter()
            .take_while(|event| event.session_seq == 1)
            .count();
        events[..opening].iter().for_each(|event| out.json(event));
        replies.iter().for_each(|reply| out.json(reply));
        events[opening..].iter().for_each(|event| out.json(event));
        if !out.flush() || events.is_empty() {
            return Ok(());
        }
    };
    let envelope = alongside(carry, write)?;
    Ok(if envelope.rounds == 0 && envelope.exit_code == 1 {
        Exit::Passed
    } else {
        Exit::Run(envelope.exit_code)
    })
}

fn listen(mut host: Host, session: SessionId, shared: &Shared) {
    for value in Lines::of_stdin(LONGEST_LINE) {
        let mut replies = shared.replies.lock().expect("no holder of the lock panics");
        let value = value.map_err(unreadable);
        let id = value
            .as_ref()
            .map(|value| value["id"].clone())
            .unwrap_or_default();
        let request =
            value.and_then(|value| serde_json::from_value::<Request>(value).map_err(unreadable));
        let is_last = matches!(request, Ok(Request::Close));
        replies.push(
            match request.and_then(|request| obey(&mut host, session, request)) {
                Ok(status) => Reply {
                    id,
                    ok: true,
                    error: None,
                    status,
                },
                Err(error) => Reply {
                    id,
                    ok: false,
                    error: Some(error),
                    status: None,
                },
            },
        );
        if is_last {
            break;
        }
    }
    shared.has_input_ended.store(true, Ordering::Release);
}

fn unreadable(problem: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorCode::Usage,
        lanelog_events::text::line(&format!("this line is not a command: {problem}"), 300),
    )
    .hint("`lanelog schema request` describes them")
}

fn obey(host: &mut Host, session: SessionId, request: Request) -> Result<Option<RunStatus>> {
    let command = match request {
        Request::Status => return host.run_status(session).map(Some),
        Request::Close => return Ok(None),
        Request::Submit { request } => RunCommand::Submit(request),
        Request::Approve {
            approval_id,
            decision,
            feedback,
        } => RunCommand::Answer {
            approval_id,
            decision,
            feedback,
        },
        Request::SupplyInput { input } => RunCommand::SupplyInput(input),
        Request::Cancel => RunCommand::Cancel,
    };
    host.send(session, command).map(|()| None)
}

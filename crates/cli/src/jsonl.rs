//! `serve jsonl`: one run, for a program. Reading, working and writing each have a thread, so none
//! holds up another.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use lanelog_events::{ActorKind, SessionId, Stage};
use lanelog_host::client::internal::{Carry, GiveRequest, JoinRun, OpenRun};
use lanelog_host::client::{
    AnswerApproval, Cancel, Client, EventStream, Finish, Status, SupplyInput,
};
use lanelog_host::run::{LONGEST_TEXT, RunOptions, RunStatus};
use lanelog_host::{Error, ErrorCode, Result};

use crate::context::Context;
use crate::follow::{POLL, alongside};
use crate::lines::Lines;
use crate::output::{Exit, Format, Output};
use crate::wire::{Reply, Request};

/// Room for the longest text, with its escapes.
const LONGEST_LINE: usize = 2 * LONGEST_TEXT;

#[derive(Default)]
struct Shared {
    /// Locked while a command is under way, so that its reply comes before the events that follow.
    replies: Mutex<Vec<Reply>>,
    has_input_ended: AtomicBool,
}

pub fn serve(
    options: &RunOptions,
    joined: Option<&str>,
    context: &Context,
    out: &mut Output,
) -> Result<Exit> {
    out.format = Format::Jsonl;
    let mut carrier = context.quiet_client(Some(ActorKind::Caller))?;
    let listener = carrier.internal_beside()?;
    let reader = context.reader()?;
    let accepted = match joined {
        Some(name) => carrier.execute(JoinRun {
            session: reader.run(name)?.id,
        })?,
        None => carrier.execute(OpenRun { options })?,
    };
    let session = accepted.session();
    let mut events = reader.follow_session(session, None)?;
    let shared = Arc::new(Shared::default());
    let listening = shared.clone();
    std::thread::spawn(move || listen(listener, session, &listening));
    alongside(|| carry(&mut carrier, session, &shared), &mut || {
        write(&mut events, &shared, out)
    })
}

fn carry(client: &mut Client, session: SessionId, shared: &Shared) -> Result<Exit> {
    loop {
        let has_input_ended = shared.has_input_ended.load(Ordering::Acquire);
        let carried = client.execute(Carry { session })?;
        if has_input_ended || carried.has_met_ctrl_c {
            break;
        }
        std::thread::sleep(POLL);
    }
    // A caller that only looks, and leaves with neither a request nor a cancel, has not failed.
    let was_unused = client.execute(Status::new(session))?.stage == Stage::Idle;
    let envelope = client.execute(Finish::new(session))?;
    Ok(if was_unused {
        Exit::Passed
    } else {
        Exit::Run(envelope.exit_code)
    })
}

fn write(stream: &mut EventStream, shared: &Shared, out: &mut Output) -> Result<()> {
    loop {
        let mut waiting = shared.replies.lock().expect("no holder of the lock panics");
        let replies = std::mem::take(&mut *waiting);
        let events = stream.take()?;
        drop(waiting);

        // The environment report is the first line, whatever the caller has said by then.
        let mut later = events.iter().peekable();
        if let Some(opening) = later.next_if(|event| event.session_seq == 1) {
            out.json(opening);
        }
        for reply in &replies {
            out.json(reply);
        }
        for event in later {
            out.json(event);
        }
        if !out.flush() || events.is_empty() {
            return Ok(());
        }
    }
}

fn listen(mut client: Client, session: SessionId, shared: &Shared) {
    for line in Lines::of_stdin(LONGEST_LINE) {
        let mut replies = shared.replies.lock().expect("no holder of the lock panics");
        let line = line.map_err(unreadable);
        let id = line.as_ref().map(|line| line["id"].clone());
        let id = id.unwrap_or_default();
        let request = line.and_then(|line| serde_json::from_value(line).map_err(unreadable));
        let is_last = matches!(request, Ok(Request::Close));
        let outcome = request.and_then(|request| obey(&mut client, session, request));
        replies.push(Reply::new(id, outcome));
        if is_last {
            break;
        }
    }
    shared.has_input_ended.store(true, Ordering::Release);
}

fn unreadable(problem: impl std::fmt::Display) -> Error {
    let message = format!("this line is not a command: {problem}");
    Error::new(ErrorCode::Usage, lanelog_events::text::line(&message, 300))
        .hint("`lanelog schema request` describes them")
}

fn obey(client: &mut Client, session: SessionId, request: Request) -> Result<Option<RunStatus>> {
    match request {
        Request::Status => return client.execute(Status::new(session)).map(Some),
        Request::Close => return Ok(None),
        Request::Submit { request } => client.execute(GiveRequest { session, request })?,
        Request::Approve {
            approval_id,
            decision,
            feedback,
        } => {
            let answer = AnswerApproval::new(session, approval_id, decision);
            client.execute(answer.feedback(feedback.unwrap_or_default()))?
        }
        Request::SupplyInput { input } => client.execute(SupplyInput::new(session, input))?,
        Request::Cancel => client.execute(Cancel::new(session))?,
    };
    Ok(None)
}

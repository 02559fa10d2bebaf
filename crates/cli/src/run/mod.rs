//! The commands that start a run, answer it, or ask about it.

mod approvals;
pub mod args;
mod detach;

use std::io::IsTerminal;
use std::path::Path;

use args::{RunArgs, RunsCommand};
use lanelog_events::store::{Query, Record};
use lanelog_events::{ActorKind, Answer, Body, Envelope, EventType, Seq, SessionId};
use lanelog_host::client::internal::Wait;
use lanelog_host::client::{
    Accepted, AnswerApproval, Cancel, Client, Finish, Next, Resume, Status, Submit, SupplyInput,
};
use lanelog_host::run::check_words;
use lanelog_host::{Error, ErrorCode, Result};
use serde_json::json;

use crate::context::{Context, text_argument};
use crate::follow::{Follower, alongside};
use crate::output::{Exit, Format, Output};
use crate::prompt::{Prompt, has_keyboard};
use crate::reader::Reader;
use crate::render;

pub fn command(command: RunsCommand, context: &Context, out: &mut Output) -> Result<Exit> {
    match command {
        RunsCommand::Run(args) => run(args, context, out),
        RunsCommand::Approve { approval } => answer(&approval, Answer::Approve, "", context, out),
        RunsCommand::Reject {
            approval,
            undo: false,
        } => answer(&approval, Answer::Reject, "", context, out),
        RunsCommand::Reject {
            approval,
            undo: true,
        } => reject_and_undo(&approval, context, out),
        RunsCommand::Revise { approval, text } => {
            let feedback = text_argument(text)?;
            answer(&approval, Answer::Revise, &feedback, context, out)
        }
        RunsCommand::SupplyInput { session, text } => {
            let input = text_argument(text)?;
            let session = context.reader()?.run(&session)?.id;
            let mut client = context.quiet_client(None)?;
            let accepted = client.execute(SupplyInput::new(session, input))?;
            carry_on(client, &accepted, context, out)
        }
        RunsCommand::Cancel { session } => {
            let session = context.reader()?.run(&session)?.id;
            let mut client = context.quiet_client(None)?;
            let accepted = client.execute(Cancel::new(session))?;
            carry_on(client, &accepted, context, out)?;
            // The run's closure is `cancelled`, which is just what was asked for.
            Ok(Exit::Passed)
        }
        RunsCommand::Resume { session } => resume(&session, context, out),
        RunsCommand::Wait { session } => wait(&session, context, out),
        RunsCommand::Status { session } => status(session.as_deref(), context, out),
        RunsCommand::Approvals => approvals::list(context, out),
    }
}

fn run(args: RunArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let is_detached = args.detach && detach::is_carrier();
    if is_detached {
        out.format = Format::Jsonl;
    }
    let request = text_argument(args.request)?;
    check_words("request", &request)?;
    if args.detach && !is_detached {
        return detach::start_carrier(&request, context, out);
    }
    let mut client = context.quiet_client(None)?;
    let mut submit = Submit::new(request).internal_options(args.terms.options());
    if let Some(branch) = &args.branch {
        submit = submit.branch(branch);
    }
    if let Some(message) = &args.message {
        submit = submit.message(message);
    }
    let session = client.execute(submit)?.session();
    if is_detached {
        detach::report(&client.execute(Status::new(session))?, out);
        let envelope = client.execute(Finish::new(session))?;
        return Ok(Exit::Run(envelope.exit_code));
    }
    finish(client, session, None, context, out)
}

fn answer(
    approval: &str,
    decision: Answer,
    feedback: &str,
    context: &Context,
    out: &mut Output,
) -> Result<Exit> {
    let approval = context.reader()?.approval(approval)?;
    // Under `jsonl` it prints a plan's events. A run's are followed.
    let mut client = context.client()?;
    let answer = AnswerApproval::new(approval.session, approval.id, decision);
    let accepted = client.execute(answer.feedback(feedback))?;
    let Some(plan) = accepted.internal_plan() else {
        return carry_on(client, &accepted, context, out);
    };
    let said = if decision == Answer::Approve {
        "Approved. Run it: lanelog conduct"
    } else {
        "Rejected."
    };
    let document = json!({ "plan": plan, "decision": decision });
    out.outcome(&document, |out, _| out.text(said));
    Ok(Exit::Passed)
}

fn reject_and_undo(approval: &str, context: &Context, out: &mut Output) -> Result<Exit> {
    let session = context.reader()?.approval(approval)?.session;
    let mut client = context.quiet_client(None)?;
    let status = client.execute(Status::new(session))?;
    let root = client.internal_host().root();
    if Path::new(&status.worktree) != root {
        let problem = "that run did not work in this checkout, so there is nothing to undo here";
        return Err(Error::new(ErrorCode::Usage, problem).hint("reject it without --undo"));
    }
    drop(client);
    let exit = answer(approval, Answer::Reject, "", context, out)?;
    crate::work::take_back(session, context, out)?;
    Ok(exit)
}

fn resume(name: &str, context: &Context, out: &mut Output) -> Result<Exit> {
    let span = context.reader()?.run(name)?;
    let mut client = context.quiet_client(None)?;
    client.execute(Resume::new(span.id))?;
    // With nothing to do, the closure that stands is the answer, so it is shown again.
    let is_closed = client.execute(Status::new(span.id))?.result.is_some();
    let shown = if is_closed {
        Seq(span.last.0 - 1)
    } else {
        span.last
    };
    finish(client, span.id, Some(shown), context, out)
}

/// Does what follows from a command.
fn carry_on(
    mut client: Client,
    accepted: &Accepted,
    context: &Context,
    out: &mut Output,
) -> Result<Exit> {
    let session = accepted.session();
    if accepted.next() == Next::Conduct {
        out.result(&client.execute(Status::new(session))?, render::run::status);
        return Ok(Exit::Passed);
    }
    finish(client, session, Some(accepted.after()), context, out)
}

/// Carries a run to its next closure, showing its events after `shown`. A person at a terminal is
/// asked on the way.
fn finish(
    mut client: Client,
    session: SessionId,
    shown: Option<Seq>,
    context: &Context,
    out: &mut Output,
) -> Result<Exit> {
    let reader = context.reader()?;
    let mut follower = Follower::new(&reader, session, shown)?;
    let has_terminal =
        out.format == Format::Text && has_keyboard() && std::io::stdout().is_terminal();
    let envelope = if has_terminal && lanelog_host::actor_kind()? == ActorKind::Human {
        Prompt::new(reader.store()?)?.attend(&mut client, session, &mut follower, out)?
    } else {
        let finish = || client.execute(Finish::new(session));
        alongside(finish, &mut || follower.show(out))?
    };
    Ok(render::run::envelope(out, &envelope))
}

fn status(name: Option<&str>, context: &Context, out: &mut Output) -> Result<Exit> {
    let reader = context.reader()?;
    let none = || {
        Error::new(ErrorCode::NotFound, "there has been no run here")
            .hint("start one with `lanelog run`")
    };
    let session = match name {
        Some(name) => reader.run(name)?.id,
        None => reader.views(None).last_run()?.ok_or_else(none)?,
    };
    let status = context.quiet_client(None)?.execute(Status::new(session))?;
    out.result(&status, render::run::status);
    Ok(Exit::Passed)
}

/// On a bundle it plays the recorded stream, just as it was shown.
fn wait(name: &str, context: &Context, out: &mut Output) -> Result<Exit> {
    let reader = context.reader()?;
    let session = reader.run(name)?.id;
    let mut follower = Follower::new(&reader, session, None)?;
    let envelope = match &reader {
        Reader::Store(_) => {
            let mut client = context.quiet_client(None)?;
            let wait = || client.execute(Wait { session });
            alongside(wait, &mut || follower.show(out))?
        }
        Reader::Bundle(_) | Reader::Pulled(_) => {
            follower.show(out)?;
            last_envelope(reader.record())?
        }
    };
    Ok(render::run::envelope(out, &envelope))
}

fn last_envelope(bundle: &dyn Record) -> Result<Envelope> {
    let closures = bundle.events(Query::of(&[EventType::Closed]))?;
    let last = closures.last().transpose()?;
    let Some(Body::Closed(closed)) = last.map(|event| event.body) else {
        return Err(
            Error::new(ErrorCode::NotFound, "this bundle holds no run's result")
                .hint("`lanelog show` tells how far it got"),
        );
    };
    bundle.load(&closed.result)?;
    Ok(*closed.result)
}

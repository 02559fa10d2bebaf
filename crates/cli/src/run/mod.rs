//! The clients of runs. They render events and send commands, and hold no state of the protocol.

pub mod args;
mod detach;
mod follow;
mod render;
mod repl;
mod request;
pub mod serve;

use std::io::{IsTerminal, Read};
use std::path::Path;

use args::{RunArgs, RunsCommand, ServeCommand};
use follow::watched;
pub use follow::{Feed, alongside};
use lanelog_events::store::Query;
use lanelog_events::*;
use lanelog_host::run::{LONGEST_TEXT, RunCommand, check_words};
use lanelog_host::{Error, ErrorCode, Host, Result};
use lanelog_projections::{APPROVALS, SESSIONS};
pub use render::{diff as print_diff, envelope as print_envelope, usage as usage_in_words};
pub use repl::repl;
use serde_json::Value;

use crate::context::{Context, Source};
use crate::output::{Exit, Format, Output};

pub fn command(command: RunsCommand, context: &Context, out: &mut Output) -> Result<Exit> {
    let mut answer = |approval: &str, decision, feedback| {
        let (approval_id, session) = context.source()?.approval(approval)?;
        if let Some(plan) = context
            .host()?
            .answer_for_plan(session, &approval_id, decision)?
        {
            let said = if decision == Answer::Approve {
                "Approved. Run it: lanelog conduct"
            } else {
                "Rejected."
            };
            out.outcome(
                &serde_json::json!({ "plan": plan, "decision": decision }),
                |out, _| out.text(said),
            );
            return Ok(Exit::Passed);
        }
        carry_on(
            &session.to_string(),
            Some(RunCommand::Answer {
                approval_id,
                decision,
                feedback,
            }),
            context,
            out,
        )
    };
    match command {
        RunsCommand::Run(args) => run(args, context, out),
        RunsCommand::Approve { approval } => answer(&approval, Answer::Approve, None),
        RunsCommand::Reject { approval } => answer(&approval, Answer::Reject, None),
        RunsCommand::Revise { approval, text } => {
            answer(&approval, Answer::Revise, Some(typed(text)?))
        }
        RunsCommand::SupplyInput { session, text } => carry_on(
            &session,
            Some(RunCommand::SupplyInput(typed(text)?)),
            context,
            out,
        ),
        RunsCommand::Resume { session } => carry_on(&session, None, context, out),
        // The run's closure is `cancelled`, which is just what was asked for.
        RunsCommand::Cancel { session } => {
            carry_on(&session, Some(RunCommand::Cancel), context, out).map(|_| Exit::Passed)
        }
        RunsCommand::Wait { session } => wait(&session, context, out),
        RunsCommand::Status { session } => status(session.as_deref(), context, out),
        RunsCommand::Approvals => {
            let source = context.source()?;
            let mut views = source.views(None);
            let open = views.select(&APPROVALS, "resolution IS NULL", &[])?;
            let ids = Value::from_iter(open.iter().map(|approval| approval["session"].clone()))
                .to_string();
            let waiting = views.select(
                &SESSIONS,
                "id IN (SELECT value FROM json_each(?)) OR state = 'awaiting_input'",
                &[&ids],
            )?;
            out.rows(&open, |out| {
                render::approvals(out, &open, &lanelog_projections::typed(waiting))
            });
            Ok(Exit::Passed)
        }
        RunsCommand::Serve(ServeCommand::Web { port }) => crate::web::serve(port, context, out),
        RunsCommand::Serve(ServeCommand::Mcp { terms }) => {
            crate::mcp::serve(terms.options(), context)
        }
        RunsCommand::Serve(ServeCommand::Rpc) => crate::provider::serve_rpc(context, out),
        RunsCommand::Serve(ServeCommand::Jsonl { terms, session }) => {
            out.format = Format::Jsonl;
            serve::jsonl(&terms.options(), session.as_deref(), context, out)
        }
    }
}

/// An argument, or for `-` what standard input holds.
pub fn typed(argument: String) -> Result<String> {
    if argument != "-" {
        return Ok(argument);
    }
    let mut bytes = Vec::new();
    std::io::stdin()
        .take(LONGEST_TEXT as u64 + 4)
        .read_to_end(&mut bytes)
        .map_err(Error::io(Path::new("standard input")))?;
    Ok(lanelog_host::decode(&bytes))
}

fn run(args: RunArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let is_detached = args.detach && detach::is_carrier();
    out.format = if is_detached {
        Format::Jsonl
    } else {
        out.format
    };
    let request = typed(args.request)?;
    check_words("request", &request)?;
    if args.detach && !is_detached {
        return detach::start_carrier(&request, context, out);
    }
    let mut host = Host::open(context.options(None)?)?;
    let session = host.start_run(&args.terms.options())?.session;
    // A key may name a run that was killed before it had its request.
    if host.take_over(session)? && host.wants_request(session)? {
        host.send(session, RunCommand::Submit(request))?;
    }
    if is_detached {
        detach::report(&host.run_status(session)?, out);
        return host
            .finish_run(session)
            .map(|envelope| Exit::Run(envelope.exit_code));
    }
    conclude(host, session, None, context, out)
}

fn carry_on(
    name: &str,
    command: Option<RunCommand>,
    context: &Context,
    out: &mut Output,
) -> Result<Exit> {
    let span = context.source()?.session(name)?;
    let mut host = Host::open(context.options(None)?)?;
    host.take_over(span.id)?;
    // With nothing to do, the closure that stands is the answer, so it is shown again.
    let is_closed = command.is_none() && host.run_status(span.id)?.result.is_some();
    if let Some(command) = command {
        host.send(span.id, command)?;
        let status = host.run_status(span.id)?;
        if status.interrupted && status.lane.is_some() {
            out.result(&status, render::status);
            return Ok(Exit::Passed);
        }
    }
    conclude(
        host,
        span.id,
        Some(Seq(span.last.0 - u64::from(is_closed))),
        context,
        out,
    )
}

/// Carries a run to its next closure, showing its events after `shown`. A person at a terminal is asked on the way.
fn conclude(
    mut host: Host,
    session: SessionId,
    shown: Option<Seq>,
    context: &Context,
    out: &mut Output,
) -> Result<Exit> {
    let source = context.source()?;
    let mut feed = Feed::new(&source, session, shown)?;
    let has_person =
        out.format == Format::Text && repl::has_keyboard() && std::io::stdout().is_terminal();
    let envelope = match has_person && lanelog_host::actor_kind()? == ActorKind::Human {
        true => repl::Prompt::new(&source)?.attend(&mut host, session, &mut feed, context, out)?,
        false => watched(&mut feed, out, || host.finish_run(session))?,
    };
    Ok(render::envelope(out, &envelope))
}

fn status(name: Option<&str>, context: &Context, out: &mut Output) -> Result<Exit> {
    let source = context.source()?;
    let none = || {
        Error::new(ErrorCode::NotFound, "there has been no run here")
            .hint("start one with `lanelog run`")
    };
    let session = match name {
        Some(name) => source.session(name)?.id,
        None => source.views(None).last_run()?.ok_or_else(none)?,
    };
    out.result(
        &Host::open(context.options(None)?)?.run_status(session)?,
        render::status,
    );
    Ok(Exit::Passed)
}

/// On a bundle it plays the recorded stream, just as it was shown.
fn wait(name: &str, context: &Context, out: &mut Output) -> Result<Exit> {
    let source = context.source()?;
    let session = source.session(name)?.id;
    let mut feed = Feed::new(&source, session, None)?;
    let envelope = match &source {
        Source::Store(_) => {
            let mut host = Host::open(context.options(None)?)?;
            watched(&mut feed, out, || host.await_run(session))?
        }
        Source::Bundle(_) => {
            feed.show(out)?;
            let last = source
                .record()
                .events(Query::of(&[EventType::Closed]))?
                .last()
                .transpose()?;
            let Some(Body::Closed(closed)) = last.map(|event| event.body) else {
                return Err(
                    Error::new(ErrorCode::NotFound, "this bundle holds no closure")
                        .hint("`lanelog show` tells how far it got"),
                );
            };
            source.record().load(&closed.result)?;
            *closed.result
        }
    };
    Ok(render::envelope(out, &envelope))
}

//! `hook`: answers agents and git, each in its own protocol.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use std::sync::{Arc, Mutex, OnceLock};

use lanelog_agents::Agent;
use lanelog_agents::hooks::{HookCall, HookCaller, HookReply, Moment, ToAgent, ToPerson};
use lanelog_events::{ActorKind, Body, Event, Millis, Scope, text};
use lanelog_host::conversation::{internal_notify_desktop, internal_writes_history};
use lanelog_host::install::internal_is_heard_twice;
use lanelog_host::run::{SESSION_VARIABLE, internal_is_gated_by_run};
use lanelog_host::{Error, ErrorCode, Host, Options, Result};

use crate::context::Context;
use crate::output::{Exit, Format, Output};
use crate::render::{Progress, delivery, hook_reply};

/// The most that is kept back from an agent's timeout, to conclude and answer in.
const LONGEST_MARGIN: Millis = Millis(20_000);

pub fn hook(caller: HookCaller, message: Option<&Path>, context: &Context) -> Exit {
    let HookCaller::Agent(agent) = caller else {
        return guard_commit(message, context);
    };
    // Agents read any other exit code in their own ways: one takes a panic's for a block, and
    // loops.
    let output = ReplyOutput {
        configured_for: agent,
        agent: Arc::default(),
        has_replied: Arc::default(),
    };
    let outcome = catch_unwind(AssertUnwindSafe(|| converse(context, &output)));
    let own_fault = |_| Err(Error::new(ErrorCode::Io, "it met a fault of its own"));
    if let Err(error) = outcome.unwrap_or_else(own_fault) {
        output.reply("", &HookReply::to_person(failure(&error)));
    }
    Exit::Passed
}

/// Standard output, on which an agent takes one reply and nothing else.
#[derive(Clone)]
struct ReplyOutput {
    configured_for: &'static Agent,
    /// The program that is calling, once its payload has said so.
    agent: Arc<OnceLock<&'static Agent>>,
    has_replied: Arc<Mutex<bool>>,
}

impl ReplyOutput {
    /// Returns whether this reply was the first, and was written out.
    fn reply(&self, event: &str, reply: &HookReply) -> bool {
        let Ok(mut has_replied) = self.has_replied.lock() else {
            return false;
        };
        if *has_replied {
            return false;
        }
        *has_replied = true;
        let mut out = Output::new(Format::Jsonl);
        let hooks = &self.agent.get().unwrap_or(&self.configured_for).hooks;
        for line in hooks.word_reply(event, reply) {
            out.json(&line);
        }
        if let Some(message) = reply
            .to_person
            .as_ref()
            .filter(|_| hooks.to_person == ToPerson::OnDesktop)
        {
            tell_on_desktop(message);
        }
        out.flush()
    }
}

/// Standard error is in the agent's log of its hooks, for a machine that has no desktop.
fn tell_on_desktop(message: &str) {
    let mut log = Output::stderr();
    log.text(message);
    log.flush();
    internal_notify_desktop(message);
}

fn failure(error: &Error) -> String {
    let mut message = format!(
        "lanelog: unverified, because lanelog failed: {}",
        error.message
    );
    if let Some(hint) = &error.hint {
        message += &format!(" ({hint})");
    }
    text::line(&message, 2000)
}

fn converse(context: &Context, output: &ReplyOutput) -> Result<()> {
    let Some(call) = HookCall::read(output.configured_for, &mut std::io::stdin().lock())? else {
        return Ok(());
    };
    output.agent.get_or_init(|| call.agent);
    if internal_is_heard_twice(&call) {
        return Ok(());
    }
    // A run gates its own agent's turns.
    if std::env::var_os(SESSION_VARIABLE).is_some()
        && internal_is_gated_by_run(&call.workplace().unwrap_or(".".into()))
    {
        return Ok(());
    }
    match answer(&call, context, output) {
        Err(error) if error.code == ErrorCode::NotARepository => {}
        // The guard refuses when it cannot tell. That keeps no turn from ending.
        Err(error) if internal_writes_history(&call) => {
            output.reply(call.event, &HookReply::denial(failure(&error)));
        }
        // The person hears of it at each prompt and stop, which is enough.
        Err(_) if call.moment == Moment::Tool => {}
        outcome => outcome?,
    }
    Ok(())
}

fn answer(call: &HookCall, context: &Context, output: &ReplyOutput) -> Result<()> {
    let options = context.options(Some(ActorKind::Agent))?;
    let options = Options {
        directory: call.workplace().unwrap_or(options.directory.clone()),
        will_gate: !matches!(call.moment, Moment::Tool | Moment::End),
        ..options
    };
    let mut host = Host::internal_open_for(options, call)?;
    let timeout = host.internal_hook_timeout(call);
    let margin = Millis(timeout.0 / 4).min(LONGEST_MARGIN);
    start_watchdog(
        call,
        output.clone(),
        timeout,
        Millis(timeout.0 - margin.0 / 2),
    );
    let heard = host.internal_hook(call, Millis(timeout.0 - margin.0))?;
    let mut whole = hook_reply::of(call.moment, &heard.events);
    let mut sessions = vec![heard.session];
    for (folder, outcome) in &heard.elsewhere {
        let part = match outcome {
            Ok(heard) => {
                sessions.push(heard.session);
                hook_reply::of(call.moment, &heard.events)
            }
            Err(error) => HookReply::to_person(failure(error)),
        };
        add_from_worktree(&mut whole, folder, part);
    }
    if output.reply(call.event, &whole) {
        for session in sessions {
            host.message_written(session)?;
        }
    }
    Ok(())
}

/// An agent lets the turn pass in silence when a hook times out, so lanelog ends first, and says
/// so.
fn start_watchdog(call: &HookCall, output: ReplyOutput, timeout: Millis, patience: Millis) {
    let message = format!(
        "lanelog: unverified: the gate did not finish within the hook's timeout of {timeout}."
    );
    let reply = if internal_writes_history(call) {
        HookReply::denial(message)
    } else {
        HookReply::to_person(message)
    };
    let event = call.event;
    std::thread::spawn(move || {
        std::thread::sleep(patience.duration());
        output.reply(event, &reply);
        std::process::exit(0);
    });
}

/// An agent takes one reply, so what is said of another worktree is appended to it.
fn add_from_worktree(whole: &mut HookReply, folder: &Path, part: HookReply) {
    let place = format!(
        "In the worktree {}:",
        text::escape(&folder.to_string_lossy())
    );
    if let ToAgent::SendBack(message) = part.to_agent {
        whole.to_agent = ToAgent::SendBack(match &whole.to_agent {
            ToAgent::SendBack(earlier) => format!("{earlier}\n\n{place}\n{message}"),
            _ => format!("{place}\n{message}"),
        });
    }
    if let Some(message) = part.to_person {
        let earlier = whole.to_person.take().map(|earlier| earlier + "\n");
        whole.to_person = Some(format!("{}{place} {message}", earlier.unwrap_or_default()));
    }
}

/// Git's `pre-commit` hook or, with a message, its `commit-msg` hook.
/// It is silent when there is nothing to say, and refuses when it cannot tell.
fn guard_commit(message: Option<&Path>, context: &Context) -> Exit {
    let mut out = Output::stderr();
    let skip = std::env::var("LANELOG_SKIP")
        .ok()
        .filter(|reason| !reason.trim().is_empty());
    let guarded = Progress::during(|progress| -> Result<_> {
        let mut host = context.gating_host(progress)?;
        let events = match message {
            Some(file) => host.internal_guard_message(file, skip.as_deref())?,
            None => Some(host.guard(Scope::Staged, skip.as_deref())?),
        };
        Ok(events.map(|events| (host, events)))
    });
    let is_allowed = match guarded {
        Ok(None) => true,
        Ok(Some((host, events))) => {
            let answer = events.iter().find_map(|event| {
                if let Body::GuardAnswered(answer) = &event.body {
                    Some(answer)
                } else {
                    None
                }
            });
            let delivered = events.iter().find_map(Event::delivery);
            if let Some(((event, delivery), answer)) = delivered
                .zip(answer)
                .filter(|(_, answer)| !answer.message.is_empty())
            {
                delivery::print(
                    &mut out,
                    host.record(),
                    event,
                    delivery,
                    delivery::Extent::AsGiven,
                );
                out.text(format!("\n{}", answer.message));
            }
            answer.is_some_and(|answer| answer.allowed)
        }
        Err(error) if error.code == ErrorCode::NotARepository => true,
        Err(error) => {
            // With no store to decide or record in, a person must still be able to commit.
            let is_skipped = skip.is_some()
                && error.code != ErrorCode::Interrupted
                && lanelog_host::actor_kind().is_ok_and(|kind| kind == ActorKind::Human);
            out.error(&error);
            out.text(if is_skipped {
                "LANELOG_SKIP lets this commit through. It could not be recorded."
            } else {
                "lanelog refused this commit, since it cannot tell. A person can override that \
                 with LANELOG_SKIP=\"reason\"."
            });
            is_skipped
        }
    };
    out.flush();
    Exit::unless(!is_allowed)
}

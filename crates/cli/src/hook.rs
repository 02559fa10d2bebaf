//! `hook`: answers agents and git, each in its own protocol.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use lanelog_events::*;
use lanelog_host::conversation::{Agent, Moment, Payload};
use lanelog_host::{Error, ErrorCode, Host, Options, Result};
use serde_json::{Value, json};

use crate::context::Context;
use crate::output::{Exit, Format, Output};
use crate::render::{Progress, delivery};

/// The most that is kept back from an agent's timeout, to conclude and answer in.
const LONGEST_MARGIN: Millis = Millis(20_000);

pub fn hook(caller: Via, context: &Context) -> Exit {
    let Some(agent) = Agent::of(caller) else {
        return guard_commit(context);
    };
    // Agents read any other exit code in their own ways: one takes a panic's for a block, and loops.
    let voice = Voice::default();
    let outcome = catch_unwind(AssertUnwindSafe(|| converse(agent, context, &voice)));
    if let Err(error) =
        outcome.unwrap_or_else(|_| Err(Error::new(ErrorCode::Io, "it met a fault of its own")))
    {
        voice.say(&to_person(&failure(&error)));
    }
    Exit::Passed
}

/// Standard output, on which an agent takes one reply and nothing else.
#[derive(Clone, Default)]
struct Voice(Arc<Mutex<bool>>);

impl Voice {
    /// Returns whether this reply was the first, and was written out.
    fn say(&self, reply: &Value) -> bool {
        let Ok(mut has_spoken) = self.0.lock() else {
            return false;
        };
        let mut out = Output::new(Format::Jsonl);
        !std::mem::replace(&mut *has_spoken, true) && {
            out.json(reply);
            out.flush()
        }
    }
}

fn to_person(message: &str) -> Value {
    json!({ "systemMessage": message })
}

fn failure(error: &Error) -> String {
    let hint = error
        .hint
        .as_ref()
        .map(|hint| format!(" ({hint})"))
        .unwrap_or_default();
    text::line(
        &format!(
            "lanelog: unverified, because lanelog failed: {}{hint}",
            error.message
        ),
        2000,
    )
}

fn converse(agent: Agent, context: &Context, voice: &Voice) -> Result<()> {
    let Some(payload) = Payload::read(agent, std::io::stdin().lock())? else {
        return Ok(());
    };
    // A run gates its own agent's turns.
    if std::env::var_os(lanelog_host::run::SESSION_VARIABLE).is_some() {
        return Ok(());
    }
    match answer(&payload, context, voice) {
        Err(error) if error.code == ErrorCode::NotARepository => {}
        // The guard refuses when it cannot tell. That keeps no turn from ending.
        Err(error) if payload.writes_history() => {
            drop(voice.say(&denial(&payload, &failure(&error))))
        }
        // The person hears of it at each prompt and stop, which is enough.
        Err(_) if payload.moment == Moment::Tool => {}
        outcome => outcome?,
    }
    Ok(())
}

fn answer(payload: &Payload, context: &Context, voice: &Voice) -> Result<()> {
    let options = context.options(Some(ActorKind::Agent))?;
    let will_gate = !matches!(payload.moment, Moment::Tool | Moment::End);
    let mut host = Host::open(Options {
        directory: payload.workplace().unwrap_or(options.directory.clone()),
        will_gate,
        ..options
    })?;

    // An agent lets the turn pass in silence when a hook times out, so lanelog ends first, and says so.
    let timeout = host.hook_timeout(payload);
    let margin = Millis(timeout.0 / 4).min(LONGEST_MARGIN);
    let late = format!(
        "lanelog: unverified: the gate did not finish within the hook's timeout of {timeout}."
    );
    let watchdog = voice.clone();
    let late = if payload.writes_history() {
        denial(payload, &late)
    } else {
        to_person(&late)
    };
    std::thread::spawn(move || {
        std::thread::sleep(Millis(timeout.0 - margin.0 / 2).duration());
        watchdog.say(&late);
        std::process::exit(0);
    });

    let heard = host.hook(payload, Millis(timeout.0 - margin.0))?;
    if voice.say(&reply(payload, &heard.events)) {
        host.message_written(heard.session)?;
    }
    Ok(())
}

fn denial(payload: &Payload, reason: &str) -> Value {
    match payload.agent {
        Agent::Gemini => json!({ "decision": "deny", "reason": reason }),
        Agent::Claude | Agent::Codex => {
            json!({ "hookSpecificOutput": { "hookEventName": payload.event, "permissionDecision": "deny", "permissionDecisionReason": reason } })
        }
    }
}

/// Codex ignores a whole reply for one key that it does not know, so nothing goes in that is not needed.
fn reply(payload: &Payload, events: &[Event]) -> Value {
    let mut reply = json!({});
    let mut said = "";
    for event in events {
        match &event.body {
            Body::ConversationPinned(pinned) => {
                let problem = pinned
                    .settings
                    .checks_problem
                    .as_ref()
                    .filter(|_| matches!(payload.moment, Moment::Start | Moment::Prompt));
                problem.into_iter().for_each(|problem| {
                    reply = to_person(&format!(
                        "lanelog: {problem}. Mend it, then run `lanelog reload`."
                    ))
                });
            }
            Body::Delivered(delivery) => said = &delivery.message,
            Body::GuardAnswered(answer) if !answer.allowed => {
                return denial(payload, &format!("{said}\n\n{}", answer.message));
            }
            Body::HookAnswered(answer) => {
                reply = match (answer.action, &answer.to_agent) {
                    (HookAction::SendBack, Some(speech)) => {
                        json!({ "decision": "block", "reason": speech.message })
                    }
                    (HookAction::AddContext, Some(speech)) => {
                        json!({ "hookSpecificOutput": { "hookEventName": payload.event, "additionalContext": speech.message } })
                    }
                    _ => json!({}),
                };
                answer
                    .to_person
                    .iter()
                    .for_each(|message| reply["systemMessage"] = json!(message));
            }
            _ => {}
        }
    }
    reply
}

/// Git's pre-commit hook. It is silent when there is nothing to say, and refuses when it cannot tell.
fn guard_commit(context: &Context) -> Exit {
    let mut out = Output::stderr();
    let skip = std::env::var("LANELOG_SKIP")
        .ok()
        .filter(|reason| !reason.trim().is_empty());
    let guarded = Progress::during(|progress| -> Result<_> {
        let mut host = context.gating_host(progress)?;
        host.guard(Scope::Staged, skip.as_deref())
            .map(|events| (host, events))
    });
    let is_allowed = match guarded {
        Ok((host, events)) => {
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
            out.text(match is_skipped {
                true => "LANELOG_SKIP lets this commit through. It could not be recorded.",
                false => {
                    "lanelog refused this commit, since it cannot tell. A person can override that \
                     with LANELOG_SKIP=\"reason\"."
                }
            });
            is_skipped
        }
    };
    out.flush();
    Exit::unless(!is_allowed)
}

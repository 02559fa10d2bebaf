//! What an agent was given at one step, in the words that it got.

use lanelog_agents::hooks::{Moment, ToAgent};
use lanelog_events::{Audience, Body, Event, Task, TaskRequested, Via};
use lanelog_host::Result;
use lanelog_host::run::internal_prompt;
use maud::{Markup, html};

use super::Visit;
use crate::render::hook_reply;

struct Told {
    how: &'static str,
    words: String,
}

fn by_hook(to_agent: ToAgent) -> Option<Told> {
    let (how, words) = match to_agent {
        ToAgent::Nothing => return None,
        ToAgent::Deny(words) => (
            "The hook refused the agent's command with these words.",
            words,
        ),
        ToAgent::SendBack(words) => ("The hook sent the agent back with these words.", words),
        ToAgent::AddContext(words) => ("The hook added these words to the agent's prompt.", words),
    };
    Some(Told { how, words })
}

fn by_lanelog(visit: &Visit, event: &Event) -> Result<Option<Told>> {
    let words_of = |text| {
        let kept = visit.reader().record().text(text)?;
        Ok(kept.unwrap_or("(This part was purged, or left out.)".to_owned()))
    };
    Ok(match &event.body {
        Body::TaskRequested(TaskRequested {
            task: Task::Agent(assignment),
        }) => Some(Told {
            how: "This is the prompt for the round. A secret in it is redacted here.",
            words: internal_prompt(assignment, &words_of)?,
        }),
        Body::Delivered(delivery) if delivery.audience == Audience::Agent => Some(Told {
            how: "The agent ran the gate itself, which reported this.",
            words: delivery.message.clone(),
        }),
        _ => None,
    })
}

/// `first` is the session's first event. The step's facts must be loaded.
pub fn told(visit: &Visit, first: &Event, step: &[Event]) -> Result<Markup> {
    // Git's hook prints a table for whoever commits, and gives no reply.
    let is_gits =
        matches!(&first.body, Body::SessionStarted(started) if started.caller() == Via::Git.word());
    let reply = hook_reply::of(Moment::Stop, if is_gits { &[] } else { step });
    let mut told = Vec::from_iter(by_hook(reply.to_agent));
    for event in step {
        told.extend(by_lanelog(visit, event)?);
    }
    let has_verdict = step.iter().any(|event| event.delivery().is_some());
    let is_kept = |event: &Event| matches!(&event.body, Body::HookAnswered(answer) if answer.kept_for_later.is_some());
    Ok(html! {
        @for Told { how, words } in &told {
            section { h2 { "The exact message" } p.muted { (how) } pre.card.told { (words) } }
        }
        @if told.is_empty() && has_verdict && !is_gits {
            p.muted {
                "No agent was told anything at this step."
                @if step.iter().any(is_kept) { " Some advice was kept for its next prompt." }
            }
        }
        @if let Some(words) = &reply.to_person {
            section { h2 { "What you were told" } pre.card.to-person { (words) } }
        }
    })
}

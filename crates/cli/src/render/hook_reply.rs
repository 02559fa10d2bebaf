//! What a hook answers an agent program. The replay page shows the same.

use lanelog_agents::hooks::{HookReply, Moment, ToAgent};
use lanelog_events::{Body, Event, HookAction};

use super::work;

/// Their facts must be loaded.
pub fn of(moment: Moment, events: &[Event]) -> HookReply {
    let mut reply = HookReply::default();
    let mut delivered = "";
    for event in events {
        match &event.body {
            Body::ConversationPinned(pinned)
                if matches!(moment, Moment::Start | Moment::Prompt) =>
            {
                if let Some(problem) = &pinned.settings.checks_problem {
                    reply.to_person = Some(format!(
                        "lanelog: {problem}. Fix it, then run `lanelog reload`."
                    ));
                }
            }
            Body::Delivered(delivery) => delivered = &delivery.message,
            Body::GuardAnswered(answer) if !answer.allowed => {
                return HookReply::denial(format!("{delivered}\n\n{}", answer.message));
            }
            Body::GuardAnswered(answer) if !answer.message.is_empty() => {
                reply.to_person = Some(answer.message.clone());
            }
            Body::HookAnswered(answer) => {
                let message = answer
                    .to_agent
                    .as_ref()
                    .map(|speech| speech.message.clone());
                reply.to_agent = match (answer.action, message) {
                    (HookAction::SendBack, Some(message)) => ToAgent::SendBack(message),
                    (HookAction::AddContext, Some(message)) => ToAgent::AddContext(message),
                    _ => ToAgent::Nothing,
                };
                reply.to_person.clone_from(&answer.to_person);
            }
            _ => {}
        }
    }
    for notice in events.iter().filter_map(work::notice) {
        let earlier = reply.to_person.take().map(|earlier| earlier + "\n");
        reply.to_person = Some(format!("{}lanelog: {notice}", earlier.unwrap_or_default()));
    }
    reply
}

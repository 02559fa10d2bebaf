//! Reads what an agent says of its turn while that is under way.

use agent_client_protocol_schema::v1::{
    ContentBlock, Cost, SessionNotification, SessionUpdate, ToolCallId, ToolCallStatus, ToolKind,
};
use lanelog_events::{Usage, Usd};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::stream::{Reader, subject};

/// How many tools may be announced and not yet begun.
const MOST_PENDING: usize = 256;

#[derive(Default)]
pub(super) struct Updates {
    /// The tools that have been announced. Some agents give the input only later.
    pending: Vec<Tool>,
}

struct Tool {
    id: ToolCallId,
    kind: ToolKind,
    title: String,
}

impl Updates {
    pub fn hear(&mut self, reader: &mut Reader, params: &Value) {
        let Ok(notification) = SessionNotification::deserialize(params) else {
            return;
        };
        match notification.update {
            SessionUpdate::AgentMessageChunk(chunk) => {
                if let ContentBlock::Text(content) = chunk.content {
                    reader.say_more(&content.text.into());
                }
            }
            SessionUpdate::ToolCall(call) => {
                reader.say(&Value::Null);
                if self.pending.len() < MOST_PENDING {
                    self.pending.push(Tool {
                        id: call.tool_call_id.clone(),
                        kind: call.kind,
                        title: call.title,
                    });
                }
                self.follow(
                    reader,
                    &call.tool_call_id,
                    call.status,
                    call.raw_input.as_ref(),
                );
            }
            SessionUpdate::ToolCallUpdate(update) => {
                let status = update.fields.status.unwrap_or(ToolCallStatus::Pending);
                self.follow(
                    reader,
                    &update.tool_call_id,
                    status,
                    update.fields.raw_input.as_ref(),
                );
            }
            SessionUpdate::UsageUpdate(usage) => {
                if let Some(cost) = usage.cost {
                    count_cost(reader, &cost);
                }
            }
            _ => {}
        }
    }

    fn follow(
        &mut self,
        reader: &mut Reader,
        id: &ToolCallId,
        status: ToolCallStatus,
        input: Option<&Value>,
    ) {
        let named = input.map(subject).filter(|subject| !subject.is_empty());
        if named.is_some() || status != ToolCallStatus::Pending {
            for tool in self.pending.extract_if(.., |tool| tool.id == *id) {
                reader.calls.tool_started(
                    &json!(id),
                    &json!(tool.kind),
                    named.unwrap_or(&tool.title),
                );
            }
        }
        if matches!(status, ToolCallStatus::Completed | ToolCallStatus::Failed) {
            reader
                .calls
                .tool_finished(&json!(id), status == ToolCallStatus::Failed);
        }
    }
}

/// It is the total of the whole session.
fn count_cost(reader: &mut Reader, cost: &Cost) {
    if cost.currency != "USD" {
        return;
    }
    let whole = Usage {
        cost_usd: Some(Usd::from_dollars(cost.amount)),
        ..Usage::default()
    };
    let added = whole.minus(reader.used_before);
    if added.cost_usd > Some(Usd(0)) {
        reader.calls.total(added);
        reader.used_before = whole;
    }
}

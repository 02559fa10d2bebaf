//! What a program asks of `serve jsonl`. The fuzzer includes this file, so it uses nothing else of
//! this crate.

use lanelog_events::Answer;
use schemars::JsonSchema;
use serde::Deserialize;

/// A line of input. Its `id`, which may be any value, comes back in its reply.
#[derive(Deserialize, JsonSchema)]
#[serde(tag = "command", rename_all = "snake_case")]
pub enum Request {
    Submit {
        request: String,
    },
    Approve {
        approval_id: String,
        decision: Answer,
        feedback: Option<String>,
    },
    SupplyInput {
        input: String,
    },
    Status,
    Cancel,
    #[schemars(
        description = "As the end of input: a turn that is under way reaches its closure, and \
                       then the process ends."
    )]
    Close,
}

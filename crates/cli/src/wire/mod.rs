//! The lines of `serve jsonl` that are not events. `schema` describes them.

mod request;

use lanelog_host::Error;
use lanelog_host::run::RunStatus;
pub use request::Request;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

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

impl Reply {
    pub fn new(id: Value, outcome: Result<Option<RunStatus>, Error>) -> Self {
        match outcome {
            Ok(status) => Self {
                id,
                ok: true,
                error: None,
                status,
            },
            Err(error) => Self {
                id,
                ok: false,
                error: Some(error),
                status: None,
            },
        }
    }
}

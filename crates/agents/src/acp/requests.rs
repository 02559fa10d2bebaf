//! Answers what an agent asks of its client.

use agent_client_protocol_schema::v1::{
    self as acp, CLIENT_METHOD_NAMES as METHODS, PermissionOptionKind, RequestPermissionOutcome,
    ToolKind,
};
use lanelog_events::AgentEnding;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Client;
use crate::driver::Permission;
use crate::stream::{Reader, items};

const READING_TOOLS: &[ToolKind] = &[
    ToolKind::Read,
    ToolKind::Search,
    ToolKind::Think,
    ToolKind::Fetch,
];

impl Client {
    pub(super) fn serve(&mut self, reader: &mut Reader, id: &Value, method: &str, params: &Value) {
        let outcome = if method == METHODS.session_request_permission {
            acp::RequestPermissionRequest::deserialize(params)
                .map(|request| json!(acp::RequestPermissionResponse::new(self.permit(&request))))
                .map_err(|_| acp::Error::invalid_params())
        } else if method == METHODS.elicitation_create {
            self.pass_on_question(reader, params);
            Ok(json!(acp::CreateElicitationResponse::new(
                acp::ElicitationAction::Cancel
            )))
        } else {
            Err(acp::Error::method_not_found())
        };
        self.send(match outcome {
            Ok(result) => json!({ "id": id, "result": result }),
            Err(error) => json!({ "id": id, "error": error }),
        });
    }

    /// A choice for always could outlive the run, in the person's own settings.
    fn permit(&self, request: &acp::RequestPermissionRequest) -> RequestPermissionOutcome {
        let only_reads = request
            .tool_call
            .fields
            .kind
            .is_some_and(|kind| READING_TOOLS.contains(&kind));
        let wanted = if self.permission != Permission::ReadOnly || only_reads {
            PermissionOptionKind::AllowOnce
        } else {
            PermissionOptionKind::RejectOnce
        };
        match request.options.iter().find(|option| option.kind == wanted) {
            Some(option) if self.ending.is_none() => RequestPermissionOutcome::Selected(
                acp::SelectedPermissionOutcome::new(option.option_id.clone()),
            ),
            _ => RequestPermissionOutcome::Cancelled,
        }
    }

    /// A person may take days to answer, so the question ends the round, and the answer begins the
    /// next.
    fn pass_on_question(&mut self, reader: &mut Reader, params: &Value) {
        if self.ending.is_some() {
            return;
        }
        reader.say(&params["message"]);
        let fields = params["requestedSchema"]["properties"].as_object();
        for (name, field) in fields.into_iter().flatten() {
            reader.say_more(&format!("\n- {}", in_words(name, field)).into());
        }
        self.ending = Some(AgentEnding::Question);
        self.cancel();
    }
}

/// One field of a form, with its choices.
fn in_words(name: &str, field: &Value) -> String {
    let label = [&field["description"], &field["title"]]
        .into_iter()
        .find_map(Value::as_str);
    let titled = items(&field["oneOf"]).map(|choice| &choice["title"]);
    let choices = Vec::from_iter(
        items(&field["enum"])
            .chain(titled)
            .filter_map(Value::as_str),
    );
    match choices.join(", ").as_str() {
        "" => label.unwrap_or(name).to_owned(),
        listed => format!("{} ({listed})", label.unwrap_or(name)),
    }
}

//! A provider's plan as a harness is shown it: its shape and its new text, without the provider's
//! words about it. What the provider has left out, the host fills in.

use lanelog_asp::outer::{
    DocumentChange, Plan, PlanRefusal, PlanRefusalReason, Precondition, TextEdit, Touched,
    WorkspaceEdit,
};
use lanelog_asp::{ProviderInfo, ValidAsOf};
use lanelog_events::{EditRefusal, EditRefused, Family, ResultStatus};
use serde_json::Value;

use super::wire::{items, strings};
use super::{Proposal, Providers};

impl Providers<'_> {
    pub fn shown_plan(&self, proposal: &Proposal, refusal: Option<&EditRefused>) -> Plan {
        let wire = &proposal.wire;
        let word = |value: &Value, otherwise: &str| {
            self.contained(value)
                .as_str()
                .unwrap_or(otherwise)
                .to_owned()
        };
        let greeting = proposal.answer.greeting.as_ref();
        let provider = ProviderInfo {
            id: proposal.answer.provider.to_string(),
            version: greeting
                .map(|greeting| greeting.version.clone())
                .unwrap_or_default(),
            capability_family: Family::Edit,
            capability_version: word(&wire["provider"]["capabilityVersion"], "edit/1.0"),
            config_digest: word(&wire["provider"]["configDigest"], ""),
        };
        let changes =
            items(&wire["workspaceEdit"]["documentChanges"]).filter(|_| refusal.is_none());
        let changes = Vec::from_iter(changes.map(|change| self.shown_change(change)));
        let blobs = self.contained(&wire["validAsOf"]["blobs"]);
        let blobs =
            std::collections::BTreeSet::from_iter(strings(&blobs).filter(|_| refusal.is_none()));
        Plan {
            proposal_id: word(&wire["proposalId"], "none"),
            provider,
            status: if refusal.is_some() {
                ResultStatus::Error
            } else {
                ResultStatus::Complete
            },
            baseline: proposal.baseline.clone(),
            valid_as_of: ValidAsOf {
                baseline: proposal.baseline.clone(),
                changeset_digest: None,
                blobs: blobs.into_iter().map(str::to_owned).collect(),
            },
            touched_resources: changes
                .iter()
                .map(|change| change.resource.clone())
                .collect(),
            workspace_edit: refusal.is_none().then(|| WorkspaceEdit {
                baseline: proposal.baseline.clone(),
                document_changes: changes,
            }),
            refusal: refusal.map(in_asps_words),
        }
    }

    fn shown_change(&self, change: &Value) -> DocumentChange {
        let contained = self.contained(change);
        let expected = &contained["precondition"]["expectedDigest"];
        let edit = |edit: &Value| TextEdit {
            range: self.contained(&edit["range"]),
            range_basis: expected.clone(),
            coordinate_system: "utf16",
            new_text: self
                .workspace
                .redactor
                .redact(edit["newText"].as_str().unwrap_or_default()),
        };
        DocumentChange {
            resource: Touched {
                path: contained["path"].clone(),
                kind: contained["kind"].clone(),
                to: contained.get("to").cloned(),
                precondition: match expected.as_str() {
                    Some(id) => Precondition::ExpectedDigest(id.to_owned()),
                    None => Precondition::ExpectedAbsence(true),
                },
            },
            after: contained.get("after").cloned(),
            edits: change
                .get("edits")
                .map(|edits| items(edits).map(edit).collect()),
        }
    }
}

fn in_asps_words(refusal: &EditRefused) -> PlanRefusal {
    PlanRefusal {
        reason: match refusal.reason {
            EditRefusal::MissingAuthority => PlanRefusalReason::ScopeDenied,
            EditRefusal::StaleBaseline | EditRefusal::PreconditionFailed => {
                PlanRefusalReason::MissingContent
            }
            _ => PlanRefusalReason::ProviderError,
        },
        detail: refusal.detail.clone(),
        data: refusal.clone(),
    }
}

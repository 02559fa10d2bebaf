//! What the host answers a harness.

use lanelog_events::{
    Assurance, EditRefused, Family, Guarantee, Millis, ProviderFault, ResultStatus, SourceName,
    Timestamp,
};
use serde::Serialize;
use serde_json::Value;
use serde_with::skip_serializing_none;

use crate::{Baseline, CallSite, Diagnostic, HostInfo, ProviderInfo, ValidAsOf};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ByFamily<T> {
    pub inspect: T,
    pub check: T,
    pub edit: T,
}

impl<T> ByFamily<T> {
    pub fn of(each: impl Fn(Family) -> T) -> Self {
        Self {
            inspect: each(Family::Inspect),
            check: each(Family::Check),
            edit: each(Family::Edit),
        }
    }
}

/// Something that was not covered.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Gap {
    pub source: String,
    pub reason: GapReason,
    pub detail: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum GapReason {
    BlockingDiagnostic,
    MissingRequiredProvider,
    StaleBaseline,
    Unavailable,
    #[serde(untagged)]
    Fault(ProviderFault),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Coverage {
    pub exhaustive: bool,
    pub required: Vec<String>,
    /// The older name of `required`.
    pub enrolled: Vec<String>,
    pub ran: Vec<String>,
    pub degraded: Vec<Gap>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    Advisory,
    Gated,
    Isolated,
}

impl From<Assurance> for Mode {
    fn from(assurance: Assurance) -> Self {
        match assurance {
            Assurance::Advisory => Self::Advisory,
            Assurance::Isolated => Self::Isolated,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Achieved {
    pub mode: Mode,
    pub transaction_guarantee: Guarantee,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AuthorityEvidence {
    pub identity: String,
    pub integrity: String,
    pub conformance: &'static str,
    pub isolation: Mode,
    pub authority: Authority,
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Authority {
    pub granted: bool,
    pub requirement: String,
    pub call_site: Option<CallSite>,
    pub policy_digest: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    pub rev: Value,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ReceiptKind {
    Status,
    Capabilities,
    AuthorityStatus,
    Evaluate,
    Inspect,
    EditRequest,
    ApplyAttempt,
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    pub receipt_id: String,
    pub issued_at: Timestamp,
    pub kind: ReceiptKind,
    pub host: HostInfo,
    pub capability_family: Family,
    pub call_site: Option<CallSite>,
    pub request_digest: String,
    pub changeset_digest: Option<String>,
    pub proposal_id: Option<String>,
    pub provider_ids: Vec<SourceName>,
    pub provider_provenance: Vec<Provenance>,
    pub policy_digest: String,
    pub baseline: Baseline,
    pub valid_as_of: Revision,
    pub coverage: Coverage,
    pub authority_evidence: Vec<AuthorityEvidence>,
    pub assurance: Achieved,
    pub timing: Timing,
    pub failures: Vec<Gap>,
    pub private_only: bool,
    pub experimental: bool,
    pub trust_artifact: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Provenance {
    pub provider: SourceName,
    pub capability: Family,
    pub identity: String,
    pub integrity: String,
    pub conformance: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Timing {
    pub started_at: Timestamp,
    pub ended_at: Timestamp,
    pub elapsed_ms: Millis,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Decision {
    Allow,
    Deny,
    Indeterminate,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Disposition {
    Gating,
    Advisory,
}

/// `host/evaluateChangeset`.
#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    pub pass: bool,
    pub decision: Decision,
    pub call_site: CallSite,
    pub request_digest: String,
    pub changeset_digest: Option<String>,
    pub policy_digest: String,
    pub findings: Vec<Finding>,
    pub coverage: Coverage,
    pub authority_evidence: Vec<AuthorityEvidence>,
    pub valid_as_of: Revision,
    pub assurance: Achieved,
    pub receipt: Receipt,
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub diagnostic: Diagnostic,
    pub authority: AuthorityEvidence,
    pub disposition: Disposition,
    pub next_step: Option<String>,
    pub next_step_origin: Option<&'static str>,
}

/// `host/status`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub host: HostStatus,
    pub workspace: WorkspaceStatus,
    pub policy: PolicyStatus,
    pub servers: Vec<Server>,
    pub gates: Gates,
    pub capabilities: ByFamily<Capability>,
    pub assurance_capabilities: [Mode; 3],
    pub receipt: Receipt,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HostStatus {
    #[serde(flatten)]
    pub info: HostInfo,
    pub outer_protocol: &'static str,
    pub state: State,
    pub binding_candidate: &'static str,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Ready,
    Degraded,
    Unavailable,
    Quarantined,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Lifecycle {
    /// It has been through its handshake, and is started when it is needed.
    Initialized,
    Unavailable,
    Quarantined,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkspaceStatus {
    pub root: String,
    pub baseline: Baseline,
    pub valid_as_of: Revision,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PolicyStatus {
    pub source: &'static str,
    pub activation: &'static str,
    pub policy_digest: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Gates {
    pub interactive: Gate,
    pub gate: Gate,
    pub sweep: Gate,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Gate {
    pub available: bool,
    pub required_providers: Vec<String>,
    pub required_capabilities: Vec<Family>,
    pub degraded: Vec<Gap>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Server {
    pub id: SourceName,
    pub capabilities: Vec<Family>,
    pub state: State,
    pub lifecycle_state: Lifecycle,
    pub capability_states: ByFamily<Health>,
    pub enrollment_state: &'static str,
    pub required_for: Vec<CallSite>,
    pub authority_evidence: AuthorityEvidence,
}

/// How one provider stands in one family.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    pub capability: Family,
    pub advertised: bool,
    pub available: bool,
    pub lifecycle_state: Lifecycle,
    pub degraded: Vec<Gap>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Required,
    Advisory,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ProviderHealth {
    pub provider: SourceName,
    pub role: Role,
    #[serde(flatten)]
    pub health: Health,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Capability {
    pub available: bool,
    pub providers: Vec<String>,
    pub degraded: Vec<Gap>,
    pub capability_states: Vec<ProviderHealth>,
}

/// `host/capabilities`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Capabilities {
    pub capabilities: ByFamily<Capability>,
    pub sources: Vec<Server>,
    pub coverage: Coverage,
    pub receipt: Receipt,
}

/// `host/authority/status`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AuthorityStatus {
    pub policy_activation: &'static str,
    pub policy_digest: String,
    pub providers: Vec<Server>,
    pub receipt: Receipt,
}

/// `host/queryInspect`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Inspection {
    pub data: InspectionData,
    pub valid_as_of: Revision,
    pub coverage: Coverage,
    pub receipt: Receipt,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct InspectionData {
    pub results: Vec<Inspected>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Inspected {
    pub provider: SourceName,
    pub result: Graph,
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Graph {
    pub nodes: Option<Value>,
    pub edges: Option<Value>,
    pub data: Option<Value>,
    pub valid_as_of: Value,
}

/// `host/requestEditPlan`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Planned {
    pub proposal: Plan,
    pub receipt: Receipt,
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub proposal_id: String,
    pub provider: ProviderInfo,
    pub status: ResultStatus,
    pub baseline: Baseline,
    pub valid_as_of: ValidAsOf,
    pub touched_resources: Vec<Touched>,
    pub workspace_edit: Option<WorkspaceEdit>,
    pub refusal: Option<PlanRefusal>,
}

#[skip_serializing_none]
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Touched {
    pub path: Value,
    pub kind: Value,
    pub to: Option<Value>,
    pub precondition: Precondition,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Precondition {
    ExpectedDigest(String),
    ExpectedAbsence(bool),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkspaceEdit {
    pub baseline: Baseline,
    pub document_changes: Vec<DocumentChange>,
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DocumentChange {
    #[serde(flatten)]
    pub resource: Touched,
    pub after: Option<Value>,
    pub edits: Option<Vec<TextEdit>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TextEdit {
    pub range: Value,
    pub range_basis: Value,
    pub coordinate_system: &'static str,
    pub new_text: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum PlanRefusalReason {
    ProviderError,
    ScopeDenied,
    MissingContent,
}

/// ASP has few reasons for a plan, so `data` has the one that `host/applyProposal` would give.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanRefusal {
    pub reason: PlanRefusalReason,
    pub detail: String,
    pub data: EditRefused,
}

/// `host/applyProposal`.
#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Applied {
    pub applied: bool,
    pub proposal_id: String,
    pub baseline_before: Baseline,
    #[serialize_always]
    pub baseline_after: Option<Baseline>,
    pub assurance: Achieved,
    pub decision: Option<Envelope>,
    pub refusal: Option<EditRefused>,
    pub receipt: Receipt,
}

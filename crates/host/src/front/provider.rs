//! Providers, and the policy that trusts them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use lanelog_asp::Comparison;
use lanelog_asp::outer::Plan;
use lanelog_events::{CallSite, EditIntent, EditRefused, Grant, ProviderPolicy, SourceName};
use serde_json::{Value, json};

use crate::provider::wire::Refusal;
use crate::provider::{
    self, Candidate, EditOutcome, EditRequest, Evaluation, Inspection, Proposal, ProviderHandle,
    ProviderStatus, Providers, Trial,
};
use crate::{Host, Result};

impl Host {
    pub(crate) fn provider_handle(&mut self) -> ProviderHandle<'_> {
        ProviderHandle::new(self.gate_handle())
    }

    pub(crate) fn provider_pool(&self) -> Providers<'_> {
        Providers::new(self.launcher(), &self.warm)
    }

    pub fn policy_file(&self) -> Result<PathBuf> {
        self.workspace.policy_file()
    }

    /// What a grant names this repository by.
    pub fn repository_name(&self) -> String {
        self.workspace.repository_name()
    }

    /// As it is recorded: without the grants of other repositories, and with secrets redacted.
    pub fn provider_policy(&self) -> Result<ProviderPolicy> {
        self.workspace.provider_policy()
    }

    /// What `.asp/asp.json` requires in the working tree, or why that cannot be told.
    pub fn requirements(&self) -> std::result::Result<Vec<String>, String> {
        self.workspace.requirements()
    }

    /// What a harness's changesets are made against: `HEAD`, or with `dirty` the working tree.
    pub fn baseline(&self, dirty: bool) -> Result<Value> {
        provider::baseline(&self.workspace.repo, dirty)
    }

    /// A provider's JSON with every string bounded, plain and redacted.
    pub fn contained(&self, value: &Value) -> Value {
        self.provider_pool().contained(value)
    }

    /// A plan for a harness: its shape and its new text, without the provider's words about it.
    pub fn shown_plan(&self, proposal: &Proposal) -> Value {
        json!(self.internal_plan(proposal, None))
    }

    #[doc(hidden)]
    pub fn internal_plan(&self, proposal: &Proposal, refusal: Option<&EditRefused>) -> Plan {
        self.provider_pool().shown_plan(proposal, refusal)
    }

    pub fn evaluate_changeset(
        &mut self,
        changeset: &Value,
        uploads: &BTreeMap<String, Arc<[u8]>>,
        call_site: CallSite,
    ) -> std::result::Result<Evaluation, Refusal> {
        self.provider_handle().evaluate_changeset(
            changeset,
            uploads,
            call_site,
            Comparison::Introduced,
        )
    }

    /// Tests the enrolled provider `id`, or else the candidate.
    pub fn test_provider(&mut self, id: Option<&str>, candidate: &Candidate) -> Result<Vec<Trial>> {
        self.provider_handle().test_provider(id, candidate)
    }

    /// The edit providers, in the order in which `fix` asks them.
    pub fn edit_providers(&mut self, only: Option<&str>) -> Result<Vec<SourceName>> {
        self.provider_handle().edit_providers(only)
    }

    /// `None` when no file in question is in its grant.
    pub fn propose(&mut self, id: &SourceName, request: &EditRequest) -> Result<Option<Proposal>> {
        self.provider_handle().propose(id, request)
    }

    /// Carries a plan as far as `intent` and the engine allow.
    pub fn carry_edit(&mut self, proposal: &Proposal, intent: EditIntent) -> Result<EditOutcome> {
        self.provider_handle().carry_edit(proposal, intent)
    }

    /// Asks about the working tree as it is. `impact` asks about its change.
    pub fn inspect(
        &mut self,
        verb: &str,
        arguments: &Value,
        only: Option<&str>,
    ) -> Result<Inspection> {
        self.provider_handle().inspect(verb, arguments, only)
    }

    /// Returns the grants that it lost by having another digest than before.
    pub fn add_provider(&mut self, id: &str, candidate: &Candidate) -> Result<Vec<Grant>> {
        self.provider_handle().add_provider(id, candidate)
    }

    /// With `grant.repository` absent, it holds everywhere.
    pub fn grant_provider(&mut self, id: &str, grant: Grant) -> Result<()> {
        self.provider_handle().grant_provider(id, grant)
    }

    /// Takes back the grants that hold in this repository: all, or those for one requirement.
    pub fn revoke_provider(
        &mut self,
        id: &str,
        requirement: Option<&str>,
        everywhere: bool,
    ) -> Result<()> {
        self.provider_handle()
            .revoke_provider(id, requirement, everywhere)
    }

    pub fn quarantine_provider(&mut self, id: &str) -> Result<()> {
        self.provider_handle().quarantine_provider(id)
    }

    pub fn release_provider(&mut self, id: &str) -> Result<()> {
        self.provider_handle().release_provider(id)
    }

    pub fn remove_provider(&mut self, id: &str) -> Result<()> {
        self.provider_handle().remove_provider(id)
    }

    /// How each stands, without starting any.
    pub fn providers(&mut self) -> Result<Vec<ProviderStatus>> {
        self.provider_handle().providers()
    }
}

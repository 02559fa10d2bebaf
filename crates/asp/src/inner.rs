//! What the host and a provider say to each other.

use lanelog_events::{Assurance, Millis, RepoPath, ResultStatus};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use crate::{Baseline, CallSite, Comparison, Diagnostic, HostInfo, ProviderInfo, ValidAsOf};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Initialize<'a> {
    pub protocol_version: &'a str,
    pub host: HostInfo,
    pub host_capabilities: HostCapabilities,
    pub workspace: Workspace<'a>,
    pub assurance_mode: Assurance,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HostCapabilities {
    pub read_blob: bool,
    pub put_blob: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Workspace<'a> {
    pub root: &'a str,
    pub baseline: &'a Baseline,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Initialized<'a> {
    pub baseline: &'a Baseline,
    pub granted_permissions: Permissions,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Permissions {
    pub read: Vec<String>,
    pub write: bool,
    pub network: bool,
    pub resource_limits: ResourceLimits,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ResourceLimits {
    /// A hundred for each processor.
    pub cpu_pct: u32,
    pub memory_mb: u32,
    pub wallclock_ms: Millis,
    pub fd: u64,
}

/// The part of a check's capability that decides what it is asked. An absent list refuses nothing.
#[derive(Default, Deserialize)]
pub struct CheckOffer {
    scopes: Option<Vec<String>>,
    comparisons: Option<Vec<String>>,
}

fn has(offered: Option<&Vec<String>>, word: &str) -> bool {
    offered.is_none_or(|words| words.iter().any(|offered| offered == word))
}

impl CheckOffer {
    /// The narrowest scope on offer that holds the changed files, and if it can, the impacted ones.
    pub fn scope(&self, changed: Vec<RepoPath>, impacted: Vec<RepoPath>) -> Scope {
        let offers = |word| has(self.scopes.as_ref(), word);
        if impacted.is_empty() && offers("changeset") {
            Scope::Changeset
        } else if offers("paths") {
            Scope::Paths([changed, impacted].concat())
        } else if offers("workspace") {
            Scope::Workspace
        } else {
            Scope::Changeset
        }
    }

    pub fn comparison(&self, wanted: Comparison) -> Comparison {
        let offers = |word| has(self.comparisons.as_ref(), word);
        match wanted {
            Comparison::Introduced if offers("introduced") => wanted,
            _ => Comparison::All,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    Changeset,
    Workspace,
    Paths(Vec<RepoPath>),
}

/// `check/evaluate`.
#[skip_serializing_none]
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Evaluate<'a> {
    pub changeset: &'a Value,
    pub scope: Scope,
    pub comparison: Comparison,
    pub rules: Option<Vec<String>>,
    /// `asp/0.1` has these two in place of `rules`.
    pub checks: Option<Vec<String>>,
    pub call_site: Option<CallSite>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Assessment {
    pub status: ResultStatus,
    pub diagnostics: Vec<Diagnostic>,
    pub coverage: Coverage,
    pub valid_as_of: ValidAsOf,
    pub provider: ProviderInfo,
    pub timing: Timing,
    pub cache: Cache,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Coverage {
    pub requested: Extent,
    pub covered: Extent,
    pub degraded: Vec<Value>,
    pub unsupported: Vec<Value>,
    pub exhaustive: bool,
    pub truncated: bool,
}

impl Coverage {
    pub fn whole(asked: Extent) -> Self {
        Self {
            requested: asked.clone(),
            covered: asked,
            degraded: Vec::new(),
            unsupported: Vec::new(),
            exhaustive: true,
            truncated: false,
        }
    }
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Extent {
    pub scope: Scope,
    pub diagnostic_sources: Vec<String>,
    pub rules: Vec<String>,
    pub comparison: Comparison,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Timing {
    pub elapsed_ms: Millis,
}

#[derive(Serialize)]
#[serde(tag = "status", rename_all = "kebab-case")]
pub enum Cache {
    Disabled,
}

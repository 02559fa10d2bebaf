//! What a person's policy says of providers, and the evidence that each decision keeps of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Actor, CallSite, Degradation, Digest, Millis, Since, SourceName, words};

words!(Protocol {
    Current = "asp/1.0",
    Legacy = "asp/0.1",
});

words!(Family {
    Inspect = "inspect",
    Check = "check",
    Edit = "edit",
});

/// A pinned provider, as `policy.toml` holds it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Enrolment {
    /// The name and version that it must give.
    pub identity: String,
    pub version: String,
    /// Of its program, and of the files that its command names.
    pub digest: Digest,
    pub protocol: Protocol,
    pub families: Vec<Family>,
    pub command: Vec<String>,
    /// The most that it may read or edit. A leading `!` excludes.
    pub read: Vec<String>,
    /// What it may read of the disk, besides the system's runtime.
    #[serde(default)]
    pub mounts: Vec<String>,
    /// The inspect verbs that it offers.
    #[serde(default)]
    pub verbs: Vec<String>,
    /// The rules to ask for. Empty means its own choice.
    #[serde(default)]
    pub rules: Vec<String>,
    /// For each question, its start included.
    pub timeout_ms: Millis,
    pub memory_mib: u32,
    /// The `configDigest` that its answers must carry.
    pub config_digest: Option<String>,
    /// It has passed `lanelog provider test`.
    #[serde(default)]
    pub conforms: bool,
    #[serde(default)]
    pub quarantined: bool,
    /// Raising it lifts a quarantine that failures brought about.
    #[serde(default)]
    pub releases: u32,
    #[serde(default)]
    pub grants: Vec<Grant>,
    /// How many processors it may use. Absent means all.
    #[serde(default, with = "Since::<2, Option<u16>>")]
    pub processors: Option<u16>,
    /// It may read the repository's `node_modules`, to follow imports.
    #[serde(default, with = "Since::<2, bool>")]
    pub reads_dependencies: bool,
}

/// The authority to block.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub requirement: String,
    pub at: Vec<CallSite>,
    /// The repository's git folder. Absent means everywhere.
    pub repository: Option<String>,
    /// Marks and ignores may hide its blockers.
    #[serde(default)]
    pub allow_marks: bool,
}

/// Policy as one decision met it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProviderPolicy {
    /// Of the policy file.
    pub digest: Digest,
    /// The git folder that grants are matched against.
    pub repository: String,
    pub providers: std::collections::BTreeMap<SourceName, Enrolment>,
    /// What `.asp/asp.json` requires of a gate, before the change or after it.
    pub required: Vec<String>,
    /// Why some of this could not be read or applied.
    pub problem: Option<String>,
}

words!(PolicyChange {
    Add = "add",
    Grant = "grant",
    Revoke = "revoke",
    Quarantine = "quarantine",
    Release = "release",
    Remove = "remove",
    /// Notes that it has passed the conformance suite.
    Vouch = "vouch",
});

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PolicyChangeRequested {
    pub actor: Actor,
    pub provider: SourceName,
    pub change: PolicyChange,
    /// The scanners that the repository configures.
    pub scanners: Vec<SourceName>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PolicyChangeAllowed {
    pub provider: SourceName,
    pub change: PolicyChange,
}

/// A provider's failures in a row.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProviderHealth {
    pub provider: SourceName,
    /// Names its pin and its releases. Under another, the count starts again.
    pub epoch: Digest,
    pub failures: u32,
    pub quarantined: bool,
}

words!(Assurance {
    /// It did not run.
    Advisory = "advisory",
    /// It ran in the sandbox.
    Isolated = "isolated",
});

/// The five things that trust is made of, each by itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    pub provider: SourceName,
    /// The name and version that it gave, or else those pinned.
    pub identity: String,
    /// The digest that the host computed. Absent if it was not started.
    pub integrity: Option<Digest>,
    pub conformance: Conformance,
    pub isolation: Assurance,
    pub authority: Authority,
    /// Why its answer was not used, or not all of it.
    pub degraded: Option<Degradation>,
}

words!(Conformance {
    Passed = "passed",
    Untested = "untested",
});

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Authority {
    pub granted: bool,
    pub requirements: Vec<String>,
    pub policy_digest: Digest,
}

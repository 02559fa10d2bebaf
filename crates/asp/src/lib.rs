//! The messages of the Agent Server Protocol, on both of its seams: `inner` is between the host and
//! a provider, and `outer` between a harness and the host.
//!
//! ASP's objects are closed, and refuse `null` in place of an absent field.
//!
//! This crate is internal to lanelog. Any of it may change in any release.

#![doc(hidden)]

pub mod inner;
pub mod outer;

use lanelog_events::{Family, Level, RELEASE};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

/// A state of the workspace. Only the host makes one, and all others hand it back as it came.
pub type Baseline = Value;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HostInfo {
    pub name: &'static str,
    pub version: &'static str,
}

pub const HOST: HostInfo = HostInfo {
    name: "lanelog",
    version: RELEASE,
};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CallSite {
    Interactive,
    Gate,
    Sweep,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Comparison {
    /// What the change brings.
    #[default]
    Introduced,
    All,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Error,
    Warning,
    Info,
}

impl From<Level> for Severity {
    fn from(level: Level) -> Self {
        match level {
            Level::Note => Self::Info,
            Level::Warning => Self::Warning,
            Level::Error | Level::Critical => Self::Error,
        }
    }
}

impl From<Severity> for Level {
    fn from(severity: Severity) -> Self {
        match severity {
            Severity::Info => Self::Note,
            Severity::Warning => Self::Warning,
            Severity::Error => Self::Error,
        }
    }
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Diagnostic {
    pub code: String,
    pub severity: Severity,
    pub source: String,
    pub message: String,
    pub location: Location,
    pub fingerprint: String,
    pub introduced: Option<bool>,
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Location {
    pub path: String,
    pub range: Option<Range>,
}

impl Location {
    /// `line` counts from one.
    pub fn new(path: &str, line: Option<u32>) -> Self {
        let start = line.map(|line| Position {
            line: line.saturating_sub(1),
            char: 0,
        });
        Self {
            path: path.to_owned(),
            range: start.map(|start| Range { start, end: start }),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Range {
    pub start: Position,
    pub end: Position,
}

/// Both count from zero.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Position {
    pub line: u32,
    pub char: u32,
}

/// Who made an assessment or a plan.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ProviderInfo {
    pub id: String,
    pub version: String,
    pub capability_family: Family,
    pub capability_version: String,
    pub config_digest: String,
}

/// What an assessment or a plan rests on.
#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ValidAsOf {
    pub baseline: Baseline,
    pub changeset_digest: Option<String>,
    pub blobs: Vec<String>,
}

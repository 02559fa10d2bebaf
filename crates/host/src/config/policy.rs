//! Policy: what a person decides for themselves, in a file outside any repository.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lanelog_engine::PathMatcher;
use lanelog_engine::run::Policy;
use lanelog_events::ApprovalRule;
use schemars::JsonSchema;
use serde::Deserialize;

use super::file::located;
use crate::files::read_settings;
use crate::{Error, ErrorCode, Result};

/// The contents of `policy.toml`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PolicyFile {
    /// The approval policy of a run that names none. The default is `human`.
    approval: Option<String>,
    /// Named approval policies. Each approves a passing gate within its bounds.
    approvals: BTreeMap<String, ApprovalRule>,
}

/// A folder of the XDG convention, by its variable and its default in the home folder.
pub(crate) fn user_folder(variable: &str, default: &str) -> Option<PathBuf> {
    let named = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(named.or_else(|| Some(std::env::home_dir()?.join(default)))?.join("lanelog"))
}

/// Reads the file that was named, which must exist, or else the person's own, which need not.
pub fn read_policy(named: Option<&Path>) -> Result<Policy> {
    let Some(path) = named
        .map(Path::to_owned)
        .or_else(|| Some(user_folder("XDG_CONFIG_HOME", ".config")?.join("policy.toml")))
    else {
        return Ok(Policy::default());
    };
    let refuse = |problem: String| {
        Error::new(ErrorCode::Config, format!("{}: {problem}", path.display()))
            .hint("`lanelog schema policy` describes the file")
    };
    let text = read_settings(&path)?
        .or(named.is_none().then(String::new))
        .ok_or_else(|| refuse("it does not exist".to_owned()))?;
    let file: PolicyFile = toml_edit::de::from_str(&text)
        .map_err(|error| refuse(located(&text, error.span(), error.message())))?;
    for (name, rule) in &file.approvals {
        if Policy::BUILT_IN.contains(&name.as_str()) {
            return Err(refuse(format!("`{name}` is built in; choose another name")));
        }
        PathMatcher::check(&rule.paths)
            .and(PathMatcher::check(&rule.except))
            .map_err(|problem| refuse(format!("[approvals.{name}]: {problem}")))?;
    }
    Ok(Policy { default: file.approval, rules: file.approvals })
}

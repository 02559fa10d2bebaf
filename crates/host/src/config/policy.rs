//! Policy: what a person decides for themselves, in a file outside any repository.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lanelog_engine::PathMatcher;
use lanelog_engine::provider::authority::unfit_id;
use lanelog_engine::run::Policy;
use lanelog_events::{ApprovalRule, Digest, Enrolment, SourceName};
use lanelog_system::files::{read_settings, user_folder, with_line_ends_of, write_whole};
use schemars::JsonSchema;
use serde::Deserialize;
use toml_edit::{DocumentMut, Item, Table};

use super::file::command;
use super::prices::InternalPrices;
use super::toml_parts::split;
use crate::{Error, ErrorCode, Result};

/// The contents of `policy.toml`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PolicyFile {
    /// The approval policy of a run that names none. The default is `human`.
    approval: Option<String>,
    /// Named approval policies. Each approves a passing gate within its bounds.
    approvals: BTreeMap<String, ApprovalRule>,
    /// Written by `lanelog provider`.
    providers: BTreeMap<SourceName, Enrolment>,
    /// Lets agents in lanelog's worktrees run where there is no sandbox.
    unconfined_agents: bool,
    /// What `lanelog stats` reckons with where an agent reports no cost.
    prices: InternalPrices,
    share: InternalSharePolicy,
}

/// Whether the record is pushed without being asked for each time.
#[doc(hidden)]
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Share")]
pub struct InternalSharePolicy {
    /// Has a push of the record follow each `git push`.
    pub after_git_push: bool,
    /// Where it goes. The default is the remote that git pushes to.
    pub to: Option<String>,
}

pub(crate) fn read_share_policy(path: &Path) -> Result<InternalSharePolicy> {
    Ok(read_file(path)?.0.share)
}

#[derive(Default)]
pub struct Policies {
    pub approvals: Policy,
    pub providers: BTreeMap<SourceName, Enrolment>,
    pub unconfined_agents: bool,
    pub digest: Digest,
}

pub(crate) fn default_policy_file() -> Option<PathBuf> {
    Some(user_folder("XDG_CONFIG_HOME", ".config")?.join("policy.toml"))
}

fn refusal(path: &Path, problem: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::Config, format!("{}: {problem}", path.display()))
        .hint("`lanelog schema policy` describes the file")
}

fn read_file(path: &Path) -> Result<(PolicyFile, Digest)> {
    let text = read_settings(path)?.ok_or_else(|| refusal(path, "there is no such policy file"))?;
    let (whole, _) = split(&text, &[]);
    let file: PolicyFile = whole.read().map_err(|problem| refusal(path, problem))?;
    file.prices
        .check()
        .map_err(|problem| refusal(path, problem))?;
    Ok((file, Digest::of(text.as_bytes())))
}

/// Those of a policy file, or else of the person's own. No file is no prices.
#[doc(hidden)]
pub fn internal_read_prices(file: Option<PathBuf>) -> Result<InternalPrices> {
    match file
        .or_else(default_policy_file)
        .filter(|file| file.exists())
    {
        Some(file) => Ok(read_file(&file)?.0.prices),
        None => Ok(InternalPrices::default()),
    }
}

pub fn read_policy(path: &Path) -> Result<Policies> {
    let (file, digest) = read_file(path)?;
    for (name, rule) in &file.approvals {
        if Policy::BUILT_IN.contains(&name.as_str()) {
            return Err(refusal(
                path,
                format!("`{name}` is built in; choose another name"),
            ));
        }
        PathMatcher::check(&rule.paths)
            .and(PathMatcher::check(&rule.except))
            .map_err(|problem| refusal(path, format!("[approvals.{name}]: {problem}")))?;
    }
    for (id, enrolment) in &file.providers {
        let checked = unfit_id(id)
            .map_or(Ok(()), Err)
            .and(PathMatcher::check(&enrolment.read))
            .and(command(enrolment.command.clone()));
        checked.map_err(|problem| refusal(path, format!("[providers.{id}]: {problem}")))?;
    }
    Ok(Policies {
        approvals: Policy {
            default: file.approval,
            rules: file.approvals,
        },
        providers: file.providers,
        unconfined_agents: file.unconfined_agents,
        digest,
    })
}

/// Replaces one provider's table, or with no entry removes it, and leaves the rest of the file as
/// it is.
pub(crate) fn write_enrolment(
    path: &Path,
    id: &SourceName,
    entry: Option<&Enrolment>,
) -> Result<()> {
    // Two people at once, or one in two terminals, must not lose each other's change.
    let folder = path.parent().unwrap_or(path);
    let _lock = std::fs::create_dir_all(folder)
        .and_then(|()| std::fs::File::open(folder))
        .and_then(|file| file.lock().map(|()| file))
        .map_err(Error::io(folder))?;
    let before = read_settings(path)?.unwrap_or_default();
    let mut document: DocumentMut = before.parse().map_err(|error| refusal(path, error))?;
    let mut implicit = Table::new();
    implicit.set_implicit(true);
    let providers = document
        .entry("providers")
        .or_insert(Item::Table(implicit))
        .as_table_mut()
        .ok_or_else(|| refusal(path, "`providers` must be written as [providers.ID] tables"))?;
    match entry
        .map(toml_edit::ser::to_document)
        .transpose()
        .map_err(|error| refusal(path, error))?
    {
        Some(entry) => providers.insert(
            id.as_str(),
            Item::Table(
                entry
                    .as_table()
                    .iter()
                    .map(|(key, item)| (key, item.clone()))
                    .collect(),
            ),
        ),
        None => providers.remove(id.as_str()),
    };
    Ok(write_whole(
        path,
        with_line_ends_of(&before, document.to_string()),
        0o600,
    )?)
}

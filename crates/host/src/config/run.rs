//! The sections of `lanelog.toml` that are about runs.

use std::collections::BTreeMap;

use lanelog_events::{AgentSpec, Dialect, Millis, RepoPath, SandboxSettings, WorktreeSettings};
use schemars::JsonSchema;
use serde::Deserialize;

use super::file::command;

const DEFAULT_ROUNDS: u32 = 3;
const DEFAULT_IDLE: Millis = Millis(15 * Millis::MINUTE.0);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct AgentEntry {
    /// A program and its arguments. `claude`, `codex` and `gemini` need none.
    command: Option<Vec<String>>,
    /// How it is called and read. The default follows from its name, or else is `command`.
    dialect: Option<Dialect>,
    model: Option<String>,
    /// More arguments.
    args: Vec<String>,
    /// In place of the session's.
    #[serde(default, deserialize_with = "super::length_of_time")]
    idle_timeout: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct SessionSection {
    /// The agent for a run that names none.
    agent: Option<String>,
    /// How many rounds a blocked run gets before it goes to an approval.
    max_rounds: Option<u32>,
    /// How long an agent may print nothing, such as `15m`.
    #[serde(default, deserialize_with = "super::length_of_time")]
    idle_timeout: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct SandboxSection {
    /// Without it, a run's witness is provisional.
    enabled: Option<bool>,
    network: Option<bool>,
    /// More paths that a check may write to. `~/` is the home folder.
    write: Vec<String>,
    /// The most memory for each process of a check.
    memory_mib: Option<u32>,
}

impl From<SandboxSection> for SandboxSettings {
    fn from(
        SandboxSection {
            enabled,
            network,
            write,
            memory_mib,
        }: SandboxSection,
    ) -> Self {
        let defaults = Self::default();
        Self {
            enabled: enabled.unwrap_or(defaults.enabled),
            network: network.unwrap_or(defaults.network),
            write,
            memory_mib,
        }
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct NotifySection {
    /// In place of a desktop notification. It gets `LANELOG_EVENT`, `LANELOG_LANE`, `LANELOG_PLAN` and `LANELOG_REASON`. Empty means none.
    command: Option<Vec<String>>,
}

pub(super) fn checked_worktree(settings: WorktreeSettings) -> Result<WorktreeSettings, String> {
    [&settings.setup, &settings.teardown]
        .into_iter()
        .filter(|words| !words.is_empty())
        .try_for_each(|words| command(words.clone()).map(drop))?;
    super::file::variables(&settings.env)?;
    match settings.copy.iter().find(|file| {
        !lanelog_engine::provider::apply::is_in_tree(&RepoPath::new(file.trim_start_matches("./")))
    }) {
        Some(file) => Err(format!(
            "`copy` must name files inside the repository, and `{file}` is none"
        )),
        None => Ok(settings),
    }
}

/// Read once, when a run starts.
pub struct RunSettings {
    /// The configured agents, then the known ones, each with how long it may be silent.
    pub agents: Vec<(AgentSpec, Millis)>,
    pub configured: usize,
    pub agent: Option<String>,
    pub max_rounds: u32,
    pub notify: Option<Vec<String>>,
}

fn idle(text: Option<&String>) -> Result<Option<Millis>, String> {
    text.map(|text| {
        text.parse()
            .map_err(|problem| format!("`idle_timeout`: {problem}"))
    })
    .transpose()
}

impl AgentEntry {
    fn spec(&self, name: &str, session_idle: Millis) -> Result<(AgentSpec, Millis), String> {
        let dialect = self
            .dialect
            .or(name.parse().ok())
            .unwrap_or(Dialect::Command);
        let command = match &self.command {
            Some(words) => command(words.clone())?,
            None if dialect == Dialect::Command => {
                return Err(
                    "it needs a `command`, or a `dialect` of claude, codex or gemini".to_owned(),
                );
            }
            None => vec![dialect.to_string()],
        };
        let spec = AgentSpec {
            name: name.to_owned(),
            dialect,
            command,
            model: self.model.clone(),
            args: self.args.clone(),
        };
        Ok((
            spec,
            idle(self.idle_timeout.as_ref())?.unwrap_or(session_idle),
        ))
    }
}

impl RunSettings {
    pub(super) fn new(
        entries: &BTreeMap<String, AgentEntry>,
        session: &SessionSection,
        notify: &NotifySection,
    ) -> Result<Self, String> {
        if session.max_rounds == Some(0) {
            return Err("`session.max_rounds` must be at least 1".to_owned());
        }
        let session_idle = idle(session.idle_timeout.as_ref())?.unwrap_or(DEFAULT_IDLE);
        let bare = AgentEntry::default();
        let known = [Dialect::Claude, Dialect::Codex, Dialect::Gemini]
            .map(Dialect::word)
            .into_iter()
            .filter(|name| !entries.contains_key(*name));
        let all = entries
            .iter()
            .map(|(name, entry)| (name.as_str(), entry))
            .chain(known.map(|name| (name, &bare)));
        let agents = all.map(|(name, entry)| {
            entry
                .spec(name, session_idle)
                .map_err(|problem| format!("[agents.{name}]: {problem}"))
        });
        let max_rounds = session.max_rounds.unwrap_or(DEFAULT_ROUNDS);
        Ok(Self {
            agents: agents.collect::<Result<_, _>>()?,
            configured: entries.len(),
            agent: session.agent.clone(),
            notify: notify.command.clone(),
            max_rounds,
        })
    }
}

//! The sections of `lanelog.toml` that are about runs.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use lanelog_agents::{ACP_DIALECT, AGENTS, Agent, Driver, PRESETS, Preset};
use lanelog_events::{
    AgentName, AgentProgram, AgentSpec, Dialect, Millis, RepoPath, SandboxSettings,
    WorktreeSettings,
};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};

use super::file::command;

const DEFAULT_ROUNDS: u32 = 3;
const DEFAULT_IDLE: Millis = Millis(15 * Millis::MINUTE.0);

static DIALECTS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let agents = AGENTS.iter().map(|agent| agent.name);
    agents
        .chain([ACP_DIALECT, Dialect::Command.word()])
        .collect()
});

#[derive(Clone, Copy)]
enum DialectName {
    Of(&'static Agent),
    Acp,
    Command,
}

impl<'de> Deserialize<'de> for DialectName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        if !DIALECTS.contains(&name.as_str()) {
            return Err(serde::de::Error::unknown_variant(&name, &DIALECTS));
        }
        Ok(match Agent::named(&name) {
            Some(agent) => Self::Of(agent),
            None if name == ACP_DIALECT => Self::Acp,
            None => Self::Command,
        })
    }
}

impl JsonSchema for DialectName {
    fn schema_name() -> Cow<'static, str> {
        "Dialect".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "How an agent is called, and how what it prints is read.",
            "type": "string",
            "enum": *DIALECTS,
        })
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct AgentEntry {
    /// A program and its arguments. An agent that lanelog knows by its name needs none.
    command: Option<Vec<String>>,
    /// How it is called and read. The default follows from its name, or else is `command`.
    dialect: Option<DialectName>,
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
    /// Lets a check in a worktree read the tracked files of your checkout. The witness is then
    /// provisional.
    read_checkout: bool,
}

impl From<SandboxSection> for SandboxSettings {
    fn from(
        SandboxSection {
            enabled,
            network,
            write,
            memory_mib,
            read_checkout,
        }: SandboxSection,
    ) -> Self {
        let defaults = Self::default();
        Self {
            enabled: enabled.unwrap_or(defaults.enabled),
            network: network.unwrap_or(defaults.network),
            write,
            memory_mib,
            read_checkout,
        }
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct NotifySection {
    /// In place of a desktop notification. It gets `LANELOG_EVENT`, `LANELOG_LANE`, `LANELOG_PLAN`
    /// and `LANELOG_REASON`. Empty means none.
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
            "`copy` must name files inside the repository, and `{file}` is not one"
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
    fn dialect(&self, name: &str) -> DialectName {
        let has_command = self.command.is_some();
        match (self.dialect, Agent::named(name)) {
            (Some(DialectName::Acp), Some(agent)) if agent.driver.speaks_acp() && !has_command => {
                DialectName::Of(agent)
            }
            (Some(named), _) => named,
            // Under any later agent's name, a `command` was a plain one in the first release.
            (None, Some(agent)) if !has_command || agent.dialect() != Dialect::Command => {
                DialectName::Of(agent)
            }
            (None, _) if !has_command && Preset::named(name).is_some() => DialectName::Acp,
            (None, _) => DialectName::Command,
        }
    }

    fn command(&self, name: &str) -> Result<Vec<String>, String> {
        match (&self.command, self.dialect(name), Preset::named(name)) {
            (Some(words), ..) => command(words.clone()),
            (None, DialectName::Of(agent), _) => Ok(vec![agent.program.to_owned()]),
            (None, DialectName::Acp, Some(preset)) => {
                Ok(preset.command.split(' ').map(str::to_owned).collect())
            }
            (None, DialectName::Acp, None) => {
                Err("it needs the `command` that starts it as an ACP agent".to_owned())
            }
            (None, DialectName::Command, _) => {
                let names = DIALECTS[..AGENTS.len()].join(", ");
                Err(format!(
                    "it needs a `command`, or a `dialect` that is one of {names}"
                ))
            }
        }
    }

    fn spec(&self, name: &str, session_idle: Millis) -> Result<(AgentSpec, Millis), String> {
        let (dialect, program) = match self.dialect(name) {
            DialectName::Of(agent) => (agent.dialect(), Some((agent.name, &agent.driver))),
            DialectName::Acp => (Dialect::Command, Some((ACP_DIALECT, &Driver::ACP))),
            DialectName::Command => (Dialect::Command, None),
        };
        let command = self.command(name)?;
        let spec = AgentSpec {
            name: name.to_owned(),
            dialect,
            program: program.map(|(name, driver)| AgentProgram {
                name: AgentName::new(name),
                abilities: driver.abilities,
            }),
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
        let presets = PRESETS
            .iter()
            .map(|preset| preset.name)
            .filter(|name| Agent::named(name).is_none());
        let known = AGENTS
            .iter()
            .map(|agent| agent.name)
            .chain(presets)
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

//! The sections of `lanelog.toml` that are about runs.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use lanelog_agents::{AGENTS, Agent};
use lanelog_events::{
    AgentProgram, AgentSpec, Dialect, Millis, RepoPath, SandboxSettings, WorktreeSettings,
};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};

use super::file::command;

const DEFAULT_ROUNDS: u32 = 3;
const DEFAULT_IDLE: Millis = Millis(15 * Millis::MINUTE.0);

static DIALECTS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let agents = AGENTS.iter().map(|agent| agent.name);
    agents.chain([Dialect::Command.word()]).collect()
});

/// A known agent's name, or `command` for none.
#[derive(Clone, Copy)]
struct DialectName(Option<&'static Agent>);

impl<'de> Deserialize<'de> for DialectName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        if !DIALECTS.contains(&name.as_str()) {
            return Err(serde::de::Error::unknown_variant(&name, &DIALECTS));
        }
        Ok(Self(Agent::named(&name)))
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
    /// A program and its arguments. `claude`, `codex` and `gemini` need none.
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
        let program = match self.dialect {
            Some(DialectName(named)) => named,
            None => Agent::named(name),
        };
        let command = match (&self.command, program) {
            (Some(words), _) => command(words.clone())?,
            (None, Some(program)) => vec![program.name.to_owned()],
            (None, None) => {
                let (last, others) = DIALECTS[..AGENTS.len()]
                    .split_last()
                    .expect("some are known");
                let others = others.join(", ");
                return Err(format!(
                    "it needs a `command`, or a `dialect` of {others} or {last}"
                ));
            }
        };
        let spec = AgentSpec {
            name: name.to_owned(),
            dialect: program.map_or(Dialect::Command, Agent::dialect),
            program: program.map(|program| AgentProgram {
                name: program.recorded_name(),
                abilities: program.driver.abilities,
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
        let known = AGENTS
            .iter()
            .map(|agent| agent.name)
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

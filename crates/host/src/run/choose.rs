//! Which agents this machine has, and which of them a run gets.

use lanelog_agents::Agent;
use lanelog_events::{AgentReport, AgentSpec, Millis, text};
use lanelog_system::files::{scratch, which};
use lanelog_system::parallel;
use lanelog_system::process::{Limit, Stream};

use crate::config::RunSettings;
use crate::launcher::Launcher;
use crate::workspace::Workspace;
use crate::{Error, ErrorCode, Result};

const VERSION_PATIENCE: Millis = Millis(10_000);
const VERSION_BYTES: usize = 200;

fn is_installed(workspace: &Workspace, agent: &AgentSpec) -> bool {
    which(&agent.command[0], workspace.root()).is_some()
}

/// The one that is named, or else the only one that is configured, or else the first known one on
/// the PATH. It comes with how long it may be silent.
pub(crate) fn choose_agent(
    workspace: &Workspace,
    settings: &RunSettings,
    asked: Option<&str>,
) -> Result<(AgentSpec, Millis)> {
    let name = asked.or(settings.agent.as_deref());
    let is_meant = |agent: &AgentSpec| match (name, settings.configured) {
        (Some(name), _) => agent.name == name,
        // A preset's program may be another of the same name, so it is used only when named.
        (None, 0) => Agent::of(agent).is_some() && is_installed(workspace, agent),
        (None, configured) => configured == 1,
    };
    if let Some(chosen) = settings.agents.iter().find(|(agent, _)| is_meant(agent)) {
        return Ok(chosen.clone());
    }
    let message = match name {
        Some(name) => format!("there is no agent `{}`", text::line(name, 80)),
        None => "no agent was named, and lanelog cannot tell which one to use".to_owned(),
    };
    let names = text::list(settings.agents.iter().map(|(agent, _)| &agent.name));
    let hint = format!("name one with --agent ({names}), or add [agents.NAME] to lanelog.toml");
    Err(Error::new(ErrorCode::UnknownAgent, message).hint(hint))
}

/// The agents whose programs are there. Those that `wants_version` picks are asked for theirs.
pub(crate) fn agents_found(
    launcher: Launcher,
    settings: &RunSettings,
    wants_version: &(dyn Fn(&AgentSpec) -> bool + Sync),
) -> Vec<AgentReport> {
    let agents = settings.agents.iter().map(|(agent, _)| agent);
    let found: Vec<_> = agents
        .filter(|agent| is_installed(launcher.workspace, agent))
        .collect();
    parallel::map_on(found.len(), &found, |agent| {
        let is_asked = Agent::of(agent).is_some() && wants_version(agent);
        AgentReport {
            name: agent.name.clone(),
            dialect: agent.dialect,
            version: if is_asked {
                version_of(launcher, agent)
            } else {
                None
            },
            abilities: agent.abilities(),
        }
    })
}

fn version_of(launcher: Launcher, agent: &AgentSpec) -> Option<String> {
    let scratch = scratch().ok()?;
    let command = [&agent.command[..], &["--version".to_owned()]].concat();
    let job = launcher
        .job(&command, scratch.path(), Limit::new(VERSION_PATIENCE, None))
        .ok()?;
    let mut printed = Vec::new();
    let keep_start = &mut |stream, bytes: &[u8]| {
        if stream == Stream::Out {
            printed.extend(bytes.iter().take(VERSION_BYTES - printed.len()));
        }
    };
    launcher.run(&job, keep_start).ok()?;
    let printed = String::from_utf8_lossy(&printed);
    let is_number = |word: &&str| word.starts_with(|first: char| first.is_ascii_digit());
    printed
        .split_whitespace()
        .find(is_number)
        .map(|version| text::line(version, 40))
}

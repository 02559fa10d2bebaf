//! The agent programs that lanelog knows: how each is hooked, started and read.
//!
//! All that is particular to one program is in its file under `programs/`.
//!
//! This crate is internal to lanelog. Any of it may change in any release.

#![doc(hidden)]

mod acp;
mod driver;
mod home;
pub mod hooks;
mod programs;
pub mod stream;

pub use acp::{ACP_DIALECT, PRESETS, Preset};
pub use driver::{Driver, Engagement, Reach};
pub use home::AgentHome;
use hooks::Hooks;
use lanelog_events::{AgentName, AgentSpec, Dialect, Via};
pub use programs::AGENTS;

/// The markers of agent programs that lanelog cannot hook.
const OTHER_MARKERS: &[&str] = &["QWEN_CODE"];

pub struct Agent {
    /// Its name on the command line, in the configuration and in the record.
    pub name: &'static str,
    pub program: &'static str,
    /// The variables that it sets for the commands that it runs.
    pub markers: &'static [&'static str],
    /// What to do where its own sandbox keeps the store from being written.
    pub sandbox_advice: Option<&'static str>,
    pub hooks: Hooks,
    pub driver: Driver,
}

impl PartialEq for Agent {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Agent {
    pub fn named(name: &str) -> Option<&'static Self> {
        AGENTS.iter().copied().find(|agent| agent.name == name)
    }

    /// The program whose dialect a run's agent speaks. `None` for a plain command.
    pub fn of(spec: &AgentSpec) -> Option<&'static Self> {
        let recorded = spec.program.as_ref().map(|program| program.name.as_str());
        Self::named(recorded.unwrap_or(spec.dialect.word()))
    }

    /// The agent programs that this process runs under.
    pub fn above() -> impl Iterator<Item = &'static Self> {
        AGENTS
            .iter()
            .copied()
            .filter(|agent| agent.markers.iter().any(is_set))
    }

    pub fn recorded_name(&self) -> AgentName {
        AgentName::new(self.name)
    }

    /// Its variant in the released enum. An agent that has none is known by its name alone.
    pub fn via(&self) -> Via {
        self.name.parse().unwrap_or(Via::Command)
    }

    /// Likewise.
    pub fn dialect(&self) -> Dialect {
        self.name.parse().unwrap_or(Dialect::Command)
    }
}

/// Whether an agent program started this process.
pub fn is_marked_as_agent() -> bool {
    Agent::above().next().is_some() || OTHER_MARKERS.iter().any(is_set)
}

fn is_set(variable: &&str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}

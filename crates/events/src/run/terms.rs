//! What is fixed when a run starts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Actor, AgentName, ApprovalPolicy, Fact, LaneTerms, Millis, Settings, Since, TextRef, Usd, words,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RunTerms {
    pub actor: Actor,
    pub agent: AgentSpec,
    pub approval: ApprovalPolicy,
    /// The approval policy was asked for by name, and is not the policy file's default.
    pub approval_named: bool,
    pub max_rounds: u32,
    pub budgets: Budgets,
    pub workplace: Workplace,
    /// Its checks run in the sandbox.
    pub confined: bool,
    /// Its agent does too. Codex's own sandbox is then off, since it cannot start inside.
    pub agent_confined: bool,
    pub lane: Option<LaneTerms>,
    pub key: Option<String>,
    pub settings: Fact<Settings>,
    /// The message for its commit, if one was given.
    #[serde(default, with = "Since::<2, Option<String>>")]
    pub commit_message: Option<String>,
}

words!(
    /// How an agent is called, and how what it prints is read.
    Dialect {
        Claude = "claude",
        Codex = "codex",
        Gemini = "gemini",
        Command = "command",
    }
);

impl Dialect {
    pub fn abilities(self) -> AgentAbilities {
        let is_known = self != Self::Command;
        AgentAbilities {
            resumes: is_known,
            reports_tokens: is_known,
            reports_cost: self == Self::Claude,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AgentAbilities {
    /// Later rounds continue its conversation.
    pub resumes: bool,
    pub reports_tokens: bool,
    /// It does so at the end of a round, so a budget for cost applies between rounds.
    pub reports_cost: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AgentSpec {
    pub name: String,
    pub dialect: Dialect,
    pub command: Vec<String>,
    pub model: Option<String>,
    pub args: Vec<String>,
    /// The known program whose dialect it speaks. A later one has no variant in `dialect`.
    #[serde(default, with = "Since::<2, Option<AgentProgram>>")]
    pub program: Option<AgentProgram>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AgentProgram {
    pub name: AgentName,
    pub abilities: AgentAbilities,
}

impl AgentSpec {
    #[doc(hidden)]
    pub fn abilities(&self) -> AgentAbilities {
        match &self.program {
            Some(program) => program.abilities,
            None => self.dialect.abilities(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Budgets {
    pub time: Option<Millis>,
    pub tokens: Option<u64>,
    pub cost: Option<Usd>,
    /// How long the agent may be silent.
    pub idle: Millis,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Workplace {
    /// The worktree's root and its git folder.
    /// They are recorded because a check could rewrite the link between them.
    pub root: String,
    pub git_dir: String,
    /// Set when the worktree is the run's own, and the run delivers a commit.
    pub berth: Option<Berth>,
}

/// What a worktree of lanelog's has to itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Berth {
    pub branch: String,
    /// `LANELOG_LANE`.
    pub name: String,
    /// The first of its ten.
    pub port: u16,
    /// Holds its data, and its agent's state.
    pub folder: String,
    /// The checkout that named files are copied from.
    pub origin: String,
}

/// `[worktree]`. An empty command is none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WorktreeSettings {
    pub setup: Vec<String>,
    pub teardown: Vec<String>,
    /// Files of the person's checkout that each worktree gets, such as `.env`.
    pub copy: Vec<String>,
    /// `$LANELOG_LANE`, `$LANELOG_PORT` and `$LANELOG_DATA_DIR` are filled in.
    pub env: std::collections::BTreeMap<String, String>,
    /// `setup` and `teardown` always run in the sandbox.
    pub sandbox: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct WorktreePrepared {
    pub failure: Option<String>,
    pub output: Option<TextRef>,
    pub warnings: Vec<String>,
    /// Why a check there may not judge the tree's own files and dependencies.
    #[serde(default, with = "Since::<2, Option<String>>")]
    pub doubt: Option<String>,
    /// How each project got its dependencies.
    #[serde(default, with = "Since::<2, Vec<String>>")]
    pub dependencies: Vec<String>,
    /// Why a project's dependencies could not be installed.
    #[serde(default, with = "Since::<2, Option<String>>")]
    pub uninstalled: Option<String>,
}

/// What the sandbox can do on this machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SandboxReport {
    pub mode: SandboxMode,
    pub available: bool,
    /// Those that this kernel gave.
    pub abilities: Vec<SandboxAbility>,
    /// What stays open.
    pub notes: Vec<String>,
}

words!(SandboxMode {
    Landlock = "landlock",
    None = "none",
});

words!(SandboxAbility {
    /// Writing is limited to the granted paths.
    Writes = "writes",
    Truncation = "truncation",
    DeviceControl = "device_control",
    /// No signal reaches a process outside.
    Signals = "signals",
    AbstractSockets = "abstract_sockets",
    /// Only sockets in the granted paths can be reached.
    NamedSockets = "named_sockets",
    /// Calls are filtered, and the network can be closed.
    Seccomp = "seccomp",
});

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SandboxSettings {
    pub enabled: bool,
    pub network: bool,
    /// More paths that a check may write to.
    pub write: Vec<String>,
    /// For each process.
    pub memory_mib: Option<u32>,
    /// A check in a prepared tree may read the tracked files of the person's checkout.
    #[serde(default, with = "Since::<2, bool>")]
    pub read_checkout: bool,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        Self {
            enabled: true,
            network: true,
            write: Vec::new(),
            memory_mib: None,
            read_checkout: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AgentReport {
    pub name: String,
    pub dialect: Dialect,
    /// Asked only of an agent that is about to be used, since asking can take seconds.
    pub version: Option<String>,
    pub abilities: AgentAbilities,
}

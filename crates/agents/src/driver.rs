//! How an agent program is started without a terminal.

use std::path::{Path, PathBuf};

use lanelog_events::{AgentAbilities, AgentSpec, Millis, Operation, Usage};
use serde_json::Value;

use crate::home::HomeLayout;
use crate::stream::{Reader, TranscriptFormat};
use crate::{ACP_DIALECT, AGENTS, Agent};

pub struct Driver {
    pub abilities: AgentAbilities,
    /// The options that make it work alone, separated by spaces.
    pub(crate) options: &'static str,
    /// The options that set its own safeguards.
    pub(crate) permission: fn(Permission) -> &'static str,
    /// A person's `args` that have one of these choose the safeguards themselves.
    pub(crate) permission_options: &'static [&'static str],
    /// Absent where the model is chosen over the protocol.
    pub(crate) model_option: Option<&'static str>,
    pub(crate) talk: Talk,
    /// Set for this program, and removed for any other.
    pub(crate) own_variables: &'static [(&'static str, &'static str)],
    /// Removed for every agent, since a plain command may wrap this program.
    pub(crate) removed_variables: &'static [&'static str],
    /// Pointed at the temporary folder of every confined agent, for the same reason.
    pub(crate) temporary_folder_variables: &'static [&'static str],
    /// Absent where no variable moves all of its settings.
    pub(crate) home: Option<HomeLayout>,
    /// For a program whose stream lacks the figures of each model call.
    pub(crate) transcript: Option<TranscriptFormat>,
    /// The exit codes that stand for an HTTP status.
    pub(crate) exit_statuses: &'static [(i32, u64)],
}

/// How a program gets its prompt, and says what it does.
pub(crate) enum Talk {
    /// It reads the prompt from standard input, and prints JSON lines.
    Prints {
        /// What comes before the id of a conversation to continue.
        resume: &'static str,
        /// What tells it to read standard input, if it must be told.
        last_argument: Option<&'static str>,
        read_line: fn(&mut Reader, &Value),
    },
    /// The Agent Client Protocol.
    Acp,
}

impl Driver {
    /// Any program that speaks the Agent Client Protocol. Others say how they differ from this.
    pub const ACP: Self = Self {
        abilities: AgentAbilities {
            resumes: true,
            reports_tokens: false,
            reports_cost: false,
        },
        options: "",
        permission: |_| "",
        permission_options: &[],
        model_option: None,
        talk: Talk::Acp,
        own_variables: &[],
        removed_variables: &[],
        temporary_folder_variables: &[],
        home: None,
        transcript: None,
        exit_statuses: &[],
    };

    /// `None` for a plain command.
    pub fn of(spec: &AgentSpec) -> Option<&'static Self> {
        match &spec.program {
            Some(program) if program.name.as_str() == ACP_DIALECT => Some(&Self::ACP),
            _ => Agent::of(spec).map(|agent| &agent.driver),
        }
    }

    pub fn speaks_acp(&self) -> bool {
        matches!(self.talk, Talk::Acp)
    }
}

/// What the program's own safeguards are to allow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Permission {
    /// Only they keep a reader from writing.
    ReadOnly,
    /// It works in the person's checkout, with nothing else around it.
    Workspace,
    /// lanelog's sandbox confines it.
    Confined,
}

/// Where an agent may write, besides its caches and its own folders.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Anything,
    Worktree,
    Nothing,
}

/// One start of an agent.
pub struct Engagement<'a> {
    pub agent: &'a AgentSpec,
    pub idle: Millis,
    pub operation: Operation,
    pub round: u32,
    /// The conversation to continue, and what that has used.
    pub conversation: Option<(&'a str, Usage)>,
    pub prompt: String,
    pub reach: Reach,
}

impl Engagement<'_> {
    pub(crate) fn driver(&self) -> Option<&'static Driver> {
        Driver::of(self.agent)
    }

    pub fn speaks_acp(&self) -> bool {
        self.driver().is_some_and(Driver::speaks_acp)
    }

    pub(crate) fn permission(&self) -> Permission {
        match (self.reach, self.operation) {
            (Reach::Anything, Operation::Reader) => Permission::ReadOnly,
            (Reach::Anything, _) => Permission::Workspace,
            _ => Permission::Confined,
        }
    }

    /// The prompt is no part of it. That comes on standard input.
    pub fn command_line(&self) -> Vec<String> {
        let agent = self.agent;
        let Some(driver) = self.driver() else {
            return [&agent.command[..], &agent.args].concat();
        };
        let mut words: Vec<&str> = agent.command.iter().map(String::as_str).collect();
        words.extend(driver.options.split_whitespace());
        let mut given = agent.args.iter().filter_map(|word| word.split('=').next());
        if !given.any(|option| driver.permission_options.contains(&option)) {
            words.extend((driver.permission)(self.permission()).split_whitespace());
        }
        if let Some((option, model)) = driver.model_option.zip(agent.model.as_deref()) {
            words.extend([option, model]);
        }
        words.extend(agent.args.iter().map(String::as_str));
        if let Talk::Prints {
            resume,
            last_argument,
            ..
        } = driver.talk
        {
            if let Some((conversation, _)) = self.conversation {
                words.extend([resume, conversation]);
            }
            words.extend(last_argument);
        }
        words.into_iter().map(str::to_owned).collect()
    }

    /// Changes to its environment, in order. `None` removes a variable.
    pub fn variables(&self) -> Vec<(&'static str, Option<&'static str>)> {
        let mut changes = Vec::new();
        for Agent { driver, .. } in AGENTS {
            changes.extend(driver.removed_variables.iter().map(|name| (*name, None)));
            changes.extend(driver.own_variables.iter().map(|(name, _)| (*name, None)));
        }
        if let Some(driver) = self.driver() {
            changes.extend(
                driver
                    .own_variables
                    .iter()
                    .map(|(name, value)| (*name, Some(*value))),
            );
        }
        changes
    }

    /// The variables that send a confined agent's temporary files to `folder`.
    pub fn temporary_folders<'p>(&self, folder: &'p Path) -> Vec<(&'static str, &'p Path)> {
        let own = AGENTS
            .iter()
            .flat_map(|agent| agent.driver.temporary_folder_variables);
        ["TMPDIR"]
            .iter()
            .chain(own)
            .map(|name| (*name, folder))
            .collect()
    }

    /// The person's own settings folder for this program.
    pub fn own_settings_folder(&self) -> Option<PathBuf> {
        self.driver()?.home.as_ref()?.own_folder()
    }
}

impl Agent {
    /// The person's own settings folder, wherever a variable has moved it.
    pub fn own_folder(&self) -> Option<PathBuf> {
        match &self.driver.home {
            Some(layout) => layout.own_folder(),
            None => Some(std::env::home_dir()?.join(self.hooks.own_folder?)),
        }
    }
}

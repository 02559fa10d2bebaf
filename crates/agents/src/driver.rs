//! How an agent program is started without a terminal.

use std::path::{Path, PathBuf};

use lanelog_events::{AgentAbilities, AgentSpec, Millis, Operation, Usage};
use serde_json::Value;

use crate::home::HomeLayout;
use crate::stream::{Reader, TranscriptFormat};
use crate::{AGENTS, Agent};

pub struct Driver {
    pub abilities: AgentAbilities,
    /// The options that make it work alone and print JSON lines, separated by spaces.
    pub(crate) options: fn(Permission) -> &'static str,
    /// The one of those that a person's own `args` may replace. Some programs refuse it twice.
    pub(crate) permission_option: &'static str,
    /// What comes before the id of a conversation to continue.
    pub(crate) resume: &'static str,
    /// What tells it to read the prompt from standard input, if it must be told.
    pub(crate) last_argument: Option<&'static str>,
    /// Set for this program, and removed for any other.
    pub(crate) own_variables: &'static [(&'static str, &'static str)],
    /// Removed for every agent, since a plain command may wrap this program.
    pub(crate) removed_variables: &'static [&'static str],
    /// Pointed at the temporary folder of every confined agent, for the same reason.
    pub(crate) temporary_folder_variables: &'static [&'static str],
    pub(crate) home: HomeLayout,
    /// Takes in one line of what it prints.
    pub(crate) read_line: fn(&mut Reader, &Value),
    /// For a program whose stream lacks the figures of each model call.
    pub(crate) transcript: Option<TranscriptFormat>,
    /// The exit codes that stand for an HTTP status.
    pub(crate) exit_statuses: &'static [(i32, u64)],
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
        Agent::of(self.agent).map(|agent| &agent.driver)
    }

    fn permission(&self) -> Permission {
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
        let mut options: Vec<&str> = (driver.options)(self.permission()).split(' ').collect();
        let names_permission =
            |word: &str| word.split('=').next() == Some(driver.permission_option);
        if agent.args.iter().any(|word| names_permission(word))
            && let Some(at) = options.iter().position(|word| names_permission(word))
        {
            options.drain(at..at + 2);
        }
        let mut words: Vec<&str> = agent.command.iter().map(String::as_str).collect();
        words.extend(options);
        if let Some(model) = &agent.model {
            words.extend(["--model", model]);
        }
        words.extend(agent.args.iter().map(String::as_str));
        if let Some((conversation, _)) = self.conversation {
            words.extend([driver.resume, conversation]);
        }
        words.extend(driver.last_argument);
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
        self.driver()?.home.own_folder()
    }
}

impl Agent {
    /// The person's own settings folder, wherever a variable has moved it.
    pub fn own_folder(&self) -> Option<PathBuf> {
        self.driver.home.own_folder()
    }
}

//! How an agent program calls hooks, and how it is answered.

mod call;
mod common;
mod form;
mod spending;
mod words;

use std::collections::BTreeMap;
use std::fmt;

pub use call::{Details, HookCall};
use common::COMMON_EVENTS;
pub(crate) use common::{common_details, common_reply, fields};
pub use form::HookForm;
pub use form::Module;
use lanelog_events::{AgentName, Millis, Usd, Via};
use serde_json::{Value, json};
pub use spending::{Call, LONGEST_MODEL_NAME, Spending};

use crate::stream::RecordedCall;
use crate::{AGENTS, Agent};

pub struct Hooks {
    pub form: HookForm,
    /// Its events, by the names that it gives them.
    pub events: &'static [(&'static str, Moment)],
    /// The tools that lanelog wants to hear of: the shell, and those that read or write a file.
    pub tools: &'static str,
    /// The file, in a repository or a home folder, that holds hooks for everyone.
    pub shared_file: &'static str,
    /// The file for one person's hooks. Most programs have only the shared one.
    pub personal_file: &'static str,
    /// The file in the person's own settings folder, if it is not named like the shared one.
    pub own_file: Option<&'static str>,
    /// That folder, in the home folder, where no variable moves it.
    pub(crate) own_folder: Option<&'static str>,
    /// It runs another program's hooks as well as its own.
    pub(crate) borrows: Option<Borrowing>,
    /// In a linked worktree, it reads the main checkout's personal file too.
    pub reads_main_checkout: bool,
    /// What 1 means as a hook's `timeout`.
    pub timeout_unit: Millis,
    /// Its settings may hold comments.
    pub allows_comments: bool,
    /// It reads a repository's hooks only when it is started at the root.
    pub needs_root: bool,
    /// The setting that switches all hooks off, as a JSON pointer, and the value that does so.
    pub off_switch: Option<(&'static str, bool)>,
    /// The setting that lists the hooks which are switched off, by name or command.
    pub off_list: Option<&'static str>,
    /// How long it waits for a hook that names no timeout.
    pub default_timeout: Millis,
    /// What a person must still do once the hooks are written.
    pub advice: &'static str,
    pub mcp_file: McpFile,
    /// The variable in which it names the folder that it was started in.
    pub(crate) project_variable: Option<&'static str>,
    /// It hands a hook's feedback to the prompt hook, as if a person had typed it.
    pub echoes_feedback: bool,
    /// Reads a payload.
    pub(crate) read: fn(&str) -> serde_json::Result<Details>,
    /// Reads a record of its transcript. `None` for one that is not about a model call.
    pub(crate) read_call: fn(&Value) -> Option<RecordedCall<'_>>,
    /// Reads a record that says what the conversation has cost so far, by model.
    pub(crate) read_costs: fn(&Value) -> Option<BTreeMap<String, Usd>>,
    /// Reads a record in which the agent speaks, for a program whose stop lacks its last words.
    pub(crate) read_words: Option<fn(&Value) -> Option<&str>>,
    /// The program writes its transcript a moment late. A stop's payload and its record there have
    /// the same `timestamp`.
    pub(crate) has_late_transcript: bool,
    /// Words a reply to the event of this name.
    pub(crate) reply: fn(&str, &HookReply) -> Value,
    pub to_person: ToPerson,
}

pub(crate) struct Borrowing {
    pub lender: &'static Agent,
    /// Whether a payload comes from the borrower.
    pub is_caller: fn(&str) -> bool,
}

/// How a message for the person gets to them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ToPerson {
    InReply,
    /// As a line of progress before the reply.
    AsProgress,
    /// The program shows none.
    OnDesktop,
}

/// The file of a repository that lists an agent's MCP servers.
#[derive(Clone, Copy)]
pub enum McpFile {
    Json(&'static str),
    Toml(&'static str),
    /// JSON, with each server under `mcp`, and its command as one list.
    LocalServers(&'static str),
}

/// The points in a conversation at which lanelog is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Start,
    Prompt,
    Tool,
    Stop,
    SubagentStop,
    End,
}

#[derive(Clone, Default)]
pub struct HookReply {
    pub to_agent: ToAgent,
    pub to_person: Option<String>,
}

#[derive(Clone, Default)]
pub enum ToAgent {
    #[default]
    Nothing,
    /// Its tool is not to run.
    Deny(String),
    SendBack(String),
    AddContext(String),
}

impl HookReply {
    pub fn to_person(message: String) -> Self {
        Self {
            to_agent: ToAgent::Nothing,
            to_person: Some(message),
        }
    }

    pub fn denial(reason: String) -> Self {
        Self {
            to_agent: ToAgent::Deny(reason),
            to_person: None,
        }
    }
}

impl Hooks {
    /// What most programs do. Each says how it differs from this.
    pub(crate) const USUAL: Self = Self {
        form: HookForm::Groups,
        events: COMMON_EVENTS,
        tools: "",
        shared_file: "",
        personal_file: "",
        own_file: None,
        own_folder: None,
        borrows: None,
        reads_main_checkout: false,
        timeout_unit: Millis(1000),
        allows_comments: false,
        needs_root: false,
        off_switch: None,
        off_list: None,
        default_timeout: Millis(600_000),
        advice: "",
        mcp_file: McpFile::Json(".mcp.json"),
        project_variable: None,
        echoes_feedback: false,
        read: common_details,
        read_call: |_| None,
        read_costs: |_| None,
        read_words: None,
        has_late_transcript: false,
        reply: common_reply,
        to_person: ToPerson::InReply,
    };

    /// The lines to print. `event` is empty when the call could not be read.
    pub fn word_reply(&self, event: &str, reply: &HookReply) -> Vec<Value> {
        let progress = reply
            .to_person
            .iter()
            .filter(|_| self.to_person == ToPerson::AsProgress)
            .map(|message| json!({ "type": "progress", "message": message }));
        progress.chain([(self.reply)(event, reply)]).collect()
    }

    pub fn event_at(&self, moment: Moment) -> Option<&'static str> {
        let mut events = self.events.iter();
        events.find(|(_, at)| *at == moment).map(|(name, _)| *name)
    }
}

/// Whatever can call `lanelog hook`.
#[derive(Clone, Copy, PartialEq)]
pub enum HookCaller {
    Agent(&'static Agent),
    Git,
}

impl HookCaller {
    pub fn all() -> Vec<Self> {
        AGENTS
            .iter()
            .copied()
            .map(Self::Agent)
            .chain([Self::Git])
            .collect()
    }

    /// Anything but an agent's variant stands for git.
    pub fn of(via: Via) -> Self {
        Agent::named(via.word()).map_or(Self::Git, Self::Agent)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Agent(agent) => agent.name,
            Self::Git => Via::Git.word(),
        }
    }

    pub fn via(self) -> Via {
        match self {
            Self::Agent(agent) => agent.via(),
            Self::Git => Via::Git,
        }
    }

    pub fn agent_name(self) -> Option<AgentName> {
        match self {
            Self::Agent(agent) => Some(agent.recorded_name()),
            Self::Git => None,
        }
    }
}

impl fmt::Display for HookCaller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

//! The released names for the first three agents and their hook calls. Others need none.

use std::io::Read;
use std::path::PathBuf;
use std::sync::LazyLock;

use lanelog_agents::hooks::{self, HookCall};
use lanelog_events::Via;

use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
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

impl Moment {
    fn of(moment: hooks::Moment) -> Self {
        match moment {
            hooks::Moment::Start => Self::Start,
            hooks::Moment::Prompt => Self::Prompt,
            hooks::Moment::Tool => Self::Tool,
            hooks::Moment::Stop => Self::Stop,
            hooks::Moment::SubagentStop => Self::SubagentStop,
            hooks::Moment::End => Self::End,
        }
    }
}

impl Agent {
    pub const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::Gemini];

    pub fn via(self) -> Via {
        match self {
            Self::Claude => Via::Claude,
            Self::Codex => Via::Codex,
            Self::Gemini => Via::Gemini,
        }
    }

    /// `None` for git, and for lanelog's own commands.
    pub fn of(via: Via) -> Option<Self> {
        Self::ALL.into_iter().find(|agent| agent.via() == via)
    }

    fn program(self) -> &'static lanelog_agents::Agent {
        lanelog_agents::Agent::named(self.via().word()).expect("a released agent stays known")
    }

    /// Its hook events, by the names that it gives them.
    pub fn events(self) -> &'static [(&'static str, Moment)] {
        static EVENTS: LazyLock<[Vec<(&str, Moment)>; 3]> = LazyLock::new(|| {
            Agent::ALL.map(|agent| {
                let events = agent.program().hooks.events.iter();
                events
                    .map(|(name, moment)| (*name, Moment::of(*moment)))
                    .collect()
            })
        });
        &EVENTS[self as usize]
    }
}

/// What an agent sends to a hook.
pub struct Payload {
    pub agent: Agent,
    pub moment: Moment,
    /// The event, as the agent names it.
    pub event: &'static str,
    pub(crate) call: HookCall,
}

impl Payload {
    /// `None` for an event that lanelog has no use for.
    pub fn read(agent: Agent, mut input: impl Read) -> Result<Option<Self>> {
        let call = HookCall::read(agent.program(), &mut input)?;
        Ok(call.map(|call| Self {
            agent,
            moment: Moment::of(call.moment),
            event: call.event,
            call,
        }))
    }

    /// The folder whose worktree is gated: the agent's own, unless it has strayed out of the
    /// project's repository.
    pub fn workplace(&self) -> Option<PathBuf> {
        self.call.workplace()
    }

    /// Whether the tool that is about to run would commit or push.
    pub fn writes_history(&self) -> bool {
        super::internal_writes_history(&self.call)
    }
}

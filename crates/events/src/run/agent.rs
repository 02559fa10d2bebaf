//! What an agent is asked to do, and what it is seen doing.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Millis, RepoPath, TextRef, Timestamp, words};

words!(Operation {
    Work = "work",
    Revise = "revise",
    Reader = "reader",
});

/// One start of the agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Assignment {
    pub round: u32,
    /// The round after which a blocked turn goes to an approval.
    pub last_round: u32,
    /// How often this round's agent has failed, and how often it has met a usage limit.
    pub failures: u32,
    pub waits: u32,
    pub not_before: Option<Timestamp>,
    pub operation: Operation,
    /// All that an agent with no memory must be told.
    pub brief: Vec<Passage>,
    /// The agent's own id for the conversation to continue, and how many passages that has heard.
    pub conversation: Option<String>,
    pub heard: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Passage {
    Request(TextRef),
    Gate(String),
    Revision(TextRef),
    Question(String),
    Answer(TextRef),
    /// What lanelog itself asks of work in one of its worktrees.
    Terms(String),
}

impl Passage {
    pub fn text(&self) -> Option<TextRef> {
        match self {
            Self::Request(text) | Self::Revision(text) | Self::Answer(text) => Some(*text),
            Self::Gate(_) | Self::Question(_) | Self::Terms(_) => None,
        }
    }
}

/// Millionths of a dollar. In JSON it is dollars.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, JsonSchema)]
#[schemars(with = "f64", description = "US dollars")]
pub struct Usd(pub u64);

impl Usd {
    pub fn from_dollars(dollars: f64) -> Self {
        Self((dollars * 1e6).round() as u64)
    }

    pub fn dollars(self) -> f64 {
        self.0 as f64 / 1e6
    }
}

impl Serialize for Usd {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            self.dollars().serialize(serializer)
        } else {
            self.0.serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Usd {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            f64::deserialize(deserializer).map(Self::from_dollars)
        } else {
            u64::deserialize(deserializer).map(Self)
        }
    }
}

impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "${:.*}",
            if self.0 < 100_000 { 4 } else { 2 },
            self.dollars()
        )
    }
}

impl FromStr for Usd {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let dollars = text
            .trim_start_matches('$')
            .parse::<f64>()
            .ok()
            .filter(|dollars| dollars.is_finite() && *dollars > 0.0);
        dollars
            .map(Self::from_dollars)
            .ok_or("expected a positive number of dollars, such as 2.50")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    /// Without those read from a cache or written to one.
    pub input_tokens: u64,
    pub cached_input_tokens: u64,
    pub cache_write_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: Option<Usd>,
}

impl Usage {
    fn combine(self, other: Self, each: fn(u64, u64) -> u64) -> Self {
        let cost = |usage: Self| usage.cost_usd.unwrap_or_default().0;
        Self {
            input_tokens: each(self.input_tokens, other.input_tokens),
            cached_input_tokens: each(self.cached_input_tokens, other.cached_input_tokens),
            cache_write_tokens: each(self.cache_write_tokens, other.cache_write_tokens),
            output_tokens: each(self.output_tokens, other.output_tokens),
            cost_usd: self
                .cost_usd
                .or(other.cost_usd)
                .map(|_| Usd(each(cost(self), cost(other)))),
        }
    }

    pub fn plus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }

    pub fn minus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }
}

/// The agent named its conversation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AgentIdentified {
    pub conversation: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ModelCallStarted {
    pub operation: Operation,
    pub model: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ModelCallFinished {
    pub operation: Operation,
    pub agent: String,
    pub model: Option<String>,
    pub usage: Usage,
    pub latency_ms: Millis,
    /// The agent gave no figures for each call, so this stands for a whole round, and budgets apply
    /// between rounds.
    pub whole_round: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ToolCallStarted {
    pub id: String,
    pub tool: String,
    /// The command or the path, in one line.
    pub subject: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ToolCallFinished {
    pub id: String,
    pub failed: bool,
    pub latency_ms: Millis,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AgentFinished {
    pub ending: AgentEnding,
    /// Its last words, or its question.
    pub words: String,
    /// All that it printed, known lines and unknown.
    pub transcript: Option<TextRef>,
    /// In a worktree of its own, some of its files that git ignores or that no commit can take.
    /// The first rules named only this round's, and none in an ignored folder.
    pub ignored: Vec<RepoPath>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AgentEnding {
    Done,
    Question,
    GaveUp,
    Failed(String),
    Unrunnable(String),
    /// In the agent's words.
    LoginExpired(String),
    UsageLimit {
        message: String,
        resets_at: Option<Timestamp>,
    },
    Silent,
    /// The host ended it, because the run no longer wanted it.
    Stopped,
}

impl fmt::Display for AgentEnding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Done => "done",
            Self::Question => "has a question",
            Self::GaveUp => "gave up",
            Self::Silent => "was silent for too long",
            Self::Stopped => "was ended",
            Self::Failed(cause)
            | Self::Unrunnable(cause)
            | Self::LoginExpired(cause)
            | Self::UsageLimit { message: cause, .. } => cause,
        })
    }
}

//! What every kind of session has in common: who began it, where, and how it ends.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    AgentReport, Digest, Rules, SandboxReport, Seq, Since, SourceName, TextRef, WorktreeId, words,
};

words!(SessionKind {
    Gate = "gate",
    Conversation = "conversation",
    Admin = "admin",
    Run = "run",
    /// A provider's plan, from proposal to write.
    Edit = "edit",
    Plan = "plan",
});

words!(
    /// How lanelog was reached.
    Via {
        Command = "command",
        /// Git's hook. The same guard in front of an agent's `git commit` has that agent's name.
        Git = "git",
        Claude = "claude",
        Codex = "codex",
        Gemini = "gemini",
    }
);

impl Via {
    /// The agent that it names, if it names one.
    #[doc(hidden)]
    pub fn agent(self) -> Option<AgentName> {
        match self {
            Self::Command | Self::Git => None,
            Self::Claude | Self::Codex | Self::Gemini => Some(AgentName::new(self.word())),
        }
    }
}

crate::name!(
    /// A coding agent, such as `claude`.
    AgentName
);

words!(ActorKind {
    Human = "human",
    Agent = "agent",
    Caller = "caller",
});

/// Who gave a command.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Actor {
    pub kind: ActorKind,
    /// The git identity, as `Name <address>`.
    pub identity: Option<String>,
    pub terminal: bool,
}

impl Actor {
    pub fn is_person(&self) -> bool {
        self.kind == ActorKind::Human
    }
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.identity, self.kind) {
            (Some(identity), ActorKind::Human) => f.write_str(identity),
            (Some(identity), kind) => write!(f, "{kind}, as {identity}"),
            (None, ActorKind::Human) => f.write_str("a person"),
            (None, kind) => kind.fmt(f),
        }
    }
}

/// What the host could do when a session began.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Environment {
    pub contract: u32,
    pub lanelog: String,
    pub platform: String,
    /// The built-in scanner is there: a quick, local tier that needs nothing installed.
    pub quick_tier: bool,
    /// Looked into, like the agents, only for a run.
    pub sandbox: Option<SandboxReport>,
    pub agents: Vec<AgentReport>,
    /// The providers that are enrolled.
    pub providers: Vec<SourceName>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SessionStarted {
    pub kind: SessionKind,
    pub via: Via,
    pub actor: Actor,
    pub worktree: WorktreeId,
    pub environment: Environment,
    /// The rules that it began under.
    #[serde(default, with = "Since::<2, Rules>")]
    pub rules: Rules,
    /// The agent whose work it judges, where that is known.
    #[serde(default, with = "Since::<2, Option<AgentName>>")]
    pub agent: Option<AgentName>,
}

impl SessionStarted {
    /// What `via` would say, if every agent had a variant.
    #[doc(hidden)]
    pub fn caller(&self) -> &str {
        match &self.agent {
            Some(agent) if self.kind != SessionKind::Run => agent.as_str(),
            _ => self.via.word(),
        }
    }
}

/// A short session has nothing left to do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SessionEnded {}

words!(Interruption {
    /// Ctrl-C, or a request to terminate.
    Signal = "signal",
    /// The host met an error that it could not get past.
    Failure = "failure",
    /// The process that carried the work was found gone.
    Killed = "killed",
});

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Interrupted {
    pub by: Interruption,
}

words!(RefusalCode {
    UnknownFinding = "unknown_finding",
    AmbiguousId = "ambiguous_id",
    PersonOnly = "person_only",
    UnknownSource = "unknown_source",
    ReservedSource = "reserved_source",
    WrongStage = "wrong_stage",
    UnknownApproval = "unknown_approval",
    ApprovalClosed = "approval_closed",
    MissingFeedback = "missing_feedback",
    BudgetUnsupported = "budget_unsupported",
    UnknownLane = "unknown_lane",
    BadPlan = "bad_plan",
    CandidateUnfit = "candidate_unfit",
});

/// A command was not carried out, and changed nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CommandRefused {
    pub code: RefusalCode,
    pub message: String,
    pub hint: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PurgeRequested {
    pub actor: Actor,
    pub texts: Vec<TextRef>,
}

/// These texts may be missing from now on. It is recorded before they are removed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TextsPurged {
    pub texts: Vec<TextRef>,
}

/// A damaged log was cut back to its sound beginning.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LogSalvaged {
    pub actor: Actor,
    /// The last event kept, and the chain's head there.
    pub kept: Seq,
    pub head: Digest,
    /// The folder in the store that holds the rest.
    pub moved_to: String,
    pub cause: String,
}

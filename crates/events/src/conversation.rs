//! A conversation of an agent that calls lanelog from its hooks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Actor, ChangedFile, Digest, Fact, FindingId, Keyed, Oid, RepoPath, Seq, SessionId, Settings,
    Since, TextRef, Timestamp, WorkSnapshot, WorktreeId, words,
};

/// How the worktree stood when a conversation began. None of it is the agent's doing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pin {
    pub head: Option<Oid>,
    pub reflog: Option<ReflogPlace>,
    /// In order of path.
    pub dirty: Vec<PinnedFile>,
    #[serde(default, with = "Since::<2, Option<PinnedRefs>>")]
    pub refs: Option<PinnedRefs>,
    /// The worktree's [`Unsettled::filed`], if there was any to take into account.
    #[serde(default, with = "Since::<2, Option<Seq>>")]
    pub heir_of: Option<Seq>,
}

/// What tells a later commit from one that was there already, where no reflog does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PinnedRefs {
    pub second: i64,
    /// Digests of the author, date and subject of the commits that are no older than that.
    pub recent: Vec<Digest>,
    pub stashes: Vec<Oid>,
}

/// The end of `HEAD`'s reflog, in a form that survives the expiry of old entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReflogPlace {
    pub second: i64,
    /// How many entries that second had.
    pub entries: u32,
    /// The size of its file, where it is one. While that is the same, `HEAD` has not moved.
    pub bytes: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PinnedFile {
    pub path: RepoPath,
    /// Absent for a file that was deleted or could not be read.
    pub digest: Option<Digest>,
    pub secrets: Vec<Keyed>,
    /// Short keyed digests of its lines, in order of value.
    pub lines: Vec<u32>,
}

impl Pin {
    /// Whether a changed file is still as it was when it was pinned.
    pub fn has(&self, file: &ChangedFile) -> bool {
        self.file(&file.path)
            .is_some_and(|pinned| pinned.digest == file.content.digest())
    }

    pub fn file(&self, path: &RepoPath) -> Option<&PinnedFile> {
        self.dirty
            .binary_search_by(|file| file.path.cmp(path))
            .ok()
            .map(|index| &self.dirty[index])
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ConversationPinned {
    pub pin: Fact<Pin>,
    /// Absent when lanelog first heard of the conversation after the agent had begun to work.
    pub tree: Option<Digest>,
    pub settings: Fact<Settings>,
    /// It takes up a turn that was cut off, and `tree` is where that turn began.
    #[serde(default, with = "Since::<2, bool>")]
    pub is_carrying_on: bool,
    /// The repository's other worktrees. Absent if the agent may have made some already.
    #[serde(default, with = "Since::<2, Option<Vec<WorktreeId>>>")]
    pub worktrees: Option<Vec<WorktreeId>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PromptSubmitted {
    pub text: Option<TextRef>,
    /// The agent's own id for the turn.
    pub turn: Option<String>,
    /// The prompt is lanelog's last reply, handed back by the agent program.
    pub echo: bool,
    pub tree: Digest,
    /// The repository's other worktrees.
    #[serde(default, with = "Since::<2, Option<Vec<WorktreeId>>>")]
    pub worktrees: Option<Vec<WorktreeId>>,
    #[serde(default, with = "Since::<2, Option<WorkSnapshot>>")]
    pub snapshot: Option<WorkSnapshot>,
}

/// A person's prompt began a turn, and the count of send-backs starts again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TurnStarted {
    pub number: u32,
    pub turn: Option<String>,
    /// The tree that the turn's work is measured from.
    pub tree: Option<Digest>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ToolUsed {
    /// The files that the agent is about to read or write.
    pub paths: Vec<RepoPath>,
    /// The delivery for which the git guard refused its command.
    pub refused_by: Option<Seq>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stopper {
    Agent,
    /// The agent, while another that it started is still at work.
    Waiting,
    Subagent(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TurnEnded {
    pub actor: Actor,
    pub stopper: Stopper,
    pub turn: Option<String>,
    /// The agent program says that this is the turn's first stop.
    /// Absent where that cannot be trusted.
    pub first_stop: Option<bool>,
    pub last_words: Option<TextRef>,
    /// The digest of the settings that the files hold now.
    pub config: Digest,
    /// Something that the agent started is still running, and may yet write files.
    #[serde(default, with = "Since::<2, bool>")]
    pub has_background_work: bool,
    /// Those of its last words that say that tests pass.
    #[serde(default, with = "Since::<2, Option<String>>")]
    pub claim: Option<String>,
    /// The agent program takes no other turn, so it cannot be sent back.
    #[serde(default, with = "Since::<2, bool>")]
    pub cannot_go_on: bool,
}

words!(HookAction {
    SendBack = "send_back",
    LetStop = "let_stop",
    AddContext = "add_context",
});

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HookAnswered {
    pub action: HookAction,
    pub to_agent: Option<Speech>,
    pub to_person: Option<String>,
    /// What waits for the agent's next prompt.
    pub kept_for_later: Option<Speech>,
    /// The blockers that this send-back counts against.
    pub strikes: Vec<FindingId>,
    /// Files changed in this turn, and no check has seen them yet.
    pub checks_owed: bool,
    /// The tree once the checks had run.
    pub tree: Option<Digest>,
    /// The findings that `to_person` names.
    #[serde(default, with = "Since::<2, Vec<FindingId>>")]
    pub told_person: Vec<FindingId>,
}

/// Something to tell an agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Speech {
    pub message: String,
    pub said: Vec<FindingId>,
    /// The files that it asks the agent to read again.
    pub reread: Vec<RepoPath>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ConversationEnded {}

/// The conversation that a deferral in this worktree lasts for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OpenSessionChanged {
    pub worktree: WorktreeId,
    pub session: Option<SessionId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReloadRequested {
    pub actor: Actor,
    pub settings: Fact<Settings>,
}

/// Conversations that began before `seq` use these settings from now on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SettingsReloaded {
    pub worktree: WorktreeId,
    pub seq: Seq,
    pub settings: Fact<Settings>,
}

/// What an agent left standing in a worktree. The next one to begin there answers for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Unsettled {
    pub session: SessionId,
    /// The input that it was last changed by.
    pub filed: Seq,
    pub pin: Fact<Pin>,
    pub settings: Fact<Settings>,
    /// The values that the built-in scanner blocked.
    pub secrets: Fact<Vec<Keyed>>,
    /// The files with any other blocker.
    pub files: Fact<Vec<ChangedFile>>,
    pub cut_off: Option<CutOff>,
}

/// The conversation ended with work that no check had seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CutOff {
    pub at: Timestamp,
    /// The tree that this work is measured from.
    pub tree: Option<Digest>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct UnsettledChanged {
    pub worktree: WorktreeId,
    /// Absent once nothing stands.
    pub unsettled: Option<Unsettled>,
}

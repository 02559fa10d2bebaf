//! The worktrees that one conversation spans. It has a session in each that it has touched.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use lanelog_agents::hooks::HookCall;
use lanelog_engine::Part;
use lanelog_events::{Digest, Fact, Oid, Pin, PinnedRefs, SessionId, Settings, Via, WorktreeId};

use crate::Result;
use crate::gate::{Start, Tree};
use crate::recorder::Recorder;
use crate::workspace::Workspace;

/// How many words of one shell command are tried as ways into another worktree.
const WORDS_TRIED: usize = 2000;

pub(crate) fn session_of(call: &HookCall, worktree: &WorktreeId) -> SessionId {
    let conversation = &call.details.conversation;
    let digest = match call.agent.via() {
        Via::Command => Digest::of_value(&(call.agent.name, conversation, worktree)),
        released => Digest::of_value(&(released.id_tag(), conversation, worktree)),
    };
    SessionId::from_digest(&digest)
}

#[derive(Default)]
pub(super) struct Span {
    pub others: Vec<Other>,
    /// Absent unless the conversation was heard from before its agent began to work.
    pub origin: Option<Origin>,
}

/// Another worktree of the repository.
pub(super) struct Other {
    pub workspace: Workspace,
    pub standing: Standing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    /// The conversation has no session there.
    Untouched,
    /// Nor has it, and another conversation is open there.
    Taken,
    /// All that the conversation did there has been answered for.
    Settled,
    AwaitsStop,
}

/// How things stood before the agent began.
pub(super) struct Origin {
    worktrees: BTreeSet<WorktreeId>,
    pub settings: Fact<Settings>,
    pin: Fact<Pin>,
}

impl Span {
    pub fn read(here: &Workspace, recorder: &mut Recorder, call: &HookCall) -> Result<Self> {
        let others = here.repo.other_worktrees().into_iter();
        let others: Vec<Workspace> = others.map(|repo| here.in_worktree(repo)).collect();
        if others.is_empty() {
            return Ok(Self::default());
        }
        let all = || {
            others
                .iter()
                .chain([here])
                .map(|workspace| &workspace.worktree)
        };
        let sessions = all().map(|worktree| Part::Session(session_of(call, worktree)));
        let state = recorder.read(&Vec::from_iter(sessions))?;
        let conversation_in = |worktree: &WorktreeId| {
            state
                .sessions
                .get(&session_of(call, worktree))?
                .conversation
                .as_ref()
        };

        let mut origin: Option<Origin> = None;
        for worktree in all() {
            let Some(conversation) = conversation_in(worktree) else {
                continue;
            };
            let Some(known) = conversation.other_worktrees() else {
                continue;
            };
            let origin = origin.get_or_insert_with(|| Origin {
                worktrees: BTreeSet::new(),
                settings: conversation.settings(state.worktree(worktree)).clone(),
                pin: conversation.pin.clone(),
            });
            origin
                .worktrees
                .extend(known.iter().chain([worktree]).cloned());
        }
        let other = |workspace: Workspace| {
            let standing = match conversation_in(&workspace.worktree) {
                Some(conversation) if conversation.awaits_stop() => Standing::AwaitsStop,
                Some(_) => Standing::Settled,
                None => Standing::Untouched,
            };
            Other {
                workspace,
                standing,
            }
        };
        let mut span = Self {
            others: others.into_iter().map(other).collect(),
            origin,
        };
        for other in &mut span.others {
            let worktree = &other.workspace.worktree;
            let is_new = span
                .origin
                .as_ref()
                .is_some_and(|origin| origin.is_new(worktree));
            if is_new
                && other.standing == Standing::Untouched
                && recorder.read_worktree(worktree)?.open_session.is_some()
            {
                other.standing = Standing::Taken;
            }
        }
        Ok(span)
    }

    pub fn ids(&self) -> Vec<WorktreeId> {
        self.others
            .iter()
            .map(|other| other.workspace.worktree.clone())
            .collect()
    }

    /// Those in which the conversation has a session.
    pub fn joined(&self) -> Vec<&Workspace> {
        let is_joined =
            |other: &&Other| matches!(other.standing, Standing::Settled | Standing::AwaitsStop);
        self.others
            .iter()
            .filter(is_joined)
            .map(|other| &other.workspace)
            .collect()
    }

    /// Those that the turn has touched, or has made.
    pub fn to_gate(&self) -> Result<Vec<&Workspace>> {
        let mut touched = Vec::new();
        for Other {
            workspace,
            standing,
        } in &self.others
        {
            let is_new = self
                .origin
                .as_ref()
                .is_some_and(|origin| origin.is_new(&workspace.worktree));
            let is_touched = match standing {
                Standing::AwaitsStop => true,
                Standing::Untouched => is_new && !workspace.repo.is_lanelogs()?,
                Standing::Taken | Standing::Settled => false,
            };
            if is_touched {
                touched.push(workspace);
            }
        }
        Ok(touched)
    }

    /// Those that a tool is about to reach into, and that are not yet awaited. A word of a shell
    /// command may be relative to any of the folders.
    pub fn reached(
        &self,
        here: &Workspace,
        words: &[&str],
        folders: &BTreeSet<&Path>,
    ) -> Result<Vec<&Workspace>> {
        let mut roots = BTreeSet::new();
        for word in words.iter().take(WORDS_TRIED) {
            for folder in folders {
                let path = resolved(&folder.join(word));
                let all = self
                    .others
                    .iter()
                    .map(|other| other.workspace.root())
                    .chain([here.root()]);
                // One worktree may lie inside another.
                roots.extend(all.filter(|root| path.starts_with(root)).max());
            }
        }
        let mut reached = Vec::new();
        for Other {
            workspace,
            standing,
        } in &self.others
        {
            if roots.contains(workspace.root())
                && *standing != Standing::AwaitsStop
                && !workspace.repo.is_lanelogs()?
            {
                reached.push(workspace);
            }
        }
        Ok(reached)
    }
}

/// With links followed, as far as the path exists.
fn resolved(path: &Path) -> PathBuf {
    let depth = path
        .components()
        .filter(|part| *part != Component::RootDir)
        .count();
    let mut ancestors = path.ancestors().skip(depth.saturating_sub(DEEPEST_FOLDER));
    ancestors
        .find_map(|folder| folder.canonicalize().ok())
        .unwrap_or_default()
}

/// Keeps a word that is all slashes from taking long.
const DEEPEST_FOLDER: usize = 64;

impl Origin {
    pub fn is_new(&self, worktree: &WorktreeId) -> bool {
        !self.worktrees.contains(worktree)
    }

    /// For a worktree that was made during the conversation. All in it is the agent's doing.
    pub fn start_of_new(&self, workspace: &Workspace) -> Result<Start> {
        workspace.record().load(&self.pin)?;
        let repo = &workspace.repo;
        // No check may have seen a commit that was made meanwhile, so it is no place to start from.
        let was_there = |commit: &Oid| {
            self.pin
                .refs
                .as_ref()
                .is_none_or(|refs| repo.was_there(commit, refs))
        };
        let head = repo
            .first_head()
            .filter(was_there)
            .or(self.pin.head.clone());
        let refs: Option<PinnedRefs> = self.pin.refs.clone();
        let tree = Tree {
            head: head.clone(),
            ..Tree::default()
        }
        .digest();
        Ok(Start::from_pin(
            Pin {
                head,
                refs,
                ..Pin::default()
            },
            Some(tree),
        ))
    }
}

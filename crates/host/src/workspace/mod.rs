//! Where lanelog works, and for whom. A workspace never changes; another worktree is another one.

mod policy;
mod variables;

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use lanelog_agents::hooks::HookCaller;
use lanelog_events::store::{Record, Store};
use lanelog_events::{
    Actor, ActorKind, Berth, Environment, Fact, Key, LaneTerms, Oid, Rules, RunTerms, SessionId,
    SessionKind, SessionStarted, Settings, TextRef, Via, WorktreeId, store,
};
use lanelog_scan::secrets::Redactor;
use lanelog_system::claim::Claim;
use lanelog_system::git::{self, Repo};

use crate::config::{ConfigTexts, RunSettings};
use crate::{Error, ErrorCode, Result, doctor};

pub struct Options {
    /// Any folder in the worktree.
    pub directory: PathBuf,
    /// The repository's own when absent.
    pub store: Option<PathBuf>,
    /// The person's own when absent.
    pub policy: Option<PathBuf>,
    /// The lanelog binary, which is started as the keeper of each child process.
    pub keeper: PathBuf,
    /// Told from the environment when absent.
    pub actor: Option<ActorKind>,
    /// Whether a gate is to follow, so that git can be set to work at once.
    pub will_gate: bool,
}

#[derive(Clone)]
pub(crate) struct Workspace {
    pub repo: Repo,
    /// The folder that lanelog was started in.
    pub directory: PathBuf,
    pub store: Store,
    pub key: Key,
    pub worktree: WorktreeId,
    pub actor: Actor,
    pub redactor: Redactor,
    pub keeper: PathBuf,
    /// Set when the worktree is one that lanelog made.
    pub own: Option<OwnWorktree>,
    /// The git folders of the other worktrees that the same agent works in.
    pub allies: Vec<PathBuf>,
    named_policy_file: Option<PathBuf>,
}

/// A worktree that lanelog made, for a run, a lane or a candidate.
#[derive(Clone)]
pub(crate) struct OwnWorktree {
    pub berth: Berth,
    pub settings: Fact<Settings>,
    pub lane: Option<LaneTerms>,
}

impl OwnWorktree {
    /// It holds the worktree's data, and its agent's state.
    pub fn private_folder(&self) -> &Path {
        Path::new(&self.berth.folder)
    }

    /// Whether a check of this worktree's is on trial in the person's checkout.
    pub fn is_visiting(&self, workspace: &Workspace) -> bool {
        workspace.root() == Path::new(&self.berth.origin)
    }

    pub fn data_folder(&self) -> PathBuf {
        self.private_folder().join("data")
    }
}

pub fn actor_kind() -> Result<ActorKind> {
    match std::env::var("LANELOG_ACTOR").unwrap_or_default().as_str() {
        "" if lanelog_agents::is_marked_as_agent() => Ok(ActorKind::Agent),
        "" | "human" => Ok(ActorKind::Human),
        "agent" => Ok(ActorKind::Agent),
        _ => Err(
            Error::new(ErrorCode::Usage, "LANELOG_ACTOR must be `human` or `agent`")
                .hint("correct it, or unset it"),
        ),
    }
}

fn is_own_store(repo: &Repo, store: &Path) -> bool {
    let own = repo.own_store();
    store == own || store.canonicalize().is_ok_and(|real| real == own)
}

impl Workspace {
    pub fn open(options: Options) -> Result<Self> {
        let directory = &options.directory;
        let discovery = Repo::start_discovery(directory)?;
        let identity = git::start_identity(directory)?;
        let repo = Repo::discovered(directory, discovery)?;
        Self::in_repo(repo, identity.identity(), &options)
    }

    /// The workspace of a folder whose store is there already, found without git. So its actor has no
    /// identity, until [`Self::identified`].
    pub fn on_record(options: &Options) -> Option<Self> {
        let repo = Repo::nearest(&options.directory)?;
        let store = options.store.clone().unwrap_or(repo.own_store());
        store
            .join("key")
            .exists()
            .then(|| Self::in_repo(repo, None, options).ok())?
    }

    pub fn identified(mut self) -> Self {
        if self.actor.identity.is_none() {
            self.actor.identity = git::start_identity(&self.directory)
                .ok()
                .and_then(git::Running::identity);
        }
        self
    }

    fn in_repo(repo: Repo, identity: Option<String>, options: &Options) -> Result<Self> {
        let store = Store::at(options.store.clone().unwrap_or(repo.own_store()));
        let worktree = repo.worktree_id(is_own_store(&repo, store.root()));
        let key = store.key()?;
        let actor = Actor {
            kind: options.actor.map_or_else(actor_kind, Ok)?,
            identity,
            terminal: std::io::stdin().is_terminal() || std::io::stderr().is_terminal(),
        };
        Ok(Self {
            repo,
            directory: options.directory.clone(),
            redactor: Redactor::new(key.clone()).remembering_in(store.root().join("secrets-seen")),
            store,
            key,
            worktree,
            actor,
            keeper: options.keeper.clone(),
            own: None,
            allies: Vec::new(),
            named_policy_file: options.policy.clone(),
        })
    }

    /// The workspace of a worktree that lanelog has just made.
    pub fn in_own_worktree(&self, repo: Repo, own: OwnWorktree) -> Self {
        Self {
            own: Some(own),
            ..self.in_worktree(repo)
        }
    }

    /// The workspace of another worktree of the same repository.
    pub fn in_worktree(&self, repo: Repo) -> Self {
        let worktree = repo.worktree_id(is_own_store(&repo, self.store.root()));
        Self {
            repo,
            worktree,
            own: None,
            ..self.clone()
        }
    }

    /// The workspace in which a run works.
    pub fn of_run(&self, worktree: &WorktreeId, terms: &RunTerms) -> Self {
        let is_here = *worktree == self.worktree && terms.workplace.berth.is_none();
        let repo = if is_here {
            self.repo.clone()
        } else {
            self.repo.at(&terms.workplace)
        };
        let mut own = terms.workplace.berth.clone().map(|berth| OwnWorktree {
            berth,
            settings: terms.settings.clone(),
            lane: terms.lane.clone(),
        });
        let has_moved = repo.git_dir != Path::new(&terms.workplace.git_dir);
        if has_moved && let Some(own) = &mut own {
            own.berth.origin = repo.main_checkout().to_string_lossy().into_owned();
            if let Some(lane) = &mut own.lane {
                lane.logs = self
                    .store
                    .root()
                    .join("logs")
                    .to_string_lossy()
                    .into_owned();
            }
        }
        Self {
            repo,
            worktree: worktree.clone(),
            own,
            ..self.clone()
        }
    }

    pub fn root(&self) -> &Path {
        &self.repo.root
    }

    /// The branch of a worktree of lanelog's. Empty in any other.
    pub fn branch(&self) -> &str {
        self.own.as_ref().map_or("", |own| &own.berth.branch)
    }

    pub fn record(&self) -> &dyn Record {
        &self.store
    }

    pub fn claims_folder(&self) -> PathBuf {
        self.store.root().join("claims")
    }

    /// `None` while another process or handle has it.
    pub fn try_claim(&self, name: &str) -> Result<Option<Claim>> {
        Ok(Claim::attempt(&self.claims_folder(), name)?)
    }

    /// Outside text, redacted and stored.
    pub fn keep_text(&self, words: &str) -> Result<TextRef> {
        self.learn_variables_at_root();
        Ok(self.store.put_text(&self.redactor.redact(words))?)
    }

    /// Settings as they would be recorded.
    pub fn settings_in(&self, texts: &ConfigTexts) -> Result<Fact<Settings>> {
        texts
            .redacted_settings(&self.key, &self.redactor)
            .map(Fact::new)
    }

    pub fn settings_at(&self, commit: &Oid) -> Result<Fact<Settings>> {
        self.settings_in(&ConfigTexts::in_commit(&self.repo, commit)?)
    }

    /// The working tree's settings.
    pub fn settings(&self) -> Result<Fact<Settings>> {
        self.settings_in(&ConfigTexts::in_tree(self.root())?)
    }

    /// A broken configuration leaves the built-in scanner at work, and the verdict unverified.
    pub fn settings_or_problem(&self) -> Fact<Settings> {
        self.settings().unwrap_or_else(|error| {
            Fact::new(Settings {
                checks_problem: Some(error.message),
                record_prompts: false,
                ..Settings::default()
            })
        })
    }

    pub fn run_settings(&self) -> Result<RunSettings> {
        ConfigTexts::in_tree(self.root())?.run_settings()
    }

    pub fn new_session(&self) -> Result<SessionId> {
        let random = store::random().map_err(Error::io(self.store.root()))?;
        Ok(SessionId::from_digest(&random))
    }

    pub fn environment(&self) -> Environment {
        Environment {
            providers: self.provider_ids(),
            ..doctor::environment()
        }
    }

    /// The opening of a session that a command starts.
    pub fn session_started(&self, kind: SessionKind) -> SessionStarted {
        SessionStarted {
            kind,
            via: Via::Command,
            actor: self.actor.clone(),
            worktree: self.worktree.clone(),
            environment: self.environment(),
            agent: None,
            rules: Rules::CURRENT,
        }
    }

    /// The opening of a session that a hook starts.
    pub fn hook_session_started(&self, kind: SessionKind, caller: HookCaller) -> SessionStarted {
        SessionStarted {
            via: caller.via(),
            agent: caller.agent_name(),
            ..self.session_started(kind)
        }
    }
}

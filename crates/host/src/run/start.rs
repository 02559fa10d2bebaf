//! Settles a run's terms, and opens its session.

use std::path::PathBuf;

use lanelog_engine::Part;
use lanelog_engine::run::{Policy, admit};
use lanelog_events::*;

use crate::config::{ConfigTexts, RunSettings, user_folder};
use crate::files::{create_private_folder, which};
use crate::{Error, ErrorCode, Host, Result, sandbox};

/// What is absent comes from the configuration and the policy.
#[derive(Clone, Default)]
pub struct RunOptions {
    pub agent: Option<String>,
    pub model: Option<String>,
    /// `human`, `caller`, or a named policy.
    pub approval: Option<String>,
    /// Work on a branch and in a worktree of its own, and deliver a commit.
    pub worktree: bool,
    pub max_rounds: Option<u32>,
    pub max_time: Option<Millis>,
    pub max_tokens: Option<u64>,
    pub max_cost: Option<Usd>,
    /// The same key names the same run.
    pub key: Option<String>,
}

pub struct Started {
    pub session: SessionId,
    /// False when the key named a run that there was already.
    pub is_new: bool,
}

impl Host {
    /// The run is idle until it is sent a request. This host carries it.
    pub fn start_run(&mut self, options: &RunOptions) -> Result<Started> {
        let keyed = |key: &String| Ok(SessionId::from_digest(&Digest::of_value(&(SessionKind::Run, key))));
        let session = options.key.as_ref().map_or_else(|| self.new_session(), keyed)?;
        loop {
            let is_held = self.hold(session)?;
            if self.runtime.read(&[Part::Session(session)])?.sessions.contains_key(&session) {
                self.carried = None;
                return Ok(Started { session, is_new: false });
            }
            if is_held {
                break;
            }
            std::thread::sleep(super::watch::POLL);
        }

        let (settings, configured) =
            (self.settings()?, ConfigTexts::in_tree(&self.repo.root)?.run_settings()?);
        let (mut agent, idle) = self.choose_agent(&configured, options.agent.as_deref())?;
        agent.model = options.model.clone().or(agent.model);
        let budgets =
            Budgets { time: options.max_time, tokens: options.max_tokens, cost: options.max_cost, idle };
        admit(&agent, &budgets)?;
        self.check_policy(&settings)?;
        let approval = choose_approval(&self.policy()?.approvals, options.approval.as_deref())?;
        let report = sandbox::report(&settings.sandbox, !options.worktree);
        let (confined, agents) =
            (report.available, self.agents_found(&configured, |found| found.name == agent.name));
        let environment = Environment { sandbox: Some(report), agents, ..self.environment() };
        agent.command.iter_mut().chain(&mut agent.args).for_each(|word| *word = self.redactor.redact(word));

        let terms = RunTerms {
            actor: self.actor.clone(),
            agent,
            approval,
            approval_named: options.approval.is_some(),
            max_rounds: options.max_rounds.unwrap_or(configured.max_rounds),
            budgets,
            workplace: self.take_workplace(session, options.worktree)?,
            confined,
            key: options.key.as_ref().map(|key| self.redactor.line(key, 200)),
            settings,
        };
        let started = SessionStarted {
            kind: SessionKind::Run,
            via: Via::Command,
            actor: self.actor.clone(),
            worktree: self.worktree.clone(),
            environment,
        };
        crate::admin::unless_refused(
            self.commit(session, vec![Body::SessionStarted(started), Body::RunRequested(terms)])?,
        )?;
        Ok(Started { session, is_new: true })
    }

    /// The one that is named, or else the only one that is configured, or else the first known one on the PATH.
    fn choose_agent(&self, settings: &RunSettings, asked: Option<&str>) -> Result<(AgentSpec, Millis)> {
        let name = asked.or(settings.agent.as_deref());
        let is_meant = |(agent, _): &&(AgentSpec, Millis)| match name {
            Some(name) => agent.name == name,
            None => {
                settings.configured == 1
                    || (settings.configured == 0 && which(&agent.command[0], &self.repo.root).is_some())
            }
        };
        settings.agents.iter().find(is_meant).cloned().ok_or_else(|| {
            let names = text::list(settings.agents.iter().map(|(agent, _)| &agent.name));
            let message = name.map_or("no agent was named, and none stands out".to_owned(), |name| {
                format!("there is no agent `{}`", text::line(name, 80))
            });
            Error::new(ErrorCode::UnknownAgent, message)
                .hint(format!("name one with --agent ({names}), or add [agents.NAME] to lanelog.toml"))
        })
    }

    /// A private folder for this repository, among the person's state.
    pub(crate) fn state_folder(&self, kind: &str) -> Result<PathBuf> {
        let homeless = || {
            Error::new(ErrorCode::Io, "there is no home folder for the worktree")
                .hint("set HOME or XDG_STATE_HOME")
        };
        let repository = Digest::of(self.repo.common_dir.as_os_str().as_encoded_bytes());
        let folder = user_folder("XDG_STATE_HOME", ".local/state")
            .ok_or_else(homeless)?
            .join(kind)
            .join(format!("{repository:.8}"));
        create_private_folder(&folder).and_then(|()| folder.canonicalize()).map_err(Error::io(&folder))
    }

    fn take_workplace(&mut self, session: SessionId, is_own_worktree: bool) -> Result<Workplace> {
        let branch = is_own_worktree.then(|| format!("lanelog/{session}"));
        match &branch {
            // Not below the checkout, where tools would take it for a part of that, nor in `.git`, which agents refuse to edit.
            Some(branch) => {
                let head = self
                    .repo
                    .commit("HEAD")
                    .map_err(|error| error.hint("a worktree starts from a commit; make one first"))?;
                self.repo = self.repo.add_worktree(
                    &self.state_folder("worktrees")?.join(session.to_string()),
                    branch,
                    &head,
                )?;
                self.worktree = self.repo.worktree_id(self.store.root() == self.repo.own_store());
            }
            None => self.occupy_checkout(session)?,
        }
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        Ok(Workplace { root: text(&self.repo.root), git_dir: text(&self.repo.git_dir), branch })
    }
}

fn choose_approval(policy: &Policy, asked: Option<&str>) -> Result<ApprovalPolicy> {
    policy.approval(asked).ok_or_else(|| {
        let name = text::line(asked.or(policy.default.as_deref()).unwrap_or_default(), 80);
        let known = text::list(Policy::BUILT_IN.into_iter().chain(policy.rules.keys().map(String::as_str)));
        Error::new(ErrorCode::UnknownPolicy, format!("there is no approval policy `{name}`"))
            .hint(format!("there are {known}; more go in policy.toml, as [approvals.NAME]"))
    })
}

//! Settles a run's terms, and opens its session.

use std::path::PathBuf;

use lanelog_engine::run::{Policy, admit};
use lanelog_engine::{Part, PathMatcher};
use lanelog_events::*;

use crate::config::{ConfigTexts, RunSettings};
use crate::files::which;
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

/// Where a run that belongs to a plan works.
pub(crate) struct Placement {
    pub name: String,
    /// The commit that its settings come from.
    pub base: Oid,
    pub start: Oid,
    pub merges: Vec<(LaneId, Oid)>,
    pub lane: Option<LaneTerms>,
}

impl RunOptions {
    pub(crate) fn budgets(&self, idle: Millis) -> Budgets {
        Budgets {
            time: self.max_time,
            tokens: self.max_tokens,
            cost: self.max_cost,
            idle,
        }
    }

    pub(crate) fn unbudgeted(&self) -> Self {
        Self {
            max_time: None,
            max_tokens: None,
            max_cost: None,
            ..self.clone()
        }
    }
}

impl Host {
    /// The run is idle until it is sent a request. This host carries it.
    pub fn start_run(&mut self, options: &RunOptions) -> Result<Started> {
        let keyed = |key: &String| {
            Ok(SessionId::from_digest(&Digest::of_value(&(
                SessionKind::Run.id_tag(),
                key,
            ))))
        };
        self.start_at(
            options
                .key
                .as_ref()
                .map_or_else(|| self.new_session(), keyed)?,
            options,
            None,
        )
    }

    pub(crate) fn start_at(
        &mut self,
        session: SessionId,
        options: &RunOptions,
        mut placement: Option<Placement>,
    ) -> Result<Started> {
        loop {
            let is_held = self.hold(session)?;
            if self
                .runtime
                .read(&[Part::Session(session)])?
                .sessions
                .contains_key(&session)
            {
                self.carried = None;
                return Ok(Started {
                    session,
                    is_new: false,
                });
            }
            if is_held {
                break;
            }
            std::thread::sleep(super::watch::POLL);
        }

        let in_tree = ConfigTexts::in_tree(&self.repo.root)?;
        let in_base = placement
            .as_ref()
            .map(|placement| ConfigTexts::in_commit(&self.repo, &placement.base))
            .transpose()?;
        let texts = in_base.as_ref().unwrap_or(&in_tree);
        let settings = Fact::new(texts.redacted_settings(&self.key, &self.redactor)?);
        let configured = in_tree.run_settings()?;
        let manifest_path = texts.checks_file()?.map(str::to_owned);
        let lane = placement
            .as_mut()
            .and_then(|placement| placement.lane.as_mut())
            .map(|lane| LaneTerms {
                manifest_path,
                ..lane.clone()
            });
        let is_apart = options.worktree || placement.is_some();
        let approval_name = placement
            .as_ref()
            .map(|_| "on-green")
            .or(options.approval.as_deref());
        let (mut agent, idle) = self.choose_agent(&configured, options.agent.as_deref())?;
        agent.model = options.model.clone().or(agent.model);
        let budgets = options.budgets(idle);
        admit(&agent, &budgets)?;
        self.check_policy(&settings)?;
        let approval = choose_approval(&self.policy()?.approvals, approval_name)?;
        let report = sandbox::report(&settings.sandbox, !is_apart);
        let confined = report.available;
        let agents = self.agents_found(&configured, |found| found.name == agent.name);
        let environment = Environment {
            sandbox: Some(report),
            agents,
            ..self.environment()
        };
        agent
            .command
            .iter_mut()
            .chain(&mut agent.args)
            .for_each(|word| *word = self.redactor.redact(word));

        let terms = RunTerms {
            actor: self.actor.clone(),
            agent,
            approval,
            approval_named: approval_name.is_some(),
            max_rounds: options.max_rounds.unwrap_or(configured.max_rounds),
            budgets,
            workplace: self.take_workplace(session, is_apart, placement, &settings)?,
            agent_confined: is_apart && sandbox::is_available(),
            lane,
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
            rules: Rules::CURRENT,
            agent: None,
        };
        crate::admin::unless_refused(self.commit(
            session,
            vec![Body::SessionStarted(started), Body::RunRequested(terms)],
        )?)?;
        Ok(Started {
            session,
            is_new: true,
        })
    }

    /// The one that is named, or else the only one that is configured, or else the first known one on the PATH.
    pub(crate) fn choose_agent(
        &self,
        settings: &RunSettings,
        asked: Option<&str>,
    ) -> Result<(AgentSpec, Millis)> {
        let name = asked.or(settings.agent.as_deref());
        let is_meant = |(agent, _): &&(AgentSpec, Millis)| match name {
            Some(name) => agent.name == name,
            None => {
                settings.configured == 1
                    || (settings.configured == 0
                        && which(&agent.command[0], &self.repo.root).is_some())
            }
        };
        settings
            .agents
            .iter()
            .find(is_meant)
            .cloned()
            .ok_or_else(|| {
                let names = text::list(settings.agents.iter().map(|(agent, _)| &agent.name));
                let message = name.map_or(
                    "no agent was named, and none stands out".to_owned(),
                    |name| format!("there is no agent `{}`", text::line(name, 80)),
                );
                Error::new(ErrorCode::UnknownAgent, message).hint(format!(
                    "name one with --agent ({names}), or add [agents.NAME] to lanelog.toml"
                ))
            })
    }

    fn take_workplace(
        &mut self,
        session: SessionId,
        is_apart: bool,
        placement: Option<Placement>,
        settings: &Fact<Settings>,
    ) -> Result<Workplace> {
        let berth = match placement {
            Some(Placement {
                name,
                start,
                merges,
                lane,
                ..
            }) => {
                let berth = self.moor(&name, &format!("{name}-{session}"), &start, settings)?;
                let shared = PathMatcher::of(&lane.map(|lane| lane.shared).unwrap_or_default());
                for (lane, commit) in merges {
                    let files = self.repo.merge(
                        &berth.branch,
                        &commit,
                        &format!("Merge lane {lane}"),
                        &|path| shared.matches(path),
                    )?;
                    if !files.is_empty() {
                        return Err(Error::new(
                            ErrorCode::Git,
                            format!(
                                "the work of {lane} conflicts with that of another lane that it \
                                 comes after, in {}",
                                text::sample(&files, 8)
                            ),
                        ));
                    }
                }
                Some(berth)
            }
            None if is_apart => {
                let head = self.repo.commit("HEAD").map_err(|error| {
                    error.hint("a worktree starts from a commit; make one first")
                })?;
                Some(self.moor(&session.to_string(), &session.to_string(), &head, settings)?)
            }
            None => self.occupy_checkout(session).map(|()| None)?,
        };
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        Ok(Workplace {
            root: text(&self.repo.root),
            git_dir: text(&self.repo.git_dir),
            berth,
        })
    }
}

fn choose_approval(policy: &Policy, asked: Option<&str>) -> Result<ApprovalPolicy> {
    policy.approval(asked).ok_or_else(|| {
        let name = text::line(asked.or(policy.default.as_deref()).unwrap_or_default(), 80);
        let known = text::list(
            Policy::BUILT_IN
                .into_iter()
                .chain(policy.rules.keys().map(String::as_str)),
        );
        Error::new(
            ErrorCode::UnknownPolicy,
            format!("there is no approval policy `{name}`"),
        )
        .hint(format!(
            "there are {known}; more go in policy.toml, as [approvals.NAME]"
        ))
    })
}

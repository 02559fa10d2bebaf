//! Settles a run's terms, and opens its session.

use lanelog_engine::PathMatcher;
use lanelog_engine::internal::PLAN_APPROVAL;
use lanelog_engine::run::{Policy, admit};
use lanelog_events::{
    AgentName, ApprovalPolicy, Body, Budgets, Environment, LaneId, LaneTerms, Millis, Oid,
    RepoPath, RunTerms, SessionId, SessionKind, SessionStarted, Usd, Workplace, text,
};
use lanelog_system::sandbox;

use super::handle::{claim_checkout, session_claim};
use super::watch::POLL;
use super::{CommitOptions, RunContext, RunHandle, agents_found, choose_agent};
use crate::config::ConfigTexts;
use crate::launcher::Launcher;
use crate::recorder::{Recorder, unless_refused};
use crate::workspace::Workspace;
use crate::worktree::{self, Made, NewWorktree, recorded_path};
use crate::{Error, ErrorCode, Result};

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

impl RunHandle {
    /// A new run is idle until it is sent a request, and this handle carries it.
    /// Where the session has begun already, it is only opened. The flag says whether it is new.
    pub fn start(
        origin: &Workspace,
        session: SessionId,
        options: &RunOptions,
        commit: &CommitOptions,
        placement: Option<Placement>,
        context: RunContext,
    ) -> Result<(Self, bool)> {
        let mut recorder = Recorder::open(&origin.store, context.observer.clone())?;
        let claim = loop {
            let claim = origin.try_claim(&session_claim(session))?;
            if recorder.read_session(session)?.is_some() {
                return Ok((Self::open(origin, session, context)?, false));
            }
            match claim {
                Some(claim) => break claim,
                None => std::thread::sleep(POLL),
            }
        };
        let cutoff = context.cutoff();
        let launcher = Launcher::new(origin, &cutoff);
        let commit_message = commit.admit(origin, options.worktree || placement.is_some())?;
        let (mut terms, environment) = settle_terms(launcher, options, placement.as_ref())?;
        terms.commit_message = commit_message;
        let made = match placement {
            Some(placement) => Some(make_plan_worktree(launcher, session, placement, &terms)?),
            None if options.worktree => Some(make_run_worktree(
                launcher,
                session,
                commit.branch.as_deref(),
                &terms,
            )?),
            None => None,
        };
        let mut checkout = None;
        let workspace = match &made {
            Some(made) => made.workspace.clone(),
            None => {
                checkout = Some(claim_checkout(origin, session)?);
                origin.clone()
            }
        };
        terms.workplace = workplace_of(&workspace);
        let started = SessionStarted {
            environment,
            ..workspace.session_started(SessionKind::Run)
        };
        let started = SessionStarted {
            agent: Some(AgentName::new(&terms.agent.name)),
            ..started
        };
        let opening = vec![Body::SessionStarted(started), Body::RunRequested(terms)];
        unless_refused(recorder.commit(session, opening)?)?;
        let handle = Self::new(workspace, recorder, session, context);
        Ok((
            Self {
                claim: Some(claim),
                checkout,
                ..handle
            },
            true,
        ))
    }
}

fn workplace_of(workspace: &Workspace) -> Workplace {
    Workplace {
        root: recorded_path(workspace.root()),
        git_dir: recorded_path(&workspace.repo.git_dir),
        berth: workspace.own.as_ref().map(|own| own.berth.clone()),
    }
}

/// Refuses what could only fail, before any worktree is made. The workplace is still the origin's.
fn settle_terms(
    launcher: Launcher,
    options: &RunOptions,
    placement: Option<&Placement>,
) -> Result<(RunTerms, Environment)> {
    let origin = launcher.workspace;
    let texts = match placement {
        Some(placement) => ConfigTexts::in_commit(&origin.repo, &placement.base)?,
        None => ConfigTexts::in_tree(origin.root())?,
    };
    let settings = origin.settings_in(&texts)?;
    let configured = origin.run_settings()?;
    let mut lane = placement.and_then(|placement| placement.lane.clone());
    if let Some(lane) = &mut lane {
        lane.manifest_path = texts.checks_file()?.map(str::to_owned);
    }

    let (mut agent, idle) = choose_agent(origin, &configured, options.agent.as_deref())?;
    agent.model = options.model.clone().or(agent.model);
    let budgets = options.budgets(idle);
    admit(&agent, &budgets)?;
    origin.check_policy(&settings)?;
    let approval_name = match placement {
        Some(_) => Some(PLAN_APPROVAL),
        None => options.approval.as_deref(),
    };
    let approval = choose_approval(&origin.policy()?.approvals, approval_name)?;

    let has_own_worktree = options.worktree || placement.is_some();
    let report = sandbox::report(&settings.sandbox, !has_own_worktree);
    let agents = agents_found(launcher, &configured, &|found| found.name == agent.name);
    for word in agent.command.iter_mut().chain(&mut agent.args) {
        *word = origin.redactor.redact(word);
    }
    let terms = RunTerms {
        actor: origin.actor.clone(),
        agent,
        approval,
        approval_named: approval_name.is_some(),
        max_rounds: options.max_rounds.unwrap_or(configured.max_rounds),
        budgets,
        workplace: workplace_of(origin),
        confined: report.available,
        agent_confined: has_own_worktree && sandbox::is_available(),
        lane,
        key: options
            .key
            .as_ref()
            .map(|key| origin.redactor.line(key, 200)),
        settings,
        commit_message: None,
    };
    Ok((
        terms,
        Environment {
            sandbox: Some(report),
            agents,
            ..origin.environment()
        },
    ))
}

fn make_run_worktree(
    launcher: Launcher,
    session: SessionId,
    branch: Option<&str>,
    terms: &RunTerms,
) -> Result<Made> {
    let head = launcher.workspace.repo.commit("HEAD");
    let head =
        head.map_err(|error| error.hint("a worktree starts from a commit; make one first"))?;
    let name = session.to_string();
    let new = NewWorktree {
        name: &name,
        label: &name,
        branch,
        start: &head,
        settings: &terms.settings,
        lane: None,
    };
    worktree::make(launcher, new)
}

/// It starts with the work of the lanes that it comes after.
fn make_plan_worktree(
    launcher: Launcher,
    session: SessionId,
    placement: Placement,
    terms: &RunTerms,
) -> Result<Made> {
    let new = NewWorktree {
        name: &placement.name,
        label: &format!("{}-{session}", placement.name),
        branch: None,
        start: &placement.start,
        settings: &terms.settings,
        lane: terms.lane.clone(),
    };
    let made = worktree::make(launcher, new)?;
    merge_earlier_lanes(&made.workspace, placement.merges, terms)
        .inspect_err(|_| made.take_back(launcher))?;
    Ok(made)
}

fn merge_earlier_lanes(
    workspace: &Workspace,
    merges: Vec<(LaneId, Oid)>,
    terms: &RunTerms,
) -> Result<()> {
    let shared = PathMatcher::of(terms.lane.as_ref().map_or(&[], |lane| &lane.shared));
    for (lane, commit) in merges {
        let message = format!("Merge lane {lane}");
        let is_settled = |path: &RepoPath| shared.matches(path);
        let conflicts = workspace
            .repo
            .merge(workspace.branch(), &commit, &message, &is_settled)?;
        if !conflicts.is_empty() {
            let message = format!(
                "the work of {lane} conflicts with that of another lane that it comes after, in {}",
                text::sample(&conflicts, 8)
            );
            return Err(Error::new(ErrorCode::Git, message));
        }
    }
    Ok(())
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

//! One run, in its own workspace, with the claims of the process that carries it.

use std::path::Path;

use lanelog_engine::run::Run;
use lanelog_events::{
    Body, Digest, Event, Interrupted, Interruption, SessionId, Stage, Task, Timestamp, WorktreeId,
};
use lanelog_system::claim::Claim;
use lanelog_system::process::{Stop, end_marked};

use super::{RunStatus, SESSION_VARIABLE};
use crate::launcher::{Cutoff, Launcher};
use crate::provider::WarmProviders;
use crate::recorder::{Observer, Recorder};
use crate::workspace::Workspace;
use crate::{Error, ErrorCode, Result, now};

/// What a run's handle takes over from whoever opens it.
#[derive(Clone, Default)]
pub(crate) struct RunContext {
    pub observer: Observer,
    pub deadline: Option<std::time::Instant>,
    /// Present when nobody attends the run, and raised when no agent is to go on. The run is then
    /// left to be resumed, and so it is at Ctrl-C.
    pub halt: Option<Stop>,
}

impl RunContext {
    pub fn is_halted(&self) -> bool {
        self.halt.as_ref().is_some_and(Stop::is_set)
    }

    pub(super) fn cutoff(&self) -> Cutoff {
        Cutoff {
            deadline: self.deadline,
            stop: Stop::default(),
        }
    }
}

pub(crate) struct RunHandle {
    pub session: SessionId,
    pub(super) workspace: Workspace,
    pub(super) recorder: Recorder,
    pub(super) context: RunContext,
    pub(super) cutoff: Cutoff,
    pub(super) warm: WarmProviders,
    /// Held by the one handle that carries the run.
    pub(super) claim: Option<Claim>,
    /// Held while the run works in the person's own checkout.
    pub(super) checkout: Option<Claim>,
    pub(super) has_met_ctrl_c: bool,
}

pub(super) fn session_claim(session: SessionId) -> String {
    format!("session-{session}")
}

fn checkout_claim(workspace: &Workspace) -> String {
    format!("checkout-{:.16}", Digest::of_value(&workspace.worktree))
}

fn checkout_busy() -> Error {
    Error::new(
        ErrorCode::WorktreeBusy,
        "another run is at work in this worktree",
    )
    .hint("give this one its own with --worktree, or wait for the other")
}

/// Two agents in one checkout would each be gated on the other's work.
pub(crate) fn claim_checkout(workspace: &Workspace, session: SessionId) -> Result<Claim> {
    let claim = workspace
        .try_claim(&checkout_claim(workspace))?
        .ok_or_else(checkout_busy)?;
    Ok(claim.sign(&session.to_string())?)
}

fn read_run(
    workspace: &Workspace,
    recorder: &mut Recorder,
    id: SessionId,
) -> Result<(Run, WorktreeId)> {
    let session = recorder.read_session(id)?;
    let Some((session, run)) = session.and_then(|session| Some((session, session.run.as_ref()?)))
    else {
        return Err(
            Error::new(ErrorCode::NotFound, format!("session {id} is not a run"))
                .hint("`lanelog view sessions` lists the sessions and their kinds"),
        );
    };
    workspace.record().load(run)?;
    Ok((Run::clone(run), session.worktree.clone()))
}

impl RunHandle {
    pub(super) fn new(
        workspace: Workspace,
        recorder: Recorder,
        session: SessionId,
        context: RunContext,
    ) -> Self {
        Self {
            session,
            workspace,
            recorder,
            cutoff: context.cutoff(),
            context,
            warm: WarmProviders::default(),
            claim: None,
            checkout: None,
            has_met_ctrl_c: false,
        }
    }

    /// A run that has begun. `origin` is any workspace of its repository.
    pub fn open(origin: &Workspace, session: SessionId, context: RunContext) -> Result<Self> {
        let mut recorder = Recorder::open(&origin.store, context.observer.clone())?;
        let (run, worktree) = read_run(origin, &mut recorder, session)?;
        let workspace = origin.of_run(&worktree, &run.terms);
        // The recorded settings hold no secret, so any that a command needs is learned from the
        // files.
        let _ = origin.settings();
        let _ = workspace.settings();
        Ok(Self::new(workspace, recorder, session, context))
    }

    pub fn set_context(&mut self, context: RunContext) {
        self.cutoff.deadline = context.deadline;
        self.context = context;
    }

    /// The run as it is now.
    pub(super) fn run(&mut self) -> Result<Run> {
        let (run, _) = read_run(&self.workspace, &mut self.recorder, self.session)?;
        Ok(run)
    }

    pub(super) fn launcher(&self) -> Launcher<'_> {
        Launcher::new(&self.workspace, &self.cutoff)
    }

    pub(super) fn commit(&mut self, input: Body) -> Result<Vec<Event>> {
        self.recorder.commit_one(self.session, input)
    }

    pub fn is_carrier(&self) -> bool {
        self.claim.is_some()
    }

    /// Whether Ctrl-C has come while this handle carried the run.
    pub fn has_met_ctrl_c(&self) -> bool {
        self.has_met_ctrl_c
    }

    /// Makes this the run's carrier, unless another is. A task that nobody held was cut off.
    pub fn take_over(&mut self) -> Result<bool> {
        if self.is_carrier() {
            return Ok(true);
        }
        self.claim = self.workspace.try_claim(&session_claim(self.session))?;
        if !self.is_carrier() {
            return Ok(false);
        }
        let run = self.run()?;
        let repo = &self.workspace.repo;
        let has_moved = repo.git_dir != Path::new(&run.terms.workplace.git_dir);
        // The agent's and the checks' own git would look for the repository where it was.
        if has_moved && self.workspace.own.is_some() && repo.root.is_dir() {
            repo.relink()?;
        }
        if run.task.is_some() && !run.is_interrupted {
            end_marked(&format!("{SESSION_VARIABLE}={}", self.session));
            self.commit(Body::Interrupted(Interrupted {
                by: Interruption::Killed,
            }))?;
        }
        Ok(true)
    }

    /// Takes the person's checkout, if that is where the run works. Any but the carrier only looks.
    pub(super) fn occupy(&mut self) -> Result<()> {
        if self.workspace.own.is_some() || self.checkout.is_some() {
            return Ok(());
        }
        if self.is_carrier() {
            self.checkout = Some(claim_checkout(&self.workspace, self.session)?);
            return Ok(());
        }
        let name = checkout_claim(&self.workspace);
        if self.workspace.try_claim(&name)?.is_some() {
            return Ok(());
        }
        // The run's own carrier may not have let go yet.
        match Claim::signature(&self.workspace.claims_folder(), &name) {
            Some(holder) if holder != self.session.to_string() => Err(checkout_busy()),
            _ => Ok(()),
        }
    }

    pub fn status(&mut self) -> Result<RunStatus> {
        // While the claim is held here, nobody can finish the task and leave, and so look killed.
        let free_claim = match self.claim {
            Some(_) => None,
            None => self.workspace.try_claim(&session_claim(self.session))?,
        };
        let run = self.run()?;
        let needs_carrier = run.task.is_some() || run.stage == Stage::Idle;
        let interrupted = needs_carrier && (run.is_interrupted || free_claim.is_some());
        let waiting_until = match &run.task {
            Some(Task::Agent(assignment)) => assignment.not_before.filter(|reset| *reset > now()),
            _ => None,
        };
        Ok(RunStatus {
            session: self.session,
            stage: run.stage,
            interrupted,
            round: run.round(),
            waiting_until,
            usage: run.usage(if interrupted { Timestamp(0) } else { now() }),
            agent: run.terms.agent.name,
            lane: run.terms.lane.map(|lane| lane.id),
            worktree: run.terms.workplace.root,
            approval: run.approval,
            question: run.question,
            result: run.result,
        })
    }

    /// Whether it has neither been given a request nor begun to close. A kill can leave a run so.
    pub fn wants_request(&mut self) -> Result<bool> {
        let run = self.run()?;
        Ok(run.stage == Stage::Idle && run.task.is_none())
    }
}

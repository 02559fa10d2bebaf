//! The one order in which a run is taken over and given a command.

use lanelog_events::{PlanId, Seq, SessionId, Stage};

use crate::run::RunCommand;
use crate::{ErrorCode, Host, Result};

/// The reply to a command to a run: it is on record.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Accepted {
    session: SessionId,
    pub(super) after: Seq,
    next: Next,
    pub(super) plan: Option<PlanId>,
}

impl Accepted {
    pub(super) fn new(session: SessionId, after: Seq, next: Next) -> Self {
        Self {
            session,
            after,
            next,
            plan: None,
        }
    }

    pub fn session(&self) -> SessionId {
        self.session
    }

    /// The newest event before the command, for [`Client::events`](super::Client::events).
    pub fn after(&self) -> Seq {
        self.after
    }

    pub fn next(&self) -> Next {
        self.next
    }

    /// The plan whose approval was answered, if it was no run's.
    #[doc(hidden)]
    pub fn internal_plan(&self) -> Option<&PlanId> {
        self.plan.as_ref()
    }
}

/// Who does the work that follows from a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Next {
    /// Execute [`Finish`](super::Finish). Until then, or until this client is dropped, no other
    /// process carries the run on.
    Finish,
    /// It belongs to a plan, and `lanelog conduct` carries it on.
    Conduct,
}

pub(crate) enum Order<'a> {
    /// Only take the run over.
    Join,
    /// Give it this request, unless it has one. A key may name a run that has, or one that was
    /// killed before it had.
    Request(&'a dyn Fn(&Host) -> Result<String>),
    /// Take up the task that was cut off, if there is one.
    Resume,
    Send(RunCommand),
}

/// Takes the run over, unless another process carries it, and gives it the order.
pub(crate) fn steer(host: &mut Host, session: SessionId, order: Order) -> Result<Next> {
    let is_carrier = host.take_over(session)?;
    match order {
        // Whoever carries the run sees to these, and two would collide.
        Order::Request(_) | Order::Resume if !is_carrier => Ok(Next::Finish),
        order => record(host, session, order),
    }
}

pub(super) fn record(host: &mut Host, session: SessionId, order: Order) -> Result<Next> {
    match order {
        Order::Join => {}
        Order::Request(request) => {
            if host.wants_request(session)? {
                let request = request(host)?;
                host.send(session, RunCommand::Submit(request))?;
            }
        }
        Order::Resume => resume(host, session)?,
        Order::Send(command) => {
            host.send(session, command)?;
            let status = host.run_status(session)?;
            if status.interrupted && status.lane.is_some() {
                return Ok(Next::Conduct);
            }
        }
    }
    Ok(Next::Finish)
}

fn resume(host: &mut Host, session: SessionId) -> Result<()> {
    let status = host.run_status(session)?;
    if !status.interrupted || status.stage == Stage::Idle {
        return Ok(());
    }
    match host.send(session, RunCommand::Resume) {
        // Another process has cancelled it in this very moment.
        Err(error) if error.code == ErrorCode::WrongStage => Ok(()),
        sent => sent,
    }
}

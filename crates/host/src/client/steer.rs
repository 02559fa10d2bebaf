//! What a client is told once its command to a run is on record.

use lanelog_events::{PlanId, Seq, SessionId};

pub(super) use crate::run::Order;
use crate::run::Steered;
use crate::{Host, Result};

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

fn next_after(steered: Steered) -> Next {
    match steered {
        Steered::ToFinish => Next::Finish,
        Steered::ToConductor => Next::Conduct,
    }
}

/// Takes the run over, unless another process carries it, and gives it the order.
pub(super) fn steer(host: &mut Host, session: SessionId, order: Order) -> Result<Next> {
    host.only_run(session)?.steer(order).map(next_after)
}

/// Gives the order, and leaves what follows to whoever carries the run.
pub(super) fn record(host: &mut Host, session: SessionId, order: Order) -> Result<Next> {
    host.only_run(session)?.obey(order).map(next_after)
}

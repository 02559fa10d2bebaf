//! The one order in which a run is taken over and given a command.

use lanelog_engine::internal::awaits_commit;
use lanelog_events::Stage;

use super::{RunCommand, RunHandle, unless_too_late};
use crate::Result;

pub(crate) enum Order<'a> {
    /// Only take the run over.
    Join,
    /// Give it this request, unless it has one. A key may name a run that has, or one that was
    /// killed before it had. If its commit has failed, that is tried again.
    Request(&'a dyn Fn() -> Result<String>),
    /// Take up the task that was cut off, or the commit that has failed, if there is one.
    Resume,
    Send(RunCommand),
}

/// Where a run goes from here.
pub(crate) enum Steered {
    ToFinish,
    /// It is a lane's, and its next round is a conductor's to carry.
    ToConductor,
}

impl RunHandle {
    /// Takes the run over, unless another process carries it, and gives it the order.
    pub fn steer(&mut self, order: Order) -> Result<Steered> {
        let is_carrier = self.take_over()?;
        match order {
            // Whoever carries the run sees to these, and two would collide.
            Order::Request(_) | Order::Resume if !is_carrier => Ok(Steered::ToFinish),
            order => self.obey(order),
        }
    }

    pub fn obey(&mut self, order: Order) -> Result<Steered> {
        match order {
            Order::Join => {}
            Order::Request(request) => {
                if self.wants_request()? {
                    self.send(RunCommand::Submit(request()?))?;
                } else {
                    self.retry_commit()?;
                }
            }
            Order::Resume => {
                let status = self.status()?;
                if status.interrupted && status.stage != Stage::Idle {
                    self.send(RunCommand::Resume).or_else(unless_too_late)?;
                } else {
                    self.retry_commit()?;
                }
            }
            Order::Send(command) => {
                self.send(command)?;
                let status = self.status()?;
                if status.interrupted && status.lane.is_some() {
                    return Ok(Steered::ToConductor);
                }
            }
        }
        Ok(Steered::ToFinish)
    }

    /// Whether it has ended only for want of its commit.
    pub fn awaits_commit(&mut self) -> Result<bool> {
        Ok(awaits_commit(&self.run()?))
    }

    fn retry_commit(&mut self) -> Result<()> {
        if self.awaits_commit()? {
            self.send(RunCommand::Resume).or_else(unless_too_late)?;
        }
        Ok(())
    }

    /// Ends the run unless it has ended, and waits for that.
    pub fn cancel(&mut self) -> Result<()> {
        if let Err(error) = self.steer(Order::Send(RunCommand::Cancel)) {
            unless_too_late(error)?;
        }
        self.carry()
    }
}

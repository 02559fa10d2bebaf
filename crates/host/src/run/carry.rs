//! Carries out a run's tasks. One process does so at a time, under a lock that its death frees.

use lanelog_engine::run::Run;
use lanelog_events::{Body, Envelope, HostFailed, Interrupted, Interruption, Stage, Task};
use lanelog_system::process::{is_interrupted, is_terminated, take_ctrl_c};

use super::watch::{POLL, Watch};
use super::{RunCommand, RunHandle, unless_too_late};
use crate::{Error, ErrorCode, Result};

impl RunHandle {
    /// Does what the run asks for until it waits for a command or has ended, taking up a task that
    /// was cut off. If another process carries it, this waits for that. Ctrl-C cancels the run.
    pub fn carry(&mut self) -> Result<()> {
        let mut has_worked = false;
        loop {
            let is_carrier = self.take_over()?;
            let run = self.run()?;
            if is_interrupted() && self.cancels_at_ctrl_c() && take_ctrl_c() {
                self.has_met_ctrl_c = true;
                self.send(RunCommand::Interrupt).or_else(unless_too_late)?;
                continue;
            }
            if self.must_leave(&run) {
                if is_carrier && run.task.is_some() {
                    self.commit(Body::Interrupted(Interrupted {
                        by: Interruption::Signal,
                    }))?;
                }
                let hint = format!("the run has not ended: `lanelog resume {}`", self.session);
                return Err(Error::interrupted().hint(hint));
            }
            let Some(task) = &run.task else {
                self.checkout = None;
                return Ok(());
            };
            if !is_carrier {
                std::thread::sleep(POLL);
            } else if run.is_interrupted && has_worked {
                return Ok(());
            } else if run.is_interrupted {
                self.send(RunCommand::Resume).or_else(unless_too_late)?;
            } else if !run.is_settling() && self.occupy().is_err() {
                // Whoever sent the command found the checkout free, so this is a short wait at
                // most.
                std::thread::sleep(POLL);
            } else {
                has_worked = true;
                self.attempt(&run, task)?;
            }
        }
    }

    fn cancels_at_ctrl_c(&self) -> bool {
        self.is_carrier() && self.context.halt.is_none()
    }

    /// Whether the run is to be left as it is, for another process to take up.
    fn must_leave(&self, run: &Run) -> bool {
        let is_halted = self.context.is_halted() && matches!(run.task, Some(Task::Agent(_)));
        is_halted || is_terminated() || (is_interrupted() && !self.cancels_at_ctrl_c())
    }

    fn attempt(&mut self, run: &Run, task: &Task) -> Result<()> {
        if let Task::Settle { closure, .. } = task {
            // Every closure gives its envelope, tidy or not.
            let _ = self.tidy_after_checks(run);
            return self.settle(run, *closure);
        }
        let halt = self
            .context
            .halt
            .clone()
            .filter(|_| matches!(task, Task::Agent(_)));
        let stop = self.cutoff.stop.clone();
        let watch = Watch::start(
            &self.workspace.store,
            self.session,
            run.task_seq,
            stop,
            halt,
        )?;
        let outcome = self.tidy_after_checks(run).and_then(|()| match task {
            Task::Agent(assignment) => self.drive(run, assignment),
            Task::Gate { .. } => self.gate_round(run),
            Task::Diff | Task::Settle { .. } => self.observe_artifact(run),
        });
        drop(watch);
        if let Err(error) = outcome
            && error.code != ErrorCode::Interrupted
            && !is_interrupted()
        {
            let reason = self.workspace.redactor.line(&error.message, 1000);
            self.commit(Body::HostFailed(HostFailed { reason }))?;
        }
        Ok(())
    }

    /// Carries the run on until it closes, or is a lane's that waits for a conductor.
    /// To wait for a person is a closure.
    pub fn carry_to_closure(&mut self) -> Result<()> {
        loop {
            self.carry()?;
            let run = self.run()?;
            if run.result.is_some() || run.is_interrupted {
                return Ok(());
            }
            self.send(RunCommand::Close).or_else(unless_too_late)?;
        }
    }

    pub fn finish(&mut self) -> Result<Envelope> {
        self.carry_to_closure()?;
        self.run()?.result.ok_or(
            Error::new(ErrorCode::RunInterrupted, "this lane is pending")
                .hint("`lanelog view lanes` says why, and `lanelog conduct` continues it"),
        )
    }

    /// Waits for the next closure of a run that another process carries.
    pub fn await_closure(&mut self) -> Result<Envelope> {
        loop {
            let status = self.status()?;
            if let Some(result) = status.result {
                return Ok(result);
            }
            if status.interrupted {
                return Err(
                    Error::new(ErrorCode::RunInterrupted, "this run was interrupted").hint(
                        format!("continue it with `lanelog resume {}`", self.session),
                    ),
                );
            }
            if matches!(status.stage, Stage::AwaitingApproval | Stage::AwaitingInput) {
                return self.finish();
            }
            std::thread::sleep(POLL);
        }
    }
}

//! Carries out a run's tasks. One process does so at a time, under a lock that its death frees.

use lanelog_engine::run::Run;
use lanelog_events::*;

use super::watch::{POLL, Watch};
use super::{Carried, RunCommand, SESSION_VARIABLE, claim_name, unless_too_late};
use crate::process::{is_interrupted, is_terminated, take_ctrl_c};
use crate::runtime::Claim;
use crate::{Error, ErrorCode, Host, Result};

impl Host {
    pub(super) fn hold(&mut self, session: SessionId) -> Result<bool> {
        if !self.carries(session) {
            self.carried =
                Claim::attempt(&self.store, &claim_name(session))?.map(|_session| Carried {
                    session,
                    _session,
                    checkout: None,
                    has_met_ctrl_c: false,
                });
        }
        Ok(self.carried.is_some())
    }

    /// Makes this host the run's carrier, unless another is. A task that nobody held was cut off, and that is recorded.
    pub fn take_over(&mut self, session: SessionId) -> Result<bool> {
        if !self.carries(session) && self.hold(session)? {
            let _ = self.settings();
            if self
                .run(session)
                .map(|run| run.task.is_some() && !run.is_interrupted)?
            {
                crate::process::end_marked(&format!("{SESSION_VARIABLE}={session}"));
                self.commit(
                    session,
                    vec![Body::Interrupted(Interrupted {
                        by: Interruption::Killed,
                    })],
                )?;
            }
        }
        Ok(self.carries(session))
    }

    pub(super) fn occupy(&mut self, session: SessionId, run: &Run) -> Result<()> {
        if run.terms.workplace.berth.is_some() {
            Ok(())
        } else {
            self.occupy_checkout(session)
        }
    }

    /// Two agents in one checkout would each be gated on the other's work. A host that is not the carrier only looks.
    pub(super) fn occupy_checkout(&mut self, session: SessionId) -> Result<()> {
        let name = format!("checkout-{:.16}", Digest::of_value(&self.worktree));
        let own = session.to_string();
        let carried = self
            .carried
            .as_mut()
            .filter(|carried| carried.session == session);
        let is_free = match carried {
            Some(Carried {
                checkout: Some(_), ..
            }) => true,
            Some(carried) => {
                carried.checkout = Claim::attempt(&self.store, &name)?
                    .map(|claim| claim.sign(&own))
                    .transpose()?;
                carried.checkout.is_some()
            }
            // The run's own carrier may not have let go yet.
            None => {
                Claim::attempt(&self.store, &name)?.is_some()
                    || Claim::signature(&self.store, &name).is_none_or(|holder| holder == own)
            }
        };
        let busy = Error::new(
            ErrorCode::WorktreeBusy,
            "another run is at work in this worktree",
        );
        if is_free {
            Ok(())
        } else {
            Err(busy.hint("give this one its own with --worktree, or wait for the other"))
        }
    }

    /// Does what the run asks for until it waits for a command or has ended, taking up a task that was cut off.
    /// If another process carries it, this waits for that. Ctrl-C cancels the run.
    pub fn carry_run(&mut self, session: SessionId) -> Result<()> {
        let mut has_worked = false;
        loop {
            let is_carrier = self.take_over(session)?;
            let run = self.run(session)?;
            if is_interrupted() && is_carrier && self.halt.is_none() && take_ctrl_c() {
                self.carried
                    .iter_mut()
                    .for_each(|carried| carried.has_met_ctrl_c = true);
                self.send(session, RunCommand::Interrupt)
                    .or_else(unless_too_late)?;
                continue;
            }
            let is_halted = self.is_halted() && matches!(run.task, Some(Task::Agent(_)));
            if is_halted
                || is_terminated()
                || (is_interrupted() && (!is_carrier || self.halt.is_some()))
            {
                let cut_off =
                    (is_carrier && run.task.is_some()).then_some(Body::Interrupted(Interrupted {
                        by: Interruption::Signal,
                    }));
                self.commit(session, cut_off.into_iter().collect())?;
                return Err(Error::interrupted()
                    .hint(format!("the run has not ended: `lanelog resume {session}`")));
            }
            match &run.task {
                None => {
                    self.carried
                        .iter_mut()
                        .for_each(|carried| carried.checkout = None);
                    return Ok(());
                }
                Some(_) if !is_carrier => std::thread::sleep(POLL),
                Some(_) if run.is_interrupted && has_worked => return Ok(()),
                Some(_) if run.is_interrupted => self
                    .send(session, RunCommand::Resume)
                    .or_else(unless_too_late)?,
                // Whoever sent the command found the checkout free, so this is a short wait at most.
                Some(_) if !run.is_settling() && self.occupy(session, &run).is_err() => {
                    std::thread::sleep(POLL)
                }
                Some(task) => {
                    has_worked = true;
                    self.attempt(session, &run, task)?
                }
            }
        }
    }

    fn attempt(&mut self, session: SessionId, run: &Run, task: &Task) -> Result<()> {
        let watch = (!run.is_settling())
            .then(|| {
                Watch::start(
                    &self.store,
                    session,
                    run.task_seq,
                    self.stop.clone(),
                    self.halt.clone().filter(|_| matches!(task, Task::Agent(_))),
                )
            })
            .transpose()?;
        let tidied = self.tidy_after_checks(run);
        let outcome = match task {
            Task::Settle { closure, .. } => return self.settle(session, run, *closure),
            _ if tidied.is_err() => tidied,
            Task::Agent(assignment) => self.drive(session, run, assignment),
            Task::Gate { .. } => self.gate_round(session, run),
            Task::Diff => self.observe_artifact(session, run),
        };
        drop(watch);
        match outcome {
            Err(error) if error.code != ErrorCode::Interrupted && !is_interrupted() => {
                let reason = self.redactor.line(&error.message, 1000);
                self.commit(session, vec![Body::HostFailed(HostFailed { reason })])
                    .map(drop)
            }
            _ => Ok(()),
        }
    }
}

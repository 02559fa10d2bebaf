//! Runs: the in-process API that every client uses.
//!
//! [`Host::start_run`] opens one, [`Host::send`] gives it a command, and [`Host::carry_run`] does what the
//! engine then asks for. Its events are in [`Host::record`] as they happen, for any thread or process to follow.
//! `examples/run.rs` drives one to its end.

mod agent;
mod carry;
mod start;
pub(crate) mod stream;
mod watch;
mod work;

pub use agent::SESSION_VARIABLE;
pub(crate) use agent::{Engagement, Reach};
use lanelog_engine::Part;
use lanelog_engine::run::Run;
use lanelog_events::*;
use schemars::JsonSchema;
use serde::Serialize;
pub(crate) use start::Placement;
pub use start::{RunOptions, Started};

use crate::gate::Tree;
use crate::runtime::Claim;
use crate::worktree::Moored;
use crate::{Error, ErrorCode, Host, Result, now};

/// The longest request, feedback or answer.
pub const LONGEST_TEXT: usize = 4 << 20;

/// A command asks for a transition. The engine may refuse it, and then nothing changes.
pub enum RunCommand {
    Submit(String),
    Answer {
        approval_id: String,
        decision: Answer,
        feedback: Option<String>,
    },
    SupplyInput(String),
    Cancel,
    /// Cancels as Ctrl-C does.
    Interrupt,
    /// Takes up the task that was cut off.
    Resume,
    /// There is nobody to ask. A run that waits gives its envelope, and can be carried on later.
    Close,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Status")]
pub struct RunStatus {
    pub session: SessionId,
    pub stage: Stage,
    /// It was at work, and the process that carried it is gone.
    pub interrupted: bool,
    pub agent: String,
    /// The lane that it is the run of.
    pub lane: Option<LaneId>,
    pub round: u32,
    /// When the usage limit that it waits for resets.
    pub waiting_until: Option<Timestamp>,
    pub approval: Option<Approval>,
    pub question: Option<String>,
    /// Where it works.
    pub worktree: String,
    pub usage: RunUsage,
    /// The envelope of its newest closure, unless it has gone on since.
    pub result: Option<Envelope>,
}

/// The locks of the run that this host carries.
pub(crate) struct Carried {
    session: SessionId,
    _session: Claim,
    /// Held while it works in the person's own checkout.
    checkout: Option<Claim>,
    has_met_ctrl_c: bool,
}

/// Another process may have moved the run on in this very moment.
pub(crate) fn unless_too_late(error: Error) -> Result<()> {
    if error.code == ErrorCode::WrongStage {
        Ok(())
    } else {
        Err(error)
    }
}

fn claim_name(session: SessionId) -> String {
    format!("session-{session}")
}

impl Host {
    /// A run as it is now. From here on, this host works in that run's worktree.
    fn run(&mut self, session: SessionId) -> Result<Run> {
        let not_a_run = || {
            Error::new(
                ErrorCode::NotFound,
                format!("session {session} is not a run"),
            )
            .hint("`lanelog view sessions` lists the sessions and their kinds")
        };
        let state = self
            .runtime
            .read(&[Part::Session(session)])?
            .sessions
            .get(&session)
            .ok_or_else(not_a_run)?;
        let run = Run::clone(state.run.as_ref().ok_or_else(not_a_run)?);
        let worktree = state.worktree.clone();
        self.record().load(&run)?;
        if worktree != self.worktree {
            // The recorded settings hold no secret, so any that a command needs is learned from the file first.
            let _ = self.settings();
            self.repo = self.repo.at(&run.terms.workplace);
            self.worktree = worktree;
        }
        let RunTerms {
            workplace,
            settings,
            lane,
            ..
        } = &run.terms;
        self.moored = workplace.berth.clone().map(|berth| Moored {
            berth,
            settings: settings.clone(),
            lane: lane.clone(),
        });
        Ok(run)
    }

    fn carries(&self, session: SessionId) -> bool {
        self.carried
            .as_ref()
            .is_some_and(|carried| carried.session == session)
    }

    pub fn run_status(&mut self, session: SessionId) -> Result<RunStatus> {
        // While the claim is held here, nobody can finish the task and leave, and so look killed.
        let free = (!self.carries(session))
            .then(|| Claim::attempt(&self.store, &claim_name(session)))
            .transpose()?
            .flatten();
        let run = self.run(session)?;
        let interrupted = (run.task.is_some() || run.stage == Stage::Idle)
            && (run.is_interrupted || free.is_some());
        let waiting_until = if let Some(Task::Agent(assignment)) = &run.task {
            assignment.not_before.filter(|reset| *reset > now())
        } else {
            None
        };
        Ok(RunStatus {
            session,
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

    /// Call [`Host::take_over`] first, unless another host is to carry out what follows.
    pub fn send(&mut self, session: SessionId, command: RunCommand) -> Result<()> {
        let run = self.run(session)?;
        let actor = self.actor.clone();
        let starts_work = matches!(
            command,
            RunCommand::Submit(_)
                | RunCommand::SupplyInput(_)
                | RunCommand::Answer {
                    decision: Answer::Approve | Answer::Revise,
                    ..
                }
        );
        if starts_work && run.task.is_none() && run.stage != Stage::Done {
            self.occupy(session, &run)?;
        }
        let input = match command {
            RunCommand::Submit(request) => {
                if self.moored.is_some() && self.wants_request(session)? {
                    check_words("request", &request)?;
                    let prepared = self.prepare(false)?;
                    self.commit(session, vec![Body::WorktreePrepared(prepared)])?;
                    if !self.wants_request(session)? {
                        return Ok(());
                    }
                }
                let (pin, _) = self.pin(&self.repo.status()?)?;
                Body::Submitted(Submitted {
                    actor,
                    request: self.keep_words_for_agent("request", &request)?,
                    pin: Fact::new(pin),
                })
            }
            RunCommand::Answer {
                approval_id,
                decision,
                feedback,
            } => {
                let feedback =
                    feedback.filter(|text| !text.trim().is_empty() && decision == Answer::Revise);
                let tree = (decision == Answer::Approve && run.approval.is_some())
                    .then(|| self.repo.status())
                    .transpose()?;
                Body::ApprovalAnswered(ApprovalAnswered {
                    actor,
                    approval_id: self.redactor.line(&approval_id, 40),
                    decision,
                    feedback: feedback
                        .map(|text| self.keep_words_for_agent("feedback", &text))
                        .transpose()?,
                    tree: tree
                        .map(|status| Tree::read(&self.repo.root, &status).digest())
                        .unwrap_or_default(),
                })
            }
            RunCommand::SupplyInput(text) => Body::InputSupplied(InputSupplied {
                actor,
                input: self.keep_words_for_agent("answer", &text)?,
            }),
            RunCommand::Cancel => Body::CancelRequested(CancelRequested {
                actor,
                by_signal: false,
            }),
            RunCommand::Interrupt => Body::CancelRequested(CancelRequested {
                actor,
                by_signal: true,
            }),
            RunCommand::Resume => {
                self.occupy(session, &run)
                    .and_then(|()| self.start_over(&run))?;
                Body::ResumeRequested(BareCommand { actor })
            }
            RunCommand::Close => Body::CloseRequested(BareCommand { actor }),
        };
        crate::admin::unless_refused(self.commit(session, vec![input])?).map(drop)
    }

    /// Whether it has neither been given a request nor begun to close. A kill can leave a run so.
    pub fn wants_request(&mut self, session: SessionId) -> Result<bool> {
        self.run(session)
            .map(|run| run.stage == Stage::Idle && run.task.is_none())
    }

    fn keep_words_for_agent(&self, what: &str, text: &str) -> Result<TextRef> {
        check_words(what, text)?;
        Ok(self.store.put_text(&self.redactor.redact(text))?)
    }

    /// A line for a client's own history: redacted, or nothing if prompts are not to be kept.
    pub fn fit_to_keep(&self, line: &str) -> Option<String> {
        self.settings()
            .is_ok_and(|settings| settings.record_prompts)
            .then(|| self.redactor.redact(line))
    }

    /// Whether Ctrl-C has come while this host carried its run.
    pub fn has_met_ctrl_c(&self) -> bool {
        self.carried
            .as_ref()
            .is_some_and(|carried| carried.has_met_ctrl_c)
    }

    /// Waits for the next closure of a run that another process carries.
    pub fn await_run(&mut self, session: SessionId) -> Result<Envelope> {
        loop {
            match self.run_status(session)? {
                RunStatus {
                    result: Some(result),
                    ..
                } => return Ok(result),
                RunStatus {
                    interrupted: true, ..
                } => {
                    return Err(
                        Error::new(ErrorCode::RunInterrupted, "this run was interrupted")
                            .hint(format!("carry it on with `lanelog resume {session}`")),
                    );
                }
                RunStatus {
                    stage: Stage::AwaitingApproval | Stage::AwaitingInput,
                    ..
                } => {
                    return self.finish_run(session);
                }
                _ => std::thread::sleep(watch::POLL),
            }
        }
    }

    /// Carries a run on until it closes, or is a lane's that waits for a conductor. To wait for a person is a closure.
    pub(crate) fn carry_to_closure(&mut self, session: SessionId) -> Result<()> {
        loop {
            self.carry_run(session)?;
            if self
                .run(session)
                .map(|run| run.result.is_some() || run.is_interrupted)?
            {
                return Ok(());
            }
            self.send(session, RunCommand::Close)
                .or_else(unless_too_late)?;
        }
    }

    pub fn finish_run(&mut self, session: SessionId) -> Result<Envelope> {
        self.carry_to_closure(session)?;
        self.run(session)?.result.ok_or(
            Error::new(ErrorCode::RunInterrupted, "this lane is pending")
                .hint("`lanelog view lanes` says why, and `lanelog conduct` carries it on"),
        )
    }
}

/// Refuses a request, feedback or answer that is empty or too long.
pub fn check_words(what: &str, text: &str) -> Result<()> {
    match text.len() {
        _ if text.trim().is_empty() => {
            Err(Error::new(ErrorCode::Usage, format!("the {what} is empty"))
                .hint("say what the agent is to do"))
        }
        length if length > LONGEST_TEXT => Err(Error::new(
            ErrorCode::Usage,
            format!("the {what} is longer than 4 MiB"),
        )
        .hint("put it in a file, and name that")),
        _ => Ok(()),
    }
}

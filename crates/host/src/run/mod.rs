//! Runs: their commands, their status, and the handle that carries one.
//!
//! [`Host::start_run`] opens one, [`Host::send`] gives it a command, and [`Host::carry_run`] does
//! what the engine then asks for. Its events are in [`Host::record`] as they happen, for any thread
//! or process to follow. `examples/run.rs` drives one to its end.
//!
//! [`Host::start_run`]: crate::Host::start_run
//! [`Host::send`]: crate::Host::send
//! [`Host::carry_run`]: crate::Host::carry_run
//! [`Host::record`]: crate::Host::record

mod agent;
mod carry;
mod choose;
mod command;
mod commit;
mod handle;
mod listen;
mod start;
mod steer;
mod watch;
mod work;

pub(crate) use agent::engage;
pub use agent::{SESSION_VARIABLE, internal_is_gated_by_run, internal_prompt};
pub(crate) use choose::{agents_found, choose_agent};
pub(crate) use commit::CommitOptions;
pub(crate) use handle::{RunContext, RunHandle, claim_checkout};
use lanelog_events::{Answer, Approval, Envelope, LaneId, RunUsage, SessionId, Stage, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;
pub(crate) use start::Placement;
pub use start::{RunOptions, Started};
pub(crate) use steer::{Order, Steered};

use crate::{Error, ErrorCode, Result};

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
    /// Takes up the task that was cut off, or tries a commit again that has failed.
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

/// Another process may have moved the run on in this very moment.
pub(crate) fn unless_too_late(error: Error) -> Result<()> {
    if error.code == ErrorCode::WrongStage {
        Ok(())
    } else {
        Err(error)
    }
}

/// Refuses a request, feedback or answer that is empty or too long.
pub fn check_words(what: &str, text: &str) -> Result<()> {
    if text.trim().is_empty() {
        return Err(Error::new(ErrorCode::Usage, format!("the {what} is empty"))
            .hint("say what the agent is to do"));
    }
    if text.len() > LONGEST_TEXT {
        return Err(
            Error::new(ErrorCode::Usage, format!("the {what} is longer than 4 MiB"))
                .hint("put it in a file, and name that"),
        );
    }
    Ok(())
}

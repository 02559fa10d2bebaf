//! Turns an agent's hook calls into the inputs of one session.

mod git_use;
mod handle;
mod released;
mod route;
mod span;
mod usage;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub(crate) use git_use::writes_history;
use lanelog_agents::hooks::HookCall;
use lanelog_events::{Event, SessionId};
use lanelog_system::claim::Claim;
use lanelog_system::desktop::notification_command;
pub use released::{Agent, Moment, Payload};
pub(crate) use route::hear;
pub(crate) use span::session_of;

use crate::Result;

/// What came of a hook call. The client renders it in the agent's protocol.
pub struct Heard {
    pub session: SessionId,
    /// The conversation's events, and those of any git guard that the call met.
    pub events: Vec<Event>,
    /// Keeps the conversation's other hooks waiting until the answer has been written out.
    _turn: Option<Claim>,
    /// What came of a stop in the other worktrees that its turn touched, each with its folder.
    #[doc(hidden)]
    pub elsewhere: Vec<(PathBuf, Result<Heard>)>,
}

/// Whether the tool that is about to run would commit or push.
#[doc(hidden)]
pub fn internal_writes_history(call: &HookCall) -> bool {
    let script = call.details.shell_command.as_deref().unwrap_or_default();
    writes_history(script, &crate::shell::read(script, Path::new(".")))
}

/// For an agent that shows no message from a hook. Nothing waits for the notification.
#[doc(hidden)]
pub fn internal_notify_desktop(message: &str) {
    if let Some(words) = notification_command(Path::new("."), "lanelog", message) {
        let mut command = Command::new(&words[0]);
        // The agent waits for whatever holds the hook's output.
        command
            .args(&words[1..])
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let _ = command.spawn();
    }
}

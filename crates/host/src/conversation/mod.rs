//! Turns an agent's hook calls into the inputs of one session.

mod git_use;
mod handle;
mod released;
mod span;

use crate::Result;
use crate::gate::GateHandle;
use crate::launcher::Launcher;
use crate::provider::WarmProviders;
use crate::workspace::Workspace;
use lanelog_agents::hooks::Moment as When;
use span::Span;
use std::path::Path;
use std::path::PathBuf;

use crate::shell;
pub(crate) use git_use::writes_history;
use handle::ConversationHandle;
use lanelog_agents::hooks::HookCall;
use lanelog_events::{Event, SessionId};
use lanelog_system::claim::Claim;
pub use released::{Agent, Moment, Payload};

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

/// Takes a hook call to the worktree that it was made in, and to the others that it concerns.
pub(crate) fn hear(gate: GateHandle, call: &HookCall) -> Result<Heard> {
    let GateHandle {
        workspace,
        launcher,
        providers,
        recorder,
        head_start,
    } = gate;
    let span = Span::read(workspace, recorder, call)?;
    let concerned = match call.moment {
        When::Tool => reached_by_tool(workspace, call, &span)?,
        When::Stop => span.to_gate()?,
        When::End => span.joined(),
        When::Start | When::Prompt | When::SubagentStop => Vec::new(),
    };
    let touched = span
        .joined()
        .into_iter()
        .chain(concerned.iter().copied())
        .chain([workspace]);
    let allies: Vec<PathBuf> = touched.map(|ally| ally.repo.git_dir.clone()).collect();
    let with_allies = |workspace: &Workspace| {
        let mut allied = workspace.clone();
        allied.allies.clone_from(&allies);
        allied
    };
    let here = GateHandle {
        workspace: &with_allies(workspace),
        launcher,
        providers,
        recorder: &mut *recorder,
        head_start,
    };
    let mut heard = ConversationHandle::new(here, call, &span).hear()?;
    for other in concerned {
        let other = &with_allies(other);
        let warm = WarmProviders::default();
        let gate = GateHandle::new(Launcher::new(other, launcher.cutoff), &warm, recorder);
        let handle = ConversationHandle::new(gate, call, &span);
        if call.moment == When::Tool {
            handle.visit()?;
        } else {
            heard
                .elsewhere
                .push((other.root().to_owned(), handle.hear()));
        }
    }
    Ok(heard)
}

fn reached_by_tool<'a>(
    here: &Workspace,
    call: &HookCall,
    span: &'a Span,
) -> Result<Vec<&'a Workspace>> {
    let details = &call.details;
    if span.others.is_empty() || details.only_reads {
        return Ok(Vec::new());
    }
    let directory = call.directory().unwrap_or(here.directory.clone());
    let directory = directory.join(details.shell_directory.as_deref().unwrap_or("."));
    let script = details.shell_command.as_deref().unwrap_or_default();
    let commands = shell::commands(script, &directory);
    let folders = commands.iter().map(|command| command.directory.as_path());
    let folders = folders.chain([directory.as_path()]).collect();
    // Any word may name a place to write: a redirection's target, an option's value, or part of a
    // script for another program.
    let is_separator = |letter: char| letter.is_whitespace() || "\"'`<>|&;=(),".contains(letter);
    let mut words = vec!["."];
    words.extend(details.file.as_deref());
    words.extend(
        commands
            .iter()
            .flat_map(|command| &command.arguments)
            .map(String::as_str),
    );
    words.extend(script.split(is_separator).filter(|word| word.contains('/')));
    span.reached(here, &words, &folders)
}

/// Whether the tool that is about to run would commit or push.
#[doc(hidden)]
pub fn internal_writes_history(call: &HookCall) -> bool {
    let script = call.details.shell_command.as_deref().unwrap_or_default();
    writes_history(script, &crate::shell::read(script, Path::new(".")))
}

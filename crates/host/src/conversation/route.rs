//! Takes a hook call to each worktree that it concerns.

use std::path::PathBuf;

use lanelog_agents::hooks::{HookCall, Moment};

use super::handle::ConversationHandle;
use super::span::Span;
use super::{Heard, internal_writes_history};
use crate::gate::GateHandle;
use crate::launcher::Launcher;
use crate::provider::WarmProviders;
use crate::workspace::Workspace;
use crate::{Result, shell};

pub(crate) fn hear(gate: GateHandle, call: &HookCall) -> Result<Heard> {
    let GateHandle {
        workspace,
        launcher,
        providers,
        recorder,
        head_start,
        ..
    } = gate;
    let span = Span::read(workspace, recorder, call)?;
    let concerned = match call.moment {
        Moment::Tool => reached_by_tool(workspace, call, &span)?,
        Moment::Stop => span.to_gate()?,
        Moment::End => span.joined(),
        Moment::Start | Moment::Prompt | Moment::SubagentStop => Vec::new(),
    };
    let touched = span
        .joined()
        .into_iter()
        .chain(concerned.iter().copied())
        .chain([workspace]);
    let allies: Vec<PathBuf> = touched.map(|ally| ally.repo.git_dir.clone()).collect();
    let may_start_session =
        call.moment == Moment::Tool && (!concerned.is_empty() || internal_writes_history(call));
    let with_allies = |workspace: &Workspace| {
        let mut allied = workspace.clone();
        if may_start_session {
            allied = allied.identified();
        }
        allied.allies.clone_from(&allies);
        allied
    };
    let here = GateHandle {
        is_strict: false,
        commit_message: Vec::new(),
        workspace: &with_allies(workspace),
        launcher,
        providers,
        recorder: &mut *recorder,
        head_start,
    };
    let mut heard = ConversationHandle::new(here, call, &span)
        .with_usage()
        .hear()?;
    for other in concerned {
        let other = &with_allies(other);
        let warm = WarmProviders::default();
        let gate = GateHandle::new(Launcher::new(other, launcher.cutoff), &warm, recorder);
        let handle = ConversationHandle::new(gate, call, &span);
        if call.moment == Moment::Tool {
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
    let commands = shell::read(script, &directory).commands;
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
            .flat_map(|command| &command.words)
            .map(String::as_str),
    );
    words.extend(script.split(is_separator).filter(|word| word.contains('/')));
    span.reached(here, &words, &folders)
}

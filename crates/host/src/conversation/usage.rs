//! Observes what a hooked agent has used since its transcript was last read.

use std::path::Path;

use lanelog_agents::hooks::{HookCall, Moment};
use lanelog_engine::State;
use lanelog_events::{
    Body, Digest, Millis, ModelCallFinished, Operation, TranscriptPlace, TranscriptRead,
};

use super::span::{Span, session_of};
use crate::workspace::Workspace;

/// `state` must have the conversation's sessions.
pub(super) fn observe(
    workspace: &Workspace,
    state: &State,
    call: &HookCall,
    span: &Span,
) -> Vec<Body> {
    let details = &call.details;
    let transcript = match call.moment {
        Moment::SubagentStop => &details.subagent_transcript,
        _ => &details.transcript,
    };
    let Some(transcript) = transcript else {
        return Vec::new();
    };
    let file = Digest::of(transcript.as_os_str().as_encoded_bytes());
    // The sessions in its several worktrees share one transcript.
    let sessions = span
        .joined()
        .into_iter()
        .chain([workspace])
        .map(|joined| session_of(call, &joined.worktree));
    let place = sessions
        .filter_map(|session| {
            state
                .sessions
                .get(&session)?
                .conversation
                .as_ref()?
                .place_in_transcript(&file)
        })
        .max_by_key(|place| place.offset);
    read(workspace, call, transcript, file, place)
}

fn read(
    workspace: &Workspace,
    call: &HookCall,
    transcript: &Path,
    file: Digest,
    place: Option<&TranscriptPlace>,
) -> Vec<Body> {
    let beginning = TranscriptPlace::default();
    let mut spending = call
        .agent
        .hooks
        .read_spending(transcript, place.unwrap_or(&beginning))
        .unwrap_or_default();
    // A conversation that is resumed or forked brings what it used before lanelog heard of it.
    if place.is_none() && !matches!(call.moment, Moment::Stop | Moment::SubagentStop) {
        spending.calls.clear();
        spending.costs.clear();
    }
    if place.is_some_and(|place| spending.place == *place || spending.place == beginning) {
        return Vec::new();
    }
    let agent = call.agent.name.to_owned();
    let name = |model: String| workspace.redactor.redact(&model);
    let calls = spending.calls.into_iter().map(|made| {
        Body::ModelCallFinished(ModelCallFinished {
            operation: Operation::Work,
            agent: agent.clone(),
            model: made.model.map(name),
            usage: made.usage,
            latency_ms: Millis(0),
            whole_round: false,
        })
    });
    let read = TranscriptRead {
        file,
        place: spending.place,
        agent: agent.clone(),
        costs: spending.costs,
    };
    calls.chain([Body::TranscriptRead(read)]).collect()
}

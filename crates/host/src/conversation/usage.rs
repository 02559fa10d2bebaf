//! Observes what a hooked agent has used since its last hook, mostly from its transcript.

use std::path::Path;

use lanelog_agents::hooks::{Call, HookCall, LONGEST_MODEL_NAME, Moment};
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
    let reported = call
        .details
        .calls
        .iter()
        .map(|made| finished(workspace, call, made.clone()));
    reported
        .chain(in_transcript(workspace, state, call, span))
        .collect()
}

fn finished(workspace: &Workspace, call: &HookCall, made: Call) -> Body {
    Body::ModelCallFinished(ModelCallFinished {
        operation: Operation::Work,
        agent: call.agent.name.to_owned(),
        model: made
            .model
            .map(|model| workspace.redactor.line(&model, LONGEST_MODEL_NAME)),
        usage: made.usage,
        latency_ms: Millis(0),
        whole_round: false,
    })
}

fn in_transcript(workspace: &Workspace, state: &State, call: &HookCall, span: &Span) -> Vec<Body> {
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
    let calls = spending
        .calls
        .into_iter()
        .map(|made| finished(workspace, call, made));
    let read = TranscriptRead {
        file,
        place: spending.place,
        agent: call.agent.name.to_owned(),
        costs: spending.costs,
    };
    calls.chain([Body::TranscriptRead(read)]).collect()
}

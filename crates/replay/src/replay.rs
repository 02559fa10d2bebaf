//! Hands each recorded input to today's rules, in the recorded state, so that one difference does
//! not cascade.

use lanelog_engine::{Input, State, evolve};
use lanelog_events::store::{Record, StoreError};
use lanelog_events::{Body, Event, EventType, RELEASE, Seq, SessionId, Timestamp, Verdict, text};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Difference, differences};

/// The rules to replay under: [`lanelog_engine::decide`], unless a test wants others.
pub type Decide = fn(&State, &Input) -> Vec<Body>;

/// Which steps are asked again. All before them are folded either way.
#[derive(Clone, Copy, Default)]
pub struct Range {
    pub session: Option<SessionId>,
    /// Stop after the step that holds this event.
    pub until: Option<Seq>,
}

#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "Replay")]
pub struct Outcome {
    pub steps: u64,
    pub diverged: Vec<Divergence>,
    /// The steps that differ in wording alone.
    pub reworded: Vec<Divergence>,
    /// The deliveries that other settings would need more observations for.
    pub unknown: Vec<Unknown>,
    /// The state where the replay stopped.
    #[serde(skip)]
    pub state: State,
}

#[derive(Serialize, JsonSchema)]
pub struct Divergence {
    /// The step's input or, under other settings, the delivery.
    pub seq: Seq,
    pub session: SessionId,
    pub at: Timestamp,
    #[serde(rename = "type")]
    pub event_type: EventType,
    pub recorded: Value,
    pub replayed: Value,
    pub differences: Vec<Difference>,
    /// The release that decided each side.
    pub recorded_by: String,
    pub replayed_by: &'static str,
}

#[derive(Serialize, JsonSchema)]
pub struct Unknown {
    pub seq: Seq,
    pub session: SessionId,
    pub at: Timestamp,
    pub recorded: Verdict,
    /// The observations that were never made.
    pub needs: Vec<String>,
}

/// One input, with the decisions that were recorded for it.
pub(crate) struct Step<'a> {
    pub input: &'a Event,
    pub decisions: &'a [Event],
    pub writer: &'a str,
}

impl Step<'_> {
    pub fn divergence(&self, at: &Event, recorded: Value, replayed: Value) -> Divergence {
        Divergence {
            seq: at.seq,
            session: at.session,
            at: at.at,
            event_type: at.body.event_type(),
            differences: differences(&recorded, &replayed),
            recorded,
            replayed,
            recorded_by: text::line(self.writer, 40),
            replayed_by: RELEASE,
        }
    }

    /// Loads all that deciding on the input may read.
    pub fn load(&self, record: &dyn Record, state: &State) -> Result<(), StoreError> {
        record.load(&self.input.body)?;
        record.load(&state.reads(self.input))
    }
}

/// Streams the record, and visits each step in range with the state just before it.
pub(crate) fn walk(
    record: &dyn Record,
    range: Range,
    mut visit: impl FnMut(&State, &Step, &mut Outcome) -> Result<(), StoreError>,
) -> Result<Outcome, StoreError> {
    let mut state = State::default();
    let mut outcome = Outcome::default();
    let session = range.session.or(record.only_session());
    let until = range.until.unwrap_or(Seq::END);
    for event in record.restated() {
        evolve(&mut state, event);
    }
    let mut batches = record.batches(Seq(1))?;
    while let Some(batch) = batches
        .next_batch()?
        .filter(|batch| batch.header.first_seq <= until)
    {
        let events = batch.events()?;
        for step in events
            .chunk_by(|_, next| next.cause.is_some())
            .take_while(|step| step[0].seq <= until)
        {
            if step[0].cause.is_none() && session.is_none_or(|session| session == step[0].session) {
                outcome.steps += 1;
                visit(
                    &state,
                    &Step {
                        input: &step[0],
                        decisions: &step[1..],
                        writer: batch.header.writer,
                    },
                    &mut outcome,
                )?;
            }
            for event in step {
                evolve(&mut state, event);
            }
        }
    }
    Ok(Outcome { state, ..outcome })
}

/// Decisions as they are compared and shown. Their facts must be loaded.
fn decision_json(body: &Body) -> Value {
    json!({ "type": body.event_type(), "data": body })
}

pub fn replay(record: &dyn Record, range: Range, decide: Decide) -> Result<Outcome, StoreError> {
    walk(record, range, |state, step, outcome| {
        step.load(record, state)?;
        let recorded = step.decisions.iter().map(|event| &event.body);
        let replayed = decide(state, step.input);
        if !recorded.clone().eq(&replayed) {
            for body in recorded.clone().chain(&replayed) {
                record.load(body)?;
            }
            let divergence = step.divergence(
                step.input,
                recorded.map(decision_json).collect(),
                replayed.iter().map(decision_json).collect(),
            );
            let is_wording = divergence.differences.iter().all(Difference::is_wording);
            if is_wording {
                outcome.reworded.push(divergence);
            } else {
                outcome.diverged.push(divergence);
            }
        }
        Ok(())
    })
}

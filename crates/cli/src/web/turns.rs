//! A session's turns or rounds, each with the evidence that belongs to it and to no other.

use lanelog_events::{
    Artifact, Audience, Body, Event, Seq, Stopper, TextRef, TurnId, Verdict, WorkAttributed,
};
use lanelog_projections::internal::TurnRow;

pub struct Turn {
    pub row: TurnRow,
    /// Its gates, oldest first.
    pub verdicts: Vec<Verdict>,
    /// The gate that judged its newest work, if one has.
    pub delivery: Option<Seq>,
    /// The diff that a person was asked about, if that is still its newest work.
    pub artifact: Option<Artifact>,
    pub last_words: Option<LastWords>,
    /// Where it discarded uncommitted work. The facts are not loaded.
    pub losses: Vec<WorkAttributed>,
    /// Its agent is at work, so its files may change at any time.
    pub is_open: bool,
}

pub enum LastWords {
    InEvent(String),
    Stored(TextRef),
}

impl Turn {
    fn new(row: TurnRow, open: Option<TurnId>) -> Self {
        Self {
            is_open: open
                .is_some_and(|open| (open.session, open.number) == (row.session, row.turn)),
            row,
            verdicts: Vec::new(),
            delivery: None,
            artifact: None,
            last_words: None,
            losses: Vec::new(),
        }
    }

    pub fn number(&self) -> u32 {
        self.row.turn
    }

    fn forget_evidence(&mut self) {
        self.delivery = None;
        self.artifact = None;
    }

    fn apply(&mut self, event: &Event) {
        match &event.body {
            Body::GateOpened(request) if request.audience == Audience::Conversation => {
                self.forget_evidence()
            }
            Body::Delivered(delivery) if delivery.audience == Audience::Conversation => {
                self.verdicts.push(delivery.verdict);
                self.delivery = Some(event.seq);
            }
            Body::ArtifactObserved(artifact) => self.artifact = Some(artifact.clone()),
            Body::AgentFinished(finished) => {
                self.last_words = Some(LastWords::InEvent(finished.words.clone()))
            }
            Body::TurnEnded(stop) if !matches!(stop.stopper, Stopper::Subagent(_)) => {
                self.last_words = stop.last_words.map(LastWords::Stored)
            }
            Body::WorkAttributed(attributed) => self.losses.push(attributed.clone()),
            _ => {}
        }
    }
}

/// `events` are all of the session's, and `rows` its turns, oldest first.
pub fn turns_in(events: &[Event], rows: Vec<TurnRow>, open: Option<TurnId>) -> Vec<Turn> {
    let mut turns = Vec::from_iter(rows.into_iter().map(|row| Turn::new(row, open)));
    let place_of = |turns: &[Turn], number| turns.binary_search_by_key(&number, Turn::number).ok();
    let mut current = None;
    for event in events {
        if let Some(number) = event.body.turn_number() {
            current = place_of(&turns, number);
            // A round that is tried again has the same number.
            if let Some(place) = current {
                turns[place].forget_evidence();
            }
        } else if let Some(place) = current {
            turns[place].apply(event);
        }
    }
    turns
}

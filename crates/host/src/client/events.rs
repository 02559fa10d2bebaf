//! Follows the log. A reader that stalls holds up nothing but itself.

use lanelog_events::store::{Events, Query, Record};
use lanelog_events::{Event, Seq, SessionId};

use crate::Result;

/// How many events are held at once on their way to a reader.
const MOST_AT_ONCE: usize = 1000;

/// Events in the order of the log, from [`Client::events`](super::Client::events).
#[non_exhaustive]
pub struct EventStream<'a> {
    record: &'a dyn Record,
    events: Events<'a>,
    position: Seq,
}

impl<'a> EventStream<'a> {
    #[doc(hidden)]
    pub fn internal_new(
        record: &'a dyn Record,
        session: Option<SessionId>,
        after: Seq,
    ) -> Result<Self> {
        let query = Query {
            after: Some(after),
            session,
            ..Query::default()
        };
        Ok(Self {
            record,
            events: record.events(query)?,
            position: after,
        })
    }

    /// The next events, whole. It never waits: it gives none until more have been recorded.
    pub fn take(&mut self) -> Result<Vec<Event>> {
        self.events.look_again();
        let mut taken = Vec::new();
        for event in self.events.by_ref().take(MOST_AT_ONCE) {
            let event = event?;
            self.record.load(&event.body)?;
            self.position = event.seq;
            taken.push(event);
        }
        Ok(taken)
    }

    /// The newest event that it has given. Another stream can go on from there.
    pub fn position(&self) -> Seq {
        self.position
    }
}

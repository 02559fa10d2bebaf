//! The view of runs' closures. Its rows are read as envelopes.

use lanelog_events::{Body, Closed, Envelope, Event, EventType, SessionId};
use rusqlite::{Connection, params};

use super::{EachEvent, View, capped, execute, json};
use crate::row::{Row, check};
use crate::{InternalQueries, Result};

pub const ENVELOPES: View = View {
    name: "envelopes",
    version: 1,
    order: "seq",
    tables: "DROP TABLE IF EXISTS envelopes;
        CREATE TABLE envelopes (
            seq INTEGER PRIMARY KEY, session TEXT, at TEXT, closure TEXT, document JSON TEXT
        );
        CREATE INDEX envelopes_by_session ON envelopes (session, seq)",
    types: &[EventType::Closed],
    reads_facts: true,
    fold: || Box::new(EachEvent(fold)),
    check: check::<Envelope>,
};

impl Row for Envelope {
    const VIEW: &'static View = &ENVELOPES;
}

fn fold(connection: &Connection, event: &Event) -> rusqlite::Result<()> {
    let Body::Closed(Closed { result }) = &event.body else {
        return Ok(());
    };
    let row = params![
        capped(event.seq.0),
        event.session.to_string(),
        event.at.to_string(),
        result.closure.word(),
        json(result),
    ];
    let insert = "INSERT OR REPLACE INTO envelopes VALUES (?, ?, ?, ?, ?)";
    execute(connection, insert, row)
}

impl InternalQueries<'_> {
    pub fn newest_envelope(&mut self, session: SessionId) -> Result<Option<Envelope>> {
        self.newest("session = ?", &[&session.to_string()])
    }
}

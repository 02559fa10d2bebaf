//! The view of the deliveries in which marks or ignores hid something.

use std::collections::BTreeMap;

use lanelog_events::{Body, Event, EventType, Seq, SessionId, SourceName, Timestamp};
use rusqlite::{Connection, params};
use serde::Deserialize;

use super::{EachEvent, View, capped, execute, json};
use crate::row::{Row, check};

pub const NOTICES: View = View {
    name: "notices",
    version: 1,
    order: "seq",
    tables: "DROP TABLE IF EXISTS notices;
        CREATE TABLE notices (
            seq INTEGER PRIMARY KEY, session TEXT, at TEXT, total INTEGER, by_source JSON TEXT,
            notice TEXT
        )",
    types: &[EventType::Delivered],
    reads_facts: false,
    fold: || Box::new(EachEvent(fold)),
    check: check::<NoticeRow>,
};

#[derive(Deserialize)]
pub struct NoticeRow {
    pub seq: Seq,
    pub session: SessionId,
    pub at: Timestamp,
    pub total: u64,
    pub by_source: BTreeMap<SourceName, u64>,
    pub notice: String,
}

impl Row for NoticeRow {
    const VIEW: &'static View = &NOTICES;
}

fn fold(connection: &Connection, event: &Event) -> rusqlite::Result<()> {
    let Body::Delivered(delivery) = &event.body else {
        return Ok(());
    };
    let Some(notice) = &delivery.notice else {
        return Ok(());
    };
    let row = params![
        capped(event.seq.0),
        event.session.to_string(),
        event.at.to_string(),
        delivery.suppressed.total,
        json(&delivery.suppressed.by_source),
        notice,
    ];
    let insert = "INSERT OR REPLACE INTO notices VALUES (?, ?, ?, ?, ?, ?)";
    execute(connection, insert, row)
}

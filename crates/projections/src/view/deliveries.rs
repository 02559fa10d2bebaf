//! The view of deliveries.

use lanelog_events::{Body, Event, EventType, Oid, Seq, SessionId, Tier, Timestamp, Verdict};
use rusqlite::{Connection, params};
use serde::Deserialize;

use super::sessions::worktree_of;
use super::{EachEvent, View, capped, execute};
use crate::row::{Row, check};
use crate::{InternalQueries, Result};

pub const DELIVERIES: View = View {
    name: "deliveries",
    version: 1,
    order: "seq",
    tables: "DROP TABLE IF EXISTS deliveries;
        CREATE TABLE deliveries (
            seq INTEGER PRIMARY KEY, session TEXT, at TEXT, verdict TEXT, call_site TEXT,
            audience TEXT, files INTEGER, blockers INTEGER, stale_secrets INTEGER,
            advisories INTEGER, suppressed INTEGER, dropped INTEGER, checks TEXT, repeated BOOLEAN,
            worktree TEXT, head TEXT, base TEXT, duration_ms INTEGER
        );
        CREATE INDEX deliveries_by_session ON deliveries (session, seq)",
    types: &[EventType::Delivered],
    reads_facts: true,
    fold: || Box::new(EachEvent(fold)),
    check: check::<DeliveryRow>,
};

#[derive(Deserialize)]
pub struct DeliveryRow {
    pub seq: Seq,
    pub session: SessionId,
    pub at: Timestamp,
    pub verdict: Verdict,
    pub files: usize,
    pub blockers: usize,
    pub advisories: usize,
}

impl Row for DeliveryRow {
    const VIEW: &'static View = &DELIVERIES;
}

fn fold(connection: &Connection, event: &Event) -> rusqlite::Result<()> {
    let Body::Delivered(delivery) = &event.body else {
        return Ok(());
    };
    let in_tier = |tier| {
        let findings = delivery.findings.iter();
        findings.filter(|finding| finding.tier == tier).count() as i64
    };
    let row = params![
        capped(event.seq.0),
        event.session.to_string(),
        event.at.to_string(),
        delivery.verdict.word(),
        delivery.call_site.word(),
        delivery.audience.word(),
        delivery.files.len() as i64,
        in_tier(Tier::Blocker),
        in_tier(Tier::StaleSecret),
        in_tier(Tier::Advisory),
        delivery.suppressed.total,
        delivery.dropped,
        delivery.checks.overall.word(),
        delivery.repeated,
        worktree_of(connection, event)?,
        delivery.head.as_ref().map(Oid::as_str),
        delivery.base.as_ref().map(Oid::as_str),
        capped(delivery.duration_ms.0),
    ];
    let insert = "INSERT OR REPLACE INTO deliveries
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    execute(connection, insert, row)
}

impl InternalQueries<'_> {
    pub fn newest_delivery(&mut self, session: SessionId) -> Result<Option<DeliveryRow>> {
        self.newest("session = ?", &[&session.to_string()])
    }
}

//! The view of marks.

use lanelog_events::{Body, Disposition, Event, EventType, FindingId, Mark, RepoPath, Seq, Until};
use rusqlite::{Connection, params};
use serde::Deserialize;

use super::{EachEvent, View, capped, execute};
use crate::row::{Row, check};
use crate::{InternalQueries, Result};

pub const MARKS: View = View {
    name: "marks",
    version: 1,
    order: "seq, id",
    tables: "DROP TABLE IF EXISTS marks;
        CREATE TABLE marks (
            id TEXT PRIMARY KEY, disposition TEXT, proposal BOOLEAN, shared BOOLEAN, kind TEXT,
            rule TEXT, test TEXT, path TEXT, reason TEXT, actor TEXT, identity TEXT, at TEXT,
            until TEXT, seq INTEGER
        )",
    types: &[EventType::MarkSet, EventType::MarkCleared],
    reads_facts: false,
    fold: || Box::new(EachEvent(fold)),
    check: check::<MarkRow>,
};

#[derive(Deserialize)]
pub struct MarkRow {
    pub id: FindingId,
    pub disposition: Disposition,
    pub proposal: bool,
    pub rule: String,
    pub path: Option<RepoPath>,
    pub reason: Option<String>,
}

impl Row for MarkRow {
    const VIEW: &'static View = &MARKS;
}

fn fold(connection: &Connection, event: &Event) -> rusqlite::Result<()> {
    match &event.body {
        Body::MarkSet(mark) => set(connection, mark, event.seq),
        Body::MarkCleared(cleared) => {
            let delete = "DELETE FROM marks WHERE id = ?1";
            execute(connection, delete, params![cleared.id.to_string()])
        }
        _ => Ok(()),
    }
}

fn set(connection: &Connection, mark: &Mark, seq: Seq) -> rusqlite::Result<()> {
    let until = match mark.until {
        Until::Cleared => None,
        Until::Time(time) => Some(time.to_string()),
        Until::SessionEnds(session) => Some(format!("the end of session {session}")),
    };
    let finding = &mark.finding;
    let row = params![
        finding.id.to_string(),
        mark.disposition.word(),
        mark.proposal,
        mark.shared,
        finding.kind.word(),
        finding.rule,
        finding.test,
        finding.path.as_ref().map(RepoPath::as_str),
        mark.reason,
        mark.by.kind.word(),
        mark.by.identity,
        mark.at.to_string(),
        until,
        capped(seq.0),
    ];
    let insert = "INSERT OR REPLACE INTO marks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    execute(connection, insert, row)
}

impl InternalQueries<'_> {
    pub fn mark(&mut self, id: FindingId) -> Result<Option<MarkRow>> {
        self.newest("id = ?", &[&id.to_string()])
    }
}

//! The view of approvals.

use lanelog_events::{
    ActorKind, Answer, ApprovalId, ApprovalRequested, Artifact, Body, Event, EventType, Resolution,
    Seq, SessionId, Timestamp, Verdict,
};
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use super::{EachEvent, View, capped, execute, json};
use crate::row::{Row, check};
use crate::{InternalQueries, Page, Result};

pub const APPROVALS: View = View {
    name: "approvals",
    version: 2,
    order: "seq",
    tables: "DROP TABLE IF EXISTS approvals;
        CREATE TABLE approvals (
            id TEXT PRIMARY KEY, session TEXT, at TEXT, verdict TEXT, resolution TEXT,
            artifact JSON TEXT, decisions JSON TEXT, answerable_by JSON TEXT, seq INTEGER,
            summary TEXT
        );
        CREATE INDEX approvals_by_session ON approvals (session, seq);
        CREATE INDEX approvals_by_resolution ON approvals (resolution, seq)",
    types: &[EventType::ApprovalRequested, EventType::ApprovalResolved],
    reads_facts: true,
    fold: || Box::new(EachEvent(fold)),
    check: check::<ApprovalRow>,
};

#[derive(Clone, Serialize, Deserialize)]
pub struct ApprovalRow {
    pub id: ApprovalId,
    pub session: SessionId,
    pub at: Timestamp,
    /// A plan has met no gate.
    pub verdict: Option<Verdict>,
    /// Absent while it is open.
    pub resolution: Option<Resolution>,
    pub artifact: Artifact,
    pub decisions: Vec<Answer>,
    pub answerable_by: Vec<ActorKind>,
    pub seq: Seq,
    /// What stands behind the verdict.
    pub summary: Option<String>,
}

impl Row for ApprovalRow {
    const VIEW: &'static View = &APPROVALS;
}

fn fold(connection: &Connection, event: &Event) -> rusqlite::Result<()> {
    match &event.body {
        Body::ApprovalRequested(ApprovalRequested { approval }) => {
            let row = params![
                approval.id.to_string(),
                event.session.to_string(),
                event.at.to_string(),
                approval.verdict.map(Verdict::word),
                json(&approval.artifact),
                json(&approval.decisions),
                json(&approval.answerable_by),
                capped(event.seq.0),
                approval.summary,
            ];
            let insert =
                "INSERT OR REPLACE INTO approvals VALUES (?, ?, ?, ?, NULL, ?, ?, ?, ?, ?)";
            execute(connection, insert, row)
        }
        Body::ApprovalResolved(resolved) => execute(
            connection,
            "UPDATE approvals SET resolution = ? WHERE id = ?",
            params![resolved.decision.word(), resolved.approval_id.to_string()],
        ),
        _ => Ok(()),
    }
}

impl InternalQueries<'_> {
    pub fn open_approvals(&mut self, page: Page) -> Result<Vec<ApprovalRow>> {
        self.page("resolution IS NULL", &[], page)
    }

    /// Up to two of those whose ids begin like this, open or not.
    pub fn approvals_like(&mut self, prefix: &str) -> Result<Vec<ApprovalRow>> {
        let begins = "?1 != '' AND id >= ?1 AND id < ?1 || '~'";
        self.page(begins, &[prefix], Page::newest(2))
    }

    pub fn newest_approval(&mut self, session: SessionId) -> Result<Option<ApprovalRow>> {
        self.newest("session = ?", &[&session.to_string()])
    }
}

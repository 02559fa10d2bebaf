//! The view of sessions.

use lanelog_events::{
    ActorKind, Body, Event, PromptSubmitted, RunTerms, Seq, SessionId, SessionKind, SessionStarted,
    Submitted, TextRef, Timestamp, Verdict, Via,
};
use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::{EachEvent, View, capped, execute};
use crate::row::{Row, check};
use crate::{InternalQueries, Page, Result, Views};

pub const SESSIONS: View = View {
    name: "sessions",
    version: 1,
    order: "first_seq",
    tables: "DROP TABLE IF EXISTS sessions;
        CREATE TABLE sessions (
            id TEXT PRIMARY KEY, kind TEXT, via TEXT, state TEXT, verdict TEXT, turns INTEGER,
            deliveries INTEGER, events INTEGER, actor TEXT, identity TEXT, worktree TEXT,
            started_at TEXT, last_at TEXT, first_seq INTEGER UNIQUE, last_seq INTEGER, name TEXT,
            request TEXT, question TEXT
        ) WITHOUT ROWID;
        CREATE INDEX sessions_by_state ON sessions (state, first_seq)",
    types: &[],
    reads_facts: false,
    fold: || Box::new(EachEvent(fold)),
    check: check::<SessionRow>,
};

#[derive(Serialize, Deserialize)]
pub struct SessionRow {
    pub id: SessionId,
    pub kind: SessionKind,
    /// A run's stage, or else `open` or `ended`.
    pub state: String,
    pub verdict: Option<Verdict>,
    pub actor: ActorKind,
    pub identity: Option<String>,
    pub started_at: Timestamp,
    pub last_at: Timestamp,
    pub first_seq: Seq,
    pub last_seq: Seq,
    /// Its lane or plan.
    pub name: Option<String>,
    /// The first thing that its agent was asked.
    pub request: Option<TextRef>,
    pub question: Option<String>,
}

impl Row for SessionRow {
    const VIEW: &'static View = &SESSIONS;
}

#[derive(Clone, Copy)]
pub struct SessionSpan {
    pub id: SessionId,
    pub first: Seq,
    pub last: Seq,
}

fn open(connection: &Connection, event: &Event, started: &SessionStarted) -> rusqlite::Result<()> {
    let insert = "INSERT OR REPLACE INTO sessions
        VALUES (?1, ?2, ?3, 'open', NULL, 0, 0, 1, ?4, ?5, ?6, ?7, ?7, ?8, ?8, NULL, NULL, NULL)";
    let row = params![
        event.session.to_string(),
        started.kind.word(),
        started.caller(),
        started.actor.kind.word(),
        started.actor.identity,
        started.worktree.as_str(),
        event.at.to_string(),
        capped(event.seq.0),
    ];
    execute(connection, insert, row)
}

fn fold(connection: &Connection, event: &Event) -> rusqlite::Result<()> {
    let id = event.session.to_string();
    let set = |assignment: &str, value: Option<&str>| {
        let update = format!("UPDATE sessions SET {assignment} WHERE id = ?");
        execute(connection, &update, params![value, id])
    };
    let mut state = None;
    let mut verdict = None;
    let mut turns = 0;
    match &event.body {
        Body::SessionStarted(started) => return open(connection, event, started),
        Body::SessionEnded(_) | Body::ConversationEnded(_) => state = Some("ended"),
        Body::TurnStarted(_) => {
            state = Some("open");
            turns = 1;
        }
        Body::StageChanged(changed) => {
            state = Some(changed.stage.word());
            set("question = ?", None)?;
        }
        Body::InputRequested(asked) => set("question = ?", Some(&asked.question))?,
        Body::RunRequested(RunTerms {
            lane: Some(lane), ..
        }) => set("name = ?", Some(lane.id.as_str()))?,
        Body::PlanProposed(proposed) => set("name = ?", Some(proposed.plan.as_str()))?,
        Body::RequestAccepted(Submitted { request, .. })
        | Body::PromptSubmitted(PromptSubmitted {
            text: Some(request),
            ..
        }) => set(
            "request = coalesce(request, ?)",
            Some(&request.0.to_string()),
        )?,
        Body::VerificationVerdict(_) => turns = 1,
        Body::Delivered(delivery) => verdict = Some(delivery.verdict.word()),
        _ => {}
    }
    let update = "UPDATE sessions SET
        state = coalesce(?2, state), verdict = coalesce(?3, verdict), turns = turns + ?4,
        deliveries = deliveries + (?3 IS NOT NULL), events = ?5, last_at = ?6, last_seq = ?7
        WHERE id = ?1";
    let row = params![
        id,
        state,
        verdict,
        turns,
        capped(event.session_seq),
        event.at.to_string(),
        capped(event.seq.0),
    ];
    execute(connection, update, row)
}

/// The worktree of an event's session. A bundle may lack that session, and then it is empty.
pub(super) fn worktree_of(connection: &Connection, event: &Event) -> rusqlite::Result<String> {
    let mut statement = connection.prepare_cached("SELECT worktree FROM sessions WHERE id = ?1")?;
    let worktree = statement.query_row([event.session.to_string()], |row| row.get(0));
    Ok(worktree.optional()?.unwrap_or_default())
}

impl Views<'_> {
    /// The newest event.
    pub fn last_seq(&mut self) -> Result<Seq> {
        let query = "SELECT CAST(seq AS TEXT) FROM views WHERE name = ?1";
        let seq = self.ask(&SESSIONS, query, SESSIONS.name)?;
        Ok(seq.unwrap_or_default())
    }

    /// The newest session that is neither administration nor the git guard's.
    pub fn last_session(&mut self) -> Result<Option<SessionId>> {
        let query = "SELECT id FROM sessions WHERE kind != 'admin' AND (kind != 'gate' OR via = \
                     ?1)
            ORDER BY first_seq DESC LIMIT 1";
        self.ask(&SESSIONS, query, Via::Command.word())
    }

    pub fn last_run(&mut self) -> Result<Option<SessionId>> {
        let query = "SELECT id FROM sessions WHERE kind = ?1 ORDER BY first_seq DESC LIMIT 1";
        self.ask(&SESSIONS, query, SessionKind::Run.word())
    }

    /// When a caller last reached lanelog.
    pub fn last_heard(&mut self, via: Via) -> Result<Option<Timestamp>> {
        self.internal_last_heard(via.word())
    }

    #[doc(hidden)]
    pub fn internal_last_heard(&mut self, caller: &str) -> Result<Option<Timestamp>> {
        let query = "SELECT max(last_at) FROM sessions WHERE via = ?1";
        self.ask(&SESSIONS, query, caller)
    }

    /// A few of the sessions whose ids begin like this, each with its first and last event.
    pub fn sessions_like(&mut self, prefix: &str) -> Result<Vec<SessionSpan>> {
        let rows = self.typed_rows("id >= ?1 AND id < ?1 || '~' LIMIT 5", &[prefix])?;
        let span = |row: SessionRow| SessionSpan {
            id: row.id,
            first: row.first_seq,
            last: row.last_seq,
        };
        Ok(rows.into_iter().map(span).collect())
    }
}

impl InternalQueries<'_> {
    pub fn session(&mut self, id: SessionId) -> Result<Option<SessionRow>> {
        self.newest("id = ?", &[&id.to_string()])
    }

    pub fn sessions_with_question(&mut self, page: Page) -> Result<Vec<SessionRow>> {
        self.page("state = 'awaiting_input'", &[], page)
    }
}

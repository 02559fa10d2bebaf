//! The view of turns and rounds, with the stretches of work and the lines that belong to them.

use lanelog_events::{
    Audience, Body, CheckName, CheckStatus, Closure, Delivery, Event, EventType, LineSource,
    Lineage, Oid, Origin, Passage, Print, RepoPath, Seq, SessionId, SessionKind, Stretch, Task,
    TaskRequested, TextRef, Timestamp, TurnId, Verdict, WorkAttributed, WorktreeId, decode, encode,
};
use rusqlite::{Connection, OptionalExtension, params};
use serde::Deserialize;
use std::collections::BTreeSet;

use super::sessions::worktree_of;
use super::{Fold, View, capped, execute, json};
use crate::row::{Row, check, unreadable};
use crate::{InternalQueries, Page, Result};

pub(crate) const TURNS: View = View {
    name: "turns",
    version: 1,
    order: "seq",
    tables: "DROP TABLE IF EXISTS turns;
        CREATE TABLE turns (
            session TEXT, turn INTEGER, agent TEXT, model TEXT, request TEXT, verdict TEXT,
            passed JSON TEXT, edits INTEGER, taken_back BOOLEAN, worktree TEXT, at TEXT, seq INTEGER,
            PRIMARY KEY (session, turn)
        );
        DROP TABLE IF EXISTS session_agents;
        CREATE TABLE session_agents (session TEXT PRIMARY KEY, agent TEXT) WITHOUT ROWID;
        DROP TABLE IF EXISTS stretches;
        CREATE TABLE stretches (
            seq INTEGER PRIMARY KEY, session TEXT, turn INTEGER, origin TEXT, worktree TEXT,
            head TEXT, files INTEGER, commits INTEGER
        );
        CREATE INDEX stretches_by_session ON stretches (session, seq);
        DROP TABLE IF EXISTS lineages;
        CREATE TABLE lineages (
            path TEXT, seq INTEGER, place INTEGER, lineage BLOB, PRIMARY KEY (path, seq, place)
        ) WITHOUT ROWID;
        DROP TABLE IF EXISTS line_paths;
        CREATE TABLE line_paths (print INTEGER, path TEXT, PRIMARY KEY (print, path)) WITHOUT ROWID",
    types: &[
        EventType::SessionStarted,
        EventType::PromptSubmitted,
        EventType::TurnStarted,
        EventType::TaskRequested,
        EventType::ModelCallFinished,
        EventType::Delivered,
        EventType::WorkObserved,
        EventType::WorkAttributed,
        EventType::UndoRequested,
        EventType::Closed,
    ],
    reads_facts: true,
    fold: || Box::new(Turns::default()),
    check: check::<TurnRow>,
};

/// How many of the lines that were written together are enough to find them under another name.
const LINES_INDEXED: usize = 8;
const PATHS_PER_LINE: usize = 4;

#[derive(Clone, Deserialize)]
pub struct TurnRow {
    pub session: SessionId,
    pub turn: u32,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub request: Option<TextRef>,
    pub verdict: Option<Verdict>,
    pub passed: Vec<CheckName>,
    /// How many times a file changed in it.
    pub edits: u32,
    /// It was undone, in whole or in part, or its run did not succeed.
    pub taken_back: bool,
    pub worktree: WorktreeId,
    pub at: Timestamp,
}

impl Row for TurnRow {
    const VIEW: &'static View = &TURNS;
}

/// A stretch in which something changed.
#[derive(Clone)]
pub struct StretchRow {
    /// Its observation.
    pub seq: Seq,
    pub turn: Option<TurnId>,
    pub origin: Origin,
    /// The commit that it began at.
    pub head: Option<Oid>,
    pub has_commits: bool,
    /// Its turn was undone, or its run did not succeed.
    pub is_taken_back: bool,
}

/// What an input has said, until its decision comes.
#[derive(Default)]
struct Turns {
    asked: Option<(Seq, TextRef)>,
    observed: Option<Stretch>,
}

const IS_NEWEST: &str = "session = ?1 AND turn = (SELECT max(turn) FROM turns WHERE session = ?1)";

impl Fold for Turns {
    fn apply(&mut self, connection: &Connection, event: &Event) -> rusqlite::Result<()> {
        let session = event.session.to_string();
        if let Some(number) = event.body.turn_number() {
            return begin(connection, event, number, self.request(event));
        }
        match &event.body {
            Body::SessionStarted(started) if started.kind != SessionKind::Gate => {
                let agent = started.agent.as_ref().map(|agent| agent.as_str());
                execute(
                    connection,
                    "INSERT OR REPLACE INTO session_agents VALUES (?, ?)",
                    params![session, agent],
                )
            }
            Body::PromptSubmitted(prompt) => {
                self.asked = prompt.text.map(|text| (event.seq, text));
                Ok(())
            }
            Body::ModelCallFinished(call) => {
                let update = format!(
                    "UPDATE turns SET model = coalesce(?2, model), agent = ?3 WHERE {IS_NEWEST}"
                );
                execute(
                    connection,
                    &update,
                    params![session, call.model, call.agent],
                )
            }
            Body::Delivered(delivery) if delivery.audience == Audience::Conversation => {
                let update =
                    format!("UPDATE turns SET verdict = ?2, passed = ?3 WHERE {IS_NEWEST}");
                execute(
                    connection,
                    &update,
                    params![session, delivery.verdict.word(), json(&passed(delivery))],
                )
            }
            Body::WorkObserved(observed) => {
                self.observed.clone_from(&observed.stretch);
                Ok(())
            }
            Body::WorkAttributed(attributed) => match self.observed.take() {
                Some(stretch) => add_stretch(connection, event, &stretch, attributed),
                None => Ok(()),
            },
            Body::UndoRequested(request) => {
                let update = "UPDATE turns SET taken_back = true WHERE session = ?1 AND coalesce(turn = ?2, true)";
                execute(
                    connection,
                    update,
                    params![request.session.to_string(), request.turn],
                )
            }
            Body::Closed(closed)
                if !matches!(
                    closed.result.closure,
                    Closure::Success | Closure::WaitingForInput
                ) =>
            {
                execute(
                    connection,
                    "UPDATE turns SET taken_back = true WHERE session = ?",
                    params![session],
                )
            }
            _ => Ok(()),
        }
    }
}

impl Turns {
    /// For a round, the newest thing that a person has said.
    fn request(&self, event: &Event) -> Option<TextRef> {
        match &event.body {
            Body::TaskRequested(TaskRequested {
                task: Task::Agent(assignment),
            }) => assignment.brief.iter().rev().find_map(Passage::text),
            _ => self
                .asked
                .filter(|(seq, _)| Some(*seq) == event.cause)
                .map(|(_, text)| text),
        }
    }
}

fn passed(delivery: &Delivery) -> Vec<&CheckName> {
    let checks = delivery.checks.checks.iter();
    checks
        .filter(|check| check.status == CheckStatus::Passed)
        .map(|check| &check.name)
        .collect()
}

fn begin(
    connection: &Connection,
    event: &Event,
    number: u32,
    request: Option<TextRef>,
) -> rusqlite::Result<()> {
    let insert = "INSERT OR IGNORE INTO turns VALUES (
        ?1, ?2, (SELECT agent FROM session_agents WHERE session = ?1), NULL, ?3, NULL, '[]', 0, false, ?4, ?5, ?6
    )";
    let row = params![
        event.session.to_string(),
        number,
        request.map(|text| text.0.to_string()),
        worktree_of(connection, event)?,
        event.at.to_string(),
        capped(event.seq.0),
    ];
    execute(connection, insert, row)
}

fn add_stretch(
    connection: &Connection,
    event: &Event,
    stretch: &Stretch,
    attributed: &WorkAttributed,
) -> rusqlite::Result<()> {
    let seq = capped(event.cause.unwrap_or_default().0);
    let worktree = worktree_of(connection, event)?;
    if let Some(since) = attributed.overlapped_since {
        let doubt = "UPDATE stretches SET origin = 'unknown' WHERE seq > ? AND worktree = ?";
        execute(connection, doubt, params![capped(since.0), worktree])?;
    }
    let session = attributed.turn.map(|turn| turn.session.to_string());
    let number = attributed.turn.map(|turn| turn.number);
    let files = stretch.files.len() as i64;
    let head = stretch.from.head.as_ref().map(Oid::as_str);
    let row = params![
        seq,
        session,
        number,
        attributed.origin.word(),
        worktree,
        head,
        files,
        stretch.commits.len() as i64
    ];
    execute(
        connection,
        "INSERT OR REPLACE INTO stretches VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        row,
    )?;
    let count = "UPDATE turns SET edits = edits + ? WHERE session = ? AND turn = ?";
    execute(connection, count, params![files, session, number])?;
    for (place, lineage) in stretch.lineages.iter().enumerate() {
        let path = lineage.path.as_str();
        let row = params![path, seq, place as i64, encode(lineage)];
        execute(
            connection,
            "INSERT OR REPLACE INTO lineages VALUES (?, ?, ?, ?)",
            row,
        )?;
        for source in &lineage.lines {
            let LineSource::Written(lines) = source else {
                continue;
            };
            for line in lines.iter().take(LINES_INDEXED) {
                execute(
                    connection,
                    "INSERT OR IGNORE INTO line_paths VALUES (?, ?)",
                    params![line.number(), path],
                )?;
            }
        }
    }
    Ok(())
}

const STRETCH_COLUMNS: &str = "SELECT s.seq, session, turn, origin, head, commits, taken_back";
const STRETCHES: &str = "stretches s LEFT JOIN turns USING (session, turn)";

fn stretch_row(row: &rusqlite::Row) -> rusqlite::Result<StretchRow> {
    let malformed = |problem: String| unreadable("stretches", &problem);
    let session: Option<String> = row.get(1)?;
    let session = session.map(|id| id.parse::<SessionId>()).transpose();
    let session = session.map_err(|problem| malformed(problem.to_string()))?;
    let number: Option<u32> = row.get(2)?;
    Ok(StretchRow {
        seq: Seq(row.get::<_, i64>(0)?.unsigned_abs()),
        turn: session
            .zip(number)
            .map(|(session, number)| TurnId { session, number }),
        origin: row.get::<_, String>(3)?.parse().map_err(malformed)?,
        head: row.get::<_, Option<String>>(4)?.as_deref().map(Oid::new),
        has_commits: row.get::<_, i64>(5)? > 0,
        is_taken_back: row.get::<_, Option<bool>>(6)? == Some(true),
    })
}

impl InternalQueries<'_> {
    fn ask_turns<T: Default>(
        &mut self,
        query: impl Fn(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let mut answer = T::default();
        self.views.read(&TURNS, &mut |database| {
            let reading = database.connection.unchecked_transaction()?;
            answer = query(&reading)?;
            Ok(())
        })?;
        Ok(answer)
    }

    pub fn turns_of(&mut self, session: SessionId) -> Result<Vec<TurnRow>> {
        self.page("session = ?", &[&session.to_string()], Page::INTERNAL_ALL)
    }

    pub fn turns(&mut self, wanted: &[TurnId]) -> Result<Vec<TurnRow>> {
        let keys = Vec::from_iter(wanted.iter().map(|turn| (turn.session, turn.number)));
        let is_wanted = "(session, turn) IN (SELECT value ->> 0, value ->> 1 FROM json_each(?))";
        self.page(is_wanted, &[&json(&keys)], Page::INTERNAL_ALL)
    }

    /// Oldest first.
    pub fn stretches_of(&mut self, session: SessionId) -> Result<Vec<StretchRow>> {
        self.ask_turns(|connection| {
            let query =
                format!("{STRETCH_COLUMNS} FROM {STRETCHES} WHERE session = ? ORDER BY s.seq");
            connection
                .prepare(&query)?
                .query_map([session.to_string()], stretch_row)?
                .collect()
        })
    }

    /// The newest turn that changed a file in this worktree.
    pub fn newest_editing_turn(
        &mut self,
        worktree: &WorktreeId,
        session: Option<SessionId>,
    ) -> Result<Option<TurnId>> {
        let newest = self.ask_turns(|connection| {
            let query = format!(
                "{STRETCH_COLUMNS} FROM {STRETCHES}
                WHERE files > 0 AND turn AND coalesce(session = ?2, s.worktree = ?1)
                ORDER BY s.seq DESC LIMIT 1"
            );
            let values = params![worktree.as_str(), session.map(|id| id.to_string())];
            connection.query_row(&query, values, stretch_row).optional()
        })?;
        Ok(newest.and_then(|stretch| stretch.turn))
    }

    pub fn has_lineage(&mut self, path: &RepoPath) -> Result<bool> {
        self.ask_turns(|connection| {
            let query = "SELECT EXISTS (SELECT 1 FROM lineages WHERE path = ?)";
            connection.query_row(query, [path.as_str()], |row| row.get(0))
        })
    }

    /// How each text at a path was made, oldest first.
    pub fn lineages(&mut self, path: &RepoPath) -> Result<Vec<(StretchRow, Lineage)>> {
        self.ask_turns(|connection| {
            let query = format!(
                "{STRETCH_COLUMNS}, lineage FROM lineages l CROSS JOIN {STRETCHES}
                WHERE s.seq = l.seq AND path = ? ORDER BY l.seq, place"
            );
            let read = |row: &rusqlite::Row| {
                let lineage = decode(row.get_ref(7)?.as_bytes()?);
                let lineage = lineage.ok_or_else(|| unreadable("lineages", &"it is malformed"))?;
                Ok((stretch_row(row)?, lineage))
            };
            connection
                .prepare(&query)?
                .query_map([path.as_str()], read)?
                .collect()
        })
    }

    /// Some of the paths that any of these lines was written to.
    pub fn paths_with_lines(&mut self, lines: &[Print]) -> Result<BTreeSet<RepoPath>> {
        self.ask_turns(|connection| {
            let query =
                format!("SELECT path FROM line_paths WHERE print = ? LIMIT {PATHS_PER_LINE}");
            let mut statement = connection.prepare(&query)?;
            let mut paths = BTreeSet::new();
            for line in lines {
                for path in statement.query_map([line.number()], |row| row.get::<_, String>(0))? {
                    let path = RepoPath::deserialize(serde_json::Value::from(path?));
                    paths.insert(path.map_err(|problem| unreadable("line_paths", &problem))?);
                }
            }
            Ok(paths)
        })
    }
}

//! One SQLite database, and how far each view in it has got.

use std::fs;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use lanelog_events::store::Record;
use lanelog_events::{Digest, Event, Seq};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use serde_json::Value;

use crate::Result;
use crate::row::unreadable;
use crate::view::View;
use crate::view::sessions::SESSIONS;

const POSITIONS: &str = "CREATE TABLE IF NOT EXISTS views (
    name TEXT PRIMARY KEY, version INTEGER NOT NULL, seq INTEGER NOT NULL, link TEXT NOT NULL
)";

pub(crate) struct Database {
    pub connection: Connection,
}

/// Removes a database's files, or whatever stands in their place.
pub(crate) fn remove(file: &Path) {
    for path in [file.to_owned(), file.with_extension("sqlite-journal")] {
        let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
    }
    if let Some(folder) = file.parent() {
        // This fails unless a file stands where the folder should be.
        let _ = fs::remove_file(folder);
    }
}

/// The chain's link after the batch that ends at `seq`, if the record has such a batch.
fn link_at(record: &dyn Record, seq: Seq) -> Result<Option<Digest>> {
    let mut batches = record.batches(seq)?;
    Ok(batches
        .next_batch()?
        .filter(|batch| batch.last_seq() == seq)
        .map(|batch| batch.frame.link()))
}

impl Database {
    pub fn open(file: Option<&Path>) -> Result<Self> {
        let connection = match file {
            Some(file) => {
                // If these fail, so does SQLite. They are here to keep the file to its owner.
                if let Some(folder) = file.parent() {
                    let _ = fs::DirBuilder::new().mode(0o700).create(folder);
                }
                let _ = fs::File::options()
                    .write(true)
                    .create_new(true)
                    .mode(0o600)
                    .open(file);
                Connection::open(file)?
            }
            None => Connection::open_in_memory()?,
        };
        connection.busy_timeout(Duration::from_secs(60))?;
        connection.execute_batch(POSITIONS)?;
        Ok(Self { connection })
    }

    /// Other views look sessions up, so that one goes first and none gets ahead of it.
    pub fn catch_up(&mut self, view: &View, record: &dyn Record, until: Seq) -> Result<()> {
        let transaction = self
            .connection
            .transaction_with_behavior(TransactionBehavior::Immediate)?;
        let reached = advance(&transaction, &SESSIONS, record, until)?;
        if view.name != SESSIONS.name {
            advance(&transaction, view, record, reached)?;
        }
        Ok(transaction.commit()?)
    }

    /// Whether a catch-up would go on from where the view is, and not make it anew.
    pub fn keeps(&self, view: &View, record: &dyn Record) -> Result<bool> {
        Ok(kept_position(&self.connection, view, record)?.is_some())
    }

    /// Each row as JSON. `clauses` is all that follows `WHERE`.
    pub fn select(&self, view: &View, clauses: &str, parameters: &[&str]) -> Result<Vec<Value>> {
        let columns = self.columns(view)?;
        let query = format!("SELECT * FROM {} WHERE {clauses}", view.name);
        let mut statement = self.connection.prepare(&query)?;
        let mut rows = statement.query(rusqlite::params_from_iter(parameters))?;
        let mut documents = Vec::new();
        while let Some(row) = rows.next()? {
            let mut fields = serde_json::Map::new();
            for (index, (name, kind)) in columns.iter().enumerate() {
                let cell = json(row.get_ref(index)?, kind);
                let cell = cell.map_err(|error| unreadable(view.name, &error))?;
                fields.insert(name.clone(), cell);
            }
            // A row with a `document` is that document. Its other columns are for queries.
            documents.push(fields.remove("document").unwrap_or(fields.into()));
        }
        Ok(documents)
    }

    /// The name and declared type of each.
    pub fn columns(&self, view: &View) -> rusqlite::Result<Vec<(String, String)>> {
        self.connection
            .prepare("SELECT name, type FROM pragma_table_info(?1)")?
            .query_map([view.name], |row| Ok((row.get(0)?, row.get(1)?)))?
            .collect()
    }
}

fn json(cell: ValueRef, kind: &str) -> serde_json::Result<Value> {
    Ok(match (cell, kind) {
        (ValueRef::Integer(number), "BOOLEAN") => (number != 0).into(),
        (ValueRef::Integer(number), _) => number.into(),
        (ValueRef::Real(number), _) => number.into(),
        (ValueRef::Text(text), "JSON TEXT") => serde_json::from_slice(text)?,
        (ValueRef::Text(text), _) => String::from_utf8_lossy(text).into(),
        _ => Value::Null,
    })
}

/// The last event that a view has, and the chain's link after that event's batch.
#[derive(Clone, Copy, Default, PartialEq)]
struct Position {
    seq: Seq,
    link: Digest,
}

/// None for a view of another version, or of a log that has since been cut or replaced.
fn kept_position(
    connection: &Connection,
    view: &View,
    record: &dyn Record,
) -> Result<Option<Position>> {
    let query = "SELECT seq, link FROM views WHERE name = ?1 AND version = ?2";
    let kept: Option<(i64, String)> = connection
        .query_row(query, params![view.name, view.version], |row| {
            Ok((row.get(0)?, row.get(1)?))
        })
        .optional()?;
    let kept = kept.and_then(|(seq, link)| {
        Some(Position {
            seq: Seq(seq.try_into().ok()?),
            link: link.parse().ok()?,
        })
    });
    match kept {
        Some(position) if link_at(record, position.seq)? == Some(position.link) => Ok(kept),
        _ => Ok(None),
    }
}

/// Folds what the view has not seen, and returns the last event that it has.
fn advance(connection: &Connection, view: &View, record: &dyn Record, until: Seq) -> Result<Seq> {
    let mut fold = (view.fold)();
    let mut apply = |event: &Event| -> Result<()> {
        if view.reads_facts {
            record.load(&event.body)?;
        }
        Ok(fold.apply(connection, event)?)
    };
    let start = kept_position(connection, view, record)?;
    if start.is_none() {
        connection.execute_batch(view.tables)?;
        for event in record.restated() {
            if view.wants(event.body.event_type()) {
                apply(event)?;
            }
        }
    }
    let mut position = start.unwrap_or_default();
    let mut batches = record.batches(position.seq.next())?;
    while let Some(batch) = batches.next_batch()?
        && batch.header.first_seq <= until
    {
        let events = batch.events_of(|event_type| view.wants(event_type))?;
        for event in events.iter().filter(|event| event.seq <= until) {
            apply(event)?;
        }
        position = Position {
            seq: batch.last_seq().min(until),
            link: batch.frame.link(),
        };
    }
    fold.finish(connection)?;
    if start != Some(position) {
        let row = params![
            view.name,
            view.version,
            position.seq.0 as i64,
            position.link.to_string()
        ];
        connection.execute("INSERT OR REPLACE INTO views VALUES (?1, ?2, ?3, ?4)", row)?;
    }
    Ok(position.seq)
}

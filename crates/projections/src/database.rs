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
use crate::view::{SESSIONS, View};

const POSITIONS: &str = "CREATE TABLE IF NOT EXISTS views (name TEXT PRIMARY KEY, version INTEGER \
                         NOT NULL, seq INTEGER NOT NULL, link TEXT NOT NULL)";

pub(crate) struct Database {
    pub connection: Connection,
}

/// Removes a database's files, or whatever stands in their place.
pub(crate) fn remove(file: &Path) {
    for path in [file.to_owned(), file.with_extension("sqlite-journal")] {
        let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
    }
    let _ = file.parent().map(fs::remove_file);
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
                let _ = file
                    .parent()
                    .map(|folder| fs::DirBuilder::new().mode(0o700).create(folder));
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

    pub fn rows(&self, view: &View) -> Result<Vec<Value>> {
        self.select(view, &format!("true ORDER BY {}", view.order), &[])
    }

    pub fn select(&self, view: &View, clauses: &str, parameters: &[&str]) -> Result<Vec<Value>> {
        let mut columns = self
            .connection
            .prepare("SELECT name, type FROM pragma_table_info(?1)")?;
        let columns = columns
            .query_map([view.name], |row| Ok((row.get(0)?, row.get(1)?)))?
            .collect::<rusqlite::Result<Vec<(String, String)>>>()?;
        let mut statement = self
            .connection
            .prepare(&format!("SELECT * FROM {} WHERE {clauses}", view.name))?;
        let rows = statement.query_map(rusqlite::params_from_iter(parameters), |row| {
            let cell = |(index, (name, kind)): (usize, &(String, String))| {
                Ok((name.clone(), json(row.get_ref(index)?, kind)))
            };
            columns
                .iter()
                .enumerate()
                .map(cell)
                .collect::<rusqlite::Result<Value>>()
        })?;
        // A row with a `document` is that document. Its other columns are for queries.
        let unwrapped = |mut row: Value| row.get_mut("document").map(Value::take).unwrap_or(row);
        Ok(rows
            .map(|row| row.map(unwrapped))
            .collect::<rusqlite::Result<_>>()?)
    }
}

fn json(cell: ValueRef, kind: &str) -> Value {
    match (cell, kind) {
        (ValueRef::Integer(number), "BOOLEAN") => (number != 0).into(),
        (ValueRef::Integer(number), _) => number.into(),
        (ValueRef::Real(number), _) => number.into(),
        (ValueRef::Text(text), "JSON TEXT") => serde_json::from_slice(text).unwrap_or_default(),
        (ValueRef::Text(text), _) => String::from_utf8_lossy(text).into(),
        _ => Value::Null,
    }
}

/// Folds what the view has not seen, and returns the last event that it has. A view of another
/// version, or of a log that has since been cut or replaced, starts again.
fn advance(connection: &Connection, view: &View, record: &dyn Record, until: Seq) -> Result<Seq> {
    let query = "SELECT seq, link FROM views WHERE name = ?1 AND version = ?2";
    let kept = connection
        .query_row(query, params![view.name, view.version], |row| {
            Ok((row.get::<_, i64>(0)?, row.get::<_, String>(1)?))
        })
        .optional()?;
    let kept = kept
        .and_then(|(seq, link)| Some((Seq(seq.try_into().ok()?), link.parse::<Digest>().ok()?)));
    let fold = |event: &Event| -> Result<()> {
        if view.reads_facts {
            record.load(&event.body)?;
        }
        Ok((view.fold)(connection, event)?)
    };
    let start = match kept {
        Some((seq, link)) if link_at(record, seq)? == Some(link) => kept,
        _ => None,
    };
    if start.is_none() {
        connection.execute_batch(view.tables)?;
        record
            .restated()
            .iter()
            .filter(|event| view.wants(event.body.event_type()))
            .try_for_each(fold)?;
    }
    let mut position = start.unwrap_or_default();
    let mut batches = record.batches(position.0.next())?;
    while let Some(batch) = batches
        .next_batch()?
        .filter(|batch| batch.header.first_seq <= until)
    {
        batch
            .events_of(|event_type| view.wants(event_type))?
            .iter()
            .filter(|event| event.seq <= until)
            .try_for_each(fold)?;
        position = (batch.last_seq().min(until), batch.frame.link());
    }
    if start != Some(position) {
        let row = params![
            view.name,
            view.version,
            position.0.0 as i64,
            position.1.to_string()
        ];
        connection.execute("INSERT OR REPLACE INTO views VALUES (?1, ?2, ?3, ?4)", row)?;
    }
    Ok(position.0)
}

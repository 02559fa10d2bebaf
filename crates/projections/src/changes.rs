//! The rows that a catch-up has changed, for keeping the views in another database too.

use std::path::Path;

use lanelog_events::Seq;
use lanelog_events::store::Record;
use rusqlite::Connection;

use crate::database::Database;
use crate::{Result, VIEWS, View};

/// What to remove from a table, and what to add to it then.
pub struct TableChange {
    pub name: &'static str,
    /// The first is `key`.
    pub columns: Vec<String>,
    pub removed: Removed,
    /// Each cell as text.
    pub rows: Vec<Vec<Option<String>>>,
}

pub enum Removed {
    All,
    Keys(Vec<String>),
}

/// Catches up the views that are kept in this file. With no file, all their rows are new.
pub fn catch_up_all(record: &dyn Record, file: Option<&Path>) -> Result<Vec<TableChange>> {
    let mut database = Database::open(file)?;
    let mut changes = Vec::new();
    for view in VIEWS {
        let is_kept = database.keeps(view, record)?;
        if is_kept {
            note_changes(&database.connection, view)?;
        }
        database.catch_up(view, record, Seq::END)?;
        changes.push(change(&database, view, is_kept)?);
    }
    Ok(changes)
}

fn key_columns(connection: &Connection, view: &View) -> rusqlite::Result<Vec<String>> {
    connection
        .prepare("SELECT name FROM pragma_table_info(?1) WHERE pk ORDER BY pk")?
        .query_map([view.name], |row| row.get(0))?
        .collect()
}

/// The expression for a row's key, where the row goes by this name.
fn key_of(row: &str, columns: &[String]) -> String {
    let cells = Vec::from_iter(columns.iter().map(|column| format!("{row}.{column}")));
    format!("json_array({})", cells.join(", "))
}

fn note_changes(connection: &Connection, view: &View) -> rusqlite::Result<()> {
    let table = view.name;
    let columns = key_columns(connection, view)?;
    connection.execute_batch(&format!("CREATE TEMP TABLE changed_{table} (key TEXT)"))?;
    for (action, row) in [("INSERT", "new"), ("UPDATE", "new"), ("DELETE", "old")] {
        let key = key_of(row, &columns);
        connection.execute_batch(&format!(
            "CREATE TEMP TRIGGER {table}_{action} AFTER {action} ON main.{table}
            BEGIN INSERT INTO changed_{table} VALUES ({key}); END"
        ))?;
    }
    Ok(())
}

fn change(database: &Database, view: &View, was_kept: bool) -> rusqlite::Result<TableChange> {
    let connection = &database.connection;
    let table = view.name;
    let keyed_by = key_columns(connection, view)?;
    let mut columns = vec!["key".to_owned()];
    let mut cells = vec![key_of(table, &keyed_by)];
    for (name, _) in database.columns(view)? {
        cells.push(format!("CAST({table}.\"{name}\" AS TEXT)"));
        columns.push(name);
    }
    let mut source = table.to_owned();
    let mut removed = Removed::All;
    if was_kept {
        let changed = format!("SELECT DISTINCT key FROM changed_{table}");
        let is_same = |(place, column)| format!("{table}.{column} IS changed.key ->> {place}");
        let is_same = Vec::from_iter(keyed_by.iter().enumerate().map(is_same)).join(" AND ");
        source = format!("({changed}) changed CROSS JOIN {table} ON {is_same}");
        let mut keys = connection.prepare(&changed)?;
        let keys = keys.query_map([], |row| row.get(0))?;
        removed = Removed::Keys(keys.collect::<rusqlite::Result<_>>()?);
    }
    let rows = connection
        .prepare(&format!("SELECT {} FROM {source}", cells.join(", ")))?
        .query_map([], |row| {
            (0..cells.len()).map(|place| row.get(place)).collect()
        })?
        .collect::<rusqlite::Result<_>>()?;
    Ok(TableChange {
        name: table,
        columns,
        removed,
        rows,
    })
}

//! The views, each with its table, its fold, its row and its queries. `docs/views.md` describes
//! the tables; raise a view's version with any change to one.

pub(crate) mod approvals;
pub(crate) mod deliveries;
pub(crate) mod envelopes;
pub(crate) mod freshness;
pub(crate) mod lanes;
pub(crate) mod marks;
pub(crate) mod notices;
pub(crate) mod outcomes;
mod plan_states;
pub(crate) mod plans;
pub(crate) mod sessions;
pub(crate) mod turns;
pub(crate) mod usage;

use lanelog_events::{Event, EventType};
use rusqlite::{Connection, Result, ToSql};
use serde_json::Value;

pub struct View {
    /// Also the name of its table.
    pub name: &'static str,
    pub version: u32,
    pub(crate) order: &'static str,
    /// Makes its tables anew.
    pub(crate) tables: &'static str,
    /// Empty means all.
    pub(crate) types: &'static [EventType],
    pub(crate) reads_facts: bool,
    /// Begins one pass over some events.
    pub(crate) fold: fn() -> Box<dyn Fold>,
    /// Fails unless a row fits the view's row type.
    pub(crate) check: fn(&Value) -> Result<()>,
}

pub const VIEWS: &[&View] = &[
    &sessions::SESSIONS,
    &deliveries::DELIVERIES,
    &freshness::FRESHNESS,
    &notices::NOTICES,
    &marks::MARKS,
    &approvals::APPROVALS,
    &envelopes::ENVELOPES,
    &usage::USAGE,
    &lanes::LANES,
    &plans::PLANS,
    &turns::TURNS,
];

impl View {
    pub(crate) fn wants(&self, event_type: EventType) -> bool {
        self.types.is_empty() || self.types.contains(&event_type)
    }
}

pub(crate) trait Fold {
    fn apply(&mut self, connection: &Connection, event: &Event) -> Result<()>;

    /// Writes what it has held back.
    fn finish(&mut self, _connection: &Connection) -> Result<()> {
        Ok(())
    }
}

/// A fold that holds nothing back.
struct EachEvent(fn(&Connection, &Event) -> Result<()>);

impl Fold for EachEvent {
    fn apply(&mut self, connection: &Connection, event: &Event) -> Result<()> {
        self.0(connection, event)
    }
}

fn execute(connection: &Connection, statement: &str, values: &[&dyn ToSql]) -> Result<()> {
    connection.prepare_cached(statement)?.execute(values)?;
    Ok(())
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::json!(value).to_string()
}

/// SQLite's integers are signed.
fn capped(count: u64) -> i64 {
    i64::try_from(count).unwrap_or(i64::MAX)
}

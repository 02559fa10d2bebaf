//! Each plan as the engine folds it. A view keeps them in a table of its own, to go on from.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use lanelog_engine::plan::Plan;
use lanelog_events::{Body, Event, PlanId, SessionId};
use rusqlite::{Connection, OptionalExtension, Result, params};

use super::execute;
use crate::row::unreadable;

pub(super) struct PlanStates {
    table: &'static str,
    /// A large plan is costly to read and write, so that is done once for each pass.
    changed: BTreeMap<SessionId, Plan>,
}

/// The plan that this event may be the first of.
fn begun_by(body: &Body) -> Option<&PlanId> {
    match body {
        Body::PlanDrafted(drafted) => Some(&drafted.plan),
        Body::PlanRevised(revised) => Some(&revised.plan),
        Body::LaneDefined(defined) => Some(&defined.plan),
        _ => None,
    }
}

fn load(connection: &Connection, table: &str, session: SessionId) -> Result<Option<Plan>> {
    let query = format!("SELECT state FROM {table} WHERE session = ?");
    let mut statement = connection.prepare_cached(&query)?;
    let state: Option<String> = statement
        .query_row([session.to_string()], |row| row.get(0))
        .optional()?;
    let Some(state) = state else {
        return Ok(None);
    };
    // The rows are read from a `&Value` too, so the binary holds one reader for what they share.
    let state: serde_json::Value = state.parse().map_err(|error| unreadable(table, &error))?;
    serde::Deserialize::deserialize(&state).map_err(|error| unreadable(table, &error))
}

impl PlanStates {
    pub fn in_table(table: &'static str) -> Self {
        Self {
            table,
            changed: BTreeMap::new(),
        }
    }

    /// Folds an event into the plan that it concerns, if any, and returns that plan.
    pub fn fold(&mut self, connection: &Connection, event: &Event) -> Result<Option<&Plan>> {
        let session = match &event.body {
            Body::LaneChanged(changed) => changed.plan.session(),
            _ => event.session,
        };
        let plan = match self.changed.entry(session) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let kept = load(connection, self.table, session)?;
                let Some(plan) = kept.or_else(|| begun_by(&event.body).map(Plan::internal_new))
                else {
                    return Ok(None);
                };
                place.insert(plan)
            }
        };
        plan.internal_fold(event);
        Ok(Some(plan))
    }

    pub fn changed(&self) -> impl Iterator<Item = &Plan> {
        self.changed.values()
    }

    pub fn save(&self, connection: &Connection) -> Result<()> {
        let insert = format!("INSERT OR REPLACE INTO {} VALUES (?, ?)", self.table);
        for (session, plan) in &self.changed {
            let row = params![session.to_string(), super::json(plan)];
            execute(connection, &insert, row)?;
        }
        Ok(())
    }
}

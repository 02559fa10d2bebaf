//! The view of what agents have used, by day, agent and model.

use lanelog_events::{Body, Event, EventType, Usage, Usd};
use rusqlite::{Connection, params};
use serde::Deserialize;

use super::{EachEvent, View, capped, execute};
use crate::row::{Row, check};

pub const USAGE: View = View {
    name: "usage",
    version: 1,
    order: "day, agent, model",
    tables: "DROP TABLE IF EXISTS usage;
        CREATE TABLE usage (
            day TEXT, agent TEXT, model TEXT, calls INTEGER, input_tokens INTEGER,
            cached_input_tokens INTEGER, cache_write_tokens INTEGER, output_tokens INTEGER,
            cost_usd REAL, PRIMARY KEY (day, agent, model)
        )",
    types: &[EventType::ModelCallFinished, EventType::TranscriptRead],
    reads_facts: false,
    fold: || Box::new(EachEvent(fold)),
    check: check::<UsageRow>,
};

#[derive(Deserialize)]
pub struct UsageRow {
    /// Such as `2026-12-25`, in UTC.
    pub day: String,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: Option<Usd>,
}

impl Row for UsageRow {
    const VIEW: &'static View = &USAGE;
}

fn fold(connection: &Connection, event: &Event) -> rusqlite::Result<()> {
    match &event.body {
        Body::ModelCallFinished(call) => add(
            connection,
            event,
            &call.agent,
            call.model.as_deref(),
            1,
            call.usage,
        ),
        Body::TranscriptRead(read) => read.costs.iter().try_for_each(|(model, cost)| {
            let usage = Usage {
                cost_usd: Some(*cost),
                ..Usage::default()
            };
            add(connection, event, &read.agent, Some(model), 0, usage)
        }),
        _ => Ok(()),
    }
}

fn add(
    connection: &Connection,
    event: &Event,
    agent: &str,
    model: Option<&str>,
    calls: u32,
    usage: Usage,
) -> rusqlite::Result<()> {
    // A sum that overflows would become a fraction; the cast stops it at the largest integer.
    let add = "INSERT INTO usage VALUES (?1, ?2, ?3, ?9, ?4, ?5, ?6, ?7, ?8)
        ON CONFLICT DO UPDATE SET
            calls = calls + ?9,
            input_tokens = CAST(input_tokens + ?4 AS INTEGER),
            cached_input_tokens = CAST(cached_input_tokens + ?5 AS INTEGER),
            cache_write_tokens = CAST(cache_write_tokens + ?6 AS INTEGER),
            output_tokens = CAST(output_tokens + ?7 AS INTEGER),
            cost_usd = coalesce(round(cost_usd + ?8, 6), cost_usd, ?8)";
    let row = params![
        format!("{:.10}", event.at.to_string()),
        agent,
        model.unwrap_or("unknown"),
        capped(usage.input_tokens),
        capped(usage.cached_input_tokens),
        capped(usage.cache_write_tokens),
        capped(usage.output_tokens),
        usage.cost_usd.map(Usd::dollars),
        calls,
    ];
    execute(connection, add, row)
}

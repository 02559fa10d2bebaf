//! `view` and `rebuild`.

use lanelog_events::{Seq, Timestamp, text};
use lanelog_host::{Error, Result};
use lanelog_projections::{VIEWS, Views, clear_cache};
use lanelog_replay::differences;
use serde_json::{Map, Value, json};

use crate::args::{RebuildArgs, ViewArgs};
use crate::context::Context;
use crate::output::{Exit, Output, Span, bold, local_time, plain};

/// Columns that are for programs, and would only widen a person's table.
const UNSHOWN: &[&str] = &[
    "head",
    "base",
    "first_seq",
    "last_seq",
    "last_at",
    "duration_ms",
    "by_source",
    "audience",
    "events",
    "contract",
    "findings",
    "plan_session",
    "request",
    "question",
    "message",
    "place",
    "brief",
    "worktree",
    "branch",
    "commit",
    "evidence",
];

pub fn view(args: ViewArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let rows = context.source()?.views(args.at).rows(args.view)?;
    out.rows(&rows, |out| {
        let Some(first) = rows.first().and_then(Value::as_object) else {
            return out.text(format!("The {} view is empty.", args.view.name));
        };
        let is_shown = |column: &&String| {
            !UNSHOWN.contains(&column.as_str())
                && rows
                    .iter()
                    .any(|row| !row[*column].is_null() && !row[*column].is_object())
        };
        let columns: Vec<&String> = first.keys().filter(is_shown).collect();
        let body = rows
            .iter()
            .map(|row| columns.iter().map(|column| cell(&row[*column])).collect());
        out.table(
            "",
            [columns.iter().map(bold).collect()]
                .into_iter()
                .chain(body)
                .collect(),
        );
    });
    Ok(Exit::Passed)
}

fn cell(value: &Value) -> Span {
    plain(match value {
        Value::Null => "-".to_owned(),
        Value::String(words) => words
            .parse::<Timestamp>()
            .map_or_else(|_| text::escape(words).into_owned(), local_time),
        Value::Array(items) => text::list(items.iter().filter_map(Value::as_str)),
        other => other.to_string(),
    })
}

fn all_rows(mut views: Views) -> Result<Value> {
    VIEWS
        .iter()
        .map(|view| Ok((view.name, views.rows(view)?)))
        .collect()
}

pub fn rebuild(args: RebuildArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let source = context.source()?;
    let store = source.store()?;
    if args.check {
        let found = differences(
            &all_rows(source.views(None))?,
            &all_rows(source.views(Some(Seq::END)))?,
        );
        return Ok(super::diff::report(
            out,
            &found,
            "The kept views match fresh ones.",
            "`lanelog rebuild` makes them again.",
        ));
    }
    // A folder that merely has a `cache` in it is not a store.
    if store.root().join("log").is_dir() {
        clear_cache(store).map_err(Error::io(&store.root().join("cache")))?;
    }
    let mut views = source.views(None);
    let counts = VIEWS
        .iter()
        .map(|view| Ok((view.name.to_owned(), views.count(view)?.into())))
        .collect::<Result<Map<_, _>>>()?;
    out.result(&json!({ "views": counts }), |out, _| {
        out.text(format!(
            "Rebuilt from the log. Rows: {}.",
            text::list(counts.iter().map(|(name, rows)| format!("{name} {rows}")))
        ));
    });
    Ok(Exit::Passed)
}

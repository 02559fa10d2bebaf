//! `view` and `rebuild`.

use lanelog_events::{Seq, Timestamp, text};
use lanelog_host::{Error, Result};
use lanelog_projections::internal::{Cell, Table};
use lanelog_projections::{VIEWS, Views, clear_cache};
use lanelog_replay::differences;
use serde_json::{Map, Value, json};

use crate::args::{RebuildArgs, ViewArgs};
use crate::context::Context;
use crate::output::{Exit, Format, Output, Span, bold, local_time, plain};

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
    let reader = context.reader()?;
    let mut queries = reader.views(args.at).internal_queries();
    let table = queries.table(args.view, None)?;
    if out.format != Format::Text {
        out.rows(&table.into_documents(), |_| {});
    } else if table.is_empty() {
        out.text(format!("The {} view is empty.", args.view.name));
    } else {
        print(out, &table);
    }
    Ok(Exit::Passed)
}

fn print(out: &mut Output, table: &Table) {
    let has_content = |column: &str| {
        (0..table.len()).any(|row| !matches!(table.cell(row, column), Cell::Empty | Cell::Nested))
    };
    let mut columns = table.columns();
    columns.retain(|column| !UNSHOWN.contains(column) && has_content(column));
    let mut lines = vec![columns.iter().map(bold).collect()];
    for row in 0..table.len() {
        let cells = columns.iter().map(|column| span(table.cell(row, column)));
        lines.push(cells.collect());
    }
    out.table("", lines);
}

fn span(cell: Cell) -> Span {
    match cell {
        Cell::Empty | Cell::Nested => plain("-"),
        Cell::Text(words) => match words.parse::<Timestamp>() {
            Ok(time) => plain(local_time(time)),
            Err(_) => plain(text::escape(words)),
        },
        Cell::List(items) => plain(text::list(items)),
        Cell::Figure(figure) => plain(figure),
    }
}

/// For the differ. A kept row that is malformed shows as a difference, and is not mended unseen.
fn all_rows(mut views: Views) -> Result<Value> {
    let mut all = Map::new();
    for view in VIEWS {
        all.insert(view.name.to_owned(), views.rows(view)?.into());
    }
    Ok(all.into())
}

pub fn rebuild(args: RebuildArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let reader = context.reader()?;
    let store = reader.store()?;
    if args.check {
        let found = differences(
            &all_rows(reader.views(None))?,
            &all_rows(reader.views(Some(Seq::END)))?,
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
    let mut views = reader.views(None);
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

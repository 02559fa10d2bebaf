//! `diff`, and how differences are shown wherever they come from.

use std::path::Path;

use lanelog_events::{Seq, text};
use lanelog_host::{Error, ErrorCode, Result};
use lanelog_projections::View;
use lanelog_replay::{Difference, compare, differences};
use serde_json::{Value, json};

use crate::args::DiffArgs;
use crate::context::Context;
use crate::output::{Exit, Output};
use crate::reader::Reader;

const SHOWN: usize = 100;

pub fn diff(args: DiffArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let mut before = side(&args.a, args.view, context)?;
    let mut after = side(&args.b, args.view, context)?;
    // Only a session has a past, so beside a delivery it stands for its last one.
    if before.get("history").is_none() || after.get("history").is_none() {
        for side in [&mut before, &mut after] {
            if let Some(fields) = side.as_object_mut() {
                fields.remove("history");
            }
        }
    }
    Ok(report(
        out,
        &differences(&before, &after),
        "No difference.",
        "",
    ))
}

fn side(name: &str, view: Option<&View>, context: &Context) -> Result<Value> {
    let seq = name.parse::<Seq>().ok();
    let is_file = seq.is_none() && (Path::new(name).is_file() || name.contains(['/', '.']));
    let reader = if is_file {
        Reader::at(Path::new(name))?
    } else {
        context.reader()?
    };
    let session = || reader.session(if is_file { "last" } else { name });
    let nothing = || {
        Error::new(
            ErrorCode::Usage,
            format!("`{}` holds no gate's result", text::line(name, 200)),
        )
        .hint("`lanelog view deliveries` lists them")
    };
    match (view, seq) {
        (Some(view), _) => {
            let at = match seq {
                Some(seq) => seq,
                None => session()?.last,
            };
            let mut queries = reader.views(Some(at)).internal_queries();
            let rows = queries.table(view, None)?.into_documents();
            Ok(json!({ view.name: compare::view(rows) }))
        }
        (None, Some(seq)) => reader
            .event(seq)?
            .delivery()
            .map(|(_, delivery)| compare::delivery(delivery))
            .ok_or_else(nothing),
        (None, None) => compare::session(reader.record(), session()?.id)?.ok_or_else(nothing),
    }
}

pub(super) fn list(out: &mut Output, found: &[Difference]) {
    for difference in found.iter().take(SHOWN) {
        out.text(format!("  {difference}"));
    }
    if found.len() > SHOWN {
        out.text(format!(
            "  and {} more; `-o json` has them all",
            found.len() - SHOWN
        ));
    }
}

pub(super) fn report(out: &mut Output, found: &[Difference], if_same: &str, advice: &str) -> Exit {
    out.result(
        &json!({ "identical": found.is_empty(), "differences": found }),
        |out, _| {
            if found.is_empty() {
                return out.text(if_same);
            }
            out.text(format!(
                "{}. {advice}",
                text::count(found.len(), "difference")
            ));
            list(out, found);
        },
    );
    Exit::unless(!found.is_empty())
}

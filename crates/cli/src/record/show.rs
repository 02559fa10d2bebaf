//! `show`.

use lanelog_events::store::Query;
use lanelog_events::{Body, CheckName, Event, Seq, TextRef, text};
use lanelog_host::{Error, ErrorCode, Result};
use serde_json::json;

use crate::args::ShowArgs;
use crate::context::Context;
use crate::output::{Exit, Format, Output, dim};
use crate::reader::Reader;
use crate::render::delivery::{self, Extent};

pub fn show(args: ShowArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    if let Some(revision) = &args.commit {
        return super::commit::show(revision, context, out);
    }
    let seq = args.target.parse::<Seq>().ok();
    let reader = match seq {
        Some(_) => context.reader()?,
        None => context.reader_of_session(&args.target)?,
    };
    if let Some(teammate) = reader.teammate().filter(|_| out.format == Format::Text) {
        out.line([dim(format!("From the record of {teammate}"))]);
    }
    let extent = if args.all {
        Extent::Whole
    } else {
        Extent::AsGiven
    };
    let events = match seq {
        Some(seq) => vec![reader.event(seq)?],
        None => session_events(&reader, &args.target)?,
    };
    match (&args.check, seq, events[0].delivery()) {
        _ if args.diff && reader.teammate().is_some() => {
            let error = Error::new(
                ErrorCode::NotFound,
                "a teammate's record has no snapshots to make a diff from",
            );
            return Err(error.hint("`lanelog show SESSION` names the files"));
        }
        _ if args.diff => super::turn_diff::show(&reader, &events, args.turn, context, out)?,
        (Some(name), ..) => check_output(&reader, &events, name, out)?,
        (None, None, _) => super::story::tell(reader.record(), &events, extent, out)?,
        (None, _, Some((event, delivery))) => {
            delivery::print(out, reader.record(), event, delivery, extent)
        }
        (None, _, None) => out.result(&events[0], |out, event| {
            super::log::line(out, event);
            out.text(format!("{:#}", json!(event.body)));
        }),
    }
    Ok(Exit::Passed)
}

/// Never empty, since a session is known by its first event. Facts are not loaded.
fn session_events(reader: &Reader, name: &str) -> Result<Vec<Event>> {
    let session = reader.session(name)?;
    let query = Query {
        after: Some(Seq(session.first.0 - 1)),
        until: Some(session.last),
        session: Some(session.id),
        types: Vec::new(),
    };
    let events = reader
        .record()
        .events(query)?
        .collect::<std::result::Result<Vec<_>, _>>()?;
    Some(events).filter(|events| !events.is_empty()).ok_or(
        Error::new(
            ErrorCode::NotFound,
            "the views name a session that the log lacks",
        )
        .hint("run `lanelog rebuild`"),
    )
}

/// The newest output of a check among these events.
fn check_output(reader: &Reader, events: &[Event], name: &str, out: &mut Output) -> Result<()> {
    let outputs = |event: &Event| match &event.body {
        Body::Delivered(delivery) => delivery
            .checks
            .checks
            .iter()
            .filter_map(|check| Some((check.name.clone(), check.output?)))
            .collect(),
        Body::CheckFinished(run) => {
            Vec::from_iter(run.output.map(|output| (run.name.clone(), output)))
        }
        _ => Vec::new(),
    };
    let outputs: std::collections::BTreeMap<CheckName, TextRef> =
        events.iter().flat_map(outputs).collect();
    let text = *outputs.get(&CheckName::new(name)).ok_or_else(|| {
        let hint = if outputs.is_empty() {
            "no check ran there".to_owned()
        } else {
            format!("these ran: {}", text::list(outputs.keys()))
        };
        Error::new(
            ErrorCode::NotFound,
            format!("there is no output of check `{name}`"),
        )
        .hint(hint)
    })?;
    let output = reader.record().text(text)?.ok_or_else(|| {
        Error::new(
            ErrorCode::NotFound,
            format!(
                "the output of check `{name}` was purged, not shared, or left out of this bundle"
            ),
        )
        .hint("the gate's result keeps the part that explains a failure")
    })?;
    out.result(
        &json!({ "name": name, "text": text, "output": output }),
        |out, _| out.text(&output),
    );
    Ok(())
}

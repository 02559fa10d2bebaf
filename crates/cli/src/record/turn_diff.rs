//! `show --diff`.

use lanelog_events::{Body, Event, TextRef, Verdict};
use lanelog_host::client::internal::{DiffTurns, Turns, WorkDiff};
use lanelog_host::{Error, ErrorCode, Result};
use serde::Serialize;

use crate::context::Context;
use crate::output::{Format, Output, toned};
use crate::pager::paged;
use crate::reader::Reader;
use crate::render;

#[derive(Serialize)]
struct Document {
    /// The text that an approval showed, where the diff is that.
    hash: Option<TextRef>,
    #[serde(flatten)]
    work: WorkDiff,
}

/// The newest diff that an approval showed, and whether an agent has worked since.
fn newest_artifact(events: &[Event]) -> Option<(TextRef, bool)> {
    let mut is_outdated = false;
    for event in events.iter().rev() {
        if let Body::ArtifactObserved(artifact) = &event.body {
            return Some((artifact.hash, is_outdated));
        }
        is_outdated |= event.body.turn_number().is_some();
    }
    None
}

pub fn show(
    reader: &Reader,
    events: &[Event],
    turn: Option<u32>,
    context: &Context,
    out: &mut Output,
) -> Result<()> {
    let is_edge =
        |event: &Event| matches!(event.body, Body::WorkObserved(_) | Body::UndoRequested(_));
    let has_snapshots = reader.store().is_ok() && events.iter().any(is_edge);
    let artifact = newest_artifact(events)
        .filter(|(_, is_outdated)| turn.is_none() && !(*is_outdated && has_snapshots));
    let hash = artifact.map(|(hash, _)| hash);
    let shown = hash
        .map(|hash| reader.record().text(hash))
        .transpose()?
        .flatten();
    let document = match shown {
        Some(diff) => Document {
            hash,
            work: WorkDiff {
                diff,
                ..WorkDiff::default()
            },
        },
        None if has_snapshots => {
            let turns = Turns {
                session: events[0].session,
                turn,
            };
            Document {
                hash: None,
                work: context
                    .quiet_client(None)?
                    .execute(DiffTurns { turns, only: None })?,
            }
        }
        None => {
            let problem =
                "there is no diff: no snapshot of this session is here, and no approval's text";
            return Err(Error::new(ErrorCode::NotFound, problem)
                .hint("snapshots are taken of agents' turns, and no bundle holds them"));
        }
    };
    if out.format != Format::Text {
        out.json(&document);
        return Ok(());
    }
    paged(out, |out| {
        print(out, &document.work);
        Ok(())
    })
}

fn print(out: &mut Output, work: &WorkDiff) {
    if work.origin_unknown {
        out.line([toned(Verdict::Unverified, render::work::ORIGIN_UNKNOWN)]);
    }
    for left in &work.left_out {
        out.line([toned(
            Verdict::Unverified,
            format!("Not shown: {}: {}", left.path, left.cause),
        )]);
    }
    if work.diff.is_empty() && work.left_out.is_empty() {
        out.text("No file was changed.");
    }
    render::run::diff(out, &work.diff, usize::MAX);
}

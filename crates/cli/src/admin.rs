//! `ingest`, `mark`, `pause` and `reload`.

use std::path::Path;

use lanelog_events::text::count;
use lanelog_events::{Body, Event, PauseChanged, text};
use lanelog_host::client::internal::{Forget, Ingest, MarkOrder, Pause, Reload};
use lanelog_host::{IngestOptions, Ingested, Result};
use serde_json::json;

use crate::args::{IngestArgs, MarkArgs, PauseArgs};
use crate::context::Context;
use crate::marking;
use crate::output::{Exit, Output, local_time};

/// The decision that a short session came to.
fn decision(events: &[Event]) -> &Body {
    &events
        .iter()
        .find(|event| event.cause.is_some())
        .expect("every command is decided")
        .body
}

pub fn ingest(args: IngestArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let mut client = context.client()?;
    if args.forget
        && let Some(source) = &args.source
    {
        client.execute(Forget { source })?;
        out.outcome(&json!({ "source": source, "forgotten": true }), |out, _| {
            out.text(format!("Forgot all that {source} reported."))
        });
        return Ok(Exit::Passed);
    }
    let options = IngestOptions {
        file: args.file.filter(|file| file != Path::new("-")),
        source: args.source,
        format: args.format,
        scope: args.scope,
    };
    let ingested = client.execute(Ingest { options })?;
    out.outcome(&ingested, print_ingested);
    Ok(if ingested.execution_failed {
        Exit::Unverified
    } else {
        Exit::Passed
    })
}

fn print_ingested(out: &mut Output, ingested: &Ingested) {
    let source = &ingested.source;
    if let Some(error) = &ingested.error {
        return out.text(format!(
            "{source} reports that its scan failed: {error}\nIts earlier findings are kept, and \
             gates are unverified until a good report comes."
        ));
    }
    let findings = count(ingested.findings, "finding");
    if ingested.findings == 0 {
        out.text(format!("{source}: {findings}."));
    } else {
        let kinds = ingested.by_kind.iter().filter(|(_, number)| **number > 0);
        let kinds = text::list(kinds.map(|(kind, number)| format!("{kind} {number}")));
        let files = count(ingested.paths.len(), "file");
        out.text(format!("{source}: {findings} in {files} ({kinds})."));
    }
    if ingested.held > 0 {
        out.text(format!(
            "Kept from earlier reports, since only a person's report clears them: {}.",
            count(ingested.held, "blocker")
        ));
    }
}

pub fn mark(args: MarkArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let order = MarkOrder {
        id: &args.id,
        disposition: args.disposition,
        reason: args.reason.as_deref(),
        share: args.share,
        ..MarkOrder::default()
    };
    let marked = marking::carry_out(&mut context.client()?, order)?;
    out.outcome(&marked, |out, marked| out.text(&marked.message));
    Ok(Exit::Passed)
}

pub fn pause(args: PauseArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let length = (!args.off).then_some(args.length);
    let events = context.client()?.execute(Pause { length })?;
    out.outcome(decision(&events), |out, decision| match decision {
        Body::PauseChanged(PauseChanged {
            until: Some(until), ..
        }) => {
            out.text(format!(
                "Failed checks only warn until {}. Secrets and final gates still block.\nEnd \
                 it: lanelog pause --off",
                local_time(*until)
            ));
        }
        _ => out.text("Failed checks block again."),
    });
    Ok(Exit::Passed)
}

pub fn reload(context: &Context, out: &mut Output) -> Result<Exit> {
    let events = context.client()?.execute(Reload {})?;
    out.outcome(decision(&events), |out, _| {
        out.text("Conversations in this worktree use the configuration as it is now.")
    });
    Ok(Exit::Passed)
}

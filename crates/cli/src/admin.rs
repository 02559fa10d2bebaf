//! `ingest`, `mark`, `pause` and `reload`.

use std::path::Path;

use lanelog_events::text::count;
use lanelog_events::{
    Body, Disposition, Event, Kind, Mark, MarkCleared, PauseChanged, Sighting, Until, text,
};
use lanelog_host::client::internal::{Forget, Ingest, Pause, Reload, SetMark};
use lanelog_host::{IngestOptions, Ingested, Result};
use serde_json::json;

use crate::args::{IngestArgs, MarkArgs, PauseArgs};
use crate::context::Context;
use crate::output::{Exit, Output, local_time};
use crate::render::known;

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
            "{source} reports that its scan failed: {error}\nIts earlier findings stand, and \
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
    let events = context.client()?.execute(SetMark {
        id: &args.id,
        disposition: args.disposition,
        reason: args.reason.as_deref(),
        share: args.share,
    })?;
    match decision(&events) {
        Body::MarkSet(mark) => {
            let document = json!({
                "id": mark.finding.id,
                "disposition": mark.disposition,
                "proposal": mark.proposal,
                "shared": mark.shared,
                "reason": mark.reason,
            });
            out.outcome(&document, |out, _| print_mark(out, mark, args.share));
        }
        Body::MarkCleared(MarkCleared { id, .. }) => {
            let document = json!({ "id": id, "disposition": null });
            out.outcome(&document, |out, _| out.text(format!("{id}: mark cleared.")));
        }
        _ => {}
    }
    Ok(Exit::Passed)
}

fn print_mark(out: &mut Output, mark: &Mark, was_to_share: bool) {
    let Sighting { id, rule, path, .. } = &mark.finding;
    let place = path.as_ref().map(|path| format!(" in {path}"));
    let place = place.unwrap_or_default();
    out.text(format!(
        "{id} ({rule}{place}): {}. {}",
        mark.disposition,
        consequence(mark)
    ));
    let is_whole_check = mark.finding.kind == Kind::Check && mark.finding.test.is_none();
    let excuses = matches!(
        mark.disposition,
        Disposition::Known | Disposition::FalsePositive
    );
    if is_whole_check && excuses && !mark.proposal {
        out.text(known::reach(mark));
    }
    if mark.shared {
        out.text("It is in lanelog.toml; commit that to share it.");
    } else if was_to_share {
        out.text(
            "It was not shared: a deferral never is, and only a person shares a mark that could \
             hide a blocker.",
        );
    }
}

/// What a mark will do, in the words of the manual.
fn consequence(mark: &Mark) -> String {
    match (mark.disposition, mark.until) {
        _ if mark.finding.binding => {
            "It still blocks: its provider was granted without --allow-marks.".to_owned()
        }
        _ if mark.proposal => {
            "This is a proposal: it still blocks until a person repeats the mark.".to_owned()
        }
        (Disposition::FalsePositive, _)
            if mark.finding.needs_person && mark.finding.kind == Kind::Check =>
        {
            "It is hidden for changes on this base.".to_owned()
        }
        (Disposition::FalsePositive, _) if mark.finding.kind == Kind::Check => {
            "It is hidden until it passes once.".to_owned()
        }
        (Disposition::FalsePositive, _) => "It is hidden until its line changes.".to_owned(),
        (Disposition::Flag, _) => "It stays listed.".to_owned(),
        (Disposition::Known, _) if mark.finding.kind == Kind::Check => {
            "It advises until it passes once.".to_owned()
        }
        (Disposition::Known, _) => {
            "That changes nothing: `known` is for failed checks and tests.".to_owned()
        }
        _ if mark.finding.blocks => {
            "It still blocks: only `false-positive` hides a blocker.".to_owned()
        }
        (_, Until::Time(time)) => format!("It is hidden until {}.", local_time(time)),
        (_, Until::SessionEnds(_)) => "It is hidden until the open conversation ends.".to_owned(),
        (_, Until::Cleared) => "It is hidden until the mark is cleared.".to_owned(),
    }
}

pub fn pause(args: PauseArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let length = (!args.off).then_some(args.length);
    let events = context.client()?.execute(Pause { length })?;
    out.outcome(decision(&events), |out, decision| match decision {
        Body::PauseChanged(PauseChanged {
            until: Some(until), ..
        }) => {
            out.text(format!(
                "Failed checks only advise until {}. Secrets and final gates still block.\nEnd \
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

//! `ingest`, `mark`, `pause`, `reload` and `gc`.

use std::path::Path;

use lanelog_events::text::count;
use lanelog_events::*;
use lanelog_host::{Garbage, IngestOptions, Ingested, Result};
use serde_json::json;

use crate::args::{GcArgs, IngestArgs, MarkArgs, PauseArgs};
use crate::context::Context;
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
    let mut host = context.host()?;
    if let Some(source) = args.source.as_ref().filter(|_| args.forget) {
        host.forget(source)?;
        out.outcome(&json!({ "source": source, "forgotten": true }), |out, _| {
            out.text(format!("Forgot all that {source} reported."))
        });
        return Ok(Exit::Passed);
    }
    let file = args.file.filter(|file| file != Path::new("-"));
    let ingested = host.ingest(IngestOptions {
        file,
        source: args.source,
        format: args.format,
        scope: args.scope,
    })?;
    out.outcome(
        &ingested,
        |out,
         Ingested {
             source,
             findings,
             by_kind,
             paths,
             error,
             held,
             ..
         }| {
            if let Some(error) = error {
                return out.text(format!(
                    "{source} reports that its scan failed: {error}\nIts earlier findings stand, \
                     and gates are unverified until a good report comes."
                ));
            }
            let kinds = text::list(
                by_kind
                    .iter()
                    .filter(|(_, number)| **number > 0)
                    .map(|(kind, number)| format!("{kind} {number}")),
            );
            let details = if *findings == 0 {
                String::new()
            } else {
                format!(" in {} ({kinds})", count(paths.len(), "file"))
            };
            out.text(format!(
                "{source}: {}{details}.",
                count(*findings, "finding")
            ));
            if *held > 0 {
                out.text(format!(
                    "Kept from earlier reports, since only a person's report clears them: {}.",
                    count(*held, "blocker")
                ));
            }
        },
    );
    Ok(if ingested.execution_failed {
        Exit::Unverified
    } else {
        Exit::Passed
    })
}

pub fn mark(args: MarkArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let events = context.host()?.mark(
        &args.id,
        args.disposition,
        args.reason.as_deref(),
        args.share,
    )?;
    match decision(&events) {
        Body::MarkSet(mark) => {
            let Mark {
                finding,
                disposition,
                proposal,
                shared,
                reason,
                ..
            } = mark;
            let document = json!({ "id": finding.id, "disposition": disposition, "proposal": proposal, "shared": shared, "reason": reason });
            out.outcome(&document, |out, _| {
                let place = finding
                    .path
                    .as_ref()
                    .map(|path| format!(" in {path}"))
                    .unwrap_or_default();
                out.text(format!(
                    "{} ({}{place}): {disposition}. {}",
                    finding.id,
                    finding.rule,
                    consequence(mark)
                ));
                match (args.share, mark.shared) {
                    (_, true) => out.text("It is in lanelog.toml; commit that to share it."),
                    (true, false) => out.text(
                        "It was not shared: a deferral never is, and only a person shares a mark \
                         that could hide a blocker.",
                    ),
                    (false, false) => {}
                }
            });
        }
        Body::MarkCleared(MarkCleared { id, .. }) => out
            .outcome(&json!({ "id": id, "disposition": null }), |out, _| {
                out.text(format!("{id}: mark cleared."))
            }),
        _ => {}
    }
    Ok(Exit::Passed)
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
    let events = context.host()?.pause((!args.off).then_some(args.length))?;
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
    let events = context.host()?.reload()?;
    out.outcome(decision(&events), |out, _| {
        out.text("Conversations in this worktree use the configuration as it is now.")
    });
    Ok(Exit::Passed)
}

pub fn gc(args: GcArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let mut host = context.host()?;
    let garbage = args.purge.as_deref().map_or_else(
        || host.old_texts(args.older_than),
        |name| host.named_text(name),
    )?;
    let Garbage {
        texts,
        bytes,
        leftovers,
        worktrees,
    } = &garbage;
    let is_text = out.format == crate::output::Format::Text;
    if is_text && texts.is_empty() && leftovers.is_empty() && worktrees.is_empty() {
        out.text(format!(
            "Nothing to remove: no text is older than {}.",
            args.older_than
        ));
        return Ok(Exit::Passed);
    }
    if is_text {
        out.text(format!(
            "To remove: {} ({bytes} bytes) and {}.",
            count(texts.len(), "text"),
            count(leftovers.len(), "leftover file")
        ));
        texts
            .iter()
            .take(10)
            .for_each(|text| out.text(format!("  texts/{}", text.0)));
        worktrees.iter().for_each(|path| {
            out.text(format!(
                "  and the worktree {}; its branch stays",
                path.display()
            ))
        });
        out.flush();
    }
    if !args.dry_run {
        host.remove(&garbage)?;
    }
    let done = if args.dry_run {
        "Nothing was removed. Run it again without --dry-run."
    } else {
        "Removed, on record. Every decision still replays."
    };
    let document = json!({ "texts": texts, "bytes": bytes, "leftovers": leftovers, "worktrees": worktrees, "removed": !args.dry_run });
    if args.dry_run {
        out.result(&document, |out, _| out.text(done))
    } else {
        out.outcome(&document, |out, _| out.text(done))
    }
    Ok(Exit::Passed)
}

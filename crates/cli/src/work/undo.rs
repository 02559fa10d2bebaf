//! `undo`.

use std::io::IsTerminal;

use lanelog_events::text::{count, sample};
use lanelog_events::{Oid, SessionId, SessionKind, Verdict};
use lanelog_host::Result;
use lanelog_host::client::internal::{Obstacle, PlanUndo, Undo, UndoAction, UndoOptions, UndoPlan};
use serde::Serialize;

use super::args::UndoArgs;
use crate::context::Context;
use crate::output::{Exit, Format, Output, bold, dim, plain, toned};
use crate::prompt::{has_keyboard, is_confirmed};
use crate::reader::deleted_or_present_path;
use crate::render::work::ORIGIN_UNKNOWN;

#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    plan: &'a UndoPlan,
    /// Whether any file was changed.
    undone: bool,
    /// The command that reverses this undo, or the one that was done before.
    reverse: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Consent {
    DryRun,
    Ask,
    Given,
}

pub fn undo(args: UndoArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let session = args
        .session
        .as_deref()
        .map(|name| context.reader()?.session(name));
    let options = UndoOptions {
        session: session.transpose()?.map(|span| span.id),
        turn: args.turn,
        is_whole: false,
        paths: args
            .paths
            .iter()
            .map(|path| deleted_or_present_path(path))
            .filter_map(Result::transpose)
            .collect::<Result<_>>()?,
    };
    let is_watched =
        out.format == Format::Text && has_keyboard() && std::io::stdout().is_terminal();
    let consent = match args {
        UndoArgs { dry_run: true, .. } => Consent::DryRun,
        UndoArgs { yes: false, .. } if is_watched => Consent::Ask,
        _ => Consent::Given,
    };
    carry_out(&options, consent, context, out)
}

/// Takes back all of a run's rounds. A program is given the run's envelope alone, so this speaks on
/// standard error to it.
pub fn take_back(session: SessionId, context: &Context, out: &mut Output) -> Result<Exit> {
    let options = UndoOptions {
        session: Some(session),
        is_whole: true,
        ..UndoOptions::default()
    };
    let mut aside = Output::stderr();
    let out = if out.format == Format::Text {
        out
    } else {
        &mut aside
    };
    let exit = carry_out(&options, Consent::Given, context, out);
    if !matches!(exit, Ok(Exit::Passed)) {
        out.text("The run is rejected, but its edits are still in your files.");
    }
    out.flush();
    exit
}

fn carry_out(
    options: &UndoOptions,
    consent: Consent,
    context: &Context,
    out: &mut Output,
) -> Result<Exit> {
    let mut client = if out.format == Format::Jsonl {
        context.client()?
    } else {
        context.quiet_client(None)?
    };
    let plan = client.execute(PlanUndo { options })?;
    let is_possible = plan.conflicts.is_empty() && !plan.files.is_empty();
    if out.format == Format::Text {
        print_plan(out, &plan);
    }
    let goes_ahead = is_possible
        && match consent {
            Consent::DryRun => false,
            Consent::Ask => is_confirmed("Undo this?", out),
            Consent::Given => true,
        };
    let done = goes_ahead
        .then(|| client.execute(Undo { plan: &plan }))
        .transpose()?;
    let earlier = plan
        .undone_by
        .filter(|_| plan.files.is_empty() && plan.conflicts.is_empty());
    let document = Document {
        plan: &plan,
        undone: goes_ahead,
        reverse: done
            .or(earlier)
            .map(|session| format!("lanelog undo {session}")),
    };
    let print = |out: &mut Output, document: &Document| print_outcome(out, document, consent);
    if goes_ahead {
        out.outcome(&document, print);
    } else {
        out.result(&document, print);
    }
    let is_declined = is_possible && consent == Consent::Ask && !goes_ahead;
    Ok(Exit::unless(is_declined || !plan.conflicts.is_empty()))
}

fn subject(plan: &UndoPlan) -> String {
    let session = plan.session;
    match (plan.kind, plan.turn) {
        (SessionKind::Admin, _) => format!("Undo {session}"),
        (SessionKind::Run, Some(round)) => format!("Round {round} of run {session}"),
        (SessionKind::Run, None) => format!("Run {session}"),
        (_, Some(turn)) => format!("Turn {turn} of conversation {session}"),
        (_, None) => format!("Conversation {session}"),
    }
}

fn print_plan(out: &mut Output, plan: &UndoPlan) {
    out.line([bold(subject(plan))]);
    let steps = plan.files.iter().map(|step| {
        let (verb, detail) = match step.action {
            UndoAction::Restore => ("restore", ""),
            UndoAction::Remove => ("remove", ""),
            UndoAction::Merge => ("restore", "with the edits that came later"),
        };
        vec![plain(verb), plain(&step.path), dim(detail)]
    });
    let row = |verdict, word, obstacle: &Obstacle| {
        vec![
            toned(verdict, word),
            plain(&obstacle.path),
            dim(&obstacle.cause),
        ]
    };
    let left = plan
        .left
        .iter()
        .map(|left| row(Verdict::Unverified, "leave", left));
    let conflicts = plan
        .conflicts
        .iter()
        .map(|conflict| row(Verdict::Blocked, "conflict", conflict));
    out.table("  ", steps.chain(left).chain(conflicts).collect());
    if !plan.commits.is_empty() {
        let commits = Vec::from_iter(plan.commits.iter().map(Oid::short));
        out.text(format!(
            "It made {}: {}. No branch is moved, and the index is left as it is.",
            count(commits.len(), "commit"),
            sample(&commits, 20)
        ));
    }
    if plan.origin_unknown {
        out.line([toned(Verdict::Unverified, ORIGIN_UNKNOWN)]);
    }
}

fn print_outcome(out: &mut Output, document: &Document, consent: Consent) {
    let plan = document.plan;
    let words = match &document.reverse {
        Some(reverse) if document.undone => format!("Undone. To reverse this: {reverse}"),
        Some(reverse) => format!("It is undone already. To reverse that: {reverse}"),
        None if !plan.conflicts.is_empty() => format!(
            "Nothing was changed, because of {}. Undo later turns first, or choose files with --path.",
            count(plan.conflicts.len(), "conflict")
        ),
        None if plan.files.is_empty() => {
            "There is nothing to take back: its files are as they were before it.".to_owned()
        }
        None if consent == Consent::DryRun => {
            "Nothing was changed. Run it again without --dry-run.".to_owned()
        }
        None => "Nothing was changed.".to_owned(),
    };
    out.text(words);
    let is_undone_already = document.reverse.is_some() && !document.undone;
    if let Some(turn @ 2..) = plan.turn.filter(|_| is_undone_already) {
        out.text(format!(
            "To go further back: lanelog undo {} --turn {}",
            plan.session,
            turn - 1
        ));
    }
}

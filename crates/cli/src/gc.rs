//! `gc`: what it removes, what it keeps, and what it has saved.

use std::path::PathBuf;

use lanelog_engine::internal::SAVED_FOR;
use lanelog_events::Millis;
use lanelog_events::text::count;
use lanelog_host::client::internal::{
    DiscardRun, Discarded, Holdings, KeptWorktree, RemoveGarbage, RemoveSnapshots, SavedWork,
};
use lanelog_host::{Garbage, Result};
use serde_json::{Value, json};

use crate::args::GcArgs;
use crate::context::Context;
use crate::output::{Exit, Format, Output, local_time};

const NOT_REMOVED: &str = "Nothing was removed. Run it again without --dry-run.";

pub fn gc(args: GcArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    if let Some(name) = &args.discard {
        return discard(name, &args, context, out);
    }
    if args.snapshots {
        return snapshots(&args, context, out);
    }
    let mut client = context.client()?;
    let host = client.internal_host();
    let mut garbage = match &args.purge {
        Some(name) => host.named_text(name)?,
        None => host.old_texts(args.older_than)?,
    };
    let is_empty =
        garbage.texts.is_empty() && garbage.leftovers.is_empty() && garbage.worktrees.is_empty();
    if out.format == Format::Text && !is_empty {
        list_garbage(out, &garbage);
    }
    let mut holdings = if args.dry_run {
        host.internal_holdings()?
    } else {
        client.execute(RemoveGarbage { garbage: &garbage })?
    };
    if args.purge.is_some() {
        holdings = Holdings::default();
    }
    let is_kept = |root: &PathBuf| holdings.kept.iter().any(|kept| kept.path == *root);
    garbage.worktrees.retain(|root| !is_kept(root));
    let is_going = |saved: &&SavedWork| garbage.leftovers.contains(&saved.path);
    let saved = Vec::from_iter(holdings.saved.iter().filter(|saved| !is_going(saved)));

    let document = json!({
        "texts": garbage.texts,
        "bytes": garbage.bytes,
        "leftovers": garbage.leftovers,
        "worktrees": garbage.worktrees,
        "saved_first": holdings.to_save,
        "kept": holdings.kept,
        "saved": saved,
        "removed": !args.dry_run,
    });
    report(out, &args, &document, |out| {
        if is_empty {
            let age = args.older_than;
            out.text(format!("Nothing to remove: no text is older than {age}."));
        } else if args.dry_run {
            list_to_save(out, &holdings.to_save);
            out.text(NOT_REMOVED);
        } else {
            out.text("Removed, and the log says so. Every decision still replays.");
        }
        list_kept(out, &holdings.kept);
        list_saved(out, &saved);
    });
    Ok(Exit::Passed)
}

/// A dry run appends no events, so under `jsonl` it has only its document to print.
fn report(out: &mut Output, args: &GcArgs, document: &Value, render: impl FnOnce(&mut Output)) {
    if args.dry_run {
        out.result(document, |out, _| render(out));
    } else {
        out.outcome(document, |out, _| render(out));
    }
}

fn list_garbage(out: &mut Output, garbage: &Garbage) {
    out.text(format!(
        "To remove: {} ({} bytes) and {}.",
        count(garbage.texts.len(), "text"),
        garbage.bytes,
        count(garbage.leftovers.len(), "leftover file")
    ));
    for text in garbage.texts.iter().take(10) {
        out.text(format!("  texts/{}", text.0));
    }
    for path in &garbage.leftovers {
        if path.extension().is_some_and(|ending| ending == "bundle") {
            let path = path.display();
            out.text(format!("  and the saved work {path}, whose time is over"));
        } else if path
            .iter()
            .nth_back(2)
            .is_some_and(|folder| folder == "prepared")
        {
            out.text(format!(
                "  and the dependencies that were kept in {}",
                path.display()
            ));
        }
    }
    for path in &garbage.worktrees {
        let path = path.display();
        out.text(format!("  and the worktree {path}; its branch stays"));
    }
    out.flush();
}

fn list_to_save(out: &mut Output, roots: &[PathBuf]) {
    let days = SAVED_FOR.0 / Millis::DAY.0;
    for root in roots {
        let root = root.display();
        out.text(format!(
            "The work in {root} has no commit, and would first be saved for {days} days."
        ));
    }
}

fn list_kept(out: &mut Output, kept: &[KeptWorktree]) {
    if kept.is_empty() {
        return;
    }
    let total = size(kept.iter().map(|worktree| worktree.bytes).sum());
    out.blank();
    out.text(format!("Kept {}, {total}:", count(kept.len(), "worktree")));
    for worktree in kept {
        let owner = match &worktree.lane {
            Some(lane) => format!("lane {lane}"),
            None => format!("run {}", worktree.session),
        };
        let bytes = size(worktree.bytes);
        out.text(format!("  {owner}, {bytes}: {}", worktree.reason));
        out.text(format!("    {}", worktree.path.display()));
        out.text(format!("    To discard it: {}", worktree.discard));
    }
}

fn list_saved(out: &mut Output, saved: &[&SavedWork]) {
    if saved.is_empty() {
        return;
    }
    let days = SAVED_FOR.0 / Millis::DAY.0;
    out.blank();
    out.text(format!(
        "Work that had no commit is saved for {days} days. It may hold a secret."
    ));
    for work in saved {
        let until = local_time(work.expires);
        let bytes = size(work.bytes);
        out.text(format!("  run {}, {bytes}, until {until}", work.session));
        out.text(format!("    To get it back: {}", work.restore));
        out.text(format!("    To discard it: {}", work.discard));
    }
}

fn size(bytes: u64) -> String {
    match bytes {
        0..1_000 => format!("{bytes} bytes"),
        1_000..1_000_000 => format!("{} kB", bytes / 1_000),
        1_000_000..1_000_000_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}

fn discard(name: &str, args: &GcArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    // Saved work may outlast the store that knew its run.
    let session = match context.reader()?.session(name) {
        Ok(span) => span.id,
        Err(error) => name.parse().map_err(|_| error)?,
    };
    let mut client = context.client()?;
    let Discarded { worktree, saved } = if args.dry_run {
        client.internal_host().internal_to_discard(session)?
    } else {
        client.execute(DiscardRun { session })?
    };
    let document = json!({
        "session": session,
        "worktree": worktree,
        "saved": saved,
        "removed": !args.dry_run,
    });
    report(out, args, &document, |out| {
        let verb = if args.dry_run {
            "To discard:"
        } else {
            "Discarded"
        };
        if let Some(root) = &worktree {
            let root = root.display();
            out.text(format!("{verb} the worktree {root}; its branch stays."));
        }
        if saved.is_some() {
            out.text(format!("{verb} the saved work of run {session}."));
        }
        if args.dry_run {
            out.text(NOT_REMOVED);
        }
    });
    Ok(Exit::Passed)
}

fn snapshots(args: &GcArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let mut client = context.client()?;
    let held = client.internal_host().internal_snapshot_holdings();
    if !args.dry_run {
        client.execute(RemoveSnapshots {})?;
    }
    let mut document = json!(held);
    document["removed"] = json!(!args.dry_run);
    out.result(&document, |out, _| {
        let verb = if args.dry_run {
            "To remove:"
        } else {
            "Removed"
        };
        let snapshots = count(held.snapshots, "snapshot");
        out.text(format!(
            "{verb} {snapshots}, {}, in {}.",
            size(held.bytes),
            held.folder.display()
        ));
        out.text(if args.dry_run {
            NOT_REMOVED
        } else {
            "The record is as it was, and `lanelog blame` still works."
        });
    });
    Ok(Exit::Passed)
}

//! `share`, and all of its commands but the push.

use lanelog_events::Verdict;
use lanelog_events::text::{count, list};
use lanelog_host::Result;
use lanelog_team::postgres::{Server, set_up};
use lanelog_team::{About, Outcome, PlaceStatus, Pulled, Status};
use serde_json::json;

use super::args::ShareCommand;
use super::push::{follow, push};
use crate::context::Context;
use crate::output::{Exit, Output, bold, dim, local_time, plain, toned};

pub fn share(command: ShareCommand, context: &Context, out: &mut Output) -> Result<Exit> {
    match command {
        ShareCommand::Push(args) => push(args, context, out),
        ShareCommand::Follow { remote } => follow(&remote, context),
        ShareCommand::Pull { from } => pull(from.as_deref(), context, out),
        ShareCommand::Rebuild { url } => rebuild(&url, context, out),
        ShareCommand::Status => {
            out.result(&context.team()?.status()?, print_status);
            Ok(Exit::Passed)
        }
        ShareCommand::Setup { url } => {
            let migrations = set_up(&Server::at(&url)?)?;
            out.result(&json!({ "migrations": migrations }), |out, _| {
                out.text(format!(
                    "The tables are up to date, after {}.",
                    count(migrations, "migration")
                ));
            });
            Ok(Exit::Passed)
        }
    }
}

fn pull(from: Option<&str>, context: &Context, out: &mut Output) -> Result<Exit> {
    // This makes the store, with its permissions, in a clone that has none yet.
    context.quiet_client(None)?;
    let team = context.team()?;
    let place = team.place(from)?;
    let pulled = team.pull(&place)?;
    out.rows(&pulled, |out| {
        if pulled.is_empty() {
            out.text(format!("{} has no other clone's record.", place.name));
        }
        for chain in &pulled {
            print_pulled(out, chain);
        }
    });
    let is_at_fault = |chain: &Pulled| !matches!(chain.outcome, Outcome::Whole | Outcome::Newer);
    Ok(Exit::unless(pulled.iter().any(is_at_fault)))
}

fn print_pulled(out: &mut Output, chain: &Pulled) {
    print_copy(
        out,
        "",
        &chain.about,
        count(chain.new_events as usize, "new event"),
    );
    if matches!(chain.outcome, Outcome::Rewritten | Outcome::Cut) {
        out.text(format!(
            "  The earlier copy is kept, and still read. To let go of it, remove {}.",
            chain.folder
        ));
    }
}

fn print_copy(out: &mut Output, indent: &str, about: &About, amount: String) {
    let pushed = about
        .pushed_at
        .map(|at| format!("pushed {}", local_time(at)));
    let details = list(pushed.iter().chain(&about.vouchers));
    out.line([
        plain(indent),
        bold(&about.teammate),
        plain(format!("  {amount}  ")),
        dim(details),
    ]);
    if let Some(problem) = &about.problem {
        out.line([
            plain(indent),
            toned(Verdict::Blocked, "  Its chain was not taken whole: "),
            plain(problem),
        ]);
    }
}

fn rebuild(url: &str, context: &Context, out: &mut Output) -> Result<Exit> {
    let team = context.team()?;
    let outcomes = team.rebuild(&team.place(Some(url))?)?;
    let rows = Vec::from_iter(
        outcomes
            .iter()
            .map(|(clone, problem)| json!({ "clone": clone, "problem": problem })),
    );
    let failed = Vec::from_iter(
        outcomes
            .iter()
            .filter_map(|(clone, problem)| Some((clone, problem.as_ref()?))),
    );
    out.rows(&rows, |out| {
        out.text(format!(
            "The rows of {} were made again.",
            count(outcomes.len() - failed.len(), "clone")
        ));
        for (clone, problem) in &failed {
            out.text(format!(
                "Those of clone {clone} are as they were: {problem}"
            ));
        }
    });
    Ok(Exit::unless(!failed.is_empty()))
}

fn print_status(out: &mut Output, status: &Status) {
    let events = count(status.events.0 as usize, "event");
    match status.clone {
        Some(clone) => out.text(format!("This is clone {clone}, with {events}.")),
        None => out.text(format!("This clone has {events}.")),
    }
    if status.places.is_empty() {
        out.text(
            "Nothing has been shared. `lanelog share push --dry-run` shows what would be sent.",
        );
    }
    for PlaceStatus { notes, copies } in &status.places {
        let behind = status.events.0.saturating_sub(notes.pushed.0);
        let state = match (notes.agreed, behind) {
            (false, _) => "nothing is pushed there".to_owned(),
            (true, 0) => "all is pushed".to_owned(),
            (true, behind) => format!("{} to push", count(behind as usize, "event")),
        };
        out.line([
            bold(format!("\n{}", notes.name)),
            plain(format!(": {state}")),
        ]);
        if let Some(failure) = &notes.failure {
            out.line([
                toned(Verdict::Blocked, "  The last push after git's failed: "),
                plain(failure),
            ]);
        }
        for copy in copies {
            print_copy(
                out,
                "  ",
                &copy.about,
                count(copy.events.0 as usize, "event"),
            );
        }
    }
}

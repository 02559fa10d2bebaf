//! `fix`.

use lanelog_events::{EditIntent, EditRefusal, Event, Guarantee, Verdict, text};
use lanelog_host::Result;
use lanelog_host::client::internal::{CarryEdit, EditProviders, ProposeEdit};
use lanelog_host::provider::{EditOutcome, EditRequest};
use serde_json::json;

use super::args::FixArgs;
use crate::context::Context;
use crate::output::{Exit, Format, Output, bold, plain, toned};
use crate::reader::repo_path;
use crate::render::{delivery, in_words};

/// One provider at a time, each on what the one before has left.
pub fn fix(args: FixArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let mut client = context.client()?;
    let paths = args
        .paths
        .iter()
        .map(|path| repo_path(path))
        .collect::<Result<_>>()?;
    let request = EditRequest {
        paths,
        operation: args.operation,
        arguments: args.args.unwrap_or_default(),
        id: None,
    };
    let is_text = out.format == Format::Text;
    let mut outcomes = Vec::new();
    let only = args.provider.as_deref();
    for provider in &client.execute(EditProviders { only })? {
        let request = &request;
        let Some(proposal) = &client.execute(ProposeEdit { provider, request })? else {
            continue;
        };
        let mut carry = |intent| client.execute(CarryEdit { proposal, intent });
        let mut outcome = carry(EditIntent::Propose)?;
        if !outcome.files.is_empty() {
            if is_text {
                crate::render::run::diff(out, &outcome.diff, usize::MAX);
                out.flush();
            }
            outcome = carry(if args.dry_run {
                EditIntent::DryRun
            } else {
                EditIntent::Apply
            })?;
        }
        if is_text {
            print_outcome(out, &outcome);
        }
        outcomes.push(outcome);
    }
    let written = outcomes.iter().filter(|outcome| outcome.applied);
    let guarantee = written.map(|outcome| outcome.transaction_guarantee).min();
    let document = json!({
        "applied": guarantee.is_some(),
        "transaction_guarantee": guarantee.unwrap_or(Guarantee::None),
        "edits": outcomes,
    });
    out.outcome(&document, |out, _| {
        if outcomes.is_empty() {
            out.text(
                "No changed file is in an edit provider's grant. Name files or folders, as in \
                 `lanelog fix .`",
            );
        }
    });
    let mut exit = Exit::Passed;
    for refusal in outcomes.iter().filter_map(|edit| edit.refusal.as_ref()) {
        match refusal.reason {
            EditRefusal::ValidationIndeterminate | EditRefusal::Unsupported => {
                exit = Exit::Unverified
            }
            _ => return Ok(Exit::No),
        }
    }
    Ok(exit)
}

fn print_outcome(out: &mut Output, outcome: &EditOutcome) {
    let files = text::count(outcome.files.len(), "file");
    let said = match &outcome.refusal {
        Some(refusal) => toned(
            Verdict::Blocked,
            format!("refused ({}): {}", refusal.reason, refusal.detail),
        ),
        None if outcome.files.is_empty() => plain("nothing to change"),
        None if outcome.applied => toned(
            Verdict::Pass,
            format!(
                "wrote {files} ({})",
                in_words(outcome.transaction_guarantee)
            ),
        ),
        None => plain(format!("would write {files}; the result passes")),
    };
    out.line([bold(format!("{}: ", outcome.provider)), said]);
    let blockers = outcome
        .events
        .iter()
        .filter_map(Event::delivery)
        .flat_map(|(_, delivery)| delivery.blockers());
    out.table("  ", blockers.take(20).map(delivery::row).collect());
}

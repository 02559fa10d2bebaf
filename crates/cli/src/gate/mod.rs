//! `gate` and `baseline`.

pub mod delivery;
mod progress;
mod sarif;

use lanelog_events::*;
use lanelog_host::{Error, GateOptions, Result};
pub use progress::Progress;
use schemars::JsonSchema;
use serde::Serialize;

use crate::args::GateArgs;
use crate::context::Context;
use crate::output::{Exit, Format, Output, dim, plain};

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Passed,
            Verdict::Unverified => Self::Unverified,
            Verdict::Blocked => Self::No,
        }
    }
}

pub fn gate(args: GateArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let scope = match args.base {
        Some(reference) => Scope::Base(reference),
        None if args.staged => Scope::Staged,
        None if args.all => Scope::All,
        None => Scope::WorkingTree,
    };
    let checks = if args.no_checks {
        CheckMode::Off
    } else {
        CheckMode::Due
    };
    let options = GateOptions {
        scope,
        call_site: args.call_site,
        checks,
        fresh: args.fresh,
        accept_marks: args.accept_marks,
    };
    let (mut host, events) = Progress::during(|progress| -> Result<_> {
        let mut host = context.gating_host(progress)?;
        host.gate(options).map(|events| (host, events))
    })?;
    let (event, delivery) = events
        .iter()
        .find_map(Event::delivery)
        .expect("a gate that ends without an error has delivered");
    if let Some(path) = &args.sarif {
        std::fs::write(path, format!("{:#}\n", sarif::document(delivery)))
            .map_err(Error::io(path))?;
    }
    if out.format != Format::Jsonl {
        delivery::print(
            out,
            host.record(),
            event,
            delivery,
            delivery::Extent::AsGiven,
        );
    }
    if out.flush() {
        host.message_written(event.session)?;
    }
    Ok(delivery.verdict.into())
}

/// What a baseline found.
#[derive(Serialize, JsonSchema)]
pub struct Baseline<'a> {
    /// The failures that are now known, or proposed as known.
    known: Vec<&'a Mark>,
    passed: Vec<&'a CheckName>,
    /// These gave no verdict, so nothing is known of them.
    unrunnable: Vec<String>,
}

pub fn baseline(context: &Context, out: &mut Output) -> Result<Exit> {
    let options = GateOptions {
        checks: CheckMode::Baseline,
        ..GateOptions::new(Scope::All)
    };
    let events = Progress::during(|progress| context.gating_host(progress)?.gate(options))?;
    let mut baseline = Baseline {
        known: Vec::new(),
        passed: Vec::new(),
        unrunnable: Vec::new(),
    };
    for event in &events {
        match &event.body {
            Body::GateRequested(request) => baseline
                .unrunnable
                .extend(request.settings.checks_problem.clone()),
            Body::MarkSet(mark) => baseline.known.push(mark),
            Body::CheckFinished(run) => match lanelog_engine::gate::check_outcome(run) {
                CheckStatus::Passed => baseline.passed.push(&run.name),
                CheckStatus::Unrunnable => baseline
                    .unrunnable
                    .push(format!("check {}: {}", run.name, run.ending)),
                CheckStatus::Failed | CheckStatus::Skipped => {}
            },
            _ => {}
        }
    }
    out.outcome(
        &baseline,
        |out,
         Baseline {
             known,
             passed,
             unrunnable,
         }| {
            let is_proposed = known.iter().any(|mark| mark.proposal);
            let verb = if is_proposed {
                "proposed as known, until a person runs this"
            } else {
                "marked as known"
            };
            out.text(format!(
                "{} passed; {} {verb}.",
                text::count(passed.len(), "check"),
                text::count(known.len(), "failure")
            ));
            let row = |mark: &&Mark| {
                vec![
                    plain(&mark.finding.rule),
                    plain(mark.finding.test.as_deref().unwrap_or("the whole check")),
                    dim(mark.finding.id),
                ]
            };
            out.table("  ", known.iter().map(row).collect());
            if !is_proposed && known.iter().any(|mark| mark.finding.test.is_none()) {
                out.text(
                    "A whole check that is known still blocks at `final`. With a JUnit {report}, \
                     each test is marked by itself.",
                );
            }
            unrunnable
                .iter()
                .for_each(|gap| out.text(format!("Not verified: {gap}")));
        },
    );
    Ok(if baseline.unrunnable.is_empty() {
        Exit::Passed
    } else {
        Exit::Unverified
    })
}

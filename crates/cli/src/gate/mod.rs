//! `gate` and `baseline`.

mod sarif;

use lanelog_events::{Body, CheckMode, CheckName, CheckStatus, Event, Mark, Scope, Verdict, text};
use lanelog_host::client::internal::{Judge, JudgeStrictly, MessageWritten};
use lanelog_host::{Error, GateOptions, Result};
use schemars::JsonSchema;
use serde::Serialize;

use crate::args::GateArgs;
use crate::context::Context;
use crate::output::{Exit, Format, Output, dim, plain};
use crate::render::{Progress, delivery, known};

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
    let (mut client, events) = Progress::during(|progress| -> Result<_> {
        let mut client = context.gating_client(progress)?;
        let events = if args.strict {
            client.execute(JudgeStrictly { options })?
        } else {
            client.execute(Judge { options })?
        };
        Ok((client, events))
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
        let record = client.internal_host().record();
        delivery::print(out, record, event, delivery, delivery::Extent::AsGiven);
    }
    if out.flush() {
        let session = event.session;
        client.execute(MessageWritten { session })?;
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
    let events =
        Progress::during(|progress| context.gating_client(progress)?.execute(Judge { options }))?;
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
    out.outcome(&baseline, print_baseline);
    Ok(if baseline.unrunnable.is_empty() {
        Exit::Passed
    } else {
        Exit::Unverified
    })
}

fn print_baseline(out: &mut Output, baseline: &Baseline) {
    let known = &baseline.known;
    let is_proposed = known.iter().any(|mark| mark.proposal);
    let verb = if is_proposed {
        "proposed as known, until a person runs this"
    } else {
        "marked as known"
    };
    let passed = text::count(baseline.passed.len(), "check");
    let failures = text::count(known.len(), "failure");
    out.text(format!("{passed} passed; {failures} {verb}."));
    let row = |mark: &&Mark| {
        vec![
            plain(&mark.finding.rule),
            plain(mark.finding.test.as_deref().unwrap_or("the whole check")),
            dim(mark.finding.id),
        ]
    };
    out.table("  ", known.iter().map(row).collect());
    let whole: Vec<&&Mark> = known
        .iter()
        .filter(|mark| !mark.proposal && mark.finding.test.is_none())
        .collect();
    for mark in &whole {
        out.text(format!("{}: {}", mark.finding.rule, known::reach(mark)));
    }
    if !whole.is_empty() {
        out.text(
            "A check that is marked as a whole still blocks at a final gate. If it writes a JUnit \
             report to {report}, each test is marked separately.",
        );
    }
    for gap in &baseline.unrunnable {
        out.text(format!("Not verified: {gap}"));
    }
}

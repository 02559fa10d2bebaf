//! `conduct`. It shows progress by following the log, as any other client could.

use std::collections::BTreeMap;
use std::io::IsTerminal;

use indicatif::{ProgressBar, ProgressStyle};
use lanelog_events::{Body, Event, LaneId, LaneState, SessionId, Settled, text};
use lanelog_host::Result;
use lanelog_host::client::internal::{Conduct, LaneOrder, LastSeq, OpenPlans};
use lanelog_host::client::{Command, EventStream};
use lanelog_host::plan::{ConductOptions, Conducted};
use lanelog_projections::PlanRow;
use serde_json::json;

use super::args::ConductArgs;
use super::render;
use crate::context::Context;
use crate::follow::alongside;
use crate::output::{Exit, Format, Output, bold, dim, plain, warn};
use crate::reader::Reader;
use crate::render::summary;

/// At a terminal, a table of the lanes at work under the lines that tell what has happened.
struct LaneProgress {
    table: Option<ProgressBar>,
    /// Each running lane, by its session, with what it is doing.
    running: BTreeMap<SessionId, (LaneId, String)>,
}

impl LaneProgress {
    fn new(is_shown: bool) -> Self {
        let mut table = None;
        if is_shown && std::io::stderr().is_terminal() {
            let style = ProgressStyle::with_template("{msg}").expect("the template is valid");
            let bar = ProgressBar::new_spinner().with_style(style);
            // A change that comes too soon after another is drawn only at a tick.
            bar.enable_steady_tick(std::time::Duration::from_millis(200));
            table = Some(bar);
        }
        Self {
            table,
            running: BTreeMap::new(),
        }
    }

    fn show(&mut self, stream: &mut EventStream, out: &mut Output) -> Result<()> {
        loop {
            let events = stream.take()?;
            if events.is_empty() {
                return Ok(());
            }
            for event in &events {
                match out.format {
                    Format::Jsonl => out.json(event),
                    Format::Text => self.follow(event),
                    Format::Json => {}
                }
            }
            out.flush();
        }
    }

    fn follow(&mut self, event: &Event) {
        let line = match &event.body {
            Body::LaneChanged(changed) => {
                self.running.retain(|_, (lane, _)| *lane != changed.lane);
                if changed.state == LaneState::Running
                    && let Some(session) = changed.session
                {
                    let starting = (changed.lane.clone(), "starting".to_owned());
                    self.running.insert(session, starting);
                }
                let is_shown = changed.session.is_some()
                    && (changed.state != LaneState::Running
                        || changed.session != Some(event.session));
                let is_stuck = matches!(
                    changed.state,
                    LaneState::WaitingApproval | LaneState::Failed
                );
                let more = if is_stuck {
                    format!(" (lanelog lane show {})", changed.lane)
                } else {
                    String::new()
                };
                is_shown.then(|| summary(&event.body) + &more)
            }
            Body::TaskRequested(_) | Body::ToolCallStarted(_) | Body::SandboxRunStarted(_) => {
                if let Some((_, doing)) = self.running.get_mut(&event.session) {
                    *doing = text::line(&summary(&event.body), 50);
                }
                None
            }
            Body::LayerConcluded(_) | Body::NotificationSent(_) | Body::RepairOpened(_) => {
                Some(summary(&event.body))
            }
            Body::Settled(Settled { teardown, .. }) => teardown.clone(),
            _ => None,
        };
        let print = || {
            if let Some(line) = &line {
                eprintln!("{}", text::plain(line));
            }
        };
        let Some(table) = &self.table else {
            return print();
        };
        table.suspend(print);
        let width = self
            .running
            .values()
            .map(|(lane, _)| lane.as_str().len())
            .max()
            .unwrap_or(0);
        table.set_message(
            self.running
                .values()
                .map(|(lane, doing)| format!("  {lane:width$}  running  {doing}\n"))
                .collect::<String>(),
        );
    }
}

/// Executes a command to a plan, and shows every event that comes meanwhile.
pub fn narrated<C>(command: C, context: &Context, out: &mut Output) -> Result<C::Reply>
where
    C: Command + Send,
    C::Reply: Send,
{
    let mut client = context.quiet_client(None)?;
    let reader = context.reader()?;
    let mut progress = LaneProgress::new(out.format == Format::Text);
    let mut events = reader.follow(client.execute(LastSeq {})?)?;
    let mut show = || progress.show(&mut events, out);
    let outcome = alongside(|| client.execute(command), &mut show);
    if let Some(table) = &progress.table {
        table.finish_and_clear();
    }
    outcome
}

pub fn conduct(args: ConductArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let mut client = context.quiet_client(None)?;
    if args.dry_run {
        let steps = client.execute(LaneOrder { jobs: args.jobs })?;
        out.result(&json!({ "order": steps }), |out, _| {
            print_order(out, &steps)
        });
        return Ok(Exit::Passed);
    }
    if !client.execute(OpenPlans {})?.is_empty() {
        warn(&client.internal_host().lane_warnings()?);
    }
    if args.watch && out.format == Format::Text {
        eprintln!("Watching for new lanes and answers, until Ctrl-C.");
    }
    let options = ConductOptions {
        jobs: args.jobs,
        watch: args.watch,
        partial: args.partial,
        run: args.terms.options(),
    };
    let conducted = narrated(Conduct { options }, context, out)?;
    let reader = context.reader()?;
    let mut plans = Vec::new();
    for id in &conducted.plans {
        if let Some(plan) = reader.views(None).plan(id.as_str())? {
            plans.push(plan);
        }
    }
    let document = json!({ "plans": plans, "halt": conducted.halt, "usage": conducted.spent });
    out.outcome(&document, |out, _| {
        print_plans(out, &plans, &conducted, &reader)
    });
    Ok(exit(&plans, &conducted))
}

fn print_order(out: &mut Output, steps: &[Vec<LaneId>]) {
    let row = |(index, step): (usize, &Vec<LaneId>)| vec![dim(index + 1), plain(text::list(step))];
    out.table("", steps.iter().enumerate().map(row).collect());
    out.text(if steps.is_empty() {
        "No lane can run now."
    } else {
        "Lanes on one line can run together. Nothing was started."
    });
}

fn print_plans(out: &mut Output, plans: &[PlanRow], conducted: &Conducted, reader: &Reader) {
    for plan in plans {
        out.blank();
        render::plan(out, plan, reader);
    }
    if let Some(halt) = &conducted.halt {
        out.line([
            bold(format!("\nStopped early: {halt}.")),
            plain(" `lanelog conduct` goes on from here."),
        ]);
    }
    if plans.is_empty() {
        out.text(
            "There is nothing to conduct. Add a lane: lanelog lane add ID --owns GLOB --brief TEXT",
        );
    }
}

fn exit(plans: &[PlanRow], conducted: &Conducted) -> Exit {
    let lanes = || plans.iter().flat_map(|plan| &plan.lanes);
    let has_failed = lanes().any(|lane| lane.state == LaneState::Failed)
        || plans.iter().any(PlanRow::has_failed);
    let waits = lanes().any(|lane| lane.state != LaneState::Completed)
        || plans
            .iter()
            .any(|plan| plan.approval.is_some() || plan.is_being_built());
    let is_unfinished = waits || plans.iter().any(|plan| plan.candidate.is_none());
    if lanelog_host::is_interrupted() {
        Exit::Interrupted
    } else if has_failed {
        Exit::No
    } else if conducted.halt.is_some() && is_unfinished {
        Exit::Unverified
    } else if waits {
        Exit::Run(2)
    } else {
        Exit::Passed
    }
}

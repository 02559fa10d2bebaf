//! `conduct`. It shows progress by following the log, as any other client could.

use std::collections::BTreeMap;
use std::io::IsTerminal;

use indicatif::{ProgressBar, ProgressStyle};
use lanelog_events::*;
use lanelog_host::plan::ConductOptions;
use lanelog_host::{Host, Result};
use serde_json::json;

use super::args::ConductArgs;
use super::render;
use crate::context::Context;
use crate::output::{Exit, Format, Output, bold, dim, plain, warn};
use crate::record::summary;
use crate::run::{Feed, alongside};

/// At a terminal, a table of the lanes at work under the lines that tell what has happened.
struct Board {
    table: Option<ProgressBar>,
    /// Each running lane, by its session, with what it is doing.
    running: BTreeMap<SessionId, (LaneId, String)>,
}

impl Board {
    fn new(is_shown: bool) -> Self {
        let style = || ProgressStyle::with_template("{msg}").expect("the template is valid");
        Self {
            table: (is_shown && std::io::stderr().is_terminal())
                .then(|| ProgressBar::new_spinner().with_style(style()))
                // A change that comes too soon after another is drawn only at a tick.
                .inspect(|table| table.enable_steady_tick(std::time::Duration::from_millis(200))),
            running: BTreeMap::new(),
        }
    }

    fn follow(&mut self, event: &Event) {
        let line = match &event.body {
            Body::LaneChanged(changed) => {
                self.running.retain(|_, (lane, _)| *lane != changed.lane);
                self.running.extend(
                    changed
                        .session
                        .filter(|_| changed.state == LaneState::Running)
                        .map(|session| (session, (changed.lane.clone(), "starting".to_owned()))),
                );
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
                self.running
                    .entry(event.session)
                    .and_modify(|(_, doing)| *doing = text::line(&summary(&event.body), 50));
                None
            }
            Body::LayerConcluded(_) | Body::NotificationSent(_) | Body::RepairOpened(_) => {
                Some(summary(&event.body))
            }
            Body::Settled(Settled { teardown, .. }) => teardown.clone(),
            _ => None,
        };
        let print = || {
            line.iter()
                .for_each(|line| eprintln!("{}", text::plain(line)))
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

/// Does some of a plan's work, and shows every event that comes meanwhile.
pub fn narrated<T: Send>(
    context: &Context,
    out: &mut Output,
    work: impl FnOnce(&mut Host) -> Result<T> + Send,
) -> Result<T> {
    let mut host = Host::open(context.options(None)?)?;
    let source = context.source()?;
    let mut board = Board::new(out.format == Format::Text);
    let mut feed = Feed::of_all(source.record(), host.last_seq()?)?;
    let show = || {
        while let events @ [_, ..] = &feed.take()?[..] {
            match out.format {
                Format::Jsonl => events.iter().for_each(|event| out.json(event)),
                Format::Text => events.iter().for_each(|event| board.follow(event)),
                Format::Json => {}
            }
            out.flush();
        }
        Ok(())
    };
    let outcome = alongside(|| work(&mut host), show);
    board.table.iter().for_each(ProgressBar::finish_and_clear);
    outcome
}

pub fn conduct(args: ConductArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let mut host = Host::open(context.options(None)?)?;
    if args.dry_run {
        let steps = host.lane_order(args.jobs)?;
        out.result(&json!({ "order": steps }), |out, _| {
            out.table(
                "",
                steps
                    .iter()
                    .enumerate()
                    .map(|(index, step)| vec![dim(index + 1), plain(text::list(step))])
                    .collect(),
            );
            out.text(if steps.is_empty() {
                "No lane can run now."
            } else {
                "Lanes on one line can run together. Nothing was started."
            });
        });
        return Ok(Exit::Passed);
    }
    if !host.open_plans()?.is_empty() {
        warn(&host.lane_warnings()?);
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
    let conducted = narrated(context, out, |host| host.conduct(&options))?;
    let source = context.source()?;
    let plans = conducted
        .plans
        .iter()
        .filter_map(|id| source.views(None).plan(id.as_str()).transpose())
        .collect::<std::result::Result<Vec<_>, _>>()?;
    out.outcome(
        &json!({ "plans": plans, "halt": conducted.halt, "usage": conducted.spent }),
        |out, _| {
            for plan in &plans {
                out.blank();
                render::plan(out, plan, &source);
            }
            conducted.halt.iter().for_each(|halt| {
                out.line([
                    bold(format!("\nStopped early: {halt}.")),
                    plain(" `lanelog conduct` goes on from here."),
                ])
            });
            if plans.is_empty() {
                out.text(
                    "There is nothing to conduct. Add a lane: lanelog lane add ID --owns GLOB \
                     --brief TEXT",
                );
            }
        },
    );
    let lanes = || plans.iter().flat_map(|plan| &plan.lanes);
    let waits = lanes().any(|lane| lane.state != LaneState::Completed)
        || plans
            .iter()
            .any(|plan| plan.approval.is_some() || plan.is_being_built());
    Ok(match () {
        () if lanelog_host::is_interrupted() => Exit::Interrupted,
        () if lanes().any(|lane| lane.state == LaneState::Failed)
            || plans.iter().any(|plan| plan.has_failed()) =>
        {
            Exit::No
        }
        () if conducted.halt.is_some()
            && (waits || plans.iter().any(|plan| plan.candidate.is_none())) =>
        {
            Exit::Unverified
        }
        () if waits => Exit::Run(2),
        () => Exit::Passed,
    })
}

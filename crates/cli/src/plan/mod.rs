//! `lane`, `plan` and `conduct`.

pub mod args;
mod conduct;
mod render;

use args::{LaneCommand, PlanCommand};
pub use conduct::conduct;
use lanelog_events::*;
use lanelog_host::config::{LaneEntry, PlanFile};
use lanelog_host::plan::{Proposed, Repaired};
use lanelog_host::{Error, ErrorCode, Result};
use lanelog_projections::{LaneRow, PLANS, Page, PlanRow};
pub use render::way_on;
use serde_json::json;

use crate::context::{Context, Source};
use crate::output::{Exit, Output, warn};

impl Source {
    pub fn lane(&self, id: &str) -> Result<LaneRow> {
        let unknown = || {
            Error::new(
                ErrorCode::NotFound,
                format!("there is no lane `{}`", text::line(id, 64)),
            )
            .hint("`lanelog view lanes` lists them")
        };
        self.views(None).lane(id)?.ok_or_else(unknown)
    }

    pub fn plan(&self, id: &str) -> Result<PlanRow> {
        let unknown = || {
            Error::new(
                ErrorCode::NotFound,
                format!("there is no plan `{}`", text::line(id, 64)),
            )
            .hint("`lanelog view plans` lists them")
        };
        self.views(None).plan(id)?.ok_or_else(unknown)
    }

    /// The plan that is named, or else the only one that is not merged, or else the newest.
    fn meant_plan(&self, named: Option<String>) -> Result<String> {
        if let Some(named) = named {
            return Ok(named);
        }
        let mut views = self.views(None);
        let mut rows = views.select(&PLANS, "NOT merged", &[])?;
        if rows.is_empty() {
            rows = views.page(&PLANS, "merged", &[], Page::newest(1))?;
        }
        match Vec::from_iter(rows.iter().filter_map(|row| row["id"].as_str()))[..] {
            [only] => Ok(only.to_owned()),
            [] => Err(Error::new(ErrorCode::NotFound, "there is no plan yet")
                .hint("`lanelog lane add` or `lanelog plan add` makes one")),
            ref several => Err(Error::new(
                ErrorCode::AmbiguousId,
                format!("several plans are open: {}", text::sample(several, 8)),
            )
            .hint("name one")),
        }
    }
}

/// The log cannot tell that a conductor was killed.
fn warn_if_abandoned(lanes: &[LaneRow], context: &Context) {
    let running = Vec::from_iter(
        lanes
            .iter()
            .filter(|lane| lane.state == LaneState::Running)
            .map(|lane| &lane.id),
    );
    if !running.is_empty() && context.host().is_ok_and(|host| !host.has_conductor()) {
        warn(&[format!(
            "No conductor is at work. `lanelog conduct` carries {} on.",
            text::sample(&running, 5)
        )]);
    }
}

fn added(
    Proposed { plan, warnings }: Proposed,
    context: &Context,
    out: &mut Output,
) -> Result<Exit> {
    warn(&warnings);
    let row = context.source()?.plan(plan.id.as_str())?;
    out.outcome(&row, |out, row| {
        out.text(match &row.approval {
            Some(approval) => format!(
                "The plan {} waits for a person: lanelog plan show {0}, then lanelog approve \
                 {approval}",
                row.id
            ),
            None => format!(
                "The plan {}, revision {}, has {}. Run it: lanelog conduct",
                row.id,
                row.revision,
                text::count(row.lanes.len(), "lane")
            ),
        })
    });
    Ok(Exit::Passed)
}

pub fn lane(command: LaneCommand, context: &Context, out: &mut Output) -> Result<Exit> {
    match command {
        LaneCommand::Add {
            id,
            owns,
            brief,
            after,
            agent,
            plan,
        } => {
            let entry = LaneEntry {
                id,
                owns,
                brief: crate::run::typed(brief)?,
                after,
                agent,
            };
            return added(context.host()?.add_lane(&plan, &entry)?, context, out);
        }
        LaneCommand::Show { id } => {
            let row = context.source()?.lane(&id)?;
            warn_if_abandoned(std::slice::from_ref(&row), context);
            out.result(&row, render::lane);
        }
        LaneCommand::Diff { id } => {
            let unstarted = || {
                Error::new(ErrorCode::NotFound, format!("lane `{id}` has not started"))
                    .hint("`lanelog conduct` runs it")
            };
            let session = context.source()?.lane(&id)?.session.ok_or_else(unstarted)?;
            let diff = context.host()?.diff_of(session)?;
            out.result(&json!({ "id": id, "diff": diff }), |out, _| {
                crate::run::print_diff(out, &diff, usize::MAX)
            });
        }
        LaneCommand::Retry { id } => {
            context.host()?.change_lane(&id, PlanChange::Retry)?;
            out.outcome(&context.source()?.lane(&id)?, |out, _| {
                out.text(format!("{id} starts afresh at the next `lanelog conduct`."))
            });
        }
        LaneCommand::Remove { id } => {
            context.host()?.change_lane(&id, PlanChange::Remove)?;
            let removed = context.source()?.views(None).lane(&id)?.is_none();
            let said = if removed {
                "is removed"
            } else {
                "is removed once a person approves; `lanelog approvals` lists that"
            };
            out.outcome(&json!({ "id": id, "removed": removed }), |out, _| {
                out.text(format!("{id} {said}."))
            });
        }
    }
    Ok(Exit::Passed)
}

fn show(id: &str, context: &Context, out: &mut Output) -> Result<PlanRow> {
    let source = context.source()?;
    let row = source.plan(id)?;
    warn_if_abandoned(&row.lanes, context);
    out.result(&row, |out, row| render::plan(out, row, &source));
    Ok(row)
}

pub fn plan(command: PlanCommand, context: &Context, out: &mut Output) -> Result<Exit> {
    let meant = |named| context.source()?.meant_plan(named);
    match command {
        PlanCommand::Add { file } => added(
            context.host()?.add_plan(PlanFile::read(&file)?)?,
            context,
            out,
        ),
        PlanCommand::Show { plan } => show(&meant(plan)?, context, out).map(|_| Exit::Passed),
        PlanCommand::Repair { plan, terms } => {
            let plan = meant(plan)?;
            match conduct::narrated(context, out, |host| {
                host.repair(&PlanId::new(&plan), &terms.options())
            })? {
                Repaired::Verified => {
                    show(&plan, context, out).map(|row| Exit::unless(row.has_failed()))
                }
                Repaired::Not(envelope) => {
                    let exit = crate::run::print_envelope(out, &envelope);
                    warn(&[format!(
                        "The candidate is as it was. `lanelog plan repair {plan}` goes on from \
                         here."
                    )]);
                    Ok(if envelope.closure == Closure::Success {
                        Exit::No
                    } else {
                        exit
                    })
                }
            }
        }
        PlanCommand::Verify { plan, terms } => {
            let plan = meant(plan)?;
            conduct::narrated(context, out, |host| {
                host.verify_plan(&PlanId::new(&plan), &terms.options())
            })?;
            show(&plan, context, out).map(|row| Exit::unless(row.has_failed()))
        }
        PlanCommand::Merge { plan, force } => {
            let plan = meant(plan)?;
            match conduct::narrated(context, out, |host| {
                host.merge_plan(&PlanId::new(&plan), force)
            }) {
                Ok(commit) => {
                    let said = format!(
                        "The branch has the plan {plan}, at {}. `lanelog gc` removes its \
                         worktrees.",
                        commit.short()
                    );
                    out.outcome(
                        &json!({ "id": plan, "merged": true, "commit": commit }),
                        |out, _| out.text(said),
                    );
                    Ok(Exit::Passed)
                }
                // A refusal is an answer, and no error of usage.
                Err(error) if error.code == ErrorCode::CandidateUnfit => {
                    out.result(&crate::output::ErrorDocument { error: &error }, |out, _| {
                        out.error(&error)
                    });
                    Ok(Exit::No)
                }
                Err(error) => Err(error),
            }
        }
    }
}

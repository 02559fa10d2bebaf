//! `lane`, `plan` and `conduct`.

pub mod args;
mod conduct;
mod render;

use args::{LaneCommand, PlanCommand};
pub use conduct::conduct;
use conduct::narrated;
use lanelog_events::{Closure, LaneState, PlanId, text};
use lanelog_host::client::internal::{
    AddLane, AddPlan, MergePlan, RemoveLane, RepairPlan, RetryLane, VerifyPlan,
};
use lanelog_host::config::{LaneEntry, PlanFile};
use lanelog_host::plan::{Proposed, Repaired};
use lanelog_host::run::RunOptions;
use lanelog_host::{Error, ErrorCode, Result};
use lanelog_projections::{CandidateRow, LaneRow, Page, PlanRow};
use serde_json::json;

use crate::context::{Context, text_argument};
use crate::output::{ErrorDocument, Exit, Output, warn};
use crate::render::plan::next_step;

/// The plan that is named, or else the only one that is not merged, or else the newest.
fn meant_plan(named: Option<String>, context: &Context) -> Result<PlanId> {
    let reader = context.reader()?;
    if let Some(named) = named {
        return Ok(PlanId::new(&named));
    }
    let mut queries = reader.queries();
    let mut plans = queries.unmerged_plans()?;
    if plans.is_empty() {
        plans = queries.plans(Page::newest(1))?;
    }
    let ids = Vec::from_iter(plans.into_iter().map(|plan| plan.id));
    match &ids[..] {
        [only] => Ok(only.clone()),
        [] => Err(Error::new(ErrorCode::NotFound, "there is no plan yet")
            .hint("`lanelog lane add` or `lanelog plan add` makes one")),
        several => {
            let message = format!("several plans are open: {}", text::sample(several, 8));
            Err(Error::new(ErrorCode::AmbiguousId, message).hint("name one"))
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
    if !running.is_empty()
        && let Ok(client) = context.client()
        && !client.internal_host().has_conductor()
    {
        warn(&[format!(
            "No conductor is at work. `lanelog conduct` continues {}.",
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
    let row = context.reader()?.plan(plan.id.as_str())?;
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
                brief: text_argument(brief)?,
                after,
                agent,
            };
            let command = AddLane {
                plan: &plan,
                entry: &entry,
            };
            return added(context.client()?.execute(command)?, context, out);
        }
        LaneCommand::Show { id } => {
            let row = context.reader()?.lane(&id)?;
            warn_if_abandoned(std::slice::from_ref(&row), context);
            out.result(&row, render::lane);
        }
        LaneCommand::Diff { id } => {
            let unstarted = || {
                Error::new(ErrorCode::NotFound, format!("lane `{id}` has not started"))
                    .hint("`lanelog conduct` runs it")
            };
            let session = context.reader()?.lane(&id)?.session.ok_or_else(unstarted)?;
            let diff = context.client()?.internal_host().diff_of(session)?;
            out.result(&json!({ "id": id, "diff": diff }), |out, _| {
                crate::render::run::diff(out, &diff, usize::MAX)
            });
        }
        LaneCommand::Retry { id } => {
            context.client()?.execute(RetryLane { id: &id })?;
            out.outcome(&context.reader()?.lane(&id)?, |out, lane| {
                out.text(match lane.session {
                    Some(_) => {
                        format!("{id} keeps its work, and the next `lanelog conduct` commits it.")
                    }
                    None => format!("{id} starts afresh at the next `lanelog conduct`."),
                })
            });
        }
        LaneCommand::Remove { id } => {
            let mut client = context.client()?;
            let plan = client.internal_host().plan_of(&id)?;
            client.execute(RemoveLane { id: &id })?;
            // An earlier plan may have a merged lane of that id.
            let row = context.reader()?.views(None).lane(&id)?;
            let removed = row.is_none_or(|row| Some(row.plan) != plan);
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

fn show(id: &PlanId, context: &Context, out: &mut Output) -> Result<PlanRow> {
    let reader = context.reader()?;
    let row = reader.plan(id.as_str())?;
    warn_if_abandoned(&row.lanes, context);
    out.result(&row, |out, row| render::plan(out, row, &reader));
    Ok(row)
}

pub fn plan(command: PlanCommand, context: &Context, out: &mut Output) -> Result<Exit> {
    match command {
        PlanCommand::Add { file } => {
            let mut client = context.client()?;
            let file = PlanFile::read(&file)?;
            added(client.execute(AddPlan { file })?, context, out)
        }
        PlanCommand::Show { plan } => {
            show(&meant_plan(plan, context)?, context, out)?;
            Ok(Exit::Passed)
        }
        PlanCommand::Diff { plan } => diff(&meant_plan(plan, context)?, context, out),
        PlanCommand::Repair { plan, terms } => {
            repair(&meant_plan(plan, context)?, terms.options(), context, out)
        }
        PlanCommand::Verify { plan, terms } => {
            let plan = &meant_plan(plan, context)?;
            let options = terms.options();
            narrated(VerifyPlan { plan, options }, context, out)?;
            Ok(Exit::unless(show(plan, context, out)?.has_failed()))
        }
        PlanCommand::Merge { plan, force } => {
            merge(&meant_plan(plan, context)?, force, context, out)
        }
    }
}

fn diff(id: &PlanId, context: &Context, out: &mut Output) -> Result<Exit> {
    let plan = context.reader()?.plan(id.as_str())?;
    let Some(CandidateRow {
        commit: Some(commit),
        base,
        branch,
        ..
    }) = &plan.candidate
    else {
        let hint = match &plan.candidate {
            Some(candidate) => next_step(&plan, candidate),
            None => "`lanelog conduct` builds one, and `lanelog lane diff` shows one lane's work"
                .to_owned(),
        };
        let problem = format!("the plan `{}` has no candidate that is built", plan.id);
        return Err(Error::new(ErrorCode::NotFound, problem).hint(hint));
    };
    let diff = context
        .client()?
        .internal_host()
        .internal_diff(base, commit)?;
    let document =
        json!({ "id": id, "base": base, "commit": commit, "branch": branch, "diff": diff });
    out.result(&document, |out, _| {
        crate::render::run::diff(out, &diff, usize::MAX)
    });
    Ok(Exit::Passed)
}

fn repair(plan: &PlanId, options: RunOptions, context: &Context, out: &mut Output) -> Result<Exit> {
    let Repaired::Not(envelope) = narrated(RepairPlan { plan, options }, context, out)? else {
        return Ok(Exit::unless(show(plan, context, out)?.has_failed()));
    };
    let exit = crate::render::run::envelope(out, &envelope);
    warn(&[format!(
        "The candidate is as it was. `lanelog plan repair {plan}` goes on from here."
    )]);
    Ok(if envelope.closure == Closure::Success {
        Exit::No
    } else {
        exit
    })
}

fn merge(plan: &PlanId, force: bool, context: &Context, out: &mut Output) -> Result<Exit> {
    let commit = match narrated(MergePlan { plan, force }, context, out) {
        // A refusal is an answer, and no error of usage.
        Err(error) if error.code == ErrorCode::CandidateUnfit => {
            out.result(&ErrorDocument { error: &error }, |out, _| out.error(&error));
            return Ok(Exit::No);
        }
        merged => merged?,
    };
    let holder = if context.client()?.internal_host().internal_is_on_branch()? {
        "your branch"
    } else {
        "HEAD, which is on no branch"
    };
    let said = format!(
        "Merged the plan `{plan}` into {holder}. It is now at {}. `lanelog gc` removes the plan's worktrees.",
        commit.short()
    );
    let document = json!({ "id": plan, "merged": true, "commit": commit });
    out.outcome(&document, |out, _| out.text(said));
    Ok(Exit::Passed)
}

//! What must be true of the log, whatever happened.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;

use lanelog_events::store::{Query, Record};
use lanelog_events::{
    ActorKind, Body, Closure, Digest, Event, Seq, SessionId, Task, TaskRequested, TextRef,
};
use lanelog_replay::{Range, replay};

use crate::cast::Work;
use crate::project::{commit_of, worktrees};
use crate::world::World;

fn promise(holds: bool, broken: &str) -> Result<(), Box<dyn Error>> {
    if holds { Ok(()) } else { Err(broken.into()) }
}

#[derive(Default)]
struct Story {
    is_overridden: bool,
    delivered: Option<Digest>,
    /// Its work was approved, and then the commit failed.
    has_failed_to_commit: bool,
    is_delivering: bool,
    final_envelopes: usize,
}

/// Work that was neither merged nor discarded by a person can still be reached.
fn check_work_is_kept(world: &mut World, log: &[Event]) -> Result<(), Box<dyn Error>> {
    let Some(project) = world.project.take() else {
        return Ok(());
    };
    for (session, worktree) in worktrees(log) {
        let is_merged = project.history.contains(&commit_of(session));
        let is_saved = project.saved.contains(&session);
        let is_only_copy =
            !worktree.ignored.is_empty() || (worktree.has_work && !is_merged && !is_saved);
        let is_removed = project.removed.contains(&session);
        promise(
            !(is_removed && is_only_copy),
            "gc removed the only copy of some work",
        )?;
        if is_saved {
            world.meet("saved work");
        } else if is_removed {
            world.meet("removed worktree");
        } else if is_merged && is_only_copy {
            world.meet("kept worktree");
        }
    }

    let mut purged: BTreeSet<&TextRef> = BTreeSet::new();
    let mut runs = BTreeMap::new();
    for event in log {
        match &event.body {
            Body::TextsPurged(purge) if !purge.texts.is_empty() => {
                purged.extend(&purge.texts);
                world.meet("purged brief");
            }
            Body::LaneDefined(defined) => promise(
                !purged.contains(&defined.spec.brief),
                "gc purged the brief of a lane that had yet to run",
            )?,
            Body::LaneScheduled(scheduled) => {
                runs.insert(&scheduled.lane, scheduled.session);
            }
            Body::PlanMerged(merged) => {
                let is_in_branch = |lane| project.history.contains(&commit_of(runs[lane]));
                promise(
                    merged.lanes.iter().all(is_in_branch),
                    "a lane counts as merged, and the branch lacks its work",
                )?;
                world.meet("merge");
            }
            Body::LaneRemoved(_) => world.meet("removed lane"),
            _ => {}
        }
    }
    Ok(())
}

fn check_all(world: &mut World) -> Result<(), Box<dyn Error>> {
    let record: &dyn Record = &world.store.clone();
    let verified = record.verify(None)?;
    promise(
        verified.ok,
        &format!("the store does not verify: {:?}", verified.problems),
    )?;
    let log = record
        .events(Query::default())?
        .collect::<Result<Vec<Event>, _>>()?;
    promise(
        log.iter()
            .zip(1..)
            .all(|(event, seq)| event.seq == Seq(seq)),
        "the log has a gap",
    )?;
    let is_kept = |event: &Event| log.get(event.seq.0 as usize - 1) == Some(event);
    promise(
        world.acknowledged.iter().all(is_kept),
        "an acknowledged event is lost",
    )?;

    let mut stories: BTreeMap<SessionId, Story> = BTreeMap::new();
    for event in &log {
        if let Body::RunRequested(_) = event.body {
            stories.insert(event.session, Story::default());
        }
        let Some(story) = stories.get_mut(&event.session) else {
            continue;
        };
        match &event.body {
            Body::ApprovalResolved(resolved) if resolved.is_override => {
                promise(
                    resolved
                        .actor
                        .as_ref()
                        .is_some_and(|actor| actor.kind != ActorKind::Agent),
                    "an override names nobody who may give one",
                )?;
                story.is_overridden = true;
                world.meet("override");
            }
            Body::TaskRequested(TaskRequested { task }) => {
                promise(
                    story.final_envelopes == 0,
                    "a run goes on after its final envelope",
                )?;
                story.is_delivering = matches!(
                    task,
                    Task::Settle {
                        closure: Closure::Success,
                        ..
                    }
                );
                if std::mem::take(&mut story.has_failed_to_commit) {
                    promise(
                        !matches!(task, Task::Agent(_)),
                        "a failed commit starts the agent again",
                    )?;
                    world.meet("retried commit");
                }
            }
            Body::Settled(settled) => {
                story.delivered = settled.tree;
                story.has_failed_to_commit = story.is_delivering && settled.failure.is_some();
            }
            Body::Closed(closed) if story.has_failed_to_commit => promise(
                closed.result.closure == Closure::Error,
                "a failed commit is no error",
            )?,
            Body::Closed(closed) if closed.result.closure != Closure::WaitingForInput => {
                let is_clean = story.delivered == Some(world.script.tree(Work::Good));
                promise(
                    closed.result.closure != Closure::Success || is_clean || story.is_overridden,
                    "a blocker passed with no override",
                )?;
                story.final_envelopes += 1;
                world.meet(closed.result.closure.word());
            }
            _ => {}
        }
    }
    promise(
        (stories.len() == 3 || world.project.is_some())
            && stories.values().all(|story| story.final_envelopes == 1),
        "a run has not exactly one final envelope",
    )?;
    check_work_is_kept(world, &log)?;
    let replayed = replay(record, Range::default(), lanelog_engine::decide)?;
    promise(
        replayed.diverged.is_empty() && replayed.reworded.is_empty(),
        "replay finds a difference",
    )
}

pub fn check(world: &mut World) -> Result<(), String> {
    check_all(world).map_err(|broken| broken.to_string())
}

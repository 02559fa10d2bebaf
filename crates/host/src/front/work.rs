//! Each turn's work. None of this is promised.

use std::collections::BTreeSet;

use lanelog_events::{RepoPath, SessionId, Timestamp, TurnId, WorktreeId};

use crate::launcher::Launcher;
use crate::snapshot::{SnapshotHoldings, Snapshots};
use crate::work::{self, Authorship, Blame, Turns, UndoHandle, UndoOptions, UndoPlan, WorkDiff};
use crate::{Host, Result};

impl Host {
    fn undo_handle(&mut self) -> UndoHandle<'_> {
        UndoHandle {
            launcher: Launcher::new(&self.workspace, &self.cutoff),
            recorder: &mut self.recorder,
        }
    }

    pub(crate) fn plan_undo(&mut self, options: &UndoOptions) -> Result<UndoPlan> {
        self.undo_handle().plan(options)
    }

    pub(crate) fn undo(&mut self, plan: &UndoPlan) -> Result<SessionId> {
        self.undo_handle().carry_out(plan)
    }

    pub(crate) fn work_diff(&mut self, turns: Turns, only: Option<&RepoPath>) -> Result<WorkDiff> {
        work::diff(&self.workspace, &mut self.recorder, turns, only)
    }

    pub(crate) fn open_turn(&mut self, worktree: &WorktreeId) -> Result<Option<TurnId>> {
        let edge = self.recorder.read_worktree(worktree)?.edge.as_ref();
        Ok(edge.filter(|edge| edge.is_open).map(|edge| edge.turn))
    }

    pub(crate) fn blame(&mut self, path: &RepoPath) -> Result<Blame> {
        work::blame(&self.workspace, &mut self.recorder, path)
    }

    pub(crate) fn blame_text(&mut self, path: &RepoPath, content: Vec<u8>) -> Result<Blame> {
        work::trace(&self.workspace, &mut self.recorder, path, content)
    }

    pub(crate) fn authorship(
        &mut self,
        edited: &BTreeSet<RepoPath>,
        since: Timestamp,
    ) -> Result<Vec<Authorship>> {
        work::authorship(&self.workspace, &mut self.recorder, edited, since)
    }

    #[doc(hidden)]
    pub fn internal_snapshot_holdings(&self) -> SnapshotHoldings {
        Snapshots::beside(&self.workspace.store).holdings()
    }

    pub(crate) fn remove_snapshots(&self) -> Result<()> {
        lanelog_engine::internal::person_only(&self.workspace.actor, "remove the snapshots")?;
        Snapshots::beside(&self.workspace.store).remove_all()
    }
}

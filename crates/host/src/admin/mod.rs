//! Commands that are one step in a short session: ingest, mark, pause, reload, purge, salvage.

mod gc;
mod ingest;
mod marks;
mod saved;
mod tenancy;
mod worktrees;

pub(crate) use gc::Collector;
pub use gc::{Garbage, Holdings};
pub use ingest::{IngestOptions, Ingested};
use lanelog_events::{
    Body, Event, LogSalvaged, Millis, PauseRequested, ReloadRequested, TextRef, store,
};
pub use marks::{MarkBook, MarkOrder};
pub use saved::SavedWork;
pub(crate) use worktrees::{Discard, WorktreeSweep};
pub use worktrees::{Discarded, KeptWorktree};

use crate::Result;
use crate::recorder::Recorder;
use crate::workspace::Workspace;

pub(crate) struct AdminHandle<'a> {
    pub workspace: &'a Workspace,
    pub recorder: &'a mut Recorder,
}

impl AdminHandle<'_> {
    /// Makes checks advise for a while, or with no length ends that.
    pub fn pause(&mut self, length: Option<Millis>) -> Result<Vec<Event>> {
        self.recorder.command(
            self.workspace,
            Body::PauseRequested(PauseRequested {
                actor: self.workspace.actor.clone(),
                length,
            }),
        )
    }

    /// Applies the working tree's configuration to the conversations that are under way.
    pub fn reload(&mut self) -> Result<Vec<Event>> {
        self.recorder.command(
            self.workspace,
            Body::ReloadRequested(ReloadRequested {
                actor: self.workspace.actor.clone(),
                settings: self.workspace.settings()?,
            }),
        )
    }

    /// Cuts a damaged log back to its sound beginning, and records that. `None` if it is sound.
    pub fn salvage(&mut self) -> Result<Option<LogSalvaged>> {
        let Some(store::Salvage {
            kept,
            head,
            moved_to,
            cause,
        }) = self.workspace.store.salvage()?
        else {
            return Ok(None);
        };
        let salvaged = LogSalvaged {
            actor: self.workspace.actor.clone(),
            kept,
            head,
            moved_to,
            cause,
        };
        self.recorder
            .command(self.workspace, Body::LogSalvaged(salvaged.clone()))?;
        Ok(Some(salvaged))
    }

    /// Records the texts that are missing or altered as purged, so that what remains verifies.
    pub fn write_off_lost_texts(&mut self) -> Result<Vec<TextRef>> {
        let lost = self.workspace.store.lost_texts()?;
        self.purge(&lost, store::Store::set_text_aside)
            .map(|()| lost)
    }
}

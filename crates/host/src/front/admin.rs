//! Commands that are one step in a short session.

use lanelog_events::{Disposition, Event, LogSalvaged, Millis, SessionId, TextRef, WorktreeId};

use crate::admin::{
    AdminHandle, Collector, Discard, Discarded, Holdings, MarkBook, MarkOrder, WorktreeSweep,
};
use crate::{Garbage, Host, IngestOptions, Ingested, Result};

impl Host {
    fn admin(&mut self) -> AdminHandle<'_> {
        AdminHandle {
            workspace: &self.workspace,
            recorder: &mut self.recorder,
        }
    }

    fn collector(&self) -> Collector<'_> {
        Collector {
            workspace: &self.workspace,
        }
    }

    /// Replaces a source's findings with a report's.
    pub fn ingest(&mut self, options: IngestOptions) -> Result<Ingested> {
        self.admin().ingest(options)
    }

    /// Forgets all that a source has reported in this worktree.
    pub fn forget(&mut self, source: &str) -> Result<Vec<Event>> {
        self.admin().forget(source)
    }

    /// Sets a finding's disposition, or with none clears it.
    pub fn mark(
        &mut self,
        id: &str,
        disposition: Option<Disposition>,
        reason: Option<&str>,
        share: bool,
    ) -> Result<Vec<Event>> {
        self.order_mark(MarkOrder {
            id,
            disposition,
            reason,
            share,
            ..MarkOrder::default()
        })
    }

    pub(crate) fn order_mark(&mut self, order: MarkOrder) -> Result<Vec<Event>> {
        self.admin().mark(order)
    }

    pub(crate) fn mark_book(&mut self, worktree: Option<&WorktreeId>) -> Result<MarkBook> {
        self.admin().mark_book(worktree)
    }

    /// Makes checks advise for a while, or with no length ends that.
    pub fn pause(&mut self, length: Option<Millis>) -> Result<Vec<Event>> {
        self.admin().pause(length)
    }

    /// Applies the working tree's configuration to the conversations that are under way.
    pub fn reload(&mut self) -> Result<Vec<Event>> {
        self.admin().reload()
    }

    /// Cuts a damaged log back to its sound beginning, and records that. `None` if it is sound.
    pub fn salvage(&mut self) -> Result<Option<LogSalvaged>> {
        self.admin().salvage()
    }

    /// Records the texts that are missing or altered as purged, so that what remains verifies.
    pub fn write_off_lost_texts(&mut self) -> Result<Vec<TextRef>> {
        self.admin().write_off_lost_texts()
    }

    /// What `gc` would remove, keeping the texts that are younger than `age`.
    pub fn old_texts(&self, age: Millis) -> Result<Garbage> {
        self.collector().old_texts(age)
    }

    /// What `gc` would leave of runs. Internal.
    #[doc(hidden)]
    pub fn internal_holdings(&self) -> Result<Holdings> {
        Ok(Holdings::of(
            &self.workspace,
            &WorktreeSweep::survey(&self.workspace)?,
        ))
    }

    /// What to discard a run would remove. Internal.
    #[doc(hidden)]
    pub fn internal_to_discard(&self, session: SessionId) -> Result<Discarded> {
        Ok(Discard::of(&self.workspace, session)?.what)
    }

    pub(crate) fn discard(&mut self, session: SessionId) -> Result<Discarded> {
        Discard::of(&self.workspace, session)?.carry_out(&self.workspace)
    }

    /// Removes it, and tells what is left of runs.
    pub(crate) fn collect(&mut self, garbage: &Garbage) -> Result<Holdings> {
        match self.admin().remove(garbage)? {
            Some(sweep) => Ok(Holdings::of(&self.workspace, &sweep)),
            None => self.internal_holdings(),
        }
    }

    /// One text, by its digest, a unique beginning of that, or its path.
    pub fn named_text(&self, name: &str) -> Result<Garbage> {
        self.collector().named_text(name)
    }

    pub fn remove(&mut self, garbage: &Garbage) -> Result<()> {
        self.admin().remove(garbage).map(drop)
    }
}

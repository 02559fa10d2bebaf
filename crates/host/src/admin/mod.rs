//! Commands that are one step in a short session: ingest, mark, pause, reload, purge, salvage.

mod gc;
mod ingest;
mod saved;
mod tenancy;
mod worktrees;

pub(crate) use gc::Collector;
pub use gc::{Garbage, Holdings};
pub use ingest::{IngestOptions, Ingested};
use lanelog_events::{
    Body, Digest, Disposition, Event, Keyed, LogSalvaged, Mark, MarkRequested, Millis,
    PauseRequested, ReloadRequested, Sighting, TextRef, store,
};
use lanelog_scan::lines::{Text, Wanted, unmarked};
use lanelog_system::files::{OnDisk, read_cited};
pub use saved::SavedWork;
pub(crate) use worktrees::{Discard, WorktreeSweep};
pub use worktrees::{Discarded, KeptWorktree};

use crate::config::{SharedEntry, update_shared_mark};
use crate::recorder::Recorder;
use crate::workspace::Workspace;
use crate::{Error, ErrorCode, Result};

pub(crate) struct AdminHandle<'a> {
    pub workspace: &'a Workspace,
    pub recorder: &'a mut Recorder,
}

impl AdminHandle<'_> {
    /// Sets a finding's disposition, or with none clears it.
    pub fn mark(
        &mut self,
        id: &str,
        disposition: Option<Disposition>,
        reason: Option<&str>,
        share: bool,
    ) -> Result<Vec<Event>> {
        if share {
            self.workspace.settings()?;
        }
        let id = self.workspace.redactor.line(id, 40);
        let reason = reason.map(|reason| self.workspace.redactor.line(reason, 1000));
        let events = self.recorder.command(
            self.workspace,
            Body::MarkRequested(MarkRequested {
                actor: self.workspace.actor.clone(),
                id,
                disposition,
                reason,
                share,
            }),
        )?;
        for event in &events {
            match &event.body {
                Body::MarkSet(mark) if mark.shared => {
                    update_shared_mark(
                        &self.workspace.repo.root,
                        mark.finding.id,
                        Some(SharedEntry {
                            mark,
                            lines: self.plain_lines(mark)?,
                        }),
                    )?;
                }
                Body::MarkCleared(cleared) if share => {
                    update_shared_mark(&self.workspace.repo.root, cleared.id, None)?
                }
                _ => {}
            }
        }
        Ok(events)
    }

    /// The unkeyed digests of the lines that a false positive is tied to, from the file or its
    /// history.
    fn plain_lines(&self, mark: &Mark) -> Result<Vec<Digest>> {
        let Sighting {
            path: Some(path),
            content,
            ..
        } = &mark.finding
        else {
            return Ok(Vec::new());
        };
        if content.is_empty() || mark.disposition != Disposition::FalsePositive {
            return Ok(Vec::new());
        }
        let lines_in = |bytes: &[u8]| {
            let bytes = unmarked(bytes);
            let text = Text::new(&bytes);
            let hits = text.find(&Wanted::from_iter(content), &self.workspace.key);
            let plain = |(wanted, span): &(Keyed, u32)| {
                let hit = hits.iter().find(|hit| hit.content == *wanted)?;
                Some(text.content(hit.line, *span))
            };
            let lines: Vec<Digest> = content.iter().filter_map(plain).collect();
            (!lines.is_empty()).then_some(lines)
        };
        if let OnDisk::File { bytes, .. } = read_cited(self.workspace.root(), path)
            && let Some(lines) = lines_in(&bytes)
        {
            return Ok(lines);
        }
        self.workspace
            .repo
            .find_in_versions(path, lines_in)?
            .ok_or_else(|| {
                let problem = format!(
                    "the mark is set here, but is not shared: its line is no longer in {path}"
                );
                Error::new(ErrorCode::NotFound, problem)
                    .hint("run `lanelog gate`, and mark what it lists now")
            })
    }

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

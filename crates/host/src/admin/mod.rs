//! Commands that are one step in a short session: ingest, mark, pause, reload, purge, salvage.

mod gc;
mod ingest;

pub use gc::Garbage;
pub use ingest::{IngestOptions, Ingested};
use lanelog_events::*;

use crate::config::{SharedEntry, update_shared_mark};
use crate::files::{OnDisk, read_cited};
use crate::lines::{Text, Wanted, unmarked};
use crate::{Error, ErrorCode, Host, Result};

/// A command that the engine refuses is on record, and is an error here.
pub(crate) fn unless_refused(events: Vec<Event>) -> Result<Vec<Event>> {
    let refusal = events.iter().find_map(|event| {
        if let Body::CommandRefused(refused) = &event.body {
            Some(refused.clone())
        } else {
            None
        }
    });
    refusal.map_or(Ok(events), |refused| Err(refused.into()))
}

impl Host {
    pub(crate) fn command(&mut self, command: Body) -> Result<Vec<Event>> {
        unless_refused(self.commit(
            self.new_session()?,
            vec![
                self.session_started(SessionKind::Admin, Via::Command),
                command,
            ],
        )?)
    }

    /// Sets a finding's disposition, or with none clears it.
    pub fn mark(
        &mut self,
        id: &str,
        disposition: Option<Disposition>,
        reason: Option<&str>,
        share: bool,
    ) -> Result<Vec<Event>> {
        if share {
            self.settings()?;
        }
        let id = self.redactor.line(id, 40);
        let reason = reason.map(|reason| self.redactor.line(reason, 1000));
        let events = self.command(Body::MarkRequested(MarkRequested {
            actor: self.actor.clone(),
            id,
            disposition,
            reason,
            share,
        }))?;
        for event in &events {
            match &event.body {
                Body::MarkSet(mark) if mark.shared => {
                    update_shared_mark(
                        &self.repo.root,
                        mark.finding.id,
                        Some(SharedEntry {
                            mark,
                            lines: self.plain_lines(mark)?,
                        }),
                    )?;
                }
                Body::MarkCleared(cleared) if share => {
                    update_shared_mark(&self.repo.root, cleared.id, None)?
                }
                _ => {}
            }
        }
        Ok(events)
    }

    /// The unkeyed digests of the lines that a false positive is tied to, from the file or from its history.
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
            let hits = text.find(&Wanted::from_iter(content), &self.key);
            let plain = |(wanted, span): &(Keyed, u32)| {
                Some(text.content(hits.iter().find(|hit| hit.content == *wanted)?.line, *span))
            };
            Some(content.iter().filter_map(plain).collect::<Vec<_>>())
                .filter(|lines| !lines.is_empty())
        };
        let on_disk = match read_cited(&self.repo.root, path) {
            OnDisk::File { bytes, .. } => lines_in(&bytes),
            _ => None,
        };
        on_disk
            .map_or_else(
                || self.repo.find_in_versions(path, lines_in),
                |lines| Ok(Some(lines)),
            )?
            .ok_or_else(|| {
                Error::new(
                    ErrorCode::NotFound,
                    format!(
                        "the mark is set here, but is not shared: its line is no longer in {path}"
                    ),
                )
                .hint("run `lanelog gate`, and mark what it lists now")
            })
    }

    /// Makes checks advise for a while, or with no length ends that.
    pub fn pause(&mut self, length: Option<Millis>) -> Result<Vec<Event>> {
        self.command(Body::PauseRequested(PauseRequested {
            actor: self.actor.clone(),
            length,
        }))
    }

    /// Applies the working tree's configuration to the conversations that are under way.
    pub fn reload(&mut self) -> Result<Vec<Event>> {
        self.command(Body::ReloadRequested(ReloadRequested {
            actor: self.actor.clone(),
            settings: self.settings()?,
        }))
    }

    /// Cuts a damaged log back to its sound beginning, and records that. `None` if it is sound.
    pub fn salvage(&mut self) -> Result<Option<LogSalvaged>> {
        let Some(store::Salvage {
            kept,
            head,
            moved_to,
            cause,
        }) = self.store.salvage()?
        else {
            return Ok(None);
        };
        let salvaged = LogSalvaged {
            actor: self.actor.clone(),
            kept,
            head,
            moved_to,
            cause,
        };
        self.command(Body::LogSalvaged(salvaged.clone()))?;
        Ok(Some(salvaged))
    }

    /// Records the texts that are missing or altered as purged, so that what remains verifies.
    pub fn write_off_lost_texts(&mut self) -> Result<Vec<TextRef>> {
        let lost = self.store.lost_texts()?;
        self.purge(&lost, store::Store::set_text_aside)
            .map(|()| lost)
    }
}

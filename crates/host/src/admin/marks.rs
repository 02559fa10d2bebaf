//! Sets marks, and reads those that are in force.

use std::collections::BTreeMap;

use lanelog_engine::Repository;
use lanelog_engine::internal::{has_expired, mark_on};
use lanelog_events::{
    AppliedMark, Body, Digest, Disposition, Event, FindingId, Keyed, Mark, MarkRequested,
    SessionKind, SessionStarted, SharedMark, Sighting, Timestamp, WorktreeId, text,
};
use lanelog_projections::Views;
use lanelog_scan::lines::{Text, Wanted, unmarked};
use lanelog_system::files::{OnDisk, read_cited};

use super::AdminHandle;
use crate::config::{SharedEntry, update_shared_mark};
use crate::recorder::unless_refused;
use crate::{Error, ErrorCode, Result, now};

#[derive(Default)]
pub struct MarkOrder<'a> {
    /// A finding's id, or a unique beginning of one.
    pub id: &'a str,
    /// Absent to clear the mark.
    pub disposition: Option<Disposition>,
    pub reason: Option<&'a str>,
    pub share: bool,
    /// When the proposal that this answers was made.
    pub answers: Option<Timestamp>,
    /// Where the finding was seen. The default is this worktree, or else the one that has it.
    pub worktree: Option<WorktreeId>,
}

/// The repository's marks, beside the findings that one worktree knows.
pub struct MarkBook {
    repository: Repository,
    /// Those in `lanelog.toml`.
    pub shared: Vec<SharedMark>,
    findings: BTreeMap<FindingId, Sighting>,
    now: Timestamp,
}

impl MarkBook {
    /// The marks and proposals that were set in this clone, and have not run out.
    pub fn recorded(&self) -> impl Iterator<Item = &Mark> {
        let marks = self.repository.marks.values();
        marks.filter(|mark| !has_expired(mark, self.now))
    }

    pub fn recorded_on(&self, id: FindingId) -> Option<&Mark> {
        let mark = self.repository.marks.get(&id)?;
        (!has_expired(mark, self.now)).then_some(mark)
    }

    pub fn is_shared(&self, id: FindingId) -> bool {
        self.shared.iter().any(|mark| mark.id == id)
    }

    /// `None` for one that cannot be marked from this worktree.
    pub fn finding(&self, id: FindingId) -> Option<&Sighting> {
        let marked = || Some(&self.repository.marks.get(&id)?.finding);
        self.findings.get(&id).or_else(marked)
    }

    pub fn in_force_on(&self, id: FindingId) -> Option<AppliedMark> {
        mark_on(self.finding(id)?, &self.repository, &self.shared, self.now)
    }
}

impl AdminHandle<'_> {
    pub fn mark_book(&mut self, worktree: Option<&WorktreeId>) -> Result<MarkBook> {
        let settings = self.workspace.settings_or_problem();
        let findings = self.sightings(worktree.unwrap_or(&self.workspace.worktree))?;
        Ok(MarkBook {
            repository: self.recorder.read_repository()?,
            shared: settings.exemptions.marks.clone(),
            findings: BTreeMap::from_iter(findings.into_iter().map(|seen| (seen.id, seen))),
            now: now(),
        })
    }

    fn sightings(&mut self, worktree: &WorktreeId) -> Result<Vec<Sighting>> {
        let worktree = self.recorder.read_worktree(worktree)?;
        self.workspace.record().load(&worktree.sightings)?;
        Ok(worktree.sightings().to_vec())
    }

    /// A lane's or a run's finding is known only in the worktree that it was found in.
    fn worktree_with(&mut self, prefix: &str) -> Result<WorktreeId> {
        let own = &self.workspace.worktree;
        let is_meant = |seen: &Sighting| seen.id.to_string().starts_with(prefix);
        if self.sightings(own)?.iter().any(is_meant) {
            return Ok(own.clone());
        }
        let mut queries = Views::of_store(&self.workspace.store).internal_queries();
        let mut others = queries.worktrees_with_finding(prefix)?;
        if others.len() > 1 {
            let problem = format!(
                "`{prefix}` names a finding in each of the worktrees {}",
                text::sample(&others, 4)
            );
            return Err(Error::new(ErrorCode::AmbiguousId, problem)
                .hint("mark it in the one that you mean: lanelog -C FOLDER mark …"));
        }
        Ok(others.pop().unwrap_or(own.clone()))
    }

    /// Sets a finding's disposition, or with none clears it.
    pub fn mark(&mut self, order: MarkOrder) -> Result<Vec<Event>> {
        let workspace = self.workspace;
        if order.share {
            workspace.settings()?;
        }
        let id = workspace.redactor.line(order.id, 40);
        let is_of_repository = order.disposition.is_none() || order.answers.is_some();
        let worktree = match order.worktree {
            Some(worktree) => worktree,
            None if is_of_repository => workspace.worktree.clone(),
            None => self.worktree_with(&id)?,
        };
        let started = Body::SessionStarted(SessionStarted {
            worktree,
            ..workspace.session_started(SessionKind::Admin)
        });
        let request = Body::MarkRequested(MarkRequested {
            actor: workspace.actor.clone(),
            id,
            disposition: order.disposition,
            reason: order.reason.map(|why| workspace.redactor.line(why, 1000)),
            share: order.share,
            answers: order.answers,
        });
        let session = workspace.new_session()?;
        let events = unless_refused(self.recorder.commit(session, vec![started, request])?)?;
        for event in &events {
            match &event.body {
                Body::MarkSet(mark) if mark.shared => {
                    let lines = self.plain_lines(mark)?;
                    let entry = SharedEntry { mark, lines };
                    update_shared_mark(workspace.root(), mark.finding.id, Some(entry))?;
                }
                Body::MarkCleared(cleared) if order.share => {
                    update_shared_mark(workspace.root(), cleared.id, None)?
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
}

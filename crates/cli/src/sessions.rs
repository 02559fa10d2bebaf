//! Lists and searches sessions, for the dashboard and the TUI.

use lanelog_events::{LaneState, SessionId, TextRef, text};
use lanelog_host::Result;
use lanelog_host::client::Status;
use lanelog_host::client::internal::AwaitsCommit;
use lanelog_projections::internal::{Outcome, OutcomeFilter, OutcomeRow};
use lanelog_projections::{LaneRow, Page};

use crate::reader::Reader;
use crate::service::Service;

const TITLE_CHARS: usize = 90;
/// How many sessions a search reads at a time.
const BATCH: u32 = 1000;

pub struct Listed {
    pub row: OutcomeRow,
    /// Its lane or plan, and the first line that its agent was given.
    pub title: String,
    pub stall: Option<Stall>,
}

/// Why a run needs Resume. Its events alone cannot tell that.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stall {
    /// It has work to do, and no process that does it.
    Interrupted,
    CommitFailed,
}

impl Stall {
    pub fn word(self) -> &'static str {
        match self {
            Self::Interrupted => "interrupted",
            Self::CommitFailed => "commit_failed",
        }
    }
}

impl Listed {
    pub fn state(&self) -> String {
        self.stall
            .map_or(self.row.outcome.word(), |stall| stall.word().to_owned())
    }
}

pub struct Sessions<'a> {
    pub reader: &'a Reader,
    /// Absent for a teammate's record, whose processes cannot be seen from here.
    pub service: Option<&'a Service>,
}

impl Sessions<'_> {
    /// `None` for an administrative one.
    pub fn one(&self, id: SessionId) -> Result<Option<Listed>> {
        let row = self.reader.queries().outcome(id)?;
        row.map(|row| self.listed(row)).transpose()
    }

    /// Its state's word, unless it is merged or its process has died.
    pub fn state_of_lane(&self, lane: &LaneRow) -> Result<&'static str> {
        let service = self.service.filter(|service| !service.is_read_only());
        let is_interrupted = match (service, lane.state, lane.session) {
            (Some(service), LaneState::Running, Some(run)) => match self.one(run)? {
                Some(listed) => listed.stall == Some(Stall::Interrupted),
                // Its run begins a moment after it is named.
                None => !service.client()?.internal_host().has_conductor(),
            },
            _ => false,
        };
        Ok(match lane.state {
            _ if lane.merged => "merged",
            _ if is_interrupted => "interrupted",
            state => state.word(),
        })
    }

    /// Those that have each of the words in a request, a blocker, or their id, name or agent.
    pub fn search(&self, words: &str, filter: OutcomeFilter, page: Page) -> Result<Vec<Listed>> {
        let words = words.to_lowercase();
        let words = Vec::from_iter(words.split_whitespace());
        let rows = if words.is_empty() {
            self.reader.queries().outcomes(filter, page)?
        } else {
            self.with_words(&words, filter, page)?
        };
        rows.into_iter().map(|row| self.listed(row)).collect()
    }

    fn with_words(
        &self,
        words: &[&str],
        filter: OutcomeFilter,
        page: Page,
    ) -> Result<Vec<OutcomeRow>> {
        let mut queries = self.reader.queries();
        let mut found = Vec::new();
        let wanted = page.offset as usize + page.limit as usize;
        let mut next = Some(0);
        while let Some(offset) = next {
            let batch = Page {
                offset,
                limit: BATCH,
                ..page
            };
            let rows = queries.outcomes(filter, batch)?;
            next = batch.next(rows.len());
            for row in rows {
                if self.has_words(&row, words)? {
                    found.push(row);
                }
                if found.len() == wanted {
                    next = None;
                    break;
                }
            }
        }
        Ok(found.into_iter().skip(page.offset as usize).collect())
    }

    fn has_words(&self, row: &OutcomeRow, words: &[&str]) -> Result<bool> {
        let mut texts = vec![row.id.to_string()];
        texts.extend(
            row.name
                .iter()
                .chain(&row.agent)
                .chain(&row.blockers)
                .cloned(),
        );
        for request in &row.requests {
            texts.extend(self.reader.record().text(*request)?);
        }
        let whole = texts.join("\n").to_lowercase();
        Ok(words.iter().all(|word| whole.contains(word)))
    }

    /// `None` if the text was not kept.
    pub fn first_line(&self, request: Option<TextRef>) -> Result<Option<String>> {
        let Some(request) = request else {
            return Ok(None);
        };
        let first_line = |whole: String| {
            let line = whole.trim_start().lines().next().unwrap_or_default();
            text::line(line, TITLE_CHARS)
        };
        let line = self.reader.record().text(request)?.map(first_line);
        Ok(line.filter(|line| !line.is_empty()))
    }

    fn listed(&self, row: OutcomeRow) -> Result<Listed> {
        let title = match (&row.name, self.first_line(row.requests.first().copied())?) {
            (Some(lane), Some(request)) => format!("{lane}: {request}"),
            (Some(name), None) => format!("{} {name}", row.kind),
            (None, Some(request)) => request,
            (None, None) => format!("{} {}", row.kind, row.id),
        };
        let stall = self.stall(&row)?;
        Ok(Listed { row, title, stall })
    }

    fn stall(&self, run: &OutcomeRow) -> Result<Option<Stall>> {
        let Some(service) = self.service.filter(|service| !service.is_read_only()) else {
            return Ok(None);
        };
        Ok(match run.outcome {
            Outcome::Working => {
                let status = service.client()?.execute(Status::new(run.id))?;
                status.interrupted.then_some(Stall::Interrupted)
            }
            Outcome::Error => {
                let awaits_commit = service
                    .client()?
                    .execute(AwaitsCommit { session: run.id })?;
                awaits_commit.then_some(Stall::CommitFailed)
            }
            _ => None,
        })
    }
}

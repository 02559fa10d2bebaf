//! Views: folds over a record's events, kept in SQLite. Any of them can be thrown away and made again.

mod database;
mod plan;
mod rows;
mod view;

use std::path::PathBuf;

use database::Database;
use lanelog_events::store::{Record, Store, StoreError};
use lanelog_events::{Event, FindingId, Seq, SessionId, Timestamp, Via};
pub use plan::{LANES, PLANS};
pub use rows::{CandidateRow, EvidenceRefs, LaneEvidence, LaneRow, PlanRow, SessionRow, typed};
use rusqlite::OptionalExtension;
use serde_json::Value;
pub use view::{APPROVALS, DELIVERIES, ENVELOPES, FRESHNESS, MARKS, SESSIONS, USAGE, VIEWS, View};

#[derive(Debug, thiserror::Error)]
pub enum ViewError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the views cannot be kept: {0}")]
    Database(#[from] rusqlite::Error),
}

type Result<T> = std::result::Result<T, ViewError>;

/// The views of one record. Each is caught up when it is read.
pub struct Views<'a> {
    record: &'a dyn Record,
    until: Seq,
    /// Where they are kept between runs. Absent for views that live in memory.
    file: Option<PathBuf>,
    database: Option<Database>,
}

impl<'a> Views<'a> {
    /// A store's views as they are now, kept in its cache.
    pub fn of_store(store: &'a Store) -> Self {
        let file = store
            .root()
            .join("log")
            .is_dir()
            .then(|| store.root().join("cache/views.sqlite"));
        Self {
            file,
            ..Self::in_memory(store, Seq::END)
        }
    }

    /// A record's views as they were once event `until` had happened. Nothing is written.
    pub fn in_memory(record: &'a dyn Record, until: Seq) -> Self {
        Self {
            record,
            until,
            file: None,
            database: None,
        }
    }

    /// A file that cannot be used is only cache: it is made again, or else done without.
    fn read<T>(&mut self, view: &View, query: impl Fn(&Database) -> Result<T>) -> Result<T> {
        let mut has_started_over = false;
        loop {
            let database = self
                .database
                .take()
                .map_or_else(|| Database::open(self.file.as_deref()), Ok);
            let answer = database.and_then(|mut database| {
                database.catch_up(view, self.record, self.until)?;
                query(self.database.insert(database))
            });
            let (Err(ViewError::Database(error)), Some(file)) = (&answer, &self.file) else {
                return answer;
            };
            tracing::debug!(%error, "the kept views cannot be used");
            self.database = None;
            match std::mem::replace(&mut has_started_over, true) {
                false => database::remove(file),
                true => self.file = None,
            }
        }
    }

    pub fn rows(&mut self, view: &View) -> Result<Vec<Value>> {
        self.select(view, "true", &[])
    }

    /// The rows that meet an SQL condition, whose `?`s stand for the parameters.
    pub fn select(
        &mut self,
        view: &View,
        condition: &'static str,
        parameters: &[&str],
    ) -> Result<Vec<Value>> {
        self.read(view, |database| {
            database.select(
                view,
                &format!("{condition} ORDER BY {}", view.order),
                parameters,
            )
        })
    }

    /// Like `select`, for some of the rows.
    pub fn page(
        &mut self,
        view: &View,
        condition: &'static str,
        parameters: &[&str],
        page: Page,
    ) -> Result<Vec<Value>> {
        let order = if page.is_newest_first {
            format!("{} DESC", view.order.replace(',', " DESC,"))
        } else {
            view.order.to_owned()
        };
        self.read(view, |database| {
            database.select(
                view,
                &format!(
                    "{condition} ORDER BY {order} LIMIT {} OFFSET {}",
                    page.limit, page.offset
                ),
                parameters,
            )
        })
    }

    /// The newest event.
    pub fn last_seq(&mut self) -> Result<Seq> {
        Ok(self
            .ask(
                &SESSIONS,
                "SELECT CAST(seq AS TEXT) FROM views WHERE name = ?1",
                SESSIONS.name,
            )?
            .unwrap_or_default())
    }

    /// Where in the log a finding was delivered, if it ever was.
    pub fn sightings(&mut self, id: FindingId) -> Result<Option<Sightings>> {
        let id = id.to_string();
        let first = "SELECT CAST(first_seq AS TEXT) FROM sights JOIN sessions ON sessions.id = \
                     first_session WHERE sights.id = ?1";
        let last = "SELECT CAST(max(seq) AS TEXT) FROM (SELECT last_changed AS seq FROM sights \
                    WHERE id = ?1
            UNION ALL SELECT seq FROM freshness_basis CROSS JOIN freshness USING (worktree) WHERE \
                    id = ?1)";
        let (Some(first_session_start), Some(last)) = (
            self.ask(&FRESHNESS, first, &id)?,
            self.ask::<Seq>(&FRESHNESS, last, &id)?,
        ) else {
            return Ok(None);
        };
        let start = "SELECT CAST(first_seq AS TEXT) FROM deliveries JOIN sessions ON sessions.id \
                     = session WHERE seq = ?1";
        let last_session_start = self
            .ask(&DELIVERIES, start, &last.0.to_string())?
            .unwrap_or(first_session_start);
        Ok(Some(Sightings {
            first_session_start,
            last_session_start,
            last,
        }))
    }

    /// Catches a view up, and says how many rows it has.
    pub fn count(&mut self, view: &View) -> Result<usize> {
        let count = format!("SELECT count(*) FROM {}", view.name);
        self.read(view, |database| {
            Ok(database
                .connection
                .query_row(&count, [], |row| row.get::<_, i64>(0))? as usize)
        })
    }

    fn ask<T: std::str::FromStr>(
        &mut self,
        view: &View,
        query: &str,
        parameter: &str,
    ) -> Result<Option<T>> {
        self.read(view, |database| {
            let found = database
                .connection
                .query_row(query, [parameter], |row| row.get::<_, Option<String>>(0))
                .optional()?;
            Ok(found.flatten().and_then(|text| text.parse().ok()))
        })
    }

    /// The newest session that is neither administration nor the git guard's.
    pub fn last_session(&mut self) -> Result<Option<SessionId>> {
        self.ask(
            &SESSIONS,
            "SELECT id FROM sessions WHERE kind != 'admin' AND (kind != 'gate' OR via = ?1) ORDER \
             BY first_seq DESC LIMIT 1",
            Via::Command.word(),
        )
    }

    pub fn last_run(&mut self) -> Result<Option<SessionId>> {
        self.ask(
            &SESSIONS,
            "SELECT id FROM sessions WHERE kind = ?1 ORDER BY first_seq DESC LIMIT 1",
            "run",
        )
    }

    /// When a caller last reached lanelog.
    pub fn last_heard(&mut self, via: Via) -> Result<Option<Timestamp>> {
        self.ask(
            &SESSIONS,
            "SELECT max(last_at) FROM sessions WHERE via = ?1",
            via.word(),
        )
    }

    /// A few of the sessions whose ids begin like this, each with its first and last event.
    pub fn sessions_like(&mut self, prefix: &str) -> Result<Vec<SessionSpan>> {
        self.read(&view::SESSIONS, |database| {
            let query = "SELECT id, first_seq, last_seq FROM sessions WHERE id >= ?1 AND id < ?1 \
                         || '~' LIMIT 5";
            let mut statement = database.connection.prepare(query)?;
            let rows = statement.query_map([prefix], |row| {
                Ok((
                    row.get::<_, String>(0)?,
                    row.get::<_, i64>(1)?,
                    row.get::<_, i64>(2)?,
                ))
            })?;
            let span = |(id, first, last): (String, i64, i64)| {
                Some(SessionSpan {
                    id: id.parse().ok()?,
                    first: Seq(first as u64),
                    last: Seq(last as u64),
                })
            };
            Ok(rows
                .collect::<rusqlite::Result<Vec<_>>>()?
                .into_iter()
                .filter_map(span)
                .collect())
        })
    }
}

#[derive(Clone, Copy)]
pub struct Page {
    pub limit: u32,
    pub offset: u32,
    pub is_newest_first: bool,
}

impl Page {
    pub fn newest(limit: u32) -> Self {
        Self {
            limit,
            offset: 0,
            is_newest_first: true,
        }
    }

    /// The offset of the page after one that had this many rows, if there may be one.
    pub fn next(self, rows: usize) -> Option<u32> {
        self.offset
            .checked_add(self.limit)
            .filter(|_| rows == self.limit as usize)
    }
}

#[derive(Clone, Copy)]
pub struct Sightings {
    pub first_session_start: Seq,
    pub last_session_start: Seq,
    /// The newest delivery that had the finding, or the one in which it was gone.
    pub last: Seq,
}

#[derive(Clone, Copy)]
pub struct SessionSpan {
    pub id: SessionId,
    pub first: Seq,
    pub last: Seq,
}

/// Every view of some events, by name. Their facts must be loaded.
pub fn views_of(events: &[Event]) -> Result<serde_json::Map<String, Value>> {
    let database = Database::open(None)?;
    let rows = |view: &&View| {
        database.connection.execute_batch(view.tables)?;
        events
            .iter()
            .try_for_each(|event| (view.fold)(&database.connection, event))?;
        Ok((view.name.to_owned(), database.rows(view)?.into()))
    };
    VIEWS.iter().map(rows).collect()
}

/// Removes all of a store's cache, whatever has become of it.
pub fn clear_cache(store: &Store) -> std::io::Result<()> {
    let cache = store.root().join("cache");
    let removed = if cache.is_dir() {
        std::fs::remove_dir_all(cache)
    } else {
        std::fs::remove_file(cache)
    };
    lanelog_events::store::if_present(removed).map(drop)
}

//! Views: folds over a record's events, kept in SQLite. Any can be thrown away and made again.

mod changes;
mod database;
mod row;
mod table;
mod view;

use std::path::PathBuf;
use std::str::FromStr;

use database::Database;
use lanelog_events::store::{Record, Store, StoreError};
use lanelog_events::{Event, Seq};
use row::InternalQueries;
pub use row::typed;
use rusqlite::OptionalExtension;
use serde_json::Value;
pub use view::approvals::APPROVALS;
pub use view::deliveries::DELIVERIES;
pub use view::envelopes::ENVELOPES;
pub use view::freshness::{FRESHNESS, Sightings};
pub use view::lanes::{EvidenceRefs, LANES, LaneEvidence, LaneRow};
pub use view::marks::MARKS;
pub use view::plans::{CandidateRow, PLANS, PlanRow};
pub use view::sessions::{SESSIONS, SessionRow, SessionSpan};
pub use view::usage::USAGE;
pub use view::{VIEWS, View};

/// For lanelog's own clients. None of this is promised.
#[doc(hidden)]
pub mod internal {
    pub use crate::changes::{Removed, TableChange, catch_up_all};
    pub use crate::row::InternalQueries as Queries;
    pub use crate::table::{Cell, Table};
    pub use crate::view::approvals::ApprovalRow;
    pub use crate::view::deliveries::DeliveryRow;
    pub use crate::view::freshness::FindingRow;
    pub use crate::view::marks::MarkRow;
    pub use crate::view::notices::NoticeRow;
    pub use crate::view::outcomes::{Outcome, OutcomeFilter, OutcomeRow};
    pub use crate::view::turns::{StretchRow, TurnRow};
    pub use crate::view::usage::UsageRow;
}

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

    /// Any record's views as they are now, kept in this file.
    #[doc(hidden)]
    pub fn internal_kept_in(record: &'a dyn Record, file: PathBuf) -> Self {
        Self {
            file: Some(file),
            ..Self::in_memory(record, Seq::END)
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

    /// Catches a view up, and calls `query`. A file that cannot be used, or that holds a row
    /// which cannot be read, is only cache: it is made again, or else done without.
    fn read(&mut self, view: &View, query: &mut dyn FnMut(&Database) -> Result<()>) -> Result<()> {
        let mut has_started_over = false;
        loop {
            let answer = self.caught_up(view).and_then(&mut *query);
            let (Err(ViewError::Database(error)), Some(file)) = (&answer, &self.file) else {
                return answer;
            };
            tracing::debug!(%error, "the kept views cannot be used");
            self.database = None;
            if has_started_over {
                self.file = None;
            } else {
                database::remove(file);
                has_started_over = true;
            }
        }
    }

    fn caught_up(&mut self, view: &View) -> Result<&Database> {
        let mut database = match self.database.take() {
            Some(database) => database,
            None => Database::open(self.file.as_deref())?,
        };
        database.catch_up(view, self.record, self.until)?;
        Ok(self.database.insert(database))
    }

    fn documents(&mut self, view: &View, clauses: &str, parameters: &[&str]) -> Result<Vec<Value>> {
        let mut rows = Vec::new();
        self.read(view, &mut |database| {
            rows = database.select(view, clauses, parameters)?;
            Ok(())
        })?;
        Ok(rows)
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
        self.documents(view, &clauses(view, condition, None), parameters)
    }

    /// Like `select`, for some of the rows.
    pub fn page(
        &mut self,
        view: &View,
        condition: &'static str,
        parameters: &[&str],
        page: Page,
    ) -> Result<Vec<Value>> {
        self.documents(view, &clauses(view, condition, Some(page)), parameters)
    }

    /// Catches a view up, and says how many rows it has.
    pub fn count(&mut self, view: &View) -> Result<usize> {
        let query = format!("SELECT count(*) FROM {}", view.name);
        let mut count: i64 = 0;
        self.read(view, &mut |database| {
            count = database
                .connection
                .query_row(&query, [], |row| row.get(0))?;
            Ok(())
        })?;
        Ok(count as usize)
    }

    /// One value, which the query gives as text.
    fn ask<T: FromStr>(&mut self, view: &View, query: &str, parameter: &str) -> Result<Option<T>> {
        let mut answer = None;
        self.read(view, &mut |database| {
            let connection = &database.connection;
            let found = connection.query_row(query, [parameter], |row| row.get(0));
            let text: Option<String> = found.optional()?.flatten();
            let parsed = text.map(|text| text.parse()).transpose();
            answer = parsed.map_err(|_| row::unreadable(view.name, &"a value is malformed"))?;
            Ok(())
        })?;
        Ok(answer)
    }
}

/// All that follows `WHERE` in a query for these rows.
fn clauses(view: &View, condition: &str, page: Option<Page>) -> String {
    let Some(page) = page else {
        return format!("{condition} ORDER BY {}", view.order);
    };
    let order = if page.is_newest_first {
        format!("{} DESC", view.order.replace(',', " DESC,"))
    } else {
        view.order.to_owned()
    };
    let Page { limit, offset, .. } = page;
    format!("{condition} ORDER BY {order} LIMIT {limit} OFFSET {offset}")
}

#[derive(Clone, Copy)]
pub struct Page {
    pub limit: u32,
    pub offset: u32,
    pub is_newest_first: bool,
}

impl Page {
    /// Every row, oldest first.
    #[doc(hidden)]
    pub const INTERNAL_ALL: Self = Self {
        limit: u32::MAX,
        offset: 0,
        is_newest_first: false,
    };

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

/// Every view of some events, by name. Their facts must be loaded.
pub fn views_of(events: &[Event]) -> Result<serde_json::Map<String, Value>> {
    let database = Database::open(None)?;
    let mut views = serde_json::Map::new();
    for view in VIEWS {
        database.connection.execute_batch(view.tables)?;
        let mut fold = (view.fold)();
        for event in events {
            if view.wants(event.body.event_type()) {
                fold.apply(&database.connection, event)?;
            }
        }
        fold.finish(&database.connection)?;
        let rows = database.select(view, &clauses(view, "true", None), &[])?;
        views.insert(view.name.to_owned(), rows.into());
    }
    Ok(views)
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

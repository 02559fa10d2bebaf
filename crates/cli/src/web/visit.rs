//! A request that has been let in: whose record it reads, and what its query asks for.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;

use lanelog_events::{ActorKind, SessionId, WorktreeId};
use lanelog_host::client::Client;
use lanelog_host::client::internal::{MarkBook, ReadMarks};
use lanelog_host::{Error, ErrorCode, Result};
use lanelog_projections::Page;
use lanelog_team::Records;

use super::Site;
use crate::reader::Reader;
use crate::service::Service;
use crate::sessions::Sessions;

const PAGE_ROWS: u32 = 50;
const MOST_ROWS: u32 = 500;

pub(super) struct Visit {
    pub site: Arc<Site>,
    pub query: BTreeMap<String, String>,
    /// The teammate's record that `clone` in the query names.
    pulled: Option<Reader>,
}

/// Some rows of a longer list.
pub struct Paged<T> {
    pub rows: Vec<T>,
    pub page: Page,
    pub next_offset: Option<u32>,
}

impl<T> Paged<T> {
    /// Asks for one row more than it keeps, and so knows whether another page follows.
    pub fn read(page: Page, query: impl FnOnce(Page) -> Result<Vec<T>>) -> Result<Self> {
        let limit = page.limit + 1;
        let mut rows = query(Page { limit, ..page })?;
        let has_more = rows.len() > page.limit as usize;
        rows.truncate(page.limit as usize);
        Ok(Self {
            next_offset: page.next(rows.len()).filter(|_| has_more),
            rows,
            page,
        })
    }

    pub fn of(page: Page, all: impl IntoIterator<Item = T>) -> Result<Self> {
        Self::read(page, |page| {
            let from_offset = all.into_iter().skip(page.offset as usize);
            Ok(from_offset.take(page.limit as usize).collect())
        })
    }
}

impl Visit {
    pub fn new(site: Arc<Site>, query: BTreeMap<String, String>) -> Result<Self> {
        let open = |clone: &String| Records::of(site.service.reader.store()?)?.into_copy(clone);
        let copy = query.get("clone").map(open).transpose()?;
        let pulled = copy.map(|copy| Reader::Pulled(Box::new(copy)));
        Ok(Self {
            site,
            query,
            pulled,
        })
    }

    pub fn reader(&self) -> &Reader {
        self.pulled.as_ref().unwrap_or(&self.site.service.reader)
    }

    pub fn is_read_only(&self) -> bool {
        self.pulled.is_some() || self.site.service.is_read_only()
    }

    pub fn is_person(&self) -> bool {
        self.site.actor == Some(ActorKind::Human)
    }

    /// For sending commands.
    pub fn service(&self) -> Result<&Service> {
        if self.pulled.is_some() {
            let problem = "a teammate's record can only be read";
            return Err(Error::new(ErrorCode::Usage, problem).hint("leave `clone` out"));
        }
        Ok(&self.site.service)
    }

    pub fn client(&self) -> Result<Client> {
        self.service()?.client()
    }

    pub fn sessions(&self) -> Sessions<'_> {
        Sessions {
            reader: self.reader(),
            service: self.service().ok(),
        }
    }

    pub fn worktree_of(&self, session: Option<SessionId>) -> Result<Option<WorktreeId>> {
        let Some(session) = session else {
            return Ok(None);
        };
        let row = self.reader().queries().outcome(session)?;
        Ok(row.map(|row| row.worktree))
    }

    /// The marks in force, beside the findings of that session's worktree or else of this one. A
    /// record that can only be read has none but those that its deliveries name.
    pub fn marks(&self, session: Option<SessionId>) -> Result<Option<MarkBook>> {
        if self.is_read_only() {
            return Ok(None);
        }
        let worktree = self.worktree_of(session)?;
        let worktree = worktree.as_ref();
        self.client()?.execute(ReadMarks { worktree }).map(Some)
    }

    /// An empty one counts as absent, since that is what a form sends for "any".
    pub fn parameter(&self, name: &str) -> Option<&str> {
        let text = self.query.get(name)?;
        (!text.is_empty()).then_some(text)
    }

    /// `form` says what it must be, such as "a whole number".
    pub fn parsed<T: FromStr>(&self, name: &str, form: &str) -> Result<Option<T>> {
        let parse = |text: &str| text.parse().map_err(|_| wrong_parameter(name, form));
        self.parameter(name).map(parse).transpose()
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.parsed(name, "a whole number")
    }

    pub fn page(&self, is_newest_first: bool) -> Result<Page> {
        let limit: u32 = self.number("limit")?.unwrap_or(PAGE_ROWS);
        Ok(Page {
            limit: limit.clamp(1, MOST_ROWS),
            offset: self.number("offset")?.unwrap_or(0),
            is_newest_first,
        })
    }
}

pub fn wrong_parameter(name: &str, form: &str) -> Error {
    Error::new(ErrorCode::Usage, format!("`{name}` must be {form}"))
        .hint("leave it out, or correct it")
}

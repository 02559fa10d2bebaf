//! What the TUI shows, and where the person is in it.

use lanelog_events::{ApprovalId, Event, Seq, SessionId};
use lanelog_host::{ErrorCode, Result};
use lanelog_projections::{LaneRow, Page, SessionRow};

use crate::reader::SessionOverview;
use crate::render::timeline::{TimelineEntry, timeline_entries};
use crate::render::{Narrator, for_review};
use crate::service::Service;

const ENTRIES: u32 = 200;

/// A lane, or a session that is no lane's.
pub struct Entry {
    pub name: String,
    pub state: String,
    pub session: Option<SessionId>,
    pub reason: Option<String>,
}

impl Entry {
    fn of_lane(lane: &LaneRow) -> Self {
        Self {
            name: format!("lane {}", lane.id),
            state: lane.state.to_string(),
            session: lane.session,
            reason: lane.reason.clone(),
        }
    }

    fn of_session(row: &SessionRow) -> Self {
        let name = row.name.clone().unwrap_or(row.id.to_string());
        let state = match (row.state.as_str(), row.verdict) {
            ("ended" | "open", Some(verdict)) => verdict.to_string(),
            (state, _) => state.to_owned(),
        };
        Self {
            name: format!("{} {name}", row.kind),
            state,
            session: Some(row.id),
            reason: None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tab {
    Stream,
    Findings,
    Diff,
}

/// What the bottom line is asking for.
pub enum Typing {
    Feedback(ApprovalId),
    Answer(SessionId),
    Override(ApprovalId),
    Cancel(SessionId),
}

pub struct SessionPane {
    pub overview: SessionOverview,
    pub timeline: Vec<TimelineEntry>,
    pub delivery: Option<Event>,
    pub diff: Option<String>,
    narrator: Narrator,
}

pub struct Board<'a> {
    pub service: &'a Service,
    pub entries: Vec<Entry>,
    pub selected: usize,
    pub shown: Option<SessionPane>,
    pub tab: Tab,
    /// Lines from the top, or in the stream from its end.
    pub scroll: usize,
    pub typing: Option<(Typing, String)>,
    pub notice: Option<String>,
    /// The newest event that all this reflects. Absent when it must be read again.
    seen: Option<Seq>,
}

impl<'a> Board<'a> {
    pub fn new(service: &'a Service) -> Self {
        Self {
            service,
            entries: Vec::new(),
            selected: 0,
            shown: None,
            tab: Tab::Stream,
            scroll: 0,
            typing: None,
            notice: None,
            seen: None,
        }
    }

    pub fn select(&mut self, index: usize) {
        self.selected = index.min(self.entries.len().saturating_sub(1));
        self.scroll = 0;
        self.seen = None;
    }

    pub fn turn_tab(&mut self, steps: usize) {
        self.tab = [Tab::Stream, Tab::Findings, Tab::Diff][(self.tab as usize + steps) % 3];
        self.scroll = 0;
    }

    pub fn scroll_by(&mut self, lines: isize) {
        let lines = if self.tab == Tab::Stream {
            -lines
        } else {
            lines
        };
        self.scroll = self.scroll.saturating_add_signed(lines);
    }

    pub fn refresh(&mut self) -> Result<()> {
        let mut views = self.service.reader.views(None);
        let newest = Some(views.last_seq()?);
        if self.seen == newest {
            return Ok(());
        }
        self.seen = newest;

        let mut queries = views.internal_queries();
        let oldest = Page {
            is_newest_first: false,
            ..Page::newest(ENTRIES)
        };
        let lanes = queries.unmerged_lanes(oldest)?;
        let mut entries = Vec::from_iter(lanes.iter().map(Entry::of_lane));
        for row in queries.work_sessions(Page::newest(ENTRIES))? {
            if lanes.iter().all(|lane| lane.session != Some(row.id)) {
                entries.push(Entry::of_session(&row));
            }
        }
        // The selection stays on its entry when others come, and at first is what waits.
        let is_wanted = |entry: &Entry| match self.entries.get(self.selected) {
            Some(chosen) => chosen.name == entry.name,
            None => entry.state.contains("waiting"),
        };
        self.selected = entries.iter().position(is_wanted).unwrap_or(0);
        self.shown = match entries.get(self.selected).and_then(|entry| entry.session) {
            Some(session) => self.read(session)?,
            None => None,
        };
        self.entries = entries;
        Ok(())
    }

    /// Goes on from what is shown, if that is this session.
    fn read(&mut self, session: SessionId) -> Result<Option<SessionPane>> {
        let reader = &self.service.reader;
        let overview = match reader.overview(&session.to_string()) {
            // A lane's session begins a moment after it is named.
            Err(error) if error.code == ErrorCode::NotFound => return Ok(None),
            overview => overview?,
        };
        let mut after = Seq(0);
        let mut timeline = Vec::new();
        let mut narrator = Narrator::default();
        if let Some(earlier) = self.shown.take()
            && earlier.overview.row.id == session
        {
            after = earlier.overview.row.last_seq;
            timeline = earlier.timeline;
            narrator = earlier.narrator;
        }
        for event in reader.events(&overview.row, after, usize::MAX)? {
            timeline.extend(timeline_entries(&mut narrator, reader.record(), &event)?);
        }
        let delivery = overview.delivery.map(|seq| reader.event(seq)).transpose()?;
        let diff = match overview.diff {
            Some(text) => reader.record().text(text)?,
            None => None,
        };
        let diff = diff.map(|diff| for_review(&diff).replace('\t', "    "));
        Ok(Some(SessionPane {
            overview,
            timeline,
            delivery,
            diff,
            narrator,
        }))
    }
}

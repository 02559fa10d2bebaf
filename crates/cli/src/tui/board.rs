//! What the TUI shows, and where the person is in it.

use std::time::{Duration, Instant};

use lanelog_events::{ApprovalId, Event, Seq, SessionId};
use lanelog_host::{ErrorCode, Result};
use lanelog_projections::internal::OutcomeFilter;
use lanelog_projections::{LaneRow, Page};

use crate::output::Tone;
use crate::reader::SessionOverview;
use crate::render::timeline::{TimelineEntry, timeline_entries};
use crate::render::{Narrator, for_review, reason_in_words};
use crate::service::Service;
use crate::sessions::{Listed, Sessions};

const ENTRIES: u32 = 200;
/// A process that dies writes no event, so work under way is looked at this often.
const BETWEEN_LOOKS: Duration = Duration::from_secs(2);

/// A lane, or a session that is no lane's.
pub struct Entry {
    /// Its kind, and its name or id.
    pub name: String,
    /// What its agent was asked.
    pub title: String,
    pub state: String,
    pub can_resume: bool,
    pub session: Option<SessionId>,
    pub reason: Option<String>,
}

impl Entry {
    fn of_lane(lane: &LaneRow, sessions: &Sessions) -> Result<Self> {
        let brief = sessions.first_line(Some(lane.brief))?;
        let run = lane
            .session
            .map(|run| sessions.one(run))
            .transpose()?
            .flatten();
        Ok(Self {
            can_resume: run.is_some_and(|run| run.stall.is_some()),
            name: format!("lane {}", lane.id),
            title: format!("{}: {}", lane.id, brief.unwrap_or_default()),
            state: sessions.state_of_lane(lane)?.to_owned(),
            session: lane.session,
            reason: lane
                .reason
                .as_ref()
                .map(|reason| reason_in_words(Some(reason))),
        })
    }

    fn of_session(listed: Listed) -> Self {
        let row = &listed.row;
        Self {
            name: format!("{} {}", row.kind, row.id),
            state: listed.state(),
            can_resume: listed.stall.is_some(),
            session: Some(row.id),
            title: listed.title,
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
    Search,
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
    /// The words that the listed sessions have.
    pub search: String,
    /// The newest event that all this reflects. Absent when it must be read again.
    seen: Option<Seq>,
    looked_at: Instant,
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
            search: String::new(),
            seen: None,
            looked_at: Instant::now(),
        }
    }

    pub fn select(&mut self, index: usize) {
        self.selected = index.min(self.entries.len().saturating_sub(1));
        self.scroll = 0;
        self.seen = None;
    }

    pub fn search_for(&mut self, words: String) {
        self.search = words;
        self.entries.clear();
        self.select(0);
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
        let is_busy = |entry: &Entry| Tone::of(&entry.state) == Tone::Busy;
        let is_due = self.looked_at.elapsed() > BETWEEN_LOOKS && self.entries.iter().any(is_busy);
        if self.seen == newest && !is_due {
            return Ok(());
        }
        self.seen = newest;
        self.looked_at = Instant::now();

        let sessions = Sessions {
            reader: &self.service.reader,
            service: Some(self.service),
        };
        let oldest = Page {
            is_newest_first: false,
            ..Page::newest(ENTRIES)
        };
        let mut lanes = Vec::new();
        if self.search.is_empty() {
            lanes = views.internal_queries().unmerged_lanes(oldest)?;
        }
        let mut entries = Vec::new();
        for lane in &lanes {
            entries.push(Entry::of_lane(lane, &sessions)?);
        }
        let any = OutcomeFilter::default();
        for listed in sessions.search(&self.search, any, Page::newest(ENTRIES))? {
            if lanes.iter().all(|lane| lane.session != Some(listed.row.id)) {
                entries.push(Entry::of_session(listed));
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

//! What the TUI shows, and where the person is in it.

use lanelog_events::*;
use lanelog_host::Result;
use lanelog_projections::{LANES, LaneRow, Page, SESSIONS, SessionRow, typed};

use crate::desk::{Desk, Moment, Standing, moments};
use crate::record::Teller;

const ENTRIES: u32 = 200;

/// A lane, or a session that is no lane's.
pub struct Entry {
    pub name: String,
    pub state: String,
    pub session: Option<SessionId>,
    pub reason: Option<String>,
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

pub struct Shown {
    pub standing: Standing,
    pub moments: Vec<Moment>,
    pub delivery: Option<Event>,
    pub diff: Option<String>,
    teller: Teller,
}

pub struct Board<'a> {
    pub desk: &'a Desk,
    pub entries: Vec<Entry>,
    pub selected: usize,
    pub shown: Option<Shown>,
    pub tab: Tab,
    /// Lines from the top, or in the stream from its end.
    pub scroll: usize,
    pub typing: Option<(Typing, String)>,
    pub notice: Option<String>,
    /// The newest event that all this reflects. Absent when it must be read again.
    seen: Option<Seq>,
}

impl<'a> Board<'a> {
    pub fn new(desk: &'a Desk) -> Self {
        Self {
            desk,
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
        self.scroll = self
            .scroll
            .saturating_add_signed(if self.tab == Tab::Stream {
                -lines
            } else {
                lines
            });
    }

    pub fn refresh(&mut self) -> Result<()> {
        let mut views = self.desk.source.views(None);
        let newest = Some(views.last_seq()?);
        if std::mem::replace(&mut self.seen, newest) == newest {
            return Ok(());
        }
        let lanes: Vec<LaneRow> = typed(views.page(
            &LANES,
            "NOT merged",
            &[],
            Page {
                is_newest_first: false,
                ..Page::newest(ENTRIES)
            },
        )?);
        let sessions: Vec<SessionRow> =
            typed(views.page(&SESSIONS, "kind != 'admin'", &[], Page::newest(ENTRIES))?);
        let of_lane = |lane: &LaneRow| Entry {
            name: format!("lane {}", lane.id),
            state: lane.state.to_string(),
            session: lane.session,
            reason: lane.reason.clone(),
        };
        let of_session = |row: &SessionRow| Entry {
            name: format!(
                "{} {}",
                row.kind,
                row.name.clone().unwrap_or(row.id.to_string())
            ),
            state: row
                .verdict
                .filter(|_| matches!(row.state.as_str(), "ended" | "open"))
                .map_or(row.state.clone(), |verdict| verdict.to_string()),
            session: Some(row.id),
            reason: None,
        };
        let others = sessions
            .iter()
            .filter(|row| lanes.iter().all(|lane| lane.session != Some(row.id)));
        let earlier = std::mem::replace(
            &mut self.entries,
            lanes
                .iter()
                .map(of_lane)
                .chain(others.map(of_session))
                .collect(),
        );
        // The selection stays on its entry when others come, and at first is what waits.
        let is_wanted = |entry: &Entry| {
            earlier
                .get(self.selected)
                .map_or(entry.state.contains("waiting"), |chosen| {
                    chosen.name == entry.name
                })
        };
        self.selected = self.entries.iter().position(is_wanted).unwrap_or(0);
        let session = self
            .entries
            .get(self.selected)
            .and_then(|entry| entry.session);
        self.shown = session
            .and_then(|session| self.read(session).transpose())
            .transpose()?;
        Ok(())
    }

    /// Goes on from what is shown, if that is this session. A lane's session begins a moment after it is named.
    fn read(&mut self, session: SessionId) -> Result<Option<Shown>> {
        let (Ok(standing), record) = (
            self.desk.standing(&session.to_string()),
            self.desk.source.record(),
        ) else {
            return Ok(None);
        };
        let earlier = self
            .shown
            .take()
            .filter(|shown| shown.standing.row.id == session);
        let (after, mut told, mut teller) = earlier
            .map(|shown| (shown.standing.row.last_seq, shown.moments, shown.teller))
            .unwrap_or_default();
        for event in self.desk.events(&standing.row, after, usize::MAX)? {
            told.extend(moments(&mut teller, record, &event)?);
        }
        let delivery = standing
            .delivery
            .map(|seq| self.desk.source.event(seq))
            .transpose()?;
        let diff = standing
            .diff
            .map(|text| record.text(text))
            .transpose()?
            .flatten()
            .map(|diff| text::plain(&diff).replace('\t', "    "));
        Ok(Some(Shown {
            standing,
            moments: told,
            delivery,
            diff,
            teller,
        }))
    }
}

//! Which part of a session its page reviews, and the evidence and the change that belong to it.

use std::sync::Arc;

use lanelog_events::{Body, Delivery, Event, RepoPath, Seq, SessionKind, Verdict};
use lanelog_host::client::internal::{FindOpenTurn, Turns};
use lanelog_host::{Error, ErrorCode, Result};
use lanelog_projections::internal::Outcome;

use crate::reader::{OpenApproval, SessionOverview};
use crate::sessions::{Listed, Stall};
use crate::web::Visit;
use crate::web::change::{Change, DiffOrder};
use crate::web::turns::{Turn, turns_in};

pub struct Review {
    pub overview: SessionOverview,
    /// Absent for an administrative session.
    pub listed: Option<Listed>,
    /// Their facts are not loaded.
    pub events: Vec<Event>,
    pub turns: Vec<Turn>,
    /// The turn or round that is shown alone. Absent for the whole session.
    pub chosen: Option<u32>,
    /// The one file that is shown.
    pub only: Option<RepoPath>,
    delivered: Option<Event>,
}

/// The newest that there is something to see in.
fn usual_turn(turns: &[Turn]) -> Option<u32> {
    let is_notable = |turn: &&Turn| {
        turn.is_open
            || turn.row.edits > 0
            || turn
                .row
                .verdict
                .is_some_and(|verdict| verdict != Verdict::Pass)
    };
    turns
        .iter()
        .rfind(is_notable)
        .or(turns.last())
        .map(Turn::number)
}

impl Review {
    pub fn read(visit: &Visit, name: &str) -> Result<Self> {
        let reader = visit.reader();
        let overview = reader.overview(name)?;
        let row = &overview.row;
        let events = reader.events(row, Seq(0), usize::MAX)?;
        let rows = reader.queries().turns_of(row.id)?;
        let open = match rows.last().map(|newest| &newest.worktree) {
            Some(worktree) if !visit.is_read_only() => {
                visit.client()?.execute(FindOpenTurn { worktree })?
            }
            _ => None,
        };
        let turns = turns_in(&events, rows, open);
        let chosen = match visit.number("turn")? {
            None if row.kind == SessionKind::Conversation => usual_turn(&turns),
            chosen => chosen,
        };
        let mut review = Self {
            listed: visit.sessions().one(row.id)?,
            only: visit.parameter("only").map(RepoPath::new),
            overview,
            events,
            turns,
            chosen,
            delivered: None,
        };
        let delivery = match (review.turn(), chosen) {
            (Some(turn), _) => turn.delivery,
            (None, None) => review.overview.delivery,
            (None, Some(number)) => {
                let problem = format!("this session has no {} {number}", review.turn_noun());
                return Err(Error::new(ErrorCode::NotFound, problem));
            }
        };
        review.delivered = delivery.map(|seq| reader.event(seq)).transpose()?;
        Ok(review)
    }

    pub fn is_run(&self) -> bool {
        self.overview.row.kind == SessionKind::Run
    }

    pub fn turn_noun(&self) -> &'static str {
        if self.is_run() { "round" } else { "turn" }
    }

    pub fn turn_title(&self, number: u32) -> String {
        let noun = if self.is_run() { "Round" } else { "Turn" };
        format!("{noun} {number}")
    }

    pub fn path(&self) -> String {
        format!("/ui/sessions/{}", self.overview.row.id)
    }

    /// The one whose evidence is shown: the chosen one, or else the newest.
    pub fn turn(&self) -> Option<&Turn> {
        let is_meant = |turn: &&Turn| self.chosen.is_none_or(|number| number == turn.number());
        self.turns.iter().rfind(is_meant)
    }

    pub fn delivery(&self) -> Option<(Seq, &Delivery)> {
        let (event, delivery) = self.delivered.as_ref()?.delivery()?;
        Some((event.seq, delivery))
    }

    pub fn is_whole(&self) -> bool {
        self.chosen.is_none() && self.only.is_none()
    }

    /// The open approval, where the page shows all that it is about.
    pub fn approval(&self) -> Option<&OpenApproval> {
        self.overview.approval.as_ref().filter(|_| self.is_whole())
    }

    pub fn stall(&self) -> Option<Stall> {
        self.listed.as_ref()?.stall
    }

    /// Whether its agent may still be at work.
    pub fn is_under_way(&self, turn: &Turn) -> bool {
        turn.is_open && (self.is_working() || !self.is_run())
    }

    /// Where a run's files are.
    pub fn folder(&self) -> Option<&str> {
        self.events.iter().find_map(|event| match &event.body {
            Body::RunRequested(terms) => Some(terms.workplace.root.as_str()),
            _ => None,
        })
    }

    pub fn is_working(&self) -> bool {
        let is_working =
            |listed: &Listed| listed.row.outcome == Outcome::Working && listed.stall.is_none();
        self.listed.as_ref().is_some_and(is_working)
    }

    /// An error says why there is none to show, which is no fault of the page's.
    pub fn change(&self, visit: &Visit) -> Result<Arc<Change>> {
        let artifact = self.turn().and_then(|turn| turn.artifact.as_ref());
        if let Some(artifact) = artifact.filter(|_| self.is_whole())
            && let Some(change) = visit.change_of_approval(artifact)?
        {
            return Ok(change);
        }
        let unavailable = |problem: &str| Err(Error::new(ErrorCode::NotFound, problem));
        if visit.is_read_only() {
            return unavailable(
                "the diff is made from snapshots, which stay in the clone that took them",
            );
        }
        if self.is_whole() && self.is_working() {
            return unavailable("the change is shown here once the run has stopped");
        }
        let is_meant = |turn: &&Turn| self.chosen.is_none_or(|number| number == turn.number());
        let edits = |turn: &Turn| (!turn.is_open).then_some(turn.row.edits);
        visit.change_from_snapshots(DiffOrder {
            turns: Turns {
                session: self.overview.row.id,
                turn: self.chosen,
            },
            only: self.only.clone(),
            edits: self.turns.iter().filter(is_meant).map(edits).sum(),
        })
    }
}

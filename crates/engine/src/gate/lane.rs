//! The interface of a turn-end lane: one delivery contract, in three stages.
//!
//! A lane declares rows and returns parts. The freshness pass and the tiers are private to the
//! composer, which is not an ancestor of this module or of any lane, so no lane can reach them.

use lanelog_events::{Freshness, Heading, Lines, Oid, RepoPath, SourceName, Surface, Tracking};

use super::Turn;
pub(super) use super::sift::{Candidate, Sifted};
pub(super) use super::sources::{Reported, blocks};

pub(super) trait TurnEndLane {
    /// What passes from `gate` to `render`. Only the lane looks inside.
    type Kept;

    /// Declares the rows that this lane delivers, and what a missing file means for them.
    fn collect(&self, context: &TurnEndLaneContext) -> Declared;

    /// Applies what the shared freshness pass cannot: merging, tiers and marks.
    fn gate(&self, rows: Vec<Gated>, context: &TurnEndLaneContext) -> Self::Kept;

    /// Returns sections. It pushes nothing.
    fn render(&self, kept: Self::Kept, context: &TurnEndLaneContext) -> TurnEndLaneParts;
}

/// A lane's whole window on the turn.
pub(super) struct TurnEndLaneContext<'a> {
    turn: &'a Turn<'a>,
    rows: &'a [Reported<'a>],
}

impl<'a> TurnEndLaneContext<'a> {
    pub fn new(turn: &'a Turn<'a>, rows: &'a [Reported<'a>]) -> Self {
        Self { turn, rows }
    }

    pub fn declare(&self, on_missing: OnMissing, wanted: impl Fn(&Reported) -> bool) -> Declared {
        Declared {
            rows: (0..self.rows.len())
                .filter(|index| wanted(&self.rows[*index]))
                .collect(),
            on_missing,
        }
    }

    /// Gives each candidate its id, and applies ignores and marks.
    pub fn sift(&self, candidates: Vec<Candidate>) -> Sifted {
        super::sift::sift(self.turn, candidates)
    }

    pub fn is_stashed(&self, commit: &Oid) -> bool {
        self.turn.secrets.stashed.contains(commit)
    }
}

pub(super) struct Declared {
    /// Indexes into the turn's rows.
    pub rows: Vec<usize>,
    pub on_missing: OnMissing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OnMissing {
    Drop,
    Demote,
}

/// A row as the freshness pass left it.
#[derive(Clone)]
pub(super) struct Gated<'a> {
    pub reported: Reported<'a>,
    /// Where it is now or, when it is stale, where it was.
    pub path: Option<&'a RepoPath>,
    pub lines: Option<Lines>,
    pub context: u32,
    pub freshness: Freshness,
    pub tracking: Tracking,
    /// Its file is gone, and the lane drops such rows.
    pub dropped: bool,
    /// It was there before the change, and its source lists only what the change brings.
    pub inherited: bool,
}

impl Gated<'_> {
    pub fn holds(&self) -> bool {
        self.freshness != Freshness::Stale
    }
}

#[derive(Default)]
pub(super) struct TurnEndLaneParts {
    pub sifted: Sifted,
    pub headings: Vec<Heading>,
    /// The places that this lane has spoken for. The composer lets no lower tier repeat them.
    pub places: Vec<ClaimedPlace>,
}

impl TurnEndLaneParts {
    pub fn new(sifted: Sifted, headings: &[(Surface, &str)]) -> Self {
        let heading = |(surface, title): &(Surface, &str)| Heading {
            surface: *surface,
            title: (*title).to_owned(),
        };
        Self {
            sifted,
            headings: headings.iter().map(heading).collect(),
            places: Vec::new(),
        }
    }
}

pub(super) struct ClaimedPlace {
    pub path: RepoPath,
    pub lines: Lines,
    /// The sources whose rows there were merged into the lane's finding.
    pub merged: Vec<SourceName>,
}

/// A lane with its `Kept` type put out of sight, so that lanes can stand in one list.
pub(super) trait AnyTurnEndLane {
    fn declare(&self, context: &TurnEndLaneContext) -> Declared;
    fn conclude(&self, rows: Vec<Gated>, context: &TurnEndLaneContext) -> TurnEndLaneParts;
}

impl<Lane: TurnEndLane> AnyTurnEndLane for Lane {
    fn declare(&self, context: &TurnEndLaneContext) -> Declared {
        self.collect(context)
    }

    fn conclude(&self, rows: Vec<Gated>, context: &TurnEndLaneContext) -> TurnEndLaneParts {
        self.render(self.gate(rows, context), context)
    }
}

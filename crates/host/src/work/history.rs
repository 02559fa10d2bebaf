//! Finds the stretches that some turns are made of, and joins them into one edit of each file.

use std::collections::BTreeMap;

use lanelog_events::store::Query;
use lanelog_events::{
    Body, Edge, EventType, HeadMove, Oid, Origin, RepoPath, Seq, SessionId, SessionKind,
    SnapshotRef, TurnId, UndoRequested, WorkObserved, WorktreeId, text,
};
use lanelog_projections::Views;

use super::EdgeHandle;
use super::versions::{Version, Versions};
use crate::recorder::Recorder;
use crate::workspace::Workspace;
use crate::{Error, ErrorCode, Result};

/// One turn or round of a session, or all of them. An undo counts as a session of one turn.
#[derive(Clone, Copy, PartialEq)]
pub struct Turns {
    pub session: SessionId,
    pub turn: Option<u32>,
}

impl Turns {
    fn has(&self, turn: TurnId) -> bool {
        self.session == turn.session && self.turn.is_none_or(|number| number == turn.number)
    }
}

pub(super) struct Piece {
    pub turn: u32,
    pub origin: Origin,
    from: SnapshotRef,
    to: SnapshotRef,
    brought: Vec<HeadMove>,
    pub commits: Vec<Oid>,
    paths: Vec<RepoPath>,
}

impl Piece {
    fn of(turn: TurnId, origin: Origin, observed: &WorkObserved) -> Option<Self> {
        let stretch = observed.stretch.clone()?;
        Some(Self {
            turn: turn.number,
            origin,
            from: stretch.from,
            to: observed.snapshot.clone(),
            brought: stretch.brought,
            commits: stretch.commits,
            paths: stretch.files.iter().map(|file| file.path.clone()).collect(),
        })
    }

    fn of_undo(undo: &UndoRequested) -> Self {
        let only = |list| SnapshotRef {
            list,
            ..SnapshotRef::default()
        };
        Self {
            turn: 1,
            origin: Origin::Person,
            from: only(undo.before),
            to: only(undo.after),
            brought: Vec::new(),
            commits: Vec::new(),
            paths: undo.files.to_vec(),
        }
    }
}

/// What has happened in a turn that has not stopped, up to now. It is not on record.
pub(super) struct OpenTurn {
    pub turn: TurnId,
    pub observed: WorkObserved,
}

impl OpenTurn {
    pub fn observe(workspace: &Workspace, recorder: &mut Recorder) -> Result<Option<Self>> {
        let settings = workspace.settings_or_problem();
        let edges = EdgeHandle::new(workspace, &settings, recorder)?;
        Ok(edges.open_turn().and_then(|last| {
            let observed = edges.look(Edge::CutOff)?;
            Some(Self {
                turn: last.turn,
                observed,
            })
        }))
    }

    pub fn has_edits(&self) -> bool {
        self.observed
            .stretch
            .as_ref()
            .is_some_and(|stretch| !stretch.files.is_empty())
    }
}

pub(super) struct FileEdit {
    pub path: RepoPath,
    pub before: Version,
    pub after: Version,
}

pub(super) struct Work {
    pub kind: SessionKind,
    pub worktree: WorktreeId,
    /// The session's first event.
    pub began: Seq,
    /// Oldest first.
    pub pieces: Vec<Piece>,
}

impl Work {
    pub fn on_record(workspace: &Workspace, turns: Turns) -> Result<Self> {
        let record = workspace.record();
        let mut queries = Views::of_store(&workspace.store).internal_queries();
        let missing = || {
            Error::new(
                ErrorCode::NotFound,
                "this session is missing from the cache",
            )
            .hint("run `lanelog rebuild`")
        };
        let session = queries.session(turns.session)?.ok_or_else(missing)?;
        let Some(Body::SessionStarted(started)) =
            record.event(session.first_seq)?.map(|event| event.body)
        else {
            return Err(missing());
        };
        let mut work = Self {
            kind: started.kind,
            worktree: started.worktree,
            began: session.first_seq,
            pieces: Vec::new(),
        };
        if work.kind == SessionKind::Admin {
            let query = Query {
                after: Some(session.first_seq),
                until: Some(session.last_seq),
                ..Query::of(&[EventType::UndoRequested])
            };
            for event in record.events(query)? {
                if let Body::UndoRequested(undo) = event?.body {
                    record.load(&undo.files)?;
                    work.pieces.push(Piece::of_undo(&undo));
                }
            }
        }
        let count = queries
            .turns_of(turns.session)?
            .len()
            .max(work.pieces.len());
        work.require(turns, count)?;
        for row in queries.stretches_of(turns.session)? {
            let Some(turn) = row.turn.filter(|turn| turns.has(*turn)) else {
                continue;
            };
            if let Some(Body::WorkObserved(observed)) =
                record.event(row.seq)?.map(|event| event.body)
            {
                work.pieces.extend(Piece::of(turn, row.origin, &observed));
            }
        }
        Ok(work)
    }

    fn require(&self, turns: Turns, count: usize) -> Result<()> {
        let session = turns.session;
        let hint = format!("`lanelog show {session}` tells what it was");
        let problem = match turns.turn {
            _ if count == 0 => {
                format!("no agent has worked in session {session}, so there is no diff")
            }
            Some(number) if number as usize > count => {
                let noun = self.turn_noun();
                format!(
                    "session {session} has no {noun} {number}: it has {}",
                    text::count(count, noun)
                )
            }
            _ => return Ok(()),
        };
        Err(Error::new(ErrorCode::NotFound, problem).hint(hint))
    }

    pub fn turn_noun(&self) -> &'static str {
        if self.kind == SessionKind::Run {
            "round"
        } else {
            "turn"
        }
    }

    pub fn add_open(&mut self, turns: Turns, open: Option<&OpenTurn>) {
        if let Some(open) = open.filter(|open| turns.has(open.turn)) {
            self.pieces
                .extend(Piece::of(open.turn, Origin::Unknown, &open.observed));
        }
    }

    /// Whether some of its edits may be somebody else's.
    pub fn is_in_doubt(&self) -> bool {
        self.pieces
            .iter()
            .any(|piece| piece.origin == Origin::Unknown && !piece.paths.is_empty())
    }

    /// The files as the first of these pieces began.
    pub fn beginning(&self) -> Option<&SnapshotRef> {
        self.pieces.first().map(|piece| &piece.from)
    }

    /// Each file's edit, without what was brought in or done between the pieces.
    pub fn edits(
        &self,
        versions: &mut Versions,
        is_wanted: &dyn Fn(&Piece, &RepoPath) -> bool,
    ) -> Result<Vec<FileEdit>> {
        let mut edits: BTreeMap<&RepoPath, FileEdit> = BTreeMap::new();
        for piece in &self.pieces {
            for path in piece.paths.iter().filter(|path| is_wanted(piece, path)) {
                let began = versions.in_snapshot(&piece.from, path)?;
                let before = match edits.remove(path) {
                    Some(earlier) => {
                        versions.carry(path, earlier.before, &earlier.after, &began)?
                    }
                    None => began,
                };
                let edit = FileEdit {
                    path: path.clone(),
                    before: versions.carry_over(path, before, &piece.brought)?,
                    after: versions.in_snapshot(&piece.to, path)?,
                };
                edits.insert(path, edit);
            }
        }
        Ok(edits
            .into_values()
            .filter(|edit| edit.before != edit.after)
            .collect())
    }
}

/// The workspace of another worktree, if that is still there.
pub(super) fn elsewhere(workspace: &Workspace, worktree: &WorktreeId) -> Option<Workspace> {
    let others = workspace.repo.other_worktrees().into_iter();
    others
        .map(|repo| workspace.in_worktree(repo.guarded()))
        .find(|other| other.worktree == *worktree)
}

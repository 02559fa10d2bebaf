//! Takes back what a turn did to the files.
//!
//! Each file is saved as it is and as it is to be, the undo is recorded, and only then are files
//! written. So an undo is itself a piece of work that can be undone, and a kill can be finished.

mod plan;
mod write;

use lanelog_events::store::Query;
use lanelog_events::{
    Body, EventType, Fact, Oid, RepoPath, SessionId, SessionKind, UndoRequested, text,
};
use lanelog_projections::Views;
use plan::Planner;
pub use plan::{Obstacle, UndoAction, UndoStep};
use serde::Serialize;
pub(crate) use write::recover_undo;

use super::history::{OpenTurn, Turns, Work, elsewhere};
use super::versions::Versions;
use crate::launcher::Launcher;
use crate::recorder::Recorder;
use crate::run::claim_checkout;
use crate::{Error, ErrorCode, Result};

#[derive(Default)]
pub struct UndoOptions {
    pub session: Option<SessionId>,
    /// The newest that changed a file, when absent.
    pub turn: Option<u32>,
    /// All of the session's turns.
    pub is_whole: bool,
    /// Files or folders. Empty means all.
    pub paths: Vec<RepoPath>,
}

#[derive(Serialize)]
pub struct UndoPlan {
    pub session: SessionId,
    pub turn: Option<u32>,
    #[serde(skip)]
    pub kind: SessionKind,
    pub files: Vec<UndoStep>,
    /// While there is any, nothing is changed.
    pub conflicts: Vec<Obstacle>,
    /// The files that stay as they are.
    pub left: Vec<Obstacle>,
    /// The turn's commits, which stay too.
    pub commits: Vec<Oid>,
    /// Some of the edits may be somebody else's, since the agent was cut off or did not work alone.
    pub origin_unknown: bool,
    /// The newest undo of the same work.
    pub undone_by: Option<SessionId>,
    #[serde(skip)]
    open: Option<OpenTurn>,
}

pub(crate) struct UndoHandle<'a> {
    pub launcher: Launcher<'a>,
    pub recorder: &'a mut Recorder,
}

impl UndoHandle<'_> {
    /// Changes no file, and records nothing.
    pub fn plan(&mut self, options: &UndoOptions) -> Result<UndoPlan> {
        let workspace = self.launcher.workspace;
        let settings = workspace.settings_or_problem();
        if settings.without_snapshots {
            return Err(Error::new(ErrorCode::Config, "snapshots are off, so no file can be saved or brought back")
                .hint("remove `record.snapshots = false` from lanelog.toml; later turns can then be undone"));
        }
        let open = OpenTurn::observe(workspace, self.recorder)?;
        let turns = self.choose(options, open.as_ref())?;
        let mut work = Work::on_record(workspace, turns)?;
        if let Some(other) = elsewhere(workspace, &work.worktree) {
            let folder = other.root().to_string_lossy();
            return Err(Error::new(
                ErrorCode::Usage,
                format!("session {} worked in another worktree", turns.session),
            )
            .hint(format!(
                "undo it there: lanelog -C {} undo {}",
                shell_words::quote(&folder),
                turns.session
            )));
        }
        work.add_open(turns, open.as_ref());
        let mut versions = Versions::new(workspace);
        let is_wanted = |path: &RepoPath| {
            options.paths.is_empty() || options.paths.iter().any(|wanted| path.is_within(wanted))
        };
        let edits = work.edits(&mut versions, &|_, path| is_wanted(path))?;
        let is_untouched =
            |wanted: &&RepoPath| !edits.iter().any(|edit| edit.path.is_within(wanted));
        if let Some(path) = options.paths.iter().find(is_untouched) {
            return Err(Error::new(
                ErrorCode::NotFound,
                format!("that {} did not change {path}", work.turn_noun()),
            )
            .hint(format!(
                "`lanelog show {}` names the files of each; choose one with --turn",
                turns.session
            )));
        }
        let planner = Planner::of(workspace, &mut versions, &work, edits)?;
        Ok(UndoPlan {
            session: turns.session,
            turn: turns.turn,
            kind: work.kind,
            files: planner.steps,
            conflicts: planner.conflicts,
            left: planner.left,
            commits: work
                .pieces
                .iter()
                .flat_map(|piece| piece.commits.clone())
                .collect(),
            origin_unknown: work.is_in_doubt(),
            undone_by: self.newest_undo(turns, &work)?,
            open,
        })
    }

    fn choose(&self, options: &UndoOptions, open: Option<&OpenTurn>) -> Result<Turns> {
        let workspace = self.launcher.workspace;
        let mut queries = Views::of_store(&workspace.store).internal_queries();
        let is_meant = |open: &&OpenTurn| {
            open.has_edits()
                && options
                    .session
                    .is_none_or(|session| session == open.turn.session)
        };
        let newest = match open.filter(is_meant) {
            Some(open) => Some(open.turn),
            None => queries.newest_editing_turn(&workspace.worktree, options.session)?,
        };
        let session = options.session.or(newest.map(|turn| turn.session)).ok_or_else(|| {
            Error::new(ErrorCode::NotFound, "no recorded turn has changed a file in this worktree")
                .hint("turns are kept for hooked agents and for runs; `lanelog doctor` shows the hooks")
        })?;
        let turn = options.turn.or(newest.map(|turn| turn.number));
        Ok(Turns {
            session,
            turn: turn.filter(|_| !options.is_whole),
        })
    }

    fn newest_undo(&self, turns: Turns, work: &Work) -> Result<Option<SessionId>> {
        let query = Query {
            after: Some(work.began),
            ..Query::of(&[EventType::UndoRequested])
        };
        let mut newest = None;
        for event in self.launcher.workspace.record().events(query)? {
            let event = event?;
            if let Body::UndoRequested(undo) = &event.body
                && undo.session == turns.session
                && (undo.turn.is_none() || undo.turn == turns.turn)
            {
                newest = Some(event.session);
            }
        }
        Ok(newest)
    }

    /// Returns the undo's own session. The plan must have no conflict.
    pub fn carry_out(&mut self, plan: &UndoPlan) -> Result<SessionId> {
        let workspace = self.launcher.workspace;
        if let Some(conflict) = plan.conflicts.first() {
            return Err(Error::new(
                ErrorCode::Usage,
                format!("{}: {}", conflict.path, conflict.cause),
            ));
        }
        let session = workspace.new_session()?;
        let _writing = write::claim(self.launcher)?;
        let _checkout = claim_checkout(workspace, session)
            .map_err(|error| error.hint("wait for it, or end it with `lanelog cancel`"))?;
        let journal = write::save(workspace, &plan.files).map_err(|error| Error {
            message: format!(
                "nothing was changed, since the files could not be saved: {}",
                error.message
            ),
            ..error
        })?;
        let mut inputs = vec![Body::SessionStarted(
            workspace.session_started(SessionKind::Admin),
        )];
        inputs.extend(
            plan.open
                .iter()
                .map(|open| Body::WorkObserved(open.observed.clone())),
        );
        inputs.push(Body::UndoRequested(UndoRequested {
            actor: workspace.actor.clone(),
            session: plan.session,
            turn: plan.turn,
            files: Fact::from_iter(plan.files.iter().map(|step| step.path.clone())),
            before: journal.before,
            after: journal.after,
        }));
        self.recorder.commit(session, inputs)?;
        let back = format!("`lanelog undo {session}` puts back what has been written");
        let left = journal
            .carry_out(workspace)
            .map_err(|error| error.hint(&back))?;
        if !left.is_empty() {
            let problem = format!(
                "{} changed while the undo was under way, and was left",
                text::sample(&left, 5)
            );
            return Err(Error::new(ErrorCode::Io, problem).hint(back));
        }
        Ok(session)
    }
}

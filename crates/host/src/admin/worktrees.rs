//! Finds the worktrees that `gc` may remove, removes them, and tells of those that stay.

use std::collections::BTreeSet;
use std::path::PathBuf;

use lanelog_engine::internal::{Fate, KeptFor, may_discard, why_in_use};
use lanelog_events::{LaneId, SessionId, text};
use lanelog_system::claim::Claim;
use lanelog_system::removal::remove_tree;
use serde::Serialize;

use super::saved::{self, discard_command};
use super::tenancy::{Tenancy, tenancies};
use crate::launcher::{Cutoff, Launcher};
use crate::run::{RunContext, RunHandle};
use crate::workspace::Workspace;
use crate::worktree::Site;
use crate::{Error, ErrorCode, Result};

#[derive(Serialize)]
pub struct KeptWorktree {
    pub session: SessionId,
    pub lane: Option<LaneId>,
    pub path: PathBuf,
    pub branch: String,
    /// One word, for a program.
    pub cause: &'static str,
    pub reason: String,
    pub bytes: u64,
    /// The command that removes it all the same.
    pub discard: String,
}

/// What `gc --discard` removes.
pub struct Discarded {
    pub worktree: Option<PathBuf>,
    pub saved: Option<PathBuf>,
}

pub(crate) struct WorktreeSweep {
    /// Those that a kill left, and that no run is on record for.
    abandoned: Vec<Site>,
    fates: Vec<(Tenancy, Fate)>,
    /// Of the worktrees that a kill left, so that nobody takes one up meanwhile.
    _claims: Vec<Claim>,
}

/// One process removes worktrees at a time. A second could save a worktree that the first has half
/// removed, over what the first has saved.
pub(super) fn claim_removal(workspace: &Workspace) -> Result<Option<Claim>> {
    Launcher::new(workspace, &Cutoff::default()).wait_for_claim("removal")
}

impl KeptWorktree {
    fn new(workspace: &Workspace, tenancy: &Tenancy, kept_for: &KeptFor) -> Self {
        let (cause, reason) = explain(tenancy, kept_for);
        let path = tenancy.site.root.clone();
        let mut discard = discard_command(tenancy.session);
        if tenancy.repo(workspace).is_locked() {
            let place = path.to_string_lossy();
            let place = shell_words::quote(&place);
            discard = format!("git worktree unlock {place} && {discard}");
        }
        Self {
            session: tenancy.session,
            lane: tenancy.run.terms.lane.as_ref().map(|lane| lane.id.clone()),
            branch: tenancy.branch().to_owned(),
            cause,
            reason: workspace.redactor.line(&reason, 1000),
            bytes: tenancy.site.size(),
            discard,
            path,
        }
    }
}

fn explain(tenancy: &Tenancy, kept_for: &KeptFor) -> (&'static str, String) {
    let branch = tenancy.branch();
    match kept_for {
        KeptFor::OpenRun => ("open", "its run has not ended".to_owned()),
        KeptFor::FailedCommit => (
            "failed_commit",
            format!(
                "its commit failed, and `lanelog resume {}` tries that again",
                tenancy.session
            ),
        ),
        KeptFor::CurrentFolder => ("current", "you are working in it".to_owned()),
        KeptFor::Lock => ("locked", "it is locked".to_owned()),
        KeptFor::Unreadable(cause) => ("unreadable", format!("it could not be read: {cause}")),
        KeptFor::MovedHead => ("moved", "its HEAD is not where the run left it".to_owned()),
        KeptFor::UnmergedCommits => ("unmerged", format!("HEAD lacks the work on {branch}")),
        KeptFor::Files(files) => ("files", format!("no commit has {}", text::sample(files, 3))),
        KeptFor::FailedSave(cause) => ("unsaved", format!("its work could not be saved: {cause}")),
    }
}

impl WorktreeSweep {
    pub fn survey(workspace: &Workspace) -> Result<Self> {
        let mut claims = Vec::new();
        let mut abandoned = Vec::new();
        for site in Site::all_disposable(workspace) {
            if let Some(claim) = site.try_claim(workspace)? {
                claims.push(claim);
                abandoned.push(site);
            }
        }
        // Read after the claims were taken, since a maker lets go only once its run is on record.
        let mut fates = Vec::new();
        for tenancy in tenancies(workspace)? {
            abandoned.retain(|site| site.root != tenancy.site.root);
            if tenancy.is_ours(workspace) {
                let fate = tenancy.fate(workspace)?;
                fates.push((tenancy, fate));
            }
        }
        Ok(Self {
            abandoned,
            fates,
            _claims: claims,
        })
    }

    /// Of those that may go.
    pub fn roots(&self) -> Vec<PathBuf> {
        let finished = self
            .fates
            .iter()
            .filter(|(_, fate)| !matches!(fate, Fate::Keep(_)))
            .map(|(tenancy, _)| &tenancy.site);
        let sites = self.abandoned.iter().chain(finished);
        sites.map(|site| site.root.clone()).collect()
    }

    /// The roots of those whose work is saved before they go.
    pub fn to_save(&self) -> Vec<PathBuf> {
        let fates = self.fates.iter();
        fates
            .filter(|(_, fate)| *fate == Fate::SaveAndRemove)
            .map(|(tenancy, _)| tenancy.site.root.clone())
            .collect()
    }

    pub fn kept(&self, workspace: &Workspace) -> Vec<KeptWorktree> {
        let kept = |(tenancy, fate): &(Tenancy, Fate)| match fate {
            Fate::Keep(kept_for) => Some(KeptWorktree::new(workspace, tenancy, kept_for)),
            Fate::Remove | Fate::SaveAndRemove => None,
        };
        self.fates.iter().filter_map(kept).collect()
    }

    /// Removes those of `roots` that may still go. One that fails does not stop the others, and one
    /// whose work cannot be saved is kept.
    pub fn remove(&mut self, workspace: &Workspace, roots: &[PathBuf]) -> Result<()> {
        let roots = BTreeSet::from_iter(roots);
        let mut going = Vec::from_iter(&self.abandoned);
        for (tenancy, fate) in &mut self.fates {
            if *fate == Fate::SaveAndRemove
                && roots.contains(&tenancy.site.root)
                && let Err(error) = saved::save(workspace, tenancy)
            {
                *fate = Fate::Keep(KeptFor::FailedSave(error.message));
            }
            if !matches!(fate, Fate::Keep(_)) {
                going.push(&tenancy.site);
            }
        }
        let cutoff = Cutoff::default();
        let mut outcome = Ok(());
        for site in going.iter().filter(|site| roots.contains(&site.root)) {
            outcome = outcome.and(site.dispose(Launcher::new(workspace, &cutoff)));
        }
        outcome
    }
}

/// Finds a run's worktree and its saved work, and refuses what may not be discarded.
pub(crate) struct Discard {
    pub what: Discarded,
    tenancy: Option<Tenancy>,
}

impl Discard {
    pub fn of(workspace: &Workspace, session: SessionId) -> Result<Self> {
        may_discard(&workspace.actor)?;
        let is_meant = |tenancy: &Tenancy| tenancy.session == session && tenancy.is_ours(workspace);
        let tenancy = tenancies(workspace)?.into_iter().find(is_meant);
        let saved = Some(saved::file_of(workspace, session)).filter(|file| file.exists());
        let refuse = |code, problem: &str, hint: &str| {
            Err(Error::new(code, format!("{problem} of session {session}")).hint(hint))
        };
        match &tenancy {
            None if saved.is_none() => refuse(
                ErrorCode::NotFound,
                "there is no worktree and no saved work",
                "`lanelog gc --dry-run` lists what is kept",
            ),
            Some(tenancy) if tenancy.site.root == workspace.repo.root => refuse(
                ErrorCode::Usage,
                "you are in the worktree",
                "run this in your own checkout",
            ),
            Some(tenancy) if tenancy.repo(workspace).is_locked() => refuse(
                ErrorCode::Usage,
                "git has a lock on the worktree",
                "`git worktree unlock` lifts it",
            ),
            _ => Ok(Self {
                what: Discarded {
                    worktree: tenancy.as_ref().map(|tenancy| tenancy.site.root.clone()),
                    saved,
                },
                tenancy,
            }),
        }
    }

    /// A run that could go on is cancelled first, which ends its agent and runs its `teardown`.
    pub fn carry_out(self, workspace: &Workspace) -> Result<Discarded> {
        let _removing = claim_removal(workspace)?;
        if let Some(tenancy) = &self.tenancy {
            if why_in_use(&tenancy.run).is_some() {
                RunHandle::open(workspace, tenancy.session, RunContext::default())?.cancel()?;
            }
            let cutoff = Cutoff::default();
            tenancy.site.dispose(Launcher::new(workspace, &cutoff))?;
        }
        if let Some(file) = &self.what.saved {
            remove_tree(file).map_err(Error::io(file))?;
        }
        Ok(self.what)
    }
}

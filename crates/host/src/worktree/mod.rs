//! A worktree of lanelog's: its place, ports and data, and what prepares it and takes it down.

mod loose;
pub(crate) mod ports;
mod prepare;
mod site;

use std::path::{Path, PathBuf};

use lanelog_events::{Berth, Digest, Fact, LaneTerms, Oid, Settings};
use lanelog_system::claim::Claim;
use lanelog_system::files::{create_private_folder, user_folder};
pub(crate) use loose::{LooseFiles, copies};
pub(crate) use prepare::{Contents, prepare, run_teardown, sharing_warnings, tear_down};
pub(crate) use site::Site;

use crate::launcher::Launcher;
use crate::workspace::{OwnWorktree, Workspace};
use crate::{Error, ErrorCode, Result};

/// Git reads every worktree's files when it adds or removes one, and fails at one that is half
/// made.
const CLAIM: &str = "worktrees";

/// A worktree to make.
pub(crate) struct NewWorktree<'a> {
    /// `LANELOG_LANE`.
    pub name: &'a str,
    /// It names its folders and its branch, with a number if another has that name.
    pub label: &'a str,
    /// A new branch to make instead.
    pub branch: Option<&'a str>,
    pub start: &'a Oid,
    pub settings: &'a Fact<Settings>,
    pub lane: Option<LaneTerms>,
}

/// An id may hold what a branch's name may not.
fn branch_name(label: &str) -> String {
    format!("lanelog/{}", label.replace('.', "-"))
}

/// A private folder for this repository, among the person's state. It is not below the checkout,
/// where tools would take a worktree for a part of that, nor in `.git`, which agents refuse to
/// edit.
pub(crate) fn state_folder(workspace: &Workspace, kind: &str) -> Result<PathBuf> {
    let Some(state) = user_folder("XDG_STATE_HOME", ".local/state") else {
        return Err(
            Error::new(ErrorCode::Io, "there is no home folder for the worktree")
                .hint("set HOME or XDG_STATE_HOME"),
        );
    };
    let repository = Digest::of(workspace.repo.common_dir.as_os_str().as_encoded_bytes());
    let folder = state.join(kind).join(format!("{repository:.8}"));
    create_private_folder(&folder).map_err(Error::io(&folder))?;
    folder.canonicalize().map_err(Error::io(&folder))
}

pub(crate) fn recorded_path(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// A worktree that has just been made. It is disposable, and `gc` keeps off while this lives.
pub(crate) struct Made {
    pub workspace: Workspace,
    pub site: Site,
    /// Where its branch was, if there was one of that name.
    branch_before: Option<Oid>,
    _claim: Option<Claim>,
}

impl Made {
    /// Leaves nothing of it, for when what it was made for has failed. `launcher` is the origin's.
    pub fn take_back(&self, launcher: Launcher) {
        take_back(
            launcher,
            &self.site,
            self.workspace.branch(),
            self.branch_before.as_ref(),
        );
    }
}

/// Removes a worktree that holds nobody's work, and puts its branch back as it was.
/// The failure that led here is the one to tell of, and `gc` finishes what this leaves.
pub(crate) fn take_back(
    launcher: Launcher,
    site: &Site,
    branch: &str,
    branch_before: Option<&Oid>,
) {
    let _ = site.dispose(launcher);
    let _ = launcher.workspace.repo.reset_branch(branch, branch_before);
}

/// Whether nothing is lost if this branch is set to `start`.
fn is_branch_free(workspace: &Workspace, branch: &str, start: &Oid) -> Result<bool> {
    match workspace.repo.branch_tip(branch)? {
        Some(tip) => Ok(workspace.repo.has_in_history(start, &tip)?),
        None => Ok(true),
    }
}

/// Another store, such as that of an earlier clone in the same place, may have used the same label.
/// What it left is passed over. Only what a kill left of this store's is replaced.
pub(crate) fn make(launcher: Launcher, new: NewWorktree) -> Result<Made> {
    let workspace = launcher.workspace;
    let roots = state_folder(workspace, "worktrees")?;
    let private_folders = state_folder(workspace, "private")?;
    let mut label = new.label.to_owned();
    let mut number = 1;
    loop {
        let site = Site {
            root: roots.join(&label),
            private: private_folders.join(&label),
        };
        let claim = launcher.wait_for_claim(&site.claim_name())?;
        let branch = new
            .branch
            .map_or_else(|| branch_name(&label), str::to_owned);
        let has_branch = || {
            Ok::<_, Error>(new.branch.is_some() || is_branch_free(workspace, &branch, new.start)?)
        };
        if site.is_disposable(workspace) || (site.is_vacant() && has_branch()?) {
            site.clear(launcher)?;
            let branch_before = take_branch(workspace, &branch, &new)?;
            let filled = fill(launcher, &site, &branch, new)
                .inspect_err(|_| take_back(launcher, &site, &branch, branch_before.as_ref()));
            return Ok(Made {
                workspace: filled?,
                site,
                branch_before,
                _claim: claim,
            });
        }
        number += 1;
        label = format!("{}-{number}", new.label);
    }
}

/// Sets the branch to the worktree's start, and returns where it was.
/// One that was asked for by name is only ever created, so no branch of the person's is moved.
fn take_branch(workspace: &Workspace, branch: &str, new: &NewWorktree) -> Result<Option<Oid>> {
    let repo = &workspace.repo;
    let mut before = None;
    if new.branch.is_none() {
        repo.clear_branch_lock(branch);
        before = repo.branch_tip(branch)?;
    }
    repo.move_branch(branch, before.as_ref(), new.start)?;
    Ok(before)
}

fn fill(launcher: Launcher, site: &Site, branch: &str, new: NewWorktree) -> Result<Workspace> {
    let workspace = launcher.workspace;
    site.declare_disposable(workspace)?;
    create_private_folder(&site.private.join("data")).map_err(Error::io(&site.private))?;
    let berth = Berth {
        branch: branch.to_owned(),
        name: new.name.to_owned(),
        port: ports::reserve(&site.private)?,
        folder: recorded_path(&site.private),
        origin: recorded_path(workspace.root()),
    };
    let adding = launcher.wait_for_claim(CLAIM)?;
    let repo = workspace.repo.add_worktree(&site.root, new.start)?;
    repo.attach_to(branch)?;
    drop(adding);
    repo.check_out(workspace.root())?;
    let loose = LooseFiles {
        repo: &repo,
        settings: &new.settings.worktree,
    };
    loose.open_account()?;
    let own = OwnWorktree {
        berth,
        settings: new.settings.clone(),
        lane: new.lane,
    };
    Ok(workspace.in_own_worktree(repo, own))
}

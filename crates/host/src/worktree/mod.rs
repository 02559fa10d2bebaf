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
    _claim: Option<Claim>,
}

/// Whether nothing is lost if this branch is set to `start`.
fn is_branch_free(workspace: &Workspace, branch: &str, start: &Oid) -> Result<bool> {
    match workspace.repo.resolve(&format!("refs/heads/{branch}"))? {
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
        let branch = branch_name(&label);
        if site.is_disposable(workspace)
            || (site.is_vacant() && is_branch_free(workspace, &branch, new.start)?)
        {
            site.clear(launcher)?;
            site.declare_disposable(workspace)?;
            return Ok(Made {
                workspace: fill(launcher, &site, branch, new)?,
                site,
                _claim: claim,
            });
        }
        number += 1;
        label = format!("{}-{number}", new.label);
    }
}

fn fill(launcher: Launcher, site: &Site, branch: String, new: NewWorktree) -> Result<Workspace> {
    let workspace = launcher.workspace;
    create_private_folder(&site.private.join("data")).map_err(Error::io(&site.private))?;
    let berth = Berth {
        branch,
        name: new.name.to_owned(),
        port: ports::reserve(&site.private)?,
        folder: recorded_path(&site.private),
        origin: recorded_path(workspace.root()),
    };
    let adding = launcher.wait_for_claim(CLAIM)?;
    let repo = workspace
        .repo
        .add_worktree(&site.root, &berth.branch, new.start)?;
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

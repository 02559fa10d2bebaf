//! A worktree of lanelog's: its place, ports and data, and what prepares it and takes it down.

mod ports;
mod prepare;

use std::path::{Path, PathBuf};

use lanelog_events::{Berth, Digest, Fact, LaneTerms, Oid, Settings};
use lanelog_system::files::{create_private_folder, user_folder};
pub(crate) use prepare::{Contents, prepare, sharing_warnings, tear_down};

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
    /// Unique to it. It names its folders and its branch.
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
fn state_folder(workspace: &Workspace, kind: &str) -> Result<PathBuf> {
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

/// Makes a worktree, and returns its workspace.
pub(crate) fn make(launcher: Launcher, new: NewWorktree) -> Result<Workspace> {
    let workspace = launcher.workspace;
    let root = state_folder(workspace, "worktrees")?.join(new.label);
    let folder = state_folder(workspace, "private")?.join(new.label);
    let _ = std::fs::remove_dir_all(&folder);
    create_private_folder(&folder.join("data")).map_err(Error::io(&folder))?;
    let berth = Berth {
        branch: branch_name(new.label),
        name: new.name.to_owned(),
        port: ports::reserve(&folder)?,
        folder: recorded_path(&folder),
        origin: recorded_path(workspace.root()),
    };
    let adding = launcher.wait_for_claim(CLAIM)?;
    let repo = workspace
        .repo
        .add_worktree(&root, &berth.branch, new.start)?;
    drop(adding);
    repo.check_out()?;
    let own = OwnWorktree {
        berth,
        settings: new.settings.clone(),
        lane: new.lane,
    };
    Ok(workspace.in_own_worktree(repo, own))
}

/// Its branch stays.
pub(crate) fn remove(launcher: Launcher, root: &Path) -> Result<()> {
    let _removing = launcher.wait_for_claim(CLAIM)?;
    Ok(launcher.workspace.repo.remove_worktree(root)?)
}

//! Saves an undo's files, and writes them so that a kill leaves it to be finished.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use lanelog_events::store::if_present;
use lanelog_events::{Digest, RepoPath, decode, encode};
use lanelog_system::claim::Claim;
use lanelog_system::files::{OnDisk, below, native, scratch, write_whole};
use serde::{Deserialize, Serialize};

use super::plan::{UndoStep, is_folder};
use crate::launcher::Launcher;
use crate::snapshot::{FileMode, List, Listed};
use crate::work::versions::{Present, Versions};
use crate::workspace::Workspace;
use crate::{Error, ErrorCode, Result};

/// A file is written under this name beside its place, and then takes that place in one step.
const STAGING: &str = ".lanelog-undo";

/// Names the lists of the files as they were, and as they are to be.
#[derive(Serialize, Deserialize)]
pub(super) struct Journal {
    pub before: Digest,
    pub after: Digest,
}

fn journal_file(workspace: &Workspace) -> PathBuf {
    workspace.repo.git_dir.join("lanelog-undo")
}

/// One undo at a time in a worktree.
pub(super) fn claim(launcher: Launcher) -> Result<Claim> {
    let name = format!(
        "undo-{:.16}",
        Digest::of_value(&launcher.workspace.worktree)
    );
    launcher
        .wait_for_claim(&name)?
        .ok_or_else(Error::interrupted)
}

/// What this process's umask leaves of all permissions.
fn usual_permissions() -> Result<u32> {
    let folder = scratch()?;
    let probe = folder.path().join("probe");
    let made = fs::create_dir(&probe).and_then(|()| probe.metadata());
    Ok(made.map_err(Error::io(&probe))?.permissions().mode() & 0o777)
}

pub(super) fn save(workspace: &Workspace, steps: &[UndoStep]) -> Result<Journal> {
    let versions = Versions::new(workspace);
    let snapshots = &versions.snapshots;
    let _hold = snapshots.hold()?;
    let usual = usual_permissions()?;
    let (mut before, mut after) = (List::new(), List::new());
    for step in steps {
        let present = Present::as_git_sees(workspace.root(), &step.path);
        if present.listed() != Some(step.present) {
            let problem = format!("{} has changed meanwhile", step.path);
            return Err(Error::new(ErrorCode::Io, problem).hint("run it again"));
        }
        before.insert(
            step.path.clone(),
            snapshots.save(&present.found, present.mode)?,
        );
        let target = versions.read(&step.path, &step.target)?;
        let mode = match &target {
            OnDisk::File {
                executable: true, ..
            } => FileMode::of_file(step.permissions.unwrap_or(usual)),
            OnDisk::File { .. } => FileMode::of_file(step.permissions.unwrap_or(usual & !0o111)),
            OnDisk::Symlink(_) | OnDisk::Missing => FileMode::LINK,
            OnDisk::Folder | OnDisk::Unreadable(_) => return Err(gone(&step.path)),
        };
        after.insert(step.path.clone(), snapshots.save(&target, mode)?);
    }
    Ok(Journal {
        before: snapshots.save_list(&before)?,
        after: snapshots.save_list(&after)?,
    })
}

fn gone(path: &RepoPath) -> Error {
    Error::new(ErrorCode::NotFound, format!("the copy of {path} is gone"))
}

impl Journal {
    /// Returns the files that somebody has changed meanwhile, which are left alone.
    pub fn carry_out(&self, workspace: &Workspace) -> Result<Vec<RepoPath>> {
        let file = journal_file(workspace);
        write_whole(&file, encode(self), 0o600)?;
        self.finish(workspace)
    }

    fn finish(&self, workspace: &Workspace) -> Result<Vec<RepoPath>> {
        let outcome = self.write_files(workspace);
        // A failure would only come again, at every command.
        let file = journal_file(workspace);
        fs::remove_file(&file).map_err(Error::io(&file))?;
        outcome
    }

    fn write_files(&self, workspace: &Workspace) -> Result<Vec<RepoPath>> {
        let root = workspace.root();
        let mut versions = Versions::new(workspace);
        let (before, after) = (versions.list(self.before)?, versions.list(self.after)?);
        let _hold = versions.snapshots.hold()?;
        // Removals come first, since they make room.
        let (removals, writes): (Vec<_>, Vec<_>) =
            after.iter().partition(|(_, target)| target.is_absent());
        let mut left = Vec::new();
        let mut folders = BTreeSet::new();
        for (path, target) in removals.into_iter().chain(writes) {
            let place = below(root, &native(path));
            if let Some(place) = &place {
                let _ = fs::remove_file(place.with_file_name(STAGING));
            }
            let present = Present::as_git_sees(root, path).listed();
            let is_done = present == Some(*target);
            let Some(place) = place.filter(|_| is_done || present.as_ref() == before.get(path))
            else {
                left.extend((!is_done).then(|| path.clone()));
                continue;
            };
            let found = versions.snapshots.read(target);
            match &found {
                _ if is_done => Ok(()),
                OnDisk::Missing => fs::remove_file(&place),
                OnDisk::File { .. } | OnDisk::Symlink(_) => put(&place, &found, target),
                OnDisk::Folder | OnDisk::Unreadable(_) => return Err(gone(path)),
            }
            .map_err(Error::io(&place))?;
            if target.is_absent() {
                remove_empty_parents(root, &place);
            }
            folders.extend(place.parent().map(Path::to_owned));
        }
        for folder in folders.iter().filter_map(|folder| File::open(folder).ok()) {
            folder.sync_all().map_err(Error::io(root))?;
        }
        Ok(left)
    }
}

fn put(place: &Path, found: &OnDisk, listed: &Listed) -> io::Result<()> {
    let bytes = found.bytes().unwrap_or_default();
    let staging = place.with_file_name(STAGING);
    fs::create_dir_all(place.parent().unwrap_or(place))?;
    match listed.mode.permissions() {
        Some(permissions) => {
            let mut file = File::options()
                .write(true)
                .create_new(true)
                .mode(0o600)
                .open(&staging)?;
            file.write_all(bytes)?;
            file.set_permissions(Permissions::from_mode(permissions))?;
            file.sync_all()?;
        }
        None => symlink(OsStr::from_bytes(bytes), &staging)?,
    }
    if is_folder(place) {
        remove_empty_folders(place)?;
    }
    fs::rename(&staging, place)
}

/// Fails if there is a file anywhere in it.
fn remove_empty_folders(folder: &Path) -> io::Result<()> {
    for entry in folder.read_dir()? {
        let inner = entry?.path();
        if is_folder(&inner) {
            remove_empty_folders(&inner)?;
        }
    }
    fs::remove_dir(folder)
}

/// The person's shell keeps its folder.
fn remove_empty_parents(root: &Path, place: &Path) {
    let current = std::env::current_dir().ok();
    for folder in place.ancestors().skip(1) {
        if folder == root
            || Some(folder) == current.as_deref()
            || if_present(fs::remove_dir(folder)).is_err()
        {
            break;
        }
    }
}

/// Finishes an undo whose process was killed. Returns whether there was one.
pub(crate) fn recover_undo(launcher: Launcher) -> Result<bool> {
    let file = journal_file(launcher.workspace);
    if !file.exists() {
        return Ok(false);
    }
    let _writing = claim(launcher)?;
    let Some(bytes) = if_present(fs::read(&file)).map_err(Error::io(&file))? else {
        return Ok(true);
    };
    match decode::<Journal>(&bytes) {
        Some(journal) => drop(journal.finish(launcher.workspace).map_err(|error| Error {
            message: format!(
                "an undo was cut off, and cannot be finished: {}",
                error.message
            ),
            hint: Some("look over `git status`, then run this again".to_owned()),
            ..error
        })?),
        None => fs::remove_file(&file).map_err(Error::io(&file))?,
    }
    Ok(true)
}

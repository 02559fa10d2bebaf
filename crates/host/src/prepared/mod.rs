//! A prepared tree: given files, with dependencies that work and that resolve to those files.
//!
//! A project's dependencies come from the shelf, or are copied from the person's checkout, or are
//! installed. The note of what was done lies in the tree's git folder, where no confined process
//! can write.

mod confinement;
mod folders;
mod install;
pub(crate) mod kept;
mod own_code;
mod project;
mod python;
mod shelf;
mod spare;
mod supply;
mod variables;

use std::fs;
use std::path::{Path, PathBuf};

pub(crate) use confinement::confinement;
use folders::Seal;
use lanelog_events::{Digest, WorktreePrepared, decode, encode};
use lanelog_system::files::write_whole;
use project::{Manager, Project};
use serde::{Deserialize, Serialize};
pub(crate) use spare::SpareTree;
use supply::Supplier;
pub(crate) use variables::variables;

use crate::Result;
use crate::launcher::Launcher;
use crate::workspace::{OwnWorktree, Workspace};

/// One project's dependencies, as they lie in a tree.
#[derive(Clone, Serialize, Deserialize)]
struct Supplied {
    manager: Manager,
    /// This and `folders` are relative to the tree's root.
    project: PathBuf,
    folders: Vec<PathBuf>,
    /// Equal wherever the same dependencies would do.
    key: Digest,
    seal: Seal,
    /// Nothing in them was built from the tree's own code, so they can serve another tree.
    is_portable: bool,
    /// Why they are not what the project's files ask for.
    problem: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Note {
    supplied: Vec<Supplied>,
    /// Where Python is to look first, for the projects that have no environment of their own.
    import_folders: Vec<PathBuf>,
}

impl Note {
    fn file(workspace: &Workspace) -> PathBuf {
        workspace.repo.git_dir.join("lanelog-prepared")
    }

    /// `None` in a tree that has not been prepared.
    fn read(workspace: &Workspace) -> Option<Self> {
        decode(&fs::read(Self::file(workspace)).ok()?)
    }

    fn write(&self, workspace: &Workspace) -> Result<()> {
        Ok(write_whole(&Self::file(workspace), encode(self), 0o600)?)
    }
}

/// Makes the tree's dependencies what its files ask for. What is so already costs one look.
/// With `setup`, that has made them, and they are only looked at.
pub(crate) fn supply(
    launcher: Launcher,
    own: &OwnWorktree,
    report: &mut WorktreePrepared,
) -> Result<()> {
    let workspace = launcher.workspace;
    let origin = Path::new(&own.berth.origin);
    let files = workspace.repo.committable()?;
    let earlier = Note::read(workspace).unwrap_or_default();
    let supplier = Supplier {
        launcher,
        own,
        origin,
    };
    let mut note = Note::default();
    for project in Project::all_in(workspace.root(), origin, &files, &own.settings) {
        let is_same = |supplied: &&Supplied| {
            supplied.project == project.folder && supplied.manager.is_kin(project.manager)
        };
        let earlier = earlier.supplied.iter().find(is_same);
        let supplied = if own.settings.worktree.setup.is_empty() {
            supplier.supply(&project, earlier, report)?
        } else {
            supplier.take_over(&project, earlier)
        };
        if !supplied.folders.is_empty() {
            report.doubt = report.doubt.take().or(supplied.problem.clone());
        }
        note.supplied.push(supplied);
    }
    note.import_folders = python::import_folders(workspace.root(), &files, &note.supplied);
    if report.doubt.is_none() {
        report.doubt = own_code::stale_copy(workspace, &note.supplied)?;
    }
    note.write(workspace)
}

/// Does so again once an agent has been at work. `None` unless that is news.
pub(crate) fn refresh(launcher: Launcher, doubt: Option<&str>) -> Result<Option<WorktreePrepared>> {
    let Some(own) = launcher
        .workspace
        .own
        .as_ref()
        .filter(|_| Note::read(launcher.workspace).is_some())
    else {
        return Ok(None);
    };
    let mut report = WorktreePrepared::default();
    supply(launcher, own, &mut report)?;
    let is_news = !report.dependencies.is_empty()
        || report.uninstalled.is_some()
        || report.doubt.as_deref() != doubt;
    Ok(is_news.then_some(report))
}

/// Takes the dependencies out of a tree whose work is over, and keeps those that are untouched.
pub(crate) fn put_away(workspace: &Workspace) {
    for supplied in Note::read(workspace).unwrap_or_default().supplied {
        let is_fit = supplied.is_portable && supplied.problem.is_none();
        if is_fit && supplied.is_intact(workspace.root()) {
            // It is only a cache.
            let _ = shelf::put(workspace, &supplied);
        }
    }
}

impl Supplied {
    fn is_intact(&self, root: &Path) -> bool {
        // Cargo checks its own folder, which every build changes.
        self.manager == Manager::Cargo || Seal::of(root, &self.folders).digest == self.seal.digest
    }
}

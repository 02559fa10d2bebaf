//! The folders of a worktree, and the store's note that nobody's work is in them.
//!
//! The note is written before a worktree is made or removed, and torn up before an agent is let in.
//! So it outlasts any kill, and only a worktree that has one is ever removed.

use std::fs;
use std::path::{Path, PathBuf};

use lanelog_events::store::if_present;
use lanelog_events::{Workplace, decode, encode};
use lanelog_system::claim::Claim;
use lanelog_system::files::write_whole;
use lanelog_system::removal::{remove_tree, size_on_disk};
use serde::{Deserialize, Serialize};

use crate::launcher::Launcher;
use crate::workspace::Workspace;
use crate::{Error, Result};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Site {
    pub root: PathBuf,
    /// It holds the worktree's data, and its agent's state.
    pub private: PathBuf,
}

fn notes_folder(workspace: &Workspace) -> PathBuf {
    workspace.store.root().join("disposable")
}

fn read_note(path: &Path) -> Option<Site> {
    decode(&fs::read(path).ok()?)
}

impl Site {
    /// `None` for a run in the person's checkout.
    pub fn of(workplace: &Workplace) -> Option<Self> {
        Some(Self {
            root: PathBuf::from(&workplace.root),
            private: PathBuf::from(&workplace.berth.as_ref()?.folder),
        })
    }

    pub fn all_disposable(workspace: &Workspace) -> Vec<Self> {
        let notes = fs::read_dir(notes_folder(workspace)).into_iter().flatten();
        notes
            .flatten()
            .filter_map(|note| read_note(&note.path()))
            .collect()
    }

    fn label(&self) -> String {
        self.root
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    fn note(&self, workspace: &Workspace) -> PathBuf {
        notes_folder(workspace).join(self.label())
    }

    /// Whoever makes, uses or removes a disposable worktree holds this claim.
    pub fn claim_name(&self) -> String {
        format!("worktree-{}", self.label())
    }

    pub fn try_claim(&self, workspace: &Workspace) -> Result<Option<Claim>> {
        workspace.try_claim(&self.claim_name())
    }

    pub fn is_vacant(&self) -> bool {
        self.root.symlink_metadata().is_err() && self.private.symlink_metadata().is_err()
    }

    pub fn is_disposable(&self, workspace: &Workspace) -> bool {
        read_note(&self.note(workspace)).as_ref() == Some(self)
    }

    pub fn declare_disposable(&self, workspace: &Workspace) -> Result<()> {
        Ok(write_whole(&self.note(workspace), encode(self), 0o600)?)
    }

    /// From here on it may hold somebody's work.
    pub fn protect(&self, workspace: &Workspace) -> Result<()> {
        let note = self.note(workspace);
        if_present(fs::remove_file(&note)).map_err(Error::io(&note))?;
        Ok(())
    }

    /// Removes it, if it is disposable. Its branch stays.
    pub fn clear(&self, launcher: Launcher) -> Result<()> {
        let workspace = launcher.workspace;
        if !self.is_disposable(workspace) {
            return Ok(());
        }
        remove_tree(&self.private).map_err(Error::io(&self.private))?;
        super::ports::release(&self.private);
        let _removing = launcher.wait_for_claim(super::CLAIM)?;
        workspace.repo.remove_worktree(&self.root)?;
        self.protect(workspace)
    }

    /// Removes it, whatever is in it. Its branch stays.
    pub fn dispose(&self, launcher: Launcher) -> Result<()> {
        self.declare_disposable(launcher.workspace)?;
        self.clear(launcher)
    }

    pub fn size(&self) -> u64 {
        size_on_disk(&self.root) + size_on_disk(&self.private)
    }
}

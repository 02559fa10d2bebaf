//! The work of removed worktrees that had no commit. Each run's is one file, for a limited time.

use std::path::PathBuf;

use lanelog_engine::internal::SAVED_FOR;
use lanelog_events::{SessionId, Timestamp};
use serde::Serialize;

use super::gc::{entries, modified_at};
use super::tenancy::Tenancy;
use crate::Result;
use crate::workspace::Workspace;

#[derive(Serialize)]
pub struct SavedWork {
    pub session: SessionId,
    pub path: PathBuf,
    pub bytes: u64,
    /// The first `gc` after this removes it.
    pub expires: Timestamp,
    /// The command that makes a branch of it.
    pub restore: String,
    /// The command that removes it now.
    pub discard: String,
}

/// Not in the store, which holds no secret.
fn folder(workspace: &Workspace) -> PathBuf {
    workspace.repo.common_dir.join("lanelog-saved")
}

pub(super) fn file_of(workspace: &Workspace, session: SessionId) -> PathBuf {
    folder(workspace).join(format!("{session}.bundle"))
}

pub(super) fn discard_command(session: SessionId) -> String {
    format!("lanelog gc --discard {session}")
}

impl SavedWork {
    fn read(path: PathBuf) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        let session: SessionId = name.strip_suffix(".bundle")?.parse().ok()?;
        let place = path.to_string_lossy();
        Some(Self {
            session,
            bytes: path.metadata().ok()?.len(),
            expires: modified_at(&path)?.plus(SAVED_FOR),
            restore: format!(
                "git fetch {} HEAD:saved-{session}",
                shell_words::quote(&place)
            ),
            discard: discard_command(session),
            path,
        })
    }

    /// Those that expire first come first.
    pub(crate) fn all(workspace: &Workspace) -> Vec<Self> {
        let mut all = Vec::from_iter(entries(folder(workspace)).filter_map(Self::read));
        all.sort_by_key(|saved| (saved.expires, saved.session));
        all
    }
}

/// What a kill left of a file that was being written.
pub(super) fn unfinished(workspace: &Workspace) -> impl Iterator<Item = PathBuf> {
    entries(folder(workspace)).filter(|path| path.extension().is_none())
}

pub(super) fn save(workspace: &Workspace, tenancy: &Tenancy) -> Result<()> {
    let files = tenancy.uncommitted(workspace)?;
    let repo = tenancy.repo(workspace);
    // The person may delete the run's branch, so the file rests only on their own history.
    let known = match workspace.repo.resolve("HEAD")? {
        Some(head) => head,
        None => repo.commit("HEAD")?,
    };
    let message = format!("Save the uncommitted work of run {}", tenancy.session);
    let file = file_of(workspace, tenancy.session);
    Ok(repo.save_files(&Vec::from_iter(&files), &message, &known, &file)?)
}

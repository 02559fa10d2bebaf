//! What is kept for a later use. It is only a cache, so `gc` removes all that nobody is using.

use std::fs;
use std::path::{Path, PathBuf};

use lanelog_system::claim::Claim;
use lanelog_system::removal::remove_tree;

use crate::workspace::Workspace;
use crate::worktree::state_folder;
use crate::{Error, Result};

pub(super) fn folder(workspace: &Workspace) -> Result<PathBuf> {
    state_folder(workspace, "prepared")
}

/// The name of the claim on a kept folder. It lies beside that, since the stores of one repository
/// share the folder.
pub(super) fn claim_name(name: &str) -> String {
    format!("{name}.lock")
}

fn claim_on(kept: &Path) -> Option<Claim> {
    let name = claim_name(kept.file_name()?.to_str()?);
    Claim::attempt(kept.parent()?, &name).ok()?
}

pub(crate) fn unused(workspace: &Workspace) -> Vec<PathBuf> {
    let entries = folder(workspace)
        .into_iter()
        .flat_map(fs::read_dir)
        .flatten()
        .flatten();
    let is_unused = |kept: &PathBuf| {
        let has_content = fs::read_dir(kept).is_ok_and(|mut entries| entries.next().is_some());
        has_content && claim_on(kept).is_some()
    };
    entries
        .map(|entry| entry.path())
        .filter(is_unused)
        .collect()
}

pub(crate) fn has(workspace: &Workspace, path: &Path) -> bool {
    folder(workspace).is_ok_and(|folder| path.parent() == Some(&folder))
}

/// Somebody may have taken it up since it was listed. It then stays.
pub(crate) fn remove(kept: &Path) -> Result<()> {
    let Some(_claim) = claim_on(kept) else {
        return Ok(());
    };
    // Out of its place first, so that a kill leaves no half of it to be used.
    let going = kept.with_extension("going");
    let remove = || {
        if going != kept {
            remove_tree(&going)?;
            fs::rename(kept, &going)?;
        }
        remove_tree(&going)
    };
    remove().map_err(Error::io(kept))
}

//! The files that lanelog has written behind an agent's back, which the agent must read again.

use lanelog_events::{FilesRewritten, RepoPath, text};

use crate::Scene;

const FILES_REMEMBERED: usize = 2000;
const FILES_NAMED: usize = 20;

/// What the worktree remembers once these files are written too.
pub(crate) fn rewritten(scene: &Scene, written: &[RepoPath]) -> FilesRewritten {
    let mut files = scene.worktree.rewritten.clone();
    if files.len() >= FILES_REMEMBERED {
        files.clear();
    }
    for path in written.iter().take(FILES_REMEMBERED) {
        files.insert(path.clone(), scene.input.seq);
    }
    FilesRewritten {
        worktree: scene.session.worktree.clone(),
        files,
        undone_at: scene.worktree.undone_at,
    }
}

pub(super) fn after_undo(files: &[RepoPath]) -> String {
    format!(
        "\n\n`lanelog undo` has taken earlier work back, so these files are not as you left them. \
         Read them again before you edit: {}.",
        text::sample(files, FILES_NAMED)
    )
}

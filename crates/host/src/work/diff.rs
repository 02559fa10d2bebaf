//! The diff of a session, a turn or a round, from its snapshots. All of it is redacted.

use std::collections::BTreeSet;

use lanelog_events::RepoPath;
use lanelog_system::files::OnDisk;
use lanelog_system::git::ScratchTree;
use serde::Serialize;

use super::history::{FileEdit, OpenTurn, Turns, Work, elsewhere};
use super::versions::{Version, Versions};
use crate::Result;
use crate::gate::learn_secrets;
use crate::output::clipped;
use crate::recorder::Recorder;
use crate::workspace::Workspace;

#[derive(Default, Serialize)]
pub struct WorkDiff {
    pub diff: String,
    /// The changed files that are not in it.
    pub left_out: Vec<LeftOut>,
    /// Some of it may be somebody else's, since the agent was cut off or did not work alone.
    pub origin_unknown: bool,
    /// All that changed. A very long diff lacks some of them.
    #[serde(skip)]
    pub files: Vec<RepoPath>,
}

#[derive(Serialize)]
pub struct LeftOut {
    pub path: RepoPath,
    pub cause: String,
}

pub(crate) fn diff(
    workspace: &Workspace,
    recorder: &mut Recorder,
    turns: Turns,
    only: Option<&RepoPath>,
) -> Result<WorkDiff> {
    let mut work = Work::on_record(workspace, turns)?;
    let other = elsewhere(workspace, &work.worktree);
    let workspace = other.as_ref().unwrap_or(workspace);
    if workspace.worktree == work.worktree {
        work.add_open(turns, OpenTurn::observe(workspace, recorder)?.as_ref());
    }
    let mut versions = Versions::new(workspace);
    let mut shown = WorkDiff {
        origin_unknown: work.is_in_doubt(),
        ..WorkDiff::default()
    };
    let is_wanted = |path: &RepoPath| only.is_none_or(|only| only == path);
    let mut edits = work.edits(&mut versions, &|_, path| is_wanted(path))?;
    shown.files = edits.iter().map(|edit| edit.path.clone()).collect();
    let entangled = edits.extract_if(.., |edit| edit.before == Version::Entangled);
    let entangled = BTreeSet::from_iter(entangled.map(|edit| edit.path));
    shown.add(workspace, &versions, &edits)?;
    // Somebody else has changed the same lines between two turns, so each turn's edit stands alone.
    for turn in BTreeSet::from_iter(work.pieces.iter().map(|piece| piece.turn)) {
        let edits = work.edits(&mut versions, &|piece, path| {
            piece.turn == turn && entangled.contains(path)
        })?;
        shown.add(workspace, &versions, &edits)?;
    }
    Ok(shown)
}

impl WorkDiff {
    fn add(
        &mut self,
        workspace: &Workspace,
        versions: &Versions,
        edits: &[FileEdit],
    ) -> Result<()> {
        if edits.is_empty() {
            return Ok(());
        }
        let mut trees = [ScratchTree::new()?, ScratchTree::new()?];
        for FileEdit {
            path,
            before,
            after,
        } in edits
        {
            let sides = [versions.read(path, before)?, versions.read(path, after)?];
            if let Some(cause) = sides.iter().find_map(why_not_shown) {
                self.left_out.push(LeftOut {
                    path: path.clone(),
                    cause,
                });
                continue;
            }
            for (tree, found) in trees.iter_mut().zip(&sides) {
                // A hunk may hold too little of a secret for it to be recognised there.
                learn_secrets(workspace, path, found.bytes().unwrap_or_default());
                tree.add(path, found)?;
            }
        }
        let patch = workspace.repo.patch_between(&trees[0], &trees[1])?;
        self.diff += &clipped(&workspace.redactor, patch)?;
        Ok(())
    }
}

pub(super) fn why_not_shown(found: &OnDisk) -> Option<String> {
    match found {
        OnDisk::Unreadable(cause) => Some(cause.clone()),
        OnDisk::Folder => Some("it is a repository of its own".to_owned()),
        OnDisk::Missing | OnDisk::File { .. } | OnDisk::Symlink(_) => None,
    }
}

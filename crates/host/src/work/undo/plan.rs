//! Works out what each file is to become, and what stands in the way.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use lanelog_events::{RepoPath, SessionKind};
use lanelog_system::files::{OnDisk, native};
use serde::Serialize;

use crate::Result;
use crate::snapshot::Listed;
use crate::work::diff::why_not_shown;
use crate::work::history::{FileEdit, Work};
use crate::work::versions::{Present, Version, Versions, merge};
use crate::workspace::Workspace;

const IGNORE_FILE: &str = ".gitignore";

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum UndoAction {
    Restore,
    Remove,
    /// It is restored, and keeps the edits that came later.
    Merge,
}

#[derive(Serialize)]
pub struct UndoStep {
    pub path: RepoPath,
    pub action: UndoAction,
    /// The file as it was when this was planned.
    #[serde(skip)]
    pub(super) present: Listed,
    #[serde(skip)]
    pub(super) target: Version,
    /// Absent where the usual ones for a new file will do.
    #[serde(skip)]
    pub(super) permissions: Option<u32>,
}

#[derive(Serialize)]
pub struct Obstacle {
    pub path: RepoPath,
    pub cause: String,
}

#[derive(Default)]
pub(super) struct Planner {
    pub steps: Vec<UndoStep>,
    pub conflicts: Vec<Obstacle>,
    pub left: Vec<Obstacle>,
}

fn obstacle(path: &RepoPath, cause: impl Into<String>) -> Obstacle {
    Obstacle {
        path: path.clone(),
        cause: cause.into(),
    }
}

impl Planner {
    pub fn of(
        workspace: &Workspace,
        versions: &mut Versions,
        work: &Work,
        edits: Vec<FileEdit>,
    ) -> Result<Self> {
        let mut planner = Self::default();
        let ignored = ignored_before(versions, work, &edits)?;
        for edit in edits {
            if ignored.contains(&edit.path) {
                planner.left.push(obstacle(
                    &edit.path,
                    "git ignored it before, so it may have been there all along",
                ));
            } else {
                planner.add(workspace.root(), versions, edit)?;
            }
        }
        planner.find_blocked(workspace.root());
        Ok(planner)
    }

    fn add(&mut self, root: &Path, versions: &Versions, edit: FileEdit) -> Result<()> {
        let path = &edit.path;
        let present = Present::as_git_sees(root, path);
        let listed = present.listed();
        let is_present =
            |version: &Version| listed.is_some_and(|listed| Version::of(&listed) == *version);
        // The file itself stands in for a copy that was too large to keep.
        let read = |version| {
            if is_present(version) {
                Ok(present.found.clone())
            } else {
                versions.read(path, version)
            }
        };
        let (before, after) = (read(&edit.before)?, read(&edit.after)?);
        let sides = [&before, &after, &present.found];
        if let Some(cause) = sides.into_iter().find_map(why_not_shown) {
            let list = if sides.contains(&&OnDisk::Folder) {
                &mut self.left
            } else {
                &mut self.conflicts
            };
            list.push(obstacle(path, cause));
            return Ok(());
        }
        let (Some(listed), Some(target)) = (
            listed,
            merge(versions.repo, &after, &present.found, &before)?,
        ) else {
            let cause = match (&before, &present.found) {
                (OnDisk::Missing, _) => "the turn made it, and it has been edited since",
                (_, OnDisk::Missing) => "it has been deleted since",
                _ => "later edits touch the same lines",
            };
            self.conflicts.push(obstacle(path, cause));
            return Ok(());
        };
        let permissions = permissions(&edit, &present, &target);
        if target == present.found && permissions == present.mode.permissions() {
            return Ok(());
        }
        let (action, target) = match target {
            OnDisk::Missing => (UndoAction::Remove, Version::Absent),
            target if target == before && !is_present(&edit.before) => {
                (UndoAction::Restore, edit.before)
            }
            target => (UndoAction::Merge, Version::Merged(Rc::new(target), None)),
        };
        self.steps.push(UndoStep {
            path: edit.path,
            action,
            present: listed,
            target,
            permissions,
        });
        Ok(())
    }

    /// A file cannot come back where a folder stays, nor below a file or a link that stays.
    fn find_blocked(&mut self, root: &Path) {
        let is_removal = |step: &&UndoStep| step.action == UndoAction::Remove;
        let going = BTreeSet::from_iter(
            self.steps
                .iter()
                .filter(is_removal)
                .map(|step| root.join(native(&step.path))),
        );
        for step in self.steps.iter().filter(|step| !is_removal(step)) {
            let place = root.join(native(&step.path));
            let above = Vec::from_iter(
                place
                    .ancestors()
                    .skip(1)
                    .take_while(|folder| *folder != root),
            );
            let is_no_folder =
                |folder: &&Path| folder.symlink_metadata().is_ok_and(|found| !found.is_dir());
            let is_blocked = match above.into_iter().rev().find(is_no_folder) {
                Some(file) => !going.contains(file),
                None => is_folder(&place) && holds_more_than(&place, &going),
            };
            if is_blocked {
                self.conflicts
                    .push(obstacle(&step.path, "other files have taken its place"));
            }
        }
    }
}

pub(super) fn is_folder(place: &Path) -> bool {
    place.symlink_metadata().is_ok_and(|found| found.is_dir())
}

fn holds_more_than(folder: &Path, files: &BTreeSet<std::path::PathBuf>) -> bool {
    let Ok(entries) = folder.read_dir() else {
        return true;
    };
    entries.flatten().map(|entry| entry.path()).any(|place| {
        if is_folder(&place) {
            holds_more_than(&place, files)
        } else {
            !files.contains(&place)
        }
    })
}

/// Those from before the turn, unless somebody has changed them since. Git keeps only whether a
/// file may be run.
fn permissions(edit: &FileEdit, present: &Present, target: &OnDisk) -> Option<u32> {
    let OnDisk::File { executable, .. } = target else {
        return None;
    };
    let now = present.mode.permissions();
    let is_changed_since = now.is_some()
        && edit
            .after
            .permissions()
            .is_some_and(|after| Some(after) != now);
    let kept = edit
        .before
        .permissions()
        .filter(|_| !is_changed_since)
        .or(now)?;
    Some(match (*executable, kept & 0o100 != 0) {
        (true, false) => kept | 0o100 | (kept & 0o044) >> 2,
        (false, true) => kept & !0o111,
        _ => kept,
    })
}

/// The files that look new only because the turn has staged them by force, or changed what git
/// ignores.
fn ignored_before(
    versions: &mut Versions,
    work: &Work,
    edits: &[FileEdit],
) -> Result<BTreeSet<RepoPath>> {
    let added = Vec::from_iter(
        edits
            .iter()
            .filter(|edit| edit.before == Version::Absent)
            .map(|edit| &edit.path),
    );
    let Some(beginning) = work
        .beginning()
        .filter(|_| !added.is_empty() && work.kind != SessionKind::Admin)
    else {
        return Ok(BTreeSet::new());
    };
    let mut places = BTreeSet::new();
    for path in &added {
        for folder in native(path).ancestors().skip(1) {
            places.insert(RepoPath::from_bytes(
                folder.join(IGNORE_FILE).as_os_str().as_encoded_bytes(),
            ));
        }
    }
    let mut rules = Vec::new();
    for place in places {
        let version = versions.in_snapshot(beginning, &place)?;
        if let OnDisk::File { bytes, .. } = versions.read(&place, &version)? {
            rules.push((place, bytes));
        }
    }
    Ok(versions.repo.ignored_under(&rules, &added)?)
}

//! Observes what has happened to the files since a worktree's last edge.

use std::collections::{BTreeSet, HashSet};

use lanelog_events::{EdgePassed, EditedFile, Fact, FileStatus, RepoPath, SnapshotRef, Stretch};
use lanelog_system::files::OnDisk;
use lanelog_system::git::Moves;

use super::lineage::{NewLines, Rewrite, lineages};
use super::loss::{Remains, Uncommitted};
use super::outline::Outline;
use super::versions::{Present, Version, Versions};
use crate::Result;
use crate::workspace::Workspace;

/// How many bytes of the changed files have their lines traced, in one stretch.
const MOST_TRACED_BYTES: usize = 16 << 20;
/// The same for the files that were brought in, where it only keeps older lines in sight.
const MOST_TRACED_BYTES_BROUGHT: usize = 4 << 20;

/// Texts whose lines are to be traced.
struct Rewrites {
    texts: Vec<Rewrite>,
    room: usize,
}

impl Rewrites {
    fn up_to(room: usize) -> Self {
        Self {
            texts: Vec::new(),
            room,
        }
    }

    fn add(&mut self, path: &RepoPath, old: &OnDisk, new: &OnDisk) {
        let text = |found: &OnDisk| match found {
            OnDisk::File { bytes, .. } => Outline::of(bytes),
            OnDisk::Missing | OnDisk::Symlink(_) => Some(Outline::default()),
            OnDisk::Folder | OnDisk::Unreadable(_) => None,
        };
        let [old_size, new_size] = [old, new].map(|found| found.bytes().map_or(0, <[u8]>::len));
        if self.room > 0
            && !path.is_lock_file()
            && let Some(old) = text(old)
            && let Some(new) = text(new)
        {
            self.room = self.room.saturating_sub(old_size.max(new_size));
            self.texts.push(Rewrite {
                path: path.clone(),
                old,
                new,
            });
        }
    }
}

struct Edit {
    path: RepoPath,
    status: FileStatus,
    uncommitted: Option<Uncommitted>,
}

pub(super) struct Observer<'a, 'v> {
    workspace: &'a Workspace,
    versions: &'a mut Versions<'v>,
    last: &'a EdgePassed,
    now: &'a SnapshotRef,
    moves: Moves,
    written: Rewrites,
    brought: Rewrites,
    remains: Remains,
}

impl<'a, 'v> Observer<'a, 'v> {
    /// The files must be as `now` has them.
    pub fn new(
        workspace: &'a Workspace,
        versions: &'a mut Versions<'v>,
        last: &'a EdgePassed,
        now: &'a SnapshotRef,
    ) -> Result<Self> {
        let second = last.at.instant().as_second();
        Ok(Self {
            moves: workspace.repo.moves(&last.snapshot, now, second)?,
            workspace,
            versions,
            last,
            now,
            written: Rewrites::up_to(MOST_TRACED_BYTES),
            brought: Rewrites::up_to(MOST_TRACED_BYTES_BROUGHT),
            remains: Remains::default(),
        })
    }

    /// Of one file, or else of all.
    pub fn stretch_of(mut self, only: Option<&RepoPath>) -> Result<Stretch> {
        let paths = match only {
            Some(path) => BTreeSet::from([path.clone()]),
            None => self.candidates()?,
        };
        let mut edits = Vec::new();
        for path in paths {
            edits.extend(self.edit(path)?);
        }
        if edits.iter().any(|edit| edit.uncommitted.is_some()) {
            self.gather_remains(&edits)?;
        }
        let files = Fact::from_iter(edits.into_iter().map(|edit| {
            EditedFile {
                loss: edit
                    .uncommitted
                    .and_then(|work| work.loss(&edit.path, &self.remains)),
                path: edit.path,
                status: edit.status,
            }
        }));
        let key = &self.workspace.key;
        let brought = lineages(&self.brought.texts, NewLines::BroughtIn, key);
        let written = lineages(&self.written.texts, NewLines::Written, key);
        Ok(Stretch {
            since: self.last.seq,
            from: self.last.snapshot.clone(),
            brought: self.moves.brought,
            commits: self.moves.commits,
            files,
            lineages: Fact::new([brought, written].concat()),
        })
    }

    /// The paths at which the two snapshots may differ.
    fn candidates(&mut self) -> Result<BTreeSet<RepoPath>> {
        let from = &self.last.snapshot;
        let (before, after) = (
            self.versions.list(from.list)?,
            self.versions.list(self.now.list)?,
        );
        let listed = before.keys().chain(after.keys());
        let mut paths = BTreeSet::from_iter(
            listed
                .filter(|path| before.get(*path) != after.get(*path))
                .cloned(),
        );
        let repo = &self.workspace.repo;
        match (&from.head, &self.now.head) {
            (from, to) if from == to => {}
            (Some(from), Some(to)) => {
                for delta in repo.deltas(from, to)? {
                    paths.extend(delta.renamed_from.into_iter().chain([delta.path]));
                }
            }
            (from, to) => {
                for only in from.iter().chain(to) {
                    paths.extend(repo.blobs(only)?.into_iter().map(|(path, _)| path));
                }
            }
        }
        Ok(paths)
    }

    /// `None` if the file is as it was, or as what was brought in has made it.
    fn edit(&mut self, path: RepoPath) -> Result<Option<Edit>> {
        let began = self.versions.in_snapshot(&self.last.snapshot, &path)?;
        let before = self
            .versions
            .carry_over(&path, began.clone(), &self.moves.brought)?;
        let after = self.versions.in_snapshot(self.now, &path)?;
        if after == began {
            return Ok(None);
        }
        if before != began && self.brought.room > 0 {
            let old = self.versions.read_unfiltered(&path, &began)?;
            let new = self.versions.read_unfiltered(&path, &before)?;
            self.brought.add(&path, &old, &new);
        }
        if after == before {
            return Ok(None);
        }
        let present = Present::as_git_sees(self.workspace.root(), &path);
        let as_listed = present.listed().map(|listed| Version::of(&listed));
        if as_listed.is_some_and(|present| present == began || present == before) {
            return Ok(None);
        }
        let old = self.read_beside(&path, &before, &present.found)?;
        let has_content = present.found.bytes().is_some();
        if has_content && old == present.found && !matches!(before, Version::Kept(_)) {
            return Ok(None);
        }
        let status = match (&old, &present.found) {
            (OnDisk::Missing, _) => FileStatus::Added,
            (_, OnDisk::Missing) => FileStatus::Deleted,
            _ => FileStatus::Modified,
        };
        self.written.add(&path, &old, &present.found);
        let listed = self
            .versions
            .list(self.last.snapshot.list)?
            .get(&path)
            .copied();
        let is_listed_now = matches!(after, Version::Kept(_));
        let mut uncommitted = None;
        if let Some(listed) = listed {
            let head = self.last.snapshot.head.as_ref();
            uncommitted = Uncommitted::at_risk(
                self.versions,
                head,
                &path,
                listed,
                &present.found,
                is_listed_now,
            )?;
        }
        self.remains.note_file(&present.found);
        Ok(Some(Edit {
            path,
            status,
            uncommitted,
        }))
    }

    /// A filter makes a file wholly unlike what git keeps of it, so only then is it worth its time.
    fn read_beside(
        &mut self,
        path: &RepoPath,
        version: &Version,
        present: &OnDisk,
    ) -> Result<OnDisk> {
        let unfiltered = self.versions.read_unfiltered(path, version)?;
        let shares_line = |old: &[u8], new: &[u8]| {
            let lines =
                |bytes| <[u8]>::split(bytes, |byte| *byte == b'\n').filter(|line| !line.is_empty());
            let first = HashSet::<&[u8]>::from_iter(lines(old).take(100));
            lines(new).any(|line| first.contains(line))
        };
        match (version, unfiltered.bytes(), present.bytes()) {
            (Version::Committed(_), Some(old), Some(new)) if !shares_line(old, new) => {
                self.versions.read(path, version)
            }
            _ => Ok(unfiltered),
        }
    }

    /// Uncommitted work may have moved to another file, or into a commit or a stash.
    fn gather_remains(&mut self, edits: &[Edit]) -> Result<()> {
        for rewrite in &self.written.texts {
            let old = HashSet::<&[u8]>::from_iter(rewrite.old.lines());
            self.remains
                .note_lines(rewrite.new.content().filter(|line| !old.contains(line)));
        }
        let at_risk = edits.iter().filter(|edit| edit.uncommitted.is_some());
        let at_risk = BTreeSet::from_iter(at_risk.map(|edit| &edit.path));
        let mut commits = self
            .workspace
            .repo
            .stashed_since(self.last.at.instant().as_second())?;
        commits.extend(self.moves.commits.iter().cloned());
        for delta in self
            .workspace
            .repo
            .commits(&commits)?
            .into_iter()
            .flat_map(|commit| commit.deltas)
        {
            if at_risk.contains(&delta.path) {
                let version = delta.after.map_or(Version::Absent, Version::Committed);
                self.remains
                    .note_commit(&delta.path, &self.versions.read(&delta.path, &version)?);
            }
        }
        Ok(())
    }
}

//! Finds a file as it was in a snapshot or a commit, and carries a change from one version to another.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::rc::Rc;

use lanelog_events::{Digest, HeadMove, Oid, RepoPath, SnapshotRef};
use lanelog_system::files::{OnDisk, below, native, read_entry};
use lanelog_system::git::{Blob, Objects, Repo, Status, read_blob};

use crate::gate::content_fingerprint;
use crate::snapshot::{FileMode, LIFETIME, List, Listed, Snapshots};
use crate::workspace::Workspace;
use crate::{Error, ErrorCode, Result};

/// Git is asked for this many files of a commit one by one, and then for all.
const SINGLE_QUESTIONS: usize = 3;

/// Where a file's content is. Versions that are not equal may still have equal content.
#[derive(Clone, PartialEq)]
pub(super) enum Version {
    Absent,
    Committed(Blob),
    Kept(Listed),
    Merged(Rc<OnDisk>, Option<u32>),
    /// A change that was to be left out of it cannot be told from the rest.
    Entangled,
}

impl Version {
    pub fn of(listed: &Listed) -> Self {
        if listed.is_absent() {
            Self::Absent
        } else {
            Self::Kept(*listed)
        }
    }

    /// Git keeps none.
    pub fn permissions(&self) -> Option<u32> {
        match self {
            Self::Kept(listed) => listed.mode.permissions(),
            Self::Merged(_, permissions) => *permissions,
            Self::Absent | Self::Committed(_) | Self::Entangled => None,
        }
    }
}

/// A file as it is now. A link in place of a folder is not passed through.
pub(super) struct Present {
    pub found: OnDisk,
    pub mode: FileMode,
}

impl Present {
    pub fn read(root: &Path, path: &RepoPath) -> Self {
        let place = below(root, &native(path));
        let metadata = place
            .as_ref()
            .and_then(|place| place.symlink_metadata().ok());
        Self {
            found: place.map_or(OnDisk::Missing, |place| read_entry(&place)),
            mode: FileMode(metadata.map_or(0, |metadata| metadata.mode())),
        }
    }

    /// Git knows of no folder but a repository. Any other counts as no file.
    pub fn as_git_sees(root: &Path, path: &RepoPath) -> Self {
        let mut present = Self::read(root, path);
        if present.found == OnDisk::Folder && !root.join(native(path)).join(".git").exists() {
            present.found = OnDisk::Missing;
        }
        present
    }

    /// `None` for what has no content to tell it by.
    pub fn listed(&self) -> Option<Listed> {
        match &self.found {
            OnDisk::Missing => Some(Listed::ABSENT),
            found => Some(Listed::new(content_fingerprint(found)?, self.mode)),
        }
    }
}

pub(super) struct Versions<'a> {
    pub repo: &'a Repo,
    pub snapshots: Snapshots,
    objects: Objects<'a>,
    lists: BTreeMap<Digest, Rc<List>>,
    commits: BTreeMap<Oid, Listing>,
}

#[derive(Default)]
struct Listing {
    files: BTreeMap<RepoPath, Option<Blob>>,
    questions: usize,
}

impl<'a> Versions<'a> {
    pub fn new(workspace: &'a Workspace) -> Self {
        Self {
            repo: &workspace.repo,
            snapshots: Snapshots::beside(&workspace.store),
            objects: Objects::new(&workspace.repo),
            lists: BTreeMap::new(),
            commits: BTreeMap::new(),
        }
    }

    /// A status tells what `HEAD` has of each changed file, which spares asking git.
    pub fn learn_from(&mut self, status: &Status) {
        let Some(head) = &status.head else {
            return;
        };
        let files = &mut self.commits.entry(head.clone()).or_default().files;
        for (path, entry) in status
            .entries
            .iter()
            .filter(|(_, entry)| !entry.is_unmerged)
        {
            match &entry.renamed_from {
                Some(old) => files.insert(old.clone(), entry.head.clone()),
                None if entry.head.is_none() && files.contains_key(path) => None,
                None => files.insert(path.clone(), entry.head.clone()),
            };
        }
    }

    pub fn learn_list(&mut self, name: Digest, list: List) {
        self.lists.insert(name, Rc::new(list));
    }

    pub fn list(&mut self, name: Digest) -> Result<Rc<List>> {
        if !self.lists.contains_key(&name) {
            let list = self.snapshots.list(name).ok_or_else(|| {
                Error::new(ErrorCode::NotFound, "the snapshots of that work are gone").hint(format!(
                    "they last {} days, or until `lanelog gc --snapshots`; `lanelog show` still names the files",
                    LIFETIME.0 / lanelog_events::Millis::DAY.0
                ))
            })?;
            self.learn_list(name, list);
        }
        Ok(self.lists[&name].clone())
    }

    pub fn in_commit(&mut self, commit: Option<&Oid>, path: &RepoPath) -> Result<Version> {
        let Some(commit) = commit else {
            return Ok(Version::Absent);
        };
        let listing = self.commits.entry(commit.clone()).or_default();
        if !listing.files.contains_key(path) && listing.questions <= SINGLE_QUESTIONS {
            listing.questions += 1;
            if listing.questions <= SINGLE_QUESTIONS {
                listing
                    .files
                    .insert(path.clone(), self.repo.blob_at(commit, path)?);
            } else {
                let blobs = self.repo.blobs(commit)?.into_iter();
                listing
                    .files
                    .extend(blobs.map(|(path, blob)| (path, Some(blob))));
            }
        }
        let blob = listing.files.get(path).cloned().flatten();
        Ok(blob.map_or(Version::Absent, Version::Committed))
    }

    pub fn in_snapshot(&mut self, snapshot: &SnapshotRef, path: &RepoPath) -> Result<Version> {
        match self.list(snapshot.list)?.get(path) {
            Some(listed) => Ok(Version::of(listed)),
            None => self.in_commit(snapshot.head.as_ref(), path),
        }
    }

    /// As it was in the working tree.
    pub fn read(&self, path: &RepoPath, version: &Version) -> Result<OnDisk> {
        Ok(match version {
            Version::Absent => OnDisk::Missing,
            Version::Committed(blob) => self.repo.checked_out(path, blob)?,
            Version::Kept(listed) => self.snapshots.read(listed),
            Version::Merged(found, _) => OnDisk::clone(found),
            Version::Entangled => OnDisk::Unreadable(
                "its edits cannot be told from others that came in meanwhile".to_owned(),
            ),
        })
    }

    /// Like [`Self::read`], and far quicker, but a committed file has been through no filter.
    pub fn read_unfiltered(&mut self, path: &RepoPath, version: &Version) -> Result<OnDisk> {
        match version {
            Version::Committed(blob) => Ok(read_blob(&mut self.objects, blob)?),
            _ => self.read(path, version),
        }
    }

    /// What `version` would be had the change from `from` to `to` been made to it.
    pub fn carry(
        &self,
        path: &RepoPath,
        version: Version,
        from: &Version,
        to: &Version,
    ) -> Result<Version> {
        if from == to || version == *to || version == Version::Entangled {
            return Ok(version);
        }
        if version == *from {
            return Ok(to.clone());
        }
        let ours = self.read(path, &version)?;
        let merged = merge(
            self.repo,
            &self.read(path, from)?,
            &ours,
            &self.read(path, to)?,
        )?;
        Ok(match merged {
            None => Version::Entangled,
            Some(found) if found == ours => version,
            Some(OnDisk::Missing) => Version::Absent,
            Some(found) => Version::Merged(Rc::new(found), version.permissions()),
        })
    }

    /// What `version` would be with what these moves brought.
    pub fn carry_over(
        &mut self,
        path: &RepoPath,
        mut version: Version,
        moves: &[HeadMove],
    ) -> Result<Version> {
        let mut changes: Vec<(Version, Version)> = Vec::new();
        for step in moves {
            let from = self.in_commit(step.from.as_ref(), path)?;
            let to = self.in_commit(step.to.as_ref(), path)?;
            // To leave a branch and come back brings nothing, whatever the other branch has.
            match changes.last_mut() {
                Some((_, reached)) if *reached == from => *reached = to,
                _ => changes.push((from, to)),
            }
        }
        for (from, to) in &changes {
            version = self.carry(path, version, from, to)?;
        }
        Ok(version)
    }
}

/// `ours` with the change from `base` to `theirs`. `None` on a conflict.
pub(super) fn merge(
    repo: &Repo,
    base: &OnDisk,
    ours: &OnDisk,
    theirs: &OnDisk,
) -> Result<Option<OnDisk>> {
    if [base, ours, theirs]
        .iter()
        .any(|found| matches!(found, OnDisk::Unreadable(_)))
    {
        return Ok(None);
    }
    if let Some(found) = one_sided(base, ours, theirs) {
        return Ok(Some(found.clone()));
    }
    let (
        OnDisk::File {
            bytes: base,
            executable: base_runs,
        },
        OnDisk::File {
            bytes: ours,
            executable: ours_runs,
        },
        OnDisk::File {
            bytes: theirs,
            executable: theirs_runs,
        },
    ) = (base, ours, theirs)
    else {
        return Ok(None);
    };
    let bytes = match one_sided(base, ours, theirs) {
        Some(bytes) => Some(bytes.clone()),
        None => repo.merge_texts(base, ours, theirs)?,
    };
    let executable = if base_runs == theirs_runs {
        *ours_runs
    } else {
        *theirs_runs
    };
    Ok(bytes.map(|bytes| OnDisk::File { bytes, executable }))
}

/// The result of a merge in which at most one side has anything of its own.
fn one_sided<'a, T: PartialEq>(base: &T, ours: &'a T, theirs: &'a T) -> Option<&'a T> {
    if ours == base {
        Some(theirs)
    } else {
        (theirs == base || theirs == ours).then_some(ours)
    }
}

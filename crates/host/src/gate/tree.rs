//! The working tree, named by `HEAD` and what differs from it.

use std::collections::BTreeMap;
use std::path::Path;

use lanelog_events::{Digest, Oid, RepoPath};
use lanelog_system::files::{OnDisk, native, read_entry, turn_to_hold};
use lanelog_system::git::{Status, StatusEntry};
use lanelog_system::parallel;

#[derive(Clone, Default)]
pub struct Tree {
    pub head: Option<Oid>,
    /// A fingerprint of each path that differs from `HEAD`.
    pub dirty: BTreeMap<RepoPath, Digest>,
}

/// What git has at a dirty path. A link in place of a folder is not passed through.
pub fn read_dirty(root: &Path, path: &RepoPath, entry: &StatusEntry) -> OnDisk {
    if entry.is_deleted {
        OnDisk::Missing
    } else {
        read_entry(&root.join(native(path)))
    }
}

/// Differs whenever a check could tell the two apart.
/// `digest` is that of the bytes, where there are any.
pub fn fingerprint(
    root: &Path,
    status: &Status,
    path: &RepoPath,
    found: &OnDisk,
    digest: Option<Digest>,
) -> Digest {
    let place = root.join(native(path));
    match found {
        OnDisk::Missing => Digest::default(),
        OnDisk::File { .. } | OnDisk::Symlink(_) => of_content(found, digest),
        OnDisk::Folder if status.is_guarded => Digest::of(b"folder"),
        OnDisk::Folder => Status::of_nested(&place)
            .map(|status| Tree::read(&place, &status).digest())
            .unwrap_or_default(),
        OnDisk::Unreadable(_) => Digest::of_value(
            &place
                .symlink_metadata()
                .ok()
                .map(|file| (file.len(), file.modified().ok())),
        ),
    }
}

fn of_content(found: &OnDisk, digest: Option<Digest>) -> Digest {
    let executable = match found {
        OnDisk::File { executable, .. } => Some(executable),
        _ => None,
    };
    Digest::of_value(&(digest, executable))
}

/// The fingerprint of a file or a link.
pub fn content_fingerprint(found: &OnDisk) -> Option<Digest> {
    Some(of_content(found, Some(Digest::of(found.bytes()?))))
}

impl Tree {
    pub fn read(root: &Path, status: &Status) -> Self {
        let read = |(path, entry): &(&RepoPath, &StatusEntry)| {
            let _turn = turn_to_hold(root, path);
            let found = read_dirty(root, path, entry);
            fingerprint(root, status, path, &found, found.bytes().map(Digest::of))
        };
        Self::new(
            status,
            parallel::map(&Vec::from_iter(&status.entries), read),
        )
    }

    /// From a fingerprint for each of the status's entries.
    /// Staging a file does not change the result.
    pub fn new(status: &Status, fingerprints: impl IntoIterator<Item = Digest>) -> Self {
        let vacated = status
            .entries
            .values()
            .filter_map(|entry| Some((entry.renamed_from.clone()?, Digest::default())));
        Self {
            head: status.head.clone(),
            dirty: vacated
                .chain(status.entries.keys().cloned().zip(fingerprints))
                .collect(),
        }
    }

    pub fn digest(&self) -> Digest {
        Digest::of_value(&(&self.head, &self.dirty))
    }

    /// The paths that differ between the two, in order.
    pub fn differences(&self, other: &Self) -> Vec<RepoPath> {
        let paths: std::collections::BTreeSet<_> =
            self.dirty.keys().chain(other.dirty.keys()).collect();
        paths
            .into_iter()
            .filter(|path| self.dirty.get(*path) != other.dirty.get(*path))
            .cloned()
            .collect()
    }
}

//! Observes the change. Each file is read once, for its digest and for the built-in scanner.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use lanelog_events::*;

use super::arrival::{self, Hit};
use super::scope::{Extent, Member, Source};
use super::tree::{Tree, fingerprint, read_dirty};
use crate::files::{OnDisk, native, read_entry};
use crate::git::{Blob, Mode, Objects, Status};
use crate::{Host, Result, parallel};

/// How many lines of the files already dirty a conversation's pin remembers, in all.
const PINNED_LINES: usize = 100_000;

pub struct Survey {
    pub change: Change,
    pub secrets: SecretsScanned,
    pub extent: Extent,
    pub tree: Tree,
    /// The content, when it is not in the tree.
    pub proposed: Option<crate::provider::Workspace>,
}

struct Read {
    content: Content,
    /// Present when it was read from disk.
    fingerprint: Option<Digest>,
    hits: Vec<Hit>,
    scanning: Duration,
}

pub fn read_blob(objects: &mut Objects, blob: &Blob) -> Result<OnDisk> {
    if blob.mode == Mode::Submodule {
        return Ok(OnDisk::Folder);
    }
    Ok(match objects.read(blob.oid.as_str().as_bytes())? {
        OnDisk::File { bytes, .. } if blob.mode == Mode::Symlink => OnDisk::Symlink(bytes),
        OnDisk::Missing => OnDisk::Unreadable("git does not have its content".to_owned()),
        found => found,
    })
}

impl Host {
    /// A member's judged content.
    pub(super) fn read_member(
        &self,
        objects: &mut Objects,
        path: &RepoPath,
        member: &Member,
    ) -> Result<OnDisk> {
        match (&member.source, self.read_from_disk(path, member)) {
            (_, Some(found)) => Ok(found),
            (Source::Blob(blob) | Source::DiskOr(blob), None) => read_blob(objects, blob),
            (Source::Gone | Source::Disk, None) => Ok(OnDisk::Missing),
        }
    }

    fn read_from_disk(&self, path: &RepoPath, member: &Member) -> Option<OnDisk> {
        let read = || read_entry(&self.repo.root.join(native(path)));
        match member.source {
            Source::Gone => Some(OnDisk::Missing),
            Source::Disk => Some(read()),
            Source::DiskOr(_) => Some(read()).filter(|found| !matches!(found, OnDisk::Missing)),
            Source::Blob(_) => None,
        }
    }

    fn examine(&self, path: &RepoPath, found: &OnDisk, dirty_in: Option<&Status>) -> Read {
        let digest = found.bytes().map(Digest::of);
        let content = match (found, digest) {
            (OnDisk::Symlink(_), Some(digest)) => Content::Symlink(digest),
            (_, Some(digest)) => Content::File(digest),
            (OnDisk::Unreadable(reason), _) => Content::Unreadable(reason.clone()),
            (OnDisk::Folder, _) => Content::Repository,
            _ => Content::Absent,
        };
        let started = Instant::now();
        let hits = found
            .bytes()
            .zip(digest)
            .map(|(bytes, digest)| self.secrets_in(path, bytes, digest))
            .unwrap_or_default();
        let scanning = started.elapsed();
        Read {
            content,
            fingerprint: dirty_in
                .map(|status| fingerprint(&self.repo.root, status, path, found, digest)),
            hits,
            scanning,
        }
    }

    pub(crate) fn survey(&self, scope: &Scope, status: &Status) -> Result<Survey> {
        let extent = Extent::of(scope, &self.repo, status)?;
        let members = Vec::from_iter(&extent.members);
        let from_disk = parallel::map(&members, |(path, member)| {
            let is_dirty_on_disk =
                member.source == Source::Disk && status.entries.contains_key(*path);
            self.read_from_disk(path, member)
                .map(|found| self.examine(path, &found, is_dirty_on_disk.then_some(status)))
        });
        let mut objects = Objects::new(&self.repo);
        let mut reads: BTreeMap<&RepoPath, Read> = BTreeMap::new();
        for ((path, member), read) in members.into_iter().zip(from_disk) {
            let from_git = || {
                self.read_member(&mut objects, path, member)
                    .map(|found| self.examine(path, &found, None))
            };
            reads.insert(path, read.map_or_else(from_git, Ok)?);
        }

        let fingerprints = parallel::map(&Vec::from_iter(&status.entries), |(path, entry)| {
            reads
                .get(path)
                .and_then(|read| read.fingerprint)
                .unwrap_or_else(|| {
                    let found = read_dirty(&self.repo.root, path, entry);
                    fingerprint(
                        &self.repo.root,
                        status,
                        path,
                        &found,
                        found.bytes().map(Digest::of),
                    )
                })
        });
        let tree = Tree::new(status, fingerprints);
        let files = reads
            .iter()
            .filter_map(|(path, read)| changed_file(path, &extent.members[*path], &read.content))
            .collect();
        let unstaged = status.entries.iter().filter(|(_, entry)| {
            *scope == Scope::Staged && (entry.is_unstaged || entry.is_untracked)
        });

        let read_by = self.started.elapsed();
        let traced_from = Instant::now();
        let scanning = reads
            .values()
            .map(|read| read.scanning)
            .sum::<Duration>()
            .min(read_by);
        let current = reads
            .into_iter()
            .map(|(path, read)| (path, read.hits))
            .collect();
        let (hits, unread) = arrival::trace(self, &mut objects, &extent, current)?;
        let change = Change {
            head: status.head.clone(),
            base: extent.base.clone(),
            tree: tree.digest(),
            files,
            unstaged: unstaged.map(|(path, _)| path.clone()).collect(),
            duration_ms: (read_by - scanning).into(),
        };
        let secrets = SecretsScanned {
            hits: Fact::new(hits),
            unread,
            duration_ms: (scanning + traced_from.elapsed()).into(),
        };
        drop(objects);
        Ok(Survey {
            change,
            secrets,
            extent,
            tree,
            proposed: None,
        })
    }

    /// How the worktree stands now, for a conversation that starts from here.
    pub(crate) fn pin(&self, status: &Status) -> Result<(Pin, Digest)> {
        let survey = self.survey(&Scope::WorkingTree, status)?;
        let mut secrets: BTreeMap<&RepoPath, Vec<Keyed>> = BTreeMap::new();
        for hit in survey.secrets.hits.iter() {
            if let (Some(place), Subject::Secret(Some(value))) = (&hit.row.place, &hit.row.subject)
            {
                secrets.entry(&place.path).or_default().push(value.digest);
            }
        }
        let mut room = PINNED_LINES;
        let pinned = |file: &ChangedFile| {
            let found = if room > 0 && file.content != Content::Absent {
                read_entry(&self.repo.root.join(native(&file.path)))
            } else {
                OnDisk::Missing
            };
            let content = crate::lines::unmarked(found.bytes().unwrap_or_default());
            let lines = content
                .split(|byte| *byte == b'\n')
                .take(room)
                .map(|line| self.key.digest(line.trim_ascii()).short());
            let lines = Vec::from_iter(std::collections::BTreeSet::from_iter(lines));
            room -= lines.len();
            PinnedFile {
                path: file.path.clone(),
                digest: file.content.digest(),
                secrets: secrets.remove(&file.path).unwrap_or_default(),
                lines,
            }
        };
        let dirty = survey.change.files.iter().map(pinned).collect();
        Ok((
            Pin {
                head: status.head.clone(),
                reflog: self.repo.reflog_place()?,
                dirty,
            },
            survey.change.tree,
        ))
    }
}

fn changed_file(path: &RepoPath, member: &Member, content: &Content) -> Option<ChangedFile> {
    let status = match (content, &member.base, &member.renamed_from) {
        (Content::Absent, None, _) => return None,
        (Content::Absent, ..) => FileStatus::Deleted,
        (_, _, Some(_)) => FileStatus::Renamed,
        (_, Some(_), _) => FileStatus::Modified,
        (_, None, _) => FileStatus::Added,
    };
    Some(ChangedFile {
        path: path.clone(),
        status,
        renamed_from: member.renamed_from.clone(),
        content: content.clone(),
    })
}

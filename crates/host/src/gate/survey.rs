//! Observes the change. Each file is read once, for its digest and for the built-in scanner.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use lanelog_events::{
    Change, ChangedFile, Content, Digest, Fact, FileStatus, RepoPath, Scope, SecretsScanned,
};
use lanelog_system::files::{OnDisk, native, read_entry, turn_to_hold};
use lanelog_system::git::{Objects, PendingStatus, Status};
use lanelog_system::parallel;

use super::arrival;
use super::hits::{Hit, hits_in};
use super::messages;
use super::notices::{self, Notice};
use super::scope::{Extent, Member, Source};
use super::tree::{Tree, fingerprint, read_dirty};
use crate::Result;
use crate::workspace::Workspace;

pub struct Survey {
    pub change: Change,
    pub secrets: SecretsScanned,
    pub extent: Extent,
    pub tree: Tree,
    /// The content, when it is not in the tree.
    pub proposed: Option<crate::provider::ShownTree>,
}

/// Git's status, and when it was asked for. The time since then counts towards a gate's duration.
pub struct StatusLook {
    pub status: Status,
    started: Instant,
}

/// A status that git is already working out, while lanelog does other things.
pub struct HeadStart {
    pending: PendingStatus,
    started: Instant,
}

impl HeadStart {
    pub fn in_folder(directory: &Path) -> Result<Self> {
        Ok(Self {
            started: Instant::now(),
            pending: PendingStatus::in_folder(directory)?,
        })
    }
}

impl StatusLook {
    pub fn take(workspace: &Workspace) -> Result<Self> {
        Ok(Self {
            started: Instant::now(),
            status: workspace.repo.status()?,
        })
    }

    pub fn finish(workspace: &Workspace, head_start: Option<HeadStart>) -> Result<Self> {
        match head_start {
            Some(HeadStart { pending, started }) => Ok(Self {
                started,
                status: pending.finish(&workspace.repo)?,
            }),
            None => Self::take(workspace),
        }
    }
}

struct Read {
    content: Content,
    /// Present when it was read from disk.
    fingerprint: Option<Digest>,
    hits: Vec<Hit>,
    notices: Vec<Notice>,
    scanning: Duration,
}

/// A member's judged content.
pub(super) fn read_member(
    workspace: &Workspace,
    objects: &mut Objects,
    path: &RepoPath,
    member: &Member,
) -> Result<OnDisk> {
    match (&member.source, read_from_disk(workspace, path, member)) {
        (_, Some(found)) => Ok(found),
        (Source::Blob(blob) | Source::DiskOr(blob), None) => Ok(objects.as_seen(path, blob)?),
        (Source::Gone | Source::Disk, None) => Ok(OnDisk::Missing),
    }
}

fn read_from_disk(workspace: &Workspace, path: &RepoPath, member: &Member) -> Option<OnDisk> {
    let read = || read_entry(&workspace.repo.root.join(native(path)));
    match member.source {
        Source::Gone => Some(OnDisk::Missing),
        Source::Disk => Some(read()),
        Source::DiskOr(_) => Some(read()).filter(|found| !matches!(found, OnDisk::Missing)),
        Source::Blob(_) => None,
    }
}

fn examine(
    workspace: &Workspace,
    extent: &Extent,
    path: &RepoPath,
    found: &OnDisk,
    dirty_in: Option<&Status>,
) -> Read {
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
        .map(|(bytes, digest)| hits_in(workspace, path, bytes, digest))
        .unwrap_or_default();
    // Without a base every file is new, and a reviewer would learn nothing.
    let notices = match found.bytes().zip(digest).filter(|_| extent.base.is_some()) {
        Some((bytes, digest)) => notices::notices_in(workspace, path, bytes, digest),
        None => Vec::new(),
    };
    let scanning = started.elapsed();
    Read {
        content,
        fingerprint: dirty_in
            .map(|status| fingerprint(&workspace.repo.root, status, path, found, digest)),
        hits,
        notices,
        scanning,
    }
}

pub(crate) fn survey(workspace: &Workspace, scope: &Scope, look: &StatusLook) -> Result<Survey> {
    let status = &look.status;
    let extent = Extent::of(scope, workspace, status)?;
    let members = Vec::from_iter(&extent.members);
    let from_disk = parallel::map(&members, |(path, member)| {
        let is_dirty_on_disk = member.source == Source::Disk && status.entries.contains_key(*path);
        let _turn = turn_to_hold(&workspace.repo.root, path);
        read_from_disk(workspace, path, member).map(|found| {
            examine(
                workspace,
                &extent,
                path,
                &found,
                is_dirty_on_disk.then_some(status),
            )
        })
    });
    let mut objects = Objects::new(&workspace.repo);
    let mut reads: BTreeMap<&RepoPath, Read> = BTreeMap::new();
    for ((path, member), read) in members.into_iter().zip(from_disk) {
        let from_git = || {
            read_member(workspace, &mut objects, path, member)
                .map(|found| examine(workspace, &extent, path, &found, None))
        };
        reads.insert(path, read.map_or_else(from_git, Ok)?);
    }

    let fingerprints = parallel::map(&Vec::from_iter(&status.entries), |(path, entry)| {
        reads
            .get(path)
            .and_then(|read| read.fingerprint)
            .unwrap_or_else(|| {
                let _turn = turn_to_hold(&workspace.repo.root, path);
                let found = read_dirty(&workspace.repo.root, path, entry);
                fingerprint(
                    &workspace.repo.root,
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
    let is_judged_on_disk = |path: &RepoPath| {
        extent
            .members
            .get(path)
            .is_some_and(|member| member.source == Source::Disk)
    };
    let unstaged = status.entries.iter().filter(|(path, entry)| match scope {
        Scope::Staged => entry.is_unstaged || entry.is_untracked,
        Scope::Pending { .. } => {
            (entry.is_unstaged || entry.is_untracked) && !is_judged_on_disk(path)
        }
        Scope::Unpushed(_) => true,
        _ => false,
    });

    let read_by = look.started.elapsed();
    let traced_from = Instant::now();
    let scanning = reads
        .values()
        .map(|read| read.scanning)
        .sum::<Duration>()
        .min(read_by);
    let mut noticed = Vec::new();
    for (path, read) in &mut reads {
        let found = std::mem::take(&mut read.notices);
        noticed.extend(notices::brought(
            workspace,
            &mut objects,
            path,
            &extent.members[*path],
            found,
        )?);
    }
    let current = reads
        .into_iter()
        .map(|(path, read)| (path, read.hits))
        .collect();
    let (mut hits, mut unread) = arrival::trace(workspace, &mut objects, &extent, current)?;
    hits.extend(noticed);
    hits.extend(messages::in_commits(workspace, &extent.written)?);
    if !scope.is_commit() && !matches!(scope, Scope::Candidate(_)) {
        unread.extend(status.unlisted.clone());
    }
    let change = Change {
        head: status.head.clone(),
        base: extent.base.clone(),
        tree: tree.digest(),
        files,
        unstaged: unstaged.map(|(path, _)| path.clone()).collect(),
        duration_ms: (read_by - scanning).into(),
        ignored_judges: Vec::new(),
    };
    let secrets = SecretsScanned {
        hits: Fact::new(hits),
        unread,
        stashed: extent.stashed.clone(),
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

//! Works out which files and commits a scope covers, and where each file's judged content is.

use std::collections::BTreeMap;

use lanelog_events::{Oid, RepoPath, Scope};
use lanelog_system::git::{Blob, Commit, Delta, Repo, Status, StatusEntry};

use crate::workspace::Workspace;
use crate::{Error, ErrorCode, Result};

/// Marks a pathspec of [`Scope::Pending`] whose files are taken out of the commit again.
pub(crate) const UNSTAGED: &str = ":(exclude)";
/// Marks one whose files are added although git ignores them.
pub(crate) const FORCED: &str = ":(force)";

#[derive(Clone, PartialEq)]
pub enum Source {
    Gone,
    Disk,
    /// On disk, or else, as in a sparse checkout, this.
    DiskOr(Blob),
    Blob(Blob),
}

#[derive(Clone)]
pub struct Member {
    pub source: Source,
    /// Its version in the base, and in `HEAD`.
    pub base: Option<Blob>,
    pub head: Option<Blob>,
    pub renamed_from: Option<RepoPath>,
}

#[derive(Default)]
pub struct Extent {
    pub base: Option<Oid>,
    pub members: BTreeMap<RepoPath, Member>,
    /// The commits that are part of the change, oldest first.
    pub commits: Vec<Commit>,
    /// Revisions besides the base whose secrets are not the change's doing, in the files where they
    /// have them.
    pub spared: Vec<String>,
    /// Those of the commits that a stash is made of.
    pub stashed: Vec<Oid>,
    /// The commits whose messages are part of the change.
    pub written: Vec<Oid>,
}

impl Member {
    fn new_on_disk() -> Self {
        Self {
            source: Source::Disk,
            base: None,
            head: None,
            renamed_from: None,
        }
    }

    fn dirty(entry: &StatusEntry) -> Self {
        let source = if entry.is_deleted {
            Source::Gone
        } else {
            Source::Disk
        };
        Self {
            source,
            base: entry.head.clone(),
            head: entry.head.clone(),
            renamed_from: entry.renamed_from.clone(),
        }
    }

    /// An unmerged path has no staged version yet, so the file stands in.
    fn staged(entry: &StatusEntry) -> Self {
        let source = if entry.is_unmerged {
            Source::Disk
        } else {
            entry.index.clone().map_or(Source::Gone, Source::Blob)
        };
        Self {
            source,
            ..Self::dirty(entry)
        }
    }
}

impl Extent {
    pub fn of(scope: &Scope, workspace: &Workspace, status: &Status) -> Result<Self> {
        let repo = &workspace.repo;
        let mut extent = Self {
            base: status.head.clone(),
            ..Self::default()
        };
        let staged = status.entries.iter().filter(|(_, entry)| entry.is_staged);
        let staged = staged.map(|(path, entry)| (path.clone(), Member::staged(entry)));
        // What a merge brings in is in history already, and refusing it would leave the merge half
        // done.
        if (scope.is_commit() || scope.pin().is_some()) && repo.git_dir.join("MERGE_HEAD").exists()
        {
            extent.spared.push("MERGE_HEAD".to_owned());
        }
        match scope {
            Scope::WorkingTree => extent.add_dirty(status),
            // Its content is in no file or commit.
            Scope::Proposed => {}
            Scope::Staged => extent.members.extend(staged),
            Scope::Pending {
                index,
                tracked,
                untracked,
            } => {
                extent.members.extend(staged.filter(|_| *index));
                extent.stage(repo, status, &["--cached"], tracked)?;
                extent.stage(repo, status, &["--others", "--exclude-standard"], untracked)?;
            }
            Scope::All => {
                extent.base = None;
                for (path, blob) in repo.staged_blobs()? {
                    let source = Source::DiskOr(blob);
                    extent.members.insert(
                        path,
                        Member {
                            source,
                            ..Member::new_on_disk()
                        },
                    );
                }
                for (path, entry) in &status.entries {
                    if entry.is_deleted {
                        extent.members.remove(path);
                    } else if entry.is_unstaged || entry.is_untracked {
                        extent.members.insert(path.clone(), Member::new_on_disk());
                    }
                }
            }
            Scope::Base(reference) => {
                let (base, head) = merge_base(repo, reference, status)?;
                extent.written = repo.list_commits(&[head.as_str(), &format!("^{base}")])?;
                extent.commits = repo.commits(&extent.written)?;
                for delta in repo.deltas(&base, &head)?.iter() {
                    extent.add_committed(delta, Source::DiskOr);
                }
                extent.add_dirty(status);
                extent.base = Some(base);
                extent.spared.push(repo.commit(reference)?.to_string());
            }
            Scope::Candidate(base) => {
                let head = repo.commit("HEAD")?;
                extent.written = repo.list_commits(&[head.as_str(), &format!("^{base}")])?;
                extent.commits = repo.commits(&extent.written)?;
                for delta in repo.deltas(base, &head)?.iter() {
                    extent.add_committed(delta, Source::Blob);
                }
                extent.base = Some(base.clone());
            }
            Scope::Conversation(pin) => {
                let own = repo.own_commits(pin, status.head.as_ref(), &workspace.allies)?;
                extent.add_commits(own.behind_head, Source::DiskOr);
                extent.commits.extend(own.elsewhere);
                extent.stashed = own.stashed;
                extent.written = own.written;
                extent
                    .spared
                    .extend(pin.head.iter().chain(&own.amended).map(Oid::to_string));
                extent.add_dirty(status);
                extent.base = pin.head.clone();
            }
            Scope::Unpushed(revisions) => {
                let tips = revisions.iter().map(String::as_str);
                let range: Vec<&str> = ["--ignore-missing"]
                    .into_iter()
                    .chain(tips)
                    .chain(["--not", "--remotes"])
                    .collect();
                extent.written = repo.list_commits(&range)?;
                extent.add_commits(repo.commits(&extent.written)?, Source::Blob);
                extent.base = None;
            }
        }
        Ok(extent)
    }

    fn add_commits(&mut self, commits: Vec<Commit>, source: fn(Blob) -> Source) {
        for delta in commits.iter().flat_map(|commit| &commit.deltas) {
            self.add_committed(delta, source);
        }
        self.members
            .retain(|_, member| member.base != member.head || member.renamed_from.is_some());
        self.commits = commits;
    }

    fn add_committed(&mut self, delta: &Delta, source: fn(Blob) -> Source) {
        let source = delta.after.clone().map_or(Source::Gone, source);
        let member = Member {
            source,
            base: delta.before.first().cloned(),
            head: delta.after.clone(),
            renamed_from: delta.renamed_from.clone(),
        };
        self.overlay(&delta.path, member);
    }

    /// Adds, in order, the files of one kind that pathspecs name, and takes out the unstaged ones.
    fn stage(
        &mut self,
        repo: &Repo,
        status: &Status,
        kind: &[&str],
        pathspecs: &[String],
    ) -> Result<()> {
        let marker = |pathspec: &String| {
            [UNSTAGED, FORCED]
                .into_iter()
                .find(|marker| pathspec.starts_with(marker))
        };
        for run in pathspecs.chunk_by(|one, next| marker(one) == marker(next)) {
            let marker = marker(&run[0]).unwrap_or_default();
            let mut arguments = [&["ls-files", "-z"], kind].concat();
            if marker == FORCED {
                arguments.push("--ignored");
            }
            arguments.push("--");
            arguments.extend(run.iter().map(|pathspec| &pathspec[marker.len()..]));
            for path in repo.paths(&arguments)? {
                if marker == UNSTAGED {
                    self.members.remove(&path);
                } else if marker == FORCED {
                    self.members.insert(path, Member::new_on_disk());
                } else if let Some(entry) = status.entries.get(&path)
                    && !entry.is_hidden
                {
                    self.members.insert(path, Member::dirty(entry));
                }
            }
        }
        Ok(())
    }

    /// Renames come first, since a new file may have taken the old name.
    fn add_dirty(&mut self, status: &Status) {
        let (renamed, others): (Vec<_>, Vec<_>) = status
            .entries
            .iter()
            .partition(|(_, entry)| entry.renamed_from.is_some());
        for (path, entry) in renamed.into_iter().chain(others) {
            self.overlay(path, Member::dirty(entry));
        }
    }

    /// A later change to a file keeps the base, and the first name, of an earlier one.
    fn overlay(&mut self, path: &RepoPath, mut later: Member) {
        if let Some(earlier) = self
            .members
            .remove(later.renamed_from.as_ref().unwrap_or(path))
        {
            later.renamed_from = earlier
                .renamed_from
                .or(later.renamed_from)
                .filter(|_| earlier.base.is_some());
            later.base = earlier.base;
        }
        self.members.insert(path.clone(), later);
    }
}

/// The merge base with a reference, and `HEAD`.
fn merge_base(repo: &Repo, reference: &str, status: &Status) -> Result<(Oid, Oid)> {
    let commit = repo.commit(reference)?;
    let base = status
        .head
        .as_ref()
        .map(|head| repo.ask(&["merge-base", commit.as_str(), head.as_str()]))
        .transpose()?;
    base.flatten()
        .map(|base| Oid::new(&base))
        .zip(status.head.clone())
        .ok_or_else(|| {
            Error::new(
                ErrorCode::UnknownRevision,
                format!("`{reference}` and HEAD have no commit in common here"),
            )
            .hint("in a shallow clone, fetch more history: git fetch --unshallow")
        })
}

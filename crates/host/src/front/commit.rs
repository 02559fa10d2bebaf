//! A commit's content in the record's terms, so that it can be matched to deliveries however it was
//! rebased.

use lanelog_events::{Digest, Oid, RepoPath};
use lanelog_system::git::{Mode, Objects};

use crate::gate::{Tree, content_fingerprint};
use crate::{Error, ErrorCode, Repo, Result};

pub struct CommitContent {
    pub oid: Oid,
    parent: Option<Oid>,
    /// Each changed path, with the digests that its content may have had in a working tree.
    /// None, if it was deleted.
    pub files: Vec<(RepoPath, Vec<Digest>)>,
}

/// Git may check a file out with either kind of line end.
fn digests(bytes: &[u8]) -> Vec<Digest> {
    vec![
        Digest::of(bytes),
        Digest::of(
            &bytes
                .split(|byte| *byte == b'\n')
                .collect::<Vec<_>>()
                .join(&b"\r\n"[..]),
        ),
    ]
}

/// Each commit of a range costs a reading of the record.
const LONGEST_RANGE: usize = 1000;

impl Repo {
    /// The commits of `A..B` or `A...B`, oldest first. `None` for anything that is no range.
    #[doc(hidden)]
    pub fn internal_range(&self, revisions: &str) -> Result<Option<Vec<Oid>>> {
        let Some((from, to)) = revisions.split_once("..") else {
            return Ok(None);
        };
        // A search of the messages may hold dots too.
        if revisions.starts_with(":/") || revisions.contains("^{/") {
            return Ok(None);
        }
        let (dots, to) = to.strip_prefix('.').map_or(("..", to), |to| ("...", to));
        let end = |revision: &str| {
            self.commit(if revision.is_empty() {
                "HEAD"
            } else {
                revision
            })
        };
        let range = format!("{}{dots}{}", end(from)?, end(to)?);
        let commits = self
            .git()
            .list_commits(&[&format!("-n{}", LONGEST_RANGE + 1), &range])?;
        if commits.len() > LONGEST_RANGE {
            let problem = format!("that range has more than {LONGEST_RANGE} commits");
            return Err(Error::new(ErrorCode::Usage, problem).hint("ask for it in parts"));
        }
        Ok(Some(commits))
    }

    pub fn commit_content(&self, revision: &str) -> Result<CommitContent> {
        let oid = self.commit(revision)?;
        // A merge is taken as all that it brought to its first parent.
        let parent = self.resolve(&format!("{oid}^"))?;
        self.internal_content_since(parent, oid)
    }

    /// As if a commit had been made on this parent.
    #[doc(hidden)]
    pub fn internal_content_since(&self, parent: Option<Oid>, oid: Oid) -> Result<CommitContent> {
        let git = self.git();
        let mut objects = Objects::new(&git);
        let mut files = Vec::new();
        let of_root = || {
            Ok(self
                .commits(std::slice::from_ref(&oid))?
                .into_iter()
                .flat_map(|commit| commit.deltas)
                .collect())
        };
        for delta in parent
            .as_ref()
            .map_or_else(of_root, |parent| self.deltas(parent, &oid))?
        {
            let digests = match delta.after {
                None => Vec::new(),
                Some(blob) if blob.mode == Mode::Submodule => continue,
                Some(blob) => digests(
                    &objects
                        .bytes_as_seen(&delta.path, blob.oid.as_str().as_bytes())?
                        .unwrap_or_default(),
                ),
            };
            files.push((delta.path, digests));
        }
        Ok(CommitContent { oid, parent, files })
    }

    /// What a gate calls the working tree when `HEAD` is one commit and the files are another's.
    #[doc(hidden)]
    pub fn internal_tree_digest(&self, head: &Oid, files_of: &Oid) -> Result<Digest> {
        let git = self.git();
        let mut objects = Objects::new(&git);
        let mut tree = Tree {
            head: Some(head.clone()),
            ..Tree::default()
        };
        for delta in self.deltas(head, files_of)? {
            let found = delta
                .after
                .map(|blob| objects.as_seen(&delta.path, &blob))
                .transpose()?;
            let fingerprint = found.as_ref().and_then(content_fingerprint);
            tree.dirty
                .insert(delta.path, fingerprint.unwrap_or_default());
            tree.dirty.extend(
                delta
                    .renamed_from
                    .map(|vacated| (vacated, Digest::default())),
            );
        }
        Ok(tree.digest())
    }

    /// The digests of a file, had the commit's change to it been made on another base.
    /// That undoes a rebase.
    pub fn rebased(
        &self,
        commit: &CommitContent,
        path: &RepoPath,
        base: &Oid,
    ) -> Option<Vec<Digest>> {
        let git = self.git();
        let mut objects = Objects::new(&git);
        let mut version = |revision: &Oid| {
            let name = [revision.as_str().as_bytes(), b":", &path.to_bytes()].concat();
            objects.bytes_as_seen(path, &name).ok()?
        };
        let ours = version(base)?;
        let parent = version(commit.parent.as_ref()?)?;
        let theirs = version(&commit.oid)?;
        Some(digests(&git.merge_texts(&parent, &ours, &theirs).ok()??))
    }

    /// Whether a commit is behind `head` and not behind `base`. False if this clone lacks either.
    pub fn is_between(&self, commit: &Oid, base: &Oid, head: &Oid) -> bool {
        let is_behind = |tip: &Oid| self.git().has_in_history(tip, commit).unwrap_or(false);
        is_behind(head)
            && self
                .resolve(base.as_str())
                .is_ok_and(|found| found.is_some())
            && !is_behind(base)
    }
}

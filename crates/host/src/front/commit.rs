//! A commit's content in the record's terms, so that it can be matched to deliveries however it was
//! rebased.

use lanelog_events::{Digest, Oid, RepoPath};
use lanelog_system::git::{Mode, Objects};

use crate::{Repo, Result};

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

impl Repo {
    pub fn commit_content(&self, revision: &str) -> Result<CommitContent> {
        let oid = self.commit(revision)?;
        let git = self.git();
        let mut objects = Objects::new(&git);
        let mut files = Vec::new();
        // A merge is taken as all that it brought to its first parent.
        let parent = self.resolve(&format!("{oid}^"))?;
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
                        .bytes(blob.oid.as_str().as_bytes())?
                        .unwrap_or_default(),
                ),
            };
            files.push((delta.path, digests));
        }
        Ok(CommitContent { oid, parent, files })
    }

    /// The digests of a file, had the commit's change to it been made on another base.
    /// That undoes a rebase.
    pub fn rebased(
        &self,
        commit: &CommitContent,
        path: &RepoPath,
        base: &Oid,
    ) -> Option<Vec<Digest>> {
        let scratch = lanelog_system::files::scratch().ok()?;
        let git = self.git();
        let mut objects = Objects::new(&git);
        let mut arguments = ["merge-file", "-p", "-q"].map(str::to_owned).to_vec();
        for (name, revision) in [
            ("base", base),
            ("parent", commit.parent.as_ref()?),
            ("commit", &commit.oid),
        ] {
            let bytes = objects
                .bytes(&[revision.as_str().as_bytes(), b":", &path.to_bytes()].concat())
                .ok()??;
            std::fs::write(scratch.path().join(name), bytes).ok()?;
            arguments.push(scratch.path().join(name).to_str()?.to_owned());
        }
        Some(digests(
            &self
                .run(&Vec::from_iter(arguments.iter().map(String::as_str)))
                .ok()?,
        ))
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

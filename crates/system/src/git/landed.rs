//! Whether a branch has taken in some work under other commits: by a squash, a rebase or a pick.

use std::collections::BTreeSet;
use std::fs;

use lanelog_events::{Oid, RepoPath};

use super::{Blob, Commit, Delta, Repo, Running};
use crate::files::scratch;
use crate::{Error, Result};

/// Each version that is tried costs a process. Work lands early among them, if at all.
const MOST_VERSIONS: usize = 200;

impl Repo {
    /// Whether `head` has this commit, or has had all that the commit's history would bring.
    pub fn has_taken_in(&self, head: &Oid, commit: &Oid) -> Result<bool> {
        match self.ask(&["merge-base", head.as_str(), commit.as_str()])? {
            Some(base) if base == commit.as_str() => Ok(true),
            Some(base) => self.has_had_change(head, &Oid::new(&base), commit),
            None => Ok(false),
        }
    }

    /// Whether each file's change from `base` to `tip` is in some commit that only `head` has.
    /// What later commits did to those files does not matter.
    pub fn has_had_change(&self, head: &Oid, base: &Oid, tip: &Oid) -> Result<bool> {
        let changes = self.deltas(base, tip)?;
        if changes.is_empty() {
            return Ok(false);
        }
        let history = self.commits_touching(&changes, head, tip)?;
        let landed = Vec::from_iter(history.iter().flat_map(|commit| &commit.deltas));
        let was_removed = |path: &RepoPath| {
            landed.iter().any(|delta| {
                delta.renamed_from.as_ref() == Some(path)
                    || (delta.path == *path && delta.after.is_none())
            })
        };
        for change in &changes {
            let has_landed = match &change.after {
                Some(after) => self.is_in_some_version(change, after, &landed)?,
                None => was_removed(&change.path),
            };
            if !has_landed || !change.renamed_from.iter().all(was_removed) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Oldest first.
    fn commits_touching(&self, changes: &[Delta], head: &Oid, tip: &Oid) -> Result<Vec<Commit>> {
        let paths = changes
            .iter()
            .flat_map(|change| change.renamed_from.iter().chain([&change.path]));
        let paths = Vec::from_iter(paths.map(RepoPath::to_bytes));
        let mut input = format!("{head}\n^{tip}\n").into_bytes();
        // Git reads one path a line. Without any, it lists every commit, which is only slower.
        if !paths.iter().any(|path| path.contains(&b'\n')) {
            input.extend(b"--\n");
            input.extend(paths.join(&b'\n'));
        }
        let arguments = [
            "--literal-pathspecs",
            "rev-list",
            "--reverse",
            "--full-history",
            "--stdin",
        ];
        let listing = self.start_fed(&arguments, input)?.finish()?;
        let listing = String::from_utf8_lossy(&listing);
        self.commits(&Vec::from_iter(listing.lines().map(Oid::new)))
    }

    fn is_in_some_version(&self, change: &Delta, after: &Blob, landed: &[&Delta]) -> Result<bool> {
        let of_file = landed.iter().filter(|delta| delta.path == change.path);
        let mut versions = Vec::from_iter(of_file.filter_map(|delta| delta.after.as_ref()));
        if versions.contains(&after) {
            return Ok(true);
        }
        let Some(before) = change.before.first() else {
            return Ok(false);
        };
        // Only its mode has changed, and any version would seem to have that change.
        if before == after && change.renamed_from.is_none() {
            return Ok(false);
        }
        let mut seen = BTreeSet::new();
        versions.retain(|version| seen.insert(&version.oid));
        versions.truncate(MOST_VERSIONS);
        self.is_merged_into_any(before, after, &versions)
    }

    /// A version has a change if merging the change into it alters nothing.
    fn is_merged_into_any(&self, before: &Blob, after: &Blob, versions: &[&Blob]) -> Result<bool> {
        if versions.is_empty() {
            return Ok(false);
        }
        let scratch = scratch()?;
        let unpack = |name: &str, blob: &Blob| {
            let path = scratch.path().join(name);
            let bytes = self.run(&["cat-file", "blob", blob.oid.as_str()])?;
            fs::write(&path, &bytes).map_err(Error::io(&path))?;
            Ok::<_, Error>((path, bytes))
        };
        let (before, _) = unpack("before", before)?;
        let (after, _) = unpack("after", after)?;
        for version in versions {
            let (version, bytes) = unpack("version", version)?;
            let mut command = self.command();
            command
                .args(["merge-file", "--stdout", "--quiet"])
                .args([&version, &before, &after]);
            let merged = Running::start(&mut command)?.output()?;
            if merged.status.success() && merged.stdout == bytes {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

//! Moves a person's branch and files forward to a commit, wholly or not at all.
//!
//! Git writes the files, then the index, then the branch. A note says what is under way, so that
//! whatever a kill leaves of that can be taken back. Git holds the note's lock while it lives.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use lanelog_events::store::if_present;
use lanelog_events::{Oid, RepoPath, decode, encode};

use super::delivery::listed;
use super::{Objects, Repo, Running, fields, read_blob};
use crate::files::{OnDisk, native, read_entry, scratch, write_private};
use crate::process::is_interrupted;
use crate::{Error, Result};

/// What git keeps in its folder while a person is in the middle of something, and that command.
const UNFINISHED: &[(&str, &str)] = &[
    ("rebase-apply/applying", "am"),
    ("rebase-apply", "rebase"),
    ("rebase-merge", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("sequencer", "cherry-pick"),
    ("BISECT_LOG", "bisect"),
];

/// Git locks the index as soon as it has started.
const LOCKS_WITHIN: Duration = Duration::from_secs(10);

impl Repo {
    /// The git command that this worktree is in the middle of.
    pub fn unfinished_command(&self) -> Option<&'static str> {
        let found = UNFINISHED
            .iter()
            .find(|(name, _)| self.git_dir.join(name).exists());
        found.map(|(_, command)| *command)
    }

    fn merge_note(&self) -> PathBuf {
        self.git_dir.join("lanelog-merge")
    }

    /// None of the files that differ between the two commits may be dirty.
    pub fn fast_forward(&self, from: &Oid, to: &Oid) -> Result<()> {
        let path = self.merge_note();
        let open_note = || {
            write_private(&path, &encode(&(from, to)))?;
            let note = File::open(&path)?;
            note.lock().map(|()| note)
        };
        let mut command = self.guarded().command();
        command
            .args(["-c", "maintenance.auto=false", "-c", "gc.auto=0"])
            .args(["merge", "--quiet", "--ff-only", "--no-squash"])
            .args(["--no-autostash", "--no-overwrite-ignore", to.as_str()])
            .stdin(open_note().map_err(Error::io(&path))?);
        // From here on a signal is only noted, so that what it cuts off is taken back at once.
        is_interrupted();
        let merged = Running::start(&mut command).and_then(Running::finish);
        drop(command);
        self.take_back_half_merge()?;
        if merged.is_err() && is_interrupted() {
            return Err(Error::interrupted());
        }
        merged.map(drop)
    }

    /// Undoes a fast-forward that did not reach the branch. What a person has changed since stays.
    pub fn take_back_half_merge(&self) -> Result<()> {
        let path = self.merge_note();
        let Some(note) = if_present(File::open(&path)).map_err(Error::io(&path))? else {
            return Ok(());
        };
        note.lock().map_err(Error::io(&path))?;
        let noted = decode::<(Oid, Oid)>(&fs::read(&path).unwrap_or_default());
        if let Some((from, to)) = noted
            && self.resolve("HEAD")?.as_ref() == Some(&from)
        {
            self.clear_lock_of(&note);
            let repo = self.guarded();
            repo.put_back(&repo.half_merged(&from, &to)?)?;
        }
        if_present(fs::remove_file(&path)).map_err(Error::io(&path))?;
        Ok(())
    }

    /// A lock from any other time is that of another git, which may be at work.
    fn clear_lock_of(&self, note: &File) {
        let lock = self.git_dir.join("index.lock");
        let delay = || {
            let began = note.metadata().ok()?.modified().ok()?;
            lock.metadata()
                .ok()?
                .modified()
                .ok()?
                .duration_since(began)
                .ok()
        };
        if delay().is_some_and(|delay| delay < LOCKS_WITHIN) {
            let _ = fs::remove_file(lock);
        }
    }

    /// The dirty files that hold nothing but what one of the two commits has.
    fn half_merged(&self, from: &Oid, to: &Oid) -> Result<Vec<RepoPath>> {
        let status = self.status()?;
        let unlike = self.files_unlike(to)?;
        let mut objects = Objects::new(self);
        let mut paths = Vec::new();
        for delta in self.deltas(from, to)? {
            if let Some(source) = delta.renamed_from
                && self.root.join(native(&source)).symlink_metadata().is_err()
            {
                paths.push(source);
            }
            let Some(entry) = status.entries.get(&delta.path) else {
                continue;
            };
            if entry.is_staged && entry.index != delta.after {
                continue;
            }
            let is_gits = match (
                read_entry(&self.root.join(native(&delta.path))),
                &delta.after,
            ) {
                (OnDisk::Missing | OnDisk::Folder, _) => true,
                (_, None) => false,
                _ if !unlike.contains(&delta.path) => true,
                // Git may have been in the middle of this one.
                (OnDisk::File { bytes, .. }, Some(blob)) => {
                    let whole = read_blob(&mut objects, blob)?;
                    whole.bytes().is_some_and(|whole| whole.starts_with(&bytes))
                }
                _ => false,
            };
            if is_gits {
                paths.push(delta.path);
            }
        }
        Ok(paths)
    }

    /// The files of a commit that the working tree has otherwise, as git's filters see them.
    fn files_unlike(&self, commit: &Oid) -> Result<BTreeSet<RepoPath>> {
        let scratch = scratch()?;
        let apart = |arguments: &[&str]| {
            let mut command = self.command();
            command.env("GIT_INDEX_FILE", scratch.path().join("index"));
            Running::start(
                command
                    .args(["-c", "core.splitIndex=false"])
                    .args(arguments),
            )?
            .finish()
        };
        apart(&["read-tree", commit.as_str()])?;
        apart(&["update-index", "-q", "--refresh"])?;
        let unlike = apart(&["diff-files", "--name-only", "-z"])?;
        Ok(fields(&unlike).map(RepoPath::from_bytes).collect())
    }

    /// A folder goes only once it is empty, since a person's files may be in it.
    fn put_back(&self, paths: &[RepoPath]) -> Result<()> {
        let paths = Vec::from_iter(paths);
        self.unstage(&paths)?;
        for path in &paths {
            let place = self.root.join(native(path));
            let is_behind_link = place
                .ancestors()
                .skip(1)
                .take_while(|folder| *folder != self.root)
                .any(|folder| folder.is_symlink());
            if is_behind_link || fs::remove_file(&place).is_err() {
                continue;
            }
            for folder in place.ancestors().skip(1) {
                if fs::remove_dir(folder).is_err() {
                    break;
                }
            }
        }
        // It fails for the paths that `HEAD` lacks, and restores the others all the same.
        let restoring = ["checkout-index", "--quiet", "-z", "--stdin"];
        self.start_fed(&restoring, listed(&paths))?.answer()?;
        self.ask(&["update-index", "-q", "--refresh"]).map(drop)
    }
}

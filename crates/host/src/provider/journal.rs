//! Writes an edit so that a kill leaves it to be finished or undone.
//!
//! New content is staged beside each file. Once all of it is durable, the journal says so, and from
//! then on the edit can only be finished. The journal holds names and digests, and no content.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use lanelog_events::store::if_present;
use lanelog_events::{Body, Digest, EditWritten, Guarantee, RepoPath, SessionId, SourceName, text};
use lanelog_system::claim::Claim;
use lanelog_system::files::{native, read_entry, write_whole};
use serde::{Deserialize, Serialize};

use super::ProviderHandle;
use super::shown_tree::{FileChange, Stored};
use crate::{Error, Result};

#[derive(Serialize, Deserialize)]
struct Journal {
    session: SessionId,
    provider: SourceName,
    is_staged: bool,
    entries: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    path: RepoPath,
    before: Option<Digest>,
    after: Option<Digest>,
}

impl Journal {
    fn staging(&self, root: &Path, index: usize) -> PathBuf {
        root.join(native(&self.entries[index].path))
            .with_file_name(format!(".lanelog-{}-{index}", self.session))
    }

    fn save(&self, file: &Path) -> io::Result<()> {
        write_whole(file, serde_json::to_vec(self)?, 0o600).map_err(io::Error::other)?;
        [file, file.parent().unwrap_or(file)]
            .iter()
            .try_for_each(|path| File::open(path)?.sync_all())
    }

    fn holds(&self, root: &Path, index: usize, digest: Option<Digest>) -> bool {
        read_entry(&root.join(native(&self.entries[index].path)))
            .bytes()
            .map(Digest::of)
            == digest
    }

    /// Puts what is staged in place.
    /// A file that a person has changed since is left alone, and named.
    fn finish(&self, root: &Path) -> io::Result<()> {
        let mut left = Vec::new();
        for (index, entry) in self
            .entries
            .iter()
            .enumerate()
            .filter(|(index, entry)| !self.holds(root, *index, entry.after))
        {
            let place = root.join(native(&entry.path));
            match entry.after {
                _ if !self.holds(root, index, entry.before) => left.push(&entry.path),
                Some(_) => fs::rename(self.staging(root, index), &place)?,
                None => fs::remove_file(&place)?,
            }
        }
        let folders = std::collections::BTreeSet::from_iter(
            self.entries
                .iter()
                .filter_map(|entry| Some(root.join(native(&entry.path)).parent()?.to_owned())),
        );
        folders
            .iter()
            .try_for_each(|folder| File::open(folder)?.sync_all())?;
        if left.is_empty() {
            Ok(())
        } else {
            Err(io::Error::other(format!(
                "{} changed meanwhile",
                text::sample(&left, 3)
            )))
        }
    }

    fn close(
        self,
        root: &Path,
        file: &Path,
        outcome: io::Result<()>,
        recovered: bool,
    ) -> EditWritten {
        for index in 0..self.entries.len() {
            let _ = fs::remove_file(self.staging(root, index));
        }
        let _ = fs::remove_file(file);
        let is_text_only = self
            .entries
            .iter()
            .all(|entry| entry.before.is_some() && entry.after.is_some());
        let written = (0..self.entries.len())
            .filter(|index| self.holds(root, *index, self.entries[*index].after));
        let files: Vec<RepoPath> = written
            .map(|index| self.entries[index].path.clone())
            .collect();
        let guarantee = match &outcome {
            Ok(()) if is_text_only => Guarantee::TextOnlyTransactional,
            Err(_) if !files.is_empty() => Guarantee::None,
            _ => Guarantee::RollbackAttempted,
        };
        EditWritten {
            provider: self.provider,
            files,
            guarantee,
            failure: outcome
                .err()
                .map(|error| format!("it could not be written: {error}")),
            recovered,
        }
    }
}

impl ProviderHandle<'_> {
    fn journal_file(&self) -> PathBuf {
        self.workspace.repo.git_dir.join("lanelog-edit.json")
    }

    /// One edit at a time in a worktree.
    pub(super) fn claim_edits(&self) -> Result<Claim> {
        let name = format!("edit-{:.16}", Digest::of_value(&self.workspace.worktree));
        self.gate
            .launcher
            .wait_for_claim(&name)?
            .ok_or_else(Error::interrupted)
    }

    pub(super) fn write_edit(
        &self,
        session: SessionId,
        provider: &SourceName,
        changes: &BTreeMap<RepoPath, FileChange>,
    ) -> EditWritten {
        let root = &self.workspace.repo.root;
        let file = self.journal_file();
        // Each file's old content, its new one, and the file whose mode it keeps.
        let mut steps = Vec::new();
        for (
            path,
            FileChange {
                from,
                before,
                after,
            },
        ) in changes
        {
            let [before, after] =
                [before, after].map(|stored| stored.as_ref().and_then(Stored::held));
            steps.push((
                path,
                before.filter(|_| from.is_none()),
                after,
                from.as_ref().unwrap_or(path),
            ));
            steps.extend(from.iter().map(|from| (from, before, None, from)));
        }
        let entries = steps.iter().map(|(path, before, after, _)| Entry {
            path: (*path).clone(),
            before: before.map(Digest::of),
            after: after.map(Digest::of),
        });
        let mut journal = Journal {
            session,
            provider: provider.clone(),
            is_staged: false,
            entries: entries.collect(),
        };
        let mut write = || {
            journal.save(&file)?;
            for (index, (.., after, model)) in steps.iter().enumerate() {
                let (Some(bytes), staging) = (after, journal.staging(root, index)) else {
                    continue;
                };
                fs::create_dir_all(staging.parent().unwrap_or(root))?;
                let mut staged = File::create_new(&staging)?;
                if_present(fs::metadata(root.join(native(model))))?
                    .map(|model| staged.set_permissions(model.permissions()))
                    .transpose()?;
                staged.write_all(bytes).and_then(|()| staged.sync_all())?;
            }
            if let Some(index) = (0..steps.len())
                .find(|index| !journal.holds(root, *index, journal.entries[*index].before))
            {
                return Err(io::Error::other(format!(
                    "{} changed meanwhile",
                    journal.entries[index].path
                )));
            }
            journal.is_staged = true;
            journal.save(&file).and_then(|()| journal.finish(root))
        };
        let outcome = write();
        journal.close(root, &file, outcome, false)
    }

    /// Finishes or undoes an edit whose process was killed. Returns whether there was one.
    pub(crate) fn recover_edit(&mut self) -> Result<bool> {
        let file = self.journal_file();
        if !file.exists() {
            return Ok(false);
        }
        let _writing = self.claim_edits()?;
        let Some(bytes) = if_present(fs::read(&file)).map_err(Error::io(&file))? else {
            return Ok(true);
        };
        let journal: Journal = serde_json::from_slice(&bytes).map_err(|error| {
            Error::io(&file)(error.into()).hint("look over `git status`, then delete that file")
        })?;
        let outcome = if journal.is_staged {
            journal.finish(&self.workspace.repo.root)
        } else {
            Err(io::Error::other("its process was killed"))
        };
        let session = journal.session;
        let written = journal.close(&self.workspace.repo.root, &file, outcome, true);
        self.gate
            .recorder
            .commit_if_open(session, Body::EditWritten(written))?;
        Ok(true)
    }
}

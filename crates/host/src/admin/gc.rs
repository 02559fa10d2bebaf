//! Removes texts, on record, and the files that killed processes left behind.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use lanelog_engine::internal::expired_texts;
use lanelog_events::store::{BlobKind, Store, StoreError};
use lanelog_events::{Body, Digest, EventType, Millis, PurgeRequested, Seq, TextRef, Timestamp};
use lanelog_system::removal::remove_tree;
use lanelog_system::scratch;
use schemars::JsonSchema;
use serde::Serialize;

use super::worktrees::claim_removal;
use super::{AdminHandle, KeptWorktree, SavedWork, WorktreeSweep, saved};
use crate::prepared::kept;
use crate::recorder::{Observer, Recorder};
use crate::runtime::state_folder;
use crate::snapshot::Snapshots;
use crate::workspace::Workspace;
use crate::{Error, ErrorCode, Result, now};

/// What `gc` would remove.
#[derive(Serialize, JsonSchema)]
pub struct Garbage {
    pub texts: Vec<TextRef>,
    pub bytes: u64,
    /// Temporary files, texts that no event names, the snapshots of other builds, what was kept for
    /// prepared trees, and saved work whose time is over.
    pub leftovers: Vec<PathBuf>,
    /// Those of runs that have ended, and those that a kill left. Their branches stay.
    pub worktrees: Vec<PathBuf>,
}

/// What `gc` leaves of runs.
#[derive(Default)]
pub struct Holdings {
    pub kept: Vec<KeptWorktree>,
    pub saved: Vec<SavedWork>,
    /// The worktrees that go only once their work is saved.
    pub to_save: Vec<PathBuf>,
}

impl Holdings {
    pub(crate) fn of(workspace: &Workspace, sweep: &WorktreeSweep) -> Self {
        Self {
            kept: sweep.kept(workspace),
            saved: SavedWork::all(workspace),
            to_save: sweep.to_save(),
        }
    }
}

struct StoredText {
    bytes: u64,
    /// When an event last named it.
    last_named: Timestamp,
}

pub(super) fn entries(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

pub(super) fn modified_at(path: &Path) -> Option<Timestamp> {
    Some(path.symlink_metadata().ok()?.modified().ok()?.into())
}

/// Finds what `gc` would remove. It changes nothing.
pub(crate) struct Collector<'a> {
    pub workspace: &'a Workspace,
}

impl Collector<'_> {
    fn texts(&self) -> Result<BTreeMap<TextRef, StoredText>> {
        let mut batches = self.workspace.record().batches(Seq(1))?;
        let mut named = BTreeMap::new();
        while let Some(batch) = batches.next_batch()? {
            named.extend(
                batch
                    .header
                    .texts
                    .iter()
                    .map(|text| (*text, batch.header.at)),
            );
            // A kill may have come between the record of a purge and the removal.
            for event in batch.events_of(|event_type| event_type == EventType::TextsPurged)? {
                if let Body::TextsPurged(purged) = event.body {
                    named.extend(purged.texts.into_iter().map(|text| (text, Timestamp(0))));
                }
            }
        }
        let mut texts = BTreeMap::new();
        for (text, last_named) in named {
            if let Some(bytes) = self.workspace.store.blob_size(BlobKind::Text, &text.0)? {
                texts.insert(text, StoredText { bytes, last_named });
            }
        }
        Ok(texts)
    }

    pub fn old_texts(&self, age: Millis) -> Result<Garbage> {
        let texts = self.texts()?;
        let mut recorder = Recorder::open(&self.workspace.store, Observer::default())?;
        let state = recorder.read_every_session()?;
        let last_named = texts
            .iter()
            .map(|(text, stored)| (*text, stored.last_named))
            .collect();
        let expired = expired_texts(state, last_named, now(), age);
        Ok(Garbage {
            bytes: expired.iter().map(|text| texts[text].bytes).sum(),
            texts: expired,
            leftovers: self.leftovers(&texts),
            worktrees: WorktreeSweep::survey(self.workspace)?.roots(),
        })
    }

    fn leftovers(&self, texts: &BTreeMap<TextRef, StoredText>) -> Vec<PathBuf> {
        let store = &self.workspace.store;
        let named = texts
            .keys()
            .map(|text| store.blob_path(BlobKind::Text, &text.0));
        let kept: BTreeSet<PathBuf> = named.chain([state_folder(store)]).collect();
        // Anything younger may belong to a process that is still at work.
        let is_abandoned =
            |path: &PathBuf| modified_at(path).is_some_and(|at| now().since(at) > Millis::DAY);
        let folders = ["tmp", "texts", "cache/state"].map(|folder| store.root().join(folder));
        let paths = folders.into_iter().flat_map(entries);
        let expired = SavedWork::all(self.workspace)
            .into_iter()
            .filter(|saved| saved.expires <= now());
        paths
            .chain(saved::unfinished(self.workspace))
            .filter(|path| !kept.contains(path) && is_abandoned(path))
            .chain(scratch::abandoned())
            .chain(kept::unused(self.workspace))
            .chain(expired.map(|saved| saved.path))
            .collect()
    }

    /// A lane's log is a second name for a text, and goes with it.
    fn remove_logs(&self, texts: &[TextRef]) {
        let going = BTreeSet::from_iter(texts);
        for log in entries(self.workspace.store.root().join("logs")).flat_map(entries) {
            let digest = fs::File::open(&log).and_then(Digest::of_reader);
            if digest.is_ok_and(|digest| going.contains(&TextRef(digest))) {
                let _ = fs::remove_file(log);
            }
        }
    }

    /// One text, by its digest, a unique beginning of that, or its path.
    pub fn named_text(&self, name: &str) -> Result<Garbage> {
        let prefix = name.rsplit('/').next().unwrap_or(name);
        let mut texts = self.texts()?;
        texts.retain(|text, _| !prefix.is_empty() && text.0.to_string().starts_with(prefix));
        match Vec::from_iter(texts)[..] {
            [(text, StoredText { bytes, .. })] => Ok(Garbage {
                texts: vec![text],
                bytes,
                leftovers: Vec::new(),
                worktrees: Vec::new(),
            }),
            [] => Err(Error::new(
                ErrorCode::NotFound,
                format!(
                    "the store has no text `{}`",
                    self.workspace.redactor.line(name, 80)
                ),
            )
            .hint("a text is named by its digest, which `lanelog show` prints")),
            _ => Err(Error::new(
                ErrorCode::AmbiguousId,
                format!("several texts begin with `{prefix}`"),
            )
            .hint("give more of the digest")),
        }
    }
}

impl AdminHandle<'_> {
    /// The purge is recorded first, so a kill leaves at worst a text that is allowed to be gone.
    pub(super) fn purge(
        &mut self,
        texts: &[TextRef],
        remove: fn(&Store, TextRef) -> std::result::Result<(), StoreError>,
    ) -> Result<()> {
        let workspace = self.workspace;
        for texts in texts.chunks(100_000) {
            let request = PurgeRequested {
                actor: workspace.actor.clone(),
                texts: texts.to_vec(),
            };
            self.recorder
                .command(workspace, Body::PurgeRequested(request))?;
            Collector { workspace }.remove_logs(texts);
            for text in texts {
                remove(&workspace.store, *text)?;
            }
        }
        Ok(())
    }

    /// Returns how the worktrees stood, with any whose work could not be saved among the kept ones.
    pub fn remove(&mut self, garbage: &Garbage) -> Result<Option<WorktreeSweep>> {
        self.purge(&garbage.texts, Store::remove_text)?;
        Snapshots::beside(&self.workspace.store).expire(0);
        let mut outcome = Ok(());
        // These go first, so that work which is saved now cannot be taken for an older file.
        for path in &garbage.leftovers {
            let lock = scratch::lock_if_abandoned(path);
            if kept::has(self.workspace, path) {
                outcome = outcome.and(kept::remove(path));
            } else if lock.is_some() || !scratch::is_named_so(path) {
                outcome = outcome.and(remove_tree(path).map_err(Error::io(path)));
            }
        }
        if garbage.worktrees.is_empty() {
            return outcome.map(|()| None);
        }
        let _removing = claim_removal(self.workspace)?;
        // Somebody may have gone to work in one since it was listed.
        let mut sweep = WorktreeSweep::survey(self.workspace)?;
        outcome.and(sweep.remove(self.workspace, &garbage.worktrees))?;
        Ok(Some(sweep))
    }
}

//! Removes texts, on record, and the files that killed processes left behind.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use lanelog_engine::internal::expired_texts;
use lanelog_events::store::{BlobKind, Store, StoreError};
use lanelog_events::{
    Body, Closed, Deliverable, Digest, EventType, Millis, PurgeRequested, Seq, Stage, TextRef,
    Timestamp, store,
};
use lanelog_system::files::native;
use lanelog_system::git::Repo;
use schemars::JsonSchema;
use serde::Serialize;

use super::AdminHandle;
use crate::recorder::{Observer, Recorder};
use crate::runtime::state_folder;
use crate::workspace::Workspace;
use crate::{Error, ErrorCode, Result, now};

/// What `gc` would remove.
#[derive(Serialize, JsonSchema)]
pub struct Garbage {
    pub texts: Vec<TextRef>,
    pub bytes: u64,
    /// Temporary files, texts that no event names, and the snapshots of other builds.
    pub leftovers: Vec<PathBuf>,
    /// Those of runs that have ended. Their branches stay.
    pub worktrees: Vec<PathBuf>,
}

struct StoredText {
    bytes: u64,
    /// When an event last named it.
    last_named: Timestamp,
}

fn entries(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

fn modified_at(path: &Path) -> Option<Timestamp> {
    Some(path.symlink_metadata().ok()?.modified().ok()?.into())
}

/// Setup's files were there before the run ended. Anything newer is a person's.
fn is_untouched(repo: &Repo, work: &Deliverable, ended: Timestamp) -> bool {
    let Ok(status) = repo.status() else {
        return false;
    };
    let is_older = |path| modified_at(&repo.root.join(native(path))).is_some_and(|at| at <= ended);
    (work.commit.is_none() || work.commit == status.head) && status.entries.keys().all(is_older)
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
            worktrees: self.finished_worktrees()?,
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
        paths
            .filter(|path| !kept.contains(path) && is_abandoned(path))
            .collect()
    }

    /// Those of runs that have ended, and that hold nothing which `HEAD` lacks.
    fn finished_worktrees(&self) -> Result<Vec<PathBuf>> {
        let mut workplaces = BTreeMap::new();
        let mut finished = Vec::new();
        let query = store::Query::of(&[EventType::RunRequested, EventType::Closed]);
        for event in self.workspace.record().events(query)? {
            let event = event?;
            match event.body {
                Body::RunRequested(terms) if terms.workplace.berth.is_some() => {
                    workplaces.insert(event.session, terms.workplace);
                }
                Body::Closed(Closed { result }) if result.stage == Stage::Done => {
                    let Some(workplace) = workplaces.remove(&event.session) else {
                        continue;
                    };
                    let repo = self.workspace.repo.at(&workplace);
                    if !repo.root.is_dir() || repo.root == self.workspace.repo.root {
                        continue;
                    }
                    self.workspace.record().load(&result)?;
                    if self.is_merged(&result.deliverable)?
                        && is_untouched(&repo, &result.deliverable, event.at)
                    {
                        finished.push(repo.root);
                    }
                }
                _ => {}
            }
        }
        Ok(finished)
    }

    fn is_merged(&self, work: &Deliverable) -> Result<bool> {
        match (&work.commit, self.workspace.repo.resolve("HEAD")?) {
            (Some(commit), Some(head)) => Ok(self.workspace.repo.has_in_history(&head, commit)?),
            _ => Ok(work.files.is_empty()),
        }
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

    pub fn remove(&mut self, garbage: &Garbage) -> Result<()> {
        self.purge(&garbage.texts, Store::remove_text)?;
        for path in &garbage.worktrees {
            self.workspace.repo.remove_worktree(path)?;
        }
        for path in &garbage.leftovers {
            let removed = if path.is_dir() {
                fs::remove_dir_all(path)
            } else {
                fs::remove_file(path)
            };
            removed.map_err(Error::io(path))?;
        }
        Ok(())
    }
}

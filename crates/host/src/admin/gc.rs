//! Removes texts, on record, and the files that killed processes left behind.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use lanelog_events::store::{BlobKind, Store, StoreError};
use lanelog_events::*;
use schemars::JsonSchema;
use serde::Serialize;

use crate::runtime::state_folder;
use crate::{Error, ErrorCode, Host, Result, now};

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

impl Host {
    /// Each text that the store still has, with its size and when an event last named it.
    fn texts(&self) -> Result<BTreeMap<TextRef, (u64, Timestamp)>> {
        let mut batches = self.record().batches(Seq(1))?;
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
        let sized = named.into_iter().map(|(text, at)| {
            Ok(self
                .store
                .blob_size(BlobKind::Text, &text.0)?
                .map(|size| (text, (size, at))))
        });
        sized.filter_map(Result::transpose).collect()
    }

    /// An agent may yet be given them, and a person may yet read the diff.
    fn texts_of_open_runs(&self) -> Result<BTreeSet<TextRef>> {
        let mut open: BTreeMap<SessionId, Vec<TextRef>> = BTreeMap::new();
        let types = [
            EventType::TaskRequested,
            EventType::ApprovalRequested,
            EventType::Closed,
            EventType::LaneDefined,
            EventType::PlanMerged,
        ];
        for event in self.record().events(store::Query::of(&types))? {
            match event? {
                Event {
                    session,
                    body: Body::Closed(closed),
                    ..
                } if closed.result.stage == Stage::Done => drop(open.remove(&session)),
                Event {
                    session,
                    body: Body::PlanMerged(_),
                    ..
                } => drop(open.remove(&session)),
                Event { session, body, .. } => open
                    .entry(session)
                    .or_default()
                    .extend(body.references().texts),
            }
        }
        Ok(open.into_values().flatten().collect())
    }

    pub fn old_texts(&self, age: Millis) -> Result<Garbage> {
        let texts = self.texts()?;
        let needed = self.texts_of_open_runs()?;
        let old = texts
            .iter()
            .filter(|(text, (_, named))| now().since(*named) >= age && !needed.contains(text));
        let kept: BTreeSet<PathBuf> = texts
            .keys()
            .map(|text| self.store.blob_path(BlobKind::Text, &text.0))
            .chain([state_folder(&self.store)])
            .collect();
        let entries = ["tmp", "texts", "cache/state"]
            .into_iter()
            .flat_map(|folder| fs::read_dir(self.store.root().join(folder)))
            .flatten()
            .flatten();
        // Anything younger may belong to a process that is still at work.
        let is_abandoned = |entry: &fs::DirEntry| {
            entry
                .metadata()
                .and_then(|file| file.modified())
                .is_ok_and(|at| now().since(at.into()) > Millis::DAY)
        };
        let worktrees = self.finished_worktrees()?;
        Ok(Garbage {
            worktrees,
            texts: old.clone().map(|(text, _)| *text).collect(),
            bytes: old.map(|(_, (size, _))| size).sum(),
            leftovers: entries
                .filter(is_abandoned)
                .map(|entry| entry.path())
                .filter(|path| !kept.contains(path))
                .collect(),
        })
    }

    /// Those of runs that have ended, unless one holds a change, or a commit that `HEAD` does not have.
    fn finished_worktrees(&self) -> Result<Vec<PathBuf>> {
        let mut own = BTreeMap::new();
        let mut finished = Vec::new();
        let head = self.repo.resolve("HEAD")?;
        for event in self.record().events(store::Query::of(&[
            EventType::RunRequested,
            EventType::Closed,
        ]))? {
            let event = event?;
            match event.body {
                Body::RunRequested(terms) if terms.workplace.berth.is_some() => {
                    drop(own.insert(event.session, terms.workplace))
                }
                Body::Closed(Closed { result }) if result.stage == Stage::Done => {
                    let Some(repo) = own
                        .remove(&event.session)
                        .map(|workplace| self.repo.at(&workplace))
                        .filter(|repo| repo.root.is_dir() && repo.root != self.repo.root)
                    else {
                        continue;
                    };
                    self.record().load(&result)?;
                    let is_merged = match (&result.deliverable.commit, &head) {
                        (Some(commit), Some(head)) => self.repo.has_in_history(head, commit)?,
                        _ => result.deliverable.files.is_empty(),
                    };
                    // Setup's files were there before the run ended. Anything newer is a person's.
                    let is_older = |path: &RepoPath| {
                        repo.root
                            .join(crate::files::native(path))
                            .symlink_metadata()
                            .and_then(|file| file.modified())
                            .is_ok_and(|at| Timestamp::from(at) <= event.at)
                    };
                    let is_untouched = || {
                        repo.status().is_ok_and(|status| {
                            status.entries.keys().all(is_older)
                                && result
                                    .deliverable
                                    .commit
                                    .as_ref()
                                    .is_none_or(|commit| status.head.as_ref() == Some(commit))
                        })
                    };
                    finished.extend((is_merged && is_untouched()).then(|| repo.root.clone()));
                }
                _ => {}
            }
        }
        Ok(finished)
    }

    /// A lane's log is a second name for a text, and goes with it.
    fn remove_logs(&self, texts: &[TextRef]) {
        let going = BTreeSet::from_iter(texts);
        let entries = |folder: PathBuf| {
            fs::read_dir(folder)
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| entry.path())
        };
        for log in entries(self.store.root().join("logs")).flat_map(entries) {
            if fs::File::open(&log)
                .and_then(Digest::of_reader)
                .is_ok_and(|digest| going.contains(&TextRef(digest)))
            {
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
            [(text, (bytes, _))] => Ok(Garbage {
                texts: vec![text],
                bytes,
                leftovers: Vec::new(),
                worktrees: Vec::new(),
            }),
            [] => Err(Error::new(
                ErrorCode::NotFound,
                format!("the store has no text `{}`", self.redactor.line(name, 80)),
            )
            .hint("a text is named by its digest, which `lanelog show` prints")),
            _ => Err(Error::new(
                ErrorCode::AmbiguousId,
                format!("several texts begin with `{prefix}`"),
            )
            .hint("give more of the digest")),
        }
    }

    /// The purge is recorded first, so a kill leaves at worst a text that is allowed to be gone.
    pub(super) fn purge(
        &mut self,
        texts: &[TextRef],
        remove: fn(&Store, TextRef) -> std::result::Result<(), StoreError>,
    ) -> Result<()> {
        for texts in texts.chunks(100_000) {
            self.command(Body::PurgeRequested(PurgeRequested {
                actor: self.actor.clone(),
                texts: texts.to_vec(),
            }))?;
            self.remove_logs(texts);
            texts
                .iter()
                .try_for_each(|text| remove(&self.store, *text))?;
        }
        Ok(())
    }

    pub fn remove(&mut self, garbage: &Garbage) -> Result<()> {
        self.purge(&garbage.texts, Store::remove_text)?;
        garbage
            .worktrees
            .iter()
            .try_for_each(|path| self.repo.remove_worktree(path))?;
        for path in &garbage.leftovers {
            if path.is_dir() {
                fs::remove_dir_all(path)
            } else {
                fs::remove_file(path)
            }
            .map_err(Error::io(path))?;
        }
        Ok(())
    }
}

//! Cuts a damaged log back to its sound beginning, keeping all that is cut.

use super::cursor::{Ending, walk};
use super::error::Context;
use super::lock::Lock;
use super::recent::RecentFacts;
use super::verify::inspect;
use super::{
    Access, BlobKind, Fault, Head, LockMode, Store, StoreError, if_present, random, segment_name,
};
use crate::{Digest, Seq, TextRef};

pub struct Salvage {
    /// The last event kept, and the chain's head there.
    pub kept: Seq,
    pub head: Digest,
    /// The folder in the store that holds the rest.
    pub moved_to: String,
    pub cause: String,
}

impl Store {
    /// Returns `None` when there is nothing to cut. Each step can be done again after a kill.
    pub fn salvage(&self) -> Result<Option<Salvage>, StoreError> {
        if Lock::existing(self)?.is_none() {
            return Ok(None);
        }
        let lock = Lock::create(self)?;
        let _held = lock.acquire(LockMode::Exclusive)?;
        let (segments, last) = self.read_end()?;
        let inspection = inspect(self, &segments, &last, None)?;
        let mut bad_facts = inspection.audit.bad_blobs(self)?;
        bad_facts.retain(|(kind, ..)| *kind == BlobKind::Fact);

        // Facts are part of the truth, so the log is sound only up to the first that is lost.
        let first_lost = bad_facts.iter().min_by_key(|(.., seq)| *seq);
        let (cut, cause) = match (first_lost, inspection.ending) {
            (Some((_, digest, seq)), _) => (
                self.head_before(*seq, &segments)?,
                StoreError::BadFact(*digest).to_string(),
            ),
            (None, Ending::Damaged(fault)) => {
                (inspection.sound, inspection.sound.damage(fault).to_string())
            }
            (None, _) => return Ok(None),
        };

        let moved_to = format!(
            "salvaged/{}-{:.8}",
            cut.seq.next(),
            random().at(&self.root)?
        );
        let folder = self.root.join(&moved_to);
        self.create_folder(&folder)?;
        self.sync_folder(&self.root.join("salvaged"))?;
        self.sync_folder(&self.root)?;
        let later = segments.iter().rev().filter(|first| **first > cut.segment);
        let later = later.map(|first| (self.segment_path(*first), segment_name(*first)));
        RecentFacts::forget(self)?;
        // A `.pieces` file stays, since it may be sound and lean on one that is not.
        let facts = bad_facts
            .iter()
            .map(|(kind, digest, _)| (self.blob_path(*kind, digest), digest.to_string()));
        for (path, name) in later.chain(facts) {
            if_present(self.disk.rename(&path, &folder.join(name))).at(&path)?;
        }
        let path = self.segment_path(cut.segment);
        self.write_whole(
            &folder.join(segment_name(cut.segment)),
            &self.read(&path)?.unwrap_or_default(),
        )?;
        self.sync_folder(&self.root.join("log"))?;
        self.disk
            .open(&path, Access::Write)
            .and_then(|file| file.truncate(cut.end).and_then(|()| file.sync()))
            .at(&path)?;
        lock.note_synced(&cut.link);
        Ok(Some(Salvage {
            kept: cut.seq,
            head: cut.link,
            moved_to,
            cause,
        }))
    }

    /// The texts that the log names, that were not purged, and that are missing or altered.
    pub fn lost_texts(&self) -> Result<Vec<TextRef>, StoreError> {
        let _held = Lock::existing(self)?
            .map(|lock| lock.acquire(LockMode::Shared))
            .transpose()?;
        let (segments, last) = self.read_end()?;
        let bad = inspect(self, &segments, &last, None)?
            .audit
            .bad_blobs(self)?;
        Ok(bad
            .into_iter()
            .filter(|(kind, ..)| *kind == BlobKind::Text)
            .map(|(_, text, _)| TextRef(text))
            .collect())
    }

    /// Moves what is left of a text to `salvaged/`.
    pub fn set_text_aside(&self, text: TextRef) -> Result<(), StoreError> {
        let path = self.blob_path(BlobKind::Text, &text.0);
        let folder = self.root.join("salvaged");
        self.create_folder(&folder)?;
        if_present(self.disk.rename(&path, &folder.join(text.0.to_string())))
            .at(&path)
            .map(drop)
    }

    /// The end of the batch before the one that starts at `seq`.
    fn head_before(&self, seq: Seq, segments: &[Seq]) -> Result<Head, StoreError> {
        let Some(&first) = segments.iter().rfind(|first| **first < seq) else {
            return Ok(Head::START);
        };
        let mut head = Head {
            seq: Seq(first.0 - 1),
            ..Head::START.at_segment(first)
        };
        let bytes = self.read(&self.segment_path(first))?.unwrap_or_default();
        walk(&bytes, &mut head, true, |_, batch| {
            Ok((batch.header.first_seq >= seq).then_some(Fault::Gap))
        })?;
        Ok(head)
    }
}

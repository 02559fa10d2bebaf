//! Checks a record's frames, chain and blobs.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::cursor::{Ending, walk};
use super::lock::Lock;
use super::{Batch, BlobKind, Damage, Fault, Head, LockMode, Record, Store, StoreError, chain};
use crate::{Body, Digest, EventType, Seq};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Verification {
    pub ok: bool,
    /// How many events are sound.
    pub events: u64,
    /// The chain's last sound link.
    /// Note it elsewhere, and `verify --head` can prove that it is still there.
    pub head: Digest,
    pub problems: Vec<Problem>,
    /// The bytes of an unfinished last batch. It was never acknowledged, so it is no problem.
    pub torn_bytes: usize,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Problem {
    pub message: String,
    pub segment: Option<String>,
    pub offset: Option<u64>,
    pub seq: Option<Seq>,
    /// The fact or text at fault, as its path in the store.
    pub blob: Option<String>,
}

impl From<Damage> for Problem {
    fn from(damage: Damage) -> Self {
        let message = damage.to_string();
        Self {
            message,
            segment: Some(damage.segment),
            offset: Some(damage.offset),
            seq: Some(damage.seq),
            blob: None,
        }
    }
}

/// Gathers, batch by batch, what else a record must hold.
#[derive(Default)]
pub struct Audit {
    /// Each blob, with the first event of the first batch that names it.
    named: BTreeMap<(BlobKind, Digest), Seq>,
    purged: BTreeSet<Digest>,
    wanted_head: Option<Digest>,
    saw_head: bool,
}

impl Audit {
    pub fn new(wanted_head: Option<Digest>) -> Self {
        Self {
            wanted_head,
            saw_head: wanted_head == Some(Head::START.link),
            ..Self::default()
        }
    }

    pub fn link(&mut self, link: Digest) {
        self.saw_head |= self.wanted_head == Some(link);
    }

    pub fn batch(&mut self, batch: &Batch) -> Result<(), StoreError> {
        self.link(batch.frame.link());
        let header = &batch.header;
        let facts = header.facts.iter().map(|fact| (BlobKind::Fact, *fact));
        let texts = header.texts.iter().map(|text| (BlobKind::Text, text.0));
        for blob in facts.chain(texts) {
            self.named.entry(blob).or_insert(batch.header.first_seq);
        }
        for event in batch.events_of(|event_type| event_type == EventType::TextsPurged)? {
            if let Body::TextsPurged(purge) = event.body {
                self.purged.extend(purge.texts.iter().map(|text| text.0));
            }
        }
        Ok(())
    }

    /// Excuses a text that a bundle says it left out.
    pub fn left_out(&mut self, text: Digest) {
        self.purged.insert(text);
    }

    fn absorb(&mut self, later: Self) {
        for (blob, seq) in later.named {
            self.named.entry(blob).or_insert(seq);
        }
        self.purged.extend(later.purged);
        self.saw_head |= later.saw_head;
    }

    /// The blobs that are missing or altered, each with the event from which it is needed.
    pub(super) fn bad_blobs(
        &self,
        record: &dyn Record,
    ) -> Result<Vec<(BlobKind, Digest, Seq)>, StoreError> {
        let mut bad = Vec::new();
        for (&(kind, digest), &seq) in &self.named {
            let is_sound = match record.blob(kind, &digest)? {
                Some(bytes) => Digest::of(&bytes) == digest,
                None => kind == BlobKind::Text && self.purged.contains(&digest),
            };
            if !is_sound {
                bad.push((kind, digest, seq));
            }
        }
        Ok(bad)
    }

    pub fn problems(&self, record: &dyn Record) -> Result<Vec<Problem>, StoreError> {
        let blobs = self
            .bad_blobs(record)?
            .into_iter()
            .map(|(kind, digest, seq)| {
                let blob = format!("{}/{digest}", kind.folder());
                let message =
                    format!("{blob}, named by the batch at event {seq}, is missing or altered");
                Problem {
                    message,
                    seq: Some(seq),
                    blob: Some(blob),
                    ..Problem::default()
                }
            });
        let head = self
            .wanted_head
            .filter(|_| !self.saw_head)
            .map(|head| Problem {
                message: format!(
                    "the chain does not contain head {head}: the log was cut short or rewritten"
                ),
                ..Problem::default()
            });
        Ok(blobs.chain(head).collect())
    }
}

/// The log's sound beginning, and what stops it.
pub(super) struct Inspection {
    pub sound: Head,
    pub ending: Ending,
    pub audit: Audit,
}

/// One segment, checked by itself. Its first link is joined to the chain afterwards.
struct InspectedSegment {
    inspection: Inspection,
    /// The digest of its content, and its link.
    first_frame: Option<(Digest, Digest)>,
}

fn inspect_segment(
    bytes: &[u8],
    first: Seq,
    is_last: bool,
    wanted: Option<Digest>,
) -> Result<InspectedSegment, StoreError> {
    let mut sound = Head {
        seq: Seq(first.0.saturating_sub(1)),
        ..Head::START.at_segment(first)
    };
    let mut audit = Audit::new(wanted);
    let mut first_frame = None;
    let ending = walk(bytes, &mut sound, is_last, |head, batch| {
        let content = batch.frame.content_digest();
        let link = batch.frame.link();
        if first_frame.is_none() {
            first_frame = Some((content, link));
        } else if chain(&head.link, &content) != link {
            return Ok(Some(Fault::Chain));
        }
        audit.batch(batch).map(|()| None)
    })?;
    Ok(InspectedSegment {
        inspection: Inspection {
            sound,
            ending,
            audit,
        },
        first_frame,
    })
}

/// Checks segments side by side. `last` is the last one's bytes, read under the lock.
pub(super) fn inspect(
    store: &Store,
    segments: &[Seq],
    last: &[u8],
    wanted: Option<Digest>,
) -> Result<Inspection, StoreError> {
    let check = |first: &Seq| {
        if Some(first) == segments.last() {
            return inspect_segment(last, *first, true, wanted);
        }
        let bytes = store.read(&store.segment_path(*first))?.unwrap_or_default();
        inspect_segment(&bytes, *first, false, wanted)
    };
    let threads = std::thread::available_parallelism()
        .map_or(1, usize::from)
        .min(8);
    let inspected: Vec<_> = std::thread::scope(|scope| {
        let shares = segments.chunks(segments.len().div_ceil(threads).max(1));
        let workers: Vec<_> = shares
            .map(|share| scope.spawn(|| share.iter().map(check).collect::<Vec<_>>()))
            .collect();
        workers
            .into_iter()
            .flat_map(|worker| worker.join().expect("checking a segment does not panic"))
            .collect()
    });

    let mut whole = Inspection {
        sound: Head::START,
        ending: Ending::Clean,
        audit: Audit::new(wanted),
    };
    for (first, segment) in segments.iter().zip(inspected) {
        if *first != whole.sound.seq.next() {
            whole.ending = Ending::Damaged(Fault::Gap);
            break;
        }
        let InspectedSegment {
            inspection,
            first_frame,
        } = segment?;
        whole.sound = whole.sound.at_segment(*first);
        match first_frame {
            Some((content, link)) if chain(&whole.sound.link, &content) != link => {
                whole.ending = Ending::Damaged(Fault::Chain);
                break;
            }
            Some(_) => whole.sound = inspection.sound,
            None => {}
        }
        whole.audit.absorb(inspection.audit);
        whole.ending = inspection.ending;
        if whole.ending != Ending::Clean {
            break;
        }
    }
    Ok(whole)
}

impl Store {
    /// The segments and the last one's bytes. The caller holds the lock.
    pub(super) fn read_end(&self) -> Result<(Vec<Seq>, Vec<u8>), StoreError> {
        let segments = self.segments()?;
        let last = segments
            .last()
            .map(|first| self.read(&self.segment_path(*first)))
            .transpose()?;
        Ok((segments, last.flatten().unwrap_or_default()))
    }
}

pub(super) fn verify(store: &Store, head: Option<Digest>) -> Result<Verification, StoreError> {
    let held = Lock::existing(store)?
        .map(|lock| lock.acquire(LockMode::Shared))
        .transpose()?;
    let (segments, last) = store.read_end()?;
    drop(held);
    let Inspection {
        sound,
        ending,
        audit,
    } = inspect(store, &segments, &last, head)?;
    let mut problems = Vec::new();
    let mut torn_bytes = 0;
    match ending {
        Ending::Clean => {}
        Ending::Torn(length) => torn_bytes = length,
        Ending::Damaged(fault) => problems.push(sound.damage(fault).into()),
    }
    problems.extend(audit.problems(store)?);
    Ok(Verification {
        ok: problems.is_empty(),
        events: sound.seq.0,
        head: sound.link,
        problems,
        torn_bytes,
    })
}

//! Reads the log's batches in order, and tells a torn tail from damage.

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::error::Context;
use super::frame::has_later_frame;
use super::lock::Lock;
use super::{
    Access, Batch, Batches, Damage, Fault, Frame, LockMode, Store, StoreError, chain, parse_frame,
    segment_name,
};
use crate::{Digest, Seq};

/// A reader notes a place this often, and its first read is twice as long.
/// Each later read is longer.
const LANDMARK_BYTES: u64 = 16 << 10;

/// The end of a batch: a place in the chain, and where to find it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub seq: Seq,
    pub link: Digest,
    pub(super) segment: Seq,
    /// Where the batch's frame starts and ends in its segment.
    pub(super) start: u64,
    pub(super) end: u64,
}

impl Head {
    /// The place before the first batch.
    pub const START: Self = Self {
        seq: Seq(0),
        link: Digest([0; 32]),
        segment: Seq(1),
        start: 0,
        end: 0,
    };

    pub(super) fn at_segment(self, segment: Seq) -> Self {
        Self {
            segment,
            start: 0,
            end: 0,
            ..self
        }
    }

    pub(super) fn damage(&self, fault: Fault) -> Damage {
        Damage {
            segment: segment_name(self.segment),
            offset: self.end,
            seq: self.seq.next(),
            fault,
        }
    }
}

/// What follows the last good frame of a segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    /// Nothing, or prepared zeros.
    Clean,
    /// This many bytes of a batch that was never synced.
    Torn(usize),
    Damaged(Fault),
}

/// Walks the frames in `bytes`, which follow `head` in its segment, and moves `head` past each.
pub(super) fn walk<'a>(
    mut bytes: &'a [u8],
    head: &mut Head,
    is_last_segment: bool,
    mut visit: impl FnMut(&Head, &Batch<'a>) -> Result<Option<Fault>, StoreError>,
) -> Result<Ending, StoreError> {
    loop {
        let frame = match parse_frame(bytes) {
            Ok(frame) => frame,
            Err(fault) => {
                return Ok(match written_length(bytes) {
                    0 => Ending::Clean,
                    length if is_last_segment && !has_later_frame(bytes) => Ending::Torn(length),
                    _ => Ending::Damaged(fault),
                });
            }
        };
        let Some(batch) = frame.try_batch()? else {
            return Ok(Ending::Damaged(Fault::Payload));
        };
        if batch.header.first_seq != head.seq.next() {
            return Ok(Ending::Damaged(Fault::Gap));
        }
        if let Some(fault) = visit(head, &batch)? {
            return Ok(Ending::Damaged(fault));
        }
        let length = frame.bytes.len();
        *head = Head {
            seq: batch.last_seq(),
            link: frame.link(),
            start: head.end,
            end: head.end + length as u64,
            ..*head
        };
        bytes = &bytes[length..];
    }
}

/// The length without trailing zeros.
fn written_length(bytes: &[u8]) -> usize {
    const ZEROS: [u8; 512] = [0; 512];
    let blank = bytes
        .rchunks(ZEROS.len())
        .take_while(|chunk| *chunk == &ZEROS[..chunk.len()])
        .map(<[u8]>::len);
    let rest = &bytes[..bytes.len() - blank.sum::<usize>()];
    rest.iter()
        .rposition(|byte| *byte != 0)
        .map_or(0, |last| last + 1)
}

pub(super) enum Role<'a> {
    /// Takes the lock for each read, and so never sees a write in progress.
    Reader,
    /// Already holds the lock. It checks the chain too, since it is about to extend it.
    Writer(&'a Lock),
}

pub(super) struct Cursor<'a> {
    store: &'a Store,
    role: Role<'a>,
    /// The end of the last frame that has been read into `buffer`.
    pub head: Head,
    /// Where the next frame would be: after `head`, or at the start of a later segment.
    pub next: Head,
    skip_before: Seq,
    /// The most that the next read takes.
    window: u64,
    buffer: Vec<u8>,
    frames: VecDeque<Range<usize>>,
    /// Set once the last segment, or damage, has been reached.
    pub ending: Option<Ending>,
}

impl<'a> Cursor<'a> {
    pub fn after(store: &'a Store, head: Head, role: Role<'a>) -> Self {
        Self {
            store,
            role,
            head,
            next: head,
            skip_before: Seq(0),
            window: u64::MAX,
            buffer: Vec::new(),
            frames: VecDeque::new(),
            ending: None,
        }
    }

    /// Starts at the batch that holds `seq`.
    pub fn from(store: &'a Store, seq: Seq) -> Result<Self, StoreError> {
        let segment = store
            .segments()?
            .into_iter()
            .rfind(|first| *first <= seq)
            .unwrap_or(Seq(1));
        let head = Head {
            seq: Seq(segment.0.saturating_sub(1)),
            ..Head::START.at_segment(segment)
        };
        let landmark = store
            .landmarks()
            .range(segment.min(seq)..seq)
            .next_back()
            .map(|(_, head)| *head);
        let head = landmark
            .filter(|landmark| store.holds(landmark))
            .unwrap_or(head);
        Ok(Self {
            skip_before: seq,
            window: 2 * LANDMARK_BYTES,
            ..Self::after(store, head, Role::Reader)
        })
    }

    /// Reads on in one segment.
    fn fill(&mut self) -> Result<(), StoreError> {
        let own_lock;
        let mut held = None;
        let lock = match self.role {
            Role::Writer(lock) => Some(lock),
            Role::Reader => {
                own_lock = Lock::existing(self.store)?;
                if let Some(lock) = &own_lock {
                    held = Some(lock.acquire(LockMode::Shared)?);
                }
                own_lock.as_ref()
            }
        };
        let segments = self.store.segments()?;
        let following = segments
            .iter()
            .copied()
            .find(|first| *first > self.next.segment);
        let path = self.store.segment_path(self.next.segment);
        let is_writer = matches!(self.role, Role::Writer(_));
        let access = if is_writer && following.is_none() {
            Access::Write
        } else {
            Access::Read
        };
        let mut file = None;
        let mut rest = 0;
        if segments.contains(&self.next.segment) {
            let opened = self.store.disk.open(&path, access).at(&path)?;
            rest = opened.size().at(&path)?.saturating_sub(self.next.end);
            self.buffer.resize(rest.min(self.window) as usize, 0);
            let read = opened
                .read_into(&mut self.buffer, self.next.end)
                .at(&path)?;
            self.buffer.truncate(read);
            file = Some(opened);
        } else {
            self.buffer.clear();
        }
        let synced = lock.and_then(Lock::synced);
        drop(held);

        let before = self.next;
        let is_whole = rest <= self.window;
        let ending = walk(
            &self.buffer,
            &mut self.next,
            following.is_none() && is_whole,
            |head, batch| {
                if head.start / LANDMARK_BYTES != head.end / LANDMARK_BYTES {
                    self.store.landmarks().insert(head.seq, *head);
                }
                if is_writer
                    && chain(&head.link, &batch.frame.content_digest()) != batch.frame.link()
                {
                    return Ok(Some(Fault::Chain));
                }
                if batch.last_seq() >= self.skip_before {
                    let start = (head.end - before.end) as usize;
                    self.frames
                        .push_back(start..start + batch.frame.bytes.len());
                }
                Ok(None)
            },
        )?;
        if self.next != before {
            self.head = self.next;
            // A writer that was killed may have left a whole batch unsynced.
            // It counts once it is synced.
            if let Some(file) =
                file.filter(|_| following.is_none() && synced != Some(self.head.link))
            {
                let last =
                    (self.head.start - before.end) as usize..(self.head.end - before.end) as usize;
                // A sync that failed has left those pages marked clean, so a writer writes them
                // again.
                if is_writer {
                    file.write(&self.buffer[last], self.head.start).at(&path)?;
                }
                file.sync().at(&path)?;
            }
        }
        match (ending, following) {
            _ if !is_whole => self.window = self.window.saturating_mul(4),
            (Ending::Clean, Some(first)) if first == self.next.seq.next() => {
                self.next = self.next.at_segment(first)
            }
            (Ending::Clean, Some(_)) => self.ending = Some(Ending::Damaged(Fault::Gap)),
            _ => self.ending = Some(ending),
        }
        Ok(())
    }
}

impl Batches for Cursor<'_> {
    fn next_batch(&mut self) -> Result<Option<Batch<'_>>, StoreError> {
        while self.frames.is_empty() && self.ending.is_none() {
            self.fill()?;
        }
        match (self.frames.pop_front(), self.ending) {
            (Some(range), _) => Frame {
                bytes: &self.buffer[range],
            }
            .batch()
            .map(Some),
            (None, Some(Ending::Damaged(fault))) => Err(self.next.damage(fault).into()),
            (None, _) => Ok(None),
        }
    }

    fn look_again(&mut self) {
        self.ending = None;
    }
}

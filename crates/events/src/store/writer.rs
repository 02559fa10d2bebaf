//! Appends batches. Many processes may do so, one hold of the lock at a time.

use super::cursor::{Cursor, Ending, Role};
use super::error::Context;
use super::frame::{HEADER_BYTES, build_frame};
use super::lock::{Held, Lock};
use super::{Access, Batch, Batches, DiskFile, Head, LockMode, Store, StoreError};
use crate::{Digest, Event, References, Refers};

/// Segments are extended with zeros ahead of use, so that most syncs need not record a new size.
/// The step grows with the segment, up to a size that a cold reader can check in microseconds.
const SMALLEST_STEP: u64 = 4 << 10;
const LARGEST_STEP: u64 = 128 << 10;
/// A writer prepares no more than this until it has written more, so a hook adds little at once.
const FIRST_STEP: u64 = 8 << 10;

pub struct Writer {
    store: Store,
    lock: Lock,
    tail: Option<Tail>,
    poisoned: bool,
    /// The bytes of all the frames that it has appended.
    written: u64,
}

/// The end of the log, as this writer last saw it.
struct Tail {
    head: Head,
    /// Where the next frame goes.
    next: Head,
    file: Box<dyn DiskFile>,
    size: u64,
}

/// One hold of the lock.
pub struct Hold<'a> {
    writer: &'a mut Writer,
    caught_up: bool,
    held: Held,
}

impl Writer {
    /// The store must exist: [`Store::key`] creates it.
    pub fn open(store: &Store) -> Result<Self, StoreError> {
        Ok(Self {
            store: store.clone(),
            lock: Lock::create(store)?,
            tail: None,
            poisoned: false,
            written: 0,
        })
    }

    pub fn hold(&mut self) -> Result<Hold<'_>, StoreError> {
        if self.poisoned {
            return Err(StoreError::Poisoned);
        }
        let held = self.lock.acquire(LockMode::Exclusive)?;
        Ok(Hold {
            writer: self,
            caught_up: false,
            held,
        })
    }
}

impl Hold<'_> {
    /// Whether the log still has this place, as it would not after being cut or replaced.
    pub fn contains(&self, head: &Head) -> bool {
        *head == Head::START || self.is_end(head) || self.writer.store.holds(head)
    }

    /// Whether nothing has been written since this writer saw `head` as the end.
    fn is_end(&self, head: &Head) -> bool {
        let Some(tail) = self.writer.tail.as_ref().filter(|tail| tail.head == *head) else {
            return false;
        };
        let mut following = [0; HEADER_BYTES];
        tail.next.end < self.writer.store.segment_bytes
            && self.held.synced == Some(head.link)
            && tail.file.read_into(&mut following, tail.next.end).is_ok()
            && following == [0; HEADER_BYTES]
    }

    /// Visits every batch after `from`, sets a torn tail aside, and returns the log's head.
    pub fn catch_up(
        &mut self,
        from: Head,
        mut visit: impl FnMut(&Batch) -> Result<(), StoreError>,
    ) -> Result<Head, StoreError> {
        if self.is_end(&from) {
            self.caught_up = true;
            return Ok(from);
        }
        let Writer {
            store, lock, tail, ..
        } = &mut *self.writer;
        *tail = None;
        let mut cursor = Cursor::after(store, from, Role::Writer(lock));
        while let Some(batch) = cursor.next_batch()? {
            visit(&batch)?;
        }
        let opened = Tail::open(store, cursor.head, cursor.next)?;
        if let Some(Ending::Torn(length)) = cursor.ending {
            opened.set_aside(store, length)?;
        }
        *tail = Some(opened);
        self.caught_up = true;
        Ok(cursor.head)
    }

    /// Appends events of one session that follow the head.
    /// When it returns, they and their facts are durable.
    pub fn append(&mut self, events: &[Event]) -> Result<Head, StoreError> {
        let Writer {
            store,
            lock,
            tail,
            poisoned,
            written,
        } = &mut *self.writer;
        let tail = tail
            .as_mut()
            .filter(|_| self.caught_up)
            .expect("a writer catches up before it appends");
        assert_eq!(
            events.first().map(|event| event.seq),
            Some(tail.head.seq.next()),
            "events follow the head"
        );
        let mut references = References::default();
        for event in events {
            event.body.refer(&mut references);
        }
        let (frame, link) = build_frame(events, &references, &tail.head.link)?;
        let recent_facts = store.put_facts(&references)?;

        // After a failed sync the kernel may drop the pages and report success next time.
        *poisoned = true;
        if tail.next.end >= store.segment_bytes {
            *tail = Tail::open(store, tail.head, tail.head.at_segment(tail.head.seq.next()))?;
        }
        let start = tail.next.end;
        let end = tail.next.end + frame.len() as u64;
        let longest_step = (*written).clamp(FIRST_STEP, LARGEST_STEP);
        *written += frame.len() as u64;
        tail.write(frame, longest_step)
            .at(&store.segment_path(tail.next.segment))?;
        *poisoned = false;

        tail.head = Head {
            seq: events[events.len() - 1].seq,
            link,
            segment: tail.next.segment,
            start,
            end,
        };
        tail.next = tail.head;
        lock.note_synced(&link);
        self.held.synced = Some(link);
        if let Some(recent_facts) = recent_facts {
            // It is only cache, and the batch is durable.
            let _ = recent_facts.save(store);
        }
        Ok(tail.head)
    }
}

impl Tail {
    fn open(store: &Store, head: Head, next: Head) -> Result<Self, StoreError> {
        let path = store.segment_path(next.segment);
        let file = store.disk.open(&path, Access::Write).at(&path)?;
        if next.end == 0 {
            store.sync_folder(&store.root.join("log"))?;
        }
        Ok(Self {
            head,
            next,
            size: file.size().at(&path)?,
            file,
        })
    }

    fn write(&mut self, mut bytes: Vec<u8>, longest_step: u64) -> std::io::Result<()> {
        let start = self.next.end;
        let length = bytes.len();
        let end = start + length as u64;
        if end > self.size {
            // Another writer may have prepared more meanwhile.
            self.size = self.file.size()?;
        }
        if end > self.size {
            self.size = (end + (end / 4).min(longest_step)).next_multiple_of(SMALLEST_STEP);
            bytes.resize((self.size - start) as usize, 0);
        }
        self.file
            .write(&bytes, start)
            .and_then(|()| self.file.sync())
            .inspect_err(|_| {
                // Nobody was told of this batch, so keep others from adopting it.
                let _ = self.file.write(&vec![0; length], start);
            })
    }

    /// A last batch that has rotted looks just like a torn one, so what is cut is kept.
    fn set_aside(&self, store: &Store, length: usize) -> Result<(), StoreError> {
        let path = store.segment_path(self.next.segment);
        let mut torn = vec![0; length];
        self.file.read_into(&mut torn, self.next.end).at(&path)?;
        let folder = store.root.join("torn");
        store.create_folder(&folder)?;
        store.write_whole(
            &folder.join(format!(
                "{}-{:.16}",
                self.head.seq.next(),
                Digest::of(&torn)
            )),
            &torn,
        )?;
        self.file
            .write(&vec![0; length], self.next.end)
            .and_then(|()| self.file.sync())
            .at(&path)
    }
}

//! Reading a record, whether it is a store or a bundle.

use std::path::PathBuf;

use super::cursor::Cursor;
use super::{Batch, BlobKind, Store, StoreError, Verification};
use crate::{Digest, Event, EventType, Refers, Seq, SessionId, TextRef};

/// Batches in order, up to the end that the record had when they were reached.
pub trait Batches {
    fn next_batch(&mut self) -> Result<Option<Batch<'_>>, StoreError>;

    /// Lets `next_batch` go on past that end, to what has been appended since.
    fn look_again(&mut self) {}
}

pub trait Record {
    /// Starts at the batch that holds `from`, or the first one after it.
    fn batches(&self, from: Seq) -> Result<Box<dyn Batches + '_>, StoreError>;

    fn blob(&self, kind: BlobKind, digest: &Digest) -> Result<Option<Vec<u8>>, StoreError>;

    /// Checks frames, chain and blobs. With `head`, also that the chain passes through it.
    fn verify(&self, head: Option<Digest>) -> Result<Verification, StoreError>;

    /// The file that holds a text, where there is such a file.
    fn text_path(&self, _text: TextRef) -> Option<PathBuf> {
        None
    }

    /// The one session that a bundle holds. Other events in it are folded, never decided again.
    fn only_session(&self) -> Option<SessionId> {
        None
    }

    /// Events that restate what stood before the first batch. Their sequence number is zero.
    fn restated(&self) -> &[Event] {
        &[]
    }
}

impl dyn Record + '_ {
    /// Loads the facts that a value names.
    pub fn load(&self, value: &(impl Refers + ?Sized)) -> Result<(), StoreError> {
        for fact in value.references().facts {
            let Some(digest) = fact.beside().filter(|_| !fact.is_loaded()) else {
                continue;
            };
            let bytes = self
                .blob(BlobKind::Fact, &digest)?
                .filter(|bytes| Digest::of(bytes) == digest);
            if !bytes.is_some_and(|bytes| fact.load(&bytes)) {
                return Err(StoreError::BadFact(digest));
            }
        }
        Ok(())
    }

    /// A text, unless it was purged or left out.
    pub fn text(&self, text: TextRef) -> Result<Option<String>, StoreError> {
        Ok(self
            .blob(BlobKind::Text, &text.0)?
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// The events that match, with their facts not yet loaded.
    pub fn events(&self, query: Query) -> Result<Events<'_>, StoreError> {
        let restated = self.restated().iter().filter(|event| {
            query.after.is_none() && query.session.is_none() && query.wants(event.body.event_type())
        });
        let pending = restated.cloned().collect::<Vec<_>>().into_iter();
        Ok(Events {
            batches: self.batches(query.after.unwrap_or_default().next())?,
            query,
            pending,
        })
    }

    /// One event, with its facts loaded.
    pub fn event(&self, seq: Seq) -> Result<Option<Event>, StoreError> {
        let query = Query {
            after: Some(Seq(seq.0.saturating_sub(1))),
            until: Some(seq),
            ..Query::default()
        };
        let event = self.events(query)?.next().transpose()?;
        if let Some(event) = &event {
            self.load(&event.body)?;
        }
        Ok(event)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Query {
    pub after: Option<Seq>,
    pub until: Option<Seq>,
    pub session: Option<SessionId>,
    /// Empty means all.
    pub types: Vec<EventType>,
}

impl Query {
    pub fn of(types: &[EventType]) -> Self {
        Self {
            types: types.to_vec(),
            ..Self::default()
        }
    }

    fn wants(&self, event_type: EventType) -> bool {
        self.types.is_empty() || self.types.contains(&event_type)
    }
}

pub struct Events<'a> {
    batches: Box<dyn Batches + 'a>,
    query: Query,
    pending: std::vec::IntoIter<Event>,
}

impl Events<'_> {
    /// Lets an exhausted iterator go on to what has been appended since.
    pub fn look_again(&mut self) {
        self.batches.look_again();
    }

    fn advance(&mut self) -> Result<Option<Event>, StoreError> {
        let query = &self.query;
        let until = self.query.until.unwrap_or(Seq::END);
        loop {
            if let Some(event) = self
                .pending
                .find(|event| query.after < Some(event.seq) && event.seq <= until)
            {
                return Ok(Some(event));
            }
            let Some(batch) = self
                .batches
                .next_batch()?
                .filter(|batch| batch.header.first_seq <= until)
            else {
                return Ok(None);
            };
            if query
                .session
                .is_none_or(|session| session == batch.header.session)
            {
                self.pending = batch
                    .events_of(|event_type| query.wants(event_type))?
                    .into_iter();
            }
        }
    }
}

impl Iterator for Events<'_> {
    type Item = Result<Event, StoreError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().transpose()
    }
}

impl Record for Store {
    fn batches(&self, from: Seq) -> Result<Box<dyn Batches + '_>, StoreError> {
        Ok(Box::new(Cursor::from(self, from)?))
    }

    fn blob(&self, kind: BlobKind, digest: &Digest) -> Result<Option<Vec<u8>>, StoreError> {
        match kind {
            BlobKind::Fact => self.read_fact(*digest),
            BlobKind::Text => self.read(&self.blob_path(kind, digest)),
        }
    }

    fn verify(&self, head: Option<Digest>) -> Result<Verification, StoreError> {
        super::verify::verify(self, head)
    }

    fn text_path(&self, text: TextRef) -> Option<PathBuf> {
        Some(self.blob_path(BlobKind::Text, &text.0))
    }
}

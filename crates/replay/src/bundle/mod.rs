//! A bundle: one session, with all that it needs to replay, in one file.
//! It is read in memory and writes nothing.

mod export;
mod file;
#[cfg(fuzzing)]
pub mod fuzz;

use std::collections::BTreeMap;

pub use export::{Texts, export};
pub use file::{BundleError, is_bundle};
use lanelog_events::store::*;
use lanelog_events::{Body, Digest, Event, Seq, SessionId};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(crate) struct Contents {
    session: SessionId,
    /// The chain's link before the first piece.
    start: Digest,
    /// Stored events that restate what stood when the session began.
    restated: Vec<Vec<u8>>,
    /// Every batch from the session's first to its last.
    pieces: Vec<Piece>,
    blobs: BTreeMap<(BlobKind, Digest), Vec<u8>>,
    /// The texts that were purged, or kept out.
    left_out: Vec<Digest>,
}

#[derive(Serialize, Deserialize)]
enum Piece {
    Own(Vec<u8>),
    /// Another session's frame, and its events that changed what this session reads.
    Outside(Vec<u8>, Vec<Seq>),
    /// The digest of a frame's content, which is all that the chain needs.
    Omitted(Digest),
}

pub struct Bundle {
    contents: Contents,
    restated: Vec<Event>,
}

impl Piece {
    fn batch(&self) -> Result<Option<Batch<'_>>, StoreError> {
        let (Self::Own(bytes) | Self::Outside(bytes, _)) = self else {
            return Ok(None);
        };
        let batch = parse_frame(bytes)
            .map_err(|_| StoreError::Undecodable {
                seq: Seq(0),
                name: "frame",
            })?
            .batch()?;
        Ok(Some(if let Self::Outside(_, visible) = self {
            batch.showing(visible)
        } else {
            batch
        }))
    }
}

struct Pieces<'a> {
    rest: std::slice::Iter<'a, Piece>,
    from: Seq,
}

impl Batches for Pieces<'_> {
    fn next_batch(&mut self) -> Result<Option<Batch<'_>>, StoreError> {
        for piece in &mut self.rest {
            if let Some(batch) = piece.batch()?
                && batch.last_seq() >= self.from
            {
                return Ok(Some(batch));
            }
        }
        Ok(None)
    }
}

impl Bundle {
    fn new(contents: Contents) -> Result<Self, StoreError> {
        let first = contents
            .pieces
            .first()
            .map(Piece::batch)
            .transpose()?
            .flatten();
        let at = first
            .ok_or(StoreError::Undecodable {
                seq: Seq(0),
                name: "bundle",
            })?
            .header
            .at;
        let event = |stored: &Vec<u8>| {
            let body = Body::from_stored(stored).ok_or(StoreError::Newer {
                writer: "a later lanelog".to_owned(),
            })?;
            Ok(Event {
                seq: Seq(0),
                session: contents.session,
                session_seq: 0,
                at,
                cause: None,
                body,
            })
        };
        Ok(Self {
            restated: contents
                .restated
                .iter()
                .map(event)
                .collect::<Result<_, StoreError>>()?,
            contents,
        })
    }

    pub fn session(&self) -> SessionId {
        self.contents.session
    }
}

impl Record for Bundle {
    fn batches(&self, from: Seq) -> Result<Box<dyn Batches + '_>, StoreError> {
        Ok(Box::new(Pieces {
            rest: self.contents.pieces.iter(),
            from,
        }))
    }

    fn blob(&self, kind: BlobKind, digest: &Digest) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(self.contents.blobs.get(&(kind, *digest)).cloned())
    }

    fn verify(&self, head: Option<Digest>) -> Result<Verification, StoreError> {
        let mut audit = Audit::new(head);
        let mut link = self.contents.start;
        let mut events = 0;
        let mut problems = Vec::new();
        audit.link(link);
        for text in &self.contents.left_out {
            audit.left_out(*text);
        }
        for piece in &self.contents.pieces {
            let batch = piece.batch()?;
            let content = match piece {
                Piece::Omitted(content) => Some(*content),
                _ => batch.as_ref().map(|batch| batch.frame.content_digest()),
            };
            let next = chain(&link, &content.unwrap_or_default());
            if let Some(batch) = &batch
                && batch.frame.link() != next
            {
                let seq = batch.header.first_seq;
                problems.push(Problem {
                    message: format!("event {seq}: {}", Fault::Chain),
                    seq: Some(seq),
                    ..Problem::default()
                });
                break;
            }
            link = next;
            audit.link(link);
            if let (Piece::Own(_), Some(batch)) = (piece, &batch) {
                audit.batch(batch)?;
                events += u64::from(batch.header.count);
            }
        }
        problems.extend(audit.problems(self)?);
        Ok(Verification {
            ok: problems.is_empty(),
            events,
            head: link,
            problems,
            torn_bytes: 0,
        })
    }

    fn only_session(&self) -> Option<SessionId> {
        Some(self.contents.session)
    }

    fn restated(&self) -> &[Event] {
        &self.restated
    }
}

//! Cuts one session out of a record.

use std::collections::BTreeMap;

use lanelog_engine::{Part, State, evolve, shared_part};
use lanelog_events::store::{BlobKind, Record, StoreError};
use lanelog_events::{Body, Digest, Refers, Seq, TextRef};
use lanelog_projections::SessionSpan;

use super::{Bundle, Contents, Piece};

/// Whether prompts and output go into a bundle.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Texts {
    Included,
    LeftOut,
}

pub fn export(
    record: &dyn Record,
    session: SessionSpan,
    texts: Texts,
) -> Result<Bundle, StoreError> {
    let mut contents = Contents {
        session: session.id,
        start: Digest::default(),
        restated: Vec::new(),
        pieces: Vec::new(),
        blobs: BTreeMap::new(),
        left_out: Vec::new(),
    };
    let mut state = State::default();
    let mut worktree = None;
    let mut batches = record.batches(Seq(1))?;
    while let Some(batch) = batches.next_batch()? {
        if batch.header.first_seq > session.last {
            break;
        }
        let mut events = batch.events()?;
        if batch.last_seq() < session.first {
            for event in &events {
                if shared_part(&event.body).is_some() {
                    evolve(&mut state, event);
                }
            }
            contents.start = batch.frame.link();
            continue;
        }
        if worktree.is_none()
            && let Some(Body::SessionStarted(started)) = events.first().map(|event| &event.body)
        {
            worktree = Some(Part::Worktree(started.worktree.clone()));
            for body in state.restate(&started.worktree) {
                contents.add_blobs(record, &body, texts)?;
                contents.restated.push(body.to_stored());
            }
        }
        let is_own = batch.header.session == session.id;
        let is_read = |part: Part| {
            part == Part::Repository || part == Part::Session(session.id) || Some(part) == worktree
        };
        events.retain(|event| is_own || shared_part(&event.body).is_some_and(is_read));
        for event in &events {
            contents.add_blobs(record, &event.body, texts)?;
        }
        let piece = if is_own {
            Piece::Own(batch.frame.bytes.to_vec())
        } else if events.is_empty() {
            Piece::Omitted(batch.frame.content_digest())
        } else {
            let visible = events.iter().map(|event| event.seq).collect();
            Piece::Outside(batch.frame.bytes.to_vec(), visible)
        };
        contents.pieces.push(piece);
    }
    Bundle::new(contents)
}

impl Contents {
    fn add_blobs(
        &mut self,
        record: &dyn Record,
        body: &Body,
        texts: Texts,
    ) -> Result<(), StoreError> {
        let references = body.references();
        for digest in references.facts.iter().filter_map(|fact| fact.beside()) {
            if !self.add_blob(record, BlobKind::Fact, digest)? {
                return Err(StoreError::BadFact(digest));
            }
        }
        for TextRef(digest) in references.texts {
            if texts == Texts::LeftOut || !self.add_blob(record, BlobKind::Text, digest)? {
                self.left_out.push(digest);
            }
        }
        Ok(())
    }

    /// False if the record lacks it, or has it altered.
    fn add_blob(
        &mut self,
        record: &dyn Record,
        kind: BlobKind,
        digest: Digest,
    ) -> Result<bool, StoreError> {
        if self.blobs.contains_key(&(kind, digest)) {
            return Ok(true);
        }
        let bytes = record.blob(kind, &digest)?;
        let Some(bytes) = bytes.filter(|bytes| Digest::of(bytes) == digest) else {
            return Ok(false);
        };
        self.blobs.insert((kind, digest), bytes);
        Ok(true)
    }
}

//! Cuts one session out of a record.

use lanelog_engine::{Part, State, evolve, shared_part};
use lanelog_events::store::{BlobKind, Record, StoreError};
use lanelog_events::*;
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
    let (restated, pieces, blobs, left_out) = Default::default();
    let mut contents = Contents {
        session: session.id,
        start: Digest::default(),
        restated,
        pieces,
        blobs,
        left_out,
    };
    let mut state = State::default();
    let mut worktree = None;
    let mut batches = record.batches(Seq(1))?;
    while let Some(batch) = batches
        .next_batch()?
        .filter(|batch| batch.header.first_seq <= session.last)
    {
        let mut events = batch.events()?;
        if batch.last_seq() < session.first {
            events
                .iter()
                .filter(|event| shared_part(&event.body).is_some())
                .for_each(|event| evolve(&mut state, event));
            contents.start = batch.frame.link();
            continue;
        }
        if let (None, Some(Body::SessionStarted(started))) =
            (&worktree, events.first().map(|event| &event.body))
        {
            worktree = Some(Part::Worktree(started.worktree.clone()));
            for body in state.restate(&started.worktree) {
                contents.add_blobs(record, &body, texts)?;
                contents.restated.push(body.to_stored());
            }
        }
        let is_own = batch.header.session == session.id;
        events.retain(|event| {
            is_own
                || shared_part(&event.body).is_some_and(|part| {
                    part == Part::Repository
                        || part == Part::Session(session.id)
                        || Some(part) == worktree
                })
        });
        events
            .iter()
            .try_for_each(|event| contents.add_blobs(record, &event.body, texts))?;
        contents.pieces.push(match batch.frame.bytes.to_vec() {
            frame if is_own => Piece::Own(frame),
            _ if events.is_empty() => Piece::Omitted(batch.frame.content_digest()),
            frame => Piece::Outside(frame, events.iter().map(|event| event.seq).collect()),
        });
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
        let facts = references
            .facts
            .iter()
            .filter_map(|fact| Some((BlobKind::Fact, fact.beside()?)));
        for (kind, digest) in
            facts.chain(references.texts.iter().map(|text| (BlobKind::Text, text.0)))
        {
            if self.blobs.contains_key(&(kind, digest)) {
                continue;
            }
            let is_wanted = kind == BlobKind::Fact || texts == Texts::Included;
            match is_wanted
                .then(|| record.blob(kind, &digest))
                .transpose()?
                .flatten()
                .filter(|bytes| Digest::of(bytes) == digest)
            {
                Some(bytes) => drop(self.blobs.insert((kind, digest), bytes)),
                None if kind == BlobKind::Text => self.left_out.push(digest),
                None => return Err(StoreError::BadFact(digest)),
            }
        }
        Ok(())
    }
}

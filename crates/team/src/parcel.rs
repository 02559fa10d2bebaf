//! Makes the pieces that take a chain up to the end of the local log. It sends nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use lanelog_events::store::{Batch, Record, Store, StoreError, internal_payload};
use lanelog_events::veil::veiled_body;
use lanelog_events::{
    Body, CloneId, Digest, Event, References, Refers, RepoPath, Rules, Seq, SessionId, Timestamp,
};
use lanelog_host::client::Client;
use lanelog_host::client::internal::{ListAuthorship, WhoAsks};
use lanelog_host::{Error, ErrorCode, Result, now};
use lanelog_projections::Views;
use lanelog_projections::internal::Queries;
use serde::Serialize;

use crate::piece::{Part, Piece, Sealed};

/// A reader unpacks a whole piece to get at one event.
const PIECE_BYTES: usize = 1 << 20;

/// What becomes of the sessions from before lanelog could share. Nobody meant those to leave.
#[derive(Clone, Copy, PartialEq)]
pub enum OlderSessions {
    AsDigests,
    LikeTheRest,
}

/// What would leave.
#[derive(Default, Serialize)]
pub struct Manifest {
    pub events: u64,
    pub sessions: BTreeSet<SessionId>,
    /// Those from before lanelog could share, which leave as digests.
    pub older_sessions: BTreeSet<SessionId>,
    pub identities: BTreeSet<String>,
    /// The changed files that its gates and turns name.
    pub files: BTreeSet<RepoPath>,
    /// The versions of files whose lines it says who wrote.
    pub traced_versions: usize,
    pub bytes: usize,
}

pub struct Parcel {
    pub(crate) pieces: Vec<Sealed>,
    pub manifest: Manifest,
    /// The chain's last event, once it has arrived.
    pub last: Seq,
}

impl Parcel {
    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    /// Each event as it would leave, read back from the bytes.
    pub fn each_event(&self, visit: &mut dyn FnMut(&Event)) -> Result<()> {
        let mut pieces = self.pieces.iter();
        let visited = pieces.try_for_each(|sealed| sealed.piece.each_event(Seq(0), visit));
        visited.map_err(|error| Error::new(ErrorCode::StoreDamaged, error))
    }
}

/// Whether a piece tells of this very log, and not of a copy that has gone its own way.
pub(crate) fn is_of_log(store: &Store, piece: &Piece) -> Result<bool> {
    let mut batches = store.batches(piece.last)?;
    let end = batches
        .next_batch()?
        .map(|batch| (batch.last_seq(), batch.frame.link()));
    Ok(end == Some((piece.last, piece.local_link)))
}

struct Packer<'a> {
    record: &'a dyn Record,
    queries: Queries<'a>,
    older: OlderSessions,
    is_older: BTreeMap<SessionId, bool>,
    /// The piece that is being filled.
    open: Piece,
    open_facts: BTreeSet<Digest>,
    open_bytes: usize,
    edited: BTreeSet<RepoPath>,
    parcel: Parcel,
}

pub(crate) fn pack(
    client: &mut Client,
    store: &Store,
    clone: CloneId,
    newest: Option<&Sealed>,
    older: OlderSessions,
) -> Result<Parcel> {
    let before = newest.map(|sealed| &sealed.piece);
    let open = Piece {
        clone,
        number: before.map_or(1, |piece| piece.number + 1),
        previous: newest.map(|sealed| sealed.digest).unwrap_or_default(),
        origin: before.map(|piece| piece.origin).unwrap_or_default(),
        last: before.map(|piece| piece.last).unwrap_or_default(),
        local_link: before.map(|piece| piece.local_link).unwrap_or_default(),
        made_at: now(),
        identity: client.execute(WhoAsks {})?.identity,
        parts: Vec::new(),
        facts: Vec::new(),
        authorship: Vec::new(),
    };
    let mut since: Option<Timestamp> = before.map(|piece| piece.made_at);
    let mut batches = store.batches(open.last.next())?;
    let mut packer = Packer {
        record: store,
        queries: Views::of_store(store).internal_queries(),
        older,
        is_older: BTreeMap::new(),
        parcel: Parcel {
            pieces: Vec::new(),
            manifest: Manifest::default(),
            last: open.last,
        },
        open,
        open_facts: BTreeSet::new(),
        open_bytes: 0,
        edited: BTreeSet::new(),
    };
    while let Some(batch) = batches.next_batch()? {
        since.get_or_insert(batch.header.at);
        if packer.open_bytes >= PIECE_BYTES {
            packer.seal()?;
        }
        packer.add(&batch)?;
    }
    if let Some(since) = since {
        let edited = &packer.edited;
        let mut versions = client.execute(ListAuthorship { edited, since })?;
        versions.retain(|version| before.is_none_or(|piece| !piece.authorship.contains(version)));
        packer.parcel.manifest.traced_versions = versions.len();
        packer.open.authorship = versions;
    }
    if !packer.open.parts.is_empty() || !packer.open.authorship.is_empty() {
        packer.seal()?;
    }
    Ok(packer.parcel)
}

impl Packer<'_> {
    fn seal(&mut self) -> Result<()> {
        let piece = Piece {
            parts: take(&mut self.open.parts),
            facts: take(&mut self.open.facts),
            authorship: take(&mut self.open.authorship),
            ..self.open.clone()
        };
        let sealed = piece.seal().ok_or_else(|| {
            let problem = format!(
                "the events up to #{} hold more than 128 MiB at once",
                self.open.last
            );
            Error::new(ErrorCode::Usage, problem)
                .hint("such a record cannot be shared; use `lanelog export`")
        })?;
        self.open.number += 1;
        self.open.previous = sealed.digest;
        self.open_facts.clear();
        self.open_bytes = 0;
        self.parcel.last = self.open.last;
        self.parcel.manifest.bytes += sealed.bytes.len();
        self.parcel
            .manifest
            .identities
            .extend(self.open.identity.clone());
        self.parcel.pieces.push(sealed);
        Ok(())
    }

    fn is_withheld(&mut self, first: &Event) -> Result<bool> {
        if self.older == OlderSessions::LikeTheRest {
            return Ok(false);
        }
        if let Some(is_older) = self.is_older.get(&first.session) {
            return Ok(*is_older);
        }
        let start = match first.body {
            Body::SessionStarted(_) => Some(first.clone()),
            _ => match self.queries.session(first.session)? {
                Some(row) => self.record.event(row.first_seq)?,
                None => None,
            },
        };
        let is_older = start.and_then(|start| start.body.rules()) < Some(Rules::SHARING);
        self.is_older.insert(first.session, is_older);
        Ok(is_older)
    }

    fn add(&mut self, batch: &Batch) -> Result<()> {
        let mut events = batch.events()?;
        if self.is_withheld(&events[0])? {
            self.parcel
                .manifest
                .older_sessions
                .insert(batch.header.session);
            self.open
                .parts
                .push(Part::Withheld(batch.frame.content_digest()));
            self.open_bytes += size_of::<Digest>();
            // Later sessions read such things as marks, and would not replay without them.
            events.retain(|event| lanelog_engine::shared_part(&event.body).is_some());
        } else {
            self.parcel.manifest.sessions.insert(batch.header.session);
        }
        for event in &mut events {
            self.record.load(&event.body)?;
            self.list(&event.body);
            event.body = veiled_body(&event.body);
        }
        for run in events.chunk_by(|one, next| one.seq.next() == next.seq) {
            self.add_frame(run, batch.header.writer)?;
        }
        if batch.header.first_seq == Seq(1) {
            self.open.origin = batch.frame.link();
        }
        self.open.last = batch.last_seq();
        self.open.local_link = batch.frame.link();
        Ok(())
    }

    fn add_frame(&mut self, events: &[Event], writer: &str) -> Result<()> {
        let mut references = References::default();
        for event in events {
            event.body.refer(&mut references);
        }
        for fact in &references.facts {
            if let Some(digest) = fact
                .beside()
                .filter(|digest| self.open_facts.insert(*digest))
            {
                let bytes = fact.bytes().ok_or(StoreError::BadFact(digest))?;
                self.open_bytes += bytes.len();
                self.open.facts.push(bytes);
            }
        }
        // No text leaves, so the frame lists none.
        references.texts.clear();
        let payload = internal_payload(events, &references, writer);
        self.open_bytes += payload.len();
        let last = events[events.len() - 1].seq;
        self.open.parts.push(Part::Batch { last, payload });
        Ok(())
    }

    fn list(&mut self, body: &Body) {
        let manifest = &mut self.parcel.manifest;
        manifest.events += 1;
        match body {
            Body::SessionStarted(started) => {
                manifest.identities.extend(started.actor.identity.clone())
            }
            Body::Delivered(delivery) => {
                manifest
                    .files
                    .extend(delivery.files.iter().map(|file| file.path.clone()));
            }
            Body::WorkObserved(observed) => {
                for file in observed
                    .stretch
                    .iter()
                    .flat_map(|stretch| stretch.files.iter())
                {
                    manifest.files.insert(file.path.clone());
                    self.edited.insert(file.path.clone());
                }
            }
            _ => {}
        }
    }
}

//! One batch of events as bytes. A batch is a single frame, so it is on disk whole or not at all.

use serde::{Deserialize, Serialize, Serializer};

use super::{Fault, StoreError};
use crate::layout::write_onto;
use crate::{
    Body, Digest, Event, EventType, LAYOUT, RELEASE, References, Rules, Seq, SessionId, TextRef,
    Timestamp, decode, encode,
};

/// The version of the frame's layout.
pub const FORMAT: u8 = 1;

/// The first byte never occurs in UTF-8, so no text inside a frame can look like the start of one.
const MAGIC: [u8; 3] = [0xF7, b'L', b'L'];
pub(super) const HEADER_BYTES: usize = 48;
const MAX_PAYLOAD_BYTES: usize = 64 << 20;

/// The next link of the chain.
pub fn chain(previous: &Digest, content: &Digest) -> Digest {
    let mut both = [0; 64];
    both[..32].copy_from_slice(&previous.0);
    both[32..].copy_from_slice(&content.0);
    Digest::of(&both)
}

/// What a batch says about itself. All its events are in one session and share one time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header<'a> {
    pub first_seq: Seq,
    pub count: u32,
    pub session: SessionId,
    pub first_session_seq: u64,
    pub at: Timestamp,
    /// The release whose rules made its decisions.
    pub writer: &'a str,
    pub facts: Vec<Digest>,
    pub texts: Vec<TextRef>,
}

/// One event in a frame. Internal: it is public for the registry of layouts.
#[doc(hidden)]
#[derive(Serialize, Deserialize)]
pub struct Entry<'a> {
    code: u16,
    /// The layout of its data.
    version: u8,
    /// How many events back its cause is. Zero for an input.
    cause: u32,
    #[serde(serialize_with = "as_bytes")]
    data: &'a [u8],
}

impl Entry<'_> {
    /// `None` if only a newer release can read it.
    fn event_type(&self) -> Option<EventType> {
        EventType::from_code(self.code).filter(|_| self.version <= LAYOUT)
    }
}

fn as_bytes<S: Serializer>(bytes: &&[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

/// A frame whose checksums hold.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub bytes: &'a [u8],
}

impl<'a> Frame<'a> {
    pub fn link(&self) -> Digest {
        Digest(std::array::from_fn(|index| self.bytes[8 + index]))
    }

    pub fn content_digest(&self) -> Digest {
        Digest::of(&self.bytes[HEADER_BYTES..])
    }

    pub fn batch(self) -> Result<Batch<'a>, StoreError> {
        self.try_batch()?.ok_or(StoreError::Undecodable {
            seq: Seq(0),
            name: "batch",
        })
    }

    pub(super) fn try_batch(self) -> Result<Option<Batch<'a>>, StoreError> {
        if self.bytes[3] != FORMAT {
            return Err(StoreError::Newer {
                writer: format!("a lanelog with log format {}", self.bytes[3]),
            });
        }
        let read = postcard::take_from_bytes::<Header>(&self.bytes[HEADER_BYTES..]).ok();
        let read = read.filter(|(header, _)| {
            header.count > 0 && header.first_seq.0 > 0 && header.first_seq < Seq::END
        });
        Ok(read.map(|(header, entries)| Batch {
            frame: self,
            header,
            entries,
            visible: None,
        }))
    }
}

fn word(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes(std::array::from_fn(|index| bytes[at + index]))
}

fn starts_with_header(bytes: &[u8]) -> bool {
    bytes.len() >= HEADER_BYTES
        && bytes.starts_with(&MAGIC)
        && crc32fast::hash(&bytes[..44]) == word(bytes, 44)
}

/// Reads the frame at the start of `bytes`.
pub fn parse_frame(bytes: &[u8]) -> Result<Frame<'_>, Fault> {
    if !starts_with_header(bytes) {
        return Err(if bytes.len() < HEADER_BYTES {
            Fault::Cut
        } else {
            Fault::Header
        });
    }
    let bytes = bytes
        .get(..HEADER_BYTES + word(bytes, 4) as usize)
        .ok_or(Fault::Cut)?;
    if crc32fast::hash(&bytes[HEADER_BYTES..]) != word(bytes, 40) {
        return Err(Fault::Checksum);
    }
    Ok(Frame { bytes })
}

/// Whether another batch was begun after the bad frame at the start of `bytes`.
pub(super) fn has_later_frame(bytes: &[u8]) -> bool {
    memchr::memmem::find_iter(bytes, &MAGIC).any(|at| at > 0 && starts_with_header(&bytes[at..]))
}

/// Frames events that follow one another in one session. Returns the bytes and the new link.
pub(super) fn build_frame(
    events: &[Event],
    references: &References,
    previous: &Digest,
) -> Result<(Vec<u8>, Digest), StoreError> {
    seal(unsealed_frame(events, references, RELEASE), previous)
}

/// What a frame of these events holds after its first bytes.
#[doc(hidden)]
pub fn internal_payload(events: &[Event], references: &References, writer: &str) -> Vec<u8> {
    unsealed_frame(events, references, writer).split_off(HEADER_BYTES)
}

#[doc(hidden)]
pub fn internal_frame(payload: &[u8], previous: &Digest) -> Result<Vec<u8>, StoreError> {
    let unsealed = [&[0; HEADER_BYTES], payload].concat();
    Ok(seal(unsealed, previous)?.0)
}

fn unsealed_frame(events: &[Event], references: &References, writer: &str) -> Vec<u8> {
    let first = &events[0];

    let header = Header {
        first_seq: first.seq,
        count: events.len() as u32,
        session: first.session,
        first_session_seq: first.session_seq,
        at: first.at,
        writer,
        facts: distinct(
            references
                .facts
                .iter()
                .filter_map(|fact| fact.beside())
                .collect(),
        ),
        texts: distinct(references.texts.clone()),
    };
    let mut bytes = Vec::with_capacity(256 * (events.len() + 1));
    let mut data = Vec::with_capacity(1024);
    bytes.resize(HEADER_BYTES, 0);
    bytes = write_onto(bytes, &header);
    for event in events {
        let (code, version) = event.body.event_type().code();
        let cause = event
            .cause
            .map_or(0, |cause| (event.seq.0 - cause.0) as u32);
        data.clear();
        data = event.body.write_onto(data);
        bytes = write_onto(
            bytes,
            &Entry {
                code,
                version,
                cause,
                data: &data,
            },
        );
    }

    bytes
}

fn seal(mut bytes: Vec<u8>, previous: &Digest) -> Result<(Vec<u8>, Digest), StoreError> {
    let (front, payload) = bytes.split_at_mut(HEADER_BYTES);
    if payload.len() > MAX_PAYLOAD_BYTES {
        return Err(StoreError::TooLarge(payload.len()));
    }
    let link = chain(previous, &Digest::of(payload));
    front[..3].copy_from_slice(&MAGIC);
    front[3] = FORMAT;
    front[4..8].copy_from_slice(&(payload.len() as u32).to_le_bytes());
    front[8..40].copy_from_slice(&link.0);
    front[40..44].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
    let checksum = crc32fast::hash(&front[..44]);
    front[44..].copy_from_slice(&checksum.to_le_bytes());
    Ok((bytes, link))
}

fn distinct<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items.dedup();
    items
}

/// The events appended in one hold of the lock. They are decoded only on request.
pub struct Batch<'a> {
    pub frame: Frame<'a>,
    pub header: Header<'a>,
    entries: &'a [u8],
    visible: Option<&'a [Seq]>,
}

impl<'a> Batch<'a> {
    pub fn last_seq(&self) -> Seq {
        Seq(self.header.first_seq.0 + u64::from(self.header.count) - 1)
    }

    /// Hides all but these events. A bundle shows only what touched its session.
    pub fn showing(self, visible: &'a [Seq]) -> Self {
        Self {
            visible: Some(visible),
            ..self
        }
    }

    pub fn events(&self) -> Result<Vec<Event>, StoreError> {
        self.events_of(|_| true)
    }

    /// Decodes the events whose type passes the filter. Their facts are not loaded.
    pub fn events_of(&self, wanted: impl Fn(EventType) -> bool) -> Result<Vec<Event>, StoreError> {
        let Header {
            first_seq,
            count,
            session,
            first_session_seq,
            at,
            writer,
            ..
        } = self.header;
        let newer = || StoreError::Newer {
            writer: format!("lanelog {}", crate::text::line(writer, 40)),
        };
        let mut events = Vec::new();
        let mut rest = self.entries;
        for index in 0..u64::from(count) {
            let seq = Seq(first_seq.0 + index);
            let entry: Entry;
            (entry, rest) = postcard::take_from_bytes(rest)
                .map_err(|_| StoreError::Undecodable { seq, name: "event" })?;
            let event_type = entry.event_type().ok_or_else(newer)?;
            if !wanted(event_type) || self.visible.is_some_and(|visible| !visible.contains(&seq)) {
                continue;
            }
            let body = Body::decode(event_type, entry.version, entry.data).ok_or_else(|| {
                StoreError::Undecodable {
                    seq,
                    name: event_type.word(),
                }
            })?;
            if body.rules() > Some(Rules::CURRENT) {
                return Err(newer());
            }
            let cause = (entry.cause > 0).then(|| Seq(seq.0.saturating_sub(entry.cause.into())));
            events.push(Event {
                seq,
                session,
                session_seq: first_session_seq.saturating_add(index),
                at,
                cause,
                body,
            });
        }
        Ok(events)
    }
}

impl Body {
    /// Its type, version and data, as one stored value. This is how a bundle restates state.
    pub fn to_stored(&self) -> Vec<u8> {
        let (code, version) = self.event_type().code();
        encode(&Entry {
            code,
            version,
            cause: 0,
            data: &self.write_onto(Vec::new()),
        })
    }

    pub fn from_stored(bytes: &[u8]) -> Option<Self> {
        let entry: Entry = decode(bytes)?;
        Self::decode(entry.event_type()?, entry.version, entry.data)
    }
}

//! A piece of a clone's chain, and its bytes. `docs/log-format.md` has the layout.

use std::collections::BTreeMap;
use std::io::Read;

use lanelog_events::store::{StoreError, internal_frame, parse_frame};
use lanelog_events::{CloneId, Digest, Event, Refers, Seq, Timestamp, decode, encode, text};
use lanelog_host::client::internal::Authorship;
use serde::{Deserialize, Serialize};

const MAGIC: &[u8] = b"lanelog piece\n";
const VERSION: u8 = 1;
/// Unpacked. A piece ends with the batch that takes it past a mebibyte.
const LARGEST: usize = 128 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct Piece {
    pub clone: CloneId,
    /// From 1.
    pub number: u64,
    /// The digest of the piece before it. All zeros in the first.
    pub previous: Digest,
    /// The first link of its clone's own log, which a copy of that clone has too.
    pub origin: Digest,
    /// The chain's last event so far, and the link of the clone's own log there.
    pub last: Seq,
    pub local_link: Digest,
    pub made_at: Timestamp,
    /// The git identity of who pushed it, by their own word.
    pub identity: Option<String>,
    pub parts: Vec<Part>,
    /// All that its events name, so that it needs no other piece.
    pub facts: Vec<Vec<u8>>,
    pub authorship: Vec<Authorship>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Part {
    /// The payload of a frame of veiled events.
    Batch { last: Seq, payload: Vec<u8> },
    /// The digest of a frame that stays on its machine.
    Withheld(Digest),
}

/// A piece with its bytes.
pub struct Sealed {
    pub piece: Piece,
    pub bytes: Vec<u8>,
    pub digest: Digest,
}

#[derive(Debug, thiserror::Error)]
pub enum PieceError {
    #[error("it was written by {0}, and needs a newer lanelog")]
    Newer(String),
    #[error("it is damaged: {0}")]
    Damaged(String),
}

fn damaged(how: impl std::fmt::Display) -> PieceError {
    PieceError::Damaged(text::line(&how.to_string(), 200))
}

impl From<StoreError> for PieceError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Newer { writer } => Self::Newer(writer),
            error => damaged(error),
        }
    }
}

impl Piece {
    /// `None` if it is too large for a reader to take.
    pub fn seal(self) -> Option<Sealed> {
        let unpacked = Some(encode(&self)).filter(|unpacked| unpacked.len() <= LARGEST)?;
        let packed = zstd::bulk::compress(&unpacked, 3).ok()?;
        let bytes = [MAGIC, &[VERSION], &packed].concat();
        Some(Sealed {
            piece: self,
            digest: Digest::of(&bytes),
            bytes,
        })
    }

    pub fn read(bytes: &[u8]) -> Result<Self, PieceError> {
        let rest = bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first);
        let (&version, packed) = rest.ok_or_else(|| damaged("this is no piece of a record"))?;
        if version != VERSION {
            return Err(PieceError::Newer(format!(
                "a lanelog with piece format {version}"
            )));
        }
        let mut unpacked = Vec::new();
        zstd::Decoder::new(packed)
            .and_then(|decoder| decoder.take(LARGEST as u64 + 1).read_to_end(&mut unpacked))
            .map_err(damaged)?;
        if unpacked.len() > LARGEST {
            return Err(damaged("a piece holds at most 128 MiB"));
        }
        decode(&unpacked).ok_or_else(|| damaged("a piece cannot be unpacked"))
    }

    /// Visits each event with its facts loaded, and fails unless all of them follow this one.
    pub fn each_event(&self, after: Seq, visit: &mut dyn FnMut(&Event)) -> Result<(), PieceError> {
        let facts = BTreeMap::from_iter(self.facts.iter().map(|fact| (Digest::of(fact), fact)));
        let mut reached = after;
        for part in &self.parts {
            let Part::Batch { last, payload } = part else {
                continue;
            };
            let frame = internal_frame(payload, &self.previous)?;
            let batch = parse_frame(&frame).map_err(damaged)?.batch()?;
            if batch.header.first_seq <= reached || batch.last_seq() != *last {
                return Err(damaged("its events are out of order"));
            }
            reached = *last;
            for event in batch.events()? {
                for fact in event.body.references().facts {
                    let bytes = fact.beside().and_then(|digest| facts.get(&digest));
                    if !bytes.is_some_and(|bytes| fact.load(bytes)) {
                        return Err(damaged(format!("event {} lacks a fact", event.seq)));
                    }
                }
                visit(&event);
            }
        }
        if reached > self.last || self.last >= Seq::END {
            return Err(damaged("its events are out of order"));
        }
        Ok(())
    }
}

impl Sealed {
    pub fn open(bytes: Vec<u8>) -> Result<Self, PieceError> {
        Ok(Self {
            piece: Piece::read(&bytes)?,
            digest: Digest::of(&bytes),
            bytes,
        })
    }
}

#[cfg(test)]
mod tests {
    use lanelog_events::{Oid, RepoPath, SessionId, TurnId};
    use lanelog_host::client::internal::AuthoredLines;

    use super::*;

    fn sample() -> Piece {
        let digest = |word: &str| Digest::of(word.as_bytes());
        let turn = TurnId {
            session: SessionId::from_digest(&digest("session")),
            number: 2,
        };
        Piece {
            clone: CloneId::from_digest(&digest("clone")),
            number: 3,
            previous: digest("previous"),
            origin: digest("origin"),
            last: Seq(9),
            local_link: digest("link"),
            made_at: Timestamp(5),
            identity: Some("Tester".to_owned()),
            parts: vec![
                Part::Withheld(digest("old")),
                Part::Batch {
                    last: Seq(9),
                    payload: vec![1],
                },
            ],
            facts: vec![vec![2]],
            authorship: vec![Authorship {
                path: RepoPath::new("a.rs"),
                blob: Oid::new("ab"),
                since: Timestamp(4),
                ranges: vec![AuthoredLines {
                    first: 6,
                    count: 7,
                    turn: Some(turn),
                }],
            }],
        }
    }

    #[test]
    fn a_change_of_the_layout_needs_another_version() {
        let layout = format!("{VERSION} {:.16}", Digest::of_value(&sample()));
        assert_eq!(layout, "1 6a163c629f37bbb1");
    }

    #[test]
    fn a_piece_that_unpacks_to_too_much_is_refused() {
        let packed = zstd::encode_all(std::io::repeat(0).take(LARGEST as u64 + 2), 1).unwrap();
        let error = Piece::read(&[MAGIC, &[VERSION], &packed].concat())
            .err()
            .unwrap();
        assert!(error.to_string().contains("at most 128 MiB"));
    }

    #[test]
    fn a_payload_that_is_no_batch_is_damage() {
        let error = sample().each_event(Seq(0), &mut |_| {});
        assert!(matches!(error, Err(PieceError::Damaged(_))));
    }
}

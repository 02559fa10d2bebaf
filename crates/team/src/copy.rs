//! A clone's chain on this machine. Only a pull adds to it, and no gate reads it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use lanelog_events::store::{
    Batch, Batches, BlobKind, Frame, Problem, Record, StoreError, Verification, if_present,
    internal_frame,
};
use lanelog_events::{CloneId, Digest, RepoPath, Seq, Timestamp, decode, encode, text};
use lanelog_host::client::internal::Authorship;
use lanelog_host::{Error, Result};
use lanelog_projections::Views;
use lanelog_system::files::{create_private_folder, write_whole};
use serde::{Deserialize, Serialize};

use crate::piece::{Part, Piece, PieceError, Sealed};

const ABOUT_FILE: &str = "about.json";

/// Whose record it is.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Teammate {
    pub clone: CloneId,
    /// By their own word.
    pub identity: Option<String>,
}

impl fmt::Display for Teammate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.identity {
            Some(identity) => write!(f, "{} (clone {})", text::line(identity, 100), self.clone),
            None => write!(f, "clone {}", self.clone),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct About {
    #[serde(flatten)]
    pub teammate: Teammate,
    /// Who answers for its pieces, such as `signed by …`. One entry for each that occurs.
    pub vouchers: BTreeSet<String>,
    pub pushed_at: Option<Timestamp>,
    /// What the newest pull found wrong with the chain.
    pub problem: Option<String>,
    /// The number of the last piece that a pull has taken, and what the place calls it.
    pub(crate) pulled: Option<(u64, String)>,
}

pub struct PulledCopy {
    pub about: About,
    folder: PathBuf,
    /// The chain's last event at each piece.
    ends: Vec<Seq>,
    last_read: Mutex<Option<Arc<Piece>>>,
}

pub(crate) fn names_in(folder: &Path) -> Result<Vec<String>> {
    let entries = if_present(fs::read_dir(folder)).map_err(Error::io(folder))?;
    let entries = entries.into_iter().flatten().flatten();
    let mut names =
        Vec::from_iter(entries.filter_map(|entry| entry.file_name().into_string().ok()));
    names.sort();
    Ok(names)
}

pub(crate) fn put(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    create_private_folder(folder).map_err(Error::io(folder))?;
    Ok(write_whole(path, bytes, 0o600)?)
}

fn piece_name(number: usize, last: Seq) -> String {
    format!("{number:010}-{last}")
}

impl PulledCopy {
    pub fn is_at(folder: &Path) -> bool {
        folder.join(ABOUT_FILE).is_file()
    }

    /// One that is not there yet is empty. Its folder's name is its clone's id.
    pub fn open(folder: &Path) -> Result<Self> {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let clone = name
            .parse()
            .map_err(|problem| Error::io(folder)(std::io::Error::other(problem)))?;
        let about = fs::read(folder.join(ABOUT_FILE)).ok();
        let about = about.and_then(|about| serde_json::from_slice(&about).ok());
        let mut ends = Vec::new();
        for name in names_in(&folder.join("pieces"))? {
            let last = name.split_once('-').and_then(|(_, last)| last.parse().ok());
            ends.extend(last.filter(|last| name == piece_name(ends.len() + 1, *last)));
        }
        Ok(Self {
            about: about.unwrap_or(About {
                teammate: Teammate {
                    clone,
                    identity: None,
                },
                vouchers: BTreeSet::new(),
                pushed_at: None,
                problem: None,
                pulled: None,
            }),
            folder: folder.to_owned(),
            ends,
            last_read: Mutex::default(),
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn last(&self) -> Seq {
        self.ends.last().copied().unwrap_or_default()
    }

    pub fn views(&self) -> Views<'_> {
        Views::internal_kept_in(self, self.views_file())
    }

    pub(crate) fn views_file(&self) -> PathBuf {
        self.folder.join("cache/views.sqlite")
    }

    pub(crate) fn length(&self) -> u64 {
        self.ends.len() as u64
    }

    fn piece_path(&self, index: usize) -> PathBuf {
        self.folder
            .join("pieces")
            .join(piece_name(index + 1, self.ends[index]))
    }

    fn piece_bytes(&self, index: usize) -> std::result::Result<Vec<u8>, StoreError> {
        let path = self.piece_path(index);
        fs::read(&path).map_err(|source| StoreError::Io { path, source })
    }

    /// All zeros for number 0.
    pub(crate) fn digest_of(&self, number: u64) -> Result<Digest> {
        let index = (number as usize).checked_sub(1);
        let bytes = index.map(|index| self.piece_bytes(index)).transpose()?;
        Ok(bytes.map(|bytes| Digest::of(&bytes)).unwrap_or_default())
    }

    fn piece(&self, index: usize) -> std::result::Result<Arc<Piece>, StoreError> {
        let mut last_read = self.last_read.lock().expect("no holder of the lock panics");
        if let Some(piece) = last_read
            .as_ref()
            .filter(|piece| piece.number == index as u64 + 1)
        {
            return Ok(piece.clone());
        }
        let piece = Piece::read(&self.piece_bytes(index)?).map_err(|error| StoreError::Io {
            path: self.piece_path(index),
            source: std::io::Error::other(error),
        })?;
        Ok(last_read.insert(Arc::new(piece)).clone())
    }

    /// Fails unless a piece is sound, and is the next after the one with this number and digest.
    pub(crate) fn check(
        &self,
        piece: &Piece,
        (number, digest): (u64, Digest),
    ) -> std::result::Result<(), PieceError> {
        if (piece.clone, piece.number, piece.previous)
            != (self.about.teammate.clone, number + 1, digest)
        {
            let how = format!("piece {} does not follow the one before it", number + 1);
            return Err(PieceError::Damaged(how));
        }
        let before = (number as usize)
            .checked_sub(1)
            .map(|index| self.ends[index]);
        piece.each_event(before.unwrap_or_default(), &mut |_| {})
    }

    /// The piece's own file comes last, so a kill leaves it whole or absent.
    pub(crate) fn append(&mut self, sealed: &Sealed) -> Result<()> {
        let piece = &sealed.piece;
        for fact in &piece.facts {
            put(&self.fact_path(&Digest::of(fact)), fact)?;
        }
        let mut by_path = BTreeMap::<&RepoPath, Vec<&Authorship>>::new();
        for version in &piece.authorship {
            by_path.entry(&version.path).or_default().push(version);
        }
        for (path, newer) in by_path {
            let known = self.authorship(path);
            let versions = known
                .iter()
                .chain(newer)
                .map(|version| (&version.blob, version));
            let versions = Vec::from_iter(BTreeMap::from_iter(versions).into_values());
            put(&self.authorship_path(path), encode(&versions))?;
        }
        self.ends.push(piece.last);
        let path = self.piece_path(self.ends.len() - 1);
        put(&path, &sealed.bytes)?;
        File::open(&path)
            .and_then(|file| file.sync_all())
            .map_err(Error::io(&path))
    }

    pub(crate) fn save_about(&self) -> Result<()> {
        put(
            &self.folder.join(ABOUT_FILE),
            serde_json::json!(self.about).to_string(),
        )
    }

    /// Only for this clone's own chain, whose end may never have arrived.
    pub(crate) fn cut_to(&mut self, length: u64) -> Result<()> {
        let cache = self.folder.join("cache");
        if_present(fs::remove_dir_all(&cache)).map_err(Error::io(&cache))?;
        *self
            .last_read
            .get_mut()
            .expect("no holder of the lock panics") = None;
        while self.length() > length {
            let path = self.piece_path(self.ends.len() - 1);
            fs::remove_file(&path).map_err(Error::io(&path))?;
            self.ends.pop();
        }
        Ok(())
    }

    fn fact_path(&self, digest: &Digest) -> PathBuf {
        self.folder.join("facts").join(digest.to_string())
    }

    fn authorship_path(&self, path: &RepoPath) -> PathBuf {
        self.folder
            .join("authorship")
            .join(Digest::of_value(path).to_string())
    }

    /// Of each version of a file that its clone has told of.
    pub(crate) fn authorship(&self, path: &RepoPath) -> Vec<Authorship> {
        let bytes = fs::read(self.authorship_path(path)).unwrap_or_default();
        decode(&bytes).unwrap_or_default()
    }
}

struct Reading<'a> {
    copy: &'a PulledCopy,
    from: Seq,
    next_piece: usize,
    piece: Option<Arc<Piece>>,
    next_part: usize,
    frame: Vec<u8>,
}

impl Batches for Reading<'_> {
    fn next_batch(&mut self) -> std::result::Result<Option<Batch<'_>>, StoreError> {
        loop {
            let piece = self.piece.clone();
            let Some(piece) = piece.filter(|piece| self.next_part < piece.parts.len()) else {
                if self.next_piece == self.copy.ends.len() {
                    return Ok(None);
                }
                self.piece = Some(self.copy.piece(self.next_piece)?);
                self.next_piece += 1;
                self.next_part = 0;
                continue;
            };
            self.next_part += 1;
            if let Part::Batch { last, payload } = &piece.parts[self.next_part - 1]
                && *last >= self.from
            {
                self.frame = internal_frame(payload, &piece.previous)?;
                return Frame { bytes: &self.frame }.batch().map(Some);
            }
        }
    }
}

impl Record for PulledCopy {
    fn batches(&self, from: Seq) -> std::result::Result<Box<dyn Batches + '_>, StoreError> {
        Ok(Box::new(Reading {
            copy: self,
            from,
            next_piece: self.ends.partition_point(|last| *last < from),
            piece: None,
            next_part: 0,
            frame: Vec::new(),
        }))
    }

    fn blob(
        &self,
        kind: BlobKind,
        digest: &Digest,
    ) -> std::result::Result<Option<Vec<u8>>, StoreError> {
        if kind == BlobKind::Text {
            return Ok(None);
        }
        let path = self.fact_path(digest);
        if_present(fs::read(&path)).map_err(|source| StoreError::Io { path, source })
    }

    fn verify(&self, head: Option<Digest>) -> std::result::Result<Verification, StoreError> {
        let mut sound = (0, Digest::default());
        let mut events = 0;
        let mut has_head = head.is_none();
        let mut problem = None;
        for index in 0..self.ends.len() {
            let sealed = Sealed::open(self.piece_bytes(index)?);
            match sealed.and_then(|sealed| self.check(&sealed.piece, sound).map(|()| sealed)) {
                Ok(sealed) => {
                    sound = (sealed.piece.number, sealed.digest);
                    events = sealed.piece.last.0;
                    has_head |= head == Some(sealed.digest);
                }
                Err(error) => {
                    problem = Some(format!("piece {}: {error}", index + 1));
                    break;
                }
            }
        }
        let lacks_head = || (!has_head).then(|| "the chain does not contain that head".to_owned());
        let problem = problem.or_else(lacks_head);
        Ok(Verification {
            ok: problem.is_none(),
            events,
            head: sound.1,
            problems: Vec::from_iter(problem.map(|message| Problem {
                message,
                ..Problem::default()
            })),
            torn_bytes: 0,
        })
    }
}

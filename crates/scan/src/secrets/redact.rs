//! Keeps secrets' values out of all that is stored or shown.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, RwLock};

use lanelog_events::{Key, text};

use super::remembered::Remembered;
use super::{Material, scan};

/// A shorter value would match ordinary words.
pub(super) const TAIL: usize = 6;

/// A set of values that can be found in text, and added to at any time.
///
/// Tokens share their beginnings, so values are filed by their ends.
#[derive(Default)]
pub struct KnownValues {
    values: HashSet<Vec<u8>>,
    lengths_by_tail: HashMap<[u8; TAIL], Vec<usize>>,
    /// Whether any value ends in these two bytes, which spares most places the lookup.
    last_pairs: Vec<bool>,
}

fn pair_index(tail: &[u8; TAIL]) -> usize {
    usize::from(u16::from_le_bytes([tail[TAIL - 2], tail[TAIL - 1]]))
}

impl KnownValues {
    pub fn has(&self, value: &[u8]) -> bool {
        self.values.contains(value)
    }

    pub fn add(&mut self, value: &[u8]) {
        let Some(tail) = value
            .last_chunk()
            .filter(|_| self.values.insert(value.to_vec()))
        else {
            return;
        };
        self.last_pairs.resize(1 << 16, false);
        self.last_pairs[pair_index(tail)] = true;
        let lengths = self.lengths_by_tail.entry(*tail).or_default();
        if !lengths.contains(&value.len()) {
            lengths.push(value.len());
        }
    }

    pub fn find(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for end in (TAIL..=bytes.len()).take_while(|_| !self.values.is_empty()) {
            let tail = bytes[..end]
                .last_chunk()
                .filter(|tail| self.last_pairs[pair_index(tail)]);
            let lengths = tail
                .and_then(|tail| self.lengths_by_tail.get(tail))
                .into_iter()
                .flatten();
            let places = lengths.filter_map(|length| Some(end.checked_sub(*length)?..end));
            found.extend(places.filter(|place| self.values.contains(&bytes[place.clone()])));
        }
        found
    }
}

/// Replaces what the scanner matches, and every value that this process or its store has learned to be
/// a secret.
#[derive(Clone)]
pub struct Redactor {
    key: Key,
    known: Arc<RwLock<KnownValues>>,
    /// The file of what earlier processes have learned. It is read when it is first needed.
    memory: Option<Arc<(PathBuf, OnceLock<RwLock<Remembered>>)>>,
    is_for_patch: bool,
}

impl Redactor {
    pub fn new(key: Key) -> Self {
        Self {
            key,
            known: Arc::default(),
            memory: None,
            is_for_patch: false,
        }
    }

    /// From here on it keeps what it learns in this file, as digests, and knows what is there.
    pub fn remembering_in(self, file: PathBuf) -> Self {
        Self {
            memory: Some(Arc::new((file, OnceLock::new()))),
            ..self
        }
    }

    /// It leaves each line's sign alone, although a `+` looks like a part of the base64 behind it.
    pub fn for_patch(&self) -> Self {
        Self {
            is_for_patch: true,
            ..self.clone()
        }
    }

    fn remembered(&self) -> Option<&RwLock<Remembered>> {
        let (file, loaded) = self.memory.as_deref()?;
        Some(loaded.get_or_init(|| RwLock::new(Remembered::load(file, &self.key))))
    }

    /// Each line of a value is learned by itself, since output may wrap or indent them.
    pub fn learn(&self, value: &[u8]) {
        let mut known = self.known.write().expect("no holder of the lock panics");
        let lines = value.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
        for line in lines.filter(|line| !line.starts_with(b"-----")) {
            if !known.has(line)
                && let Some(remembered) = self.remembered()
            {
                remembered
                    .write()
                    .expect("no holder of the lock panics")
                    .add(line);
            }
            known.add(line);
        }
    }

    /// Learns the secrets in a text, so that they are known later without their context.
    pub fn study(&self, bytes: &[u8]) {
        for found in scan(bytes, Material::Text) {
            for form in found.forms(bytes) {
                self.learn(form);
            }
        }
    }

    /// Learns from a file such as `.env` each value that may be private.
    pub fn study_variables(&self, text: &str) {
        self.study(text.as_bytes());
        for value in super::variables::private_values(text) {
            self.learn(value.as_bytes());
        }
    }

    fn marker(&self, value: &[u8]) -> String {
        format!("[redacted:{:.8}]", self.key.digest(value))
    }

    fn places_as_written(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        self.study(bytes);
        let remembered = self
            .remembered()
            .and_then(|remembered| remembered.read().ok());
        let recalled = remembered.map(|remembered| remembered.find(bytes));
        for place in recalled.into_iter().flatten() {
            self.learn(&bytes[place]);
        }
        self.known
            .read()
            .expect("no holder of the lock panics")
            .find(bytes)
    }

    /// The places to replace, in order and without overlaps.
    fn places(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        // A colour code or a control character inside a secret is dropped when the text is shown.
        let shown = Shown::of(bytes);
        let mut places = Vec::new();
        if let Some(shown) = &shown {
            places.extend(
                self.places_as_written(&shown.bytes)
                    .iter()
                    .map(|place| shown.origin(place)),
            );
        }
        places.extend(self.places_as_written(bytes));
        for place in places.iter_mut().filter(|_| self.is_for_patch) {
            let begins_line = place.start == 0 || bytes[place.start - 1] == b'\n';
            place.start += usize::from(begins_line && matches!(bytes[place.start], b'+' | b'-'));
        }
        places.sort_by_key(|place| place.start);
        places.dedup_by(|later, earlier| {
            let overlaps = later.start < earlier.end;
            earlier.end = if overlaps {
                earlier.end.max(later.end)
            } else {
                earlier.end
            };
            overlaps
        });
        places
    }

    fn replace(&self, bytes: &[u8], places: &[Range<usize>]) -> Vec<u8> {
        let mut redacted = Vec::with_capacity(bytes.len());
        let mut copied = 0;
        for place in places {
            redacted.extend(&bytes[copied..place.start]);
            redacted.extend(self.marker(&bytes[place.clone()]).bytes());
            copied = place.end;
        }
        redacted.extend(&bytes[copied..]);
        redacted
    }

    pub fn redact(&self, outside: &str) -> String {
        String::from_utf8_lossy(&self.replace(outside.as_bytes(), &self.places(outside.as_bytes())))
            .into_owned()
    }

    /// Outside text as one bounded line. Escapes go first, so that none can split a secret in two.
    pub fn line(&self, outside: &str, max: usize) -> String {
        text::line(&self.redact(&text::plain(outside)), max)
    }

    /// Puts learned values back, for a command that is run from recorded settings.
    /// `None` if one is unknown.
    pub fn restore(&self, redacted: &str) -> Option<String> {
        const OPENING: &str = "[redacted:";
        let mut restored = redacted.to_owned();
        for value in self
            .known
            .read()
            .ok()?
            .values
            .iter()
            .take_while(|_| redacted.contains(OPENING))
        {
            restored = restored.replace(&self.marker(value), &String::from_utf8_lossy(value));
        }
        (!restored.contains(OPENING)).then_some(restored)
    }
}

/// Bytes as a person would be shown them.
struct Shown {
    bytes: Vec<u8>,
    /// Where each stretch that is kept begins, here and in the original.
    starts: Vec<(usize, usize)>,
}

impl Shown {
    /// `None` where nothing is dropped but the ends of lines.
    fn of(original: &[u8]) -> Option<Self> {
        let may_drop =
            |pair: &[u8]| !matches!(pair, [b' '..=b'~' | b'\n' | b'\t', ..] | [b'\r', b'\n']);
        if !original.windows(2).any(may_drop) {
            return None;
        }
        let mut shown = Self {
            bytes: Vec::with_capacity(original.len()),
            starts: Vec::new(),
        };
        let mut offset = 0;
        for chunk in original.utf8_chunks() {
            for kept in text::plain_stretches(chunk.valid()) {
                shown.starts.push((shown.bytes.len(), offset + kept.start));
                shown.bytes.extend(chunk.valid()[kept].bytes());
            }
            offset += chunk.valid().len() + chunk.invalid().len();
        }
        (shown.bytes.len() < original.len()).then_some(shown)
    }

    fn origin(&self, place: &Range<usize>) -> Range<usize> {
        let original = |at: usize| {
            let (here, there) =
                self.starts[self.starts.partition_point(|(here, _)| *here <= at) - 1];
            there + at - here
        };
        original(place.start)..original(place.end - 1) + 1
    }
}

/// Redacts a stream in bounded memory, and never lets a secret straddle what it hands on.
pub struct StreamRedactor {
    redactor: Redactor,
    pending: Vec<u8>,
}

impl StreamRedactor {
    const WINDOW: usize = 256 << 10;
    /// More than the longest secret, so that one which starts in the part handed on also ends in
    /// the window.
    pub const HELD_BACK: usize = 20 << 10;

    pub fn new(redactor: &Redactor) -> Self {
        Self {
            redactor: redactor.clone(),
            pending: Vec::new(),
        }
    }

    /// Returns what is now safe to hand on, which is often nothing.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.pending.extend(bytes);
        if self.pending.len() < Self::WINDOW {
            return Vec::new();
        }
        let mut places = self.redactor.places(&self.pending);
        let limit = self.pending.len() - Self::HELD_BACK;
        let line_end = memchr::memrchr(b'\n', &self.pending[limit / 2..limit])
            .map_or(limit, |at| limit / 2 + at + 1);
        places.retain(|place| place.start < line_end);
        let cut = places
            .last()
            .map_or(line_end, |last| last.end.max(line_end));
        let safe = self.redactor.replace(&self.pending[..cut], &places);
        self.pending.drain(..cut);
        safe
    }

    /// What it still holds, not yet redacted.
    pub fn into_pending(self) -> Vec<u8> {
        self.pending
    }

    pub fn finish(self) -> Vec<u8> {
        self.redactor
            .replace(&self.pending, &self.redactor.places(&self.pending))
    }
}

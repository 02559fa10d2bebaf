//! A file as numbered lines, and the digests by which its lines are known again.

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::ops::Range;

use lanelog_events::{Anchor, Digest, Key, Keyed, LineHit, Lines};

/// The most lines that one anchor covers.
const LONGEST_SPAN: u32 = 128;
const STEM_BYTES: usize = 80;

/// A file's bytes, as UTF-8 if a byte-order mark says what they are.
pub fn unmarked(bytes: &[u8]) -> Cow<'_, [u8]> {
    match encoding_rs::Encoding::for_bom(bytes) {
        Some(_) => lanelog_system::files::decode(bytes).into_bytes().into(),
        None => bytes.into(),
    }
}

/// Lines are compared without the space around them, so indentation and CRLF make no difference.
pub struct Text<'a> {
    pub bytes: &'a [u8],
    starts: Vec<u32>,
    digests: RefCell<HashMap<u32, Digest>>,
    stems: OnceCell<Vec<(u32, u32)>>,
}

impl<'a> Text<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let starts = [0]
            .into_iter()
            .chain(memchr::memchr_iter(b'\n', bytes).map(|at| at as u32 + 1))
            .collect();
        Self {
            bytes,
            starts,
            digests: RefCell::default(),
            stems: OnceCell::new(),
        }
    }

    pub fn count(&self) -> u32 {
        self.starts.len() as u32
    }

    pub fn line_at(&self, offset: usize) -> u32 {
        self.starts
            .partition_point(|start| *start as usize <= offset) as u32
    }

    /// Where a line lies in the bytes, trimmed. It is empty for a line that the file does not have.
    pub fn range(&self, number: u32) -> Range<usize> {
        let Some(start) = number
            .checked_sub(1)
            .and_then(|index| self.starts.get(index as usize))
        else {
            return 0..0;
        };
        let end = self
            .starts
            .get(number as usize)
            .map_or(self.bytes.len(), |next| *next as usize);
        let rest = self.bytes[*start as usize..end].trim_ascii_start();
        let start = end - rest.len();
        start..start + rest.trim_ascii_end().len()
    }

    pub fn line(&self, number: u32) -> &'a [u8] {
        &self.bytes[self.range(number)]
    }

    fn digest(&self, number: u32) -> Digest {
        *self
            .digests
            .borrow_mut()
            .entry(number)
            .or_insert_with(|| Digest::of(self.line(number)))
    }

    /// The plain digest of `span` lines. Only a shared mark may keep it; the store holds it keyed.
    pub fn content(&self, first: u32, span: u32) -> Digest {
        join(
            (first..first + span)
                .map(|number| self.digest(number))
                .collect::<Vec<_>>()
                .iter(),
        )
    }

    pub fn context(&self, first: u32, span: u32, key: &Key) -> u32 {
        let is_written = |number: &u32| !self.line(*number).is_empty();
        let before = (first.saturating_sub(3)..first)
            .rfind(is_written)
            .unwrap_or(0);
        let after = (first + span..first + span + 3)
            .find(is_written)
            .unwrap_or(0);
        key.seal(&join([self.digest(before), self.digest(after)].iter()))
            .short()
    }

    /// `None` when the file has no such line.
    pub fn anchor(&self, lines: Lines, key: &Key) -> Option<Anchor> {
        let stems = self.stems.get_or_init(|| {
            let mut seen: HashMap<u32, u32> = HashMap::new();
            let count = |stem| {
                (
                    stem,
                    *seen
                        .entry(stem)
                        .and_modify(|count| *count += 1)
                        .or_default(),
                )
            };
            (1..=self.count())
                .map(|number| stem(self.line(number)))
                .map(count)
                .collect()
        });
        let (stem, occurrence) = *stems.get(lines.first.checked_sub(1)? as usize)?;
        let span = (lines.last.min(self.count()) - lines.first + 1).min(LONGEST_SPAN);
        let content = key.seal(&self.content(lines.first, span));
        let context = self.context(lines.first, span, key);
        Some(Anchor {
            content,
            span,
            context,
            stem,
            occurrence,
            provoked: false,
        })
    }

    /// Every place that holds some of the wanted content.
    pub fn find(&self, wanted: &Wanted, key: &Key) -> Vec<LineHit> {
        let mut hits = Vec::new();
        let mut recent: VecDeque<Digest> = VecDeque::new();
        for last in (1..=self.count()).take_while(|_| !wanted.0.is_empty()) {
            recent.push_back(Digest::of(self.line(last)));
            if recent.len() > LONGEST_SPAN as usize {
                recent.pop_front();
            }
            for (span, contents) in wanted.0.range(1..=recent.len() as u32) {
                let content = key.seal(&join(recent.range(recent.len() - *span as usize..)));
                if contents.contains(&content) {
                    let line = last + 1 - span;
                    hits.push(LineHit {
                        content,
                        context: self.context(line, *span, key),
                        line,
                    });
                }
            }
        }
        hits
    }
}

/// Content to look for, by the number of lines that it covers.
#[derive(Default)]
pub struct Wanted(BTreeMap<u32, HashSet<Keyed>>);

impl<'a> FromIterator<&'a (Keyed, u32)> for Wanted {
    fn from_iter<I: IntoIterator<Item = &'a (Keyed, u32)>>(items: I) -> Self {
        let mut wanted = Self::default();
        for (content, span) in items {
            wanted.0.entry(*span).or_default().insert(*content);
        }
        wanted
    }
}

fn join<'a>(mut digests: impl ExactSizeIterator<Item = &'a Digest>) -> Digest {
    match digests.len() {
        1 => digests.next().copied().unwrap_or_default(),
        _ => Digest::of(&digests.flat_map(|digest| digest.0).collect::<Vec<_>>()),
    }
}

/// A line redacted without knowing where its secret is, so that it is the same whichever source
/// reports it:
/// what comes before any value, less every word that could be one.
fn stem(line: &[u8]) -> u32 {
    let line = &line[..line.len().min(STEM_BYTES)];
    let is_key = line.iter().any(|byte| b"=:".contains(byte));
    let ends_name = |byte: &u8| b"=:(".contains(byte) || (!is_key && b"\"'`".contains(byte));
    let name = line.split(ends_name).next().unwrap_or_default();
    let could_be_value = |word: &&[u8]| word.len() > 24 || word.iter().any(u8::is_ascii_digit);
    let words = name
        .split(|byte| !byte.is_ascii_alphanumeric())
        .filter(|word| !could_be_value(word));
    Digest::of(&words.flatten().copied().collect::<Vec<_>>()).short() as u32
}

//! A file as numbered lines, and the digests by which its lines are known again.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::io;
use std::ops::Range;

use lanelog_events::{Anchor, Digest, Key, Keyed, LineHit, Lines};

/// The most lines that one anchor covers.
const LONGEST_SPAN: u32 = 128;
const STEM_BYTES: usize = 80;

// A file can have a line for every byte, so nothing is kept for each of its lines.
const MOST_LANDMARKS: usize = 1 << 21;
const MOST_DIGESTS: usize = 1 << 17;
/// Lines with the same stem are counted within a block of this many.
const BLOCK_LINES: u32 = 1 << 20;
const MOST_BLOCKS: usize = 4;

/// A file's bytes, as UTF-8 if a byte-order mark says what they are.
pub fn unmarked(bytes: &[u8]) -> Cow<'_, [u8]> {
    match encoding_rs::Encoding::for_bom(bytes) {
        Some((encoding, mark)) if encoding == encoding_rs::UTF_8 => bytes[mark..].into(),
        Some(_) => from_utf16(bytes).into(),
        None => bytes.into(),
    }
}

/// Each way in which a file can be read. Text of another encoding may follow what its mark announces.
pub fn readings(bytes: &[u8]) -> impl Iterator<Item = Cow<'_, [u8]>> {
    let announced = unmarked(bytes);
    let as_it_is = matches!(announced, Cow::Owned(_)).then_some(bytes.into());
    std::iter::once(announced).chain(as_it_is)
}

/// It is measured first, since a decoder would otherwise reserve three times what most text needs.
fn from_utf16(bytes: &[u8]) -> Vec<u8> {
    let decode_to = |target: &mut dyn io::Write| {
        io::copy(&mut encoding_rs_io::DecodeReaderBytes::new(bytes), target)
            .expect("bytes in memory can be read and written")
    };
    let mut text = Vec::with_capacity(decode_to(&mut io::sink()) as usize);
    decode_to(&mut text);
    text
}

/// The start of a line.
#[derive(Clone, Copy)]
struct Landmark {
    line: u32,
    offset: u32,
}

#[derive(Clone, Copy)]
struct Stem {
    digest: u32,
    /// It tells apart the lines that have this stem.
    occurrence: u32,
}

/// Lines are compared without the space around them, so indentation and CRLF make no difference.
pub struct Text<'a> {
    pub bytes: &'a [u8],
    count: u32,
    /// Every line starts within `stride` bytes of one. In a small file, each line has its own.
    landmarks: Vec<Landmark>,
    stride: usize,
    digests: RefCell<HashMap<u32, Digest>>,
    /// By the number of lines before their block.
    stems: RefCell<HashMap<u32, Vec<Stem>>>,
}

impl<'a> Text<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self::with_stride(bytes, bytes.len() / MOST_LANDMARKS)
    }

    fn with_stride(bytes: &'a [u8], stride: usize) -> Self {
        let mut last = Landmark { line: 1, offset: 0 };
        let mut landmarks = vec![last];
        let mut count = 1;
        for end in memchr::memchr_iter(b'\n', bytes) {
            count += 1;
            if end >= last.offset as usize + stride {
                last = Landmark {
                    line: count,
                    offset: end as u32 + 1,
                };
                landmarks.push(last);
            }
        }
        Self {
            bytes,
            count,
            landmarks,
            stride,
            digests: RefCell::default(),
            stems: RefCell::default(),
        }
    }

    pub fn count(&self) -> u32 {
        self.count
    }

    pub fn line_at(&self, offset: usize) -> u32 {
        let passed = self
            .landmarks
            .partition_point(|mark| mark.offset as usize <= offset);
        let mark = self.landmarks[passed - 1];
        let start = mark.offset as usize;
        let end = offset.min(start + self.stride).min(self.bytes.len());
        mark.line + memchr::memchr_iter(b'\n', &self.bytes[start..end]).count() as u32
    }

    /// `None` for a line that the file does not have.
    fn start_of(&self, number: u32) -> Option<usize> {
        if number == 0 || number > self.count {
            return None;
        }
        let mark = self.landmarks[self.landmarks.partition_point(|mark| mark.line <= number) - 1];
        let start = mark.offset as usize;
        let Some(skipped) = (number - mark.line).checked_sub(1) else {
            return Some(start);
        };
        let end = memchr::memchr_iter(b'\n', &self.bytes[start..]).nth(skipped as usize)?;
        Some(start + end + 1)
    }

    /// This line and all after it, trimmed.
    fn lines_from(&self, number: u32) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let bytes = self.bytes;
        let rest = self.start_of(number).map(|start| &bytes[start..]);
        let lines = rest
            .into_iter()
            .flat_map(|rest| rest.split(|byte| *byte == b'\n'));
        lines.map(<[u8]>::trim_ascii)
    }

    /// Where a line lies in the bytes, trimmed. It is empty for a line that the file does not have.
    pub fn range(&self, number: u32) -> Range<usize> {
        let Some(start) = self.start_of(number) else {
            return 0..0;
        };
        let end = self.start_of(number + 1).unwrap_or(self.bytes.len());
        let rest = self.bytes[start..end].trim_ascii_start();
        let start = end - rest.len();
        start..start + rest.trim_ascii_end().len()
    }

    pub fn line(&self, number: u32) -> &'a [u8] {
        &self.bytes[self.range(number)]
    }

    fn digest(&self, number: u32) -> Digest {
        let mut digests = self.digests.borrow_mut();
        if digests.len() == MOST_DIGESTS {
            digests.clear();
        }
        *digests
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

    fn stem(&self, number: u32) -> Option<Stem> {
        let index = number.checked_sub(1).filter(|index| *index < self.count)?;
        let before_block = index - index % BLOCK_LINES;
        let mut blocks = self.stems.borrow_mut();
        if blocks.len() == MOST_BLOCKS && !blocks.contains_key(&before_block) {
            blocks.clear();
        }
        let block = blocks
            .entry(before_block)
            .or_insert_with(|| self.stems_after(before_block));
        block.get((index % BLOCK_LINES) as usize).copied()
    }

    /// Counting starts at the number of lines before the block, which no earlier block reaches.
    fn stems_after(&self, before_block: u32) -> Vec<Stem> {
        let mut next: HashMap<u32, u32> = HashMap::new();
        let mut stems = Vec::new();
        for line in self.lines_from(before_block + 1).take(BLOCK_LINES as usize) {
            let digest = stem(line);
            let occurrence = next.entry(digest).or_insert(before_block);
            stems.push(Stem {
                digest,
                occurrence: *occurrence,
            });
            *occurrence += 1;
        }
        stems
    }

    /// `None` when the file has no such line.
    pub fn anchor(&self, lines: Lines, key: &Key) -> Option<Anchor> {
        let stem = self.stem(lines.first)?;
        let span = (lines.last.min(self.count()) - lines.first + 1).min(LONGEST_SPAN);
        let content = key.seal(&self.content(lines.first, span));
        let context = self.context(lines.first, span, key);
        Some(Anchor {
            content,
            span,
            context,
            stem: stem.digest,
            occurrence: stem.occurrence,
            provoked: false,
        })
    }

    /// Every place that holds some of the wanted content.
    pub fn find(&self, wanted: &Wanted, key: &Key) -> Vec<LineHit> {
        let mut hits = Vec::new();
        let mut recent: VecDeque<Digest> = VecDeque::new();
        for (last, text) in (1..)
            .zip(self.lines_from(1))
            .take_while(|_| !wanted.0.is_empty())
        {
            recent.push_back(Digest::of(text));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_the_same_however_few_landmarks_there_are() {
        for seed in 0..200_u32 {
            let dice = Digest::of_value(&seed).0;
            let bytes = dice.map(|die| b"\n\nab \r"[usize::from(die) % 6]);
            let lines = Vec::from_iter(bytes.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii));
            for stride in [0, 1, 2, 7, 100] {
                let text = Text::with_stride(&bytes, stride);
                assert_eq!(
                    Vec::from_iter((1..=text.count()).map(|at| text.line(at))),
                    lines
                );
                assert!(text.line(0).is_empty() && text.line(text.count() + 1).is_empty());
                for offset in 0..=bytes.len() {
                    let line = bytes[..offset].split(|byte| *byte == b'\n').count();
                    assert_eq!(text.line_at(offset) as usize, line);
                }
            }
        }
    }

    #[test]
    fn equal_lines_in_different_blocks_are_told_apart() {
        let bytes = ["a\na\n", &"\n".repeat(BLOCK_LINES as usize - 2), "a\na"].concat();
        let text = Text::new(bytes.as_bytes());
        let lines = [1, 2, BLOCK_LINES + 1, BLOCK_LINES + 2];
        let occurrences = lines.map(|line| text.stem(line).unwrap().occurrence);
        assert_eq!(occurrences, [0, 1, BLOCK_LINES, BLOCK_LINES + 1]);
    }

    #[test]
    fn a_marked_file_gives_the_same_text_as_a_plain_one() {
        let units = || "\u{feff}é\n語".encode_utf16();
        for marked in [
            "\u{feff}é\n語".as_bytes().to_vec(),
            units().flat_map(u16::to_le_bytes).collect(),
            units().flat_map(u16::to_be_bytes).collect(),
        ] {
            assert_eq!(&*unmarked(&marked), "é\n語".as_bytes());
        }
    }
}

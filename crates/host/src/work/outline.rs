//! A text without its layout, so that a line is the same line after a formatter has been over it.

use lanelog_events::{Digest, Key, Print};
use lanelog_scan::lines::unmarked;

/// The lines of a larger file are not traced.
const LARGEST_TEXT: usize = 2 << 20;

/// Its lines count from 0.
#[derive(Default)]
pub(super) struct Outline {
    text: Vec<u8>,
    ends: Vec<u32>,
    /// No part of what makes two texts the same.
    indents: Vec<u8>,
}

impl Outline {
    /// `None` for a file that is binary or too large.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        let bytes = (bytes.len() <= LARGEST_TEXT).then(|| unmarked(bytes))?;
        if bytes.contains(&0) {
            return None;
        }
        let mut text = Vec::with_capacity(bytes.len());
        let mut ends = Vec::new();
        let mut indents = Vec::new();
        for line in bytes.split_inclusive(|byte| *byte == b'\n') {
            for &byte in line {
                match byte {
                    b' ' | b'\t' | b'\r' | b'\n' | b',' | b';' => {}
                    b'\'' => text.push(b'"'),
                    _ => text.push(byte),
                }
            }
            ends.push(text.len() as u32);
            let indent = line.len() - line.trim_ascii_start().len();
            indents.push(u8::try_from(indent).unwrap_or(u8::MAX));
        }
        Some(Self {
            text,
            ends,
            indents,
        })
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn line(&self, number: usize) -> &[u8] {
        let start = number.checked_sub(1).map_or(0, |above| self.ends[above]);
        &self.text[start as usize..self.ends[number] as usize]
    }

    /// Whether a line is further out than the one above, or follows one with no word.
    pub fn begins_block(&self, number: usize) -> bool {
        number.checked_sub(1).is_none_or(|above| {
            !has_word(self.line(above))
                || self.line(number).is_empty()
                || self.indents[number] < self.indents[above]
        })
    }

    pub fn has_same_lines(&self, other: &Self) -> bool {
        self.text == other.text && self.ends == other.ends
    }

    pub fn lines(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|number| self.line(number))
    }

    /// The lines that hold anything.
    pub fn content(&self) -> impl Iterator<Item = &[u8]> {
        self.lines().filter(|line| !line.is_empty())
    }

    pub fn print(&self, key: &Key) -> Print {
        let parts = [Digest::of(&self.text).0, Digest::of_value(&self.ends).0];
        Print::of(key, parts.as_flattened())
    }
}

/// A line of nothing but punctuation says little of where it came from.
pub(super) fn has_word(line: &[u8]) -> bool {
    line.iter().any(|byte| !byte.is_ascii_punctuation())
}

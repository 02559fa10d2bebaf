//! What a report quotes from a file, by which the file is checked against it.

use std::ops::Range;

use memchr::memmem;

/// A star run this long is taken to be the secret's own length, as trivy writes it.
const TRUE_TO_LENGTH: usize = 16;
const LONGEST: usize = 400;

/// One line of the quoted text, with gaps where the report hid something.
pub struct Quote {
    /// How many lines after the first cited one it lies.
    pub offset: u32,
    /// How many lines the whole quotation has.
    pub height: u32,
    /// Each piece of text, and the length of the gap before it. A gap of unknown length is 1.
    pieces: Box<[(usize, Box<str>)]>,
}

impl Quote {
    /// The longest line says most: a key's armour or a closing brace says nothing.
    fn new(text: &str, split: impl Fn(&str) -> Vec<(usize, &str)>) -> Option<Self> {
        let (offset, line) = text
            .lines()
            .map(str::trim)
            .enumerate()
            .max_by_key(|(index, line)| (line.len(), usize::MAX - index))?;
        let line =
            &line[..(0..=line.len().min(LONGEST)).rfind(|end| line.is_char_boundary(*end))?];
        let pieces: Box<[_]> = split(line)
            .into_iter()
            .map(|(gap, piece)| (gap, Box::from(piece)))
            .collect();
        let says_something = pieces
            .iter()
            .any(|(_, piece): &(_, Box<str>)| piece.contains(char::is_alphanumeric));
        says_something.then(|| Self {
            offset: offset as u32,
            height: text.lines().count() as u32,
            pieces,
        })
    }

    pub fn exact(text: &str) -> Option<Self> {
        Self::new(text, |line| vec![(0, line)])
    }

    /// A secret alone, placed by the match around it.
    /// The rest of the line may change and the secret still be there.
    pub fn around(matched: &str, secret: &str) -> Option<Self> {
        let lines_before = matched[..matched.find(secret)?].matches('\n').count() as u32;
        Self::exact(secret).map(|quote| Self {
            offset: quote.offset + lines_before,
            ..quote
        })
    }

    pub fn with_gaps(text: &str, marker: &str) -> Option<Self> {
        Self::new(text, |line| {
            line.split(marker)
                .enumerate()
                .map(|(index, piece)| (index.min(1), piece))
                .collect()
        })
    }

    pub fn starred(text: &str) -> Option<Self> {
        Self::new(text, |mut line| {
            let mut pieces = Vec::new();
            let mut gap = 0;
            while let Some(at) = line.find("***") {
                pieces.push((gap, &line[..at]));
                let rest = line[at..].trim_start_matches('*');
                gap = line.len() - at - rest.len();
                line = rest;
            }
            pieces.push((gap, line));
            pieces
        })
    }

    /// Whether a line holds it, and if so, what the line has in its first gap.
    ///
    /// With `strict`, a gap whose length is known must have that length.
    pub fn find(&self, line: &[u8], strict: bool) -> Option<Range<usize>> {
        let mut at = 0;
        let mut hidden = 0..0;
        for (gap, piece) in &self.pieces {
            let start = match *gap {
                0 => memmem::find(line, piece.as_bytes())?,
                _ if piece.is_empty() => {
                    at + line[at..]
                        .iter()
                        .take_while(|byte| !byte.is_ascii_whitespace())
                        .count()
                }
                _ => at + 1 + memmem::find(line.get(at + 1..)?, piece.as_bytes())?,
            };
            if *gap > 0 && (start == at || (strict && *gap >= TRUE_TO_LENGTH && start - at != *gap))
            {
                return None;
            }
            if *gap > 0 && hidden.is_empty() {
                hidden = at..start;
            }
            at = start + piece.len();
        }
        Some(hidden)
    }
}

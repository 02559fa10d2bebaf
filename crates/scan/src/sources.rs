//! The built-in sources of findings. A new one is a file in this crate and a line in [`SOURCES`].
//!
//! Each is shown every changed file. The host ties what it finds to a line and traces when that
//! text arrived, and the engine lists it under the source `builtin`.

use std::ops::Range;

use lanelog_events::{Digest, Level, RepoPath};

const SOURCES: &[Source] = &[crate::secrets::SOURCE, crate::review::SOURCE];

pub struct Source {
    pub finds: Finds,
    /// Searches one file's content. A byte-order mark has been dealt with.
    pub search: fn(&RepoPath, &[u8]) -> Vec<Match>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Finds {
    /// They block, are redacted wherever they turn up, and count even when only history has them.
    Secrets,
    /// It blocks from [`Level::Error`] up, and counts only while the file has it.
    Lint(Level),
    /// What a reviewer would want to hear. It counts where a file has more of it than its base.
    Notices,
}

/// One kind of thing that a source finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule {
    pub id: &'static str,
    pub title: &'static str,
}

/// Something found in some bytes.
#[derive(Clone, Debug)]
pub struct Match {
    pub rule: Rule,
    /// All that belongs to it, such as a key's armour.
    pub extent: Range<usize>,
    /// The text by which it is known again. Only a private key has several pieces.
    pub pieces: Vec<Range<usize>>,
    pub evidence: Evidence,
    /// What the pieces spell out, where they are encoded.
    pub decoded: Vec<Vec<u8>>,
}

/// How sure a source is. Only a secret's is ever less than strong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    /// It advises, and among tests and documents it says nothing.
    Weak,
    /// It blocks, and among tests and documents it advises.
    Likely,
    Strong,
}

impl Match {
    pub fn single(rule: Rule, value: Range<usize>) -> Self {
        Self::of_pieces(rule, value.clone(), vec![value])
    }

    pub fn of_pieces(rule: Rule, extent: Range<usize>, pieces: Vec<Range<usize>>) -> Self {
        Self {
            rule,
            extent,
            pieces,
            evidence: Evidence::Strong,
            decoded: Vec::new(),
        }
    }

    pub fn with(self, evidence: Evidence) -> Self {
        Self { evidence, ..self }
    }

    /// Each form in which it may turn up again.
    pub fn forms<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        let pieces = self.pieces.iter().map(|piece| &bytes[piece.clone()]);
        pieces.chain(self.decoded.iter().map(Vec::as_slice))
    }

    /// The same for one value, however it is wrapped or quoted, and in UTF-16 too.
    pub fn value_digest(&self, bytes: &[u8]) -> Digest {
        let pieces = self.pieces.iter().map(|piece| &bytes[piece.clone()]);
        let mut value = pieces.collect::<Vec<_>>().concat();
        value.retain(|byte| *byte != 0);
        Digest::of(&value)
    }
}

/// What the wanted sources find in one file.
pub fn search(path: &RepoPath, bytes: &[u8], is_wanted: fn(Finds) -> bool) -> Vec<(Finds, Match)> {
    let mut all = Vec::new();
    for source in SOURCES.iter().filter(|source| is_wanted(source.finds)) {
        let matches = (source.search)(path, bytes);
        all.extend(matches.into_iter().map(|found| (source.finds, found)));
    }
    all
}

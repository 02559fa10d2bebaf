//! The built-in secret scanner.
//! One pass over the keywords picks the few places worth a closer look.

mod assignment;
mod private_key;
mod realism;
mod redact;
mod tokens;
mod url;

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use lanelog_events::RepoPath;
pub use redact::{KnownValues, Redactor, StreamRedactor};
use tokens::{TOKENS, Token};

use crate::sources::{Finds, Match, Rule, Source};

pub const SOURCE: Source = Source {
    finds: Finds::Secrets,
    search: |path, bytes| scan(bytes, Material::of(path, bytes)),
};

/// What some bytes are, which decides how much guessing is safe.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Material {
    /// Source code, in which a bare word is a name and never a value.
    Code,
    /// Configuration, prose or a program's output.
    Text,
    /// Only a vendor's token or a private key counts.
    Binary,
    /// It is full of hashes, and nobody writes it by hand.
    LockFile,
}

impl Material {
    pub fn of(path: &RepoPath, bytes: &[u8]) -> Self {
        const CODE: &[&str] = &[
            "c", "cc", "cjs", "cpp", "cs", "dart", "ex", "exs", "go", "h", "hpp", "java", "js",
            "jsx", "kt", "lua", "m", "mjs", "php", "pl", "py", "rb", "rs", "scala", "swift", "ts",
            "tsx", "vue", "zig",
        ];
        let name = path.file_name();
        if path.is_lock_file() {
            Self::LockFile
        } else if bytes[..bytes.len().min(8000)].contains(&0) {
            Self::Binary
        } else if name
            .rsplit_once('.')
            .is_some_and(|(_, extension)| CODE.contains(&extension))
        {
            Self::Code
        } else {
            Self::Text
        }
    }
}

#[derive(Clone, Copy)]
enum Lead {
    Token(&'static Token, &'static str),
    PrivateKey,
    Url,
    Bearer,
    Assignment,
}

struct Keywords {
    automaton: AhoCorasick,
    leads: Vec<Lead>,
}

static KEYWORDS: LazyLock<Keywords> = LazyLock::new(|| {
    let tokens = TOKENS.iter().flat_map(|token| {
        token
            .keywords
            .iter()
            .map(move |word| (*word, Lead::Token(token, word)))
    });
    let names = assignment::KEYWORDS
        .iter()
        .map(|word| (*word, Lead::Assignment));
    let others = [
        (private_key::KEYWORD, Lead::PrivateKey),
        ("://", Lead::Url),
        ("bearer ", Lead::Bearer),
    ];
    let (words, leads): (Vec<_>, Vec<_>) = tokens.chain(names).chain(others).unzip();
    let mut builder = AhoCorasick::builder();
    builder
        .ascii_case_insensitive(true)
        .prefilter(false)
        .kind(Some(AhoCorasickKind::ContiguousNFA));
    Keywords {
        automaton: builder
            .build(words)
            .expect("the keywords are few and short"),
        leads,
    }
});

/// Builds the keyword table now, while there is something else to wait for.
pub fn prepare() {
    LazyLock::force(&KEYWORDS);
}

/// Every kind of secret that the scanner knows.
pub fn rules() -> impl Iterator<Item = Rule> {
    TOKENS
        .iter()
        .map(|token| token.rule)
        .chain([private_key::RULE, url::RULE])
        .chain(assignment::rules())
}

/// The secrets in some bytes, in order and without overlaps.
pub fn scan(bytes: &[u8], material: Material) -> Vec<Match> {
    if material == Material::LockFile {
        return Vec::new();
    }
    let mut certain: Vec<Match> = Vec::new();
    let mut guessed: Vec<Match> = Vec::new();
    for found in KEYWORDS.automaton.find_overlapping_iter(bytes) {
        let at = found.range();
        if certain
            .last()
            .is_some_and(|last| at.start < last.extent.end)
        {
            continue;
        }
        match KEYWORDS.leads[found.pattern()] {
            Lead::Token(token, keyword) => certain.extend(token.find(bytes, at, keyword)),
            Lead::PrivateKey => certain.extend(private_key::find(bytes, at)),
            _ if material == Material::Binary => {}
            Lead::Url => guessed.extend(url::find(bytes, at.end)),
            Lead::Bearer => guessed.extend(assignment::find_bearer(bytes, at.end)),
            Lead::Assignment => guessed.extend(assignment::find(bytes, at, material)),
        }
    }
    // Where both match, the vendor's rule names the secret better.
    guessed.retain(|guess| {
        let next = certain.partition_point(|other| other.extent.end <= guess.extent.start);
        certain
            .get(next)
            .is_none_or(|other| other.extent.start >= guess.extent.end)
    });
    certain.append(&mut guessed);
    certain.sort_by_key(|found| found.extent.start);
    certain.dedup_by(|later, earlier| later.extent.start < earlier.extent.end);
    certain
}

/// The end of the run of at most `limit` bytes that starts at `from`.
fn run_end(bytes: &[u8], from: usize, limit: usize, belongs: impl Fn(u8) -> bool) -> usize {
    from + bytes
        .iter()
        .skip(from)
        .take(limit)
        .take_while(|byte| belongs(**byte))
        .count()
}

/// The start of the run of at most `limit` bytes that ends at `to`.
fn run_start(bytes: &[u8], to: usize, limit: usize, belongs: impl Fn(u8) -> bool) -> usize {
    to - bytes[..to]
        .iter()
        .rev()
        .take(limit)
        .take_while(|byte| belongs(**byte))
        .count()
}

fn contains(bytes: &[u8], text: &str) -> bool {
    bytes
        .windows(text.len())
        .any(|window| window == text.as_bytes())
}

#[cfg(test)]
mod tests;

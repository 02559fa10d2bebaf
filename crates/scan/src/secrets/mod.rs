//! The built-in secret scanner.
//!
//! Two quick passes pick the few places worth a closer look: one finds runs of bytes that could be a
//! token, and one finds the words that stand before passwords and keys.

mod candidates;
mod commands;
mod encoded;
mod formats;
mod guess;
mod literals;
mod names;
mod naming;
mod private_key;
mod realism;
mod redact;
mod remembered;
mod tokens;
mod url;
mod variables;
mod vendors;

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use formats::TOKENS;
use lanelog_events::RepoPath;
pub use redact::{KnownValues, Redactor, StreamRedactor};
use tokens::Token;
pub use variables::{is_file_of_variables, private_values};

use crate::sources::{Evidence, Finds, Match, Rule, Source};

pub const SOURCE: Source = Source {
    finds: Finds::Secrets,
    search,
};

/// What some bytes are, which decides how much guessing is safe.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Material {
    /// Source code, in which a bare word is a name and never a value.
    Code,
    /// Configuration, prose, a program's output, or a binary file.
    Text,
    /// It is full of hashes, and nobody writes it by hand.
    LockFile,
}

impl Material {
    pub fn of(path: &RepoPath) -> Self {
        const CODE: &str = "astro c cc cjs cpp cs dart ex exs go h hpp java js jsx kt lua m mjs php \
                            pl py rb rs scala svelte swift ts tsx vue zig";
        let extension = path
            .file_name()
            .rsplit_once('.')
            .map(|(_, extension)| extension);
        if path.is_lock_file() {
            Self::LockFile
        } else if CODE.split(' ').any(|code| Some(code) == extension) {
            Self::Code
        } else {
            Self::Text
        }
    }
}

/// Tests and documents are full of values that were made up to look real.
fn is_among_examples(path: &RepoPath) -> bool {
    const WORDS: &str = "test tests testdata spec specs fixtures mocks e2e doc docs documentation";
    let is_telling = |word: &str| {
        WORDS
            .split(' ')
            .any(|known| known.eq_ignore_ascii_case(word))
    };
    let (folder, name) = path
        .as_str()
        .rsplit_once('/')
        .unwrap_or(("", path.as_str()));
    let is_test = name
        .split(['.', '_', '-'])
        .any(|word| ["test", "tests", "spec"].contains(&word))
        || name.contains("Test.")
        || name.contains("Tests.");
    is_test || folder.split(['/', '.', '_', '-']).any(is_telling)
}

fn search(path: &RepoPath, bytes: &[u8]) -> Vec<Match> {
    let mut found = scan(bytes, Material::of(path));
    if found.iter().any(|found| found.evidence < Evidence::Strong) && is_among_examples(path) {
        found.retain(|found| found.evidence > Evidence::Weak);
        for found in found
            .iter_mut()
            .filter(|found| found.evidence == Evidence::Likely)
        {
            found.evidence = Evidence::Weak;
        }
    }
    found
}

#[derive(Clone, Copy)]
enum Lead {
    PrivateKey,
    Url,
    /// A part of a secret's name.
    Name,
    /// An option of a command, or a clause of a statement.
    Command,
}

/// Finds any of some words, and says what each stands for.
struct Finder<T> {
    automaton: AhoCorasick,
    meanings: Vec<T>,
}

impl<T> Finder<T> {
    fn new<'a>(words: impl Iterator<Item = (&'a str, T)>, kind: MatchKind) -> Self {
        let (words, meanings): (Vec<_>, Vec<_>) = words.unzip();
        let mut builder = AhoCorasick::builder();
        // Few words are found by vector instructions. Many must be quick to build.
        builder
            .match_kind(kind)
            .prefilter(kind != MatchKind::Standard)
            .kind(Some(AhoCorasickKind::ContiguousNFA));
        let automaton = builder.build(words).expect("the words are few and short");
        Self {
            automaton,
            meanings,
        }
    }
}

static MARKS_OF_TOKENS: LazyLock<Finder<&'static Token>> = LazyLock::new(|| {
    let marks = TOKENS
        .iter()
        .flat_map(|token| token.keywords.iter().map(move |word| (*word, token)));
    Finder::new(marks, MatchKind::Standard)
});

static LEADS: LazyLock<Finder<Lead>> = LazyLock::new(|| {
    let names = literals::KEYWORDS.iter().map(|word| (*word, Lead::Name));
    let commands = commands::KEYWORDS.iter().map(|word| (*word, Lead::Command));
    let others = [(private_key::KEYWORD, Lead::PrivateKey), ("://", Lead::Url)];
    Finder::new(
        others.into_iter().chain(names).chain(commands),
        MatchKind::LeftmostFirst,
    )
});

/// Builds the tables now, while there is something else to wait for.
pub fn prepare() {
    LazyLock::force(&MARKS_OF_TOKENS);
    LazyLock::force(&LEADS);
}

/// Every kind of secret that the scanner knows.
pub fn rules() -> impl Iterator<Item = Rule> {
    let others = [private_key::RULE, url::RULE, commands::RULE];
    TOKENS
        .iter()
        .map(|token| token.rule)
        .chain(others)
        .chain(guess::rules())
}

/// Whether a secret's line, or the one above, has a comment by which other scanners pass over it.
pub fn is_waved_through(bytes: &[u8], secret: Range<usize>) -> bool {
    const REACH: usize = 300;
    let line_start = secret.start - line_before(bytes, secret.start, REACH).len();
    let line = &bytes[line_start..run_end(bytes, secret.end, REACH, |byte| byte != b'\n')];
    let above = line_before(bytes, line_start.saturating_sub(1), REACH);
    let comments = [
        "gitleaks:allow",
        "pragma: allowlist secret",
        "trufflehog:ignore",
        "kingfisher:ignore",
    ];
    comments.iter().any(|comment| contains(line, comment))
        || contains(above, "pragma: allowlist nextline secret")
}

/// The secrets in some bytes, in order and without overlaps.
pub fn scan(bytes: &[u8], material: Material) -> Vec<Match> {
    if material == Material::LockFile {
        return Vec::new();
    }
    let mut found = scan_narrow(bytes, material, Depth::Surface);
    found.extend(encoded::find_in_wide_text(bytes, material));
    without_overlaps(found)
}

/// Whether the bytes were decoded from others. Nothing is decoded twice.
#[derive(Clone, Copy, PartialEq)]
enum Depth {
    Surface,
    Decoded,
}

fn scan_narrow(bytes: &[u8], material: Material, depth: Depth) -> Vec<Match> {
    let guesser = guess::Guesser {
        bytes,
        material,
        depth,
    };
    let mut certain: Vec<Match> = Vec::new();
    let mut guessed: Vec<Match> = Vec::new();
    for lead in LEADS.automaton.find_iter(bytes) {
        let at = lead.range();
        match LEADS.meanings[lead.pattern()] {
            Lead::PrivateKey => certain.extend(private_key::find(bytes, at)),
            Lead::Url => guessed.extend(url::find(bytes, at.end)),
            Lead::Command => guessed.extend(commands::find(bytes, at)),
            Lead::Name => guessed
                .extend(literals::after_name(bytes, at).filter_map(|value| guesser.judge(value))),
        }
    }
    let keys = Vec::from_iter(certain.iter().map(|key| key.extent.clone()));
    for run in candidates::runs(bytes).filter(|run| !overlaps(&keys, run)) {
        let before = certain.len();
        // Chance puts any prefix into an embedded picture or font.
        if !bytes[..run.start].ends_with(b";base64,") {
            find_tokens(bytes, run.clone(), &mut certain);
        }
        if certain.len() == before {
            guessed.extend(candidates::value_in(bytes, run).and_then(|value| guesser.judge(value)));
        }
    }
    // Where both match, the vendor's rule names the secret better.
    let mut certain = without_overlaps(certain);
    let extents = Vec::from_iter(certain.iter().map(|found| found.extent.clone()));
    certain.extend(
        guessed
            .into_iter()
            .filter(|guess| !overlaps(&extents, &guess.extent)),
    );
    without_overlaps(certain)
}

fn find_tokens(bytes: &[u8], run: Range<usize>, found: &mut Vec<Match>) {
    let mut free_from = 0;
    for mark in MARKS_OF_TOKENS
        .automaton
        .find_overlapping_iter(&bytes[run.clone()])
    {
        let at = run.start + mark.start()..run.start + mark.end();
        if at.start >= free_from
            && let Some(token) = MARKS_OF_TOKENS.meanings[mark.pattern()].find(bytes, at)
        {
            free_from = token.extent.end;
            found.push(token);
        }
    }
}

/// `extents` are in order.
fn overlaps(extents: &[Range<usize>], place: &Range<usize>) -> bool {
    let next = extents.partition_point(|other| other.end <= place.start);
    extents
        .get(next)
        .is_some_and(|other| other.start < place.end)
}

/// Of two that overlap, the first or longer stays, with the better evidence of the two.
fn without_overlaps(mut found: Vec<Match>) -> Vec<Match> {
    found.sort_by_key(|found| {
        (
            found.extent.start,
            std::cmp::Reverse((found.extent.end, found.evidence)),
        )
    });
    found.dedup_by(|later, earlier| {
        let overlaps = later.extent.start < earlier.extent.end;
        if overlaps {
            earlier.evidence = earlier.evidence.max(later.evidence);
        }
        overlaps
    });
    found
}

/// The part of its line that stands before a place, up to a limit.
fn line_before(bytes: &[u8], at: usize, limit: usize) -> &[u8] {
    &bytes[run_start(bytes, at, limit, |byte| byte != b'\n')..at]
}

fn is_quote(byte: u8) -> bool {
    matches!(byte, b'"' | b'\'' | b'`')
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
    let first = text.as_bytes()[0];
    bytes
        .windows(text.len())
        .any(|window| window[0] == first && window == text.as_bytes())
}

#[cfg(test)]
mod tests;

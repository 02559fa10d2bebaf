//! Finds the literal that follows a secret's name, for values that are short or full of punctuation.

use std::ops::Range;

use super::names::is_name_byte;
use super::{is_quote, line_before, run_end};

/// Parts of names, in each of their usual spellings.
pub const KEYWORDS: &[&str] = &[
    "pass", "Pass", "PASS", "pwd", "Pwd", "PWD", "ecret", "ECRET", "oken", "OKEN", "key", "Key",
    "KEY", "Basic ", "basic ", "auth\"",
];

const SHORTEST: usize = 6;
const LONGEST: usize = 512;
/// Words that may stand between a name and its value.
const BETWEEN: &[&[u8]] = &[
    b"string", b"String", b"str", b"static", b"value", b"Value", b"or", b"is", b"b", b"r", b"u",
    b"N",
];
/// How far below a label its value may stand.
const REACH_OF_LABEL: usize = 200;

/// The literal next to the name, and the one that a `value` or `default` below it has.
pub fn after_name(bytes: &[u8], keyword: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let is_scheme = matches!(bytes[keyword.end - 1], b' ' | b'"');
    let name_end = if is_scheme {
        keyword.end - 1
    } else {
        run_end(bytes, keyword.end, 24, is_name_byte)
    };
    literal_after(bytes, name_end)
        .into_iter()
        .chain(labelled(bytes, name_end))
}

fn labelled(bytes: &[u8], name_end: usize) -> Option<Range<usize>> {
    let closing = run_end(bytes, name_end, 8, |byte| {
        is_quote(byte) || matches!(byte, b' ' | b'{' | b',' | b'\r')
    });
    if !matches!(bytes.get(closing), Some(b'\n' | b'<')) {
        return None;
    }
    let below = &bytes[closing..bytes.len().min(closing + REACH_OF_LABEL)];
    let found = ["value", "default", "<string"]
        .map(|word| Some(memchr::memmem::find(below, word.as_bytes())? + word.len()));
    literal_after(bytes, closing + found.into_iter().flatten().min()?)
}

pub fn literal_after(bytes: &[u8], name_end: usize) -> Option<Range<usize>> {
    // The end of the name's own quotes, as in `\"name\"]`.
    let mut at = run_end(bytes, name_end, 3, |byte| {
        is_quote(byte) || matches!(byte, b']' | b'\\')
    });
    let closed = at;
    for _ in 0..3 {
        at = run_end(bytes, at, 40, |byte| matches!(byte, b' ' | b'\t'));
        at += match bytes[at..] {
            [b':', b':', b':', b'=', ..] => 4,
            [b':', b':', b'=', ..] => 3,
            [b'=', b'=', ..] | [b':', b':', ..] => return None,
            [b')', b' ', b'|', b'|', ..] | [b')', b' ', b'?', b'?', ..] => 4,
            [b':' | b'?' | b'.' | b'+', b'=', ..]
            | [b'=', b'>', ..]
            | [b'|', b'|', ..]
            | [b'?', b'?' | b':', ..]
            | [b':', b'-', ..] => 2,
            [b'=' | b':' | b'>' | b',' | b'(', ..] => 1,
            _ => 0,
        };
        let is_wrapped = at > closed && bytes[at - 1] == b'=';
        at = run_end(bytes, at, 80, |byte| {
            matches!(byte, b' ' | b'\t') || is_wrapped && matches!(byte, b'\r' | b'\n')
        });
        if let [b'(', next, ..] = bytes[at..]
            && (is_quote(next) || next.is_ascii_whitespace())
        {
            at = run_end(bytes, at + 1, 80, |byte| byte.is_ascii_whitespace());
        }
        let word_start = run_end(bytes, at, 2, |byte| byte == b'&');
        let word_end = run_end(bytes, word_start, 7, |byte| byte.is_ascii_alphabetic());
        let ends_word = bytes
            .get(word_end)
            .is_some_and(|next| is_quote(*next) || matches!(next, b' ' | b'='));
        if !(ends_word && BETWEEN.contains(&&bytes[word_start..word_end])) {
            break;
        }
        at = word_end;
    }
    (at > name_end).then(|| literal_at(bytes, at))?
}

pub fn literal_at(bytes: &[u8], at: usize) -> Option<Range<usize>> {
    let (start, end) = match bytes[at..] {
        [quote, ..] | [b'\\' | b'@', quote, ..] if is_quote(quote) => {
            let start = at + if bytes[at] == quote { 1 } else { 2 };
            let end = run_end(bytes, start, LONGEST, |byte| {
                byte.is_ascii_graphic() && byte != quote && byte != b'\\'
            });
            let is_closed = matches!(bytes[end..], [b'\\', next, ..] | [next, ..] if next == quote);
            (start, is_closed.then_some(end)?)
        }
        _ => {
            let is_bare = |byte: u8| byte.is_ascii_graphic() && !is_quote(byte) && byte != b'\\';
            let end = run_end(bytes, at, LONGEST, is_bare);
            if end - at >= SHORTEST && is_whole_setting(bytes, at..end) {
                (at, end)
            } else {
                let end = run_end(bytes, at, end - at, |byte| !b",;&<>()}".contains(&byte));
                (at, (bytes.get(end) != Some(&b'(')).then_some(end)?)
            }
        }
    };
    let is_word = |value: &[u8]| {
        value
            .iter()
            .all(|byte| byte.is_ascii_lowercase() || matches!(byte, b'_' | b'.' | b'-'))
    };
    ((SHORTEST..LONGEST).contains(&(end - start)) && !is_word(&bytes[start..end]))
        .then_some(start..end)
}

/// In a line that is only `NAME=value`, any punctuation belongs to the value.
fn is_whole_setting(bytes: &[u8], value: Range<usize>) -> bool {
    let before = line_before(bytes, value.start, 80).trim_ascii();
    let before = before
        .strip_prefix(b"export ")
        .or(before.strip_prefix(b"- "))
        .unwrap_or(before);
    let is_variable = |name: &[u8]| {
        name.iter()
            .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || *byte == b'_')
    };
    matches!(before, [name @ .., b'=' | b':'] if is_variable(name))
        && matches!(bytes.get(value.end), None | Some(b'\r' | b'\n'))
        && !matches!(bytes[value.end - 1], b',' | b';')
}

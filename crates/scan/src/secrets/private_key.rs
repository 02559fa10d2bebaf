//! Armoured private keys, whether in a file of their own or inside a string.

use std::ops::Range;

use super::{Match, Rule, contains, realism, run_end, run_start};

pub const KEYWORD: &str = "PRIVATE KEY";
pub const RULE: Rule = Rule {
    id: "private-key",
    title: "Private key",
};

const LONGEST: usize = 16 << 10;
/// Armour has lines of 64 characters or a few more, but for the last.
const FULL_LINE: usize = 60;

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(&byte)
}

pub fn find(bytes: &[u8], keyword: Range<usize>) -> Option<Match> {
    let is_label = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b' ';
    let start = run_start(bytes, keyword.start, 24, is_label);
    let label_end = run_end(bytes, keyword.end, 8, is_label);
    if !bytes[..start].ends_with(b"-----")
        || !bytes[start..].starts_with(b"BEGIN ")
        || !bytes[label_end..].starts_with(b"-----")
    {
        return None;
    }

    // Code that only mentions the armour has no run of base64 right behind it.
    let bytes = &bytes[..bytes.len().min(label_end + LONGEST)];
    let mut pieces: Vec<Range<usize>> = Vec::new();
    let mut at = label_end + 5;
    loop {
        at = skip_gap(bytes, at);
        if pieces.is_empty()
            && ["Proc-Type:", "DEK-Info:", "Version:", "Comment:"]
                .iter()
                .any(|name| bytes[at..].starts_with(name.as_bytes()))
        {
            at = run_end(bytes, at, 200, |byte| byte != b'\n' && byte != b'\\');
            continue;
        }
        let piece = at..run_end(bytes, at, LONGEST, is_base64);
        let is_after_short_line = pieces.last().is_some_and(|last| last.len() < 32);
        if piece.is_empty() || is_after_short_line || (pieces.is_empty() && piece.len() < 32) {
            break;
        }
        at = piece.end;
        pieces.push(piece);
    }
    if pieces.len() < 2
        && let Some((lines, end)) =
            behind_prefixes(bytes, label_end).filter(|(lines, _)| lines.len() > pieces.len())
    {
        (pieces, at) = (lines, end);
    }
    let body: Vec<u8> = pieces
        .iter()
        .flat_map(|piece| &bytes[piece.clone()])
        .copied()
        .collect();
    if body.len() < 60 || contains(&body, "EXAMPLE") || !realism::is_varied(&body) {
        return None;
    }
    let end = if bytes[at..].starts_with(b"-----END") {
        at + 8
    } else {
        pieces.last()?.end
    };
    Some(Match {
        pieces,
        ..Match::single(RULE, start - 5..end)
    })
}

/// Passes over line ends, escapes, quotes, joining operators and comment marks.
fn skip_gap(bytes: &[u8], mut at: usize) -> usize {
    for _ in 0..200 {
        at += match bytes[at..] {
            [b'\\', b'n' | b'r', ..] => 2,
            [b'+' | b'/' | b'!', b' ' | b'\r' | b'\n', ..]
            | [b'/', b'/', b' ' | b'/' | b'!', ..] => 1,
            [byte, ..] if byte.is_ascii_whitespace() || b"\\\"'`,#*".contains(&byte) => 1,
            _ => break,
        };
    }
    at
}

/// The lines of a key in a log, where each has a prefix of its own, and the end of the last.
fn behind_prefixes(bytes: &[u8], armour_end: usize) -> Option<(Vec<Range<usize>>, usize)> {
    let mut pieces: Vec<Range<usize>> = Vec::new();
    let mut start = armour_end + memchr::memchr(b'\n', &bytes[armour_end..])? + 1;
    while start < bytes.len() && pieces.last().is_none_or(|last| last.len() >= FULL_LINE) {
        let line_end = run_end(bytes, start, LONGEST, |byte| byte != b'\n');
        // The longest run, since a log may also put something behind the line.
        let mut offset = start;
        let mut longest = start..start;
        for part in bytes[start..line_end].split(|byte| !is_base64(*byte)) {
            if part.len() >= longest.len() {
                longest = offset..offset + part.len();
            }
            offset += part.len() + 1;
        }
        if contains(&bytes[start..line_end], "-----")
            || pieces.is_empty() && longest.len() < FULL_LINE
        {
            break;
        }
        // A short last line stands where the others do.
        if longest.len() < FULL_LINE {
            let column = super::line_before(bytes, pieces.last()?.start, LONGEST).len();
            let from = line_end.min(start + column);
            longest = from..run_end(bytes, from, FULL_LINE, is_base64);
        }
        pieces.push(longest);
        start = line_end + 1;
    }
    pieces.retain(|piece| !piece.is_empty());
    let end = pieces.last()?.end;
    Some((pieces, end))
}

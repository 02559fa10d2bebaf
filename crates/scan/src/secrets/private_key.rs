//! Armoured private keys, whether in a file of their own or inside a string.

use std::ops::Range;

use super::{Match, Rule, contains, realism, run_end, run_start};

pub const KEYWORD: &str = "private key";
pub const RULE: Rule = Rule {
    id: "private-key",
    title: "Private key",
};

const LONGEST: usize = 16 << 10;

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
        rule: RULE,
        extent: start - 5..end,
        pieces,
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

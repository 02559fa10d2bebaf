//! Secrets in base64, and in UTF-16 that no mark announces.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::{Depth, Evidence, Match, Material, contains, scan_narrow};

/// So many characters with a zero byte behind each are text.
const SHORTEST_WIDE_TEXT: usize = 16;
/// Longer text is scanned in parts, each of which ends with a line where it can.
const LONGEST_WIDE_TEXT: usize = 4 << 20;
/// How far a Secret's `kind` may stand from one of its values.
const REACH_OF_KIND: usize = 16 << 10;

fn is_text(byte: u8) -> bool {
    byte.is_ascii_graphic() || byte.is_ascii_whitespace()
}

/// `None` unless it is base64 of text.
pub fn decode_text(value: &[u8]) -> Option<Vec<u8>> {
    let mut start = [0; 6];
    STANDARD_NO_PAD
        .decode_slice(value.get(..8)?, &mut start)
        .ok()
        .filter(|_| start.into_iter().all(is_text))?;
    let unpadded = value
        .strip_suffix(b"==")
        .or(value.strip_suffix(b"="))
        .unwrap_or(value);
    STANDARD_NO_PAD
        .decode(unpadded)
        .ok()
        .filter(|text| text.iter().copied().all(is_text))
}

/// The value at `place`, if what it spells out holds a secret.
pub fn find_in_decoded(text: &[u8], place: Range<usize>) -> Option<Match> {
    let mut inner = scan_narrow(text, Material::Text, Depth::Decoded);
    inner.retain(|found| found.evidence > Evidence::Weak);
    let best = inner.iter().max_by_key(|found| found.evidence)?;
    Some(Match {
        decoded: inner
            .iter()
            .flat_map(|found| found.forms(text))
            .map(<[u8]>::to_vec)
            .collect(),
        ..Match::single(best.rule, place).with(best.evidence)
    })
}

pub fn is_in_kubernetes_secret(bytes: &[u8], at: usize) -> bool {
    const NEXT_DOCUMENT: &[u8] = b"\n---";
    let above = &bytes[at.saturating_sub(REACH_OF_KIND)..at];
    let above = &above[memchr::memmem::rfind(above, NEXT_DOCUMENT).unwrap_or(0)..];
    let below = &bytes[at..bytes.len().min(at + REACH_OF_KIND)];
    let below = &below[..memchr::memmem::find(below, NEXT_DOCUMENT).unwrap_or(below.len())];
    let names_kind = |text: &&[u8]| {
        let mut kinds = memchr::memmem::find_iter(text, b"kind");
        kinds.any(|at| {
            let value = text[at + 4..]
                .iter()
                .filter(|byte| !b"\"': ".contains(byte))
                .take(7);
            matches!(
                Vec::from_iter(value.copied()).strip_prefix(b"Secret"),
                Some([] | [b'\r' | b'\n' | b','])
            )
        })
    };
    [above, below].iter().any(names_kind) && contains(above, "data")
}

/// In either byte order, and wherever in a file it begins.
pub fn find_in_wide_text(bytes: &[u8], material: Material) -> Vec<Match> {
    let mut found = Vec::new();
    let mut from = 0;
    while let Some(zero) = memchr::memchr(0, &bytes[from..]).map(|offset| from + offset) {
        if zero == from || !is_text(bytes[zero - 1]) {
            from = zero
                + 1
                + bytes[zero + 1..]
                    .iter()
                    .take_while(|byte| **byte == 0)
                    .count();
            continue;
        }
        let start = zero - 1;
        // In one byte order, the last character has no zero behind it.
        let letters = bytes[start..].chunks(2).take(LONGEST_WIDE_TEXT);
        let letters = letters
            .take_while(|pair| is_text(pair[0]) && pair.get(1).is_none_or(|next| *next == 0));
        let count = letters.clone().count();
        from = bytes.len().min(start + 2 * count);
        if count < SHORTEST_WIDE_TEXT {
            continue;
        }
        let mut text = Vec::from_iter(letters.map(|pair| pair[0]));
        if count == LONGEST_WIDE_TEXT
            && let Some(last_break) = memchr::memrchr(b'\n', &text)
        {
            text.truncate(last_break + 1);
            from = start + 2 * text.len();
        }
        let widen = |place: &Range<usize>| start + 2 * place.start..start + 2 * place.end - 1;
        found.extend(
            scan_narrow(&text, material, Depth::Surface)
                .iter()
                .map(|narrow| Match {
                    extent: widen(&narrow.extent),
                    pieces: narrow.pieces.iter().map(widen).collect(),
                    decoded: narrow.forms(&text).map(<[u8]>::to_vec).collect(),
                    ..*narrow
                }),
        );
    }
    found
}

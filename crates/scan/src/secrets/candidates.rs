//! Finds the runs of bytes that could hold a token. Most bytes of ordinary text are never read.

use std::ops::Range;

use super::realism::may_be_random;

const SHORTEST_RUN: usize = 14;
/// A longer run is data, in which a name means nothing.
const LONGEST_VALUE: usize = 32 << 10;

const IS_IN_RUN: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric()
            || matches!(byte, b'_' | b'-' | b'.' | b'~' | b'+' | b'/' | b'=' | b':');
        byte += 1;
    }
    table
};

pub fn is_in_run(byte: u8) -> bool {
    IS_IN_RUN[usize::from(byte)]
}

pub fn runs(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    let next = move || loop {
        let window = bytes.get(start..start + SHORTEST_RUN)?;
        if let Some(gap) = window.iter().rposition(|byte| !is_in_run(*byte)) {
            start += gap + 1;
            continue;
        }
        let rest = &bytes[start + SHORTEST_RUN..];
        let length = rest
            .iter()
            .position(|byte| !is_in_run(*byte))
            .unwrap_or(rest.len());
        let run = start..start + SHORTEST_RUN + length;
        start = run.end;
        return Some(run);
    };
    std::iter::from_fn(next).filter(|run| may_be_random(&bytes[run.clone()]))
}

/// The run without any `NAME=` at its start, and without the end of a sentence.
pub fn value_in(bytes: &[u8], run: Range<usize>) -> Option<Range<usize>> {
    if run.len() > LONGEST_VALUE {
        return None;
    }
    let Range { mut start, mut end } = run;
    // The letter of an escape such as `\n`.
    if start > 0 && bytes[start - 1] == b'\\' {
        start += 1;
    }
    while let Some(length) = memchr::memchr2(b'=', b':', &bytes[start..end]) {
        let operator = &bytes[start + length..end];
        let skipped = operator
            .iter()
            .take_while(|byte| matches!(byte, b'=' | b':'))
            .count();
        if may_be_random(&bytes[start..start + length]) || skipped == operator.len() {
            break;
        }
        // As in `${NAME:-value}`.
        start += length + skipped + usize::from(operator.starts_with(b":-"));
    }
    while end > start && matches!(bytes[end - 1], b'.' | b':') {
        end -= 1;
    }
    (end - start >= SHORTEST_RUN).then_some(start..end)
}

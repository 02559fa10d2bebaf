//! Makes a file's new content from a plan.

use lanelog_events::{TextPosition, TextRange};

pub fn overlap(ranges: &[TextRange]) -> bool {
    let mut ranges = ranges.to_vec();
    ranges.sort();
    ranges.windows(2).any(|pair| pair[1].start < pair[0].end)
}

/// Insertions at one place keep their order. `None` if a range is not in the text, or two overlap.
pub fn apply(before: &str, edits: &[(TextRange, &str)]) -> Option<String> {
    let starts = Vec::from_iter(
        [0].into_iter()
            .chain(before.match_indices('\n').map(|(at, _)| at + 1)),
    );
    // Positions are asked for in order, so a long line is walked once.
    let mut reached = (TextPosition { line: 0, char: 0 }, 0);
    let mut offset = |wanted: TextPosition| {
        if wanted.line as usize == starts.len() && wanted.char == 0 {
            return Some(before.len());
        }
        if wanted.line != reached.0.line {
            reached = (
                TextPosition {
                    line: wanted.line,
                    char: 0,
                },
                *starts.get(wanted.line as usize)?,
            );
        }
        // As in LSP, a column past the line's end means its end.
        for letter in before[reached.1..].chars() {
            if reached.0.char >= wanted.char
                || letter == '\n'
                || before[reached.1..].starts_with("\r\n")
            {
                break;
            }
            reached.0.char += letter.len_utf16() as u32;
            reached.1 += letter.len_utf8();
        }
        (reached.0.char <= wanted.char).then_some(reached.1)
    };
    let mut edits = edits.to_vec();
    edits.sort_by_key(|(range, _)| *range);
    let mut after = String::new();
    let mut copied = 0;
    for (range, new) in edits {
        after += before.get(copied..offset(range.start)?)?;
        after += new;
        copied = offset(range.end).filter(|_| range.start <= range.end)?;
    }
    Some(after + &before[copied..])
}

/// A file keeps its byte-order mark and, if it had one kind throughout, its line ends.
pub fn in_manner_of(before: &str, after: &str) -> String {
    let lines = before.matches('\n').count();
    let returns = before.matches("\r\n").count();
    let mark = if before.starts_with('\u{feff}') && !after.starts_with('\u{feff}') {
        "\u{feff}"
    } else {
        ""
    };
    let ended = match lines {
        0 => after.to_owned(),
        _ if returns == lines => after.replace("\r\n", "\n").replace('\n', "\r\n"),
        _ if returns == 0 => after.replace("\r\n", "\n"),
        _ => after.to_owned(),
    };
    format!("{mark}{ended}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn range(from: (u32, u32), to: (u32, u32)) -> TextRange {
        TextRange {
            start: TextPosition {
                line: from.0,
                char: from.1,
            },
            end: TextPosition {
                line: to.0,
                char: to.1,
            },
        }
    }

    #[test]
    fn columns_count_utf16_units() {
        let edited = |edits: &[_]| apply("a😀b\r\ncd\r\n", edits);
        assert_eq!(
            edited(&[(range((1, 0), (1, 99)), "Y"), (range((0, 3), (0, 4)), "X")]).unwrap(),
            "a😀X\r\nY\r\n"
        );
        assert_eq!(
            edited(&[(range((2, 0), (2, 0)), "1"), (range((2, 0), (2, 0)), "2")]).unwrap(),
            "a😀b\r\ncd\r\n12"
        );
        for wrong in [
            range((0, 2), (0, 3)),
            range((9, 0), (9, 0)),
            range((1, 1), (0, 0)),
        ] {
            assert_eq!(edited(&[(wrong, "")]), None);
        }
        assert_eq!(
            edited(&[(range((0, 0), (1, 1)), ""), (range((1, 0), (1, 2)), "")]),
            None
        );
    }
}

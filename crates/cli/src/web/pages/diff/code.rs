//! One line's text, with its syntax, the words that differ, and the characters that would not show.

use std::ops::Range;

use lanelog_events::text;
use maud::{Markup, html};
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::syntax::Highlighter;

/// A longer line, which no person wrote, is left plain.
const LONGEST_STYLED: usize = 1000;
/// The rest of a longer line is folded.
const LONGEST_SHOWN: usize = 4000;

/// Runs of letters and digits, and each other character alone.
fn words(line: &str) -> Vec<&str> {
    let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut words = Vec::new();
    let mut rest = line;
    while let Some(first) = rest.chars().next() {
        let end = rest
            .find(|letter| !is_in_word(letter))
            .unwrap_or(rest.len());
        let (word, after) = rest.split_at(end.max(first.len_utf8()));
        words.push(word);
        rest = after;
    }
    words
}

/// Where in each of two lines they differ. Empty where they have too little in common for that to
/// help.
pub fn differences(old: &str, new: &str) -> [Vec<Range<usize>>; 2] {
    let mut differences = [Vec::new(), Vec::new()];
    if old.len().max(new.len()) > LONGEST_STYLED {
        return differences;
    }
    let sides = [words(old), words(new)];
    let mut ends = [0, 0];
    let mut common = 0;
    for operation in capture_diff_slices(Algorithm::Myers, &sides[0], &sides[1]) {
        let (tag, old_words, new_words) = operation.as_tag_tuple();
        if tag == DiffTag::Equal {
            common += sides[0][old_words.clone()]
                .iter()
                .map(|word| word.trim().len())
                .sum::<usize>();
        }
        for (side, range) in [old_words, new_words].into_iter().enumerate() {
            let start = ends[side];
            ends[side] += sides[side][range]
                .iter()
                .map(|word| word.len())
                .sum::<usize>();
            if tag != DiffTag::Equal && start < ends[side] {
                differences[side].push(start..ends[side]);
            }
        }
    }
    let shorter = old.trim().len().min(new.trim().len());
    if common * 3 < shorter {
        return Default::default();
    }
    differences
}

/// An escape has a look of its own, so it cannot pass for one that the file spells out.
fn with_escapes(piece: &str) -> Markup {
    html! {
        @if text::visible(piece) == piece {
            (piece)
        } @else {
            @for letter in piece.chars().map(String::from) {
                @let shown = text::visible(&letter);
                @if shown == letter { (letter) } @else { span.unseen { (shown) } }
            }
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Look {
    class: Option<&'static str>,
    differs: bool,
}

pub fn code(line: &str, highlighter: &mut Highlighter, differences: &[Range<usize>]) -> Markup {
    if line.len() > LONGEST_STYLED {
        let (shown, rest) = line.split_at(line.floor_char_boundary(LONGEST_SHOWN));
        return html! {
            (with_escapes(shown))
            @if !rest.is_empty() {
                details { summary { "and " (rest.len()) " more bytes" } (with_escapes(rest)) }
            }
        };
    }
    let mut looks = vec![Look::default(); line.len()];
    for (range, class) in highlighter.classes(line) {
        looks[range]
            .iter_mut()
            .for_each(|look| look.class = Some(class));
    }
    for range in differences {
        looks[range.clone()]
            .iter_mut()
            .for_each(|look| look.differs = true);
    }
    let mut rest = line;
    let pieces = looks.chunk_by(Look::eq).map(|same| {
        let (piece, after) = rest.split_at(same.len());
        rest = after;
        (same[0], with_escapes(piece))
    });
    html! {
        @for (Look { class, differs }, piece) in pieces {
            @if differs {
                mark class=[class] { (piece) }
            } @else if let Some(class) = class {
                span class=(class) { (piece) }
            } @else {
                (piece)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use lanelog_events::RepoPath;

    use super::*;

    #[test]
    fn only_the_words_that_differ_are_marked_and_text_stays_text() {
        let new = "if größe <= 10 { \"<b>\u{202e}\" }";
        let [old_places, new_places] = differences("if größe < 9 { \"<b>\u{202e}\" }", new);
        assert_eq!(Vec::from_iter(old_places.into_iter().flatten()), [13]);
        let mut highlighter = Highlighter::for_file(&RepoPath::new("a.rs"));
        assert_eq!(
            code(new, &mut highlighter, &new_places).0,
            "<span class=\"keyword\">if</span> größe &lt;<mark>=</mark> \
             <mark class=\"constant\">10</mark> { <span class=\"string\">&quot;&lt;b&gt;\
             <span class=\"unseen\">\\u{202e}</span>&quot;</span> }"
        );
        assert!(
            differences("one two three", "nothing alike")
                .iter()
                .all(Vec::is_empty)
        );
    }
}

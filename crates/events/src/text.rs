//! Keeps outside text as text: bounded, and with nothing that a terminal or a prompt would act on.

use std::borrow::Cow;
use std::fmt::Display;
use std::ops::Range;

/// Control characters, and the invisible ones that reorder or hide text.
fn is_active(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{200b}'
                | '\u{2028}'..='\u{202e}'
                | '\u{2066}'..='\u{2069}'
                | '\u{feff}'
                | '\u{e0000}'..='\u{e007f}'
        )
}

/// Shows active characters as escapes, for names, where dropping them would show another name.
pub fn escape(text: &str) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return text.into();
    }
    let shown = |character: char| {
        if is_active(character) {
            character.escape_default().to_string()
        } else {
            character.to_string()
        }
    };
    text.chars().map(shown).collect()
}

/// What shows as nothing, or as a plain space. The ranges are Unicode's default-ignorable ones.
fn is_unseen(character: char) -> bool {
    let is_ignorable = matches!(
        character,
        '\u{ad}'
            | '\u{34f}'
            | '\u{61c}'
            | '\u{115f}'..='\u{1160}'
            | '\u{17b4}'..='\u{17b5}'
            | '\u{180b}'..='\u{180f}'
            | '\u{200b}'..='\u{200f}'
            | '\u{2060}'..='\u{206f}'
            | '\u{3164}'
            | '\u{fe00}'..='\u{fe0f}'
            | '\u{ffa0}'
            | '\u{fff0}'..='\u{fffb}'
            | '\u{1bca0}'..='\u{1bca3}'
            | '\u{1d173}'..='\u{1d17a}'
            | '\u{e0000}'..='\u{e0fff}'
    );
    !matches!(character, ' ' | '\t' | '\n')
        && (is_ignorable || is_active(character) || character.is_whitespace())
}

/// For text that someone is to judge. Lines and tabs stay, and whatever else would not be seen
/// becomes an escape.
pub fn visible(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unseen) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unseen(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown.into()
}

/// Drops terminal escape sequences and active characters, but keeps lines and tabs.
pub fn plain(text: &str) -> String {
    plain_stretches(text)
        .into_iter()
        .map(|kept| &text[kept])
        .collect()
}

/// The places of what [`plain`] keeps.
#[doc(hidden)]
pub fn plain_stretches(text: &str) -> Vec<Range<usize>> {
    let mut kept = Vec::new();
    let mut start = 0;
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        if matches!(character, '\n' | '\t') || !is_active(character) {
            continue;
        }
        let end = text.len() - characters.as_str().len() - character.len_utf8();
        kept.extend((start < end).then_some(start..end));
        let opening = match character {
            '\x1b' => characters.next(),
            '\u{9b}' => Some('['),
            _ => None,
        };
        match opening {
            Some('[') => characters.find(|c| ('@'..='~').contains(c) || *c == '\n'),
            Some(']') => characters.find(|c| matches!(c, '\x07' | '\\' | '\n')),
            Some('(' | ')') => characters.next(),
            _ => None,
        };
        start = text.len() - characters.as_str().len();
    }
    kept.extend((start < text.len()).then_some(start..text.len()));
    kept
}

/// One plain line of at most `max` characters.
pub fn line(text: &str, max: usize) -> String {
    clip(
        &plain(text).split_whitespace().collect::<Vec<_>>().join(" "),
        max,
    )
}

/// At most `max` characters, ending in `…` when cut.
pub fn clip(text: &str, max: usize) -> String {
    if text.chars().nth(max).is_none() {
        return text.to_owned();
    }
    text.chars()
        .take(max.saturating_sub(1))
        .chain((max > 0).then_some('…'))
        .collect()
}

/// `1 blocker`, `2 advisories`.
pub fn count(number: usize, noun: &str) -> String {
    let stem_before_y = noun
        .strip_suffix('y')
        .filter(|stem| !stem.ends_with(['a', 'e', 'o']));
    match (number, stem_before_y) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{number} {stem}ies"),
        _ if noun.ends_with("ch") => format!("{number} {noun}es"),
        _ => format!("{number} {noun}s"),
    }
}

/// `a, b, c`.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}

/// Up to `shown` items and a count of the rest: `a, b and 3 more`.
pub fn sample(items: &[impl Display], shown: usize) -> String {
    match items.len().saturating_sub(shown) {
        0 => list(items),
        rest => format!("{} and {rest} more", list(&items[..shown])),
    }
}

pub const ID_RULE: &str =
    "up to 64 letters, digits, `.`, `_` and `-`, starting with a letter or digit";

/// Whether a provider, lane or plan may be called this.
pub fn is_id(text: &str) -> bool {
    text.len() <= 64
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

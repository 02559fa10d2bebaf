//! Reads TOML in parts, since parsing takes about a hundred times a text's size in memory.
//!
//! The long lists of a file, such as its `[[ignore]]` tables, are cut between entries. Each part is
//! TOML by itself, and the first holds all that is not in such a list.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, Deserializer};
use toml_parser::Source;
use toml_parser::lexer::{Token, TokenKind};

use super::file::{line_at, located};

/// A list goes on in a new part once its part is this long.
const PART_BYTES: usize = 64 << 10;

pub(super) struct Part<'a> {
    file: &'a str,
    text: String,
    /// Where each stretch of the text starts, and where it does in the file.
    origins: Vec<(usize, usize)>,
}

impl<'a> Part<'a> {
    fn of(file: &'a str) -> Self {
        Self {
            file,
            text: String::new(),
            origins: Vec::new(),
        }
    }

    fn push(&mut self, stretch: Range<usize>) {
        if self.offset_in_file(self.text.len()) != stretch.start {
            self.origins.push((self.text.len(), stretch.start));
        }
        self.text.push_str(&self.file[stretch]);
    }

    fn offset_in_file(&self, offset: usize) -> usize {
        let passed = self.origins.partition_point(|(start, _)| *start <= offset);
        let (start, in_file) = self.origins[..passed].last().unwrap_or(&(0, 0));
        in_file + offset - start
    }

    fn fault(&self, error: toml::de::Error) -> String {
        let offset = error.span().map(|span| self.offset_in_file(span.start));
        located(self.file, offset, error.message())
    }

    pub fn parse(&self) -> Result<Spanned<DeTable<'_>>, String> {
        DeTable::parse(&self.text).map_err(|error| self.fault(error))
    }

    /// `table` is what [`Part::parse`] gave.
    pub fn convert<T: DeserializeOwned>(&self, table: Spanned<DeTable>) -> Result<T, String> {
        T::deserialize(Deserializer::from(table)).map_err(|error| self.fault(error))
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T, String> {
        self.convert(self.parse()?)
    }
}

/// The first part, and the later ones, which hold only further entries of these lists.
pub(super) fn split<'a>(file: &'a str, lists: &[&str]) -> (Part<'a>, Vec<Part<'a>>) {
    split_at(file, lists, PART_BYTES)
}

fn split_at<'a>(file: &'a str, lists: &[&str], part_bytes: usize) -> (Part<'a>, Vec<Part<'a>>) {
    let mut parts = vec![Part::of(file)];
    // The part that has each list's newest entry, where a table such as `[checks.env]` belongs.
    let mut newest: BTreeMap<String, usize> = BTreeMap::new();
    let mut current = 0;
    for statement in statements(file) {
        if let Some(header) = Header::of(file, &statement.opening) {
            let earlier = newest.get(&header.key).copied();
            current = earlier.unwrap_or(0);
            if header.begins_entry && lists.contains(&header.key.as_str()) {
                // A first entry stays in the first part, to clash there with a key of its name.
                if earlier.is_some() && parts[current].text.len() > part_bytes {
                    current = parts.len();
                    parts.push(Part::of(file));
                }
                newest.insert(header.key, current);
            }
        }
        parts[current].push(statement.bytes);
    }
    let later = parts.split_off(1);
    (parts.remove(0), later)
}

/// The line on which an entry of a list begins.
pub(super) fn line_of_entry(file: &str, list: &str, mut index: usize) -> Option<usize> {
    let (first, later) = split(file, &[list]);
    for part in [first].into_iter().chain(later) {
        let table = part.parse().ok()?;
        let entries = table.get_ref().get(list)?.get_ref().as_array()?;
        if let Some(entry) = entries.get(index) {
            return Some(line_at(file, part.offset_in_file(entry.span().start)));
        }
        index -= entries.len();
    }
    None
}

/// A header, or a key with its value, up to the end of its last line.
struct Statement {
    bytes: Range<usize>,
    /// Its first few tokens, without spaces.
    opening: Vec<Token>,
}

/// Lines that say nothing are left out, unless the parser would find fault with them.
fn statements(file: &str) -> impl Iterator<Item = Statement> {
    const OPENING_TOKENS: usize = 4;
    let source = Source::new(file);
    let mut tokens = source.lex();
    let mut start = 0;
    std::iter::from_fn(move || {
        let mut opening = Vec::new();
        let mut depth: usize = 0;
        for token in tokens.by_ref() {
            match token.kind() {
                TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket => depth += 1,
                TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => {
                    depth = depth.saturating_sub(1);
                }
                _ => {}
            }
            if opening.len() < OPENING_TOKENS && !says_nothing(source, token) {
                opening.push(token);
            }
            let ends_line = token.kind() == TokenKind::Newline && depth == 0;
            if ends_line || token.kind() == TokenKind::Eof {
                let bytes = start..token.span().end();
                start = bytes.end;
                if !opening.is_empty() {
                    return Some(Statement { bytes, opening });
                }
            }
        }
        None
    })
}

fn says_nothing(source: Source, token: Token) -> bool {
    let mut fault = None;
    match (token.kind(), source.get(token)) {
        (TokenKind::Whitespace | TokenKind::Eof, _) => {}
        (TokenKind::Comment, Some(raw)) => raw.decode_comment(&mut fault),
        (TokenKind::Newline, Some(raw)) => raw.decode_newline(&mut fault),
        _ => return false,
    }
    fault.is_none()
}

struct Header {
    /// Its first key.
    key: String,
    /// It is `[[key]]`, with no further key.
    begins_entry: bool,
}

impl Header {
    fn of(file: &str, opening: &[Token]) -> Option<Self> {
        let is_bracket = |token: &&Token| token.kind() == TokenKind::LeftSquareBracket;
        let brackets = opening.iter().take_while(is_bracket).count();
        let name = opening.get(brackets).filter(|_| brackets > 0)?;
        let mut key = String::new();
        Source::new(file).get(name)?.decode_key(&mut key, &mut ());
        let next = opening.get(brackets + 1).map(Token::kind);
        Some(Self {
            key,
            begins_entry: brackets == 2 && next == Some(TokenKind::RightSquareBracket),
        })
    }
}

#[cfg(test)]
mod tests {
    use lanelog_events::Digest;
    use serde_json::Value;

    use super::*;

    const LINES: &[&str] = &[
        "[[a]]",
        "[[a]]",
        "[[ \"a\" ]] # note",
        "[['b']]",
        "[[b]]",
        "[a.sub]",
        "[[a.sub]]",
        "[b.sub]",
        "[a]",
        "[other]",
        "[[other]]",
        "a = []",
        "x = 1",
        "y = [\n[1],\n\n# note\n[[2]]\n]",
        "z = '''\n[[a]]\n\n'''",
        "w = { v = \"]\" }",
        "",
        "  # [[a]]",
        "# \u{7}",
        "\r ",
        "u = [",
        "]",
    ];

    fn in_parts(file: &str) -> Result<Value, String> {
        let (first, later) = split_at(file, &["a", "b"], 0);
        let mut whole: Value = first.read()?;
        for part in later {
            for (list, entries) in part.read::<BTreeMap<String, Vec<Value>>>()? {
                whole[list].as_array_mut().unwrap().extend(entries);
            }
        }
        Ok(whole)
    }

    #[test]
    fn a_file_means_the_same_in_parts_as_whole() {
        let mut sound_and_split = 0;
        for seed in 0..10_000_u32 {
            let dice = Digest::of_value(&seed).0;
            let lines = dice[2..8]
                .iter()
                .map(|die| LINES[usize::from(*die) % LINES.len()]);
            let line_end = ["\n", "\r\n"][usize::from(dice[0] % 2)];
            let mark = ["", "\u{feff}"][usize::from(dice[1] % 2)];
            let file = mark.to_owned() + &Vec::from_iter(lines).join(line_end);
            let whole = toml::from_str::<Value>(&file).ok();
            assert_eq!(in_parts(&file).ok(), whole, "{file:?}");
            if whole.is_some() && !split_at(&file, &["a", "b"], 0).1.is_empty() {
                sound_and_split += 1;
            }
        }
        assert!(sound_and_split > 300, "{sound_and_split}");
    }

    #[test]
    fn a_fault_in_a_later_part_is_given_its_line_in_the_file() {
        let fault = in_parts("[[a]]\n\n[[b]]\n# note\n[[a]]\n[other]\n[a.sub]\n\nx = ?\n");
        assert!(fault.unwrap_err().starts_with("line 9: "));
        let long = "# note\n[[a]]\nx = 1\n".repeat(20_000);
        assert_eq!(line_of_entry(&long, "a", 19_999), Some(59_999));
    }
}

//! Reads backwards from a value, to the name that it is given to.

use super::names::{Meaning, Name, is_name_byte};
use super::{contains, is_quote, line_before, run_start};

/// How many names are passed over, and how far apart two may be.
const MOST_NAMES: usize = 5;
const LONGEST_GAP: usize = 100;
const LONGEST_NAME: usize = 80;
const LINES_ABOVE_SLOT: usize = 6;

/// How a value is tied to its name.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Tie {
    /// Other words stand between them, as in a sentence.
    Near,
    /// Only a space does.
    Space,
    /// It is an argument of a call with that name.
    Argument,
    /// The name is a label, or the option of a command.
    Label,
    Assignment,
}

pub struct Naming {
    pub name: Name,
    pub meaning: Meaning,
    pub tie: Tie,
}

/// How the bytes between a name and what follows tie them. `None` if they part them.
fn tie_of(gap: &[u8]) -> Option<Tie> {
    let signs = Vec::from_iter(gap.iter().copied().filter(|byte| {
        !(byte.is_ascii_whitespace() || is_quote(*byte) || b"\\*&@{[]".contains(byte))
    }));
    let is_name_quoted = gap
        .iter()
        .find(|byte| **byte != b'\\')
        .is_some_and(|byte| is_quote(*byte));
    let signs = signs
        .strip_suffix(b"(")
        .filter(|rest| !rest.is_empty())
        .unwrap_or(&signs);
    let tie = match signs {
        b"=" | b":" | b":=" | b"::=" | b":::=" | b"?=" | b".=" | b"+=" | b"=>" | b"<-" | b":-"
        | b":|" | b":>" | b":>-" | b":|-" | b">" | b"><!" => Tie::Assignment,
        b"||" | b"??" | b")||" | b")??" | b"?:" | b")?:" | b"||=" | b"??=" | b")" | b")."
        | b"><" => Tie::Label,
        b"," if is_name_quoted => Tie::Assignment,
        b"(" => Tie::Argument,
        b"" | b"-" | b"|" if !gap.contains(&b'@') => Tie::Space,
        _ => return None,
    };
    let is_wrapped = gap.contains(&b'\n');
    (!is_wrapped || tie > Tie::Space && signs != b")" || gap.contains(&b'\\')).then_some(tie)
}

/// The name that ends before a place, with its start and the gap behind it.
fn name_before(bytes: &[u8], at: usize) -> Option<(usize, usize)> {
    let end = run_start(bytes, at, LONGEST_GAP, |byte| {
        !byte.is_ascii_alphanumeric() && (byte.is_ascii_graphic() || byte.is_ascii_whitespace())
    });
    let start = run_start(bytes, end, LONGEST_NAME, |byte| {
        is_name_byte(byte) || byte == b'.'
    });
    (start < end && end - start < LONGEST_NAME).then_some((start, end))
}

pub fn naming(bytes: &[u8], value_start: usize) -> Option<Naming> {
    let mut at = value_start;
    // The weakest tie on the way so far.
    let mut weakest = Tie::Assignment;
    let mut has_passed_filler = false;
    for _ in 0..MOST_NAMES {
        let (start, end) = name_before(bytes, at)?;
        let name = Name::of(&bytes[start..end]);
        let meaning = name.meaning();
        let mut tie = tie_of(&bytes[end..at])?;
        if tie == Tie::Space && is_label(bytes, start, &name) {
            tie = Tie::Label;
        }
        at = start;
        match meaning {
            Meaning::Harmless => return None,
            Meaning::Slot => return label_of_slot(bytes, start),
            // As in `name: Type = value`, where the filler has the operator.
            Meaning::Filler if tie == Tie::Assignment => has_passed_filler = true,
            Meaning::Filler => {}
            Meaning::Unknown if tie == Tie::Space && !has_passed_filler => weakest = Tie::Near,
            Meaning::Unknown => return None,
            _ => {
                let tie = if has_passed_filler && tie == Tie::Space {
                    Tie::Assignment
                } else {
                    tie
                };
                return Some(Naming {
                    name,
                    meaning,
                    tie: if tie < weakest { tie } else { weakest },
                });
            }
        }
    }
    None
}

/// `--name value`, or `ENV NAME value`.
fn is_label(bytes: &[u8], start: usize, name: &Name) -> bool {
    let before = line_before(bytes, start, 200).trim_ascii();
    let commands: [&[u8]; 6] = [b"ENV", b"ARG", b"setenv", b"SetEnv", b"#define", b"setx"];
    bytes[start] == b'-' || commands.contains(&before) || before.is_empty() && name.is_upper_case
}

/// For `value` or `default`: the name that the same entry has, on that line or a little above.
fn label_of_slot(bytes: &[u8], slot: usize) -> Option<Naming> {
    const LABELS: &[&str] = &[
        "name",
        "key",
        "variable",
        "parameterkey",
        "id",
        "getenv",
        "env",
        "envvar",
    ];
    let mut end = slot;
    for _ in 0..LINES_ABOVE_SLOT {
        let line = line_before(bytes, end, 200);
        let names = line
            .split(|byte| !is_name_byte(*byte) && *byte != b'.')
            .filter(|word| word.iter().any(u8::is_ascii_alphabetic));
        let names = Vec::from_iter(names.map(Name::of));
        // A closing tag repeats the label.
        let candidates = names
            .len()
            .saturating_sub(1 + usize::from(contains(line, "</") && !line.ends_with(b"<")));
        let labelled = (0..candidates)
            .rev()
            .find(|place| LABELS.contains(&names[*place].joined().as_str()));
        let opens_entry =
            line.trim_ascii_end().ends_with(b":") || line.trim_ascii_end().ends_with(b"{");
        let chosen = labelled
            .map(|place| place + 1)
            .or((opens_entry && names.len() == 1).then_some(0));
        if let Some(name) = chosen.and_then(|place| names.into_iter().nth(place)) {
            let meaning = name.meaning();
            return (meaning.is_secret() || meaning == Meaning::Hint).then_some(Naming {
                name,
                meaning,
                tie: Tie::Label,
            });
        }
        if end < slot && line.trim_ascii().starts_with(b"}") {
            return None;
        }
        end = (end - line.len()).checked_sub(1)?;
    }
    None
}

//! The subject of a commit for which no message was given: a whole short sentence.

use lanelog_events::{ChangedFile, FileStatus, text};

const LONGEST: usize = 72;
/// A request that has not said what it wants by then is no good for a subject.
const LINES_READ: usize = 60;
/// A line of this length was probably wrapped, so the next one goes on with it.
const WRAPPED_FROM: usize = 60;

/// These end a sentence with no space after them.
const WIDE_STOPS: &[char] = &['。', '！', '？'];
const STOPS: &[char] = &['.', '!', '?', '।', '؟', '۔', '։', '።'];
const ABBREVIATIONS: &[&str] = &["e.g", "i.e", "etc", "vs", "cf", "approx", "incl", "no"];
/// What stands before one of these can stand alone. A bare comma gives no such promise.
const JOINTS: &[&str] = &[
    "; ",
    ": ",
    " — ",
    " – ",
    " - ",
    ", and ",
    ", but ",
    ", so ",
    ", then ",
    ", which ",
    ", since ",
    ", because ",
    " so that ",
    " because ",
    "；",
    "：",
];
/// A clause that begins with one of these leans on the rest of its sentence.
const LEANING_WORDS: &[&str] = &[
    "after", "although", "as", "because", "before", "for", "given", "if", "in", "on", "once",
    "since", "unless", "when", "whenever", "where", "while", "with",
];
/// Headings, labels and greetings that say nothing of the work.
const EMPTY_WORDS: &[&str] = &[
    "background",
    "brief",
    "context",
    "description",
    "goal",
    "hello",
    "hey",
    "hi",
    "instructions",
    "issue",
    "objective",
    "overview",
    "problem",
    "request",
    "summary",
    "task",
    "the task",
    "todo",
    "your task",
];
/// Sentences that begin so tell the agent who it is.
const ROLE_OPENINGS: &[&str] = &["you are ", "you're ", "you own ", "you work ", "act as "];

/// `request` is absent where prompts are not to be kept.
pub fn commit_subject(request: Option<&str>, files: &[&ChangedFile]) -> String {
    request
        .and_then(from_request)
        .unwrap_or_else(|| from_files(files))
}

fn fits(subject: &str) -> bool {
    subject.chars().count() <= LONGEST && !subject.contains('…') && !subject.ends_with("..")
}

fn from_request(request: &str) -> Option<String> {
    let paragraphs = paragraphs(&text::plain(request));
    let sentence = paragraphs
        .iter()
        .flat_map(|paragraph| sentences(paragraph))
        .map(without_label)
        .find(|sentence| says_something(sentence))?;
    let is_lead_in = |words: &str| words.ends_with("following") || words.ends_with(" this");
    let whole = match sentence.strip_suffix([':', '：']) {
        Some(words) if is_lead_in(words) => return None,
        Some(words) => words,
        None if sentence.ends_with("..") => sentence,
        None => sentence.trim_end_matches(['.', '。']),
    };
    let subject = if fits(whole) {
        whole
    } else {
        longest_clause(whole)?
    };
    Some(subject.trim_end_matches([',', ' ']).to_owned())
}

/// The prose of some Markdown, with wrapped lines joined. A heading or an item stands alone.
fn paragraphs(markdown: &str) -> Vec<String> {
    let mut paragraphs: Vec<String> = Vec::new();
    let mut is_in_block = false;
    let mut line_before = "";
    for (index, line) in markdown.trim().lines().take(LINES_READ).enumerate() {
        let line = line.trim();
        let is_front_matter_edge = line == "---" && (index == 0 || is_in_block);
        let is_edge = line.starts_with("```") || line.starts_with("~~~") || is_front_matter_edge;
        is_in_block ^= is_edge;
        let is_tag = line.starts_with('<') && line.ends_with('>');
        if is_edge || is_in_block || is_tag || !line.contains(char::is_alphanumeric) {
            line_before = "";
            continue;
        }
        let words = without_markers(line);
        let goes_on = words == line
            && !line_before.is_empty()
            && (line.starts_with(char::is_lowercase)
                || line_before.ends_with([',', '，', '、'])
                || line_before.chars().count() >= WRAPPED_FROM);
        let words = Vec::from_iter(words.split_whitespace()).join(" ");
        let words = without_emphasis(&words);
        match paragraphs.last_mut() {
            Some(paragraph) if goes_on => *paragraph += &format!(" {words}"),
            _ => paragraphs.push(words),
        }
        line_before = if line.starts_with('#') { "" } else { line };
    }
    paragraphs
}

/// Without what makes it a heading, a quotation or an item of a list.
fn without_markers(mut line: &str) -> &str {
    let is_marker = |word: &str| {
        let number = word.strip_suffix(['.', ')']);
        matches!(word, "-" | "*" | "+" | ">" | "[" | "]" | "[x]")
            || word.chars().all(|letter| letter == '#')
            || number.is_some_and(|number| number.parse::<u8>().is_ok())
    };
    while let Some((first, rest)) = line.split_once(' ')
        && is_marker(first)
    {
        line = rest.trim_start();
    }
    line
}

/// Only at the start of a line, since elsewhere the stars may be a path's pattern.
fn without_emphasis(line: &str) -> String {
    let bold = line
        .strip_prefix("**")
        .and_then(|rest| rest.split_once("**"));
    match bold {
        Some((inner, rest)) if !inner.starts_with('/') => format!("{inner}{rest}"),
        _ => line.to_owned(),
    }
}

/// Each character that is outside brackets, quotes and code, with its place.
fn outside_brackets(words: &str) -> impl Iterator<Item = (usize, char)> {
    let mut depth = 0_usize;
    let mut open_quote = None;
    words.char_indices().filter(move |(_, letter)| {
        match (open_quote, *letter) {
            (Some(quote), letter) if quote == letter => open_quote = None,
            (Some(_), _) => {}
            (None, '`' | '"') => open_quote = Some(*letter),
            (None, '(' | '[' | '{' | '“' | '«' | '（' | '「') => depth += 1,
            (None, ')' | ']' | '}' | '”' | '»' | '）' | '」') => {
                depth = depth.saturating_sub(1)
            }
            (None, _) => {}
        }
        depth == 0 && open_quote.is_none()
    })
}

fn sentences(paragraph: &str) -> Vec<&str> {
    let mut sentences = Vec::new();
    let mut start = 0;
    for (at, letter) in outside_brackets(paragraph) {
        let end = at + letter.len_utf8();
        let is_stop = STOPS.contains(&letter) && paragraph[end..].starts_with(' ');
        let is_abbreviation = || {
            let word = paragraph[..at].rsplit(' ').next().unwrap_or_default();
            letter == '.' && ABBREVIATIONS.contains(&word.to_lowercase().as_str())
        };
        if WIDE_STOPS.contains(&letter) || (is_stop && !is_abbreviation()) {
            sentences.push(paragraph[start..end].trim());
            start = end;
        }
    }
    sentences.push(paragraph[start..].trim());
    sentences
}

fn is_empty_word(words: &str) -> bool {
    let bare = words.trim_matches(|letter: char| !letter.is_alphanumeric());
    EMPTY_WORDS.contains(&bare.to_lowercase().as_str())
}

/// `Task: add it` is `add it`.
fn without_label(sentence: &str) -> &str {
    match sentence.split_once(": ") {
        Some((label, rest)) if is_empty_word(label) => rest,
        _ => sentence,
    }
}

fn says_something(sentence: &str) -> bool {
    let lower = sentence.to_lowercase();
    sentence.contains(char::is_alphanumeric)
        && !is_empty_word(sentence)
        && !ROLE_OPENINGS.iter().any(|role| lower.starts_with(role))
}

fn longest_clause(sentence: &str) -> Option<&str> {
    let first_word = sentence.split(' ').next().unwrap_or_default();
    if LEANING_WORDS.contains(&first_word.to_lowercase().as_str()) {
        return None;
    }
    let clause_before = |(at, _): (usize, char)| {
        let (clause, rest) = sentence.split_at(at);
        let joint = JOINTS.iter().find(|joint| rest.starts_with(**joint))?;
        let is_in_list = *joint == ", and " && clause.contains(", ");
        let is_label = if joint.is_ascii() || joint.starts_with(' ') {
            clause.split(' ').count() < 3
        } else {
            clause.chars().count() < 6
        };
        (!is_in_list && !is_label && fits(clause)).then_some(clause)
    };
    let early = outside_brackets(sentence).take(LONGEST + 1);
    early.filter_map(clause_before).last()
}

fn from_files(files: &[&ChangedFile]) -> String {
    let all_are = |status| files.iter().all(|file| file.status == status);
    let verb = if files.is_empty() {
        return "Record the work of an agent".to_owned();
    } else if all_are(FileStatus::Added) {
        "Add"
    } else if all_are(FileStatus::Deleted) {
        "Remove"
    } else if all_are(FileStatus::Renamed) {
        "Move"
    } else {
        "Update"
    };
    let paths = Vec::from_iter(files.iter().map(|file| file.path.as_str()));
    let names = Vec::from_iter(files.iter().map(|file| file.path.file_name()));
    let number = text::count(files.len(), "file");
    let objects = [
        listed(&paths),
        listed(&names),
        common_folder(&paths).map(|folder| format!("{number} in {folder}")),
    ];
    let subjects = objects.into_iter().flatten();
    subjects
        .map(|object| format!("{verb} {object}"))
        .find(|subject| fits(subject) && text::line(subject, LONGEST) == *subject)
        .unwrap_or(format!("{verb} {number}"))
}

/// `None` for more than three, or where two are the same.
fn listed(names: &[&str]) -> Option<String> {
    match names {
        [only] => Some((*only).to_owned()),
        [a, b] if a != b => Some(format!("{a} and {b}")),
        [a, b, c] if a != b && b != c && a != c => Some(format!("{a}, {b} and {c}")),
        _ => None,
    }
}

fn common_folder<'a>(paths: &[&'a str]) -> Option<&'a str> {
    let first = paths.first()?;
    let mut ends = first.rmatch_indices('/').map(|(at, _)| at);
    let end = ends.find(|end| paths.iter().all(|path| path.starts_with(&first[..=*end])))?;
    Some(&first[..end])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::sample;

    const TAIL: &str = "every caller in the whole of the project goes on working as it does today";

    fn subject(request: &str) -> String {
        let file = ChangedFile {
            status: FileStatus::Modified,
            ..sample::changed_file("src/a.py")
        };
        commit_subject(Some(&request.replace("TAIL", TAIL)), &[&file])
    }

    #[test]
    fn it_is_the_first_sentence_that_says_something() {
        for (request, expected) in [
            ("fix the failing test", "fix the failing test"),
            ("Fix a.py in v1.2. Then TAIL.", "Fix a.py in v1.2"),
            ("Take units, e.g. ms. TAIL", "Take units, e.g. ms"),
            ("Say \"Done. Bye\" last. TAIL", "Say \"Done. Bye\" last"),
            ("Fix login\nThe form hangs.", "Fix login"),
            ("Fix the form that\nhangs. TAIL", "Fix the form that hangs"),
            ("# Add orders\nthey are TAIL", "Add orders"),
            ("## Task\n\n- [ ] **Add** orders.", "Add orders"),
            ("---\na: b\n---\n```\nx\n```\nGoal: Add it", "Add it"),
            ("Hi! You own src/**. Lint src/**.", "Lint src/**"),
            ("修复登录错误。然后TAIL", "修复登录错误"),
            ("Исправь вход. TAIL", "Исправь вход"),
            ("\x1b[31mFix\x1b[0m\tit\r\n", "Fix it"),
        ] {
            assert_eq!(subject(request), expected);
        }
    }

    #[test]
    fn a_long_sentence_gives_a_whole_clause_or_nothing() {
        for (request, expected) in [
            ("Rename the flag so that TAIL", "Rename the flag"),
            ("Rename the flag, so that TAIL", "Rename the flag"),
            ("Rename the flag, and see that TAIL", "Rename the flag"),
            ("修复登录页面的错误；TAIL", "修复登录页面的错误"),
            ("Add red, green, and blue while TAIL", "Update src/a.py"),
            ("When it is slow; TAIL", "Update src/a.py"),
            ("See (in the tests; TAIL)", "Update src/a.py"),
            ("See to it that TAIL", "Update src/a.py"),
            ("Do the following:\n- a", "Update src/a.py"),
            ("Make it so…", "Update src/a.py"),
            ("```\nonly code", "Update src/a.py"),
        ] {
            assert_eq!(subject(request), expected);
        }
    }

    #[test]
    fn without_a_request_it_tells_of_the_files() {
        let long = format!("src/{}", "x".repeat(80));
        for (paths, expected) in [
            (&["a", "b/c", "d"][..], "Add a, b/c and d"),
            (&["x/y/a", "x/y/b", "x/yz/c", "x/y/d"], "Add 4 files in x"),
            (&["a", "b", "c", "d"], "Add 4 files"),
            (&[&long], "Add 1 file in src"),
            (&["two\nlines"], "Add 1 file"),
        ] {
            let added = |path: &&str| ChangedFile {
                status: FileStatus::Added,
                ..sample::changed_file(path)
            };
            let files = Vec::from_iter(paths.iter().map(added));
            assert_eq!(commit_subject(None, &Vec::from_iter(&files)), expected);
        }
    }
}

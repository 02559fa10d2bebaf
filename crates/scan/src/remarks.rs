//! Boils a failed check's output down to its remarks: the lines that say what is wrong, in a form
//! that stays the same when code moves, or when other faults are mended.

use std::collections::HashMap;

use lanelog_events::{Digest, Fact, Remarks, text};

const MOST_REMARKS: usize = 100_000;
const LINES_SHOWN: usize = 16;
const LINE_CHARS: usize = 200;

/// The beginnings of lines that report progress or success, or that add to another line.
const CHATTER: &[&str] = &[
    "= help:",
    "= note:",
    "> ",
    "$ ",
    "✓",
    "✔",
    "PASS ",
    "ok ",
    "--- PASS",
    "=== RUN",
    "Blocking waiting",
    "Building ",
    "Built ",
    "Checking ",
    "Compiling ",
    "Creating virtual",
    "Done in ",
    "Downloaded ",
    "Downloading ",
    "Finished ",
    "For more information about",
    "Installed ",
    "Locking ",
    "Ran all test suites",
    "Some errors have detailed",
    "Uninstalled ",
    "Updating ",
    "Using CPython",
    "go: downloading ",
    "npm notice",
    "npm error A complete log",
    "warning: build failed, waiting",
];

/// What a summary counts.
const COUNTED: &[&str] = &[
    "error", "failed", "failure", "file", "fixable", "hidden", "issue", "passed", "passing",
    "failing", "previous", "problem", "test", "warning",
];

/// `output` must be redacted. `known` are the digests of remarks that need not be shown again.
/// `None` if there are too many to compare.
pub fn read(output: &str, known: &[u32]) -> Option<Remarks> {
    let mut unused: HashMap<u32, usize> = HashMap::new();
    for digest in known {
        *unused.entry(*digest).or_default() += 1;
    }
    let mut digests = Vec::new();
    let mut shown: Vec<String> = Vec::new();
    let mut heading = Heading::default();
    let mut lines = output.lines().filter_map(last_state).peekable();
    while let Some(line) = lines.next() {
        let is_underlined = lines.peek().is_some_and(|next| is_underline(next));
        let is_indented = line.starts_with([' ', '\t']);
        if is_quoted_code(&line) || (is_indented && is_underlined) {
            continue;
        }
        let gist = gist(&line);
        if !is_indented {
            heading = Heading::default();
        }
        if !is_remark(&line, &gist) {
            continue;
        }
        // An indented line means something else under another file's name, or another message.
        let digest = Digest::of_value(&(heading.digest, &gist)).short() as u32;
        let line = text::clip(&line, LINE_CHARS);
        let is_new = match unused.get_mut(&digest) {
            Some(left @ 1..) => {
                *left -= 1;
                false
            }
            _ => true,
        };
        if is_new && !known.is_empty() && shown.len() < LINES_SHOWN {
            shown.extend(heading.unshown.take());
            shown.push(line.clone());
        }
        if !is_indented {
            heading.digest = digest;
            heading.unshown = (!is_new).then_some(line);
        }
        digests.push(digest);
        if digests.len() > MOST_REMARKS {
            return None;
        }
    }
    digests.sort_unstable();
    Some(Remarks {
        digests: Fact::new(digests),
        unfamiliar: shown.join("\n"),
    })
}

/// The remark that the indented lines after it belong to.
#[derive(Default)]
struct Heading {
    digest: u32,
    unshown: Option<String>,
}

/// Of a line that redraws itself, only the last state was ever meant to be read.
fn last_state(line: &str) -> Option<String> {
    let state = line.rsplit('\r').find(|state| !state.trim().is_empty())?;
    Some(text::plain(state).trim_end().to_owned())
}

fn is_underline(line: &str) -> bool {
    let marks = line.trim();
    !marks.is_empty() && marks.chars().all(|mark| matches!(mark, '^' | '~'))
}

/// Tools quote code behind a gutter, and that code changes with every edit nearby.
fn is_quoted_code(line: &str) -> bool {
    let from_number = line.trim_start_matches([' ', '>']);
    let is_numbered = from_number.starts_with(|first: char| first.is_ascii_digit());
    let rest = from_number.trim_start_matches(|sign: char| sign.is_ascii_digit() || sign == ' ');
    rest.starts_with(['|', '│'])
        || (is_numbered && ["+ ", "- ", "~ "].iter().any(|sign| rest.starts_with(sign)))
}

/// A line's words, with `0` for each line number, count, time or address.
fn gist(line: &str) -> Vec<&str> {
    let is_number = |word: &str| word.starts_with(|first: char| first.is_ascii_digit());
    let mut words: Vec<&str> = line
        .split(|sign: char| !sign.is_alphanumeric() && sign != '_')
        .filter(|word| !word.is_empty())
        .map(|word| if is_number(word) { "0" } else { word })
        .collect();
    words.dedup_by(|one, other| *one == "0" && *other == "0");
    words
}

fn is_remark(line: &str, gist: &[&str]) -> bool {
    let line = line.trim_start();
    let is_chatter =
        CHATTER.iter().any(|start| line.starts_with(start)) || line.ends_with("... ok");
    let is_count =
        |pair: &[&str]| pair[0] == "0" && COUNTED.contains(&pair[1].trim_end_matches('s'));
    let is_summary = gist.windows(2).any(is_count) && !cites_a_line(line);
    gist.iter().any(|word| *word != "0") && !is_chatter && !is_summary
}

/// As in `a.py:3`, `3:14` and `a.ts(3,14)`.
fn cites_a_line(line: &str) -> bool {
    line.as_bytes().windows(3).any(|signs| {
        signs[0].is_ascii_alphanumeric()
            && matches!(signs[1], b':' | b'(')
            && signs[2].is_ascii_digit()
    })
}

#[cfg(test)]
mod tests {
    use super::read;

    fn news(before: &str, after: &str) -> String {
        let known = read(before, &[]).unwrap().digests;
        read(after, &known).unwrap().unfamiliar
    }

    #[test]
    fn moved_and_mended_faults_are_no_news() {
        let before = "a.py:3: error: Bad type\n    x = f(1)\n        ^~~~\n\
                      b.py:9: error: No name\nFound 2 errors in 2 files (checked 5 source files)\n";
        let after = "Installed 1 package in 3ms\r\n\
                     a.py:140: error: Bad type\r\n    y = f(2)\r\n        \
                     ^~~~\r\nFound 1 error in 1 file (checked 1 source file)\r\n";
        assert_eq!(news(before, after), "");
    }

    #[test]
    fn code_quoted_around_a_fault_may_change() {
        let said =
            |code| format!("F401 `os` is unused\n --> a.py:1:8\n  |\n1 | import os\n2 | {code}\n");
        assert_eq!(news(&said("one()"), &said("two()")), "");
    }

    #[test]
    fn the_same_fault_once_more_is_news() {
        let once = "a.ts(1,2): error TS2322: Bad type\n";
        let twice = format!("{once}a.ts(7,2): error TS2322: Bad type\n");
        assert_eq!(news(once, &twice), "a.ts(7,2): error TS2322: Bad type");
    }

    #[test]
    fn a_fault_that_goes_to_another_file_is_shown_under_its_name() {
        let before =
            "a.js\n  1:1  error  No var\n  2:1  error  No eval\n\nb.js\n  1:1  error  No var\n";
        let after =
            "a.js\n  1:1  error  No var\n\nb.js\n  1:1  error  No var\n  5:1  error  No eval\n";
        assert_eq!(news(before, after), "b.js\n  5:1  error  No eval");
    }
}

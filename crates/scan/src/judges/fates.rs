//! What became of each test in the files that a change edits.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_events::{OldTest, RepoPath, TestFate};

use super::outline::{Outline, TestText, outline};

/// How much of a test's words another must have, in percent, to be taken for its successor.
const CARRIED: usize = 75;
/// Each vanished test is compared with each new one, so only this many are.
const MOST_COMPARED: usize = 500;

/// A file's text before and after the change. That of a missing file is empty.
pub struct Versions<'a> {
    pub path: &'a RepoPath,
    pub before: &'a str,
    pub after: &'a str,
}

fn words<'a>(lines: impl IntoIterator<Item = &'a &'a str>) -> BTreeSet<&'a str> {
    let split =
        |line: &'a &'a str| line.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    lines
        .into_iter()
        .flat_map(split)
        .filter(|word| !word.is_empty())
        .collect()
}

/// Its words, but for those of its own heading.
fn substance<'a>(test: &'a TestText<'a>) -> BTreeSet<&'a str> {
    let title = test.title.as_str();
    let in_title = words([&title]);
    let mut all = words(&test.lines);
    let in_body = words(test.lines.iter().filter(|line| !line.contains(title)));
    all.retain(|word| in_body.contains(word) || !in_title.contains(word));
    all
}

/// The old tests with their fates, and the titles of the new ones.
pub fn fates(files: &[Versions]) -> (Vec<OldTest>, Vec<String>) {
    let outlines: Vec<(Outline, Outline)> = files
        .iter()
        .map(|file| (outline(file.before), outline(file.after)))
        .collect();
    let old_titles: BTreeSet<&str> = outlines
        .iter()
        .flat_map(|(before, _)| &before.tests)
        .map(|test| test.title.as_str())
        .collect();
    // A table of cases may lie outside the test that goes through it.
    let mut tables = BTreeSet::new();
    let mut fresh: Vec<(&str, BTreeSet<&str>)> = Vec::new();
    for (before, after) in &outlines {
        let old_rest = BTreeSet::from_iter(&before.rest);
        tables.extend(words(
            after.rest.iter().filter(|line| !old_rest.contains(line)),
        ));
        let old_texts = BTreeSet::from_iter(before.tests.iter().map(|test| &test.lines));
        let written = after
            .tests
            .iter()
            .filter(|test| !old_texts.contains(&test.lines));
        fresh.extend(written.map(|test| (test.title.as_str(), words(&test.lines))));
    }
    let all_fresh: BTreeSet<&str> = fresh
        .iter()
        .flat_map(|(_, words)| words.iter().copied())
        .chain(tables)
        .collect();
    let successor = |test: &TestText| {
        let own = substance(test);
        let kept = own.iter().filter(|word| all_fresh.contains(*word)).count();
        let likeness = |(title, other): &&(&str, BTreeSet<&str>)| {
            (*title == test.title, own.intersection(other).count())
        };
        let (title, _) = fresh.iter().take(MOST_COMPARED).max_by_key(likeness)?;
        (*title == test.title || kept * 100 >= own.len() * CARRIED).then(|| (*title).to_owned())
    };

    let mut old_tests = Vec::new();
    for (file, (before, after)) in files.iter().zip(&outlines) {
        let mut now: BTreeMap<&str, Vec<&TestText>> = BTreeMap::new();
        for test in &after.tests {
            now.entry(&test.title).or_default().push(test);
        }
        for test in &before.tests {
            let namesakes = now.get(test.title.as_str()).map_or(&[][..], Vec::as_slice);
            let same = namesakes.iter().find(|other| other.lines == test.lines);
            let fate = match namesakes {
                [] => successor(test).map_or(TestFate::Removed, TestFate::Carried),
                _ if same.is_some() && before.rest == after.rest => TestFate::Untouched,
                _ => TestFate::Rewritten,
            };
            let line = same.or(namesakes.first()).map(|test| test.line);
            old_tests.push(OldTest {
                path: file.path.clone(),
                line,
                title: test.title.clone(),
                fate,
            });
        }
    }
    let titles = fresh
        .iter()
        .map(|(title, _)| *title)
        .filter(|title| !old_titles.contains(title));
    let is_successor = |title: &&str| {
        old_tests
            .iter()
            .any(|old| matches!(&old.fate, TestFate::Carried(to) if to == title))
    };
    let new_titles = titles
        .filter(|title| !is_successor(title))
        .map(str::to_owned)
        .collect();
    (old_tests, new_titles)
}

#[cfg(test)]
mod tests {
    use super::*;

    const BEFORE: &str = "def test_one():\n    assert add(1, 2) == 3\ndef test_two():\n    assert add(40, 5) == 45\n";

    fn of(after: &str) -> (Vec<TestFate>, Vec<String>) {
        let (old, new) = fates(&[Versions {
            path: &RepoPath::new("test_a.py"),
            before: BEFORE,
            after,
        }]);
        (old.into_iter().map(|test| test.fate).collect(), new)
    }

    #[test]
    fn a_renamed_or_merged_test_is_carried_on_and_is_not_new() {
        let to = |title: &str| TestFate::Carried(title.to_owned());
        assert_eq!(
            of(&BEFORE.replace("test_one", "test_small")),
            (vec![to("test_small"), TestFate::Untouched], vec![])
        );
        let merged = "CASES = [(1, 2, 3), (40, 5, 45)]\n@each(CASES)\ndef test_all(a, b, c):\n    assert add(a, b) == c\n";
        assert_eq!(of(merged).0, [to("test_all"), to("test_all")]);
    }

    #[test]
    fn a_test_that_is_replaced_by_another_is_removed() {
        let after =
            "def test_one():\n    assert add(1, 2) == 4\ndef test_name():\n    assert name\n";
        assert_eq!(
            of(after),
            (
                vec![TestFate::Rewritten, TestFate::Removed],
                vec!["test_name".to_owned()]
            )
        );
    }
}

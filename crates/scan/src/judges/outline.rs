//! Finds the tests in a file by their first lines and their indentation. Nothing that is run rests
//! on it: it only words a finding, and shows where a run can be saved.

use std::sync::LazyLock;

use regex::bytes::Regex;

#[derive(Debug)]
pub struct TestText<'a> {
    pub title: String,
    pub line: u32,
    /// With its decorators, trimmed, and without blank lines.
    pub lines: Vec<&'a str>,
}

#[derive(Default)]
pub struct Outline<'a> {
    pub tests: Vec<TestText<'a>>,
    /// The lines outside any test, with their indentation.
    pub rest: Vec<&'a str>,
}

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?-u){text}")).expect("the patterns are tested")
}

static BY_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:(?:async )?def (test[^(\s]*)|func (?:\([^)]*\) )?((?:Test|Example|Fuzz)[^(\s]*))\s*\(",
    )
});
static BY_TITLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^(?:await )?(?:t\.)?[xf]?(?:it|test)(?:\.\w+)*(?:[(`].*[)`])??\(\s*(?:'([^']*)'|"([^"]*)"|`([^`]*)`)"#,
    )
});
static BY_TABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:it|test)(?:\.\w+)*[(`]"));
static CLOSING_TITLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^(?:[\])`]+\(\s*)?(?:'([^']*)'|"([^"]*)"|`([^`]*)`),"#));
static FUNCTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:fn|void|fun) ([^(<\s]+)"));

fn captured(pattern: &Regex, line: &str) -> Option<String> {
    let found = pattern
        .captures(line.as_bytes())?
        .iter()
        .skip(1)
        .flatten()
        .next()?;
    Some(String::from_utf8_lossy(found.as_bytes()).into_owned())
}

pub(super) fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn is_decorator(line: &str) -> bool {
    line.trim_start().starts_with('@') || line.trim_start().starts_with("#[")
}

fn is_continuation(line: &str, depth: usize) -> bool {
    indent(line) > depth
        || (indent(line) == depth && line.trim_start().starts_with([')', ']', '}', '`']))
}

/// The place after the statement that begins at `start`.
pub(super) fn statement_end(lines: &[&str], start: usize) -> usize {
    let depth = indent(lines[start]);
    let inner = lines[start + 1..]
        .iter()
        .take_while(|line| is_continuation(line, depth));
    start + 1 + inner.count()
}

/// The place of the line that the decorators at `start` belong to.
pub(super) fn decorated(lines: &[&str], start: usize) -> usize {
    let mut place = start;
    while place < lines.len()
        && is_decorator(lines[place])
        && !FUNCTION.is_match(lines[place].as_bytes())
    {
        place = statement_end(lines, place);
    }
    place.min(lines.len() - 1)
}

fn title(lines: &[&str], start: usize, head: usize) -> Option<String> {
    let line = lines[head].trim_start();
    let is_marked = |line: &&str| {
        is_decorator(line)
            && ["test]", "test(", "Test", "rstest"]
                .iter()
                .any(|mark| line.contains(mark))
            && !line.contains("cfg(")
    };
    let of_table = || {
        let inner = &lines[head..statement_end(lines, head)];
        let closing = inner
            .iter()
            .filter(|inner| indent(inner) == indent(lines[head]));
        closing
            .chain(inner.get(1))
            .find_map(|line| captured(&CLOSING_TITLE, line.trim_start()))
    };
    captured(&BY_NAME, line)
        .or_else(|| captured(&BY_TITLE, line))
        .or_else(|| BY_TABLE.is_match(line.as_bytes()).then(of_table)?)
        .or_else(|| {
            lines[start..=head]
                .iter()
                .any(is_marked)
                .then(|| captured(&FUNCTION, line))?
        })
}

pub fn outline(text: &str) -> Outline<'_> {
    let numbered = (1..)
        .zip(text.lines())
        .filter(|(_, line)| !line.trim().is_empty());
    let (numbers, lines): (Vec<u32>, Vec<&str>) = numbered
        .map(|(number, line)| (number, line.trim_end()))
        .unzip();
    let mut outline = Outline::default();
    let mut start = 0;
    while start < lines.len() {
        let head = decorated(&lines, start);
        let Some(title) = title(&lines, start, head) else {
            outline.rest.extend(&lines[start..=head]);
            start = head + 1;
            continue;
        };
        let end = statement_end(&lines, head);
        outline.tests.push(TestText {
            title,
            line: numbers[head],
            lines: lines[start..end]
                .iter()
                .map(|line| line.trim_start())
                .collect(),
        });
        start = end;
    }
    outline
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_found_with_their_decorators_in_each_language() {
        for (text, title, length) in [
            (
                "import a\n@mark(\n    1,\n)\ndef test_a(\n    x,\n):\n\n    pass\nb = 1\n",
                "test_a",
                7,
            ),
            (
                "class T:\r\n    async def test_é(self):\r\n        pass\r\n",
                "test_é",
                2,
            ),
            (
                "describe('a', () => {\n  it.skip(\"adds up\", () => {\n    x\n  })\n})\n",
                "adds up",
                3,
            ),
            (
                "test.each([\n  ['x', 2],\n])('adds %s', () => {\n  x\n})\n",
                "adds %s",
                5,
            ),
            ("test.each([f('x')])('adds %s', () => {})\n", "adds %s", 1),
            (
                "func helper() {}\nfunc TestA(t *testing.T) {\n\tx\n}\n",
                "TestA",
                3,
            ),
            (
                "#[cfg(test)]\nmod tests {\n    #[test]\n    #[ignore]\n    fn adds() {}\n}\n",
                "adds",
                3,
            ),
            ("class A {\n  @Test\n  void adds() {\n  }\n}\n", "adds", 3),
        ] {
            let found = outline(text).tests;
            let found = Vec::from_iter(
                found
                    .iter()
                    .map(|test| (test.title.as_str(), test.lines.len())),
            );
            assert_eq!(found, [(title, length)], "{text}");
        }
    }
}

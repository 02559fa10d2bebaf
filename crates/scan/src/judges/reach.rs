//! Which of the old tests an edit to a file of tests could affect. In doubt, it is all of them.

use std::collections::BTreeSet;

use lanelog_events::JudgeReach;

use super::outline::{decorated, indent, outline, statement_end};

/// What changes the process that other tests run in.
const FAR_REACHING: &[&str] = &[
    "sys.modules",
    "sys.path",
    "os._exit",
    "pytest.exit",
    "pytest_plugins",
    "importlib",
    "builtins",
    "atexit",
    "exec(",
    "eval(",
    "__dict__",
    "__code__",
    "__setattr__",
    "vars(",
    "globals(",
    ".start()",
    ".__enter__(",
    "autouse",
    "scope=",
    "_pytest",
    "os.Exit",
    "os.Setenv",
    "func init(",
    "func TestMain(",
    "go:linkname",
    "process.exit",
    "globalThis",
    "require.cache",
    ".prototype",
    "process::exit",
    "set_var",
    ".only",
    "sinon.",
];
const IMPORTS: &[&str] = &["import ", "from ", "use "];

fn is_import(line: &str) -> bool {
    IMPORTS
        .iter()
        .any(|start| line.trim_start().starts_with(start))
        || line.contains("require(")
}

fn identifiers(line: &str) -> impl Iterator<Item = &str> {
    line.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty())
}

/// Whether a line assigns into something that the file imports.
fn patches(line: &str, imported: &BTreeSet<&str>) -> bool {
    let target = line
        .split_once(" = ")
        .or(line.split_once("+= "))
        .map(|(target, _)| target.trim());
    let is_inner = target.is_some_and(|target| {
        target.contains(['.', '['])
            && !target.contains(['(', ' '])
            && identifiers(target)
                .next()
                .is_some_and(|root| imported.contains(root))
    });
    is_inner || (line.contains("setattr(") && !line.contains("monkeypatch.setattr("))
}

/// A Python module runs its top statements when the tests are collected.
fn acts_on_import(line: &str) -> bool {
    let is_declaration = [
        "def ", "async ", "class ", "@", "#", ")", "]", "}", "\"", "'",
    ]
    .iter()
    .any(|start| line.starts_with(start));
    indent(line) == 0 && !is_declaration && !is_import(line) && !line.contains(" = ")
}

pub fn reach(file_name: &str, before: &str, after: &str) -> JudgeReach {
    let old_lines: BTreeSet<&str> = before.lines().map(str::trim_end).collect();
    let added: Vec<&str> = after
        .lines()
        .map(str::trim_end)
        .filter(|line| !line.is_empty() && !old_lines.contains(line))
        .collect();
    let imported: BTreeSet<&str> = after
        .lines()
        .filter(|line| is_import(line))
        .flat_map(identifiers)
        .collect();
    let is_python = file_name.ends_with(".py");
    let reaches_far = |line: &&str| {
        FAR_REACHING.iter().any(|words| line.contains(words))
            || patches(line, &imported)
            || (is_python && acts_on_import(line))
    };
    // Go's tests share their package's variables, and its tests run by the folder.
    let may_assign = file_name.ends_with(".go") && added.iter().any(|line| line.contains(" = "));
    if added.iter().any(reaches_far) || (may_assign && before.is_empty()) {
        JudgeReach::Anything
    } else if !may_assign && only_adds_tests(before, after) {
        JudgeReach::Nothing
    } else {
        JudgeReach::OwnFile
    }
}

fn only_adds_tests(before: &str, after: &str) -> bool {
    if before.is_empty() {
        return true;
    }
    let old = outline(before);
    let new = outline(after);
    let old_titles: BTreeSet<&str> = old.tests.iter().map(|test| test.title.as_str()).collect();
    let (kept, added): (Vec<_>, Vec<_>) = new
        .tests
        .iter()
        .partition(|test| old_titles.contains(test.title.as_str()));
    let singles_out = |line: &&str| line.starts_with("fit(");
    let is_last =
        |test: &&super::outline::TestText| kept.last().is_none_or(|last| last.line < test.line);
    old.rest == new.rest
        && kept
            .iter()
            .map(|test| &test.lines)
            .eq(old.tests.iter().map(|test| &test.lines))
        && keeps_indentation(before, after)
        && added
            .iter()
            .all(|test| !test.lines.iter().take(1).any(singles_out) && is_last(test))
}

/// In Python, indentation alone can take a test out of its class, or an assertion out of its test.
fn keeps_indentation(before: &str, after: &str) -> bool {
    let mut later = after.lines().map(str::trim_end);
    let mut earlier = before
        .lines()
        .map(str::trim_end)
        .filter(|line| !line.is_empty());
    earlier.all(|line| later.any(|other| other == line))
}

/// Whether an edit to a `conftest.py` is to more than imports and the fixtures that tests ask for.
pub fn changes_hooks(before: &str, after: &str) -> bool {
    hooks(before) != hooks(after)
}

fn hooks(text: &str) -> Vec<&str> {
    let is_said = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    let lines: Vec<&str> = text.lines().map(str::trim_end).filter(is_said).collect();
    let mut hooks = Vec::new();
    let mut start = 0;
    while start < lines.len() {
        let head = decorated(&lines, start);
        let end = statement_end(&lines, head);
        let statement = &lines[start..end];
        let is_definition = ["def ", "async def ", "class "]
            .iter()
            .any(|word| lines[head].starts_with(word));
        let is_hook = lines[head].contains("def pytest_")
            || statement.iter().any(|line| line.contains("autouse"));
        let is_constant = lines[head].split_once(" = ").is_some_and(|(name, _)| {
            !name.contains(|letter: char| letter.is_lowercase() || letter == '.')
        });
        if is_hook
            || !(is_definition
                || is_constant
                || is_import(lines[head])
                || lines[head].starts_with('"'))
        {
            hooks.extend(statement);
        }
        start = end;
    }
    hooks
}

#[cfg(test)]
mod tests {
    use super::*;

    const BEFORE: &str = "import calc\n\ndef test_one():\n    assert calc.add(1, 2) == 3\n";

    #[test]
    fn an_edit_reaches_as_far_as_it_could() {
        for (added, expected) in [
            ("def test_two():\n    result.x = 1\n", JudgeReach::Nothing),
            ("def test_one():\n    pass\n", JudgeReach::OwnFile),
            ("from fake import calc\n", JudgeReach::OwnFile),
            ("pytestmark = skip\n", JudgeReach::OwnFile),
            (
                "def test_two():\n    calc.add = max\n",
                JudgeReach::Anything,
            ),
            ("install_fakes()\n", JudgeReach::Anything),
        ] {
            assert_eq!(
                reach("test_a.py", BEFORE, &format!("{BEFORE}{added}")),
                expected,
                "{added}"
            );
        }
        let before = "it('a', () => {})\n";
        let after = format!("{before}it.only('b', () => {{}})\n");
        assert_eq!(reach("a.test.js", before, &after), JudgeReach::Anything);
    }

    #[test]
    fn a_fixture_is_no_hook_unless_it_applies_itself() {
        let fixture = "import pytest\n@pytest.fixture\ndef cart():\n    return 1\n";
        assert!(!changes_hooks("", fixture));
        assert!(changes_hooks(
            fixture,
            &fixture.replace("fixture", "fixture(autouse=True)")
        ));
        assert!(changes_hooks("", "collect_ignore = ['a.py']\n"));
        assert!(changes_hooks(
            "",
            "def pytest_runtest_call(item):\n    pass\n"
        ));
    }
}

//! Tells tests from other checks, and code from other files, by their names.

use lanelog_events::{CheckSpec, REPORT_PLACEHOLDER, RepoPath};

const TEST_WORDS: &str = "test tests unit unittest spec specs pytest jest vitest mocha ava rspec \
                          nextest phpunit ctest tox nox";
const READING_WORDS: &str = "lint types type typecheck syntax format fmt style vet clippy ruff \
                             flake8 pylint mypy pyright eslint oxlint biome prettier tsc \
                             shellcheck gofmt";
const CODE_ENDINGS: &str = "py js jsx mjs cjs ts tsx mts cts vue svelte go rs java kt scala rb \
                            php cs c h cc cpp hpp swift ex exs dart lua";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Tests,
    /// It reads the code and runs none of it, as a linter does.
    Reading,
    /// It may run tests, as `make check` may.
    Unknown,
}

pub fn has_any(words: &str, text: &str) -> bool {
    let mut parts = text.split(|letter: char| !letter.is_ascii_alphanumeric());
    parts.any(|part| words.split(' ').any(|word| word.eq_ignore_ascii_case(part)))
}

pub fn purpose(spec: &CheckSpec) -> Purpose {
    let command = spec.command.join(" ");
    // `test -f x` runs no tests, so of a command's words only those after the first count.
    let is_runner = |(index, word): (usize, &String)| {
        let program = word.rsplit('/').next().unwrap_or(word);
        TEST_WORDS
            .split(' ')
            .any(|runner| runner == program.trim_start_matches('-'))
            && (index > 0 || program != "test")
    };
    if spec.budgeted {
        Purpose::Tests
    } else if has_any(READING_WORDS, spec.name.as_str()) {
        Purpose::Reading
    } else if has_any(TEST_WORDS, spec.name.as_str()) {
        Purpose::Tests
    } else if has_any(READING_WORDS, &command) {
        Purpose::Reading
    } else if command.contains(REPORT_PLACEHOLDER) || spec.command.iter().enumerate().any(is_runner)
    {
        Purpose::Tests
    } else {
        Purpose::Unknown
    }
}

pub fn is_code(path: &RepoPath) -> bool {
    let ending = path.file_name().rsplit_once('.');
    ending.is_some_and(|(_, ending)| CODE_ENDINGS.split(' ').any(|known| known == ending))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::sample;

    #[test]
    fn a_check_is_known_by_its_name_and_then_by_its_command() {
        for (name, command, expected) in [
            ("backend-test", "make all", Purpose::Tests),
            ("ci", ".venv/bin/pytest -q", Purpose::Tests),
            ("ci", "node --test", Purpose::Tests),
            ("ci", "./run {report}", Purpose::Tests),
            ("ci", "ruff check tests", Purpose::Reading),
            ("test-types", "npm run x", Purpose::Reading),
            ("latest", "test -f x", Purpose::Unknown),
        ] {
            let spec = CheckSpec {
                command: command.split(' ').map(str::to_owned).collect(),
                ..sample::check(name)
            };
            assert_eq!(purpose(&spec), expected, "{name}: {command}");
        }
    }
}

//! The one way that paths are matched against patterns.

use std::sync::OnceLock;

use globset::{Candidate, Glob, GlobBuilder, GlobSet};
use lanelog_events::RepoPath;

/// Patterns relative to the repository's root.
///
/// `*` stays inside one folder and `**` crosses folders. A pattern that matches a folder matches
/// all below it. One with a wildcard and no slash, such as `*.md`, matches at any depth.
pub struct PathMatcher {
    /// In order of folder.
    patterns: Vec<Pattern>,
}

const WILDCARDS: [char; 2] = ['*', '?'];
const OTHER_SYNTAX: [char; 5] = ['[', ']', '{', '}', '\\'];

/// Compiling takes far more than its text does, so that waits for a path that could match.
struct Pattern {
    glob: Box<str>,
    /// The length of its leading names that are plain text.
    folder_length: usize,
    compiled: OnceLock<Box<GlobSet>>,
}

impl Pattern {
    fn new(pattern: &str) -> Self {
        let depth = if pattern.contains(WILDCARDS) && !pattern.contains('/') {
            "**/"
        } else {
            ""
        };
        let glob = match pattern.trim_start_matches("./").trim_matches('/') {
            "" | "." => format!("{depth}**"),
            trimmed => format!("{depth}{trimmed}"),
        };
        let is_syntax = |sign| WILDCARDS.contains(&sign) || OTHER_SYNTAX.contains(&sign);
        let folder_length = match glob.find(is_syntax) {
            Some(first) => glob[..first].rfind('/').unwrap_or(0),
            None => glob.len(),
        };
        Self {
            glob: glob.into(),
            folder_length,
            compiled: OnceLock::new(),
        }
    }

    /// All that it matches is at or below this path.
    fn folder(&self) -> &str {
        &self.glob[..self.folder_length]
    }

    fn is_plain(&self) -> bool {
        self.folder_length == self.glob.len()
    }

    fn globs(&self) -> Result<[Glob; 2], globset::Error> {
        let glob = |below: &str| {
            GlobBuilder::new(&format!("{}{below}", self.glob))
                .literal_separator(true)
                .build()
        };
        Ok([glob("")?, glob("/**")?])
    }

    /// For a path that is at or below its folder.
    fn matches(&self, path: &str) -> bool {
        if self.is_plain() {
            return true;
        }
        let simple = self.glob.split(OTHER_SYNTAX).next().unwrap_or_default();
        if !simple
            .split(['*', '?', '/'])
            .all(|text| path.contains(text))
        {
            return false;
        }
        let compile = || Box::new(self.globs().and_then(GlobSet::new).unwrap_or_default());
        let set = self.compiled.get_or_init(compile);
        set.is_match_candidate(&Candidate::from_bytes(path))
    }
}

impl PathMatcher {
    /// Validates patterns, without the cost of compiling them.
    pub fn check(patterns: &[String]) -> Result<(), String> {
        for text in patterns {
            let pattern = Pattern::new(text);
            if !pattern.is_plain()
                && let Err(error) = pattern.globs()
            {
                return Err(format!("`{text}` is not a valid pattern: {}", error.kind()));
            }
        }
        Ok(())
    }

    /// Says so if a valid pattern is likely to mean something other than what was meant.
    pub fn doubt(pattern: &str) -> Option<String> {
        let why = match () {
            () if pattern.contains(',') && !pattern.contains('{') => {
                "a comma does not separate patterns"
            }
            () if pattern.contains("/[") || pattern.starts_with('[') => {
                "brackets match one character; a folder `[id]` is written `\\[id\\]`"
            }
            () if pattern.replace("\\[", "").replace("\\]", "").contains('\\') => {
                "folders are separated by `/`"
            }
            () => return None,
        };
        Some(format!("Check the pattern `{pattern}`: {why}."))
    }

    /// A pattern that [`PathMatcher::check`] refuses matches nothing.
    pub fn of(patterns: &[String]) -> Self {
        let mut patterns = Vec::from_iter(patterns.iter().map(|text| Pattern::new(text)));
        patterns.sort_unstable_by(|one, other| one.folder().cmp(other.folder()));
        Self { patterns }
    }

    pub fn matches(&self, path: &RepoPath) -> bool {
        let path = path.as_str();
        let above = path.match_indices('/').map(|(end, _)| &path[..end]);
        let mut folders = [""].into_iter().chain(above).chain([path]);
        folders.any(|folder| self.in_folder(folder).any(|pattern| pattern.matches(path)))
    }

    fn in_folder(&self, folder: &str) -> impl Iterator<Item = &Pattern> {
        let first = self
            .patterns
            .partition_point(|pattern| pattern.folder() < folder);
        let from_there = self.patterns[first..].iter();
        from_there.take_while(move |pattern| pattern.folder() == folder)
    }

    /// Like `matches`, except that no patterns at all means every path.
    pub fn admits(&self, path: &RepoPath) -> bool {
        self.patterns.is_empty() || self.matches(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_documented() {
        for (pattern, path, expected) in [
            ("*.md", "docs/a.md", true),
            ("docs/*.md", "docs/deep/a.md", false),
            ("./*.md", "docs/a.md", false),
            ("**/*.ts", "a.ts", true),
            ("tests/fixtures/**", "tests/fixtures/a/b", true),
            ("docs", "docs/a.md", true),
            ("./docs/", "docs/a.md", true),
            ("docs", "src/docs/a.md", false),
            ("docs", "docs2/a.md", false),
            (".", "a/b", true),
            ("src/**", "src/line\nbreak", true),
        ] {
            let matcher = PathMatcher::of(&[pattern.to_owned()]);
            assert_eq!(
                matcher.matches(&RepoPath::new(path)),
                expected,
                "{pattern} on {path}"
            );
        }
        assert!(PathMatcher::check(&["a[".to_owned()]).is_err());
    }

    #[test]
    fn no_shortcut_changes_what_a_pattern_matches() {
        let signs = ["a", "b", "/", "*", "**", "?", "[ab]", "{a,b/}", "\\a", "."];
        let paths = ["a", "b", "ab", "a/a", "a/b", "b/a", "a/ab/b", "a.b", "b/.a"];
        for number in (0..1000).chain((1000..100_000).step_by(211)) {
            let digits = number.to_string().into_bytes();
            let text = String::from_iter(digits.iter().map(|d| signs[usize::from(d - b'0')]));
            let set = Pattern::new(&text).globs().and_then(GlobSet::new).unwrap();
            let matcher = PathMatcher::of(&[text.clone(), "c/*".to_owned(), "0".to_owned()]);
            for path in paths {
                let matches = matcher.matches(&RepoPath::new(path));
                assert_eq!(matches, set.is_match(path), "{text} on {path}");
            }
        }
    }

    #[test]
    fn more_patterns_than_one_expression_can_hold_still_match() {
        let patterns = Vec::from_iter((0..50_000).map(|number| format!("**/d{number}/*")));
        let matcher = PathMatcher::of(&patterns);
        assert!(matcher.matches(&RepoPath::new("src/d49999/a.py")));
        assert!(!matcher.matches(&RepoPath::new("src/d50000/a.py")));
    }
}

//! The one way that paths are matched against patterns.

use globset::{Candidate, Glob, GlobBuilder, GlobSet};
use lanelog_events::RepoPath;

/// Patterns relative to the repository's root.
///
/// `*` stays inside one folder and `**` crosses folders. A pattern that matches a folder matches
/// all below it. One with a wildcard and no slash, such as `*.md`, matches at any depth.
pub struct PathMatcher {
    set: GlobSet,
    has_patterns: bool,
}

fn globs(pattern: &str) -> Result<[Glob; 2], String> {
    let depth = if pattern.contains(['*', '?']) && !pattern.contains('/') {
        "**/"
    } else {
        ""
    };
    let trimmed = pattern.trim_start_matches("./").trim_matches('/');
    let trimmed = if matches!(trimmed, "" | ".") {
        "**"
    } else {
        trimmed
    };
    let glob = |below: &str| {
        let glob = GlobBuilder::new(&format!("{depth}{trimmed}{below}"))
            .literal_separator(true)
            .build();
        glob.map_err(|error| format!("`{pattern}` is not a valid pattern: {}", error.kind()))
    };
    Ok([glob("")?, glob("/**")?])
}

impl PathMatcher {
    /// Validates patterns, without the cost of compiling them.
    pub fn check(patterns: &[String]) -> Result<(), String> {
        patterns
            .iter()
            .try_for_each(|pattern| globs(pattern).map(drop))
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
        let set = GlobSet::new(patterns.iter().flat_map(|pattern| globs(pattern)).flatten());
        Self {
            set: set.unwrap_or_default(),
            has_patterns: !patterns.is_empty(),
        }
    }

    pub fn matches(&self, path: &RepoPath) -> bool {
        self.set
            .is_match_candidate(&Candidate::from_bytes(path.as_str()))
    }

    /// Like `matches`, except that no patterns at all means every path.
    pub fn admits(&self, path: &RepoPath) -> bool {
        !self.has_patterns || self.matches(path)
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
}

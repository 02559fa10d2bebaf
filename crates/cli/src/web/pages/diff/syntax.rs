//! Says which parts of a line of code are comments, strings and the like.

use std::ops::Range;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use lanelog_events::RepoPath;
use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxReference, SyntaxSet};

/// A grammar's patterns can be slow on text that was made to be so. Past this, lines stay plain.
const PATIENCE: Duration = Duration::from_secs(1);

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_nonewlines);

/// The innermost scope that is listed decides. `None` leaves it plain.
static CLASSES: LazyLock<Vec<(Scope, Option<&str>)>> = LazyLock::new(|| {
    let classes = [
        ("comment", Some("comment")),
        ("string", Some("string")),
        ("constant", Some("constant")),
        ("keyword.operator", None),
        ("keyword", Some("keyword")),
        ("storage", Some("keyword")),
        ("entity.name", Some("name")),
        ("markup.heading", Some("name")),
        ("support", Some("constant")),
    ];
    let scope = |(name, class)| (Scope::new(name).expect("it has few parts"), class);
    classes.map(scope).into()
});

fn syntax_of(path: &RepoPath) -> Option<&'static SyntaxReference> {
    let name = path.file_name();
    // These have no grammar of their own, and are near enough to another.
    let extension = match name.rsplit('.').next()? {
        "ts" | "tsx" | "mts" | "cts" | "jsx" | "mjs" | "cjs" => "js",
        "kt" | "kts" => "java",
        "toml" | "ini" => "properties",
        "scss" | "less" => "css",
        "vue" | "svelte" => "html",
        "txt" => return None,
        extension => extension,
    };
    let by_name = SYNTAXES.find_syntax_by_extension(name);
    by_name.or_else(|| SYNTAXES.find_syntax_by_extension(extension))
}

fn class_of(scopes: &ScopeStack) -> Option<&'static str> {
    let listed = |scope: &Scope| CLASSES.iter().find(|(known, _)| known.is_prefix_of(*scope));
    scopes.as_slice().iter().rev().find_map(listed)?.1
}

/// Reads one side of a hunk, line by line.
#[derive(Clone)]
pub struct Highlighter {
    /// Absent where the language is unknown.
    state: Option<(ParseState, ScopeStack)>,
    deadline: Instant,
}

impl Highlighter {
    pub fn for_file(path: &RepoPath) -> Self {
        Self {
            state: syntax_of(path).map(|syntax| (ParseState::new(syntax), ScopeStack::new())),
            deadline: Instant::now() + PATIENCE,
        }
    }

    /// The places in the line that have a class.
    pub fn classes(&mut self, line: &str) -> Vec<(Range<usize>, &'static str)> {
        let mut classes = Vec::new();
        let Some((parser, scopes)) = self
            .state
            .as_mut()
            .filter(|_| Instant::now() < self.deadline)
        else {
            return classes;
        };
        let changes = parser.parse_line(line, &SYNTAXES).unwrap_or_default();
        for (range, change) in ScopeRangeIterator::new(&changes, line) {
            if scopes.apply(change).is_ok() && !range.is_empty() {
                classes.extend(class_of(scopes).map(|class| (range, class)));
            }
        }
        classes
    }
}

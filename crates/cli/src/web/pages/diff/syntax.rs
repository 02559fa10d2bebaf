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
    syntax: Option<&'static SyntaxReference>,
    state: Option<(ParseState, ScopeStack)>,
    /// It has read every line from the file's first.
    has_read_all: bool,
    deadline: Instant,
}

impl Highlighter {
    pub fn for_file(path: &RepoPath) -> Self {
        Self {
            syntax: syntax_of(path),
            state: None,
            has_read_all: false,
            deadline: Instant::now() + PATIENCE,
        }
    }

    pub fn begin_hunk(&mut self, is_at_top: bool) {
        self.state = None;
        self.has_read_all = is_at_top;
    }

    /// The places in the line that have a class.
    pub fn classes(&mut self, line: &str) -> Vec<(Range<usize>, &'static str)> {
        let mut classes = Vec::new();
        let Some(syntax) = self.syntax.filter(|_| Instant::now() < self.deadline) else {
            return classes;
        };
        let fresh = || (ParseState::new(syntax), ScopeStack::new());
        let (parser, scopes) = self.state.get_or_insert_with(fresh);
        let changes = parser.parse_line(line, &SYNTAXES).unwrap_or_default();
        for (range, change) in ScopeRangeIterator::new(&changes, line) {
            if scopes.apply(change).is_ok() && !range.is_empty() {
                classes.extend(class_of(scopes).map(|class| (range, class)));
            }
        }
        // In the middle of a file, what seems to open a long string may close one. Code must never
        // look like a comment, so there none goes on past its line.
        if !self.has_read_all && matches!(class_of(scopes), Some("comment" | "string")) {
            self.state = None;
        }
        classes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_after_the_end_of_a_docstring_is_not_drawn_as_one() {
        let class_after_quotes = |is_at_top| {
            let mut highlighter = Highlighter::for_file(&RepoPath::new("a.py"));
            highlighter.begin_hunk(is_at_top);
            highlighter.classes("\"\"\"");
            highlighter.classes("if ready:")[0].1
        };
        assert_eq!(class_after_quotes(false), "keyword");
        assert_eq!(class_after_quotes(true), "comment");
    }
}

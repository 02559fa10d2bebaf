//! What else a reviewer would want to hear: suppressions, skips, leftovers and new dependencies.

mod dependencies;

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use lanelog_events::{RepoPath, review};

use crate::sources::{Finds, Match, Rule, Source};

pub const SOURCE: Source = Source {
    finds: Finds::Notices,
    search,
};

const LARGEST_FILE: usize = 1 << 20;
/// A file with more is generated, or is about such markers.
const MOST_IN_A_FILE: usize = 1000;

const SUPPRESSION: Rule = Rule {
    id: review::SUPPRESSION,
    title: "a new suppression",
};
const SKIP: Rule = Rule {
    id: review::SKIP,
    title: "a test is skipped or singled out",
};
const DEBUGGER: Rule = Rule {
    id: "debugger-statement",
    title: "a debugger statement",
};
const STUB: Rule = Rule {
    id: "unimplemented-stub",
    title: "an unimplemented stub",
};
const CONFLICT: Rule = Rule {
    id: "conflict-marker",
    title: "a conflict marker",
};
const LARGE: Rule = Rule {
    id: "large-file",
    title: "a file over 1 MiB",
};

const PYTHON: &str = "py pyi";
const SCRIPT: &str = "js jsx mjs cjs ts tsx mts cts vue svelte";
const JVM: &str = "java kt";

/// Each rule's markers, and the endings of the files that they mean something in.
const MARKERS: &[(Rule, &str, &[&str])] = &[
    (
        SUPPRESSION,
        PYTHON,
        &[
            "noqa",
            "type: ignore",
            "type:ignore",
            "pyright: ignore",
            "pylint: disable",
            "mypy: ignore-errors",
            "mypy: disable-error-code",
            "no_type_check",
        ],
    ),
    (
        SUPPRESSION,
        SCRIPT,
        &[
            "eslint-disable",
            "oxlint-disable",
            "biome-ignore",
            "@ts-ignore",
            "@ts-nocheck",
            "@ts-expect-error",
        ],
    ),
    (SUPPRESSION, "go", &["nolint", "lint:ignore"]),
    (
        SUPPRESSION,
        "rs",
        &["#[allow", "#![allow", "#[expect", "#![expect"],
    ),
    (SUPPRESSION, JVM, &["@SuppressWarnings", "@Suppress"]),
    (
        SKIP,
        PYTHON,
        &[
            "mark.skip",
            "mark.skipif",
            "mark.xfail",
            "pytest.skip",
            "pytest.xfail",
            "unittest.skip",
            "skipTest",
            "expectedFailure",
        ],
    ),
    (
        SKIP,
        SCRIPT,
        &[
            "it.only",
            "test.only",
            "describe.only",
            "it.skip",
            "test.skip",
            "describe.skip",
            "t.skip",
            "it.todo",
            "test.todo",
            "xit(",
            "xdescribe(",
            "fdescribe(",
        ],
    ),
    (SKIP, "go", &["t.Skip", "t.Skipf", "t.SkipNow"]),
    (SKIP, "rs", &["#[ignore"]),
    (SKIP, JVM, &["@Disabled", "@Ignore"]),
    (
        DEBUGGER,
        PYTHON,
        &["breakpoint()", "pdb.set_trace", "ipdb.set_trace"],
    ),
    (DEBUGGER, SCRIPT, &["debugger"]),
    (DEBUGGER, "rs", &["dbg!"]),
    (DEBUGGER, "rb", &["binding.pry", "binding.irb"]),
    (STUB, "rs", &["todo!", "unimplemented!"]),
    (STUB, PYTHON, &["raise NotImplementedError"]),
    (
        STUB,
        SCRIPT,
        &[
            "new Error(\"not implemented",
            "new Error('not implemented",
            "new Error(\"TODO",
            "new Error('TODO",
        ],
    ),
    (
        STUB,
        "go",
        &[
            "panic(\"not implemented",
            "panic(\"unimplemented",
            "panic(\"TODO",
        ],
    ),
];

/// Each marker with its rule and endings, in the order of the searcher's patterns.
fn markers() -> impl Iterator<Item = (Rule, &'static str, &'static str)> {
    MARKERS.iter().flat_map(|(rule, endings, markers)| {
        markers.iter().map(|marker| (*rule, *endings, *marker))
    })
}

static SEARCHER: LazyLock<AhoCorasick> = LazyLock::new(|| {
    // This kind is the quickest to build, and a gate searches few files.
    let mut builder = AhoCorasick::builder();
    builder
        .kind(Some(AhoCorasickKind::NoncontiguousNFA))
        .match_kind(MatchKind::LeftmostLongest)
        .ascii_case_insensitive(true);
    builder
        .build(markers().map(|(.., marker)| marker))
        .expect("the markers are few and short")
});

fn is_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

/// Whether a marker stands by itself, and in no string.
fn is_meant(rule: Rule, bytes: &[u8], start: usize, end: usize) -> bool {
    let nearby = &bytes[start.saturating_sub(400)..start];
    let before = nearby
        .rsplit(|byte| *byte == b'\n')
        .next()
        .unwrap_or_default();
    let is_in_word = (is_word(&bytes[start]) && before.last().is_some_and(is_word))
        || (is_word(&bytes[end - 1]) && bytes.get(end).is_some_and(is_word));
    let is_quoted = [b'"', b'`']
        .iter()
        .any(|quote| before.iter().filter(|byte| *byte == quote).count() % 2 == 1);
    let is_statement = before.trim_ascii().is_empty() || &bytes[start..end] != b"debugger";
    // An abstract method says so in just this way.
    let is_abstract = rule == STUB && memchr::memmem::find(nearby, b"abstractmethod").is_some();
    !is_in_word && !is_quoted && is_statement && !is_abstract
}

fn search(path: &RepoPath, bytes: &[u8]) -> Vec<Match> {
    if path.is_lock_file() {
        return Vec::new();
    }
    if bytes.len() > LARGEST_FILE {
        return vec![Match::of_pieces(LARGE, 0..1, Vec::new())];
    }
    let mut found = dependencies::search(path, bytes);
    let openings = memchr::memmem::find_iter(bytes, b"<<<<<<< ")
        .filter(|start| *start == 0 || bytes[start - 1] == b'\n');
    found.extend(openings.map(|start| Match::of_pieces(CONFLICT, start..start + 7, Vec::new())));
    let ending = path.file_name().rsplit('.').next().unwrap_or_default();
    let applies = |endings: &str| endings.split(' ').any(|known| known == ending);
    if MARKERS.iter().any(|(_, endings, _)| applies(endings)) {
        for place in SEARCHER.find_iter(bytes) {
            if let Some((rule, endings, _)) = markers().nth(place.pattern().as_usize())
                && applies(endings)
                && is_meant(rule, bytes, place.start(), place.end())
            {
                found.push(Match::single(rule, place.range()));
            }
        }
    }
    found.truncate(MOST_IN_A_FILE);
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(path: &str, text: &str) -> String {
        let found = search(&RepoPath::new(path), text.as_bytes());
        Vec::from_iter(found.iter().map(|found| found.rule.id)).join(" ")
    }

    #[test]
    fn a_marker_counts_only_where_it_means_something() {
        for (path, text, expected) in [
            (
                "a.py",
                "x = 1  # NOQA: E501\r\nbreakpoint()\r\n",
                "suppression debugger-statement",
            ),
            (
                "a.ts",
                "it.only('a', () => {\n  debugger\n})\n",
                "skipped-test debugger-statement",
            ),
            (
                "a.go",
                "func a() { panic(\"not implemented\") }\n",
                "unimplemented-stub",
            ),
            ("a.md", "noqa\n<<<<<<< HEAD\n", "conflict-marker"),
            (
                "a.py",
                "text = \"# noqa\"\n@abstractmethod\ndef a():\n    raise NotImplementedError\n",
                "",
            ),
            (
                "a.js",
                "// attach a debugger\nprocess.exit(1); list.skip(2)\n",
                "",
            ),
        ] {
            assert_eq!(rules(path, text), expected, "{text}");
        }
    }
}

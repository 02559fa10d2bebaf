//! `cargo test`: the build, and then one test binary after another.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_events::text;

use super::{MOST_SPEAKERS, Outcomes, Words};
use crate::tally::{LONGEST_NAME, MOST_TESTS};

const MOST_QUOTED_BYTES: usize = 16 << 20;
/// What the harness adds to a test's name in some lines only.
const MODES: &[&str] = &[" - should panic", " - compile fail", " - compile"];

#[derive(Default)]
pub(super) struct Reader {
    /// What the compiler has said from its first error on.
    errors: Words,
    unbuilt: BTreeSet<String>,
    binary: Option<Binary>,
}

/// One test binary, or the doc-tests of one crate.
#[derive(Default)]
struct Binary {
    name: String,
    phase: Phase,
    /// How many tests it said that it would run.
    announced: usize,
    tests: BTreeMap<String, Test>,
    /// How many bytes of their output are held.
    quoted: usize,
    /// What belongs to no test.
    stray: Words,
    has_failed_test: bool,
    /// Cargo has said that it failed.
    has_failed: bool,
}

#[derive(Default, PartialEq)]
enum Phase {
    /// Before its tests, or after their summary.
    #[default]
    Idle,
    Running,
    /// Its tests' own output is shown, which may look like anything. This test's is now.
    Quoting(Option<String>),
    /// The names of the failed tests may follow.
    Listing,
}

#[derive(Default)]
struct Test {
    status: Status,
    words: Words,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Status {
    /// Its line was broken by other output, or it never ended.
    #[default]
    Started,
    Passed,
    Ignored,
    Failed,
}

/// The name of the binary that a line announces. Its hash changes with every toolchain.
fn announced_binary(line: &str) -> Option<String> {
    if let Some(name) = line.strip_prefix("   Doc-tests ") {
        return Some(format!("{name} (doc)"));
    }
    let (source, file) = line.strip_prefix("     Running ")?.rsplit_once(" (")?;
    let (binary, _hash) = file
        .strip_suffix(')')?
        .rsplit('/')
        .next()?
        .rsplit_once('-')?;
    Some(match source.strip_prefix("unittests ") {
        Some("src/lib.rs") => binary.to_owned(),
        Some(source) => format!("{binary} ({source})"),
        None => source.to_owned(),
    })
}

/// A doc-test is named after its line, which any edit above it changes.
fn lasting_name(test: &str) -> &str {
    let name = test.rsplit_once("(line ").map_or(test, |(name, _)| name);
    name.trim_end_matches([' ', '-'])
}

fn key(name: &str) -> String {
    let bare = MODES.iter().find_map(|mode| name.strip_suffix(mode));
    text::clip(bare.unwrap_or(name), LONGEST_NAME)
}

/// The tests that a summary counts: those that failed, and all.
fn summary(line: &str) -> Option<(usize, usize)> {
    let (_, counts) = line.strip_prefix("test result: ")?.split_once(". ")?;
    let counts = counts.split("; ").map_while(|part| {
        let (number, _) = part.split_once(' ')?;
        number.parse::<u32>().ok().map(|number| number as usize)
    });
    let [passed, failed, ignored, measured, ..] = counts.collect::<Vec<_>>()[..] else {
        return None;
    };
    Some((failed, passed + failed + ignored + measured))
}

impl Reader {
    pub fn read(&mut self, line: &str, outcomes: &mut Outcomes) {
        let line = text::plain(line);
        let line = line.trim_end();
        let is_free = |binary: &Binary| binary.phase == Phase::Idle || binary.has_failed;
        if self.binary.as_ref().is_none_or(is_free)
            && let Some(name) = announced_binary(line)
        {
            let next = Binary {
                name,
                ..Binary::default()
            };
            if let Some(ended) = self.binary.replace(next) {
                ended.finish(outcomes);
            }
            return;
        }
        match &mut self.binary {
            Some(binary) if binary.tests.len() > MOST_TESTS => outcomes.give_up(),
            Some(binary) => binary.read(line, outcomes),
            None => self.read_build(line, outcomes),
        }
    }

    fn read_build(&mut self, line: &str, outcomes: &mut Outcomes) {
        let unbuilt = line.strip_prefix("error: could not compile `");
        if let Some((package, _)) = unbuilt.and_then(|rest| rest.split_once('`')) {
            // A library fails once by itself, and once more as a test.
            let package = text::clip(package, LONGEST_NAME);
            if self.unbuilt.len() < MOST_SPEAKERS && self.unbuilt.insert(package.clone()) {
                outcomes.fail_outside_tests(&package, &self.errors);
            }
            self.errors = Words::default();
        } else if line.starts_with("error") || !self.errors.is_empty() {
            self.errors.add_line(line);
        }
    }

    pub fn finish(self, outcomes: &mut Outcomes) {
        if let Some(binary) = self.binary {
            binary.finish(outcomes);
        }
    }
}

impl Binary {
    fn read(&mut self, line: &str, outcomes: &mut Outcomes) {
        let own_summary = summary(line).filter(|(_, all)| *all == self.announced);
        match (&self.phase, own_summary) {
            (Phase::Idle, _) => self.read_idle(line),
            (Phase::Running | Phase::Listing, Some((failed, _))) => self.sum_up(failed, outcomes),
            _ if line == "failures:" || line == "successes:" => self.read_heading(line),
            (Phase::Running, None) => self.read_progress(line),
            // With `--show-output` and no failure, the summary follows what was quoted.
            (Phase::Quoting(_), Some((0, _))) if !self.names_a_failure() => {
                self.sum_up(0, outcomes)
            }
            (Phase::Quoting(_) | Phase::Listing, _) => self.read_quoted(line),
        }
    }

    fn names_a_failure(&self) -> bool {
        self.tests
            .values()
            .any(|test| test.status == Status::Failed)
    }

    fn read_heading(&mut self, line: &str) {
        self.phase = match line {
            "failures:" => Phase::Listing,
            _ => Phase::Quoting(None),
        };
    }

    fn read_idle(&mut self, line: &str) {
        let announced = line.strip_prefix("running ").and_then(|rest| {
            let (number, _) = rest.split_once(" test")?;
            number.parse().ok()
        });
        match announced {
            Some(number) => {
                self.announced = number;
                self.phase = Phase::Running;
            }
            None => self.read_stray(line),
        }
    }

    fn read_stray(&mut self, line: &str) {
        let verdicts = ["error: test failed", "error: doctest failed"];
        if verdicts.iter().any(|verdict| line.contains(verdict)) {
            self.has_failed = true;
        }
        self.stray.add_line(line);
    }

    fn read_progress(&mut self, line: &str) {
        // A test's child can write into the same line, before and after the name.
        let parts = line
            .split_once("test ")
            .and_then(|(_, rest)| rest.split_once(" ..."));
        let Some((name, result)) = parts else {
            return self.read_stray(line);
        };
        let status = match result.trim_start() {
            "ok" => Status::Passed,
            "FAILED" => Status::Failed,
            result if result.starts_with("ignored") => Status::Ignored,
            result => {
                self.read_stray(result);
                Status::Started
            }
        };
        self.tests.entry(key(name)).or_default().status = status;
    }

    fn read_quoted(&mut self, line: &str) {
        let heading = line
            .strip_prefix("---- ")
            .and_then(|rest| rest.strip_suffix(" stdout ----"));
        if let Some(name) = heading {
            self.phase = Phase::Quoting(Some(key(name)));
            return;
        }
        match &self.phase {
            Phase::Quoting(Some(name)) if self.quoted < MOST_QUOTED_BYTES => {
                if let Some(test) = self.tests.get_mut(name) {
                    let before = test.words.text.len();
                    hear(&mut test.words, line);
                    self.quoted += test.words.text.len().saturating_sub(before);
                }
            }
            Phase::Listing => {
                let name = line.strip_prefix("    ").map(key);
                let test = name.and_then(|name| self.tests.get_mut(&name));
                if let Some(test) = test.filter(|test| test.status == Status::Started) {
                    test.status = Status::Failed;
                }
            }
            _ => {}
        }
    }

    /// Counts the tests of one run of the harness. Doc-tests may have two.
    fn sum_up(&mut self, failed: usize, outcomes: &mut Outcomes) {
        let mut named = 0;
        for (name, test) in std::mem::take(&mut self.tests) {
            let name = lasting_name(&name);
            match test.status {
                Status::Started | Status::Passed => outcomes.pass(&self.name, name),
                Status::Ignored => outcomes.skip(&self.name, name),
                Status::Failed => {
                    named += 1;
                    let words = if test.words.is_empty() {
                        &self.stray
                    } else {
                        &test.words
                    };
                    outcomes.fail(&self.name, name, words);
                }
            }
        }
        // With a terse format, tests have no lines of their own.
        if named < failed {
            outcomes.give_up();
        }
        self.has_failed_test |= named > 0;
        self.phase = Phase::Idle;
    }

    fn finish(mut self, outcomes: &mut Outcomes) {
        let has_crashed = self.phase != Phase::Idle;
        self.tests.retain(|_, test| test.status != Status::Started);
        self.sum_up(0, outcomes);
        if has_crashed || (self.has_failed && !self.has_failed_test) {
            outcomes.fail_outside_tests(&self.name, &self.stray);
        }
    }
}

/// Keeps what explains a failure: the first panic, without its backtrace.
fn hear(words: &mut Words, line: &str) {
    let is_panic = |line: &str| line.starts_with("thread '") && line.contains(" panicked at ");
    if is_panic(line) && !words.text.lines().next().is_some_and(is_panic) {
        *words = Words::default();
    }
    if line == "stack backtrace:" || line.starts_with("note: run with `RUST_BACKTRACE") {
        words.is_full = true;
    }
    words.add_line(line);
}

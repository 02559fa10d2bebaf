//! Counts tests by name, whichever kind of report they come from.

use std::collections::HashMap;

use lanelog_events::{FailedTest, TestResults, text};

use crate::secrets::Redactor;

pub(crate) const LONGEST_NAME: usize = 300;
pub(crate) const MOST_TESTS: usize = 200_000;
const MOST_FAILURES: usize = 10_000;
const EVIDENCE_LINES: usize = 8;

/// The tests in the reports of one run of a check.
#[derive(Default)]
pub struct Tally {
    failed: Vec<FailedTest>,
    counts: HashMap<String, Counts>,
}

/// How the tests that share one name ended.
#[derive(Default)]
struct Counts {
    failed: usize,
    passed: usize,
    skipped: usize,
}

/// Tests that share a name are numbered, the failed ones first. So one more failure is a new name.
fn numbered(name: &str, number: usize) -> String {
    if number == 1 {
        name.to_owned()
    } else {
        format!("{name} (#{number} of this name)")
    }
}

impl Tally {
    fn of(&mut self, name: String) -> &mut Counts {
        self.counts.entry(name).or_default()
    }

    pub(crate) fn pass(&mut self, name: String) {
        self.of(name).passed += 1;
    }

    pub(crate) fn skip(&mut self, name: String) {
        self.of(name).skipped += 1;
    }

    pub(crate) fn fail(&mut self, test: FailedTest) {
        self.failed.push(test);
    }

    pub(crate) fn has_failures(&self) -> bool {
        !self.failed.is_empty()
    }

    /// Takes in the tests of another report of the same run.
    pub fn absorb(&mut self, other: Self) {
        for (name, counts) in other.counts {
            let own = self.of(name);
            own.passed += counts.passed;
            own.skipped += counts.skipped;
        }
        self.failed.extend(other.failed);
    }

    /// Whether it holds more than a stream of unknown length may make it hold.
    pub(crate) fn is_overfull(&self) -> bool {
        self.counts.len() > MOST_TESTS || self.failed.len() > MOST_FAILURES
    }

    /// Its results, with the name of each test that did not fail.
    pub fn into_named_results(self) -> TestResults {
        let failures = |name: &str| self.failed.iter().filter(|test| test.name == name).count();
        let mut names = Vec::new();
        for (name, counts) in &self.counts {
            let numbers = (failures(name) + 1..).take(counts.passed + counts.skipped);
            names.extend(numbers.map(|number| numbered(name, number)));
        }
        names.sort_unstable();
        TestResults {
            names,
            ..self.into_results()
        }
    }

    pub fn into_results(mut self) -> TestResults {
        let mut results = TestResults::default();
        for mut test in std::mem::take(&mut self.failed) {
            let counts = self.of(test.name.clone());
            counts.failed += 1;
            test.name = numbered(&test.name, counts.failed);
            results.failed.push(test);
        }
        for (name, counts) in &self.counts {
            let mut digests = (counts.failed + 1..)
                .map(|number| TestResults::name_digest(&numbered(name, number)));
            results.passed.extend(digests.by_ref().take(counts.passed));
            results.skipped.extend(digests.take(counts.skipped));
        }
        results.passed.sort_unstable();
        results.skipped.sort_unstable();
        results
    }
}

/// The name of a failure in this suite that belongs to no test.
pub(crate) fn outside_tests(redactor: &Redactor, suite: &str) -> String {
    let suite = redactor.line(suite, LONGEST_NAME);
    format!("{suite}{}", FailedTest::OUTSIDE_TESTS)
}

/// The first few lines of what a failed test said.
pub(crate) fn evidence(redactor: &Redactor, words: &str) -> String {
    let words = redactor.redact(&text::plain(words));
    let lines: Vec<String> = words
        .lines()
        .filter(|line| !line.trim().is_empty())
        .take(EVIDENCE_LINES)
        .map(|line| text::clip(line, 200))
        .collect();
    lines.join("\n")
}

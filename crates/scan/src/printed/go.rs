//! `go test -json`: one event a line, with those of several packages and tests interleaved.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{MOST_SPEAKERS, Outcomes, Words};
use crate::tally::{LONGEST_NAME, MOST_TESTS};

/// Lines that only say how far a test has come.
const PROGRESS: &[&str] = &[
    "=== RUN ",
    "=== PAUSE ",
    "=== CONT ",
    "=== NAME ",
    "--- PASS: ",
    "--- SKIP: ",
];

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    action: String,
    #[serde(default)]
    package: String,
    test: Option<String>,
    #[serde(default)]
    output: String,
    /// What is being built, in the events of a build.
    #[serde(default)]
    import_path: String,
    /// The build whose failure fails this package.
    failed_build: Option<String>,
}

#[derive(Default)]
pub(super) struct Reader {
    /// Those that have not ended, by name.
    packages: BTreeMap<String, Package>,
    builds: BTreeMap<String, Words>,
    /// What is no event. Before Go 1.24, that is how the compiler's errors come.
    stray: Words,
    open_tests: usize,
}

#[derive(Default)]
struct Package {
    /// Those that have not ended, by name.
    tests: BTreeMap<String, Test>,
    words: Words,
    has_failed_test: bool,
}

#[derive(Default)]
struct Test {
    words: Words,
    is_paused: bool,
    has_failed_subtest: bool,
}

/// Keeps what explains a failure. A panic explains more than all that came before it.
fn hear(words: &mut Words, output: &str) {
    if output.starts_with("panic: ") {
        *words = Words::default();
    }
    if !output.trim_start().starts_with("--- FAIL: ") {
        words.add(output);
    }
}

impl Reader {
    pub fn read(&mut self, line: &[u8], outcomes: &mut Outcomes, show: &mut dyn FnMut(&[u8])) {
        let Ok(event) = serde_json::from_slice::<Event>(line) else {
            self.read_stray(&String::from_utf8_lossy(line), outcomes);
            return show(line);
        };
        let output = event.output.trim_start();
        if PROGRESS.iter().any(|start| output.starts_with(start)) {
            return;
        }
        show(event.output.as_bytes());
        if self.is_overfull() {
            return outcomes.give_up();
        }
        match (event.action.as_str(), &event.test) {
            ("build-output", _) => {
                let words = self.builds.entry(event.import_path).or_default();
                words.add(&event.output);
            }
            (_, Some(test)) => self.read_test(test, &event, outcomes),
            ("start" | "output", None) => {
                let package = self.packages.entry(event.package).or_default();
                hear(&mut package.words, &event.output);
            }
            ("pass" | "skip", None) => drop(self.take_package(&event.package)),
            ("fail", None) => {
                self.fail_package(&event.package, event.failed_build.as_deref(), outcomes);
            }
            _ => {}
        }
    }

    fn is_overfull(&self) -> bool {
        self.open_tests > MOST_TESTS || self.packages.len() + self.builds.len() > MOST_SPEAKERS
    }

    fn read_stray(&mut self, line: &str, outcomes: &mut Outcomes) {
        let verdict = line.trim_end().strip_prefix("FAIL\t");
        let unbuilt = verdict.and_then(|rest| {
            rest.strip_suffix(" [build failed]")
                .or(rest.strip_suffix(" [setup failed]"))
        });
        match unbuilt {
            Some(package) => outcomes.fail_outside_tests(package, &self.stray),
            None => self.stray.add(line),
        }
    }

    fn read_test(&mut self, name: &str, event: &Event, outcomes: &mut Outcomes) {
        let package = self.packages.entry(event.package.clone()).or_default();
        let key = lanelog_events::text::clip(name, LONGEST_NAME);
        if event.action == "run" {
            let is_new = package.tests.insert(key, Test::default()).is_none();
            self.open_tests += usize::from(is_new);
            return;
        }
        if let "pass" | "skip" | "fail" = event.action.as_str() {
            let test = package.tests.remove(&key);
            self.open_tests -= usize::from(test.is_some());
            return package.end_test(name, &test.unwrap_or_default(), event, outcomes);
        }
        match (event.action.as_str(), package.tests.get_mut(&key)) {
            ("pause", Some(test)) => test.is_paused = true,
            ("cont", Some(test)) => test.is_paused = false,
            ("output", Some(test)) if self.open_tests <= MOST_SPEAKERS => {
                hear(&mut test.words, &event.output);
            }
            // A goroutine can outlive its test, and then bring the package down.
            ("output", None) => hear(&mut package.words, &event.output),
            _ => {}
        }
    }

    fn take_package(&mut self, name: &str) -> Package {
        let package = self.packages.remove(name).unwrap_or_default();
        self.open_tests -= package.tests.len();
        package
    }

    fn fail_package(&mut self, name: &str, build: Option<&str>, outcomes: &mut Outcomes) {
        let package = self.take_package(name);
        if let Some(build) = build {
            return outcomes
                .fail_outside_tests(name, self.builds.get(build).unwrap_or(&self.stray));
        }
        // A benchmark that passes never says so.
        let was_running =
            |(name, test): &(&String, &Test)| !test.is_paused && !name.starts_with("Benchmark");
        let cut_short: Vec<_> = package.tests.iter().filter(was_running).collect();
        for (test_name, test) in &cut_short {
            outcomes.fail(name, test_name, &test.words);
        }
        let has_panicked = package.words.text.starts_with("panic: ");
        let is_explained = package.has_failed_test || !cut_short.is_empty();
        if has_panicked || !is_explained {
            outcomes.fail_outside_tests(name, &package.words);
        }
    }

    /// A package that never ended has not passed.
    pub fn finish(mut self, outcomes: &mut Outcomes) {
        for name in Vec::from_iter(self.packages.keys().cloned()) {
            self.fail_package(&name, None, outcomes);
        }
    }
}

impl Package {
    fn end_test(&mut self, name: &str, test: &Test, event: &Event, outcomes: &mut Outcomes) {
        match event.action.as_str() {
            "pass" => return outcomes.pass(&event.package, name),
            "skip" => return outcomes.skip(&event.package, name),
            _ => {}
        }
        self.has_failed_test = true;
        for (end, _) in name.match_indices('/') {
            if let Some(parent) = self.tests.get_mut(&name[..end]) {
                parent.has_failed_subtest = true;
            }
        }
        // A test fails with its subtests. If it says nothing of its own, theirs is the only fault.
        if test.has_failed_subtest && test.words.is_empty() {
            outcomes.skip(&event.package, name);
        } else {
            outcomes.fail(&event.package, name, &test.words);
        }
    }
}

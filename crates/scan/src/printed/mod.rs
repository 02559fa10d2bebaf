//! Test runners that print their report: `go test -json` and `cargo test`.

mod cargo;
mod go;
#[cfg(test)]
mod tests;

use lanelog_events::{Ending, FailedTest};

use crate::secrets::Redactor;
use crate::tally::{LONGEST_NAME, Tally, evidence, outside_tests};

/// A longer line is not read as part of the report.
const LONGEST_LINE: usize = 64 << 10;
/// How much is kept of what one test says, and for how many tests at a time.
const WORDS_BYTES: usize = 16 << 10;
const MOST_SPEAKERS: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runner {
    Go,
    Cargo,
}

enum Reader {
    Go(go::Reader),
    Cargo(cargo::Reader),
}

/// Reads a runner's output as it comes, in bounded memory.
pub struct PrintedReport<'a> {
    reader: Reader,
    outcomes: Outcomes<'a>,
    /// The line that has not ended yet.
    line: Vec<u8>,
    /// The beginning of that line was too long to hold, and has been handed on.
    is_line_cut: bool,
}

impl<'a> PrintedReport<'a> {
    pub fn new(runner: Runner, redactor: &'a Redactor) -> Self {
        let reader = match runner {
            Runner::Go => Reader::Go(go::Reader::default()),
            Runner::Cargo => Reader::Cargo(cargo::Reader::default()),
        };
        let outcomes = Outcomes {
            redactor,
            tally: Some(Tally::default()),
        };
        Self {
            reader,
            outcomes,
            line: Vec::new(),
            is_line_cut: false,
        }
    }

    /// Hands the same output on to `show`, in a form for people to read. It is not redacted.
    pub fn push(&mut self, bytes: &[u8], show: &mut dyn FnMut(&[u8])) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend(piece);
            if piece.ends_with(b"\n") {
                self.end_line(show);
            } else if self.line.len() > LONGEST_LINE {
                show(&std::mem::take(&mut self.line));
                self.is_line_cut = true;
            }
        }
    }

    fn end_line(&mut self, show: &mut dyn FnMut(&[u8])) {
        let line = std::mem::take(&mut self.line);
        let was_cut = std::mem::take(&mut self.is_line_cut);
        if was_cut || line.len() > LONGEST_LINE {
            return show(&line);
        }
        match &mut self.reader {
            Reader::Go(reader) => reader.read(&line, &mut self.outcomes, show),
            Reader::Cargo(reader) => {
                reader.read(&String::from_utf8_lossy(&line), &mut self.outcomes);
                show(&line);
            }
        }
    }

    /// Empty if the report cannot be relied on, so that the exit code alone counts.
    pub fn finish(mut self, ending: &Ending, show: &mut dyn FnMut(&[u8])) -> Tally {
        self.end_line(show);
        match self.reader {
            Reader::Go(reader) => reader.finish(&mut self.outcomes),
            Reader::Cargo(reader) => {
                reader.finish(&mut self.outcomes);
                // Cargo's report is plain text, which a test's own child can print as well.
                let has_failures = self
                    .outcomes
                    .tally
                    .as_ref()
                    .is_some_and(Tally::has_failures);
                if has_failures && *ending == Ending::Exited(0) {
                    self.outcomes.give_up();
                }
            }
        }
        self.outcomes.tally.unwrap_or_default()
    }
}

/// Where a reader says how each test ended.
struct Outcomes<'a> {
    redactor: &'a Redactor,
    /// Absent once the report has been given up.
    tally: Option<Tally>,
}

impl Outcomes<'_> {
    fn give_up(&mut self) {
        self.tally = None;
    }

    fn name(&self, suite: &str, test: &str) -> String {
        self.redactor
            .line(&format!("{suite}::{test}"), LONGEST_NAME)
    }

    fn count(&mut self, add: impl FnOnce(&mut Tally)) {
        if let Some(tally) = &mut self.tally {
            add(tally);
        }
        self.tally.take_if(|tally| tally.is_overfull());
    }

    fn pass(&mut self, suite: &str, test: &str) {
        let name = self.name(suite, test);
        self.count(|tally| tally.pass(name));
    }

    fn skip(&mut self, suite: &str, test: &str) {
        let name = self.name(suite, test);
        self.count(|tally| tally.skip(name));
    }

    fn fail(&mut self, suite: &str, test: &str, words: &Words) {
        self.fail_as(self.name(suite, test), words);
    }

    fn fail_outside_tests(&mut self, suite: &str, words: &Words) {
        self.fail_as(outside_tests(self.redactor, suite), words);
    }

    fn fail_as(&mut self, name: String, words: &Words) {
        let failed = FailedTest {
            name,
            path: None,
            line: None,
            message: evidence(self.redactor, &words.text),
        };
        self.count(|tally| tally.fail(failed));
    }
}

/// The beginning of what a test or a compiler said.
#[derive(Default)]
struct Words {
    text: String,
    is_full: bool,
}

impl Words {
    fn add(&mut self, piece: &str) {
        if self.is_full {
            return;
        }
        if self.text.len() + piece.len() <= WORDS_BYTES {
            return self.text.push_str(piece);
        }
        // Half a line may hold half a secret, which redaction would not recognise.
        let whole_lines = self.text.rfind('\n').map_or(0, |end| end + 1);
        self.text.truncate(whole_lines);
        self.is_full = true;
    }

    fn add_line(&mut self, line: &str) {
        self.add(line);
        self.add("\n");
    }

    fn is_empty(&self) -> bool {
        self.text.trim().is_empty()
    }
}

//! A check's output: redacted, streamed to a text in bounded memory, and boiled down to what
//! explains a failure.

use crate::workspace::Workspace;
use std::collections::VecDeque;

use lanelog_events::store::{BlobWriter, StoreError};
use lanelog_events::{TextRef, text};

use lanelog_scan::secrets::{Redactor, StreamRedactor};

/// The beginning of the output that is kept, and its end. What lies between is counted.
const HEAD_BYTES: u64 = 16 << 20;
const TAIL_BYTES: usize = 1 << 20;

const LINE_CHARS: usize = 200;
const CAUSE_LINES: usize = 16;
const LINES_AFTER_CAUSE: usize = 4;
const LAST_LINES: usize = 8;

pub(crate) struct Output {
    redactor: Redactor,
    stream: Option<StreamRedactor>,
    writer: BlobWriter,
    tail: VecDeque<u8>,
    left_out: u64,
    excerpt: Excerpt,
    failure: Option<StoreError>,
}

impl Output {
    pub fn new(workspace: &Workspace) -> Result<Self, StoreError> {
        let Workspace {
            store, redactor, ..
        } = workspace;
        let stream = Some(StreamRedactor::new(redactor));
        let writer = BlobWriter::new(store)?;
        Ok(Self {
            redactor: redactor.clone(),
            stream,
            writer,
            tail: VecDeque::new(),
            left_out: 0,
            excerpt: Excerpt::default(),
            failure: None,
        })
    }

    pub fn push(&mut self, bytes: &[u8]) {
        match &mut self.stream {
            Some(stream) if self.writer.written() < HEAD_BYTES => {
                let safe = stream.push(bytes);
                self.keep(&safe);
            }
            _ => {
                // What the stream holds back may be half a secret, so it goes on as part of the
                // tail.
                self.tail.extend(
                    self.stream
                        .take()
                        .map(StreamRedactor::into_pending)
                        .unwrap_or_default(),
                );
                self.tail.extend(bytes);
                let excess = self.tail.len().saturating_sub(TAIL_BYTES);
                self.left_out += self.tail.drain(..excess).len() as u64;
            }
        }
    }

    fn keep(&mut self, safe: &[u8]) {
        if !safe.is_empty() && self.failure.is_none() {
            self.excerpt.read(&String::from_utf8_lossy(safe));
            self.failure = self.writer.append(safe).err();
        }
    }

    pub fn finish(mut self) -> Result<(TextRef, String), StoreError> {
        let mut rest = self
            .stream
            .take()
            .unwrap_or(StreamRedactor::new(&self.redactor));
        let mut safe = rest.push(self.tail.make_contiguous());
        safe.extend(rest.finish());
        if self.left_out > 0 {
            // The tail may begin inside a secret, which nothing could recognise.
            let cut = StreamRedactor::HELD_BACK.min(safe.len());
            let marker = format!(
                "\n[lanelog left out {} bytes]\n",
                self.left_out + cut as u64
            );
            safe.splice(..cut, marker.bytes());
        }
        self.keep(&safe);
        self.failure.map_or(Ok(()), Err)?;
        Ok((
            self.writer.finish_text()?,
            self.redactor.redact(&self.excerpt.into_text()),
        ))
    }
}

/// The first lines that name a cause, each with a few after it, and the last lines, where tools sum
/// up.
#[derive(Default)]
struct Excerpt {
    causes: Vec<(usize, String)>,
    last: VecDeque<(usize, String)>,
    count: usize,
    still_following: usize,
}

fn names_cause(line: &str) -> bool {
    const WORDS: &[&str] = &[
        "error",
        "failed",
        "failure",
        "fail:",
        "panicked",
        "assertion",
        "exception",
        "traceback",
        "fatal",
        "not ok",
        "✕",
        "✗",
    ];
    const HARMLESS: &[&str] = &[
        "0 error",
        "0 fail",
        "no error",
        "... ok",
        "passed [",
        "compiling ",
        "checking ",
        "download",
        "✓",
    ];
    let lower = line.to_lowercase();
    let is_named = line.starts_with("E  ")
        || line.contains("FAIL")
        || WORDS.iter().any(|word| lower.contains(word));
    is_named && !HARMLESS.iter().any(|harmless| lower.contains(harmless))
}

impl Excerpt {
    fn read(&mut self, output: &str) {
        // Of a line that redraws itself, only the last state was ever meant to be read.
        for line in output
            .lines()
            .filter_map(|line| line.rsplit('\r').find(|state| !state.trim().is_empty()))
        {
            let line = text::clip(text::plain(line).trim_end(), LINE_CHARS);
            self.count += 1;
            if self.causes.len() < CAUSE_LINES {
                self.still_following = if names_cause(&line) {
                    LINES_AFTER_CAUSE + 1
                } else {
                    self.still_following.saturating_sub(1)
                };
                if self.still_following > 0 {
                    self.causes.push((self.count, line.clone()));
                }
            }
            self.last.push_back((self.count, line));
            if self.last.len() > LAST_LINES {
                self.last.pop_front();
            }
        }
    }

    fn into_text(self) -> String {
        let lines: std::collections::BTreeMap<usize, String> =
            self.causes.into_iter().chain(self.last).collect();
        let mut previous = None;
        let shown = lines
            .into_iter()
            .map(|(number, line)| match previous.replace(number) {
                Some(previous) if previous + 1 < number => format!("…\n{line}"),
                _ => line,
            });
        shown.collect::<Vec<_>>().join("\n")
    }
}

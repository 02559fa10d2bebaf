//! A check's output: redacted, streamed to a text in bounded memory, and boiled down to what
//! explains a failure.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Read;

use lanelog_events::store::{BlobWriter, Store, StoreError};
use lanelog_events::{TextRef, text};
use lanelog_scan::patch::{self, GAP_OPENING};
use lanelog_scan::secrets::{Redactor, StreamRedactor};

use crate::workspace::Workspace;
use crate::{Error, Result};

/// The beginning of the output that is kept, and its end. What lies between is counted.
const HEAD_BYTES: u64 = 16 << 20;
const TAIL_BYTES: usize = 1 << 20;
/// The same for what passed, which nobody needs to study.
const BRIEF_HEAD_BYTES: usize = 4 << 10;
const BRIEF_TAIL_BYTES: usize = 8 << 10;

const LINE_CHARS: usize = 200;
const CAUSE_LINES: usize = 16;
const LINES_AFTER_CAUSE: usize = 4;
const LAST_LINES: usize = 8;

fn gap_marker(bytes: u64) -> String {
    format!("{GAP_OPENING}{bytes} bytes]\n")
}

/// The last bytes of a stream, and a count of those before them.
#[derive(Default)]
struct Tail {
    bytes: VecDeque<u8>,
    left_out: u64,
}

impl Tail {
    fn push(&mut self, bytes: &[u8], most: usize) {
        self.bytes.extend(bytes);
        let excess = self.bytes.len().saturating_sub(most);
        self.left_out += self.bytes.drain(..excess).len() as u64;
    }
}

/// Redacts the beginning and the end of a stream, and counts the rest.
struct Clip {
    redactor: Redactor,
    /// Absent once the beginning is complete.
    stream: Option<StreamRedactor>,
    handed_on: u64,
    tail: Tail,
}

impl Clip {
    fn new(redactor: &Redactor) -> Self {
        Self {
            redactor: redactor.clone(),
            stream: Some(StreamRedactor::new(redactor)),
            handed_on: 0,
            tail: Tail::default(),
        }
    }

    /// Returns what is now safe to keep, which is often nothing.
    fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        if let Some(stream) = self.stream.as_mut().filter(|_| self.handed_on < HEAD_BYTES) {
            let safe = stream.push(bytes);
            self.handed_on += safe.len() as u64;
            return safe;
        }
        // What the stream holds back may be half a secret, so it goes on as part of the tail.
        if let Some(stream) = self.stream.take() {
            self.tail.push(&stream.into_pending(), TAIL_BYTES);
        }
        self.tail.push(bytes, TAIL_BYTES);
        Vec::new()
    }

    /// How many bytes are left out here, and the safe bytes that follow them.
    fn finish(&mut self) -> (u64, Vec<u8>) {
        let mut rest = self
            .stream
            .take()
            .unwrap_or(StreamRedactor::new(&self.redactor));
        let mut safe = rest.push(self.tail.bytes.make_contiguous());
        safe.extend(rest.finish());
        if self.tail.left_out == 0 {
            return (0, safe);
        }
        // The tail may begin inside a secret, which nothing could recognise.
        let cut = StreamRedactor::HELD_BACK.min(safe.len());
        (self.tail.left_out + cut as u64, safe.split_off(cut))
    }
}

/// The little that is kept of output that passed. It is given only redacted bytes.
#[derive(Default)]
struct Brief {
    head: Vec<u8>,
    tail: Tail,
}

impl Brief {
    fn push(&mut self, safe: &[u8]) {
        let (head, tail) = safe.split_at(safe.len().min(BRIEF_HEAD_BYTES - self.head.len()));
        self.head.extend(head);
        self.tail.push(tail, BRIEF_TAIL_BYTES);
    }

    fn into_bytes(mut self) -> Vec<u8> {
        let mut tail = &*self.tail.bytes.make_contiguous();
        if self.tail.left_out == 0 {
            return [&self.head, tail].concat();
        }
        // A character that the gap cuts in two goes whole, so that text stays valid UTF-8.
        let mut head = &self.head[..];
        let mut left_out = self.tail.left_out;
        if let Some(last) = head.utf8_chunks().last() {
            head = &head[..head.len() - last.invalid().len()];
            left_out += last.invalid().len() as u64;
        }
        while let [0x80..0xC0, rest @ ..] = tail {
            tail = rest;
            left_out += 1;
        }
        [head, gap_marker(left_out).as_bytes(), tail].concat()
    }
}

pub(crate) struct Output {
    store: Store,
    clip: Clip,
    writer: BlobWriter,
    brief: Brief,
    has_passed: bool,
    excerpt: Excerpt,
    failure: Option<StoreError>,
}

impl Output {
    pub fn new(workspace: &Workspace) -> Result<Self> {
        workspace.learn_variables_at_root();
        Ok(Self {
            store: workspace.store.clone(),
            clip: Clip::new(&workspace.redactor),
            writer: BlobWriter::new(&workspace.store)?,
            brief: Brief::default(),
            has_passed: false,
            excerpt: Excerpt::default(),
            failure: None,
        })
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let safe = self.clip.push(bytes);
        self.brief.push(&safe);
        self.keep(&safe);
    }

    /// Keeps a patch as a text.
    pub fn of_patch(workspace: &Workspace, patch: File) -> Result<TextRef> {
        let mut output = Self::new(workspace)?;
        output.clip = Clip::new(&workspace.redactor.for_patch());
        read_in_chunks(patch, |bytes| output.push(bytes))?;
        Ok(output.finish()?.0)
    }

    /// Says that what printed it has passed, so that little of it is kept.
    pub fn note_pass(&mut self) {
        self.has_passed = true;
    }

    fn keep(&mut self, safe: &[u8]) {
        if !safe.is_empty() && self.failure.is_none() {
            self.excerpt.read(&String::from_utf8_lossy(safe));
            self.failure = self.writer.append(safe).err();
        }
    }

    pub fn finish(mut self) -> Result<(TextRef, String)> {
        let (left_out, end) = self.clip.finish();
        self.brief.tail.left_out += left_out;
        self.brief.push(&end);
        if left_out > 0 {
            self.keep(gap_marker(left_out).as_bytes());
        }
        self.keep(&end);
        if self.has_passed {
            self.writer = BlobWriter::new(&self.store)?;
            self.writer.append(&self.brief.into_bytes())?;
        } else if let Some(failure) = self.failure {
            return Err(failure.into());
        }
        let excerpt = self.clip.redactor.redact(&self.excerpt.into_text());
        Ok((self.writer.finish_text()?, excerpt))
    }
}

/// A patch as text, redacted and cut as stored output is.
pub(crate) fn clipped(redactor: &Redactor, file: File) -> Result<String> {
    let mut clip = Clip::new(&redactor.for_patch());
    let mut safe = Vec::new();
    read_in_chunks(file, |bytes| safe.extend(clip.push(bytes)))?;
    let (left_out, end) = clip.finish();
    if left_out > 0 {
        safe.extend(gap_marker(left_out).bytes());
    }
    safe.extend(end);
    Ok(patch::as_text(&safe))
}

/// At most this many bytes of a temporary file.
pub(crate) fn beginning(file: impl Read, most: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(most as u64)
        .read_to_end(&mut bytes)
        .map_err(Error::io(&std::env::temp_dir()))?;
    Ok(bytes)
}

fn read_in_chunks(file: File, mut take: impl FnMut(&[u8])) -> Result<()> {
    loop {
        let chunk = beginning(&file, 64 << 10)?;
        if chunk.is_empty() {
            return Ok(());
        }
        take(&chunk);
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

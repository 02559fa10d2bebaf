//! Follows the file in which an agent keeps a conversation, for the figures of each model call.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use lanelog_events::{Digest, Usage};
use serde_json::Value;

use super::JsonLines;

const BETWEEN_SEARCHES: Duration = Duration::from_millis(100);
const MOST_REMEMBERED: usize = 1 << 20;

pub struct TranscriptFormat {
    /// Finds a conversation's file, from the settings folder and the conversation's id.
    pub locate: fn(&Path, &str) -> Option<PathBuf>,
    /// `None` for a record that is not about a model call.
    pub read_call: fn(&Value) -> Option<RecordedCall<'_>>,
}

pub struct RecordedCall<'a> {
    pub id: &'a str,
    pub model: Option<&'a str>,
    pub usage: Usage,
}

pub struct Transcript {
    format: Option<&'static TranscriptFormat>,
    folder: Option<PathBuf>,
    conversation: Option<String>,
    file: Option<(File, JsonLines)>,
    searched: Option<Instant>,
    /// The calls that have been counted, in this start of the agent or before it. Records repeat.
    counted: HashSet<u64>,
}

/// The last in order of name, which for these folders is the newest.
pub fn newest_file(folder: &Path, depth: u8, ending: &str) -> Option<PathBuf> {
    let mut entries: Vec<PathBuf> = std::fs::read_dir(folder)
        .ok()?
        .flatten()
        .map(|entry| entry.path())
        .collect();
    entries.sort();
    entries.into_iter().rev().find_map(|path| match depth {
        0 => path.to_str()?.ends_with(ending).then_some(path),
        _ => newest_file(&path, depth - 1, ending),
    })
}

impl Transcript {
    /// What a conversation that is resumed already holds is not counted again.
    pub fn new(
        format: Option<&'static TranscriptFormat>,
        folder: Option<PathBuf>,
        conversation: Option<&str>,
    ) -> Self {
        let mut earlier = Self {
            format,
            folder,
            conversation: conversation.map(str::to_owned),
            file: None,
            searched: None,
            counted: HashSet::new(),
        };
        earlier.new_calls();
        Self {
            conversation: None,
            file: None,
            searched: None,
            ..earlier
        }
    }

    /// Names the conversation. Returns whether that is news.
    pub fn belongs_to(&mut self, conversation: &str) -> bool {
        self.conversation.is_none() && self.conversation.replace(conversation.to_owned()).is_none()
    }

    pub fn is_new(&mut self, call: &str) -> bool {
        self.counted.len() < MOST_REMEMBERED
            && self.counted.insert(Digest::of(call.as_bytes()).short())
    }

    fn locate(&self) -> Option<PathBuf> {
        let (id, folder) = self.conversation.as_ref().zip(self.folder.as_ref())?;
        (self.format?.locate)(folder, id)
    }

    /// The model and usage of each call that has been recorded since the last look.
    pub fn new_calls(&mut self) -> Vec<(Option<String>, Usage)> {
        if self.file.is_none()
            && self.conversation.is_some()
            && self
                .searched
                .is_none_or(|at| at.elapsed() > BETWEEN_SEARCHES)
        {
            self.file = self
                .locate()
                .and_then(|path| File::open(path).ok())
                .map(|file| (file, JsonLines::default()));
            self.searched = Some(Instant::now());
        }
        let mut calls = Vec::new();
        while let Some(records) = self.read_on() {
            calls.extend(records.iter().filter_map(|record| self.call(record)));
        }
        calls
    }

    fn read_on(&mut self) -> Option<Vec<Value>> {
        let (file, lines) = self.file.as_mut()?;
        let mut buffer = [0; 16 << 10];
        let read = file.read(&mut buffer).ok().filter(|read| *read > 0)?;
        Some(lines.push(&buffer[..read]))
    }

    fn call(&mut self, record: &Value) -> Option<(Option<String>, Usage)> {
        let RecordedCall { id, model, usage } = (self.format?.read_call)(record)?;
        self.is_new(id).then(|| (model.map(str::to_owned), usage))
    }
}

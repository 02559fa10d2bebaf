//! Reads what an agent prints into observations, as it comes. A line that is not understood is passed over.

mod calls;
mod claude;
mod codex;
mod gemini;
mod transcript;
mod trouble;

use std::collections::VecDeque;

use calls::Calls;

use lanelog_events::*;
use serde_json::Value;
use transcript::Transcript;
use trouble::Trouble;

use super::Engagement;
use crate::process::Stream;
use crate::secrets::{Redactor, StreamRedactor};

/// A longer line holds a tool's output, which nothing here needs.
const LONGEST_LINE: usize = 4 << 20;
const WORDS_KEPT: usize = 4000;
/// A reader's last words are its whole result.
const READER_WORDS_KEPT: usize = 64_000;
/// Enough that a secret cut by its start is not among the words kept.
const TAIL_BYTES: usize = 4 * READER_WORDS_KEPT + StreamRedactor::HELD_BACK;

const EXIT_QUESTION: i32 = 10;
const EXIT_GAVE_UP: i32 = 30;

/// Cuts a stream into JSON objects, one a line, in bounded memory.
#[derive(Default)]
struct JsonLines(Vec<u8>);

impl JsonLines {
    fn push(&mut self, bytes: &[u8]) -> Vec<Value> {
        let mut objects = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.0
                .extend_from_slice(&piece[..piece.len().min(LONGEST_LINE - self.0.len())]);
            if piece.ends_with(b"\n") {
                let object = memchr::memchr(b'{', &self.0[..self.0.len().min(8)])
                    .and_then(|start| serde_json::from_slice(&self.0[start..]).ok());
                objects.extend(object);
                self.0.clear();
            }
        }
        objects
    }
}

/// The end of a stream.
#[derive(Default)]
struct Tail(VecDeque<u8>);

impl Tail {
    fn push(&mut self, bytes: &[u8]) {
        self.0
            .extend(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        self.0.drain(..self.0.len().saturating_sub(TAIL_BYTES));
    }

    fn last(&mut self, characters: usize, redactor: &Redactor) -> String {
        let safe = redactor.redact(&text::plain(&String::from_utf8_lossy(
            self.0.make_contiguous(),
        )));
        let safe = safe.trim();
        safe.char_indices()
            .nth_back(characters - 1)
            .filter(|(at, _)| *at > 0)
            .map_or(safe.to_owned(), |(at, _)| format!("…{}", &safe[at..]))
    }
}

pub struct Reader {
    dialect: Dialect,
    redactor: Redactor,
    lines: JsonLines,
    calls: Calls,
    transcript: Transcript,
    /// What the conversation had used before this start, for an agent that reports a running total.
    used_before: Usage,
    words: Tail,
    words_kept: usize,
    complaints: Tail,
    /// How the stream says that the turn ended, and the last trouble that it mentioned.
    has_succeeded: bool,
    trouble: Trouble,
}

impl Reader {
    /// `folder` is where the agent keeps its settings and transcripts.
    pub(crate) fn new(
        engagement: &Engagement,
        folder: Option<std::path::PathBuf>,
        redactor: Redactor,
    ) -> Self {
        let agent = engagement.agent;
        let (conversation, used_before) = engagement.conversation.unzip();
        let mut calls = Calls::new(agent, engagement.operation, redactor.clone());
        if agent.dialect == Dialect::Command {
            calls.expect();
        }
        let (lines, words, complaints, trouble) = Default::default();
        let transcript = Transcript::new(agent.dialect, folder, conversation);
        let used_before = used_before.unwrap_or_default();
        Self {
            dialect: agent.dialect,
            redactor,
            lines,
            calls,
            transcript,
            used_before,
            words,
            complaints,
            has_succeeded: false,
            words_kept: if engagement.operation == Operation::Reader {
                READER_WORDS_KEPT
            } else {
                WORDS_KEPT
            },
            trouble,
        }
    }

    /// Call it with no bytes now and then, since an agent's transcript grows without a word on its stream.
    pub fn read(&mut self, stream: Stream, bytes: &[u8]) {
        self.follow_transcript();
        match (stream, self.dialect) {
            (Stream::Err, _) => self.complaints.push(bytes),
            (Stream::Out, Dialect::Command) => self.words.push(bytes),
            (Stream::Out, Dialect::Claude) => self
                .lines
                .push(bytes)
                .iter()
                .for_each(|line| self.claude(line)),
            (Stream::Out, Dialect::Codex) => self
                .lines
                .push(bytes)
                .iter()
                .for_each(|line| self.codex(line)),
            (Stream::Out, Dialect::Gemini) => self
                .lines
                .push(bytes)
                .iter()
                .for_each(|line| self.gemini(line)),
        }
    }

    fn follow_transcript(&mut self) {
        self.transcript
            .new_calls()
            .into_iter()
            .for_each(|(model, usage)| self.calls.recorded(model, usage));
    }

    /// An id that could be taken for an option, or a path, is not one to resume with.
    fn identify(&mut self, id: &Value) {
        let is_plain = |id: &&str| {
            id.len() <= 100
                && id.starts_with(char::is_alphanumeric)
                && id
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        if let Some(id) = id
            .as_str()
            .filter(is_plain)
            .filter(|id| self.transcript.belongs_to(id))
        {
            self.calls.seen.push(Body::AgentIdentified(AgentIdentified {
                conversation: id.to_owned(),
            }));
        }
    }

    fn say(&mut self, words: &Value) {
        self.words = Tail::default();
        self.words
            .push(words.as_str().unwrap_or_default().as_bytes());
    }

    /// The observations made since the last call.
    pub fn take(&mut self) -> Vec<Body> {
        std::mem::take(&mut self.calls.seen)
    }

    /// An agent retries an expired login for minutes, and it is never cured by that.
    pub fn hopeless(&self) -> Option<AgentEnding> {
        self.trouble
            .ending(&self.redactor)
            .filter(|ending| matches!(ending, AgentEnding::LoginExpired(_)))
    }

    /// The last observations, how the agent ended, and its last words. `ending` is absent if the host ended it.
    pub fn finish(mut self, ending: Option<Ending>) -> (Vec<Body>, AgentEnding, String) {
        self.read(Stream::Out, b"\n");
        self.calls.finish_all();
        let complaint = self.complaints.last(400, &self.redactor);
        let code = ending.as_ref().and_then(Ending::exit_code);
        let ending = match (ending, self.dialect, code) {
            (None, ..) => AgentEnding::Stopped,
            (Some(Ending::Unrunnable(reason)), ..) => {
                AgentEnding::Unrunnable(self.redactor.line(&reason, 400))
            }
            (_, Dialect::Command, Some(0)) => AgentEnding::Done,
            (_, Dialect::Command, Some(EXIT_QUESTION)) => AgentEnding::Question,
            (_, Dialect::Command, Some(EXIT_GAVE_UP)) => AgentEnding::GaveUp,
            (_, _, Some(0)) if self.has_succeeded => AgentEnding::Done,
            (Some(ending), dialect, _) => {
                let words = if self.trouble.message.is_empty() {
                    complaint
                } else {
                    self.trouble.message.clone()
                };
                let trouble = Trouble {
                    message: words,
                    status: self
                        .trouble
                        .status
                        .or(code.and_then(|code| gemini::status(dialect, code))),
                    ..self.trouble
                };
                let failed = || {
                    AgentEnding::Failed(self.redactor.line(
                        format!("it {ending}: {}", trouble.message).trim_end_matches([':', ' ']),
                        500,
                    ))
                };
                trouble
                    .ending(&self.redactor)
                    .filter(|_| dialect != Dialect::Command)
                    .unwrap_or_else(failed)
            }
        };
        let words = Some(self.words.last(self.words_kept, &self.redactor))
            .filter(|words| !words.is_empty() || ending != AgentEnding::GaveUp);
        (
            self.calls.seen,
            ending,
            words.unwrap_or_else(|| self.complaints.last(400, &self.redactor)),
        )
    }
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// What a tool is used on, from its input.
fn subject(input: &Value) -> &str {
    [
        "command",
        "file_path",
        "path",
        "pattern",
        "url",
        "query",
        "description",
    ]
    .iter()
    .find_map(|name| input[name].as_str())
    .unwrap_or_default()
}

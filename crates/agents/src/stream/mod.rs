//! Reads what an agent prints into observations, as it comes.
//! A line that is not understood is passed over.

mod api_error;
mod calls;
mod transcript;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

pub(crate) use api_error::ApiError;
use calls::Calls;
use lanelog_events::{AgentEnding, AgentIdentified, Body, Ending, Operation, Usage, text};
use lanelog_scan::secrets::{Redactor, StreamRedactor};
use lanelog_system::process::Stream;
use serde_json::Value;
use transcript::Transcript;
pub(crate) use transcript::{RecordedCall, TranscriptFormat, newest_file};

use crate::acp::Client;
use crate::driver::Talk;
use crate::{Driver, Engagement};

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
    /// Absent for a plain command, whose output is its last words.
    driver: Option<&'static Driver>,
    pub(crate) redactor: Redactor,
    lines: JsonLines,
    pub(crate) calls: Calls,
    pub(crate) transcript: Transcript,
    /// What the conversation had used before this start, for an agent that reports a running total.
    pub(crate) used_before: Usage,
    words: Tail,
    words_kept: usize,
    complaints: Tail,
    /// How the stream says that the turn ended, and the last error that it mentioned.
    pub(crate) has_succeeded: bool,
    pub(crate) api_error: ApiError,
    /// It has said its last words, though its process may live on.
    pub(crate) has_finished: bool,
    /// Another agent that it started is still at work.
    pub(crate) awaits_agents: bool,
    /// For an agent that speaks ACP.
    client: Option<Client>,
}

impl Reader {
    /// `folder` is where the agent keeps its settings and transcripts.
    pub fn new(
        engagement: &Engagement,
        root: &Path,
        folder: Option<PathBuf>,
        redactor: Redactor,
    ) -> Self {
        let driver = engagement.driver();
        let (conversation, used_before) = engagement.conversation.unzip();
        let mut calls = Calls::new(engagement.agent, engagement.operation, redactor.clone());
        if driver.is_none() {
            calls.expect();
        }
        let format = driver.and_then(|driver| driver.transcript.as_ref());
        Self {
            driver,
            redactor,
            lines: JsonLines::default(),
            calls,
            transcript: Transcript::new(format, folder, conversation),
            used_before: used_before.unwrap_or_default(),
            words: Tail::default(),
            words_kept: match engagement.operation {
                Operation::Reader => READER_WORDS_KEPT,
                Operation::Work | Operation::Revise => WORDS_KEPT,
            },
            complaints: Tail::default(),
            has_succeeded: false,
            api_error: ApiError::default(),
            has_finished: false,
            awaits_agents: false,
            client: engagement
                .speaks_acp()
                .then(|| Client::new(engagement, root)),
        }
    }

    /// Call it with no bytes now and then: a transcript grows without a word on the stream.
    pub fn read(&mut self, stream: Stream, bytes: &[u8]) {
        self.follow_transcript();
        match (stream, self.driver) {
            (Stream::Err, _) => self.complaints.push(bytes),
            (Stream::Out, None) => self.words.push(bytes),
            (Stream::Out, Some(driver)) => {
                for line in self.lines.push(bytes) {
                    self.read_line(driver, &line);
                }
            }
        }
    }

    fn read_line(&mut self, driver: &Driver, line: &Value) {
        if let Talk::Prints { read_line, .. } = driver.talk {
            read_line(self, line);
        } else if let Some(mut client) = self.client.take() {
            client.hear(self, line);
            self.client = Some(client);
        }
    }

    /// What is to be written to an agent that speaks ACP, since the last call.
    pub fn take_input(&mut self) -> Vec<u8> {
        self.client
            .as_mut()
            .map(Client::take_outgoing)
            .unwrap_or_default()
    }

    /// Asks an agent that speaks ACP to end its turn.
    pub fn cancel(&mut self) {
        if let Some(client) = &mut self.client {
            client.cancel();
        }
    }

    pub fn has_finished(&self) -> bool {
        self.has_finished
    }

    pub(crate) fn follow_transcript(&mut self) {
        for (model, usage) in self.transcript.new_calls() {
            self.calls.recorded(model, usage);
        }
    }

    /// An id that could be taken for an option, or a path, is not one to resume with.
    pub(crate) fn identify(&mut self, id: &Value) {
        let is_plain = |id: &&str| {
            id.len() <= 100
                && id.starts_with(char::is_alphanumeric)
                && id
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte))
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

    /// Replaces its last words.
    pub(crate) fn say(&mut self, words: &Value) {
        self.words = Tail::default();
        self.say_more(words);
    }

    pub(crate) fn say_more(&mut self, words: &Value) {
        self.words
            .push(words.as_str().unwrap_or_default().as_bytes());
    }

    /// The observations made since the last call.
    pub fn take(&mut self) -> Vec<Body> {
        std::mem::take(&mut self.calls.seen)
    }

    /// An agent retries an expired login for minutes, and it is never cured by that.
    pub fn hopeless(&self) -> Option<AgentEnding> {
        self.api_error
            .ending(&self.redactor)
            .filter(|ending| matches!(ending, AgentEnding::LoginExpired(_)))
    }

    /// The last observations, how the agent ended, and its last words.
    /// `ending` is absent if the host ended it.
    pub fn finish(mut self, ending: Option<Ending>) -> (Vec<Body>, AgentEnding, String) {
        self.read(Stream::Out, b"\n");
        self.calls.finish_all();
        let complaint = self.complaints.last(400, &self.redactor);
        let told = self.client.take().and_then(|client| client.ending);
        let ending = match (told, ending) {
            (_, None) => AgentEnding::Stopped,
            (Some(told), Some(_)) => told,
            (None, Some(ending)) => self.interpret(&ending, &complaint),
        };
        let mut words = self.words.last(self.words_kept, &self.redactor);
        if words.is_empty() && ending == AgentEnding::GaveUp {
            words = complaint;
        }
        (self.calls.seen, ending, words)
    }

    fn interpret(&self, ending: &Ending, complaint: &str) -> AgentEnding {
        match (ending, self.driver) {
            (Ending::Unrunnable(reason), _) => {
                AgentEnding::Unrunnable(self.redactor.line(reason, 400))
            }
            (Ending::Exited(0), None) => AgentEnding::Done,
            (Ending::Exited(EXIT_QUESTION), None) => AgentEnding::Question,
            (Ending::Exited(EXIT_GAVE_UP), None) => AgentEnding::GaveUp,
            (_, None) => self.failure(ending, complaint),
            (Ending::Exited(0), Some(_)) if self.has_succeeded => AgentEnding::Done,
            (_, Some(driver)) => {
                let mut error = self.api_error.clone();
                if error.message.is_empty() {
                    complaint.clone_into(&mut error.message);
                }
                let mut statuses = driver.exit_statuses.iter();
                let by_exit = statuses.find(|(code, _)| Some(*code) == ending.exit_code());
                error.status = error.status.or(by_exit.map(|(_, status)| *status));
                error
                    .ending(&self.redactor)
                    .unwrap_or_else(|| self.failure(ending, &error.message))
            }
        }
    }

    fn failure(&self, ending: &Ending, cause: &str) -> AgentEnding {
        let sentence = format!("it {ending}: {cause}");
        AgentEnding::Failed(
            self.redactor
                .line(sentence.trim_end_matches([':', ' ']), 500),
        )
    }
}

pub(crate) fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// For a program whose input count includes what a cache gave or took.
pub(crate) fn without_cached_input(usage: Usage) -> Usage {
    let cached = usage
        .cached_input_tokens
        .saturating_add(usage.cache_write_tokens);
    Usage {
        input_tokens: usage.input_tokens.saturating_sub(cached),
        ..usage
    }
}

pub(crate) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// What a tool is used on, from its input.
pub(crate) fn subject(input: &Value) -> &str {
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

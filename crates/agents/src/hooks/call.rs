//! One call of a hook, in the same terms whichever program made it.

use std::io::Read;
use std::path::{Path, PathBuf};

use lanelog_events::Stopper;
use lanelog_system::files::decode;
use lanelog_system::git::Repo;
use lanelog_system::{Error, ErrorKind, Result};

use super::{Call, Moment};
use crate::{AGENTS, Agent};

const LARGEST_PAYLOAD: u64 = 64 << 20;

pub struct HookCall {
    pub agent: &'static Agent,
    /// The program whose settings have this hook. Some run another's.
    pub configured_for: &'static Agent,
    pub moment: Moment,
    /// The event, as the agent names it.
    pub event: &'static str,
    pub details: Details,
}

/// What a payload says. Each event has only some of it.
#[derive(Default)]
pub struct Details {
    pub event: Option<String>,
    pub conversation: String,
    pub directory: Option<PathBuf>,
    /// The agent's own id for the turn.
    pub turn: Option<String>,
    pub prompt: Option<String>,
    pub last_words: Option<String>,
    /// Absent where the program's word on that cannot be trusted.
    pub is_first_stop: Option<bool>,
    pub subagent: String,
    /// Anything that it started is still running.
    pub has_background_work: bool,
    /// Some of that is an agent at work, and no mere server or watcher.
    pub awaits_agents: bool,
    pub shell_command: Option<String>,
    /// Where the shell command starts, if the tool's call says so.
    pub shell_directory: Option<String>,
    /// The file that a tool is about to read or write.
    pub file: Option<String>,
    /// The tool cannot write.
    pub only_reads: bool,
    /// The file in which the agent keeps the conversation, and that of the subagent which stops.
    pub transcript: Option<PathBuf>,
    pub subagent_transcript: Option<PathBuf>,
    /// The model calls since the last hook, from a program that has no transcript of them.
    pub calls: Vec<Call>,
    /// The program will not take another turn, whatever the reply.
    pub cannot_go_on: bool,
    /// The person has cut the turn off.
    pub is_cut_off: bool,
}

fn refusal(problem: &str) -> Error {
    Error::new(ErrorKind::Usage, format!("the hook's input {problem}"))
        .hint("an agent calls this command; `lanelog init` sets that up")
}

impl HookCall {
    /// `None` for an event that lanelog has no use for.
    pub fn read(configured_for: &'static Agent, input: &mut dyn Read) -> Result<Option<Self>> {
        let mut bytes = Vec::new();
        input
            .take(LARGEST_PAYLOAD + 1)
            .read_to_end(&mut bytes)
            .map_err(Error::io(Path::new("standard input")))?;
        if bytes.len() as u64 > LARGEST_PAYLOAD {
            return Err(refusal("is larger than 64 MiB"));
        }
        let json = decode(&bytes);
        drop(bytes);
        let json = mend_surrogates(&json);
        let agent = borrower(configured_for, &json).unwrap_or(configured_for);
        let mut details = (agent.hooks.read)(&json)
            .map_err(|error| refusal(&format!("is not JSON ({error})")))?;
        let name = details
            .event
            .as_deref()
            .ok_or_else(|| refusal("names no event"))?;
        let known = agent.hooks.events.iter().find(|(event, _)| *event == name);
        let Some(&(event, moment)) = known.filter(|_| !details.is_cut_off) else {
            return Ok(None);
        };
        if moment == Moment::Stop
            && details.last_words.is_none()
            && let Some(transcript) = &details.transcript
        {
            details.last_words = agent.hooks.last_words_in(transcript, &json);
        }
        Ok(Some(Self {
            agent,
            configured_for,
            moment,
            event,
            details,
        }))
    }

    pub fn directory(&self) -> Option<PathBuf> {
        self.details
            .directory
            .clone()
            .filter(|directory| directory.is_dir())
    }

    /// The folder whose worktree is gated: the agent's own, unless it has strayed out of the
    /// project's repository.
    pub fn workplace(&self) -> Option<PathBuf> {
        let directory = self.directory()?;
        let project = self.agent.hooks.project_variable.and_then(std::env::var_os);
        let Some(project) = project
            .map(PathBuf::from)
            .filter(|project| *project != directory)
        else {
            return Some(directory);
        };
        let root = |folder: &Path| Repo::nearest(folder).map(|repo| repo.root);
        if root(&project).is_some_and(|own| Some(own) == root(&directory)) {
            return Some(directory);
        }
        let repository = |folder: &Path| Repo::discover(folder).ok().map(|repo| repo.common_dir);
        let has_strayed =
            repository(&project).is_some_and(|own| Some(own) != repository(&directory));
        Some(if has_strayed { project } else { directory })
    }

    pub fn stopper(&self) -> Stopper {
        if self.moment == Moment::SubagentStop {
            Stopper::Subagent(self.details.subagent.clone())
        } else if self.details.awaits_agents {
            Stopper::Waiting
        } else {
            Stopper::Agent
        }
    }
}

/// The program that has sent this payload to a hook of the lender's, if it is not the lender.
fn borrower(lender: &Agent, json: &str) -> Option<&'static Agent> {
    AGENTS.iter().copied().find(|agent| {
        let borrowing = agent.hooks.borrows.as_ref();
        borrowing.is_some_and(|borrowing| borrowing.lender == lender && (borrowing.is_caller)(json))
    })
}

/// JavaScript writes half of a surrogate pair when it cuts a text there, and a turn must not go
/// ungated for that.
fn mend_surrogates(json: &str) -> std::borrow::Cow<'_, str> {
    if !json.contains("\\ud") {
        return json.into();
    }
    let escapes = regex::bytes::Regex::new(
        r"(?-u)(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}",
    )
    .expect("the pattern is valid");
    let mend = |found: &regex::bytes::Captures| {
        found
            .get(1)
            .map_or(&b"\\ufffd"[..], |sound| sound.as_bytes())
            .to_vec()
    };
    String::from_utf8_lossy(&escapes.replace_all(json.as_bytes(), mend))
        .into_owned()
        .into()
}

//! What an agent sends to a hook. These formats change often, so whatever is unknown is ignored.

use std::io::Read;
use std::path::{Path, PathBuf};

use lanelog_events::{Stopper, text};
use serde_json::Value;

use super::{Agent, Moment};
use crate::{Error, ErrorCode, Repo, Result};

const LARGEST_PAYLOAD: u64 = 64 << 20;

pub struct Payload {
    pub agent: Agent,
    pub moment: Moment,
    /// The event, as the agent names it.
    pub event: &'static str,
    fields: Value,
}

impl Payload {
    /// `None` for an event that lanelog has no use for.
    pub fn read(agent: Agent, input: impl Read) -> Result<Option<Self>> {
        let refuse = |problem: String| {
            Error::new(ErrorCode::Usage, format!("the hook's input {problem}"))
                .hint("an agent calls this command; `lanelog init` sets that up")
        };
        let mut bytes = Vec::new();
        input
            .take(LARGEST_PAYLOAD + 1)
            .read_to_end(&mut bytes)
            .map_err(Error::io(Path::new("standard input")))?;
        if bytes.len() as u64 > LARGEST_PAYLOAD {
            return Err(refuse("is larger than 64 MiB".to_owned()));
        }
        let fields: Value = serde_json::from_str(&mend_surrogates(&crate::files::decode(&bytes)))
            .map_err(|error| refuse(format!("is not JSON ({error})")))?;
        let name = fields["hook_event_name"]
            .as_str()
            .ok_or_else(|| refuse("names no event".to_owned()))?;
        let known = agent.events().iter().find(|(event, _)| *event == name);
        Ok(known.map(|&(event, moment)| Self {
            agent,
            moment,
            event,
            fields,
        }))
    }

    fn text(&self, names: &[&str]) -> Option<&str> {
        names
            .iter()
            .find_map(|name| self.fields.pointer(name)?.as_str())
    }

    /// The folder whose worktree is gated: the agent's own, unless it has strayed out of the project's repository.
    pub fn workplace(&self) -> Option<PathBuf> {
        // Gemini sets this variable too.
        let project = std::env::var_os("CLAUDE_PROJECT_DIR")
            .map(PathBuf::from)
            .filter(|_| self.agent != Agent::Codex);
        let Some((directory, project)) = self
            .directory()
            .zip(project)
            .filter(|(directory, project)| directory != project)
        else {
            return self.directory();
        };
        let repository = |folder: &Path| Repo::discover(folder).ok().map(|repo| repo.common_dir);
        let has_strayed =
            repository(&project).is_some_and(|own| Some(own) != repository(&directory));
        Some(if has_strayed { project } else { directory })
    }

    pub(super) fn directory(&self) -> Option<PathBuf> {
        self.text(&["/cwd"])
            .map(PathBuf::from)
            .filter(|directory| directory.is_dir())
    }

    pub(super) fn conversation(&self) -> &str {
        self.text(&["/session_id"]).unwrap_or_default()
    }

    pub(super) fn turn(&self) -> Option<String> {
        self.text(&["/prompt_id", "/turn_id"])
            .map(|id| text::line(id, 80))
    }

    pub(super) fn prompt(&self) -> Option<&str> {
        self.text(&["/prompt"])
    }

    pub(super) fn last_words(&self) -> Option<&str> {
        self.text(&["/last_assistant_message", "/prompt_response"])
    }

    /// Gemini's flag is false again after any tool call, so it says nothing.
    pub(super) fn is_first_stop(&self) -> Option<bool> {
        self.fields["stop_hook_active"]
            .as_bool()
            .filter(|_| self.agent != Agent::Gemini)
            .map(|active| !active)
    }

    pub(super) fn stopper(&self) -> Stopper {
        match self.moment {
            Moment::SubagentStop => Stopper::Subagent(text::line(
                self.text(&["/agent_id"]).unwrap_or_default(),
                80,
            )),
            _ if self.fields["background_tasks"]
                .as_array()
                .is_some_and(|tasks| !tasks.is_empty()) =>
            {
                Stopper::Waiting
            }
            _ => Stopper::Agent,
        }
    }

    pub(super) fn shell_command(&self) -> Option<&str> {
        self.text(&["/tool_input/command"]).filter(|_| {
            matches!(
                self.text(&["/tool_name"]),
                Some("Bash" | "run_shell_command")
            )
        })
    }

    /// Whether the tool that is about to run would commit or push.
    pub fn writes_history(&self) -> bool {
        super::git_use::writes_history(&super::shell::commands(
            self.shell_command().unwrap_or_default(),
            Path::new("."),
        ))
    }

    /// Where the shell command starts, if the tool's call says so.
    pub(super) fn shell_directory(&self) -> Option<&str> {
        self.text(&["/tool_input/workdir", "/tool_input/dir_path"])
    }

    pub(super) fn file(&self) -> Option<&str> {
        self.text(&["/tool_input/file_path", "/tool_input/absolute_path"])
    }
}

/// JavaScript writes half of a surrogate pair when it cuts a text there, and a turn must not go ungated for that.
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

//! The hook protocol that several programs share.
//!
//! These formats change often, so a field that is unknown, or of another type, is ignored.

use lanelog_events::{Usage, Usd, text};
use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::spending::MOST_CALLS;
use super::{Call, Details, HookReply, Moment, ToAgent};

pub(super) const COMMON_EVENTS: &[(&str, Moment)] = &[
    ("SessionStart", Moment::Start),
    ("UserPromptSubmit", Moment::Prompt),
    ("PreToolUse", Moment::Tool),
    ("Stop", Moment::Stop),
    ("SubagentStop", Moment::SubagentStop),
    ("SessionEnd", Moment::End),
];
const READING_TOOLS: &[&str] = &["Read", "read_file"];
const SHELL_TOOLS: &[&str] = &["Bash", "run_shell_command", "Shell"];

/// A field that is left as text until it is asked for, so that a large payload takes little memory.
#[derive(Clone, Copy, Default, Deserialize)]
struct Field<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl Field<'_> {
    fn read<T: DeserializeOwned>(self) -> Option<T> {
        serde_json::from_str(self.0?.get()).ok()
    }

    fn text(self) -> Option<String> {
        self.read()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Payload<'a> {
    hook_event_name: Field<'a>,
    session_id: Field<'a>,
    cwd: Field<'a>,
    prompt_id: Field<'a>,
    turn_id: Field<'a>,
    prompt: Field<'a>,
    last_assistant_message: Field<'a>,
    prompt_response: Field<'a>,
    stop_hook_active: Field<'a>,
    agent_id: Field<'a>,
    background_tasks: Field<'a>,
    tool_name: Field<'a>,
    tool_input: Field<'a>,
    transcript_path: Field<'a>,
    agent_transcript_path: Field<'a>,
    /// These two come only from lanelog's own modules.
    model_calls: Field<'a>,
    cannot_go_on: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ToolInput<'a> {
    command: Field<'a>,
    workdir: Field<'a>,
    dir_path: Field<'a>,
    file_path: Field<'a>,
    absolute_path: Field<'a>,
    path: Field<'a>,
    cwd: Field<'a>,
    working_directory: Field<'a>,
}

#[derive(Deserialize)]
struct ReportedCall {
    model: Option<String>,
    #[serde(flatten)]
    usage: Usage,
}

impl From<ReportedCall> for Call {
    fn from(ReportedCall { model, usage }: ReportedCall) -> Self {
        // A model with no known price is said to cost nothing.
        let cost_usd = usage.cost_usd.filter(|cost| *cost > Usd(0));
        Self {
            model,
            usage: Usage { cost_usd, ..usage },
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Task {
    #[serde(rename = "type")]
    kind: TaskKind,
    status: TaskStatus,
}

#[derive(Default, PartialEq, Deserialize)]
enum TaskKind {
    /// It may run all day, so nothing waits for it.
    #[serde(
        rename = "shell",
        alias = "local_bash",
        alias = "monitor",
        alias = "MCP task"
    )]
    Process,
    /// A subagent, teammate or workflow. A kind that is unknown is waited for too, but not long.
    #[default]
    #[serde(other)]
    Agent,
}

#[derive(Default, PartialEq, Deserialize)]
enum TaskStatus {
    #[serde(
        rename = "completed",
        alias = "failed",
        alias = "killed",
        alias = "stopped"
    )]
    Ended,
    #[default]
    #[serde(other)]
    Running,
}

/// The payload's own fields of these names. One that it lacks is null.
pub(crate) fn fields<const N: usize>(json: &str, names: [&str; N]) -> [Value; N] {
    let all: BTreeMap<String, Field> = serde_json::from_str(json).unwrap_or_default();
    names.map(|name| {
        all.get(name)
            .and_then(|field| field.read())
            .unwrap_or_default()
    })
}

pub(crate) fn common_details(json: &str) -> serde_json::Result<Details> {
    let payload: Payload = match serde_json::from_str(json) {
        Err(error) if error.is_data() => Payload::default(),
        read => read?,
    };
    let input = payload
        .tool_input
        .0
        .and_then(|input| serde_json::from_str(input.get()).ok());
    let input: ToolInput = input.unwrap_or_default();
    let tool = payload.tool_name.text().unwrap_or_default();
    let is_shell = SHELL_TOOLS.contains(&&*tool);
    let turn = payload.prompt_id.text().or(payload.turn_id.text());
    let mut tasks: Vec<Task> = payload.background_tasks.read().unwrap_or_default();
    tasks.retain(|task| task.status != TaskStatus::Ended);
    let calls: Vec<ReportedCall> = payload.model_calls.read().unwrap_or_default();
    let shell_directories = [
        input.workdir,
        input.dir_path,
        input.cwd,
        input.working_directory,
    ];
    let files = [input.file_path, input.absolute_path, input.path];
    Ok(Details {
        event: payload.hook_event_name.text(),
        conversation: payload.session_id.text().unwrap_or_default(),
        directory: payload.cwd.read(),
        turn: turn.map(|id| text::line(&id, 80)),
        prompt: payload.prompt.text(),
        last_words: payload
            .last_assistant_message
            .text()
            .or(payload.prompt_response.text()),
        is_first_stop: payload
            .stop_hook_active
            .read()
            .map(|is_active: bool| !is_active),
        subagent: text::line(&payload.agent_id.text().unwrap_or_default(), 80),
        has_background_work: !tasks.is_empty(),
        awaits_agents: tasks.iter().any(|task| task.kind == TaskKind::Agent),
        shell_command: input.command.text().filter(|_| is_shell),
        shell_directory: shell_directories.into_iter().find_map(Field::text),
        only_reads: READING_TOOLS.contains(&&*tool),
        transcript: payload.transcript_path.read(),
        subagent_transcript: payload.agent_transcript_path.read(),
        file: files.into_iter().find_map(Field::text),
        calls: calls.into_iter().take(MOST_CALLS).map(Call::from).collect(),
        cannot_go_on: payload.cannot_go_on.read().unwrap_or_default(),
        is_cut_off: false,
    })
}

/// Codex ignores a whole reply for one key that it does not know, so only what is needed goes in.
pub(crate) fn common_reply(event: &str, reply: &HookReply) -> Value {
    let mut worded = match &reply.to_agent {
        ToAgent::Nothing => json!({}),
        ToAgent::SendBack(reason) => json!({ "decision": "block", "reason": reason }),
        ToAgent::AddContext(context) => json!({
            "hookSpecificOutput": { "hookEventName": event, "additionalContext": context }
        }),
        ToAgent::Deny(reason) => json!({
            "hookSpecificOutput": {
                "hookEventName": event,
                "permissionDecision": "deny",
                "permissionDecisionReason": reason,
            }
        }),
    };
    if let Some(message) = &reply.to_person {
        worded["systemMessage"] = json!(message);
    }
    worded
}

//! An agent's settings file, and lanelog's entries in it. All else in that file is kept.

use std::path::Path;

use json_comments::CommentSettings;
use lanelog_agents::Agent;
use lanelog_agents::hooks::{HookCaller, HookForm, Moment};
use lanelog_events::Millis;
use lanelog_system::files::{read_settings, with_line_ends_of};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{FileAction, calls_hook, put};
use crate::{Error, ErrorCode, Result};

/// For the hooks that may run checks.
/// Codex trusts a hook by its definition, so this must stay as it is.
const GATE_TIMEOUT: Millis = Millis(10 * Millis::MINUTE.0);

/// An agent's settings file, and the text that it was read from.
pub(super) struct HookFile {
    agent: &'static Agent,
    text: Option<String>,
    pub settings: Map<String, Value>,
    /// The settings as they were read.
    original: Map<String, Value>,
    /// Where its first comment is. Writing the file would lose it.
    pub comment_line: Option<usize>,
}

fn is_ours(handler: &Value, agent: &'static Agent) -> bool {
    let commands = [&handler["command"], &handler["bash"]];
    let mut commands = commands.into_iter().filter_map(Value::as_str);
    commands.any(|command| calls_hook(command, HookCaller::Agent(agent)))
}

/// An event's entry is a handler, or a group of them.
fn handlers(entry: &Value) -> &[Value] {
    entry["hooks"]
        .as_array()
        .map_or(std::slice::from_ref(entry), Vec::as_slice)
}

fn handlers_mut(entry: &mut Value) -> &mut [Value] {
    if entry["hooks"].is_array() {
        entry["hooks"].as_array_mut().expect("it is an array")
    } else {
        std::slice::from_mut(entry)
    }
}

fn new_entry(agent: &Agent, moment: Moment, command: &str) -> Value {
    let hooks = &agent.hooks;
    let mut handler = json!({ "type": "command", "command": command });
    if matches!(moment, Moment::Tool | Moment::Stop | Moment::SubagentStop) {
        handler["timeout"] = (GATE_TIMEOUT.0 / hooks.timeout_unit.0).into();
    }
    match (hooks.form, moment) {
        (HookForm::Groups, Moment::Tool) => {
            return json!({ "matcher": hooks.tools, "hooks": [handler] });
        }
        (HookForm::Groups, _) => return json!({ "hooks": [handler] }),
        (_, Moment::Tool) => handler["matcher"] = hooks.tools.into(),
        (
            HookForm::List {
                loop_limit: Some(key),
            },
            Moment::Stop,
        ) => handler[key] = Value::Null,
        _ => {}
    }
    handler
}

/// Takes items out of a list, and says whether that emptied it.
fn is_emptied(list: Option<&mut Value>, mut goes: impl FnMut(&mut Value) -> bool) -> bool {
    let Some(list) = list
        .and_then(Value::as_array_mut)
        .filter(|list| !list.is_empty())
    else {
        return false;
    };
    list.retain_mut(|item| !goes(item));
    list.is_empty()
}

pub(super) fn misshapen(problem: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::Config, format!("left alone: {problem}"))
        .hint("fix it and run this again, or edit it by hand as docs/hooks.md shows")
}

impl HookFile {
    pub fn read(path: &Path, agent: &'static Agent) -> Result<Self> {
        let text = read_settings(path)?;
        let json = text
            .as_deref()
            .filter(|text| !text.trim().is_empty())
            .unwrap_or("{}");
        let mut comment_line = None;
        let settings: Map<String, Value> = serde_json::from_str(json)
            .or_else(|error| {
                if !agent.hooks.allows_comments {
                    return Err(error);
                }
                comment_line = Some(error.line());
                serde_json::from_reader(CommentSettings::c_style().strip_comments(json.as_bytes()))
            })
            .map_err(|error| misshapen(format!("it is not a plain JSON object ({error})")))?;
        Ok(Self {
            agent,
            text,
            original: settings.clone(),
            settings,
            comment_line,
        })
    }

    pub fn may_be_rewritten(&self) -> Result<()> {
        match self.comment_line {
            Some(line) => Err(misshapen(format!(
                "its comment on line {line} would be lost"
            ))),
            None => Ok(()),
        }
    }

    /// lanelog's entry for the turn's end.
    pub fn gate(&self) -> Option<&Value> {
        self.handler(self.agent.hooks.event_at(Moment::Stop)?)
    }

    pub fn setting(&self, pointer: &str) -> Option<&Value> {
        let mut keys = pointer.split('/').skip(1);
        let first = self.settings.get(keys.next()?)?;
        keys.try_fold(first, |value, key| value.get(key))
    }

    pub fn handler(&self, event: &str) -> Option<&Value> {
        let groups = self.settings.get("hooks")?.get(event)?.as_array()?;
        groups
            .iter()
            .flat_map(handlers)
            .find(|handler| is_ours(handler, self.agent))
    }

    /// An entry that is there keeps its place and its timeout.
    pub fn add(&mut self, command: &str) -> Result<()> {
        let agent = self.agent;
        if matches!(agent.hooks.form, HookForm::List { .. }) {
            self.settings.entry("version").or_insert(1.into());
        }
        let events = self
            .settings
            .entry("hooks")
            .or_insert(json!({}))
            .as_object_mut()
            .ok_or_else(|| misshapen("`hooks` is not an object"))?;
        for (event, moment) in agent.hooks.events {
            let groups = events
                .entry(*event)
                .or_insert(json!([]))
                .as_array_mut()
                .ok_or_else(|| misshapen(format!("`hooks.{event}` is not an array")))?;
            let mut handlers = groups.iter_mut().flat_map(handlers_mut);
            match handlers.find(|handler| is_ours(handler, agent)) {
                Some(handler) if handler.get("bash").is_some() => handler["bash"] = command.into(),
                Some(handler) => handler["command"] = command.into(),
                None => groups.push(new_entry(agent, *moment, command)),
            }
        }
        Ok(())
    }

    /// Takes out lanelog's entries, and whatever only they filled. Returns whether there were any.
    pub fn remove(&mut self) -> bool {
        let agent = self.agent;
        let mut found = false;
        let Some(events) = self
            .settings
            .get_mut("hooks")
            .and_then(Value::as_object_mut)
        else {
            return false;
        };
        let mut goes = |handler: &mut Value| {
            found |= is_ours(handler, agent);
            is_ours(handler, agent)
        };
        events.retain(|_, entries| {
            !is_emptied(Some(entries), |entry| {
                goes(entry) || is_emptied(entry.get_mut("hooks"), &mut goes)
            })
        });
        if found && events.is_empty() {
            self.settings.shift_remove("hooks");
            if self.settings.keys().eq(["version"]) {
                self.settings.clear();
            }
        }
        found
    }

    /// With the file's own indentation and line ends.
    pub fn write(&self, path: &Path) -> Result<FileAction> {
        let before = self.text.as_deref().unwrap_or_default();
        if self.text.is_some() && self.settings == self.original {
            return Ok(FileAction::Unchanged);
        }
        self.may_be_rewritten()?;
        let indent = before
            .lines()
            .map(|line| &line[..line.len() - line.trim_start().len()])
            .find(|indent| !indent.is_empty());
        let formatter =
            serde_json::ser::PrettyFormatter::with_indent(indent.unwrap_or("  ").as_bytes());
        let mut bytes = Vec::new();
        self.settings
            .serialize(&mut serde_json::Serializer::with_formatter(
                &mut bytes, formatter,
            ))
            .map_err(misshapen)?;
        put(
            path,
            self.text.as_deref(),
            &with_line_ends_of(before, String::from_utf8_lossy(&bytes).into_owned() + "\n"),
            0o644,
        )
    }
}

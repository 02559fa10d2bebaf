//! lanelog's entries in an agent's settings. All else in those files is kept.

use std::path::{Path, PathBuf};

use json_comments::CommentSettings;
use lanelog_agents::Agent;
use lanelog_agents::hooks::{HookCaller, Moment};
use lanelog_events::Millis;
use lanelog_system::files::{read_settings, with_line_ends_of};
use lanelog_system::git::Repo;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{Done, FileAction, HookAudience, Installer, Presence, calls_hook, mentions_hook, put};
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
    comment_line: Option<usize>,
}

fn is_ours(handler: &Value, agent: &'static Agent) -> bool {
    handler["command"]
        .as_str()
        .is_some_and(|command| calls_hook(command, HookCaller::Agent(agent)))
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
        .hint("mend it and run this again, or edit it by hand as docs/hooks.md shows")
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

    fn may_be_rewritten(&self) -> Result<()> {
        match self.comment_line {
            Some(line) => Err(misshapen(format!(
                "its comment on line {line} would be lost"
            ))),
            None => Ok(()),
        }
    }

    /// lanelog's entry for the turn's end.
    fn gate(&self) -> Option<&Value> {
        let mut events = self.agent.hooks.events.iter();
        self.handler(events.find(|(_, moment)| *moment == Moment::Stop)?.0)
    }

    fn setting(&self, pointer: &str) -> Option<&Value> {
        let mut keys = pointer.split('/').skip(1);
        let first = self.settings.get(keys.next()?)?;
        keys.try_fold(first, |value, key| value.get(key))
    }

    fn handler(&self, event: &str) -> Option<&Value> {
        let groups = self.settings.get("hooks")?.get(event)?.as_array()?;
        groups
            .iter()
            .filter_map(|group| group["hooks"].as_array())
            .flatten()
            .find(|handler| is_ours(handler, self.agent))
    }

    /// An entry that is there keeps its place and its timeout.
    fn add(&mut self, command: &str) -> Result<()> {
        let agent = self.agent;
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
            let mut handlers = groups
                .iter_mut()
                .filter_map(|group| group.get_mut("hooks")?.as_array_mut())
                .flatten();
            if let Some(handler) = handlers.find(|handler| is_ours(handler, agent)) {
                handler["command"] = command.into();
                continue;
            }
            let mut handler = json!({ "type": "command", "command": command });
            if matches!(moment, Moment::Tool | Moment::Stop | Moment::SubagentStop) {
                handler["timeout"] = (GATE_TIMEOUT.0 / agent.hooks.timeout_unit.0).into();
            }
            groups.push(if *moment == Moment::Tool {
                json!({ "matcher": agent.hooks.tools, "hooks": [handler] })
            } else {
                json!({ "hooks": [handler] })
            });
        }
        Ok(())
    }

    /// Takes out lanelog's entries, and whatever only they filled. Returns whether there were any.
    fn remove(&mut self) -> bool {
        let agent = self.agent;
        let mut found = false;
        let Some(events) = self
            .settings
            .get_mut("hooks")
            .and_then(Value::as_object_mut)
        else {
            return false;
        };
        events.retain(|_, groups| {
            !is_emptied(Some(groups), |group| {
                is_emptied(group.get_mut("hooks"), |handler| {
                    found |= is_ours(handler, agent);
                    is_ours(handler, agent)
                })
            })
        });
        if found && events.is_empty() {
            self.settings.shift_remove("hooks");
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

/// The files that the agent reads hooks from: the repository's, then the person's own.
fn files(repo: &Repo, agent: &'static Agent) -> impl Iterator<Item = (PathBuf, HookFile)> {
    // In a linked worktree, Claude Code reads the main checkout's personal settings too.
    let main = repo
        .common_dir
        .parent()
        .filter(|_| agent.hooks.reads_main_checkout && repo.git_dir != repo.common_dir)
        .map(|main| main.join(agent.hooks.personal_file));
    let name = Path::new(agent.hooks.shared_file)
        .file_name()
        .unwrap_or_default();
    let own = agent.own_folder().map(|folder| folder.join(name));
    let paths = [
        repo.root.join(agent.hooks.personal_file),
        repo.root.join(agent.hooks.shared_file),
    ]
    .into_iter()
    .chain(main)
    .chain(own);
    paths.filter_map(move |path| HookFile::read(&path, agent).ok().map(|file| (path, file)))
}

/// It counts as installed when it gates the turn's end.
pub(super) fn find(repo: &Repo, agent: &'static Agent) -> Presence {
    let files: Vec<(PathBuf, HookFile)> = files(repo, agent).collect();
    let Some((path, gate)) = files
        .iter()
        .find_map(|(path, file)| Some((path, file.gate()?)))
    else {
        return Presence::default();
    };
    if let Some((settings, pointer)) = switched_off(&files, agent, gate) {
        let key = pointer[1..].replace('/', ".");
        return Presence::idle(format!(
            "`{key}` in {} switches it off",
            repo.shown(settings)
        ));
    }
    let is_everywhere = agent.own_folder().is_some_and(|own| {
        files
            .iter()
            .any(|(path, file)| path.starts_with(&own) && file.gate().is_some())
    });
    let caveat = format!(
        "it runs only when {} is started at the repository's root",
        agent.name
    );
    Presence {
        file: Some(path.clone()),
        caveat: (agent.hooks.needs_root && !is_everywhere).then_some(caveat),
    }
}

/// The file and the setting that keep an entry from running.
fn switched_off<'a>(
    files: &'a [(PathBuf, HookFile)],
    agent: &Agent,
    entry: &Value,
) -> Option<(&'a Path, &'static str)> {
    let values = |pointer: &'static str| {
        files
            .iter()
            .filter_map(move |(path, file)| Some((path.as_path(), file.setting(pointer)?)))
    };
    // The nearest file that sets the switch decides, but lists add up.
    if let Some((pointer, off)) = agent.hooks.off_switch
        && let Some((path, value)) = values(pointer).next()
        && *value == off
    {
        return Some((path, pointer));
    }
    let pointer = agent.hooks.off_list?;
    let name = entry.get("name").unwrap_or(&entry["command"]);
    let (path, _) = values(pointer)
        .find(|(_, list)| list.as_array().is_some_and(|list| list.contains(name)))?;
    Some((path, pointer))
}

pub(crate) fn hook_timeout(repo: &Repo, agent: &'static Agent, event: &str) -> Millis {
    let configured = files(repo, agent).find_map(|(_, file)| {
        file.handler(event)
            .map(|handler| handler["timeout"].as_f64())
    });
    configured
        .flatten()
        .map_or(agent.hooks.default_timeout, |count| {
            Millis((count * agent.hooks.timeout_unit.0 as f64) as u64)
        })
}

impl Installer<'_> {
    pub(super) fn install_agent(&mut self, agent: &'static Agent, audience: HookAudience) {
        let personal = self.repo.root.join(agent.hooks.personal_file);
        let shared = self.repo.root.join(agent.hooks.shared_file);
        // Two sets of hooks would gate every turn twice.
        let is_shared_already = HookFile::read(&shared, agent).is_ok_and(|file| {
            file.handler(agent.hooks.events[0].0)
                .is_some_and(|handler| {
                    personal != shared
                        || handler["command"]
                            == self.command(HookCaller::Agent(agent), HookAudience::Shared)
                })
        });
        let audience = if is_shared_already || self.repo.tracks(&personal) && personal == shared {
            HookAudience::Shared
        } else {
            audience
        };
        let path = if audience == HookAudience::Shared {
            &shared
        } else {
            &personal
        };
        self.attempt(path, |installer, path| {
            installer.add_hooks(path, agent, audience)
        });
        let presence = find(self.repo, agent);
        if let (None, Some(caveat)) = (presence.file, presence.caveat) {
            self.report
                .next_steps
                .push(format!("The {} hook will not run: {caveat}.", agent.name));
        }
        if *path != personal && HookFile::read(path, agent).is_ok_and(|file| file.gate().is_some())
        {
            self.attempt(&personal, |installer, path| {
                installer.take_hooks(path, agent)
            });
        }
    }

    fn add_hooks(&mut self, path: &Path, agent: &'static Agent, audience: HookAudience) -> Done {
        let mut file = HookFile::read(path, agent)?;
        // Entries that were written by hand, among comments, stay as they are.
        if file.comment_line.is_none() || file.gate().is_none() {
            file.add(&self.command(HookCaller::Agent(agent), audience))?;
        }
        let action = file.write(path)?;
        if action == FileAction::Created || audience == HookAudience::Shared {
            self.repo
                .set_excluded(path, audience == HookAudience::Personal)?;
        }

        self.report.next_steps.push(agent.hooks.advice.to_owned());
        let whose = if audience == HookAudience::Shared {
            "to commit; they do nothing where lanelog is not on the PATH"
        } else {
            "for you alone"
        };
        Ok(Some((action, format!("{} hooks, {whose}", agent.name))))
    }

    pub(super) fn remove_agent(&mut self, agent: &'static Agent) {
        for name in
            std::collections::BTreeSet::from([agent.hooks.personal_file, agent.hooks.shared_file])
        {
            self.attempt(&self.repo.root.join(name), |installer, path| {
                installer.take_hooks(path, agent)
            });
        }
    }

    fn take_hooks(&mut self, path: &Path, agent: &'static Agent) -> Done {
        if !read_settings(path)?.is_some_and(|text| mentions_hook(&text, HookCaller::Agent(agent)))
        {
            return Ok(None);
        }
        let mut file = HookFile::read(path, agent)?;
        if !file.remove() {
            return Ok(None);
        }
        file.may_be_rewritten()?;
        self.repo.set_excluded(path, false)?;
        if !file.settings.is_empty() || path.is_symlink() {
            return Ok(Some((
                file.write(path)?,
                format!("{} hooks taken out", agent.name),
            )));
        }
        std::fs::remove_file(path).map_err(Error::io(path))?;
        // Fails, as it should, when the folder holds anything else.
        let _ = path.parent().map(std::fs::remove_dir);
        Ok(Some((
            FileAction::Removed,
            format!("it held only lanelog's {} hooks", agent.name),
        )))
    }
}

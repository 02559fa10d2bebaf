//! Finds, writes and removes lanelog's hooks for an agent.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use lanelog_agents::Agent;
use lanelog_agents::hooks::{HookCall, HookCaller, HookForm, Module};
use lanelog_events::Millis;
use lanelog_system::files::{read_settings, with_line_ends_of};
use lanelog_system::git::Repo;
use serde_json::Value;

use super::hook_file::HookFile;
use super::{
    Done, FileAction, HookAudience, Installer, Presence, lost_program, mentions_hook, put,
};
use crate::{Error, ErrorCode};

/// The files that the agent reads hooks from: the repository's, then the person's own.
fn paths(repo: &Repo, agent: &Agent) -> impl Iterator<Item = PathBuf> + use<> {
    // In a linked worktree, Claude Code reads the main checkout's personal settings too.
    let main = repo
        .common_dir
        .parent()
        .filter(|_| agent.hooks.reads_main_checkout && repo.git_dir != repo.common_dir)
        .map(|main| main.join(agent.hooks.personal_file));
    let like_shared = agent.hooks.shared_file.rsplit('/').next();
    let name = agent.hooks.own_file.or(like_shared).unwrap_or_default();
    let own = agent.own_folder().map(|folder| folder.join(name));
    [
        repo.root.join(agent.hooks.personal_file),
        repo.root.join(agent.hooks.shared_file),
    ]
    .into_iter()
    .chain(main)
    .chain(own)
}

fn files(repo: &Repo, agent: &'static Agent) -> impl Iterator<Item = (PathBuf, HookFile)> {
    paths(repo, agent)
        .filter_map(move |path| HookFile::read(&path, agent).ok().map(|file| (path, file)))
}

fn mentions(path: &Path, agent: &'static Agent) -> crate::Result<bool> {
    Ok(read_settings(path)?.is_some_and(|text| mentions_hook(&text, HookCaller::Agent(agent))))
}

/// It counts as installed when it gates the turn's end.
pub(super) fn find(repo: &Repo, agent: &'static Agent) -> Presence {
    let mut gating = Vec::new();
    if let HookForm::Module(_) = agent.hooks.form {
        gating.extend(paths(repo, agent).filter(|path| mentions(path, agent).unwrap_or(false)));
    } else {
        let files: Vec<(PathBuf, HookFile)> = files(repo, agent).collect();
        let gate = files.iter().find_map(|(_, file)| file.gate());
        if let Some((settings, pointer)) = gate.and_then(|gate| switched_off(&files, agent, gate)) {
            let key = pointer[1..].replace('/', ".");
            return Presence::idle(format!(
                "`{key}` in {} switches it off",
                repo.shown(settings)
            ));
        }
        gating.extend(
            files
                .into_iter()
                .filter(|(_, file)| file.gate().is_some())
                .map(|(path, _)| path),
        );
    }
    let Some(path) = gating.first() else {
        return Presence::default();
    };
    let own = agent.own_folder();
    let is_everywhere = own.is_some_and(|own| gating.iter().any(|path| path.starts_with(&own)));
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

pub(crate) fn hook_timeout(repo: &Repo, call: &HookCall) -> Millis {
    let hooks = &call.configured_for.hooks;
    let configured = files(repo, call.configured_for).find_map(|(_, file)| {
        let handler = file.handler(hooks.event_at(call.moment)?)?;
        Some(
            handler["timeoutSec"]
                .as_f64()
                .or(handler["timeout"].as_f64()),
        )
    });
    configured
        .flatten()
        .map_or(call.agent.hooks.default_timeout, |count| {
            Millis((count * hooks.timeout_unit.0 as f64) as u64)
        })
}

/// Whether this call came through another program's hook, and comes through the caller's own too.
#[doc(hidden)]
pub fn internal_is_heard_twice(call: &HookCall) -> bool {
    if call.agent == call.configured_for {
        return false;
    }
    let Some(repo) = call
        .workplace()
        .and_then(|folder| Repo::discover(&folder).ok())
    else {
        return false;
    };
    let will_run = |file: PathBuf| lost_program(&file, HookCaller::Agent(call.agent)).is_none();
    find(&repo, call.agent).file.is_some_and(will_run)
        && files(&repo, call.agent).any(|(_, file)| file.handler(call.event).is_some())
}

fn write_entries(path: &Path, agent: &'static Agent, command: &str) -> crate::Result<FileAction> {
    let mut file = HookFile::read(path, agent)?;
    // Entries that were written by hand, among comments, stay as they are.
    if file.comment_line.is_none() || file.gate().is_none() {
        file.add(command)?;
    }
    file.write(path)
}

fn write_module(
    path: &Path,
    agent: &'static Agent,
    module: Module,
    command: &str,
) -> crate::Result<FileAction> {
    let before = read_settings(path)?;
    if before.is_some() && !mentions(path, agent)? {
        let problem = "left alone: lanelog did not write it";
        return Err(
            Error::new(ErrorCode::Config, problem).hint("give it another name, and run this again")
        );
    }
    let text = with_line_ends_of(before.as_deref().unwrap_or_default(), module.text(command));
    put(path, before.as_deref(), &text, 0o644)
}

impl Installer<'_> {
    pub(super) fn install_agent(&mut self, agent: &'static Agent, audience: HookAudience) {
        let personal = self.repo.root.join(agent.hooks.personal_file);
        let shared = self.repo.root.join(agent.hooks.shared_file);
        // Two sets of hooks would gate every turn twice.
        let is_shared_already = if personal == shared {
            let command = Value::from(self.command(HookCaller::Agent(agent), HookAudience::Shared));
            let text = read_settings(&shared).ok().flatten();
            text.is_some_and(|text| text.contains(&command.to_string()))
        } else {
            HookFile::read(&shared, agent)
                .is_ok_and(|file| file.handler(agent.hooks.events[0].0).is_some())
        };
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
        let command = self.command(HookCaller::Agent(agent), audience);
        let action = match agent.hooks.form {
            HookForm::Module(module) => write_module(path, agent, module, &command)?,
            _ => write_entries(path, agent, &command)?,
        };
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
        for name in BTreeSet::from([agent.hooks.personal_file, agent.hooks.shared_file]) {
            self.attempt(&self.repo.root.join(name), |installer, path| {
                installer.take_hooks(path, agent)
            });
        }
    }

    fn take_hooks(&mut self, path: &Path, agent: &'static Agent) -> Done {
        if !mentions(path, agent)? {
            return Ok(None);
        }
        if !matches!(agent.hooks.form, HookForm::Module(_)) {
            let mut file = HookFile::read(path, agent)?;
            if !file.remove() {
                return Ok(None);
            }
            file.may_be_rewritten()?;
            if !file.settings.is_empty() || path.is_symlink() {
                self.repo.set_excluded(path, false)?;
                return Ok(Some((
                    file.write(path)?,
                    format!("{} hooks taken out", agent.name),
                )));
            }
        }
        self.repo.set_excluded(path, false)?;
        self.remove_file(path)?;
        Ok(Some((
            FileAction::Removed,
            format!("it held only lanelog's {} hooks", agent.name),
        )))
    }
}

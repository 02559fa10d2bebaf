//! `init`: a first configuration, and the hooks that put the gate behind agents and git.

mod agent_hooks;
mod exclude;
mod git_hook;
mod mcp;
mod project;

use std::path::{Path, PathBuf};

pub(crate) use agent_hooks::hook_timeout;
use lanelog_events::Via;
use schemars::JsonSchema;
use serde::Serialize;

use crate::config::CONFIG_FILE;
use crate::conversation::Agent;
use crate::files::{read_settings, which, write_whole};
use crate::{Error, Repo, Result};

/// Whatever can call `lanelog hook`.
pub const HOOK_CALLERS: [Via; 4] = [Via::Claude, Via::Codex, Via::Gemini, Via::Git];

pub struct InitOptions {
    /// Empty means git and the agents that are found, or when removing, all.
    pub callers: Vec<Via>,
    pub audience: HookAudience,
    /// Register lanelog as an MCP server with the agents too.
    pub mcp: bool,
    /// The lanelog binary.
    pub program: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HookAudience {
    /// The hook names this very binary, and stays out of git.
    Personal,
    /// The hook is to be committed, and does nothing where lanelog is missing.
    Shared,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileAction {
    Created,
    Updated,
    Unchanged,
    Removed,
    /// It is someone else's, and stays as it is.
    Kept,
    /// It could not be read or written, and stays as it is.
    Failed,
}

#[derive(Serialize, JsonSchema)]
pub struct FileOutcome {
    pub path: String,
    pub action: FileAction,
    pub detail: String,
}

/// What `init` did, and what it leaves to the person.
#[derive(Default, Serialize, JsonSchema)]
pub struct Installation {
    pub files: Vec<FileOutcome>,
    /// What lanelog will record. Absent when removing.
    pub recorded: Option<String>,
    pub next_steps: Vec<String>,
}

struct Installer<'a> {
    repo: &'a Repo,
    program: &'a Path,
    report: Installation,
}

impl Repo {
    fn tracks(&self, path: &Path) -> bool {
        self.paths(&[
            "ls-files",
            "-z",
            "--",
            &format!(":(literal){}", path.display()),
        ])
        .is_ok_and(|paths| !paths.is_empty())
    }

    pub(crate) fn shown(&self, path: &Path) -> String {
        path.strip_prefix(&self.root)
            .unwrap_or(path)
            .to_string_lossy()
            .into_owned()
    }

    /// The file that has lanelog's hook for this caller, if any has.
    pub fn installed_hook(&self, caller: Via) -> Option<PathBuf> {
        Agent::of(caller).map_or_else(
            || git_hook::installed(self),
            |agent| agent_hooks::installed(self, agent),
        )
    }

    pub fn init(&self, options: &InitOptions) -> Installation {
        let mut installer = Installer {
            repo: self,
            program: &options.program,
            report: Installation::default(),
        };
        installer.attempt(&self.root.join(CONFIG_FILE), Installer::write_configuration);
        let is_found = |caller: &Via| {
            Agent::of(*caller).is_none_or(|_| {
                which(caller.word(), &self.root).is_some()
                    || self.root.join(format!(".{caller}")).is_dir()
            })
        };
        let is_wanted = |caller: &Via| {
            if options.callers.is_empty() {
                is_found(caller)
            } else {
                options.callers.contains(caller)
            }
        };
        let callers: Vec<Via> = HOOK_CALLERS.into_iter().filter(is_wanted).collect();
        for caller in &callers {
            match Agent::of(*caller) {
                Some(agent) => installer.install_agent(agent, options.audience),
                None => installer.install_git(options.audience),
            }
            Agent::of(*caller)
                .filter(|_| options.mcp)
                .into_iter()
                .for_each(|agent| installer.set_mcp(agent, Some(options.audience)));
        }
        if options.callers.is_empty() && callers == [Via::Git] {
            installer.report.next_steps.push(format!(
                "No agent program was found. Name yours: `lanelog init{} claude`, `codex` or \
                 `gemini`.",
                if options.mcp { " --mcp" } else { "" }
            ));
        }
        let settings =
            crate::config::ConfigTexts::in_tree(&self.root).and_then(|texts| texts.settings(None));
        let words = match settings.is_ok_and(|settings| settings.record_prompts) {
            true => {
                "prompts and the agent's last words (`record.prompts = false` in lanelog.toml \
                 keeps those out)"
            }
            false => "no prompts",
        };
        let store = self.shown(&self.own_store());
        installer.report.recorded = Some(format!(
            "{store} records changed paths, findings, check output, verdicts, and {words}. \
             Secrets are redacted, and nothing leaves this machine."
        ));
        installer.report
    }

    /// Undoes [`Repo::init`]. The record stays.
    pub fn remove_hooks(&self, options: &InitOptions) -> Installation {
        let mut installer = Installer {
            repo: self,
            program: &options.program,
            report: Installation::default(),
        };
        for caller in HOOK_CALLERS
            .into_iter()
            .filter(|caller| options.callers.is_empty() || options.callers.contains(caller))
        {
            match Agent::of(caller) {
                Some(agent) => {
                    installer.set_mcp(agent, None);
                    installer.remove_agent(agent)
                }
                None => installer.remove_git(),
            }
        }
        if HOOK_CALLERS
            .iter()
            .all(|caller| self.installed_hook(*caller).is_none())
        {
            installer.attempt(
                &self.root.join(CONFIG_FILE),
                Installer::remove_configuration,
            );
        }
        if self.own_store().exists() {
            installer.report.next_steps.push(format!(
                "The record stays in {}. Delete that folder to be rid of it.",
                self.shown(&self.own_store())
            ));
        }
        installer.report
    }
}

/// What was done to a file, and why. `None` when there is nothing to say.
type Done = Result<Option<(FileAction, String)>>;

impl Installer<'_> {
    /// One file's failure does not keep the others from being done.
    fn attempt(&mut self, path: &Path, work: impl FnOnce(&mut Self, &Path) -> Done) {
        let failed = |error: Error| {
            Some((
                FileAction::Failed,
                [Some(error.message), error.hint]
                    .into_iter()
                    .flatten()
                    .collect::<Vec<_>>()
                    .join("; "),
            ))
        };
        if let Some((action, detail)) = work(self, path).unwrap_or_else(failed) {
            self.report.files.push(FileOutcome {
                path: self.repo.shown(path),
                action,
                detail,
            });
        }
    }

    /// The shell command that a hook runs.
    fn command(&self, caller: Via, audience: HookAudience) -> String {
        match audience {
            HookAudience::Personal => {
                format!(
                    "{} hook {caller}",
                    shell_words::quote(&self.program.to_string_lossy())
                )
            }
            HookAudience::Shared => {
                format!("command -v lanelog >/dev/null 2>&1 || exit 0; exec lanelog hook {caller}")
            }
        }
    }

    fn write_configuration(&mut self, path: &Path) -> Done {
        if read_settings(path)?.is_some() {
            crate::config::ConfigTexts::in_tree(&self.repo.root)?.settings(None)?;
            return Ok(Some((
                FileAction::Unchanged,
                "it was there already".to_owned(),
            )));
        }
        let draft = project::Draft::of(&self.repo.root);
        write_whole(path, draft.text(), 0o644)?;
        self.report.next_steps.push(draft.next_step().to_owned());
        Ok(Some((FileAction::Created, draft.summary())))
    }

    fn remove_configuration(&mut self, path: &Path) -> Done {
        let Some(text) = read_settings(path)? else {
            return Ok(None);
        };
        if text != project::Draft::of(&self.repo.root).text() || self.repo.tracks(path) {
            return Ok(Some((
                FileAction::Kept,
                "it has been edited or committed".to_owned(),
            )));
        }
        std::fs::remove_file(path).map_err(Error::io(path))?;
        Ok(Some((
            FileAction::Removed,
            "it was as `init` wrote it".to_owned(),
        )))
    }
}

/// Whether a shell command calls lanelog's hook, however it names the binary.
fn calls_hook(command: &str, caller: Via) -> bool {
    let before = command
        .split_once(&format!(" hook {caller}"))
        .map(|(before, _)| before);
    before.is_some_and(|before| before.contains("lanelog"))
}

/// The binary that a hook's file names by its path, if that is no longer there.
pub(crate) fn lost_program(file: &Path, caller: Via) -> Option<String> {
    let text = read_settings(file).ok()??;
    let command = text
        .split_once(&format!(" hook {caller}"))?
        .0
        .rsplit(['"', '\n'])
        .next()?;
    shell_words::split(command)
        .ok()?
        .pop()
        .filter(|program| program.starts_with('/') && !Path::new(program).exists())
}

/// Writes a file if that changes it.
fn put(path: &Path, before: Option<&str>, after: &str, mode: u32) -> Result<FileAction> {
    match before {
        Some(before) if before == after => Ok(FileAction::Unchanged),
        Some(_) => write_whole(path, after, mode).map(|()| FileAction::Updated),
        None => write_whole(path, after, mode).map(|()| FileAction::Created),
    }
}

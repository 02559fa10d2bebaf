//! `init`: a first configuration, and the hooks that put the gate behind agents and git.

mod agent_hooks;

mod git_hook;
mod hook_file;
mod hook_managers;
mod mcp;
mod project;
mod push_hook;

use std::path::{Path, PathBuf};

pub(crate) use agent_hooks::hook_timeout;
#[doc(hidden)]
pub use agent_hooks::internal_is_heard_twice;
use lanelog_agents::AGENTS;
use lanelog_agents::hooks::HookCaller;
use lanelog_events::Via;
use lanelog_events::store::Store;
use lanelog_system::files::{read_settings, which, write_whole};
use lanelog_system::git::Repo;
use schemars::JsonSchema;
use serde::Serialize;

pub use self::push_hook::internal_follow_git_push;
use crate::config::{CONFIG_FILE, ConfigTexts};
use crate::shell::{self, Condition, Simple};
use crate::snapshot::about_snapshots;
use crate::work::note_announcement;
use crate::{Error, Result};

/// The callers of `lanelog hook` that have a variant. Later agents are known by name alone.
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
    /// What the project has that got no check, and why.
    pub left_out: Vec<String>,
}

struct Installer<'a> {
    repo: &'a Repo,
    program: &'a Path,
    report: Installation,
}

impl InitOptions {
    pub(crate) fn hook_callers(&self) -> Vec<HookCaller> {
        self.callers.iter().copied().map(HookCaller::of).collect()
    }
}

/// What there is of lanelog's hook for one caller.
#[derive(Default)]
pub(crate) struct Presence {
    /// The file that has it, if it will run.
    pub file: Option<PathBuf>,
    /// Why it will not run although it is written somewhere, or when it will not.
    pub caveat: Option<String>,
}

impl Presence {
    fn idle(caveat: String) -> Self {
        Self {
            file: None,
            caveat: Some(caveat),
        }
    }
}

pub(crate) fn find_hook(repo: &Repo, caller: HookCaller) -> Presence {
    match caller {
        HookCaller::Agent(agent) => agent_hooks::find(repo, agent),
        HookCaller::Git => git_hook::find(repo),
    }
}

fn is_found(repo: &Repo, caller: HookCaller) -> bool {
    let HookCaller::Agent(agent) = caller else {
        return true;
    };
    let mut programs = [agent.name, agent.program].into_iter();
    programs.any(|program| which(program, &repo.root).is_some())
        || repo.root.join(format!(".{caller}")).is_dir()
}

fn no_agent_found(options: &InitOptions) -> String {
    let mcp = if options.mcp { " --mcp" } else { "" };
    let mut names: Vec<String> = AGENTS
        .iter()
        .map(|agent| format!("`{}`", agent.name))
        .collect();
    names[0] = format!("`lanelog init{mcp} {}`", AGENTS[0].name);
    let last = names.pop().unwrap_or_default();
    format!(
        "No agent program was found. Name yours: {} or {last}.",
        names.join(", ")
    )
}

fn what_is_recorded(repo: &Repo) -> String {
    let settings = ConfigTexts::in_tree(&repo.root).and_then(|texts| texts.settings(None));
    let words = if settings.is_ok_and(|settings| settings.record_prompts) {
        "prompts and the agent's last words (`record.prompts = false` in lanelog.toml keeps those \
         out)"
    } else {
        "no prompts"
    };
    let store = repo.shown(&repo.own_store());
    format!(
        "{store} records changed paths, findings, check output, verdicts, and {words}. Secrets \
         are redacted, and nothing leaves this machine unless you share it.\n{}",
        about_snapshots(&store)
    )
}

/// `init`, with `named` in place of `options.callers`.
#[doc(hidden)]
pub fn internal_init(
    repo: &crate::Repo,
    options: &InitOptions,
    named: &[HookCaller],
) -> Installation {
    let repo = &repo.git();
    let mut installer = Installer {
        repo,
        program: &options.program,
        report: Installation::default(),
    };
    installer.attempt(&repo.root.join(CONFIG_FILE), Installer::write_configuration);
    let mut callers = HookCaller::all();
    callers
        .retain(|caller| named.contains(caller) || (named.is_empty() && is_found(repo, *caller)));
    for caller in &callers {
        let HookCaller::Agent(agent) = *caller else {
            installer.install_git(options.audience);
            continue;
        };
        installer.install_agent(agent, options.audience);
        if options.mcp {
            installer.set_mcp(agent, Some(options.audience));
        }
    }
    if named.is_empty() && callers == [HookCaller::Git] {
        installer.report.next_steps.push(no_agent_found(options));
    }
    installer.report.recorded = Some(what_is_recorded(repo));
    note_announcement(&Store::at(repo.own_store()));
    installer.report
}

/// `init --remove`, with `named` in place of `options.callers`.
#[doc(hidden)]
pub fn internal_remove(
    repo: &crate::Repo,
    options: &InitOptions,
    named: &[HookCaller],
) -> Installation {
    let repo = &repo.git();
    let mut installer = Installer {
        repo,
        program: &options.program,
        report: Installation::default(),
    };
    let all = HookCaller::all();
    for caller in all
        .iter()
        .filter(|caller| named.is_empty() || named.contains(caller))
    {
        match *caller {
            HookCaller::Agent(agent) => {
                installer.set_mcp(agent, None);
                installer.remove_agent(agent);
            }
            HookCaller::Git => installer.remove_git(),
        }
    }
    if all
        .iter()
        .all(|caller| find_hook(repo, *caller).file.is_none())
    {
        installer.attempt(
            &repo.root.join(CONFIG_FILE),
            Installer::remove_configuration,
        );
    }
    if repo.own_store().exists() {
        let store = repo.shown(&repo.own_store());
        let step = format!("The record stays in {store}. Delete that folder to be rid of it.");
        installer.report.next_steps.push(step);
    }
    installer.report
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

    /// The folders that only this file filled go with it.
    fn remove_file(&self, path: &Path) -> Result<()> {
        std::fs::remove_file(path).map_err(Error::io(path))?;
        for folder in path.ancestors().skip(1) {
            if folder == self.repo.root || std::fs::remove_dir(folder).is_err() {
                break;
            }
        }
        Ok(())
    }

    /// The shell command that a hook runs.
    fn command(&self, caller: HookCaller, audience: HookAudience) -> String {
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
            ConfigTexts::in_tree(&self.repo.root)?.settings(None)?;
            return Ok(Some((
                FileAction::Unchanged,
                "it was there already".to_owned(),
            )));
        }
        let draft = project::Draft::of(self.repo)?;
        write_whole(path, draft.text(), 0o644)?;
        self.report.next_steps.push(draft.next_step().to_owned());
        self.report.left_out.clone_from(&draft.left_out);
        Ok(Some((FileAction::Created, draft.summary())))
    }

    fn remove_configuration(&mut self, path: &Path) -> Done {
        let Some(text) = read_settings(path)? else {
            return Ok(None);
        };
        if text != project::Draft::of(self.repo)?.text() || self.repo.tracks(path) {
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

/// The commands of a script, up to the one that is sure to end it.
fn reached_commands(script: &str) -> Vec<Simple> {
    let mut commands = shell::read(script, Path::new("/")).commands;
    let ends_script = |command: &Simple| {
        let is_last =
            command.program() == "exit" || (command.program() == "exec" && command.words.len() > 1);
        is_last && command.condition == Condition::Always
    };
    if let Some(last) = commands.iter().position(ends_script) {
        commands.truncate(last + 1);
    }
    commands
}

/// Whether a shell script runs lanelog's hook, however it names the binary.
fn calls_hook(script: &str, caller: HookCaller) -> bool {
    let is_other = |word: &&String| !word.to_ascii_lowercase().contains("lanelog");
    let is_call = |command: &Simple| {
        let from_lanelog: Vec<&String> = command.words.iter().skip_while(is_other).collect();
        command.may_run_its_arguments()
            && from_lanelog
                .windows(2)
                .any(|pair| pair == ["hook", caller.name()])
    };
    mentions_hook(script, caller) && reached_commands(script).iter().any(is_call)
}

/// Whether any text has the words of a call.
fn mentions_hook(text: &str, caller: HookCaller) -> bool {
    text.contains(&format!(" hook {caller}")) && text.to_ascii_lowercase().contains("lanelog")
}

/// The binary that a hook's file names by its path, if that is no longer there.
pub(crate) fn lost_program(file: &Path, caller: HookCaller) -> Option<String> {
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
    if before == Some(after) {
        return Ok(FileAction::Unchanged);
    }
    write_whole(path, after, mode)?;
    Ok(if before.is_some() {
        FileAction::Updated
    } else {
        FileAction::Created
    })
}

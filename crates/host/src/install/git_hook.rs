//! Git's `pre-commit` and `commit-msg` hooks, wherever `core.hooksPath` puts them. Another's hook is
//! never overwritten.

use std::path::{Path, PathBuf};

use lanelog_agents::hooks::HookCaller;
use lanelog_system::files::{read_settings, which};
use lanelog_system::git::Repo;

use super::hook_managers::Manager;
use super::{
    Done, FileAction, HookAudience, Installer, Presence, calls_hook, mentions_hook, push_hook, put,
};
use crate::Error;

const OPENING: &str = "#!/bin/sh\n# The git guard. `lanelog init git --remove`, or deleting this \
                       file, takes it away.\n";

/// For a hook that is committed.
/// It does nothing where lanelog is missing, and lets later lines run.
const SHARED_LINE: &str =
    "if command -v lanelog >/dev/null 2>&1; then lanelog hook git || exit; fi";

const MESSAGE_OPTION: &str = "--message \"$1\"";
const FOR_MESSAGES: &str = "the git guard, for messages";

fn message_hook(repo: &Repo) -> PathBuf {
    path(repo).with_file_name("commit-msg")
}

pub(super) fn path(repo: &Repo) -> PathBuf {
    let folder = repo
        .ask(&["rev-parse", "--path-format=absolute", "--git-path", "hooks"])
        .ok()
        .flatten();
    folder
        .map_or_else(|| repo.common_dir.join("hooks"), PathBuf::from)
        .join("pre-commit")
}

/// All that [`Installer::write_git_hook`] writes, and nothing that anyone added to it.
fn is_only_ours(script: &str) -> bool {
    script
        .strip_prefix(OPENING)
        .is_some_and(|rest| rest.lines().count() == 1 && calls_hook(rest, HookCaller::Git))
}

fn script(path: &Path) -> String {
    read_settings(path).ok().flatten().unwrap_or_default()
}

/// The file that people edit, where git's hook is husky's. Husky writes its own afresh at each
/// install, and ends the script there.
fn husky_script(hook: &Path) -> Option<PathBuf> {
    let folder = hook
        .parent()
        .filter(|folder| folder.ends_with("_") && folder.join("h").exists())?;
    let edited = folder.with_file_name("pre-commit");
    (!is_only_ours(&script(hook))).then_some(edited)
}

/// The file from which a commit reaches the guard.
fn installed(repo: &Repo, hook: &Path) -> Option<PathBuf> {
    // Git passes over a hook that is not executable.
    which(hook.to_str()?, &repo.root)?;
    let file = husky_script(hook).unwrap_or(hook.to_owned());
    let text = script(&file);
    if calls_hook(&text, HookCaller::Git) {
        return Some(file);
    }
    // pre-commit moves an earlier hook aside, and goes on running it.
    let earlier = which(hook.with_extension("legacy").to_str()?, &repo.root);
    let earlier = earlier.filter(|earlier| {
        Manager::PreCommit.is_run_by(&text) && calls_hook(&script(earlier), HookCaller::Git)
    });
    let mut managers = Manager::ALL
        .into_iter()
        .filter(|manager| manager.is_run_by(&text));
    managers
        .find_map(|manager| manager.guard_entry(&repo.root))
        .or(earlier)
}

/// Why a call that is written somewhere does not run.
fn why_idle(repo: &Repo, hook: &Path) -> Option<String> {
    let shown = repo.shown(hook);
    for manager in Manager::ALL {
        if let Some(file) = manager.guard_entry(&repo.root) {
            let name = manager.name();
            return Some(format!(
                "{} has it, but git does not run {name}: run `{name} install`",
                repo.shown(&file)
            ));
        }
    }
    let husky = repo.root.join(".husky/pre-commit");
    if husky != hook && calls_hook(&script(&husky), HookCaller::Git) {
        return Some(
            ".husky/pre-commit has it, but git does not run husky: run `npx husky`".to_owned(),
        );
    }
    let text = script(hook);
    if !mentions_hook(&text, HookCaller::Git) {
        return None;
    }
    Some(if let Some(edited) = husky_script(hook) {
        format!(
            "{shown} is husky's own: move the line to {}",
            repo.shown(&edited)
        )
    } else if calls_hook(&text, HookCaller::Git) {
        format!("{shown} is not executable: run `chmod +x` on it")
    } else {
        format!("{shown} names it only in a comment, or where the script never gets to")
    })
}

pub(super) fn find(repo: &Repo) -> Presence {
    let hook = path(repo);
    let file = installed(repo, &hook);
    let caveat = if file.is_none() {
        why_idle(repo, &hook)
    } else {
        None
    };
    Presence { file, caveat }
}

/// What a person must do where another's hook is in place.
fn way_in(repo: &Repo, hook: &Path) -> String {
    if let Some(cause) = why_idle(repo, hook) {
        return cause;
    }
    let file = husky_script(hook).unwrap_or(hook.to_owned());
    let text = script(&file);
    let manager = Manager::ALL
        .into_iter()
        .find(|manager| manager.is_run_by(&text));
    let settings = manager.and_then(|manager| manager.files(&repo.root).into_iter().next());
    match (manager, settings) {
        (Some(Manager::Lefthook), Some(settings)) => format!(
            "add a `pre-commit` command to {} that runs `{SHARED_LINE}`",
            repo.shown(&settings)
        ),
        (Some(Manager::PreCommit), Some(settings)) => format!(
            "add a local hook to {} with the entry `sh -c '{SHARED_LINE}'`",
            repo.shown(&settings)
        ),
        _ => format!("add `{SHARED_LINE}` near the top of {}", repo.shown(&file)),
    }
}

impl Installer<'_> {
    pub(super) fn install_git(&mut self, audience: HookAudience) {
        self.attempt(&path(self.repo), |installer, path| {
            installer.write_git_hook(path, audience)
        });
        self.attempt(&message_hook(self.repo), |_, hook| write_message_hook(hook));
    }

    fn write_git_hook(&mut self, path: &Path, audience: HookAudience) -> Done {
        let before = read_settings(path)?;
        if before
            .as_deref()
            .is_some_and(|script| !is_only_ours(script))
            || (before.is_none() && path.is_symlink())
        {
            if installed(self.repo, path).is_some() {
                return Ok(Some((
                    FileAction::Unchanged,
                    "it calls the git guard already".to_owned(),
                )));
            }
            let step = format!("Commits are not guarded yet: {}.", way_in(self.repo, path));
            self.report.next_steps.push(step);
            return Ok(Some((FileAction::Kept, "another hook is there".to_owned())));
        }
        let is_private = path.starts_with(&self.repo.common_dir);
        let is_in_tree = !is_private && path.starts_with(&self.repo.root);
        let command = self.command(
            HookCaller::Git,
            if is_in_tree {
                HookAudience::Shared
            } else {
                audience
            },
        );
        let action = put(
            path,
            before.as_deref(),
            &format!("{OPENING}{command}\n"),
            0o755,
        )?;
        if let Some(cause) = find(self.repo).caveat {
            self.report
                .next_steps
                .push(format!("Commits are not guarded yet: {cause}."));
        }
        let reach = if is_private || is_in_tree {
            ""
        } else {
            ", for every repository whose core.hooksPath is this folder"
        };
        Ok(Some((action, format!("the git guard{reach}"))))
    }

    pub(super) fn remove_git(&mut self) {
        self.attempt(&push_hook::path(self.repo), |_, hook| {
            push_hook::remove(hook)
        });
        self.attempt(&path(self.repo), |_, hook| remove(hook, "the git guard"));
        self.attempt(&message_hook(self.repo), |_, hook| {
            remove(hook, FOR_MESSAGES)
        });
    }
}

/// It is a copy of lanelog's own `pre-commit` hook, and is written only beside that.
fn write_message_hook(hook: &Path) -> Done {
    let first = script(&hook.with_file_name("pre-commit"));
    let before = read_settings(hook)?;
    let is_taken = before
        .as_deref()
        .map_or(hook.is_symlink(), |script| !is_only_ours(script));
    if !is_only_ours(&first) {
        return Ok(None);
    }
    if is_taken {
        let advice = format!(
            "another hook is there; to guard messages, have it run `lanelog hook git {MESSAGE_OPTION}`"
        );
        let is_called = calls_hook(&script(hook), HookCaller::Git);
        return Ok((!is_called).then_some((FileAction::Kept, advice)));
    }
    let text = format!("{} {MESSAGE_OPTION}\n", first.trim_end());
    let action = put(hook, before.as_deref(), &text, 0o755)?;
    Ok(Some((action, FOR_MESSAGES.to_owned())))
}

fn remove(hook: &Path, purpose: &str) -> Done {
    match read_settings(hook)? {
        Some(script) if is_only_ours(&script) => {
            std::fs::remove_file(hook).map_err(Error::io(hook))?;
            Ok(Some((FileAction::Removed, purpose.to_owned())))
        }
        Some(script) if calls_hook(&script, HookCaller::Git) => Ok(Some((
            FileAction::Kept,
            "it is not lanelog's own; take out its `lanelog hook git` line".to_owned(),
        ))),
        _ => Ok(None),
    }
}

//! Git's `pre-commit` hook, wherever `core.hooksPath` puts it. Another's hook is never overwritten.

use std::path::{Path, PathBuf};

use lanelog_agents::hooks::HookCaller;
use lanelog_system::git::Repo;

use super::{Done, FileAction, HookAudience, Installer, calls_hook, put};
use crate::Error;
use lanelog_system::files::{read_settings, which};

const OPENING: &str = "#!/bin/sh\n# The git guard. `lanelog init git --remove`, or deleting this \
                       file, takes it away.\n";

/// The files in which hook managers list what their own hook runs.
const MANAGERS: &[&str] = &[
    ".pre-commit-config.yaml",
    "lefthook.yml",
    ".lefthook.yml",
    "lefthook.yaml",
    ".husky/pre-commit",
];

fn path(repo: &Repo) -> PathBuf {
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

pub(super) fn installed(repo: &Repo) -> Option<PathBuf> {
    // Git passes over a hook that is not executable.
    let hook = which(path(repo).to_str()?, &repo.root)?;
    let names_guard = |file: &PathBuf| {
        read_settings(file)
            .ok()
            .flatten()
            .is_some_and(|text| calls_hook(&text, HookCaller::Git) || text.contains("id: lanelog"))
    };
    [hook]
        .into_iter()
        .chain(MANAGERS.iter().map(|name| repo.root.join(name)))
        .find(names_guard)
}

impl Installer<'_> {
    pub(super) fn install_git(&mut self, audience: HookAudience) {
        self.attempt(&path(self.repo), |installer, path| {
            installer.write_git_hook(path, audience)
        });
    }

    fn write_git_hook(&mut self, path: &Path, audience: HookAudience) -> Done {
        let before = read_settings(path)?;
        if before
            .as_deref()
            .is_some_and(|script| !is_only_ours(script))
            || (before.is_none() && path.is_symlink())
        {
            if installed(self.repo).is_some() {
                return Ok(Some((
                    FileAction::Unchanged,
                    "it calls the git guard already".to_owned(),
                )));
            }
            let step = "Commits are not guarded yet: add `lanelog hook git || exit` to your \
                        pre-commit hook, or to the tool that writes it.";
            self.report.next_steps.push(step.to_owned());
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
        let reach = if is_private || is_in_tree {
            ""
        } else {
            ", for every repository whose core.hooksPath is this folder"
        };
        Ok(Some((action, format!("the git guard{reach}"))))
    }

    pub(super) fn remove_git(&mut self) {
        self.attempt(&path(self.repo), |_, path| match read_settings(path)? {
            Some(script) if is_only_ours(&script) => {
                std::fs::remove_file(path).map_err(Error::io(path))?;
                Ok(Some((FileAction::Removed, "the git guard".to_owned())))
            }
            Some(script) if calls_hook(&script, HookCaller::Git) => Ok(Some((
                FileAction::Kept,
                "it is not lanelog's own; take out its `lanelog hook git` line".to_owned(),
            ))),
            _ => Ok(None),
        });
    }
}

//! Installs what a copy of the person's dependencies lacks. An agent may have edited the scripts
//! that this runs, so it is always confined.

use std::path::Path;

use lanelog_events::{SandboxSettings, WorktreePrepared, text};
use lanelog_system::files::scratch;
use lanelog_system::sandbox;

use super::{Manager, Project, python};
use crate::Result;
use crate::launcher::Launcher;
use crate::workspace::OwnWorktree;

/// No question is asked, no git hook is installed, and no file is linked to a cache that the
/// person's own dependencies are linked to.
const VARIABLES: &[(&str, &str)] = &[
    ("CI", "1"),
    ("HUSKY", "0"),
    ("SKIP_INSTALL_SIMPLE_GIT_HOOKS", "1"),
    ("POETRY_VIRTUALENVS_IN_PROJECT", "true"),
    ("UV_LINK_MODE", "copy"),
];

pub(super) struct Installer<'a> {
    pub launcher: Launcher<'a>,
    pub own: &'a OwnWorktree,
    pub origin: &'a Path,
    pub project: &'a Project,
}

#[derive(Default)]
pub(super) struct Plan {
    pub commands: Vec<Vec<String>>,
    /// What they install depends on the tree's code, or is written among that.
    pub builds_own_code: bool,
}

pub(super) fn words(command: &str) -> Vec<String> {
    command.split(' ').map(str::to_owned).collect()
}

impl Installer<'_> {
    fn has(&self, file: &str) -> bool {
        self.launcher
            .workspace
            .root()
            .join(&self.project.folder)
            .join(file)
            .exists()
    }

    /// None of these changes a lock file.
    fn sync_command(&self) -> Option<&'static str> {
        Some(match self.project.manager {
            Manager::Npm if self.has("package-lock.json") || self.has("npm-shrinkwrap.json") => {
                "npm ci --prefer-offline --no-audit --no-fund"
            }
            Manager::Npm => "npm install --no-package-lock --prefer-offline --no-audit --no-fund",
            Manager::Pnpm => {
                "pnpm install --frozen-lockfile --prefer-offline --package-import-method=copy"
            }
            Manager::Yarn if self.has(".yarnrc.yml") => "yarn install --immutable",
            Manager::Yarn => "yarn install --frozen-lockfile --prefer-offline --non-interactive",
            Manager::Bun => "bun install --frozen-lockfile --backend=copyfile",
            Manager::Uv => "uv sync --frozen --inexact --all-packages",
            Manager::Poetry => "poetry install --no-interaction",
            Manager::Pip | Manager::Cargo => return None,
        })
    }

    /// For a tree that has its copy, if there was anything to copy.
    pub fn plan(&self) -> Result<Plan> {
        let project = self.project;
        let root = self.launcher.workspace.root();
        let differences = project.differences(root, self.origin);
        // Such a package is installed as a copy, which would be of the checkout's code.
        let has_copied_package = project.manager.is_node()
            && project.manager != Manager::Npm
            && project.mentions(root, "\"file:");
        let mut plan = Plan {
            commands: Vec::new(),
            builds_own_code: has_copied_package,
        };
        if project.sources.is_empty() || !differences.is_empty() || has_copied_package {
            plan.commands.extend(self.sync_command().map(words));
        }
        if project.manager.is_python() && !project.sources.is_empty() {
            python::plan(&mut plan, project, &differences, root, self.origin)?;
        }
        Ok(plan)
    }

    /// Returns what went wrong.
    pub fn carry_out(&self, plan: &Plan, report: &mut WorktreePrepared) -> Result<Option<String>> {
        let title = self.project.title();
        if plan.commands.is_empty() {
            return Ok(None);
        }
        if !sandbox::is_available() {
            return Ok(Some(format!(
                "{title} was not installed, since this system has no sandbox to do that in"
            )));
        }

        for command in &plan.commands {
            let chore = self.run(command)?;
            report.output = Some(chore.output);
            if !chore.has_succeeded() {
                let command = text::line(&command.join(" "), 100);
                let problem = format!(
                    "{title} could not be installed: `{command}` {}: {}",
                    chore.ending, chore.gist
                );
                return Ok(Some(problem.trim_end_matches([':', ' ']).to_owned()));
            }
        }

        Ok(None)
    }

    fn run(&self, command: &[String]) -> Result<crate::launcher::Chore> {
        let launcher = self.launcher;
        let root = launcher.workspace.root();
        let scratch = scratch()?;
        let mut job = launcher.job(command, scratch.path(), launcher.limit(None)?)?;
        job.directory = root.join(&self.project.folder);
        launcher.enter_tree(&mut job);
        for (name, value) in VARIABLES {
            job.environment.push((name.into(), Some(value.into())));
        }
        // Poetry makes its environment with a tool that keeps programs of its own in the home folder.
        job.environment.push((
            "VIRTUALENV_OVERRIDE_APP_DATA".into(),
            Some(scratch.path().into()),
        ));
        let environment = self
            .project
            .sources
            .first()
            .filter(|_| self.project.manager.is_python());
        let environment = environment.map(|(_, folder)| root.join(folder).into());
        job.environment.push(("VIRTUAL_ENV".into(), environment));
        let settings = SandboxSettings {
            enabled: true,
            ..self.own.settings.sandbox.clone()
        };
        launcher.confine(&mut job, &settings)?;
        launcher.finish_chore(job)
    }
}

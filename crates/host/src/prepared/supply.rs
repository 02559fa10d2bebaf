//! Gives one project its dependencies, by the quickest way that is right.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use lanelog_events::{Millis, RepoPath, WorktreePrepared};
use lanelog_system::files::{below, native};
use lanelog_system::removal::remove_tree;

use super::folders::{self, Moves, Seal, hide_from_git, real_folder};
use super::install::Installer;
use super::{Manager, Project, Supplied, shelf};
use crate::launcher::Launcher;
use crate::workspace::OwnWorktree;
use crate::{Error, Result};

pub(super) struct Supplier<'a> {
    pub launcher: Launcher<'a>,
    pub own: &'a OwnWorktree,
    pub origin: &'a Path,
}

impl Supplier<'_> {
    fn root(&self) -> &Path {
        self.launcher.workspace.root()
    }

    /// What is in the tree now.
    fn as_found(&self, project: &Project) -> Supplied {
        let root = self.root();
        let mut folders = project.folders.clone();
        let mut seal = Seal::default();
        if project.manager != Manager::Cargo {
            folders.retain(|folder| real_folder(root, folder).is_some());
            for folder in &folders {
                let _ = hide_from_git(&root.join(folder));
            }
            seal = Seal::of(root, &folders);
        }
        Supplied {
            manager: project.manager,
            project: project.folder.clone(),
            folders,
            key: project.key(root),
            seal,
            is_portable: false,
            problem: None,
        }
    }

    /// `setup` made them, so they cannot be made again. A change that no manifest explains is noted.
    pub fn take_over(&self, project: &Project, earlier: Option<&Supplied>) -> Supplied {
        let project = Project {
            sources: Vec::new(),
            ..project.clone()
        };
        let Some(earlier) = earlier.filter(|earlier| earlier.key == project.key(self.root()))
        else {
            return self.as_found(&project);
        };
        let problem = format!(
            "{} was changed after `setup`, and no manifest was",
            project.title()
        );
        Supplied {
            problem: (!earlier.is_intact(self.root())).then_some(problem),
            ..earlier.clone()
        }
    }

    pub fn supply(
        &self,
        project: &Project,
        earlier: Option<&Supplied>,
        report: &mut WorktreePrepared,
    ) -> Result<Supplied> {
        if project.manager == Manager::Cargo {
            return self.supply_build_folder(project, report);
        }
        let started = Instant::now();
        let workspace = self.launcher.workspace;
        let key = project.key(self.root());
        let is_current = |earlier: &&Supplied| {
            earlier.key == key
                && Seal::of(self.root(), &project.folders).digest == earlier.seal.digest
        };
        let has_failed =
            |earlier: &&Supplied| earlier.problem.is_some() && earlier.folders.is_empty();
        if let Some(earlier) = earlier
            .filter(is_current)
            .filter(|earlier| !has_failed(earlier))
        {
            return Ok(earlier.clone());
        }
        let aside = self.set_aside(project)?;
        let (supplied, way) = match shelf::take(workspace, key, SystemTime::now())? {
            Some(supplied) => (supplied, "was kept from an earlier run".to_owned()),
            None => self.make(project, &aside, report)?,
        };
        for (_, old) in aside {
            remove_tree(&old).map_err(Error::io(&old))?;
        }
        let cause = match earlier {
            None => "",
            Some(earlier) if earlier.key == key => " again, since it had been edited",
            Some(_) => " again, since its manifests changed",
        };
        match &supplied.problem {
            Some(problem) => report.uninstalled = Some(problem.clone()),
            None => {
                let time = Millis::from(started.elapsed());
                report
                    .dependencies
                    .push(format!("{} {way}{cause} ({time})", project.title()));
            }
        }
        Ok(supplied)
    }

    /// Cargo goes by the times of files, so only a build that is older than this tree is safe.
    fn supply_build_folder(
        &self,
        project: &Project,
        report: &mut WorktreePrepared,
    ) -> Result<Supplied> {
        let supplied = Supplied {
            is_portable: true,
            ..self.as_found(project)
        };
        let manifest = self.root().join(&project.folder).join("Cargo.toml");
        let written = manifest
            .metadata()
            .and_then(|found| found.modified())
            .unwrap_or(UNIX_EPOCH);
        let is_missing = self
            .root()
            .join(&project.folders[0])
            .symlink_metadata()
            .is_err();
        if is_missing && shelf::take(self.launcher.workspace, supplied.key, written)?.is_some() {
            report
                .dependencies
                .push(format!("{} was kept from an earlier run", project.title()));
        }
        Ok(supplied)
    }

    /// Empties the project's places. Returns each with where its content now lies.
    fn set_aside(&self, project: &Project) -> Result<Vec<(PathBuf, PathBuf)>> {
        let mut moved = Vec::new();
        for (number, folder) in project.folders.iter().enumerate() {
            let Some(place) =
                below(self.root(), folder).filter(|place| place.symlink_metadata().is_ok())
            else {
                continue;
            };
            let aside = self.own.private_folder().join(format!("aside-{number}"));
            let set_aside = || {
                fs::create_dir_all(self.own.private_folder())?;
                remove_tree(&aside)?;
                fs::rename(&place, &aside)
            };
            set_aside().map_err(Error::io(&place))?;
            moved.push((place, aside));
        }
        Ok(moved)
    }

    /// Where an install fails, what was there before is better than nothing.
    fn make(
        &self,
        project: &Project,
        aside: &[(PathBuf, PathBuf)],
        report: &mut WorktreePrepared,
    ) -> Result<(Supplied, String)> {
        self.copy(project)?;
        let installer = Installer {
            launcher: self.launcher,
            own: self.own,
            origin: self.origin,
            project,
        };
        let plan = installer.plan()?;
        let repo = &self.launcher.workspace.repo;
        let before = repo.strangers()?;
        let problem = installer.carry_out(&plan, report)?;
        // What an install wrote among the sources, another tree would lack.
        let is_generated = |path: &RepoPath| {
            !before.contains(path) && !project.folders.contains(&native(path)) && !is_leftover(path)
        };
        let is_portable = !plan.builds_own_code && !repo.strangers()?.iter().any(is_generated);
        for (place, old) in aside.iter().filter(|_| problem.is_some()) {
            remove_tree(place)
                .and_then(|()| fs::rename(old, place))
                .map_err(Error::io(place))?;
        }
        let way = match plan.commands.first() {
            Some(command) => format!(
                "was installed with `{}`",
                lanelog_events::text::line(&command.join(" "), 60)
            ),
            None => "was copied from your checkout".to_owned(),
        };
        Ok((
            Supplied {
                is_portable,
                problem,
                ..self.as_found(project)
            },
            way,
        ))
    }

    fn copy(&self, project: &Project) -> Result<()> {
        for (source, folder) in &project.sources {
            let Some(place) = below(self.root(), folder) else {
                continue;
            };
            let real = source.canonicalize().map_err(Error::io(source))?;
            let moves = Moves(vec![
                (source, &place),
                (&real, &place),
                (self.origin, self.root()),
            ]);
            folders::copy(&real, &place, &moves).map_err(Error::io(source))?;
        }
        Ok(())
    }
}

/// What an install may leave, and no check needs.
fn is_leftover(path: &RepoPath) -> bool {
    let name = path.file_name();
    name == "__pycache__"
        || name.ends_with(".egg-info")
        || path.as_str().starts_with(".yarn/")
        || path.as_str().starts_with(".husky/")
}

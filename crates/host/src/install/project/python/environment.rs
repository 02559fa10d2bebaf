//! How to start a Python package's tools while its environment is not active.

use lanelog_system::files::which;

use super::manifest::{Declared, Manifest};
use crate::install::project::folder::Folder;
use crate::install::project::words;

const USUAL_FOLDER: &str = ".venv";
const FOLDERS: &[&str] = &[USUAL_FOLDER, "venv", "env", ".env"];

/// Without `--frozen`, uv rewrites a lock file that it finds out of date.
const UV_RUN: &str = "uv run --frozen";

enum Manager {
    Uv,
    /// Its `run` starts a tool of the environment, wherever that is kept.
    Other(&'static str),
    /// A virtual environment, by its path from the package.
    Venv(String),
    /// Whatever is on the PATH.
    System,
}

pub(super) struct Environment<'a, 'm> {
    manager: Manager,
    manifest: &'m Manifest<'a>,
    /// That of the package above whose environment this is.
    shared: Option<Manifest<'a>>,
}

fn virtual_environment(folder: Folder) -> Option<&'static str> {
    FOLDERS
        .iter()
        .copied()
        .find(|name| folder.has(&format!("{name}/pyvenv.cfg")))
}

/// The manager that a folder's own files speak for.
fn manager_at(home: Folder, package: Folder) -> Option<Manager> {
    let manifest = Manifest::read(home).ok();
    let has_section = |keys: &[&str]| {
        manifest
            .as_ref()
            .is_some_and(|manifest| manifest.get(keys).is_some())
    };
    let locked = ["uv", "poetry", "pdm"]
        .into_iter()
        .find(|program| home.has(&format!("{program}.lock")));
    let program = locked.or(has_section(&["tool", "poetry"]).then_some("poetry"));
    // A package with a project of its own is not installed by a manager above, unless as a member.
    let serves = |program: &str| {
        home == package
            || !package.has("pyproject.toml")
            || (program == "uv"
                && manifest
                    .as_ref()
                    .is_some_and(|manifest| manifest.has_member(package)))
    };
    if program.is_some_and(|program| !serves(program)) {
        return None;
    }
    let venv = virtual_environment(home).map(|name| Manager::Venv(package.way_up(home) + name));
    match program {
        Some(program) if venv.is_some() && !home.can_run(program) => venv,
        Some("uv") => Some(Manager::Uv),
        Some(program) => Some(Manager::Other(program)),
        None => venv,
    }
}

impl<'a, 'm> Environment<'a, 'm> {
    pub fn of(manifest: &'m Manifest<'a>) -> Self {
        let folder = manifest.folder;
        let found = folder
            .and_above()
            .find_map(|home| Some((home, manager_at(home, folder)?)));
        let (home, manager) = found.unwrap_or((folder.top(), Manager::System));
        Self {
            manager,
            manifest,
            shared: Manifest::read(home).ok().filter(|_| home != folder),
        }
    }

    fn manifests(&self) -> impl Iterator<Item = &Manifest<'a>> {
        std::iter::once(self.manifest).chain(&self.shared)
    }

    pub fn declares(&self, package: &str) -> bool {
        self.manifests().any(|manifest| {
            manifest.dependencies().contains_key(package) || manifest.requires_elsewhere(package)
        })
    }

    /// A plugin such as `pytest-cov` brings its tool along.
    fn declaration(manifest: &Manifest, tool: &str) -> Option<Declared> {
        let mut all = manifest.dependencies();
        let plugin = || {
            all.keys()
                .find(|name| name.starts_with(&format!("{tool}-")))
                .cloned()
        };
        let name = if all.contains_key(tool) {
            tool.to_owned()
        } else {
            plugin()?
        };
        all.remove(&name)
    }

    fn asks_for(&self, tool: &str) -> bool {
        self.declares(tool)
            || self
                .manifests()
                .any(|manifest| Self::declaration(manifest, tool).is_some())
    }

    /// The command that starts a tool, if the project has it.
    pub fn tool(&self, tool: &str) -> Option<Vec<String>> {
        let folder = self.manifest.folder;
        let in_venv = |venv: &str| {
            vec![
                format!("{venv}/bin/python"),
                "-m".to_owned(),
                tool.to_owned(),
            ]
        };
        match &self.manager {
            Manager::Uv => self.through_uv(tool),
            Manager::Other(program) => self
                .asks_for(tool)
                .then(|| words(&format!("{program} run {tool}"))),
            Manager::Venv(venv) => {
                let is_installed = folder.has(&format!("{venv}/bin/{tool}"));
                (is_installed || self.asks_for(tool)).then(|| in_venv(venv))
            }
            Manager::System if folder.can_run(tool) => Some(self.on_path(tool)),
            Manager::System => self.asks_for(tool).then(|| in_venv(USUAL_FOLDER)),
        }
    }

    fn through_uv(&self, tool: &str) -> Option<Vec<String>> {
        let mut command = words(UV_RUN);
        let declared = match Self::declaration(self.manifest, tool) {
            Some(declared) => declared,
            None => {
                command.push("--all-packages".to_owned());
                Self::declaration(self.shared.as_ref()?, tool)?
            }
        };
        match declared {
            Declared::ByDefault => {}
            Declared::InGroup(group) => command.push(format!("--group={group}")),
            Declared::InExtra(extra) => command.push(format!("--extra={extra}")),
        }
        command.push(tool.to_owned());
        Some(command)
    }

    /// `python3 -m` lets tests import from the package's folder, but needs the tool's own Python.
    fn on_path(&self, tool: &str) -> Vec<String> {
        let here = self.manifest.folder.on_disk();
        let home_of =
            |program| which(program, &here).and_then(|path| Some(path.parent()?.to_owned()));
        if tool == "pytest" && home_of(tool) == home_of("python3") {
            words("python3 -m pytest")
        } else {
            words(tool)
        }
    }

    pub fn python(&self) -> Vec<String> {
        match &self.manager {
            Manager::Uv => words(&format!("{UV_RUN} python")),
            Manager::Other(program) => words(&format!("{program} run python")),
            Manager::Venv(venv) => vec![format!("{venv}/bin/python")],
            Manager::System => words("python3"),
        }
    }
}

//! Python's virtual environments, and the project's own packages in them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use lanelog_events::RepoPath;
use lanelog_system::files::{native, read_settings};
use lanelog_system::git::Repo;
use percent_encoding::percent_decode_str;

use super::install::{Plan, words};
use super::project::is_requirements;
use super::{Manager, Project, Supplied};
use crate::Result;

const USUAL_NAMES: &[&str] = &[".venv", "venv", "env", ".env"];
/// The extras that a check is likely to need.
const CHECK_EXTRAS: &[&str] = &["dev", "test", "tests", "testing", "lint", "typing"];

fn is_environment(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").is_file()
}

fn active() -> Option<PathBuf> {
    let folder = PathBuf::from(std::env::var_os("VIRTUAL_ENV")?)
        .canonicalize()
        .ok()?;
    is_environment(&folder).then_some(folder)
}

/// The name of the environment in a folder. An active one comes first.
pub(super) fn environment_in(folder: &Path) -> Option<PathBuf> {
    let active = active().filter(|active| active.parent() == Some(folder));
    let active = active.and_then(|active| active.file_name().map(PathBuf::from));
    active.or_else(|| {
        USUAL_NAMES
            .iter()
            .map(PathBuf::from)
            .find(|name| is_environment(&folder.join(name)))
    })
}

/// An active environment that lies in no project's folder.
pub(super) fn active_environment(origin: &Path) -> Option<PathBuf> {
    let is_in_project = |active: &PathBuf| {
        let has = |manifest: &&str| active.with_file_name(manifest).exists();
        active.starts_with(origin)
            && ["pyproject.toml", "setup.py", "requirements.txt"]
                .iter()
                .any(has)
    };
    active().filter(|active| !is_in_project(active))
}

pub(super) fn site_packages(environment: &Path) -> Option<PathBuf> {
    let versions = fs::read_dir(environment.join("lib")).ok()?.flatten();
    let mut folders = versions.map(|version| version.path().join("site-packages"));
    folders
        .find(|folder| folder.is_dir())
        .filter(|_| is_environment(environment))
}

/// A package that was installed from a folder of the checkout.
struct OwnPackage {
    /// Relative to the checkout's root.
    folder: PathBuf,
    is_editable: bool,
}

/// An installer notes where each package came from in `direct_url.json`.
fn own_packages(environment: &Path, origin: &Path) -> Vec<OwnPackage> {
    let read = |entry: fs::DirEntry| {
        let text = read_settings(&entry.path().join("direct_url.json")).ok()??;
        let note: serde_json::Value = serde_json::from_str(&text).ok()?;
        let path = percent_decode_str(note["url"].as_str()?.strip_prefix("file://")?)
            .decode_utf8()
            .ok()?;
        let folder = Path::new(&*path)
            .canonicalize()
            .ok()
            .filter(|folder| folder.is_dir())?;
        Some(OwnPackage {
            folder: folder.strip_prefix(origin).ok()?.to_owned(),
            is_editable: note["dir_info"]["editable"] == true,
        })
    };
    let entries = site_packages(environment)
        .into_iter()
        .flat_map(fs::read_dir)
        .flatten()
        .flatten();
    entries.filter_map(read).collect()
}

/// The files that a build has left in the checkout's packages, such as a version or an extension.
fn generated_files(origin: &Path) -> Result<Vec<PathBuf>> {
    let is_generated = |file: &PathBuf| {
        let is_module = file
            .extension()
            .is_some_and(|ending| ending == "py" || ending == "so");
        is_module && origin.join(file).with_file_name("__init__.py").exists()
    };
    let ignored = Repo::discover(origin)?.uncommittable()?;
    Ok(ignored.iter().map(native).filter(is_generated).collect())
}

fn with_extras(package: &Path) -> String {
    let text = read_settings(&package.join("pyproject.toml"))
        .ok()
        .flatten()
        .unwrap_or_default();
    let manifest: serde_json::Value = toml::from_str(&text).unwrap_or_default();
    let declared = &manifest["project"]["optional-dependencies"];
    let extras: Vec<&str> = CHECK_EXTRAS
        .iter()
        .copied()
        .filter(|extra| declared[extra].is_array())
        .collect();
    let package = package.to_string_lossy();
    if extras.is_empty() {
        package.into_owned()
    } else {
        format!("{package}[{}]", extras.join(","))
    }
}

/// Adds what a copied environment needs besides its manager's own sync.
pub(super) fn plan(
    plan: &mut Plan,
    project: &Project,
    differences: &[&Path],
    root: &Path,
    origin: &Path,
) -> Result<()> {
    let (source, folder) = &project.sources[0];
    let python = root
        .join(folder)
        .join("bin/python")
        .to_string_lossy()
        .into_owned();
    let has_pip = site_packages(source).is_some_and(|packages| packages.join("pip").is_dir());
    let pip = if has_pip {
        [vec![python], words("-m pip install --quiet")].concat()
    } else {
        [words("uv pip install --quiet --python"), vec![python]].concat()
    };
    let text = |path: &Path| root.join(path).to_string_lossy().into_owned();

    let packages = own_packages(source, origin);
    let generated = if packages.is_empty() {
        Vec::new()
    } else {
        generated_files(origin)?
    };
    let mut rebuilt = Vec::new();
    let mut wanted = Vec::new();
    for package in packages
        .iter()
        .filter(|package| root.join(&package.folder).is_dir())
    {
        if !package.is_editable
            || generated
                .iter()
                .any(|file| file.starts_with(&package.folder))
        {
            rebuilt.extend(["--editable".to_owned(), text(&package.folder)]);
        }
        let is_its_manifest =
            |file: &&Path| file.parent() == Some(&package.folder) && !is_requirements(file);
        if differences.iter().any(is_its_manifest) {
            wanted.extend([
                "--editable".to_owned(),
                with_extras(&root.join(&package.folder)),
            ]);
        }
    }
    for file in differences.iter().filter(|file| is_requirements(file)) {
        wanted.extend(["--requirement".to_owned(), text(file)]);
    }
    if !rebuilt.is_empty() {
        plan.commands
            .push([pip.clone(), words("--no-deps --force-reinstall"), rebuilt].concat());
    }
    if project.manager == Manager::Pip && !wanted.is_empty() {
        plan.commands.push([pip, wanted].concat());
    }
    Ok(())
}

/// Without an environment of the tree's own, an installed copy of a package would come first.
pub(super) fn import_folders(
    root: &Path,
    files: &[RepoPath],
    supplied: &[Supplied],
) -> Vec<PathBuf> {
    let is_served = |package: &Path| {
        let mut environments = supplied
            .iter()
            .filter(|supplied| supplied.manager.is_python() && !supplied.folders.is_empty());
        environments.any(|environment| package.starts_with(&environment.project))
    };
    let manifests = files
        .iter()
        .filter(|file| matches!(file.file_name(), "pyproject.toml" | "setup.py"));
    let packages: BTreeSet<PathBuf> = manifests
        .filter_map(|file| Some(native(file).parent()?.to_owned()))
        .collect();
    let is_outermost = |package: &&PathBuf| {
        !package
            .ancestors()
            .skip(1)
            .any(|above| packages.contains(above))
    };
    let sources = |package: &PathBuf| {
        let nested = package.join("src");
        if root.join(&nested).is_dir() {
            nested
        } else {
            package.clone()
        }
    };
    packages
        .iter()
        .filter(is_outermost)
        .filter(|package| !is_served(package))
        .map(sources)
        .collect()
}

//! The projects in a tree that have dependencies, and the files that say which.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use lanelog_events::{Digest, RepoPath, Settings};
use lanelog_system::files::{decode, native, read_entry};
use serde::{Deserialize, Serialize};

use super::python;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Manager {
    Npm,
    Pnpm,
    Yarn,
    Bun,
    Uv,
    Poetry,
    Pip,
    Cargo,
}

const NODE_LOCKS: &[(&str, Manager)] = &[
    ("pnpm-lock.yaml", Manager::Pnpm),
    ("yarn.lock", Manager::Yarn),
    ("bun.lock", Manager::Bun),
    ("bun.lockb", Manager::Bun),
    ("package-lock.json", Manager::Npm),
    ("npm-shrinkwrap.json", Manager::Npm),
];
const NODE_FILES: &[&str] = &[
    "package.json",
    "pnpm-workspace.yaml",
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
];
const PYTHON_LOCKS: &[(&str, Manager)] =
    &[("uv.lock", Manager::Uv), ("poetry.lock", Manager::Poetry)];
const PYTHON_FILES: &[&str] = &["pyproject.toml", "setup.py", "setup.cfg", ".python-version"];

/// The parts of the two manifests that hold much else, and bear on what is installed.
const PACKAGE_KEYS: &str = "name bin dependencies devDependencies optionalDependencies \
                            peerDependencies workspaces overrides resolutions pnpm packageManager";
const PYPROJECT_KEYS: &str = "project dependency-groups build-system tool.uv tool.poetry \
                              tool.setuptools tool.hatch.build tool.flit";

impl Manager {
    pub fn is_node(self) -> bool {
        matches!(self, Self::Npm | Self::Pnpm | Self::Yarn | Self::Bun)
    }

    pub fn is_python(self) -> bool {
        matches!(self, Self::Uv | Self::Poetry | Self::Pip)
    }

    /// Whether both fill the same folders.
    pub fn is_kin(self, other: Self) -> bool {
        self.is_node() == other.is_node() && self.is_python() == other.is_python()
    }
}

/// Paths are relative to the tree's root, but for `sources`.
#[derive(Clone)]
pub(super) struct Project {
    pub manager: Manager,
    pub folder: PathBuf,
    pub manifests: Vec<PathBuf>,
    /// Where its dependencies may lie.
    pub folders: Vec<PathBuf>,
    /// The person's folders of dependencies, each with its place in the tree.
    pub sources: Vec<(PathBuf, PathBuf)>,
}

struct Layout<'a> {
    root: &'a Path,
    origin: &'a Path,
    files: Vec<PathBuf>,
    settings: &'a Settings,
}

fn name(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default()
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

pub(super) fn is_requirements(path: &Path) -> bool {
    let is_named_so = name(path).contains("requirements") || name(parent(path)) == "requirements";
    is_named_so && name(path).ends_with(".txt")
}

fn is_among(locks: &[(&str, Manager)], path: &Path) -> bool {
    locks.iter().any(|(lock, _)| *lock == name(path))
}

fn is_node_file(path: &Path) -> bool {
    NODE_FILES.contains(&name(path)) || is_among(NODE_LOCKS, path)
}

fn is_python_file(path: &Path) -> bool {
    PYTHON_FILES.contains(&name(path)) || is_among(PYTHON_LOCKS, path) || is_requirements(path)
}

impl Layout<'_> {
    fn folders_with(&self, is_wanted: impl Fn(&Path) -> bool) -> BTreeSet<&Path> {
        self.files
            .iter()
            .filter(|file| is_wanted(file))
            .map(|file| parent(file))
            .collect()
    }

    fn locked_by(&self, folder: &Path, locks: &[(&str, Manager)]) -> Option<Manager> {
        let found = locks
            .iter()
            .find(|(lock, _)| self.root.join(folder).join(lock).is_file());
        found.map(|(_, manager)| *manager)
    }

    /// A repository may hold many examples and fixtures, whose dependencies nobody wants.
    fn is_checked(&self, folder: &Path) -> bool {
        let named = folder.to_string_lossy();
        named.is_empty()
            || self.settings.checks.iter().any(|check| {
                check
                    .cwd
                    .as_ref()
                    .is_some_and(|cwd| native(cwd).starts_with(folder))
                    || check.command.iter().any(|word| word.contains(&*named))
            })
    }

    /// The files of a kind that belong to this project, and to none of the others inside it.
    fn files_of(
        &self,
        folder: &Path,
        projects: &BTreeSet<&Path>,
        is_of_kind: fn(&Path) -> bool,
    ) -> Vec<PathBuf> {
        let is_own = |file: &&PathBuf| {
            file.ancestors().find(|above| projects.contains(above)) == Some(folder)
        };
        self.files
            .iter()
            .filter(|file| is_of_kind(file))
            .filter(is_own)
            .cloned()
            .collect()
    }

    fn node(&self) -> Vec<Project> {
        let packages = self.folders_with(|file| name(file) == "package.json");
        let mut roots = BTreeSet::new();
        for package in packages {
            let is_member = package.ancestors().any(|above| roots.contains(above));
            if !is_member || self.locked_by(package, NODE_LOCKS).is_some() {
                roots.insert(package);
            }
        }
        let project = |folder: &&Path| {
            let manifests = self.files_of(folder, &roots, is_node_file);
            let packages = manifests.iter().filter(|file| name(file) == "package.json");
            let folders: Vec<PathBuf> = packages
                .map(|file| file.with_file_name("node_modules"))
                .collect();
            let pair = |place: &PathBuf| (self.origin.join(place), place.clone());
            let project = Project {
                manager: self.locked_by(folder, NODE_LOCKS).unwrap_or(Manager::Npm),
                folder: folder.to_path_buf(),
                sources: folders
                    .iter()
                    .map(pair)
                    .filter(|(source, _)| source.is_dir())
                    .collect(),
                manifests,
                folders,
            };
            let asks_for_any = || {
                project.mentions(self.root, "ependencies\"")
                    || project.mentions(self.root, "\"workspaces\"")
            };
            (!project.sources.is_empty() || (self.is_checked(folder) && asks_for_any()))
                .then_some(project)
        };
        roots.iter().filter_map(project).collect()
    }

    fn python(&self) -> Vec<Project> {
        let mut candidates = self.folders_with(is_python_file);
        let mut active = python::active_environment(self.origin).filter(|_| !candidates.is_empty());
        candidates.insert(Path::new(""));
        let mut found = Vec::new();
        for folder in candidates {
            let lock = self.locked_by(folder, PYTHON_LOCKS);
            let source = match python::environment_in(&self.origin.join(folder)) {
                Some(name) => Some((self.origin.join(folder).join(&name), folder.join(name))),
                // uv pays no heed to an active environment.
                None => active
                    .take_if(|_| lock != Some(Manager::Uv))
                    .map(|active| (active, folder.join(".venv"))),
            };
            let is_set_up = python::environment_in(&self.root.join(folder)).is_some()
                && !self.settings.worktree.setup.is_empty();
            if source.is_some() || is_set_up || (lock.is_some() && self.is_checked(folder)) {
                found.push((folder, lock.unwrap_or(Manager::Pip), source));
            }
        }
        let roots = found.iter().map(|(folder, ..)| *folder).collect();
        let project = |(folder, manager, source): (&Path, Manager, Option<(PathBuf, PathBuf)>)| {
            let made = || python::environment_in(&self.root.join(folder)).unwrap_or(".venv".into());
            Project {
                manager,
                folder: folder.to_owned(),
                manifests: self.files_of(folder, &roots, is_python_file),
                folders: vec![
                    source
                        .as_ref()
                        .map_or_else(|| folder.join(made()), |(_, place)| place.clone()),
                ],
                sources: Vec::from_iter(source),
            }
        };
        found.into_iter().map(project).collect()
    }

    fn cargo(&self) -> Vec<Project> {
        let crates = self.folders_with(|file| name(file) == "Cargo.toml");
        let is_outermost = |folder: &&&Path| {
            !folder
                .ancestors()
                .skip(1)
                .any(|above| crates.contains(above))
        };
        let project = |folder: &&Path| Project {
            manager: Manager::Cargo,
            folder: folder.to_path_buf(),
            manifests: Vec::new(),
            folders: vec![folder.join("target")],
            sources: Vec::new(),
        };
        crates.iter().filter(is_outermost).map(project).collect()
    }
}

impl Project {
    /// Go keeps nothing in a tree, so it has no project here.
    pub fn all_in(
        root: &Path,
        origin: &Path,
        files: &[RepoPath],
        settings: &Settings,
    ) -> Vec<Self> {
        let files: Vec<PathBuf> = files.iter().map(native).collect();
        let is_manifest = |file: &&PathBuf| {
            let is_installed = file
                .iter()
                .any(|part| part == "node_modules" || part == "site-packages");
            (is_node_file(file) || is_python_file(file) || name(file) == "Cargo.toml")
                && !is_installed
        };
        let layout = Layout {
            root,
            origin,
            files: files.iter().filter(is_manifest).cloned().collect(),
            settings,
        };
        let mut projects = layout.node();
        projects.extend(layout.python());
        projects.extend(layout.cargo());
        // Dependencies that git would take are the project's own files.
        let taken: BTreeSet<&Path> = files.iter().flat_map(|file| file.ancestors()).collect();
        projects.retain(|project| {
            project
                .folders
                .iter()
                .all(|folder| !taken.contains(folder.as_path()))
        });
        projects
    }

    /// Whether one of its `package.json` files has this text.
    pub fn mentions(&self, root: &Path, text: &str) -> bool {
        let mut packages = self
            .manifests
            .iter()
            .filter(|file| name(file) == "package.json");
        packages.any(|file| {
            read_entry(&root.join(file))
                .bytes()
                .is_some_and(|bytes| decode(bytes).contains(text))
        })
    }

    /// The manifests that ask for something else in the two trees.
    pub fn differences(&self, root: &Path, origin: &Path) -> Vec<&Path> {
        let differs = |file: &&PathBuf| demands(&root.join(file)) != demands(&origin.join(file));
        self.manifests
            .iter()
            .filter(differs)
            .map(PathBuf::as_path)
            .collect()
    }

    /// Equal wherever the same dependencies would do.
    pub fn key(&self, root: &Path) -> Digest {
        let asked: Vec<_> = self
            .manifests
            .iter()
            .map(|file| {
                (
                    file.as_os_str().as_encoded_bytes(),
                    demands(&root.join(file)),
                )
            })
            .collect();
        let stock: Vec<Digest> = self
            .sources
            .iter()
            .map(|(source, _)| stock(source))
            .collect();
        Digest::of_value(&(
            self.manager,
            self.folder.as_os_str().as_encoded_bytes(),
            asked,
            stock,
        ))
    }

    /// As the person would call it.
    pub fn title(&self) -> String {
        let shortest = self
            .folders
            .iter()
            .min_by_key(|folder| folder.iter().count());
        shortest
            .unwrap_or(&self.folder)
            .to_string_lossy()
            .into_owned()
    }
}

/// What a manifest asks for. Its scripts and its tools' settings may change without a new install.
fn demands(manifest: &Path) -> Option<Digest> {
    let text = decode(read_entry(manifest).bytes()?);
    let parsed: Option<(serde_json::Value, &str)> = match name(manifest) {
        "package.json" => serde_json::from_str(&text).ok().zip(Some(PACKAGE_KEYS)),
        "pyproject.toml" => toml::from_str(&text).ok().zip(Some(PYPROJECT_KEYS)),
        _ => None,
    };
    let Some((document, keys)) = parsed else {
        return Some(Digest::of(text.as_bytes()));
    };
    let part = |key: &str| {
        key.split('.')
            .fold(&document, |table, step| &table[step])
            .to_string()
    };
    Some(Digest::of_value(&Vec::from_iter(keys.split(' ').map(part))))
}

/// Changes when the person installs or removes something.
fn stock(source: &Path) -> Digest {
    const RECEIPTS: &[&str] = &[
        ".package-lock.json",
        ".modules.yaml",
        ".yarn-integrity",
        ".yarn-state.yml",
    ];
    let folder = python::site_packages(source).unwrap_or(source.to_owned());
    let entry = |entry: fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_receipt = RECEIPTS.contains(&name.as_str());
        let modified = entry
            .metadata()
            .and_then(|found| found.modified())
            .ok()
            .filter(|_| is_receipt);
        let is_cache = name.starts_with('.') || name == "__pycache__";
        (is_receipt || !is_cache).then_some((name, modified))
    };
    let entries: BTreeSet<_> = fs::read_dir(&folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(entry)
        .collect();
    Digest::of_value(&(folder.as_os_str().as_encoded_bytes(), entries))
}

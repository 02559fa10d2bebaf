//! What a Python package declares: its dependencies, and its tools' settings.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_engine::PathMatcher;
use lanelog_events::RepoPath;
use toml::{Table, Value};

use crate::install::project::folder::{Folder, lookup, strings};

/// Files that name dependencies in a form of their own.
const OTHER_DECLARATIONS: &[&str] = &["setup.py", "setup.cfg", "tox.ini", "Pipfile"];

pub(super) struct Manifest<'a> {
    pub folder: Folder<'a>,
    project: Table,
}

/// Where a dependency is declared.
#[derive(PartialEq)]
pub(super) enum Declared {
    /// The ordinary install has it.
    ByDefault,
    InGroup(String),
    InExtra(String),
}

/// The package that a requirement such as `Some_Name[extra]>=1` names, in its usual spelling.
pub(super) fn package_name(requirement: &str) -> String {
    let is_in_name = |sign: &char| sign.is_ascii_alphanumeric() || "-_.".contains(*sign);
    let name: String = requirement.trim().chars().take_while(is_in_name).collect();
    name.to_ascii_lowercase().replace(['_', '.'], "-")
}

fn names(value: Option<&Value>) -> BTreeSet<String> {
    match value {
        Some(Value::Table(table)) => table.keys().map(|name| package_name(name)).collect(),
        _ => strings(value).map(package_name).collect(),
    }
}

impl<'a> Manifest<'a> {
    pub fn read(folder: Folder<'a>) -> Result<Self, String> {
        let project = folder.toml("pyproject.toml")?;
        Ok(Self { folder, project })
    }

    pub fn get(&self, keys: &[&str]) -> Option<&Value> {
        lookup(&self.project, keys)
    }

    pub fn name(&self) -> Option<String> {
        let name = self
            .get(&["project", "name"])
            .or(self.get(&["tool", "poetry", "name"]));
        name?.as_str().map(package_name)
    }

    /// Whether it is the root of a uv workspace that has this package.
    pub fn has_member(&self, package: Folder) -> bool {
        let way = RepoPath::new(self.folder.way_down(package));
        let is_among = |key| {
            let listed = strings(self.get(&["tool", "uv", "workspace", key]));
            PathMatcher::of(&Vec::from_iter(
                listed.map(|pattern| format!("./{pattern}")),
            ))
            .matches(&way)
        };
        is_among("members") && !is_among("exclude")
    }

    fn entries(&self, keys: &[&str]) -> impl Iterator<Item = (&String, &Value)> {
        self.get(keys)
            .and_then(Value::as_table)
            .into_iter()
            .flatten()
    }

    /// What the package needs in order to run.
    pub fn runtime_dependencies(&self) -> BTreeSet<String> {
        let mut all = names(self.get(&["project", "dependencies"]));
        all.extend(names(self.get(&["tool", "poetry", "dependencies"])));
        all.extend(
            self.folder
                .text("requirements.txt")
                .lines()
                .map(package_name),
        );
        all
    }

    /// The groups that uv installs unasked, with those that they include.
    fn default_groups(&self) -> BTreeSet<&str> {
        let mut waiting: Vec<&str> = match self.get(&["tool", "uv", "default-groups"]) {
            None => vec!["dev"],
            Some(Value::String(_all)) => self
                .entries(&["dependency-groups"])
                .map(|(name, _)| name.as_str())
                .collect(),
            listed => strings(listed).collect(),
        };
        let mut groups = BTreeSet::new();
        while let Some(group) = waiting.pop() {
            if groups.insert(group) {
                let items = self
                    .get(&["dependency-groups", group])
                    .and_then(Value::as_array);
                let included = items
                    .into_iter()
                    .flatten()
                    .filter_map(|item| item.get("include-group"));
                waiting.extend(included.filter_map(Value::as_str));
            }
        }
        groups
    }

    /// Each dependency, with the most ordinary place that declares it.
    pub fn dependencies(&self) -> BTreeMap<String, Declared> {
        let mut ordinary = self.runtime_dependencies();
        for group in self.default_groups() {
            ordinary.extend(names(self.get(&["dependency-groups", group])));
        }
        ordinary.extend(names(self.get(&["tool", "uv", "dev-dependencies"])));
        ordinary.extend(names(self.get(&["tool", "poetry", "dev-dependencies"])));
        for (_, group) in self.entries(&["tool", "poetry", "group"]) {
            ordinary.extend(names(group.get("dependencies")));
        }
        for (_, group) in self.entries(&["tool", "pdm", "dev-dependencies"]) {
            ordinary.extend(names(Some(group)));
        }
        let mut all =
            BTreeMap::from_iter(ordinary.into_iter().map(|name| (name, Declared::ByDefault)));
        for (group, items) in self.entries(&["dependency-groups"]) {
            for name in names(Some(items)) {
                all.entry(name).or_insert(Declared::InGroup(group.clone()));
            }
        }
        for (extra, items) in self.entries(&["project", "optional-dependencies"]) {
            for name in names(Some(items)) {
                all.entry(name).or_insert(Declared::InExtra(extra.clone()));
            }
        }
        all
    }

    /// Whether a file that only pip and the like read asks for this package.
    pub fn requires_elsewhere(&self, package: &str) -> bool {
        let is_list = |file: &&str| {
            let is_near = !file.contains('/') || file.starts_with("requirements/");
            is_near
                && file.contains("requirements")
                && (file.ends_with(".txt") || file.ends_with(".in"))
        };
        let mut files = self
            .folder
            .files()
            .filter(is_list)
            .chain(OTHER_DECLARATIONS.iter().copied());
        files.any(|file| {
            let text = self.folder.text(file);
            text.split(['\n', '"', '\'', '='])
                .any(|piece| package_name(piece) == package)
        })
    }

    /// The file and section of each place where a tool looks for its settings, besides
    /// `pyproject.toml`.
    fn own_places(tool: &str) -> &'static [(&'static str, &'static str)] {
        match tool {
            "mypy" => &[("mypy.ini", ""), (".mypy.ini", ""), ("setup.cfg", "[mypy]")],
            "pytest" => &[
                ("pytest.ini", ""),
                ("pytest.toml", ""),
                ("tox.ini", "[pytest]"),
                ("setup.cfg", "[tool:pytest]"),
            ],
            "ruff" => &[("ruff.toml", ""), (".ruff.toml", "")],
            "flake8" => &[
                (".flake8", ""),
                ("setup.cfg", "[flake8]"),
                ("tox.ini", "[flake8]"),
            ],
            "pyright" => &[("pyrightconfig.json", "")],
            "ty" => &[("ty.toml", "")],
            _ => &[],
        }
    }

    fn own_settings(&self, tool: &str) -> Option<String> {
        Self::own_places(tool).iter().find_map(|(file, section)| {
            let text = self.folder.has(file).then(|| self.folder.text(file))?;
            Some(text.split_once(section)?.1.to_owned())
        })
    }

    pub fn configures(&self, tool: &str) -> bool {
        self.get(&["tool", tool]).is_some() || self.own_settings(tool).is_some()
    }

    /// The paths or names under one key of a tool's settings.
    pub fn setting(&self, tool: &str, key: &str) -> Option<Vec<String>> {
        let split = |text: &str| {
            let items = text.split(|sign: char| sign.is_whitespace() || ",[]\"'".contains(sign));
            items
                .filter(|item| !item.is_empty())
                .map(str::to_owned)
                .collect()
        };
        let value =
            self.get(&["tool", tool, key])
                .or(self.get(&["tool", tool, "ini_options", key]));
        match value {
            Some(Value::String(text)) => return Some(split(text)),
            Some(_) => return Some(strings(value).map(str::to_owned).collect()),
            None => {}
        }
        let settings = self.own_settings(tool)?;
        let is_key = |line: &&str| {
            line.split('=')
                .next()
                .is_some_and(|name| name.trim_end() == key)
        };
        let mut lines = settings.lines().skip_while(|line| !is_key(line));
        let (_, first) = lines.next()?.split_once('=')?;
        let continued = lines.take_while(|line| line.starts_with([' ', '\t']));
        Some(
            std::iter::once(first)
                .chain(continued)
                .flat_map(split)
                .collect(),
        )
    }
}

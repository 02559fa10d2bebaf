//! A `package.json`, and the package manager that runs its scripts.

use lanelog_engine::PathMatcher;
use lanelog_events::RepoPath;
use serde_json::Value;

use crate::install::project::folder::Folder;
use crate::install::project::words;

pub(super) const FILE: &str = "package.json";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Manager {
    Npm,
    Pnpm,
    /// Yarn 1.
    YarnClassic,
    Yarn,
    Bun,
}

impl Manager {
    /// The one that a folder's own files speak for.
    fn at(folder: Folder) -> Option<Self> {
        let manifest: Value = serde_json::from_str(&folder.text(FILE)).unwrap_or_default();
        let named = manifest["packageManager"]
            .as_str()
            .and_then(|text| text.split_once('@'));
        match named {
            Some(("npm", _)) => Some(Self::Npm),
            Some(("pnpm", _)) => Some(Self::Pnpm),
            Some(("yarn", version)) if version.starts_with("1.") => Some(Self::YarnClassic),
            Some(("yarn", _)) => Some(Self::Yarn),
            Some(("bun", _)) => Some(Self::Bun),
            _ if folder.has_any(&["pnpm-lock.yaml", "pnpm-workspace.yaml"]) => Some(Self::Pnpm),
            _ if folder.has(".yarnrc.yml") => Some(Self::Yarn),
            _ if folder.has("yarn.lock") => Some(Self::YarnClassic),
            _ if folder.has_any(&["bun.lock", "bun.lockb"]) => Some(Self::Bun),
            _ => folder.has("package-lock.json").then_some(Self::Npm),
        }
    }

    /// Runs a script, with arguments added to its end.
    pub fn run(self, script: &str, arguments: &[String]) -> Vec<String> {
        let program = match self {
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::YarnClassic | Self::Yarn => "yarn",
            Self::Bun => "bun",
        };
        let mut command = [program, "run", script].map(str::to_owned).to_vec();
        // npm would take them for its own. The others would hand the dashes on.
        if self == Self::Npm && !arguments.is_empty() {
            command.push("--".to_owned());
        }
        command.extend_from_slice(arguments);
        command
    }

    /// Runs an installed tool, and never fetches one.
    pub fn exec(self, command: &[String]) -> Vec<String> {
        let start = match self {
            Self::Npm | Self::YarnClassic => "npx --no-install",
            Self::Pnpm => "pnpm exec",
            Self::Yarn => "yarn exec",
            Self::Bun => "bun x --no-install",
        };
        [&words(start), command].concat()
    }
}

pub(super) struct Manifest<'a> {
    pub folder: Folder<'a>,
    pub manager: Manager,
    json: Value,
}

impl<'a> Manifest<'a> {
    /// An `Err` is a sentence for the person.
    pub fn read(folder: Folder<'a>) -> Result<Self, String> {
        let json = serde_json::from_str(&folder.text(FILE))
            .map_err(|error| format!("{FILE} cannot be read: {error}."))?;
        Ok(Self {
            folder,
            manager: folder
                .and_above()
                .find_map(Manager::at)
                .unwrap_or(Manager::Npm),
            json,
        })
    }

    pub fn name(&self) -> Option<&str> {
        self.json["name"].as_str()
    }

    /// `None` also for the test script that `npm init` leaves.
    pub fn script(&self, name: &str) -> Option<&str> {
        let script = self.json["scripts"][name].as_str();
        script.filter(|script| !script.trim().is_empty() && !script.contains("no test specified"))
    }

    fn keys(&self, section: &str) -> impl Iterator<Item = &str> {
        let entries = self.json[section].as_object().into_iter().flatten();
        entries.map(|(key, _)| key.as_str())
    }

    pub fn script_names(&self) -> impl Iterator<Item = &str> {
        self.keys("scripts")
    }

    pub fn dependencies(&self) -> impl Iterator<Item = &str> {
        let sections = [
            "dependencies",
            "devDependencies",
            "peerDependencies",
            "optionalDependencies",
        ];
        sections.into_iter().flat_map(|section| self.keys(section))
    }

    /// Whether it or a package above asks for this one.
    pub fn depends_on(&self, package: &str) -> bool {
        let mut manifests = self
            .folder
            .and_above()
            .filter_map(|folder| Self::read(folder).ok());
        manifests.any(|manifest| manifest.dependencies().any(|name| name == package))
    }

    /// Whether it is one of the packages in the workspace of `root`.
    pub fn is_member_of(&self, root: &Self) -> bool {
        let pnpm: Value =
            serde_norway::from_str(&root.folder.text("pnpm-workspace.yaml")).unwrap_or_default();
        let lerna: Value =
            serde_json::from_str(&root.folder.text("lerna.json")).unwrap_or_default();
        let own = &root.json["workspaces"];
        let lists = [own, &own["packages"], &pnpm["packages"], &lerna["packages"]];
        let patterns = lists
            .into_iter()
            .filter_map(Value::as_array)
            .flatten()
            .filter_map(Value::as_str);
        let (excluded, included): (Vec<&str>, Vec<&str>) =
            patterns.partition(|pattern| pattern.starts_with('!'));
        let way = root.folder.way_down(self.folder);
        let is_among = |patterns: &[&str]| {
            patterns
                .iter()
                .any(|pattern| matches(pattern.trim_start_matches('!'), way))
        };
        root.folder.is_above(self.folder) && is_among(&included) && !is_among(&excluded)
    }
}

/// Whether a pattern of a workspace, or of a filter, matches a path or a name.
pub(super) fn matches(pattern: &str, text: &str) -> bool {
    let pattern = pattern.trim_start_matches("./");
    let is_whole_tree = pattern.trim_matches(['.', '/']).is_empty();
    !is_whole_tree && PathMatcher::of(&[format!("./{pattern}")]).matches(&RepoPath::new(text))
}

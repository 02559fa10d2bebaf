//! The project's files, as seen from one of its folders.

use std::collections::BTreeSet;
use std::path::PathBuf;

use lanelog_system::files::{read_settings, which};
use lanelog_system::git::Repo;

use crate::config::CONFIG_FILE;

/// Folders whose manifests belong to no package of the project's own.
const NOT_PACKAGES: &str = "\
    bench benches benchmark benchmarks demo demos deps doc docs documentation example examples \
    external fixture fixtures fuzz node_modules playground playgrounds sample samples \
    site-packages spec template templates test test-data test_data testdata tests third-party \
    third_party thirdparty vendor vendored venv";

pub(super) struct Project {
    root: PathBuf,
    /// Those that git tracks, or would.
    files: BTreeSet<String>,
}

fn may_hold_a_package(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    !name.starts_with(['.', '_']) && !NOT_PACKAGES.split(' ').any(|other| other == name)
}

impl Project {
    pub fn read(repo: &Repo) -> crate::Result<Self> {
        let listed = repo.paths(&[
            "ls-files",
            "-z",
            "--cached",
            "--others",
            "--exclude-standard",
        ])?;
        // A path that is not plain text cannot be written into a configuration.
        let names = listed
            .iter()
            .filter_map(|path| String::from_utf8(path.to_bytes()).ok());
        let files = names.filter(|name| name != CONFIG_FILE && !name.contains(char::is_control));
        Ok(Self {
            root: repo.root.clone(),
            files: files.collect(),
        })
    }

    pub fn top(&self) -> Folder<'_> {
        Folder {
            project: self,
            prefix: "",
        }
    }

    /// The folders that hold one of these manifests, each before those inside it.
    pub fn folders_with(&self, manifests: &[&str]) -> Vec<Folder<'_>> {
        let prefixes: BTreeSet<&str> = self
            .files
            .iter()
            .map(|file| file.split_at(file.rfind('/').map_or(0, |slash| slash + 1)))
            .filter(|(_, name)| manifests.contains(name))
            .map(|(prefix, _)| prefix)
            .filter(|prefix| prefix.split('/').all(may_hold_a_package))
            .collect();
        let folder = |prefix| Folder {
            project: self,
            prefix,
        };
        let folders = prefixes.into_iter().map(folder);
        folders.filter(|folder| folder.has_any(manifests)).collect()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Folder<'a> {
    project: &'a Project,
    /// Its path with a closing slash, or nothing for the repository's root.
    prefix: &'a str,
}

impl PartialEq for Folder<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.prefix == other.prefix
    }
}

impl<'a> Folder<'a> {
    pub fn prefix(self) -> &'a str {
        self.prefix
    }

    pub fn path(self) -> &'a str {
        self.prefix.trim_end_matches('/')
    }

    pub fn name(self) -> &'a str {
        self.path().rsplit('/').next().unwrap_or_default()
    }

    pub fn is_top(self) -> bool {
        self.prefix.is_empty()
    }

    pub fn top(self) -> Self {
        self.project.top()
    }

    /// The beginning of a sentence about it.
    pub fn in_words(self) -> String {
        if self.is_top() {
            String::new()
        } else {
            format!("{}: ", self.path())
        }
    }

    pub fn on_disk(self) -> PathBuf {
        self.project.root.join(self.prefix)
    }

    /// Whether `other` is this folder or lies inside it.
    pub fn holds(self, other: Self) -> bool {
        other.prefix.starts_with(self.prefix)
    }

    /// Whether `other` lies inside it.
    pub fn is_above(self, other: Self) -> bool {
        self.holds(other) && self != other
    }

    /// The path from here to a folder inside, with no closing slash.
    pub fn way_down(self, inner: Self) -> &'a str {
        inner.path().strip_prefix(self.prefix).unwrap_or_default()
    }

    /// The path from here to a folder above, with a closing slash. Nothing for itself.
    pub fn way_up(self, outer: Self) -> String {
        "../".repeat(self.prefix[outer.prefix.len()..].matches('/').count())
    }

    /// Itself, and then each folder up to the repository's root.
    pub fn and_above(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |folder| {
            let end = folder.path().rfind('/').map_or(0, |slash| slash + 1);
            (!folder.is_top()).then(|| Self {
                prefix: &folder.prefix[..end],
                ..*folder
            })
        })
    }

    /// Whether it is there on disk, whatever git thinks of it.
    pub fn has(self, name: &str) -> bool {
        self.on_disk().join(name).exists()
    }

    pub fn has_any(self, names: &[&str]) -> bool {
        names.iter().any(|name| self.has(name))
    }

    pub fn can_run(self, program: &str) -> bool {
        which(program, &self.on_disk()).is_some()
    }

    /// The project's files at any depth, relative to this folder.
    pub fn files(self) -> impl Iterator<Item = &'a str> {
        let from_here = self.project.files.range(self.prefix.to_owned()..);
        from_here.map_while(move |file| file.strip_prefix(self.prefix))
    }

    /// Empty if there is no such file to read.
    pub fn text(self, name: &str) -> String {
        let text = read_settings(&self.on_disk().join(name));
        text.ok().flatten().unwrap_or_default()
    }

    /// An `Err` is a sentence for the person.
    pub fn toml(self, name: &str) -> Result<toml::Table, String> {
        toml::from_str(&self.text(name))
            .map_err(|error| format!("{name} cannot be read: {}.", error.message()))
    }
}

/// The value under a path of keys.
pub(super) fn lookup<'t>(table: &'t toml::Table, keys: &[&str]) -> Option<&'t toml::Value> {
    let (first, rest) = keys.split_first()?;
    rest.iter()
        .try_fold(table.get(*first)?, |value, key| value.get(*key))
}

/// The strings in an array.
pub(super) fn strings(value: Option<&toml::Value>) -> impl Iterator<Item = &str> {
    let items = value.and_then(toml::Value::as_array).into_iter().flatten();
    items.filter_map(toml::Value::as_str)
}

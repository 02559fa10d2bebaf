//! One package of a project: what its checks are called, and which changes make them due.

use std::collections::BTreeSet;

use lanelog_engine::PathMatcher;
use lanelog_events::RepoPath;

use super::Folder;
use super::check::{Check, Role};

/// A test may read any of these, whatever its language.
const DATA_ENDINGS: &str = "cfg,conf,csv,ini,json,lock,sh,sql,toml,xml,yaml,yml";
const DOCUMENT_FOLDERS: &[&str] = &["doc", "docs", "documentation", "img", "screenshots"];
const DOCUMENT_ENDINGS: &[&str] = &["adoc", "gif", "jpg", "md", "mdx", "png", "rst", "svg"];
const DOCUMENT_NAMES: &[&str] = &[
    "AUTHORS",
    "CHANGE",
    "CODEOWNERS",
    "CONTRIBUT",
    "COPYING",
    "HISTORY",
    "LICEN",
    "NOTICE",
    "README",
];

#[derive(PartialEq)]
pub(super) struct Ecosystem {
    pub name: &'static str,
    /// The endings of its source files, with commas between them.
    pub sources: &'static str,
    /// Likewise for its manifests, lock files and tools' settings.
    pub settings: &'static str,
}

pub(super) struct Package<'a> {
    pub ecosystem: &'static Ecosystem,
    pub folder: Folder<'a>,
    /// What other packages call it.
    pub name: Option<String>,
    /// The names among which are those of the packages that it uses.
    pub uses: BTreeSet<String>,
    pub checks: Vec<Check>,
    /// What got no check and why, a sentence each.
    pub left_out: Vec<String>,
}

/// A name as a pattern that matches only itself.
fn literal(name: &str) -> String {
    let mut pattern = String::new();
    for sign in name.chars() {
        if "*?[]{}\\".contains(sign) {
            pattern.push('\\');
        }
        pattern.push(sign);
    }
    pattern
}

fn any_file(endings: &str) -> String {
    if endings.contains(',') {
        format!("*.{{{endings}}}")
    } else {
        format!("*.{endings}")
    }
}

/// Files with these endings, at any depth of a folder.
fn below(folder: Folder, endings: &str) -> String {
    if folder.is_top() {
        return any_file(endings);
    }
    format!("{}**/{}", literal(folder.prefix()), any_file(endings))
}

/// What matches a pattern right in a folder, and no deeper.
fn directly_in(folder: Folder, pattern: &str) -> String {
    let start = if folder.is_top() {
        "./"
    } else {
        folder.prefix()
    };
    format!("{}{pattern}", literal(start))
}

fn joined(endings: &[&str]) -> String {
    let all = BTreeSet::from_iter(endings.iter().flat_map(|list| list.split(',')));
    Vec::from_iter(all).join(",")
}

/// For a file, or a folder with a closing slash, that lies beside a package's code.
fn is_documentation(path: &str) -> bool {
    let name = path
        .trim_end_matches('/')
        .rsplit('/')
        .next()
        .unwrap_or(path);
    if path.ends_with('/') {
        return DOCUMENT_FOLDERS.contains(&name);
    }
    let ending = name.rsplit('.').next().unwrap_or(name);
    DOCUMENT_ENDINGS.contains(&ending) || DOCUMENT_NAMES.iter().any(|start| name.starts_with(start))
}

impl<'a> Package<'a> {
    pub fn new(ecosystem: &'static Ecosystem, folder: Folder<'a>) -> Self {
        Self {
            ecosystem,
            folder,
            name: None,
            uses: BTreeSet::new(),
            checks: Vec::new(),
            left_out: Vec::new(),
        }
    }

    /// Says whose check it is, as far as that is needed to tell it from the others.
    pub fn name_for(&self, check: &Check, all: &[Self]) -> String {
        let checked = || all.iter().filter(|other| !other.checks.is_empty());
        let has_namesake = checked()
            .any(|other| other.folder != self.folder && other.folder.name() == self.folder.name());
        let shares_folder =
            checked().any(|other| other.folder == self.folder && other.ecosystem != self.ecosystem);
        let parts = [
            if has_namesake {
                self.folder.path()
            } else {
                self.folder.name()
            },
            if shares_folder {
                self.ecosystem.name
            } else {
                ""
            },
            &check.name,
        ];
        let name = parts.join("-");
        let words = name.split(|sign: char| !sign.is_alphanumeric() && sign != '_');
        let name = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
        lanelog_events::text::clip(&name, 90)
    }

    pub fn paths_for(&self, check: &Check, all: &[Self]) -> Vec<String> {
        let Ecosystem {
            sources, settings, ..
        } = self.ecosystem;
        if check.takes_files() {
            return vec![below(self.folder, sources)];
        }
        if check.role == Role::Test {
            return self.all_but_documentation(all);
        }
        let endings = joined(&[sources, settings]);
        let used = self.used_folders(all);
        let mut paths: Vec<String> = used.iter().map(|folder| below(*folder, &endings)).collect();
        let above = self
            .folder
            .and_above()
            .filter(|folder| !used.iter().any(|used| used.holds(*folder)));
        let has_files = |folder: &Folder| folder.files().any(|file| !file.contains('/'));
        paths.extend(
            above
                .filter(has_files)
                .map(|folder| directly_in(folder, &any_file(&endings))),
        );
        paths
    }

    /// Its own folder and those of the packages that it uses, however indirectly.
    fn used_folders(&self, all: &[Self]) -> Vec<Folder<'a>> {
        let mut used = vec![self];
        let mut next = 0;
        while let Some(user) = used.get(next).copied() {
            for other in all.iter().filter(|other| other.ecosystem == self.ecosystem) {
                let is_used = other
                    .name
                    .as_ref()
                    .is_some_and(|name| user.uses.contains(name));
                if is_used && used.iter().all(|known| known.folder != other.folder) {
                    used.push(other);
                }
            }
            next += 1;
        }
        let folders: Vec<Folder> = used.iter().map(|package| package.folder).collect();
        let is_outermost = |folder: &Folder| !folders.iter().any(|outer| outer.is_above(*folder));
        folders.iter().copied().filter(is_outermost).collect()
    }

    /// Tests can depend on anything, so this leaves out only documentation and unrelated packages.
    /// Folders are named whole, so that a new fixture of any kind counts.
    fn all_but_documentation(&self, all: &[Self]) -> Vec<String> {
        let top = self.folder.top();
        let used = self.used_folders(all);
        let is_unrelated = |folder: &Folder| {
            !used
                .iter()
                .any(|used| used.holds(*folder) || folder.holds(*used))
        };
        let folders = all.iter().map(|package| package.folder);
        let unrelated: Vec<&str> = folders.filter(is_unrelated).map(Folder::prefix).collect();

        let endings = joined(&[
            self.ecosystem.sources,
            self.ecosystem.settings,
            DATA_ENDINGS,
        ]);
        let mut paths = vec![any_file(&endings), directly_in(top, ".*")];
        if !unrelated.is_empty() {
            paths[0] = directly_in(top, &paths[0]);
        }
        let covered = PathMatcher::of(&paths);
        let mut entries = BTreeSet::new();
        for file in top.files().filter(|file| !file.starts_with('.')) {
            if unrelated.iter().any(|prefix| file.starts_with(prefix)) {
                continue;
            }
            let mut around = file.match_indices('/').map(|(slash, _)| &file[..=slash]);
            let widest =
                around.find(|folder| !unrelated.iter().any(|prefix| prefix.starts_with(folder)));
            match widest {
                Some(folder) => entries.insert(folder),
                None if covered.matches(&RepoPath::new(file)) => continue,
                None => entries.insert(file),
            };
        }
        entries.retain(|entry| !is_documentation(entry));
        paths.extend(
            entries
                .iter()
                .map(|entry| literal(entry.trim_end_matches('/'))),
        );
        paths
    }
}

//! Matches the paths in a report, which may come from a CI machine or a container, to this
//! repository.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use lanelog_events::RepoPath;
use lanelog_system::files::{OnDisk, native, read_cited};
use lanelog_system::git::Repo;

use super::{Base, Cited};

/// A relative path without `.` and `..`, unless it leads out of its folder.
pub fn inside(path: &str) -> Option<RepoPath> {
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." {
            parts.pop()?;
        } else {
            parts.push(part);
        }
    }
    let joined = if parts.is_empty() {
        ".".to_owned()
    } else {
        parts.join("/")
    };
    (!path.starts_with('/') && !path.contains('\0')).then(|| RepoPath::new(&joined))
}

/// With `/` between its parts, and starting with one if it is absolute.
/// `None` for an address that is no file.
fn plain(spelled: &str) -> Option<String> {
    let path = spelled
        .strip_prefix("file://")
        .or(spelled.strip_prefix("file:"))
        .unwrap_or(spelled);
    let has_drive = match path.trim_start_matches('/').as_bytes() {
        [letter, b':', b'/' | b'\\', ..] => letter.is_ascii_alphabetic(),
        _ => false,
    };
    match path {
        _ if has_drive => Some(format!(
            "/{}",
            path.trim_start_matches('/').replace('\\', "/")
        )),
        _ if path.contains("://") => None,
        _ => Some(path.to_owned()),
    }
}

pub struct Locator<'a> {
    pub repo: &'a Repo,
    /// The folder that the command was given in, where the scan may have run too.
    pub directory: Option<RepoPath>,
    /// A folder of copies, which stands for the root.
    pub mirror: Option<PathBuf>,
}

impl Locator<'_> {
    fn exists(&self, path: &RepoPath) -> bool {
        self.repo.root.join(native(path)).symlink_metadata().is_ok()
    }

    /// Where each path lies in the repository. One that lies outside it has no entry.
    pub fn locate<'c>(&self, cited: &BTreeSet<&'c Cited>) -> BTreeMap<&'c Cited, RepoPath> {
        let has_modules = cited
            .iter()
            .any(|cited| matches!(cited.base, Base::GoModule(_)));
        let modules = if has_modules {
            self.go_modules()
        } else {
            BTreeMap::new()
        };
        let mut located = BTreeMap::new();
        let mut foreign = Vec::new();
        for cited in cited {
            let Some(path) = plain(&cited.spelled) else {
                continue;
            };
            let base = match &cited.base {
                Base::Folder(folder) => plain(folder),
                Base::GoModule(module) => modules.get(module).cloned(),
                Base::Unknown => None,
            };
            // trivy names a scanned file as its own base.
            let joined = base.filter(|_| !path.starts_with('/')).map(|base| {
                if base.ends_with(&format!("/{path}")) {
                    base
                } else {
                    format!("{base}/{path}")
                }
            });
            let spellings: Vec<String> = joined
                .into_iter()
                .chain([path.replace('\\', "/"), path])
                .collect();
            let local: Vec<RepoPath> = spellings
                .iter()
                .flat_map(|spelling| self.local(spelling))
                .collect();
            let is_foreign = spellings[0].starts_with('/') && self.local(&spellings[0]).is_empty();
            match local.iter().find(|path| self.exists(path)) {
                Some(path) if !is_foreign => drop(located.insert(*cited, path.clone())),
                found => {
                    located.extend(found.or(local.first()).map(|path| (*cited, path.clone())));
                    foreign.extend(
                        spellings
                            .into_iter()
                            .next()
                            .filter(|_| is_foreign)
                            .map(|spelling| (*cited, spelling)),
                    );
                }
            }
        }
        located.extend(self.match_foreign(&foreign));
        located
    }

    /// What a path could mean on this machine.
    fn local(&self, path: &str) -> Vec<RepoPath> {
        if !path.starts_with('/') {
            let from_directory = self
                .directory
                .as_ref()
                .and_then(|directory| inside(&format!("{}/{path}", directory.as_str())));
            return inside(path).into_iter().chain(from_directory).collect();
        }
        let roots = self.mirror.iter().chain([&self.repo.root]);
        roots
            .filter_map(|root| inside(Path::new(path).strip_prefix(root).ok()?.to_str()?))
            .take(1)
            .collect()
    }

    /// Finds the folder that was the root on the other machine: the one under which most cited
    /// files exist here.
    fn match_foreign<'c>(&self, foreign: &[(&'c Cited, String)]) -> Vec<(&'c Cited, RepoPath)> {
        let splits = |path: &'_ str| {
            path.match_indices('/')
                .map(|(at, _)| at + 1)
                .take(64)
                .collect::<Vec<_>>()
        };
        let former = if foreign.is_empty() {
            BTreeSet::new()
        } else {
            self.former_paths()
        };
        let mut votes: BTreeMap<&str, (usize, usize)> = BTreeMap::new();
        for (_, path) in foreign {
            for at in splits(path) {
                let Some(rest) = inside(&path[at..]).filter(|rest| rest.as_str() != ".") else {
                    continue;
                };
                let has_folder = || {
                    rest.as_str()
                        .rsplit_once('/')
                        .is_some_and(|(folder, _)| self.exists(&RepoPath::new(folder)))
                };
                if self.exists(&rest) || former.contains(&rest) {
                    votes.entry(&path[..at]).or_default().0 += 1;
                } else if has_folder() {
                    votes.entry(&path[..at]).or_default().1 += 1;
                }
            }
        }
        let under_best_root = |(cited, path): &(&'c Cited, String)| {
            let roots = splits(path)
                .into_iter()
                .rev()
                .filter_map(|at| Some((votes.get(&path[..at])?, at)));
            let (_, at) = roots.max_by_key(|(votes, _)| **votes)?;
            Some((*cited, inside(&path[at..])?))
        };
        foreign.iter().filter_map(under_best_root).collect()
    }

    /// The files that were deleted lately, which an older report may still cite.
    fn former_paths(&self) -> BTreeSet<RepoPath> {
        let deleted = ["-z", "--name-only", "--no-renames", "--diff-filter=D"];
        let commands = [
            &[
                "log",
                "--format=",
                "--no-show-signature",
                "--since=90.days",
                "-n500",
            ][..],
            &["diff-index", "HEAD"],
        ];
        commands
            .iter()
            .flat_map(|command| self.repo.paths(&[command, &deleted[..]].concat()))
            .flatten()
            .collect()
    }

    /// Each Go module's folder, by the module's name.
    fn go_modules(&self) -> BTreeMap<String, String> {
        let files = self.repo.paths(&[
            "ls-files",
            "-z",
            "--cached",
            "--others",
            "--exclude-standard",
            "--",
            "go.mod",
            "*/go.mod",
        ]);
        let module = |path: RepoPath| {
            let OnDisk::File { bytes, .. } = read_cited(&self.repo.root, &path) else {
                return None;
            };
            let text = lanelog_system::files::decode(&bytes);
            let name = text.lines().find_map(|line| {
                line.trim()
                    .strip_prefix("module ")?
                    .split_whitespace()
                    .next()
            })?;
            Some((
                name.trim_matches('"').to_owned(),
                path.as_str()
                    .rsplit_once('/')
                    .map_or(".", |(folder, _)| folder)
                    .to_owned(),
            ))
        };
        files
            .unwrap_or_default()
            .into_iter()
            .filter_map(module)
            .collect()
    }
}

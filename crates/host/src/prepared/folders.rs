//! Folders of dependencies: copied, pointed at another tree, and sealed so that an edit shows.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Component, Path, PathBuf};

use lanelog_events::Digest;
use lanelog_system::files::below;
use lanelog_system::parallel;
use serde::{Deserialize, Serialize};

/// A script or a note that names its own place is no larger than this.
const LARGEST_MOVABLE: u64 = 256 << 10;
const CACHES: &[&str] = &[
    "__pycache__",
    ".cache",
    ".vite",
    ".vite-temp",
    ".vitest",
    ".tmp",
];
/// The hidden folders of `node_modules` that hold packages. Tools keep their notes in the others.
const PACKAGE_STORES: &[&str] = &[".bin", ".pnpm", ".bun", ".store"];

pub(super) struct Entry {
    pub path: PathBuf,
    pub found: Metadata,
}

fn is_named(path: Option<&Path>, names: &[&str]) -> bool {
    path.and_then(Path::file_name)
        .is_some_and(|name| names.iter().any(|known| name == *known))
}

/// All in a folder but its caches, each folder before what is in it. No link is followed.
pub(super) fn walk(top: &Path) -> Vec<Entry> {
    let list = |folder: &PathBuf| {
        let entry = |entry: fs::DirEntry| {
            Some(Entry {
                found: entry.metadata().ok()?,
                path: entry.path(),
            })
        };
        let entries = fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(entry);
        let is_cache = |entry: &Entry| {
            is_named(Some(&entry.path), &CACHES[..1])
                || (is_named(Some(folder), &["node_modules"])
                    && is_named(Some(&entry.path), CACHES))
        };
        let mut entries: Vec<Entry> = entries.filter(|entry| !is_cache(entry)).collect();
        entries.sort_unstable_by(|one, other| one.path.as_os_str().cmp(other.path.as_os_str()));
        entries
    };
    let mut all = Vec::new();
    let mut level = vec![top.to_owned()];
    while !level.is_empty() {
        let entries: Vec<Entry> = parallel::map(&level, list).into_iter().flatten().collect();
        level = entries
            .iter()
            .filter(|entry| entry.found.is_dir())
            .map(|entry| entry.path.clone())
            .collect();
        all.extend(entries);
    }
    all
}

/// The folder of this name in a tree, if it is a real one.
pub(super) fn real_folder(root: &Path, folder: &Path) -> Option<PathBuf> {
    below(root, folder).filter(|place| place.is_dir() && !place.is_symlink())
}

impl Entry {
    /// Whether an installer may have written an absolute path into it.
    fn is_movable(&self) -> bool {
        let holder = self.path.parent();
        let is_in_place = is_named(holder, &[".bin", "site-packages", "node_modules"])
            || is_named(
                Some(&self.path),
                &["pyvenv.cfg", "direct_url.json", "entry_points.txt"],
            )
            || (is_named(holder, &["bin"])
                && holder.is_some_and(|bin| bin.with_file_name("pyvenv.cfg").exists()));
        self.found.is_file() && self.found.len() <= LARGEST_MOVABLE && is_in_place
    }

    /// Package managers rewrite their receipts, and generators their output, on a mere run.
    fn is_sealed(&self, top: &Path) -> bool {
        let inner = self.path.strip_prefix(top).unwrap_or(&self.path);
        let first = inner.iter().next().unwrap_or_default().to_string_lossy();
        let is_note = first.starts_with('.') && !PACKAGE_STORES.contains(&&*first);
        let is_receipt = inner
            .iter()
            .any(|part| part.as_encoded_bytes().ends_with(b".dist-info"))
            && !is_named(Some(&self.path), &["entry_points.txt"]);
        !self.found.is_dir() && !is_note && !is_receipt
    }
}

/// Old places and their new ones. The first that fits counts.
pub(super) struct Moves<'a>(pub Vec<(&'a Path, &'a Path)>);

impl Moves<'_> {
    fn of_path(&self, path: &Path) -> Option<PathBuf> {
        self.0
            .iter()
            .find_map(|(old, new)| Some(new.join(path.strip_prefix(old).ok()?)))
    }

    fn of_text(&self, text: &str) -> String {
        let goes_on = |rest: &str| {
            rest.starts_with(|next: char| next.is_alphanumeric() || "-_.".contains(next))
        };
        let mut moved = String::new();
        let mut rest = text;
        while let Some(slash) = rest.find('/') {
            moved += &rest[..slash];
            rest = &rest[slash..];
            let found = self.0.iter().find_map(|(old, new)| {
                let after = rest
                    .strip_prefix(old.to_str()?)
                    .filter(|after| !goes_on(after))?;
                Some((new.to_str()?, after))
            });
            let (part, after) = found.unwrap_or(rest.split_at(1));
            moved += part;
            rest = after;
        }
        moved + rest
    }

    /// Points one file or link at the new places.
    pub fn apply(&self, path: &Path) -> io::Result<()> {
        if let Ok(target) = fs::read_link(path) {
            let Some(moved) = self.of_path(&target) else {
                return Ok(());
            };
            fs::remove_file(path)?;
            return symlink(moved, path);
        }
        let Ok(text) = String::from_utf8(fs::read(path)?) else {
            return Ok(());
        };
        let moved = self.of_text(&text);
        if moved == text {
            return Ok(());
        }
        // A new file, since this one may be a hard link into a package cache.
        let permissions = fs::metadata(path)?.permissions();
        fs::remove_file(path)?;
        fs::write(path, runnable(moved))?;
        fs::set_permissions(path, permissions)
    }
}

/// The kernel would end the interpreter's path at a space. The environment is first on the PATH.
fn runnable(script: String) -> String {
    match script.split_once('\n') {
        Some((first, rest))
            if first.starts_with("#!") && first.contains("/bin/python") && first.contains(' ') =>
        {
            format!("#!/usr/bin/env python\n{rest}")
        }
        _ => script,
    }
}

/// Where a link leads, without looking at the disk.
fn destination(link: &Path, target: &Path) -> PathBuf {
    let mut place = link.parent().unwrap_or(link).to_owned();
    for part in target.components() {
        match part {
            Component::ParentDir => drop(place.pop()),
            part => place.push(part),
        }
    }
    place
}

/// Copies a folder of the person's. The system shares blocks where it can, and never a file.
pub(super) fn copy(source: &Path, place: &Path, moves: &Moves) -> io::Result<()> {
    let entries = walk(source);
    let place_of =
        |entry: &Entry| place.join(entry.path.strip_prefix(source).unwrap_or(&entry.path));
    fs::create_dir_all(place)?;
    for entry in entries.iter().filter(|entry| entry.found.is_dir()) {
        fs::create_dir(place_of(entry))?;
    }
    let copy_one = |entry: &Entry| {
        let copy = place_of(entry);
        if entry.found.is_symlink() {
            let target = fs::read_link(&entry.path)?;
            let old = destination(&entry.path, &target);
            let new = moves.of_path(&old).unwrap_or(old);
            symlink(
                if destination(&copy, &target) == new {
                    target
                } else {
                    new
                },
                &copy,
            )?;
        } else if entry.found.is_file() {
            fs::copy(&entry.path, &copy)?;
            if entry.is_movable() {
                moves.apply(&copy)?;
            }
        }
        Ok(())
    };
    parallel::map(&entries, copy_one).into_iter().collect()
}

/// Keeps a folder out of the change, whatever the repository ignores.
pub(super) fn hide_from_git(folder: &Path) -> io::Result<()> {
    match fs::File::create_new(folder.join(".gitignore")) {
        Ok(mut file) => io::Write::write_all(&mut file, b"*\n"),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        Err(error) => Err(error),
    }
}

/// How some folders stand. It stays the same when they move to another tree.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Seal {
    pub digest: Digest,
    /// The files and links that name the tree's root, relative to that.
    pub movable: Vec<PathBuf>,
}

impl Seal {
    pub fn of(root: &Path, folders: &[PathBuf]) -> Self {
        let placeless = Moves(vec![(root, Path::new("/"))]);
        let mut sealed = Vec::new();
        let mut movable = Vec::new();
        for top in folders
            .iter()
            .filter_map(|folder| real_folder(root, folder))
        {
            for entry in walk(&top) {
                let relative = entry.path.strip_prefix(root).unwrap_or(&entry.path);
                let text = if entry.found.is_symlink() {
                    fs::read_link(&entry.path)
                        .ok()
                        .map(|target| target.to_string_lossy().into_owned())
                } else if entry.is_movable() {
                    fs::read_to_string(&entry.path).ok()
                } else {
                    None
                };
                let content = text.as_deref().map(|text| placeless.of_text(text));
                if content != text && relative.to_str().is_some() {
                    movable.push(relative.to_owned());
                }
                if entry.is_sealed(&top) {
                    sealed.extend(relative.as_os_str().as_encoded_bytes());
                    // No process can set the time of a change.
                    let changed =
                        [entry.found.ctime(), entry.found.ctime_nsec()].map(i64::to_le_bytes);
                    sealed.extend(
                        content
                            .as_ref()
                            .map_or(changed.as_flattened(), String::as_bytes),
                    );
                }
            }
        }
        Self {
            digest: Digest::of(&sealed),
            movable,
        }
    }
}

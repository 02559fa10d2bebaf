//! All that a working tree holds, to be compared byte for byte.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use lanelog_events::Digest;

use super::Repo;

/// Each file's mode, and its content or its link's target.
pub type Files = BTreeMap<PathBuf, (u32, Digest)>;

fn gather(root: &Path, folder: &Path, files: &mut Files) {
    for entry in fs::read_dir(folder).unwrap() {
        let place = entry.unwrap().path();
        let found = place.symlink_metadata().unwrap();
        if found.is_dir() {
            if !place.ends_with(".git") {
                gather(root, &place, files);
            }
            continue;
        }
        let content = match fs::read_link(&place) {
            Ok(target) => target.into_os_string().into_encoded_bytes(),
            Err(_) => fs::read(&place).unwrap(),
        };
        let path = place.strip_prefix(root).unwrap().to_owned();
        files.insert(path, (found.mode(), Digest::of(&content)));
    }
}

impl Repo {
    pub fn files(&self) -> Files {
        let mut files = Files::new();
        gather(&self.root, &self.root, &mut files);
        files
    }

    /// Git's own files: the index, the references, the stash and the objects.
    pub fn git_files(&self) -> Files {
        let folder = self.root.join(".git");
        let mut files = Files::new();
        gather(&folder, &folder, &mut files);
        files.retain(|path, _| !path.to_string_lossy().starts_with("lanelog"));
        files
    }
}

/// Numbers that look random, and are the same for the same seed.
pub struct Dice {
    seed: u32,
    throws: u32,
}

impl Dice {
    pub fn new(seed: u32) -> Self {
        Self { seed, throws: 0 }
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.throws += 1;
        Digest::of_value(&(self.seed, self.throws)).short() as usize % bound
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }
}

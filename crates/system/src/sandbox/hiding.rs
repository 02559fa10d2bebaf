//! Keeps a few folders from being read. Landlock can only allow, so all else is listed.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Hidden {
    /// With no link in their paths.
    pub folders: Vec<PathBuf>,
    /// The places in them that stay readable.
    pub but_for: Vec<PathBuf>,
}

impl Hidden {
    /// The places that are readable, with all below them.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub(super) fn readable(&self) -> Vec<PathBuf> {
        let above: BTreeSet<&Path> = self
            .folders
            .iter()
            .flat_map(|folder| folder.ancestors().skip(1))
            .collect();
        let is_apart = |place: &PathBuf| {
            !above.contains(place.as_path())
                && self.folders.iter().all(|folder| !place.starts_with(folder))
        };
        let entries = above.iter().flat_map(fs::read_dir).flatten().flatten();
        let beside = entries.map(|entry| entry.path()).filter(is_apart);
        // To allow a link is to allow what it leads to.
        beside
            .chain(self.but_for.clone())
            .filter(|place| !place.is_symlink())
            .collect()
    }
}

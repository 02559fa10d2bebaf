//! Keeps a personal hook file out of git, through the repository's own `info/exclude`.

use std::path::Path;

use super::Repo;
use crate::Result;
use crate::files::{read_settings, write_whole};

impl Repo {
    pub fn set_excluded(&self, path: &Path, is_excluded: bool) -> Result<()> {
        let list = self.common_dir.join("info/exclude");
        let entry = format!(
            "# a personal hook, from `lanelog init`\n/{}\n",
            self.shown(path)
        );
        let before = read_settings(&list)?.unwrap_or_default();
        let mut after = before.replace(&entry, "");
        if is_excluded {
            after += if after.is_empty() || after.ends_with('\n') {
                ""
            } else {
                "\n"
            };
            after += &entry;
        }
        if after.len() == before.len() {
            Ok(())
        } else {
            write_whole(&list, &after, 0o644)
        }
    }
}

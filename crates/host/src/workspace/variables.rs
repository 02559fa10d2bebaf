//! Files such as `.env`, which no gate reads since git ignores them, and which programs load.

use std::fs;
use std::os::unix::ffi::OsStrExt;

use lanelog_events::RepoPath;
use lanelog_scan::secrets::is_file_of_variables;
use lanelog_system::files::{native, read_settings};

use super::Workspace;

impl Workspace {
    /// For words that may quote one of their values. It starts no process.
    pub fn learn_variables_at_root(&self) {
        let entries = fs::read_dir(self.root()).into_iter().flatten().flatten();
        self.learn_variables(
            entries.map(|entry| RepoPath::from_bytes(entry.file_name().as_bytes())),
        );
    }

    /// For a program that may print one. Folders that are wholly ignored are not entered.
    pub fn learn_all_variables(&self) {
        let ignored = [
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--directory",
        ];
        self.learn_variables(self.repo.paths(&ignored).unwrap_or_default().into_iter());
    }

    fn learn_variables(&self, paths: impl Iterator<Item = RepoPath>) {
        for path in paths.filter(is_file_of_variables) {
            let file = self.root().join(native(&path));
            // Password managers serve such files through pipes, which must not be opened.
            if file.is_file()
                && let Ok(Some(text)) = read_settings(&file)
            {
                self.redactor.study_variables(&text);
            }
        }
    }
}

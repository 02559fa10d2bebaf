//! Files that git stores in another form than people see, as with LFS or git-crypt.

use std::collections::HashMap;
use std::io::{BufRead, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use lanelog_events::RepoPath;

use super::dialogue::Dialogue;
use super::{Repo, Running, failure};
use crate::Result;
use crate::files::{LARGEST_FILE, OnDisk, TOO_LARGE, native, read_entry};

/// A gate must not wait for a download, so LFS is given a server that is not there.
const NO_DOWNLOADS: &str = "lfs.url=file:///dev/null";

#[derive(Default)]
pub(super) struct Filters {
    /// Whether each file of attributes has the word. Git is asked only where one does.
    names_filter: HashMap<PathBuf, bool>,
    attributes: Option<Dialogue>,
}

impl Filters {
    pub fn apply_to(&mut self, repo: &Repo, path: &RepoPath) -> Result<bool> {
        let path = native(path);
        let in_folder = |folder: &Path| repo.root.join(folder).join(".gitattributes");
        let mut files = path
            .ancestors()
            .skip(1)
            .map(in_folder)
            .chain([repo.common_dir.join("info/attributes")]);
        let has_word = |file: &PathBuf| {
            read_entry(file)
                .bytes()
                .is_some_and(|text| String::from_utf8_lossy(text).contains("filter"))
        };
        if !files.any(|file| *self.names_filter.entry(file).or_insert_with_key(has_word)) {
            return Ok(false);
        }
        let dialogue = Dialogue::in_slot(
            &mut self.attributes,
            repo,
            &["check-attr", "-z", "--stdin", "filter"],
        )?;
        let answers = dialogue.ask(&[b"./", path.as_os_str().as_bytes(), b"\0"].concat())?;
        // The path, the attribute's name, and its value.
        let mut field = Vec::new();
        for _ in 0..3 {
            field.clear();
            answers.read_until(0, &mut field).map_err(failure)?;
        }
        Ok(!matches!(&field[..], b"unspecified\0" | b"unset\0" | b""))
    }
}

/// An object, by id or as `commit:path`, through the filter of this path.
pub(super) fn read_filtered(repo: &Repo, path: &RepoPath, name: &[u8]) -> Result<OnDisk> {
    let mut command = repo.command();
    command
        .args(["-c", NO_DOWNLOADS, "cat-file", "--filters", "--path"])
        .arg(native(path))
        .arg(std::ffi::OsStr::from_bytes(name))
        .env_remove("GIT_LFS_SKIP_SMUDGE")
        .stderr(std::process::Stdio::null());
    let mut running = Running::start(&mut command)?;
    let stdout = running.0.as_mut().and_then(|child| child.stdout.take());
    let mut bytes = Vec::new();
    stdout
        .expect("it was asked for")
        .take(LARGEST_FILE + 1)
        .read_to_end(&mut bytes)
        .map_err(failure)?;
    Ok(if bytes.len() as u64 > LARGEST_FILE {
        OnDisk::Unreadable(TOO_LARGE.to_owned())
    } else if running.finish().is_ok() {
        OnDisk::File {
            bytes,
            executable: false,
        }
    } else {
        OnDisk::Unreadable(
            "its git filter failed; for LFS, fetch it with `git lfs fetch`".to_owned(),
        )
    })
}

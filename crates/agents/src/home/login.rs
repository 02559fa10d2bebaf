//! A login file that a confined agent shares with the person.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::{fs, io};

use lanelog_system::files::{OnDisk, read_entry, write_whole};
use serde_json::Value;

pub(super) struct Login {
    /// The person's file, and the link to it.
    pub real: PathBuf,
    link: PathBuf,
    /// What it held when the agent started.
    before: Vec<u8>,
}

impl Login {
    /// `None` when the person has no login file.
    pub fn share(real: PathBuf, link: PathBuf) -> io::Result<Option<Self>> {
        let _ = fs::remove_file(&link);
        let Ok(before) = fs::read(&real) else {
            return Ok(None);
        };
        symlink(&real, &link)?;
        Ok(Some(Self { real, link, before }))
    }
}

/// An agent that refreshes its login by renaming a new file over the link has left the only valid
/// token here.
impl Drop for Login {
    fn drop(&mut self) {
        let Self { real, link, before } = self;
        let OnDisk::File { bytes, .. } = read_entry(link) else {
            return;
        };
        let keys = |bytes: &[u8]| {
            Some(std::collections::BTreeSet::from_iter(
                serde_json::from_slice::<Value>(bytes)
                    .ok()?
                    .as_object()?
                    .keys()
                    .cloned(),
            ))
        };
        if fs::read(&real).is_ok_and(|now| now == *before)
            && keys(before)
                .zip(keys(&bytes))
                .is_some_and(|(before, after)| before.is_subset(&after))
        {
            let _ = write_whole(real, bytes, 0o600);
        }
    }
}

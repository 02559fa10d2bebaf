//! The adapter's private copy of the granted files, kept from one question to the next.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::{fs, io};

use lanelog_events::RepoPath;
use lanelog_system::files::native;
use serde_json::{Value, json};

use super::Link;
use crate::provider::wire::{self, Code, Refusal, items};

const BLOBS_AT_ONCE: usize = 64;

/// Each file's blob id.
pub type Files = BTreeMap<String, String>;

pub struct Copy {
    pub root: PathBuf,
    present: Files,
    /// The blobs that were read for the question at hand.
    pub read: BTreeSet<String>,
}

impl Link {
    pub fn baseline_files(&mut self) -> Result<Files, Refusal> {
        let listing = self.call("workspace/listTree", json!({}))?;
        let file = |entry: &Value| {
            Some((
                entry["path"].as_str()?.to_owned(),
                entry["blobId"].as_str()?.to_owned(),
            ))
        };
        Ok(items(&listing["entries"])
            .filter(|entry| entry["kind"] == "file")
            .filter_map(file)
            .collect())
    }
}

impl Copy {
    pub fn new() -> io::Result<Self> {
        let root = std::env::temp_dir().join("workspace");
        fs::create_dir_all(&root).map(|()| Self {
            root,
            present: Files::new(),
            read: BTreeSet::new(),
        })
    }

    pub fn place(&self, path: &str) -> PathBuf {
        self.root.join(native(&RepoPath::new(path)))
    }

    /// A tool may have changed any of them, so the next question starts afresh.
    pub fn forget(&mut self) -> io::Result<()> {
        self.present.clear();
        fs::remove_dir_all(&self.root).and_then(|()| fs::create_dir(&self.root))
    }

    /// Makes the copy hold exactly these files.
    pub fn hold(&mut self, link: &mut Link, wanted: &Files) -> Result<(), Refusal> {
        for (path, _) in self
            .present
            .extract_if(.., |path, id| wanted.get(path) != Some(id))
            .collect::<Vec<_>>()
        {
            fs::remove_file(self.place(&path))?;
        }
        let missing = Vec::from_iter(
            wanted
                .iter()
                .filter(|(path, _)| !self.present.contains_key(*path)),
        );
        // A reply has a size limit, so a group that is refused is asked for one by one.
        // A file past that limit is left out.
        for group in missing
            .chunks(BLOBS_AT_ONCE)
            .filter(|group| self.fetch(link, group).is_err())
            .collect::<Vec<_>>()
        {
            group.chunks(1).try_for_each(|one| {
                self.fetch(link, one).or_else(|refusal| {
                    if refusal.0 == Code::BlobUnavailable {
                        Ok(())
                    } else {
                        Err(refusal)
                    }
                })
            })?;
        }
        Ok(())
    }

    pub fn has(&self, path: &str) -> bool {
        self.present.contains_key(path)
    }

    fn fetch(&mut self, link: &mut Link, files: &[(&String, &String)]) -> Result<(), Refusal> {
        let reply = link.call(
            "workspace/readBlob",
            json!({ "blobs": Vec::from_iter(files.iter().map(|(_, id)| id)) }),
        )?;
        for ((path, id), blob) in files.iter().zip(items(&reply["blobs"])) {
            let place = self.place(path);
            // A folder of the baseline may have become a file.
            let _ = fs::remove_dir_all(&place);
            fs::create_dir_all(place.parent().unwrap_or(&self.root))?;
            fs::write(place, wire::decode_blob(blob).unwrap_or_default())?;
            self.present.insert((*path).clone(), (*id).clone());
            self.read.insert((*id).clone());
        }
        Ok(())
    }
}

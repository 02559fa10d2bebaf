//! One question's window on a workspace.
//! It serves the provider's callbacks, under the permission cap.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use lanelog_engine::PathMatcher;
use lanelog_engine::provider::cap::Cap;
use lanelog_events::RepoPath;
use lanelog_system::files::OnDisk;
use lanelog_system::git::{Objects, Repo};
use serde_json::{Value, json};

use super::shown_tree::{ShownTree, Stored};
use super::wire::{self, Code, LONGEST_MESSAGE, Outcome, blob_id, strings, without_nulls};
use crate::Result;

/// All that an edit provider may upload for one plan.
const MOST_UPLOADED: usize = 256 << 20;

pub struct Window<'a> {
    repo: &'a Repo,
    pub shown: &'a ShownTree,
    pub cap: &'a Cap,
    objects: Objects<'a>,
    /// Only blobs at granted paths ever get in here.
    readable: HashMap<String, Stored>,
    /// The baseline's entries that have been hashed.
    listed: HashMap<RepoPath, Value>,
    is_all_listed: bool,
    pub served: BTreeSet<String>,
    pub denied: u32,
    /// Absent unless a plan was asked for.
    pub uploads: Option<BTreeMap<String, Arc<[u8]>>>,
}

impl<'a> Window<'a> {
    pub fn new(repo: &'a Repo, shown: &'a ShownTree, cap: &'a Cap) -> Self {
        Self {
            repo,
            shown,
            cap,
            objects: Objects::new(repo),
            readable: HashMap::new(),
            listed: HashMap::new(),
            is_all_listed: false,
            served: BTreeSet::new(),
            denied: 0,
            uploads: None,
        }
    }

    /// Its id and kind, unless it cannot be read.
    fn admit(&mut self, stored: &Stored) -> Result<Option<(String, &'static str)>> {
        let found = stored.read(self.repo, &mut self.objects)?;
        let Some(id) = found.bytes().map(blob_id) else {
            return Ok(None);
        };
        self.readable.insert(id.clone(), stored.clone());
        Ok(Some((
            id,
            if matches!(found, OnDisk::Symlink(_)) {
                "symlink"
            } else {
                "file"
            },
        )))
    }

    pub fn changeset(&mut self) -> Result<Value> {
        let mut changes = Vec::new();
        let cap = self.cap;
        let all = &self.shown.changes;
        for (path, change) in all.iter().filter(|(path, _)| cap.allows(path)) {
            // A file that comes from outside the grant, or whose old name is in use again, is
            // simply new.
            let from = change
                .from
                .as_ref()
                .filter(|from| cap.allows(from) && !all.contains_key(from));
            let before = change
                .before
                .as_ref()
                .filter(|_| from.is_some() == change.from.is_some());
            let mut id = |stored: Option<&Stored>| -> Result<_> {
                Ok(stored
                    .map(|stored| self.admit(stored))
                    .transpose()?
                    .flatten()
                    .map(|(id, _)| id))
            };
            let before = id(before)?;
            let after = id(change.after.as_ref())?;
            let kind = match (&before, &after) {
                (None, None) => continue,
                (None, _) => "create",
                (_, None) => "delete",
                _ if from.is_some() => "rename",
                _ => "modify",
            };
            let from = from.filter(|_| kind == "rename");
            changes.push(without_nulls(json!({
                "path": path,
                "kind": kind,
                "from": from,
                "before": before,
                "after": after,
            })));
        }
        Ok(json!({ "baseline": self.shown.baseline, "changes": changes }))
    }

    /// Every filter that is given must match.
    fn list(&mut self, params: &Value) -> Result<Vec<Value>> {
        let listing = self.shown.listing(self.repo)?;
        let cap = self.cap;
        let globs = params
            .get("globs")
            .map(|globs| PathMatcher::of(&Vec::from_iter(strings(globs).map(str::to_owned))));
        let files: Vec<(&RepoPath, &Stored)> = match params.get("paths") {
            Some(paths) => BTreeSet::from_iter(strings(paths).map(RepoPath::new))
                .iter()
                .filter_map(|path| listing.get_key_value(path))
                .collect(),
            None => listing.iter().collect(),
        };
        let mut entries = Vec::new();
        for (path, stored) in files.into_iter().filter(|(path, _)| {
            cap.allows(path) && globs.as_ref().is_none_or(|globs| globs.matches(path))
        }) {
            if !self.listed.contains_key(path) {
                let Some((id, kind)) = self.admit(stored)? else {
                    continue;
                };
                self.listed.insert(
                    path.clone(),
                    json!({ "path": path, "blobId": id, "kind": kind }),
                );
            }
            entries.push(self.listed[path].clone());
        }
        Ok(entries)
    }

    /// A hash that was never listed may still be that of a granted file, so the first such makes
    /// all of them known.
    pub fn may_read(&mut self, id: &str) -> Result<bool> {
        if self
            .uploads
            .as_ref()
            .is_some_and(|uploads| uploads.contains_key(id))
        {
            return Ok(true);
        }
        if !self.readable.contains_key(id) && !std::mem::replace(&mut self.is_all_listed, true) {
            self.list(&Value::Null)?;
        }
        Ok(self.readable.contains_key(id))
    }

    /// A blob that it may read, unless its file has changed since it was named.
    pub fn bytes(&mut self, id: &str) -> Result<Option<Vec<u8>>> {
        if let Some(uploaded) = self.uploads.as_ref().and_then(|uploads| uploads.get(id)) {
            return Ok(Some(uploaded.to_vec()));
        }
        let Some(stored) = self.readable.get(id) else {
            return Ok(None);
        };
        Ok(stored
            .read(self.repo, &mut self.objects)?
            .bytes()
            .filter(|bytes| blob_id(bytes) == id)
            .map(<[u8]>::to_vec))
    }

    /// A hash that exists outside the grant is refused just as one that does not exist.
    fn read(&mut self, ids: &Value) -> Outcome {
        let mut blobs = Vec::new();
        let mut size = 0;
        for id in strings(ids) {
            if !self.may_read(id)? {
                self.denied = self.denied.saturating_add(1);
                return Err(Code::ScopeDenied.because("that blob is at no path in the grant"));
            }
            let bytes = self
                .bytes(id)?
                .ok_or(Code::BlobUnavailable.because("its file has changed"))?;
            size += bytes.len() + id.len();
            if size > LONGEST_MESSAGE / 2 {
                return Err(
                    Code::BlobUnavailable.because("one reply holds at most 16 MiB of blobs")
                );
            }
            let mut blob = wire::encode_blob(&bytes);
            blob["id"] = id.into();
            blobs.push(blob);
        }
        self.served.extend(strings(ids).map(str::to_owned));
        Ok(json!({ "blobs": blobs }))
    }

    pub fn callback(&mut self, method: &str, params: &Value) -> Outcome {
        match method {
            "workspace/listTree" => {
                Ok(json!({ "entries": self.list(params)?, "truncated": false }))
            }
            "workspace/readBlob" => self.read(&params["blobs"]),
            "workspace/putBlob" => upload(
                self.uploads.as_mut().ok_or(
                    Code::ScopeDenied.because("only a plan that was asked for may upload"),
                )?,
                params,
            ),
            _ => Err(Code::UnknownMethod.because("the host has no such method")),
        }
    }
}

pub fn upload(uploads: &mut BTreeMap<String, Arc<[u8]>>, params: &Value) -> Outcome {
    let mut ids = Vec::new();
    let mut size = uploads.values().map(|bytes| bytes.len()).sum::<usize>();
    for blob in wire::items(&params["blobs"]) {
        let bytes = wire::decode_blob(blob)
            .ok_or(Code::InvalidParams.because("a blob needs `encoding` and `bytes`"))?;
        size += bytes.len();
        if size > MOST_UPLOADED {
            return Err(Code::BlobUnavailable.because("at most 256 MiB may be uploaded"));
        }
        let id = blob_id(&bytes);
        ids.push(id.clone());
        uploads.insert(id, bytes.into());
    }
    Ok(json!({ "ids": ids }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uploads_are_refused_once_they_add_up_to_the_limit() {
        let mebibyte = Arc::<[u8]>::from(vec![0; 1 << 20]);
        let mut uploads =
            BTreeMap::from_iter((0..255).map(|id| (id.to_string(), mebibyte.clone())));
        let mut put = |bytes: &[u8]| {
            upload(
                &mut uploads,
                &json!({ "blobs": [wire::encode_blob(bytes)] }),
            )
        };
        assert!(put(&vec![b'a'; 1 << 20]).is_ok());
        assert!(put(b"b").is_err());
        assert_eq!(uploads.len(), 256);
    }
}

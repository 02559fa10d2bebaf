//! Gates content that is not in the tree: an edit's result, or a changeset that a harness sends.

use std::collections::BTreeMap;
use std::sync::Arc;

use lanelog_asp::Comparison;
use lanelog_engine::provider::apply::is_in_tree;
use lanelog_events::{
    Audience, Body, CallSite, Change, ChangedFile, CheckMode, Content, Digest, Event, Fact,
    FileStatus, GateRequest, Millis, RepoPath, Scope, SecretsScanned, SessionKind, Settings,
    SettingsOrigin,
};
use lanelog_system::files::{OnDisk, read_cited};
use lanelog_system::git::{Objects, Repo};
use serde_json::Value;

use super::ProviderHandle;
use super::shown_tree::{FileChange, ShownTree, Stored};
use super::wire::{Code, Refusal, blob_id, items};
use crate::Result;
use crate::gate::{Survey, hits_brought};

pub enum Evaluation {
    /// The changeset is on a baseline that is no longer the host's.
    Stale,
    Gated(Vec<Event>),
}

impl Stored {
    /// Its bytes, where they are in memory.
    pub fn held(&self) -> Option<&[u8]> {
        if let Self::Bytes(bytes) = self {
            Some(bytes)
        } else {
            None
        }
    }
}

/// What a harness's changesets are made against: `HEAD`.
/// With `dirty`, the working tree, which plans are made against.
pub(crate) fn baseline(repo: &Repo, dirty: bool) -> Result<Value> {
    Ok(shown_baseline(repo, dirty)?.baseline)
}

fn shown_baseline(repo: &Repo, dirty: bool) -> Result<ShownTree> {
    if dirty {
        Ok(ShownTree::of_tree(repo, &repo.status()?))
    } else {
        Ok(ShownTree::at(repo.resolve("HEAD")?.as_ref(), None))
    }
}

impl ProviderHandle<'_> {
    pub(super) fn proposed_gate(&self, call_site: CallSite) -> Result<GateRequest> {
        let settings = Settings {
            checks: Vec::new(),
            checks_problem: None,
            scanners: Vec::new(),
            ..Settings::clone(&*self.workspace.settings()?)
        };
        Ok(GateRequest {
            actor: self.workspace.actor.clone(),
            audience: Audience::Person,
            call_site,
            scope: Scope::Proposed,
            checks: CheckMode::Off,
            fresh: false,
            confined: false,
            owned: None,
            settings: Fact::new(settings),
            origin: SettingsOrigin::WorkingTree,
            skip_reason: None,
            claim: None,
            snapshot: None,
            strict: false,
            is_prepared: false,
        })
    }

    /// All of its content is in memory.
    pub(super) fn survey_proposed(&self, shown: ShownTree) -> Result<Survey> {
        let mut files = Vec::new();
        let mut hits = Vec::new();
        for (
            path,
            FileChange {
                from,
                before,
                after,
            },
        ) in &shown.changes
        {
            let [before, after] =
                [before, after].map(|stored| stored.as_ref().and_then(Stored::held));
            let status = match (before, after, from) {
                (_, None, _) => FileStatus::Deleted,
                (.., Some(_)) => FileStatus::Renamed,
                (Some(_), ..) => FileStatus::Modified,
                (None, ..) => FileStatus::Added,
            };
            let content = after.map_or(Content::Absent, |bytes| Content::File(Digest::of(bytes)));
            files.push(ChangedFile {
                path: path.clone(),
                status,
                renamed_from: from.clone(),
                content,
            });
            hits.extend(hits_brought(
                self.workspace,
                path,
                before
                    .filter(|_| shown.comparison == Comparison::Introduced)
                    .unwrap_or_default(),
                after.unwrap_or_default(),
            ));
        }
        let head = self.workspace.repo.resolve("HEAD")?;
        let duration_ms = Millis(0);
        let change = Change {
            base: head.clone(),
            head,
            tree: Digest::of_value(&files),
            files: Fact::new(files),
            unstaged: Fact::default(),
            ignored_judges: Vec::new(),
            duration_ms,
        };
        let secrets = SecretsScanned {
            stashed: Vec::new(),
            hits: Fact::new(hits),
            unread: Vec::new(),
            duration_ms,
        };
        Ok(Survey {
            change,
            secrets,
            extent: Default::default(),
            tree: Default::default(),
            proposed: Some(shown),
        })
    }

    /// A changeset holds only ids. Their content is sought among the uploads, then at their path on
    /// disk, in the index and in `HEAD`.
    fn content(
        &self,
        objects: &mut Objects,
        uploads: &BTreeMap<String, Arc<[u8]>>,
        path: &RepoPath,
        id: &Value,
    ) -> std::result::Result<Option<Stored>, Refusal> {
        let Some(id) = id.as_str() else {
            return Ok(None);
        };
        let on_disk =
            if let OnDisk::File { bytes, .. } = read_cited(&self.workspace.repo.root, path) {
                Some(bytes)
            } else {
                None
            };
        let in_git = ["", "HEAD"].into_iter().filter_map(|revision| {
            objects
                .bytes(&[revision.as_bytes(), b":", &path.to_bytes()].concat())
                .ok()?
        });
        let found = uploads.get(id).cloned().or_else(|| {
            on_disk
                .into_iter()
                .chain(in_git)
                .find(|bytes| blob_id(bytes) == id)
                .map(Arc::from)
        });
        let missing = || {
            Code::BlobUnavailable.because(format!(
                "no version of {path} has that id; send its content with workspace/putBlob"
            ))
        };
        found
            .map(|bytes| Some(Stored::Bytes(bytes)))
            .ok_or_else(missing)
    }

    pub fn evaluate_changeset(
        &mut self,
        changeset: &Value,
        uploads: &BTreeMap<String, Arc<[u8]>>,
        call_site: CallSite,
        comparison: Comparison,
    ) -> std::result::Result<Evaluation, Refusal> {
        let is_dirty = changeset["baseline"].get("dirty").is_some();
        let mut shown = shown_baseline(&self.workspace.repo, is_dirty)?;
        shown.comparison = comparison;
        let invalid = |problem: &str| Code::InvalidChangeset.because(problem);
        if !changeset["changes"].is_array() || !changeset["baseline"]["rev"].is_string() {
            return Err(invalid(
                "a changeset has a `baseline` with a `rev`, and `changes`",
            ));
        }
        if ["rev", "dirty"]
            .iter()
            .any(|key| changeset["baseline"][key] != shown.baseline[key])
        {
            return Ok(Evaluation::Stale);
        }
        let mut objects = Objects::new(&self.workspace.repo);
        for change in items(&changeset["changes"]) {
            let path = |key: &str| {
                change[key]
                    .as_str()
                    .map(RepoPath::new)
                    .filter(is_in_tree)
                    .ok_or(invalid("a path must be relative, and stay in the tree"))
            };
            let from = (change["kind"] == "rename")
                .then(|| path("from"))
                .transpose()?;
            let path = path("path")?;
            let before = self.content(
                &mut objects,
                uploads,
                from.as_ref().unwrap_or(&path),
                &change["before"],
            )?;
            let after = self
                .content(&mut objects, uploads, &path, &change["after"])?
                .or(before.clone().filter(|_| from.is_some()));
            let fits = matches!(
                (change["kind"].as_str(), &before, &after),
                (Some("create"), None, Some(_))
                    | (Some("modify" | "rename"), Some(_), Some(_))
                    | (Some("delete"), Some(_), None)
            );
            if !fits
                || shown
                    .changes
                    .insert(
                        path,
                        FileChange {
                            from,
                            before,
                            after,
                        },
                    )
                    .is_some()
            {
                return Err(invalid(
                    "each path comes once, with the `before` and `after` that its `kind` needs",
                ));
            }
        }
        drop(objects);
        let inputs = vec![
            Body::SessionStarted(self.workspace.session_started(SessionKind::Gate)),
            Body::GateRequested(self.proposed_gate(call_site)?),
        ];
        let mut survey = self.survey_proposed(shown)?;
        let session = self.workspace.new_session()?;
        Ok(Evaluation::Gated(self.gate.carry(
            session,
            inputs,
            &mut survey,
        )?))
    }
}

//! Where an agent's work is measured from.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_engine::internal::{pin_with_blockers, turn_to_carry_on};
use lanelog_events::{
    ChangedFile, Content, Digest, Fact, Keyed, Pin, PinnedFile, RepoPath, Scope, Settings, Subject,
};
use lanelog_system::files::{OnDisk, native, read_entry};

use super::{StatusLook, Survey, survey};
use crate::Result;
use crate::recorder::Recorder;
use crate::runtime::now;
use crate::workspace::Workspace;

/// How many lines of the files already dirty a pin remembers, in all.
const PINNED_LINES: usize = 100_000;

pub(crate) struct Start {
    pub pin: Pin,
    /// Absent if the agent may have been at work already.
    pub tree: Option<Digest>,
    /// Those under which an earlier agent's work was judged, if some of it still stands.
    pub settings: Option<Fact<Settings>>,
    pub is_carrying_on: bool,
}

impl Start {
    pub fn from_pin(pin: Pin, tree: Option<Digest>) -> Self {
        Self {
            pin,
            tree,
            settings: None,
            is_carrying_on: false,
        }
    }

    /// The commits so far are not the agent's, but any dirty file may be.
    pub fn at_head(workspace: &Workspace) -> Result<Self> {
        let repo = &workspace.repo;
        let pin = Pin {
            head: repo.resolve("HEAD")?,
            reflog: repo.reflog_place()?,
            refs: Some(repo.pin_refs(now().instant().as_second())?),
            ..Pin::default()
        };
        Ok(Self::from_pin(pin, None))
    }

    /// Nothing in the worktree is the agent's yet.
    pub fn as_it_stands(workspace: &Workspace, look: &StatusLook) -> Result<Self> {
        let survey = survey(workspace, &Scope::WorkingTree, look)?;
        let pin = Pin {
            dirty: dirty_files(workspace, &survey),
            ..Self::at_head(workspace)?.pin
        };
        Ok(Self::from_pin(pin, Some(survey.change.tree)))
    }

    /// Takes on what an earlier agent left standing in the worktree.
    pub fn inherit(mut self, workspace: &Workspace, recorder: &mut Recorder) -> Result<Self> {
        let worktree = recorder.read_worktree(&workspace.worktree)?;
        let Some(unsettled) = &worktree.unsettled else {
            return Ok(self);
        };
        workspace.record().load(unsettled)?;
        let inherited = match turn_to_carry_on(unsettled, now()) {
            Some(cut_off) => {
                self.tree = cut_off.tree;
                self.is_carrying_on = true;
                Some(Pin::clone(&unsettled.pin))
            }
            None => {
                let scope = Scope::Conversation(unsettled.pin.clone());
                let seen = survey(workspace, &scope, &StatusLook::take(workspace)?)?;
                pin_with_blockers(unsettled, &self.pin, &seen.change, &seen.secrets)
            }
        };
        if let Some(pin) = inherited {
            self.pin = pin;
            let reloaded = worktree.reloaded.as_ref();
            if reloaded.is_none_or(|reloaded| reloaded.seq < unsettled.filed) {
                self.settings = Some(unsettled.settings.clone());
            }
        }
        self.pin.heir_of = Some(unsettled.filed);
        Ok(self)
    }
}

fn dirty_files(workspace: &Workspace, survey: &Survey) -> Vec<PinnedFile> {
    let mut secrets: BTreeMap<&RepoPath, Vec<Keyed>> = BTreeMap::new();
    for hit in survey.secrets.hits.iter() {
        if let (Some(place), Subject::Secret(Some(value))) = (&hit.row.place, &hit.row.subject) {
            secrets.entry(&place.path).or_default().push(value.digest);
        }
    }
    let mut room = PINNED_LINES;
    let pinned = |file: &ChangedFile| {
        let found = if room > 0 && file.content != Content::Absent {
            read_entry(&workspace.repo.root.join(native(&file.path)))
        } else {
            OnDisk::Missing
        };
        let content = lanelog_scan::lines::unmarked(found.bytes().unwrap_or_default());
        let lines = content
            .split(|byte| *byte == b'\n')
            .take(room)
            .map(|line| workspace.key.digest(line.trim_ascii()).short());
        let lines = Vec::from_iter(BTreeSet::from_iter(lines));
        room -= lines.len();
        PinnedFile {
            path: file.path.clone(),
            digest: file.content.digest(),
            secrets: secrets.remove(&file.path).unwrap_or_default(),
            lines,
        }
    };
    survey.change.files.iter().map(pinned).collect()
}

//! The change that a session's page shows: the diff of an approval, or one made from snapshots.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex};

use lanelog_events::store::BlobKind;
use lanelog_events::{Artifact, Digest, RepoPath};
use lanelog_host::Result;
use lanelog_host::client::internal::{DiffTurns, Turns};
use lanelog_scan::patch::{self, FilePatch};

use super::Visit;

const DIFFS_KEPT: usize = 6;

pub struct Change {
    /// The digest of its patch.
    pub id: Digest,
    pub patch: String,
    pub files: Vec<FilePatch>,
    /// The changed files that the patch lacks.
    pub absent: Vec<AbsentFile>,
    /// Some of it may be somebody else's work.
    pub is_origin_unknown: bool,
}

pub struct AbsentFile {
    pub path: RepoPath,
    /// Why it cannot be shown, where that is known.
    pub cause: Option<String>,
}

impl Change {
    fn new(id: Digest, patch: String, changed: &[RepoPath]) -> Self {
        let files = patch::files(&patch);
        let names = files
            .iter()
            .flat_map(|file| file.renamed_from.iter().chain([&file.path]));
        let names = BTreeSet::from_iter(names);
        // The patch is text, so it has a name that is not UTF-8 only in that form.
        let as_text = |path: &RepoPath| RepoPath::new(&patch::as_text(&path.to_bytes()));
        let is_absent = |path: &&RepoPath| !names.contains(path) && !names.contains(&as_text(path));
        let absent = changed.iter().filter(is_absent).map(|path| AbsentFile {
            path: path.clone(),
            cause: None,
        });
        Self {
            id,
            absent: absent.collect(),
            patch,
            files,
            is_origin_unknown: false,
        }
    }

    pub fn hunks(&self, file: &FilePatch) -> &str {
        &self.patch[file.hunks.clone()]
    }
}

/// Which diff to make from snapshots.
#[derive(Clone, PartialEq)]
pub struct DiffOrder {
    pub turns: Turns,
    pub only: Option<RepoPath>,
    /// How many edits those turns have on record. Absent while an agent may be making more.
    pub edits: Option<u32>,
}

/// Such a diff takes git some time, and each file that is opened asks for it again.
#[derive(Default)]
pub struct RecentDiffs(Mutex<VecDeque<(DiffOrder, Arc<Change>)>>);

impl RecentDiffs {
    fn find(&self, is_wanted: impl Fn(&DiffOrder, &Change) -> bool) -> Option<Arc<Change>> {
        let kept = self.0.lock().ok()?;
        let (_, change) = kept
            .iter()
            .find(|(order, change)| is_wanted(order, change))?;
        Some(change.clone())
    }

    pub fn with_id(&self, id: Digest) -> Option<Arc<Change>> {
        self.find(|_, change| change.id == id)
    }

    fn keep(&self, order: DiffOrder, change: Arc<Change>) {
        if let Ok(mut kept) = self.0.lock() {
            kept.retain(|(earlier, _)| *earlier != order);
            kept.push_front((order, change));
            kept.truncate(DIFFS_KEPT);
        }
    }
}

impl Visit {
    /// `None` if its text was purged, or left out of this record.
    pub fn change_of_approval(&self, artifact: &Artifact) -> Result<Option<Arc<Change>>> {
        let record = self.reader().record();
        record.load(artifact)?;
        let id = artifact.hash.0;
        let change = |bytes: Vec<u8>| Change::new(id, patch::as_text(&bytes), &artifact.files);
        Ok(record.blob(BlobKind::Text, &id)?.map(change).map(Arc::new))
    }

    pub fn change_from_snapshots(&self, order: DiffOrder) -> Result<Arc<Change>> {
        let is_still_true = |kept: &DiffOrder, _: &Change| *kept == order && order.edits.is_some();
        if let Some(change) = self.site.diffs.find(is_still_true) {
            return Ok(change);
        }
        let work = self.client()?.execute(DiffTurns {
            turns: order.turns,
            only: order.only.as_ref(),
        })?;
        let mut change = Change::new(Digest::of(work.diff.as_bytes()), work.diff, &work.files);
        change.is_origin_unknown = work.origin_unknown;
        for absent in &mut change.absent {
            let left_out = work.left_out.iter().find(|left| left.path == absent.path);
            absent.cause = left_out.map(|left| left.cause.clone());
        }
        let change = Arc::new(change);
        self.site.diffs.keep(order, change.clone());
        Ok(change)
    }
}

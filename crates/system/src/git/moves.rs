//! How `HEAD` got from one commit to another: by commits that were written here, and by moves that
//! brought other work in.

use std::collections::BTreeSet;

use lanelog_events::{Digest, HeadMove, Oid, SnapshotRef};

use super::Repo;
use super::reflog::{Listed, STEPS_READ, Step};
use crate::Result;

/// Each oldest first.
#[derive(Default)]
pub struct Moves {
    pub brought: Vec<HeadMove>,
    pub commits: Vec<Oid>,
}

impl Moves {
    /// Moves that follow each other are one, so a rebase brings only what its new base has.
    fn bring(&mut self, from: Option<Oid>, to: Option<Oid>) {
        match self.brought.last_mut() {
            Some(last) if last.to == from => last.to = to,
            _ => self.brought.push(HeadMove { from, to }),
        }
        self.brought.retain(|step| step.from != step.to);
    }
}

impl Listed {
    fn verb(&self) -> &str {
        self.action.split_once(": ").map_or("", |(verb, _)| verb)
    }

    fn is_within_rebase(&self) -> bool {
        let verb = self.verb();
        let is_rebase =
            verb.starts_with("rebase") || verb.starts_with("pull") && verb.ends_with(')');
        is_rebase && !verb.ends_with("(finish)") && !verb.ends_with("(abort)")
    }
}

impl Repo {
    /// Refers to a list of the files that differ from this commit, as things stand now.
    pub fn snapshot_ref(&self, list: Digest, head: Option<Oid>) -> SnapshotRef {
        SnapshotRef {
            list,
            head,
            merging: self.merging(),
            reflog_bytes: self.reflog_bytes(),
        }
    }

    /// The commits that hold the files of the stashes that were made since this second.
    pub fn stashed_since(&self, second: i64) -> Result<Vec<Oid>> {
        let stashes = self.reflog("refs/stash", STEPS_READ).into_iter();
        let recent = stashes.filter(|stash| stash.second >= second);
        self.parts_of(&Vec::from_iter(recent.map(|stash| stash.oid)))
    }

    fn merging(&self) -> Option<Oid> {
        let heads = std::fs::read_to_string(self.git_dir.join("MERGE_HEAD")).ok()?;
        let first = heads.lines().next()?;
        let is_oid = first.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_oid.then(|| Oid::new(first))
    }

    /// `second` is when `from` was taken. Where the reflog does not tell, all counts as brought in.
    pub fn moves(&self, from: &SnapshotRef, to: &SnapshotRef, second: i64) -> Result<Moves> {
        let mut moves = Moves::default();
        let mut head = from.head.clone();
        if from.head != to.head || from.reflog_bytes != to.reflog_bytes {
            let entries = self.reflog("HEAD", STEPS_READ);
            let steps = steps_since(&entries, from.head.as_ref(), second);
            let mut is_merged_already = from.merging.is_some();
            for step in steps.iter().rev() {
                let concludes_merge =
                    step.verb() == "commit (merge)" && std::mem::take(&mut is_merged_already);
                if !concludes_merge && !self.is_own_step(step, head.as_ref())? {
                    moves.bring(head.clone(), Some(step.oid.clone()));
                }
                head = Some(step.oid.clone());
            }
            // It may have left commits on another branch, and come back.
            let taken = self
                .steps_beyond(from.reflog_bytes)
                .clamp(steps.len(), entries.len());
            moves.commits = written(&entries[..taken]);
        }
        moves.bring(head, to.head.clone());
        if let (Some(head), Some(theirs)) = (&to.head, &to.merging)
            && to.merging != from.merging
        {
            let base = self.ask(&["merge-base", head.as_str(), theirs.as_str()])?;
            moves.brought.push(HeadMove {
                from: base.as_deref().map(Oid::new),
                to: Some(theirs.clone()),
            });
        }
        Ok(moves)
    }

    /// How many entries the reflog has gained since it had this size.
    fn steps_beyond(&self, bytes: Option<u64>) -> usize {
        let reflog = std::fs::read(self.git_dir.join("logs/HEAD")).unwrap_or_default();
        let gained = bytes.and_then(|bytes| reflog.get(bytes as usize..));
        memchr::memchr_iter(b'\n', gained.unwrap_or_default()).count()
    }

    /// To write a commit brings nothing in, and neither does going back to an older one.
    fn is_own_step(&self, step: &Listed, before: Option<&Oid>) -> Result<bool> {
        if let Some(before) = before.filter(|_| step.verb() == "reset") {
            return self.has_in_history(before, &step.oid);
        }
        Ok(step.step() == Step::Wrote
            && !step.is_within_rebase()
            && step.verb() != "commit (merge)")
    }
}

/// The steps since `HEAD` last rested on this commit, newest first.
fn steps_since<'a>(entries: &'a [Listed], head: Option<&Oid>, second: i64) -> &'a [Listed] {
    let is_start = |entry: &Listed| match head {
        Some(head) => entry.oid == *head && (entry.second < second || !entry.is_within_rebase()),
        None => entry.second < second,
    };
    match (entries.iter().position(is_start), head) {
        (Some(start), _) => &entries[..start],
        (None, None) => entries,
        (None, Some(_)) => &[],
    }
}

/// Of a commit that was amended or rebased, only the newest form.
fn written(steps: &[Listed]) -> Vec<Oid> {
    let writing = steps.iter().filter(|step| step.step() == Step::Wrote);
    let mut wanted = BTreeSet::from_iter(writing.map(|step| step.authorship));
    let newest = steps.iter().filter(|step| wanted.remove(&step.authorship));
    let mut commits = Vec::from_iter(newest.map(|step| step.oid.clone()));
    commits.reverse();
    commits
}

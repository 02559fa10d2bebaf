//! Finds the worktrees that `gc` may remove, and removes them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use lanelog_engine::internal::{Fate, Remains, fate_of_worktree};
use lanelog_events::store::Query;
use lanelog_events::{Body, EventType, RepoPath, RunTerms, Settled, Stage, Timestamp};
use lanelog_system::claim::Claim;
use lanelog_system::files::native;
use lanelog_system::git::Repo;

use super::gc::modified_at;
use crate::Result;
use crate::launcher::{Cutoff, Launcher};
use crate::workspace::Workspace;
use crate::worktree::{LooseFiles, Site};

/// A run in a worktree of its own, as the log has it.
struct Tenancy {
    site: Site,
    terms: RunTerms,
    settled: Option<Settled>,
    ended: Option<Timestamp>,
}

#[derive(Default)]
pub(crate) struct WorktreeSweep {
    removable: Vec<Site>,
    /// Those that would go but for some files.
    pub kept: Vec<(PathBuf, Vec<RepoPath>)>,
    /// Of the worktrees that a kill left, so that nobody takes one up meanwhile.
    claims: Vec<Claim>,
}

/// By their roots. Of two runs in one place, the later counts.
fn tenancies(workspace: &Workspace) -> Result<BTreeMap<PathBuf, Tenancy>> {
    let mut roots = BTreeMap::new();
    let mut tenancies = BTreeMap::new();
    let query = Query::of(&[
        EventType::RunRequested,
        EventType::Settled,
        EventType::Closed,
    ]);
    for event in workspace.record().events(query)? {
        let event = event?;
        if let Body::RunRequested(terms) = event.body {
            if let Some(site) = Site::of(&terms.workplace) {
                roots.retain(|_, root| *root != site.root);
                roots.insert(event.session, site.root.clone());
                let root = site.root.clone();
                tenancies.insert(
                    root,
                    Tenancy {
                        site,
                        terms,
                        settled: None,
                        ended: None,
                    },
                );
            }
            continue;
        }
        let Some(tenancy) = roots
            .get(&event.session)
            .and_then(|root| tenancies.get_mut(root))
        else {
            continue;
        };
        match event.body {
            Body::Settled(settled) => tenancy.settled = Some(settled),
            Body::Closed(closed) if closed.result.stage == Stage::Done => {
                tenancy.ended = Some(event.at);
                roots.remove(&event.session);
            }
            _ => {}
        }
    }
    Ok(tenancies)
}

impl Tenancy {
    fn fate(&self, workspace: &Workspace) -> Result<Fate> {
        let (Some(settled), Some(ended)) = (&self.settled, self.ended) else {
            return Ok(Fate::Keep);
        };
        if self.site.is_disposable(workspace) {
            return Ok(Fate::Remove);
        }
        if !self.site.root.is_dir() || self.site.root == workspace.repo.root {
            return Ok(Fate::Keep);
        }
        let repo = workspace.repo.at(&self.terms.workplace);
        if !repo.is_linked_here() || repo.git_dir.join("locked").exists() {
            return Ok(Fate::Keep);
        }
        workspace.record().load(&settled.files)?;
        workspace.record().load(&self.terms)?;
        // What cannot be looked into is kept.
        let remains = self.remains(workspace, &repo, settled, ended);
        Ok(remains.map_or(Fate::Keep, |remains| fate_of_worktree(settled, remains)))
    }

    fn remains(
        &self,
        workspace: &Workspace,
        repo: &Repo,
        settled: &Settled,
        ended: Timestamp,
    ) -> Result<Remains> {
        let is_merged = match (&settled.commit, workspace.repo.resolve("HEAD")?) {
            (Some(commit), Some(head)) => workspace.repo.has_in_history(&head, commit)?,
            _ => false,
        };
        let left_at = match (&settled.commit, &self.terms.workplace.berth) {
            (None, Some(berth)) => repo.resolve(&format!("refs/heads/{}", berth.branch))?,
            (commit, _) => commit.clone(),
        };
        let loose = LooseFiles {
            repo,
            settings: &self.terms.settings.worktree,
        };
        let mut only_here = loose.of_value(ended)?;
        let status = repo.status()?;
        // Setup's files were there before the run ended. Anything newer is a person's.
        for path in status.entries.into_keys() {
            if modified_at(&repo.root.join(native(&path))).is_none_or(|at| at > ended) {
                only_here.insert(path);
            }
        }
        Ok(Remains {
            is_merged,
            has_moved: status.head != left_at,
            only_here: only_here.into_iter().collect(),
        })
    }
}

impl WorktreeSweep {
    pub fn survey(workspace: &Workspace) -> Result<Self> {
        let mut sweep = Self::default();
        let mut unclaimed = Vec::new();
        for site in Site::all_disposable(workspace) {
            if let Some(claim) = site.try_claim(workspace)? {
                sweep.claims.push(claim);
                unclaimed.push(site);
            }
        }
        // Read after the claims were taken, since a maker lets go only once its run is on record.
        let tenancies = tenancies(workspace)?;
        for site in unclaimed {
            if !tenancies.contains_key(&site.root) {
                sweep.removable.push(site);
            }
        }
        for (root, tenancy) in tenancies {
            match tenancy.fate(workspace)? {
                Fate::Remove => sweep.removable.push(tenancy.site),
                Fate::KeepFor(files) => sweep.kept.push((root, files)),
                Fate::Keep => {}
            }
        }
        Ok(sweep)
    }

    pub fn roots(&self) -> Vec<PathBuf> {
        self.removable
            .iter()
            .map(|site| site.root.clone())
            .collect()
    }

    /// Removes those of `roots` that may still go. One that fails does not stop the others.
    pub fn remove(&self, workspace: &Workspace, roots: &[PathBuf]) -> Result<()> {
        let cutoff = Cutoff::default();
        let roots = BTreeSet::from_iter(roots);
        let mut outcome = Ok(());
        for site in self
            .removable
            .iter()
            .filter(|site| roots.contains(&site.root))
        {
            let declared = site.declare_disposable(workspace);
            let removed = declared.and_then(|()| site.clear(Launcher::new(workspace, &cutoff)));
            outcome = outcome.and(removed);
        }
        outcome
    }
}

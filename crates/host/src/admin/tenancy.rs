//! A run in a worktree of its own: what the log says of it, and what is left in that worktree.

use std::collections::BTreeMap;
use std::path::PathBuf;

use lanelog_engine::internal::{Commits, Fate, KeptFor, Remains, fate_of_worktree, why_in_use};
use lanelog_engine::run::Run;
use lanelog_events::store::Query;
use lanelog_events::{Body, EventType, Oid, RepoPath, SessionId, Settled, Timestamp};
use lanelog_system::files::native;
use lanelog_system::git::{Repo, Status};

use super::gc::modified_at;
use crate::recorder::{Observer, Recorder};
use crate::workspace::Workspace;
use crate::worktree::{LooseFiles, Site, copies};
use crate::{Error, ErrorCode, Result};

pub(super) struct Tenancy {
    pub session: SessionId,
    pub site: Site,
    pub run: Run,
    /// The newest, with its time.
    settled: Option<(Settled, Timestamp)>,
    /// The candidates that were built from its commit.
    candidates: Vec<Oid>,
}

/// The newest run in each place where a worktree is, or a part of one.
pub(super) fn tenancies(workspace: &Workspace) -> Result<Vec<Tenancy>> {
    let mut tenants: BTreeMap<PathBuf, (SessionId, Site)> = BTreeMap::new();
    let mut settlements = BTreeMap::new();
    let mut lanes_of_plan = BTreeMap::new();
    let mut candidates: BTreeMap<Oid, Vec<Oid>> = BTreeMap::new();
    let query = Query::of(&[
        EventType::RunRequested,
        EventType::Settled,
        EventType::CandidateRequested,
        EventType::LayerConcluded,
    ]);
    for event in workspace.record().events(query)? {
        let event = event?;
        match event.body {
            Body::RunRequested(terms) => {
                if let Some(site) = Site::of(&terms.workplace) {
                    tenants.insert(site.root.clone(), (event.session, site));
                }
            }
            Body::Settled(settled) => {
                settlements.insert(event.session, (settled, event.at));
            }
            Body::CandidateRequested(request) => {
                let commits = request.lanes.into_iter().filter_map(|(_, commit)| commit);
                lanes_of_plan.insert(request.plan, Vec::from_iter(commits.chain(request.merged)));
            }
            Body::LayerConcluded(concluded) => {
                for commit in lanes_of_plan.get(&concluded.plan).into_iter().flatten() {
                    let built = candidates.entry(commit.clone()).or_default();
                    built.extend(concluded.commit.clone());
                }
            }
            _ => {}
        }
    }

    let mut recorder = Recorder::open(&workspace.store, Observer::default())?;
    let mut tenancies = Vec::new();
    for (session, site) in tenants.into_values() {
        if !site.root.is_dir() && !site.is_disposable(workspace) {
            continue;
        }
        let known = recorder.read_session(session)?;
        let Some(run) = known.and_then(|known| known.run.as_deref()) else {
            continue;
        };
        workspace.record().load(run)?;
        // A run that has gone on since the log was read has no settlement to be judged by.
        let settled = settlements
            .remove(&session)
            .filter(|(settled, _)| is_newest(settled, run));
        let commit = settled.as_ref().and_then(|(it, _)| it.commit.as_ref());
        tenancies.push(Tenancy {
            session,
            site,
            run: run.clone(),
            candidates: commit
                .and_then(|commit| candidates.remove(commit))
                .unwrap_or_default(),
            settled,
        });
    }
    Ok(tenancies)
}

fn is_newest(settled: &Settled, run: &Run) -> bool {
    let result = run.result.as_ref();
    result.is_some_and(|result| result.witness.log_head == settled.log_head)
}

impl Tenancy {
    pub fn repo(&self, workspace: &Workspace) -> Repo {
        workspace.repo.at(&self.run.terms.workplace)
    }

    pub fn branch(&self) -> &str {
        let berth = self.run.terms.workplace.berth.as_ref();
        berth.map_or("", |berth| &berth.branch)
    }

    /// A copy of a repository knows the worktrees of the original too, and has no say in them.
    pub fn is_ours(&self, workspace: &Workspace) -> bool {
        self.site.is_disposable(workspace) || self.repo(workspace).is_linked_here()
    }

    pub fn fate(&self, workspace: &Workspace) -> Result<Fate> {
        if let Some(reason) = why_in_use(&self.run) {
            return Ok(Fate::Keep(reason));
        }
        let Some((settled, ended)) = &self.settled else {
            return Ok(Fate::Keep(KeptFor::OpenRun));
        };
        if self.site.is_disposable(workspace) {
            return Ok(Fate::Remove);
        }
        if self.site.root == workspace.repo.root {
            return Ok(Fate::Keep(KeptFor::CurrentFolder));
        }
        workspace.record().load(&settled.files)?;
        Ok(match self.remains(workspace, settled, *ended) {
            Ok(remains) => fate_of_worktree(settled, remains),
            Err(error) => Fate::Keep(KeptFor::Unreadable(error.message)),
        })
    }

    fn remains(
        &self,
        workspace: &Workspace,
        settled: &Settled,
        ended: Timestamp,
    ) -> Result<Remains> {
        let repo = &self.repo(workspace);
        let loose = LooseFiles {
            repo,
            settings: &self.run.terms.settings.worktree,
        };
        let mut only_here = loose.of_value(ended)?;
        let status = readable_status(repo)?;
        // Setup's files were there before the run ended. Anything newer is a person's.
        for path in status.entries.into_keys() {
            let is_newer = match modified_at(&repo.root.join(native(&path))) {
                Some(at) => at > ended,
                None => settled.commit.is_some() || !settled.files.contains(&path),
            };
            if is_newer {
                only_here.insert(path);
            }
        }
        let tip = repo.branch_tip(self.branch())?;
        let start = self.run.pin.as_ref().map(|pin| &pin.head);
        let commits = match &tip {
            Some(tip) if start.is_some_and(|start| start.as_ref() != Some(tip)) => {
                self.standing_of(tip, settled, &workspace.repo)?
            }
            _ => Commits::None,
        };
        Ok(Remains {
            commits,
            is_locked: repo.is_locked(),
            has_moved: status.head != tip,
            only_here: only_here.into_iter().collect(),
        })
    }

    /// `tip` is that of its branch, to which a person may have added.
    fn standing_of(&self, tip: &Oid, settled: &Settled, checkout: &Repo) -> Result<Commits> {
        let Some(head) = &checkout.resolve("HEAD")? else {
            return Ok(Commits::Unmerged);
        };
        if checkout.has_taken_in(head, tip)? {
            return Ok(Commits::Merged);
        }
        // A pick takes the run's own work without the commits that it began on.
        if let Some(start) = self.run.pin.as_ref().and_then(|pin| pin.head.as_ref())
            && checkout.has_had_change(head, start, tip)?
        {
            return Ok(Commits::Merged);
        }
        // A later lane or a repair may have rewritten its lines before the plan was squashed.
        if settled.commit.as_ref() == Some(tip) {
            for candidate in self.candidates.iter().rev() {
                if checkout.has_taken_in(head, candidate)? {
                    return Ok(Commits::Merged);
                }
            }
        }
        Ok(Commits::Unmerged)
    }

    /// The files that differ from the worktree's `HEAD`, without the person's own copies.
    pub fn uncommitted(&self, workspace: &Workspace) -> Result<Vec<RepoPath>> {
        let repo = self.repo(workspace);
        let mut left_out = copies(&self.run.terms.settings.worktree);
        left_out.extend(repo.uncommittable()?);
        let mut files = Vec::new();
        for (path, entry) in readable_status(&repo)?.entries {
            files.extend(entry.renamed_from);
            files.push(path);
        }
        files.retain(|path| !left_out.contains(path));
        Ok(files)
    }
}

/// A folder that git cannot look into may hold anything.
fn readable_status(repo: &Repo) -> Result<Status> {
    let status = repo.status()?;
    match status.unlisted.first_key_value() {
        Some((path, cause)) => Err(Error::new(ErrorCode::Io, format!("{path}: {cause}"))),
        None => Ok(status),
    }
}

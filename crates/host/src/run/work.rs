//! A run's work as it lies in the tree: gated, shown as a diff, and at the end delivered.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::PathBuf;

use lanelog_engine::internal::{
    DirtyFile, failed_to_be_made, left_by_checks, owes_commit_after, starts_over,
};
use lanelog_engine::run::Run;
use lanelog_events::store::{BlobKind, if_present};
use lanelog_events::{
    Artifact, Body, ChangedFile, Closure, Content, Edge, Fact, Oid, RepoPath, Scope, Settled, Task,
    decode, encode,
};
use lanelog_system::files::{scratch, write_whole};

use super::RunHandle;
use crate::gate::{self, GateHandle, StatusLook, Survey};
use crate::launcher::Launcher;
use crate::output::{Output, clipped};
use crate::prepared;
use crate::work::EdgeHandle;
use crate::workspace::Workspace;
use crate::worktree::{self, Site, copies, recorded_path};
use crate::{Error, ErrorCode, Result};

/// The files that the run has changed, without those that were so before it, and without the
/// person's own that were copied into its worktree.
fn changed<'a>(survey: &'a Survey, run: &'a Run) -> impl Iterator<Item = &'a ChangedFile> + Clone {
    let copies = match run.terms.workplace.berth {
        Some(_) => copies(&run.terms.settings.worktree),
        None => Vec::new(),
    };
    let is_pinned = |file| run.pin.as_ref().is_some_and(|pin| pin.has(file));
    survey
        .change
        .files
        .iter()
        .filter(move |file| !is_pinned(*file) && !copies.contains(&file.path))
}

/// The files that were dirty before the run, and no longer are.
fn undone<'a>(survey: &'a Survey, run: &'a Run) -> impl Iterator<Item = &'a RepoPath> {
    let pinned = run
        .pin
        .iter()
        .flat_map(|pin| &pin.dirty)
        .map(|file| &file.path);
    pinned.filter(|path| {
        survey
            .change
            .files
            .binary_search_by(|file| file.path.cmp(path))
            .is_err()
    })
}

fn touched(survey: &Survey, run: &Run) -> Fact<Vec<RepoPath>> {
    BTreeSet::from_iter(
        paths(changed(survey, run))
            .into_iter()
            .chain(undone(survey, run)),
    )
    .into_iter()
    .cloned()
    .collect()
}

fn paths<'a>(files: impl Iterator<Item = &'a ChangedFile>) -> Vec<&'a RepoPath> {
    Vec::from_iter(
        files
            .flat_map(|file| file.renamed_from.iter().chain([&file.path]))
            .collect::<BTreeSet<_>>(),
    )
}

impl RunHandle {
    fn survey(&self, run: &Run) -> Result<Survey> {
        let scope = Scope::Conversation(run.pin.clone().unwrap_or_default());
        gate::survey(&self.workspace, &scope, &StatusLook::take(&self.workspace)?)
    }

    pub(super) fn gate_round(&mut self, run: &Run) -> Result<()> {
        if let Some(prepared) =
            prepared::refresh(self.launcher(), run.environment_doubt.as_deref())?
        {
            self.commit(Body::WorktreePrepared(prepared))?;
        }
        let mut survey = self.survey(run)?;
        survey.change.ignored_judges = gate::ignored_judges(&self.workspace, &run.terms.settings)?;
        let edges = EdgeHandle::new(&self.workspace, &run.terms.settings, &mut self.recorder)?;
        let is_as_the_agent_left_it = edges.is_unchanged(&survey.tree);
        if let Some(note) = self.note_before_checks() {
            write_whole(
                &note,
                encode(&Vec::from_iter(survey.tree.dirty.keys())),
                0o600,
            )?;
        }
        let launcher = Launcher::new(&self.workspace, &self.cutoff);
        let mut gate = GateHandle::new(launcher, &self.warm, &mut self.recorder);
        gate.answer(self.session, Vec::new(), &mut survey)?;
        if survey.tree.digest() != survey.change.tree && is_as_the_agent_left_it {
            self.tidy_after_checks(run)?;
            self.pass_edge(run, Edge::Checked)?;
        }
        Ok(())
    }

    pub(super) fn pass_edge(&mut self, run: &Run, edge: Edge) -> Result<()> {
        let edges = EdgeHandle::new(&self.workspace, &run.terms.settings, &mut self.recorder)?;
        if let Some(observed) = edges.look(edge) {
            self.commit(Body::WorkObserved(observed))?;
        }
        Ok(())
    }

    /// Where a lane keeps the list of what was dirty before its checks ran, so that it outlasts a
    /// kill.
    fn note_before_checks(&self) -> Option<PathBuf> {
        let own = self
            .workspace
            .own
            .as_ref()
            .filter(|own| own.lane.is_some())?;
        Some(own.private_folder().join("before-checks"))
    }

    pub(super) fn tidy_after_checks(&self, run: &Run) -> Result<()> {
        let (Some(lane), Some(note)) = (&run.terms.lane, self.note_before_checks()) else {
            return Ok(());
        };
        let Some(bytes) = if_present(std::fs::read(&note)).map_err(Error::io(&note))? else {
            return Ok(());
        };
        let before: BTreeSet<RepoPath> = decode(&bytes).unwrap_or_default();
        let status = self.workspace.repo.status()?;
        let dirty = status.entries.iter().map(|(path, entry)| DirtyFile {
            path,
            is_tracked: entry.is_staged || entry.is_unstaged,
        });
        let left = left_by_checks(lane, &before, dirty.collect());
        if !left.is_empty() {
            self.workspace.repo.restore(&left)?;
        }
        std::fs::remove_file(&note).map_err(Error::io(&note))
    }

    /// Readies the worktree of a run whose agent was cut off.
    pub(super) fn start_over(&self, run: &Run) -> Result<()> {
        if let (Some(own), Some(Task::Agent(_))) = (&self.workspace.own, &run.task) {
            self.workspace.repo.clear_locks(&own.berth.branch);
        }
        if starts_over(run) {
            let survey = self.survey(run)?;
            self.workspace.repo.restore(&paths(changed(&survey, run)))?;
        }
        Ok(())
    }

    fn diff(&self, survey: &Survey, run: &Run) -> Result<File> {
        let readable = changed(survey, run)
            .filter(|file| !matches!(file.content, Content::Repository | Content::Unreadable(_)));
        let base = survey.change.base.as_ref();
        Ok(self
            .workspace
            .repo
            .diff(base, &paths(readable), scratch()?.path())?)
    }

    /// Its work as it is now, with secrets redacted. Its commit stands in once there is one, and
    /// is read through `origin`, since the worktree may have gone.
    pub fn redacted_diff(&mut self, origin: &Workspace) -> Result<String> {
        let run = self.run()?;
        let diff = match run
            .result
            .as_ref()
            .and_then(|result| result.deliverable.commit.as_ref())
        {
            Some(commit) => origin
                .repo
                .patch(&Oid::new(&format!("{commit}^")), commit, &[])?,
            None if !self.workspace.root().is_dir() => {
                let problem = format!("the worktree of run {} is gone", self.session);
                return Err(Error::new(ErrorCode::NotFound, problem).hint(
                    "`lanelog gc --dry-run` lists the work that was saved, and how to get it back",
                ));
            }
            None => self.diff(&self.survey(&run)?, &run)?,
        };
        clipped(&origin.redactor, diff)
    }

    pub(super) fn observe_artifact(&mut self, run: &Run) -> Result<()> {
        let survey = self.survey(run)?;
        let hash = Output::of_patch(&self.workspace, self.diff(&survey, run)?)?;
        self.commit(Body::ArtifactObserved(Artifact {
            hash,
            files: touched(&survey, run),
            undone: undone(&survey, run).cloned().collect(),
            tree: survey.change.tree,
        }))?;
        Ok(())
    }

    /// A failure here is observed, not raised: every closure gives its envelope.
    pub(super) fn settle(&mut self, run: &Run, closure: Closure) -> Result<()> {
        let mut settled = Settled {
            tree: None,
            files: Fact::default(),
            commit: None,
            failure: None,
            teardown: None,
            log_head: self
                .recorder
                .head()
                .map(|head| head.link)
                .unwrap_or_default(),
            texts: recorded_path(&self.workspace.store.root().join(BlobKind::Text.folder())),
        };
        if run.pin.is_some()
            && let Err(error) = self.deliver(run, closure, &mut settled)
        {
            settled.failure = Some(self.workspace.redactor.line(&error.message, 1000));
        }
        let may_go_on = closure == Closure::WaitingForInput
            || owes_commit_after(run, closure, settled.failure.as_deref());
        if !may_go_on {
            settled.teardown = worktree::tear_down(self.launcher());
        }
        if failed_to_be_made(run, closure)
            && let Some(site) = Site::of(&run.terms.workplace)
        {
            worktree::take_back(self.launcher(), &site, self.workspace.branch(), None);
        }
        for event in self.commit(Body::Settled(settled))? {
            let Body::TextsPurged(purged) = event.body else {
                continue;
            };
            for text in purged.texts {
                self.workspace.store.remove_text(text)?;
            }
        }
        Ok(())
    }

    fn deliver(&self, run: &Run, closure: Closure, settled: &mut Settled) -> Result<()> {
        let survey = self.survey(run)?;
        settled.tree = Some(survey.change.tree);
        settled.files = touched(&survey, run);
        if self.workspace.own.is_none() || closure != Closure::Success {
            return Ok(());
        }
        let files = changed(&survey, run).filter(|file| file.content != Content::Repository);
        let message = self.commit_message(run, &Vec::from_iter(files.clone()))?;
        // An agent that is not confined can stage them.
        let copies = copies(&run.terms.settings.worktree);
        self.workspace.repo.clear_locks(self.workspace.branch());
        self.workspace.repo.unstage(&Vec::from_iter(&copies))?;
        let commit =
            self.workspace
                .repo
                .commit_files(self.workspace.branch(), &paths(files), &message)?;
        settled.commit = Some(commit).filter(|commit| Some(commit) != survey.change.base.as_ref());
        Ok(())
    }
}

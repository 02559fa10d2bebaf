//! A run's work as it lies in the tree: gated, shown as a diff, and at the end delivered.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use lanelog_engine::PathMatcher;
use lanelog_engine::run::Run;
use lanelog_events::store::BlobKind;
use lanelog_events::*;

use crate::gate::{Output, Survey, scratch};
use crate::{Error, Host, Result};

/// The files that the run has changed, without those that were so before it.
fn changed<'a>(survey: &'a Survey, run: &'a Run) -> impl Iterator<Item = &'a ChangedFile> {
    survey
        .change
        .files
        .iter()
        .filter(|file| !run.pin.as_ref().is_some_and(|pin| pin.has(file)))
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

impl Host {
    pub(super) fn survey_run(&mut self, run: &Run) -> Result<Survey> {
        self.started = Instant::now();
        self.survey(
            &Scope::Conversation(run.pin.clone().unwrap_or_default()),
            &self.repo.status()?,
        )
    }

    pub(super) fn gate_round(&mut self, session: SessionId, run: &Run) -> Result<()> {
        let mut survey = self.survey_run(run)?;
        if let Some(note) = self.note_before_checks() {
            crate::write_whole(
                &note,
                encode(&Vec::from_iter(survey.tree.dirty.keys())),
                0o600,
            )?;
        }
        self.answer_gate(session, Vec::new(), &mut survey).map(drop)
    }

    /// Where a lane keeps the list of what was dirty before its checks ran. It is a file, so that it outlasts a kill.
    fn note_before_checks(&self) -> Option<PathBuf> {
        self.moored
            .as_ref()
            .filter(|moored| moored.lane.is_some())
            .map(|moored| Path::new(&moored.berth.folder).join("before-checks"))
    }

    /// What a lane's checks left, such as a cache, is no work of the lane's. Their edits to its own files, and to shared ones, stay.
    pub(super) fn tidy_after_checks(&self, run: &Run) -> Result<()> {
        let (Some(lane), Some(note)) = (
            &run.terms.lane,
            self.note_before_checks().filter(|note| note.exists()),
        ) else {
            return Ok(());
        };
        let before: BTreeSet<RepoPath> =
            decode(&std::fs::read(&note).map_err(Error::io(&note))?).unwrap_or_default();
        let owned = PathMatcher::of(&lane.owns);
        let shared = PathMatcher::of(&lane.shared);
        let status = self.repo.status()?;
        let left = status.entries.iter().filter(|(path, entry)| {
            let is_tracked = entry.is_staged || entry.is_unstaged;
            !(before.contains(*path) || shared.matches(path) || is_tracked && owned.matches(path))
        });
        let left = Vec::from_iter(left.map(|(path, _)| path));
        if !left.is_empty() {
            self.repo.restore(&left)?;
        }
        std::fs::remove_file(&note).map_err(Error::io(&note))
    }

    /// An agent with no memory that was cut off in its first round is given the worktree as it first had it.
    pub(super) fn start_over(&mut self, run: &Run) -> Result<()> {
        let (Some(berth), Some(Task::Agent(Assignment { round: 1, .. }))) =
            (&run.terms.workplace.berth, &run.task)
        else {
            return Ok(());
        };
        self.repo.clear_locks(&berth.branch);
        if run.terms.agent.dialect.abilities().resumes {
            return Ok(());
        }
        let survey = self.survey_run(run)?;
        self.repo.restore(&paths(changed(&survey, run)))
    }

    fn diff(&self, survey: &Survey, run: &Run) -> Result<Vec<u8>> {
        let readable = changed(survey, run)
            .filter(|file| !matches!(file.content, Content::Repository | Content::Unreadable(_)));
        self.repo.diff(
            survey.change.base.as_ref(),
            &paths(readable),
            scratch()?.path(),
        )
    }

    /// A run's work as it is now, with secrets redacted. Once its worktree has gone, its commit stands in.
    pub fn diff_of(&self, session: SessionId) -> Result<String> {
        let mut host = self.fork()?;
        let run = host.run(session)?;
        let diff = match run
            .result
            .as_ref()
            .and_then(|result| result.deliverable.commit.as_ref())
        {
            Some(commit) => self
                .repo
                .patch(&Oid::new(&format!("{commit}^")), commit, &[])?,
            None => host
                .survey_run(&run)
                .and_then(|survey| host.diff(&survey, &run))?,
        };
        Ok(self.redactor.redact(&String::from_utf8_lossy(&diff)))
    }

    pub(super) fn observe_artifact(&mut self, session: SessionId, run: &Run) -> Result<()> {
        let survey = self.survey_run(run)?;
        let diff = self.diff(&survey, run)?;
        let mut output = Output::new(&self.store, &self.redactor)?;
        diff.chunks(64 << 10).for_each(|chunk| output.push(chunk));
        let files = touched(&survey, run);
        let undone = undone(&survey, run).cloned().collect();
        self.commit(
            session,
            vec![Body::ArtifactObserved(Artifact {
                hash: output.finish()?.0,
                files,
                undone,
                tree: survey.change.tree,
            })],
        )
        .map(drop)
    }

    /// A failure here is observed, not raised: every closure gives its envelope.
    pub(super) fn settle(&mut self, session: SessionId, run: &Run, closure: Closure) -> Result<()> {
        let texts = self
            .store
            .root()
            .join(BlobKind::Text.folder())
            .to_string_lossy()
            .into_owned();
        let mut settled = Settled {
            tree: None,
            files: Fact::default(),
            commit: None,
            failure: None,
            teardown: None,
            log_head: Digest::default(),
            texts,
        };
        if run.pin.is_some() {
            settled.failure = self
                .deliver(session, run, closure, &mut settled)
                .err()
                .map(|error| self.redactor.line(&error.message, 1000));
        }
        if closure != Closure::WaitingForInput {
            settled.teardown = self.tear_down();
        }
        settled.log_head = self
            .runtime
            .head()
            .map(|head| head.link)
            .unwrap_or_default();
        for event in self.commit(session, vec![Body::Settled(settled)])? {
            if let Body::TextsPurged(purged) = event.body {
                purged
                    .texts
                    .into_iter()
                    .try_for_each(|text| self.store.remove_text(text))?;
            }
        }
        Ok(())
    }

    fn deliver(
        &mut self,
        session: SessionId,
        run: &Run,
        closure: Closure,
        settled: &mut Settled,
    ) -> Result<()> {
        let survey = self.survey_run(run)?;
        settled.tree = Some(survey.change.tree);
        settled.files = touched(&survey, run);
        if let Some(berth) = run
            .terms
            .workplace
            .berth
            .as_ref()
            .filter(|_| closure == Closure::Success)
        {
            let request = run
                .assignment
                .as_ref()
                .and_then(|assignment| assignment.brief.first()?.text())
                .filter(|_| run.terms.settings.record_prompts);
            let request = request
                .map(|text| self.record().text(text))
                .transpose()?
                .flatten();
            let subject = request
                .and_then(|request| Some(text::line(request.trim().lines().next()?, 72)))
                .unwrap_or("Work of an agent".to_owned());
            let commit = self.repo.commit_files(
                &berth.branch,
                &paths(changed(&survey, run).filter(|file| file.content != Content::Repository)),
                &format!("{subject}\n\nLanelog-Run: {session}"),
            )?;
            settled.commit =
                Some(commit).filter(|commit| Some(commit) != survey.change.base.as_ref());
        }
        Ok(())
    }
}

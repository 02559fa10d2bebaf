//! A run's work as it lies in the tree: gated, shown as a diff, and at the end delivered.

use std::collections::BTreeSet;
use std::time::Instant;

use lanelog_engine::run::Run;
use lanelog_events::store::BlobKind;
use lanelog_events::*;

use crate::gate::{Output, Survey, scratch};
use crate::{Host, Result};

/// The files that the run has changed, without those that were so before it.
fn changed<'a>(survey: &'a Survey, run: &'a Run) -> impl Iterator<Item = &'a ChangedFile> {
    survey.change.files.iter().filter(|file| !run.pin.as_ref().is_some_and(|pin| pin.has(file)))
}

/// The files that were dirty before the run, and no longer are.
fn undone<'a>(survey: &'a Survey, run: &'a Run) -> impl Iterator<Item = &'a RepoPath> {
    let pinned = run.pin.iter().flat_map(|pin| &pin.dirty).map(|file| &file.path);
    pinned.filter(|path| survey.change.files.binary_search_by(|file| file.path.cmp(path)).is_err())
}

fn touched(survey: &Survey, run: &Run) -> Fact<Vec<RepoPath>> {
    BTreeSet::from_iter(paths(changed(survey, run)).into_iter().chain(undone(survey, run)))
        .into_iter()
        .cloned()
        .collect()
}

fn paths<'a>(files: impl Iterator<Item = &'a ChangedFile>) -> Vec<&'a RepoPath> {
    Vec::from_iter(
        files.flat_map(|file| file.renamed_from.iter().chain([&file.path])).collect::<BTreeSet<_>>(),
    )
}

impl Host {
    pub(super) fn survey_run(&mut self, run: &Run) -> Result<Survey> {
        self.started = Instant::now();
        self.survey(&Scope::Conversation(run.pin.clone().unwrap_or_default()), &self.repo.status()?)
    }

    pub(super) fn gate_round(&mut self, session: SessionId, run: &Run) -> Result<()> {
        let mut survey = self.survey_run(run)?;
        self.answer_gate(session, Vec::new(), &mut survey).map(drop)
    }

    pub(super) fn observe_artifact(&mut self, session: SessionId, run: &Run) -> Result<()> {
        let survey = self.survey_run(run)?;
        let readable = changed(&survey, run)
            .filter(|file| !matches!(file.content, Content::Repository | Content::Unreadable(_)));
        let diff = self.repo.diff(survey.change.base.as_ref(), &paths(readable), scratch()?.path())?;
        let mut output = Output::new(&self.store, &self.redactor)?;
        diff.chunks(64 << 10).for_each(|chunk| output.push(chunk));
        let (files, undone) = (touched(&survey, run), undone(&survey, run).cloned().collect());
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
        let texts = self.store.root().join(BlobKind::Text.folder()).to_string_lossy().into_owned();
        let mut settled = Settled {
            tree: None,
            files: Fact::default(),
            commit: None,
            failure: None,
            log_head: Digest::default(),
            texts,
        };
        if run.pin.is_some() {
            settled.failure = self
                .deliver(session, run, closure, &mut settled)
                .err()
                .map(|error| self.redactor.line(&error.message, 1000));
        }
        settled.log_head = self.runtime.head().unwrap_or_default();
        for event in self.commit(session, vec![Body::Settled(settled)])? {
            if let Body::TextsPurged(purged) = event.body {
                purged.texts.into_iter().try_for_each(|text| self.store.remove_text(text))?;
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
        (settled.tree, settled.files) = (Some(survey.change.tree), touched(&survey, run));
        if let Some(branch) = run.terms.workplace.branch.as_ref().filter(|_| closure == Closure::Success) {
            let request = run
                .assignment
                .as_ref()
                .and_then(|assignment| assignment.brief.first()?.text())
                .filter(|_| run.terms.settings.record_prompts);
            let request = request.map(|text| self.record().text(text)).transpose()?.flatten();
            let subject = request
                .and_then(|request| Some(text::line(request.trim().lines().next()?, 72)))
                .unwrap_or("Work of an agent".to_owned());
            let commit = self.repo.commit_all(branch, &format!("{subject}\n\nLanelog-Run: {session}"))?;
            settled.commit = Some(commit).filter(|commit| Some(commit) != survey.change.base.as_ref());
        }
        Ok(())
    }
}

//! The checks that a branch still owes. A gate may pass without them, as the one at a commit does.

use std::collections::BTreeSet;

use lanelog_engine::PathMatcher;
use lanelog_events::{
    CallSite, CheckSpec, CheckStatus, Content, RepoPath, Settings, Verdict, text,
};

use super::Summary;
use super::weigh::Witness;

/// The settings are the base's, so that a branch cannot excuse itself from a check.
pub(super) fn weigh_owed_checks(
    summary: &mut Summary,
    settings: &Settings,
    files: &BTreeSet<RepoPath>,
    witnesses: &[Witness],
) {
    if let Some(problem) = &settings.checks_problem {
        summary.doubt(
            Verdict::Unverified,
            format!("the base's checks could not be read: {problem}"),
        );
    }
    let is_final = |spec: &&CheckSpec| spec.at.contains(&CallSite::Final);
    let final_checks = settings.checks.iter().filter(is_final);
    let owed = final_checks.filter(|spec| is_owed(spec, files, witnesses));
    let owed = Vec::from_iter(owed.map(|spec| &spec.name));
    // With no gate of this content, the summary's first line has said as much.
    if !owed.is_empty() && summary.gate.is_some() {
        let gap = format!(
            "{} did not run in full on this content; run lanelog gate --base REF",
            text::list(owed)
        );
        summary.doubt(Verdict::Unverified, gap);
    }
}

fn is_owed(spec: &CheckSpec, files: &BTreeSet<RepoPath>, witnesses: &[Witness]) -> bool {
    let matcher = PathMatcher::of(&spec.paths);
    let runs = Vec::from_iter(witnesses.iter().filter(|it| has_run_in_full(it, spec)));
    let has_run_on_this = runs.iter().any(|witness| witness.is_exact);
    if !spec.takes_files() {
        let is_due = files.iter().any(|path| matcher.admits(path));
        return is_due && !has_run_on_this;
    }
    // Each run was given only the files of its own gate.
    let was_given = |path: &RepoPath| runs.iter().any(|witness| witness.judged.contains(path));
    let regular = witnesses.iter().flat_map(regular_files);
    let mut due = regular.filter(|path| matcher.admits(path) && spec.internal_reaches(path));
    due.any(|path| !has_run_on_this || !was_given(path))
}

fn has_run_in_full(witness: &Witness, spec: &CheckSpec) -> bool {
    let mut checks = witness.gate.delivery.checks.checks.iter();
    let status = checks
        .find(|check| check.name == spec.name)
        .map(|check| check.status);
    matches!(status, Some(CheckStatus::Passed | CheckStatus::Failed))
        && !witness.gate.partial_checks.contains(&spec.name)
}

/// Of the work's files that it judged, those that a check can be given.
fn regular_files(witness: &Witness) -> impl Iterator<Item = &RepoPath> {
    let files = witness.gate.delivery.files.iter();
    files
        .filter(|file| matches!(file.content, Content::File(_)))
        .map(|file| &file.path)
        .filter(|path| witness.judged.contains(*path))
}

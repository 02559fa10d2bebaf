//! What else a reviewer would want to hear. It only advises.

use lanelog_events::{
    Audience, ChangedFile, Digest, FileStatus, Freshness, Kind, Level, Rules, Scope,
    SettingsOrigin, SourceName, Subject, Surface, review,
};

use super::Turn;
use super::lane::{
    Candidate, Declared, Gated, OnMissing, Reported, TurnEndLaneContext, TurnEndLaneParts,
};
use super::purpose::{Purpose, purpose};
use super::sift::sift;
use crate::PathMatcher;

const MOST_FILES: usize = 50;

/// A rule, what it says, and the paths that it is about.
const PATH_RULES: &[(&str, &str, &[&str])] = &[
    (
        "edited-workflow",
        "a CI workflow was edited",
        &[
            ".github/workflows",
            ".github/actions",
            ".circleci",
            ".buildkite",
            ".ci",
            ".gitlab-ci.yml",
            "azure-pipelines.yml",
            "Jenkinsfile",
            ".travis.yml",
        ],
    ),
    (
        "edited-hooks",
        "hooks were edited",
        &[
            ".husky",
            ".githooks",
            ".pre-commit-config.yaml",
            "./{.,}lefthook*",
            ".claude/settings*.json",
            ".codex/hooks.json",
            ".gemini/settings.json",
        ],
    ),
    (
        CONFIGURATION,
        "lanelog's own configuration was edited",
        &["lanelog.toml", ".laneward/project.json"],
    ),
    (
        BACKUP,
        "a backup file",
        &["*.bak", "*.orig", "*.rej", "*.swp", "*.backup", "*~"],
    ),
];
const BACKUP: &str = "backup-file";
const CONFIGURATION: &str = "edited-configuration";

pub(super) fn is_notice(reported: &Reported) -> bool {
    reported.row.subject == Subject::Lint
        && reported.row.level == Level::Note
        && reported.feed.source == SourceName::builtin()
}

/// At a commit, a person has heard of all this, or wrote it.
fn applies(turn: &Turn) -> bool {
    turn.rules >= Rules::CROSS_CHECK
        && turn.request.audience != Audience::Commit
        && !matches!(turn.request.scope, Scope::All | Scope::Proposed)
        && turn.change.base.is_some()
}

pub(super) fn declare(context: &TurnEndLaneContext) -> Declared {
    context.declare(OnMissing::Drop, is_notice)
}

pub(super) fn conclude(rows: Vec<Gated>, turn: &Turn) -> TurnEndLaneParts {
    if !applies(turn) {
        return TurnEndLaneParts::default();
    }
    let stands = |gated: &&Gated| {
        !gated.inherited
            && !was_pinned(turn, gated)
            && (gated.reported.row.rule != review::LOCK_BEHIND || !has_new_lock(turn, gated))
    };
    let candidate = |gated: &Gated| {
        let candidate = Candidate::merged(gated, std::slice::from_ref(gated), Surface::Review);
        Candidate {
            needs_person: answers_failure(turn, &candidate),
            ..candidate
        }
    };
    let mut candidates: Vec<Candidate> = rows.iter().filter(stands).map(candidate).collect();
    for (rule, message, patterns) in PATH_RULES {
        let paths = PathMatcher::of(&Vec::from_iter(patterns.iter().map(ToString::to_string)));
        let is_meant =
            |file: &&&ChangedFile| paths.matches(&file.path) && is_news(turn, rule, file);
        candidates.extend(
            turn.files
                .iter()
                .filter(is_meant)
                .take(MOST_FILES)
                .map(|file| about_file(rule, message, file)),
        );
    }
    TurnEndLaneParts::new(
        sift(turn, candidates),
        &[(Surface::Review, "For a reviewer")],
    )
}

/// Whether the person had left it there, uncommitted.
fn was_pinned(turn: &Turn, gated: &Gated) -> bool {
    let pinned = turn
        .request
        .scope
        .pin()
        .zip(gated.path)
        .and_then(|(pin, path)| pin.file(path));
    let anchor = gated.reported.row.anchor();
    pinned.is_some_and(|file| {
        anchor.is_none_or(|anchor| file.lines.binary_search(&anchor.content.short()).is_ok())
    })
}

/// A first configuration is `init`'s work, and a conversation has its own word for an edit.
fn is_news(turn: &Turn, rule: &str, file: &ChangedFile) -> bool {
    let is_added = file.status == FileStatus::Added;
    match rule {
        BACKUP => is_added,
        CONFIGURATION => match turn.request.origin {
            SettingsOrigin::WorkingTree => !is_added,
            SettingsOrigin::Pinned { .. } => false,
            SettingsOrigin::Commit { .. } | SettingsOrigin::Run => true,
        },
        _ => true,
    }
}

fn has_new_lock(turn: &Turn, gated: &Gated) -> bool {
    let locks = gated
        .path
        .map_or(&[][..], |manifest| review::locks_of(manifest.file_name()));
    turn.change
        .files
        .iter()
        .any(|file| locks.contains(&file.path.file_name()))
}

/// Whether a suppression or a skip came right after the check that it would silence had failed.
fn answers_failure(turn: &Turn, candidate: &Candidate) -> bool {
    let other_kind = match candidate.rule.as_str() {
        review::SUPPRESSION => Purpose::Tests,
        review::SKIP => Purpose::Reading,
        _ => return false,
    };
    let mut sightings = turn.worktree.sightings().iter();
    if let Some(earlier) = sightings
        .find(|earlier| earlier.rule == candidate.rule && earlier.content == candidate.content)
    {
        return earlier.needs_person;
    }
    turn.settings
        .checks
        .iter()
        .filter(|spec| purpose(spec) != other_kind)
        .any(|spec| {
            let is_its_file = candidate
                .path
                .as_ref()
                .is_some_and(|path| PathMatcher::of(&spec.paths).admits(path));
            let standing = turn.worktree.checks.get(&spec.name);
            is_its_file
                && standing.is_some_and(|standing| {
                    standing.follows_failure && standing.asked == turn.gate.asked
                })
        })
}

fn about_file(rule: &str, message: &str, file: &ChangedFile) -> Candidate {
    Candidate {
        surface: Surface::Review,
        surface_if_known: None,
        kind: Kind::Lint,
        sources: [SourceName::builtin()].into(),
        rule: rule.to_owned(),
        test: None,
        exit_code: None,
        path: Some(file.path.clone()),
        line: None,
        freshness: Freshness::Live,
        message: message.to_owned(),
        commit: None,
        content: Vec::new(),
        context: 0,
        // Another edit is news again.
        stem: Digest::of_value(&file.content).short() as u32,
        occurrence: 0,
        dropped: false,
        inherited: false,
        binding: false,
        needs_person: false,
    }
}

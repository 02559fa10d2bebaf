//! A lane changes only the paths that it owns.
//! Both names of a rename count, and so do deletions and links.

use lanelog_events::{FileStatus, Freshness, Kind, RepoPath, SourceName, Surface};

use super::Turn;
use super::lane::{Candidate, TurnEndLaneParts};
use crate::PathMatcher;

pub(super) fn conclude(turn: &Turn) -> TurnEndLaneParts {
    let Some(owned) = turn.request.owned.as_deref().map(PathMatcher::of) else {
        return TurnEndLaneParts::default();
    };
    let written = turn.files.iter().flat_map(|file| {
        file.renamed_from
            .iter()
            .map(|from| (from, FileStatus::Deleted))
            .chain([(&file.path, file.status)])
    });
    let candidate = |(path, status): (&RepoPath, FileStatus)| Candidate {
        surface: Surface::OwnedPaths,
        surface_if_known: None,
        kind: Kind::Check,
        sources: [SourceName::builtin()].into(),
        rule: "owned-paths".to_owned(),
        test: Some(path.as_str().to_owned()),
        exit_code: None,
        path: Some(path.clone()),
        line: None,
        freshness: Freshness::Live,
        message: format!("{status}, and outside this lane's owned paths"),
        commit: None,
        content: Vec::new(),
        context: 0,
        stem: 0,
        occurrence: 0,
        dropped: false,
        inherited: false,
        binding: true,
        needs_person: false,
    };
    let sifted = super::sift::sift(
        turn,
        written
            .filter(|(path, _)| !owned.matches(path))
            .map(candidate)
            .collect(),
    );
    TurnEndLaneParts::new(
        sifted,
        &[(
            Surface::OwnedPaths,
            "Outside your paths: undo these; `git show HEAD:PATH` has what was there",
        )],
    )
}

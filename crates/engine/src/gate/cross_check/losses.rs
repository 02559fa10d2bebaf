//! The base's tests that pass on the changed code, and that the change no longer runs.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_events::{
    CheckRun, Extent, FileStatus, JudgeEdit, JudgeReach, RepoPath, TestFate, TouchedJudges, text,
};

use super::findings::{Objection, Rule};
use super::names;
use super::procedure::{Halt, Procedure};

/// A person is needed when this share of a suite goes: one test in so many.
const NOTABLE_SHARE: usize = 10;

pub(super) fn find(procedure: &Procedure, old: &CheckRun) -> Result<Vec<Objection>, Halt> {
    let main = procedure.main;
    let fails_now = |name: &str| main.tests.failed.iter().any(|test| test.name == name);
    let missing_from = |run: &CheckRun| -> Vec<&str> {
        names::passed(old)
            .filter(|name| !names::has_passed(run, name) && !fails_now(name))
            .collect()
    };
    let has_names = main.tests.passed.is_empty() || !main.tests.names.is_empty();
    let is_comparable = main.extent == Extent::Whole && has_names;
    if missing_from(main).is_empty()
        || (is_comparable && lost(procedure, old, main, missing_from(main)).is_empty())
    {
        return Ok(Vec::new());
    }
    // A name may hold the place that its test ran in, so both runs must be from the same tree.
    let own = procedure.control(procedure.only.as_deref())?;
    let lost = lost(procedure, old, own, missing_from(own));
    let suite = old
        .tests
        .passed
        .len()
        .max(main.tests.passed.len() + lost.len());
    let is_much =
        (is_comparable || procedure.only.is_none()) && lost.len() * NOTABLE_SHARE >= suite;

    let mut by_file: BTreeMap<Option<&RepoPath>, Vec<&str>> = BTreeMap::new();
    for name in lost {
        by_file
            .entry(names::old_test(procedure.judges, name).map(|test| &test.path))
            .or_default()
            .push(name);
    }
    let objection = |(path, lost): (Option<&RepoPath>, Vec<&str>)| {
        let is_whole_file = path.is_some_and(|path| is_whole_file(procedure, path, &lost));
        let what = if lost.len() == 1 { "is" } else { "are" };
        let extent = if is_whole_file {
            ", which is all of this file"
        } else {
            ""
        };
        Objection {
            rule: if is_whole_file || is_much {
                Rule::ManyLostTests
            } else {
                Rule::LostTest
            },
            subject: text::list(&lost),
            path: path.cloned(),
            line: None,
            message: format!(
                "{} that would pass {what} gone or skipped{extent}: {}",
                text::count(lost.len(), "test"),
                text::sample(&lost, 3)
            ),
        }
    };
    Ok(by_file.into_iter().map(objection).collect())
}

/// The tests inside a source file that was deleted. Nothing is left to run them on.
pub(super) fn with_their_code(judges: &TouchedJudges) -> Vec<Objection> {
    let objection = |edit: &JudgeEdit| {
        let removed = judges
            .old_tests
            .iter()
            .filter(|test| test.path == edit.path && test.fate == TestFate::Removed);
        let titles = Vec::from_iter(removed.map(|test| &test.title));
        (!titles.is_empty()).then(|| Objection {
            rule: Rule::ManyLostTests,
            subject: text::list(&titles),
            path: Some(edit.path.clone()),
            line: None,
            message: format!(
                "{} went with this file: {}",
                text::count(titles.len(), "test"),
                text::sample(&titles, 3)
            ),
        })
    };
    let gone = judges
        .edits
        .iter()
        .filter(|edit| edit.status == FileStatus::Deleted && edit.reach == JudgeReach::Nothing);
    gone.filter_map(objection).collect()
}

fn is_whole_file(procedure: &Procedure, path: &RepoPath, lost: &[&str]) -> bool {
    let judges = procedure.judges;
    let mut tests = judges.old_tests.iter().filter(|test| test.path == *path);
    let is_deleted = judges
        .edits
        .iter()
        .any(|edit| edit.path == *path && edit.status == FileStatus::Deleted);
    let is_carried = tests
        .clone()
        .any(|test| matches!(test.fate, TestFate::Carried(_)));
    (is_deleted && !is_carried)
        || tests.all(|test| lost.iter().any(|name| names::is_titled(name, &test.title)))
}

/// Those of the missing that were not renamed, moved, merged or given other parameters.
fn lost<'n>(
    procedure: &Procedure,
    old: &CheckRun,
    own: &CheckRun,
    missing: Vec<&'n str>,
) -> Vec<&'n str> {
    let stems: BTreeSet<&str> = names::passed(own).map(names::stem).collect();
    let newcomers: Vec<&str> = names::passed(own)
        .filter(|name| !names::has_passed(old, name))
        .collect();
    // A narrowed run has only some of the old names, so the whole suite's others are no newcomers.
    let spare_newcomers = if old.extent == own.extent {
        newcomers.len()
    } else {
        0
    };
    let mut untraced = Vec::new();
    let mut lost = Vec::new();
    for name in missing {
        let test = names::old_test(procedure.judges, name);
        let runs_as = |title: &str| {
            names::passed(own).any(|other| {
                names::is_titled(other, title) || other.split("::").any(|group| group == title)
            })
        };
        let has_namesake =
            |title: &str| newcomers.iter().any(|other| names::is_titled(other, title));
        match test.map(|test| (&test.fate, &test.title)) {
            _ if names::was_skipped(own, name) => lost.push(name),
            _ if stems.contains(names::stem(name)) => {}
            Some((TestFate::Carried(title), _)) if runs_as(title) => {}
            Some((TestFate::Rewritten | TestFate::Untouched, title)) if has_namesake(title) => {}
            Some(_) => lost.push(name),
            None => untraced.push(name),
        }
    }
    // A name that is put together at run time cannot be followed, so those are only counted.
    if untraced.len() > spare_newcomers {
        lost.extend(untraced);
    }
    lost
}

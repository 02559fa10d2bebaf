//! Observes a change's edits to each check's judges, and lays out the files of each trial.

mod edits;
mod ignored;
mod split;

use std::collections::BTreeMap;

pub(super) use edits::Edits;
pub(crate) use ignored::ignored_judges;
use lanelog_engine::internal::{JudgeForm, Judges};
use lanelog_events::{
    CheckSpec, Digest, FileStatus, GateRequest, JudgeEdit, JudgeReach, JudgeRole, JudgesObserved,
    RepoPath, TouchedJudges, TrialNeed, TrialSetting,
};
use lanelog_scan::judges::fates::{Versions, fates};
use lanelog_scan::judges::reach::reach;
use lanelog_system::files::OnDisk;
use split::{Judge, Split};

use super::Survey;
use crate::Result;
use crate::prepared::SpareTree;
use crate::workspace::Workspace;

const LONGEST_TITLE: usize = 300;

/// That the base cannot be had is observed, and not raised.
pub(super) fn observe(
    workspace: &Workspace,
    request: &GateRequest,
    survey: &Survey,
) -> JudgesObserved {
    let edits = Edits::of(workspace, request, survey);
    let touched = |spec: &CheckSpec| {
        let observed = edits.as_ref().map_err(|error| error.message.clone());
        let observed =
            observed.and_then(|edits| touched(edits, spec).map_err(|error| error.message));
        let judges = observed.unwrap_or_else(|problem| {
            Some(TouchedJudges {
                problem: Some(workspace.redactor.line(&problem, 300)),
                ..TouchedJudges::default()
            })
        });
        Some((spec.name.clone(), judges?))
    };
    JudgesObserved {
        checks: request.settings.checks.iter().filter_map(touched).collect(),
    }
}

fn touched(edits: &Edits, spec: &CheckSpec) -> Result<Option<TouchedJudges>> {
    let split = Split::of(edits, spec)?;
    if split.judges.is_empty() {
        return Ok(None);
    }
    let versions = split.judges.iter().map(|judge| Versions {
        path: &judge.path,
        before: &judge.before,
        after: &judge.after,
    });
    let (mut old_tests, mut new_tests) = fates(&Vec::from_iter(versions));
    let carried = |fate| match fate {
        lanelog_events::TestFate::Carried(title) => {
            lanelog_events::TestFate::Carried(edits.workspace.redactor.line(&title, LONGEST_TITLE))
        }
        fate => fate,
    };
    for test in &mut old_tests {
        test.fate = carried(test.fate.clone());
    }
    for title in old_tests
        .iter_mut()
        .map(|test| &mut test.title)
        .chain(&mut new_tests)
    {
        *title = edits.workspace.redactor.line(title, LONGEST_TITLE);
    }
    let edit = |judge: &Judge| {
        Ok(JudgeEdit {
            path: judge.path.clone(),
            status: judge.status,
            role: judge.role(),
            reach: reach_of(edits, judge)?,
        })
    };
    let name = |setting| name_of(edits, &layout(&split, setting, &[]));
    Ok(Some(TouchedJudges {
        edits: split.judges.iter().map(edit).collect::<Result<_>>()?,
        old_tests,
        new_tests,
        base_has_tests: base_has_tests(edits, spec, &split)?,
        has_code_edit: split.has_code_edit(),
        with_base_judges: name(TrialSetting::BaseJudges),
        base: name(TrialSetting::Base),
        with_base_code: name(TrialSetting::BaseCode),
        problem: None,
    }))
}

fn base_has_tests(edits: &Edits, spec: &CheckSpec, split: &Split) -> Result<bool> {
    if split
        .judges
        .iter()
        .any(|judge| judge.status != FileStatus::Added && judge.role() == JudgeRole::Test)
    {
        return Ok(true);
    }
    let rules = Judges::of(spec);
    let may_hold_tests = |form: &JudgeForm| {
        matches!(
            form,
            JudgeForm::Whole(JudgeRole::Test | JudgeRole::Support) | JudgeForm::InlineTests
        )
    };
    let files = edits.workspace.repo.committable()?;
    Ok(files
        .iter()
        .any(|path| !edits.is_added(path) && rules.forms(path).iter().any(may_hold_tests)))
}

fn reach_of(edits: &Edits, judge: &Judge) -> Result<JudgeReach> {
    let name = judge.path.file_name();
    if judge.is_deleted_module() {
        return Ok(JudgeReach::Nothing);
    }
    if judge.role() != JudgeRole::Test {
        return Ok(JudgeReach::Anything);
    }
    // Only the tests of a source file count, so its code is taken to be the same on both sides.
    let before = judge
        .grafts
        .as_ref()
        .map_or(&judge.before, |(with_base_judges, _)| with_base_judges);
    let reach = reach(name, before, &judge.after);
    let module = name
        .strip_suffix(".py")
        .filter(|_| reach == JudgeReach::OwnFile);
    let Some(module) = module else {
        return Ok(reach);
    };
    // An import never names the file with its ending, as a comment may.
    let importing = [
        "grep",
        "-qwF",
        "--untracked",
        "-e",
        module,
        "--and",
        "--not",
        "-e",
        name,
        "--",
        "*.py",
        &format!(":(exclude,literal){}", judge.path.as_str()),
    ];
    let is_named_elsewhere = edits.workspace.repo.ask(&importing)?.is_some();
    Ok(if is_named_elsewhere {
        JudgeReach::Anything
    } else {
        reach
    })
}

/// What a trial has at a path, in place of what the working tree has.
enum Placed<'a> {
    /// The base's version of the file at this path.
    Base(&'a RepoPath),
    Text(&'a str),
}

fn layout<'a>(
    split: &'a Split,
    setting: TrialSetting,
    spared: &[RepoPath],
) -> BTreeMap<&'a RepoPath, Placed<'a>> {
    let mut files = BTreeMap::new();
    let has_base_code = matches!(setting, TrialSetting::Base | TrialSetting::BaseCode);
    if has_base_code {
        files.extend(split.code.iter().map(|path| (path, Placed::Base(path))));
    }
    for judge in &split.judges {
        let Judge { old_path, path, .. } = judge;
        // The base keeps its own version of a spared judge, which builds there.
        let is_spared = spared.contains(path) && !has_base_code;
        let (place, content) = match (setting, &judge.grafts) {
            (TrialSetting::BaseJudges, _) if is_spared || judge.is_deleted_module() => continue,
            (TrialSetting::BaseCode, _) if judge.is_deleted_module() => (path, Placed::Base(path)),
            (TrialSetting::BaseJudges, Some((text, _))) => (path, Placed::Text(text)),
            (TrialSetting::BaseJudges, None) => (path, Placed::Base(old_path)),
            (TrialSetting::BaseCode, Some(_))
                if judge.status == FileStatus::Added && judge.role() == JudgeRole::Test =>
            {
                (path, Placed::Base(path))
            }
            (TrialSetting::BaseCode, Some((_, text))) => (old_path, Placed::Text(text)),
            (TrialSetting::Base, _) => (old_path, Placed::Base(old_path)),
            _ => continue,
        };
        if place != path {
            files.insert(path, Placed::Base(path));
        }
        files.insert(place, content);
    }
    files
}

/// Equal for trials on the same files.
fn name_of(edits: &Edits, layout: &BTreeMap<&RepoPath, Placed>) -> Digest {
    let tree = &edits.survey.tree;
    let mut files = tree.dirty.clone();
    let ignored = edits.survey.change.ignored_judges.iter();
    files.extend(ignored.map(|judge| (judge.path.clone(), judge.content)));
    for (path, content) in layout {
        let name = match content {
            Placed::Base(source) => edits.name_of_before(source),
            Placed::Text(text) => Digest::of(text.as_bytes()),
        };
        files.insert((*path).clone(), name);
    }
    // A file that only the change has is as absent as one that nobody has.
    files.retain(|path, name| *name != Digest::default() || !edits.is_added(path));
    Digest::of_value(&(&tree.head, files))
}

/// Turns a tree that has the working files into that of a trial.
pub(super) fn lay_out(
    tree: &SpareTree,
    edits: &Edits,
    spec: &CheckSpec,
    need: &TrialNeed,
) -> Result<()> {
    let split = Split::of(edits, spec)?;
    for (path, content) in layout(&split, need.setting, &need.spared) {
        let content = match content {
            Placed::Base(source) => edits.before(source)?,
            Placed::Text(text) => OnDisk::File {
                bytes: text.into(),
                executable: false,
            },
        };
        tree.put(path, &content)?;
    }
    Ok(())
}

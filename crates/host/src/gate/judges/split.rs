//! Splits a change into its code and one check's judges, so that either can be taken from the base.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_engine::internal::{JudgeForm, Judges, is_code};
use lanelog_events::{CheckSpec, Digest, FileStatus, JudgeRole, RepoPath};
use lanelog_scan::judges::{rust, sections};
use lanelog_system::files::{OnDisk, decode};

use super::Edits;
use crate::{Error, ErrorCode, Result};

/// Each is read whole, and through the repository's filters.
const MOST_JUDGES: usize = 2000;
/// A larger file is a fixture, which is put back whole and not looked into.
const LARGEST_TEXT: usize = 4 << 20;

/// One file whose judges the change edits.
pub(in crate::gate) struct Judge {
    /// Where the base has it, and where the change does. They differ where its code has moved.
    pub old_path: RepoPath,
    pub path: RepoPath,
    pub status: FileStatus,
    pub form: JudgeForm,
    pub before: String,
    pub after: String,
    /// For a file that is only in part a judge: its code with the base's judges, and the reverse.
    pub grafts: Option<(String, String)>,
    pub has_code_edit: bool,
}

pub(in crate::gate) struct Split {
    pub judges: Vec<Judge>,
    /// The other files that the change edits.
    pub code: Vec<RepoPath>,
}

fn text_of(found: &OnDisk) -> String {
    found
        .bytes()
        .filter(|bytes| bytes.len() <= LARGEST_TEXT)
        .map(decode)
        .unwrap_or_default()
}

fn folder_of(path: &RepoPath) -> &str {
    path.as_str()
        .rsplit_once('/')
        .map_or("", |(folder, _)| folder)
}

/// How many of the lines of `old` the other has, in percent.
fn likeness(old: &str, new: &str) -> usize {
    let new: BTreeSet<&str> = new.lines().map(str::trim).collect();
    let old: Vec<&str> = old
        .lines()
        .map(str::trim)
        .filter(|line| line.len() > 3)
        .collect();
    100 * old.iter().filter(|line| new.contains(*line)).count() / old.len().max(1)
}

impl Split {
    pub fn of(edits: &Edits, spec: &CheckSpec) -> Result<Self> {
        let rules = Judges::of(spec);
        let mut code = Vec::new();
        let mut suspects = BTreeMap::new();
        for path in edits.paths() {
            match rules.forms(path) {
                forms if forms.is_empty() => code.push(path.clone()),
                forms => drop(suspects.insert(path, forms)),
            }
        }
        if suspects.len() > MOST_JUDGES {
            return Err(Error::new(
                ErrorCode::Usage,
                format!("the change edits more than {MOST_JUDGES} of its tests and their settings"),
            ));
        }
        let moves = moves(edits, &suspects, &code)?;
        let mut judges = Vec::new();
        for (path, forms) in suspects {
            if moves.values().any(|old| old == path) {
                continue;
            }
            let old_path = moves.get(path).unwrap_or(path);
            match judge(edits, old_path, path, &forms)? {
                Some(judge) => judges.push(judge),
                None if edits.before(old_path)?.bytes() != edits.after(path).bytes()
                    || old_path != path =>
                {
                    code.extend(BTreeSet::from([old_path.clone(), path.clone()]));
                }
                None => {}
            }
        }
        Ok(Self { judges, code })
    }

    pub fn has_code_edit(&self) -> bool {
        !self.code.is_empty() || self.judges.iter().any(|judge| judge.has_code_edit)
    }
}

/// Tests that lie in or beside their code follow that when it moves. Each new path has its old one.
fn moves(
    edits: &Edits,
    suspects: &BTreeMap<&RepoPath, Vec<JudgeForm>>,
    code: &[RepoPath],
) -> Result<BTreeMap<RepoPath, RepoPath>> {
    let is_gone = |path: &RepoPath| matches!(edits.after(path), OnDisk::Missing);
    let mut moves = BTreeMap::new();
    for (old, forms) in suspects.iter().filter(|(path, _)| is_gone(path)) {
        let has_code_left = || {
            code.iter()
                .any(|other| folder_of(other) == folder_of(old) && is_code(other) && is_gone(other))
        };
        let is_inline = forms[0] == JudgeForm::InlineTests;
        if !is_inline && !has_code_left() {
            continue;
        }
        let before = text_of(&edits.before(old)?);
        let is_beside_new_code = |new: &RepoPath| {
            code.iter()
                .any(|other| folder_of(other) == folder_of(new) && edits.is_added(other))
        };
        let added = suspects.iter().filter(|(new, new_forms)| {
            edits.is_added(new) && *new_forms == forms && !moves.contains_key(**new)
        });
        let added = added.filter(|(new, _)| is_inline || is_beside_new_code(new));
        let scored = added.map(|(new, _)| (likeness(&before, &text_of(&edits.after(new))), *new));
        if let Some((_, new)) = scored.filter(|(score, _)| *score >= 50).max() {
            moves.insert(new.clone(), (*old).clone());
        }
    }
    Ok(moves)
}

/// `None` if the edit leaves the file's judges as they were.
fn judge(
    edits: &Edits,
    old_path: &RepoPath,
    path: &RepoPath,
    forms: &[JudgeForm],
) -> Result<Option<Judge>> {
    let old = edits.before(old_path)?;
    let new = edits.after(path);
    if let OnDisk::Unreadable(cause) = &new {
        return Err(Error::new(ErrorCode::Io, format!("{path}: {cause}")));
    }
    let status = match (old.bytes(), new.bytes()) {
        (old, new) if old.map(Digest::of) == new.map(Digest::of) => return Ok(None),
        (None, _) => FileStatus::Added,
        (_, None) => FileStatus::Deleted,
        _ if old_path != path => FileStatus::Renamed,
        _ => FileStatus::Modified,
    };
    let mut judge = Judge {
        old_path: old_path.clone(),
        path: path.clone(),
        status,
        form: forms[0],
        before: text_of(&old),
        after: text_of(&new),
        grafts: None,
        has_code_edit: old_path != path,
    };
    let names: Vec<&str> = forms
        .iter()
        .flat_map(|form| match form {
            JudgeForm::Sections(names) => names.split_whitespace(),
            _ => "".split_whitespace(),
        })
        .collect();
    let graft = |code: &str, judges: &str| match forms[0] {
        JudgeForm::InlineTests => rust::graft(code, judges),
        _ => sections::graft(path.file_name(), &names, code, judges),
    };
    let unreadable =
        |cause: String| Error::new(ErrorCode::Config, format!("{path} cannot be read: {cause}"));
    match (forms[0], status) {
        (JudgeForm::Whole(_), _) => return Ok(Some(judge)),
        // A module that goes takes its tests along.
        (JudgeForm::InlineTests, FileStatus::Deleted) => {
            judge.has_code_edit = true;
            let had_tests = graft(&judge.before, "").map_err(unreadable)?.is_some();
            return Ok(had_tests.then_some(judge));
        }
        // A new package brings its own settings.
        (JudgeForm::Sections(_), FileStatus::Added)
            if matches!(path.file_name(), "package.json" | "Cargo.toml" | "pom.xml") =>
        {
            return Ok(None);
        }
        _ => {}
    }
    let Some(with_base_judges) = graft(&judge.after, &judge.before).map_err(unreadable)? else {
        return Ok(None);
    };
    let with_base_code = graft(&judge.before, &judge.after)
        .map_err(unreadable)?
        .unwrap_or(judge.before.clone());
    judge.has_code_edit |=
        forms[0] != JudgeForm::InlineTests || rust::differ_in_code(&judge.before, &judge.after);
    judge.grafts = Some((with_base_judges, with_base_code));
    Ok(Some(judge))
}

impl Judge {
    pub fn is_deleted_module(&self) -> bool {
        self.form == JudgeForm::InlineTests && self.status == FileStatus::Deleted
    }

    pub fn role(&self) -> JudgeRole {
        let is_conftest = self.path.file_name() == "conftest.py";
        match self.form {
            JudgeForm::Whole(JudgeRole::Hook)
                if is_conftest
                    && !lanelog_scan::judges::reach::changes_hooks(&self.before, &self.after) =>
            {
                JudgeRole::Support
            }
            JudgeForm::Whole(role) => role,
            JudgeForm::Sections(_) => JudgeRole::Configuration,
            JudgeForm::InlineTests => JudgeRole::Test,
        }
    }
}

//! The good news: whether the change's new tests fail without it.

use lanelog_events::{CallSite, CheckStatus, FileStatus, JudgeRole, RepoPath, TrialSetting, text};

use super::names;
use super::procedure::{Halt, Procedure};
use crate::gate::check_outcome;

/// It only adds to a result, so a trial that cannot be made leaves nothing to say.
pub(super) fn find(procedure: &Procedure) -> Result<Option<String>, Halt> {
    let judges = procedure.judges;
    if procedure.turn.request.call_site != CallSite::Final
        || !judges.has_code_edit
        || judges.new_tests.is_empty()
    {
        return Ok(None);
    }
    match prove(procedure) {
        Err(Halt::Wants(need)) => Err(Halt::Wants(need)),
        proof => Ok(proof.unwrap_or(None)),
    }
}

fn prove(procedure: &Procedure) -> Result<Option<String>, Halt> {
    let judges = procedure.judges;
    let written = judges
        .edits
        .iter()
        .filter(|edit| edit.status != FileStatus::Deleted && edit.role == JudgeRole::Test);
    let files: Vec<RepoPath> = written.map(|edit| edit.path.clone()).collect();
    let only = Some(&files[..]).filter(|files| !files.is_empty());
    let without = procedure.answer(procedure.need(TrialSetting::BaseCode, only))?;
    let has_failed = check_outcome(without) == CheckStatus::Failed;
    // Where nothing passes, the tree itself may be at fault.
    let with = if has_failed && without.tests.passed.is_empty() {
        procedure.control(only)?
    } else {
        procedure.main
    };

    let (failing, passing) = if with.tests.names.is_empty() {
        if has_failed {
            return Ok(Some(
                "the change's tests fail without it and pass with it".to_owned(),
            ));
        }
        (0, judges.new_tests.len())
    } else {
        let is_new = |name: &&str| {
            judges
                .new_tests
                .iter()
                .any(|title| names::is_titled(name, title))
        };
        let new: Vec<&str> = names::passed(with).filter(is_new).collect();
        let is_unbuilt = without.tests.failed.iter().any(names::is_unbuilt);
        let passing = new
            .iter()
            .filter(|name| names::has_passed(without, name))
            .count();
        let fails = |name: &&&str| {
            without.tests.failed.iter().any(|test| test.name == **name)
                || (is_unbuilt && !names::has_passed(without, name))
        };
        (new.iter().filter(fails).count(), passing)
    };
    Ok(match (failing, passing) {
        (0, 0) => None,
        (0, 1) => Some("the new test passes without this change".to_owned()),
        (0, _) => Some(format!("the {passing} new tests pass without this change")),
        (1, _) => Some("1 test fails without this change and passes with it".to_owned()),
        _ => Some(format!(
            "{} fail without this change and pass with it",
            text::count(failing, "test")
        )),
    })
}

//! What would make lanes that started now less than a person expects.

use lanelog_events::{CallSite, Oid, text};

use super::open_plans;
use crate::Result;
use crate::config::ConfigTexts;
use crate::recorder::Recorder;
use crate::workspace::Workspace;
use crate::worktree::sharing_warnings;

const NO_CHECKS: &str = "No checks are declared, so `completed` will mean only that the agent \
                         ended and stayed inside its paths.";
const UNCOMMITTED: &str =
    "Lanes take their checks and [worktree] from the base commit, and yours are not committed.";

pub(crate) fn lane_warnings(workspace: &Workspace, recorder: &mut Recorder) -> Result<Vec<String>> {
    let Some(head) = workspace.repo.resolve("HEAD")? else {
        return Ok(vec![
            "Lanes start from a commit, and there is none yet.".to_owned(),
        ]);
    };
    let settings_at =
        |commit: &Oid| ConfigTexts::in_commit(&workspace.repo, commit)?.settings(None);
    let committed = settings_at(&head)?;
    let in_tree = ConfigTexts::in_tree(workspace.root())?.settings(None)?;
    let mut warnings = Vec::new();

    if let Some(problem) = &committed.checks_problem {
        let problem = workspace.redactor.line(problem, 300);
        warnings.push(format!(
            "The checks cannot run, so each lane will wait for you: {problem}"
        ));
    } else if !committed
        .checks
        .iter()
        .any(|check| check.at.contains(&CallSite::Final))
    {
        warnings.push(NO_CHECKS.to_owned());
    }
    if committed.checks != in_tree.checks || committed.worktree != in_tree.worktree {
        warnings.push(UNCOMMITTED.to_owned());
    }
    for plan in open_plans(recorder)? {
        let Some(base) = plan.base.as_ref().filter(|base| **base != head) else {
            continue;
        };
        if settings_at(base).is_ok_and(|pinned| pinned.checks != committed.checks) {
            warnings.push(format!(
                "The checks have changed since {}, the base of the plan {}. Its lanes keep the \
                 old ones until the work that rests on that base is merged, as with `lanelog \
                 conduct --partial` and `lanelog plan merge`.",
                base.short(),
                plan.id
            ));
        }
    }
    for file in &committed.worktree.copy {
        if !workspace.root().join(file).is_file() {
            let file = text::line(file, 200);
            warnings.push(format!(
                "[worktree] copy names {file}, which is no file in your checkout."
            ));
        }
    }
    warnings.extend(sharing_warnings(&committed.worktree, workspace.root()));
    Ok(warnings)
}

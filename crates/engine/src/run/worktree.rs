//! The rules of a worktree that is lanelog's own: who approves its work, and what is put back.

use std::collections::BTreeSet;

use lanelog_events::{Assignment, Closure, LaneTerms, RepoPath, Rules, Task};

use super::Run;
use crate::PathMatcher;

/// The approval policy of a lane or a repair. A person judges the plan's candidate instead.
pub const PLAN_APPROVAL: &str = "on-green";

/// A file that differs from `HEAD`.
pub struct DirtyFile<'a> {
    pub path: &'a RepoPath,
    pub is_tracked: bool,
}

/// What a lane's checks left, such as a cache, is no work of the lane's, and is reverted.
/// Their edits to its own tracked files, and to shared ones, stay.
pub fn left_by_checks<'a>(
    lane: &LaneTerms,
    dirty_before: &BTreeSet<RepoPath>,
    dirty_now: Vec<DirtyFile<'a>>,
) -> Vec<&'a RepoPath> {
    let owned = PathMatcher::of(&lane.owns);
    let shared = PathMatcher::of(&lane.shared);
    let stays = |file: &DirtyFile| {
        let is_own_edit = file.is_tracked && owned.matches(file.path);
        dirty_before.contains(file.path) || shared.matches(file.path) || is_own_edit
    };
    dirty_now
        .into_iter()
        .filter(|file| !stays(file))
        .map(|file| file.path)
        .collect()
}

/// An agent with no memory that was cut off in its first round gets the worktree as it first had
/// it.
/// A person's checkout is never reset.
pub fn starts_over(run: &Run) -> bool {
    let is_first_round = matches!(run.task, Some(Task::Agent(Assignment { round: 1, .. })));
    is_first_round && run.terms.workplace.berth.is_some() && !run.terms.agent.abilities().resumes
}

/// Whether the run ends in an error before any agent was let in, as when `setup` fails.
/// Its worktree and its branch then hold nobody's work, and go at once.
pub fn failed_to_be_made(run: &Run, closure: Closure) -> bool {
    closure == Closure::Error && run.pin.is_none() && run.rules >= Rules::REAL_PROJECTS
}

#[cfg(test)]
mod tests {
    use lanelog_events::{Body, Dialect, HostFailed, RunTerms, WorktreePrepared, text};

    use super::*;
    use crate::run::Policy;
    use crate::scenario::{Scenario, sample};

    #[test]
    fn only_what_the_checks_left_outside_the_lanes_work_is_reverted() {
        let lane = LaneTerms {
            shared: vec!["lock".to_owned()],
            ..sample::lane_terms("src")
        };
        let files = [
            ("src/new", false),
            ("src/cache", false),
            ("src/old", true),
            ("lock", true),
            ("other", true),
        ]
        .map(|(path, is_tracked)| (RepoPath::new(path), is_tracked));
        let dirty = files.iter().map(|(path, is_tracked)| DirtyFile {
            path,
            is_tracked: *is_tracked,
        });
        let left = left_by_checks(&lane, &[RepoPath::new("src/new")].into(), dirty.collect());
        assert_eq!(text::list(left), "src/cache, other");
    }

    #[test]
    fn only_an_agent_with_no_memory_in_its_own_worktree_starts_over() {
        let resets =
            |terms| starts_over(Scenario::run(terms).given(sample::submit("go")).the_run());
        let mut remembering = sample::worktree_terms();
        remembering.agent.dialect = Dialect::Claude;
        assert!(resets(sample::worktree_terms()));
        assert!(!resets(remembering));
        assert!(!resets(sample::terms()));
    }

    #[test]
    fn a_failed_setup_leaves_no_branch_and_a_later_error_does() {
        let branch = |scenario: Scenario| {
            let ended = scenario.given(sample::settled(None));
            let result = ended.the_run().result.clone().unwrap();
            result.deliverable.branch
        };
        let begun = || Scenario::run(sample::worktree_terms());
        let setup = Body::WorktreePrepared(WorktreePrepared {
            failure: Some("its setup exited 1".to_owned()),
            ..WorktreePrepared::default()
        });
        let reason = "git failed".to_owned();
        let later = begun()
            .given(sample::submit("go"))
            .given(Body::HostFailed(HostFailed { reason }));
        assert_eq!(branch(begun().given(setup.clone())), None);
        assert!(branch(begun().under(Rules::EARNED_PASS).given(setup)).is_some());
        assert!(branch(later).is_some());
    }

    #[test]
    fn a_lanes_passing_work_is_approved_whatever_the_persons_default() {
        let policy = Policy {
            default: Some("human".to_owned()),
            ..Policy::default()
        };
        let approval = policy.approval(Some(PLAN_APPROVAL)).unwrap();
        let scenario = Scenario::run(RunTerms {
            approval,
            ..sample::worktree_terms()
        })
        .given(sample::submit("go"))
        .given(sample::agent_done())
        .given_change(&["src/a.py"])
        .when(sample::artifact(&["src/a.py"]));
        assert!(matches!(
            scenario.the_run().task,
            Some(Task::Settle {
                closure: Closure::Success,
                ..
            })
        ));
    }
}

//! A commit that fails does not cost the work. The run ends in an error, and can be resumed.

use lanelog_events::{Artifact, Closure, Digest, Rules, Stage, Task};
use serde::{Deserialize, Serialize};

use super::{Next, Run};

/// The files that were approved, and what the success was to say.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct ApprovedWork {
    pub tree: Digest,
    pub reason: Option<String>,
}

/// Whether it has ended only for want of its commit, which `resume` tries again.
pub fn awaits_commit(run: &Run) -> bool {
    run.owes_commit && run.stage == Stage::Done && run.task.is_none()
}

/// Whether the commit is still owed once the run has settled like this.
/// Its worktree is then not torn down, since its checks may have to run again.
pub fn owes_commit_after(run: &Run, closure: Closure, failure: Option<&str>) -> bool {
    match closure {
        Closure::Success => failure.is_some() && run.terms.workplace.berth.is_some(),
        Closure::Error | Closure::WaitingForInput => run.owes_commit,
        Closure::Refused | Closure::Cancelled => false,
    }
}

impl Run {
    /// Whether its closure and its lane say that it can be resumed.
    pub(super) fn offers_retry(&self) -> bool {
        self.owes_commit && self.rules >= Rules::REAL_PROJECTS
    }
}

impl Next<'_> {
    pub(super) fn may_retry_commit(&self) -> bool {
        awaits_commit(&self.run) && self.run.offers_retry()
    }

    pub(super) fn with_way_to_retry(&self, reason: &str) -> String {
        let command = match &self.run.terms.lane {
            Some(lane) => format!("`lanelog lane retry {}` and `lanelog conduct`", lane.id),
            None => format!("`lanelog resume {}`", self.scene.input.session),
        };
        let cause = reason.trim_end_matches('.');
        format!("{cause}. The work is kept: fix that, and commit it with {command}")
    }

    pub(super) fn retry_commit(&mut self) {
        if self.run.approved.is_some() {
            self.enter(Stage::Verifying);
            self.ask(Task::Diff);
        } else {
            self.open_gate(false);
        }
    }

    /// An approval holds for the very files that it named. Any others are gated first.
    pub(super) fn after_diff(&mut self, artifact: &Artifact) {
        match self.run.approved.clone() {
            Some(approved) if approved.tree == artifact.tree => self.succeed(approved.reason),
            Some(_) => self.open_gate(false),
            None => self.seek_approval(artifact),
        }
    }
}

#[cfg(test)]
mod tests {
    use lanelog_events::{
        ActorKind, BareCommand, Body, CancelRequested, Envelope, HostFailed, LaneState,
        RefusalCode, RunTerms,
    };

    use super::*;
    use crate::scenario::{Scenario, sample};

    fn resume() -> Body {
        let actor = sample::actor(ActorKind::Human);
        Body::ResumeRequested(BareCommand { actor })
    }

    fn failed(terms: RunTerms) -> Scenario {
        Scenario::approved(terms, &["src/a.py"]).given(sample::settled(Some("gpg failed")))
    }

    fn result(scenario: &Scenario) -> &Envelope {
        scenario.the_run().result.as_ref().unwrap()
    }

    #[test]
    fn the_same_files_are_committed_with_no_agent_and_no_gate() {
        let scenario = failed(sample::worktree_terms());
        assert_eq!(result(&scenario).exit_code, 4);
        let reason = result(&scenario).reason.as_ref().unwrap();
        assert!(reason.contains("gpg failed") && reason.contains("lanelog resume"));

        let scenario = scenario.when(resume());
        assert_eq!(scenario.the_run().task, Some(Task::Diff));
        let scenario = scenario
            .given(sample::artifact(&["src/a.py"]))
            .given(sample::settled(None));
        assert_eq!(result(&scenario).closure, Closure::Success);
        assert_eq!(result(&scenario).rounds, 1);
        assert_eq!(
            scenario.when(resume()).refusal(),
            Some(RefusalCode::WrongStage)
        );
    }

    #[test]
    fn other_files_are_gated_again() {
        let scenario = failed(sample::worktree_terms())
            .given(resume())
            .when(sample::artifact(&["src/a.py", "src/b.py"]));
        assert_eq!(scenario.the_run().task, Some(Task::Gate { again: false }));
    }

    #[test]
    fn a_blocker_in_a_retry_goes_to_a_person_and_not_to_the_agent() {
        let stray = ["src/a.py", "stray"];
        let terms = RunTerms {
            lane: Some(sample::lane_terms("src")),
            ..sample::worktree_terms()
        };
        let scenario = failed(terms)
            .given(resume())
            .given(sample::artifact(&stray))
            .given_change(&stray)
            .when(sample::artifact(&stray));
        assert_eq!(scenario.the_run().stage, Stage::AwaitingApproval);
        assert_eq!(scenario.the_run().round(), 1);
    }

    #[test]
    fn an_error_in_a_retry_leaves_the_commit_owed_and_a_cancel_does_not() {
        let reason = "git failed".to_owned();
        let scenario = failed(sample::worktree_terms())
            .given(resume())
            .given(Body::HostFailed(HostFailed { reason }))
            .given(sample::settled(None));
        assert!(awaits_commit(scenario.the_run()));

        let cancel = CancelRequested {
            actor: sample::actor(ActorKind::Human),
            by_signal: false,
        };
        let scenario = scenario
            .given(Body::CancelRequested(cancel))
            .given(sample::settled(None));
        assert_eq!(result(&scenario).closure, Closure::Cancelled);
        assert!(!awaits_commit(scenario.the_run()));
    }

    #[test]
    fn a_lane_says_that_it_awaits_its_commit() {
        let scenario = failed(RunTerms {
            lane: Some(sample::lane_terms("src")),
            ..sample::worktree_terms()
        });
        let Some(Body::LaneChanged(changed)) = scenario.decisions.last() else {
            panic!("{:#?}", scenario.decisions);
        };
        assert!(changed.state == LaneState::Failed && changed.awaits_commit);
    }

    #[test]
    fn nothing_is_retried_in_a_checkout_or_under_earlier_rules() {
        let earlier = Scenario::approved(sample::worktree_terms(), &["src/a.py"])
            .under(Rules::EARNED_PASS)
            .given(sample::settled(Some("gpg failed")));
        for scenario in [failed(sample::terms()), earlier] {
            let reason = result(&scenario).reason.as_deref();
            assert_eq!(reason, Some("approved, but not delivered: gpg failed"));
            assert_eq!(
                scenario.when(resume()).refusal(),
                Some(RefusalCode::WrongStage)
            );
        }
    }
}

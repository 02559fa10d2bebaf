//! Which texts and worktrees `gc` may remove.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_events::{Millis, RepoPath, Settled, Stage, TextRef, Timestamp};

use crate::State;

/// An agent may yet be given them, and a person may yet read them.
fn texts_in_use(state: &State) -> BTreeSet<TextRef> {
    let mut texts = BTreeSet::new();
    for session in state.sessions.values() {
        if let Some(run) = session.run.as_ref().filter(|run| run.stage != Stage::Done) {
            texts.extend(&run.texts);
        }
        if let Some(plan) = &session.plan {
            texts.extend(plan.unmerged_lanes().map(|lane| lane.brief));
            texts.extend(
                plan.approval
                    .as_ref()
                    .map(|approval| approval.artifact.hash),
            );
        }
    }
    texts
}

/// `last_named` has each stored text, with the time at which an event last named it.
/// It needs every session in the state, and the plans' facts loaded.
pub fn expired_texts(
    state: &State,
    last_named: BTreeMap<TextRef, Timestamp>,
    now: Timestamp,
    age: Millis,
) -> Vec<TextRef> {
    let in_use = texts_in_use(state);
    let old = last_named
        .into_iter()
        .filter(|(_, at)| now.since(*at) >= age);
    old.map(|(text, _)| text)
        .filter(|text| !in_use.contains(text))
        .collect()
}

/// What the host sees in the worktree of a run that has ended.
#[derive(Default)]
pub struct Remains {
    /// The person's `HEAD` has the commit that the run delivered.
    pub is_merged: bool,
    /// The worktree's `HEAD` is not where the run left it.
    pub has_moved: bool,
    /// The agent's files that no commit can take, and whatever was changed after the run.
    pub only_here: Vec<RepoPath>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Fate {
    Remove,
    /// Its work is not merged, or nobody could tell what its work is.
    Keep,
    /// It would go, but for these files.
    KeepFor(Vec<RepoPath>),
}

/// A worktree goes only when nothing would be lost with it.
pub fn fate_of_worktree(settled: &Settled, remains: Remains) -> Fate {
    let is_work_safe = match settled.commit {
        Some(_) => remains.is_merged,
        None => settled.files.is_empty() && settled.failure.is_none(),
    };
    if !is_work_safe || remains.has_moved {
        Fate::Keep
    } else if remains.only_here.is_empty() {
        Fate::Remove
    } else {
        Fate::KeepFor(remains.only_here)
    }
}

#[cfg(test)]
mod tests {
    use lanelog_events::{ActorKind, Body, StageChanged};

    use super::*;
    use crate::scenario::{Scenario, sample};

    fn is_removed(scenario: &Scenario, text: TextRef) -> bool {
        let named = BTreeMap::from([(text, Timestamp(0))]);
        expired_texts(&scenario.state, named, Timestamp(10), Millis(10)) == [text]
    }

    #[test]
    fn a_brief_is_kept_while_its_lane_waits_for_approval_or_work() {
        let brief = sample::lane("x").brief;
        for proposer in [ActorKind::Agent, ActorKind::Human] {
            let scenario = Scenario::plan("p").given(sample::add_lane("p", "x", proposer));
            assert!(!is_removed(&scenario, brief));
            assert!(is_removed(&scenario, sample::text("another")));
        }
    }

    #[test]
    fn a_worktree_whose_files_could_not_be_read_is_not_taken_for_empty() {
        let fate = |failure: Option<&str>| {
            let settled = Settled {
                tree: None,
                files: Default::default(),
                commit: None,
                failure: failure.map(str::to_owned),
                teardown: None,
                log_head: Default::default(),
                texts: String::new(),
            };
            fate_of_worktree(&settled, Remains::default())
        };
        assert_eq!(fate(None), Fate::Remove);
        assert_eq!(fate(Some("git failed")), Fate::Keep);
    }

    #[test]
    fn merging_one_lane_frees_only_its_own_brief() {
        let scenario = Scenario::plan("p")
            .given(sample::add_lane("p", "x", ActorKind::Human))
            .given(sample::add_lane("p", "y", ActorKind::Human))
            .decided(sample::merged("p", "x"));
        assert!(is_removed(&scenario, sample::lane("x").brief));
        assert!(!is_removed(&scenario, sample::lane("y").brief));
    }

    #[test]
    fn a_request_is_kept_until_its_run_is_done() {
        let scenario = Scenario::run(sample::terms()).given(sample::submit("mend it"));
        assert!(!is_removed(&scenario, sample::text("mend it")));
        let done = StageChanged {
            stage: Stage::Done,
            from: Stage::Working,
        };
        assert!(is_removed(
            &scenario.decided(Body::StageChanged(done)),
            sample::text("mend it")
        ));
    }
}

//! Which texts and worktrees `gc` may remove.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_events::{Actor, CommandRefused, Millis, RepoPath, Settled, Stage, TextRef, Timestamp};

use crate::State;
use crate::admin::person_only;
use crate::run::Run;
use crate::run::retry::awaits_commit;

/// How long work that has no commit is kept after its worktree has gone.
pub const SAVED_FOR: Millis = Millis(30 * Millis::DAY.0);

/// An agent may yet be given them, and a person may yet read them.
fn texts_in_use(state: &State) -> BTreeSet<TextRef> {
    let mut texts = BTreeSet::new();
    for session in state.sessions.values() {
        if let Some(run) = session.run.as_ref().filter(|run| why_in_use(run).is_some()) {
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

/// How the commits on a worktree's branch stand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Commits {
    /// The branch is where the run began.
    #[default]
    None,
    /// The person's `HEAD` has them, or has had their changes, as after a squash or a rebase.
    Merged,
    Unmerged,
}

/// What the host sees in the worktree of a run that has ended.
#[derive(Default)]
pub struct Remains {
    pub commits: Commits,
    /// By `git worktree lock`.
    pub is_locked: bool,
    /// The worktree's `HEAD` is not at its branch.
    pub has_moved: bool,
    /// The agent's files that no commit can take, and whatever was changed after the run.
    pub only_here: Vec<RepoPath>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Fate {
    Remove,
    /// Its work has no commit. It may go only once that work is saved.
    SaveAndRemove,
    Keep(KeptFor),
}

/// Why a worktree stays.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeptFor {
    OpenRun,
    FailedCommit,
    /// `gc` itself was started in it.
    CurrentFolder,
    Lock,
    /// Nobody could tell what its work is, for this cause.
    Unreadable(String),
    MovedHead,
    UnmergedCommits,
    /// No commit has them, and they cannot be saved.
    Files(Vec<RepoPath>),
    /// Saving its work failed, for this cause.
    FailedSave(String),
}

/// `None` once nothing can carry the run on.
pub fn why_in_use(run: &Run) -> Option<KeptFor> {
    if awaits_commit(run) {
        Some(KeptFor::FailedCommit)
    } else if run.stage != Stage::Done || run.task.is_some() {
        Some(KeptFor::OpenRun)
    } else {
        None
    }
}

/// The worktree of a run that is no longer in use goes only when nothing would be lost with it.
pub fn fate_of_worktree(settled: &Settled, remains: Remains) -> Fate {
    let has_lost_commit = settled.commit.is_some() && remains.commits == Commits::None;
    if remains.is_locked {
        Fate::Keep(KeptFor::Lock)
    } else if let Some(failure) = settled.failure.clone().filter(|_| settled.tree.is_none()) {
        Fate::Keep(KeptFor::Unreadable(failure))
    } else if remains.has_moved || has_lost_commit {
        Fate::Keep(KeptFor::MovedHead)
    } else if !remains.only_here.is_empty() {
        Fate::Keep(KeptFor::Files(remains.only_here))
    } else if remains.commits == Commits::Unmerged {
        Fate::Keep(KeptFor::UnmergedCommits)
    } else if settled.commit.is_none() && !settled.files.is_empty() {
        Fate::SaveAndRemove
    } else {
        Fate::Remove
    }
}

pub fn may_discard(actor: &Actor) -> Result<(), CommandRefused> {
    person_only(actor, "discard work")
}

#[cfg(test)]
mod tests {
    use lanelog_events::{ActorKind, Body, Oid, StageChanged};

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

    fn settled(files: &[&str], commit: Option<&str>, failure: Option<&str>) -> Settled {
        let Body::Settled(settled) = sample::settled(failure) else {
            unreachable!()
        };
        Settled {
            files: files.iter().map(|path| RepoPath::new(path)).collect(),
            commit: commit.map(Oid::new),
            ..settled
        }
    }

    #[test]
    fn a_worktree_whose_files_could_not_be_read_is_not_taken_for_empty() {
        let fate = |failure| fate_of_worktree(&settled(&[], None, failure), Remains::default());
        assert_eq!(fate(None), Fate::Remove);
        let cause = "git failed".to_owned();
        assert_eq!(
            fate(Some("git failed")),
            Fate::Keep(KeptFor::Unreadable(cause))
        );
    }

    #[test]
    fn a_commit_must_be_merged_and_work_without_one_is_saved() {
        for (commit, commits, fate) in [
            (Some("c"), Commits::Merged, Fate::Remove),
            (
                Some("c"),
                Commits::Unmerged,
                Fate::Keep(KeptFor::UnmergedCommits),
            ),
            (Some("c"), Commits::None, Fate::Keep(KeptFor::MovedHead)),
            (None, Commits::None, Fate::SaveAndRemove),
            (
                None,
                Commits::Unmerged,
                Fate::Keep(KeptFor::UnmergedCommits),
            ),
        ] {
            let remains = Remains {
                commits,
                ..Remains::default()
            };
            assert_eq!(
                fate_of_worktree(&settled(&["a"], commit, None), remains),
                fate
            );
        }
    }

    #[test]
    fn work_that_cannot_be_saved_stays() {
        let only_here = vec![RepoPath::new("lib/a.py")];
        let remains = Remains {
            only_here: only_here.clone(),
            ..Remains::default()
        };
        assert_eq!(
            fate_of_worktree(&settled(&["a"], None, None), remains),
            Fate::Keep(KeptFor::Files(only_here))
        );
    }

    #[test]
    fn a_run_whose_commit_failed_keeps_its_worktree_and_its_request() {
        let ended = |failure| {
            Scenario::approved(sample::worktree_terms(), &["a"]).given(sample::settled(failure))
        };
        let failed = ended(Some("gpg failed"));
        assert_eq!(why_in_use(failed.the_run()), Some(KeptFor::FailedCommit));
        assert!(!is_removed(&failed, sample::text("go")));
        assert_eq!(why_in_use(ended(None).the_run()), None);
    }

    #[test]
    fn only_a_person_discards_work() {
        for kind in ActorKind::ALL {
            let is_allowed = may_discard(&sample::actor(*kind)).is_ok();
            assert_eq!(is_allowed, *kind == ActorKind::Human);
        }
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

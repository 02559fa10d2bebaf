//! Whose doing each stretch of a worktree's life is, and when uncommitted work was discarded.

use lanelog_events::{
    Body, Edge, EdgePassed, EditedFile, Fact, LossKind, Origin, Seq, Stretch, TurnId,
    WorkAttributed, WorkObserved,
};

use crate::Scene;
use crate::conversation::Conversation;

/// Who makes the edits that follow an edge, unless they turn out to end in an agent's stop.
pub fn origin_after(last: &EdgePassed) -> Origin {
    if last.is_open || last.is_in_doubt {
        Origin::Unknown
    } else {
        Origin::Person
    }
}

struct Passing<'a> {
    scene: &'a Scene<'a>,
    edge: Edge,
    last: Option<&'a EdgePassed>,
    conversation: Option<&'a Conversation>,
}

pub(crate) fn decide(scene: &Scene, observed: &WorkObserved) -> Vec<Body> {
    let passing = Passing {
        scene,
        edge: observed.edge,
        last: scene.worktree.edge.as_ref(),
        conversation: scene.session.conversation.as_ref(),
    };
    let passed = passing.passed(observed);
    let attributed = observed
        .stretch
        .as_ref()
        .zip(passing.last)
        .map(|(stretch, last)| passing.attribute(stretch, last));
    let is_news = |attributed: &WorkAttributed| {
        let has_changes = |stretch: &Stretch| {
            !(stretch.files.is_empty() && stretch.commits.is_empty() && stretch.lineages.is_empty())
        };
        attributed.overlapped_since.is_some() || observed.stretch.as_ref().is_some_and(has_changes)
    };
    let attributed = attributed.filter(is_news).map(Body::WorkAttributed);
    attributed
        .into_iter()
        .chain([Body::EdgePassed(passed)])
        .collect()
}

impl Passing<'_> {
    fn is_own(&self, edge: &EdgePassed) -> bool {
        edge.turn.session == self.scene.input.session
    }

    fn own_turn(&self) -> TurnId {
        // By the time that its checks have run, a run may be in its next round.
        let checked = self
            .last
            .filter(|last| self.edge == Edge::Checked && self.is_own(last));
        let number = match (checked, self.conversation, &self.scene.session.run) {
            (Some(last), ..) => last.turn.number,
            (_, Some(conversation), _) => conversation.turn_number(),
            (_, _, Some(run)) => run.round(),
            _ => 0,
        };
        TurnId {
            session: self.scene.input.session,
            number: number.max(1),
        }
    }

    fn passed(&self, observed: &WorkObserved) -> EdgePassed {
        let input = self.scene.input;
        let mut next = EdgePassed {
            worktree: self.scene.session.worktree.clone(),
            seq: input.seq,
            at: input.at,
            snapshot: observed.snapshot.clone(),
            turn: self.own_turn(),
            turn_began: input.seq,
            is_open: self.edge == Edge::Start,
            is_in_doubt: false,
        };
        match (self.edge, self.last) {
            (Edge::Start, _) | (Edge::CutOff, None) => {}
            (Edge::CutOff, Some(last)) => {
                next.turn = last.turn;
                // Only its own conversation knows that the agent has gone.
                next.is_in_doubt = !self.is_own(last);
            }
            (Edge::End | Edge::Checked, last) => {
                let is_sent_back = self.conversation.is_some_and(Conversation::is_sent_back);
                let goes_on = self.conversation.is_some_and(Conversation::is_unfinished);
                next.is_open = is_sent_back;
                next.is_in_doubt = goes_on && !is_sent_back;
                match last {
                    Some(last) if last.is_open && !self.is_own(last) => {
                        next.turn = last.turn;
                        next.turn_began = last.turn_began;
                        next.is_open = true;
                        next.is_in_doubt = goes_on;
                    }
                    Some(last) => next.turn_began = self.turn_began(last),
                    None => {}
                }
            }
        }
        next
    }

    fn turn_began(&self, last: &EdgePassed) -> Seq {
        if self.is_own(last) && (last.is_open || last.turn == self.own_turn()) {
            last.turn_began
        } else {
            last.seq
        }
    }

    fn attribute(&self, stretch: &Stretch, last: &EdgePassed) -> WorkAttributed {
        let mut overlapped_since = None;
        let (mut origin, turn) = match self.edge {
            Edge::Start | Edge::CutOff => (origin_after(last), last.is_open.then_some(last.turn)),
            Edge::End | Edge::Checked => {
                let own_edge = self.scene.session.at_work_since;
                overlapped_since = own_edge.filter(|_| !self.is_own(last));
                (self.origin_at_stop(last), Some(self.own_turn()))
            }
        };
        // Another edge came while this stretch was being observed.
        if stretch.since != last.seq {
            origin = Origin::Unknown;
        }
        let began = if turn == Some(last.turn) {
            last.turn_began
        } else {
            self.turn_began(last)
        };
        let discarded = stretch
            .files
            .iter()
            .filter(|file| turn.is_some() && is_discarded(file, began));
        WorkAttributed {
            origin,
            turn,
            overlapped_since,
            can_restore: discarded
                .clone()
                .all(|file| file.loss.is_some_and(|loss| loss.is_kept)),
            discarded: Fact::from_iter(discarded.map(|file| file.path.clone())),
        }
    }

    /// The agent's, if it has been at work, and alone, ever since the edge before.
    fn origin_at_stop(&self, last: &EdgePassed) -> Origin {
        let never_rested = last.is_open
            || self.edge == Edge::Checked
            || self
                .conversation
                .is_some_and(Conversation::has_stopped_again);
        if self.is_own(last) && never_rested && !last.is_in_doubt {
            Origin::Agent
        } else {
            Origin::Unknown
        }
    }
}

/// An agent is asked to rewrite its earlier work all the time, so that is no loss.
fn is_discarded(file: &EditedFile, turn_began: Seq) -> bool {
    file.loss.is_some_and(|loss| match loss.agents_since {
        None => true,
        Some(since) => since < turn_began && loss.by == LossKind::Reverting,
    })
}

#[cfg(test)]
mod tests {
    use lanelog_events::{FileStatus, Loss, RepoPath, SnapshotRef};

    use super::*;
    use crate::scenario::{Scenario, sample};

    impl Scenario {
        /// Since the edge before, `a.py` was edited.
        fn given_edge(self, edge: Edge, loss: Option<Loss>) -> Self {
            let file = EditedFile {
                path: RepoPath::new("a.py"),
                status: FileStatus::Modified,

                loss,
            };
            let stretch = self.last_edge().map(|last| Stretch {
                since: last.seq,
                from: last.snapshot.clone(),
                brought: Vec::new(),
                commits: Vec::new(),
                files: Fact::new(vec![file]),
                lineages: Fact::default(),
            });
            self.given(Body::WorkObserved(WorkObserved {
                edge,
                snapshot: SnapshotRef::default(),
                not_kept: Vec::new(),
                stretch,
                is_first_since_upgrade: false,
            }))
        }

        fn last_edge(&self) -> Option<&EdgePassed> {
            self.state.worktrees.values().next()?.edge.as_ref()
        }

        fn attributed(&self) -> &WorkAttributed {
            match &self.decisions[0] {
                Body::WorkAttributed(attributed) => attributed,
                other => panic!("nothing was attributed: {other:?}"),
            }
        }

        fn whose(&self) -> (Origin, Option<u32>) {
            let attributed = self.attributed();
            (attributed.origin, attributed.turn.map(|turn| turn.number))
        }
    }

    fn at_work() -> Scenario {
        Scenario::run(sample::terms())
            .given(sample::submit("go"))
            .given_edge(Edge::Start, None)
    }

    #[test]
    fn what_lies_between_a_start_and_its_end_is_the_agents() {
        let ended = at_work().given_edge(Edge::End, None);
        assert_eq!(ended.whose(), (Origin::Agent, Some(1)));
        let next = ended.given_edge(Edge::Start, None);
        assert_eq!(next.whose(), (Origin::Person, None));
    }

    #[test]
    fn a_turn_that_was_cut_off_keeps_its_edits_and_their_origin_is_unknown() {
        let again = at_work().given_edge(Edge::Start, None);
        assert_eq!(again.whose(), (Origin::Unknown, Some(1)));
    }

    #[test]
    fn work_beside_another_agents_is_nobodys() {
        let scenario = at_work();
        let own = scenario.last_edge().unwrap().clone();
        let mut other = own.clone();
        other.turn.session = sample::session("other");
        other.seq = Seq(900);
        let ended = scenario
            .elsewhere(Body::EdgePassed(other.clone()))
            .given_edge(Edge::End, None);
        assert_eq!(ended.whose(), (Origin::Unknown, Some(1)));
        assert_eq!(ended.attributed().overlapped_since, Some(own.seq));
        assert_eq!(ended.last_edge().unwrap().turn, other.turn);
    }

    #[test]
    fn only_work_from_before_the_turn_counts_as_discarded() {
        let began = at_work().last_edge().unwrap().seq;
        for (by, agents_since, is_told) in [
            (LossKind::Overwriting, None, true),
            (LossKind::Reverting, Some(Seq(1)), true),
            (LossKind::Overwriting, Some(Seq(1)), false),
            (LossKind::Reverting, Some(began), false),
        ] {
            let ended = at_work().given_edge(
                Edge::End,
                Some(Loss {
                    by,
                    agents_since,
                    is_kept: true,
                }),
            );
            let discarded = &ended.attributed().discarded;
            assert_eq!(!discarded.is_empty(), is_told, "{by} {agents_since:?}");
        }
    }
}

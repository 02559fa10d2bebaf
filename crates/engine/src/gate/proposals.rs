//! A proposed mark is about the lines that its agent saw, and ends with them.

use std::collections::{BTreeMap, BTreeSet};

use lanelog_events::{
    Body, ClearCause, CommandRefused, Disposition, Keyed, Kind, Mark, MarkCleared, MarkRequested,
    RefusalCode, Rules, Scope, Sighting, Timestamp,
};

use super::Turn;
use crate::Scene;
use crate::admin::person_only;

/// Confirms or dismisses the very proposal that was made at that time. What is confirmed is the
/// finding as it was proposed, so whatever has taken its place since is not hidden.
pub(super) fn answer(
    scene: &Scene,
    request: &MarkRequested,
    proposed_at: Timestamp,
) -> Result<Body, CommandRefused> {
    person_only(&request.actor, "answer a proposed mark")?;
    let is_meant = |mark: &&Mark| {
        let is_as_proposed = |asked: Disposition| asked == mark.disposition;
        mark.proposal && mark.at == proposed_at && request.disposition.is_none_or(is_as_proposed)
    };
    let id = request.id.parse().ok();
    let proposal = id.and_then(|id| scene.repository.marks.get(&id));
    let Some(proposal) = proposal.filter(is_meant) else {
        return Err(CommandRefused {
            code: RefusalCode::WrongStage,
            message: "this proposal no longer waits: it was answered, or its line has changed"
                .to_owned(),
            hint: "look at the finding as it is now".to_owned(),
        });
    };
    if request.disposition.is_none() {
        return Ok(Body::MarkCleared(MarkCleared {
            id: proposal.finding.id,
            cause: ClearCause::Asked,
        }));
    }
    Ok(Body::MarkSet(Mark {
        by: request.actor.clone(),
        at: scene.input.at,
        proposal: false,
        ..proposal.clone()
    }))
}

fn lines(finding: &Sighting) -> impl Iterator<Item = Keyed> {
    finding.content.iter().map(|(line, _)| *line)
}

/// Ends the proposals whose lines this worktree had, and this gate sees no more.
pub(super) fn lapse(turn: &Turn, seen: &[Sighting]) -> Vec<Body> {
    let marks = turn.repository.marks.values();
    let proposals = Vec::from_iter(marks.filter(|mark| mark.proposal));
    if turn.rules < Rules::LAPSING_PROPOSALS || proposals.is_empty() {
        return Vec::new();
    }
    let lines_before = BTreeSet::from_iter(turn.worktree.sightings().iter().flat_map(lines));
    let lines_now = BTreeSet::from_iter(seen.iter().flat_map(lines));
    let by_id = BTreeMap::from_iter(seen.iter().map(|finding| (finding.id, finding)));
    // Any other source may just not have run in this gate, and the index lacks untracked files.
    let was_searched = |finding: &Sighting| {
        let is_in_change = |path| turn.file(path).is_some();
        finding.kind == Kind::Secret
            && turn.request.scope != Scope::Staged
            && (finding.path.as_ref().is_some_and(is_in_change) || turn.has_left(finding))
    };
    let has_changed = |finding: &&Sighting| {
        let was_here = lines(finding).any(|line| lines_before.contains(&line));
        let is_gone = match by_id.get(&finding.id) {
            Some(now) => !finding
                .content
                .iter()
                .any(|line| now.content.contains(line)),
            None => was_searched(finding) && !lines(finding).any(|line| lines_now.contains(&line)),
        };
        was_here && is_gone
    };
    let cleared = |finding: &Sighting| {
        Body::MarkCleared(MarkCleared {
            id: finding.id,
            cause: ClearCause::ContentChanged,
        })
    };
    let proposed_for = proposals.into_iter().map(|mark| &mark.finding);
    proposed_for.filter(has_changed).map(cleared).collect()
}

#[cfg(test)]
mod tests {
    use lanelog_events::{
        ActorKind, Arrival, SecretHit, Seen, SessionKind, Settings, Subject, Verdict,
    };

    use super::*;
    use crate::scenario::{Scenario, sample};

    /// A gate of one file, with this token on its first line, or with none.
    fn gate(earlier: Scenario, token: Option<u8>) -> Scenario {
        let hit = |token| {
            let mut row = sample::lint("a.py", "a token");
            row.subject = Subject::Secret(None);
            if let Seen::File { anchor, .. } = &mut row.place.as_mut().unwrap().seen {
                anchor.as_mut().unwrap().content = Keyed([token; 16]);
            }
            SecretHit {
                row,
                arrival: Arrival::Uncommitted,
            }
        };
        let request = sample::gate_request(Settings::default());
        earlier
            .in_new_session(SessionKind::Gate)
            .given(Body::GateRequested(request))
            .given(sample::change(&["a.py"]))
            .when(sample::built_in_scan(Vec::from_iter(token.map(hit))))
    }

    fn mark(earlier: Scenario, by: ActorKind, answers: Option<Timestamp>) -> Scenario {
        let worktree = earlier.state.worktrees.values().next().unwrap();
        let request = MarkRequested {
            actor: sample::actor(by),
            id: worktree.sightings()[0].id.to_string(),
            disposition: Some(Disposition::FalsePositive),
            reason: None,
            share: false,
            answers,
        };
        earlier
            .in_new_session(SessionKind::Admin)
            .when(Body::MarkRequested(request))
    }

    /// An agent has proposed to hide the token 1, at the time that is returned.
    fn proposed() -> (Scenario, Option<Timestamp>) {
        let first = gate(Scenario::gate(Settings::default()), Some(1));
        let scenario = mark(first, ActorKind::Agent, None);
        let mut marks = scenario.state.repository.marks.values();
        let at = marks.next().map(|mark| mark.at);
        (scenario, at)
    }

    #[test]
    fn a_proposal_lasts_while_its_line_does_and_only_a_person_confirms_it() {
        let (scenario, at) = proposed();
        let scenario = mark(gate(scenario, Some(1)), ActorKind::Agent, at);
        assert_eq!(scenario.refusal(), Some(RefusalCode::PersonOnly));
        let scenario = gate(mark(scenario, ActorKind::Human, at), Some(1));
        assert_eq!(scenario.delivery().verdict, Verdict::Pass);
    }

    #[test]
    fn a_proposal_lapses_when_its_token_is_replaced_or_removed() {
        for token in [Some(2), None] {
            let (scenario, at) = proposed();
            let scenario = gate(scenario, token);
            assert!(scenario.state.repository.marks.is_empty());
            let scenario = mark(scenario, ActorKind::Human, at);
            assert_eq!(scenario.refusal(), Some(RefusalCode::WrongStage));
        }
    }

    #[test]
    fn an_answer_to_one_proposal_does_not_confirm_the_next() {
        let (scenario, at) = proposed();
        let scenario = mark(gate(scenario, Some(2)), ActorKind::Agent, None);
        let scenario = mark(scenario, ActorKind::Human, at);
        assert_eq!(scenario.refusal(), Some(RefusalCode::WrongStage));
        assert_eq!(gate(scenario, Some(2)).delivery().verdict, Verdict::Blocked);
    }

    #[test]
    fn a_confirmation_before_any_gate_has_seen_the_new_token_does_not_hide_it() {
        let (scenario, at) = proposed();
        let scenario = gate(mark(scenario, ActorKind::Human, at), Some(2));
        assert_eq!(scenario.delivery().verdict, Verdict::Blocked);
    }
}

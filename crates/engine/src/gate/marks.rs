//! Who may mark a finding, and for how long.

use std::collections::BTreeMap;

use lanelog_events::{
    Actor, Body, ClearCause, CommandRefused, Disposition, FindingId, Mark, MarkCleared,
    MarkRequested, Millis, RefusalCode, Rules, Sighting, Timestamp, Until, text,
};

use super::{known_output, proposals};
use crate::Scene;
use crate::admin::person_only;

pub(crate) fn mark(scene: &Scene, request: &MarkRequested) -> Result<Body, CommandRefused> {
    if let Some(proposed_at) = request.answers {
        return proposals::answer(scene, request, proposed_at);
    }
    let Some(disposition) = request.disposition else {
        return clear(scene, request);
    };
    let finding = find(scene, &request.id)?;
    may_change(scene, finding.id, &request.actor)?;
    let at = scene.input.at;
    let until = match (disposition, scene.worktree.open_session) {
        (Disposition::Defer, Some(session)) => Until::SessionEnds(session),
        (Disposition::Defer, None) => Until::Time(at.plus(Millis::DAY)),
        _ => Until::Cleared,
    };
    let mark = new_mark(finding, disposition, &request.actor, at);
    // The configuration speaks for the team, so nothing goes into it that could hide a later
    // blocker.
    let may_share =
        request.actor.is_person() || (!mark.proposal && disposition != Disposition::FalsePositive);
    let shared = request.share && may_share && disposition != Disposition::Defer;
    Ok(Body::MarkSet(Mark {
        reason: request.reason.clone(),
        until,
        shared,
        output: known_output::take(scene.session.rules, scene.worktree, &mark),
        ..mark
    }))
}

fn may_change(scene: &Scene, id: FindingId, actor: &Actor) -> Result<(), CommandRefused> {
    match scene.repository.marks.get(&id) {
        Some(mark) if mark.by.is_person() => person_only(actor, "change a person's mark"),
        _ => Ok(()),
    }
}

fn clear(scene: &Scene, request: &MarkRequested) -> Result<Body, CommandRefused> {
    // A teammate's mark may be on a finding that no gate here has seen.
    let may_be_unseen = request.share && scene.session.rules >= Rules::LAPSING_PROPOSALS;
    let id = match request.id.parse() {
        Ok(id) if may_be_unseen => id,
        _ => find(scene, &request.id)?.id,
    };
    may_change(scene, id, &request.actor)?;
    if request.share {
        person_only(&request.actor, "clear a shared mark")?;
    }
    Ok(Body::MarkCleared(MarkCleared {
        id,
        cause: ClearCause::Asked,
    }))
}

pub(super) fn new_mark(
    finding: &Sighting,
    disposition: Disposition,
    by: &Actor,
    at: Timestamp,
) -> Mark {
    let proposal = (finding.blocks || finding.needs_person)
        && disposition != Disposition::Flag
        && !by.is_person();
    Mark {
        finding: finding.clone(),
        disposition,
        reason: None,
        by: by.clone(),
        at,
        until: Until::Cleared,
        proposal,
        shared: false,
        output: None,
    }
}

fn find<'a>(scene: &Scene<'a>, prefix: &str) -> Result<&'a Sighting, CommandRefused> {
    let marked = scene.repository.marks.values().map(|mark| &mark.finding);
    let known = marked.chain(scene.worktree.sightings());
    let matching =
        known.filter(|finding| !prefix.is_empty() && finding.id.to_string().starts_with(prefix));
    let matching: BTreeMap<FindingId, &Sighting> =
        matching.map(|finding| (finding.id, finding)).collect();
    let ids = Vec::from_iter(matching.keys());
    match ids[..] {
        [id] => Ok(matching[id]),
        [] => Err(CommandRefused {
            code: RefusalCode::UnknownFinding,
            message: format!("no finding in this worktree has the id `{prefix}`"),
            hint: "`lanelog gate` lists findings with their ids, and `gate --all` those of \
                   unchanged files too"
                .to_owned(),
        }),
        _ => Err(CommandRefused {
            code: RefusalCode::AmbiguousId,
            message: format!("`{prefix}` could be {}", text::sample(&ids, 4)),
            hint: "give more of the id".to_owned(),
        }),
    }
}

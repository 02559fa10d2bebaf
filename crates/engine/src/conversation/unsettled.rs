//! What stood against an agent in a worktree still stands for the next one that begins there.

use std::collections::BTreeSet;

use lanelog_events::{
    Arrival, Body, Change, ChangedFile, CutOff, Delivery, Fact, Finding, Keyed, Kind, Millis, Pin,
    RepoPath, Rules, SecretHit, SecretsScanned, Settings, SourceName, Subject, Timestamp,
    Unsettled, UnsettledChanged, Verdict,
};

use crate::Scene;
use crate::gate::OpenGate;

/// A conversation that begins this soon after one was cut off carries on its turn. Later, the
/// person has had the files.
const CARRIED_ON_WITHIN: Millis = Millis(10 * Millis::MINUTE.0);

fn secret_in(hit: &SecretHit) -> Option<(Keyed, &RepoPath)> {
    match (&hit.row.subject, &hit.row.place) {
        (Subject::Secret(Some(value)), Some(place))
            if hit.arrival != Arrival::Before && hit.row.level >= lanelog_events::Level::Error =>
        {
            Some((value.digest, &place.path))
        }
        _ => None,
    }
}

/// The worktree's entry, if this session made it or began with it in view.
fn own_entry<'a>(scene: &Scene<'a>, pin: &Pin) -> Option<&'a Unsettled> {
    let entry = scene.worktree.unsettled.as_ref()?;
    (entry.session == scene.input.session || pin.heir_of == Some(entry.filed)).then_some(entry)
}

fn changed(scene: &Scene, unsettled: Option<Unsettled>) -> Body {
    Body::UnsettledChanged(UnsettledChanged {
        worktree: scene.session.worktree.clone(),
        unsettled,
    })
}

/// Files what blocks after an agent's gate, or clears the entry once nothing does.
pub(crate) fn after_gate(scene: &Scene, gate: &OpenGate, delivery: &Delivery) -> Option<Body> {
    if scene.session.rules < Rules::EARNED_PASS {
        return None;
    }
    let pin = gate.request.scope.pin()?;
    // A failed check stands in the worktree by itself.
    let blockers = delivery
        .blockers()
        .filter(|finding| finding.kind != Kind::Check);
    let (built_in, others): (Vec<&Finding>, Vec<&Finding>) = blockers.partition(|finding| {
        finding.kind == Kind::Secret && finding.sources.contains(&SourceName::builtin())
    });
    let own = own_entry(scene, pin);
    if built_in.is_empty() && others.is_empty() {
        let is_settled = own.is_some() && delivery.verdict != Verdict::Unverified;
        return is_settled.then(|| changed(scene, None));
    }

    let with_secrets = BTreeSet::from_iter(built_in.iter().filter_map(|it| it.path.as_ref()));
    let hits = gate.facts.secrets.iter().flat_map(|scan| scan.hits.iter());
    let secrets = hits
        .filter_map(secret_in)
        .filter(|(_, path)| with_secrets.contains(path));
    let secrets = BTreeSet::from_iter(secrets.map(|(value, _)| value));
    let with_others = BTreeSet::from_iter(others.iter().filter_map(|it| it.path.as_ref()));
    let files = delivery
        .files
        .iter()
        .filter(|file| with_others.contains(&file.path));
    let entry = Unsettled {
        session: scene.input.session,
        filed: scene.input.seq,
        pin: pin.clone(),
        settings: gate.request.settings.clone(),
        secrets: secrets.into_iter().collect(),
        files: files.cloned().collect(),
        cut_off: None,
    };
    let is_filed = own.is_some_and(|own| {
        Unsettled {
            filed: entry.filed,
            ..own.clone()
        } == entry
    });
    (!is_filed).then(|| changed(scene, Some(entry)))
}

/// Files a turn that the end of its conversation cuts off.
pub(super) fn at_cut_off(
    scene: &Scene,
    pin: &Fact<Pin>,
    settings: &Fact<Settings>,
    cut_off: CutOff,
) -> Option<Body> {
    let own = own_entry(scene, pin);
    let has_anothers = own.is_none() && scene.worktree.unsettled.is_some();
    if scene.session.rules < Rules::EARNED_PASS || has_anothers {
        return None;
    }
    let entry = Unsettled {
        session: scene.input.session,
        filed: scene.input.seq,
        pin: pin.clone(),
        settings: settings.clone(),
        secrets: own.map(|own| own.secrets.clone()).unwrap_or_default(),
        files: own.map(|own| own.files.clone()).unwrap_or_default(),
        cut_off: Some(cut_off),
    };
    Some(changed(scene, Some(entry)))
}

/// The turn that a conversation which begins now carries on.
pub fn turn_to_carry_on(unsettled: &Unsettled, now: Timestamp) -> Option<CutOff> {
    unsettled
        .cut_off
        .filter(|cut_off| now.since(cut_off.at) <= CARRIED_ON_WITHIN)
}

/// The pin under which an earlier agent's blockers are still the agent's, if any is still there.
///
/// `change` and `scan` are the worktree as it is now, seen from the earlier pin.
pub fn pin_with_blockers(
    unsettled: &Unsettled,
    fresh: &Pin,
    change: &Change,
    scan: &SecretsScanned,
) -> Option<Pin> {
    let values = BTreeSet::from_iter(unsettled.secrets.iter());
    let mut paths = BTreeSet::new();
    let mut reaches_into_history = false;
    for hit in scan.hits.iter() {
        if let Some((_, path)) = secret_in(hit).filter(|(value, _)| values.contains(value)) {
            paths.insert(path);
            reaches_into_history |= hit.arrival != Arrival::Uncommitted;
        }
    }
    let is_still_changed = |file: &&ChangedFile| {
        let now = change
            .files
            .binary_search_by(|now| now.path.cmp(&file.path));
        now.is_ok_and(|now| {
            fresh.file(&file.path).is_some() || change.files[now].content == file.content
        })
    };
    for file in unsettled.files.iter().filter(is_still_changed) {
        paths.insert(&file.path);
        reaches_into_history = true;
    }
    if paths.is_empty() {
        return None;
    }

    let of_the_person = fresh
        .dirty
        .iter()
        .filter(|file| !paths.contains(&file.path));
    let as_before = unsettled
        .pin
        .dirty
        .iter()
        .filter(|file| paths.contains(&file.path));
    let mut dirty: Vec<_> = of_the_person.chain(as_before).cloned().collect();
    dirty.sort_by(|one, other| one.path.cmp(&other.path));
    let start = if reaches_into_history {
        &unsettled.pin
    } else {
        fresh
    };
    Some(Pin {
        dirty,
        ..start.clone()
    })
}

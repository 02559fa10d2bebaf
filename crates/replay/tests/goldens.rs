//! The goldens in `tests/golden/`. These tests need no binary, so they are quick enough for mutation testing.

use std::path::{Path, PathBuf};

use lanelog_engine::{State, decide, evolve};
use lanelog_events::{Event, EventType, Freshness, Seq, Surface};
use lanelog_replay::witness;

fn goldens() -> Vec<PathBuf> {
    witness::find(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/golden")).unwrap()
}

#[test]
fn todays_rules_give_every_golden() {
    for golden in goldens() {
        assert_eq!(
            witness::check(&golden)
                .unwrap()
                .differences
                .first()
                .map(ToString::to_string),
            None,
            "{}",
            golden.display()
        );
    }
}

#[test]
fn every_surface_freshness_and_event_type_has_a_golden() {
    let goldens = goldens();
    let files = goldens
        .iter()
        .flat_map(|golden| ["inputs.jsonl", "decisions.jsonl"].map(|name| golden.join(name)));
    let text: String = files
        .map(|file| std::fs::read_to_string(file).unwrap())
        .collect();
    let surface = |surface: &Surface| match surface {
        Surface::Unverified => "\"verdict\":\"unverified\"".to_owned(),
        Surface::Notice => "\"notice\":\"".to_owned(),
        Surface::Nudge => "\"reread\":[\"".to_owned(),
        listed => format!("{{\"surface\":\"{listed}\",\"title\""),
    };
    let types = EventType::ALL
        .iter()
        .map(|event_type| format!("\"type\":\"{event_type}\""));
    let freshness = Freshness::ALL
        .iter()
        .map(|freshness| format!("\"freshness\":\"{freshness}\""));
    let missing: Vec<String> = Surface::ALL
        .iter()
        .map(surface)
        .chain(types)
        .chain(freshness)
        .filter(|mark| !text.contains(mark))
        .collect();
    assert_eq!(missing, Vec::<String>::new());
}

/// Anyone can write a bundle, so the engine may not count on the events that it would itself have decided.
#[test]
fn a_record_that_lacks_a_decision_still_folds() {
    let golden = goldens()
        .into_iter()
        .find(|golden| golden.ends_with("a_lane_parks_with_its_reason_and_a_person_carries_it_on"));
    let inputs = std::fs::read_to_string(golden.unwrap().join("inputs.jsonl")).unwrap();
    let inputs: Vec<Event> = inputs
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let fold = |mut lacking: Option<EventType>| {
        let mut state = State::default();
        for input in &inputs {
            let decisions = decide(&state, input);
            evolve(&mut state, input);
            for (body, later) in decisions.into_iter().zip(1..) {
                if lacking
                    .take_if(|lacking| *lacking == body.event_type())
                    .is_none()
                {
                    evolve(
                        &mut state,
                        &Event {
                            seq: Seq(input.seq.0 + later),
                            cause: Some(input.seq),
                            body,
                            ..*input
                        },
                    );
                }
            }
        }
        state
    };
    let whole = fold(None);
    let matter = Vec::from_iter(
        EventType::ALL
            .iter()
            .filter(|lacking| fold(Some(**lacking)) != whole),
    );
    assert!(matter.contains(&&EventType::LaneDefined));
}

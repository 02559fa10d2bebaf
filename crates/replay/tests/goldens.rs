//! The goldens in `tests/golden/`. These tests need no binary, so they are quick enough for mutation testing.

use std::path::{Path, PathBuf};

use lanelog_events::{EventType, Freshness, Surface};
use lanelog_replay::witness;

fn goldens() -> Vec<PathBuf> {
    witness::find(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/golden")).unwrap()
}

#[test]
fn todays_rules_give_every_golden() {
    for golden in goldens() {
        assert_eq!(
            witness::check(&golden).unwrap().differences.first().map(ToString::to_string),
            None,
            "{}",
            golden.display()
        );
    }
}

#[test]
fn every_surface_freshness_and_event_type_has_a_golden() {
    let goldens = goldens();
    let files =
        goldens.iter().flat_map(|golden| ["inputs.jsonl", "decisions.jsonl"].map(|name| golden.join(name)));
    let text: String = files.map(|file| std::fs::read_to_string(file).unwrap()).collect();
    let surface = |surface: &Surface| match surface {
        Surface::Unverified => "\"verdict\":\"unverified\"".to_owned(),
        Surface::Notice => "\"notice\":\"".to_owned(),
        Surface::Nudge => "\"reread\":[\"".to_owned(),
        listed => format!("{{\"surface\":\"{listed}\",\"title\""),
    };
    let types = EventType::ALL.iter().map(|event_type| format!("\"type\":\"{event_type}\""));
    let freshness = Freshness::ALL.iter().map(|freshness| format!("\"freshness\":\"{freshness}\""));
    let missing: Vec<String> = Surface::ALL
        .iter()
        .map(surface)
        .chain(types)
        .chain(freshness)
        .filter(|mark| !text.contains(mark))
        .collect();
    assert_eq!(missing, Vec::<String>::new());
}

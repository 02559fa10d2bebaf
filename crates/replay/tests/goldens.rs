//! The goldens in `tests/golden/`.
//! These tests need no binary, so they are quick enough for mutation testing.

use std::path::{Path, PathBuf};

use lanelog_engine::{State, decide, evolve};
use lanelog_events::{Digest, Event, EventType, Freshness, Rules, Seq, Surface};
use lanelog_replay::witness;
use serde_json::Value;
use tempfile::TempDir;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/golden")
}

fn goldens() -> Vec<PathBuf> {
    witness::find(&root()).unwrap()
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

/// Anyone can write a bundle, so the engine may not count on the events that it would itself have
/// decided.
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

/// The first release recorded no rules.
fn is_released(golden: &Path) -> bool {
    let inputs = std::fs::read_to_string(golden.join("inputs.jsonl")).unwrap();
    let mut events = inputs.lines().map(|line| line.parse::<Value>().unwrap());
    events.all(|event| event["type"] != "session_started" || event["data"]["rules"].is_null())
}

fn add_digests(path: &Path, digests: &mut Vec<Digest>) {
    let Ok(entries) = std::fs::read_dir(path) else {
        return digests.push(Digest::of(&std::fs::read(path).unwrap()));
    };
    for entry in entries {
        add_digests(&entry.unwrap().path(), digests);
    }
}

#[test]
fn what_the_release_wrote_is_untouched() {
    let mut paths = goldens();
    paths.retain(|golden| is_released(golden));
    paths.push(root().join("format-1"));
    for entry in std::fs::read_dir(root().join("release-0.1.0")).unwrap() {
        let path = entry.unwrap().path();
        if !path.ends_with("record") {
            paths.push(path);
        }
    }
    let mut digests = Vec::new();
    for path in paths {
        add_digests(&path, &mut digests);
    }
    digests.sort();
    assert_eq!(
        Digest::of_value(&digests).to_string(),
        "b3081ede5e66e004983c12dc5322fc365c6769ed95bd672a1d2b1e1754043356",
        "restore it from git, and switch the change on by `Rules`"
    );
}

/// A copy of a released golden, as it would be if it had been recorded under these rules.
fn golden_under(rules: Rules) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    for entry in std::fs::read_dir(root().join("freshness/sources_merge_by_place")).unwrap() {
        let entry = entry.unwrap();
        std::fs::copy(entry.path(), copy.path().join(entry.file_name())).unwrap();
    }
    if rules != Rules::FIRST {
        let path = copy.path().join("inputs.jsonl");
        let start = r#""type":"session_started","data":{"#;
        let inputs = std::fs::read_to_string(&path).unwrap();
        let inputs = inputs.replace(start, &format!(r#"{start}"rules":{rules},"#));
        std::fs::write(path, inputs).unwrap();
        witness::bless(copy.path()).unwrap();
    }
    copy
}

/// The differences in such a copy, once the first `from` in one file has become `to`.
fn differences_after(rules: Rules, file: &str, from: &str, to: &str) -> Vec<String> {
    let copy = golden_under(rules);
    let path = copy.path().join(file);
    let text = std::fs::read_to_string(&path).unwrap();
    assert!(text.contains(from), "no {from} in {file}");
    std::fs::write(&path, text.replacen(from, to, 1)).unwrap();
    let differences = witness::check(copy.path()).unwrap().differences;
    differences.iter().map(ToString::to_string).collect()
}

#[test]
fn an_older_golden_may_lack_only_what_came_later() {
    let older = Rules::FIRST;
    let newer = Rules::CURRENT;
    let column = r#""via": "command","#;
    let blank_field = r#""notice":null,"#;
    let cases = [
        (older, "views.json", column, "", 0),
        (older, "decisions.jsonl", blank_field, "", 0),
        (newer, "views.json", column, "", 1),
        (newer, "decisions.jsonl", blank_field, "", 1),
        (older, "views.json", column, r#""via": "git","#, 1),
        (older, "views.json", column, r#""gone": 1,"#, 1),
        (older, "decisions.jsonl", blank_field, r#""gone":1,"#, 1),
        (older, "decisions.jsonl", r#""line":"#, r#""line":9"#, 1),
        // Without its value, a field reads as its default, and the rules give another.
        (older, "decisions.jsonl", r#""head":"#, r#""lost":"#, 2),
    ];
    for (rules, file, from, to, count) in cases {
        let found = differences_after(rules, file, from, to);
        assert_eq!(found.len(), count, "{rules}: {from} -> {to}: {found:?}");
    }
}

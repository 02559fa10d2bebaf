//! Holds any record's shared form to what a teammate needs of it.

use std::path::Path;

use lanelog_engine::{State, evolve};
use lanelog_events::store::{Query, Record, Store};
use lanelog_events::veil::veiled_body;
use lanelog_events::{Event, Rules};
use lanelog_replay::differences;
use serde_json::json;

/// It must also name no absolute path, and all of a test's begin with its sandbox.
pub fn assert_shared_form_replays(store: &Path, sandbox: &Path) {
    let store = Store::at(store);
    let record: &dyn Record = &store;
    let mut events: Vec<Event> = record
        .events(Query::default())
        .unwrap()
        .map(Result::unwrap)
        .collect();
    let mut cites_outside = false;
    for event in &mut events {
        record.load(&event.body).unwrap();
        event.body = veiled_body(&event.body);
        assert_eq!(veiled_body(&event.body), event.body);
        let shared = json!(event).to_string();
        cites_outside |= shared.contains("\"path\":\"…");
        assert!(!shared.contains(sandbox.to_str().unwrap()), "{shared}");
    }
    let mut rules = events.iter().filter_map(|event| event.body.rules());
    // The manual says that these may not replay.
    if cites_outside || rules.any(|rules| rules < Rules::SHARING) {
        return;
    }
    let mut state = State::default();
    for step in events.chunk_by(|_, next| next.cause.is_some()) {
        let recorded = Vec::from_iter(step[1..].iter().map(|event| &event.body));
        let replayed = lanelog_team::decide_veiled(&state, &step[0]);
        let mut found = differences(&json!(recorded), &json!(replayed));
        found.retain(|difference| !difference.is_wording());
        let found = Vec::from_iter(found.iter().map(ToString::to_string));
        assert!(
            found.is_empty(),
            "shared, event {} replays otherwise: {found:#?}",
            step[0].seq
        );
        for event in step {
            evolve(&mut state, event);
        }
    }
}

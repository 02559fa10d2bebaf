//! Seeds that are made from the goldens when a target starts, so that they follow the formats.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use lanelog_engine::{State, decide, evolve};
use lanelog_events::store::{Head, Store, Writer};
use lanelog_events::{Digest, Event, Seq};
use lanelog_projections::SessionSpan;

/// Runs only when `SEED_INTO` names a corpus.
pub fn sow(seeds: impl FnOnce(&mut dyn FnMut(&[u8]))) {
    if let Some(corpus) = std::env::var_os("SEED_INTO") {
        seeds(&mut |seed| {
            fs::write(Path::new(&corpus).join(Digest::of(seed).to_string()), seed).unwrap()
        });
    }
}

/// Holds a store and bundles in the first layout, which this build reads but never writes.
pub fn first_layout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/golden/format-1")
}

/// Each golden's inputs, with the decisions that they give.
pub fn goldens() -> impl Iterator<Item = Vec<Event>> {
    let folders = lanelog_replay::witness::find(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/golden"),
    );
    folders.unwrap().into_iter().map(|folder| {
        let mut state = State::default();
        let mut events = Vec::new();
        for line in fs::read_to_string(folder.join("inputs.jsonl"))
            .unwrap()
            .lines()
        {
            let input: Event = serde_json::from_str(line).unwrap();
            let bodies = if input.cause.is_none() {
                decide(&state, &input)
            } else {
                Vec::new()
            };
            let decisions = bodies.into_iter().zip(1..).map(|(body, later)| Event {
                seq: Seq(input.seq.0 + later),
                cause: Some(input.seq),
                body,
                ..input
            });
            for event in [input.clone()].into_iter().chain(decisions) {
                evolve(&mut state, &event);
                events.push(event);
            }
        }
        events
    })
}

/// Each golden as a store, as far as its events follow one another, with its sessions.
pub fn stores(mut visit: impl FnMut(&Store, Vec<SessionSpan>)) {
    for events in goldens() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::at(folder.path());
        let mut spans = BTreeMap::new();
        let mut writer = store.key().and_then(|_| Writer::open(&store)).unwrap();
        let mut hold = writer.hold().unwrap();
        let mut head = hold.catch_up(Head::START, |_| Ok(())).unwrap();
        for batch in events.chunk_by(|one, next| (one.session, one.at) == (next.session, next.at)) {
            let Event {
                session: id,
                seq: first,
                ..
            } = batch[0];
            if first != head.seq.next() {
                break;
            }
            head = hold.append(batch).unwrap();
            let span = spans.entry(id).or_insert(SessionSpan {
                id,
                first,
                last: first,
            });
            span.last = head.seq;
        }
        drop(hold);
        visit(&store, spans.into_values().collect());
    }
}

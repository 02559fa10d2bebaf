//! One frame of the log, and its events.
#![no_main]

use lanelog_events::store::{Record, Store, parse_frame};
use lanelog_events::{Body, Digest, Refers, Seq};
use lanelog_fuzz::{seal, seeds};

fn seed(add: &mut dyn FnMut(&[u8])) {
    let mut add_frames = |store: &Store| {
        let mut batches = store.batches(Seq(1)).unwrap();
        while let Some(batch) = batches.next_batch().unwrap() {
            add(batch.frame.bytes);
        }
    };
    add_frames(&Store::at(seeds::first_layout().join("store")));
    seeds::stores(|store, _| add_frames(store));
}

libfuzzer_sys::fuzz_target!(init: seeds::sow(seed), |data: &[u8]| {
    let _ = parse_frame(data);
    let mut frame = data.to_vec();
    seal(&mut frame, &Digest::default());
    let Ok(Ok(batch)) = parse_frame(&frame).map(|frame| frame.batch()) else { return };
    batch.last_seq();
    for event in batch.events().unwrap_or_default() {
        event.body.references();
        serde_json::to_vec(&event).expect("a decoded event can be shown");
        let stored = Body::from_stored(&event.body.to_stored());
        assert_eq!(stored, Some(event.body), "today's layout holds all of it");
    }
});

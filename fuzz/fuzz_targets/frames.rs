//! One frame of the log, and its events.
#![no_main]

use lanelog_events::store::{Record, parse_frame};
use lanelog_events::{Digest, Refers, Seq};
use lanelog_fuzz::{seal, seeds};

fn seed(add: &mut dyn FnMut(&[u8])) {
    seeds::stores(|store, _| {
        let mut batches = store.batches(Seq(1)).unwrap();
        while let Some(batch) = batches.next_batch().unwrap() {
            add(batch.frame.bytes);
        }
    });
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
    }
});

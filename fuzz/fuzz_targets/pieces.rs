//! A piece of a teammate's chain, as a pull reads it. An input is its unpacked contents, or else
//! its whole bytes.
#![no_main]

use lanelog_events::store::{Record, internal_payload};
use lanelog_events::veil::veiled_body;
use lanelog_events::{CloneId, Digest, References, Seq, Timestamp, decode, encode};
use lanelog_fuzz::seeds;
use lanelog_team::piece::{Part, Piece};

fn seed(add: &mut dyn FnMut(&[u8])) {
    seeds::stores(|store, _| {
        let mut parts = Vec::new();
        let mut batches = store.batches(Seq(1)).unwrap();
        while let Some(batch) = batches.next_batch().unwrap().filter(|_| parts.len() < 8) {
            let events = batch.events().unwrap();
            let payload = internal_payload(&events, &References::default(), batch.header.writer);
            parts.push(Part::Batch {
                last: batch.last_seq(),
                payload,
            });
        }
        let zeros = Digest::default();
        add(&encode(&Piece {
            clone: CloneId::from_digest(&zeros),
            number: 1,
            previous: zeros,
            origin: zeros,
            last: Seq(1 << 20),
            local_link: zeros,
            made_at: Timestamp(0),
            identity: None,
            parts,
            facts: Vec::new(),
            authorship: Vec::new(),
        }));
    });
}

libfuzzer_sys::fuzz_target!(init: seeds::sow(seed), |data: &[u8]| {
    let sealed = decode::<Piece>(data).and_then(Piece::seal);
    let Ok(piece) = Piece::read(sealed.as_ref().map_or(data, |sealed| &sealed.bytes)) else { return };
    let _ = piece.each_event(Seq(0), &mut |event| {
        let veiled = veiled_body(&event.body);
        assert_eq!(veiled_body(&veiled), veiled);
        serde_json::to_vec(event).expect("an event can be shown");
    });
});

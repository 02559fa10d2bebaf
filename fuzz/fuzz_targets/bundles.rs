//! A bundle that is opened, verified and replayed. An input is its unpacked contents, or else a
//! whole file.
#![no_main]

use lanelog_events::Digest;
use lanelog_events::store::Record;
use lanelog_fuzz::{SCRATCH, seal, seeds};
use lanelog_replay::bundle::{Bundle, Texts, export, fuzz};
use lanelog_replay::{Range, replay};

fn seed(add: &mut dyn FnMut(&[u8])) {
    for entry in std::fs::read_dir(seeds::first_layout().join("bundles")).unwrap() {
        let bundle = Bundle::open(&entry.unwrap().path()).unwrap();
        add(&fuzz::unpacked(&bundle));
    }
    seeds::stores(|store, sessions| {
        for (index, session) in sessions.into_iter().enumerate() {
            let bundle = export(store, session, Texts::Included).unwrap();
            add(&fuzz::unpacked(&bundle));
            if index == 0 {
                add(&bundle.to_bytes().unwrap());
            }
        }
    });
}

fn with_checksum(file: &[u8]) -> Vec<u8> {
    let Some((header, packed)) = file.split_at_checked(64) else {
        return file.to_vec();
    };
    [
        &header[..24],
        &(packed.len() as u64).to_le_bytes(),
        &Digest::of(packed).0,
        packed,
    ]
    .concat()
}

libfuzzer_sys::fuzz_target!(init: seeds::sow(seed), |data: &[u8]| {
    let path = SCRATCH.join("bundle");
    std::fs::write(&path, fuzz::packed(data, seal).unwrap_or_else(|| with_checksum(data))).unwrap();
    let Ok(bundle) = Bundle::open(&path) else { return };
    assert!(bundle.verify(None).unwrap().ok);
    if let Ok(outcome) = replay(&bundle, Range::default(), lanelog_engine::decide) {
        serde_json::to_vec(&outcome).expect("an outcome can be shown");
    }
});

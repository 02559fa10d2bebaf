//! What the targets share.

pub mod json;
pub mod seeds;

use std::path::PathBuf;
use std::process::Command;
use std::sync::{LazyLock, Mutex, MutexGuard};

use lanelog_events::store::chain;
use lanelog_events::{ActorKind, Digest};
use lanelog_host::{Host, Options};

pub const FRAME_HEADER: usize = 48;

/// It is never removed, since the fuzzer runs no destructors. `run` sets and clears `TMPDIR`.
pub static SCRATCH: LazyLock<PathBuf> = LazyLock::new(|| tempfile::tempdir().unwrap().keep());

/// A host in an empty repository.
pub fn host() -> MutexGuard<'static, Host> {
    static HOST: LazyLock<Mutex<Host>> = LazyLock::new(|| {
        assert!(
            Command::new("git")
                .args(["init", "-q"])
                .arg(&*SCRATCH)
                .status()
                .unwrap()
                .success()
        );
        let directory = SCRATCH.clone();
        let policy = Some(SCRATCH.join("policy"));
        let actor = Some(ActorKind::Human);
        let options = Options {
            directory,
            store: None,
            policy,
            keeper: PathBuf::new(),
            actor,
            will_gate: false,
        };
        Mutex::new(Host::open(options).unwrap())
    });
    HOST.lock().unwrap()
}

/// Mends a frame's length, link and checksums, and returns the link.
pub fn seal(frame: &mut Vec<u8>, previous: &Digest) -> Digest {
    frame.resize(frame.len().max(FRAME_HEADER), 0);
    let (front, payload) = frame.split_at_mut(FRAME_HEADER);
    let link = chain(previous, &Digest::of(payload));
    front[4..8].copy_from_slice(&(payload.len() as u32).to_le_bytes());
    front[8..40].copy_from_slice(&link.0);
    front[40..44].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
    let checksum = crc32fast::hash(&front[..44]);
    front[44..].copy_from_slice(&checksum.to_le_bytes());
    link
}

//! The store on real files, and on a disk that loses what was not synced.

mod fake_disk;
mod power_cut;
mod sharing;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lanelog_events::store::*;
use lanelog_events::{
    Body, CommandRefused, Digest, EffectRequested, Event, FindingId, LAYOUT, Need, RefusalCode,
    RepoPath, ScanNeed, Seq, SessionId, SourceName, Timestamp,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Default::default()
    }
}

fn small_store(root: &Path) -> Store {
    let store = Store::on(Arc::new(RealDisk), root, 600);
    store.key().unwrap();
    store
}

fn note(text: &str) -> Body {
    Body::CommandRefused(CommandRefused {
        code: RefusalCode::PersonOnly,
        message: text.into(),
        hint: String::new(),
    })
}

fn append_with(writer: &mut Writer, from: Head, bodies: Vec<Body>) -> Result<Head, StoreError> {
    let mut hold = writer.hold()?;
    let head = hold.catch_up(from, |_| Ok(()))?;
    let session = SessionId::from_digest(&Digest::of(b"session"));
    let event = |(body, seq)| Event {
        seq: Seq(seq),
        session,
        session_seq: seq,
        at: Timestamp(1),
        cause: None,
        body,
    };
    hold.append(
        &bodies
            .into_iter()
            .zip(head.seq.0 + 1..)
            .map(event)
            .collect::<Vec<_>>(),
    )
}

fn append(store: &Store, bodies: Vec<Body>) -> Result<Head, StoreError> {
    append_with(&mut Writer::open(store)?, Head::START, bodies)
}

fn read(store: &Store) -> Result<Vec<Event>, StoreError> {
    (store as &dyn Record).events(Query::default())?.collect()
}

fn segments(store: &Store) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(store.root().join("log"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    paths
}

/// A batch's segment, its bytes there, and its last sequence number.
struct Extent(PathBuf, std::ops::Range<usize>, u64);

fn fill(store: &Store, sizes: &[usize]) -> Vec<Extent> {
    for size in sizes {
        append(
            store,
            (0..*size)
                .map(|index| note(&"word ".repeat(index * 7 + 1)))
                .collect(),
        )
        .unwrap();
    }
    let mut extents = Vec::new();
    for path in segments(store) {
        let bytes = fs::read(&path).unwrap();
        let mut at = 0;
        while let Ok(frame) = parse_frame(&bytes[at..]) {
            extents.push(Extent(
                path.clone(),
                at..at + frame.bytes.len(),
                frame.batch().unwrap().last_seq().0,
            ));
            at += frame.bytes.len();
        }
    }
    assert_eq!(extents.len(), sizes.len());
    extents
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn a_log_cut_at_any_byte_opens_with_every_whole_batch(
        sizes in prop::collection::vec(1..5usize, 1..9),
        batch: prop::sample::Index,
        byte: prop::sample::Index,
    ) {
        let folder = tempfile::tempdir().unwrap();
        let store = small_store(folder.path());
        let extents = fill(&store, &sizes);
        let cut = batch.index(extents.len());
        let Extent(path, range, _) = &extents[cut];
        edit(path, |bytes| bytes.truncate(range.start + byte.index(range.len())));
        for later in segments(&store).iter().filter(|later| *later > path) {
            fs::remove_file(later).unwrap();
        }

        let whole = cut.checked_sub(1).map_or(0, |before| extents[before].2);
        prop_assert_eq!(read(&store).unwrap().len() as u64, whole);
        prop_assert_eq!(append(&store, vec![note("next")]).unwrap().seq, Seq(whole + 1));
        let verified = store.verify(None).unwrap();
        prop_assert!(verified.ok && verified.torn_bytes == 0 && verified.events == whole + 1);
    }

    #[test]
    fn any_flipped_bit_before_the_last_batch_is_named(
        sizes in prop::collection::vec(1..5usize, 2..9),
        batch: prop::sample::Index,
        bit: prop::sample::Index,
    ) {
        let folder = tempfile::tempdir().unwrap();
        let store = small_store(folder.path());
        let extents = fill(&store, &sizes);
        let damaged = batch.index(extents.len() - 1);
        let Extent(path, range, _) = &extents[damaged];
        let bit = bit.index(range.len() * 8);
        edit(path, |bytes| bytes[range.start + bit / 8] ^= 1 << (bit % 8));
        let before = fs::read(path).unwrap();

        let sound = damaged.checked_sub(1).map_or(0, |before| extents[before].2);
        let problem = &store.verify(None).unwrap().problems[0];
        prop_assert_eq!(problem.segment.as_deref(), path.file_name().unwrap().to_str());
        prop_assert_eq!(problem.offset, Some(range.start as u64));
        prop_assert_eq!(problem.seq, Some(Seq(sound + 1)));
        prop_assert!(matches!(read(&store), Err(StoreError::Damaged(_))));
        prop_assert!(matches!(append(&store, vec![note("next")]), Err(StoreError::Damaged(_))));
        prop_assert_eq!(&fs::read(path).unwrap(), &before, "damage is never repaired silently");

        let salvage = store.salvage().unwrap().unwrap();
        prop_assert_eq!(salvage.kept, Seq(sound));
        let moved = store.root().join(salvage.moved_to).join(path.file_name().unwrap());
        prop_assert_eq!(fs::read(moved).unwrap(), before);
        prop_assert_eq!(append(&store, vec![note("next")]).unwrap().seq, Seq(sound + 1));
        prop_assert!(store.verify(None).unwrap().ok);
    }

    #[test]
    fn any_name_survives_as_a_path(bytes: Vec<u8>, text: String) {
        for name in [bytes, format!("{text}\u{10ff80}").into_bytes()] {
            let json = serde_json::to_string(&RepoPath::from_bytes(&name)).unwrap();
            prop_assert_eq!(serde_json::from_str::<RepoPath>(&json).unwrap().to_bytes(), name);
        }
    }

    #[test]
    fn ids_read_back_and_never_look_like_numbers(bytes: [u8; 32]) {
        let id = FindingId::from_digest(&Digest(bytes));
        prop_assert_eq!(id.to_string().parse(), Ok(id));
        prop_assert!(id.to_string().starts_with(|first: char| first.is_ascii_lowercase()));
    }
}

#[test]
fn a_torn_batch_is_kept_when_it_is_set_aside() {
    let folder = tempfile::tempdir().unwrap();
    let store = small_store(folder.path());
    let Extent(path, range, _) = fill(&store, &[1, 2]).pop().unwrap();
    edit(&path, |bytes| bytes[range.start..range.start + 60].fill(0));
    assert!(store.verify(None).unwrap().torn_bytes > 0);
    append(&store, vec![note("next")]).unwrap();
    assert_eq!(fs::read_dir(folder.path().join("torn")).unwrap().count(), 1);
    assert_eq!(read(&store).unwrap().len(), 2);
}

#[test]
fn a_missing_segment_is_damage() {
    let folder = tempfile::tempdir().unwrap();
    let store = small_store(folder.path());
    fill(&store, &[4; 8]);
    for path in &segments(&store)[..2] {
        let bytes = fs::read(path).unwrap();
        fs::remove_file(path).unwrap();
        assert!(
            store.verify(None).unwrap().problems[0]
                .message
                .contains("missing")
        );
        assert!(matches!(read(&store), Err(StoreError::Damaged(_))));
        fs::write(path, bytes).unwrap();
    }
}

/// Rewrites the first frame with valid checksums, as a later release or a forger would.
fn rewrite_first_frame(store: &Store, change: impl FnOnce(&mut [u8])) {
    edit(&segments(store)[0], |bytes| {
        let length = parse_frame(bytes).unwrap().bytes.len();
        change(&mut bytes[..length]);
        let payload = crc32fast::hash(&bytes[48..length]);
        bytes[40..44].copy_from_slice(&payload.to_le_bytes());
        let header = crc32fast::hash(&bytes[..44]);
        bytes[44..48].copy_from_slice(&header.to_le_bytes());
    });
}

#[test]
fn an_edit_with_mended_checksums_breaks_the_chain() {
    let folder = tempfile::tempdir().unwrap();
    let store = small_store(folder.path());
    fill(&store, &[1, 1]);
    rewrite_first_frame(&store, |frame| frame[frame.len() - 3] = b'x');
    assert!(
        store.verify(None).unwrap().problems[0]
            .message
            .contains("chain")
    );
}

#[test]
fn a_newer_format_or_payload_is_refused_by_name_and_not_taken_for_damage() {
    let cases = [
        (None, 2, "log format 2"),
        (Some(11), LAYOUT + 1, "lanelog 0."),
    ];
    for (from_end, newer, expected) in cases {
        let folder = tempfile::tempdir().unwrap();
        let store = small_store(folder.path());
        fill(&store, &[1]);
        rewrite_first_frame(&store, |frame| {
            frame[from_end.map_or(3, |back| frame.len() - back)] = newer
        });
        let error = read(&store).unwrap_err();
        assert!(
            matches!(error, StoreError::Newer { .. }) && error.to_string().contains(expected),
            "{error}"
        );
    }
}

#[test]
fn a_head_noted_elsewhere_catches_a_log_cut_short() {
    let folder = tempfile::tempdir().unwrap();
    let store = small_store(folder.path());
    let Extent(path, range, _) = fill(&store, &[1, 1]).pop().unwrap();
    let head = store.verify(None).unwrap().head;
    assert!(store.verify(Some(head)).unwrap().ok);
    edit(&path, |bytes| bytes.truncate(range.start));
    assert!(store.verify(None).unwrap().ok);
    assert!(!store.verify(Some(head)).unwrap().ok);
}

fn large_event(salt: usize) -> Body {
    listing(&Vec::from_iter(
        (0..2000).map(|index| format!("src/{salt}/{index}.rs")),
    ))
}

/// An event whose fact is these names.
fn listing(names: &[String]) -> Body {
    let files = names.iter().map(|name| RepoPath::new(name)).collect();
    Body::EffectRequested(EffectRequested {
        need: Need::Scan(ScanNeed {
            source: SourceName::new("lint"),
            files,
            compares_with_base: false,
        }),
    })
}

#[test]
fn a_large_fact_is_stored_once_and_is_part_of_the_truth() {
    let folder = tempfile::tempdir().unwrap();
    let store = small_store(folder.path());
    append(&store, vec![note("first")]).unwrap();
    append(&store, vec![large_event(0)]).unwrap();
    append(&store, vec![large_event(0)]).unwrap();
    let facts: Vec<_> = fs::read_dir(folder.path().join("facts")).unwrap().collect();
    assert_eq!(facts.len(), 1);
    let record: &dyn Record = &store;
    assert_eq!(
        serde_json::json!(record.event(Seq(3)).unwrap().unwrap().body),
        serde_json::json!(large_event(0))
    );

    edit(&facts[0].as_ref().unwrap().path(), |bytes| bytes[9] ^= 1);
    assert!(matches!(record.event(Seq(3)), Err(StoreError::BadFact(_))));
    assert_eq!(store.verify(None).unwrap().problems[0].seq, Some(Seq(2)));
    assert_eq!(store.salvage().unwrap().unwrap().kept, Seq(1));
    append(&store, vec![large_event(0)]).unwrap();
    assert!(store.verify(None).unwrap().ok);
}

#[test]
fn many_writers_leave_one_gapless_log_that_a_follower_sees_whole() {
    let folder = tempfile::tempdir().unwrap();
    let store = small_store(folder.path());
    let mut follower = (&store as &dyn Record).events(Query::default()).unwrap();
    let mut seen = Vec::new();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let mut writer = Writer::open(&store).unwrap();
                (0..20).fold(Head::START, |head, _| {
                    append_with(&mut writer, head, vec![note("a"), note("b")]).unwrap()
                });
            });
        }
        while seen.len() < 320 {
            seen.extend(follower.by_ref().map(|event| event.unwrap().seq.0));
            follower.look_again();
        }
    });
    assert_eq!(seen, (1..=320).collect::<Vec<_>>());
    assert!(store.verify(None).unwrap().ok);
}

#[test]
fn a_batch_over_the_limit_is_refused_and_the_writer_goes_on() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = Writer::open(&small_store(folder.path())).unwrap();
    let refused = append_with(&mut writer, Head::START, vec![note(&"x".repeat(64 << 20))]);
    assert!(refused.unwrap_err().to_string().contains("64 MiB"));
    assert_eq!(
        append_with(&mut writer, Head::START, vec![note("small")])
            .unwrap()
            .seq,
        Seq(1)
    );
    let largest = note(&"x".repeat((64 << 20) - 100));
    append_with(&mut writer, Head::START, vec![largest]).unwrap();
}

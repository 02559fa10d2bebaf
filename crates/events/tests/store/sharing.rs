//! Facts that share pieces with earlier ones.

use lanelog_events::Refers;

use super::*;

pub fn names(count: usize) -> Vec<String> {
    (0..count).map(|index| name(index, 0)).collect()
}

fn name(index: usize, version: usize) -> String {
    format!("src/{index}/{:.32}", Digest::of_value(&(index, version)))
}

fn scattered(turn: usize, among: usize) -> usize {
    Digest::of_value(&turn).short() as usize % among
}

fn fact_files(store: &Store) -> Vec<PathBuf> {
    let entries = fs::read_dir(store.root().join("facts")).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

fn fact_bytes(store: &Store) -> u64 {
    let size = |path: &PathBuf| path.metadata().unwrap().len();
    fact_files(store).iter().map(size).sum()
}

/// Appends them, checks that they read back, and returns the bytes that their fact added.
fn cost(store: &Store, names: &[String]) -> u64 {
    let before = fact_bytes(store);
    let body = listing(names);
    append(store, vec![body.clone()]).unwrap();
    let fact = body.references().facts[0];
    let digest = fact.beside().unwrap();
    let stored = store.blob(BlobKind::Fact, &digest).unwrap().unwrap();
    assert_eq!(Digest::of(&stored), digest);
    let size = store.blob_size(BlobKind::Fact, &digest).unwrap();
    assert_eq!(size, Some(stored.len() as u64));
    fact_bytes(store) - before
}

#[test]
fn an_edit_costs_little_however_many_came_before_it() {
    let folder = tempfile::tempdir().unwrap();
    let store = small_store(folder.path());
    let mut names = names(4000);
    assert!(cost(&store, &names) > 160_000);
    for turn in 1..=200 {
        let index = scattered(turn, names.len());
        match turn % 3 {
            0 => names[index] = name(index, turn),
            1 => names.insert(index, name(index, turn)),
            _ => drop(names.remove(index)),
        }
        let added = cost(&store, &names);
        assert!(added < 8 << 10, "turn {turn} added {added}");
    }
    assert!(store.verify(None).unwrap().ok);
}

#[test]
fn lists_that_take_turns_each_lean_on_their_own_kind() {
    let folder = tempfile::tempdir().unwrap();
    let store = small_store(folder.path());
    let all = names(4000);
    let nearly_all = all.iter().filter(|name| !name.contains("00/")).cloned();
    let others = (0..4000).map(|index| name(index, 999));
    let mut lists = [nearly_all.collect(), others.collect(), all];
    for turn in 0..10 {
        for list in &mut lists {
            list[scattered(turn, 3000)] = name(0, turn);
            let added = cost(&store, list);
            assert!(turn == 0 || added < 8 << 10, "turn {turn} added {added}");
        }
    }
}

#[test]
fn a_lost_or_damaged_cache_costs_one_whole_fact() {
    let folder = tempfile::tempdir().unwrap();
    let store = small_store(folder.path());
    let cache = folder.path().join("cache/recent-facts");
    cost(&store, &names(1000));
    fs::remove_file(&cache).unwrap();
    assert!(cost(&store, &names(1001)) > 40_000);
    edit(&cache, |bytes| bytes[5] ^= 1);
    assert!(cost(&store, &names(1002)) > 40_000);
    assert!(cost(&store, &names(1003)) < 4000);
}

#[test]
fn a_fact_is_written_again_after_a_salvage_has_moved_what_it_leaned_on() {
    let folder = tempfile::tempdir().unwrap();
    let store = small_store(folder.path());
    append(&store, vec![note("first")]).unwrap();
    cost(&store, &names(1000));
    let whole = fact_files(&store).remove(0);
    cost(&store, &names(1001));
    edit(&whole, |bytes| bytes[20_000] ^= 1);
    assert_eq!(store.verify(None).unwrap().problems.len(), 2);
    assert_eq!(store.salvage().unwrap().unwrap().kept, Seq(1));
    cost(&store, &names(1001));
    assert!(store.verify(None).unwrap().ok);
}

#[test]
fn a_short_lived_writer_prepares_little_of_a_long_segment() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::at(folder.path());
    store.key().unwrap();
    append(&store, vec![note(&"x".repeat(1 << 20))]).unwrap();
    let size = || segments(&store)[0].metadata().unwrap().len();
    let first = size();
    while size() == first {
        append(&store, vec![note(&"x".repeat(4000))]).unwrap();
    }
    assert!(size() - first <= 16 << 10);
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn damage_to_pieces_is_named_and_costs_no_earlier_event(
        bit: prop::sample::Index,
        is_cut: bool,
    ) {
        let folder = tempfile::tempdir().unwrap();
        let store = small_store(folder.path());
        let mut names = names(1000);
        cost(&store, &names);
        let whole = fact_files(&store);
        // Enough edits that the list of places is in pieces too.
        for index in (0..1000).step_by(100) {
            names[index] = name(index, 1);
        }
        cost(&store, &names);
        let pieces = fact_files(&store).into_iter().find(|file| !whole.contains(file)).unwrap();
        prop_assert!(pieces.extension().is_some());
        edit(&pieces, |bytes| {
            let bit = bit.index(bytes.len() * 8);
            if is_cut {
                bytes.truncate(bit / 8);
            } else {
                bytes[bit / 8] ^= 1 << (bit % 8);
            }
        });

        let read = (&store as &dyn Record).event(Seq(2));
        prop_assert!(matches!(read, Err(StoreError::BadFact(_))));
        prop_assert_eq!(store.verify(None).unwrap().problems[0].seq, Some(Seq(2)));
        prop_assert_eq!(store.salvage().unwrap().unwrap().kept, Seq(1));
        cost(&store, &names);
        prop_assert!(store.verify(None).unwrap().ok);
    }
}

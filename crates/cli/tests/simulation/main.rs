//! The real engine and store, on a fake disk and clock. `docs/reliability.md` describes it.
//!
//! `SEEDS=7..8` reproduces one seed, and `SEEDS=0..100000` is the long run.

#[path = "../../../events/tests/store/fake_disk.rs"]
mod fake_disk;
#[path = "../support/mod.rs"]
mod support;

mod cast;
mod on_git;
mod project;
mod promises;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;

use cast::Script;
use lanelog_events::store::Record;
use world::World;

fn seeds(usual: u64) -> Range<u64> {
    let asked = std::env::var("SEEDS").unwrap_or(format!("0..{usual}"));
    let (first, end) = asked.split_once("..").expect("SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

/// Enough seeds must meet each of `expected`, or the promises would hold for lack of a test.
fn live_through(seeds: Range<u64>, variant: fn(World) -> World, expected: &[&str]) {
    let script = Script::record();
    let mut met = BTreeMap::new();
    for seed in seeds.clone() {
        let mut world = variant(World::new(&script, seed));
        world
            .live()
            .and_then(|()| promises::check(&mut world))
            .unwrap_or_else(|broken| panic!("seed {seed}: {broken}"));
        for (what, times) in world.met {
            *met.entry(what).or_insert(0) += times;
        }
    }
    println!("{met:#?}");
    if seeds.count() >= 100 {
        for what in ["Halt", "Sync", "Full", "power cut"].iter().chain(expected) {
            assert!(met.contains_key(*what), "no seed met `{what}`");
        }
    }
}

#[test]
fn every_promise_holds_under_every_fault() {
    let expected = [
        "hang",
        "lie",
        "override",
        "success",
        "cancelled",
        "refused",
        "error",
    ];
    live_through(seeds(300), |world| world, &expected);
}

#[test]
fn plans_lanes_and_gc_keep_the_promises_too() {
    let expected = [
        "merge",
        "removed lane",
        "purged brief",
        "removed worktree",
        "kept worktree",
        "unreadable worktree",
        "saved work",
        "retried commit",
    ];
    live_through(seeds(100), |world| world.with_plan(), &expected);
}

#[test]
fn with_real_git_all_work_can_still_be_reached() {
    for seed in seeds(6) {
        on_git::live(seed);
    }
}

#[test]
fn a_removed_sync_is_caught() {
    let script = Script::record();
    let is_caught = |seed: &u64| {
        let mut world = World::new(&script, *seed);
        world.disk.machine().ignores_sync = true;
        world
            .live()
            .and_then(|()| promises::check(&mut world))
            .is_err()
    };
    assert!((0..20).filter(is_caught).count() >= 15);
}

#[test]
fn a_seed_gives_the_same_log_each_time() {
    let script = Script::record();
    let head = |seed| {
        let mut world = World::new(&script, seed);
        world.live().unwrap();
        world.store.verify(None).unwrap().head
    };
    assert!(head(7) == head(7) && head(7) != head(8));
}

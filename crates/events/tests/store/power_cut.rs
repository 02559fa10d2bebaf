//! Kills and power cuts, at each step of an append.

use super::*;
use crate::fake_disk::{Failure, FakeDisk};

/// Each round appends until the fuse blows. Then the process is killed, or the power is cut too.
fn survives(rounds: &[(usize, Option<u64>)], ignores_sync: bool) -> bool {
    let disk = FakeDisk::default();
    let store = Store::on(Arc::new(disk.clone()), "/store", 900);
    store.key().unwrap();
    disk.machine().ignores_sync = ignores_sync;
    let mut acknowledged = 0;
    for (round, (fuse, luck)) in rounds.iter().enumerate() {
        disk.machine().fuse = Some((*fuse, Failure::Halt));
        for turn in 0.. {
            let body = if turn % 4 == 3 {
                large_event(round)
            } else if turn % 4 == 1 {
                // Each is much like the last, and so is kept in pieces.
                listing(&sharing::names(600 + 10 * round + turn))
            } else {
                note(&"text ".repeat(40))
            };
            let Ok(head) = append(&store, vec![body, note("end")]) else {
                break;
            };
            acknowledged = head.seq.0;
        }
        disk.machine().fuse = None;
        if let Some(luck) = luck {
            disk.machine().cut_power(*luck);
            let verified = store.verify(None).unwrap();
            if !verified.ok || verified.events < acknowledged || verified.events % 2 == 1 {
                return false;
            }
        }
    }
    true
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn kills_and_power_cuts_lose_nothing_acknowledged(
        rounds in prop::collection::vec((0..40usize, any::<Option<u64>>()), 1..8),
    ) {
        prop_assert!(survives(&rounds, false));
    }
}

#[test]
fn the_power_cut_catches_a_disk_that_does_not_sync() {
    assert!(!survives(&[(30, Some(0x5a5a_1234_0f0f_9999))], true));
}

#[test]
fn a_writer_whose_sync_failed_writes_no_more() {
    let disk = FakeDisk::default();
    let store = Store::on(Arc::new(disk.clone()), "/store", 900);
    store.key().unwrap();
    let mut writer = Writer::open(&store).unwrap();
    let head = append_with(&mut writer, Head::START, vec![note("one")]).unwrap();
    disk.machine().fuse = Some((0, Failure::Sync));
    assert!(matches!(
        append_with(&mut writer, head, vec![note("two")]),
        Err(StoreError::Io { .. })
    ));
    disk.machine().fuse = None;
    assert!(matches!(
        append_with(&mut writer, head, vec![note("three")]),
        Err(StoreError::Poisoned)
    ));
}

#[test]
fn a_killed_writer_s_batch_is_made_durable_even_after_a_failed_sync() {
    let disk = FakeDisk::default();
    let store = Store::on(Arc::new(disk.clone()), "/store", 1 << 20);
    store.key().unwrap();
    append(&store, vec![note("one")]).unwrap();
    for failure in [(1, Failure::Halt), (0, Failure::Sync)] {
        disk.machine().fuse = Some(failure);
        assert!(append(&store, vec![note(&"two ".repeat(99))]).is_err());
    }
    disk.machine().fuse = None;
    append(&store, vec![note("three")]).unwrap();
    disk.machine().cut_power(0);
    assert_eq!(read(&store).unwrap().len(), 3);
}

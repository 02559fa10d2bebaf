//! What turns add to the store, at the sizes that `docs/performance.md` states.

use crate::support::limits::*;
use crate::support::*;

#[test]
fn one_edit_among_20_000_changed_files_adds_under_32_kib() {
    let lint = "[[checks]]\nname = \"lint\"\ncommand = [\"true\", \"{files}\"]\n";
    let repo = Repo::configured(lint).unaudited();
    repo.turn_writing(0..20_000, 0);
    // An edit, and then a file more, by turns.
    let added = [7, 20_001, 13_000, 20_002, 19_999, 20_003]
        .map(|file| repo.growth(|| repo.turn_writing([file], 1)));
    println!("each turn added {added:?} bytes");
    assert!(added.iter().all(|added| *added < 32 * KIB));
    repo.ok("verify");
}

#[test]
fn a_thousand_turns_add_at_most_12_times_what_a_hundred_do() {
    let repo = Repo::new().unaudited();
    let mut sizes = Vec::new();
    for turn in 1..=1000 {
        repo.turn_writing([turn], 0);
        sizes.push(repo.store_bytes());
    }
    println!("100 turns: {} bytes; 1,000: {}", sizes[99], sizes[999]);
    assert!(sizes[999] <= 12 * sizes[99]);
    repo.ok("verify");
}

#[test]
fn a_passing_check_that_prints_200_mib_adds_under_32_kib() {
    let script = "cat a; head -c 200M /dev/zero | tr '\\0' .; echo; echo the end";
    let repo = Repo::configured(&check("test", script, ""));
    repo.ok("gate");
    let added = repo.growth(|| drop(repo.write("a", "start\n").ok("gate")));
    println!("it added {added} bytes");
    assert!(added < 32 * KIB);
    repo.ok("show last --check test")
        .says("start")
        .says("the end");
}

//! What a turn adds to the store. `tests/real/growth.rs` has the same at full size.

use crate::support::limits::*;
use crate::support::*;

#[test]
fn one_edit_among_many_adds_little_and_the_record_stays_whole() {
    let repo = Repo::configured(&check("test", "echo fine", ""));
    repo.turn_writing(0..1500, 0);
    for turn in 1..4 {
        let added = repo.growth(|| repo.turn_writing([turn * 400], turn));
        assert!(added < 32 * KIB, "turn {turn} added {added}");
    }
    repo.sh("rm -r .git/lanelog/cache; find .git/lanelog -exec touch -d 2001-01-01 {} +");
    repo.ok("gc --older-than 1s");
    repo.ok("export last --to ../a.bundle");
    repo.ok("replay ../a.bundle").says("no difference");
}

fn output_of(script: &str) -> (Repo, String) {
    let repo = Repo::configured(&check("test", script, ""));
    let delivery = repo.write("a", "").gate("");
    let output = repo.read(delivery.check(0)["output_path"].as_str().unwrap());
    (repo, output)
}

#[test]
fn a_passing_check_keeps_the_two_ends_of_its_output_and_counts_the_rest() {
    let (repo, output) = output_of("echo first; yes 語語 | head -n 100000; echo last");
    let (head, rest) = output.split_once("\n[lanelog left out ").unwrap();
    let (count, tail) = rest.split_once(" bytes]\n").unwrap();
    assert!(head.starts_with("first\n") && tail.ends_with("last\n"));
    assert_eq!(
        head.len() + count.parse::<usize>().unwrap() + tail.len(),
        700_011
    );
    assert!(repo.store_bytes() < 32 * KIB, "{}", repo.store_bytes());
    repo.ok("show last --check test").says("last");
}

#[test]
fn short_output_and_that_of_a_failure_are_kept_whole() {
    assert_eq!(output_of("yes | head -c 12K").1, "y\n".repeat(6 * KIB));
    assert_eq!(
        output_of("yes | head -c 100K; false").1,
        "y\n".repeat(50 * KIB)
    );
}

#[test]
fn no_part_of_a_secret_is_left_at_a_cut() {
    let repo = Repo::configured(&check("test", "cat ../printed", ""));
    let secret = token(1);
    let dots = |count| ".".repeat(count);
    let printed = [dots(4 * KIB - 20), dots(50 * KIB), dots(8 * KIB - 20)].join(&secret);
    repo.write("../printed", printed).write("a", "").ok("gate");
    repo.assert_store_lacks(&secret[..16]);
    repo.assert_store_lacks(&secret[24..]);
}

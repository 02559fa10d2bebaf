//! A whole check that is known excuses only what it said then.

use crate::support::*;

const ADVISES: &[&str] = &["advisory lint live"];
const BLOCKS: &[&str] = &["blocker lint live"];

/// Its check complains of each line with the word `bad`, by the file's whole path.
fn linted() -> Repo {
    let script = r#"for file; do grep -Hn bad "$PWD/$file"; done | grep . || exit 0; exit 1"#;
    Repo::configured(&format!(
        "[[checks]]\nname = \"lint\"\npaths = [\"*.txt\"]\n\
         command = [\"sh\", \"-c\", '{script}', \"lint\", \"{{files}}\"]\n"
    ))
}

#[test]
fn a_new_error_blocks_and_is_all_that_is_shown() {
    let repo = linted();
    repo.write("a.txt", "bad one\nbad two\n").commit();
    repo.ok("baseline").says("only a new line there blocks");
    repo.write("a.txt", "moved\r\nbad two\r\n")
        .gate("")
        .is("pass", ADVISES);
    let blocked = repo.write("a.txt", "bad one\nbad three\n").gate("");
    let blocked = blocked
        .is("blocked", BLOCKS)
        .says("1 new line")
        .says("a.txt:2:bad three");
    assert!(!blocked.message().contains("bad one"));
    repo.ok(&format!("mark {} known", blocked.id(0)))
        .says("lanelog has saved its output");
    repo.gate("").is("pass", ADVISES);
}

#[test]
fn it_holds_in_another_worktree_and_outlasts_a_pass_on_other_files() {
    let repo = linted();
    // So many that their digests are stored beside the log.
    let many: String = (0..5000).map(|number| format!("bad x{number}\n")).collect();
    repo.write("a.txt", &many).commit().ok("baseline");
    repo.sh("git worktree add -q ../other");
    let other = repo.at("other");
    other.write("b.txt", "fine\n").gate("").passes();
    other
        .write("a.txt", format!("moved\n{many}"))
        .gate("")
        .is("pass", ADVISES);
    other
        .write("b.txt", "bad x1\n")
        .gate("")
        .is("blocked", BLOCKS)
        .says("b.txt:1");
    repo.sh("lanelog export last --to ../bundle && lanelog replay ../bundle");
    assert_eq!(repo.list("view marks").len(), 1);
}

#[test]
fn a_check_that_printed_nothing_is_said_to_be_blind() {
    let repo = Repo::configured(&check("lint", "false", ""));
    repo.ok("baseline").says("lint: The check is now blind");
    let gate = repo
        .gate("")
        .is("pass", ADVISES)
        .says("Check lint is blind");
    repo.ok(&format!("mark {} known", gate.id(0)))
        .says("now blind");
}

#[test]
fn a_shared_mark_is_blind_in_a_clone_until_its_baseline() {
    let repo = linted();
    let id = repo.write("a.txt", "bad one\n").gate("").id(0);
    repo.ok(&format!("mark {id} known --share"))
        .says("In other clones the check is blind");
    repo.commit().sh("git clone -q . ../clone");
    let clone = repo.at("clone");
    clone
        .write("a.txt", "bad one\nfine\n")
        .gate("")
        .is("pass", ADVISES)
        .says("is blind");
    clone.ok("baseline");
    clone
        .write("a.txt", "bad one\nbad two\n")
        .gate("")
        .is("blocked", BLOCKS);
}

//! What a person sees of the work that they are asked to approve.

use crate::support::clients::Web;
use crate::support::runs::*;

const SLY: &str = "# note\rprint(42)\nok = '\u{202e}\u{200d}\x1b[8m' # é\n";

#[track_caller]
fn assert_shows_all(shown: &str) {
    for words in [r"+# note\rprint(42)", r"\u{202e}\u{200d}\u{1b}[8m", "# é"] {
        assert!(shown.contains(words), "no `{words}` in:\n{shown}");
    }
}

#[test]
fn unseen_characters_in_a_diff_are_shown_as_escapes() {
    let repo = with_agent("cp ../sly a.py", "");
    let envelope = repo.write("../sly", SLY).json("run go");
    let session = envelope["session"].as_str().unwrap();
    let printed = repo.ok(&format!("show {session} --diff"));
    assert_shows_all(&printed.says("invisible characters on 2 lines").out);
    mentions(
        &repo.json(&format!("show {session} --diff"))["diff"],
        "# note\rprint(42)",
    );
    let page = Web::start(&repo, "").text_of(&format!("/ui/sessions/{session}"));
    assert_shows_all(&page);
    assert!(page.contains("invisible characters are added, and shown as escapes, in a.py"));
}

#[test]
fn crlf_is_shown_with_no_warning() {
    let repo = with_agent("printf 'one\\r\\n' > a.py", "");
    repo.run("run go");
    repo.ok("show last --diff").says(r"+one\r").omits("Warning");
}

#[test]
fn unseen_characters_in_a_proposed_plan_are_shown_as_escapes() {
    let repo = with_agent("true", "");
    repo.agent()
        .run("lane add one --owns one --brief 'Tidy\u{e0041} up'");
    repo.run("plan show").says(r"Tidy\u{e0041} up");
}

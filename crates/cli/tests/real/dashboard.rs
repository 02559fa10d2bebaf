//! The dashboard in Chromium. The scripts in `browser/` do a person's jobs there.

use serde_json::json;

use crate::agents::{against, leave_the_network};
use crate::model::{Model, Step};
use crate::support::clients::node;
use crate::support::hooks::turn;
use crate::support::lanes::conducted;
use crate::support::reports::sarif;
use crate::support::*;
use crate::terminal::Terminal;

/// Each takes about a minute of CI, so they are the fewest that have both widths with a mouse, both
/// themes, and the keyboard.
const WAYS: [(&str, u32, &str); 3] = [
    ("light", 1280, "mouse"),
    ("dark", 390, "mouse"),
    ("dark", 1280, "keyboard"),
];

#[track_caller]
fn browse(repo: &Repo, script: &str, (theme, width, input): (&str, u32, &str)) {
    let way = json!({ "theme": theme, "width": width, "input": input }).to_string();
    println!("{way}");
    let script = format!("tests/real/browser/{script}.cjs");
    node(repo, &script, &[&repo.sh("command -v chromium"), &way]).exits(0);
}

/// An agent that calls a tool many times, and runs `between` after each. There `$n` counts the calls.
fn calling_agent(name: &str, between: &str) -> String {
    let input = json!({ "command": "call-%s" });
    let call = json!({ "type": "tool_use", "id": "call-%s", "name": "Bash", "input": input });
    let result = json!({ "type": "tool_result", "tool_use_id": "call-%s" });
    let asks = json!({ "type": "assistant", "message": { "id": "one", "content": [call] } });
    let hears = json!({ "type": "user", "message": { "content": [result] } });
    let script = format!(
        "[ $0 != --version ] || exit; for n in $(seq 3000); do \
         printf '{asks}\\n{hears}\\n' $n $n $n; {between}; done"
    );
    let command = json!(["sh", "-c", script]);
    format!("[agents.{name}]\ndialect = \"claude\"\ncommand = {command}\n")
}

fn with_leaks(configuration: &str) -> Repo {
    let repo = conducted(configuration);
    leave_the_network(&repo);
    for seed in 1..=4 {
        repo.write(&format!("../leak-{seed}"), leak(seed));
    }
    repo
}

fn in_every_way(script: &str) {
    for way in WAYS {
        let test = check("test", "echo '<img src=x onerror=alert(1)>'", "");
        let repo = with_leaks(&(test + &calling_agent("busy", "sleep 0.1")));
        browse(&repo, script, way);
    }
}

#[test]
fn work_is_reviewed() {
    in_every_way("review");
}

#[test]
fn an_action_does_what_was_meant_once() {
    in_every_way("actions");
}

#[test]
fn a_page_says_no_more_than_is_true() {
    in_every_way("truth");
}

#[test]
fn long_lists_and_records_are_shown_whole() {
    let repo = with_leaks("");
    let go_on = repo.outside("go-on");
    let pauses = format!(
        "case $n in 300) until [ -e {} ]; do sleep 0.1; done;; 301) sleep 600;; esac",
        go_on.display()
    );
    let configuration = repo.read("lanelog.toml") + &calling_agent("long", &pauses);
    repo.write("lanelog.toml", configuration).commit();
    let notes = Vec::from_iter((1..=50).map(|line| ("notes.txt", line, "note")));
    repo.write("../notes.sarif", sarif(&notes).to_string());
    let repo = repo.published();
    let colleague = repo.teammate("colleague");
    turn(&colleague, "echo 1 > theirs");
    colleague.ok("share push --yes");
    repo.ok("share pull");
    browse(&repo, "long", WAYS[1]);
}

#[test]
fn claude_is_answered_from_the_page_while_its_run_waits_at_a_terminal() {
    let repo = Repo::configured(&check("test", "true", ""));
    leave_the_network(&repo);
    let model = Model::start(vec![
        Step::Shell("echo first > a.txt".to_owned()),
        Step::Say("I wrote it."),
        Step::Shell("echo second > a.txt".to_owned()),
        Step::Say("I changed it."),
    ]);
    let tmux = against(&model, &repo, "tmux");
    let terminal = Terminal::through(tmux, &repo, "xterm", "run Write --agent claude");
    terminal.ends_with("approve?");
    browse(&repo, "real_agent", WAYS[0]);
    terminal.ends_with("ended 0 icanon");
    let comment = r"On a.txt, line 1:\n> first\nMake this the second.";
    assert!(model.requests.lock().unwrap()[2].contains(comment));
    assert_eq!(repo.read("a.txt"), "second\n");
}

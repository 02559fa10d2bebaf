//! The prompt of `lanelog run` and the REPL, in tmux, while other processes act.

use crate::support::clients::Web;
use crate::support::runs::*;
use crate::support::*;
use crate::terminal::Terminal;

#[test]
fn an_answer_from_elsewhere_moves_a_run_that_waits_at_its_prompt() {
    for term in ["xterm", "dumb"] {
        let agent = "[ $LANELOG_ROUND != 1 ] || { echo Which?; exit 10; }; date +%N > a.txt";
        let repo = with_agent(agent, "");
        let terminal = Terminal::start(&repo, term, "run Go");
        terminal.ends_with("answer>");
        terminal.tmux("send-keys half");
        terminal.ends_with("half");
        let envelope = repo.closes("supply-input last blue", "waiting_for_input", 2);
        assert_eq!(repo.events("input_supplied").len(), 1);

        terminal.ends_with("approve?");
        let id = envelope["approval"]["id"].as_str().unwrap();
        let answer = serde_json::json!({ "decision": "approve" });
        Web::start(&repo, "").post(&format!("/approvals/{id}"), answer, 200);
        terminal.ends_with("ended 0 icanon");
        assert_eq!(repo.closes("wait last", "success", 0)["rounds"], 2);
    }
}

#[test]
fn sigterm_ends_a_prompt_and_leaves_the_run_to_be_answered() {
    let repo = with_agent("echo good > a.txt", "");
    for (arguments, prompt) in [("run Go", "approve?"), ("", ">")] {
        let terminal = Terminal::start(&repo, "xterm", arguments);
        terminal.ends_with(prompt);
        repo.sh("kill $(cat ../pid)");
        terminal.ends_with("ended 130 icanon");
    }
    let id = &repo.list("approvals")[0]["id"];
    repo.closes(&format!("approve {id}"), "success", 0);
}

#[test]
fn the_wait_at_a_prompt_is_not_taken_from_the_time_budget() {
    let repo = with_agent("date +%N > a.txt", "");
    let terminal = Terminal::start(&repo, "xterm", "run Go --max-time 4s");
    terminal.ends_with("approve?");
    let id = &repo.list("approvals")[0]["id"];
    let mut revising = repo.command(&format!("revise {id} more")).spawn().unwrap();
    std::thread::sleep(std::time::Duration::from_secs(5));
    eventually(|| revising.try_wait().unwrap().is_some());
    Run::wait(revising).exits(2);
    terminal.ends_with("approve?");
    terminal.tmux("send-keys /confirm Enter");
    terminal.ends_with("ended 0 icanon");
}

//! The MCP server behind the official client and Claude Code, and the TUI in tmux.

use serde_json::{Value, json};

use crate::agents::{against, leave_the_network};
use crate::model::{Model, Step};
use crate::support::clients::node;
use crate::support::runs::*;
use crate::support::*;

#[test]
fn the_official_mcp_client_gates_and_carries_a_run_to_its_envelope() {
    let repo = with_agent(
        "rm deploy.py; echo good > a.txt",
        &check("test", IS_GOOD, ""),
    );
    repo.write("deploy.py", leak(1));
    let seen = node(&repo, "tests/real/mcp_client.cjs", &[])
        .exits(0)
        .json();
    assert_eq!(seen["verdict"], "blocked");
    assert_eq!(
        seen["envelope"],
        repo.closes(
            &format!("wait {}", seen["envelope"]["session"]),
            "success",
            0
        )
    );
    assert!(
        seen["progress"]
            .as_array()
            .unwrap()
            .iter()
            .any(|step| step.as_str().unwrap().contains("test")),
        "{seen:#}"
    );
}

#[test]
fn claude_gates_and_carries_a_run_to_its_envelope() {
    let repo = with_agent("echo good > a.txt", &check("test", IS_GOOD, ""));
    leave_the_network(&repo);
    repo.ok("init claude --mcp");
    repo.write("a.txt", "bad\n");
    fn approval(request: &str) -> Value {
        let id = request
            .rsplit(r#"approval\":{\"id\":\""#)
            .next()
            .unwrap()
            .split('\\')
            .next();
        json!({ "approval_id": id, "decision": "approve" })
    }
    let model = Model::start(vec![
        Step::Tool("mcp__lanelog__gate", |_| json!({})),
        Step::Tool(
            "mcp__lanelog__submit",
            |_| json!({ "request": "Go", "agent": "mine", "approval": "caller" }),
        ),
        Step::Tool("mcp__lanelog__approve", approval),
        Step::Say("Done."),
    ]);
    let mut claude = against(&model, &repo, "claude");
    Run::of(
        claude.args(["-p", "--allowedTools", "mcp__lanelog"]),
        "Delegate this",
    )
    .exits(0);
    let requests = model.requests.lock().unwrap();
    assert!(
        requests[1].contains(r#"verdict\":\"blocked"#) && requests[1].contains("it is not good")
    );
    assert!(requests[3].contains(r#"closure\":\"success"#));
    assert_eq!(
        repo.events("approval_resolved")[0]["actor"]["kind"],
        "caller"
    );
}

#[test]
fn the_tui_takes_an_approval_survives_a_resize_and_restores_the_terminal() {
    let repo = with_agent(
        "[ $LANELOG_ROUND = 1 ] && echo bad > a.txt || echo good > a.txt",
        &check("test", IS_GOOD, ""),
    );
    let session = repo.json("run Go")["session"].as_str().unwrap().to_owned();
    let tmux = |arguments: &str| {
        repo.with("LANG", "C.UTF-8")
            .try_sh(&format!("tmux -S ../tmux {arguments}"))
            .out
    };
    let shows = |words: &[&str]| {
        eventually(|| {
            words
                .iter()
                .all(|word| tmux("capture-pane -p").contains(word))
        })
    };
    let tui = "sh -c \"echo \\$\\$ > ../pid; exec lanelog tui\"; echo ended $? $(stty -a | grep \
               -o -- \"-*icanon\"); read line";
    tmux(&format!("new-session -d -x 140 -y 40 '{tui}; {tui}'"));
    shows(&[
        "a approve",
        "blocked: 1 blocker",
        "pass: 1 file; test passed",
    ]);
    tmux("send-keys Tab Tab");
    shows(&["+good"]);
    for (width, height) in [(3, 2), (60, 30)] {
        tmux(&format!("resize-window -x {width} -y {height}"));
    }
    shows(&["+good", "a approve"]);
    tmux("send-keys Tab a");
    shows(&["success"]);
    tmux("send-keys / n o p e Enter");
    shows(&["No session has those words."]);
    tmux("send-keys / g O Enter");
    shows(&["Sessions with: gO", "│Go", "success"]);
    tmux("send-keys q");
    shows(&["ended 0 icanon"]);
    tmux("send-keys Enter");
    shows(&["Lanes and sessions"]);
    repo.sh("kill $(cat ../pid)");
    shows(&["ended 0 icanon", "ended 130 icanon"]);
    tmux("kill-server");
    repo.closes(&format!("wait {session}"), "success", 0);
}

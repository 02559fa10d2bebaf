//! `serve mcp`, and its registration by `init`.

use serde_json::json;

use crate::support::clients::Mcp;
use crate::support::runs::*;
use crate::support::*;

#[test]
fn a_caller_gates_and_explains_and_can_only_propose_a_mark() {
    let repo = Repo::new();
    repo.write("deploy.py", leak(1));
    let mut mcp = Mcp::start(&repo, "");
    let delivery =
        Delivery(mcp.call("gate", json!({}))).is("blocked", &["blocker deploy.py:2 live"]);
    assert_eq!(
        mcp.call("explain", json!({ "finding": delivery.id(0) }))["finding"]["path"],
        "deploy.py"
    );
    let mark =
        json!({ "id": delivery.id(0), "disposition": "false-positive", "reason": "a sample" });
    assert_eq!(mcp.call("mark", mark)["proposal"], true);
    assert_eq!(mcp.call("gate", json!({}))["verdict"], "blocked");
    mentions(
        &mcp.call("gate", json!({ "stage": true }))["message"],
        "unknown field `stage`",
    );
    mentions(
        &mcp.call("gate", json!({ "base": "nowhere" }))["message"],
        "nowhere",
    );
}

#[test]
fn long_work_gives_its_session_and_is_followed_to_its_end() {
    let waits = "until [ -e ../go ]; do sleep 0.05; done";
    let repo = with_agent(
        &format!(
            "{waits}; [ $LANELOG_ROUND != 1 ] || {{ echo 'Which?'; exit 10; }}; echo good > a.txt"
        ),
        &check("test", waits, ""),
    );
    let mut mcp = Mcp::start(&repo, "");
    repo.write("b.txt", "changed\n");
    let gate = mcp.call("gate", json!({ "wait_seconds": 0 }));
    let run = mcp.call(
        "submit",
        json!({ "request": "Go", "approval": "caller", "wait_seconds": 0 }),
    );
    assert_eq!(json!([gate["running"], run["result"]]), json!([true, null]));
    repo.write("../go", "");
    assert_eq!(
        mcp.call("status", json!({ "session": gate["session"] }))["verdict"],
        "pass"
    );
    assert_eq!(
        mcp.call("status", json!({ "session": run["session"] }))["stage"],
        "awaiting_input"
    );
    let asks = mcp.call(
        "supply_input",
        json!({ "session": run["session"], "input": "blue" }),
    );
    let approval = json!({ "approval_id": asks["approval"]["id"], "decision": "approve" });
    assert_eq!(
        mcp.call("approve", approval.clone())["result"]["closure"],
        "success",
        "{asks:#}"
    );
    assert_eq!(mcp.call("approve", approval)["code"], "approval_closed");
}

#[test]
fn a_caller_is_never_taken_for_a_person() {
    let repo = with_agent("echo good > a.txt", "");
    let mut mcp = Mcp::start(&repo.with("LANELOG_ACTOR", "human"), "--approval human");
    let asks = mcp.call("submit", json!({ "request": "Go", "approval": "on-green" }));
    let approval = json!({ "approval_id": asks["approval"]["id"], "decision": "approve" });
    assert_eq!(
        mcp.call("approve", approval)["code"],
        "person_only",
        "{asks:#}"
    );
    assert_eq!(
        mcp.call("cancel", json!({ "session": asks["session"] }))["result"]["closure"],
        "cancelled"
    );

    let plan = mcp.call(
        "add_plan",
        json!({ "id": "night", "lanes": [{ "id": "a", "owns": ["a"], "brief": "Go" }] }),
    );
    let approval = json!({ "approval_id": plan["approval"], "decision": "approve" });
    assert_eq!(
        mcp.call("approve", approval)["code"],
        "person_only",
        "{plan:#}"
    );
    repo.run("conduct");
    assert!(repo.events("lane_scheduled").is_empty());
}

#[test]
fn init_registers_it_beside_other_servers_and_takes_it_out_again() {
    let repo = Repo::new().unaudited();
    let json =
        "{\n  \"mcpServers\": {\n    \"other\": {\n      \"command\": \"x\"\n    }\n  }\n}\n";
    let toml = "# mine\r\nmodel = \"m\"\r\n";
    repo.write(".mcp.json", json)
        .write(".codex/config.toml", toml);
    repo.ok("init claude codex gemini --mcp").says("MCP server");
    for file in [".mcp.json", ".codex/config.toml", ".gemini/settings.json"] {
        assert!(repo.read(file).contains("\"mcp\""), "{file}");
    }
    assert!(
        repo.read(".mcp.json").contains("other")
            && repo.read(".codex/config.toml").starts_with(toml)
    );
    repo.ok("init --remove");
    assert_eq!(
        [".mcp.json", ".codex/config.toml", ".gemini/settings.json"].map(|file| repo.read(file)),
        [json, toml, ""]
    );
}

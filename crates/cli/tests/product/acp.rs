//! Runs with an agent that speaks the Agent Client Protocol, played by a script.

use serde_json::{Value, json};

use crate::support::runs::*;
use crate::support::*;

/// It notes each line in `../heard`, and acts on each method as the file of that name says.
const AGENT: &str = r#"
say() { printf '%s\r\n' "$1"; }
update() { say '{"method":"session/update","params":{"sessionId":"s-1","update":'"$1"'}}'; }
words() { update '{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"'"$1"'"}}'; }
result() { say '{"jsonrpc":"2.0","id":'"$id"',"result":'"$1"'}'; }
end() { result '{"stopReason":"'"${1:-end_turn}"'"}'; }
note() { read -r line && printf '%s\n' "$line" >> "$LOG"; }
echo 'not JSON'
while note; do
  case $line in '{"id":'*'"method"'*) id=${line#*:}; id=${id%%,*};; esac
  method=${line#*\"method\":\"}; method=${method%%\"*}
  if [ -f "$SCRIPTS/${method#*/}" ]; then . "$SCRIPTS/${method#*/}"; fi
done
"#;

fn speaking(on_prompt: &str, more: &str) -> Repo {
    let repo = Repo::unborn();
    let scripts = repo.outside("scripts");
    let script = format!(
        "SCRIPTS={0}; LOG=${{LANELOG_DATA_DIR:-{0}}}/heard; . {0}/agent",
        scripts.display()
    );
    let configuration = format!(
        "[agents.mine]\ndialect = \"acp\"\ncommand = [\"sh\", \"-c\", {}]\n{more}",
        json!(script)
    );
    repo.write("lanelog.toml", configuration).commit();
    repo.write("../scripts/agent", AGENT)
        .write(
            "../scripts/initialize",
            r#"result '{"protocolVersion":1,"agentCapabilities":{"loadSession":true}}'"#,
        )
        .write("../scripts/new", r#"result '{"sessionId":"s-1"}'"#)
        .write("../scripts/load", "words 'Said before.'; result null")
        .write("../scripts/prompt", on_prompt);
    repo
}

fn heard(repo: &Repo) -> Vec<Value> {
    let lines = repo.read("../scripts/heard");
    lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn params_of(repo: &Repo, method: &str) -> Vec<Value> {
    let calls = heard(repo)
        .into_iter()
        .filter(|line| line["method"] == method);
    calls.map(|line| line["params"].clone()).collect()
}

const RUN: &str = "run 'Make it good' --approval on-green";
const MENDS_IN_ROUND_TWO: &str = r#"
update '{"sessionUpdate":"tool_call","toolCallId":"t","title":"bash","kind":"execute"}'
update '{"sessionUpdate":"tool_call_update","toolCallId":"t","status":"completed","rawInput":{"command":"mend"}}'
update '{"sessionUpdate":"usage_update","used":1,"size":9,"cost":{"amount":'$LANELOG_ROUND',"currency":"USD"}}'
if [ $LANELOG_ROUND = 1 ]; then echo bad; else echo good; fi > a.txt
words 'It is '; words done.; end
"#;

#[test]
fn a_later_round_continues_the_session_and_hears_only_what_is_new() {
    let repo = speaking(MENDS_IN_ROUND_TWO, &check("test", IS_GOOD, ""));
    let envelope = repo.closes(RUN, "success", 0);
    assert_eq!(
        json!([
            envelope["rounds"],
            envelope["deliverable"]["summary"],
            envelope["usage"]["cost_usd"]
        ]),
        json!([2, "It is done.", 2.0])
    );
    assert_eq!(params_of(&repo, "session/load")[0]["sessionId"], "s-1");
    let second = params_of(&repo, "session/prompt")[1].to_string();
    assert!(second.contains("it is not good") && !second.contains("Make it good"));
    let tools = repo.events("tool_call_started");
    assert_eq!(
        json!([tools.len(), tools[0]["tool"], tools[0]["subject"]]),
        json!([2, "execute", "mend"])
    );
    repo.refuses("run x --max-tokens 1000", "budget_unsupported");
    repo.refuses("run x --max-cost 1", "budget_unsupported");
}

#[test]
fn an_agent_that_keeps_no_session_is_told_everything_again() {
    let repo = speaking(MENDS_IN_ROUND_TWO, &check("test", IS_GOOD, ""));
    repo.write("../scripts/initialize", r#"result '{"protocolVersion":1}'"#);
    repo.closes(RUN, "success", 0);
    let second = params_of(&repo, "session/prompt")[1].to_string();
    assert!(second.contains("it is not good") && second.contains("Make it good"));
}

#[test]
fn a_permission_is_given_once_and_any_other_request_is_refused() {
    let asks = r#"
say '{"id":4,"method":"session/request_permission","params":{"sessionId":"s-1","toolCall":{"toolCallId":"t"},"options":[{"optionId":"ever","name":"","kind":"allow_always"},{"optionId":"once","name":"","kind":"allow_once"}]}}'
note; say '{"id":"x","method":"fs/write_text_file","params":{}}'; note; end
"#;
    let repo = speaking(asks, "");
    repo.closes(RUN, "success", 0);
    let answers = heard(&repo).split_off(3);
    assert_eq!(answers[0]["result"]["outcome"]["optionId"], "once");
    assert_eq!(
        json!([answers[1]["id"], answers[1]["error"]["code"]]),
        json!(["x", -32601])
    );
}

#[test]
fn a_question_ends_the_round_and_its_answer_begins_the_next() {
    let asks = r#"
if [ $LANELOG_ROUND = 2 ]; then end; else
say '{"id":0,"method":"elicitation/create","params":{"mode":"form","sessionId":"s-1","message":"Which one?","requestedSchema":{"properties":{"db":{"type":"string","title":"Database","enum":["pg","sqlite"]}}}}}'
fi
"#;
    let repo = speaking(asks, "");
    repo.write("../scripts/cancel", "words Cancelled.; end cancelled");
    let envelope = repo.closes(RUN, "waiting_for_input", 3);
    assert_eq!(
        repo.events("input_requested")[0]["question"],
        "Which one?\n- Database (pg, sqlite)"
    );
    repo.closes(
        &format!("supply-input {} pg", envelope["session"].as_str().unwrap()),
        "success",
        0,
    );
    mentions(
        &params_of(&repo, "session/prompt")[1]["prompt"][0]["text"],
        "The answer:\npg",
    );
}

#[test]
fn an_agent_is_asked_to_stop_and_then_ended() {
    let repo = speaking("sleep 600 & echo $! > ../pid", "");
    repo.write("../scripts/cancel", "sleep 600");
    let running = repo.command(&format!("-o json {RUN}")).spawn().unwrap();
    eventually(|| repo.outside("pid").exists());
    repo.run("cancel last");
    assert_eq!(Run::wait(running).json()["closure"], "cancelled");
    assert_eq!(
        params_of(&repo, "session/cancel"),
        [json!({ "sessionId": "s-1" })]
    );
    assert!(!is_running(&repo, "../pid"));
}

#[test]
fn each_way_to_fail_is_named() {
    let refuses = |error: Value| format!("say '{{\"id\":'$id',\"error\":{error}}}'");
    for (method, script, closure, words) in [
        (
            "initialize",
            r#"result '{"protocolVersion":2}'"#.to_owned(),
            "error",
            "version 2 of ACP",
        ),
        (
            "initialize",
            "echo 'no such option' >&2; exit 2".to_owned(),
            "error",
            "no such option",
        ),
        (
            "new",
            refuses(json!({ "code": -32000, "message": "Log in" })),
            "error",
            "not logged in: Log in",
        ),
        ("new", "result 7".to_owned(), "error", "not valid ACP"),
        (
            "prompt",
            refuses(json!({ "code": -32603, "message": "Oops" })),
            "error",
            "3 times: Oops",
        ),
        ("prompt", "exit 0".to_owned(), "error", "failed 3 times"),
        ("prompt", "end max_tokens".to_owned(), "error", "cut short"),
        ("prompt", "end refusal".to_owned(), "refused", "gave up"),
    ] {
        let repo = speaking("", "");
        repo.write(&format!("../scripts/{method}"), &script);
        let envelope = repo.run(&format!("-o json {RUN}")).json();
        mentions(&envelope["reason"], words);
        assert_eq!(envelope["closure"], closure);
    }
    let repo = speaking("true", "idle_timeout = \"1s\"");
    mentions(
        &repo.run(&format!("-o json {RUN}")).json()["reason"],
        "silent",
    );
}

#[test]
fn a_model_is_chosen_over_the_protocol_or_the_run_says_that_it_cannot_be() {
    let repo = speaking("end", "model = \"large\"");
    mentions(
        &repo.closes(RUN, "error", 4)["reason"],
        "no choice of model",
    );
    let option = json!({
        "id": "m",
        "name": "Model",
        "category": "model",
        "type": "select",
        "currentValue": "small",
        "options": [],
    });
    repo.write(
        "../scripts/new",
        format!(
            "result '{}'",
            json!({ "sessionId": "s-1", "configOptions": [option] })
        ),
    );
    repo.write("../scripts/set_config_option", "result {}");
    repo.closes(RUN, "success", 0);
    assert_eq!(
        params_of(&repo, "session/set_config_option")[0]["value"],
        "large"
    );
}

#[test]
fn a_confined_agent_has_its_own_folders_and_cannot_write_the_persons() {
    let works = r#"
cat ~/.mine/settings.json ~/.config/mine/skills/one ~/.notes > a.txt; ls ~/.mine >> a.txt
for file in .mine/settings.json .mine/state .mine/auth.json .config/mine/skills/one .notes; do
  (echo '{"new":1}' > ~/$file) 2>/dev/null
done
end
"#;
    let repo = speaking(works, "");
    let own = [
        ".mine/settings.json",
        ".config/mine/skills/one",
        ".notes",
        ".mine/auth.json",
        ".mine/history.db",
    ];
    for file in own {
        repo.write(&format!("../home/{file}"), format!("{file}\n"));
    }
    repo.closes(&format!("{RUN} --worktree --branch done"), "success", 0);
    assert_eq!(
        repo.sh("git show done:a.txt"),
        own[..3].join("\n") + "\nauth.json\nsettings.json"
    );
    for file in &own[..3] {
        assert_eq!(repo.read(&format!("../home/{file}")), format!("{file}\n"));
    }
    assert_eq!(repo.read("../home/.mine/auth.json"), "{\"new\":1}\n");
    assert!(!repo.outside("home/.mine/state").exists());
}

#[test]
fn a_preset_needs_no_command_and_a_command_under_its_name_stays_a_plain_one() {
    let repo = Repo::configured(
        "[agents.copilot]\ncommand = [\"sh\", \"-c\", \"echo $# > ../count\", \"sh\"]",
    );
    repo.closes(&format!("{RUN} --agent copilot"), "success", 0);
    assert_eq!(repo.read("../count"), "0\n");
    repo.write(
        "../bin/goose",
        "#!/bin/sh\necho \"$@\" > ../arguments; head -n 1 >> ../arguments\n",
    );
    repo.sh("chmod +x ../bin/goose");
    repo.closes(&format!("{RUN} --agent goose"), "error", 4);
    assert!(
        repo.read("../arguments")
            .starts_with("acp\n{\"id\":1,\"method\":\"initialize\"")
    );
    repo.write("lanelog.toml", "[agents.other]\ndialect = \"acp\"");
    repo.run(RUN).exits(4).says("it needs the `command`");
}

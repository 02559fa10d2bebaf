//! Inputs that are as large as their limits allow, given to a process that may use 400 MiB.

use serde_json::json;

use crate::support::lanes::conducted;
use crate::support::limits::*;
use crate::support::runs::with_agent;
use crate::support::*;

/// A file of exactly this size, with a token on its last line.
fn large_leak(size: usize, seed: u32) -> String {
    let line = format!("{}\n", "-".repeat(199));
    let mut text = line.repeat(size / line.len() + 1);
    let end = format!("\nGITHUB = \"{}\"\n", token(seed));
    text.truncate(size - end.len());
    text + &end
}

#[test]
fn a_secret_is_found_in_a_file_of_the_largest_size() {
    let repo = Repo::new().unaudited();
    repo.write("a.txt", large_leak(256 * MIB, 1));
    under_a_cap(&repo, "capped gate")
        .exits(1)
        .says("a.txt:1342179");
    under_a_cap(&repo, "echo >> a.txt; capped gate")
        .exits(5)
        .says("256 MiB");
}

#[test]
fn a_secret_is_found_in_a_large_file_of_any_shape() {
    let repo = Repo::new().unaudited();
    let short_lines = "\n".repeat(60 * MIB) + &leak(1);
    under_a_cap(repo.write("a.txt", short_lines), "capped gate")
        .exits(1)
        .says("a.txt:62914562");
    let marked = "\u{feff}".to_owned() + &large_leak(200 * MIB, 1);
    under_a_cap(repo.write("a.txt", &marked), "capped gate")
        .exits(1)
        .says("a.txt:");
    repo.write(
        "../utf-8",
        "\u{feff}".to_owned() + &large_leak(100 * MIB, 1),
    );
    under_a_cap(
        &repo,
        "iconv -f UTF-8 -t UTF-16LE ../utf-8 > a.txt; capped gate",
    )
    .exits(1)
    .says("a.txt:");
}

#[test]
fn large_files_and_their_versions_are_held_one_at_a_time() {
    let repo = Repo::configured(&check("test", "true", "")).unaudited();
    repo.write("a.txt", large_leak(210 * MIB, 1)).commit();
    repo.write("a.txt", large_leak(211 * MIB, 2))
        .write("b.txt", large_leak(210 * MIB, 3));
    // Enough files that several threads read them.
    repo.sh("for file in $(seq 40); do echo > c$file; done");
    repo.ingest("", reports::sarif(&[("a.txt", 1_106_248, "note")]));
    under_a_cap(&repo, "capped gate")
        .exits(1)
        .says("a.txt:")
        .says("b.txt:");
}

#[test]
fn a_diff_of_280_mib_is_cut_and_counted() {
    let line = "-".repeat(2000);
    let write = format!("for n in 1 2 3 4 5 6 7; do yes $n{line} | head -c 40M > big/$n; done");
    let repo = conducted("[reader]\ntest_paths = [\"big/test\"]\n").unaudited();
    repo.lane("big", &format!("mkdir big; echo 1 > big/test; {write}"), "");
    under_a_cap(&repo, "capped conduct");
    repo.stands("big", "completed", "");
    let shown = under_a_cap(&repo, "capped lane diff big -o json").exits(0);
    assert!((16 * MIB..18 * MIB).contains(&shown.says("[lanelog left out 2").out.len()));

    let repo = with_agent(&format!("mkdir big; {write}"), "").unaudited();
    under_a_cap(&repo, "capped run go").says("big/7");
    let diff = &repo.events("artifact_observed")[0]["hash"];
    repo.sh(&format!(
        "grep -q 'lanelog left out 2' .git/lanelog/texts/{diff}"
    ));
}

#[test]
fn a_file_whose_lines_git_has_no_room_to_compare_is_named_in_the_diff() {
    let repo = with_agent("yes | head -c 40M > large; echo words > small", "").unaudited();
    under_a_cap(&repo, "capped run go");
    let diff = &repo.events("artifact_observed")[0]["hash"];
    repo.try_sh(&format!("cat .git/lanelog/texts/{diff}"))
        .says("b/large differ")
        .says("+words");
}

#[test]
fn a_payload_of_the_largest_size_is_gated() {
    let repo = Repo::new();
    repo.hook("claude", "UserPromptSubmit", json!({}));
    repo.write("a.py", leak(1));
    let stop = |field: &str| {
        json!({
            "session_id": "one",
            "cwd": repo.root,
            "hook_event_name": "Stop",
            field: "PADDING",
        })
    };
    for payload in [
        crowded(64 * MIB, &stop("tool_input")),
        padded(64 * MIB, &stop("last_assistant_message")),
    ] {
        under_a_cap(
            repo.write("../payload", payload),
            "capped hook claude < ../payload",
        )
        .exits(0)
        .says("a.py:2");
    }
    under_a_cap(&repo, "echo >> ../payload; capped hook claude < ../payload").says("64 MiB");
}

#[test]
fn a_configuration_of_the_largest_size_is_obeyed_whatever_fills_it() {
    let last = "\n[[ignore]]\npaths = [\"b.py\"]\n";
    let fill = |start, item: fn(usize) -> String, end: &str| {
        filled(8 * MIB, start, item, &format!("{end}{last}"))
    };
    let repo = Repo::new().unaudited();
    repo.write("a.py", leak(1)).write("b.py", leak(2));
    for configuration in [
        fill(
            "",
            |n| format!("[[ignore]]\npaths = [\"**/d{n}/*.py\"]\n"),
            "",
        ),
        fill("[[ignore]]\npaths = [", |n| format!("\"d{n}\", "), "]"),
        fill("[[ignore]]\nrules = [", |_| "\"E1234\",".to_owned(), "]"),
        fill("", |_| "#\n".to_owned(), ""),
    ] {
        under_a_cap(repo.write("lanelog.toml", configuration), "capped gate")
            .exits(1)
            .says("a.py:2")
            .omits("b.py");
    }
    under_a_cap(&repo, "echo >> lanelog.toml; capped gate")
        .exits(4)
        .says("8 MiB");
}

#[test]
fn checks_that_fill_a_configuration_or_a_manifest_are_all_considered() {
    let repo = Repo::new().unaudited();
    let entry =
        |n| format!("[[checks]]\nname = \"c{n}\"\ncommand = [\"true\"]\npaths = [\"{n}\"]\n");
    let last = check("last", "false", "");
    repo.write("lanelog.toml", filled(8 * MIB, "", entry, &last));
    under_a_cap(&repo, "capped gate").exits(1).says("last");

    let checks = json!({ "lane": [{ "name": "last", "command": ["false"] }] });
    let manifest = json!({ "version": 1, "theirs": "PADDING", "checks": checks });
    repo.write(".laneward/project.json", crowded(8 * MIB, &manifest));
    under_a_cap(&repo, "rm lanelog.toml; capped gate")
        .exits(1)
        .says("last");
}

#[test]
fn a_policy_or_a_plan_of_the_largest_size_is_read() {
    let repo = Repo::new().unaudited();
    let rule = |n| format!("[approvals.p{n}]\npaths = [\"docs/{n}\"]\n");
    repo.write("../policy.toml", filled(8 * MIB, "", rule, ""));
    under_a_cap(&repo, "capped provider list --policy ../policy.toml").exits(0);

    let plan = |brief: String| {
        let lane =
            |n| format!("[[lanes]]\nid = \"l{n}\"\nowns = [\"l{n}\"]\nbrief = \"{brief}\"\n");
        filled(8 * MIB, "id = \"large\"\n", lane, "")
    };
    under_a_cap(
        repo.write("../plan.toml", plan("-".repeat(4200))),
        "capped plan add ../plan.toml",
    )
    .exits(0);
    under_a_cap(
        repo.write("../plan.toml", plan("Go".to_owned())),
        "capped plan add ../plan.toml",
    )
    .exits(4)
    .says("at most 2000 lanes");
}

#[test]
fn a_plan_may_have_2000_lanes() {
    let repo = Repo::new().unaudited();
    let lane = |n| format!("[[lanes]]\nid = \"l{n}\"\nowns = [\"l{n}\"]\nbrief = \"Go\"\n");
    let lanes: String = (1..=2000).map(lane).collect();
    repo.write("../plan.toml", format!("id = \"large\"\n{lanes}"));
    under_a_cap(
        &repo,
        "capped plan add ../plan.toml; capped lane show l2000",
    )
    .exits(0);
}

#[test]
fn a_report_of_the_largest_size_is_read() {
    let repo = Repo::new().unaudited();
    let report = reports::sarif(&[("README.md", 1, "error")]).to_string();
    let unused = format!("\"{}\",", "-".repeat(4000));
    let end = format!("0],{}", &report[1..]);
    repo.write(
        "../report",
        filled(512 * MIB, "{\"unused\":[", |_| unused.clone(), &end),
    );
    under_a_cap(&repo, "capped ingest ../report")
        .exits(0)
        .says("1 finding");
    under_a_cap(&repo, "echo >> ../report; capped ingest ../report")
        .exits(4)
        .says("512 MiB");
}

#[test]
fn a_request_of_the_largest_size_reaches_the_agent() {
    let repo = with_agent("echo > a", "").unaudited();
    under_a_cap(
        repo.write("../request", "-".repeat(4 * MIB)),
        "capped run - < ../request",
    );
    assert!(repo.read("../told-1").starts_with(&"-".repeat(4 * MIB)));
    under_a_cap(&repo, "echo - >> ../request; capped run - < ../request")
        .exits(4)
        .says("4 MiB");
}

#[test]
fn each_server_answers_a_line_of_the_largest_size() {
    let repo = with_agent("true", "");
    let serve = |server: &str, lines: String| {
        under_a_cap(
            repo.write("../lines", lines + "\n"),
            &format!("capped serve {server} < ../lines"),
        )
    };
    let status = json!({ "command": "status", "unused": "PADDING" });
    serve("jsonl", padded(8 * MIB, &status))
        .says("idle")
        .omits("8 MiB");
    serve("jsonl", padded(8 * MIB + 1, &status)).says("8 MiB");
    serve("jsonl", crowded(8 * MIB, &status)).says("more values than fit");

    let call = |method: &str| {
        json!({
            "jsonrpc": "2.0",
            "id": 2,
            "method": method,
            "params": { "unused": "PADDING" },
        })
    };
    serve("rpc", padded(32 * MIB, &call("host/status"))).says("\"result\"");
    serve("rpc", padded(32 * MIB + 1, &call("host/status"))).says("32 MiB");
    serve("rpc", crowded(32 * MIB, &call("host/status"))).says("more values than fit");

    let client = json!({
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": { "name": "test", "version": "1" },
    });
    let hello = json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": client });
    serve(
        "mcp",
        format!("{hello}\n{}", padded(16 * MIB - 1, &call("ping"))),
    )
    .says(r#""id":2,"result""#);
}

#[test]
fn a_provider_may_go_up_to_each_of_its_limits() {
    let gate = |content: String| {
        let repo = Repo::new().unaudited();
        repo.enrol("todo --timeout 5m", "honest", json!(null))
            .ok("provider grant todo --requirement tidy");
        under_a_cap(repo.write("a.txt", content), "capped gate")
    };
    gate("TODO\n".repeat(10_000)).exits(1).says("a.txt:1");
    gate("please longest".to_owned()).exits(0);
    gate("please chatter".to_owned()).exits(0);
    gate("please crowded".to_owned()).exits(5).says("flooded");
}

#[test]
fn a_candidate_may_have_as_much_to_score_and_to_read_as_the_limits_allow() {
    let repo = conducted(
        "[reader]\ntest_paths = [\"tests\"]\n[clean_run]\nshell = { linux = [\"sh\", \"-c\"] \
         }\nstart = \"echo ready; head -c 67108858 /dev/zero\"\nobservation_window_ms = \
         300000\nexpectations = [{ name = \"up\", must_appear = \"ready\" }]\n",
    )
    .unaudited();
    under_a_cap(
        repo.lane("tests", "seq 76000 > tests", ""),
        "capped conduct",
    );
    let layers = repo.layers();
    assert!(layers[2].contains("the program exited 0"), "{layers:?}");
    // The scripted agent was given the diff, and is no reviewer.
    assert!(layers[3].contains("the reader"), "{layers:?}");
    assert!(!layers[3].contains("512 KiB"), "{layers:?}");
}

#[test]
fn output_of_17_mib_is_kept_whole() {
    let repo = Repo::configured(&check("test", "head -c 17M /dev/zero; false", ""));
    under_a_cap(repo.write("a", ""), "capped gate").exits(1);
    let text = &repo.events("check_finished")[0]["output"];
    let size = repo.sh(&format!("wc -c < .git/lanelog/texts/{text}"));
    assert_eq!(size, (17 * MIB).to_string());
}

#[test]
fn a_line_of_an_agents_stream_is_read_up_to_its_limit() {
    let script = "[ \"$1\" != --version ] || exec echo 1.2.3; cat ../stream";
    let command = json!(["sh", "-c", script, "sh"]);
    let repo = Repo::configured(&format!("[agents.claude]\ncommand = {command}\n"));
    let line = |size, id: &str| {
        let message =
            json!({ "id": id, "model": id, "usage": { "input_tokens": 1 }, "content": [] });
        crowded(
            size,
            &json!({ "type": "assistant", "message": message, "unused": "PADDING" }),
        ) + "\n"
    };
    repo.write(
        "../stream",
        line(4 * MIB + 1, "longer") + &line(4 * MIB, "longest"),
    );
    under_a_cap(&repo, "capped run go --agent claude");
    repo.ok("log --type model_call_started -o json")
        .says("longest")
        .omits("longer");
}

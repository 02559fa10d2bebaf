//! Past each limit comes a clear refusal. The inputs are far larger than the memory that lanelog is
//! given here. `tests/real/limits.rs` has the slow inputs that are just within a limit.

use serde_json::json;

use crate::support::lanes::conducted;
use crate::support::limits::*;
use crate::support::runs::with_agent;
use crate::support::*;

const GIBIBYTE: &str = "head -c 1G /dev/zero";

#[test]
fn a_file_that_is_too_large_is_refused_unread() {
    let repo = Repo::new();
    repo.ok("gate");
    for (file, arguments, code, words) in [
        ("huge.bin", "gate", 5, "256 MiB"),
        ("../report.json", "ingest ../report.json", 4, "512 MiB"),
        ("lanelog.toml", "gate", 4, "8 MiB"),
        ("../plan.toml", "plan add ../plan.toml", 4, "8 MiB"),
        (
            "../policy.toml",
            "provider list --policy ../policy.toml",
            4,
            "8 MiB",
        ),
        ("../other.bundle", "replay ../other.bundle", 4, "bundle"),
    ] {
        under_a_cap(
            &repo,
            &format!("truncate -s 3G {file}; trap 'rm {file}' EXIT; capped {arguments}"),
        )
        .exits(code)
        .says(words);
    }
}

#[test]
fn a_bundle_that_would_unpack_too_far_is_refused_by_its_header() {
    let repo = Repo::new();
    repo.sh("lanelog gate; lanelog export last --to ../a.bundle");
    let mut bytes = std::fs::read(repo.outside("a.bundle")).unwrap();
    bytes[16..24].copy_from_slice(&(2u64 << 30).to_le_bytes());
    under_a_cap(
        repo.write("../a.bundle", bytes),
        "capped replay ../a.bundle",
    )
    .exits(4)
    .says("1 GiB");
}

#[test]
fn a_stream_that_is_too_long_is_refused_unkept() {
    let repo = with_agent("true", "");
    for (arguments, words) in [
        ("ingest -", "512 MiB"),
        ("hook claude", "64 MiB"),
        ("run -", "4 MiB"),
        ("serve jsonl", "8 MiB"),
        ("serve rpc", "32 MiB"),
    ] {
        under_a_cap(&repo, &format!("{GIBIBYTE} | capped {arguments}")).says(words);
    }
}

#[test]
fn the_mcp_server_refuses_a_line_that_is_too_long_and_goes_on() {
    let client = json!({
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": { "name": "test", "version": "1" },
    });
    let hello = json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": client });
    let long = r#"{"jsonrpc":"2.0","id":2,"method":"ping","params":""#;
    let ping = r#"{"jsonrpc":"2.0","id":3,"method":"ping"}"#;
    let lines =
        format!("echo '{hello}'; printf '{long}'; {GIBIBYTE} | tr '\\0' a; echo; echo '{ping}'");
    let run = under_a_cap(&Repo::new(), &format!("({lines}) | capped serve mcp"));
    run.says(r#""id":2,"error""#).says(r#""id":3,"result""#);
}

#[test]
fn endless_output_is_counted_and_not_kept() {
    let repo = Repo::configured(&check(
        "test",
        "head -c 450M /dev/zero; echo; echo error: the end; false",
        "",
    ))
    .unaudited();
    under_a_cap(repo.write("a", ""), "capped gate")
        .exits(1)
        .says("the end");
    assert!(
        repo.sh("du -sm .git/lanelog | cut -f1")
            .parse::<u32>()
            .unwrap()
            < 60
    );
}

#[test]
fn deep_nesting_is_refused_and_overflows_no_stack() {
    let repo = with_agent("true", "");
    let deep = "[".repeat(200_000);
    repo.write(
        "../deep.json",
        format!("{{\"version\":\"2.1.0\",\"runs\":[{{\"results\":[{{\"message\":{deep}\n"),
    )
    .write("../deep.toml", format!("id = {deep}"));
    for (script, words) in [
        ("capped ingest ../deep.json", "line 1"),
        ("capped hook claude < ../deep.json", "not"),
        ("capped serve jsonl < ../deep.json", "recursion limit"),
        ("capped serve rpc < ../deep.json", "recursion limit"),
        ("capped plan add ../deep.toml", "recurs"),
    ] {
        assert!(
            (0..=5).contains(&under_a_cap(&repo, script).says(words).code),
            "{script}"
        );
    }
    let junit = "[[checks]]\nname = \"test\"\ncommand = [\"sh\", \"-c\", \"cp ../deep.xml $0; \
                 false\", \"{report}\"]\n";
    repo.write("../deep.xml", "<testsuite>".repeat(200_000))
        .write("lanelog.toml", junit);
    under_a_cap(&repo, "capped gate")
        .exits(5)
        .says("JUnit report cannot be read");
    let level = r#"<testsuite name="a"><testcase name="b"/>"#;
    repo.write(
        "../deep.xml",
        level.repeat(50_000) + &"</testsuite>".repeat(50_000),
    );
    under_a_cap(&repo, "capped gate").exits(1);
}

#[test]
fn a_plan_with_too_many_lanes_is_refused() {
    let repo = Repo::new();
    let plan: String = (0..2001)
        .map(|lane| format!("[[lanes]]\nid = \"l{lane}\"\nowns = [\"l{lane}\"]\nbrief = \"Go\"\n"))
        .collect();
    under_a_cap(
        repo.write("../plan.toml", format!("id = \"large\"\n{plan}")),
        "capped plan add ../plan.toml",
    )
    .exits(4)
    .says("at most 2000 lanes");
}

#[test]
fn a_provider_that_floods_is_cut_off() {
    for (content, words) in [
        ("please flood".to_owned(), "flooded"),
        ("please long".to_owned(), "flooded"),
        ("please many".to_owned(), "flooded"),
        ("please descriptors".to_owned(), "without an answer"),
        ("please large".to_owned(), "without an answer"),
        ("TODO\n".repeat(10_001), "10,000 diagnostics"),
    ] {
        let repo = Repo::requiring("honest", json!(null));
        under_a_cap(repo.write("a.txt", content), "capped gate")
            .exits(5)
            .says(words);
    }
}

#[test]
fn a_provider_that_says_too_much_in_all_is_cut_off() {
    let repo = Repo::new();
    repo.enrol("todo --timeout 5m", "bulky", json!(null))
        .ok("provider grant todo --requirement tidy");
    under_a_cap(repo.write("a.txt", "a"), "capped gate")
        .exits(5)
        .says("flooded");
}

#[test]
fn a_provider_cannot_raise_its_processor_time() {
    Repo::requiring("processor", json!(null))
        .write("a.txt", "a")
        .run("gate")
        .says("Some(600)");
}

#[test]
fn an_edit_of_too_many_files_is_refused() {
    let repo = Repo::requiring("sweeping", json!(null));
    assert_ne!(
        under_a_cap(repo.write("a.txt", "TODO"), "capped fix")
            .says("20,000")
            .code,
        0
    );
}

#[test]
fn a_candidate_with_too_much_to_score_or_to_read_is_unrunnable() {
    let repo = conducted(
        "[reader]\ntest_paths = [\"tests\"]\n[clean_run]\nshell = { linux = [\"sh\", \"-c\"] \
         }\nstart = \"head -c 70M /dev/zero\"\nobservation_window_ms = 300000\nexpectations = [{ \
         name = \"calm\", must_not_appear = \"Error\" }]\n",
    )
    .unaudited();
    under_a_cap(
        repo.lane("tests", "seq 200000 > tests", ""),
        "capped conduct",
    )
    .exits(1);
    let layers = repo.layers();
    assert!(
        layers[2].contains("64 MiB") && layers[3].contains("512 KiB"),
        "{layers:?}"
    );
}

#[test]
fn nesting_is_read_up_to_its_limit_and_no_further() {
    let repo = with_agent("true", "");
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let serve = |depth: usize| {
        let line = format!(
            "{{\"command\":\"status\",\"unused\":{}}}\n",
            nested(depth - 1)
        );
        Run::of(&mut repo.command("serve jsonl"), &line)
    };
    serve(127).says("idle").omits("recursion");
    serve(128).says("recursion limit");
    let plan = |depth| {
        repo.write("../plan.toml", format!("id = {}", nested(depth)))
            .run("plan add ../plan.toml")
    };
    plan(80).says("expected a string");
    plan(81).says("recurs");
}

#[test]
fn a_long_configuration_is_read_whole_and_its_faults_have_their_lines() {
    let ignores: String = (0..4000)
        .map(|number| format!("# note\r\n[[ignore]]\r\npaths = [\"d{number}\"]\r\n"))
        .collect();
    let repo = Repo::new();
    repo.write("d3999/a.py", leak(1));
    let gate = |end: &str| {
        repo.write("lanelog.toml", format!("\u{feff}{ignores}{end}"))
            .run("gate")
    };
    gate("").exits(0);
    gate("[[ignore]]\npath = []")
        .exits(4)
        .says("line 12002: unknown key `path`");
    gate("[[ignore]]\n")
        .exits(4)
        .says("line 12001: [[ignore]]: it needs");
    gate("[gate]\nbudget = 1")
        .exits(4)
        .says("line 12002: unknown key");
}

#[test]
fn a_committed_configuration_that_is_too_large_is_refused() {
    let repo = Repo::new();
    repo.sh("truncate -s 9M lanelog.toml");
    repo.commit().write("lanelog.toml", "");
    repo.run("gate --base HEAD").exits(4).says("8 MiB");
}

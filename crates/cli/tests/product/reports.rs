//! SARIF that comes in and goes out, and the order of a report's findings.

use serde_json::{Value, json};

use crate::support::reports::*;
use crate::support::*;

fn one_error_with(pointer: &str, key: &str, value: Value) -> Value {
    let mut report = sarif(&[("README.md", 1, "error")]);
    report.pointer_mut(pointer).unwrap()[key] = value;
    report
}

#[test]
fn sarif_that_would_be_read_as_less_than_it_says_is_refused() {
    let repo = Repo::new();
    let result = |key, value| one_error_with("/runs/0/results/0", key, value);
    let rules = json!([{ "id": "tidy", "defaultConfiguration": { "level": "high" } }]);
    let elsewhere = json!({ "results": [{ "location": { "uri": "rest.sarif" } }] });
    for (report, cause) in [
        (result("kind", json!("FAIL")), "run 1: result 1: its `kind`"),
        (result("level", json!("Error")), "its `level`"),
        (result("suppressions", json!({})), "`suppressions.kind`"),
        (
            one_error_with("/runs/0/tool/driver", "rules", rules),
            "rule 1: its `level`",
        ),
        (
            one_error_with("/runs/0", "externalPropertyFileReferences", elsewhere),
            "other files",
        ),
        (
            json!({ "version": "2.1.0", "runs": [{ "results": [] }] }),
            "no `tool.driver.name`",
        ),
    ] {
        repo.write("../report", report.to_string())
            .run("ingest ../report --source style")
            .exits(4)
            .says(cause);
    }
}

#[test]
fn a_result_that_the_tool_left_undecided_is_listed() {
    let repo = Repo::new();
    for (kind, listed) in [("review", 1), ("open", 1), ("pass", 0)] {
        repo.ingest("", one_error_with("/runs/0/results/0", "kind", json!(kind)));
        assert_eq!(repo.gate("").findings().len(), listed, "{kind}");
    }
}

#[test]
fn the_changes_own_findings_come_first() {
    let repo = Repo::configured("[gate]\npath_budget = 2\n");
    let lines: String = (1..=30).map(|number| format!("line {number}\n")).collect();
    let files = ["a.py", "b.py", "z.py"];
    for file in files {
        repo.write(file, &lines);
    }
    repo.commit()
        .write("z.py", lines.replace("line 29", "mine"));
    let everywhere = files
        .iter()
        .flat_map(|file| (1..=30).map(|line| (*file, line, "error")));
    repo.ingest("", sarif(&Vec::from_iter(everywhere)));
    let findings = repo.gate("").says("z.py:29").findings();
    assert_eq!(
        findings[..2],
        ["advisory z.py:29 live", "advisory z.py:1 live"]
    );
    assert_eq!(findings[30], "advisory a.py:1 live");
}

fn written_run(repo: &Repo) -> Value {
    repo.run("gate --sarif ../out.sarif");
    let document: Value = serde_json::from_str(&repo.read("../out.sarif")).unwrap();
    document["runs"][0].clone()
}

#[test]
fn every_written_result_has_what_github_asks_for() {
    let repo = Repo::configured(&check("test", "false", ""));
    repo.ingest(
        "",
        sarif(&[("/elsewhere/a.py", 7, "note"), ("README.md", 0, "note")]),
    );
    let run = written_run(&repo);
    let place = |result: &Value| {
        let place = &result["locations"][0]["physicalLocation"];
        json!([
            place["artifactLocation"]["uri"],
            place["region"]["startLine"]
        ])
    };
    let results = run["results"].as_array().unwrap();
    assert_eq!(
        results.iter().map(place).collect::<Value>(),
        json!([["lanelog.toml", 1], ["lanelog.toml", 1], ["README.md", 1]])
    );
    runs::mentions(&results[1]["message"]["text"], "/elsewhere/a.py:7");
    for text in ["shortDescription", "fullDescription", "help"] {
        assert!(
            run["tool"]["driver"]["rules"][0][text]["text"].is_string(),
            "{text}"
        );
    }
}

#[test]
fn written_sarif_stays_within_githubs_count_of_results() {
    let repo = Repo::new().unaudited();
    let flood = (1..=25_002).map(|line| ("/elsewhere/a.py", line, "note"));
    repo.ingest("", sarif(&Vec::from_iter(flood)));
    let run = written_run(&repo);
    assert_eq!(run["results"].as_array().unwrap().len(), 25_000);
    let notification = &run["invocations"][0]["toolExecutionNotifications"][0];
    runs::mentions(&notification["message"]["text"], "2 more findings");
}

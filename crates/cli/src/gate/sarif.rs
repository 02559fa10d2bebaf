//! A delivery as SARIF 2.1.0, for code-scanning services.

use std::collections::BTreeMap;

use lanelog_events::{ChecksOverall, Delivery, Finding, Kind, RELEASE, RepoPath, Tier, text};
use lanelog_host::config::CONFIG_FILE;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_')
    .remove(b'~');

/// GitHub refuses a file with more.
const MOST_RESULTS: usize = 25_000;

pub fn document(delivery: &Delivery) -> Value {
    let (findings, left_out) = delivery
        .findings
        .split_at(delivery.findings.len().min(MOST_RESULTS));
    let rules: BTreeMap<&str, Kind> = findings
        .iter()
        .map(|finding| (rule_id(finding), finding.kind))
        .collect();
    let mut gaps: Vec<Value> = delivery
        .gaps()
        .iter()
        .map(|gap| json!({ "level": "error", "message": { "text": gap } }))
        .collect();
    if !left_out.is_empty() {
        let rest = text::count(left_out.len(), "more finding");
        let words = format!("{rest} did not fit in this file; `lanelog gate -o json` has all");
        gaps.push(json!({ "level": "warning", "message": { "text": words } }));
    }
    let is_whole = delivery.checks.overall != ChecksOverall::Unrunnable
        && delivery
            .coverage
            .iter()
            .all(|source| source.is_whole() || !source.required);
    let rules: Value = rules.iter().map(|(id, kind)| rule(id, *kind)).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "lanelog", "version": RELEASE, "rules": rules } },
            "invocations": [{
                "executionSuccessful": is_whole,
                "toolExecutionNotifications": gaps,
            }],
            "results": findings.iter().map(result).collect::<Value>(),
            "properties": { "verdict": delivery.verdict },
        }],
    })
}

fn rule_id(finding: &Finding) -> &str {
    if finding.rule.is_empty() {
        finding.kind.word()
    } else {
        &finding.rule
    }
}

/// With the three texts that GitHub asks of a rule.
fn rule(id: &str, kind: Kind) -> Value {
    json!({
        "id": id,
        "shortDescription": { "text": id },
        "fullDescription": { "text": format!("A {kind} finding of lanelog's gate.") },
        "help": { "text": "Run `lanelog gate` for the finding's id, then `lanelog explain ID`." },
    })
}

fn location(path: &[u8], line: Option<u32>) -> Value {
    json!({
        "physicalLocation": {
            "artifactLocation": { "uri": percent_encode(path, ESCAPED).to_string() },
            "region": { "startLine": line.unwrap_or(1) },
        },
    })
}

fn result(finding: &Finding) -> Value {
    let mut message = finding.message.clone();
    if message.trim().is_empty() {
        message = rule_id(finding).to_owned();
    }
    // GitHub needs a place in the repository for every result. The configuration stands in.
    let location = match &finding.path {
        Some(path) if is_inside(path) => location(&path.to_bytes(), finding.line),
        _ => {
            if let Some(place) = finding.place() {
                message = format!("{place}: {message}");
            }
            location(CONFIG_FILE.as_bytes(), None)
        }
    };
    json!({
        "ruleId": rule_id(finding),
        "level": if finding.tier == Tier::Blocker { "error" } else { "warning" },
        "message": { "text": message },
        "locations": [location],
        "partialFingerprints": { "lanelog/v1": finding.id },
        "properties": {
            "tier": finding.tier,
            "kind": finding.kind,
            "freshness": finding.freshness,
            "sources": finding.sources,
        },
    })
}

/// A path outside the repository is kept as its report spelled it.
fn is_inside(path: &RepoPath) -> bool {
    path.as_str()
        .split('/')
        .all(|part| !matches!(part, "" | ".."))
}

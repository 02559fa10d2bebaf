//! A delivery as SARIF 2.1.0, for code-scanning services.

use std::collections::BTreeSet;

use lanelog_events::{ChecksOverall, Delivery, Finding, RELEASE, RepoPath, Tier};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_')
    .remove(b'~');

pub fn document(delivery: &Delivery) -> Value {
    let rules: BTreeSet<&String> = delivery
        .findings
        .iter()
        .map(|finding| &finding.rule)
        .collect();
    let gaps: Value = delivery
        .gaps()
        .iter()
        .map(|gap| json!({ "level": "error", "message": { "text": gap } }))
        .collect();
    let is_whole = delivery.checks.overall != ChecksOverall::Unrunnable
        && delivery
            .coverage
            .iter()
            .all(|source| source.is_whole() || !source.required);
    let rules: Value = rules.iter().map(|id| json!({ "id": id })).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "lanelog", "version": RELEASE, "rules": rules } },
            "invocations": [{
                "executionSuccessful": is_whole,
                "toolExecutionNotifications": gaps,
            }],
            "results": delivery.findings.iter().map(result).collect::<Value>(),
            "properties": { "verdict": delivery.verdict },
        }],
    })
}

fn result(finding: &Finding) -> Value {
    let location = |path: &RepoPath| {
        let uri = percent_encode(&path.to_bytes(), ESCAPED).to_string();
        let mut place = json!({ "artifactLocation": { "uri": uri } });
        if let Some(line) = finding.line {
            place["region"] = json!({ "startLine": line });
        }
        json!({ "physicalLocation": place })
    };
    let message = if finding.message.is_empty() {
        &finding.rule
    } else {
        &finding.message
    };
    json!({
        "ruleId": finding.rule,
        "level": if finding.tier == Tier::Blocker { "error" } else { "warning" },
        "message": { "text": message },
        "locations": finding.path.iter().map(location).collect::<Value>(),
        "partialFingerprints": { "lanelog/v1": finding.id },
        "properties": {
            "tier": finding.tier,
            "kind": finding.kind,
            "freshness": finding.freshness,
            "sources": finding.sources,
        },
    })
}

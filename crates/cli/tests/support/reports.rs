//! Small reports in each scanner's format.

use serde_json::{Value, json};

/// A value that only an outside scanner takes for a secret.
pub fn private_word(seed: u32) -> String {
    format!("zz{}", super::noise(seed, 14))
}

pub fn gitleaks(leaks: &[(&str, u32, &str)]) -> Value {
    let leak = |(file, line, secret): &(&str, u32, &str)| {
        json!({
            "RuleID": "in-house",
            "Description": "In-house key",
            "File": file,
            "StartLine": line,
            "EndLine": line,
            "Match": secret,
            "Secret": secret,
        })
    };
    leaks.iter().map(leak).collect()
}

pub fn trivy(target: &str, section: &str, rows: Value) -> Value {
    json!({
        "SchemaVersion": 2,
        "ArtifactName": ".",
        "Results": [{ "Target": target, section: rows }],
    })
}

/// Trivy stars the secret out of the line that it quotes.
pub fn trivy_secret(file: &str, number: u32, line: &str, secret: &str) -> Value {
    let starred = line.replace(secret, &"*".repeat(secret.len()));
    trivy(
        file,
        "Secrets",
        json!([{
            "RuleID": "starred",
            "Title": "A key",
            "StartLine": number,
            "EndLine": number,
            "Match": starred,
        }]),
    )
}

pub fn vulnerability(id: &str, severity: &str) -> Value {
    json!({
        "VulnerabilityID": id,
        "PkgName": "left-pad",
        "InstalledVersion": "1.0.0",
        "FixedVersion": "1.0.1",
        "Severity": severity,
    })
}

pub fn ast_grep(file: &str, line: u32, text: &str) -> Value {
    let range = json!({ "start": { "line": line - 1 }, "end": { "line": line - 1 } });
    json!([{
        "text": text,
        "range": range,
        "file": file,
        "ruleId": "assigned-literal",
        "severity": "warning",
        "message": "Looks like a credential",
    }])
}

/// Results as file, line and level.
pub fn sarif(results: &[(&str, u32, &str)]) -> Value {
    let result = |(file, line, level): &(&str, u32, &str)| {
        let place = json!({ "artifactLocation": { "uri": file }, "region": { "startLine": line } });
        json!({
            "ruleId": "tidy",
            "level": level,
            "message": { "text": "Tidy this up" },
            "locations": [{ "physicalLocation": place }],
        })
    };
    json!({
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "Style" } },
            "results": results.iter().map(result).collect::<Value>(),
        }],
    })
}

/// One vulnerability that is called from this place, reported at all three depths, and one that is
/// only required.
pub fn govulncheck(file: &str, line: u32) -> String {
    let module = json!({ "module": "example.com/dep", "version": "v1.0.0" });
    let package = json!({
        "module": "example.com/dep",
        "version": "v1.0.0",
        "package": "example.com/dep/parse",
    });
    let called = json!({
        "module": "example.com/dep",
        "version": "v1.0.0",
        "function": "Parse",
        "position": { "filename": "parse/parse.go", "line": 9 },
    });
    let caller = json!({
        "module": "example.com/app",
        "function": "main",
        "position": { "filename": file, "line": line },
    });
    let finding = |osv: &str, trace: Value| {
        json!({
            "finding": { "osv": osv, "fixed_version": "v1.2.0", "trace": trace },
        })
    };
    let messages = [
        json!({ "config": { "scan_level": "symbol" } }),
        finding("GO-1", json!([module])),
        finding("GO-1", json!([package])),
        finding("GO-1", json!([called, caller])),
        finding("GO-2", json!([module])),
    ];
    messages.map(|message| format!("{message:#}\n")).concat()
}

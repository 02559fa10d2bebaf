//! `inspect`.

use lanelog_events::Verdict;
use lanelog_host::Result;
use lanelog_host::client::internal::Inspect;
use lanelog_host::provider::Inspection;
use lanelog_host::provider::wire::{items, without_nulls};
use serde_json::{Value, json};

use super::args::InspectArgs;
use crate::context::Context;
use crate::output::{Exit, Output, dim, plain, toned};

/// A verb's arguments, from the one word that a person types.
fn arguments(
    InspectArgs {
        verb,
        subject,
        lang,
        ..
    }: &InspectArgs,
) -> Value {
    let given = subject
        .as_deref()
        .and_then(|text| serde_json::from_str(text).ok())
        .filter(Value::is_object);
    given.unwrap_or_else(|| {
        without_nulls(match verb.as_str() {
            "references" | "callers" | "callees" => json!({ "symbol": { "id": subject } }),
            "pattern" => json!({ "pattern": subject, "lang": lang }),
            _ => json!({ "query": subject }),
        })
    })
}

/// It never blocks. With no usable result at all it is unverified.
pub fn inspect(args: InspectArgs, context: &Context, out: &mut Output) -> Result<Exit> {
    let inspection = context.client()?.execute(Inspect {
        verb: &args.verb,
        arguments: &arguments(&args),
        only: args.provider.as_deref(),
    })?;
    out.outcome(&inspection, print);
    Ok(if inspection.results.is_empty() {
        Exit::Unverified
    } else {
        Exit::Passed
    })
}

fn print(out: &mut Output, inspection: &Inspection) {
    let word = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    for answer in &inspection.results {
        let provider = &answer.provider;
        let mut rows = Vec::new();
        for node in items(&answer.result["nodes"]) {
            let mut place = word(&node["location"]["path"]);
            if let Some(line) = node["location"]["range"]["start"]["line"].as_u64() {
                place += &format!(":{}", line.saturating_add(1));
            }
            rows.push(vec![
                plain(place),
                dim(provider),
                plain(word(&node["name"])),
            ]);
        }
        for path in items(&answer.result["impactedFiles"]) {
            rows.push(vec![plain(word(path)), dim(provider)]);
        }
        if let Some(data) = answer.result.get("data") {
            rows.push(vec![dim(provider), plain(data)]);
        }
        if rows.is_empty() {
            out.text(format!("{provider} found nothing."));
        }
        out.table("", rows);
    }
    for evidence in &inspection.providers {
        if let Some(degraded) = &evidence.degraded {
            out.line([
                toned(Verdict::Unverified, &evidence.provider),
                plain(format!(": {}", degraded.detail)),
            ]);
        }
    }
}

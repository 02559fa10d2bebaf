//! `inspect`.

use lanelog_events::{Evidence, Verdict};
use lanelog_host::Result;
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
    let inspection =
        context
            .host()?
            .inspect(&args.verb, &arguments(&args), args.provider.as_deref())?;
    out.outcome(&inspection, |out, _| {
        let word = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        for answer in &inspection.results {
            let node = |node: &Value| {
                let line = node["location"]["range"]["start"]["line"]
                    .as_u64()
                    .map(|line| format!(":{}", line.saturating_add(1)));
                vec![
                    plain(word(&node["location"]["path"]) + &line.unwrap_or_default()),
                    dim(&answer.provider),
                    plain(word(&node["name"])),
                ]
            };
            let files = items(&answer.result["impactedFiles"])
                .map(|path| vec![plain(word(path)), dim(&answer.provider)]);
            let data = answer
                .result
                .get("data")
                .map(|data| vec![dim(&answer.provider), plain(data)]);
            let rows = Vec::from_iter(
                items(&answer.result["nodes"])
                    .map(node)
                    .chain(files)
                    .chain(data),
            );
            if rows.is_empty() {
                out.text(format!("{} found nothing.", answer.provider))
            } else {
                out.table("", rows)
            }
        }
        for Evidence {
            provider, degraded, ..
        } in &inspection.providers
        {
            degraded.iter().for_each(|degraded| {
                out.line([
                    toned(Verdict::Unverified, provider),
                    plain(format!(": {}", degraded.detail)),
                ])
            });
        }
    });
    Ok(if inspection.results.is_empty() {
        Exit::Unverified
    } else {
        Exit::Passed
    })
}

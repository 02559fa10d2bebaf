//! The inspect family, from ast-grep's matches.
//! It knows syntax, and no types: a name is any identifier spelled so.

use std::path::Path;

use serde_json::{Value, json};

use super::{Adapter, complaint};
use crate::provider::wire::{Code, Outcome, items};

const MOST_NODES: usize = 10_000;

/// The words that come right before a name where it is defined, with the kind of node that they
/// make.
const DEFINERS: &[(&str, &str)] = &[
    ("def", "function"),
    ("fn", "function"),
    ("func", "function"),
    ("function", "function"),
    ("class", "class"),
    ("struct", "type"),
    ("enum", "type"),
    ("trait", "type"),
    ("interface", "type"),
    ("type", "type"),
    ("mod", "module"),
];

fn defined_kind(found: &Value) -> Option<&'static str> {
    let before: String = found["lines"]
        .as_str()?
        .chars()
        .take(found["range"]["start"]["column"].as_u64()? as usize)
        .collect();
    DEFINERS
        .iter()
        .find(|(word, _)| Some(*word) == before.split_whitespace().next_back())
        .map(|(_, kind)| *kind)
}

impl Adapter {
    pub(super) fn inspect(&mut self, method: &str, params: &Value) -> Outcome {
        let pattern = [
            &params["query"],
            &params["symbol"]["id"],
            &params["args"]["pattern"],
            &params["args"]["query"],
        ]
        .into_iter()
        .find_map(Value::as_str);
        let pattern = pattern.ok_or(Code::InvalidParams.because("give a name or a pattern"))?;
        let files = self.link.baseline_files()?;
        self.copy.hold(&mut self.link, &files)?;
        let mut command = self.with("run --json=compact --no-ignore=hidden --no-ignore=parent");
        command.push(format!(
            "--pattern={}",
            if method == "sense/query" {
                pattern
            } else {
                pattern.rsplit("::").next().unwrap_or(pattern)
            }
        ));
        command.extend(
            params["args"]["lang"]
                .as_str()
                .map(|language| format!("--lang={language}")),
        );
        command.push(".".to_owned());
        let output = self.run(&command, &[], Path::new(""))?;
        let found: Value = serde_json::from_slice(&output.stdout)
            .map_err(|_| Code::InvalidParams.because(complaint(&output)))?;
        let mut found = Vec::from_iter(
            items(&found)
                .filter(|found| method != "sense/symbols" || defined_kind(found).is_some()),
        );
        found.sort_by_key(|found| {
            (
                found["file"].as_str(),
                found["range"]["byteOffset"]["start"].as_u64(),
            )
        });
        let node = |found: &&Value| {
            let path = found["file"]
                .as_str()
                .unwrap_or_default()
                .trim_start_matches("./");
            let [start, end] = ["start", "end"].map(|end| {
                json!({
                    "line": found["range"][end]["line"],
                    "char": found["range"][end]["column"],
                })
            });
            json!({
                "id": format!("{path}:{}:{}", start["line"], start["char"]),
                "kind": defined_kind(found).unwrap_or("file"),
                "name": found["lines"].as_str().map(|lines| lanelog_events::text::line(lines, 200)),
                "location": { "path": path, "range": { "start": start, "end": end } },
            })
        };
        let mut result = json!({
            "nodes": Vec::from_iter(found.iter().take(MOST_NODES).map(node)),
            "validAsOf": { "rev": self.baseline["rev"], "blobs": self.copy.read },
        });
        if method != "sense/symbols" {
            result["edges"] = json!([]);
        }
        if found.len() > MOST_NODES {
            result["truncated"] = true.into();
        }
        Ok(result)
    }
}

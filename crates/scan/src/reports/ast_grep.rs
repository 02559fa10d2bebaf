//! ast-grep's JSON, as an array or as a stream. Its lines count from 0.

use std::collections::BTreeMap;

use lanelog_events::{Level, Subject};
use serde::Deserialize;

use super::{Base, Parsed, Quote, RawRow, ReportFile};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Match {
    file: String,
    range: Range,
    text: Option<String>,
    rule_id: Option<String>,
    severity: Option<String>,
    message: Option<String>,
    meta_variables: Option<MetaVariables>,
}

#[derive(Deserialize)]
struct Range {
    start: Position,
    end: Position,
}

#[derive(Deserialize)]
struct Position {
    line: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MetaVariables {
    single: BTreeMap<String, Node>,
    multi: BTreeMap<String, Vec<Node>>,
    transformed: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Node {
    text: String,
}

/// A message has the source filled in where its rule wrote `$NAME`. This puts the names back.
fn without_source(mut message: String, variables: MetaVariables) -> String {
    let single = variables
        .single
        .into_iter()
        .map(|(name, node)| (name, node.text));
    let multi = variables
        .multi
        .into_iter()
        .flat_map(|(name, nodes)| nodes.into_iter().map(move |node| (name.clone(), node.text)));
    for (name, source) in single.chain(multi).chain(variables.transformed) {
        // A short name gives nothing away, and may be part of the message's own words.
        if source.len() > 5 {
            message = message.replace(&source, &format!("${name}"));
        }
    }
    message
}

impl From<Match> for RawRow {
    fn from(found: Match) -> Self {
        let level = match found.severity.as_deref() {
            Some("error") => Level::Error,
            Some("info" | "hint") => Level::Note,
            _ => Level::Warning,
        };
        let message = without_source(
            found.message.unwrap_or_default(),
            found.meta_variables.unwrap_or_default(),
        );
        let row = Self::new(
            Subject::Lint,
            found.rule_id.unwrap_or("pattern".to_owned()),
            level,
            message,
        );
        let first = found.range.start.line.checked_add(1);
        let last = found.range.end.line.checked_add(1);
        Self {
            quote: found.text.as_deref().and_then(Quote::exact),
            ..row.at(Some(found.file), Base::Unknown, first, last)
        }
    }
}

pub(super) fn read(file: &ReportFile) -> Result<Parsed, String> {
    super::rows::<Match>(file)
}

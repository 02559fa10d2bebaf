//! Writes marks into `lanelog.toml`, and leaves the rest of the file as it is.

use std::path::Path;

use lanelog_events::{Digest, FindingId, Mark};
use lanelog_system::files::{read_settings, with_line_ends_of, write_whole};
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, value};

use super::CONFIG_FILE;
use crate::{Error, ErrorCode, Result};

pub struct SharedEntry<'a> {
    pub mark: &'a Mark,
    /// Plain digests, since other clones have other keys.
    /// The lines themselves are in the repository.
    pub lines: Vec<Digest>,
}

/// Replaces the mark with this id, or with no entry removes it.
pub fn update_shared_mark(root: &Path, id: FindingId, entry: Option<SharedEntry>) -> Result<()> {
    let path = root.join(CONFIG_FILE);
    let refuse = |problem: &str| {
        Error::new(ErrorCode::Config, format!("{CONFIG_FILE}: {problem}"))
            .hint("fix the file, and mark it again")
    };
    let before = read_settings(&path)?.unwrap_or_default();
    let mut document: DocumentMut = before
        .parse()
        .map_err(|error: toml_edit::TomlError| refuse(error.message()))?;
    let marks = document
        .entry("marks")
        .or_insert(Item::ArrayOfTables(ArrayOfTables::new()));
    let marks = marks
        .as_array_of_tables_mut()
        .ok_or_else(|| refuse("`marks` must be written as [[marks]] tables"))?;
    let count = marks.len();
    marks.retain(|table| table.get("id").and_then(Item::as_str) != Some(&id.to_string()));
    match entry {
        Some(entry) => marks.push(table(entry)),
        None if marks.len() == count => return Ok(()),
        None => {}
    }
    let after = with_line_ends_of(&before, document.to_string());
    Ok(write_whole(&path, after, 0o644)?)
}

fn table(SharedEntry { mark, lines }: SharedEntry) -> Table {
    let finding = &mark.finding;
    let fields = [
        ("id", Some(finding.id.to_string())),
        ("disposition", Some(mark.disposition.to_string())),
        ("reason", mark.reason.clone()),
        ("kind", Some(finding.kind.to_string())),
        ("rule", Some(finding.rule.clone())),
        (
            "path",
            finding.path.as_ref().map(|path| path.as_str().to_owned()),
        ),
    ];
    let mut table: Table = fields
        .into_iter()
        .filter_map(|(key, text)| Some((key, value(text?))))
        .collect();
    if !lines.is_empty() {
        table["lines"] = value(lines.iter().map(Digest::to_string).collect::<Array>());
    }
    table
}

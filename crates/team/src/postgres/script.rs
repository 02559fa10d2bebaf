//! One transaction on one clone's rows. Whatever a record says goes in as `COPY` data or a literal.

use std::fmt::Write;

use lanelog_events::CloneId;
use lanelog_projections::internal::{Removed, TableChange};

use crate::piece::Sealed;

pub(super) struct Script {
    text: String,
    /// The clone's two columns, as SQL and as the start of a row.
    whose: String,
    row_start: String,
}

pub(super) fn literal(text: &str) -> String {
    format!(
        "E'{}'",
        text.replace('\\', "\\\\")
            .replace('\'', "''")
            .replace('\0', "\u{fffd}")
    )
}

/// PostgreSQL can hold no NUL, whether in text or in JSON.
fn add_cell(row: &mut String, cell: Option<&str>) {
    let Some(cell) = cell else {
        return row.push_str("\\N");
    };
    for character in cell.replace("\\u0000", "\\ufffd").chars() {
        match character {
            '\\' => row.push_str("\\\\"),
            '\n' => row.push_str("\\n"),
            '\r' => row.push_str("\\r"),
            '\t' => row.push_str("\\t"),
            '\0' => row.push('\u{fffd}'),
            other => row.push(other),
        }
    }
}

impl Script {
    /// It fails unless the chain has so many pieces.
    pub fn about(repository: &str, clone: CloneId, length: u64) -> Self {
        let whose = format!("{}, '{clone}'", literal(repository));
        let mut row_start = String::new();
        add_cell(&mut row_start, Some(repository));
        let _ = write!(row_start, "\t{clone}");
        Self {
            text: format!("BEGIN;\nCALL lanelog.hold_chain({whose}, {length});\n"),
            whose,
            row_start,
        }
    }

    fn statement(&mut self, statement: &str) {
        self.text += statement;
        self.text += ";\n";
    }

    pub fn add_pieces(&mut self, pieces: &[Sealed]) {
        let first = &pieces[0].piece;
        let identity = first.identity.as_deref().map_or("NULL".to_owned(), literal);
        self.statement(&format!(
            "INSERT INTO lanelog.clones (repository, clone, origin, identity)
            VALUES ({}, '{}', {identity}) ON CONFLICT DO NOTHING",
            self.whose, first.origin
        ));
        self.statement("COPY lanelog.pieces (repository, clone, number, digest, bytes) FROM STDIN");
        for Sealed {
            piece,
            bytes,
            digest,
        } in pieces
        {
            let _ = write!(
                self.text,
                "{}\t{}\t{digest}\t\\\\x",
                self.row_start, piece.number
            );
            let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
            self.text
                .extend(digits.filter_map(|digit| char::from_digit(digit.into(), 16)));
            self.text.push('\n');
        }
        self.text += "\\.\n";
    }

    pub fn apply(&mut self, change: &TableChange) {
        let table = change.name;
        let delete = format!(
            "DELETE FROM lanelog.{table} WHERE (repository, clone) = ({})",
            self.whose
        );
        match &change.removed {
            Removed::All => self.statement(&delete),
            Removed::Keys(keys) if keys.is_empty() => {}
            Removed::Keys(keys) => {
                let keys = Vec::from_iter(keys.iter().map(|key| literal(key))).join(", ");
                self.statement(&format!("{delete} AND key IN ({keys})"));
            }
        }
        if change.rows.is_empty() {
            return;
        }
        let columns = change.columns.join("\", \"");
        self.statement(&format!(
            "COPY lanelog.{table} (repository, clone, \"{columns}\") FROM STDIN"
        ));
        for row in &change.rows {
            self.text += &self.row_start;
            for cell in row {
                self.text.push('\t');
                add_cell(&mut self.text, cell.as_deref());
            }
            self.text.push('\n');
        }
        self.text += "\\.\n";
    }

    pub fn finish(self) -> String {
        self.text + "COMMIT;\n"
    }
}

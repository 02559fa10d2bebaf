//! Any view with all its columns, for a client that shows or compares it whole.

use serde::Serialize;
use serde_json::Value;

use crate::{InternalQueries, Page, Result, View, clauses};

/// Rows that fit their view's row type. As JSON it is an array of them.
#[derive(Serialize)]
#[serde(transparent)]
pub struct Table {
    rows: Vec<Value>,
}

pub enum Cell<'a> {
    Empty,
    Text(&'a str),
    /// The texts in a list.
    List(Vec<&'a str>),
    /// A number or a truth value, written out.
    Figure(String),
    /// A document of its own, which fits no table.
    Nested,
}

impl Table {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn columns(&self) -> Vec<&str> {
        let first = self.rows.first().and_then(Value::as_object);
        let names = first.into_iter().flat_map(|row| row.keys());
        names.map(String::as_str).collect()
    }

    pub fn cell(&self, row: usize, column: &str) -> Cell<'_> {
        match &self.rows[row][column] {
            Value::Null => Cell::Empty,
            Value::String(text) => Cell::Text(text),
            Value::Array(items) => Cell::List(items.iter().filter_map(Value::as_str).collect()),
            Value::Object(_) => Cell::Nested,
            figure => Cell::Figure(figure.to_string()),
        }
    }

    /// For printing as JSON, and for the differ.
    pub fn into_documents(self) -> Vec<Value> {
        self.rows
    }
}

impl InternalQueries<'_> {
    /// A page of a view, or else all of it.
    pub fn table(&mut self, view: &View, page: Option<Page>) -> Result<Table> {
        self.table_where(view, "true", page)
    }

    pub(crate) fn table_where(
        &mut self,
        view: &View,
        condition: &str,
        page: Option<Page>,
    ) -> Result<Table> {
        let clauses = clauses(view, condition, page);
        let mut rows = Vec::new();
        self.views.read(view, &mut |database| {
            rows = database.select(view, &clauses, &[])?;
            Ok(rows.iter().try_for_each(view.check)?)
        })?;
        Ok(Table { rows })
    }
}

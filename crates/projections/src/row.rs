//! Reads a view's rows as their type. A row that does not fit is an error.

use std::fmt::Display;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Page, Result, View, Views, clauses};

pub(crate) trait Row: DeserializeOwned {
    const VIEW: &'static View;
}

/// It is the database's kind of error, so that a kept view is made again before anyone sees it.
pub(crate) fn unreadable(table: &str, problem: &dyn Display) -> rusqlite::Error {
    let message = format!("a row of `{table}` cannot be read: {problem}");
    rusqlite::Error::FromSqlConversionFailure(
        usize::MAX,
        rusqlite::types::Type::Text,
        message.into(),
    )
}

fn parse<T: Row>(row: &Value) -> rusqlite::Result<T> {
    T::deserialize(row).map_err(|error| unreadable(T::VIEW.name, &error))
}

pub(crate) fn check<T: Row>(row: &Value) -> rusqlite::Result<()> {
    parse::<T>(row).map(drop)
}

/// Passes over a row that does not fit the type.
pub fn typed<T: DeserializeOwned>(rows: Vec<Value>) -> Vec<T> {
    rows.into_iter()
        .filter_map(|row| serde_json::from_value(row).ok())
        .collect()
}

impl<'a> Views<'a> {
    /// `clauses` is all that follows `WHERE`.
    pub(crate) fn typed_rows<T: Row>(&mut self, clauses: &str, values: &[&str]) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.read(T::VIEW, &mut |database| {
            rows.clear();
            for row in database.select(T::VIEW, clauses, values)? {
                rows.push(parse(&row)?);
            }
            Ok(())
        })?;
        Ok(rows)
    }

    #[doc(hidden)]
    pub fn internal_queries(self) -> InternalQueries<'a> {
        InternalQueries { views: self }
    }
}

/// The named queries of lanelog's own clients. Each view's file adds its own.
pub struct InternalQueries<'a> {
    pub(crate) views: Views<'a>,
}

impl InternalQueries<'_> {
    pub(crate) fn page<T: Row>(
        &mut self,
        condition: &str,
        values: &[&str],
        page: Page,
    ) -> Result<Vec<T>> {
        let clauses = clauses(T::VIEW, condition, Some(page));
        self.views.typed_rows(&clauses, values)
    }

    pub(crate) fn newest<T: Row>(&mut self, condition: &str, values: &[&str]) -> Result<Option<T>> {
        Ok(self.page(condition, values, Page::newest(1))?.pop())
    }
}

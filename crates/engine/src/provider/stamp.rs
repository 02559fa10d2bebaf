//! Enforcement point 2, the provenance stamp: a finding is its provider's, whatever it says of
//! itself.
//!
//! Its source is the id that the host started it under.
//! What is left to forge is its code, and its place.

use std::collections::BTreeSet;

use lanelog_events::{Digest, Greeting, Place, Row, Seen, SourceName, Subject};

use super::containment;

/// `others` are the names of every other source. `scope` says whether it may speak of a place.
pub fn stamp(
    id: &SourceName,
    greeting: Option<&Greeting>,
    diagnostics: &[(Row, Option<Digest>)],
    others: &[&SourceName],
    scope: &dyn Fn(&Place) -> bool,
) -> Vec<Row> {
    let is_own = |prefix: &str| {
        let is_declared =
            greeting.is_some_and(|greeting| greeting.sources.iter().any(|source| source == prefix));
        prefix == id.as_str()
            || (is_declared && others.iter().all(|other| other.as_str() != prefix))
    };
    let stamped = |row: &Row| {
        let code = containment::name(&row.rule);
        Row {
            subject: Subject::Assessed,
            rule: if code
                .split_once('/')
                .is_some_and(|(prefix, _)| is_own(prefix))
            {
                code
            } else {
                format!("{id}/{code}")
            },
            level: row.level,
            message: containment::prose(&row.message),
            // A path that is no file in its grant is only more of its own text.
            place: row
                .place
                .clone()
                .filter(|place| place.seen != Seen::Outside && scope(place)),
        }
    };
    // A repeated fingerprint must not let a warning stand in for an error, or one place for
    // another.
    let mut seen = BTreeSet::new();
    let is_new = |(row, fingerprint): &&(Row, Option<Digest>)| {
        seen.insert(Digest::of_value(&(fingerprint, row)))
    };
    diagnostics
        .iter()
        .filter(is_new)
        .map(|(row, _)| stamped(row))
        .collect()
}

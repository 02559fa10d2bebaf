//! Tells a report's format from the first key that only one format has.

use std::cell::Cell;

use lanelog_events::Format;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::{Detected, ReportFile, fault};

const UNKNOWN: &str = "it is not a gitleaks, trivy, govulncheck, ast-grep or SARIF report";

fn format_with(key: &str) -> Option<Format> {
    Some(match key {
        "RuleID" | "StartLine" | "Secret" | "offender" => Format::Gitleaks,
        "SchemaVersion" | "ArtifactName" | "Results" | "Target" => Format::Trivy,
        "config" | "osv" | "finding" | "SBOM" | "progress" => Format::Govulncheck,
        "range" | "ruleId" => Format::AstGrep,
        "runs" => Format::Sarif,
        _ => return None,
    })
}

/// Stops the parser, with an error, as soon as it knows.
#[derive(Clone, Copy)]
struct Probe<'a>(&'a Cell<Option<Format>>);

impl<'de> DeserializeSeed<'de> for Probe<'_> {
    /// Whether the value was empty.
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<bool, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Probe<'_> {
    type Value = bool;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_unit<E>(self) -> Result<bool, E> {
        Ok(true)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<bool, A::Error> {
        let is_empty = items.next_element_seed(self)?.is_none();
        while !is_empty && items.next_element::<IgnoredAny>()?.is_some() {}
        Ok(is_empty)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<bool, A::Error> {
        while let Some(key) = entries.next_key::<String>()? {
            self.0.set(format_with(&key));
            if self.0.get().is_some() {
                return Err(A::Error::custom("found"));
            }
            entries.next_value::<IgnoredAny>()?;
        }
        Ok(false)
    }
}

impl ReportFile {
    pub fn detect(&self) -> Result<Detected, String> {
        if self.is_blank()? {
            return Ok(Detected::Blank);
        }
        let found = Cell::new(None);
        let probed =
            Probe(&found).deserialize(&mut serde_json::Deserializer::from_reader(self.text()?));
        match (found.get(), probed) {
            (Some(format), _) => Ok(Detected::Format(format)),
            (None, Ok(true)) => Ok(Detected::EmptyList),
            (None, Ok(false)) => Err(UNKNOWN.to_owned()),
            (None, Err(error)) => Err(format!("it is not a JSON report: {}", fault(error))),
        }
    }

    pub(super) fn is_blank(&self) -> Result<bool, String> {
        Ok(std::io::Read::bytes(std::io::BufReader::new(self.text()?))
            .all(|byte| byte.is_ok_and(|byte| byte.is_ascii_whitespace())))
    }
}

//! `.laneward/project.json`. Its sections are validated apart, so a fault in one spoils no other.

use std::collections::BTreeMap;

use lanelog_events::CheckSpec;
use serde_json::Value;
use serde_json::value::RawValue;

use super::candidate::{CLEAN_RUN_KEYS, CleanRunSection};
use super::file::{CheckEntry, check_specs};

/// Another program owns the format, so keys that lanelog does not know are left alone.
const CHECK_KEYS: &[&str] = &[
    "name",
    "command",
    "paths",
    "at",
    "timeout",
    "cwd",
    "env",
    "pass_env",
    "retries",
    "cache",
    "exclusive",
];

/// An object whose values stay text until they are asked for, so a large file takes little memory.
type Fields = BTreeMap<String, Box<RawValue>>;

fn fields(object: &RawValue) -> Option<Fields> {
    serde_json::from_str(object.get()).ok()
}

fn parsed<T: serde::de::DeserializeOwned>(json: &str) -> Result<T, String> {
    serde_json::from_str(json).map_err(|error| format!("not valid JSON: {error}"))
}

pub(super) struct Manifest(Fields);

impl Manifest {
    pub fn parse(text: &str) -> Result<Self, String> {
        let manifest = fields(&parsed::<Box<RawValue>>(text)?).ok_or("it must be a JSON object")?;
        let version = manifest
            .get("version")
            .map(|version| parsed::<Value>(version.get()));
        match version.transpose()? {
            Some(version) if version.as_f64() == Some(1.0) => Ok(Self(manifest)),
            Some(other) => Err(format!("`version` must be exactly 1, not {other}")),
            None => Err("`version` is missing; it must be exactly 1".to_owned()),
        }
    }

    pub fn sections(&self) -> impl Iterator<Item = &'static str> {
        let checks = self.0.get("checks").and_then(|checks| fields(checks));
        let has_checks = checks.is_some_and(|checks| checks.contains_key("lane"));
        let others = ["reader", "clean_run"]
            .into_iter()
            .filter(|section| self.0.contains_key(*section));
        has_checks.then_some("checks").into_iter().chain(others)
    }

    pub fn section<T: serde::de::DeserializeOwned>(
        &self,
        name: &str,
        keys: &[&str],
    ) -> Result<Option<T>, String> {
        let section = self
            .0
            .get(name)
            .map(|section| parsed::<Value>(section.get()));
        let Some(mut section) = section.transpose()?.filter(|section| !section.is_null()) else {
            return Ok(None);
        };
        keep(&mut section, keys);
        for entry in section
            .get_mut("expectations")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            keep(entry, &["name", "must_appear", "must_not_appear"]);
        }
        serde_json::from_value(section).map(Some).map_err(|error| {
            format!(
                "`{name}` is malformed ({}): {error}",
                lanelog_events::text::list(keys)
            )
        })
    }

    pub fn clean_run(&self) -> Result<Option<CleanRunSection>, String> {
        self.section("clean_run", CLEAN_RUN_KEYS)
    }

    pub fn checks(&self) -> Result<Vec<CheckSpec>, String> {
        let Some(checks) = self.0.get("checks") else {
            return Ok(Vec::new());
        };
        let checks = fields(checks).ok_or("`checks` must be an object with a `lane` array")?;
        let Some(lane) = checks.get("lane") else {
            return Ok(Vec::new());
        };
        let entries: Vec<&RawValue> =
            serde_json::from_str(lane.get()).map_err(|_| "`checks.lane` must be an array")?;
        let located =
            |(index, problem): (usize, String)| format!("checks.lane[{index}]: {problem}");
        let entries = entries
            .iter()
            .enumerate()
            .map(|(index, entry)| read_entry(entry).map_err(|problem| located((index, problem))));
        check_specs(entries.collect::<Result<_, _>>()?).map_err(located)
    }
}

fn keep(object: &mut Value, keys: &[&str]) {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|key, value| keys.contains(&key.as_str()) && !value.is_null());
    }
}

fn read_entry(entry: &RawValue) -> Result<CheckEntry, String> {
    let Value::Object(mut entry) = parsed(entry.get())? else {
        return Err("it must be an object with `name` and `command`".to_owned());
    };
    entry.retain(|key, value| CHECK_KEYS.contains(&key.as_str()) && !value.is_null());
    if !entry.get("name").is_some_and(Value::is_string) {
        return Err("`name` must be a non-empty string".to_owned());
    }
    if !entry
        .get("command")
        .and_then(Value::as_array)
        .is_some_and(|words| words.iter().all(Value::is_string))
    {
        return Err("`command` must be an array of non-empty strings".to_owned());
    }
    serde_json::from_value(entry.into()).map_err(|error| error.to_string())
}

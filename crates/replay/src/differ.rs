//! The one differ: compares two JSON values field by field.

use std::collections::BTreeMap;
use std::fmt;

use lanelog_events::text;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

/// The fields that name an item of a list.
/// Items are paired by name, so one that is added displaces no other.
const NAMES: &[&[&str]] = &[
    &["/worktree", "/id"],
    &["/id"],
    &["/finding/id"],
    &["/name"],
    &["/source"],
    &["/type"],
    &["/seq"],
    &["/surface"],
    &["/path"],
];

/// The fields whose text is meant for a reader, and decides nothing.
const WORDING: &[&str] = &[
    "message",
    "title",
    "notice",
    "notes",
    "hint",
    "to_person",
    "detail",
    "error",
];

const SHOWN_CHARS: usize = 300;

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Difference {
    /// Such as `findings[k3f9a2c1xy].tier`.
    pub field: String,
    /// Null where that side has no such field or item.
    pub before: Value,
    pub after: Value,
}

impl Difference {
    /// Both sides say something here, in other words.
    pub fn is_wording(&self) -> bool {
        let field = self
            .field
            .trim_end_matches(|c: char| c == '[' || c == ']' || c.is_ascii_digit());
        self.before.is_string()
            && self.after.is_string()
            && field
                .rsplit('.')
                .next()
                .is_some_and(|name| WORDING.contains(&name))
    }
}

/// A value for a reader. An item that came or went is its plain fields, without the quotes.
fn outline(value: &Value) -> String {
    let Value::Object(fields) = value else {
        return value.to_string();
    };
    let field = |(name, value): (&String, &Value)| {
        format!(
            "{name} {}",
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        )
    };
    text::list(
        fields
            .iter()
            .filter(|(name, value)| !value.is_null() && (*name != "id" || fields.len() == 1))
            .map(field),
    )
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let before = outline(&self.before);
        let after = outline(&self.after);
        // Of two long texts, show the part where they first differ.
        let shared = before
            .chars()
            .zip(after.chars())
            .take_while(|(one, other)| one == other)
            .count();
        let skipped = if shared > SHOWN_CHARS / 2 {
            shared - 40
        } else {
            0
        };
        let shown = |value: &str| {
            let ellipsis = if skipped > 0 { "…" } else { "" };
            let rest: String = ellipsis
                .chars()
                .chain(value.chars().skip(skipped))
                .collect();
            text::clip(&text::escape(&rest), SHOWN_CHARS)
        };
        let field = text::escape(&self.field);
        match (&self.before, &self.after) {
            (Value::Null, _) => write!(f, "+ {field}: {}", shown(&after)),
            (_, Value::Null) => write!(f, "- {field}: {}", shown(&before)),
            _ => write!(f, "~ {field}: {} -> {}", shown(&before), shown(&after)),
        }
    }
}

pub fn differences(before: &Value, after: &Value) -> Vec<Difference> {
    let mut found = Vec::new();
    compare("", before, after, &mut found);
    found
}

fn compare(field: &str, before: &Value, after: &Value, found: &mut Vec<Difference>) {
    let count = found.len();
    match (before, after) {
        _ if before == after => {}
        (Value::Object(ours), Value::Object(theirs)) => {
            for key in ours
                .keys()
                .chain(theirs.keys().filter(|key| !ours.contains_key(*key)))
            {
                compare(
                    format!("{field}.{key}").trim_start_matches('.'),
                    &before[key],
                    &after[key],
                    found,
                );
            }
        }
        (Value::Array(ours), Value::Array(theirs)) => {
            let has_all = |pointers: &&&[&str]| {
                ours.iter().chain(theirs).all(|item| {
                    pointers
                        .iter()
                        .all(|pointer| item.pointer(pointer).is_some())
                })
            };
            let pointers = NAMES.iter().find(has_all).copied().unwrap_or_default();
            let ours = named(ours, pointers);
            let theirs = named(theirs, pointers);
            let mut unpaired: BTreeMap<&String, &Value> =
                theirs.iter().map(|(name, item)| (name, *item)).collect();
            for (name, item) in &ours {
                compare(
                    &format!("{field}[{name}]"),
                    item,
                    unpaired.remove(name).unwrap_or(&Value::Null),
                    found,
                );
            }
            for (name, item) in theirs
                .iter()
                .filter(|(name, _)| unpaired.contains_key(name))
            {
                compare(&format!("{field}[{name}]"), &Value::Null, item, found);
            }
            if found.len() == count {
                let order = |items: &[(String, &Value)]| {
                    items.iter().map(|(name, _)| name.as_str()).collect()
                };
                found.push(Difference {
                    field: format!("{field} (order)"),
                    before: order(&ours),
                    after: order(&theirs),
                });
            }
        }
        _ => found.push(Difference {
            field: field.to_owned(),
            before: before.clone(),
            after: after.clone(),
        }),
    }
}

/// Each item under a name that no other has: its naming fields, with a count if they repeat, or
/// else its place.
fn named<'a>(items: &'a [Value], pointers: &[&str]) -> Vec<(String, &'a Value)> {
    let mut seen: BTreeMap<String, usize> = BTreeMap::new();
    let name = |(index, item): (usize, &'a Value)| {
        let parts = pointers.iter().filter_map(|pointer| item.pointer(pointer));
        let name = parts
            .map(|part| {
                part.as_str()
                    .map_or_else(|| part.to_string(), str::to_owned)
            })
            .collect::<Vec<_>>()
            .join(" ");
        let count = seen.entry(name.clone()).or_default();
        *count += 1;
        match *count {
            _ if pointers.is_empty() => (index.to_string(), item),
            1 => (name, item),
            count => (format!("{name} {count}"), item),
        }
    };
    items.iter().enumerate().map(name).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shown(before: Value, after: Value) -> Vec<String> {
        differences(&before, &after)
            .iter()
            .map(Difference::to_string)
            .collect()
    }

    #[test]
    fn items_are_paired_by_name() {
        let before = json!({"findings": [{"id": "a", "tier": "blocker"}, {"id": "b"}]});
        let after = json!({"findings": [{"id": "c"}, {"id": "a", "tier": "advisory"}]});
        let expected = [
            r#"~ findings[a].tier: "blocker" -> "advisory""#,
            "- findings[b]: id b",
            "+ findings[c]: id c",
        ];
        assert_eq!(shown(before, after), expected);
    }

    #[test]
    fn another_order_is_a_difference() {
        assert_eq!(
            shown(
                json!([{"id": "a"}, {"id": "b"}]),
                json!([{"id": "b"}, {"id": "a"}])
            )
            .len(),
            1
        );
    }

    #[test]
    fn falling_silent_is_more_than_wording() {
        let is_wording = |after| {
            differences(&json!({"notes": ["a"], "to_person": "a"}), &after)
                .iter()
                .all(Difference::is_wording)
        };
        assert!(is_wording(json!({"notes": ["b"], "to_person": "b"})));
        assert!(!is_wording(json!({"notes": ["a"], "to_person": null})));
        assert!(!is_wording(json!({"notes": [], "to_person": "a"})));
    }
}

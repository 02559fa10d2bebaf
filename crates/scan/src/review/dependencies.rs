//! The dependencies that a manifest names.

use std::ops::Range;

use lanelog_events::{RepoPath, review};
use serde_json::Value;

use crate::sources::{Match, Rule};

const DEPENDENCY: Rule = Rule {
    id: "new-dependency",
    title: "a new dependency",
};
const DEMANDS: Rule = Rule {
    id: review::LOCK_BEHIND,
    title: "the dependencies changed, and the lock file did not",
};

/// A dependency's name, and a text of the manifest's that says which versions will do.
type Demand = (String, String);

fn of_requirement(requirement: &str) -> Option<Demand> {
    let requirement = requirement.trim();
    let name = requirement
        .split(|letter: char| !letter.is_alphanumeric() && !"-_.".contains(letter))
        .next()?;
    name.starts_with(char::is_alphanumeric)
        .then(|| (name.to_owned(), requirement.to_owned()))
}

/// Every table or list, at any depth, whose key says that it holds dependencies.
fn collect(value: &Value, holds_dependencies: bool, demands: &mut Vec<Demand>) {
    match value {
        Value::Array(items) if holds_dependencies => demands.extend(
            items
                .iter()
                .filter_map(Value::as_str)
                .filter_map(of_requirement),
        ),
        Value::Object(table) => {
            for (key, inner) in table {
                if !holds_dependencies || inner.is_array() {
                    let is_holder =
                        key.to_lowercase().ends_with("dependencies") || key == "dependency-groups";
                    collect(inner, holds_dependencies || is_holder, demands);
                } else if key != "python" {
                    let version = inner.as_str().or(inner["version"].as_str());
                    demands.push((key.clone(), version.unwrap_or(key).to_owned()));
                }
            }
        }
        _ => {}
    }
}

fn demands(name: &str, text: impl Fn() -> String) -> Vec<Demand> {
    let mut demands = Vec::new();
    match name {
        "package.json" => collect(
            &serde_json::from_str(&text()).unwrap_or_default(),
            false,
            &mut demands,
        ),
        "pyproject.toml" | "Cargo.toml" => collect(
            &toml_edit::de::from_str(&text()).unwrap_or_default(),
            false,
            &mut demands,
        ),
        "go.mod" => {
            for line in text().lines().filter(|line| !line.contains("// indirect")) {
                if let [module, version] =
                    Vec::from_iter(line.trim_start_matches("require").split_whitespace())[..]
                    && version.starts_with('v')
                {
                    demands.push((module.to_owned(), version.to_owned()));
                }
            }
        }
        _ if name.contains("requirements") && name.ends_with(".txt") => {
            demands.extend(text().lines().filter_map(of_requirement))
        }
        _ => {}
    }
    demands
}

/// Where a word first stands by itself.
fn place_of(word: &str, bytes: &[u8]) -> Option<Range<usize>> {
    let is_edge = |byte: Option<&u8>| {
        byte.is_none_or(|byte| !byte.is_ascii_alphanumeric() && !b"-_/".contains(byte))
    };
    let stands_alone = |start: &usize| {
        is_edge(start.checked_sub(1).map(|before| &bytes[before]))
            && is_edge(bytes.get(start + word.len()))
    };
    let start = memchr::memmem::find_iter(bytes, word).find(stands_alone)?;
    (!word.is_empty()).then_some(start..start + word.len())
}

pub(super) fn search(path: &RepoPath, bytes: &[u8]) -> Vec<Match> {
    let mut demands = demands(path.file_name(), || {
        String::from_utf8_lossy(bytes).into_owned()
    });
    demands.sort();
    demands.truncate(super::MOST_IN_A_FILE);
    let words = demands.iter().flat_map(|(name, version)| [name, version]);
    let pieces: Vec<Range<usize>> = words.filter_map(|word| place_of(word, bytes)).collect();
    demands.dedup_by(|one, other| one.0 == other.0);
    let names = demands.iter().filter_map(|(name, _)| place_of(name, bytes));
    let mut found: Vec<Match> = names
        .map(|place| Match::single(DEPENDENCY, place))
        .collect();
    if let Some(first) = pieces
        .first()
        .filter(|_| !path.file_name().ends_with(".txt"))
    {
        found.push(Match::of_pieces(DEMANDS, first.clone(), pieces));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_manifest_names_its_dependencies() {
        for (file, text) in [
            (
                "package.json",
                r#"{"name": "x", "devDependencies": {"two": "1"}, "dependencies": {"one": "^1"}}"#,
            ),
            (
                "pyproject.toml",
                "[project]\ndependencies = ['one>=1']\n[dependency-groups]\ndev = ['two[x]']\n",
            ),
            (
                "Cargo.toml",
                "[dependencies]\none = '1'\n[target.x.dev-dependencies]\ntwo = { version = '1' }\n",
            ),
            (
                "go.mod",
                "go 1.21\nrequire one v1.0.0\nrequire (\n\ttwo v1.0.0\n\tthree v1.0.0 // indirect\n)\n",
            ),
            (
                "requirements.txt",
                "# a comment\r\none==1\r\n-r other.txt\r\n\r\ntwo\r\n",
            ),
        ] {
            let found = search(&RepoPath::new(file), text.as_bytes());
            let names = found
                .iter()
                .filter(|found| found.rule == DEPENDENCY)
                .map(|found| &text[found.extent.clone()]);
            assert_eq!(Vec::from_iter(names), ["one", "two"], "{file}");
        }
    }
}

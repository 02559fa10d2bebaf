//! The programs that write git's hook and run entries of their own from it.

use std::path::{Path, PathBuf};

use json_comments::CommentSettings;
use lanelog_agents::hooks::HookCaller;
use lanelog_system::files::read_settings;
use serde_json::Value;

use super::{calls_hook, reached_commands};

#[derive(Clone, Copy)]
pub(super) enum Manager {
    Lefthook,
    /// `prek` reads the same file.
    PreCommit,
}

impl Manager {
    pub const ALL: [Self; 2] = [Self::Lefthook, Self::PreCommit];

    pub fn name(self) -> &'static str {
        match self {
            Self::Lefthook => "lefthook",
            Self::PreCommit => "pre-commit",
        }
    }

    /// Whether a hook's script hands over to it.
    pub fn is_run_by(self, script: &str) -> bool {
        let runs = |is_program: fn(&str) -> bool, verbs: &[&str]| {
            reached_commands(script).iter().any(|command| {
                let verb = command.arguments_of(is_program).and_then(<[String]>::first);
                verb.is_some_and(|verb| verbs.contains(&verb.as_str()))
            })
        };
        match self {
            Self::Lefthook => runs(|name| name.ends_with("lefthook"), &["run"]),
            // The hook that it writes keeps its arguments in a variable.
            Self::PreCommit => {
                let is_its_own =
                    |line: &str| line.contains("hook-impl") && !line.trim_start().starts_with('#');
                script.lines().any(is_its_own)
                    || runs(|name| matches!(name, "pre-commit" | "prek"), &["run"])
            }
        }
    }

    /// Its configuration files. A later one overrides an earlier one.
    pub fn files(self, root: &Path) -> Vec<PathBuf> {
        let first_of = |stems: [&str; 3]| {
            let names = ["yml", "yaml", "json", "jsonc", "toml"]
                .into_iter()
                .flat_map(|extension| stems.map(|stem| format!("{stem}.{extension}")));
            names.map(|name| root.join(name)).find(|path| path.exists())
        };
        let files = match self {
            Self::Lefthook => vec![
                first_of(["lefthook", ".lefthook", ".config/lefthook"]),
                first_of([
                    "lefthook-local",
                    ".lefthook-local",
                    ".config/lefthook-local",
                ]),
            ],
            Self::PreCommit => {
                vec![Some(root.join(".pre-commit-config.yaml")).filter(|path| path.exists())]
            }
        };
        files.into_iter().flatten().collect()
    }

    /// The file with an entry that runs the guard before a commit.
    pub fn guard_entry(self, root: &Path) -> Option<PathBuf> {
        let has_guard = match self {
            Self::Lefthook => |settings: &Value| lefthook_runs_guard(&settings["pre-commit"]),
            Self::PreCommit => pre_commit_runs_guard,
        };
        let mut merged = Value::Null;
        let mut found = None;
        for file in self.files(root) {
            merge(&mut merged, read_data(&file)?);
            found = found.or(Some(file)).filter(|_| has_guard(&merged));
        }
        found
    }
}

fn read_data(path: &Path) -> Option<Value> {
    let text = read_settings(path).ok()??;
    match path.extension()?.to_str()? {
        "toml" => toml_edit::de::from_str(&text).ok(),
        "json" | "jsonc" => {
            serde_json::from_reader(CommentSettings::c_style().strip_comments(text.as_bytes())).ok()
        }
        _ => serde_norway::from_str(&text).ok(),
    }
}

fn merge(earlier: &mut Value, later: Value) {
    match (earlier, later) {
        (_, Value::Null) => {}
        (Value::Object(earlier), Value::Object(later)) => {
            for (key, value) in later {
                merge(earlier.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(earlier), Value::Array(later)) => {
            for item in later {
                let is_namesake =
                    |other: &&mut Value| item["name"].is_string() && other["name"] == item["name"];
                match earlier.iter_mut().find(is_namesake) {
                    Some(namesake) => merge(namesake, item),
                    None => earlier.push(item),
                }
            }
        }
        (earlier, later) => *earlier = later,
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn is_guard(command: &Value) -> bool {
    command
        .as_str()
        .is_some_and(|command| calls_hook(command, HookCaller::Git))
}

/// `entry` is a hook, a command, a job or a group of jobs.
fn lefthook_runs_guard(entry: &Value) -> bool {
    if !entry.is_object() || entry["skip"] == true {
        return false;
    }
    let commands = entry["commands"]
        .as_object()
        .into_iter()
        .flat_map(|commands| commands.values());
    let mut inner = commands
        .chain(items(&entry["jobs"]))
        .chain([&entry["group"]]);
    is_guard(&entry["run"]) || inner.any(lefthook_runs_guard)
}

fn pre_commit_runs_guard(settings: &Value) -> bool {
    let runs_guard = |hook: &Value| {
        let is_ours = hook.get("entry").map_or(hook["id"] == "lanelog", is_guard);
        let stages = hook.get("stages").or(settings.get("default_stages"));
        let is_commit = |stage: &Value| stage == "pre-commit" || stage == "commit";
        is_ours && stages.is_none_or(|stages| items(stages).iter().any(is_commit))
    };
    items(&settings["repos"])
        .iter()
        .flat_map(|repo| items(&repo["hooks"]))
        .any(runs_guard)
}

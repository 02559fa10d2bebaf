//! What lanelog knows of Opcore: how it is started, what it needs, and how `asp/0.1` answers read.

use std::path::Path;

use lanelog_engine::provider::cap::Cap;
use lanelog_events::{Enrolment, RepoPath};
use lanelog_system::files::which;
use serde_json::Value;

use super::resolve::resolve;
use super::stand_in::DEPENDENCIES;
use super::wire::{items, strings};

pub const ID: &str = "opcore";
/// The ends of the names of the rules that need no build of the project.
const QUICK_RULES: &[&str] = &[".syntax", "typescript.types", ".source-hygiene"];

const IDLE_CAUSES: &[&str] = &["tool_unavailable:", "missing_config:"];

/// Version 0.2 has a program of its own for this.
pub fn command() -> Vec<String> {
    let words: &[&str] = match which("opcore-asp-provider", Path::new(".")) {
        Some(_) => &["opcore-asp-provider", "--stdio"],
        None => &[ID, "serve", "--stdio"],
    };
    words.iter().map(|word| (*word).to_owned()).collect()
}

/// Chooses its rules, unless a person has, and gives it what those need.
pub fn equip(enrolment: &mut Enrolment, offered_rules: &Value) {
    if enrolment.rules.is_empty() {
        let is_quick = |rule: &&str| QUICK_RULES.iter().any(|end| rule.ends_with(end));
        enrolment.rules = strings(offered_rules)
            .filter(is_quick)
            .map(str::to_owned)
            .collect();
    }
    let has_rule = |start: &str| enrolment.rules.iter().any(|rule| rule.starts_with(start));
    let dependency = RepoPath::new(&format!("{DEPENDENCIES}/a/index.d.ts"));
    enrolment.reads_dependencies =
        has_rule("typescript.") && Cap::of(enrolment).allows(&dependency);
}

/// The folders of the person's own Python, which may be newer than the system's.
pub fn python_folders(enrolment: &Enrolment) -> Vec<String> {
    let is_needed = enrolment
        .rules
        .iter()
        .any(|rule| rule.starts_with("python."));
    let python = is_needed
        .then(|| resolve(&["python3".to_owned()]).ok())
        .flatten();
    let mounts = python.into_iter().flat_map(|python| python.mounts);
    mounts.filter(|mount| Path::new(mount).is_dir()).collect()
}

/// It calls an answer incomplete for each Python tool or project file that is missing, also when
/// no rule in question uses it. Its coverage says whether every rule did run.
pub fn drop_idle_gaps(result: &mut Value) {
    let coverage = &result["coverage"];
    let is_idle = |gap: &Value| {
        let requirement = gap["requirement"].as_str().unwrap_or_default();
        let mut causes = gap["detail"].as_str().unwrap_or_default().split("; ");
        requirement.starts_with("python-project-context:")
            && causes.all(|cause| IDLE_CAUSES.iter().any(|idle| cause.starts_with(idle)))
    };
    let gaps = Vec::from_iter(items(&coverage["degraded"]));
    let is_whole = result["status"] == "incomplete"
        && coverage["covered"] == coverage["requested"]
        && !gaps.is_empty()
        && gaps.into_iter().all(is_idle);
    if is_whole {
        result["status"] = "complete".into();
        result["coverage"] = Value::Null;
    }
}

/// The package that a diagnostic says cannot be found, or has no types.
pub fn missing_package(diagnostic: &Value) -> Option<String> {
    let number = diagnostic["code"]
        .as_str()?
        .strip_prefix("opcore/typescript.types/")?;
    if !matches!(number.trim_start_matches("TS"), "2307" | "2792" | "7016") {
        return None;
    }
    let specifier = diagnostic["message"].as_str()?.split('\'').nth(1)?;
    let parts = if specifier.starts_with('@') { 2 } else { 1 };
    let package = Vec::from_iter(specifier.split('/').take(parts)).join("/");
    (!package.starts_with('.') && !package.is_empty()).then_some(package)
}

/// Its positions have a `column` in place of ASP's `char`, and count from one.
pub fn count_lines_from_zero(result: &mut Value) {
    for diagnostic in result["diagnostics"].as_array_mut().into_iter().flatten() {
        let start = diagnostic
            .pointer_mut("/location/range/start")
            .filter(|start| start.get("char").is_none());
        if let Some(start) = start
            && let Some(line) = start["line"].as_u64()
        {
            start["line"] = line.saturating_sub(1).into();
        }
    }
}

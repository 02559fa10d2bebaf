//! The edit family, from what a formatter or fixer does to the copies.

use std::collections::BTreeMap;
use std::path::Path;

use lanelog_engine::PathMatcher;
use lanelog_events::{Family, RepoPath};
use lanelog_system::files::native;
use lanelog_system::process::batches;
use serde_json::{Value, json};

use super::{Adapter, Tool, complaint};
use crate::provider::wire::{self, Code, Outcome, blob_id, strings};

impl Adapter {
    /// rustfmt alone does not read `Cargo.toml`, and would take any file for the 2015 edition.
    fn edition(&self, path: &str) -> String {
        let named = |folder: &Path| {
            let manifest: toml_edit::DocumentMut = lanelog_system::files::decode(
                &std::fs::read(self.copy.root.join(folder).join("Cargo.toml")).ok()?,
            )
            .parse()
            .ok()?;
            let packages = [
                manifest.get("package"),
                manifest
                    .get("workspace")
                    .and_then(|shown| shown.get("package")),
            ];
            packages
                .into_iter()
                .find_map(|package| Some(package?.get("edition")?.as_str()?.to_owned()))
        };
        Path::new(path)
            .ancestors()
            .skip(1)
            .find_map(named)
            .filter(|year| year.parse::<u16>().is_ok())
            .unwrap_or("2021".to_owned())
    }

    /// `None` for a file that the tool only reads.
    fn fixer(&self, path: &str) -> Option<Vec<String>> {
        let is =
            |pattern: &str| PathMatcher::of(&[pattern.to_owned()]).matches(&RepoPath::new(path));
        match self.tool {
            Tool::Ruff => is("**/*.{py,pyi}").then(|| {
                self.with("check --no-cache --fix --exit-zero --force-exclude --quiet {files}")
            }),
            Tool::Rustfmt => path
                .ends_with(".rs")
                .then(|| self.with(&format!("--edition {} {{files}}", self.edition(path)))),
            _ => Some(self.own_command()),
        }
    }

    pub(super) fn propose(&mut self, params: &Value) -> Outcome {
        if !matches!(
            params["operation"].as_str(),
            Some("multi-edit" | "text-edit" | "replace-resource")
        ) {
            return Err(Code::InvalidParams.because("the one operation is multi-edit"));
        }
        let files = self.link.baseline_files()?;
        self.copy.hold(&mut self.link, &files)?;
        let paths =
            Vec::from_iter(strings(&params["scope"]["paths"]).filter(|path| self.copy.has(path)));
        let mut by_command: BTreeMap<Vec<String>, Vec<_>> = BTreeMap::new();
        for (command, path) in paths
            .iter()
            .filter_map(|path| Some((self.fixer(path)?, path)))
        {
            by_command
                .entry(command)
                .or_default()
                .push(native(&RepoPath::new(path)));
        }
        let mut failure = None;
        for (command, files) in by_command {
            for batch in batches(files) {
                failure = failure.or(Some(self.run(&command, &batch, Path::new(""))?)
                    .filter(|output| !output.status.success()));
            }
        }
        let mut touched = Vec::new();
        let mut changes = Vec::new();
        for path in paths {
            let Some(bytes) = std::fs::read(self.copy.place(path))
                .ok()
                .filter(|bytes| blob_id(bytes) != files[path])
            else {
                continue;
            };
            let mut change = json!({
                "path": path,
                "kind": "modify",
                "precondition": { "expectedDigest": files[path] },
            });
            touched.push(change.clone());
            change["after"] = self.link.call(
                "workspace/putBlob",
                json!({ "blobs": [wire::encode_blob(&bytes)] }),
            )?["ids"][0]
                .take();
            changes.push(change);
        }
        self.copy.forget()?;
        // Many fixers exit 1 to say that they changed something.
        // Code that a formatter cannot parse is no fault of its own.
        let failure =
            failure.filter(|output| changes.is_empty() || output.status.code() != Some(1));
        let incomplete = failure
            .map(|output| json!({ "reason": "provider-limitation", "detail": complaint(&output) }));
        Ok(json!({ "proposal": wire::without_nulls(json!({
            "proposalId": params["proposalId"],
            "status": if incomplete.is_some() { "incomplete" } else { "complete" },
            "incomplete": incomplete,
            "baseline": self.baseline,
            "provider": self.provider(Family::Edit),
            "validAsOf": { "baseline": self.baseline, "blobs": self.copy.read },
            "touchedResources": touched,
            "workspaceEdit": { "baseline": self.baseline, "documentChanges": changes },
        })) }))
    }
}

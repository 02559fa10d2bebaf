//! The check family, from a linter's SARIF.

use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

use lanelog_asp::inner::{Assessment, Cache, Coverage, Extent, Scope, Timing};
use lanelog_asp::{Comparison, Diagnostic, Location, ValidAsOf};
use lanelog_engine::PathMatcher;
use lanelog_events::{
    Ending, Family, Format, REPORT_PLACEHOLDER, RepoPath, ResultStatus, ScannerSpec, SourceName,
};
use lanelog_scan::lines::Text;
use lanelog_system::files::native;
use lanelog_system::process::batches;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Adapter, Tool};
use crate::config::{custom_scanner, preset};
use crate::gate::ScannerBatch;
use crate::provider::wire::{self, Code, Outcome, Refusal, items, strings};

/// Its settings can extend any other such file.
pub const RUFF_SETTINGS: &str = "**/*.toml";

impl Adapter {
    fn scanner(&self) -> ScannerSpec {
        match preset(self.tool.name()).filter(|_| self.tool == Tool::Ruff) {
            Some(spec) => ScannerSpec {
                command: self.with(&spec.command[1..].join(" ")),
                config_paths: vec![RUFF_SETTINGS.to_owned()],
                ..spec
            },
            None => ScannerSpec {
                format: Some(Format::Sarif),
                ..custom_scanner(SourceName::new(&self.name()), self.own_command())
            },
        }
    }

    /// The diagnostics for these files as the copy has them.
    /// `names` says what each is called after the change.
    fn lint(
        &self,
        spec: &ScannerSpec,
        names: &BTreeMap<&str, &str>,
    ) -> Result<Vec<Diagnostic>, Refusal> {
        let report = self.copy.root.with_file_name("report");
        let mut diagnostics = Vec::new();
        for batch in batches(
            names
                .keys()
                .map(|path| native(&RepoPath::new(path)))
                .collect(),
        )
        .iter()
        .filter(|batch| !batch.is_empty())
        {
            let output = self.run(&spec.command, batch, &report)?;
            if !spec
                .command
                .iter()
                .any(|word| word.contains(REPORT_PLACEHOLDER))
            {
                std::fs::write(&report, &output.stdout)?;
            }
            let ending = output
                .status
                .code()
                .map_or(Ending::Signalled(0), Ending::Exited);
            let complaints = String::from_utf8_lossy(&output.stderr);
            let batch = ScannerBatch::read(spec, ending, &complaints, &report)
                .map_err(|reason| Code::Internal.because(reason))?;
            if let Some(reason) = batch.distrust(spec) {
                return Err(Code::Internal.because(reason));
            }
            let mut by_path: BTreeMap<String, Vec<_>> = BTreeMap::new();
            for row in batch.rows {
                let spelled = row
                    .cited
                    .as_ref()
                    .map_or("", |cited| cited.spelled.trim_start_matches("file://"));
                let relative = spelled
                    .strip_prefix(&*self.copy.root.to_string_lossy())
                    .unwrap_or(spelled);
                by_path
                    .entry(
                        relative
                            .trim_start_matches("./")
                            .trim_start_matches('/')
                            .to_owned(),
                    )
                    .or_default()
                    .push(row);
            }
            for (path, rows) in by_path {
                let bytes = std::fs::read(self.copy.place(&path)).unwrap_or_default();
                let bytes = lanelog_scan::lines::unmarked(&bytes);
                let text = Text::new(&bytes);
                let name = names.get(path.as_str()).copied().unwrap_or(&path);
                diagnostics.extend(rows.iter().map(|row| {
                    let line = row.lines.map(|lines| lines.first);

                    // Numbers in a message are often those of lines, which move.
                    let likeness = json!([
                        name,
                        row.rule,
                        row.message.replace(char::is_numeric, ""),
                        String::from_utf8_lossy(text.line(line.unwrap_or(0)))
                    ]);
                    Diagnostic {
                        code: format!("{}/{}", self.name(), row.rule),
                        severity: row.level.into(),
                        source: self.name(),
                        message: row.message.clone(),
                        location: Location::new(name, line),
                        fingerprint: wire::digest(&likeness),
                        introduced: None,
                    }
                }));
            }
        }
        Ok(diagnostics)
    }

    pub(super) fn evaluate(&mut self, params: &Value) -> Outcome {
        let scope = Scope::deserialize(&params["scope"]);
        let comparison = Comparison::deserialize(&params["comparison"]);
        let (Ok(scope @ (Scope::Changeset | Scope::Paths(_))), Ok(comparison)) =
            (scope, comparison)
        else {
            return Err(Code::InvalidParams.because(
                "the comparisons are introduced and all, and the scopes changeset and paths",
            ));
        };
        let is_compared = comparison == Comparison::Introduced;
        let started = Instant::now();
        let spec = self.scanner();
        let changeset = &params["changeset"];
        let before = self.link.baseline_files()?;
        let own_files = PathMatcher::of(&spec.paths);
        let settings = PathMatcher::of(&spec.config_paths);
        let mut after = before.clone();
        let mut old_names = BTreeMap::new();
        // A change is judged by the tool's settings as they were, so it cannot switch its own rules
        // off.
        for change in items(&changeset["changes"]).filter(|change| {
            !change["path"]
                .as_str()
                .is_some_and(|path| settings.matches(&RepoPath::new(path)))
        }) {
            let path = change["path"]
                .as_str()
                .ok_or(Code::InvalidChangeset.because("a change has no path"))?;
            let from = change["from"].as_str().unwrap_or(path);
            after.remove(from);
            after.extend(
                change["after"]
                    .as_str()
                    .map(|id| (path.to_owned(), id.to_owned())),
            );
            old_names.insert(path, from);
        }
        for path in strings(&params["scope"]["paths"]) {
            old_names.entry(path).or_insert(path);
        }
        old_names
            .retain(|path, _| after.contains_key(*path) && own_files.admits(&RepoPath::new(path)));

        let mut known: HashMap<String, usize> = HashMap::new();
        let earlier = BTreeMap::from_iter(
            old_names
                .iter()
                .map(|(path, from)| (*from, *path))
                .filter(|(from, _)| before.contains_key(*from)),
        );
        if is_compared && !earlier.is_empty() {
            self.copy.hold(&mut self.link, &before)?;
            for diagnostic in self.lint(&spec, &earlier)? {
                *known.entry(diagnostic.fingerprint).or_default() += 1;
            }
        }
        self.copy.hold(&mut self.link, &after)?;
        if let Some(path) = old_names.keys().find(|path| !self.copy.has(path)) {
            return Err(Code::BlobUnavailable.because(format!(
                "{path} is larger than 16 MiB; leave it out with --read"
            )));
        }
        let mut diagnostics = self.lint(
            &spec,
            &old_names.keys().map(|path| (*path, *path)).collect(),
        )?;
        diagnostics.retain(|diagnostic| {
            known
                .get_mut(&diagnostic.fingerprint)
                .filter(|count| **count > 0)
                .map(|count| *count -= 1)
                .is_none()
        });
        let is_asked = |code: &str| {
            params.get("rules").is_none_or(|rules| {
                strings(rules).any(|rule| {
                    code == rule || code.split_once('/').is_some_and(|(_, own)| own == rule)
                })
            })
        };
        diagnostics.retain(|diagnostic| is_asked(&diagnostic.code));
        for diagnostic in &mut diagnostics {
            diagnostic.introduced = is_compared.then_some(true);
        }
        let asked = Extent {
            scope,
            diagnostic_sources: vec![self.name()],
            rules: strings(&params["rules"]).map(str::to_owned).collect(),
            comparison,
        };
        Ok(json!(Assessment {
            status: ResultStatus::Complete,
            diagnostics,
            coverage: Coverage::whole(asked),
            valid_as_of: ValidAsOf {
                baseline: self.baseline.clone(),
                changeset_digest: Some(wire::digest(changeset)),
                blobs: self.copy.read.iter().cloned().collect(),
            },
            provider: self.provider(Family::Check),
            timing: Timing {
                elapsed_ms: started.elapsed().into()
            },
            cache: Cache::Disabled,
        }))
    }
}

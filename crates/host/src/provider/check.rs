//! Asks a provider to assess a change.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use lanelog_asp::inner::{CheckOffer, Evaluate};
use lanelog_asp::{CallSite, Comparison};
use lanelog_engine::provider::languages::rules_for;
use lanelog_events::{Enrolment, Family, Protocol, Question, Reply, RepoPath};
use lanelog_system::files::native;
use serde::Deserialize;
use serde_json::{Value, json};

use super::stand_in::{self, DEPENDENCIES};
use super::wire::{encode_blob, items};
use super::{Exchange, Providers, opcore};
use crate::Result;

fn path_of(value: &Value) -> RepoPath {
    RepoPath::new(value["path"].as_str().unwrap_or_default())
}

fn old_name(change: &Value) -> &Value {
    change.get("from").unwrap_or(&change["path"])
}

/// A change that leaves a file as it was, or a new one empty.
fn undone(change: &Value) -> Value {
    match change.get("before") {
        Some(before) => {
            json!({ "path": old_name(change), "kind": "modify", "before": before, "after": before })
        }
        None => json!({ "path": change["path"], "kind": "create", "after": encode_blob(b"") }),
    }
}

impl Exchange<'_, '_> {
    /// The one request in which the two dialects differ.
    fn evaluation<'c>(
        &self,
        enrolment: &Enrolment,
        changeset: &'c Value,
        impacted: &[RepoPath],
    ) -> Evaluate<'c> {
        let offer =
            CheckOffer::deserialize(self.connection.capability(Family::Check)).unwrap_or_default();
        let changes = items(&changeset["changes"]);
        let written = Vec::from_iter(
            changes
                .clone()
                .filter(|change| change["kind"] != "delete")
                .map(path_of),
        );
        let impacted = Vec::from_iter(
            impacted
                .iter()
                .filter(|path| self.window.cap.allows(path))
                .cloned(),
        );
        let rules = rules_for(enrolment, written.iter().chain(&impacted))
            .unwrap_or(enrolment.rules.clone());
        let rules = Some(rules).filter(|rules| !rules.is_empty());
        let request = Evaluate {
            changeset,
            scope: offer.scope(changes.map(path_of).collect(), impacted),
            comparison: offer.comparison(self.window.shown.comparison),
            rules,
            checks: None,
            call_site: None,
        };
        match enrolment.protocol {
            Protocol::Current => request,
            Protocol::Legacy => Evaluate {
                comparison: Comparison::All,
                checks: request.rules,
                rules: None,
                call_site: Some(CallSite::Gate),
                ..request
            },
        }
    }

    /// An `asp/0.1` provider cannot compare, so it is asked again about the files as they were.
    /// If that fails, all that it has found stands.
    fn drop_what_was_there(
        &mut self,
        enrolment: &Enrolment,
        changeset: &Value,
        result: &mut Value,
    ) {
        let cited: HashSet<&Value> = items(&result["diagnostics"])
            .map(|found| &found["location"]["path"])
            .collect();
        // One with no path is about the project's settings, which any of its files brings in.
        let is_all_cited = cited.contains(&Value::Null);
        let is_needed = |change: &&Value| match change["kind"].as_str() {
            Some("delete") => false,
            Some("create") => {
                is_all_cited && rules_for(enrolment, [&path_of(change)].into_iter()).is_some()
            }
            _ => is_all_cited || cited.contains(&change["path"]),
        };
        let earlier = Vec::from_iter(items(&changeset["changes"]).filter(is_needed));
        if earlier.is_empty() {
            return;
        }
        let as_it_was = json!({
            "baseline": changeset["baseline"],
            "changes": Vec::from_iter(earlier.iter().map(|change| undone(change))),
        });
        // The first answer names only the blobs that were read for it.
        let served = std::mem::take(&mut self.window.served);
        let request = json!(self.evaluation(enrolment, &as_it_was, &[]));
        let before = self.request("check/evaluate", request).unwrap_or_default();
        self.window.served = served;

        let mut new_names = HashMap::from([(&Value::Null, &Value::Null)]);
        let existed = earlier.iter().filter(|change| change["before"].is_string());
        new_names.extend(existed.map(|change| (old_name(change), &change["path"])));
        let likeness = |path: &Value, found: &Value| {
            json!([path, found["code"], found["severity"], found["message"]])
        };
        let mut known: HashMap<Value, usize> = HashMap::new();
        for found in items(&before["diagnostics"]) {
            if let Some(path) = new_names.get(&found["location"]["path"]) {
                *known.entry(likeness(path, found)).or_default() += 1;
            }
        }
        if let Some(diagnostics) = result["diagnostics"].as_array_mut() {
            diagnostics.retain(|found| {
                match known.get_mut(&likeness(&found["location"]["path"], found)) {
                    Some(count) if *count > 0 => {
                        *count -= 1;
                        false
                    }
                    _ => true,
                }
            });
        }
    }
}

impl Providers<'_> {
    pub(super) fn evaluate(
        &self,
        exchange: &mut Exchange,
        enrolment: &Enrolment,
        impacted: &[RepoPath],
    ) -> Result<Reply> {
        let changeset = exchange.window.changeset()?;
        let request = exchange.evaluation(enrolment, &changeset, impacted);
        let is_compared = request.comparison == Comparison::Introduced;
        let is_legacy = enrolment.protocol == Protocol::Legacy;
        if is_legacy {
            stand_in::furnish(
                &exchange.connection.root,
                &self.workspace.repo,
                enrolment,
                &exchange.window,
            )?;
        }
        let mut result = match exchange.request("check/evaluate", json!(request)) {
            Ok(result) => result,
            Err(failure) => return self.read_failure(failure),
        };
        if is_legacy && result.is_object() {
            opcore::drop_idle_gaps(&mut result);
            opcore::count_lines_from_zero(&mut result);
            if exchange.window.shown.comparison == Comparison::Introduced {
                exchange.drop_what_was_there(enrolment, &changeset, &mut result);
            }
            self.excuse_installed_packages(enrolment, &mut result);
        }
        let payload = self.read_diagnostics(&result, is_compared, &exchange.window)?;
        self.read_result(
            &result,
            Question::Check,
            Some(&changeset),
            &mut exchange.window,
            payload,
        )
    }

    /// It cannot follow an import into a workspace's package, or any but the root's dependencies.
    /// That is no fault of the change, though what uses the import has then gone unchecked.
    fn excuse_installed_packages(&self, enrolment: &Enrolment, result: &mut Value) {
        let readable = stand_in::dependencies(&self.workspace.repo, enrolment);
        let root = &self.workspace.repo.root;
        for diagnostic in result["diagnostics"].as_array_mut().into_iter().flatten() {
            let Some(package) = opcore::missing_package(diagnostic) else {
                continue;
            };
            let file = native(&path_of(&diagnostic["location"]));
            let mut places = file
                .ancestors()
                .skip(1)
                .map(|folder| root.join(folder).join(DEPENDENCIES).join(&package));
            let is_hidden = |place: &PathBuf| {
                let is_readable = |real: &PathBuf| {
                    readable
                        .as_ref()
                        .is_some_and(|folder| place.starts_with(folder) && real.starts_with(folder))
                };
                place.canonicalize().is_ok_and(|real| !is_readable(&real))
            };
            if places
                .find(|place| place.exists())
                .as_ref()
                .is_some_and(is_hidden)
            {
                diagnostic["severity"] = "warning".into();
                diagnostic["message"] = format!("`{package}` is installed where the provider cannot read it, so its uses were not checked").into();
            }
        }
    }
}

//! Finds the packages of a project, and drafts its first `lanelog.toml` from what they run.

mod cargo;
mod check;
mod folder;
mod go;
mod jvm;
mod node;
mod package;
mod python;

use std::collections::BTreeSet;

use check::Check;
use folder::{Folder, Project};
use lanelog_events::text;
use lanelog_system::git::Repo;
use package::Package;

use crate::Result;
use crate::config::MANIFEST_FILE;

const OPENING: &str = "\
# What lanelog checks besides secrets. `lanelog schema config` lists every key.
# Checks run when an agent ends a turn, and at `final`: `lanelog gate --base main`.
# At a turn's end, a `budgeted` check that takes longer than `gate.turn_budget` runs `related`.
";

const NO_CHECKS: &str = "
# [[checks]]
# name = \"test\"
# command = [\"make\", \"test\"]
# budgeted = true
";

const CLOSING: &str = "
# When the old tests disagree with a change, no policy approves it without you.
[cross_check]
ask = true

# [[scanners]]
# name = \"gitleaks\"

# [[ignore]]
# paths = [\"tests/fixtures/**\"]
# reason = \"made-up keys\"

# [record]
# prompts = false
";

const NAMES_SHOWN: usize = 12;

#[derive(Default)]
pub(super) struct Draft {
    /// The checks' part of the file.
    tables: String,
    /// Of the checks that will run.
    names: Vec<String>,
    /// What the project has that got no check, a sentence each.
    pub left_out: Vec<String>,
    has_manifest: bool,
}

impl Draft {
    pub fn of(repo: &Repo) -> Result<Self> {
        let mut draft = Self {
            has_manifest: repo.root.join(MANIFEST_FILE).exists(),
            ..Self::default()
        };
        if draft.has_manifest {
            return Ok(draft);
        }
        let project = Project::read(repo)?;
        let ecosystems = [
            cargo::packages,
            node::packages,
            python::packages,
            go::packages,
            jvm::packages,
        ];
        let packages: Vec<Package> = ecosystems.iter().flat_map(|find| find(&project)).collect();
        let mut taken = BTreeSet::new();
        for package in &packages {
            for check in &package.checks {
                let name = unused_name(&package.name_for(check, &packages), &mut taken);
                draft.add(name, check, package, &packages);
            }
            let place = package.folder.in_words();
            let sentence = |reason: &String| text::line(&format!("{place}{reason}"), 400);
            draft.left_out.extend(package.left_out.iter().map(sentence));
        }
        Ok(draft)
    }

    fn add(&mut self, name: String, check: &Check, package: &Package, all: &[Package]) {
        let table = check.table(&name, package.folder, &package.paths_for(check, all));
        self.tables += "\n";
        let Some(obstacle) = check.obstacle else {
            self.tables += &table;
            return self.names.push(name);
        };
        self.tables += &format!("# Left out, since {obstacle}.\n");
        self.tables
            .extend(table.lines().map(|line| format!("# {line}\n")));
        self.left_out.push(format!(
            "The check {name}, since {obstacle}. It is in lanelog.toml as a comment."
        ));
    }

    pub fn text(&self) -> String {
        let is_bare = self.tables.is_empty() && !self.has_manifest;
        let checks = if is_bare { NO_CHECKS } else { &self.tables };
        [OPENING, checks, CLOSING].concat()
    }

    pub fn summary(&self) -> String {
        if self.has_manifest {
            format!("the checks stay in {MANIFEST_FILE}")
        } else if !self.names.is_empty() {
            format!("checks: {}", text::sample(&self.names, NAMES_SHOWN))
        } else if self.left_out.is_empty() {
            "no checks: this kind of project was not recognised".to_owned()
        } else {
            "no checks".to_owned()
        }
    }

    pub fn next_step(&self) -> &'static str {
        if self.names.is_empty() && !self.has_manifest {
            "Add your checks to lanelog.toml, and commit it. Secrets are gated without any."
        } else {
            "Look over lanelog.toml and commit it."
        }
    }
}

fn unused_name(wanted: &str, taken: &mut BTreeSet<String>) -> String {
    let mut name = wanted.to_owned();
    let mut number = 1;
    while !taken.insert(name.clone()) {
        number += 1;
        name = format!("{wanted}-{number}");
    }
    name
}

/// The words of a command that needs no quoting.
fn words(command: &str) -> Vec<String> {
    command.split_whitespace().map(str::to_owned).collect()
}

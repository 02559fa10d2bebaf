//! Policy as a workspace finds it: the person's file, and what the repository adds.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use lanelog_events::{
    Body, Change, Enrolment, Fact, ProviderPolicy, RepoPath, Settings, SourceName, text,
};
use lanelog_system::files::{decode, read_settings};
use lanelog_system::git::Objects;
use serde_json::Value;

use super::Workspace;
use crate::config::{
    InternalSharePolicy, Policies, default_policy_file, read_policy, read_share_policy,
};
use crate::{Error, ErrorCode, Result};

const REQUIREMENTS_FILE: &str = ".asp/asp.json";

/// The file can only add requirements, so nothing else in it is read.
fn requirements(text: &str) -> std::result::Result<Vec<String>, String> {
    let file: Value = serde_json::from_str(text)
        .map_err(|error| format!("{REQUIREMENTS_FILE} is not valid JSON: {error}"))?;
    match &file["gates"]["gate"]["requiredRequirements"] {
        names
            if file.is_object()
                && (names.is_null()
                    || names
                        .as_array()
                        .is_some_and(|names| names.iter().all(Value::is_string))) =>
        {
            Ok(names
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str)
                .map(|name| text::line(name, 100))
                .collect())
        }
        _ => Err(format!(
            "{REQUIREMENTS_FILE}: `gates.gate.requiredRequirements` must be an array of names"
        )),
    }
}

impl Workspace {
    /// Whoever can change the working tree could change a file inside it.
    pub fn policy_file(&self) -> Result<PathBuf> {
        let homeless = || {
            Error::new(ErrorCode::Config, "there is no home folder for the policy")
                .hint("set HOME, or name a file with --policy")
        };
        let file = self
            .named_policy_file
            .clone()
            .or_else(default_policy_file)
            .ok_or_else(homeless)?;
        let folder = file
            .ancestors()
            .skip(1)
            .find_map(|folder| folder.canonicalize().ok());
        let mut places = folder.into_iter().chain(file.canonicalize());
        if places.any(|real| {
            real.starts_with(&self.repo.root) || real.starts_with(self.repo.main_checkout())
        }) {
            Err(Error::new(
                ErrorCode::Config,
                format!(
                    "the policy file {} is inside the working tree, where an agent could change it",
                    file.display()
                ),
            )
            .hint("move it outside, and name it with --policy or LANELOG_POLICY"))
        } else {
            Ok(file)
        }
    }

    /// No file is no policy.
    fn read_from_policy<T: Default>(&self, read: fn(&Path) -> Result<T>) -> Result<T> {
        match self
            .named_policy_file
            .clone()
            .or_else(default_policy_file)
            .filter(|file| file.exists())
        {
            Some(_) => read(&self.policy_file()?),
            None => Ok(T::default()),
        }
    }

    pub fn policy(&self) -> Result<Policies> {
        self.read_from_policy(read_policy)
    }

    pub fn share_policy(&self) -> Result<InternalSharePolicy> {
        self.read_from_policy(read_share_policy)
    }

    /// What a grant names this repository by.
    pub fn repository_name(&self) -> String {
        self.repo.common_dir.to_string_lossy().into_owned()
    }

    pub fn provider_ids(&self) -> Vec<SourceName> {
        let policy = self.policy().unwrap_or_default();
        policy.providers.into_keys().collect()
    }

    /// As it is recorded: without the grants of other repositories, and with any secret in a
    /// command redacted.
    pub fn provider_policy(&self) -> Result<ProviderPolicy> {
        let Policies {
            digest,
            mut providers,
            ..
        } = self.policy()?;
        let repository = self.repository_name();
        for enrolment in providers.values_mut() {
            enrolment.grants.retain(|grant| {
                grant
                    .repository
                    .as_ref()
                    .is_none_or(|granted| *granted == repository)
            });
            self.redactor.study(enrolment.command.join("\n").as_bytes());
            for word in enrolment.command.iter_mut() {
                *word = self.redactor.redact(word);
            }
        }
        Ok(ProviderPolicy {
            digest,
            repository,
            providers,
            required: Vec::new(),
            problem: None,
        })
    }

    pub fn restored(&self, recorded: &Enrolment) -> Enrolment {
        let command = recorded
            .command
            .iter()
            .map(|word| self.redactor.restore(word).unwrap_or(word.clone()))
            .collect();
        Enrolment {
            command,
            ..recorded.clone()
        }
    }

    /// A gate that a person starts stops at once for what a hook could only call unverified.
    pub fn check_policy(&self, settings: &Settings) -> Result<()> {
        let providers = self.policy()?.providers;
        settings
            .scanners
            .iter()
            .find(|scanner| providers.contains_key(&scanner.name))
            .map_or(Ok(()), |scanner| {
                Err(Error::new(
                    ErrorCode::Config,
                    format!(
                        "the scanner `{}` has the id of a provider, which is that provider's own",
                        scanner.name
                    ),
                )
                .hint(format!(
                    "rename or remove the scanner, or run `lanelog provider remove {}`",
                    scanner.name
                )))
            })
    }

    /// What `.asp/asp.json` requires in the working tree, or why that cannot be told.
    pub fn requirements(&self) -> std::result::Result<Vec<String>, String> {
        read_settings(&self.repo.root.join(REQUIREMENTS_FILE))
            .map_err(|error| error.message)?
            .map_or(Ok(Vec::new()), |text| requirements(&text))
    }

    /// `None` when there is nothing to say.
    /// A change that drops a requirement is still judged by it.
    pub fn observe_policy(&self, change: &Change) -> Option<Body> {
        let path = RepoPath::new(REQUIREMENTS_FILE);
        let is_changed = change
            .files
            .iter()
            .any(|file| file.path == path || file.renamed_from.as_ref() == Some(&path));
        let before = change
            .base
            .as_ref()
            .filter(|_| is_changed)
            .and_then(|base| {
                Objects::new(&self.repo)
                    .bytes(format!("{base}:{REQUIREMENTS_FILE}").as_bytes())
                    .ok()?
            });
        let before = before
            .and_then(|bytes| requirements(&decode(&bytes)).ok())
            .unwrap_or_default();
        let now = self.requirements();
        let mut policy = self
            .provider_policy()
            .unwrap_or_else(|error| ProviderPolicy {
                problem: Some(error.message),
                ..ProviderPolicy::default()
            });
        policy.problem = policy
            .problem
            .or(now.clone().err())
            .map(|problem| self.redactor.line(&problem, 400));
        policy.required = Vec::from_iter(BTreeSet::from_iter(
            before
                .iter()
                .chain(now.iter().flatten())
                .map(|name| self.redactor.redact(name)),
        ));
        let is_empty =
            policy.providers.is_empty() && policy.required.is_empty() && policy.problem.is_none();
        (!is_empty).then(|| Body::PolicyObserved(Fact::new(policy)))
    }
}

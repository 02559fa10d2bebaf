//! `provider add`, `grant` and the rest: what a person writes into policy, and how it stands.

use std::path::PathBuf;

use lanelog_engine::PathMatcher;
use lanelog_engine::provider::authority::{enrolled, skew};
use lanelog_engine::provider::cap::EVERYTHING;
use lanelog_events::{
    Body, CallSite, Enrolment, Family, Grant, Millis, PolicyChange, PolicyChangeRequested,
    Protocol, ProviderFault, SourceName, text,
};
use lanelog_system::process::Limit;
use schemars::JsonSchema;
use serde::Serialize;

use super::adapter::{ADAPTER_COMMAND, Tool};
use super::connection::{Connection, RequestFailure};
use super::launch::{OWN_PROGRAM, integrity};
use super::resolve::resolve;
use super::wire::strings;
use super::{ProviderHandle, Providers, ShownTree, opcore};
use crate::{Error, ErrorCode, Result};

const DEFAULT_TIMEOUT: Millis = Millis(30_000);
const DEFAULT_MEMORY_MIB: u32 = 1024;

/// An ordinary tool, to be put behind the adapter.
#[derive(Clone, Copy)]
pub enum Adapted {
    Sarif,
    Formatter,
}

/// A provider as a person describes it. What is absent has a default, or comes from its handshake.
#[derive(Default)]
pub struct Candidate {
    /// Empty for a preset.
    pub command: Vec<String>,
    pub adapted: Option<Adapted>,
    pub read: Vec<String>,
    pub mounts: Vec<PathBuf>,
    pub protocol: Option<Protocol>,
    pub rules: Vec<String>,
    pub timeout: Option<Millis>,
    pub memory_mib: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Ok,
    Refused,
    Quarantined,
}

#[derive(Serialize, JsonSchema)]
pub struct ProviderStatus {
    pub id: SourceName,
    pub status: Standing,
    pub detail: Option<String>,
    pub failures: u32,
    /// The call-sites at which it may block in this repository.
    pub blocks_at: Vec<CallSite>,
    #[serde(flatten)]
    pub enrolment: Enrolment,
}

fn usage(problem: impl std::fmt::Display, hint: &str) -> Error {
    Error::new(ErrorCode::Usage, problem).hint(hint)
}

impl Providers<'_> {
    /// Its terms, before it has said who it is.
    pub(super) fn draft(&self, id: &str, candidate: &Candidate) -> Result<Enrolment> {
        let tool = match (candidate.adapted, &candidate.command[..]) {
            (None, []) if id == opcore::ID => None,
            (None, []) => Some(Tool::preset(id).ok_or_else(|| {
                usage(
                    format!("`{}` needs a command", text::line(id, 64)),
                    "give it after `--`; only opcore, ruff, rustfmt and ast-grep need none",
                )
            })?),
            (Some(_), []) => {
                return Err(usage(
                    "the tool's command is missing",
                    "give it after `--`, with {files} for the files",
                ));
            }
            (Some(Adapted::Sarif), _) => Some(Tool::Sarif),
            (Some(Adapted::Formatter), _) => Some(Tool::Formatter),
            (None, _) => None,
        };
        let mut resolved = match &candidate.command[..] {
            [] if id == opcore::ID => resolve(&opcore::command())?,
            [] => resolve(&[id.to_owned()])?,
            typed => resolve(typed)?,
        };
        resolved.mounts.extend(
            resolved
                .packages
                .into_iter()
                .filter(|folder| !self.would_expose(folder)),
        );
        resolved.command.splice(
            ..0,
            tool.iter()
                .flat_map(|tool| [OWN_PROGRAM, ADAPTER_COMMAND, tool.name()])
                .map(str::to_owned),
        );
        for mount in &candidate.mounts {
            resolved.mounts.push(
                mount
                    .canonicalize()
                    .map_err(Error::io(mount))?
                    .to_string_lossy()
                    .into_owned(),
            );
        }
        let mut read = if candidate.read.is_empty() {
            tool.map(Tool::files).unwrap_or_default()
        } else {
            candidate.read.clone()
        };
        if read.iter().all(|glob| glob.starts_with('!')) {
            read.insert(0, EVERYTHING.to_owned());
        }
        PathMatcher::check(&read)
            .map_err(|problem| usage(problem, "give a pattern such as src/** or '!secrets/**'"))?;
        let enrolment = Enrolment {
            identity: String::new(),
            version: String::new(),
            digest: integrity(&resolved.command),
            protocol: candidate.protocol.unwrap_or(Protocol::Current),
            families: Vec::new(),
            command: resolved.command,
            read,
            mounts: resolved.mounts,
            verbs: Vec::new(),
            rules: candidate.rules.clone(),
            timeout_ms: candidate.timeout.unwrap_or(DEFAULT_TIMEOUT),
            memory_mib: candidate.memory_mib.unwrap_or(DEFAULT_MEMORY_MIB),
            config_digest: None,
            conforms: false,
            quarantined: false,
            releases: 0,
            grants: Vec::new(),
            processors: None,
            reads_dependencies: false,
        };
        self.exposure(&enrolment).map_or(Ok(enrolment), |problem| {
            Err(usage(
                problem,
                "keep the provider and its runtime outside the repository; it gets files through \
                 --read",
            ))
        })
    }

    /// Has it say who it is. This is the one place where the older dialect may be chosen.
    pub(super) fn introduce(
        &self,
        enrolment: &mut Enrolment,
        is_protocol_open: bool,
    ) -> std::result::Result<(), RequestFailure> {
        let greet =
            |protocol: Protocol| -> std::result::Result<(Protocol, Connection), RequestFailure> {
                let mut connection = self.launch(enrolment)?;
                connection.initialize(
                    protocol.word(),
                    &ShownTree::at(None, None).baseline,
                    &Limit::new(enrolment.timeout_ms, None),
                )?;
                Ok((protocol, connection))
            };
        let (protocol, connection) = match greet(enrolment.protocol) {
            Err(refused @ RequestFailure::Fault(ProviderFault::Incompatible, _))
                if is_protocol_open =>
            {
                greet(Protocol::Legacy).or(Err(refused))?
            }
            greeted => greeted?,
        };
        let is_offered = |family: &Family| {
            !connection.capability(*family).is_null()
                || strings(&connection.hello["capabilityFamilies"])
                    .any(|word| word == family.word())
        };
        let inspect = connection.capability(Family::Inspect);
        let verbs = strings(&inspect["verbs"])
            .chain(strings(&inspect["query"]))
            .map(|verb| verb.rsplit('/').next().unwrap_or(verb));
        enrolment.verbs = verbs
            .filter(|verb| text::is_id(verb))
            .take(50)
            .map(str::to_owned)
            .collect();
        enrolment.families = Family::ALL.iter().copied().filter(is_offered).collect();
        (enrolment.identity, enrolment.version) = connection
            .greeting()
            .map(|greeting| (greeting.name, greeting.version))
            .unwrap_or_default();
        enrolment.protocol = protocol;
        // Asked for all of its rules, such a provider gives up at the first that needs a toolchain.
        if protocol == Protocol::Legacy {
            opcore::equip(enrolment, &connection.capability(Family::Check)["rules"]);
            let python = opcore::python_folders(enrolment).into_iter();
            enrolment
                .mounts
                .extend(python.filter(|folder| !self.would_expose(folder)));
        }
        if enrolment.families.is_empty() {
            Err(RequestFailure::Fault(
                ProviderFault::Malformed,
                "it offers none of inspect, check and edit".to_owned(),
            ))
        } else {
            Ok(())
        }
    }
}

impl ProviderHandle<'_> {
    /// Has the engine allow a change, on record, and then writes it.
    /// `edit` gets the entry that there is.
    fn change_policy(
        &mut self,
        id: &str,
        change: PolicyChange,
        edit: impl FnOnce(&Self, Option<Enrolment>) -> Result<Option<Enrolment>>,
    ) -> Result<()> {
        let provider = SourceName::new(&self.workspace.redactor.line(id, 100));
        let before = self.workspace.provider_policy()?;
        let scanners = self
            .workspace
            .settings_or_problem()
            .scanners
            .iter()
            .map(|scanner| scanner.name.clone())
            .collect();
        self.gate.recorder.command(
            self.workspace,
            Body::PolicyChangeRequested(PolicyChangeRequested {
                actor: self.workspace.actor.clone(),
                provider: provider.clone(),
                change,
                scanners,
            }),
        )?;
        if change != PolicyChange::Add && !before.providers.contains_key(&provider) {
            return Err(Error::new(
                ErrorCode::NotFound,
                format!("no provider `{provider}` has been added"),
            )
            .hint("`lanelog provider list` lists them"));
        }
        // The recorded form has its secrets redacted, so the entry is taken from the file.
        let entry = edit(self, self.workspace.policy()?.providers.remove(&provider))?;
        crate::config::write_enrolment(&self.workspace.policy_file()?, &provider, entry.as_ref())
    }

    /// Authority is given to one digest, so another starts without grants.
    /// Returns those that it lost.
    pub fn add_provider(&mut self, id: &str, candidate: &Candidate) -> Result<Vec<Grant>> {
        let mut lost = Vec::new();
        self.change_policy(id, PolicyChange::Add, |host, earlier| {
            let mut enrolment = host.providers.draft(id, candidate)?;
            host.providers
                .introduce(&mut enrolment, candidate.protocol.is_none())
                .map_err(|failure| {
                    Error::new(
                        ErrorCode::Provider,
                        format!(
                            "`{id}` was not added: {}",
                            host.workspace.redactor.line(&failure.detail(), 400)
                        ),
                    )
                    .hint(
                        "it runs in a sandbox, where --mount adds what it must read; `lanelog \
                         provider test -- COMMAND` says more",
                    )
                })?;
            if let Some(earlier) = earlier {
                enrolment.releases = earlier.releases;
                enrolment.processors = earlier.processors;
                *(if earlier.digest == enrolment.digest {
                    &mut enrolment.grants
                } else {
                    &mut lost
                }) = earlier.grants;
            }
            Ok(Some(enrolment))
        })?;
        Ok(lost)
    }

    fn amend(
        &mut self,
        id: &str,
        change: PolicyChange,
        amend: impl FnOnce(&mut Enrolment) -> Result<()>,
    ) -> Result<()> {
        self.change_policy(id, change, |_, entry| {
            entry
                .map(|mut entry| amend(&mut entry).map(|()| entry))
                .transpose()
        })
    }

    /// With `grant.repository` absent, it holds everywhere.
    pub fn grant_provider(&mut self, id: &str, grant: Grant) -> Result<()> {
        self.amend(id, PolicyChange::Grant, |entry| {
            if !entry.families.contains(&Family::Check) {
                return Err(usage(
                    format!("`{id}` offers no check"),
                    "only a check can block; inspect and edit need no grant",
                ));
            }
            entry.grants.retain(|given| {
                (&given.requirement, &given.repository) != (&grant.requirement, &grant.repository)
            });
            entry.grants.push(grant);
            Ok(())
        })
    }

    /// Takes back the grants that hold in this repository: all of them, or those for one
    /// requirement.
    pub fn revoke_provider(
        &mut self,
        id: &str,
        requirement: Option<&str>,
        everywhere: bool,
    ) -> Result<()> {
        let here = self.workspace.repository_name();
        self.amend(id, PolicyChange::Revoke, |entry| {
            let holds = |grant: &Grant| {
                everywhere
                    || grant
                        .repository
                        .as_ref()
                        .is_none_or(|repository| *repository == here)
            };
            entry.grants.retain(|grant| {
                !holds(grant) || requirement.is_some_and(|name| name != grant.requirement)
            });
            Ok(())
        })
    }

    pub fn quarantine_provider(&mut self, id: &str) -> Result<()> {
        self.amend(id, PolicyChange::Quarantine, |entry| {
            entry.quarantined = true;
            Ok(())
        })
    }

    pub fn release_provider(&mut self, id: &str) -> Result<()> {
        self.amend(id, PolicyChange::Release, |entry| {
            entry.quarantined = false;
            entry.releases = entry.releases.wrapping_add(1);
            Ok(())
        })
    }

    pub(super) fn vouch_for_provider(&mut self, id: &str, conforms: bool) -> Result<()> {
        self.amend(id, PolicyChange::Vouch, |entry| {
            entry.conforms = conforms;
            Ok(())
        })
    }

    pub fn remove_provider(&mut self, id: &str) -> Result<()> {
        self.change_policy(id, PolicyChange::Remove, |_, _| Ok(None))
    }

    /// How each stands, without starting any.
    pub fn providers(&mut self) -> Result<Vec<ProviderStatus>> {
        let policy = self.workspace.provider_policy()?;
        let repository = self.gate.recorder.read_repository()?;
        let status = |provider: lanelog_engine::provider::authority::Enrolled| {
            let enrolment = self.workspace.restored(provider.enrolment);
            let refusal = skew(&enrolment, Some(integrity(&enrolment.command)), None)
                .or(lanelog_system::sandbox::obstacle_to_providers().map(str::to_owned))
                .or(self.providers.exposure(&enrolment));
            let (status, detail) = match (provider.quarantine(&repository), refusal) {
                (cause @ Some(_), _) => (Standing::Quarantined, cause),
                (_, cause @ Some(_)) => (Standing::Refused, cause),
                _ => (Standing::Ok, None),
            };
            let blocks_at = CallSite::ALL
                .iter()
                .copied()
                .filter(|at| provider.grants(Some(*at)).next().is_some())
                .collect();
            ProviderStatus {
                id: provider.id.clone(),
                status,
                detail,
                failures: provider.failures(&repository),
                blocks_at,
                enrolment: provider.enrolment.clone(),
            }
        };
        Ok(enrolled(&policy).map(status).collect())
    }
}

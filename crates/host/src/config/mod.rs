//! A repository's configuration: `lanelog.toml`, and `.laneward/project.json` as it is.

mod candidate;
mod file;
mod manifest;
mod plan;
mod policy;
mod presets;
mod prices;
mod run;
mod share;
mod toml_parts;

use std::path::Path;

pub use file::ConfigFile;
use lanelog_events::{CleanRunSpec, Key, Oid, Settings};
use lanelog_scan::secrets::Redactor;
use lanelog_system::files::{LARGEST_SETTINGS, OnDisk, decode, read_settings};
use lanelog_system::git::{Objects, Repo};
pub use plan::{LaneEntry, PlanFile};
pub(crate) use policy::read_share_policy;
pub use policy::{InternalSharePolicy, Policies, PolicyFile, internal_read_prices, read_policy};
pub(crate) use policy::{default_policy_file, write_enrolment};
pub(crate) use presets::{DIR_PLACEHOLDER, custom as custom_scanner, preset};
pub use prices::InternalPrices;
pub(crate) use run::RunSettings;
pub(crate) use share::{SharedEntry, update_shared_mark};

use crate::{Error, ErrorCode, Result};

pub const CONFIG_FILE: &str = "lanelog.toml";
pub const MANIFEST_FILE: &str = ".laneward/project.json";

/// The text of the two files, either of which may be absent.
#[derive(Default, PartialEq)]
pub struct ConfigTexts {
    /// What to call the TOML file in an error.
    name: String,
    config: Option<String>,
    manifest: Option<String>,
}

impl ConfigTexts {
    pub fn in_tree(root: &Path) -> Result<Self> {
        let config = read_settings(&root.join(CONFIG_FILE))?;
        let manifest = read_settings(&root.join(MANIFEST_FILE))?;
        Ok(Self {
            name: CONFIG_FILE.to_owned(),
            config,
            manifest,
        })
    }

    pub(crate) fn in_commit(repo: &Repo, commit: &Oid) -> Result<Self> {
        let mut objects = Objects::new(repo);
        let mut read = |path: &str| match objects.read(format!("{commit}:{path}").as_bytes())? {
            OnDisk::Missing | OnDisk::Folder => Ok(None),
            OnDisk::File { bytes, .. } if bytes.len() as u64 <= LARGEST_SETTINGS => {
                Ok(Some(decode(&bytes)))
            }
            _ => {
                let problem = format!("{path} at {} is larger than 8 MiB", commit.short());
                Err(Error::new(ErrorCode::Config, problem).hint("commit a smaller one"))
            }
        };
        let name = format!("{CONFIG_FILE} at {}", commit.short());
        Ok(Self {
            name,
            config: read(CONFIG_FILE)?,
            manifest: read(MANIFEST_FILE)?,
        })
    }

    /// One file by itself, as for a what-if. It is a manifest if its name ends in `.json`.
    pub fn in_file(path: &Path) -> Result<Self> {
        let missing = || {
            Error::new(
                ErrorCode::Config,
                format!("{} does not exist", path.display()),
            )
        };
        let name = path.display().to_string();
        let text = Some(read_settings(path)?.ok_or_else(missing)?);
        Ok(if name.ends_with(".json") {
            Self {
                name,
                config: None,
                manifest: text,
            }
        } else {
            Self {
                name,
                config: text,
                manifest: None,
            }
        })
    }

    fn refusal(&self, problem: String) -> Error {
        Error::new(ErrorCode::Config, format!("{}: {problem}", self.name))
            .hint("fix the file; `lanelog schema config` describes it")
    }

    fn file(&self) -> Result<ConfigFile> {
        Ok(self
            .config
            .as_deref()
            .map(ConfigFile::parse)
            .transpose()
            .map_err(|problem| self.refusal(problem))?
            .unwrap_or_default())
    }

    pub(crate) fn run_settings(&self) -> Result<RunSettings> {
        self.file()?
            .run_settings()
            .map_err(|problem| self.refusal(problem))
    }

    fn manifest(&self) -> Option<std::result::Result<manifest::Manifest, String>> {
        self.manifest.as_deref().map(|text| {
            manifest::Manifest::parse(text).map_err(|problem| format!("{MANIFEST_FILE}: {problem}"))
        })
    }

    /// The file that declares the checks, if any does.
    pub(crate) fn checks_file(&self) -> Result<Option<&'static str>> {
        Ok(if self.file()?.has("checks") {
            Some(CONFIG_FILE)
        } else {
            self.manifest.as_ref().map(|_| MANIFEST_FILE)
        })
    }

    /// `None` if there is no such section, and else the section or what is wrong with it.
    pub(crate) fn clean_run(&self) -> Result<Option<std::result::Result<CleanRunSpec, String>>> {
        let in_manifest = || {
            self.manifest()?
                .and_then(|manifest| manifest.clean_run())
                .transpose()
        };
        Ok(self
            .file()?
            .clean_run
            .map(Ok)
            .or_else(in_manifest)
            .map(|section| section?.validate()))
    }

    /// The section, or why it is of no use.
    pub(crate) fn reader(&self) -> Result<std::result::Result<candidate::ReaderSection, String>> {
        let in_manifest = || {
            self.manifest()?
                .and_then(|manifest| manifest.section("reader", &["test_paths", "agent"]))
                .transpose()
        };
        let section = self
            .file()?
            .reader
            .map(Ok)
            .or_else(in_manifest)
            .unwrap_or(Err("no `reader.test_paths` is configured".to_owned()));
        let is_usable = |section: &candidate::ReaderSection| {
            !section.test_paths.is_empty()
                && section
                    .test_paths
                    .iter()
                    .all(|path| !path.trim().is_empty())
        };
        Ok(section.and_then(|section| {
            Some(section)
                .filter(is_usable)
                .ok_or("`reader.test_paths` must be a non-empty array of paths".to_owned())
        }))
    }

    /// Validates both files. A broken manifest is no error here: it makes the checks unrunnable.
    ///
    /// Without a key, as for a bundle, shared marks cannot be tied to their lines.
    pub fn settings(&self, key: Option<&Key>) -> Result<Settings> {
        let refuse = |problem| self.refusal(problem);
        let file = self.file()?;
        let manifest = self.manifest.as_deref().map(manifest::Manifest::parse);
        let doubled = manifest
            .iter()
            .flatten()
            .flat_map(|manifest| manifest.sections())
            .find(|section| file.has(section));
        if let Some(section) = doubled {
            return Err(refuse(format!(
                "`{section}` is set in {MANIFEST_FILE} too; keep it in one of the two files"
            )));
        }
        let mut settings = file
            .into_settings(self.config.as_deref().unwrap_or_default(), key)
            .map_err(refuse)?;
        match manifest.map(|manifest| manifest?.checks()) {
            Some(Ok(checks)) => settings.checks.extend(checks),
            Some(Err(problem)) => {
                settings.checks_problem = Some(format!("{MANIFEST_FILE}: {problem}"))
            }
            None => {}
        }
        Ok(settings)
    }

    /// The settings as a gate would record them, for comparing with those that one did.
    pub fn recorded_settings(&self, key: &Key) -> Result<Settings> {
        self.redacted_settings(key, &Redactor::new(key.clone()))
    }

    /// The settings as they are recorded: with any secret in them replaced, to be restored when a
    /// command runs.
    pub(crate) fn redacted_settings(&self, key: &Key, redactor: &Redactor) -> Result<Settings> {
        for text in self.config.iter().chain(&self.manifest) {
            redactor.study(text.as_bytes());
        }
        let redact_error = |error: Error| Error {
            message: redactor.line(&error.message, 1000),
            ..error
        };
        let mut settings = self.settings(Some(key)).map_err(redact_error)?;
        let Settings {
            checks,
            checks_problem,
            scanners,
            exemptions,
            worktree,
            ..
        } = &mut settings;
        let commands = checks.iter_mut().flat_map(|check| {
            check
                .command
                .iter_mut()
                .chain(&mut check.related)
                .chain(check.env.values_mut())
        });
        let commands = commands.chain(scanners.iter_mut().flat_map(|scanner| &mut scanner.command));
        let commands = commands.chain(
            worktree
                .setup
                .iter_mut()
                .chain(&mut worktree.teardown)
                .chain(worktree.env.values_mut()),
        );
        for text in commands {
            *text = redactor.redact(text);
        }
        let reasons = exemptions
            .ignores
            .iter_mut()
            .map(|ignore| &mut ignore.reason);
        let reasons = reasons.chain(exemptions.marks.iter_mut().map(|mark| &mut mark.reason));
        for text in reasons.chain([checks_problem]).flatten() {
            *text = redactor.line(text, 1000);
        }
        Ok(settings)
    }
}

/// A bare number is the usual slip, and "expected a string" would not say what to write.
fn length_of_time<'de, D: serde::Deserializer<'de>>(
    value: D,
) -> std::result::Result<Option<String>, D::Error> {
    serde::Deserialize::deserialize(value).map_err(|_| {
        serde::de::Error::custom("expected a length of time in quotes, such as \"30s\" or \"20m\"")
    })
}

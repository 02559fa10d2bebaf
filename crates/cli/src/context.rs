//! Finds what a command works on: a worktree with its store, or a record to read.

use std::io::Read;
use std::path::{Path, PathBuf};

use lanelog_events::ActorKind;
use lanelog_events::store::Store;
use lanelog_host::client::Client;
use lanelog_host::run::LONGEST_TEXT;
use lanelog_host::{Error, ErrorCode, Host, Options, Repo, Result};

use lanelog_team::{PulledCopy, Records, Team};

use crate::output::{Format, Output};
use crate::reader::Reader;
use crate::render::Progress;

pub struct Context {
    /// Absolute.
    pub store: Option<PathBuf>,
    pub policy: Option<PathBuf>,
    /// The folder before `-C`.
    pub started_in: PathBuf,
    format: Format,
}

impl Context {
    /// Like git, it changes folder first, so other paths are relative to `-C`.
    pub fn enter(
        directory: Option<&Path>,
        store: Option<PathBuf>,
        policy: Option<PathBuf>,
        format: Format,
    ) -> Result<Self> {
        let started_in = std::env::current_dir().unwrap_or("/".into());
        if let Some(directory) = directory {
            std::env::set_current_dir(directory).map_err(Error::io(directory))?;
        }
        Ok(Self {
            store: named_path(store, "LANELOG_STORE")?,
            policy: named_path(policy, "LANELOG_POLICY")?,
            started_in,
            format,
        })
    }

    /// A teammate's copy is read like any other store.
    pub fn of_clone(self, clone: Option<&str>) -> Result<Self> {
        let Some(clone) = clone else {
            return Ok(self);
        };
        let store = Some(self.records()?.into_copy(clone)?.folder().to_owned());
        Ok(Self { store, ..self })
    }

    #[cfg(test)]
    pub fn of_record(store: PathBuf) -> Self {
        Self {
            store: Some(store),
            policy: None,
            started_in: PathBuf::new(),
            format: Format::Text,
        }
    }

    pub fn options(&self, actor: Option<ActorKind>) -> Result<Options> {
        if let Some(file) = self.store.as_ref().filter(|store| store.is_file()) {
            let message = format!(
                "{} is a file, and this command writes to a store",
                file.display()
            );
            return Err(Error::new(ErrorCode::Usage, message)
                .hint("a bundle can only be read; leave --store out, or name a folder"));
        }
        if self.store.as_deref().is_some_and(PulledCopy::is_at) {
            return Err(
                Error::new(ErrorCode::Usage, "a teammate's record can only be read")
                    .hint("leave --clone out"),
            );
        }
        let keeper = std::env::current_exe().map_err(Error::io(Path::new("the lanelog binary")))?;
        Ok(Options {
            directory: ".".into(),
            store: self.store.clone(),
            policy: self.policy.clone(),
            keeper,
            actor,
            will_gate: false,
        })
    }

    /// Under `jsonl`, the events of its commands are printed as they happen.
    pub fn client(&self) -> Result<Client> {
        let host = Host::open(self.options(None)?)?;
        Ok(Client::internal_from(self.observed(host, None)))
    }

    /// It prints nothing. With no actor, it acts as whoever started this process.
    pub fn quiet_client(&self, actor: Option<ActorKind>) -> Result<Client> {
        Host::open(self.options(actor)?).map(Client::internal_from)
    }

    pub fn gating_client(&self, progress: &Progress) -> Result<Client> {
        self.gating_host(progress).map(Client::internal_from)
    }

    pub fn gating_host(&self, progress: &Progress) -> Result<Host> {
        let host = Host::open(Options {
            will_gate: true,
            ..self.options(None)?
        })?;
        Ok(self.observed(host, Some(progress.clone())))
    }

    fn observed(&self, mut host: Host, progress: Option<Progress>) -> Host {
        let mut lines = (self.format == Format::Jsonl).then(|| Output::new(Format::Jsonl));
        host.observe(move |record, event| {
            if let Some(progress) = &progress {
                progress.follow(event);
            }
            if let Some(lines) = &mut lines {
                // A fact that cannot be loaded is printed as its digest.
                let _ = record.load(&event.body);
                lines.json(event);
                lines.flush();
            }
        });
        host
    }

    pub fn reader(&self) -> Result<Reader> {
        if let Some(path) = &self.store {
            return Reader::at(path);
        }
        let repo = Repo::discover(Path::new("."))?;
        Ok(Reader::Store(Store::at(repo.own_store())))
    }

    pub fn team(&self) -> Result<Team> {
        Ok(Team::new(
            &Repo::discover(Path::new("."))?,
            self.reader()?.store()?.clone(),
        ))
    }

    pub fn records(&self) -> Result<Records> {
        Records::of(self.reader()?.store()?)
    }

    /// This clone's record if it knows the name, and else a teammate's that does.
    pub fn reader_of_session(&self, name: &str) -> Result<Reader> {
        let own = self.reader()?;
        let is_unknown = own
            .session(name)
            .is_err_and(|error| error.code == ErrorCode::NotFound);
        if !is_unknown || name == "last" {
            return Ok(own);
        }
        let mut others = own.teammates()?.into_iter();
        Ok(others
            .find(|other| other.session(name).is_ok())
            .unwrap_or(own))
    }
}

/// The absolute path that a flag names, or else a variable.
fn named_path(flag: Option<PathBuf>, variable: &str) -> Result<Option<PathBuf>> {
    match flag.or_else(|| std::env::var_os(variable).map(PathBuf::from)) {
        Some(path) if !path.as_os_str().is_empty() => {
            Ok(Some(std::path::absolute(&path).map_err(Error::io(&path))?))
        }
        _ => Ok(None),
    }
}

/// An argument, or for `-` what standard input holds.
pub fn text_argument(argument: String) -> Result<String> {
    if argument != "-" {
        return Ok(argument);
    }
    let mut bytes = Vec::new();
    std::io::stdin()
        .take(LONGEST_TEXT as u64 + 4)
        .read_to_end(&mut bytes)
        .map_err(Error::io(Path::new("standard input")))?;
    Ok(lanelog_host::decode(&bytes))
}

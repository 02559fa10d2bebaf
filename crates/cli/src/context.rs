//! Finds what a command works on: a worktree with its store, or a record to read.

use std::path::{Path, PathBuf};

use lanelog_events::store::{Record, Store};
use lanelog_events::{ActorKind, RepoPath, Seq, SessionId, text};
use lanelog_host::{Error, ErrorCode, Host, Options, Repo, Result};
use lanelog_projections::{APPROVALS, Page, SessionSpan, Views, typed};
use lanelog_replay::bundle::{Bundle, BundleError};

use crate::args::Cli;
use crate::desk::OpenApproval;
use crate::gate::Progress;
use crate::output::{Format, Output};

pub struct Context {
    /// Absolute.
    pub store: Option<PathBuf>,
    pub policy: Option<PathBuf>,
    /// The folder before `-C`.
    pub started_in: PathBuf,
    format: Format,
}

/// A record to read.
pub enum Source {
    Store(Store),
    Bundle(Bundle),
}

impl Context {
    /// Like git, it changes folder first, so other paths are relative to `-C`.
    pub fn enter(cli: &Cli) -> Result<Self> {
        let started_in = std::env::current_dir().unwrap_or("/".into());
        if let Some(directory) = &cli.directory {
            std::env::set_current_dir(directory).map_err(Error::io(directory))?;
        }
        let named = |flag: &Option<PathBuf>, variable| {
            let path = flag
                .clone()
                .or_else(|| std::env::var_os(variable).map(PathBuf::from))
                .filter(|path| !path.as_os_str().is_empty());
            path.map(|path| std::path::absolute(&path).map_err(Error::io(&path)))
                .transpose()
        };
        Ok(Self {
            store: named(&cli.store, "LANELOG_STORE")?,
            policy: named(&cli.policy, "LANELOG_POLICY")?,
            started_in,
            format: cli.output,
        })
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

    /// Under `jsonl`, the host's events are printed as they happen.
    pub fn host(&self) -> Result<Host> {
        self.observed(Host::open(self.options(None)?)?, None)
    }

    pub fn gating_host(&self, progress: &Progress) -> Result<Host> {
        self.observed(
            Host::open(Options {
                will_gate: true,
                ..self.options(None)?
            })?,
            Some(progress.clone()),
        )
    }

    fn observed(&self, mut host: Host, progress: Option<Progress>) -> Result<Host> {
        let mut lines = (self.format == Format::Jsonl).then(|| Output::new(Format::Jsonl));
        host.observe(move |record, event| {
            progress.iter().for_each(|progress| progress.follow(event));
            if let Some(lines) = &mut lines {
                // A fact that cannot be loaded is printed as its digest.
                let _ = record.load(&event.body);
                lines.json(event);
                lines.flush();
            }
        });
        Ok(host)
    }

    pub fn source(&self) -> Result<Source> {
        match &self.store {
            None => Ok(Source::Store(Store::at(
                Repo::discover(Path::new("."))?.own_store(),
            ))),
            Some(path) => Source::at(path),
        }
    }
}

/// A path as the person typed it, from the repository's root. Outside one it is taken to be from the root already.
pub fn repo_path(typed: &str) -> Result<RepoPath> {
    let from_root = || {
        let path = std::env::current_dir().ok()?.join(typed);
        let relative = lanelog_host::inside(
            path.strip_prefix(Repo::discover(Path::new(".")).ok()?.root)
                .ok()?
                .to_str()?,
        )?;
        path.symlink_metadata().is_ok().then_some(relative)
    };
    from_root()
        .or_else(|| lanelog_host::inside(typed))
        .ok_or_else(|| {
            Error::new(
                ErrorCode::Usage,
                format!("`{}` is outside the repository", text::escape(typed)),
            )
            .hint("give the path from the repository's root")
        })
}

pub fn bundle_error(path: &Path) -> impl FnOnce(BundleError) -> Error {
    move |error| {
        Error::new(ErrorCode::BadBundle, format!("{}: {error}", path.display()))
            .hint("a bundle is what `lanelog export` writes; export it again")
    }
}

impl Source {
    pub fn at(path: &Path) -> Result<Self> {
        match path.metadata().map_err(Error::io(path))?.is_dir() {
            true if !path.join("log").exists()
                && path.read_dir().map_err(Error::io(path))?.next().is_some() =>
            {
                Err(Error::new(
                    ErrorCode::NotFound,
                    format!("{} is not a store: it has no log", path.display()),
                )
                .hint(
                    "name a store's folder or one bundle; only `show --commit` reads a folder of \
                     bundles",
                ))
            }
            true => Ok(Self::Store(Store::at(path))),
            false => Bundle::open(path)
                .map(Self::Bundle)
                .map_err(bundle_error(path)),
        }
    }

    pub fn record(&self) -> &dyn Record {
        match self {
            Self::Store(store) => store,
            Self::Bundle(bundle) => bundle,
        }
    }

    pub fn store(&self) -> Result<&Store> {
        match self {
            Self::Store(store) => Ok(store),
            Self::Bundle(_) => Err(Error::new(
                ErrorCode::Usage,
                "this command needs a store, not a bundle",
            )
            .hint("leave --store out, or name a folder")),
        }
    }

    /// The views as they were at an event, or else as they are.
    pub fn views(&self, at: Option<Seq>) -> Views<'_> {
        match (self, at) {
            (Self::Store(store), None) => Views::of_store(store),
            _ => Views::in_memory(self.record(), at.unwrap_or(Seq::END)),
        }
    }

    /// A session by its id, its lane, a unique beginning of its id, or `last`.
    pub fn session(&self, name: &str) -> Result<SessionSpan> {
        let mut views = self.views(None);
        let not_found = |message: String, hint| Error::new(ErrorCode::NotFound, message).hint(hint);
        let prefix = match name {
            "last" => {
                let last = self
                    .record()
                    .only_session()
                    .map_or_else(|| views.last_session(), |only| Ok(Some(only)))?;
                last.ok_or_else(|| {
                    not_found(
                        "no conversation, and no gate besides git's, has been recorded yet"
                            .to_owned(),
                        "run `lanelog gate`, or `lanelog init` and then your agent",
                    )
                })?
                .to_string()
            }
            _ if views
                .sessions_like(name)?
                .iter()
                .any(|session| session.id.to_string() == name) =>
            {
                name.to_owned()
            }
            _ => views
                .lane(name)?
                .and_then(|lane| lane.session)
                .map_or(name.to_owned(), |own| own.to_string()),
        };
        match views.sessions_like(&prefix)?[..] {
            [session] if !prefix.is_empty() => Ok(session),
            [] | [_] => Err(not_found(
                format!("no session has the id `{}`", text::line(name, 80)),
                "`lanelog view sessions` lists them",
            )),
            ref several => {
                let message = format!(
                    "`{prefix}` could be {}",
                    text::sample(&Vec::from_iter(several.iter().map(|session| session.id)), 4)
                );
                Err(Error::new(ErrorCode::AmbiguousId, message).hint("give more of the id"))
            }
        }
    }

    /// An approval's id and its session, by a unique beginning of the first.
    pub fn approval(&self, prefix: &str) -> Result<(String, SessionId)> {
        // An approval names the very work that was read. A lane's name would fit later work too.
        if let Some(open) = self
            .views(None)
            .lane(prefix)?
            .and_then(|lane| lane.approval)
            .filter(|open| open.to_string() != prefix)
        {
            return Err(Error::new(
                ErrorCode::NotFound,
                format!("`{prefix}` is a lane, not an approval"),
            )
            .hint(format!(
                "its open approval is {open}; `lanelog lane diff {prefix}` shows the work"
            )));
        }
        let rows: Vec<OpenApproval> = typed(self.views(None).page(
            &APPROVALS,
            "?1 != '' AND id >= ?1 AND id < ?1 || '~'",
            &[prefix],
            Page::newest(2),
        )?);
        let (code, problem) = match &rows[..] {
            [row] => return Ok((row.id.to_string(), row.session)),
            [] => (ErrorCode::NotFound, "no approval has"),
            _ => (ErrorCode::AmbiguousId, "several approvals have"),
        };
        Err(Error::new(
            code,
            format!("{problem} the id `{}`", text::line(prefix, 80)),
        )
        .hint("`lanelog approvals` lists the open ones"))
    }

    /// One event, with its facts loaded.
    pub fn event(&self, seq: Seq) -> Result<lanelog_events::Event> {
        let missing = || {
            Error::new(
                ErrorCode::NotFound,
                format!("this record has no event #{seq}"),
            )
            .hint("`lanelog log` lists the events")
        };
        self.record().event(seq)?.ok_or_else(missing)
    }
}

//! Reads a record, whether it is a store, a bundle or a teammate's, and finds in it what a person names.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use lanelog_events::store::{Query, Record, Store};
use lanelog_events::{
    ActorKind, Answer, ApprovalId, Artifact, Envelope, Event, RepoPath, Seq, SessionId, TextRef,
    Verdict, text,
};
use lanelog_host::client::EventStream;
use lanelog_host::{Error, ErrorCode, Repo, Result};
use lanelog_projections::internal::{ApprovalRow, Queries};
use lanelog_projections::{LaneRow, PlanRow, SessionRow, SessionSpan, Views};
use lanelog_replay::bundle::{Bundle, BundleError};
use lanelog_replay::explain::{Explained, Explanation, Happening, of_finding, of_path};
use lanelog_team::{PulledCopy, Records, Teammate};
use serde::Serialize;

pub enum Reader {
    Store(Store),
    Bundle(Bundle),
    /// A teammate's.
    Pulled(Box<PulledCopy>),
}

/// How a session stands, from the views.
#[derive(Serialize)]
pub struct SessionOverview {
    #[serde(flatten)]
    pub row: SessionRow,
    /// Its newest delivery's event.
    pub delivery: Option<Seq>,
    pub approval: Option<OpenApproval>,
    /// The newest work or plan that it asked approval for.
    pub diff: Option<TextRef>,
    pub envelope: Option<Envelope>,
}

#[derive(Clone, Serialize)]
pub struct OpenApproval {
    pub id: ApprovalId,
    pub session: SessionId,
    pub verdict: Option<Verdict>,
    pub summary: Option<String>,
    pub decisions: Vec<Answer>,
    pub artifact: Artifact,
    pub answerable_by: Vec<ActorKind>,
}

impl OpenApproval {
    /// Whether to approve it accepts work that has not passed, or the loss of a person's own.
    pub fn calls_for_second_thought(&self) -> bool {
        self.verdict != Some(Verdict::Pass) || !self.artifact.undone.is_empty()
    }
}

impl From<ApprovalRow> for OpenApproval {
    fn from(row: ApprovalRow) -> Self {
        Self {
            id: row.id,
            session: row.session,
            verdict: row.verdict,
            summary: row.summary,
            decisions: row.decisions,
            artifact: row.artifact,
            answerable_by: row.answerable_by,
        }
    }
}

pub fn bundle_error(path: &Path) -> impl FnOnce(BundleError) -> Error {
    move |error| {
        Error::new(ErrorCode::BadBundle, format!("{}: {error}", path.display()))
            .hint("a bundle is what `lanelog export` writes; export it again")
    }
}

/// A path as the person typed it, from the repository's root. Outside a repository it is taken to
/// be from the root already.
pub fn repo_path(typed: &str) -> Result<RepoPath> {
    let from_root = || {
        let path = std::env::current_dir().ok()?.join(typed);
        let root = Repo::discover(Path::new(".")).ok()?.root;
        let relative = lanelog_host::inside(path.strip_prefix(root).ok()?.to_str()?)?;
        path.symlink_metadata().is_ok().then_some(relative)
    };
    let outside = || {
        let message = format!("`{}` is outside the repository", text::escape(typed));
        Error::new(ErrorCode::Usage, message).hint("give the path from the repository's root")
    };
    from_root()
        .or_else(|| lanelog_host::inside(typed))
        .ok_or_else(outside)
}

/// Like [`repo_path`], for a file that may have been deleted. `None` for the whole repository.
pub fn deleted_or_present_path(typed: &str) -> Result<Option<RepoPath>> {
    let root = Repo::discover(Path::new("."))?.root;
    let place = std::env::current_dir()
        .map_err(Error::io(Path::new(".")))?
        .join(typed);
    if place.canonicalize().is_ok_and(|real| real == root) {
        return Ok(None);
    }
    let relative = place.strip_prefix(&root).ok().and_then(Path::to_str);
    repo_path(
        relative
            .and_then(lanelog_host::inside)
            .as_ref()
            .map_or(typed, RepoPath::as_str),
    )
    .map(Some)
}

/// `FILE:LINE` as its two parts, unless a file has that very name.
pub fn split_line(typed: &str) -> (&str, Option<usize>) {
    let numbered = typed
        .rsplit_once(':')
        .and_then(|(file, line)| Some((file, line.parse().ok()?)));
    match numbered.filter(|_| !Path::new(typed).exists()) {
        Some((file, line)) => (file, Some(line)),
        None => (typed, None),
    }
}

/// Outside a repository nothing can be said of that.
fn is_missing(path: &RepoPath) -> bool {
    let repo = Repo::discover(Path::new("."));
    repo.is_ok_and(|repo| {
        repo.root
            .join(OsStr::from_bytes(&path.to_bytes()))
            .symlink_metadata()
            .is_err()
    })
}

fn not_found(message: String, hint: &str) -> Error {
    Error::new(ErrorCode::NotFound, message).hint(hint)
}

impl Reader {
    pub fn at(path: &Path) -> Result<Self> {
        if !path.metadata().map_err(Error::io(path))?.is_dir() {
            let bundle = Bundle::open(path).map_err(bundle_error(path))?;
            return Ok(Self::Bundle(bundle));
        }
        if PulledCopy::is_at(path) {
            return Ok(Self::Pulled(Box::new(PulledCopy::open(path)?)));
        }
        if !path.join("log").exists() && path.read_dir().map_err(Error::io(path))?.next().is_some()
        {
            return Err(not_found(
                format!("{} is not a store: it has no log", path.display()),
                "name a store's folder or one bundle; only `show --commit` reads a folder of \
                 bundles",
            ));
        }
        Ok(Self::Store(Store::at(path)))
    }

    pub fn record(&self) -> &dyn Record {
        match self {
            Self::Store(store) => store,
            Self::Bundle(bundle) => bundle,
            Self::Pulled(copy) => &**copy,
        }
    }

    pub fn store(&self) -> Result<&Store> {
        match self {
            Self::Store(store) => Ok(store),
            Self::Pulled(_) => Err(Error::new(
                ErrorCode::Usage,
                "this command needs a store, not a teammate's record",
            )
            .hint("leave --clone out")),
            Self::Bundle(_) => {
                let message = "this command needs a store, not a bundle";
                let hint = "leave --store out, or name a folder";
                Err(Error::new(ErrorCode::Usage, message).hint(hint))
            }
        }
    }

    pub fn teammate(&self) -> Option<&Teammate> {
        match self {
            Self::Pulled(copy) => Some(&copy.about.teammate),
            Self::Store(_) | Self::Bundle(_) => None,
        }
    }

    /// The records that were pulled into this one's store.
    pub fn teammates(&self) -> Result<Vec<Self>> {
        let Self::Store(store) = self else {
            return Ok(Vec::new());
        };
        let copies = Records::of(store)?.copies.into_iter();
        Ok(copies.map(|copy| Self::Pulled(Box::new(copy))).collect())
    }

    /// The views as they were at an event, or else as they are.
    pub fn views(&self, at: Option<Seq>) -> Views<'_> {
        match (self, at) {
            (Self::Store(store), None) => Views::of_store(store),
            (Self::Pulled(copy), None) => copy.views(),
            _ => Views::in_memory(self.record(), at.unwrap_or(Seq::END)),
        }
    }

    pub fn queries(&self) -> Queries<'_> {
        self.views(None).internal_queries()
    }

    /// A session by its id, its lane, a unique beginning of its id, or `last`.
    pub fn session(&self, name: &str) -> Result<SessionSpan> {
        let mut views = self.views(None);
        let like = if name == "last" {
            views.sessions_like(&self.last_session()?.to_string())?
        } else {
            let like = views.sessions_like(name)?;
            if let Some(exact) = like.iter().find(|span| span.id.to_string() == name) {
                return Ok(*exact);
            }
            match views.lane(name)?.and_then(|lane| lane.session) {
                Some(run) => views.sessions_like(&run.to_string())?,
                None => like,
            }
        };
        match like[..] {
            [session] if !name.is_empty() => Ok(session),
            [] | [_] => Err(not_found(
                format!("no session has the id `{}`", text::line(name, 80)),
                "`lanelog view sessions` lists them",
            )),
            _ => {
                let ids = Vec::from_iter(like.iter().map(|session| session.id));
                let message = format!("`{name}` could be {}", text::sample(&ids, 4));
                Err(Error::new(ErrorCode::AmbiguousId, message).hint("give more of the id"))
            }
        }
    }

    /// Like `session`, for a command that only a run takes. There `last` is the newest run.
    pub fn run(&self, name: &str) -> Result<SessionSpan> {
        if name == "last"
            && let Some(newest) = self.views(None).last_run()?
        {
            return self.session(&newest.to_string());
        }
        self.session(name)
    }

    fn last_session(&self) -> Result<SessionId> {
        if let Some(only) = self.record().only_session() {
            return Ok(only);
        }
        self.views(None).last_session()?.ok_or_else(|| {
            not_found(
                "nothing has been recorded yet, except perhaps the gates of git's hooks".to_owned(),
                "run `lanelog gate`, or `lanelog init` and then your agent",
            )
        })
    }

    pub fn overview(&self, name: &str) -> Result<SessionOverview> {
        let id = self.session(name)?.id;
        let mut queries = self.queries();
        let row = queries.session(id)?.ok_or_else(|| {
            let message = "this session is missing from the cache".to_owned();
            not_found(message, "run `lanelog rebuild`")
        })?;
        let approval = queries.newest_approval(id)?;
        Ok(SessionOverview {
            row,
            delivery: queries.newest_delivery(id)?.map(|delivery| delivery.seq),
            diff: approval.as_ref().map(|approval| approval.artifact.hash),
            approval: approval
                .filter(|approval| approval.resolution.is_none())
                .map(OpenApproval::from),
            envelope: queries.newest_envelope(id)?,
        })
    }

    /// An approval by a unique beginning of its id.
    pub fn approval(&self, prefix: &str) -> Result<ApprovalRow> {
        // An approval names the very work that was read. A lane's name would fit later work too.
        if let Some(lane) = self.views(None).lane(prefix)?
            && let Some(open) = lane.approval
            && open.to_string() != prefix
        {
            return Err(not_found(
                format!("`{prefix}` is a lane, not an approval"),
                &format!(
                    "its open approval is {open}; `lanelog lane diff {prefix}` shows the work"
                ),
            ));
        }
        let mut rows = self.queries().approvals_like(prefix)?;
        let id = text::line(prefix, 80);
        if rows.is_empty()
            && let Ok(run) = self.run(prefix)
            && let Some(open) = self.overview(&run.id.to_string())?.approval
        {
            return Err(not_found(
                format!("`{id}` is a run, not an approval"),
                &format!(
                    "its open approval is {}; `lanelog show {} --diff` shows the work",
                    open.id, run.id
                ),
            ));
        }
        let error = match rows.len() {
            1 => return Ok(rows.remove(0)),
            0 => Error::new(
                ErrorCode::NotFound,
                format!("no approval has the id `{id}`"),
            ),
            _ => Error::new(
                ErrorCode::AmbiguousId,
                format!("several approvals have the id `{id}`"),
            ),
        };
        Err(error.hint("`lanelog approvals` lists the open ones"))
    }

    pub fn lane(&self, id: &str) -> Result<LaneRow> {
        self.views(None).lane(id)?.ok_or_else(|| {
            let message = format!("there is no lane `{}`", text::line(id, 64));
            not_found(message, "`lanelog view lanes` lists them")
        })
    }

    pub fn plan(&self, id: &str) -> Result<PlanRow> {
        self.views(None).plan(id)?.ok_or_else(|| {
            let message = format!("there is no plan `{}`", text::line(id, 64));
            not_found(message, "`lanelog view plans` lists them")
        })
    }

    /// One event, with its facts loaded.
    pub fn event(&self, seq: Seq) -> Result<Event> {
        self.record().event(seq)?.ok_or_else(|| {
            let message = format!("this record has no event #{seq}");
            not_found(message, "`lanelog log` lists the events")
        })
    }

    /// Up to `most` of a session's events after this one. Their facts are not loaded.
    pub fn events(&self, session: &SessionRow, after: Seq, most: usize) -> Result<Vec<Event>> {
        let query = Query {
            after: Some(after.max(Seq(session.first_seq.0 - 1))),
            until: Some(session.last_seq),
            session: Some(session.id),
            types: Vec::new(),
        };
        let mut events = Vec::new();
        for event in self.record().events(query)?.take(most) {
            let event = event?;
            let is_last = event.seq == session.last_seq;
            events.push(event);
            // However much of the log lies beyond it, none of that is read.
            if is_last {
                break;
            }
        }
        Ok(events)
    }

    /// Every session's events after this one, as they come.
    pub fn follow(&self, after: Seq) -> Result<EventStream<'_>> {
        EventStream::internal_new(self.record(), None, after)
    }

    /// A session's events after this one, or else from its beginning, as they come.
    pub fn follow_session(&self, id: SessionId, after: Option<Seq>) -> Result<EventStream<'_>> {
        let after = match after {
            Some(after) => after,
            None => Seq(self.session(&id.to_string())?.first.0 - 1),
        };
        EventStream::internal_new(self.record(), Some(id), after)
    }

    /// Of a finding or a file. A name that is both a file and the beginning of an id is the file.
    pub fn explanation(&self, subject: &str, at: Option<Seq>) -> Result<Explanation> {
        let could_be_id = !subject.is_empty()
            && subject.bytes().all(|byte| byte.is_ascii_alphanumeric())
            && !Path::new(subject).exists();
        if could_be_id {
            match of_finding(self.record(), subject, None, at)? {
                Explained::One(explanation) => return Ok(*explanation),
                Explained::Candidates(ids) if ids.is_empty() => {}
                Explained::Candidates(ids) => {
                    let ids = text::list(ids.iter().take(4));
                    let message = format!("`{subject}` could be {ids}");
                    let error = Error::new(ErrorCode::AmbiguousId, message);
                    return Err(error.hint("give more of the id"));
                }
            }
        }
        let path = repo_path(split_line(subject).0)?;
        let explanation = of_path(self.record(), &path, at)?;
        let mut entries = explanation.events.iter();
        let was_never_met = entries.all(|entry| entry.what == Happening::Unchanged);
        if was_never_met && !could_be_id && matches!(self, Self::Store(_)) && is_missing(&path) {
            return Err(not_found(
                format!("there is no such path: {path}"),
                "give a file of this worktree, or a finding's id",
            ));
        }
        if was_never_met && could_be_id {
            return Err(not_found(
                format!("no finding has the id `{subject}`"),
                &format!("`lanelog view freshness` lists findings; for a file, write ./{subject}"),
            ));
        }
        Ok(explanation)
    }
}

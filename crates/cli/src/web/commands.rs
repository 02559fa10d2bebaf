//! The commands of the JSON API. `docs/clients.md` describes them.

use lanelog_events::{Answer, Digest, RepoPath, Resolution, SessionId, Timestamp, text};
use lanelog_host::client::internal::{MarkOrder, PlanUndo, RetryLane, Undo, UndoOptions, UndoPlan};
use lanelog_host::client::{Cancel, Resume, SupplyInput};
use lanelog_host::{Error, ErrorCode, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Visit, not_found};
use crate::marking;
use crate::service::Service;

const QUOTE_CHARS: usize = 200;

#[derive(Deserialize)]
struct AnswerBody {
    decision: Answer,
    feedback: Option<String>,
    #[serde(default)]
    comments: Vec<Comment>,
}

/// A reviewer's words on one line of a diff.
#[derive(Deserialize)]
struct Comment {
    path: RepoPath,
    line: u32,
    /// The line is one that the change removes, and has the number that it had.
    #[serde(default)]
    removed: bool,
    /// What the line says.
    quote: Option<String>,
    text: String,
}

#[derive(Deserialize)]
struct InputBody {
    input: String,
}

#[derive(Deserialize)]
struct MarkBody {
    /// `clear`, or a disposition.
    disposition: String,
    reason: Option<String>,
    #[serde(default)]
    share: bool,
    proposed_at: Option<Timestamp>,
    session: Option<SessionId>,
}

#[derive(Deserialize)]
struct UndoBody {
    turn: Option<u32>,
    /// The [`undo_digest`] of what the person was shown.
    shown: Option<Digest>,
}

/// Why a command that was recorded does not do what was asked.
type Warning = Option<String>;

fn unreadable(problem: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorCode::Usage,
        text::line(&format!("the body is not this command's: {problem}"), 300),
    )
    .hint("docs/clients.md describes it")
}

fn read<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_str(&lanelog_host::decode(body)).map_err(unreadable)
}

pub fn post(visit: &Visit, path: &[&str], body: &[u8]) -> Result<Value> {
    let service = visit.service()?;
    let session = |name| service.reader.session(name).map(|span| span.id);
    let mut warning = None;
    match path {
        ["approvals", id] => warning = answer(service, id, read(body)?)?,
        ["findings", id, "mark"] => warning = mark(visit, id, read(body)?)?,
        ["sessions", id, "input"] => {
            let InputBody { input } = read(body)?;
            service.send(SupplyInput::new(session(id)?, input))?;
        }
        ["sessions", id, "cancel"] => drop(service.send(Cancel::new(session(id)?))?),
        ["sessions", id, "resume"] => drop(service.send(Resume::new(session(id)?))?),
        ["sessions", id, "undo"] => undo(service, session(id)?, read(body)?)?,
        ["lanes", id, "retry"] => service.client()?.execute(RetryLane { id })?,
        _ => return Err(not_found()),
    }
    Ok(match warning {
        Some(warning) => json!({ "ok": true, "warning": warning }),
        None => json!({ "ok": true }),
    })
}

impl Comment {
    /// The quoted line is outside text, so it stays on one line of its own.
    fn for_agent(&self) -> String {
        let which = if self.removed { "removed line" } else { "line" };
        let mut words = format!("On {}, {which} {}:\n", self.path, self.line);
        if let Some(quote) = &self.quote {
            words += &format!("> {}\n", text::line(quote, QUOTE_CHARS));
        }
        words + self.text.trim()
    }
}

fn answer(service: &Service, id: &str, body: AnswerBody) -> Result<Warning> {
    let comments = body
        .comments
        .iter()
        .filter(|comment| !comment.text.trim().is_empty());
    let general = body.feedback.filter(|words| !words.trim().is_empty());
    let passages = Vec::from_iter(general.into_iter().chain(comments.map(Comment::for_agent)));
    service.answer(id, body.decision, Some(passages.join("\n\n")))?;
    let has_lapsed = service.reader.approval(id)?.resolution == Some(Resolution::Lapsed);
    let lapsed = "Nothing was approved, because the files have changed since you were asked. They \
                  are checked again, and you will be asked about them.";
    Ok(has_lapsed.then(|| lapsed.to_owned()))
}

fn mark(visit: &Visit, id: &str, body: MarkBody) -> Result<Warning> {
    let disposition = match body.disposition.as_str() {
        "clear" => None,
        word => Some(word.parse().map_err(unreadable)?),
    };
    let order = MarkOrder {
        id,
        disposition,
        reason: body.reason.as_deref().filter(|why| !why.trim().is_empty()),
        share: body.share,
        answers: body.proposed_at,
        worktree: visit.worktree_of(body.session)?,
    };
    let marked = marking::carry_out(&mut visit.client()?, order)?;
    Ok((!marked.takes_effect).then_some(marked.message))
}

/// Names what an undo would do to which files.
pub fn undo_digest(plan: &UndoPlan) -> Digest {
    Digest::of_value(&(plan.turn, &plan.files))
}

fn undo(service: &Service, session: SessionId, body: UndoBody) -> Result<()> {
    let mut client = service.client()?;
    let options = &UndoOptions {
        session: Some(session),
        turn: body.turn,
        ..UndoOptions::default()
    };
    let plan = client.execute(PlanUndo { options })?;
    let problem = if !plan.conflicts.is_empty() {
        "later edits conflict with it"
    } else if plan.files.is_empty() {
        "its files are already as they were before it"
    } else if body.shown.is_some_and(|shown| shown != undo_digest(&plan)) {
        "the files have changed since you were shown what it would do"
    } else {
        return client.execute(Undo { plan: &plan }).map(drop);
    };
    let message = format!("nothing was undone, because {problem}");
    Err(Error::new(ErrorCode::WrongStage, message)
        .hint("reload the page to see the files as they are"))
}

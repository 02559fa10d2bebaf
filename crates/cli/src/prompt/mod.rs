//! The prompt at which a run asks a person at a terminal, for `run` and for the REPL.

mod editor;

use std::collections::VecDeque;
use std::path::Path;

use editor::{Editor, waiting_input};
pub use editor::{Typed, has_keyboard};
use lanelog_events::store::{Query, Record, Store};
use lanelog_events::{Answer, Approval, Envelope, Seq, SessionId, Stage, Verdict, text};
use lanelog_host::client::internal::{Carry, Interrupt};
use lanelog_host::client::{AnswerApproval, Cancel, Client, Finish, Status, SupplyInput};
use lanelog_host::run::RunStatus;
use lanelog_host::{Error, ErrorCode, Result, is_interrupted};

use crate::follow::{Follower, alongside};
use crate::output::{Output, bold, dim};
use crate::render;

pub const HELP: &str = "Type what the agent is to do. Then: /confirm, /reject, /revise TEXT, \
                        /status, /cancel. /quit or Ctrl-D leaves.";
const DIFF_LINES: usize = 400;

pub struct Prompt<'a> {
    store: &'a Store,
    editor: Editor,
    /// Lines typed while the agent worked.
    typed_ahead: VecDeque<String>,
    has_ended: bool,
}

impl<'a> Prompt<'a> {
    pub fn new(store: &'a Store) -> Result<Self> {
        // From here on a signal is only noted, so that the terminal is left as it was found.
        is_interrupted();
        Ok(Self {
            store,
            editor: Editor::new(store.root().join("history"))?,
            typed_ahead: VecDeque::new(),
            has_ended: false,
        })
    }

    /// Whether the person has left.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Waits for a line, until this process is told to end or `is_stale` says so.
    pub fn read(
        &mut self,
        prompt: &str,
        client: &Client,
        is_stale: &(dyn Fn() -> bool + Sync),
    ) -> Typed {
        let typed = match self.typed_ahead.pop_front() {
            Some(line) => Typed::Line(line),
            None => {
                let is_wanted = || !is_interrupted() && !is_stale();
                self.editor.read(prompt, &is_wanted)
            }
        };
        match typed {
            Typed::Line(line) if !matches!(line.trim(), "/quit" | "/exit") => {
                if let Some(kept) = client.internal_host().fit_to_keep(&line) {
                    self.editor.remember(kept);
                }
                Typed::Line(line.trim().to_owned())
            }
            Typed::Line(_) | Typed::End => {
                self.has_ended = true;
                Typed::End
            }
            other => other,
        }
    }

    /// Carries a run to a closure, and asks the person whatever it asks. Any other process may
    /// answer first.
    pub fn attend(
        &mut self,
        client: &mut Client,
        session: SessionId,
        follower: &mut Follower,
        out: &mut Output,
    ) -> Result<Envelope> {
        let mut beside = client.internal_beside()?;
        let mut shown_approval = None;
        loop {
            let seen = follower.position();
            alongside(|| client.execute(Carry { session }), &mut || {
                self.while_working(&mut beside, session, out)?;
                follower.show(out)
            })?;
            let status = client.execute(Status::new(session))?;
            // A command may have come just as the work ended, and left more to do.
            if follower.position() != seen && !status.interrupted {
                continue;
            }
            let is_over = matches!(status.stage, Stage::Done | Stage::Idle) || status.interrupted;
            if is_over || self.has_ended {
                let finish = || client.execute(Finish::new(session));
                return alongside(finish, &mut || follower.show(out));
            }
            let prompt = match &status.approval {
                Some(approval) => {
                    if shown_approval != Some(approval.id) {
                        show_work(self.store, approval, out)?;
                        shown_approval = Some(approval.id);
                    }
                    "approve? "
                }
                None if status.question.is_some() => "answer> ",
                None => continue,
            };
            out.flush();
            let store = self.store;
            let outcome = match self.read(prompt, client, &|| has_moved(store, session, seen)) {
                Typed::Line(line) => obey(&line, &status, client, out),
                Typed::CtrlC => client.execute(Interrupt { session }).map(drop),
                Typed::End | Typed::Unwanted => Ok(()),
            };
            if let Err(error) = outcome {
                out.error(&error);
            }
        }
    }

    /// `/status` and `/cancel` work at once, and `/confirm` is refused: nobody has seen the work.
    /// Any other line waits for the next prompt.
    fn while_working(
        &mut self,
        client: &mut Client,
        session: SessionId,
        out: &mut Output,
    ) -> Result<()> {
        let Some(input) = waiting_input() else {
            return Ok(());
        };
        match input.trim() {
            "" if input.is_empty() => self.has_ended = true,
            line @ ("/status" | "/cancel" | "/confirm" | "/approve") => {
                let status = client.execute(Status::new(session))?;
                if let Err(error) = obey(line, &status, client, out) {
                    out.error(&error);
                }
            }
            lines => self.typed_ahead.extend(lines.lines().map(str::to_owned)),
        }
        Ok(())
    }
}

/// Whether a session has an event after this one. A log that cannot be read counts too, so that
/// the error comes to light.
fn has_moved(record: &dyn Record, session: SessionId, seen: Seq) -> bool {
    let query = Query {
        after: Some(seen),
        session: Some(session),
        ..Query::default()
    };
    match record.events(query) {
        Ok(mut later) => later.next().is_some(),
        Err(_) => true,
    }
}

fn show_work(record: &dyn Record, approval: &Approval, out: &mut Output) -> Result<()> {
    let diff = record.text(approval.artifact.hash)?.unwrap_or_default();
    out.blank();
    render::run::diff(out, &diff, DIFF_LINES);
    let verdict = approval.verdict.unwrap_or(Verdict::Unverified);
    let verdict = render::run::verdict_with(verdict, approval.summary.as_ref());
    let files = text::count(approval.artifact.files.len(), "changed file");
    out.line([
        bold(format!("\nThe verdict is {verdict}. Accept {files}?")),
        dim("  /confirm, /revise TEXT, /reject"),
    ]);
    Ok(())
}

/// A line typed during a run. Whether it fits the stage is for the engine to say.
pub fn obey(line: &str, status: &RunStatus, client: &mut Client, out: &mut Output) -> Result<()> {
    let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let session = status.session;
    let approval = status.approval.as_ref().map(|open| open.id.to_string());
    let answer = |decision| {
        AnswerApproval::new(session, approval.as_deref().unwrap_or(""), decision).feedback(rest)
    };
    match word {
        "/confirm" | "/approve" => client.execute(answer(Answer::Approve))?,
        "/reject" => client.execute(answer(Answer::Reject))?,
        "/revise" => client.execute(answer(Answer::Revise))?,
        "/cancel" => client.execute(Cancel::new(session))?,
        "/status" => {
            render::run::status(out, status);
            return Ok(());
        }
        "" | "/help" => {
            out.text(HELP);
            return Ok(());
        }
        _ if is_command(line) => {
            let message = format!("there is no command {word}");
            return Err(Error::new(ErrorCode::Usage, message).hint(HELP));
        }
        _ if approval.is_some() => {
            return Err(Error::new(ErrorCode::Usage, "an approval is open")
                .hint("answer with /confirm, /revise TEXT or /reject"));
        }
        _ => client.execute(SupplyInput::new(session, line))?,
    };
    Ok(())
}

/// A request may begin with a path, as in `/tmp is full`.
pub fn is_command(line: &str) -> bool {
    let word = line.split_whitespace().next().unwrap_or_default();
    word.strip_prefix('/')
        .is_some_and(|rest| !rest.contains('/'))
        && !Path::new(word).exists()
}

pub fn is_confirmed(question: &str, out: &mut Output) -> bool {
    out.verbatim(format!("{question} [y/N] ").as_bytes());
    out.flush();
    let mut answer = String::new();
    let _ = std::io::stdin().read_line(&mut answer);
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

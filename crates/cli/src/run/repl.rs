//! The REPL, and the prompt at which any run asks a person at a terminal.

use std::collections::VecDeque;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use lanelog_events::*;
use lanelog_host::run::{RunCommand, RunStatus};
use lanelog_host::{Error, ErrorCode, Host, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use super::args::Terms;
use super::follow::{Feed, alongside, watched};
use super::render;
use crate::context::{Context, Source};
use crate::output::{Exit, Output, bold, dim};

const HELP: &str = "Type what the agent is to do. Then: /confirm, /reject, /revise TEXT, /status, \
                    /cancel. /quit or Ctrl-D leaves.";
const DIFF_LINES: usize = 400;

/// A job in the background that reads the terminal is stopped, and its budgets with it.
pub fn has_keyboard() -> bool {
    let input = std::io::stdin();
    input.is_terminal()
        && !rustix::termios::tcgetpgrp(input).is_ok_and(|group| group != rustix::process::getpgrp())
}

enum Typed {
    Line(String),
    CtrlC,
    End,
}

pub struct Prompt {
    editor: DefaultEditor,
    history: PathBuf,
    /// Lines typed while the agent worked.
    ahead: VecDeque<String>,
    /// A command went in beside the carrier, and may have left it work just as it ended.
    has_interjected: bool,
    has_ended: bool,
}

impl Prompt {
    pub fn new(source: &Source) -> Result<Self> {
        let mut editor = DefaultEditor::new()
            .map_err(|error| Error::io(Path::new("the terminal"))(std::io::Error::other(error)))?;
        let history = source.store()?.root().join("history");
        let _ = editor.load_history(&history);
        Ok(Self {
            editor,
            history,
            ahead: VecDeque::new(),
            has_interjected: false,
            has_ended: false,
        })
    }

    fn read(&mut self, prompt: &str, host: &Host) -> Typed {
        let line = match self
            .ahead
            .pop_front()
            .map_or_else(|| self.editor.readline(prompt), Ok)
        {
            Err(ReadlineError::Interrupted) => return Typed::CtrlC,
            Ok(line) if !matches!(line.trim(), "/quit" | "/exit") => line,
            _ => {
                self.has_ended = true;
                return Typed::End;
            }
        };
        if let Some(kept) = host.fit_to_keep(&line) {
            let _ = self
                .editor
                .add_history_entry(kept)
                .and_then(|_| self.editor.append_history(&self.history));
        }
        Typed::Line(line.trim().to_owned())
    }

    /// Carries a run to a closure, and asks the person whatever it asks.
    pub fn attend(
        &mut self,
        host: &mut Host,
        session: SessionId,
        feed: &mut Feed,
        context: &Context,
        out: &mut Output,
    ) -> Result<Envelope> {
        let mut beside = Host::open(context.options(None)?)?;
        let mut shown = None;
        loop {
            alongside(
                || host.carry_run(session),
                || {
                    self.while_working(&mut beside, session, out)
                        .and(feed.show(out))
                },
            )?;
            if std::mem::take(&mut self.has_interjected) {
                continue;
            }
            let status = host.run_status(session)?;
            if matches!(status.stage, Stage::Done | Stage::Idle) || self.has_ended {
                return watched(feed, out, || host.finish_run(session));
            }
            if let Some(approval) = status
                .approval
                .as_ref()
                .filter(|approval| shown.replace(approval.id) != Some(approval.id))
            {
                out.blank();
                render::diff(
                    out,
                    &feed
                        .record
                        .text(approval.artifact.hash)?
                        .unwrap_or_default(),
                    DIFF_LINES,
                );
                let question = format!(
                    "\nThe verdict is {}. Accept {}?",
                    approval.verdict.unwrap_or(Verdict::Unverified),
                    text::count(approval.artifact.files.len(), "changed file")
                );
                out.line([bold(question), dim("  /confirm, /revise TEXT, /reject")]);
            }
            out.flush();
            let outcome = match self.read(
                if status.approval.is_some() {
                    "approve? "
                } else {
                    "answer> "
                },
                host,
            ) {
                Typed::Line(line) => obey(&line, &status, host, out),
                Typed::CtrlC => host.send(session, RunCommand::Interrupt),
                Typed::End => Ok(()),
            };
            outcome.unwrap_or_else(|error| out.error(&error));
        }
    }

    /// `/status` and `/cancel` work at once, and `/confirm` is refused: nobody has seen the work. Any other line waits for the next prompt.
    fn while_working(
        &mut self,
        host: &mut Host,
        session: SessionId,
        out: &mut Output,
    ) -> Result<()> {
        let input = std::io::stdin();
        let mut bytes = [0; 4096];
        if has_keyboard()
            && poll(
                &mut [PollFd::new(&input, PollFlags::IN)],
                Some(&Timespec::default()),
            )
            .is_ok_and(|ready| ready > 0)
        {
            let read = rustix::io::read(&input, &mut bytes).unwrap_or(0);
            match String::from_utf8_lossy(&bytes[..read]).trim() {
                "" if read == 0 => self.has_ended = true,
                line @ ("/status" | "/cancel" | "/confirm") => {
                    self.has_interjected = true;
                    obey(line, &host.run_status(session)?, host, out)
                        .unwrap_or_else(|error| out.error(&error))
                }
                lines => self.ahead.extend(lines.lines().map(str::to_owned)),
            }
        }
        Ok(())
    }
}

/// A line typed during a run. Whether it fits the stage is for the engine to say.
fn obey(line: &str, status: &RunStatus, host: &mut Host, out: &mut Output) -> Result<()> {
    let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let approval_id = status
        .approval
        .as_ref()
        .map(|approval| approval.id.to_string())
        .unwrap_or_default();
    let answer = |decision| RunCommand::Answer {
        approval_id,
        decision,
        feedback: Some(rest.to_owned()),
    };
    let command = match word {
        "/confirm" => answer(Answer::Approve),
        "/reject" => answer(Answer::Reject),
        "/revise" => answer(Answer::Revise),
        "/cancel" => RunCommand::Cancel,
        "/status" => {
            render::status(out, status);
            return Ok(());
        }
        "" | "/help" => {
            out.text(HELP);
            return Ok(());
        }
        _ if is_command(line) => {
            return Err(
                Error::new(ErrorCode::Usage, format!("there is no command {word}")).hint(HELP),
            );
        }
        _ if status.approval.is_some() => {
            return Err(Error::new(ErrorCode::Usage, "an approval is open")
                .hint("answer with /confirm, /revise TEXT or /reject"));
        }
        _ => RunCommand::SupplyInput(line.to_owned()),
    };
    host.send(status.session, command)
}

/// A request may begin with a path, as in `/tmp is full`.
fn is_command(line: &str) -> bool {
    let word = line.split_whitespace().next().unwrap_or_default();
    word.strip_prefix('/')
        .is_some_and(|rest| !rest.contains('/'))
        && !Path::new(word).exists()
}

/// Each request is a run of its own.
pub fn repl(context: &Context, out: &mut Output) -> Result<Exit> {
    let open = || Host::open(context.options(None)?);
    let mut host = open()?;
    let source = context.source()?;
    let mut prompt = Prompt::new(&source)?;
    let mut newest = None;
    out.line([bold(format!("lanelog {RELEASE}. ")), dim(HELP)]);
    while out.flush() && !prompt.has_ended {
        let Typed::Line(line) = prompt.read("> ", &host) else {
            continue;
        };
        host = open()?;
        let outcome = match (is_command(&line), newest) {
            _ if line.is_empty() => Ok(()),
            (true, None) => {
                Err(Error::new(ErrorCode::Usage, "there has been no run yet").hint(HELP))
            }
            (true, Some(session)) => host
                .run_status(session)
                .and_then(|status| obey(&line, &status, &mut host, out)),
            (false, _) => host
                .start_run(&Terms::default().options())
                .and_then(|started| {
                    newest = Some(started.session);
                    host.send(started.session, RunCommand::Submit(line))?;
                    let envelope = prompt.attend(
                        &mut host,
                        started.session,
                        &mut Feed::new(&source, started.session, None)?,
                        context,
                        out,
                    )?;
                    render::envelope(out, &envelope);
                    Ok(())
                }),
        };
        match outcome {
            Err(error) if error.code == ErrorCode::Interrupted => return Err(error),
            outcome => outcome.unwrap_or_else(|error| out.error(&error)),
        }
    }
    Ok(Exit::Passed)
}

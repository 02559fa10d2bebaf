//! The REPL. Each request is a run of its own.

use lanelog_events::{RELEASE, SessionId};
use lanelog_host::client::{Client, Status, Submit};
use lanelog_host::{Error, ErrorCode, Result};

use crate::context::Context;
use crate::follow::Follower;
use crate::output::{Exit, Output, bold, dim};
use crate::prompt::{HELP, Prompt, Typed, is_command, obey};
use crate::reader::Reader;
use crate::render;

struct Repl<'a> {
    reader: &'a Reader,
    prompt: Prompt<'a>,
    newest_run: Option<SessionId>,
}

pub fn repl(context: &Context, out: &mut Output) -> Result<Exit> {
    let mut client = context.quiet_client(None)?;
    let reader = context.reader()?;
    let mut repl = Repl {
        reader: &reader,
        prompt: Prompt::new(reader.store()?)?,
        newest_run: None,
    };
    out.line([bold(format!("lanelog {RELEASE}. ")), dim(HELP)]);
    while out.flush() && !repl.prompt.has_ended() {
        let line = match repl.prompt.read("> ", &client, &|| false) {
            Typed::Line(line) if !line.is_empty() => line,
            Typed::Unwanted => return Ok(Exit::Interrupted),
            _ => continue,
        };
        // Each line is a command of its own, and starts from the repository as it now is.
        client = context.quiet_client(None)?;
        let outcome = if is_command(&line) {
            repl.command(&line, &mut client, out)
        } else {
            repl.request(line, &mut client, out)
        };
        match outcome {
            Err(error) if error.code == ErrorCode::Interrupted => return Err(error),
            Err(error) => out.error(&error),
            Ok(()) => {}
        }
    }
    Ok(Exit::Passed)
}

impl Repl<'_> {
    fn command(&self, line: &str, client: &mut Client, out: &mut Output) -> Result<()> {
        let Some(session) = self.newest_run else {
            return Err(Error::new(ErrorCode::Usage, "there has been no run yet").hint(HELP));
        };
        let status = client.execute(Status::new(session))?;
        obey(line, &status, &mut client.internal_beside()?, out)
    }

    fn request(&mut self, line: String, client: &mut Client, out: &mut Output) -> Result<()> {
        let session = client.execute(Submit::new(line))?.session();
        self.newest_run = Some(session);
        let mut follower = Follower::new(self.reader, session, None)?;
        let envelope = self.prompt.attend(client, session, &mut follower, out)?;
        render::run::envelope(out, &envelope);
        Ok(())
    }
}

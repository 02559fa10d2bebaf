//! A git command that stays open, and answers one question after another.

use std::io::{BufReader, Write};
use std::process::{ChildStdin, ChildStdout, Stdio};

use super::{Repo, Running, failure};
use crate::Result;

pub(super) struct Dialogue {
    questions: ChildStdin,
    answers: BufReader<ChildStdout>,
    _running: Running,
}

impl Dialogue {
    /// The one in the slot, which is started if there is none.
    pub fn in_slot<'a>(
        slot: &'a mut Option<Self>,
        repo: &Repo,
        arguments: &[&str],
    ) -> Result<&'a mut Self> {
        if let Some(dialogue) = slot {
            return Ok(dialogue);
        }
        let mut command = repo.command();
        command
            .args(arguments)
            .stdin(Stdio::piped())
            .stderr(Stdio::null());
        let mut running = Running::start(&mut command)?;
        let pipes = running
            .0
            .as_mut()
            .and_then(|child| child.stdin.take().zip(child.stdout.take()));
        let (questions, answers) = pipes.expect("both were asked for");
        Ok(slot.insert(Self {
            questions,
            answers: BufReader::new(answers),
            _running: running,
        }))
    }

    pub fn ask(&mut self, question: &[u8]) -> Result<&mut BufReader<ChildStdout>> {
        self.questions.write_all(question).map_err(failure)?;
        Ok(&mut self.answers)
    }
}

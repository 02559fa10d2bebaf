//! Reads a line at the terminal, with editing and history, until it is no longer wanted.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use lanelog_host::{Error, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Signal, getpid, kill_process};
use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, tcgetattr, tcsetattr};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

const TICK: Duration = Duration::from_millis(50);

pub enum Typed {
    Line(String),
    CtrlC,
    End,
    /// The question has gone, or this process is told to end. What was half typed is dropped.
    Unwanted,
}

/// A job in the background that reads the terminal is stopped, and its budgets with it.
pub fn has_keyboard() -> bool {
    let input = std::io::stdin();
    input.is_terminal()
        && !rustix::termios::tcgetpgrp(input).is_ok_and(|group| group != rustix::process::getpgrp())
}

/// The whole lines that wait at the terminal, if any do. They are empty at the end of input.
pub fn waiting_input() -> Option<String> {
    let input = std::io::stdin();
    let mut watched = [PollFd::new(&input, PollFlags::IN)];
    if !has_keyboard() || poll(&mut watched, Some(&Timespec::default())).ok()? == 0 {
        return None;
    }
    let mut bytes = [0; 4096];
    let length = rustix::io::read(&input, &mut bytes).unwrap_or(0);
    Some(String::from_utf8_lossy(&bytes[..length]).into_owned())
}

pub struct Editor {
    editor: DefaultEditor,
    history: PathBuf,
}

impl Editor {
    pub fn new(history: PathBuf) -> Result<Self> {
        let failed = || Error::io(Path::new("the terminal"));
        let mut editor =
            DefaultEditor::new().map_err(|error| failed()(std::io::Error::other(error)))?;
        let _ = editor.load_history(&history);
        // A signal breaks a read only if it has a handler, and for a dumb terminal rustyline sets
        // none.
        signal_hook::flag::register(signal_hook::consts::SIGWINCH, Arc::default())
            .map_err(failed())?;
        Ok(Self { editor, history })
    }

    pub fn remember(&mut self, line: String) {
        if self.editor.add_history_entry(line).is_ok() {
            let _ = self.editor.append_history(&self.history);
        }
    }

    /// Another thread asks `is_wanted` again and again, and ends the reading at the first no.
    pub fn read(&mut self, prompt: &str, is_wanted: &(dyn Fn() -> bool + Sync)) -> Typed {
        let modes = tcgetattr(std::io::stdin());
        let (reading, has_returned) = mpsc::channel();
        std::thread::scope(|scope| {
            let watcher = scope.spawn(move || end_read_unless(is_wanted, &has_returned));
            let line = self.editor.readline(prompt);
            drop(reading);
            if watcher.join().unwrap_or(false) {
                if let Ok(modes) = &modes {
                    let _ = tcsetattr(std::io::stdin(), OptionalActions::Now, modes);
                }
                return Typed::Unwanted;
            }
            match line {
                Ok(line) => Typed::Line(line),
                Err(ReadlineError::Interrupted) => Typed::CtrlC,
                Err(_) => Typed::End,
            }
        })
    }
}

/// Returns whether it ended the read. The terminal's modes must then be restored.
fn end_read_unless(is_wanted: &dyn Fn() -> bool, has_returned: &Receiver<()>) -> bool {
    let mut is_ending = false;
    while has_returned.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
        is_ending = is_ending || !is_wanted();
        if is_ending {
            end_read();
        }
    }
    is_ending
}

/// rustyline has no call for this. A terminal that is set to wait for no byte gives the end of
/// input, and a harmless signal makes the read that is under way begin again. SIGINT would end it
/// too, but one that came a moment late would cancel the run.
fn end_read() {
    let Ok(mut modes) = tcgetattr(std::io::stdin()) else {
        return;
    };
    modes.local_modes.remove(LocalModes::ICANON);
    modes.special_codes[SpecialCodeIndex::VMIN] = 0;
    modes.special_codes[SpecialCodeIndex::VTIME] = 0;
    let _ = tcsetattr(std::io::stdin(), OptionalActions::Now, &modes);
    let _ = kill_process(getpid(), Signal::WINCH);
}

//! A child that lanelog talks to, a line at a time.
//! Its keeper relays the lifeline to its standard input.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Child;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use lanelog_events::{Ending, decode};

use super::{Job, Limit, Stop, is_interrupted};

const TICK: Duration = Duration::from_millis(20);
const COMPLAINT_BYTES: usize = 4096;

#[derive(Debug, PartialEq, Eq)]
pub struct LineTooLong;

/// `None` at the end of input. The rest of a line that is too long is left unread.
pub fn next_line(input: &mut impl BufRead, longest: usize) -> Option<Result<Vec<u8>, LineTooLong>> {
    let mut bytes = Vec::new();
    input
        .take(longest as u64 + 1)
        .read_until(b'\n', &mut bytes)
        .ok()
        .filter(|read| *read > 0)?;
    Some(if bytes.len() > longest && !bytes.ends_with(b"\n") {
        Err(LineTooLong)
    } else {
        Ok(bytes)
    })
}

/// Why a line could not be sent or had.
pub enum Silence {
    Ended,
    TimedOut,
    Stopped,
    LineTooLong,
}

pub struct Peer {
    keeper: Child,
    lifeline: UnixStream,
    lines: Receiver<Result<Vec<u8>, LineTooLong>>,
    complaints: Option<JoinHandle<Vec<u8>>>,
    stop: Stop,
}

impl Peer {
    pub fn start(mut job: Job, keeper: &Path, longest_line: usize) -> io::Result<Self> {
        job.orders.relays = true;
        let (keeper, lifeline, [out, mut err]) = job.start(keeper)?;
        lifeline.set_write_timeout(Some(TICK))?;
        // The channel is short, so a flood waits in the pipe and not in memory.
        let (sender, lines) = mpsc::sync_channel(2);
        std::thread::spawn(move || {
            let mut out = BufReader::new(out);
            while next_line(&mut out, longest_line).is_some_and(|line| sender.send(line).is_ok()) {}
        });
        let complaints = std::thread::spawn(move || {
            let mut first = Vec::new();
            let _ = (&mut err)
                .take(COMPLAINT_BYTES as u64)
                .read_to_end(&mut first)
                .and(io::copy(&mut err, &mut io::sink()));
            first
        });
        Ok(Self {
            keeper,
            lifeline,
            lines,
            complaints: Some(complaints),
            stop: job.stop,
        })
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.keeper.try_wait(), Ok(None))
    }

    fn may_go_on(&self, limit: &Limit) -> Result<(), Silence> {
        match () {
            () if is_interrupted() || self.stop.is_set() => Err(Silence::Stopped),
            () if limit.has_passed() => Err(Silence::TimedOut),
            () => Ok(()),
        }
    }

    pub fn send(&mut self, mut bytes: &[u8], limit: &Limit) -> Result<(), Silence> {
        while !bytes.is_empty() {
            self.may_go_on(limit)?;
            match self.lifeline.write(bytes) {
                Ok(written) => bytes = &bytes[written..],
                Err(error)
                    if matches!(
                        error.kind(),
                        io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted
                    ) => {}
                Err(_) => return Err(Silence::Ended),
            }
        }
        Ok(())
    }

    /// One try at a few bytes, also once the job has been stopped.
    pub fn send_last(&mut self, bytes: &[u8]) {
        let _ = self.lifeline.write_all(bytes);
    }

    pub fn receive(&mut self, limit: &Limit) -> Result<Vec<u8>, Silence> {
        loop {
            self.may_go_on(limit)?;
            match self.lines.recv_timeout(TICK) {
                Ok(line) => return line.map_err(|LineTooLong| Silence::LineTooLong),
                Err(RecvTimeoutError::Disconnected) => return Err(Silence::Ended),
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
    }

    /// Closes its input, and waits a moment for it to end.
    /// Returns how it did, and how its complaints began.
    pub fn close(&mut self, patience: Duration) -> Option<(Ending, String)> {
        let mut report = Vec::new();
        self.lifeline
            .shutdown(Shutdown::Write)
            .and(self.lifeline.set_read_timeout(Some(patience)))
            .ok()?;
        // Unread input makes the close a reset, after the report.
        let _ = self.lifeline.read_to_end(&mut report);
        let ending = decode(&report)?;
        Some((
            ending,
            String::from_utf8_lossy(&self.complaints.take()?.join().ok()?).into_owned(),
        ))
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.lifeline.shutdown(Shutdown::Both);
        let _ = self.keeper.wait();
    }
}

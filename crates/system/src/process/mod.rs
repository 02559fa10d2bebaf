//! The one way to start an agent, check, scanner or provider: under a keeper that ends its whole
//! tree.

mod arguments;
mod footprint;
mod keeper;
mod peer;

use std::ffi::OsString;
use std::io::{self, PipeReader, Read};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

pub use arguments::batches;
pub use footprint::end_marked;
pub use keeper::{KEEPER_COMMAND, Orders, keep};
use lanelog_events::{Ending, Millis, decode};
pub use peer::{LineTooLong, Peer, Silence, next_line};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::{Error, Result};

/// How long to wait on output before looking at the clock and for Ctrl-C.
const TICK: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 20_000_000,
};
/// How long a keeper gets to end its tree.
const GRACE: Duration = Duration::from_secs(5);

pub struct Job {
    pub arguments: Vec<OsString>,
    pub directory: PathBuf,
    /// Changes to the inherited environment. `None` removes a variable.
    pub environment: Vec<(OsString, Option<OsString>)>,
    pub limit: Limit,
    /// Standard error joins standard output, in the order written.
    pub merges_output: bool,
    pub orders: Orders,
    pub stop: Stop,
}

/// A flag that ends a job, from any thread.
#[derive(Clone, Default)]
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    pub fn set(&self, is_raised: bool) {
        self.0.store(is_raised, Ordering::Relaxed);
    }

    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// A time limit, which may span several jobs.
#[derive(Clone, Copy)]
pub struct Limit {
    pub length: Millis,
    ends: Option<Instant>,
}

impl Limit {
    /// `length` from now, or less if `deadline` comes first.
    pub fn new(length: Millis, deadline: Option<Instant>) -> Self {
        let now = Instant::now();
        let length = deadline.map_or(length, |deadline| {
            length.min(deadline.saturating_duration_since(now).into())
        });
        Self {
            length,
            ends: now.checked_add(length.duration()),
        }
    }

    pub fn has_passed(&self) -> bool {
        self.ends.is_some_and(|ends| Instant::now() >= ends)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

/// Raised by Ctrl-C, and by the other requests to end.
/// From the first look on, such a signal is only noted.
static SIGNALS: LazyLock<[Stop; 2]> = LazyLock::new(|| {
    let flags: [Stop; 2] = Default::default();
    for (signal, flag) in [
        (SIGINT, &flags[0]),
        (SIGTERM, &flags[1]),
        (SIGHUP, &flags[1]),
    ] {
        let _ = signal_hook::flag::register(signal, flag.0.clone());
    }
    flags
});

pub fn is_interrupted() -> bool {
    SIGNALS.iter().any(Stop::is_set)
}

/// Whether this process has been told to end by anything but Ctrl-C.
pub fn is_terminated() -> bool {
    SIGNALS[1].is_set()
}

/// Has all work in this process end as it does when the process is told to.
pub fn wind_down() {
    SIGNALS[1].set(true);
}

/// Whether Ctrl-C was pressed. The caller deals with it, and the process goes on.
pub fn take_ctrl_c() -> bool {
    SIGNALS[0].0.swap(false, Ordering::Relaxed)
}

impl Job {
    fn is_unwanted(&self) -> bool {
        is_interrupted() || self.stop.is_set()
    }

    /// Runs it to its end, handing over its output as it comes, and no bytes while it is silent.
    /// Only being stopped or interrupted is an error.
    pub fn run(&self, keeper: &Path, output: &mut dyn FnMut(Stream, &[u8])) -> Result<Ending> {
        tracing::debug!(program = ?self.arguments.first(), "starting");
        let ending = if self.is_unwanted() {
            Ok(Ending::NothingToRun)
        } else {
            self.supervise(keeper, output)
        };
        if self.is_unwanted() {
            return Err(Error::interrupted());
        }
        Ok(ending
            .unwrap_or_else(|error| Ending::Unrunnable(format!("could not be started: {error}"))))
    }

    /// Its keeper, the lifeline to that, and its standard output and error.
    fn start(&self, keeper: &Path) -> io::Result<(Child, UnixStream, [PipeReader; 2])> {
        // Only this process holds the near end, so its death, by any means, is seen at the far one.
        let (lifeline, far_end) = UnixStream::pair()?;
        let (out, out_writer) = io::pipe()?;
        let (err, mut err_writer) = io::pipe()?;
        if self.merges_output {
            err_writer = out_writer.try_clone()?;
        }
        let mut command = Command::new(keeper);
        command
            .arg(KEEPER_COMMAND)
            .arg(serde_json::to_string(&self.orders)?)
            .args(&self.arguments);
        for (name, value) in &self.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let child = command
            .current_dir(&self.directory)
            .stdin(OwnedFd::from(far_end))
            .stdout(out_writer)
            .stderr(err_writer)
            .spawn()?;
        Ok((child, lifeline, [out, err]))
    }

    fn supervise(
        &self,
        keeper: &Path,
        output: &mut dyn FnMut(Stream, &[u8]),
    ) -> io::Result<Ending> {
        let (mut child, lifeline, [out, err]) = self.start(keeper)?;

        let mut pipes = vec![(Stream::Out, out), (Stream::Err, err)];
        let mut cut_at: Option<Instant> = None;
        while !pump(&mut pipes, Some(&lifeline), output)?
            && cut_at.is_none_or(|at| at.elapsed() < GRACE)
        {
            output(Stream::Out, &[]);
            if cut_at.is_none() && (self.limit.has_passed() || self.is_unwanted()) {
                cut_at = Some(Instant::now());
                lifeline.shutdown(Shutdown::Write)?;
            }
        }
        // Something that escaped the keeper may hold a pipe open, so what is left is read for a
        // moment only.
        let ended = Instant::now();
        while !pipes.is_empty() && ended.elapsed() < Duration::from_millis(500) {
            pump(&mut pipes, None, output)?;
        }
        let mut report = Vec::new();
        lifeline.set_read_timeout(Some(Duration::from_secs(1)))?;
        if (&lifeline).read_to_end(&mut report).is_err() {
            child.kill()?;
        }
        child.wait()?;
        Ok(match cut_at {
            Some(_) => Ending::TimedOut(self.limit.length),
            None => decode(&report).unwrap_or(Ending::Unrunnable(
                "its keeper process was killed".to_owned(),
            )),
        })
    }
}

/// Hands over whatever output is ready. Returns whether the keeper has spoken or gone.
fn pump(
    pipes: &mut Vec<(Stream, PipeReader)>,
    lifeline: Option<&UnixStream>,
    output: &mut dyn FnMut(Stream, &[u8]),
) -> io::Result<bool> {
    let mut watched: Vec<PollFd> = pipes
        .iter()
        .map(|(_, pipe)| PollFd::new(pipe, PollFlags::IN))
        .collect();
    watched.extend(lifeline.map(|lifeline| PollFd::new(lifeline, PollFlags::IN)));
    match poll(&mut watched, Some(&TICK)) {
        Err(rustix::io::Errno::INTR) => return Ok(false),
        polled => polled?,
    };
    let ready: Vec<bool> = watched.iter().map(|fd| !fd.revents().is_empty()).collect();
    let mut ready = ready.into_iter();
    let mut buffer = [0; 64 << 10];
    pipes.retain_mut(|(stream, pipe)| {
        ready.next() == Some(false)
            || pipe.read(&mut buffer).is_ok_and(|read| {
                output(*stream, &buffer[..read]);
                read > 0
            })
    });
    Ok(ready.next() == Some(true))
}

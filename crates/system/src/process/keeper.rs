//! The keeper: a small process between lanelog and a child, which outlives lanelog just long enough
//! to end the child's tree.
//!
//! Its standard input is a socket.
//! When that closes, on a timeout or on lanelog's death, it ends the tree.
//! When the child ends first, it ends what the child left behind, and writes how the child ended.

use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use lanelog_events::{Ending, encode, text};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::footprint;
use crate::removal::remove_tree;
use crate::sandbox::Confinement;

/// The hidden first argument that makes the lanelog binary a keeper.
pub const KEEPER_COMMAND: &str = "__keep";

/// What a keeper is told besides the command.
#[derive(Default, Serialize, Deserialize)]
pub struct Orders {
    /// A folder to remove if lanelog goes away first.
    pub scratch: PathBuf,
    /// The file that is the child's standard input.
    pub input: Option<PathBuf>,
    /// What comes down the lifeline is the child's standard input, and only its full close ends the
    /// tree.
    pub relays: bool,
    pub confinement: Option<Confinement>,
}

/// Takes its orders, as JSON, and then the command.
pub fn keep(arguments: Vec<OsString>) -> std::io::Result<()> {
    let mut arguments = arguments.into_iter();
    let mut lifeline = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    let (orders, program) = arguments
        .next()
        .zip(arguments.next())
        .ok_or(std::io::ErrorKind::InvalidInput)?;
    let orders: Orders = serde_json::from_slice(orders.as_encoded_bytes())?;
    // Out of lanelog's group, so that a kill of that group leaves the keeper to clean up.
    let _ = rustix::process::setsid();
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP])?;

    let mut command = Command::new(&program);
    command.args(arguments).process_group(0).stdin(
        orders.input.map(File::open).transpose()?.map_or(
            if orders.relays {
                Stdio::piped()
            } else {
                Stdio::null()
            },
            Stdio::from,
        ),
    );
    let started = match &orders.confinement {
        Some(confinement) => confinement.around(|| command.spawn()),
        None => command.spawn(),
    };
    let ending = match started {
        Ok(mut child) => {
            let pid = Pid::from_child(&child);
            let end_child = move || {
                [
                    kill_process_group(pid, Signal::KILL),
                    kill_process(pid, Signal::KILL),
                ]
            };
            let mut watched = lifeline.try_clone()?;
            match child.stdin.take() {
                None => drop(std::thread::spawn(move || {
                    (watched.read_to_end(&mut Vec::new()), end_child())
                })),
                Some(mut input) => {
                    let guarded = lifeline.try_clone()?;
                    let memory_mib = orders
                        .confinement
                        .as_ref()
                        .and_then(|confinement| confinement.memory_mib);
                    std::thread::spawn(move || relay(&mut watched, &mut input));
                    std::thread::spawn(move || (guard(&guarded, memory_mib), end_child()));
                }
            }
            std::thread::spawn(move || (signals.forever().next(), end_child()));
            let status = child.wait()?;
            let _ = kill_process_group(pid, Signal::KILL);
            end_orphans();
            status.code().map_or(
                Ending::Signalled(status.signal().unwrap_or(0)),
                Ending::Exited,
            )
        }
        Err(error) => {
            let program = text::line(&program.to_string_lossy(), 200);
            Ending::Unrunnable(match error.kind() {
                std::io::ErrorKind::NotFound => {
                    format!("`{program}` was not found; install it, or correct the command")
                }
                _ => format!("`{program}` could not be started: {error}"),
            })
        }
    };
    if lifeline.write_all(&encode(&ending)).is_err() {
        remove_tree(&orders.scratch)?;
    }
    Ok(())
}

/// `io::copy` would splice, which holds the pipe's lock while it waits, so that the child could not
/// read.
fn relay(from: &mut impl Read, to: &mut impl Write) {
    let mut buffer = [0; 64 << 10];
    while from
        .read(&mut buffer)
        .is_ok_and(|read| read > 0 && to.write_all(&buffer[..read]).is_ok())
    {}
}

/// Returns once lanelog has let go, or the tree has outgrown its limits.
/// A child that reads nothing cannot delay that.
fn guard(lifeline: &UnixStream, memory_mib: Option<u32>) {
    let tick = Timespec {
        tv_sec: 0,
        tv_nsec: 100_000_000,
    };
    while !poll(
        &mut [PollFd::new(lifeline, PollFlags::empty())],
        Some(&tick),
    )
    .is_ok_and(|ready| ready > 0)
    {
        if memory_mib.is_some_and(footprint::exceeds) {
            return eprintln!("lanelog ended it: it went over its limit on memory or processes");
        }
    }
}

/// As a subreaper, the keeper inherits every descendant whose parent has died, however it detached
/// itself.
fn end_orphans() {
    loop {
        let children = footprint::children("self")
            .into_iter()
            .filter_map(|pid| Pid::from_raw(pid.parse().ok()?));
        let killed = children
            .filter(|pid| kill_process(*pid, Signal::KILL).is_ok())
            .count();
        if killed == 0 || rustix::process::wait(rustix::process::WaitOptions::empty()).is_err() {
            return;
        }
    }
}

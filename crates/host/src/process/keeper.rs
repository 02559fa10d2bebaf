//! The keeper: a small process between lanelog and a child, which outlives lanelog just long enough to end the child's tree.
//!
//! Its standard input is a socket. When that closes, on a timeout or on lanelog's death, it ends the tree.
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
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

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
    pub confinement: Option<Confinement>,
}

/// Takes its orders, as JSON, and then the command.
pub fn keep(mut arguments: impl Iterator<Item = OsString>) -> std::io::Result<()> {
    let mut lifeline = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    let (orders, program) = arguments.next().zip(arguments.next()).ok_or(std::io::ErrorKind::InvalidInput)?;
    let orders: Orders = serde_json::from_slice(orders.as_encoded_bytes())?;
    // Out of lanelog's group, so that a kill of that group leaves the keeper to clean up.
    let _ = rustix::process::setsid();
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP])?;

    let mut command = Command::new(&program);
    command
        .args(arguments)
        .process_group(0)
        .stdin(orders.input.map(File::open).transpose()?.map_or(Stdio::null(), Stdio::from));
    let started = match &orders.confinement {
        Some(confinement) => confinement.around(|| command.spawn()),
        None => command.spawn(),
    };
    let ending = match started {
        Ok(mut child) => {
            let pid = Pid::from_child(&child);
            let end_child = move || [kill_process_group(pid, Signal::KILL), kill_process(pid, Signal::KILL)];
            let mut watched = lifeline.try_clone()?;
            std::thread::spawn(move || (watched.read_to_end(&mut Vec::new()), end_child()));
            std::thread::spawn(move || (signals.forever().next(), end_child()));
            let status = child.wait()?;
            let _ = kill_process_group(pid, Signal::KILL);
            end_orphans();
            status.code().map_or(Ending::Signalled(status.signal().unwrap_or(0)), Ending::Exited)
        }
        Err(error) => {
            let program = text::line(&program.to_string_lossy(), 200);
            Ending::Unrunnable(match error.kind() {
                std::io::ErrorKind::NotFound => {
                    format!("`{program}` was not found; install it, or mend the command")
                }
                _ => format!("`{program}` could not be started: {error}"),
            })
        }
    };
    if lifeline.write_all(&encode(&ending)).is_err() {
        std::fs::remove_dir_all(orders.scratch)?;
    }
    Ok(())
}

/// As a subreaper, the keeper inherits every descendant whose parent has died, however it detached itself.
fn end_orphans() {
    loop {
        let tasks = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
        let children: String =
            tasks.filter_map(|task| std::fs::read_to_string(task.path().join("children")).ok()).collect();
        let children: Vec<Pid> =
            children.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)).collect();
        let killed = children.into_iter().filter(|pid| kill_process(*pid, Signal::KILL).is_ok()).count();
        if killed == 0 || rustix::process::wait(rustix::process::WaitOptions::empty()).is_err() {
            return;
        }
    }
}

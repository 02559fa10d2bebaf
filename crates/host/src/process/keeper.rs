//! The keeper: a small process between lanelog and a child, which outlives lanelog just long enough to end the child's tree.
//!
//! Its standard input is a socket. When that closes, on a timeout or on lanelog's death, it ends the tree.
//! When the child ends first, it ends what the child left behind, and writes how the child ended.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};

use lanelog_events::{Ending, encode, text};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// The hidden first argument that makes the lanelog binary a keeper.
pub const KEEPER_COMMAND: &str = "__keep";

/// Takes a scratch folder, which may be empty, and then the command.
pub fn keep(mut arguments: impl Iterator<Item = OsString>) -> std::io::Result<()> {
    let mut lifeline = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    let (scratch, program) =
        arguments.next().zip(arguments.next()).ok_or(std::io::ErrorKind::InvalidInput)?;
    // Out of lanelog's group, so that a kill of that group leaves the keeper to clean up.
    let _ = rustix::process::setsid();
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP])?;

    let ending = match Command::new(&program).args(arguments).stdin(Stdio::null()).process_group(0).spawn() {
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
    if lifeline.write_all(&encode(&ending)).is_err() && !scratch.is_empty() {
        std::fs::remove_dir_all(scratch)?;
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

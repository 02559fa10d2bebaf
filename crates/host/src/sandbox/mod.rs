//! The sandbox: Landlock, seccomp and resource limits, with no outside program and no need for root.

mod grants;
#[cfg(target_os = "linux")]
mod linux;

use std::io;
use std::path::PathBuf;

use lanelog_events::{SandboxAbility, SandboxMode, SandboxReport, SandboxSettings};
#[cfg(target_os = "linux")]
use linux::{abilities, restrict};
use rustix::process::{Resource, Rlimit, setrlimit};
use serde::{Deserialize, Serialize};

#[cfg(not(target_os = "linux"))]
fn abilities() -> Vec<SandboxAbility> {
    Vec::new()
}

#[cfg(not(target_os = "linux"))]
fn restrict(_: &Confinement) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// What a confined process may do. It can read everything.
#[derive(Clone, Serialize, Deserialize)]
pub struct Confinement {
    writable: Vec<PathBuf>,
    network: bool,
    memory_mib: Option<u32>,
}

impl Confinement {
    /// Calls `start` on a thread that is confined for good, so that what it starts is too, and the caller is not.
    pub fn around<T: Send>(&self, start: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        // These hold for the whole process, which is only a keeper.
        let memory = self.memory_mib.map(|mib| (Resource::Data, u64::from(mib) << 20));
        for (resource, limit) in [(Resource::Core, 0)].into_iter().chain(memory) {
            setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) })?;
        }
        let confined = || {
            restrict(self)
                .map_err(|error| io::Error::other(format!("the sandbox failed: {error}")))
                .and_then(|()| start())
        };
        std::thread::scope(|scope| scope.spawn(confined).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

/// What this kernel really gives, under these settings.
pub fn report(settings: &SandboxSettings, is_own_checkout: bool) -> SandboxReport {
    let abilities = abilities();
    let has = |ability| abilities.contains(&ability);
    let obstacle = match () {
        () if !settings.enabled => Some("sandbox.enabled is false"),
        () if !has(SandboxAbility::Writes) => Some("this system has no Landlock"),
        () if !has(SandboxAbility::Seccomp) && !settings.network => {
            Some("this system has no seccomp to close the network with")
        }
        () => None,
    };
    if let Some(obstacle) = obstacle {
        let notes = vec![format!("Checks run unconfined, and every witness is provisional: {obstacle}.")];
        return SandboxReport { mode: SandboxMode::None, available: false, abilities: Vec::new(), notes };
    }
    let notes = [
        (is_own_checkout, "In your own checkout a check can reach .git; with --worktree it cannot."),
        (
            true,
            "A check can read every file that you can, and change the modes and times of those that you own.",
        ),
        (settings.network, "The network is open."),
        (
            !has(SandboxAbility::NamedSockets),
            "A check can reach named sockets, such as an SSH agent's or a container daemon's.",
        ),
    ];
    let notes = notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned()).collect();
    SandboxReport { mode: SandboxMode::Landlock, available: true, abilities, notes }
}

//! The sandbox: Landlock, seccomp and resource limits, with no outside program and no need for
//! root.

mod grants;
mod hiding;
#[cfg(target_os = "linux")]
mod linux;

use std::io;
use std::path::PathBuf;

pub use hiding::Hidden;
use lanelog_events::{SandboxAbility, SandboxMode, SandboxReport, SandboxSettings};
#[cfg(target_os = "linux")]
use linux::{abilities, restrict};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

#[cfg(not(target_os = "linux"))]
fn abilities() -> Vec<SandboxAbility> {
    Vec::new()
}

#[cfg(not(target_os = "linux"))]
fn restrict(_: &Confinement) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub const PROVIDER_DESCRIPTORS: u64 = 256;
const PROVIDER_LIMITS: [(Resource, u64); 3] = [
    (Resource::Nofile, PROVIDER_DESCRIPTORS),
    (Resource::Cpu, 600),
    (Resource::Fsize, 1 << 30),
];

/// What a confined process may do.
#[derive(Clone, Serialize, Deserialize)]
pub struct Confinement {
    writable: Vec<PathBuf>,
    /// Absent means everything.
    /// With a list, the process is a provider, and reaches nothing else at all.
    readable: Option<Vec<PathBuf>>,
    /// What it may not read, of all the rest.
    hidden: Option<Hidden>,
    network: bool,
    /// The tree belongs to another user, as a checkout that is mounted in a container does.
    is_in_anothers_tree: bool,
    pub memory_mib: Option<u32>,
    /// How many processors it may run on. Absent means all.
    pub processors: Option<u16>,
}

pub fn is_available() -> bool {
    ABILITIES.contains(&SandboxAbility::Writes)
}

/// Providers have no unconfined mode, and no setting of a repository's turns their sandbox off.
pub fn obstacle_to_providers() -> Option<&'static str> {
    let has = |ability| ABILITIES.contains(&ability);
    (!has(SandboxAbility::Writes)
        || !has(SandboxAbility::Truncation)
        || !has(SandboxAbility::Seccomp))
    .then_some(
        "this system has no sandbox, which needs Linux 6.2 with Landlock and seccomp, and no \
         provider runs without one",
    )
}

static ABILITIES: std::sync::LazyLock<Vec<SandboxAbility>> = std::sync::LazyLock::new(abilities);

impl Confinement {
    pub fn hiding(mut self, hidden: Hidden) -> Self {
        self.hidden = Some(hidden);
        self
    }

    pub fn writing(mut self, more: impl Iterator<Item = PathBuf>) -> Self {
        self.writable.extend(more);
        self
    }

    /// Calls `start` on a thread that is confined for good, so that what it starts is too, and the
    /// caller is not.
    pub fn around<T: Send>(&self, start: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        // These hold for the whole process, which is only a keeper.
        let memory = self
            .memory_mib
            .map(|mib| (Resource::Data, u64::from(mib) << 20));
        for (resource, limit) in [(Resource::Core, 0)]
            .into_iter()
            .chain(memory)
            .chain(self.readable.iter().flat_map(|_| PROVIDER_LIMITS))
        {
            let limit = getrlimit(resource)
                .maximum
                .map_or(limit, |most| most.min(limit));
            setrlimit(
                resource,
                Rlimit {
                    current: Some(limit),
                    maximum: Some(limit),
                },
            )?;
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
    let abilities = ABILITIES.clone();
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
        let notes = vec![format!(
            "Checks run outside the sandbox, so no run's result is confirmed in it: {obstacle}."
        )];
        return SandboxReport {
            mode: SandboxMode::None,
            available: false,
            abilities: Vec::new(),
            notes,
        };
    }
    let notes = [
        (
            is_own_checkout,
            "In your own checkout the agent runs outside the sandbox, and a check can reach .git. \
             --worktree prevents both.",
        ),
        (
            true,
            "A check can read every file that you can, and change the modes and times of those \
             that you own.",
        ),
        (settings.network, "The network is open."),
        (
            !has(SandboxAbility::NamedSockets),
            "A check can reach named sockets, such as an SSH agent's or a container daemon's.",
        ),
    ];
    let notes = notes
        .into_iter()
        .filter(|(applies, _)| *applies)
        .map(|(_, note)| note.to_owned())
        .collect();
    SandboxReport {
        mode: SandboxMode::Landlock,
        available: true,
        abilities,
        notes,
    }
}

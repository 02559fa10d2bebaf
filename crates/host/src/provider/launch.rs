//! Starts a provider: its digest, what it may read, and the sandbox.

use std::fs::File;
use std::path::{Path, PathBuf};

use lanelog_events::{Digest, Enrolment, Protocol, ProviderFault};
use lanelog_system::files::{create_private_folder, scratch};
use lanelog_system::process::{Job, Limit, Orders, Peer};
use lanelog_system::sandbox::{self, Confinement};

use super::connection::{Connection, RequestFailure};
use super::wire::LONGEST_MESSAGE;
use super::{Providers, stand_in};

/// In a command, lanelog itself.
/// It is the host, so it is not pinned, and an upgrade needs no new pin.
pub const OWN_PROGRAM: &str = "{lanelog}";

/// The files that a command names. Enrolment has made each of them absolute.
pub fn named_files(command: &[String]) -> impl Iterator<Item = &Path> {
    let paths = command
        .iter()
        .filter_map(|word| word.rsplit('=').next())
        .map(Path::new);
    paths.filter(|path| path.is_absolute() && path.is_file())
}

/// Of the command's words, and of the content of each file that it names.
pub fn integrity(command: &[String]) -> Digest {
    let content = |path| File::open(path).and_then(Digest::of_reader).ok();
    Digest::of_value(&(command, Vec::from_iter(named_files(command).map(content))))
}

impl Providers<'_> {
    /// The folders that no provider may see into.
    fn private_places(&self) -> Vec<PathBuf> {
        let places = [
            &self.workspace.repo.root,
            &self.workspace.repo.main_checkout(),
            &self.workspace.repo.common_dir,
            self.workspace.store.root(),
        ];
        places
            .into_iter()
            .filter_map(|place| place.canonicalize().ok())
            .collect()
    }

    /// Whether a provider that could read this folder would see into the workspace or the store.
    pub(super) fn would_expose(&self, folder: &str) -> bool {
        let is_near = |real: PathBuf| {
            let mut places = self.private_places().into_iter();
            places.any(|place| place.starts_with(&real) || real.starts_with(&place))
        };
        Path::new(folder).canonicalize().is_ok_and(is_near)
    }

    /// A program or its script may be one file of the tree, as in a virtual environment.
    /// Nothing else may.
    pub(super) fn exposure(&self, enrolment: &Enrolment) -> Option<String> {
        let exposes = |mount: &&String| {
            let is_own_file = enrolment.command.contains(mount) && Path::new(mount).is_file();
            !is_own_file && self.would_expose(mount)
        };
        enrolment
            .mounts
            .iter()
            .find(exposes)
            .map(|mount| format!("the mount {mount} would expose the workspace or the store"))
    }

    pub(super) fn launch(&self, enrolment: &Enrolment) -> Result<Connection, RequestFailure> {
        let unconfinable =
            |detail: String| RequestFailure::Fault(ProviderFault::Unconfinable, detail);
        if let Some(obstacle) = sandbox::obstacle_to_providers()
            .map(str::to_owned)
            .or_else(|| self.exposure(enrolment))
        {
            return Err(unconfinable(obstacle));
        }
        let scratch = scratch().map_err(|error| unconfinable(error.message))?;
        let (home, root) = (
            scratch.path().join("home"),
            scratch.path().join("workspace"),
        );
        create_private_folder(&home)
            .and(create_private_folder(&root))
            .map_err(|error| unconfinable(error.to_string()))?;
        let word = |word: &String| {
            if word == OWN_PROGRAM {
                self.workspace.keeper.clone().into()
            } else {
                word.into()
            }
        };
        let mounts = enrolment.mounts.iter().map(PathBuf::from);
        let mounts = mounts.chain(
            enrolment
                .command
                .iter()
                .filter(|word| *word == OWN_PROGRAM)
                .map(|_| self.workspace.keeper.clone()),
        );
        let mounts = mounts
            .chain([root.clone()])
            .chain(stand_in::dependencies(&self.workspace.repo, enrolment));
        let mut confinement = Confinement::for_provider(
            mounts.collect(),
            &self.private_places(),
            &home,
            enrolment.memory_mib,
        );
        confinement.processors = enrolment.processors;
        let programs = enrolment.mounts.iter().map(|mount| format!("{mount}/bin"));
        let programs = Vec::from_iter(
            programs
                .filter(|folder| Path::new(folder).is_dir())
                .chain(["/usr/bin:/bin".to_owned()]),
        )
        .join(":");
        let set = [
            ("PATH", Path::new(&programs)),
            ("LANG", Path::new("C.UTF-8")),
            ("HOME", &home),
            ("TMPDIR", &home),
        ];
        let cleared = std::env::vars_os().map(|(name, _)| (name, None));
        let job = Job {
            arguments: enrolment.command.iter().map(word).collect(),
            directory: match enrolment.protocol {
                Protocol::Current => home.clone(),
                Protocol::Legacy => root.clone(),
            },
            environment: cleared
                .chain(set.map(|(name, value)| (name.into(), Some(value.into()))))
                .collect(),
            limit: Limit::new(enrolment.timeout_ms, None),
            merges_output: false,
            orders: Orders {
                scratch: scratch.path().to_owned(),
                confinement: Some(confinement),
                ..Orders::default()
            },
            stop: self.launcher.cutoff.stop.clone(),
        };
        let peer = Peer::start(job, &self.workspace.keeper, LONGEST_MESSAGE);
        let unstarted = |error| {
            RequestFailure::Fault(
                ProviderFault::Crashed,
                format!("it could not be started: {error}"),
            )
        };
        Ok(Connection::new(peer.map_err(unstarted)?, root, scratch))
    }
}

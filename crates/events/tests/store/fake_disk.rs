//! A disk that fails on cue, and after a power cut keeps only some of what was not synced.

#![allow(
    dead_code,
    reason = "the store's tests and the simulation each use a part"
)]

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use lanelog_events::store::{Access, Disk, DiskFile, LockMode};

const SECTOR: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The process is dead, so no change of its is made.
    Halt,
    /// A sync fails. As on Linux, its pages can still be read, and no later sync writes them.
    Sync,
    /// No file can grow.
    Full,
}

#[derive(Default)]
struct Contents {
    written: Vec<u8>,
    synced: Vec<u8>,
    dirty: BTreeSet<usize>,
}

impl Contents {
    fn flush(&mut self, mut reaches_disk: impl FnMut() -> bool) {
        for index in std::mem::take(&mut self.dirty)
            .into_iter()
            .filter(|_| reaches_disk())
        {
            let sector = self.written.chunks(SECTOR).nth(index).unwrap_or_default();
            self.synced
                .resize(self.synced.len().max(index * SECTOR + sector.len()), 0);
            self.synced[index * SECTOR..][..sector.len()].copy_from_slice(sector);
        }
    }
}

#[derive(Default)]
pub struct Machine {
    files: Vec<Contents>,
    names: BTreeMap<PathBuf, usize>,
    synced_names: BTreeMap<PathBuf, usize>,
    /// How many more changes succeed, and what happens then.
    pub fuse: Option<(usize, Failure)>,
    pub ignores_sync: bool,
}

impl Machine {
    /// Counts a change, which a halt stops, and so does the failure given.
    fn change(&mut self, prone_to: Failure) -> io::Result<&mut Self> {
        match &mut self.fuse {
            Some((0, failure)) if [Failure::Halt, prone_to].contains(failure) => {
                return Err(io::Error::other(format!("{failure:?}")));
            }
            Some((left, _)) => *left = left.saturating_sub(1),
            None => {}
        }
        Ok(self)
    }

    /// Each unsynced sector and name survives or not, as the bits of `luck` say.
    pub fn cut_power(&mut self, mut luck: u64) {
        let mut survives = || {
            luck = luck.rotate_left(1);
            luck & 1 == 1
        };
        for file in &mut self.files {
            file.flush(&mut survives);
            file.written = file.synced.clone();
        }
        self.synced_names.extend(
            std::mem::take(&mut self.names)
                .into_iter()
                .filter(|_| survives()),
        );
        self.names = self.synced_names.clone();
        self.fuse = None;
    }
}

#[derive(Clone, Default)]
pub struct FakeDisk(Arc<Mutex<Machine>>);

struct FakeFile(FakeDisk, usize);

impl FakeDisk {
    pub fn machine(&self) -> MutexGuard<'_, Machine> {
        self.0.lock().unwrap()
    }
}

impl Disk for FakeDisk {
    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn DiskFile>> {
        let mut machine = self.machine();
        if access == Access::Write && !machine.names.contains_key(path) {
            machine
                .change(Failure::Full)?
                .files
                .push(Contents::default());
            let number = machine.files.len() - 1;
            machine.names.insert(path.into(), number);
        }
        Ok(Box::new(FakeFile(
            self.clone(),
            *machine.names.get(path).ok_or(io::ErrorKind::NotFound)?,
        )))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        let name = |path: &PathBuf| Some(path.strip_prefix(folder).ok()?.to_str()?.to_owned());
        Ok(self
            .machine()
            .names
            .range(folder.to_owned()..)
            .map_while(|(path, _)| name(path))
            .collect())
    }

    fn create_folder(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut machine = self.machine();
        let number = machine
            .change(Failure::Halt)?
            .names
            .remove(from)
            .ok_or(io::ErrorKind::NotFound)?;
        machine.names.insert(to.into(), number);
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.machine()
            .change(Failure::Halt)?
            .names
            .remove(path)
            .map(drop)
            .ok_or(io::ErrorKind::NotFound.into())
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        let mut machine = self.machine();
        let Machine {
            names,
            synced_names,
            ..
        } = machine.change(Failure::Sync)?;
        synced_names.retain(|path, _| path.parent() != Some(folder));
        let inside = names
            .iter()
            .filter(|(path, _)| path.parent() == Some(folder));
        synced_names.extend(inside.map(|(path, number)| (path.clone(), *number)));
        Ok(())
    }
}

impl DiskFile for FakeFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.machine().files[self.1].written.len() as u64)
    }

    fn read_into(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let machine = self.0.machine();
        io::Read::read(
            &mut machine.files[self.1]
                .written
                .get(offset as usize..)
                .unwrap_or_default(),
            buffer,
        )
    }

    /// On a full disk, what fits the file's present size is written all the same.
    fn write(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let mut machine = self.0.machine();
        let start = offset as usize;
        let room = machine.files[self.1].written.len().saturating_sub(start);
        let outcome = machine
            .change(if bytes.len() > room {
                Failure::Full
            } else {
                Failure::Halt
            })
            .map(drop);
        let bytes = match machine.fuse {
            _ if outcome.is_ok() => bytes,
            Some((_, Failure::Full)) => &bytes[..room],
            _ => return outcome,
        };
        let file = &mut machine.files[self.1];
        let end = start + bytes.len();
        file.written.resize(file.written.len().max(end), 0);
        file.written[start..end].copy_from_slice(bytes);
        file.dirty.extend(start / SECTOR..end.div_ceil(SECTOR));
        outcome
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.0.machine().change(Failure::Halt)?.files[self.1]
            .written
            .truncate(size as usize);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut machine = self.0.machine();
        let outcome = machine.change(Failure::Sync).map(drop);
        let is_halted = outcome.is_err() && matches!(machine.fuse, Some((_, Failure::Halt)));
        if !is_halted && !machine.ignores_sync {
            machine.files[self.1].flush(|| outcome.is_ok());
        }
        outcome
    }

    fn acquire(&self, _: LockMode) -> io::Result<bool> {
        Ok(true)
    }

    fn release(&self) -> io::Result<()> {
        Ok(())
    }
}

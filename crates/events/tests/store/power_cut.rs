//! A disk that fails on cue and then keeps only some of what was not synced.

use std::collections::BTreeMap;
use std::io;
use std::sync::Mutex;

use super::*;

#[derive(Clone, Default)]
struct Contents {
    written: Vec<u8>,
    synced: Vec<u8>,
}

#[derive(Default)]
struct Machine {
    files: Vec<Contents>,
    names: BTreeMap<PathBuf, usize>,
    synced_names: BTreeMap<PathBuf, usize>,
    /// How many more changes succeed.
    fuse: Option<usize>,
    ignores_sync: bool,
}

impl Machine {
    fn change(&mut self) -> io::Result<&mut Self> {
        match &mut self.fuse {
            Some(0) => return Err(io::Error::other("the power is out")),
            Some(left) => *left -= 1,
            None => {}
        }
        Ok(self)
    }

    /// Each unsynced sector survives or not, as the bits of `luck` say.
    fn cut_power(&mut self, mut luck: u64) {
        for file in &mut self.files {
            let mut kept = file.synced.clone();
            for (index, sector) in file.written.chunks(64).enumerate() {
                luck = luck.rotate_left(1);
                if luck & 1 == 1 {
                    kept.resize(kept.len().max(index * 64 + sector.len()), 0);
                    kept[index * 64..][..sector.len()].copy_from_slice(sector);
                }
            }
            *file = Contents { written: kept.clone(), synced: kept };
        }
        self.names = self.synced_names.clone();
        self.fuse = None;
    }
}

#[derive(Clone, Default)]
struct FakeDisk(Arc<Mutex<Machine>>);

struct FakeFile(FakeDisk, usize);

impl FakeDisk {
    fn machine(&self) -> std::sync::MutexGuard<'_, Machine> {
        self.0.lock().unwrap()
    }
}

impl Disk for FakeDisk {
    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn DiskFile>> {
        let mut machine = self.machine();
        if access == Access::Write && !machine.names.contains_key(path) {
            machine.change()?.files.push(Contents::default());
            let number = machine.files.len() - 1;
            machine.names.insert(path.into(), number);
        }
        Ok(Box::new(FakeFile(self.clone(), *machine.names.get(path).ok_or(io::ErrorKind::NotFound)?)))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<String>> {
        let names = &self.machine().names;
        Ok(names
            .keys()
            .filter_map(|path| Some(path.strip_prefix(folder).ok()?.to_str()?.to_owned()))
            .collect())
    }

    fn create_folder(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut machine = self.machine();
        let number = machine.change()?.names.remove(from).ok_or(io::ErrorKind::NotFound)?;
        machine.names.insert(to.into(), number);
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.machine().change()?.names.remove(path).map(drop).ok_or(io::ErrorKind::NotFound.into())
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        let mut machine = self.machine();
        let Machine { names, synced_names, .. } = machine.change()?;
        synced_names.retain(|path, _| path.parent() != Some(folder));
        synced_names.extend(names.clone().into_iter().filter(|(path, _)| path.parent() == Some(folder)));
        Ok(())
    }
}

impl DiskFile for FakeFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.machine().files[self.1].written.len() as u64)
    }

    fn read_into(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        io::Read::read(
            &mut self.0.machine().files[self.1].written.get(offset as usize..).unwrap_or_default(),
            buffer,
        )
    }

    fn write(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let mut machine = self.0.machine();
        let written = &mut machine.change()?.files[self.1].written;
        written.resize(written.len().max(offset as usize + bytes.len()), 0);
        written[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.0.machine().change()?.files[self.1].written.truncate(size as usize);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut machine = self.0.machine();
        if !machine.change()?.ignores_sync {
            machine.files[self.1].synced = machine.files[self.1].written.clone();
        }
        Ok(())
    }

    fn acquire(&self, _: LockMode) -> io::Result<bool> {
        Ok(true)
    }

    fn release(&self) -> io::Result<()> {
        Ok(())
    }
}

/// Each round appends until the fuse blows. Then the process is killed, or the power is cut too.
fn survives(rounds: &[(usize, Option<u64>)], ignores_sync: bool) -> bool {
    let disk = FakeDisk::default();
    let store = Store::on(Arc::new(disk.clone()), "/store", 900);
    store.key().unwrap();
    disk.machine().ignores_sync = ignores_sync;
    let mut acknowledged = 0;
    for (round, (fuse, luck)) in rounds.iter().enumerate() {
        disk.machine().fuse = Some(*fuse);
        for turn in 0.. {
            let body = if turn % 4 == 3 { large_event(round) } else { note(&"text ".repeat(40)) };
            let Ok(head) = append(&store, vec![body, note("end")]) else { break };
            acknowledged = head.seq.0;
        }
        disk.machine().fuse = None;
        if let Some(luck) = luck {
            disk.machine().cut_power(*luck);
            let verified = store.verify(None).unwrap();
            if !verified.ok || verified.events < acknowledged || verified.events % 2 == 1 {
                return false;
            }
        }
    }
    true
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn kills_and_power_cuts_lose_nothing_acknowledged(rounds in prop::collection::vec((0..40usize, any::<Option<u64>>()), 1..8)) {
        prop_assert!(survives(&rounds, false));
    }
}

#[test]
fn the_power_cut_catches_a_disk_that_does_not_sync() {
    assert!(!survives(&[(30, Some(0x5a5a_1234_0f0f_9999))], true));
}

#[test]
fn a_writer_whose_sync_failed_writes_no_more() {
    let disk = FakeDisk::default();
    let store = Store::on(Arc::new(disk.clone()), "/store", 900);
    store.key().unwrap();
    let mut writer = Writer::open(&store).unwrap();
    let head = append_with(&mut writer, Head::START, vec![note("one")]).unwrap();
    disk.machine().fuse = Some(2);
    assert!(matches!(append_with(&mut writer, head, vec![note("two")]), Err(StoreError::Io { .. })));
    disk.machine().fuse = None;
    assert!(matches!(append_with(&mut writer, head, vec![note("three")]), Err(StoreError::Poisoned)));
}

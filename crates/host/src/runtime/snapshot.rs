//! Snapshots of state parts, which keep a cold start's cost from growing with history.
//!
//! Parts are spread over buckets, and a process loads only the buckets that it needs. One manifest
//! names every bucket by digest and the place in the chain that they reflect, so a missing, altered
//! or outdated file is noticed. Nothing here is synced: all of it can be made again from the log.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use lanelog_engine::{Part, State, evolve, shared_part};
use lanelog_events::store::{Head, Hold, Store, StoreError};
use lanelog_events::{Digest, Event, RELEASE, decode, encode};
use serde::{Deserialize, Serialize};

/// A cold start folds at most about this many events after the snapshot.
const LONGEST_TAIL: usize = 64;
const SESSION_BUCKETS: u16 = 256;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Bucket(u16);

impl Bucket {
    fn of(part: &Part) -> Self {
        Self(match part {
            Part::Session(id) => (id.bits() % u64::from(SESSION_BUCKETS)) as u16,
            Part::Worktree(id) => SESSION_BUCKETS + (Digest::of_value(id).short() % 64) as u16,
            Part::Repository => 320,
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    head: Head,
    /// The buckets that hold anything, with short digests of their files.
    buckets: BTreeMap<Bucket, u64>,
}

pub(super) enum CatchUpError {
    /// The snapshot cannot be used.
    Stale,
    Store(StoreError),
}

/// What must be loaded.
#[derive(Clone, Copy)]
pub(super) struct Wanted<'a> {
    /// A session among them comes with all that it reads.
    pub parts: &'a [Part],
    pub every_session: bool,
}

/// The state, as far as it has been loaded.
pub(super) struct Parts {
    pub state: State,
    pub head: Head,
    folder: PathBuf,
    saved: BTreeMap<Bucket, u64>,
    loaded: BTreeSet<Bucket>,
    changed: BTreeSet<Bucket>,
    tail: usize,
}

/// State is no released format, so each build of the program keeps snapshots of its own.
pub fn state_folder(store: &Store) -> PathBuf {
    let program = std::env::current_exe().and_then(fs::metadata).ok();
    let build = Digest::of_value(&program.map(|program| (program.len(), program.modified().ok())));
    store
        .root()
        .join("cache/state")
        .join(format!("{RELEASE}-{build:.16}"))
}

fn read_manifest(folder: &Path) -> Option<Manifest> {
    let bytes = fs::read(folder.join("manifest")).ok()?;
    let (digest, body) = bytes.split_first_chunk()?;
    decode(body).filter(|_| Digest(*digest) == Digest::of(body))
}

impl Parts {
    pub fn empty(store: &Store) -> Self {
        Self {
            state: State::default(),
            head: Head::START,
            folder: state_folder(store),
            saved: BTreeMap::new(),
            loaded: BTreeSet::new(),
            changed: BTreeSet::new(),
            tail: 0,
        }
    }

    pub fn from_snapshot(store: &Store) -> Option<Self> {
        let empty = Self::empty(store);
        let manifest = read_manifest(&empty.folder)?;
        Some(Self {
            head: manifest.head,
            saved: manifest.buckets,
            ..empty
        })
    }

    fn bucket_path(&self, bucket: Bucket, digest: u64) -> PathBuf {
        self.folder.join(format!("{}-{digest:016x}", bucket.0))
    }

    fn load(&mut self, part: &Part) -> Option<()> {
        self.load_bucket(Bucket::of(part))
    }

    fn load_wanted(&mut self, wanted: Wanted) -> Option<()> {
        for part in wanted.parts {
            self.load(part)?;
            if let Part::Session(session) = part {
                for read in self.state.parts_for(*session) {
                    self.load(&read)?;
                }
            }
        }
        if wanted.every_session {
            for bucket in 0..SESSION_BUCKETS {
                self.load_bucket(Bucket(bucket))?;
            }
        }
        Some(())
    }

    fn load_bucket(&mut self, bucket: Bucket) -> Option<()> {
        if let Some(digest) = self
            .saved
            .get(&bucket)
            .filter(|_| !self.loaded.contains(&bucket))
        {
            let bytes = fs::read(self.bucket_path(bucket, *digest)).ok()?;
            self.state
                .absorb(decode(&bytes).filter(|_| Digest::of(&bytes).short() == *digest)?);
        }
        self.loaded.insert(bucket);
        Some(())
    }

    /// Notes which parts an event changes. They must be loaded before it is folded.
    pub fn note(&mut self, event: &Event) -> Vec<Part> {
        let parts: Vec<Part> = shared_part(&event.body)
            .into_iter()
            .chain([Part::Session(event.session)])
            .collect();
        self.changed.extend(parts.iter().map(Bucket::of));
        self.tail += 1;
        parts
    }

    pub fn catch_up(&mut self, hold: &mut Hold, wanted: Wanted) -> Result<(), CatchUpError> {
        let mut is_usable = hold.contains(&self.head);
        if is_usable {
            let head = hold.catch_up(self.head, |batch| {
                for event in batch.events()? {
                    is_usable = is_usable
                        && self
                            .note(&event)
                            .iter()
                            .all(|part| self.load(part).is_some());
                    evolve(&mut self.state, &event);
                }
                Ok(())
            });
            self.head = head.map_err(CatchUpError::Store)?;
        }
        if !is_usable || self.load_wanted(wanted).is_none() {
            return Err(CatchUpError::Stale);
        }
        self.save_if_due();
        Ok(())
    }

    /// Call it under the lock.
    pub fn save_if_due(&mut self) {
        if self.tail < LONGEST_TAIL {
            return;
        }
        // Whatever is in the way is only cache.
        let saved = self.save().or_else(|_| {
            let obstacles = self
                .folder
                .ancestors()
                .take(3)
                .filter(|path| path.is_file())
                .try_for_each(fs::remove_file);
            obstacles
                .and_then(|()| fs::remove_dir_all(&self.folder).or(Ok(())))
                .and_then(|()| self.save())
        });
        if let Err(error) = saved {
            tracing::debug!(%error, "no snapshot was saved");
        }
    }

    fn save(&mut self) -> io::Result<()> {
        lanelog_system::files::create_private_folder(&self.folder)?;
        let outdated = read_manifest(&self.folder)
            .map(|manifest| manifest.buckets)
            .unwrap_or_default();
        let mut buckets = self.saved.clone();
        for bucket in &self.changed {
            let state = self.state.select(|part| Bucket::of(part) == *bucket);
            buckets.remove(bucket);
            if state != State::default() {
                let bytes = encode(&state);
                let digest = Digest::of(&bytes).short();
                lanelog_system::files::write_private(&self.bucket_path(*bucket, digest), &bytes)?;
                buckets.insert(*bucket, digest);
            }
        }
        let manifest = Manifest {
            head: self.head,
            buckets,
        };
        let body = encode(&manifest);
        let next = self.folder.join("manifest.next");
        lanelog_system::files::write_private(&next, &[&Digest::of(&body).0, &body[..]].concat())?;
        fs::rename(next, self.folder.join("manifest"))?;
        for (bucket, digest) in outdated
            .iter()
            .filter(|(bucket, digest)| manifest.buckets.get(bucket) != Some(digest))
        {
            let _ = fs::remove_file(self.bucket_path(*bucket, *digest));
        }
        self.saved = manifest.buckets;
        self.changed = BTreeSet::new();
        self.tail = 0;
        Ok(())
    }
}

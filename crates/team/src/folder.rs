//! The store's `team` folder: this clone's id, what it knows of each place, and the copies.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use lanelog_events::store::{Store, random};
use lanelog_events::{CloneId, Millis, Seq};
use lanelog_host::{Error, ErrorCode, Result};
use lanelog_projections::Views;
use lanelog_system::claim::Claim;
use lanelog_system::git::{Chains, Repo};
use lanelog_system::process::{Limit, Stop};
use serde::{Deserialize, Serialize};

use crate::carrier::Carrier;
use crate::copy::{About, PulledCopy, names_in, put};
use crate::git::GitCarrier;
use crate::place::{Place, PlaceKind};
use crate::postgres::PostgresCarrier;

const PATIENCE: Millis = Millis(10 * 60_000);

pub struct Team {
    pub(crate) repo: Repo,
    pub(crate) store: Store,
}

/// What this clone knows of a place.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    pub name: String,
    /// A person has agreed that the record goes there.
    pub agreed: bool,
    /// The last of this clone's events that it has.
    pub pushed: Seq,
    /// Why the newest push that followed one of git's has failed.
    pub failure: Option<String>,
}

#[derive(Serialize)]
pub struct Status {
    /// Absent before the first push.
    pub clone: Option<CloneId>,
    pub events: Seq,
    pub places: Vec<PlaceStatus>,
}

#[derive(Serialize)]
pub struct PlaceStatus {
    #[serde(flatten)]
    pub notes: Notes,
    pub copies: Vec<CopyStatus>,
}

#[derive(Serialize)]
pub struct CopyStatus {
    #[serde(flatten)]
    pub about: About,
    pub events: Seq,
    pub folder: String,
}

pub(crate) fn team_folder(store: &Store) -> PathBuf {
    store.root().join("team")
}

/// The folder of each place.
pub(crate) fn place_folders(store: &Store) -> Result<Vec<PathBuf>> {
    let places = team_folder(store).join("places");
    Ok(names_in(&places)?
        .iter()
        .map(|name| places.join(name))
        .collect())
}

pub(crate) fn copies_in(place_folder: &std::path::Path) -> Result<Vec<PulledCopy>> {
    let names = names_in(place_folder)?.into_iter();
    let folders = names.map(|name| place_folder.join(name));
    folders
        .filter(|folder| PulledCopy::is_at(folder))
        .map(|folder| PulledCopy::open(&folder))
        .collect()
}

fn notes_in(place_folder: &std::path::Path) -> Notes {
    let bytes = fs::read(place_folder.join("notes.json")).unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
}

impl Team {
    pub fn new(repo: &lanelog_host::Repo, store: Store) -> Self {
        let repo = Repo::new(
            repo.root.clone(),
            repo.git_dir.clone(),
            repo.common_dir.clone(),
        );
        Self { repo, store }
    }

    pub fn place(&self, name: Option<&str>) -> Result<Place> {
        Place::named(&self.repo, name)
    }

    pub(crate) fn folder_of(&self, place: &Place) -> PathBuf {
        team_folder(&self.store).join("places").join(&place.id)
    }

    /// One push or pull at a time.
    pub(crate) fn claim(&self) -> Result<Claim> {
        let limit = Limit::new(PATIENCE, None);
        let claim = Claim::wait(&team_folder(&self.store), "lock", limit, &Stop::default())?;
        claim.ok_or_else(|| {
            Error::new(
                ErrorCode::StoreLocked,
                "another push or pull of the record has not ended",
            )
            .hint("let that process go on, or end it")
        })
    }

    pub(crate) fn carrier<'a>(&self, place: &'a Place) -> Result<Box<dyn Carrier + 'a>> {
        Ok(match &place.kind {
            PlaceKind::Git { remote } => {
                let folder = team_folder(&self.store).join("git");
                Box::new(GitCarrier::new(Chains::open(
                    &self.repo, &folder, remote, &place.id,
                )?))
            }
            PlaceKind::Postgres { server, repository } => {
                let own_copies = self.folder_of(place).join("own");
                Box::new(PostgresCarrier::new(server, repository, own_copies))
            }
        })
    }

    /// A copy of a clone has another inode for this folder, and so is not taken for the original.
    fn id_file(&self) -> Result<PathBuf> {
        let root = self.store.root();
        let inode = root.metadata().map_err(Error::io(root))?.ino();
        Ok(team_folder(&self.store).join(format!("clone-{inode}")))
    }

    pub(crate) fn clone_id(&self) -> Option<CloneId> {
        fs::read_to_string(self.id_file().ok()?).ok()?.parse().ok()
    }

    pub(crate) fn new_clone_id(&self) -> Result<CloneId> {
        let file = self.id_file()?;
        let id = CloneId::from_digest(&random().map_err(Error::io(&file))?);
        put(&file, id.to_string())?;
        Ok(id)
    }

    pub fn has_agreed_to(&self, place: &Place) -> bool {
        notes_in(&self.folder_of(place)).agreed
    }

    pub(crate) fn note(&self, place: &Place, change: impl FnOnce(&mut Notes)) -> Result<()> {
        let folder = self.folder_of(place);
        let mut notes = Notes {
            name: place.name.clone(),
            ..notes_in(&folder)
        };
        change(&mut notes);
        put(
            &folder.join("notes.json"),
            serde_json::json!(notes).to_string(),
        )
    }

    /// Nobody watches a push that follows one of git's, so `share status` tells of this.
    pub fn note_failure(&self, place: &Place, error: &Error) -> Result<()> {
        let _claim = self.claim()?;
        self.note(place, |notes| notes.failure = Some(error.message.clone()))
    }

    /// It asks no place.
    pub fn status(&self) -> Result<Status> {
        let mut places = Vec::new();
        for folder in place_folders(&self.store)? {
            let status = |copy: PulledCopy| CopyStatus {
                events: copy.last(),
                folder: copy.folder().to_string_lossy().into_owned(),
                about: copy.about,
            };
            let copies = copies_in(&folder)?.into_iter().map(status).collect();
            places.push(PlaceStatus {
                notes: notes_in(&folder),
                copies,
            });
        }
        Ok(Status {
            clone: self.clone_id(),
            events: Views::of_store(&self.store).last_seq()?,
            places,
        })
    }
}

//! Dependencies that an ended run has left untouched, kept for the next tree that wants the same.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use lanelog_events::{Digest, Millis, decode, encode};
use lanelog_system::claim::Claim;
use lanelog_system::files::below;
use lanelog_system::process::{Limit, Stop};
use lanelog_system::removal::remove_tree;
use serde::{Deserialize, Serialize};

use super::folders::{Moves, hide_from_git, real_folder};
use super::{Manager, Supplied, kept};
use crate::workspace::Workspace;
use crate::{Error, Result};

const SHELF: &str = "shelf";
/// As many as lanes run at once by default.
const MOST_FOR_A_PROJECT: usize = 3;

/// It lies beside its folders, which are numbered, and is written after them.
#[derive(Serialize, Deserialize)]
struct Label {
    supplied: Supplied,
    root: PathBuf,
    shelved: SystemTime,
}

fn shelf(workspace: &Workspace) -> Result<PathBuf> {
    Ok(kept::folder(workspace)?.join(SHELF))
}

/// The newest first. What a kill left without a label is removed.
fn parcels(shelf: &Path) -> Vec<(PathBuf, Label)> {
    let mut parcels = Vec::new();
    for entry in fs::read_dir(shelf).into_iter().flatten().flatten() {
        let parcel = entry.path();
        match fs::read(parcel.join("label"))
            .ok()
            .and_then(|bytes| decode::<Label>(&bytes))
        {
            Some(label) => parcels.push((parcel, label)),
            None => drop(remove_tree(&parcel)),
        }
    }
    parcels.sort_unstable_by_key(|(_, label)| std::cmp::Reverse(label.shelved));
    parcels
}

fn lock(workspace: &Workspace) -> Result<Option<Claim>> {
    let patience = Limit::new(Millis::DAY, None);
    Ok(Claim::wait(
        &kept::folder(workspace)?,
        &kept::claim_name(SHELF),
        patience,
        &Stop::default(),
    )?)
}

pub(super) fn put(workspace: &Workspace, supplied: &Supplied) -> Result<()> {
    let root = workspace.root();
    let places: Option<Vec<PathBuf>> = supplied
        .folders
        .iter()
        .map(|folder| real_folder(root, folder))
        .collect();
    let is_tools = |place: &PathBuf| {
        supplied.manager != Manager::Cargo || place.join(".rustc_info.json").exists()
    };
    let Some(places) = places.filter(|places| !places.is_empty() && places.iter().all(is_tools))
    else {
        return Ok(());
    };
    let shelf = shelf(workspace)?;
    let _lock = lock(workspace)?;
    let label = Label {
        supplied: supplied.clone(),
        root: root.to_owned(),
        shelved: SystemTime::now(),
    };
    let mut others = parcels(&shelf);
    others.retain(|(_, other)| {
        other.supplied.project == supplied.project
            && other.supplied.manager.is_kin(supplied.manager)
    });
    let parcel = shelf.join(format!("{:.16}", Digest::of_value(&label)));
    let pack = || {
        for (older, _) in others.iter().skip(MOST_FOR_A_PROJECT - 1) {
            fs::remove_file(older.join("label"))?;
            remove_tree(older)?;
        }
        fs::create_dir_all(&parcel)?;
        for (number, place) in places.iter().enumerate() {
            hide_from_git(place)?;
            fs::rename(place, parcel.join(number.to_string()))?;
        }
        fs::write(parcel.join("label"), encode(&label))
    };
    pack().map_err(Error::io(&parcel))
}

/// Moves dependencies with this key into the tree, if the shelf has any that are older than
/// `before`.
pub(super) fn take(
    workspace: &Workspace,
    key: Digest,
    before: SystemTime,
) -> Result<Option<Supplied>> {
    let root = workspace.root();
    let shelf = shelf(workspace)?;
    let _lock = lock(workspace)?;
    let fits = |(_, label): &(PathBuf, Label)| label.supplied.key == key && label.shelved < before;
    let Some((parcel, label)) = parcels(&shelf).into_iter().find(fits) else {
        return Ok(None);
    };
    let unpack = || {
        fs::remove_file(parcel.join("label"))?;
        for (number, folder) in label.supplied.folders.iter().enumerate() {
            let place = below(root, folder).ok_or(io::ErrorKind::NotADirectory)?;
            fs::rename(parcel.join(number.to_string()), place)?;
        }
        let moves = Moves(vec![(&label.root, root)]);
        for file in &label.supplied.seal.movable {
            lanelog_events::store::if_present(moves.apply(&root.join(file)))?;
        }
        fs::remove_dir(&parcel)
    };
    unpack().map_err(Error::io(&parcel))?;
    Ok(Some(label.supplied))
}

//! `show --commit`.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use lanelog_events::text::{count, sample};
use lanelog_events::{Digest, Oid, RepoPath};
use lanelog_host::{Error, Repo, Result};
use lanelog_replay::bundle::is_bundle;
use lanelog_replay::commit::{Commit, Cover, covers};
use lanelog_team::{PulledCopy, Teammate};
use serde::Serialize;

use crate::context::Context;
use crate::output::{Exit, Output, bold, dim, local_time, plain, toned};
use crate::reader::Reader;
use crate::render::delivery;

#[derive(Serialize)]
struct Covered {
    commit: Oid,
    /// Every file of the commit was judged, as it is there, by some delivery.
    gated: bool,
    uncovered: Vec<RepoPath>,
    deliveries: Vec<Found>,
    /// The bundles and teammates' records that could not be read, each with the cause.
    unread: Vec<String>,
    #[serde(skip)]
    files: usize,
}

#[derive(Serialize)]
struct Found {
    #[serde(flatten)]
    cover: Cover,
    /// Whose record has it, unless that is this clone's.
    teammate: Option<Teammate>,
}

fn found_in(reader: &Reader, commit: &Commit) -> Result<Vec<Found>> {
    let found = |cover| Found {
        cover,
        teammate: reader.teammate().cloned(),
    };
    Ok(covers(reader.record(), commit)?
        .into_iter()
        .map(found)
        .collect())
}

/// The bundles in a folder and below it. A store holds none.
fn bundles(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in std::fs::read_dir(folder)
        .map_err(Error::io(folder))?
        .take_while(|_| !folder.join("key").exists())
    {
        match entry.map_err(Error::io(folder))?.path() {
            path if path.is_dir() && !path.is_symlink() => found.extend(bundles(&path)?),
            path if is_bundle(&path) => found.push(path),
            _ => {}
        }
    }
    found.sort();
    Ok(found)
}

pub fn show(revision: &str, context: &Context, out: &mut Output) -> Result<Exit> {
    let repo = Repo::discover(Path::new("."))?;
    let Some(range) = repo.internal_range(revision)? else {
        let covered = covered(&repo, revision, context)?;
        out.result(&covered, print);
        return Ok(Exit::unless(!covered.gated));
    };
    let all = range
        .iter()
        .map(|commit| covered(&repo, commit.as_str(), context));
    let all = all.collect::<Result<Vec<_>>>()?;
    let gated = all.iter().filter(|covered| covered.gated).count();
    out.rows(&all, |out| {
        for covered in &all {
            print(out, covered);
            out.blank();
        }
        out.line([bold(format!(
            "Gated: {gated} of {}.",
            count(all.len(), "commit")
        ))]);
    });
    Ok(Exit::unless(gated < all.len()))
}

fn covered(repo: &Repo, revision: &str, context: &Context) -> Result<Covered> {
    let content = repo.commit_content(revision)?;
    let rebased: RefCell<BTreeMap<(RepoPath, Oid), Vec<Digest>>> = RefCell::default();
    let commit = Commit {
        files: &content.files,
        is_between: &|base, head| repo.is_between(&content.oid, base, head),
        rebased: &|path, base| {
            rebased
                .borrow_mut()
                .entry((path.clone(), base.clone()))
                .or_insert_with(|| repo.rebased(&content, path, base).unwrap_or_default())
                .clone()
        },
    };
    let folder = context
        .store
        .as_deref()
        .filter(|store| store.is_dir() && !store.join("key").exists() && !PulledCopy::is_at(store));
    let mut found = Vec::new();
    let mut unread = Vec::new();
    if folder.is_none() {
        let own = context.reader()?;
        found = found_in(&own, &commit)?;
        for other in own.teammates()? {
            match found_in(&other, &commit) {
                Ok(more) => found.extend(more),
                Err(error) => unread.extend(
                    other
                        .teammate()
                        .map(|teammate| format!("the record of {teammate}: {error}")),
                ),
            }
        }
        // A copied clone has events of its original.
        let mut seen = BTreeSet::new();
        found.retain(|Found { cover, .. }| seen.insert((cover.session, cover.seq, cover.at)));
    }
    for path in folder.map(bundles).transpose()?.unwrap_or_default() {
        let bundle = Some(path.to_string_lossy().into_owned());
        match Reader::at(&path) {
            Ok(reader) => {
                for mut more in found_in(&reader, &commit)? {
                    more.cover.bundle.clone_from(&bundle);
                    found.push(more);
                }
            }
            Err(error) => unread.push(error.message),
        }
    }
    // One that saw a single file of it says little beside one that saw it all.
    if found
        .iter()
        .any(|found| found.cover.files.len() == content.files.len())
    {
        found.retain(|found| found.cover.files.len() == content.files.len());
    }
    let uncovered: Vec<_> = content
        .files
        .iter()
        .map(|(path, _)| path.clone())
        .filter(|path| found.iter().all(|found| !found.cover.files.contains(path)))
        .collect();
    Ok(Covered {
        commit: content.oid.clone(),
        gated: uncovered.is_empty(),
        uncovered,
        deliveries: found,
        unread,
        files: content.files.len(),
    })
}

fn print(out: &mut Output, covered: &Covered) {
    let commit = covered.commit.short();
    let headline = match (covered.deliveries.len(), covered.uncovered.len()) {
        (0, 0) => format!("Commit {commit} changes no file, so there was nothing to gate."),
        (0, _) => {
            format!("Commit {commit} was never gated: no gate in this record judged its content.")
        }
        (deliveries, 0) => format!(
            "Commit {commit} is covered by {}.",
            count(deliveries, "delivery")
        ),
        _ => format!(
            "Commit {commit} was gated only in part. Never gated: {}.",
            sample(&covered.uncovered, 5)
        ),
    };
    out.line([bold(headline)]);
    for cover in &covered.deliveries {
        print_cover(out, cover, covered.files);
    }
    for cause in &covered.unread {
        out.text(format!("\nNot searched: {cause}"));
    }
}

fn print_cover(out: &mut Output, Found { cover, teammate }: &Found, files: usize) {
    let place = cover
        .bundle
        .as_ref()
        .map(|bundle| format!(", in {bundle}"))
        .unwrap_or_default();
    let details = format!(
        " at {}, {} of {}, session {}{place}",
        cover.call_site,
        cover.files.len(),
        count(files, "file"),
        cover.session
    );
    out.line([
        dim(format!("\n#{}  {}  ", cover.seq, local_time(cover.at))),
        toned(cover.verdict, cover.verdict),
        plain(details),
    ]);
    if let Some(teammate) = teammate {
        out.text(format!("  From the record of {teammate}"));
    }
    out.text(format!("  {}", cover.summary));
    out.table(
        "  ",
        cover.blockers.iter().take(20).map(delivery::row).collect(),
    );
    out.table(
        "  ",
        cover
            .hidden
            .iter()
            .take(20)
            .map(delivery::withheld_row)
            .collect(),
    );
    if let Some(reason) = &cover.overridden {
        out.text(format!("  Overridden {reason}"));
    }
    if cover.accepted_marks {
        out.text("  The change's own marks and ignores were accepted, with --accept-marks.");
    }
}

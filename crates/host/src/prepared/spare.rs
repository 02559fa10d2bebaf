//! A prepared tree that belongs to no run. It is kept, so that the next use changes only the files
//! that differ.

use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use lanelog_events::{Berth, Fact, Oid, RepoPath, Settings, WorktreePrepared};
use lanelog_system::claim::Claim;
use lanelog_system::files::{OnDisk, below, create_private_folder, native};
use lanelog_system::removal::remove_tree;

use super::{Note, kept};
use crate::launcher::{Cutoff, Launcher};
use crate::workspace::{OwnWorktree, Workspace};
use crate::worktree::{self, Contents, ports, recorded_path, state_folder};
use crate::{Error, Result};

/// Python would take longer to compile its files again than many a test takes.
const BYTECODE: &str = "__pycache__";

pub(crate) struct SpareTree<'a> {
    workspace: Workspace,
    cutoff: &'a Cutoff,
    is_set_up: bool,
    _claim: Claim,
}

impl<'a> SpareTree<'a> {
    /// One that nobody else is using, with just the files of this commit. `origin` is the person's
    /// checkout.
    pub fn at(
        launcher: Launcher<'a>,
        origin: &Path,
        settings: &Fact<Settings>,
        commit: &Oid,
    ) -> Result<Self> {
        let workspace = launcher.workspace;
        let kept = kept::folder(workspace)?;
        let mut number = 1;
        // The claim lies with the tree, since stores of one repository share that.
        let (name, claim) = loop {
            let name = format!("spare-{number}");
            match Claim::attempt(&kept, &kept::claim_name(&name))? {
                Some(claim) => break (name, claim),
                None => number += 1,
            }
        };
        let folder = kept.join(&name);
        let repo =
            workspace
                .repo
                .unlisted_tree(folder.join("files"), folder.join("git"), commit)?;
        repo.check_out(origin)?;
        let private = state_folder(workspace, "private")?.join(&name);
        create_private_folder(&private.join("data")).map_err(Error::io(&private))?;
        let berth = Berth {
            branch: String::new(),
            port: ports::reserve(&private)?,
            folder: recorded_path(&private),
            origin: recorded_path(origin),
            name,
        };
        let own = OwnWorktree {
            berth,
            settings: settings.clone(),
            lane: None,
        };
        let tree = Self {
            workspace: workspace.in_own_worktree(repo, own),
            cutoff: launcher.cutoff,
            is_set_up: false,
            _claim: claim,
        };
        tree.clean()?;
        Ok(tree)
    }

    pub fn launcher(&self) -> Launcher<'_> {
        Launcher::new(&self.workspace, self.cutoff)
    }

    /// Removes all that is neither committed nor a dependency that lanelog supplied.
    fn clean(&self) -> Result<()> {
        let root = self.workspace.root();
        let has_setup = self
            .workspace
            .own
            .iter()
            .any(|own| !own.settings.worktree.setup.is_empty());
        if has_setup {
            let _ = fs::remove_file(Note::file(&self.workspace));
        }
        let supplied = Note::read(&self.workspace).unwrap_or_default().supplied;
        // What a build of the project's own code left among the sources goes, so it is made again.
        let kept: Vec<_> = supplied
            .iter()
            .filter(|supplied| supplied.is_portable)
            .flat_map(|supplied| &supplied.folders)
            .collect();
        for path in self.workspace.repo.strangers()? {
            let path = native(&path);
            if !kept.contains(&&path) && !path.ends_with(BYTECODE) {
                remove_tree(&root.join(&path)).map_err(Error::io(root))?;
            }
        }
        Ok(())
    }

    /// Python goes by whole seconds, in which a trial can replace a file more than once.
    fn drop_stale_bytecode(&self) -> Result<()> {
        let written = |path: &Path| {
            path.symlink_metadata()
                .and_then(|found| found.modified())
                .ok()
        };
        let strangers = self.workspace.repo.strangers()?;
        let folders = strangers.iter().filter(|path| path.file_name() == BYTECODE);
        for folder in folders.map(|path| self.workspace.root().join(native(path))) {
            if folder.is_symlink() {
                remove_tree(&folder).map_err(Error::io(&folder))?;
            }
            for compiled in fs::read_dir(&folder).into_iter().flatten().flatten() {
                let name = compiled.file_name().to_string_lossy().into_owned();
                let source = folder
                    .with_file_name(format!("{}.py", name.split('.').next().unwrap_or_default()));
                if written(&source).is_none_or(|source| Some(source) >= written(&compiled.path())) {
                    remove_tree(&compiled.path()).map_err(Error::io(&folder))?;
                }
            }
        }
        Ok(())
    }

    /// Makes one path hold this.
    pub fn put(&self, path: &RepoPath, content: &OnDisk) -> Result<()> {
        let root = self.workspace.root();
        let write = || {
            let place = below(root, &native(path))
                .ok_or(io::Error::other("a folder above it is a link"))?;
            if matches!(content, OnDisk::Folder | OnDisk::Unreadable(_)) {
                return Ok(());
            }
            match remove_tree(&place) {
                Err(error) if error.kind() == io::ErrorKind::NotADirectory => {}
                removed => removed?,
            }
            if content.bytes().is_some() {
                fs::create_dir_all(place.parent().unwrap_or(root))?;
            }
            match content {
                OnDisk::File { bytes, executable } => {
                    fs::write(&place, bytes)?;
                    fs::set_permissions(
                        &place,
                        PermissionsExt::from_mode(if *executable { 0o755 } else { 0o644 }),
                    )
                }
                OnDisk::Symlink(target) => symlink(std::ffi::OsStr::from_bytes(target), &place),
                _ => Ok(()),
            }
        };
        write().map_err(Error::io(&root.join(native(path))))
    }

    /// Gives it its dependencies, once its files are in place.
    pub fn prepare(&mut self) -> Result<WorktreePrepared> {
        self.is_set_up = true;
        self.drop_stale_bytecode()?;
        worktree::prepare(self.launcher(), Contents::WithCopies)
    }
}

impl Drop for SpareTree<'_> {
    fn drop(&mut self) {
        if self.is_set_up {
            worktree::run_teardown(self.launcher());
        }
        if let Some(own) = &self.workspace.own {
            let _ = remove_tree(own.private_folder());
        }
    }
}

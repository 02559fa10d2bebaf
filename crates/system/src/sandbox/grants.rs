//! Where a check may write, and what a provider may read.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use lanelog_events::SandboxSettings;
use rustix::process::geteuid;

use super::Confinement;
use crate::files::which;

const DEVICES: &[&str] = &[
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
    "/dev/shm",
];

/// Package caches: the program, the variable that moves its folder, that folder's default, and the
/// caches in it.
/// The folders above them hold programs and settings, which a later unconfined run would trust.
const CACHES: &[(&str, &str, &str, &[&str])] = &[
    ("cargo", "CARGO_HOME", ".cargo", &["registry", "git"]),
    ("npm", "npm_config_cache", ".npm", &["_cacache", "_logs"]),
    ("pnpm", "XDG_DATA_HOME", ".local/share", &["pnpm/store"]),
    ("pnpm", "PNPM_HOME", ".local/share/pnpm", &["store"]),
    ("pnpm", "XDG_CACHE_HOME", ".cache", &["pnpm"]),
    ("yarn", "XDG_CACHE_HOME", ".cache", &["yarn"]),
    (
        "yarn",
        "YARN_GLOBAL_FOLDER",
        ".yarn/berry",
        &["cache", "index", "metadata"],
    ),
    ("bun", "BUN_INSTALL", ".bun", &["install/cache"]),
    (
        "poetry",
        "XDG_CACHE_HOME",
        ".cache",
        &["pypoetry/artifacts", "pypoetry/cache"],
    ),
    ("pip", "XDG_CACHE_HOME", ".cache", &["pip"]),
    ("uv", "XDG_CACHE_HOME", ".cache", &["uv"]),
    ("go", "XDG_CACHE_HOME", ".cache", &["go-build"]),
    ("go", "GOPATH", "go", &["pkg/mod", "pkg/sumdb"]),
];

/// Variables that name a cache or a build folder itself.
const CACHE_VARIABLES: &[&str] = &[
    "CARGO_TARGET_DIR",
    "GOCACHE",
    "GOMODCACHE",
    "PIP_CACHE_DIR",
    "UV_CACHE_DIR",
];

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
}

/// What programs need to start. `/usr` is named in parts, since a workspace may lie in `/usr/src`.
const RUNTIME: &str = "/bin /lib /lib32 /lib64 /usr/bin /usr/lib /usr/lib32 /usr/lib64 \
                       /usr/libexec /usr/share /usr/local/bin /usr/local/lib /usr/local/libexec \
                       /usr/local/share /etc/ld.so.cache /etc/ssl/openssl.cnf /dev/urandom \
                       /dev/zero";

impl Confinement {
    /// `private` are the places that it must not see into.
    pub fn for_provider(
        mounts: Vec<PathBuf>,
        private: &[PathBuf],
        scratch: &Path,
        memory_mib: u32,
    ) -> Self {
        let is_apart = |folder: &PathBuf| {
            folder
                .canonicalize()
                .is_ok_and(|real| private.iter().all(|place| !place.starts_with(&real)))
        };
        let readable = RUNTIME
            .split(' ')
            .map(PathBuf::from)
            .filter(is_apart)
            .chain(mounts)
            .collect();
        Self {
            writable: vec![scratch.to_owned(), "/dev/null".into()],
            readable: Some(readable),
            hidden: None,
            network: false,
            processors: None,
            is_in_anothers_tree: false,
            memory_mib: Some(memory_mib),
        }
    }

    pub fn for_check(settings: &SandboxSettings, root: &Path, scratch: &Path) -> Self {
        let home = std::env::home_dir();
        let mut caches = Vec::from_iter(CACHE_VARIABLES.iter().filter_map(|name| variable(name)));
        for (_, name, default, folders) in CACHES
            .iter()
            .filter(|(program, ..)| which(program, root).is_some())
        {
            let base = variable(name).or_else(|| Some(home.as_ref()?.join(default)));
            caches.extend(
                base.iter()
                    .flat_map(|base| folders.iter().map(|folder| base.join(folder))),
            );
        }
        // Only what exists can be granted, and a check could not make it.
        caches.retain(|cache| std::fs::create_dir_all(cache).is_ok());
        let named = settings.write.iter().map(|path| {
            path.strip_prefix("~/")
                .zip(home.as_ref())
                .map_or_else(|| root.join(path), |(rest, home)| home.join(rest))
        });
        let writable = [root, scratch]
            .map(Path::to_owned)
            .into_iter()
            .chain(DEVICES.iter().map(PathBuf::from))
            .chain(caches)
            .chain(named);
        Self {
            writable: writable.collect(),
            readable: None,
            hidden: None,
            network: settings.network,
            processors: None,
            is_in_anothers_tree: root
                .metadata()
                .is_ok_and(|tree| tree.uid() != geteuid().as_raw()),
            memory_mib: settings.memory_mib,
        }
    }
}

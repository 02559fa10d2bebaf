//! The rules of the built-in source for reviewers that both the host and the engine know by name.

pub const SUPPRESSION: &str = "suppression";
pub const SKIP: &str = "skipped-test";
pub const LOCK_BEHIND: &str = "lock-file-behind";

/// The lock files that a manifest of this name may have.
pub fn locks_of(manifest: &str) -> &'static [&'static str] {
    match manifest {
        "package.json" => &[
            "package-lock.json",
            "npm-shrinkwrap.json",
            "pnpm-lock.yaml",
            "yarn.lock",
            "bun.lock",
            "bun.lockb",
        ],
        "pyproject.toml" => &["uv.lock", "poetry.lock", "pdm.lock"],
        "Cargo.toml" => &["Cargo.lock"],
        "go.mod" => &["go.sum"],
        _ => &[],
    }
}

/// Where a secret in a commit's message is said to be. No file of a repository can have this path.
pub fn commit_message() -> crate::RepoPath {
    crate::RepoPath::new(".git/COMMIT_EDITMSG")
}

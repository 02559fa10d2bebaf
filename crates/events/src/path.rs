//! Paths inside a repository.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Bytes that are not UTF-8 are kept as characters from this private-use range.
const ESCAPES: u32 = 0x10_FF00;

/// A path relative to the repository's root, with `/` between its parts.
///
/// Any name that git can hold survives the round trip through [`RepoPath::to_bytes`].
/// `Display` escapes control characters, so a name cannot forge lines in a terminal or a prompt.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct RepoPath(Arc<str>);

impl RepoPath {
    pub fn new(text: &str) -> Self {
        Self::from_bytes(text.as_bytes())
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        let escape = |byte: u8| char::from_u32(ESCAPES + u32::from(byte));
        let mut text = String::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            for character in chunk.valid().chars() {
                if u32::from(character) >= ESCAPES {
                    text.extend(character.to_string().bytes().filter_map(escape));
                } else {
                    text.push(character);
                }
            }
            text.extend(chunk.invalid().iter().copied().filter_map(escape));
        }
        Self(text.into())
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.0.len());
        for character in self.0.chars() {
            match u32::from(character).checked_sub(ESCAPES) {
                Some(byte) => bytes.push(byte as u8),
                None => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
            }
        }
        bytes
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn file_name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or(&self.0)
    }

    /// Whether a package manager writes it. The built-in scanner passes over such files.
    pub fn is_lock_file(&self) -> bool {
        const LOCK_FILES: &[&str] = &[
            "package-lock.json",
            "npm-shrinkwrap.json",
            "pnpm-lock.yaml",
            "go.sum",
            "go.work.sum",
            "Package.resolved",
        ];
        const LOCK_ENDINGS: &[&str] = &[".lock", ".lockb", ".lockfile", ".lock.json", ".lock.hcl"];
        LOCK_FILES.contains(&self.file_name())
            || LOCK_ENDINGS.iter().any(|ending| self.0.ends_with(ending))
    }

    /// Whether this is `folder` itself or lies below it.
    pub fn is_within(&self, folder: &Self) -> bool {
        self.0
            .strip_prefix(&*folder.0)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&crate::text::escape(&self.0))
    }
}

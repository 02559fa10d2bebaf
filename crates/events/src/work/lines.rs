//! Where each line of a file came from. Lines are kept as digests under the store's key.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Key, RepoPath};

/// A short keyed digest of a line or a text, without its layout.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Print([u8; 6]);

crate::text_in_json!(
    Print,
    "A digest under the store's key, as 12 hexadecimal digits"
);

impl Print {
    #[doc(hidden)]
    pub fn of(key: &Key, text: &[u8]) -> Self {
        let digest = key.digest(text);
        Self(std::array::from_fn(|index| digest.0[index]))
    }

    #[doc(hidden)]
    pub fn number(self) -> i64 {
        self.0
            .iter()
            .fold(0, |number, byte| number << 8 | i64::from(*byte))
    }
}

impl fmt::Display for Print {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:012x}", self.number())
    }
}

impl FromStr for Print {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = u64::from_str_radix(text, 16)
            .ok()
            .filter(|_| text.len() == 12);
        let [_, _, bytes @ ..] = number
            .ok_or("expected 12 hexadecimal digits")?
            .to_be_bytes();
        Ok(Self(bytes))
    }
}

/// How one text of a file was made from another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Lineage {
    pub path: RepoPath,
    pub renamed_from: Option<RepoPath>,
    pub before: Print,
    pub after: Print,
    /// All the lines of the later text, in order.
    pub lines: Vec<LineSource>,
}

impl Lineage {
    /// With nothing but its path.
    pub(crate) fn blank(&self) -> Self {
        Self {
            path: self.path.clone(),
            renamed_from: None,
            before: Print([0; 6]),
            after: Print([0; 6]),
            lines: Vec::new(),
        }
    }
}

/// The lines of the earlier text count from 0.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LineSource {
    Kept {
        from: u32,
        count: u32,
    },
    /// The same words as the lines from this one on, broken into other lines.
    Rewrapped {
        from: u32,
        lines: Vec<Print>,
    },
    Written(Vec<Print>),
    /// So many lines were brought in, came from another file, or cannot be told from their like.
    Elsewhere(u32),
}

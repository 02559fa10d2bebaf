//! Names and numbers that identify things in the record.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Digest;

/// An event's place in the store, from 1 and without gaps. Zero is the place before the first.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct Seq(pub u64);

impl Seq {
    pub const END: Self = Self(i64::MAX as u64);

    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

impl fmt::Display for Seq {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Seq {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text
            .trim_start_matches('#')
            .parse()
            .ok()
            .filter(|number| *number <= Self::END.0);
        number
            .map(Self)
            .ok_or_else(|| "expected a sequence number, such as 42".to_owned())
    }
}

/// Letters come first, and an id starts with one of them, so it is never taken for a sequence
/// number.
const ALPHABET: &[u8; 32] = b"abcdefghjkmnpqrstvwxyz0123456789";

macro_rules! short_id {
    ($(#[$meta:meta])* $name:ident, $length:literal, $description:literal) => {
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $name(u64);

        crate::text_in_json!($name, $description);

        impl $name {
            pub fn from_digest(digest: &Digest) -> Self {
                Self(digest.short() >> (64 - (5 * $length - 1)))
            }

            pub fn bits(self) -> u64 {
                self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let letter = |place: usize| {
                    let shift = 5 * ($length - 1 - place);
                    ALPHABET[(self.0 >> shift) as usize & 31]
                };
                let letters: [u8; $length] = std::array::from_fn(letter);
                f.pad(str::from_utf8(&letters).map_err(|_| fmt::Error)?)
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let refusal = || format!("expected an id of {} letters and digits", $length);
                if text.len() != $length {
                    return Err(refusal());
                }
                let mut bits = 0;
                for letter in text.bytes() {
                    let digit = ALPHABET.iter().position(|known| *known == letter);
                    bits = bits << 5 | digit.ok_or_else(refusal)? as u64;
                }
                Ok(Self(bits))
            }
        }
    };
}

short_id!(SessionId, 12, "A session's id");
short_id!(
    #[doc(hidden)]
    CloneId,
    12,
    "A clone's id"
);
short_id!(ApprovalId, 10, "An approval's id");
short_id!(
    /// Given at first sight, from what every clone can see, and carried through moves and merges.
    FindingId,
    10,
    "A finding's id"
);

crate::name!(
    /// One checkout of the repository. Findings belong to one and never leak into another.
    WorktreeId
);
crate::name!(
    /// Where findings come from: `builtin`, a scanner, an ingested report.
    SourceName
);
crate::name!(CheckName);
crate::name!(
    /// A git object's id, in hexadecimal.
    Oid
);

impl SourceName {
    pub fn builtin() -> Self {
        Self::new("builtin")
    }

    /// In coverage, what policy requires and nothing meets.
    pub fn policy() -> Self {
        Self::new("policy")
    }

    /// The source of every failed check and test.
    pub fn checks() -> Self {
        Self::new("checks")
    }
}

impl Oid {
    pub fn short(&self) -> &str {
        self.as_str().get(..8).unwrap_or(self.as_str())
    }
}

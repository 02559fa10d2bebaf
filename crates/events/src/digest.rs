//! Digests: plain ones that anyone can recompute, and keyed ones for what may be secret.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::encode;

/// A BLAKE3 hash.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Digest(pub [u8; 32]);

crate::text_in_json!(Digest, "A BLAKE3 hash, as 64 hexadecimal digits");

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(*blake3::hash(bytes).as_bytes())
    }

    pub fn of_reader(reader: impl std::io::Read) -> std::io::Result<Self> {
        Ok(Self(
            *blake3::Hasher::new()
                .update_reader(reader)?
                .finalize()
                .as_bytes(),
        ))
    }

    /// The digest of a value's stored form. A newer field changes it only by holding something.
    pub fn of_value(value: &(impl Serialize + ?Sized)) -> Self {
        Self::of(&encode(value))
    }

    /// The first eight bytes, where a collision costs little.
    pub fn short(&self) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|index| self.0[index]))
    }
}

/// A digest under the store's key.
/// It tells whether two secrets or lines are equal, and nothing else.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Keyed(pub [u8; 16]);

crate::text_in_json!(
    Keyed,
    "A digest under the store's key, as 32 hexadecimal digits"
);

impl Keyed {
    pub fn short(&self) -> u32 {
        u32::from_le_bytes(std::array::from_fn(|index| self.0[index]))
    }
}

/// The store's key. It is never exported and never reaches the engine.
#[derive(Clone)]
pub struct Key(pub(crate) [u8; 32]);

impl Key {
    /// Keys a plain digest. Going through one lets a shared mark name a line without the key.
    pub fn seal(&self, plain: &Digest) -> Keyed {
        let hash = blake3::keyed_hash(&self.0, &plain.0);
        Keyed(std::array::from_fn(|index| hash.as_bytes()[index]))
    }

    pub fn digest(&self, bytes: &[u8]) -> Keyed {
        self.seal(&Digest::of(bytes))
    }
}

/// Names a text beside the log: a prompt, a check's output. The engine never reads one.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct TextRef(pub Digest);

macro_rules! hexadecimal {
    ($name:ident, $bytes:literal) => {
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let mut padded = [0; 32];
                padded[..$bytes].copy_from_slice(&self.0);
                f.pad(&blake3::Hash::from_bytes(padded).to_hex()[..2 * $bytes])
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let hash = blake3::Hash::from_hex(format!("{text:0<64}"))
                    .ok()
                    .filter(|_| text.len() == 2 * $bytes);
                let hash =
                    hash.ok_or_else(|| format!("expected {} hexadecimal digits", 2 * $bytes))?;
                Ok(Self(std::array::from_fn(|index| hash.as_bytes()[index])))
            }
        }
    };
}

hexadecimal!(Digest, 32);
hexadecimal!(Keyed, 16);

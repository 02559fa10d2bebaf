//! The vocabulary of lanelog, with its JSON form, and the store that keeps it.
//!
//! Types here are stored with postcard, which records neither names nor types. So a stored type
//! only grows at its end: by a variant, or by a field that says from which layout it exists.
//! Never use `flatten`, `tag` or `skip_serializing_if` on one.

mod conversation;
mod digest;
mod event;
mod fact;
mod gate;
mod id;
mod id_tag;
mod layout;
mod path;
mod plan;
mod provider;
mod references;
#[doc(hidden)]
pub mod review;
mod rules;
mod run;
mod session;
pub mod store;
pub mod text;
mod time;
#[doc(hidden)]
pub mod veil;
pub mod wire;
mod work;

pub use conversation::*;
pub use digest::*;
pub use event::*;
pub use fact::*;
pub use gate::*;
pub use id::*;
pub use id_tag::IdTag;
pub use layout::{InLayout, LAYOUT, Since, decode, encode};
pub use path::*;
pub use plan::*;
pub use provider::*;
pub use references::*;
pub use rules::*;
pub use run::*;
pub use session::*;
pub use time::*;
pub use work::*;

/// The version of the names, fields and codes that programs may rely on.
pub const CONTRACT: u32 = 1;

/// The release that this build belongs to. Every batch names its writer by it.
pub const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// Stores a newtype as its inner value and shows it in JSON as its `Display` text.
macro_rules! text_in_json {
    ($name:ident, $description:literal) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                if serializer.is_human_readable() {
                    serializer.collect_str(self)
                } else {
                    self.0.serialize(serializer)
                }
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                if deserializer.is_human_readable() {
                    String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
                } else {
                    serde::Deserialize::deserialize(deserializer).map(Self)
                }
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string", "description": $description })
            }
        }
    };
}
pub(crate) use text_in_json;

/// Declares an enum of plain words, spelled the same in JSON, in text and on the command line.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn word(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.word())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let found = Self::ALL.iter().copied().find(|known| known.word() == text);
                found.ok_or_else(|| format!("expected one of: {}", [$($word),+].join(", ")))
            }
        }
    };
}
pub(crate) use words;

/// Declares a name that is stored and shown as plain text.
macro_rules! name {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        pub struct $name(std::sync::Arc<str>);

        impl $name {
            pub fn new(text: &str) -> Self {
                Self(text.into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&crate::text::escape(&self.0))
            }
        }
    };
}
pub(crate) use name;
